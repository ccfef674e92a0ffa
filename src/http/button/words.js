// @ts-check
// Every word that `<seckill-buy>` shows. A shop replaces any of them through the element's `words`.

/** @typedef {typeof WORDS} Words */

const inFull = new Intl.NumberFormat("en").format;

/** @param {number} seconds */
function asClock(seconds) {
  const days = Math.floor(seconds / 86_400);
  const clock = new Date((seconds % 86_400) * 1000).toISOString().slice(seconds < 3_600 ? 14 : 11, 19);
  return days > 0 ? `${days} d ${clock}` : clock;
}

/** @param {number} seconds */
function roughly(seconds) {
  if (seconds < 60) return "under a minute";
  return seconds < 5_400 ? `about ${Math.round(seconds / 60)} min` : `about ${Math.round(seconds / 3_600)} h`;
}

export const WORDS = {
  // The sale's state.
  state_loading: "Loading…",
  state_missing: "Not on sale",
  state_not_live: "Not live",
  state_not_open: "Coming soon",
  state_presale: "Presale",
  state_entries_not_open: "Entries not open yet",
  state_entries_open: "Taking entries",
  state_entries_ended: "Entries closed",
  state_open: "On sale",
  state_paused: "Paused",
  state_sold_out: "Sold out",
  state_closed: "Ended",
  state_halted: "Stopped",
  not_live: "The sale cannot be reached, so this may be out of date. Trying again…",

  // Countdowns.
  until_entries_open: (/** @type {number} */ seconds) => `Entries open in ${asClock(seconds)}`,
  until_entries_close: (/** @type {number} */ seconds) => `Entries close in ${asClock(seconds)}`,
  until_presale: (/** @type {number} */ seconds) => `Presale in ${asClock(seconds)}`,
  until_draw: (/** @type {number} */ seconds) => `Draw in ${asClock(seconds)}`,
  until_opens: (/** @type {number} */ seconds) => `Opens in ${asClock(seconds)}`,
  until_closes: (/** @type {number} */ seconds) => `Closes in ${asClock(seconds)}`,

  // The form.
  variants: "Choose one",
  variant: (/** @type {string} */ id) => id,
  left: (/** @type {number} */ units) => (units > 0 ? `${inFull(units)} left` : "none left"),
  left_variant_closed: "ended",
  left_variant_not_open: "not yet",
  left_variant_paused: "paused",
  quantity: "Quantity",
  code: "Presale code",
  sign_in: "Sign in to buy",
  buy: "Buy",
  enter: "Enter",
  ordered: "Ordered",
  entered: "Entered",
  buy_another: "Buy another",
  enter_again: "Enter again",

  // Under the button.
  sending: "Sending…",
  in_doubt: (/** @type {string} */ items) =>
    `Checking whether your order of ${items} went through. It will not be made twice.`,
  unanswered: "No answer came. If your order was made, it is shown here.",
  refused: (/** @type {string} */ why) => `No order. ${why}`,
  before_the_draw: "Entering early gains nothing: a draw sets the order.",
  none_free: "None is free now. Any that come back go to the next in line.",
  may_come_back: "Sold out for now. Some that are held may come back.",
  presale_only: "Only buyers with early access can buy now.",

  // Why a purchase is refused, by the API's `reason` or `code`.
  why_sold_out: "Sold out.",
  why_not_enough_stock: "Too few are left.",
  why_limit_reached: "That would be more than one person may have.",
  why_already_entered: "You are already in line.",
  why_line_full: "The line is full.",
  why_not_open: "The sale has not opened yet.",
  why_entries_not_open: "Entries have not opened yet.",
  why_entries_ended: "Entries have closed.",
  why_paused: "The sale is paused.",
  why_closed: "The sale has ended.",
  why_halted: "The sale has stopped for now, after a fault.",
  why_no_variant: "Choose one first.",
  why_variant_not_found: "This one is not on sale.",
  why_variant_not_open: "This one is not on sale yet.",
  why_variant_paused: "This one is paused.",
  why_variant_closed: "This one is no longer on sale.",
  why_code_invalid: "That code is not valid.",
  why_user_blocked: "This account may not buy here.",
  why_unauthorized: "Sign in first.",
  why_other: "The shop could not take it just now. Try again.",

  // The buyer's orders.
  orders: "Your orders",
  order_waiting: "You are in line",
  order_held: "Held for you",
  order_confirmed: "It is yours",
  order_cancelled: "Cancelled",
  order_refunded: "Refunded",
  order_superseded: "Ended, since your other entry won",
  order_expired: "Your hold ran out",
  order_missed: "The sale ended before your turn",
  order_id: (/** @type {string} */ id) => `Order ${id}`,
  units: (/** @type {number} */ units) => (units === 1 ? "1 unit" : `${inFull(units)} units`),
  item: (/** @type {number} */ units, /** @type {string} */ variant) => `${inFull(units)} × ${variant}`,
  awaiting_the_draw: "The draw will give you a place",
  // The service counts exactly below 10.
  ahead: (/** @type {number} */ entries) =>
    entries === 0 ? "You are next" : `${entries < 10 ? "" : "About "}${inFull(entries)} ahead of you`,
  wait: (/** @type {number} */ seconds) => `Likely wait: ${roughly(seconds)}`,
  time_to_pay: (/** @type {number} */ seconds) => `${asClock(seconds)} left to pay`,
  pay: "Pay",
  cancel: "Cancel",
  really_cancel: "Yes, cancel",
  leave: "Leave the line",
  really_leave: "Yes, leave",
  keep: "No, keep it",
  cancel_failed: "That did not go through. Try again.",
  notify: "Notify me",
  your_turn: "Your turn!",

  // The draw.
  draw: "Check your lot",
  draw_rule:
    "Your lot is the SHA-256 of the seed followed by your user id. Lower lots go first, after entries with priority. " +
    "You can check your own lot here, but not the lots of others.",
  seed_hash: "The seed's fingerprint (SHA-256)",
  seed: "The seed",
  seed_secret: "Shown after the draw. Note the fingerprint now, to compare it then.",
  seed_fits: "The seed matches its fingerprint.",
  seed_differs: "The seed does not match its fingerprint.",
  lot: (/** @type {string} */ user) => `Your lot, as ${user}`,
  lot_needs_https: "This browser computes it only on an HTTPS page.",
};
