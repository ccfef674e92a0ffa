// @ts-check
// Builds and updates elements. Nothing here parses markup, so an id or a note can only ever be text.

/** @typedef {Node | string | number | false | null | undefined | unknown[]} Child An array holds more children. */

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} selector A tag and its classes, such as `a.button.primary`.
 * @param {...(Child | Record<string, any>)} content The attributes, if there are any, and then the children.
 * @returns {any}
 */
export function element(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === false || value === null || value === undefined) continue;
    if (HANDLERS.includes(name)) Object.assign(made, { [name]: value });
    // The content security policy forbids the attribute `style`, but not the property.
    else if (name === "style") made.style.cssText = value;
    else made.setAttribute(name, value === true ? "" : value);
  }
  made.append(...nodesOf(/** @type {Child[]} */ (content)));
  return made;
}

/**
 * Makes `parent` show these children, but keeps the nodes that are there. So a view can be drawn every second
 * without taking the focus or a selection away. It is not for fields, whose values it does not copy.
 * @param {Element} parent
 * @param {...Child} children
 */
export function redraw(parent, ...children) {
  const [present, wanted] = [[...parent.childNodes], nodesOf(children)];
  for (const [place, node] of wanted.entries()) {
    const old = present[place];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof HTMLElement) imitate(old, /** @type {HTMLElement} */ (node));
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  }
  for (const spare of present.slice(wanted.length)) spare.remove();
}

/** @type {(old: any, model: any) => void} */
function imitate(old, model) {
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (!model.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = model[name];
  redraw(old, ...model.childNodes);
}

/**
 * A child that is absent becomes empty text, so that its siblings keep their places for `redraw`.
 * @param {Child[]} children
 * @returns {Node[]}
 */
function nodesOf(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodesOf(/** @type {Child[]} */ (child));
    return child instanceof Node ? child : new Text(child === false ? "" : String(child ?? ""));
  });
}
