// @ts-check
// Each version of an order, as a sentence.
import { get, path, withQuery } from "./api.js";
import { element } from "./dom.js";
import { exactMoment, itemsOf } from "./format.js";
import { pagedList } from "./paged-list.js";

/** @typedef {import("./shapes.js").Order} Order */
/** @typedef {import("./shapes.js").OrderEvent} OrderEvent */

/** @type {(signal: AbortSignal, id: string) => Node} */
export const orderHistory = (signal, id) =>
  pagedList(signal, {
    async read(after) {
      const { events, next } = await get(withQuery(path`orders/${id}/history`, { after }));
      return { rows: events, next };
    },
    draw: (/** @type {OrderEvent[]} */ events) =>
      element(
        "ol.history",
        events.map(({ order }, place) => entryOf(order, events[place - 1]?.order)),
      ),
    whenEmpty: element("p.faint", "Nothing is recorded."),
  });

/** @type {(order: Order, before?: Order) => Node} */
function entryOf(order, before) {
  const [old, now] = [before?.metadata ?? {}, order.metadata ?? {}];
  const keys = Object.keys({ ...old, ...now }).filter((key) => old[key] !== now[key]);
  const details = [
    itemsOf(order) !== (before && itemsOf(before)) && itemsOf(order),
    order.status === "held" &&
      order.expires_at !== before?.expires_at &&
      `Held until ${exactMoment(order.expires_at ?? "")}`,
    ...keys.map((key) => `${key}: ${now[key] ?? "removed"}`),
  ];
  return element(
    "li",
    element("b", headlineOf(order, before)),
    details.filter(Boolean).map((detail) => element("p", detail)),
    element("small", exactMoment(order.updated_at)),
  );
}

/** @type {(order: Order, before?: Order) => string} */
function headlineOf(order, before) {
  const { status } = order;
  if (!before && status === "waiting") return "Entered the line";
  if (!before) return status === "confirmed" ? "Ordered and confirmed" : "Ordered";
  if (status === before.status) {
    if (itemsOf(order) !== itemsOf(before)) return "Items changed";
    return order.expires_at === before.expires_at ? "Notes changed" : "Hold moved";
  }
  if (order.refunded) return order.written_off ? "Refunded and written off" : "Refunded";
  if (order.superseded) return "Ended, as another entry won";
  if (status === "expired") return "Hold ran out";
  if (status === "missed") return "Missed the sale";
  if (status === "cancelled") return "Cancelled";
  if (before.status === "waiting") return "Served from the line";
  return before.status === "expired" ? "Confirmed late" : "Confirmed";
}
