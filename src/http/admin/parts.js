// @ts-check
// The pieces that the views are put together from.
import { element } from "./dom.js";
import { number, share } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {"good" | "warning" | "bad" | "info" | "plain"} Tone */

/** @type {Record<import("./shapes.js").State, [string, Tone]>} */
export const STATES = {
  open: ["On sale", "good"],
  scheduled: ["Scheduled", "info"],
  paused: ["Paused", "warning"],
  sold_out: ["Sold out", "plain"],
  closed: ["Closed", "plain"],
  halted: ["Halted", "bad"],
};

/** @type {Record<import("./shapes.js").Status, [string, Tone]>} */
export const STATUSES = {
  waiting: ["Waiting", "info"],
  held: ["Held", "warning"],
  confirmed: ["Confirmed", "good"],
  cancelled: ["Cancelled", "plain"],
  expired: ["Expired", "plain"],
  missed: ["Missed", "plain"],
};

/** @type {(text: string, tone: Tone) => Child} */
export const badge = (text, tone) => element(`span.badge.${tone}`, text);

/** @type {(state: import("./shapes.js").State) => Child} */
export const stateBadge = (state) => badge(...STATES[state]);

/** @type {(order: import("./shapes.js").Order) => Child} */
export const statusBadge = (order) => (order.refunded ? badge("Refunded", "plain") : badge(...STATUSES[order.status]));

/** @type {(text: string) => Child} Keeps a right-to-left id from reordering the words around it. */
export const name = (text) => element("bdi", text);

/** @type {(address: string, text: string) => Child} */
export const link = (href, text) => element("a", { href }, name(text));

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{look?: string, about?: string}} [options] `about` tells a screen reader which row the button is for.
 */
export function button(label, onclick, { look = "usual", about } = {}) {
  return element(`button.${look}`, { type: "button", onclick, "aria-label": about && `${label} ${about}` }, label);
}

/**
 * @param {Child} title
 * @param {{back?: Child, status?: Child, about?: Child, actions?: Child}} [parts]
 */
export function heading(title, { back, status, about, actions } = {}) {
  return element(
    "div.heading",
    element(
      "div",
      back && element("p.back", back),
      element("div.title", element("h1", { tabindex: -1 }, title), status),
      about && element("p.faint", about),
    ),
    element("div.actions", actions),
  );
}

/** @type {(title: string, actions: Child, ...content: Child[]) => HTMLElement} */
export const card = (title, actions, ...content) =>
  element("section.card", element("div.card-top", element("h2", title), element("div.actions", actions)), ...content);

/** @type {(tone: Tone, title: string, ...content: Child[]) => HTMLElement} */
export const notice = (tone, title, ...content) =>
  element(`div.notice.${tone}`, element("strong", title), " ", content);

/** @type {(title: string, ...content: Child[]) => HTMLElement} */
export const emptyState = (title, ...content) => element("div.empty", element("strong", title), element("p", content));

export const loading = (text = "Loading…") => element("p.loading", text);

/** @param {([string, Child] | false | null | undefined | "")[]} rows */
export function facts(rows) {
  const given = /** @type {[string, Child][]} */ (rows.filter(Boolean));
  return element(
    "dl.facts",
    given.map(([term, value]) => element("div", element("dt", term), element("dd", value))),
  );
}

/** @param {({label: string, value: Child, note?: Child} | false | undefined)[]} figures */
export function tiles(figures) {
  const tile = (/** @type {any} */ { label, value, note }) =>
    element("div", element("dt", label), element("dd", element("b", value), element("small", note)));
  return element("dl.tiles", figures.filter(Boolean).map(tile));
}

/** @param {import("./shapes.js").Counts} counts */
export function stockBar({ total, held, sold }) {
  const label = `${number(sold)} sold and ${number(held)} held, of ${number(total)}`;
  return element(
    "span.bar",
    { role: "img", "aria-label": label, title: label },
    element("i.sold", { style: `width: ${share(sold, total)}` }),
    element("i.held", { style: `width: ${share(held, total)}` }),
  );
}

/** @type {(...keys: [string, string][]) => Child} Each key is a colour's class and its meaning. */
export const legend = (...keys) =>
  element(
    "p.legend",
    keys.map(([colour, meaning]) => element("span", element(`i.${colour}`), meaning)),
  );

/**
 * @template Row
 * @typedef {{label: string, cell: (row: Row) => Child, kind?: "number" | "wide" | "buttons"}} Column
 */

/**
 * On a phone each row becomes a block, whose cells carry their column's label.
 * @template Row
 * @param {Row[]} rows
 * @param {(Column<Row> | false | undefined)[]} columns
 */
export function table(rows, columns) {
  const shown = /** @type {Column<Row>[]} */ (columns.filter(Boolean));
  const headers = shown.map(({ label, kind = "text" }) =>
    element(`th.${kind}`, { scope: "col" }, element("span", label)),
  );
  const cells = (/** @type {Row} */ row) =>
    shown.map(({ label, cell, kind = "text" }) => element(`td.${kind}`, { "data-label": label }, cell(row)));
  const body = rows.map((row) => element("tr", cells(row)));
  return element("table", element("thead", element("tr", headers)), element("tbody", body));
}

/** @type {(label: string, key: string) => Column<any>} */
export const countColumn = (label, key) => ({ label, kind: "number", cell: (row) => number(row[key]) });
