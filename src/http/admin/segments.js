// @ts-check
// Where a sale's stock lies: a tank for each segment, grouped by the Redis primary that has it.
import { element } from "./dom.js";
import { number, sentence, share, shortNumber } from "./format.js";
import { badge, card, legend } from "./parts.js";

/** @typedef {import("./shapes.js").Segment} Segment */

/** More than this many get thin tanks without figures. */
const MOST_WITH_FIGURES = 48;

/** @param {Segment[]} segments */
export function segmentsCard(segments) {
  const nodes = [...new Set(segments.map(({ node }) => node))].sort();
  const brim = Math.max(...segments.map(({ available, held, sold }) => available + held + sold));
  const groups = nodes.map((node) => segments.filter((segment) => segment.node === node));
  return card(
    "Segments by Redis node",
    legend(["available", "Available"], ["held", "Held"], ["free", "Sold"]),
    element(
      segments.length > MOST_WITH_FIGURES ? "div.nodes.dense" : "div.nodes",
      groups.map((group) => nodeOf(group, brim)),
    ),
  );
}

/** @type {(segments: Segment[], brim: number) => Node} */
function nodeOf(segments, brim) {
  const failed = segments.filter(({ error }) => error);
  const isDown = failed.length === segments.length;
  const left = segments.reduce((sum, { available }) => sum + available, 0);
  const fault = isDown ? "Unreadable" : `${failed.length} unreadable`;
  return element(
    isDown ? "div.node.down" : "div.node",
    element(
      "div.card-top",
      element("h3", segments[0].node || "No primary"),
      failed.length > 0 ? badge(fault, "bad") : element("span.faint", `${number(left)} available`),
    ),
    element(
      "ul",
      segments.map((segment) => tankOf(segment, brim)),
    ),
    failed.length > 0 && element("small", sentence(failed[0].error ?? "")),
  );
}

/** @type {(segment: Segment, brim: number) => Node} */
function tankOf({ index, available, held, sold, error }, brim) {
  const counts = `${number(available)} available, ${number(held)} held, ${number(sold)} sold`;
  const label = `Segment ${index}: ${error ? "cannot be read" : counts}`;
  return element(
    "li",
    element("b", error ? "?" : shortNumber(available)),
    element(
      error ? "span.tank.unknown" : "span.tank",
      { role: "img", "aria-label": label, title: label },
      element("i.held", { style: `height: ${share(held, brim)}` }),
      element("i.available", { style: `height: ${share(available, brim)}` }),
    ),
    element("small", `#${index}`),
  );
}
