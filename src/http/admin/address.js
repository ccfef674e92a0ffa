// @ts-check
// Each view's address, which is the URL's fragment. A browser never sends that to a server.
import { path, withQuery } from "./api.js";

export const addressOf = {
  sales: (filters = {}) => withQuery("#/sales", filters),
  newSale: () => "#/new-sale",
  sale: (/** @type {string} */ id, tab = "") => path`#/sales/${id}` + (tab && `/${tab}`),
  orders: (filters = {}) => withQuery("#/orders", filters),
  order: (/** @type {string} */ id) => path`#/orders/${id}`,
  blocked: (filters = {}) => withQuery("#/blocked", filters),
  operations: () => "#/operations",
};

/** @returns {{parts: string[], query: Record<string, string>}} */
export function currentAddress() {
  // `#token=…` has a query and no path.
  const [, parts = "", query] = /^#?(?:\/([^?]*))?\??(.*)$/.exec(location.hash) ?? [];
  // URLSearchParams would read `+` as a space, and tokens and account names have `+` in them.
  const parameters = new URLSearchParams(query.replaceAll("+", "%2B"));
  return { parts: parts.split("/").filter(Boolean).map(decode), query: Object.fromEntries(parameters) };
}

/** Removes a link's token from the address, so that it is neither shared nor kept in the tab's history. */
export function takeTokenFromAddress() {
  const { parts, query } = currentAddress();
  const { token, ...rest } = query;
  if (token !== undefined) replaceAddress(withQuery(`#/${parts.map(encodeURIComponent).join("/")}`, rest));
  return token;
}

/** @type {(address: string) => void} Leaves the view as it is. */
export const replaceAddress = (address) => history.replaceState(null, "", address);

/** @type {(address: string) => void} */
export const goTo = (address) => location.assign(address);

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    // Someone typed a bare `%`.
    return part;
  }
}
