// @ts-check
// How a sale went. It reads every order, so it is made when asked for and not on a timer.
import { get, LONG_PATIENCE_MS, Problem, path } from "./api.js";
import { columnChart } from "./chart.js";
import { element, redraw } from "./dom.js";
import { downloadButton } from "./download.js";
import { explain } from "./explain.js";
import { counted, exactMoment, number, share, span, spanBetween } from "./format.js";
import { button, card, countColumn, emptyState, legend, loading, name, notice, table, tiles } from "./parts.js";

/** @typedef {import("./shapes.js").Report} Report */
/** @typedef {import("./shapes.js").Tally} Tally */

/** More would be thinner than a pixel or two on a phone. */
const MOST_COLUMNS = 80;

/** @type {import("./sale.js").TabMaker} */
export function reportTab(_visit, id) {
  const [madeAt, body] = [element("p.faint"), element("div.stack")];
  let isReading = false;

  async function read() {
    if (isReading) return;
    isReading = true;
    redraw(madeAt, "Counting the orders…");
    try {
      redraw(body, partsOf(await get(path`products/${id}/report`, LONG_PATIENCE_MS)));
      redraw(madeAt, `As of ${exactMoment(Date.now())}`);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      redraw(body, notice("warning", "The report cannot be made now.", explain(error)));
      redraw(madeAt);
    }
    isReading = false;
  }

  redraw(body, loading());
  read();
  const download = downloadButton(id);
  const toolbar = element("div.toolbar", madeAt, element("div.actions", button("Refresh", read), download.button));
  return { content: [toolbar, download.status, body] };
}

/** @param {Report} report */
function partsOf(report) {
  if (!report.first_order_at && !report.refused && !report.entries) {
    return emptyState("No orders yet", "The report fills as buyers order.");
  }
  return [
    tilesOf(report),
    report.timeline.length > 0 && timelineCard(report),
    report.variants?.length ? demandCard(report, report.variants) : null,
  ];
}

/** @param {Report} report */
function tilesOf({ first_order_at, sold_out_at, orders, entries, sold, expired, cancelled, refunded, refused }) {
  const givenUp = Object.entries({ expired, cancelled, refunded }).filter(([, units]) => units > 0);
  const soldOut = first_order_at && sold_out_at;
  return tiles([
    { label: "Units sold", value: number(sold), note: `${counted(orders, "order")} placed` },
    {
      label: soldOut ? "Sold out in" : "Sold out",
      value: soldOut ? element("span.words", spanBetween(first_order_at, sold_out_at)) : "No",
      note: soldOut && `on ${exactMoment(sold_out_at)}`,
    },
    entries > 0
      ? { label: "Entries", value: number(entries), note: "joined the line" }
      : { label: "Turned away", value: number(refused), note: "tries found no stock" },
    {
      label: "Units given up",
      value: number(expired + cancelled + refunded),
      note: givenUp.map(([how, units]) => `${number(units)} ${how}`).join(", "),
    },
  ]);
}

/** @param {Report} report */
function timelineCard({ timeline, timeline_seconds }) {
  const [start, last] = [Date.parse(timeline[0].at), Date.parse(timeline[timeline.length - 1].at)];
  const stepCount = Math.round((last - start) / (1000 * timeline_seconds)) + 1;
  const seconds = timeline_seconds * Math.ceil(stepCount / MOST_COLUMNS);
  const placeOf = (/** @type {number} */ time) => Math.floor((time - start) / (1000 * seconds));
  // The API leaves out the steps without orders, and a chart must show them.
  const steps = Array.from({ length: placeOf(last) + 1 }, (_, place) => ({
    at: start + 1000 * seconds * place,
    orders: 0,
    units: 0,
  }));
  for (const { at, orders, units } of timeline) {
    steps[placeOf(Date.parse(at))].orders += orders;
    steps[placeOf(Date.parse(at))].units += units;
  }
  const peak = steps.reduce((most, step) => (step.units > most.units ? step : most));
  const columns = steps.map(({ at, orders, units }) => ({
    value: units,
    title: `${exactMoment(at)}: ${counted(units, "unit")} in ${counted(orders, "order")}`,
  }));
  const figures = table(
    steps.filter(({ orders }) => orders > 0),
    [
      { label: "From", cell: ({ at }) => exactMoment(at) },
      countColumn("Orders", "orders"),
      countColumn("Units", "units"),
    ],
  );
  return card(
    "Units ordered",
    element("p.faint", `Each column is ${span(seconds)}`),
    columnChart({
      summary: `Units ordered over time. The most were ${number(peak.units)}, from ${exactMoment(peak.at)}.`,
      columns,
      ticks: [start, start + 1000 * seconds * steps.length].map(exactMoment),
    }),
    element("details", element("summary", "Show the figures"), figures),
  );
}

/** @type {(report: Report, variants: (Tally & {id: string})[]) => Node} */
function demandCard(report, variants) {
  // A line turns nobody away. Its unmet demand is the entries that never became orders.
  const unmetOf = (/** @type {Tally} */ { refused, entries, orders }) => refused + Math.max(0, entries - orders);
  const unmet = report.entries > 0 ? "Entries not served" : "Turned away";
  const most = Math.max(...variants.map((variant) => variant.sold + unmetOf(variant)));
  const bar = (/** @type {Tally} */ variant) =>
    element(
      "span.bar.bare",
      { role: "img", "aria-label": `Sold: ${number(variant.sold)}. ${unmet}: ${number(unmetOf(variant))}` },
      element("i.sold", { style: `width: ${share(variant.sold, most)}` }),
      element("i.unmet", { style: `width: ${share(unmetOf(variant), most)}` }),
    );
  return card(
    "Demand by size",
    legend(["sold", "Sold"], ["unmet", unmet]),
    table(variants, [
      { label: "Variant", cell: ({ id }) => name(id) },
      { label: "Demand", kind: "wide", cell: bar },
      countColumn("Sold", "sold"),
      report.entries > 0 ? countColumn("Entries", "entries") : countColumn("Turned away", "refused"),
      countColumn("Orders", "orders"),
      countColumn("Expired", "expired"),
      countColumn("Cancelled", "cancelled"),
      countColumn("Refunded", "refunded"),
    ]),
  );
}
