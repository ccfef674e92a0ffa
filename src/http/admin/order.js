// @ts-check
// One order: how it stands, what became of it, and what support can do about it.
import { addressOf } from "./address.js";
import { get, path } from "./api.js";
import { blockAccounts } from "./blocked.js";
import { element, redraw } from "./dom.js";
import { exactMoment, itemsOf, moment, number } from "./format.js";
import { actionsFor, editNote } from "./order-actions.js";
import { orderHistory } from "./order-history.js";
import { shortId } from "./orders.js";
import { button, card, emptyState, facts, heading, link, loading, name, statusBadge } from "./parts.js";
import { may } from "./session.js";
import { Watch } from "./watch.js";

/** @typedef {import("./shapes.js").Order} Order */

const REFRESH_MS = 2_000;

/** @type {(visit: import("./main.js").Visit, id: string) => import("./main.js").View} */
export function orderView({ signal }, id) {
  const title = `Order ${shortId(id)}`;
  const back = () => link(addressOf.orders(), "Orders");
  const top = element("div.stack", heading(title, { back: back() }));
  const [details, history] = [element("div.stack"), element("div")];
  const body = element("div.columns", { hidden: true }, details, card("History", null, history));
  let version = 0;
  let outdated = new AbortController();

  const draw = (/** @type {Watch<Order>} */ { value, problem, warning }) => {
    const isAbsent = problem !== null && [400, 404].includes(problem.status);
    const order = isAbsent ? undefined : value;
    const actions = order && may("orders") && actionsFor(order);
    body.hidden = !order;
    redraw(
      top,
      heading(title, { back: back(), status: order && statusBadge(order), about: order && fateOf(order), actions }),
      isAbsent
        ? emptyState("Not found", "There is no such order. Its sale may have been deleted.")
        : (warning ?? (!order && loading())),
    );
    if (!order) return;
    redraw(details, detailsOf(order), notesOf(order));
    if (order.version === version) return;
    version = order.version;
    outdated.abort();
    outdated = new AbortController();
    history.replaceChildren(orderHistory(AbortSignal.any([signal, outdated.signal]), id));
  };
  new Watch(signal, REFRESH_MS, () => get(path`orders/${id}`), draw);
  return { title, content: [top, body] };
}

/** @param {Order} order */
function fateOf({ status, expires_at, updated_at, ahead, refunded, written_off, superseded }) {
  if (superseded) return "This entry ended because another of the account's entries won.";
  if (refunded) return `Refunded. Its units ${written_off ? "were written off" : "went back on sale"}.`;
  return {
    waiting: `In line, ${typeof ahead === "number" ? `with about ${number(ahead)} ahead` : "before the draw"}.`,
    held: `Its units are kept until ${moment(expires_at ?? updated_at)}, for the buyer to pay.`,
    confirmed: "The units are the buyer's.",
    cancelled: "Cancelled before it was paid. It has no units.",
    expired: "It was not paid in time, so its units went back on sale.",
    missed: "The sale closed before this entry's turn came.",
  }[status];
}

/** @param {Order} order */
function detailsOf(order) {
  const account = link(addressOf.orders({ q: order.user_id, by: "account" }), order.user_id);
  return card(
    "Details",
    may("orders") && button("Block the account", () => blockAccounts([order.user_id]), { look: "small" }),
    facts([
      ["Account", account],
      ["Sale", link(addressOf.sale(order.product_id), order.product_id)],
      ["Items", itemsOf(order)],
      order.reference && ["Reference", name(order.reference)],
      order.priority && ["Priority", "Yes"],
      ["Placed", exactMoment(order.created_at)],
      ["Order id", element("code", order.order_id)],
    ]),
  );
}

/** @param {Order} order */
function notesOf(order) {
  const entries = Object.entries(order.metadata ?? {});
  return card(
    "Payment and notes",
    may("orders") && button("Edit the note", () => editNote(order), { look: "small" }),
    entries.length > 0 ? facts(entries) : element("p.faint", "Nothing is recorded. Buyers never see what is."),
  );
}
