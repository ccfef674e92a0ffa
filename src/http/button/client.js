// @ts-check
// The buyer's routes, one request at a time. The client keeps the buyer's token and the server's clock.

/**
 * @typedef {object} Product
 * @property {string} id
 * @property {"scheduled" | "open" | "paused" | "sold_out" | "closed" | "halted"} state
 * @property {boolean} paused
 * @property {number} total
 * @property {number} available
 * @property {number} held
 * @property {number} sold
 * @property {number | null} limit_per_user
 * @property {string} server_time
 * @property {string | null} opens_at
 * @property {string | null} closes_at
 * @property {string} [priority_opens_at]
 * @property {boolean} [takes_codes]
 * @property {Variant[]} [variants]
 * @property {{id: string, available: number, held: number}[]} [pools]
 * @property {Line} [line]
 */

/**
 * @typedef {object} Variant
 * @property {string} id
 * @property {number} available
 * @property {number} held
 * @property {number | null} limit_per_user
 * @property {Record<string, number>} [uses]
 * @property {boolean} [paused]
 * @property {string} [opens_at]
 * @property {string} [closes_at]
 */

/**
 * @typedef {object} Line
 * @property {string | null} entries_from
 * @property {string | null} entries_until
 * @property {number} entries_per_user
 * @property {number} capacity
 * @property {number} waiting
 * @property {string | null} seed_hash
 * @property {string | null} seed
 */

/**
 * @typedef {object} Order
 * @property {string} order_id
 * @property {string} user_id
 * @property {"waiting" | "held" | "confirmed" | "cancelled" | "expired" | "missed"} status
 * @property {number} version
 * @property {number} quantity
 * @property {{variant: string, quantity: number}[]} [items]
 * @property {string} created_at
 * @property {string} updated_at
 * @property {string | null} expires_at
 * @property {boolean} [refunded]
 * @property {boolean} [superseded]
 * @property {boolean} [drawn]
 * @property {number | null} [ahead]
 * @property {number} [estimated_wait_seconds]
 */

/**
 * @typedef {object} PurchaseBody
 * @property {string} product_id
 * @property {string} idempotency_key
 * @property {string} [user_id]
 * @property {string} [variant]
 * @property {number} [quantity]
 * @property {string} [code]
 */

/**
 * @template Body
 * @typedef {{body: Body, retryAfterMs: number | null}} Answer
 */

/**
 * Gives the buyer's JWT, or null if nobody is signed in. `renew` means that the service refused the last one.
 * @typedef {(asked: {renew: boolean}) => Promise<string | null> | string | null} GetToken
 */

/** Well above the service's request timeout, so that its own answer comes first. */
const PATIENCE_MS = 10_000;
/** A reading this far behind the clock means that the device's clock was set, and not that the answer was slow. */
const CLOCK_JUMP_MS = 2_000;

/**
 * An error of the API. Two codes are the client's own: `no_answer`, which covers a proxy's error page too, and
 * `no_token`, when the shop could not be asked for a token and so nothing was sent.
 */
export class Problem extends Error {
  /**
   * @param {{code: string, detail?: string, reason?: string, variant?: string}} problem
   * @param {number | null} [retryAfterMs]
   */
  constructor({ code, detail, reason, variant }, retryAfterMs = null) {
    super(detail ?? code);
    this.code = code;
    this.reason = reason;
    this.variant = variant;
    this.retryAfterMs = retryAfterMs;
  }
}

/** Every call throws a `Problem` when it fails. None is repeated, except once with a renewed token. */
export class Client {
  #getToken;
  #user;
  /** @type {Promise<string | null> | null} */
  #token = null;
  /** @type {number | null} How far the server's clock is ahead of this device's. */
  #clockOffsetMs = null;

  /**
   * @param {object} [settings]
   * @param {string} [settings.server] The service's address. By default, where this module came from.
   * @param {GetToken} [settings.getToken]
   * @param {string} [settings.user] In place of a token, for a service that runs with `--trust-user-id`.
   */
  constructor({ server, getToken, user } = {}) {
    this.server = (server ?? new URL("..", import.meta.url).href).replace(/\/$/, "");
    this.#getToken = getToken;
    this.#user = user;
  }

  /** The server's time, in milliseconds. It runs a little late, so a sale never seems open before it is. */
  now() {
    return Date.now() + (this.#clockOffsetMs ?? 0);
  }

  /** The buyer's user id, or empty text if their token does not show it. */
  async buyer() {
    return this.#user ?? subjectOf(await this.#tokenOrSignedOut(false));
  }

  /** The next call asks the shop for a token, as is needed after a sign-in. */
  forgetToken() {
    this.#token = null;
  }

  /**
   * @param {string} id
   * @returns {Promise<Product>}
   */
  async product(id) {
    const { body } = await this.#send(`products/${encodeURIComponent(id)}`);
    this.#setClock(body);
    return body;
  }

  /**
   * @param {string} id
   * @returns {Promise<Answer<{product: Product, orders: Order[]}>>}
   */
  async me(id) {
    const query = this.#user ? `?${new URLSearchParams({ user_id: this.#user })}` : "";
    const answer = await this.#sendAsBuyer(`products/${encodeURIComponent(id)}/me${query}`);
    this.#setClock(answer.body.product);
    return answer;
  }

  /**
   * @param {PurchaseBody} purchase
   * @returns {Promise<Answer<Order>>}
   */
  purchase(purchase) {
    return this.#sendAsBuyer("purchase", { user_id: this.#user, ...purchase });
  }

  /**
   * @param {string} orderId
   * @returns {Promise<Answer<Order>>}
   */
  cancel(orderId) {
    return this.#sendAsBuyer(`orders/${encodeURIComponent(orderId)}/cancel`, {});
  }

  /**
   * Every answer is late by its journey, so the one that puts the clock furthest ahead is the truest.
   * @param {Product} product
   */
  #setClock({ server_time }) {
    const offsetMs = Date.parse(server_time) - Date.now();
    const known = this.#clockOffsetMs;
    if (known === null || offsetMs > known || offsetMs < known - CLOCK_JUMP_MS) this.#clockOffsetMs = offsetMs;
  }

  /** @param {boolean} renew */
  async #tokenOrSignedOut(renew) {
    this.#token ??= inTime(async () => (await this.#getToken?.({ renew })) ?? null);
    const token = await this.#token.catch((error) => {
      this.forgetToken();
      throw new Problem({ code: "no_token", detail: `${error}` });
    });
    if (!token) throw new Problem({ code: "unauthorized", detail: "nobody is signed in" });
    return token;
  }

  /**
   * @param {string} path
   * @param {object} [body]
   */
  async #sendAsBuyer(path, body) {
    if (this.#user && !this.#getToken) return this.#send(path, body);
    const token = await this.#tokenOrSignedOut(false);
    try {
      return await this.#send(path, body, token);
    } catch (problem) {
      if (/** @type {Problem} */ (problem).code !== "unauthorized") throw problem;
      this.forgetToken();
      return this.#send(path, body, await this.#tokenOrSignedOut(true));
    }
  }

  /**
   * @param {string} path
   * @param {object} [body] With one, the request is a POST.
   * @param {string} [token]
   * @returns {Promise<Answer<any>>}
   */
  async #send(path, body, token) {
    let response;
    let answered;
    try {
      response = await fetch(`${this.server}/${path}`, {
        method: body ? "POST" : "GET",
        body: JSON.stringify(body),
        headers: token ? { Authorization: `Bearer ${token}` } : {},
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
      answered = await response.json();
    } catch {
      throw new Problem({ code: "no_answer" });
    }
    const retryAfterMs = 1000 * Number(response.headers.get("Retry-After")) || null;
    if (response.ok) return { body: answered, retryAfterMs };
    const isOfSeckill = response.headers.get("Content-Type") === "application/problem+json";
    throw new Problem(isOfSeckill ? answered : { code: "no_answer" }, retryAfterMs);
  }
}

/**
 * Gets the token from a route of the shop's, which answers with the JWT as text, or with 401 if nobody is signed in.
 * @param {string} url
 * @returns {GetToken}
 */
export const tokenFrom = (url) => async () => {
  // A login that redirects has nobody signed in either, and its page is no token.
  const response = await fetch(url, { cache: "no-store", redirect: "manual" });
  if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) return null;
  if (!response.ok) throw new Error(`the token's route answered ${response.status}`);
  return (await response.text()).trim();
};

/**
 * @template Result
 * @param {() => Promise<Result>} work
 * @returns {Promise<Result>}
 */
function inTime(work) {
  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("it took too long")), PATIENCE_MS);
    work().then(resolve, reject);
  });
}

/**
 * The service checks the token. The page reads it only to keep two users of one browser apart.
 * @param {string} token
 */
function subjectOf(token) {
  try {
    const payload = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const { sub } = JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0))));
    return typeof sub === "string" ? sub : "";
  } catch {
    return "";
  }
}
