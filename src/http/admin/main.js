// @ts-check
// Signs in, and shows the view that the address names.
import { addressOf, currentAddress, takeTokenFromAddress } from "./address.js";
import { get, Problem } from "./api.js";
import { blockedView } from "./blocked.js";
import { ignoreStraySecondClicks } from "./dialog.js";
import { byId, element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { timeZone } from "./format.js";
import { newSaleView } from "./new-sale.js";
import { operationsView } from "./operations.js";
import { orderView } from "./order.js";
import { ordersView } from "./orders.js";
import { resumeAbandonedChanges } from "./outcomes.js";
import { button, emptyState, heading, link, loading, name, notice } from "./parts.js";
import { saleView } from "./sale.js";
import { salesView } from "./sales.js";
import { may, staff, token } from "./session.js";
import { couldBeAToken, showSignIn } from "./sign-in.js";

/**
 * @typedef {object} Visit One showing of a view.
 * @property {AbortSignal} signal Ends when the reader goes elsewhere.
 * @property {Record<string, string>} query
 *
 * @typedef {{title: string, content: import("./dom.js").Child}} View
 */

const SECTIONS = [
  ["Sales", addressOf.sales()],
  ["Orders", addressOf.orders()],
  ["Blocked", addressOf.blocked()],
  ["Operations", addressOf.operations()],
];
const UNKNOWN_TOKEN = explain(new Problem({ code: "unauthorized" }));

let leaving = new AbortController();

/** @type {(parts: string[], visit: Visit) => View} */
function viewOf([section = "sales", id, tab], visit) {
  if (!may("read")) return deadEnd("This token cannot read", "These pages need a token with the scope “read”.");
  if (section === "sales") return id ? saleView(visit, id, tab) : salesView(visit);
  if (section === "orders") return id ? orderView(visit, id) : ordersView(visit);
  if (section === "blocked") return blockedView(visit);
  if (section === "operations") return operationsView(visit);
  if (section !== "new-sale") return deadEnd("There is no such page", link(addressOf.sales(), "Go to the sales"));
  return may("products") ? newSaleView() : deadEnd("This token cannot create sales", "It lacks the scope “products”.");
}

/** @type {(title: string, advice: import("./dom.js").Child) => View} */
const deadEnd = (title, advice) => ({ title, content: [heading(title), emptyState("Nothing to show", advice)] });

function leaveView() {
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  return leaving.signal;
}

function showView() {
  const { parts, query } = currentAddress();
  const { title, content } = viewOf(parts, { signal: leaveView(), query });
  const section = `#/${parts[0] === "new-sale" ? "sales" : (parts[0] ?? "sales")}`;
  const links = SECTIONS.map(([text, href]) =>
    element("a", { href, "aria-current": href === section && "page" }, text),
  );
  redraw(byId("sections"), links);
  byId("view").replaceChildren(element("div.stack", content));
  document.title = `${title} · seckill`;
  scrollTo(0, 0);
  // As after a page load, the keyboard and a screen reader begin at the top of the new view.
  /** @type {HTMLElement | null} */ (byId("view").querySelector("h1"))?.focus({ preventScroll: true });
}

/** @param {string} [refusal] */
function signOut(refusal) {
  leaveView();
  token.forget();
  Object.assign(staff, { name: "", scopes: [] });
  byId("sidebar").hidden = true;
  showSignIn(byId("view"), signIn, refusal);
}

/** @param {string} given */
async function signIn(given) {
  if (!couldBeAToken(given)) return signOut(UNKNOWN_TOKEN);
  const signal = leaveView();
  token.set(given);
  Object.assign(staff, { name: "", scopes: [] });
  byId("view").replaceChildren(loading());
  try {
    const answer = await get("token");
    if (signal.aborted) return;
    Object.assign(staff, answer);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const retry = button("Try again", () => signIn(given), { look: "small" });
    if (!signal.aborted) byId("view").replaceChildren(notice("bad", "Not signed in.", explain(error), " ", retry));
    return;
  }
  byId("sidebar").hidden = false;
  redraw(
    byId("account"),
    element("p", element("b", name(staff.name)), element("small", `Times are in ${timeZone}`)),
    button("Sign out", () => signOut(), { look: "small" }),
  );
  showView();
  resumeAbandonedChanges();
}

function followAddress() {
  const linked = takeTokenFromAddress();
  const given = linked || token.get();
  if (!given) signOut();
  else if (linked || !staff.name) signIn(given);
  else showView();
}

addEventListener("hashchange", followAddress);
addEventListener("token-refused", () => token.get() && signOut(UNKNOWN_TOKEN));
ignoreStraySecondClicks();
followAddress();
