// @ts-check
// Orders a second, from each segment's count of its orders. `/metrics` would know of one instance only.
import { columnChart } from "./chart.js";
import { element } from "./dom.js";
import { number } from "./format.js";
import { card } from "./parts.js";

/** @typedef {import("./shapes.js").Segment} Segment */

const SECONDS_SHOWN = 60;
/** Readings further apart say nothing of when the orders between them came. */
const LONGEST_GAP_MS = 3_500;

/** The rates between readings. Time that the page did not watch has no rate, and stays a gap in the chart. */
export class RateHistory {
  /** @type {{from: number, to: number, rate: number}[]} */
  #spans = [];
  /** @type {{at: number, segments: Segment[]} | undefined} */
  #last;

  /** @type {(at: number, segments: Segment[]) => void} */
  add(at, segments) {
    const before = this.#last;
    if (before?.at === at) return;
    this.#last = { at, segments };
    this.#spans = this.#spans.filter(({ to }) => at - to < 1000 * SECONDS_SHOWN);
    if (!before || at - before.at > LONGEST_GAP_MS || before.segments.length !== segments.length) return;
    // A segment that comes back would otherwise seem to make all its orders in one second.
    const growths = segments.flatMap((now, place) =>
      now.error || before.segments[place].error ? [] : now.orders - before.segments[place].orders,
    );
    // A count falls when the sale is made anew.
    if (growths.length === 0 || growths.some((growth) => growth < 0)) return;
    const orders = growths.reduce((sum, growth) => sum + growth);
    this.#spans.push({ from: before.at, to: at, rate: (1000 * orders) / (at - before.at) });
  }

  /** @param {boolean} isLive */
  draw(isLive) {
    const end = isLive && this.#last ? this.#last.at : performance.now();
    const columns = Array.from({ length: SECONDS_SHOWN }, (_, place) => {
      const middle = end - 1000 * (SECONDS_SHOWN - place - 0.5);
      const value = this.#spans.find(({ from, to }) => from <= middle && middle < to)?.rate ?? null;
      return { value, title: value === null ? "Not watched" : `${number(value)} a second` };
    });
    const rates = columns.flatMap(({ value }) => value ?? []);
    const now = isLive ? columns[SECONDS_SHOWN - 1].value : null;
    const peak = rates.length > 0 ? `Peak ${number(Math.max(...rates))}` : "Measuring…";
    const isPartial = this.#last?.segments.some(({ error }) => error);
    return card(
      "Orders a second",
      element("p.faint", peak),
      element(
        "p.rate",
        element("b", now === null ? "–" : number(now)),
        element("span.faint", isPartial ? "now, in the segments that can be read" : "now"),
      ),
      columnChart({
        summary: `Orders a second over the last minute. ${peak}`,
        columns,
        ticks: [`${SECONDS_SHOWN} s ago`, rates.length < SECONDS_SHOWN ? "Hatched time was not watched" : "", "Now"],
      }),
    );
  }
}
