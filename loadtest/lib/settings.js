// @ts-check

export const BASE_URL = (__ENV.BASE_URL || "http://127.0.0.1:8080").trim().replace(/\/+$/, "");
export const ADMIN_TOKEN = (__ENV.SECKILL_ADMIN_TOKEN || "").trim();

/**
 * @param {string} name An environment variable.
 * @returns {number | undefined} Nothing if it is not set.
 */
export function wholeNumber(name) {
  const text = (__ENV[name] || "").trim();
  if (text === "") return undefined;
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${name} must be a whole number above 0, not "${text}"`);
  return Number(text);
}
