// @ts-check
// A chart of columns. It is made of elements and not of SVG, so that its labels keep their size on a phone.
import { element } from "./dom.js";
import { share, shortNumber } from "./format.js";

/** @typedef {{value: number | null, title: string}} Column A null value is unknown, and is not drawn as 0. */

/**
 * @param {object} chart
 * @param {string} chart.summary What it shows, for those who cannot see it.
 * @param {Column[]} chart.columns
 * @param {string[]} chart.ticks Spread evenly below it, from its left edge to its right.
 */
export function columnChart({ summary, columns, ticks }) {
  const top = roundedUp(Math.max(...columns.map(({ value }) => value ?? 0)));
  const column = (/** @type {Column} */ { value, title }) =>
    value === null
      ? element("span.unknown", { title })
      : element("span", { title }, value > 0 && element("i", { style: `height: ${share(value, top)}` }));
  const labels = (/** @type {string[]} */ texts) => texts.map((text) => element("span", text));
  return element(
    "div.chart",
    { role: "img", "aria-label": summary },
    element("div.scale", labels([top, top / 2, 0].map(shortNumber))),
    element("div.plot", columns.map(column)),
    element("div.ticks", labels(ticks)),
  );
}

/**
 * To a round number whose half is whole too.
 * @param {number} peak
 */
function roundedUp(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  const candidates = [1, 2, 3, 4, 6, 8, 10].map((factor) => factor * power);
  return candidates.find((top) => top >= peak && top % 2 === 0) ?? peak;
}
