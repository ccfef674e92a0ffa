// @ts-check
import { byId, inFull, percent, setText } from "./dom.js";

/** @typedef {import("./api.js").Product} Product */

const STATES = { scheduled: "Scheduled", open: "On sale", paused: "Paused", sold_out: "Sold out", closed: "Closed" };

/** @param {Product} product */
export function showStock(product) {
  document.title = `${inFull(product.available)} left · ${product.id} · seckill`;
  setText(byId("product-id"), product.id);
  setText(byId("state"), STATES[product.state]);
  byId("stock").dataset.state = product.state;
  setText(byId("total"), inFull(product.total));
  for (const part of /** @type {const} */ (["available", "held", "sold"])) {
    setText(byId(part), inFull(product[part]));
    byId(`${part}-bar`).style.width = percent(product[part], product.total);
  }
  setText(byId("countdown"), countdown(product));
}

/**
 * By the server's clock, since the buyer's may be minutes off.
 * @param {Product} product
 */
function countdown({ state, opens_at, closes_at, server_time }) {
  /** @type {(time?: string | null) => number} */
  const secondsTo = (time) => (time ? Math.ceil((Date.parse(time) - Date.parse(server_time)) / 1000) : 0);
  if (state === "closed") return "";
  if (secondsTo(opens_at) > 0) return `Opens in ${asClock(secondsTo(opens_at))}`;
  return secondsTo(closes_at) > 0 ? `Closes in ${asClock(secondsTo(closes_at))}` : "";
}

/** @param {number} seconds */
function asClock(seconds) {
  const days = Math.floor(seconds / 86_400);
  const clock = new Date((seconds % 86_400) * 1000).toISOString().slice(11, 19);
  return days > 0 ? `${days} d ${clock}` : clock;
}
