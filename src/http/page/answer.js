// @ts-check
// The Buy button, and the line of text under it.
import { isBusy } from "./buy.js";
import { byId, setText } from "./dom.js";

/** @typedef {import("./api.js").Product} Product */
/** @typedef {import("./sale.js").Sale} Sale */

const NOT_ALLOWED = "Buying on this page needs an admin token that may place orders.";
const TRY_AGAIN = "The shop could not take it just now. Try again.";

/** @type {Record<string, string>} By the API's error code, which for some is also the sale's state. */
const REASONS = {
  sold_out: "Sold out.",
  not_enough_stock: "Too few are left.",
  limit_reached: "You have as many as one person may.",
  not_open: "The sale has not opened yet.",
  scheduled: "The sale has not opened yet.",
  paused: "The sale is paused.",
  closed: "The sale has ended.",
  halted: "The sale has stopped for now, after a fault.",
  line_full: "The line is full.",
  rate_limited: "That was too fast. Wait a moment.",
  invalid_request: "Choose a shorter, plainer name.",
  unauthorized: NOT_ALLOWED,
  forbidden: NOT_ALLOWED,
};

/**
 * @param {Sale} sale
 * @param {Product} product
 */
export function showAnswer(sale, product) {
  const [text, tone] = answer(sale, product);
  setText(byId("answer"), text);
  byId("answer").dataset.tone = tone;
  setText(byId("buy-button"), sale.unsettled && !isBusy(sale) ? "Check again" : product.line ? "Enter" : "Buy");
  const hasStopped = ["paused", "closed", "halted"].includes(product.state);
  const isWorthPressing = product.line ? !hasStopped : product.state === "open";
  byId("buy-button").classList.toggle("inviting", isWorthPressing && !sale.isStale);
  // A disabled button would lose the keyboard's focus.
  byId("buy-button").ariaDisabled = `${isBusy(sale)}`;
}

/**
 * @param {Sale} sale
 * @param {Product} product
 * @returns {[string, "plain" | "unknown" | "refused"]}
 */
function answer(sale, product) {
  if (sale.buying === "sending") return ["Sending…", "plain"];
  if (sale.unsettled) {
    const next = sale.buying === "retrying" ? "Checking…" : "Check again in a moment.";
    return [`Not sure yet whether your order went through. It will not be made twice. ${next}`, "unknown"];
  }
  if (sale.refusal) return [`No order. ${REASONS[sale.refusal.code] ?? TRY_AGAIN}`, "refused"];
  return [sale.reading?.may_buy ? outlook(sale, product) : NOT_ALLOWED, "plain"];
}

/**
 * @param {Sale} sale
 * @param {Product} product
 */
function outlook(sale, { state, line, held }) {
  const isSoldOut = state === "sold_out" || (state === "open" && sale.chosenIsSoldOut);
  if (line && state === "scheduled") return "The draw is made when the sale opens.";
  if (line && isSoldOut) return "None is free now. Those that come back go to the next in line.";
  if (isSoldOut) return held > 0 ? "Sold out for now. Some that are held may come back." : REASONS.sold_out;
  return REASONS[state] ?? "";
}
