// @ts-check
// Pausing, resuming and deleting a sale.
import { addressOf, goTo } from "./address.js";
import { path, withQuery } from "./api.js";
import { confirmChange } from "./dialog.js";
import { checkbox, textField } from "./fields.js";
import { counted } from "./format.js";

/** @typedef {import("./shapes.js").Product} Product */

/** @type {(id: string, body: object) => Pick<import("./writes.js").Change, "subject" | "requests">} */
export const ruleChange = (id, body) => ({
  subject: `rules of ${id}`,
  requests: [{ method: "PATCH", address: path`products/${id}`, body }],
});

/** @param {Product} product */
export function pauseOrResume({ id, paused }) {
  const verb = paused ? "Resume" : "Pause";
  confirmChange({
    title: `${verb} ${id}?`,
    verb: `${verb} the sale`,
    plan: () => ({
      ...ruleChange(id, { paused: !paused }),
      label: `${verb} ${id}`,
      done: `${verb}d ${id}.`,
      effect: paused
        ? "Buyers can order again at once, within the sale's window."
        : "Nobody can order until you resume it. Held orders can still be paid or cancelled, and still run out.",
    }),
  });
}

/** @param {Product} product */
export function deleteSale({ id, sold, held }) {
  confirmChange({
    title: `Delete ${id}?`,
    verb: "Delete for good",
    isDestructive: true,
    fields: [
      textField("name", "Type the sale's name"),
      checkbox("force", "Erase its orders too", { hint: "Download them from the report first, if you need them." }),
      checkbox("discard_events", "Do not wait for the sinks", {
        hint: "Your database or webhook then never hears of the orders that it has not yet copied.",
      }),
    ],
    fieldsByCode: { product_has_orders: "force", sink_behind: "discard_events" },
    afterwards: () => goTo(addressOf.sales()),
    plan(read) {
      if (read.text("name") !== id.trim()) read.reject("name", `Type “${id}” to go on.`);
      const query = { force: read.isChecked("force"), discard_events: read.isChecked("discard_events") };
      return {
        subject: `rules of ${id}`,
        label: `Delete ${id}`,
        done: `Deleted ${id}.`,
        effect: query.force
          ? `This erases ${id} and every order of it, with ${counted(sold, "unit")} sold and ${held} held. It cannot be undone.`
          : `This erases ${id}, if it never had an order. It cannot be undone.`,
        requests: [{ method: "DELETE", address: withQuery(path`products/${id}`, query) }],
      };
    },
  });
}
