// @ts-check
// What support can do to an order. A change names the version on show, so it fails if the order has moved on.
import { get, Problem, path } from "./api.js";
import { confirmChange } from "./dialog.js";
import { checkbox, durationField, fieldGroup, fieldRow, numberField, textField } from "./fields.js";
import { counted, itemsOf, moment } from "./format.js";
import { paymentKey, shortId } from "./orders.js";
import { reportFailure } from "./outcomes.js";
import { button } from "./parts.js";
import { LONGEST_HOLD_SECONDS } from "./rule-fields.js";

/** @typedef {import("./shapes.js").Order} Order */
/** @typedef {import("./shapes.js").Product} Product */

const MOST_OF_AN_ITEM = 1e6;
const NO_MONEY = "seckill moves no money: pay the buyer back through your payment provider.";

/** @param {Order} order */
export function actionsFor(order) {
  const change = button("Change items", () => withProduct(order, changeItems));
  const cancellation = button("Cancel the order", () => cancel(order), { look: "wary" });
  const confirmation = (/** @type {string} */ label) =>
    button(label, () => withProduct(order, confirm), { look: "primary" });
  return {
    waiting: [cancellation],
    held: [confirmation("Confirm payment"), button("Extend the hold", () => extend(order)), change, cancellation],
    confirmed: [change, button("Refund", () => refund(order), { look: "wary" })],
    expired: [confirmation("Confirm a late payment")],
    cancelled: [],
    missed: [],
  }[order.status];
}

/** @type {(order: Order, open: (order: Order, product: Product) => void) => Promise<void>} */
async function withProduct(order, open) {
  const address = location.hash;
  try {
    const product = await get(path`products/${order.product_id}?partial=true`);
    // Meanwhile a second click may have opened the dialog, or the reader may have left.
    if (location.hash === address && !document.querySelector("dialog")) open(order, product);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    reportFailure(`Read ${order.product_id}`, error);
  }
}

/**
 * @param {Order} order
 * @param {[string, string]} verb Its present and its past.
 * @param {"" | "/confirm" | "/cancel"} route
 * @param {object} body
 * @returns {import("./writes.js").Change}
 */
const changeOf = ({ order_id }, [verb, past], route, body) => ({
  subject: `order ${order_id}`,
  label: `${verb} order ${shortId(order_id)}`,
  done: `${past} order ${shortId(order_id)}.`,
  requests: [{ method: route ? "POST" : "PATCH", address: path`orders/${order_id}` + route, body }],
});

/** @type {(product: Product) => Node | undefined} */
const forceField = ({ line }) => line && checkbox("force", "Take the units even if people in line wait for them");

/** @type {(order: Order, product: Product) => void} */
function confirm(order, product) {
  const revive = order.status === "expired";
  confirmChange({
    title: revive ? "Confirm a late payment" : "Confirm the payment",
    verb: "Confirm the order",
    fields: [
      textField("metadata", "Payment id", { hint: "Optional. The order can then be found by it." }),
      revive && forceField(product),
    ],
    fieldsByCode: revive ? { must_wait: "force" } : {},
    plan(read) {
      const payment = read.text("metadata");
      const metadata = payment ? { [paymentKey()]: payment } : undefined;
      const body = { revive, version: order.version, metadata, force: read.isChecked("force") };
      return {
        ...changeOf(order, ["Confirm", "Confirmed"], "/confirm", body),
        effect: [
          `This sells ${itemsOf(order)} to ${order.user_id}. `,
          revive && "The units are taken from the stock again, if they are still there. ",
          "It charges nobody, so check that the money has arrived.",
        ],
      };
    },
  });
}

/** @param {Order} order */
function extend(order) {
  confirmChange({
    title: "Extend the hold",
    verb: "Extend it",
    fields: durationField("expires_at", "Extend by", { value: 30 * 60 }),
    plan(read) {
      const seconds = read.duration("expires_at", { required: true, most: LONGEST_HOLD_SECONDS }) ?? 0;
      const [from, version] = [order.expires_at ?? "", order.version];
      const expires_at = new Date(Date.parse(from) + 1000 * seconds).toISOString();
      return {
        ...changeOf(order, ["Extend", "Extended"], "", { expires_at, version }),
        effect: `This keeps ${itemsOf(order)} for ${order.user_id} until ${moment(expires_at)}, not ${moment(from)}.`,
      };
    },
  });
}

/** @type {(order: Order, product: Product) => void} */
function changeItems(order, product) {
  const variants = product.variants ?? [];
  const variantField = (/** @type {import("./shapes.js").Variant} */ { id, available }, /** @type {number} */ place) =>
    numberField(`variant-${place}`, id, {
      value: order.items?.find(({ variant }) => variant === id)?.quantity,
      placeholder: "0",
      hint: `${available} available`,
    });
  const quantityField = numberField("quantity", "Units", {
    value: order.quantity,
    hint: `${product.available} more are available.`,
  });
  const at = product.variants ? "items" : "quantity";
  confirmChange({
    title: "Change the items",
    verb: "Change the order",
    fields: [
      product.variants
        ? fieldGroup("items", "Units of each variant", fieldRow(variants.map(variantField)))
        : quantityField,
      forceField(product),
    ],
    fieldsByCode: { sold_out: at, not_enough_stock: at, limit_reached: at, must_wait: "force" },
    plan(read) {
      const wanted = readItems(read, product);
      if (itemsOf({ ...order, ...wanted }) === itemsOf(order)) read.reject(at, "This is what the order has now.");
      const fewer = order.status === "confirmed" ? order.quantity - wanted.quantity : 0;
      const units = wanted.items ? { items: wanted.items } : { quantity: wanted.quantity };
      const body = { ...units, version: order.version, refund: fewer > 0, force: read.isChecked("force") };
      return {
        ...changeOf(order, ["Change", "Changed"], "", body),
        effect: [
          `${order.user_id} will have ${itemsOf({ ...order, ...wanted })}, in place of ${itemsOf(order)}. `,
          fewer > 0 && `That refunds ${counted(fewer, "unit")}. ${NO_MONEY}`,
        ],
      };
    },
  });
}

/** @type {(read: import("./form-reader.js").FormReader, product: Product) => Pick<Order, "items" | "quantity">} */
function readItems(read, { variants }) {
  if (!variants) return { quantity: read.whole("quantity", { required: true, most: MOST_OF_AN_ITEM }) ?? 0 };
  const quantityAt = (/** @type {number} */ place) =>
    read.whole(`variant-${place}`, { least: 0, most: MOST_OF_AN_ITEM });
  const items = variants
    .map(({ id }, place) => ({ variant: id, quantity: quantityAt(place) ?? 0 }))
    .filter(({ quantity }) => quantity > 0);
  if (items.length === 0) read.reject("items", "An order needs at least one unit. To end it, cancel or refund it.");
  return { items, quantity: items.reduce((sum, { quantity }) => sum + quantity, 0) };
}

/** @param {Order} order */
function cancel(order) {
  const effect =
    order.status === "waiting"
      ? `${order.user_id} loses this place in line.`
      : `This takes ${itemsOf(order)} from ${order.user_id}, and puts that back on sale.`;
  confirmChange({
    title: "Cancel the order?",
    verb: "Cancel it",
    isDestructive: true,
    plan: () => ({
      ...changeOf(order, ["Cancel", "Cancelled"], "/cancel", {}),
      effect: `${effect} It cannot be undone.`,
    }),
  });
}

/** @param {Order} order */
function refund(order) {
  confirmChange({
    title: "Refund the order?",
    verb: "Refund it",
    isDestructive: true,
    fields: checkbox("restock", "Put the units back on sale", {
      value: true,
      hint: "Untick this if they are gone, as with a lost parcel.",
    }),
    plan(read) {
      const restock = read.isChecked("restock");
      const fate = restock ? "puts that back on sale" : "writes that off the sale's total";
      return {
        ...changeOf(order, ["Refund", "Refunded"], "/cancel", { refund: true, restock }),
        effect: `This takes ${itemsOf(order)} from ${order.user_id}, and ${fate}. It cannot be undone. ${NO_MONEY}`,
      };
    },
  });
}

/** @param {Order} order */
export function editNote(order) {
  confirmChange({
    title: "Edit the note",
    verb: "Save the note",
    fields: textField("metadata", "Note", { value: order.metadata?.note }),
    plan: (read) => ({
      ...changeOf(order, ["Save the note of", "Saved the note of"], "", {
        metadata: { note: read.text("metadata") },
        version: order.version,
      }),
      effect: "Staff and your shop's own systems see the note. The buyer does not.",
    }),
  });
}
