// @ts-check
// Tells staff what became of their changes, whichever view they have gone on to.
import { byId, element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { number } from "./format.js";
import { button, notice } from "./parts.js";
import { abandoned, forget, resume, unsettled } from "./writes.js";

/** @typedef {import("./writes.js").Unsettled} Unsettled */

const TOAST_MS = 8_000;
let toastTimer = 0;

/** @type {Set<{label: string, cause: string}>} Refusals that came after their dialog had closed. */
const refusals = new Set();

/** @param {string} text */
export function announce(text) {
  byId("toast").replaceChildren(element("p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/** @type {(label: string, problem: import("./api.js").Problem) => void} */
export function reportFailure(label, problem) {
  if (problem.code !== "stalled") refusals.add({ label, cause: explain(problem) });
  drawOutcomes();
}

export function resumeAbandonedChanges() {
  for (const change of abandoned()) follow(change, false);
}

/** @type {(change: Unsettled, isAskedFor: boolean) => Promise<void>} */
const follow = (change, isAskedFor) =>
  resume(change, isAskedFor).then(
    () => announce(change.done),
    (problem) => reportFailure(change.label, problem),
  );

/**
 * Nothing, for a single request that is on its first try.
 * @param {Unsettled} change
 */
export function progressOf({ label, total, requests, doubtedAt }) {
  const progress = total > 1 && `${number(total - requests.length)} of ${number(total)} are done. `;
  if (!doubtedAt) return progress && notice("info", `${label}:`, progress);
  return notice("warning", `${label}: no answer yet.`, progress, "Asking again. It will count only once.");
}

/** @param {Unsettled} change */
function stallOf(change) {
  const choices = [button("Send it again", () => follow(change, true)), button("Give up", () => forget(change))];
  const advice = "It may or may not be done. Sending it again is safe: it will count only once.";
  return notice("bad", `${change.label}: no answer.`, advice, element("div.actions", choices));
}

function drawOutcomes() {
  const refused = [...refusals].map((refusal) => {
    const dismiss = button("Dismiss", () => refusals.delete(refusal) && drawOutcomes());
    return notice("bad", `${refusal.label}: refused.`, refusal.cause, element("div.actions", dismiss));
  });
  const open = unsettled.map((change) => (change.isStalled ? stallOf(change) : progressOf(change)));
  redraw(byId("unsettled"), refused, open.filter(Boolean));
}

addEventListener("unsettled", drawOutcomes);
