// @ts-check
import { listProducts, readProduct, readSegments, token } from "./api.js";
import { buy, randomHex, showAnswer } from "./buy.js";
import { byId, onSubmit, setText } from "./dom.js";
import { forgetRate, showRate } from "./rate.js";
import { showSegments } from "./segments.js";
import { showStock } from "./stock.js";

/** The service keeps a buyer's view this long, so asking more often shows nothing new. */
const REFRESH_MS = 250;
/** A failover, or a product being made anew, mostly passes within this. */
const QUIET_FAILURE_MS = 2_000;
const DEMO_PRODUCT = "101";

/** Replaced whenever the product or the token changes, which ends the loop that watched the old one. */
let watch = { product: DEMO_PRODUCT, shownAt: Number.NEGATIVE_INFINITY };

/** The fragment never reaches a server. The token leaves it at once, so a copied address is safe to share. */
async function followAddress() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const givenToken = fragment.get("token");
  if (givenToken !== null) {
    fragment.delete("token");
    history.replaceState(null, "", `#${fragment}`);
    acceptToken(givenToken);
  }
  const chosen = fragment.get("product");
  const current = { product: chosen || DEMO_PRODUCT, shownAt: Number.NEGATIVE_INFINITY };
  watch = current;
  forgetRate();
  showAnswer("");
  showCards(false);
  if (!chosen) current.product = (await offerProducts()).find(({ state }) => state === "open")?.id ?? DEMO_PRODUCT;
  while (watch === current) {
    if (!document.hidden) await refresh(current);
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}

/** @param {typeof watch} current */
async function refresh(current) {
  const [product, segments] = await Promise.allSettled([
    readProduct(current.product),
    token.get() ? readSegments(current.product) : null,
  ]);
  if (watch !== current) return;
  if (segments.status === "rejected" && segments.reason.code === "unauthorized") return refuseToken();
  if (product.status === "rejected") return showFailure(product.reason);
  if (segments.status === "rejected") return showFailure(segments.reason);
  current.shownAt = performance.now();
  showStock(product.value);
  if (segments.value) {
    showSegments(product.value, segments.value);
    showRate(product.value);
  }
  showNotice("");
  showCards(true);
}

/** @param {import("./api.js").Problem} problem */
function showFailure(problem) {
  if (performance.now() - watch.shownAt < QUIET_FAILURE_MS) return;
  if (problem.code === "product_not_found") {
    showCards(false);
    showNotice(`There is no product “${watch.product}”. Enter another id above, or create it and it will appear.`);
  } else {
    showNotice(`Not live: ${problem.message}. Still trying.`);
  }
}

/** @param {string} text */
function showNotice(text) {
  setText(byId("notice"), text);
  byId("notice").hidden = !text;
}

/** @param {boolean} hasProduct */
function showCards(hasProduct) {
  const isAdmin = token.get() !== null;
  byId("stock").hidden = !hasProduct;
  byId("pace").hidden = byId("segments").hidden = !(hasProduct && isAdmin);
  byId("unlock").hidden = isAdmin;
  byId("forget").hidden = !isAdmin;
}

/** @param {string} text */
function acceptToken(text) {
  // No admin token has other characters, and `fetch` throws on some.
  if (!/^[ -~]+$/.test(text.trim())) return refuseToken();
  token.set(text.trim());
  setText(byId("token-error"), "");
}

function refuseToken() {
  token.forget();
  setText(byId("token-error"), "That is not the admin token.");
}

/** Suggestions are a convenience: `refresh` reports whatever keeps them away. */
async function offerProducts() {
  const products = token.get() ? await listProducts().catch(() => []) : [];
  byId("products").replaceChildren(...products.map(({ id }) => new Option("", id)));
  return products;
}

onSubmit("choose", () => {
  location.hash = `${new URLSearchParams({ product: byId("product-input").value })}`;
  byId("choose").reset();
});
onSubmit("unlock", () => {
  acceptToken(byId("token-input").value);
  byId("unlock").reset();
  followAddress();
});
onSubmit("buy", () => buy(watch.product));
byId("forget").addEventListener("click", () => {
  token.forget();
  followAddress();
});
byId("product-input").addEventListener("focus", offerProducts);
byId("user").value = `guest-${randomHex(2)}`;
addEventListener("hashchange", followAddress);
followAddress();
