// @ts-check
// A list under the fields that filter it.
import { replaceAddress } from "./address.js";
import { element } from "./dom.js";

/**
 * The address follows the fields, so that a search can be shared. The fields stay, and keep the focus.
 * @param {import("./main.js").Visit} visit
 * @param {object} parts
 * @param {import("./dom.js").Child} parts.fields Named as the address's parameters.
 * @param {(filters: Record<string, string>) => string} parts.address
 * @param {(filters: Record<string, string>, signal: AbortSignal) => Node} parts.list
 */
export function filteredList(visit, { fields, address, list }) {
  const form = element("form.filters", { role: "search" }, fields, element("button.primary", "Search"));
  const results = element("div");
  let outdated = new AbortController();

  function search() {
    const filters = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
    outdated.abort();
    outdated = new AbortController();
    results.replaceChildren(list(filters, AbortSignal.any([visit.signal, outdated.signal])));
    return filters;
  }

  form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    replaceAddress(address(search()));
  };
  form.onchange = (/** @type {Event} */ event) => event.target instanceof HTMLSelectElement && form.requestSubmit();
  search();
  return element("section.card.stack", form, results);
}
