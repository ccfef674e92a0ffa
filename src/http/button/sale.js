// @ts-check
// All that one buyer knows and does in one sale. `<seckill-buy>` draws it, and so can a shop's own code.
import { chosenVariant, OBSTACLES, obstacleTo, stands } from "./outlook.js";
import { mayPass, Purchase, pauseAfter, sleep } from "./purchase.js";
import { Watcher } from "./watcher.js";

/** @typedef {import("./client.js").Answer<import("./client.js").Order>} OrderAnswer */
/** @typedef {import("./client.js").Problem} Problem */
/** @typedef {import("./purchase.js").Choice} Choice */

/** The service keeps a product's counts for 250 ms, so an earlier reading would not show a write yet. */
const AFTER_A_WRITE_MS = 300;
/** A refusal whose cause no reading shows stays this long, so that the buyer can read why the press failed. */
const REFUSAL_MS = 2_000;
const CANCEL_TRIES = 3;

/** Adds choosing, buying and cancelling to what a `Watcher` reads. Each of them fires `change` too. */
export class Sale extends Watcher {
  /** @type {Choice} */
  choice = { quantity: 1, code: "" };
  /** @type {Purchase | null} The one that awaits its verdict. The choice cannot change meanwhile. */
  purchase = null;
  /** @type {{cause: string, at: number, wasSeen: boolean} | null} */
  #refusal = null;
  #wantsAnother = false;
  #wasPressedAgain = false;
  #stopped = new AbortController();

  /** Why a purchase of the choice would be refused now, as far as the page can tell. */
  get obstacle() {
    return this.product && obstacleTo(this.product, this.orders, this.choice, this.client.now());
  }

  /** Why the last press made no order, for as long as that is still true: a problem's `reason` or `code`. */
  get refusal() {
    const refusal = this.#refusal;
    if (!refusal) return null;
    if (refusal.cause === this.obstacle) {
      refusal.wasSeen = true;
    } else if (OBSTACLES.some((obstacle) => obstacle === refusal.cause)) {
      if (refusal.wasSeen || this.readAt > refusal.at + REFUSAL_MS) this.#refusal = null;
    }
    return this.#refusal?.cause ?? null;
  }

  /**
   * Whether `buy` does nothing, because the buyer has an order and has not asked for another. This, and no timer, is
   * what keeps a double click or a held key from ordering twice.
   */
  get hasOrdered() {
    return !this.#wantsAnother && this.orders.some(stands);
  }

  start() {
    this.#stopped = new AbortController();
    super.start();
  }

  stop() {
    this.#stopped.abort();
    super.stop();
  }

  /** @param {Partial<Choice>} change */
  choose(change) {
    if (this.purchase) return;
    if (change.variant && change.variant !== this.choice.variant) this.#wantsAnother = this.orders.some(stands);
    this.choice = { ...this.choice, ...change };
    this.#refusal = null;
    this.changed();
  }

  /** Lets `buy` make one more order. Choosing another variant does so too. */
  wantAnother() {
    this.#wantsAnother = true;
    this.changed();
  }

  /** Buys the choice, or enters the line with it. The outcome is in `orders` or in `refusal`. */
  async buy() {
    if (this.purchase) {
      this.#wasPressedAgain = true;
    } else if (this.product?.variants && !chosenVariant(this.product, this.choice)) {
      this.#refuse("no_variant");
      this.changed();
    } else if (!this.hasOrdered) {
      if (this.isSignedOut) this.client.forgetToken();
      // A code that is no longer asked for is out of sight, so the buyer could not take a wrong one back.
      const code = this.asksForCode ? this.choice.code : "";
      await this.#settle(new Purchase(this.client, this.productId, { ...this.choice, code }));
    }
  }

  /** Whether a presale code would gain the buyer anything. */
  get asksForCode() {
    const product = this.product;
    return Boolean(product?.takes_codes && (product.line || product.state === "scheduled"));
  }

  /**
   * Gives up a hold or a place in line. Throws a `Problem` if that failed.
   * @param {string} orderId
   */
  async cancel(orderId) {
    for (let tries = 1; ; tries += 1) {
      try {
        this.#take(await this.client.cancel(orderId));
        return this.changed();
      } catch (error) {
        const problem = /** @type {Problem} */ (error);
        if (!mayPass(problem) || tries === CANCEL_TRIES) {
          this.readAfter(0);
          throw problem;
        }
        await sleep(pauseAfter(tries, problem));
      }
    }
  }

  /**
   * @protected
   * @param {string} buyer
   */
  meet(buyer) {
    super.meet(buyer);
    if (this.#refusal?.cause === "unauthorized") this.#refusal = null;
    const unsettled = this.purchase ? null : Purchase.leftBy(this.client, this.productId, buyer);
    if (!unsettled) return;
    this.choice = unsettled.choice;
    this.#settle(unsettled);
  }

  /** @param {Purchase} purchase */
  async #settle(purchase) {
    this.purchase = purchase;
    this.#refusal = null;
    this.#wasPressedAgain = false;
    this.changed();
    let cause = null;
    try {
      this.#take(await purchase.settle(this.#stopped.signal));
      this.#wantsAnother = false;
      this.isSignedOut = false;
    } catch (problem) {
      cause = causeOf(/** @type {Problem} */ (problem));
      if (cause === "unanswered") await this.refresh();
      else this.readAfter(AFTER_A_WRITE_MS);
      this.#refuse(cause);
    }
    this.purchase = null;
    this.changed();
    // The second press may have come after the opening, and the first before it.
    const wasEarly = cause?.endsWith("not_open") && !this.#stopped.signal.aborted;
    if (wasEarly && this.#wasPressedAgain) await this.buy();
  }

  /** @param {string} cause */
  #refuse(cause) {
    this.#refusal = { cause, at: performance.now(), wasSeen: cause === this.obstacle };
  }

  /** @param {OrderAnswer} answer */
  #take({ body: order, retryAfterMs }) {
    const place = this.orders.findIndex(({ order_id }) => order_id === order.order_id);
    if (place < 0) this.orders.unshift(order);
    else if (order.version > this.orders[place].version) this.orders[place] = order;
    this.readAfter(retryAfterMs ?? AFTER_A_WRITE_MS);
  }
}

/** @param {Problem} problem */
function causeOf({ code, reason, variant }) {
  const isOfVariant = variant !== undefined && ["closed", "not_open", "paused"].includes(code);
  return reason ?? (isOfVariant ? `variant_${code}` : code);
}
