// @ts-check
import { purchase } from "./api.js";
import { byId, setText } from "./dom.js";

/** After these the order may exist, so the next try must bring the same key. */
const IN_DOUBT = ["outcome_unknown", "no_answer"];

/** @type {Map<string, string>} Idempotency keys that await a verdict, by product and user. */
const unsettledKeys = new Map();

/**
 * `crypto.randomUUID` is missing on plain HTTP.
 * @param {number} bytes
 */
export function randomHex(bytes) {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join(
    "",
  );
}

/** @param {string} product */
export async function buy(product) {
  const user = byId("user").value;
  const buyer = JSON.stringify([product, user]);
  const key = unsettledKeys.get(buyer) ?? randomHex(16);
  byId("buy-button").disabled = true;
  try {
    const order = await purchase({ product_id: product, user_id: user, idempotency_key: key });
    unsettledKeys.delete(buyer);
    showAnswer(describe(order), order.status);
  } catch (/** @type {any} */ problem) {
    if (IN_DOUBT.includes(problem.code)) {
      unsettledKeys.set(buyer, key);
      showAnswer(`Not sure yet: ${problem.message}. Press Buy again; it will not order twice.`, "unknown");
    } else {
      showAnswer(`No order: ${problem.message}.`, "refused");
    }
  } finally {
    byId("buy-button").disabled = false;
  }
}

/**
 * @param {string} text
 * @param {string} [outcome]
 */
export function showAnswer(text, outcome = "") {
  setText(byId("answer"), text);
  byId("answer").dataset.outcome = outcome;
}

/** @param {import("./api.js").Order} order */
function describe({ status, order_id, segment, expires_at }) {
  const verdict = {
    confirmed: "It is yours",
    held: `Held for you until ${new Date(expires_at ?? 0).toLocaleString()}`,
    cancelled: "Your order was cancelled",
    expired: "Your hold has expired",
  }[status];
  return `${verdict}, from segment ${segment}.\nOrder ${order_id}`;
}
