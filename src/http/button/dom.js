// @ts-check
// The button builds its elements one by one and never from markup, so text stays text under any page's policy.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Node[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * Leaves equal text alone, so that a selection survives a redraw and a screen reader stays quiet.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Hides the element if there is no text for it.
 * @param {HTMLElement} element
 * @param {string | false | null | undefined} text
 */
export function showText(element, text) {
  element.hidden = !text;
  setText(element, text || "");
}

/**
 * A list whose rows last as long as their keys, so that a redraw keeps the keyboard's focus.
 * @template {{element: HTMLElement}} Row
 */
export class Rows {
  /** @type {Map<string, Row>} */
  #rows = new Map();

  /**
   * @param {HTMLElement} parent
   * @param {(key: string) => Row} makeRow
   */
  constructor(parent, makeRow) {
    this.parent = parent;
    this.makeRow = makeRow;
  }

  /**
   * Gives a row for each key, in their order.
   * @param {string[]} keys
   */
  of(keys) {
    const rows = new Map(keys.map((key) => [key, this.#rows.get(key) ?? this.makeRow(key)]));
    for (const [key, { element }] of this.#rows) if (!rows.has(key)) element.remove();
    this.#rows = rows;
    return [...rows.values()].map((row, place) => {
      const there = this.parent.children.item(place);
      if (there !== row.element) this.parent.insertBefore(row.element, there);
      return row;
    });
  }
}
