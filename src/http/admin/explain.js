// @ts-check
// Puts the API's errors in words for staff. Its own details are written for programmers, and name flags and JSON.
import { sentence } from "./format.js";

/** @type {Record<string, string>} */
const WORDS = {
  no_answer: "The service does not answer.",
  unauthorized: "The service does not know this token.",
  forbidden: "Your token does not allow this.",
  product_not_found: "There is no such sale. It may have been deleted.",
  order_not_found: "There is no such order. Its sale may have been deleted.",
  product_exists: "Another sale has this name. A new sale needs a new one.",
  product_has_orders: "This sale has had orders, so deleting it would erase them.",
  sink_behind: "A sink has not yet copied all of this sale's orders. See Operations, and try again when it has.",
  order_expired: "The hold has run out, and the order cannot have its units back.",
  order_confirmed: "The order has been confirmed meanwhile. Close this and look at it again.",
  order_cancelled: "The order has been cancelled meanwhile.",
  version_conflict: "Someone has changed the order meanwhile. Close this and look at it again.",
  must_wait: "People in line are waiting for these units.",
  user_blocked: "This account is blocked.",
  line_drawn: "The draw has begun, so the opening can no longer move.",
  line_closed: "The line has closed for good.",
};

/** @type {(problem: import("./api.js").Problem) => string} */
export const explain = (problem) => WORDS[problem.code] ?? sentence(problem.message);
