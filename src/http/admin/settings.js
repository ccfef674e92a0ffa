// @ts-check
// Changing a sale's rules.
import { addressOf, goTo } from "./address.js";
import { confirmChange } from "./dialog.js";
import { element } from "./dom.js";
import { showMistakes } from "./form-errors.js";
import { FormReader } from "./form-reader.js";
import { announce } from "./outcomes.js";
import { button, facts } from "./parts.js";
import { changedFields, readRules, ruleFields, section } from "./rule-fields.js";
import { describeRules } from "./rules-in-words.js";
import { deleteSale, ruleChange } from "./sale-actions.js";

/** @typedef {import("./shapes.js").Product} Product */

/** @type {import("./sale.js").TabMaker} */
export function settingsTab() {
  const content = element("div.stack");
  /** @type {Product} */
  let latest;
  const update = (/** @type {Product} */ product) => {
    latest = product;
    // The form is filled once, or each reading would wipe what is being typed.
    if (content.hasChildNodes()) return;
    const deletion = element(
      "div.actions",
      button("Delete this sale", () => deleteSale(latest), { look: "wary" }),
    );
    content.append(formOf(product), section("Delete", "Erases the sale and its orders, for good.", deletion));
  };
  return { content, update };
}

/** @param {Product} product */
function formOf(product) {
  const submit = element("div.actions.end", element("button.primary", "Review the changes"));
  const form = element("form.stack", { novalidate: true }, ruleFields(product), submit);
  form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const read = new FormReader(form);
    const wanted = readRules(read, product);
    showMistakes(form, read.mistakes);
    if (read.mistakes.size === 0) review(form, product, wanted);
  };
  return form;
}

/** @type {(form: HTMLFormElement, product: Product, wanted: Record<string, any>) => void} */
function review(form, product, wanted) {
  const { line, ...rules } = wanted;
  const lineChange = changedFields(product.line ?? {}, line ?? {});
  /** @type {Record<string, any>} */
  const body = { ...changedFields(product, rules), ...(Object.keys(lineChange).length > 0 && { line: lineChange }) };
  if (Object.keys(body).length === 0) return announce("You have changed nothing.");
  const endsTheLine = line && body.closes_at && Date.parse(body.closes_at) <= Date.now();
  confirmChange({
    title: `Change ${product.id}?`,
    verb: "Save the changes",
    source: form,
    afterwards: () => goTo(addressOf.sale(product.id)),
    plan: () => ({
      ...ruleChange(product.id, body),
      label: `Change the rules of ${product.id}`,
      done: `Changed the rules of ${product.id}.`,
      effect: [
        element("p", "These rules apply at once. Orders that exist keep their units and their time to pay."),
        endsTheLine && element("p", element("strong", "That close has passed, so the line ends for good.")),
        facts(differences(product, { ...product, ...wanted }, body)),
      ],
    }),
  });
}

/** @type {(before: Product, after: Product, body: object) => [string, import("./dom.js").Child][]} */
function differences(before, after, body) {
  const [old, wanted] = [new Map(describeRules(before)), new Map(describeRules(after))];
  // A long list of codes is described by its first few, which may be the same.
  const differs = (/** @type {string} */ rule) =>
    old.get(rule) !== wanted.get(rule) || (rule === "Presale codes" && "priority_codes" in body);
  const rules = [...new Set([...old.keys(), ...wanted.keys()])].filter(differs);
  return rules.map((rule) => [rule, [wanted.get(rule) ?? "None", element("small", `Was: ${old.get(rule) ?? "None"}`)]]);
}
