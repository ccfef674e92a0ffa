// @ts-check
// Finding orders, in every sale or in one.
import { addressOf } from "./address.js";
import { get, Problem, path, withQuery } from "./api.js";
import { element } from "./dom.js";
import { selectField, textField } from "./fields.js";
import { filteredList } from "./filter-form.js";
import { faultOfId } from "./form-reader.js";
import { itemsOf, moment } from "./format.js";
import { pagedList, ROWS_AT_A_TIME } from "./paged-list.js";
import { emptyState, heading, link, name, STATUSES, statusBadge, table } from "./parts.js";

/** @typedef {import("./shapes.js").Order} Order */
/** @typedef {{rows: Order[], next?: any}} Page */
/** @typedef {(after?: string) => Promise<Page>} Search */

const ORDER_ID = /^[a-z2-7]{32}$/i;
/** Where the docs and the example shop keep a payment's id. */
const USUAL_PAYMENT_KEY = "payment";
const PAYMENT_KEY_STORAGE = "seckill-staff-payment-key";

/** The key in an order's metadata that this shop keeps payments under. The browser remembers it. */
export const paymentKey = () => localStorage.getItem(PAYMENT_KEY_STORAGE) || USUAL_PAYMENT_KEY;

/** @type {(visit: import("./main.js").Visit) => import("./main.js").View} */
export const ordersView = (visit) => ({
  title: "Orders",
  content: [heading("Orders", { about: "Find an order in any sale." }), orderSearch(visit)],
});

/** @type {(visit: import("./main.js").Visit, sale?: string) => Node} */
export function orderSearch(visit, sale) {
  const { query } = visit;
  const kinds = /** @type {[string, string][]} */ ([
    ["", "Anything"],
    ["account", "Account"],
    ["reference", "Reference"],
    ["payment", "Payment"],
  ]);
  const statuses = Object.entries(STATUSES).map(([status, [text]]) => /** @type {[string, string]} */ ([status, text]));
  const keyField = textField("key", "Stored under", {
    value: query.key ?? paymentKey(),
    onchange: (/** @type {any} */ { target }) => localStorage.setItem(PAYMENT_KEY_STORAGE, target.value.trim()),
  });
  const fields = [
    textField("q", "Account, reference, payment or order id", { value: query.q, type: "search" }),
    selectField("by", "Match", kinds, { value: query.by }),
    keyField,
    selectField("status", "Status", [["", "Any"], ...statuses], { value: query.status }),
  ];
  return filteredList(visit, {
    fields,
    address: ({ key, ...filters }) =>
      withQuery(sale ? addressOf.sale(sale, "orders") : addressOf.orders(), {
        ...filters,
        key: key !== USUAL_PAYMENT_KEY && key,
      }),
    list(filters, signal) {
      keyField.hidden = filters.by !== "payment";
      const whenEmpty = filters.q
        ? emptyState("No order matches", "The whole text must match, with its capital and small letters.")
        : emptyState("No orders", filters.status ? "None has this status." : "They appear here as buyers order.");
      const draw = (/** @type {Order[]} */ orders) => ordersTable(orders, !sale);
      return pagedList(signal, { read: firstThatFinds(searchesFor(filters, sale)), draw, whenEmpty });
    },
  });
}

/**
 * The cheapest first: an id and an account are looked up, while a reference and a payment need a scan.
 * @type {(filters: Record<string, string>, sale?: string) => Search[]}
 */
function searchesFor({ q, by, key, status }, sale) {
  /** @type {(filter: object) => Search} */
  const search = (filter) => async (after) => {
    const page = await get(withQuery("orders", { ...filter, product_id: sale, status, limit: ROWS_AT_A_TIME, after }));
    return { rows: page.orders, next: page.next };
  };
  if (!q) return [search({})];
  const searchById = faultOfId(q) ? () => async () => ({ rows: [] }) : search;
  /** @type {Record<string, Search>} */
  const searches = {
    account: searchById({ user_id: q }),
    reference: searchById({ reference: q }),
    payment: search({ [`metadata.${key || USUAL_PAYMENT_KEY}`]: q }),
  };
  if (by) return [searches[by]];
  return [...(ORDER_ID.test(q) ? [() => lookUp(q)] : []), ...Object.values(searches)];
}

/** @type {(id: string) => Promise<Page>} */
async function lookUp(id) {
  try {
    return { rows: [await get(path`orders/${id}`)] };
  } catch (error) {
    if (error instanceof Problem && [400, 404].includes(error.status)) return { rows: [] };
    throw error;
  }
}

/**
 * Pages through each search in turn, and ends with the first that finds anything.
 * @param {Search[]} searches
 * @returns {(cursor?: {place: number, after?: string, hasFound?: boolean}) => Promise<Page>}
 */
const firstThatFinds =
  (searches) =>
  async ({ place, after, hasFound } = { place: 0 }) => {
    const { rows, next } = await searches[place](after);
    const isFound = hasFound || rows.length > 0;
    if (next) return { rows, next: { place, after: next, hasFound: isFound } };
    return { rows, next: !isFound && place + 1 < searches.length && { place: place + 1 } };
  };

/** @type {(orders: Order[], showsSale: boolean) => Node} */
const ordersTable = (orders, showsSale) =>
  table(orders, [
    { label: "Order", cell: ({ order_id }) => element("code", link(addressOf.order(order_id), shortId(order_id))) },
    { label: "Status", cell: statusBadge },
    { label: "Account", cell: ({ user_id }) => name(user_id) },
    showsSale && { label: "Sale", cell: ({ product_id }) => link(addressOf.sale(product_id), product_id) },
    { label: "Items", cell: itemsOf },
    { label: "Reference", cell: ({ reference }) => name(reference ?? "–") },
    { label: "Placed", cell: ({ created_at }) => moment(created_at) },
  ]);

/** @type {(id: string) => string} The ids of one sale's orders begin alike, so their ends tell them apart. */
export const shortId = (id) => `…${id.slice(-8).toUpperCase()}`;
