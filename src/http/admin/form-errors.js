// @ts-check
// Puts each error at the field that caused it.
import { explain } from "./explain.js";
import { sentence } from "./format.js";

/** @type {Record<string, string>} The API's names for times, as its errors mention them. */
const TIMES = {
  opens_at: "the opening",
  closes_at: "the close",
  priority_opens_at: "the early opening",
  entries_from: "the start of entries",
};

/** @param {HTMLFormElement} form */
export function clearMistakes(form) {
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
  for (const error of form.querySelectorAll(".error")) error.textContent = "";
}

/**
 * Moves the focus to the first, whose error a screen reader then reads.
 * @param {HTMLFormElement} form
 * @param {Map<string, string>} mistakes By the name of a field that the form has.
 */
export function showMistakes(form, mistakes) {
  clearMistakes(form);
  for (const control of form.querySelectorAll("[name]")) {
    const text = mistakes.get(control.getAttribute("name") ?? "");
    if (!text) continue;
    control.setAttribute("aria-invalid", "true");
    const error = form.querySelector(`#${control.id}-error`);
    error?.replaceChildren(text);
    const withdraw = () => {
      control.removeAttribute("aria-invalid");
      error?.replaceChildren();
    };
    control.addEventListener("input", withdraw, { once: true });
  }
  /** @type {HTMLElement | null} */ (form.querySelector("[aria-invalid]"))?.focus();
}

/**
 * The field that the API's error is about, as a mistake. Null if it is about none of this form's.
 * @param {HTMLFormElement} form
 * @param {import("./api.js").Problem} problem
 * @param {Record<string, string>} fieldsByCode For errors whose detail names no field.
 */
export function mistakeOf(form, problem, fieldsByCode) {
  if (fieldsByCode[problem.code]) return new Map([[fieldsByCode[problem.code], explain(problem)]]);
  const [, path, cause] = /^([a-z_]+(?:[.[]\S*)?): (.*)$/s.exec(problem.message) ?? [];
  const names = [...form.querySelectorAll("[name]")].map((control) => control.getAttribute("name") ?? "");
  // `variants[2].uses.hall` may be a field, or else `variants[2].uses`, and so on up to `variants`.
  for (let wanted = path; wanted; wanted = wanted.replace(/(^|[.[])[^.[]*$/, "")) {
    // The API calls `line.entries_until` by its last part, and a dialog about one variant does the same.
    const isMeant = (/** @type {string} */ it) => it === `line.${wanted}` || `variants[0].${it}` === wanted;
    const name = names.includes(wanted) ? wanted : names.find(isMeant);
    if (name) return new Map([[name, problem.status === 400 ? inPlainWords(cause) : explain(problem)]]);
  }
  return null;
}

/** @param {string} cause */
function inPlainWords(cause) {
  const withoutUtc = cause.replace(/, which is \d{4}-\S+$/, "");
  return sentence(withoutUtc.replace(/^must /, "this must ").replace(/\b[a-z]+_[a-z_]+\b/g, (it) => TIMES[it] ?? it));
}
