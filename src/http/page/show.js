// @ts-check
// Draws what the live page has beside the button: the stock and the line.
import { setText } from "../seckill/dom.js";

/** @typedef {import("../seckill.js").Product} Product */

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

const inFull = new Intl.NumberFormat("en").format;

/**
 * @param {import("../seckill.js").Sale} sale
 * @param {boolean} isChosen False if the visitor named no product.
 */
export function show({ product, productId, isMissing, isLive }, isChosen) {
  byId("welcome").hidden = !isMissing;
  setText(byId("greeting"), isChosen ? `There is no product “${productId}”` : "Which sale would you like to watch?");
  byId("sale").hidden = isMissing;
  byId("sale").classList.toggle("stale", !isLive);
  // Each letter of a user's id starts the sale anew, and the stock must not blink meanwhile.
  if (!product && productId === byId("product-id").textContent) return;
  byId("stock").hidden = !product;
  byId("line").hidden = !product?.line;
  if (product) showStock(product);
  if (product?.line) showLine(product.line);
}

/** @param {Product} product */
function showStock(product) {
  setText(byId("product-id"), product.id);
  setText(byId("total"), inFull(product.total));
  for (const part of /** @type {const} */ (["available", "held", "sold"])) {
    setText(byId(part), inFull(product[part]));
    byId(`${part}-bar`).style.width = `${(100 * product[part]) / Math.max(product.total, 1)}%`;
  }
}

/** @param {NonNullable<Product["line"]>} line */
function showLine({ waiting, seed_hash, seed }) {
  const draw = seed
    ? "The draw has been made, and a buyer who was in it can check their own lot. Later entries follow as they arrive."
    : "A draw sets the order of all who enter before the opening. Its seed is fixed, and secret until then.";
  setText(byId("waiting"), inFull(waiting));
  setText(byId("draw"), seed_hash ? draw : "Entries are served in the order in which they arrive.");
}
