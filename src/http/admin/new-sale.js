// @ts-check
// The form for a new sale, and its review.
import { addressOf, goTo } from "./address.js";
import { path } from "./api.js";
import { confirmChange } from "./dialog.js";
import { element } from "./dom.js";
import { textField } from "./fields.js";
import { showMistakes } from "./form-errors.js";
import { FormReader } from "./form-reader.js";
import { counted, number } from "./format.js";
import { facts, heading, link } from "./parts.js";
import { changedFields, readRules, ruleFields, section } from "./rule-fields.js";
import { describeRules, describeVariant } from "./rules-in-words.js";
import { StockEditor } from "./stock-editor.js";

/** @typedef {import("./shapes.js").VariantSettings} VariantSettings */

/** @returns {import("./main.js").View} */
export function newSaleView() {
  const stock = new StockEditor();
  const nameField = textField("id", "Name of the sale", {
    hint: "Your shop's site orders by this name, such as sneaker-nov. It cannot be changed.",
  });
  const form = element(
    "form.stack",
    { novalidate: true },
    section("Stock", "You can add or withdraw units at any time.", [nameField, stock.content]),
    ruleFields({}),
    element("div.actions.end", element("button.primary", "Review the sale")),
  );
  form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const read = new FormReader(form);
    const [id, settings] = [read.id("id"), { ...stock.read(read), ...changedFields({}, readRules(read, {})) }];
    showMistakes(form, read.mistakes);
    if (id && read.mistakes.size === 0) review(form, id, settings);
  };
  return { title: "New sale", content: [heading("New sale", { back: link(addressOf.sales(), "Sales") }), form] };
}

/** @type {(form: HTMLFormElement, id: string, settings: any) => void} */
function review(form, id, settings) {
  confirmChange({
    title: `Create ${id}?`,
    verb: "Create the sale",
    source: form,
    fieldsByCode: { product_exists: "id" },
    afterwards: () => goTo(addressOf.sale(id)),
    plan: () => ({
      subject: `rules of ${id}`,
      label: `Create ${id}`,
      done: `Created ${id}.`,
      effect: [
        element("p", element("strong", startOf(settings))),
        facts([...describeStock(settings), ...describeRules(settings)]),
      ],
      requests: [{ method: "PUT", address: path`products/${id}`, body: settings }],
    }),
  });
}

/** @param {{opens_at?: string, closes_at?: string}} settings */
function startOf({ opens_at = "", closes_at = "" }) {
  if (Date.parse(closes_at) <= Date.now()) return "Its close has already passed, so nobody will be able to order.";
  return Date.parse(opens_at) > Date.now()
    ? "It goes on sale at its opening."
    : "It goes on sale as soon as you create it.";
}

/**
 * @param {{stock?: number, variants?: VariantSettings[], pools?: {id: string, stock: number}[]}} settings
 * @returns {[string, string][]}
 */
function describeStock({ stock, variants, pools = [] }) {
  if (!variants) return [["Stock", counted(stock ?? 0, "unit")]];
  const ownStock = (/** @type {VariantSettings} */ it) => typeof it.stock === "number" && counted(it.stock, "unit");
  const parts = [...pools, ...variants.filter(({ uses }) => !uses)];
  const total = parts.reduce((sum, part) => sum + (part.stock ?? 0), 0);
  return /** @type {[string, string][]} */ ([
    ["Stock", `${number(total)} in all, in ${counted(variants.length, "variant")}`],
    ...pools.map((pool) => [`Pool ${pool.id}`, counted(pool.stock, "unit")]),
    ...variants.map((it) => [
      `Variant ${it.id}`,
      [ownStock(it), describeVariant(it), it.staff_only && "Staff only"].filter(Boolean).join(" · "),
    ]),
  ]);
}
