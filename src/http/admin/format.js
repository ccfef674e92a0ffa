// @ts-check
// Numbers and times as people read them, in the browser's time zone.

const NUMBER = new Intl.NumberFormat("en");
const SHORT_NUMBER = new Intl.NumberFormat("en", { notation: "compact" });
const DAY = /** @type {const} */ ({ day: "numeric", month: "short", year: "numeric" });
const MINUTE = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit" });
const TO_THE_MINUTE = new Intl.DateTimeFormat("en-GB", { ...DAY, ...MINUTE });
const TO_THE_SECOND = new Intl.DateTimeFormat("en-GB", { ...DAY, ...MINUTE, second: "2-digit" });

/** @type {[string, number][]} The longest first, each with its seconds. */
export const TIME_UNITS = [
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
  ["second", 1],
];

export const timeZone = TO_THE_MINUTE.resolvedOptions().timeZone.replaceAll("_", " ");

/** @type {(value: number) => string} */
export const number = (value) => NUMBER.format(Math.round(value));

/** @type {(value: number) => string} */
export const shortNumber = (value) => SHORT_NUMBER.format(value);

/** @type {(count: number, one: string, many?: string) => string} */
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** @type {(part: number, whole: number) => string} For CSS. */
export const share = (part, whole) => `${whole > 0 ? ((100 * part) / whole).toFixed(2) : 0}%`;

/** @type {(time: string | number) => string} */
export const moment = (time) => TO_THE_MINUTE.format(new Date(time));

/** @type {(time: string | number) => string} */
export const exactMoment = (time) => TO_THE_SECOND.format(new Date(time));

/**
 * In its two largest units, such as "2 hours 5 minutes".
 * @param {number} seconds
 */
export function span(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const largest = TIME_UNITS.findIndex(([, length]) => whole >= length);
  if (largest < 0) return "under a second";
  const [[name, length], next] = TIME_UNITS.slice(largest);
  const rest = next ? Math.floor((whole % length) / next[1]) : 0;
  return counted(Math.floor(whole / length), name) + (rest ? ` ${counted(rest, next[0])}` : "");
}

/** @type {(from: string, to: string) => string} */
export const spanBetween = (from, to) => span((Date.parse(to) - Date.parse(from)) / 1000);

/** @type {(text: string) => string} The service writes in lower case, and quotes with backticks. */
export const sentence = (text) =>
  text
    .replace(/^./, (first) => first.toUpperCase())
    .replace(/`([^`]*)`/g, "“$1”")
    .replace(/\.?$/, ".");

/** @param {import("./shapes.js").Order} order */
export const itemsOf = ({ items, quantity }) =>
  items?.map((item) => `${number(item.quantity)} × ${item.variant}`).join(", ") ?? counted(quantity, "unit");
