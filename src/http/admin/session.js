// @ts-check
// Who is signed in. The token lasts as long as the tab.

const TOKEN_KEY = "seckill-staff-token";

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** What `GET /token` said of the token. */
export const staff = { name: "", scopes: /** @type {string[]} */ ([]) };

/** @param {"read" | "orders" | "products"} scope */
export const may = (scope) => staff.scopes.includes(scope);
