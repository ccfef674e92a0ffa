// @ts-check
// Adding units to a sale, and withdrawing unsold ones.
import { path } from "./api.js";
import { confirmChange } from "./dialog.js";
import { fieldRow, numberField, selectField } from "./fields.js";
import { counted, number } from "./format.js";
import { newIdempotencyKey } from "./writes.js";

/**
 * @param {import("./shapes.js").Product} product
 * @param {import("./shapes.js").Counts & {uses?: object}} counts Of what is restocked.
 * @param {{variant?: string, pool?: string}} target Empty for a sale without variants.
 */
export function restock(product, counts, target) {
  const part = target.variant ?? target.pool;
  const what = part === undefined ? product.id : `${part} in ${product.id}`;
  const directions = /** @type {[string, string][]} */ ([
    ["add", "Add units"],
    ["withdraw", "Withdraw unsold units"],
  ]);
  confirmChange({
    title: `Restock ${what}`,
    verb: "Change the stock",
    fields: fieldRow(
      selectField("direction", "Change", directions),
      numberField("quantity", "Units", { autofocus: true }),
    ),
    fieldsByCode: { sold_out: "quantity", not_enough_stock: "quantity" },
    plan(read) {
      const units = read.whole("quantity", { required: true }) ?? 0;
      const isAdding = read.text("direction") === "add";
      const quantity = isAdding ? units : -units;
      const words = `${counted(units, "unit")} ${isAdding ? "to" : "from"} ${what}`;
      // A variant's counts are also bounded by its pools, and a sale's leave out what cannot be read.
      const canForetell = !counts.uses && !product.lost_segments && counts.available + quantity >= 0;
      const body = { quantity, ...target, idempotency_key: newIdempotencyKey() };
      return {
        subject: `stock of ${what}`,
        label: `${isAdding ? "Add" : "Withdraw"} ${words}`,
        done: `${isAdding ? "Added" : "Withdrew"} ${words}.`,
        effect: [
          `This ${isAdding ? "adds" : "withdraws"} ${words}. `,
          canForetell && `The total goes from ${number(counts.total)} to ${number(counts.total + quantity)}. `,
          isAdding && product.line && "They go to those who wait in line first.",
          !isAdding && "If fewer than that are unsold, none are withdrawn.",
        ],
        requests: [{ method: "POST", address: path`products/${product.id}/restock`, body }],
      };
    },
  });
}
