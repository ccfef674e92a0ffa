// @ts-check
// Points `<seckill-buy>` at the product in the address, as the user in the field, and keeps the stock beside it fresh.
import "../seckill.js";
import { byId, show } from "./show.js";

/** The service keeps a product's counts this long, so asking more often shows nothing new. */
const REFRESH_MS = 250;
const DEMO_PRODUCT = "101";
const USER_KEY = "seckill-user";

/** @type {import("../seckill.js").SeckillBuy} */
const button = byId("button");
const chosenProduct = () => new URLSearchParams(location.hash.slice(1)).get("product");
const draw = () => button.sale && show(button.sale, Boolean(chosenProduct()));

/**
 * The stock is drawn from the same reading as the button. If it came later, on a phone it would push Buy down.
 * @param {"product" | "user"} attribute
 * @param {string} value
 */
function pointButton(attribute, value) {
  button.setAttribute(attribute, value);
  // The button starts its new sale in a microtask too.
  queueMicrotask(() => {
    button.sale?.addEventListener("change", draw);
    draw();
  });
}

/** The user outlasts the tab, so that whoever opens the link again finds their place in line. */
function followUser() {
  const user = byId("user").value.trim();
  if (!user) return;
  pointButton("user", user);
  try {
    localStorage.setItem(USER_KEY, user);
  } catch {
    // With storage blocked, the user lasts until a reload.
  }
}

function rememberedUser() {
  try {
    return localStorage.getItem(USER_KEY);
  } catch {
    return null;
  }
}

function followAddress() {
  const product = chosenProduct() || DEMO_PRODUCT;
  // This page takes no admin token. One from an older link leaves the address, so that a copy is safe to share.
  if (location.hash.includes("token=")) {
    history.replaceState(null, "", chosenProduct() ? `#${new URLSearchParams({ product })}` : location.pathname);
  }
  pointButton("product", product);
  document.title = `${product} · seckill`;
}

async function keepStockFresh() {
  if (!document.hidden) await button.sale?.refreshStock();
  setTimeout(keepStockFresh, button.sale?.product && button.sale.isLive ? REFRESH_MS : 4 * REFRESH_MS);
}

button.words = {
  why_unauthorized: "This service sells only to buyers who have signed in, on the shop's own page.",
};
byId("choose").addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  location.hash = `${new URLSearchParams({ product: byId("product-input").value.trim() })}`;
  byId("choose").reset();
});
// `change` would come as the pointer goes down on Buy, and the new user's button would miss that click.
byId("user").addEventListener("input", followUser);
byId("user").addEventListener("blur", () => {
  byId("user").value = button.getAttribute("user");
});
addEventListener("hashchange", followAddress);
byId("user").value = rememberedUser() || `guest-${crypto.getRandomValues(new Uint32Array(1))[0]}`;
followUser();
followAddress();
keepStockFresh();
setInterval(draw, REFRESH_MS);
