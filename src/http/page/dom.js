// @ts-check

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

/** @type {(id: string) => any} */
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${whole > 0 ? (100 * part) / whole : 0}%`;

export const inFull = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const inShort = new Intl.NumberFormat("en", { notation: "compact" }).format;

/**
 * Leaves equal text alone, so that a selection survives a refresh and a screen reader stays quiet.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {string} id
 * @param {() => void} action
 */
export function onSubmit(id, action) {
  byId(id).addEventListener("submit", (/** @type {Event} */ event) => {
    event.preventDefault();
    action();
  });
}
