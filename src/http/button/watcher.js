// @ts-check
// Keeps a product and the buyer's orders fresh, at the pace that the service asks for.
import { mayPass, pauseAfter } from "./purchase.js";

/** @typedef {import("./client.js").Client} Client */
/** @typedef {import("./client.js").Order} Order */
/** @typedef {import("./client.js").Problem} Problem */
/** @typedef {import("./client.js").Product} Product */

/** For answers that name no pace, as those to a visitor who is not signed in. */
const USUAL_PAUSE_MS = 2_000;
/** Slow answers and a single lost one are ordinary on a phone, so only a longer silence counts as an outage. */
const OUTAGE_MS = 5_000;
/** A product that is erased and made anew, as the demo's are, stays on show in between. */
const MISSING_MS = 3_000;
const NO_SUCH_PRODUCT = ["product_not_found", "not_found", "invalid_request"];

/**
 * It reads from `start` to `stop`, and fires `change` after each reading. In a hidden tab it reads on only while an
 * order of the buyer's waits or is held.
 */
export class Watcher extends EventTarget {
  /** @type {Product | null} Null before the first reading, and while there is no such product. */
  product = null;
  /** @type {Order[]} The buyer's, newest first. */
  orders = [];
  /** @type {string | null} Null until the buyer is known. */
  buyer = null;
  isMissing = false;
  isSignedOut = false;
  /** When the reading of the product that is on show was asked for, by `performance.now`. */
  readAt = 0;

  /** Counts the readings that were begun or planned. An answer to any but the last is out of date. */
  #turn = 0;
  #failures = 0;
  #timer = 0;
  #isWatching = false;
  /** @type {number | null} */
  #unansweredSince = null;
  /** @type {number | null} */
  #missingSince = null;
  #onVisibilityChange = () => {
    if (document.hidden) return;
    // A phone freezes a hidden tab, and that silence was not the service's.
    this.#unansweredSince = null;
    this.refresh();
  };

  /**
   * @param {Client} client
   * @param {string} productId
   */
  constructor(client, productId) {
    super();
    this.client = client;
    this.productId = productId;
  }

  /** False in an outage, when what is on show may be old. */
  get isLive() {
    return this.#unansweredSince === null || performance.now() - this.#unansweredSince < OUTAGE_MS;
  }

  start() {
    this.#isWatching = true;
    document.addEventListener("visibilitychange", this.#onVisibilityChange);
    this.refresh();
  }

  stop() {
    this.#isWatching = false;
    document.removeEventListener("visibilitychange", this.#onVisibilityChange);
    clearTimeout(this.#timer);
    this.#turn += 1;
  }

  /** Reads now, and looks again whether a visitor has signed in. */
  refresh() {
    if (this.isSignedOut) this.client.forgetToken();
    return this.#read(true);
  }

  /** Reads only the product, which the service has in memory. It is for a page that shows the stock as it moves. */
  async refreshStock() {
    const situation = () => `${this.product?.state} ${this.product?.opens_at} ${this.product?.line?.seed}`;
    const before = situation();
    await this.#readProduct().catch(() => {});
    if (situation() !== before) this.readAfter(0);
    this.changed();
  }

  /**
   * Plans the next reading, and drops any that is under way.
   * @protected
   * @param {number} pauseMs
   */
  readAfter(pauseMs) {
    clearTimeout(this.#timer);
    this.#turn += 1;
    if (!this.#isWatching) return;
    this.#timer = setTimeout(() => {
      const isAwaited = this.orders.some(({ status }) => status === "waiting" || status === "held");
      if (isAwaited || !document.hidden) this.#read(!this.isSignedOut);
    }, pauseMs);
  }

  /** @protected */
  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Called when the buyer becomes known, or is another.
   * @protected
   * @param {string} buyer
   */
  meet(buyer) {
    this.buyer = buyer;
    this.orders = [];
  }

  /** @param {boolean} asBuyer */
  async #read(asBuyer) {
    clearTimeout(this.#timer);
    const turn = ++this.#turn;
    this.#unansweredSince ??= performance.now();
    let pauseMs;
    try {
      const askedPauseMs = asBuyer ? await this.#readAsBuyer(turn) : await this.#readProduct();
      // The jitter only lengthens the pause, and spreads a crowd that came at one moment.
      pauseMs = (askedPauseMs ?? USUAL_PAUSE_MS) * (1 + Math.random() / 10);
      this.#failures = 0;
      this.#unansweredSince = null;
    } catch (problem) {
      this.#failures += 1;
      pauseMs = pauseAfter(this.#failures, /** @type {Problem} */ (problem));
    }
    if (turn !== this.#turn) return;
    this.readAfter(pauseMs);
    this.changed();
  }

  /**
   * Gives the pause that the service asks for.
   * @param {number} turn
   */
  async #readAsBuyer(turn) {
    const askedAt = performance.now();
    try {
      const buyer = await this.client.buyer();
      if (turn === this.#turn && buyer !== this.buyer) this.meet(buyer);
      const { body, retryAfterMs } = await this.client.me(this.productId);
      if (turn !== this.#turn) return null;
      this.isSignedOut = false;
      this.orders = body.orders;
      this.#takeProduct(body.product, askedAt);
      return retryAfterMs;
    } catch (error) {
      const problem = /** @type {Problem} */ (error);
      if (problem.code === "product_not_found") return this.#takeAbsence();
      if (mayPass(problem)) {
        // The sale is worth showing even while the buyer's orders cannot be read.
        if (!this.product) await this.#readProduct();
        throw problem;
      }
      this.isSignedOut = true;
      this.buyer = null;
      this.orders = [];
      return this.#readProduct();
    }
  }

  async #readProduct() {
    const askedAt = performance.now();
    try {
      this.#takeProduct(await this.client.product(this.productId), askedAt);
    } catch (problem) {
      if (!NO_SUCH_PRODUCT.includes(/** @type {Problem} */ (problem).code)) throw problem;
      this.#takeAbsence();
    }
    return null;
  }

  /**
   * @param {Product} product
   * @param {number} askedAt
   */
  #takeProduct(product, askedAt) {
    if (askedAt < this.readAt) return;
    this.product = product;
    this.readAt = askedAt;
    this.isMissing = false;
    this.#missingSince = null;
  }

  #takeAbsence() {
    this.#missingSince ??= performance.now();
    if (!this.product || performance.now() - this.#missingSince >= MISSING_MS) {
      this.product = null;
      this.orders = [];
      this.isMissing = true;
    }
    return null;
  }
}
