// @ts-check
import { element } from "./dom.js";
import { textField } from "./fields.js";
import { showMistakes } from "./form-errors.js";
import { FormReader } from "./form-reader.js";

/** What a header can carry. `fetch` throws on anything else, which would look like a service that is down. */
export const couldBeAToken = (/** @type {string} */ text) => /^[ -~]+$/.test(text);

/**
 * @param {HTMLElement} root
 * @param {(token: string) => void} signIn
 * @param {string} [refusal] Why the last token did not work.
 */
export function showSignIn(root, signIn, refusal) {
  const hint = "Whoever runs seckill for your shop has one for you. This tab keeps it until you close it.";
  const form = element(
    "form.card.stack.sign-in",
    { novalidate: true },
    element("p.brand", element("img", { src: "admin/icon.svg", alt: "", width: 26, height: 26 }), "seckill"),
    element("h1", "Sign in"),
    textField("token", "Staff token", { type: "password", autocomplete: "current-password", hint }),
    element("button.primary", "Sign in"),
  );
  form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const read = new FormReader(form);
    const token = read.text("token", { required: true });
    if (token) signIn(token);
    else showMistakes(form, read.mistakes);
  };
  root.replaceChildren(form);
  document.title = "Sign in · seckill";
  form.querySelector("input").focus();
  if (refusal) showMistakes(form, new Map([["token", refusal]]));
}
