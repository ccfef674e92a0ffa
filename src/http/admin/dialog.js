// @ts-check
// The dialog through which every change goes: it says what will happen, and then does it once.
import { Problem } from "./api.js";
import { element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { clearMistakes, mistakeOf, showMistakes } from "./form-errors.js";
import { FormReader } from "./form-reader.js";
import { announce, progressOf, reportFailure } from "./outcomes.js";
import { button, notice } from "./parts.js";
import { send, unsettled } from "./writes.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./writes.js").Change & {effect: Child}} Plan A change, and what it will do in words. */

/**
 * A modal form, which is removed when it closes.
 * @param {string} title
 * @param {Child} content
 * @param {HTMLElement} submit
 * @returns {{dialog: HTMLDialogElement, form: HTMLFormElement}}
 */
export function openDialog(title, content, submit) {
  const back = button("Go back", () => dialog.close());
  const parts = [element("h2", title), element("div.stack", content), element("div.actions", back, submit)];
  const form = element("form", { novalidate: true }, parts);
  const dialog = element("dialog", { "aria-label": title }, form);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, form };
}

/**
 * @param {object} question
 * @param {string} question.title
 * @param {string} question.verb The button's label.
 * @param {boolean} [question.isDestructive]
 * @param {Child} [question.fields]
 * @param {(read: FormReader) => Plan} question.plan Called at each keystroke. Ignored if `read` met a mistake.
 * @param {Record<string, string>} [question.fieldsByCode] The field at which to show an error of the API.
 * @param {HTMLFormElement} [question.source] The page's form, if the dialog only reviews that.
 * @param {() => void} [question.afterwards]
 */
export function confirmChange({ title, verb, isDestructive, fields, plan, fieldsByCode = {}, source, afterwards }) {
  const effect = element("div.effect", { "aria-live": "polite" });
  const status = element("div", { role: "alert" });
  const inputs = element("fieldset.stack", fields);
  const submit = element(isDestructive ? "button.destructive" : "button.primary", verb);
  const { dialog, form } = openDialog(title, [fields && inputs, effect, status], submit);

  function preview() {
    const read = new FormReader(form);
    const planned = plan(read);
    redraw(effect, read.mistakes.size === 0 && planned.effect);
    effect.hidden = read.mistakes.size > 0;
    return { planned, mistakes: read.mistakes };
  }

  /** @type {(label: string, problem: Problem) => void} */
  function showRefusal(label, problem) {
    if (!dialog.open || problem.code === "stalled") {
      dialog.close();
      reportFailure(label, problem);
      return;
    }
    const mistake = mistakeOf(source ?? form, problem, fieldsByCode);
    if (mistake && source) dialog.close();
    if (mistake) showMistakes(source ?? form, mistake);
    else redraw(status, notice("bad", "Not done.", explain(problem)));
  }

  /** @param {boolean} isBusy */
  function setBusy(isBusy) {
    // A button that is `disabled` would drop the focus.
    submit.ariaDisabled = String(isBusy);
    if (isBusy) submit.focus();
    inputs.disabled = isBusy;
    submit.previousSibling.textContent = isBusy ? "Hide" : "Go back";
    redraw(status);
  }

  form.oninput = () => {
    clearMistakes(form);
    preview();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled === "true") return;
    const { planned, mistakes } = preview();
    showMistakes(form, mistakes);
    if (mistakes.size > 0) return;
    const { subject, label, done, requests } = planned;
    const showProgress = () => redraw(status, unsettled.filter((it) => it.subject === subject).map(progressOf));
    setBusy(true);
    addEventListener("unsettled", showProgress);
    try {
      await send({ subject, label, done, requests });
      const isWatched = dialog.open;
      dialog.close();
      announce(done);
      if (isWatched) afterwards?.();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      setBusy(false);
      showRefusal(label, error);
    } finally {
      removeEventListener("unsettled", showProgress);
    }
  };
  preview();
}

/** The first half of a double click can open or close a dialog. The second must not press what then lies there. */
export function ignoreStraySecondClicks() {
  /** @type {Element | null} */
  let pressed = null;
  const filter = (/** @type {MouseEvent} */ event) => {
    const control = /** @type {Element} */ (event.target).closest("button, a, .checkbox");
    if (event.detail <= 1) pressed = control;
    else if (control && control !== pressed) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", filter, { capture: true });
}
