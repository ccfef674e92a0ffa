// @ts-check
// Keeps what a view shows fresh, and says so when it is not.
import { Problem } from "./api.js";
import { explain } from "./explain.js";
import { span } from "./format.js";
import { notice } from "./parts.js";

/** How far past its turn a reading may be before the view says that it is not live. */
const LATE_MS = 3_000;

/**
 * Reads one thing again and again until `signal` ends it: on a timer while the tab is visible, and at once after
 * each write. It keeps the last good value through failures, and draws after each reading.
 * @template Value
 */
export class Watch {
  /** @type {Value | undefined} */
  value;
  /** @type {Problem | null} Of the latest reading. */
  problem = null;
  readAt = performance.now();
  #askedAt = 0;
  #latest = 0;
  #isAsking = false;

  /**
   * @param {AbortSignal} signal
   * @param {number} everyMs
   * @param {() => Promise<Value>} read
   * @param {(watch: Watch<Value>) => void} draw
   */
  constructor(signal, everyMs, read, draw) {
    this.signal = signal;
    this.everyMs = everyMs;
    this.read = read;
    this.draw = () => signal.aborted || draw(this);
    const timer = setInterval(() => this.#tick(), 250);
    signal.addEventListener("abort", () => clearInterval(timer));
    addEventListener("written", () => this.refresh(), { signal });
    this.refresh();
    queueMicrotask(this.draw);
  }

  get isLate() {
    return performance.now() - Math.max(this.readAt, this.#askedAt) > LATE_MS && this.#isAsking;
  }

  #tick() {
    if (document.hidden) return;
    if (this.isLate) this.draw();
    if (!this.#isAsking && performance.now() - this.#askedAt >= this.everyMs) this.refresh();
  }

  /** A reading that is under way may be from before a write, so this one replaces it. */
  async refresh() {
    const turn = ++this.#latest;
    [this.#isAsking, this.#askedAt] = [true, performance.now()];
    try {
      const value = await this.read();
      if (turn === this.#latest) [this.value, this.problem, this.readAt] = [value, null, performance.now()];
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (turn === this.#latest) this.problem = error;
    }
    if (turn !== this.#latest) return;
    this.#isAsking = false;
    this.draw();
  }

  /** A notice, if what is on show is not live. */
  get warning() {
    if (!this.problem && !this.isLate) return null;
    const cause = this.problem ? explain(this.problem) : "The service is slow to answer.";
    if (this.value === undefined) return notice("warning", "This cannot be read yet.", cause, " Trying again…");
    const age = span((performance.now() - this.readAt) / 1000);
    return notice("warning", "Not live.", cause, ` What you see is ${age} old.`);
  }
}
