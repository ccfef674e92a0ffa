// @ts-check
import { Client, tokenFrom } from "./client.js";
import { make } from "./dom.js";
import { BuyForm } from "./form.js";
import { LotCheck } from "./lot.js";
import { OrderList } from "./orders.js";
import { stands } from "./outlook.js";
import { Sale } from "./sale.js";
import { sheet } from "./style.js";
import { TurnAlert } from "./turn.js";
import { WORDS } from "./words.js";

/** @typedef {import("./client.js").GetToken} GetToken */
/** @typedef {import("./client.js").Order} Order */
/** @typedef {import("./words.js").Words} Words */

/**
 * All that one redraw shows.
 * @typedef {object} Scene
 * @property {Sale} sale
 * @property {Words} words
 * @property {number} now By the server's clock.
 * @property {number} maxQuantity
 * @property {string | null} payUrl
 * @property {string | null} signInUrl
 */

/** Countdowns go on between readings. */
const REDRAW_MS = 250;
/** The most that an entry in a line may have, and more than a list can offer with ease. */
const MOST_QUANTITY = 100;

/**
 * `<seckill-buy product="ID">` owns a `Sale`, which it starts when it enters the page and stops when it leaves. It
 * starts a new one when the product, the service or the buyer is changed. It fires `seckill-order`, with the order as
 * `detail`, when it first sees an order and whenever one's status changes.
 */
export class SeckillBuy extends HTMLElement {
  static observedAttributes = ["product", "server", "token-url", "user"];

  #root = this.attachShadow({ mode: "open" });
  /** @type {Sale | null} */
  #sale = null;
  /** @type {(BuyForm | OrderList | LotCheck)[]} */
  #views = [];
  /** @type {GetToken | undefined} */
  #getToken;
  #words = WORDS;
  /** @type {Map<string, Order["status"]>} */
  #announced = new Map();
  #turnAlert = new TurnAlert();
  #redrawTimer = 0;
  #isRestartPlanned = false;

  constructor() {
    super();
    this.#root.adoptedStyleSheets = [sheet];
    // A held Enter key presses whatever has the focus, again and again.
    this.#root.addEventListener("keydown", (event) => {
      if (event instanceof KeyboardEvent && event.repeat && event.key === "Enter") event.preventDefault();
    });
    // A property that the page set before this module loaded would hide the setter of that name.
    for (const name of ["getToken", "words"]) {
      const early = Object.getOwnPropertyDescriptor(this, name);
      if (early && Reflect.deleteProperty(this, name)) Reflect.set(this, name, early.value);
    }
  }

  /** Null outside a page, and without a `product`. */
  get sale() {
    return this.#sale;
  }

  /** In place of `token-url`, for a page that has the token in its own code. */
  get getToken() {
    return this.#getToken;
  }

  set getToken(getToken) {
    this.#getToken = getToken;
    this.#planRestart();
  }

  /** @returns {Words} */
  get words() {
    return this.#words;
  }

  /** @param {Partial<Words>} words Those that are left out stay English. */
  set words(words) {
    this.#words = { ...WORDS, ...words };
    this.#draw();
  }

  connectedCallback() {
    this.#planRestart();
  }

  disconnectedCallback() {
    this.#planRestart();
  }

  attributeChangedCallback(/** @type {string} */ _name, /** @type {?string} */ before, /** @type {?string} */ after) {
    if (before !== after) this.#planRestart();
  }

  /** Changes that are made together start one sale. */
  #planRestart() {
    if (this.#isRestartPlanned) return;
    this.#isRestartPlanned = true;
    queueMicrotask(() => {
      this.#isRestartPlanned = false;
      this.#stop();
      const productId = this.getAttribute("product");
      if (this.isConnected && productId) this.#start(productId);
    });
  }

  /** @param {string} productId */
  #start(productId) {
    const [server, tokenUrl, user] = ["server", "token-url", "user"].map(
      (name) => this.getAttribute(name) || undefined,
    );
    const getToken = this.#getToken ?? (tokenUrl ? tokenFrom(tokenUrl) : undefined);
    const sale = new Sale(new Client({ server, getToken, user }), productId);
    this.#sale = sale;
    this.#views = [new BuyForm(sale), new OrderList(sale), new LotCheck()];
    this.#root.replaceChildren(make("div", { class: "stack" }, ...this.#views.map(({ element }) => element)));
    sale.addEventListener("change", () => this.#draw());
    this.#redrawTimer = setInterval(() => this.#draw(), REDRAW_MS);
    sale.start();
    this.#draw();
  }

  #stop() {
    this.#sale?.stop();
    this.#sale = null;
    clearInterval(this.#redrawTimer);
    this.#turnAlert.lower();
    this.#announced.clear();
    this.#root.replaceChildren();
  }

  #draw() {
    const sale = this.#sale;
    if (!sale) return;
    const wanted = Math.floor(Number(this.getAttribute("max-quantity"))) || 1;
    const scene = {
      sale,
      words: this.#words,
      now: sale.client.now(),
      maxQuantity: Math.max(1, Math.min(wanted, sale.product?.limit_per_user ?? wanted, MOST_QUANTITY)),
      payUrl: this.getAttribute("pay-url"),
      signInUrl: this.getAttribute("sign-in-url"),
    };
    // A limit that has been lowered takes the chosen quantity off the list.
    if (sale.choice.quantity > scene.maxQuantity && !sale.purchase) sale.choose({ quantity: scene.maxQuantity });
    for (const view of this.#views) view.draw(scene);
    for (const order of sale.orders) this.#announce(order);
    this.#turnAlert.review(sale.orders);
  }

  /** @param {Order} order */
  #announce(order) {
    const before = this.#announced.get(order.order_id);
    if (order.status === before) return;
    this.#announced.set(order.order_id, order.status);
    if (before === "waiting" && stands(order)) this.#turnAlert.raise(order, this.#words.your_turn);
    this.dispatchEvent(new CustomEvent("seckill-order", { detail: order, bubbles: true, composed: true }));
  }
}
