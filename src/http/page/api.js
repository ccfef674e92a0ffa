// @ts-check

/**
 * @typedef {object} Product
 * @property {string} id
 * @property {"scheduled" | "open" | "paused" | "sold_out" | "closed" | "halted"} state
 * @property {number} total
 * @property {number} available
 * @property {number} held
 * @property {number} sold
 * @property {number} batch
 * @property {string} server_time
 * @property {string | null} opens_at
 * @property {string | null} closes_at
 * @property {{id: string, available: number}[]} [variants]
 * @property {{waiting: number, seed_hash: string | null, seed: string | null}} [line]
 *
 * @typedef {object} Order
 * @property {string} order_id
 * @property {string} user_id
 * @property {"waiting" | "held" | "confirmed" | "cancelled" | "expired" | "missed"} status
 * @property {number} quantity
 * @property {string | null} expires_at
 * @property {{variant: string, quantity: number}[]} [items]
 * @property {number | null} [ahead]
 *
 * @typedef {{index: number, node: string, slot: number, available: number, held: number, sold: number}} Segment
 * @typedef {{segments: Segment[], orders_made: number}} Inside
 * @typedef {{product: Product | null, inside: Inside | null, orders: Order[], may_buy: boolean}} Reading
 * @typedef {{product_id: string, user_id: string, variant?: string, idempotency_key: string}} Purchase
 */

const PATIENCE_MS = 10_000;
const MOST_PRODUCTS_OFFERED = 100;
const TOKEN_KEY = "seckill-admin-token";

/** An error of the API, or `no_answer` for anything else, such as a proxy's error page. */
export class Problem extends Error {
  /** @param {string} code */
  constructor(code) {
    super(code);
    this.code = code;
  }
}

/** The admin token lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** @type {(query: {product: string, user?: string}) => Promise<Reading>} */
export const readSale = (query) => call(`page/sale?${new URLSearchParams(query)}`);

/** @type {() => Promise<Product[]>} */
export const listProducts = async () => (await call(`products?limit=${MOST_PRODUCTS_OFFERED}`)).products;

/** @type {(purchase: Purchase) => Promise<Order>} */
export const sendPurchase = (purchase) => call("purchase", { method: "POST", body: JSON.stringify(purchase) });

/**
 * @param {string} path Relative, so that the page also works under a proxy's prefix.
 * @param {RequestInit} [request]
 */
async function call(path, request) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : undefined;
  let response;
  let body;
  try {
    response = await fetch(path, { ...request, headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
    body = await response.json();
  } catch {
    throw new Problem("no_answer");
  }
  if (response.ok) return body;
  throw new Problem(response.headers.get("Content-Type") === "application/problem+json" ? body.code : "no_answer");
}
