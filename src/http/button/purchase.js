// @ts-check
// One press of Buy, sent again and again with one key until it has a verdict.
import { Problem } from "./client.js";

/** @typedef {import("./client.js").Client} Client */
/** @typedef {{variant?: string, quantity: number, code: string}} Choice */

/** After these the order may exist. */
const IN_DOUBT = ["outcome_unknown", "no_answer"];
/** These say that one try did nothing, and that another may succeed. */
const DID_NOTHING = ["busy", "unavailable", "rate_limited", "no_token"];
/** These come before the service looks at the key, so they say nothing of an earlier try. */
const TURNED_AWAY = ["unauthorized", "forbidden"];
/** A request that got no answer may run on this long, so a refusal of its twin settles nothing until then. */
const STILL_RUNNING_MS = 3_000;
/** While no order can exist, the buyer is soon told to try again, and may choose again. */
const RESEND_MS = 10_000;
/** A purchase in doubt is sent for longer, but not for ever: nobody expects an old press to buy something. */
const RESEND_IN_DOUBT_MS = 120_000;
const FIRST_PAUSE_MS = 1_000;
const LONGEST_PAUSE_MS = 5_000;

/**
 * How long to wait after a failure. The jitter keeps a crowd that failed together from coming back together.
 * @param {number} failures How many there have been in a row.
 * @param {Problem} problem
 */
export function pauseAfter(failures, { retryAfterMs }) {
  const backoffMs = Math.min(FIRST_PAUSE_MS * 1.5 ** (failures - 1), LONGEST_PAUSE_MS);
  return Math.max(backoffMs, retryAfterMs ?? 0) * (1 + Math.random() / 4);
}

/** @type {(problem: Problem) => boolean} */
export const mayPass = ({ code }) => IN_DOUBT.includes(code) || DID_NOTHING.includes(code);

/** @type {(milliseconds: number) => Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** It is kept in the tab's storage from its first try to its verdict, so that a reload goes on with the same key. */
export class Purchase {
  /** Whether an order may exist that the page has not heard of. */
  isInDoubt = false;
  #client;
  #productId;
  /** @type {string | undefined} */
  #buyer;
  #key = randomKey();
  #pressedAt = Date.now();

  /**
   * @param {Client} client
   * @param {string} productId
   * @param {Choice} choice
   */
  constructor(client, productId, choice) {
    this.#client = client;
    this.#productId = productId;
    this.choice = choice;
  }

  /**
   * The purchase that this buyer left without a verdict before a reload, if any.
   * @param {Client} client
   * @param {string} productId
   * @param {string} buyer
   */
  static leftBy(client, productId, buyer) {
    const kept = withStorage((storage) => JSON.parse(storage.getItem(storageKey(client, productId, buyer)) ?? "null"));
    if (!kept) return null;
    const purchase = new Purchase(client, productId, kept.choice);
    purchase.#buyer = buyer;
    purchase.#key = kept.key;
    purchase.#pressedAt = kept.pressedAt;
    purchase.isInDoubt = true;
    return purchase;
  }

  /**
   * Gives the order, or throws the refusal. The code `unanswered` means that it ended in doubt, because its time ran
   * out or the buyer was signed out. The buyer's orders then tell what became of it.
   * @param {AbortSignal} signal Ends the retries, and leaves the purchase in storage.
   */
  async settle(signal) {
    let mayRunUntil = this.isInDoubt ? this.#pressedAt + STILL_RUNNING_MS : 0;
    for (let failures = 1; ; failures += 1) {
      const sentAt = Date.now();
      try {
        const answer = await this.#tryOnce();
        this.#forget();
        return answer;
      } catch (error) {
        const problem = /** @type {Problem} */ (error);
        if (IN_DOUBT.includes(problem.code)) this.isInDoubt = true;
        if (problem.code === "no_answer") mayRunUntil = sentAt + STILL_RUNNING_MS;
        if (sentAt >= mayRunUntil && this.#isEndedBy(problem)) {
          this.#forget();
          throw this.isInDoubt && TURNED_AWAY.includes(problem.code) ? new Problem({ code: "unanswered" }) : problem;
        }
        await sleep(pauseAfter(failures, problem));
        if (signal.aborted) throw problem;
      }
    }
  }

  async #tryOnce() {
    if (Date.now() - this.#pressedAt > RESEND_IN_DOUBT_MS) {
      await this.#client.me(this.#productId);
      throw new Problem({ code: "unanswered" });
    }
    this.#buyer ??= await this.#client.buyer();
    const kept = JSON.stringify({ choice: this.choice, key: this.#key, pressedAt: this.#pressedAt });
    withStorage((storage) => storage.setItem(this.#storageKey, kept));
    return this.#client.purchase({
      product_id: this.#productId,
      // Naming the buyer keeps a retry from buying for someone who has signed in since.
      user_id: this.#buyer || undefined,
      idempotency_key: this.#key,
      variant: this.choice.variant,
      quantity: this.choice.quantity,
      code: this.choice.code.trim() || undefined,
    });
  }

  /** @param {Problem} problem */
  #isEndedBy(problem) {
    return !mayPass(problem) || (!this.isInDoubt && Date.now() - this.#pressedAt > RESEND_MS);
  }

  #forget() {
    withStorage((storage) => storage.removeItem(this.#storageKey));
  }

  get #storageKey() {
    return storageKey(this.#client, this.#productId, this.#buyer ?? "");
  }
}

/** @type {(client: Client, productId: string, buyer: string) => string} */
const storageKey = (client, productId, buyer) => JSON.stringify(["seckill-purchase", client.server, productId, buyer]);

/**
 * A browser that blocks storage throws. Buying then still works, but does not outlast a reload.
 * @param {(storage: Storage) => any} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

/** `crypto.randomUUID` is missing on plain HTTP. */
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
