// @ts-check
// A form's fields. Each is named by its path in the API's JSON, so that the API's errors can find it.
import { element } from "./dom.js";
import { TIME_UNITS } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{hint?: string, value?: unknown} & Record<string, any>} Options Others become attributes. */

let lastId = 0;
const newId = () => `field-${++lastId}`;

/** @type {(label: string, control: HTMLElement, hint?: string, beside?: Child) => HTMLElement} */
function labelled(label, control, hint, beside) {
  const id = newId();
  control.id = id;
  control.setAttribute("aria-describedby", `${id}-error ${id}-hint`);
  const isCheckbox = control.getAttribute("type") === "checkbox";
  return element(
    isCheckbox ? "div.field.checkbox" : "div.field",
    element("label", { for: id }, label),
    beside ? element("div.joined", control, beside) : control,
    element("p.error", { id: `${id}-error` }),
    element("p.hint", { id: `${id}-hint` }, hint),
  );
}

/** @type {(name: string, label: string, options?: Options) => HTMLElement} */
export function textField(name, label, { hint, ...attributes } = {}) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return labelled(label, element("input", { name, type: "text", ...plain, ...attributes }), hint);
}

/** @type {typeof textField} Not `type="number"`, whose value a scroll wheel changes. */
export const numberField = (name, label, options) => textField(name, label, { inputmode: "numeric", ...options });

/** @type {typeof textField} */
export const timeField = (name, label, { value, ...options } = {}) =>
  textField(name, label, { type: "datetime-local", value: value && wallClock(new Date(String(value))), ...options });

/** @type {typeof textField} */
export const linesField = (name, label, { hint, value, ...attributes } = {}) =>
  labelled(
    label,
    element("textarea", { name, rows: 4, spellcheck: "false", ...attributes }, String(value ?? "")),
    hint,
  );

/** @type {typeof textField} */
export const checkbox = (name, label, { hint, value, ...attributes } = {}) =>
  labelled(label, element("input", { name, type: "checkbox", checked: Boolean(value), ...attributes }), hint);

/** @type {(name: string, label: string, choices: [string, string][], options?: Options) => HTMLElement} */
export const selectField = (name, label, choices, { hint, value, ...attributes } = {}) =>
  labelled(label, element("select", { name, ...attributes }, optionsOf(choices, value)), hint);

/** @type {typeof textField} Its value is in seconds. */
export function durationField(name, label, { hint, value } = {}) {
  const seconds = Number(value ?? 0);
  const unit = (seconds && TIME_UNITS.find(([, length]) => seconds % length === 0)?.[1]) || 60;
  const units = TIME_UNITS.map(([word, length]) => [String(length), `${word}s`]).reverse();
  const amount = element("input", { name, inputmode: "numeric", autocomplete: "off", value: seconds / unit || "" });
  const choice = element("select", { name: `${name}-unit`, "aria-label": "Unit of time" }, optionsOf(units, `${unit}`));
  return labelled(label, amount, hint, choice);
}

/**
 * Fields that belong together, with a place for an error that is about all of them.
 * @type {(name: string, legend: string, ...content: Child[]) => HTMLElement}
 */
export function fieldGroup(name, legend, ...content) {
  const id = newId();
  const attributes = { id, name, tabindex: -1, "aria-describedby": `${id}-error` };
  const error = element("p.error", { id: `${id}-error` });
  return element("fieldset", attributes, element("legend", legend), error, element("div.stack", content));
}

/** @type {(...fields: Child[]) => HTMLElement} */
export const fieldRow = (...fields) => element("div.field-row", fields);

/** @type {(choices: string[][], chosen: unknown) => Child} */
const optionsOf = (choices, chosen) =>
  choices.map(([value, text]) => element("option", { value, selected: value === chosen }, text));

/** @type {(time: Date) => string} As a `datetime-local` field writes it. */
export const wallClock = (time) =>
  new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
