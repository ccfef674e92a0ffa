// @ts-check
// What an operator checks across all sales: halts, what is selling, and the sinks.
import { get, path } from "./api.js";
import { confirmChange } from "./dialog.js";
import { element, redraw } from "./dom.js";
import { counted, exactMoment } from "./format.js";
import { badge, button, card, heading, loading, name, table } from "./parts.js";
import { salesList } from "./sales.js";
import { may } from "./session.js";
import { Watch } from "./watch.js";

/** @typedef {import("./shapes.js").Sink} Sink */

const REFRESH_MS = 3_000;

/** @type {(visit: import("./main.js").Visit) => import("./main.js").View} */
export function operationsView({ signal }) {
  const aside = (/** @type {string} */ text) => element("p.faint", text);
  const salesIn = (/** @type {string} */ state, /** @type {string} */ none) =>
    salesList(signal, { state }, aside(none), "live");
  const sinks = element("div.stack");
  const draw = (/** @type {Watch<{sinks: Sink[]}>} */ { value, warning }) =>
    redraw(sinks, warning, value ? sinksTable(value.sinks) : !warning && loading());
  new Watch(signal, REFRESH_MS, () => get("sinks"), draw);
  return {
    title: "Operations",
    content: [
      heading("Operations", { about: "Open a sale for its segments, its orders a second and its audit." }),
      card("Halted sales", null, salesIn("halted", "No sale is halted.")),
      card("On sale now", null, salesIn("open", "Nothing is on sale.")),
      card("Sinks", aside("They copy orders to your database or webhook"), sinks),
    ],
  };
}

/** @param {Sink[]} sinks */
function sinksTable(sinks) {
  if (sinks.length === 0) return element("p.faint", "No sink has run in the last 7 days, so orders are only in Redis.");
  return table(sinks, [
    { label: "Target", cell: ({ target }) => name(target) },
    { label: "Kind", cell: ({ kind }) => (kind === "postgres" ? "PostgreSQL" : "Webhook") },
    { label: "Lag", cell: lagOf },
    { label: "Last seen", cell: ({ checked_at }) => exactMoment(checked_at) },
    may("products") && {
      label: "Actions",
      kind: "buttons",
      cell: (sink) => button("Forget", () => forget(sink), { look: "small", about: sink.target }),
    },
  ]);
}

/** @param {Sink} sink */
function lagOf({ lag }) {
  if (lag === null) return badge("Unknown: is it running?", "bad");
  return lag === 0 ? badge("Up to date", "good") : badge(`${counted(lag, "event")} behind`, "warning");
}

/** @param {Sink} sink */
function forget({ id, target }) {
  confirmChange({
    title: `Forget ${target}?`,
    verb: "Forget the sink",
    isDestructive: true,
    plan: () => ({
      subject: `sink ${id}`,
      label: `Forget ${target}`,
      done: `Forgot ${target}.`,
      effect:
        "Do this only if it is gone for good. Its undelivered events are dropped, and deletions stop waiting for it.",
      requests: [{ method: "DELETE", address: path`sinks/${id}` }],
    }),
  });
}
