// @ts-check
// Reading variants from a spreadsheet. The service reads it, with the code that the terminal's command uses.
import { call, Problem, withQuery } from "./api.js";
import { openDialog } from "./dialog.js";
import { element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { checkbox, fieldGroup, fieldRow, linesField, textField } from "./fields.js";
import { FormReader } from "./form-reader.js";
import { counted, number, sentence } from "./format.js";
import { countColumn, loading, name, notice, table } from "./parts.js";

/** @typedef {import("./shapes.js").VariantSettings} VariantSettings */
/** @typedef {{line: number | null, text: string, remedy: null | "as_is" | "columns"}} Remark */
/** @typedef {{variants: VariantSettings[], notes: Remark[], errors: Remark[]}} Reading */

const TYPING_PAUSE_MS = 300;
const COLUMNS = { id: "Column of names", stock: "Column of stock", limit_per_user: "Column of limits" };

/** @param {(variants: VariantSettings[]) => void} use */
export function importSpreadsheet(use) {
  const pasted = linesField("pasted", "Paste the cells", {
    placeholder: "id\tstock\n42\t100\n43\t150",
    hint: "With their header row: id, stock, and limit_per_user if you like.",
  });
  const upload = textField("file", "Or upload a CSV file", { type: "file", accept: ".csv,.tsv,.txt,text/csv" });
  const columnFields = Object.entries(COLUMNS).map(([key, label]) => textField(`columns.${key}`, label));
  const columns = fieldGroup("columns", "What does your sheet call its columns?", fieldRow(columnFields));
  const asIs = checkbox("as_is", "Take every row as it is", { hint: "Only if each doubted row really is a variant." });
  const [status, preview] = [element("div.stack", { role: "status" }), element("div")];
  const submit = element("button.primary", { disabled: true }, "Use these variants");
  const { dialog, form } = openDialog("Use a spreadsheet", [pasted, upload, status, columns, asIs, preview], submit);
  const [textarea, fileInput] = /** @type {any[]} */ ([
    pasted.querySelector("textarea"),
    upload.querySelector("input"),
  ]);
  columns.hidden = asIs.hidden = true;
  let [variants, latest, timer] = [/** @type {VariantSettings[]} */ ([]), 0, 0];

  /** @param {Reading} reading */
  function show(reading) {
    variants = reading.variants;
    submit.disabled = variants.length === 0;
    if (reading.errors.some(({ remedy }) => remedy === "columns")) columns.hidden = false;
    if (reading.errors.some(({ remedy }) => remedy === "as_is")) asIs.hidden = false;
    redraw(status, verdictOf(reading));
    redraw(preview, variants.length > 0 && previewOf(variants));
  }

  form.oninput = ({ target }) => {
    if (target === textarea) fileInput.value = "";
    if (target === fileInput) textarea.value = "";
    // Leave to overlook one sheet's doubts is no leave for the next sheet's.
    if (target === textarea || target === fileInput) /** @type {any} */ (asIs.querySelector("input")).checked = false;
    const [turn, sheet] = [++latest, fileInput.files[0] ?? new Blob([textarea.value])];
    show({ variants: [], notes: [], errors: [] });
    clearTimeout(timer);
    if (sheet.size === 0) return;
    redraw(status, loading("Reading…"));
    timer = setTimeout(async () => {
      const reading = await readSheet(sheet, new FormReader(form));
      if (turn === latest) show(reading);
    }, TYPING_PAUSE_MS);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    use(variants);
  };
}

/** @type {(sheet: Blob, read: FormReader) => Promise<Reading>} */
async function readSheet(sheet, read) {
  const named = Object.keys(COLUMNS).filter((key) => read.text(`columns.${key}`));
  const isComplete = named.includes("id") && named.includes("stock");
  const columns = isComplete && named.map((key) => `${key}=${read.text(`columns.${key}`)}`).join(",");
  try {
    return await call("POST", withQuery("variants-file", { columns, as_is: read.isChecked("as_is") }), { body: sheet });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { variants: [], notes: [], errors: [{ line: null, text: explain(error), remedy: null }] };
  }
}

/** @param {Reading} reading */
function verdictOf({ variants, notes, errors }) {
  const item = (/** @type {Remark} */ { line, text }) => element("li", sentence(line ? `line ${line}: ${text}` : text));
  const units = variants.reduce((sum, { stock }) => sum + (stock ?? 0), 0);
  const sums = `${counted(variants.length, "variant")} with ${counted(units, "unit")} in all.`;
  return [
    errors.length > 0 && notice("bad", "This sheet cannot be used yet.", element("ul", errors.map(item))),
    notes.length > 0 && notice("warning", "Worth a look:", element("ul", notes.map(item))),
    variants.length > 0 && notice("good", sums, "They replace the variants in the form."),
  ];
}

/** @type {(variants: VariantSettings[]) => Node} */
const previewOf = (variants) =>
  table(variants, [
    { label: "Variant", cell: ({ id }) => name(id) },
    countColumn("Stock", "stock"),
    {
      label: "Limit",
      kind: "number",
      cell: ({ limit_per_user }) => (limit_per_user ? number(limit_per_user) : "None"),
    },
  ]);
