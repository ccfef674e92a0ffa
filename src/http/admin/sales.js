// @ts-check
// The list of sales.
import { addressOf } from "./address.js";
import { get, withQuery } from "./api.js";
import { element } from "./dom.js";
import { selectField, textField } from "./fields.js";
import { filteredList } from "./filter-form.js";
import { moment } from "./format.js";
import { pagedList, ROWS_AT_A_TIME } from "./paged-list.js";
import { badge, countColumn, emptyState, heading, link, STATES, stateBadge, stockBar, table } from "./parts.js";
import { may } from "./session.js";

/** @typedef {import("./shapes.js").Product} Product */

/** The API cannot filter by name, so a filtered list reads large pages. */
const FILTERED_PAGE = 500;
const REFRESH_MS = 5_000;

/** @type {(visit: import("./main.js").Visit) => import("./main.js").View} */
export function salesView(visit) {
  const states = Object.entries(STATES).map(([state, [text]]) => /** @type {[string, string]} */ ([state, text]));
  const fields = [
    textField("name", "Name contains", { value: visit.query.name, type: "search" }),
    selectField("state", "State", [["", "Any"], ...states], { value: visit.query.state }),
  ];
  const create = may("products") && element("a.button.primary", { href: addressOf.newSale() }, "New sale");
  const list = (/** @type {Record<string, string>} */ filters, /** @type {AbortSignal} */ signal) => {
    const whenEmpty =
      filters.name || filters.state
        ? emptyState("No sale matches", "Try another name or state.")
        : emptyState("No sales yet", "A sale is one lot of stock, with its sizes, its window and its limits.");
    return salesList(signal, filters, whenEmpty);
  };
  return {
    title: "Sales",
    content: [heading("Sales", { actions: create }), filteredList(visit, { fields, address: addressOf.sales, list })],
  };
}

/**
 * @param {AbortSignal} signal
 * @param {{name?: string, state?: string}} filters
 * @param {Node} whenEmpty
 * @param {string} [tab] Where a sale's name leads.
 */
export function salesList(signal, { name = "", state }, whenEmpty, tab) {
  const limit = name || state ? FILTERED_PAGE : ROWS_AT_A_TIME;
  const matches = (/** @type {Product} */ { id }) => id.toLowerCase().includes(name.toLowerCase());
  const read = async (/** @type {string} */ after) => {
    const { products, next } = await get(withQuery("products", { state, after, limit, partial: true }));
    return { rows: products.filter(matches), next };
  };
  return pagedList(signal, { read, draw: (products) => salesTable(products, tab), whenEmpty, refreshMs: REFRESH_MS });
}

/** @type {(products: Product[], tab?: string) => Node} */
const salesTable = (products, tab) =>
  table(products, [
    { label: "Sale", cell: ({ id }) => link(addressOf.sale(id, tab), id) },
    {
      label: "State",
      cell: ({ state, lost_segments }) => [stateBadge(state), lost_segments && badge("Partly counted", "warning")],
    },
    { label: "When", cell: windowOf },
    { label: "Progress", kind: "wide", cell: stockBar },
    countColumn("Sold", "sold"),
    countColumn("Held", "held"),
    countColumn("Available", "available"),
  ]);

/** @param {Product} product */
function windowOf({ state, opens_at, closes_at }) {
  if (state === "scheduled" && opens_at) return `Opens ${moment(opens_at)}`;
  return closes_at ? `${state === "closed" ? "Closed" : "Closes"} ${moment(closes_at)}` : "No end";
}
