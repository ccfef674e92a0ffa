// @ts-check
// Turns what was typed into the API's values.
import { wallClock } from "./fields.js";
import { number, timeZone } from "./format.js";

const MOST_UNITS = 1e12;
const MOST_ID_BYTES = 128;
/** `1.000` and `1,5` are left out, since they mean different things in different countries. */
const WHOLE_NUMBER = /^(\d+|\d{1,3}([, '’_]\d{3})+)$/;

/**
 * What is wrong with this as an id, if anything. A path cannot hold `.` or `..`, so the service is never asked.
 * @param {string} id
 */
export function faultOfId(id) {
  if (new TextEncoder().encode(id).length > MOST_ID_BYTES) return `This is longer than ${MOST_ID_BYTES} bytes.`;
  if (/\p{Cc}/u.test(id)) return "This has a tab or another invisible character in it.";
  return id === "." || id === ".." ? "Dots alone cannot be a name." : null;
}

/** Reads a form's fields, and collects their mistakes so that all can be shown at once. An empty field is null. */
export class FormReader {
  /** @type {Map<string, string>} By the field's name. */
  mistakes = new Map();

  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.form = form;
  }

  /** @type {(name: string) => HTMLInputElement | null} */
  #control = (name) => this.form.querySelector(`[name="${CSS.escape(name)}"]`);

  /** @type {(name: string, text: string) => null} */
  reject(name, text) {
    if (!this.mistakes.has(name)) this.mistakes.set(name, text);
    return null;
  }

  /** @param {string} name */
  isChecked(name) {
    return this.#control(name)?.checked ?? false;
  }

  /** @param {string} name */
  text(name, { required = false } = {}) {
    return this.#control(name)?.value.trim() || (required ? this.reject(name, "Fill this in.") : null);
  }

  /** @param {string} name */
  id(name) {
    const id = this.text(name, { required: true });
    const fault = id && faultOfId(id);
    return fault ? this.reject(name, fault) : id;
  }

  /** @param {string} name */
  lines(name) {
    const lines = (this.text(name) ?? "").split("\n").map((line) => line.trim());
    return [...new Set(lines.filter(Boolean))];
  }

  /** @param {string} name */
  whole(name, { required = false, least = 1, most = MOST_UNITS } = {}) {
    const text = this.text(name, { required })?.normalize("NFKC");
    if (!text) return null;
    if (!WHOLE_NUMBER.test(text)) return this.reject(name, "Write a whole number, such as 25 or 1,000.");
    const value = Number(text.replace(/\D/g, ""));
    if (value < least) return this.reject(name, `This must be at least ${number(least)}.`);
    return value > most ? this.reject(name, `This can be at most ${number(most)}.`) : value;
  }

  /**
   * In seconds.
   * @param {string} name
   * @param {{required?: boolean, most: number}} bounds
   */
  duration(name, { required, most }) {
    const unit = Number(this.text(`${name}-unit`));
    const amount = this.whole(name, { required, most: Math.floor(most / unit) });
    return amount && amount * unit;
  }

  /**
   * @param {string} name
   * @param {string | null} [present] Kept if the field is as it was, since the field does not show seconds.
   */
  time(name, present) {
    if (this.#control(name)?.validity.badInput) return this.reject(name, "Give both the day and the time.");
    const text = this.text(name);
    if (!text) return null;
    if (present && text === wallClock(new Date(present))) return present;
    const time = new Date(text);
    if (Number.isNaN(time.getTime())) return this.reject(name, "This is no date.");
    if (wallClock(time) !== text) return this.reject(name, `The clocks skip this time in ${timeZone}.`);
    return time.toISOString();
  }
}
