// @ts-check
// The stock of a new sale: one number, or rows of variants and the pools that they share.
import { element } from "./dom.js";
import { checkbox, fieldGroup, numberField, selectField, textField } from "./fields.js";
import { button } from "./parts.js";
import { importSpreadsheet } from "./spreadsheet.js";

/** @typedef {import("./form-reader.js").FormReader} FormReader */
/** @typedef {{id: string, stock: string}} PoolRow */
/** @typedef {PoolRow & {limit_per_user: string, staff_only: boolean, uses: Map<PoolRow, string>}} VariantRow */

export const MOST_UNITS_IN_A_USE = 1_000;

/** @type {(given?: Partial<import("./shapes.js").VariantSettings>) => VariantRow} */
const variantRow = ({ id = "", stock, limit_per_user } = {}) => ({
  id,
  stock: String(stock ?? ""),
  limit_per_user: String(limit_per_user ?? ""),
  staff_only: false,
  uses: new Map(),
});

/** @type {(row: PoolRow) => boolean} */
const isFilled = ({ id, stock }) => Boolean(id.trim() || stock.trim());

/**
 * Keeps the rows as they were typed. A field is named by its row's place in the request, so the rows are drawn anew
 * whenever one comes or goes.
 */
export class StockEditor {
  /** @type {VariantRow[]} */
  #variants = [variantRow()];
  /** @type {PoolRow[]} */
  #pools = [];
  #single = numberField("stock", "Units for sale");
  #rows = element("div.stack", { hidden: true });

  constructor() {
    const kinds = /** @type {[string, string][]} */ ([
      ["single", "One kind of item"],
      ["variants", "Sizes or other variants"],
    ]);
    const onchange = (/** @type {any} */ { target }) => {
      [this.#single.hidden, this.#rows.hidden] = [target.value !== "single", target.value === "single"];
    };
    this.content = [selectField("kind", "What is sold", kinds, { onchange }), this.#single, this.#rows];
    this.#draw();
  }

  /** @param {string} [focus] The name of the field that gets the focus. */
  #draw(focus) {
    const addVariant = () => this.#draw(`variants[${this.#variants.push(variantRow()) - 1}].id`);
    const addPool = () => this.#draw(`pools[${this.#pools.push({ id: "", stock: "" }) - 1}].id`);
    const useSpreadsheet = () =>
      importSpreadsheet((variants) => {
        this.#variants = variants.map(variantRow);
        this.#draw("variants");
      });
    this.#rows.replaceChildren(
      fieldGroup(
        "variants",
        "Variants",
        this.#variants.map((row, place) => this.#variantFields(row, place)),
        element("div.actions", button("Add a variant", addVariant), button("Use a spreadsheet", useSpreadsheet)),
      ),
      fieldGroup(
        "pools",
        "Pools",
        element("p.faint", "A pool is stock that several variants share, such as a hall for adult and family tickets."),
        this.#pools.map((row, place) => this.#poolFields(row, place)),
        element("div.actions", button("Add a pool", addPool)),
      ),
    );
    if (focus) this.#rows.querySelector(`[name="${focus}"]`).focus();
  }

  /** @type {(row: VariantRow, place: number) => Node} */
  #variantFields(row, place) {
    const at = `variants[${place}]`;
    const useField = (/** @type {PoolRow} */ pool, /** @type {number} */ poolPlace) =>
      numberField(`${at}.uses[${poolPlace}]`, useLabel(pool), {
        value: row.uses.get(pool),
        placeholder: "0",
        "data-pool": poolPlace,
        oninput: (/** @type {any} */ { target }) => row.uses.set(pool, target.value),
      });
    return this.#row("variants", this.#variants, place, `Variant ${place + 1}`, [
      textField(`${at}.id`, "Name", boundTo(row, "id")),
      numberField(`${at}.stock`, "Stock", boundTo(row, "stock")),
      numberField(`${at}.limit_per_user`, "Limit", { ...boundTo(row, "limit_per_user"), placeholder: "None" }),
      this.#pools.map(useField),
      checkbox(`${at}.staff_only`, "Staff only", boundTo(row, "staff_only")),
    ]);
  }

  /** @type {(row: PoolRow, place: number) => Node} */
  #poolFields(row, place) {
    const rename = (/** @type {any} */ { target }) => {
      row.id = target.value;
      for (const use of this.#rows.querySelectorAll(`[data-pool="${place}"]`))
        use.labels[0].textContent = useLabel(row);
    };
    return this.#row("pools", this.#pools, place, `Pool ${place + 1}`, [
      textField(`pools[${place}].id`, "Name", { value: row.id, oninput: rename }),
      numberField(`pools[${place}].stock`, "Stock", boundTo(row, "stock")),
    ]);
  }

  /** @type {(group: string, rows: PoolRow[], place: number, label: string, fields: any[]) => Node} */
  #row(group, rows, place, label, fields) {
    const remove = () => {
      rows.splice(place, 1);
      this.#draw(group);
    };
    const removal = button("Remove", remove, { look: "quiet", about: label.toLowerCase() });
    return element("div.editor-row", { role: "group", "aria-label": label }, fields, removal);
  }

  /**
   * The request's `stock`, or its `variants` and `pools`. Rows that were left empty are dropped first.
   * @param {FormReader} read
   */
  read(read) {
    if (this.#rows.hidden) return { stock: read.whole("stock", { required: true, least: 0 }) };
    this.#variants = this.#variants.some(isFilled) ? this.#variants.filter(isFilled) : [variantRow()];
    this.#pools = this.#pools.filter(isFilled);
    this.#draw();
    const pools = readIds(read, "pools", this.#pools).map((id, place) => ({
      id,
      stock: read.whole(`pools[${place}].stock`, { required: true, least: 0 }),
    }));
    const variants = readIds(read, "variants", this.#variants).map((id, place) => ({
      id,
      ...readVariant(read, `variants[${place}]`, pools),
    }));
    return { variants, ...(pools.length > 0 && { pools }) };
  }
}

/** @type {(pool: PoolRow) => string} */
const useLabel = ({ id }) => `Takes from ${id.trim() || "the pool"}`;

/** @type {(row: Record<string, any>, key: string) => import("./fields.js").Options} */
const boundTo = (row, key) => ({
  value: row[key],
  oninput: (/** @type {any} */ { target }) => {
    row[key] = target.type === "checkbox" ? target.checked : target.value;
  },
});

/** @type {(read: FormReader, group: string, rows: PoolRow[]) => (string | null)[]} */
function readIds(read, group, rows) {
  const ids = rows.map((_, place) => read.id(`${group}[${place}].id`));
  for (const [place, id] of ids.entries()) {
    if (id && ids.indexOf(id) < place) read.reject(`${group}[${place}].id`, "This name is there twice.");
  }
  return ids;
}

/** @type {(read: FormReader, at: string, pools: {id: string | null}[]) => object} */
function readVariant(read, at, pools) {
  const uses = pools
    .map(({ id }, place) => [id, read.whole(`${at}.uses[${place}]`, { least: 0, most: MOST_UNITS_IN_A_USE })])
    .filter(([, units]) => units);
  return {
    stock: read.whole(`${at}.stock`, { required: uses.length === 0, least: 0 }) ?? undefined,
    uses: uses.length > 0 ? Object.fromEntries(uses) : undefined,
    limit_per_user: read.whole(`${at}.limit_per_user`) ?? undefined,
    staff_only: read.isChecked(`${at}.staff_only`) || undefined,
  };
}
