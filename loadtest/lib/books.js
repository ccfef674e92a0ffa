// @ts-check
import { Counter } from "k6/metrics";
import { asAdmin } from "./service.js";

// No part of a k6 script can both read a metric and set the exit status. So each order that a buyer
// is told of adds one here, the books' figure is taken off at the end, and a threshold wants zero.
const toldLessBooked = new Counter("told_less_booked");
const oversold = new Counter("oversold_units");
const violations = new Counter("audit_violations");
const orders = new Counter("orders");

/**
 * @param {string} arm Names one of a script's products.
 * @returns {import("./verdict.js").Check[]}
 */
export function bookChecks(arm) {
  return [
    [`oversold_units{arm:${arm}}`, "count==0", `${arm}: nothing is oversold`],
    [`told_less_booked{arm:${arm}}`, "count==0", `${arm}: the books hold the orders that buyers were told of`],
    [`audit_violations{arm:${arm}}`, "count==0", `${arm}: the audit is clean`],
    [`orders{arm:${arm}}`, "count>0", `${arm}: orders were made`],
  ];
}

/** @param {string} arm */
export function countOrder(arm) {
  orders.add(1, { arm });
  toldLessBooked.add(1, { arm });
}

/**
 * Ends with the audit, and returns the product as it stands.
 * @param {string} arm
 * @param {{id: string, stock: number}} created
 */
export function closeBooks(arm, { id, stock }) {
  const product = asAdmin("GET", `/products/${id}`);
  const booked = product.held + product.sold;
  toldLessBooked.add(-booked, { arm });
  oversold.add(Math.max(0, booked - stock), { arm });
  const audit = asAdmin("GET", `/products/${id}/audit`);
  violations.add(audit.violations.length, { arm });
  for (const { code, detail } of audit.violations) console.error(`audit of ${id}: ${code}: ${detail}`);
  return product;
}
