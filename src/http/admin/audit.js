// @ts-check
// The audit, which recounts a sale from its orders.
import { get, LONG_PATIENCE_MS, Problem, path } from "./api.js";
import { element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { counted, exactMoment, sentence } from "./format.js";
import { button, card, loading, notice, table } from "./parts.js";

/** @typedef {{code: string, segment: number, detail: string}} Violation */

/** @param {string} id */
export function auditCard(id) {
  const about = "It recounts the stock from every order, and is safe during a sale.";
  const result = element("div.stack", { role: "status" }, element("p.faint", about));
  let isRunning = false;

  async function run() {
    if (isRunning) return;
    isRunning = true;
    redraw(result, loading("Recounting…"));
    try {
      redraw(result, verdictOf((await get(path`products/${id}/audit`, LONG_PATIENCE_MS)).violations));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      redraw(result, notice("warning", "The audit could not run, so it says nothing of the books.", explain(error)));
    }
    isRunning = false;
  }

  return { run, content: card("Audit", button("Run the audit", run), result) };
}

/** @param {Violation[]} violations */
function verdictOf(violations) {
  if (violations.length === 0) return notice("good", "The books balance.", `Checked on ${exactMoment(Date.now())}.`);
  const remedy = violations.some(({ code }) => code === "writes_lost")
    ? "Restore the sale, as the notice at the top describes."
    : "Pause the sale, and download its orders from the report. Do not mend Redis's keys by hand.";
  return [
    notice("bad", `The audit found ${counted(violations.length, "violation")}.`, remedy),
    table(violations, [
      { label: "Violation", cell: ({ code }) => element("code", code) },
      { label: "Segment", cell: ({ segment }) => `#${segment}` },
      { label: "Detail", cell: ({ detail }) => sentence(detail) },
    ]),
  ];
}
