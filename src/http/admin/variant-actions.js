// @ts-check
// Adding variants and pools to a sale that exists, and changing a variant's rules.
import { confirmChange } from "./dialog.js";
import { checkbox, fieldRow, numberField, textField, timeField } from "./fields.js";
import { timeZone } from "./format.js";
import { changedFields } from "./rule-fields.js";
import { describeVariant } from "./rules-in-words.js";
import { ruleChange } from "./sale-actions.js";
import { MOST_UNITS_IN_A_USE } from "./stock-editor.js";

/** @typedef {import("./shapes.js").Product} Product */
/** @typedef {Partial<import("./shapes.js").Variant>} Variant */

/** @type {(variant: Variant) => Node[]} */
const fieldsOf = (variant) => [
  numberField("limit_per_user", "Limit per account", { value: variant.limit_per_user, placeholder: "None" }),
  fieldRow(
    timeField("opens_at", "On sale from", { value: variant.opens_at, hint: `In ${timeZone}.` }),
    timeField("closes_at", "On sale until", { value: variant.closes_at, hint: "Within the sale's own window." }),
  ),
  checkbox("paused", "Paused", { value: variant.paused }),
  checkbox("staff_only", "Staff only", { value: variant.staff_only, hint: "Buyers do not see it." }),
];

/** @type {(read: import("./form-reader.js").FormReader, present: Variant) => Record<string, any>} */
const readRules = (read, present) => ({
  limit_per_user: read.whole("limit_per_user"),
  opens_at: read.time("opens_at", present.opens_at),
  closes_at: read.time("closes_at", present.closes_at),
  paused: read.isChecked("paused"),
  staff_only: read.isChecked("staff_only"),
});

/** @type {(variant: any) => string} */
const inWords = (variant) =>
  [describeVariant(variant), variant.paused && "Paused", variant.staff_only && "Staff only"]
    .filter(Boolean)
    .join(" · ") || "None";

/** @type {(product: Product, variant: import("./shapes.js").Variant) => void} */
export function editVariant(product, variant) {
  confirmChange({
    title: `Edit ${variant.id}`,
    verb: "Save the variant",
    fields: fieldsOf(variant),
    plan(read) {
      const rules = readRules(read, variant);
      return {
        ...ruleChange(product.id, { variants: [{ id: variant.id, ...changedFields(variant, rules) }] }),
        label: `Change ${variant.id} in ${product.id}`,
        done: `Changed ${variant.id}.`,
        effect: `Its own rules will be: ${inWords({ ...variant, ...rules })}. Orders that exist stay as they are.`,
      };
    },
  });
}

/** @param {Product} product */
export function addVariant({ id: sale, variants = [], pools = [] }) {
  const useFields = pools.map(({ id }) => numberField(`uses.${id}`, `Takes from ${id}`, { placeholder: "0" }));
  confirmChange({
    title: `Add a variant to ${sale}`,
    verb: "Add the variant",
    fields: [textField("id", "Name"), fieldRow(useFields), fieldsOf({})],
    plan(read) {
      const id = read.id("id");
      if (variants.some((it) => it.id === id)) read.reject("id", "The sale already has this variant.");
      const unitsOf = (/** @type {string} */ pool) =>
        read.whole(`uses.${pool}`, { least: 0, most: MOST_UNITS_IN_A_USE });
      const uses = pools.map((pool) => [pool.id, unitsOf(pool.id)]).filter(([, units]) => units);
      const variant = {
        id,
        ...changedFields({}, readRules(read, {})),
        ...(uses[0] && { uses: Object.fromEntries(uses) }),
      };
      const stock = uses.length > 0 ? "It sells from its pools" : "It has no stock until you restock it";
      return {
        ...ruleChange(sale, { variants: [variant] }),
        label: `Add ${id} to ${sale}`,
        done: `Added ${id}.`,
        effect: `This adds ${id}, which can never be removed. ${stock}. Its own rules: ${inWords(variant)}.`,
      };
    },
  });
}

/** @param {Product} product */
export function addPool({ id: sale, pools = [] }) {
  confirmChange({
    title: `Add a pool to ${sale}`,
    verb: "Add the pool",
    fields: textField("pools[0].id", "Name", { hint: "A pool is stock that several variants share, such as a hall." }),
    plan(read) {
      const id = read.id("pools[0].id");
      if (pools.some((it) => it.id === id)) read.reject("pools[0].id", "The sale already has this pool.");
      return {
        ...ruleChange(sale, { pools: [{ id }] }),
        label: `Add the pool ${id} to ${sale}`,
        done: `Added the pool ${id}.`,
        effect: `This adds the pool ${id}, with no stock. Only variants that you add later can take from it.`,
      };
    },
  });
}
