// @ts-check
import { asClock, byId, fromTemplate, inFull, keepChildren, percent, setText } from "./dom.js";

/** @typedef {import("./api.js").Product} Product */
/** @typedef {import("./sale.js").Sale} Sale */

const STATES = {
  scheduled: "Scheduled",
  open: "On sale",
  paused: "Paused",
  sold_out: "Sold out",
  closed: "Closed",
  halted: "Halted",
  stale: "Not live",
};

/**
 * @param {Sale} sale
 * @param {Product} product
 */
export function showStock(sale, product) {
  const state = sale.isStale ? "stale" : product.state;
  setText(byId("product-id"), product.id);
  setText(byId("state"), STATES[state]);
  byId("stock").dataset.state = state;
  setText(byId("total"), inFull(product.total));
  for (const part of /** @type {const} */ (["available", "held", "sold"])) {
    setText(byId(part), inFull(product[part]));
    byId(`${part}-bar`).style.width = percent(product[part], product.total);
  }
  setText(byId("countdown"), countdown(sale, product));
  showVariants(sale, product.variants ?? []);
}

/** @type {(sale: Sale, product: Product) => string} For the tab's title. */
export const headline = (sale, { state, available }) =>
  state === "open" && !sale.isStale ? `${inFull(available)} left` : STATES[sale.isStale ? "stale" : state];

/**
 * @param {Sale} sale
 * @param {Product} product
 */
function countdown(sale, { state, opens_at, closes_at }) {
  if (state === "closed") return "";
  if (sale.secondsTo(opens_at) > 0) return `Opens in ${asClock(sale.secondsTo(opens_at))}`;
  return sale.secondsTo(closes_at) > 0 ? `Closes in ${asClock(sale.secondsTo(closes_at))}` : "";
}

/**
 * @param {Sale} sale
 * @param {NonNullable<Product["variants"]>} variants
 */
function showVariants(sale, variants) {
  const ids = variants.map(({ id }) => id);
  keepChildren(byId("variants"), ids, () => fromTemplate("variant-template"));
  byId("variants").hidden = variants.length === 0;
  for (const [place, { id, available }] of variants.entries()) {
    const choice = byId("variants").children[place];
    Object.assign(choice.querySelector("input"), { value: id, checked: id === sale.variant });
    choice.classList.toggle("empty", available === 0);
    setText(choice.querySelector("bdi"), id);
    setText(choice.querySelector("small"), available > 0 ? `${inFull(available)} left` : "none left");
  }
}
