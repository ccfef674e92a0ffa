// @ts-check
// The operator's view of one sale.
import { get, path } from "./api.js";
import { auditCard } from "./audit.js";
import { element, redraw } from "./dom.js";
import { stockTiles } from "./overview.js";
import { RateHistory } from "./rate.js";
import { segmentsCard } from "./segments.js";
import { Watch } from "./watch.js";

/** @typedef {import("./shapes.js").Segment} Segment */

const REFRESH_MS = 1_000;

/** @type {import("./sale.js").TabMaker} */
export function liveTab({ signal }, id) {
  const [totals, inside] = [element("div"), element("div.stack")];
  const [rates, audit] = [new RateHistory(), auditCard(id)];
  let [wasHalted, isWarnedAbove] = [false, false];

  const draw = (/** @type {Watch<{segments: Segment[]}>} */ { value, problem, readAt, warning }) => {
    // The view around this tab deals with a sale that is absent.
    const fault = problem?.code === "product_not_found" ? null : warning;
    if (value) rates.add(readAt, value.segments);
    inside.classList.toggle("stale", fault !== null);
    redraw(inside, !isWarnedAbove && fault, value && [rates.draw(warning === null), segmentsCard(value.segments)]);
  };
  new Watch(signal, REFRESH_MS, () => get(path`products/${id}/segments?partial=true`), draw);

  const update = (/** @type {import("./shapes.js").Product} */ product, /** @type {boolean} */ isLive) => {
    isWarnedAbove = !isLive;
    redraw(totals, stockTiles(product));
    // Only the audit knows why a sale halted, and whether its restore has made it whole.
    if (wasHalted !== (product.state === "halted")) audit.run();
    wasHalted = product.state === "halted";
  };
  return { content: [totals, inside, audit.content], update };
}
