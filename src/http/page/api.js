// @ts-check

/**
 * @typedef {object} Product
 * @property {string} id
 * @property {"scheduled" | "open" | "paused" | "sold_out" | "closed"} state
 * @property {number} total
 * @property {number} available
 * @property {number} held
 * @property {number} sold
 * @property {number} segments
 * @property {number} batch
 * @property {string} server_time
 * @property {string | null} [opens_at]
 * @property {string | null} [closes_at]
 *
 * @typedef {{index: number, node: string, slot: number, available: number, held: number, sold: number}} Segment
 * @typedef {{status: "held" | "confirmed" | "cancelled" | "expired", order_id: string, segment: number,
 *   expires_at: string | null}} Order
 */

const PATIENCE_MS = 10_000;
const TOKEN_KEY = "seckill-admin-token";

/** An error of the API, or `no_answer`. */
export class Problem extends Error {
  /**
   * @param {string} code
   * @param {string} detail
   */
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

/** The admin token lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** @type {(id: string) => Promise<Product>} */
export const readProduct = (id) => call(`products/${encodeURIComponent(id)}`);

/** @type {(id: string) => Promise<Segment[]>} */
export const readSegments = async (id) => (await call(`products/${encodeURIComponent(id)}/segments`)).segments;

/** @type {() => Promise<Product[]>} */
export const listProducts = async () => (await call("products")).products;

/** @type {(purchase: {product_id: string, user_id: string, idempotency_key: string}) => Promise<Order>} */
export const purchase = (purchase) => call("purchase", { method: "POST", body: JSON.stringify(purchase) });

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
    throw new Problem("no_answer", "the service does not answer");
  }
  if (!response.ok) throw new Problem(body.code, body.detail);
  return body;
}
