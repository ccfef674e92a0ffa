// @ts-check
// A sale's stock and rules.
import { element, redraw } from "./dom.js";
import { counted, number } from "./format.js";
import { badge, button, card, countColumn, facts, legend, name, stateBadge, stockBar, table, tiles } from "./parts.js";
import { restock } from "./restock.js";
import { describeRules, describeVariant } from "./rules-in-words.js";
import { may } from "./session.js";
import { addPool, addVariant, editVariant } from "./variant-actions.js";

/** @typedef {import("./shapes.js").Product} Product */
/** @typedef {import("./shapes.js").Variant} Variant */

const COUNT_COLUMNS = [countColumn("Sold", "sold"), countColumn("Held", "held"), countColumn("Available", "available")];

/** @type {import("./sale.js").TabMaker} */
export function overviewTab() {
  const content = element("div.stack");
  let drawn = "";
  const update = (/** @type {Product} */ product) => {
    // Hundreds of variants take a phone a while to draw, and most readings differ only in their time.
    const reading = JSON.stringify({ ...product, server_time: null });
    if (reading === drawn) return;
    drawn = reading;
    const canChange = may("products") && product.state !== "halted";
    redraw(
      content,
      stockTiles(product),
      product.variants ? variantsCard(product, product.variants, canChange) : stockCard(product, canChange),
      product.pools && poolsCard(product, product.pools, canChange),
      card("Rules", null, facts([...describeRules(product), ...drawOf(product)])),
    );
  };
  return { content, update };
}

/** @type {(product: Product) => Node} */
export const stockTiles = ({ total, available, held, sold, line }) =>
  tiles([
    { label: "Available", value: number(available), note: `of ${counted(total, "unit")}` },
    { label: "Held", value: number(held), note: "awaiting payment" },
    { label: "Sold", value: number(sold), note: `${total && Math.floor((100 * sold) / total)}% of the stock` },
    line && { label: "In line", value: number(line.waiting), note: "entries waiting" },
  ]);

/** @type {(product: Product, canChange: boolean) => Node} */
const stockCard = (product, canChange) =>
  card(
    "Stock",
    canChange && button("Restock", () => restock(product, product, {})),
    stockBar(product),
    legend(["sold", "Sold"], ["held", "Held"], ["free", "Available"]),
  );

/** @type {(product: Product, variants: Variant[], canChange: boolean) => Node} */
function variantsCard(product, variants, canChange) {
  const buttonsOf = (/** @type {Variant} */ variant) => {
    const options = { look: "small", about: variant.id };
    const hasOwnStock = variant.stock !== null;
    return [
      hasOwnStock && button("Restock", () => restock(product, variant, { variant: variant.id }), options),
      button("Edit", () => editVariant(product, variant), options),
    ];
  };
  const nameOf = (/** @type {Variant} */ variant) => [
    name(variant.id),
    variant.state && variant.state !== "open" && stateBadge(variant.state),
    variant.staff_only && badge("Staff only", "info"),
    element("small", describeVariant(variant)),
  ];
  return card(
    "Sizes and variants",
    canChange && [button("Add a variant", () => addVariant(product)), button("Add a pool", () => addPool(product))],
    table(variants, [
      { label: "Variant", cell: nameOf },
      { label: "Progress", kind: "wide", cell: stockBar },
      ...COUNT_COLUMNS,
      canChange && { label: "Actions", kind: "buttons", cell: buttonsOf },
    ]),
  );
}

/** @type {(product: Product, pools: import("./shapes.js").Pool[], canChange: boolean) => Node} */
const poolsCard = (product, pools, canChange) =>
  card(
    "Pools",
    element("p.faint", "Stock that several variants share"),
    table(pools, [
      { label: "Pool", cell: ({ id }) => name(id) },
      { label: "Progress", kind: "wide", cell: stockBar },
      ...COUNT_COLUMNS,
      canChange && {
        label: "Actions",
        kind: "buttons",
        cell: (pool) =>
          button("Restock", () => restock(product, pool, { pool: pool.id }), { look: "small", about: pool.id }),
      },
    ]),
  );

/** @type {(product: Product) => [string, import("./dom.js").Child][]} */
function drawOf({ line }) {
  if (!line?.seed_hash) return [];
  return [
    ["Hash of the draw's seed", element("code", line.seed_hash)],
    ["Seed", line.seed ? element("code", line.seed) : "Secret until the draw has ended"],
  ];
}
