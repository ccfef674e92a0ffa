// @ts-check
// The buyer's orders: a place in line, a hold's time left, and the ways to pay and to give up.
import { make, Rows, setText, showText } from "./dom.js";
import { stands } from "./outlook.js";
import { askToNotify, mayAskToNotify } from "./turn.js";

/** @typedef {import("./client.js").Order} Order */
/** @typedef {import("./element.js").Scene} Scene */
/** @typedef {import("./sale.js").Sale} Sale */
/** @typedef {import("./words.js").Words} Words */

export class OrderList {
  element = make("ul", { class: "stack", part: "orders" });
  #rows;

  /** @param {Sale} sale */
  constructor(sale) {
    this.#rows = new Rows(this.element, (orderId) => new OrderRow(sale, orderId));
  }

  /** @param {Scene} scene */
  draw(scene) {
    const all = scene.sale.orders;
    // An order that had ended before the newest one was made is old news.
    const orders = all.filter(
      (order) => stands(order) || Date.parse(order.updated_at) >= Date.parse(all[0].created_at),
    );
    this.element.hidden = orders.length === 0;
    this.element.ariaLabel = scene.words.orders;
    for (const [place, row] of this.#rows.of(orders.map(({ order_id }) => order_id)).entries()) {
      row.draw(scene, orders[place]);
    }
  }
}

class OrderRow {
  #status = make("b", { part: "status", role: "status", tabindex: "-1" });
  #items = make("bdi", { part: "items" });
  #progress = make("p", { part: "progress" });
  #wait = make("p", { part: "wait" });
  #pay = make("a", { part: "pay" });
  /** It asks first, and then turns into "keep", so a double click on it gives up nothing. */
  #giveUp = make("button", { part: "action", type: "button" });
  #really = make("button", { part: "action danger", type: "button" });
  #notify = make("button", { part: "action", type: "button" });
  #actions = make("div", { class: "actions" }, this.#pay, this.#giveUp, this.#really, this.#notify);
  #failure = make("p", { part: "note refused", role: "alert" });
  #id = make("small", { part: "order-id" });
  #heading = make("div", { class: "heading" }, this.#status, this.#items);
  element = make("li", {}, this.#heading, this.#progress, this.#wait, this.#actions, this.#failure, this.#id);

  /** @type {"no" | "asked" | "sending" | "failed"} */
  #givingUp = "no";
  /** @type {Order["status"] | null} */
  #drawnStatus = null;
  #redraw = () => {};

  /**
   * @param {Sale} sale
   * @param {string} orderId
   */
  constructor(sale, orderId) {
    this.#giveUp.addEventListener("click", () => this.#setGivingUp(this.#givingUp === "asked" ? "no" : "asked"));
    this.#really.addEventListener("click", () => {
      this.#status.focus();
      this.#setGivingUp("sending");
      sale.cancel(orderId).then(
        () => this.#setGivingUp("no"),
        () => this.#setGivingUp("failed"),
      );
    });
    this.#notify.addEventListener("click", askToNotify);
  }

  /**
   * @param {Scene} scene
   * @param {Order} order
   */
  draw(scene, order) {
    const { words, payUrl } = scene;
    this.#redraw = () => this.draw(scene, order);
    // Someone who meant to leave the line may feel otherwise once their turn has come.
    if (order.status !== this.#drawnStatus) this.#givingUp = "no";
    this.#drawnStatus = order.status;

    const [isWaiting, isHeld] = [order.status === "waiting", order.status === "held"];
    const ending = order.refunded ? "refunded" : order.superseded ? "superseded" : order.status;
    this.element.part.value = `order ${order.status}`;
    setText(this.#status, words[`order_${ending}`]);
    setText(this.#items, describeItems(order, words));
    setText(this.#id, words.order_id(order.order_id));
    showText(this.#progress, this.#givingUp === "sending" ? words.sending : progressOf(order, scene));
    showText(this.#wait, isWaiting && waitOf(order, scene));

    const isAsked = this.#givingUp === "asked";
    const [giveUp, really] = isWaiting ? [words.leave, words.really_leave] : [words.cancel, words.really_cancel];
    this.#actions.hidden = !(isWaiting || isHeld) || this.#givingUp === "sending";
    showText(this.#pay, isHeld && payUrl !== null && words.pay);
    if (payUrl !== null) this.#pay.href = addressToPay(payUrl, order);
    setText(this.#giveUp, isAsked ? words.keep : giveUp);
    showText(this.#really, isAsked && really);
    showText(this.#notify, isWaiting && !isAsked && mayAskToNotify() && words.notify);
    showText(this.#failure, this.#givingUp === "failed" && (isWaiting || isHeld) && words.cancel_failed);
  }

  /** @param {"no" | "asked" | "sending" | "failed"} step */
  #setGivingUp(step) {
    // A shorter label would let the button that confirms slide under the pointer.
    this.#giveUp.style.minWidth = step === "asked" ? `${this.#giveUp.offsetWidth}px` : "";
    this.#givingUp = step;
    this.#redraw();
  }
}

/**
 * @param {Pick<Order, "items" | "quantity">} order
 * @param {Words} words
 */
export function describeItems({ items, quantity }, words) {
  return (
    items?.map((item) => words.item(item.quantity, words.variant(item.variant))).join(", ") ?? words.units(quantity)
  );
}

/**
 * @param {Order} order
 * @param {Scene} scene
 */
function progressOf({ status, expires_at, ahead }, { sale, words, now }) {
  if (status === "held") return words.time_to_pay(Math.max(0, Math.floor((Date.parse(expires_at ?? "") - now) / 1000)));
  if (status !== "waiting") return "";
  if (typeof ahead === "number") return words.ahead(ahead);
  const line = sale.product?.line;
  return line?.seed_hash && !line.seed ? words.awaiting_the_draw : "";
}

/**
 * @param {Order} order
 * @param {Scene} scene
 */
function waitOf({ estimated_wait_seconds }, { words }) {
  return typeof estimated_wait_seconds === "number" ? words.wait(estimated_wait_seconds) : "";
}

/**
 * The shop confirms the payment with these two.
 * @param {string} payUrl
 * @param {Order} order
 */
function addressToPay(payUrl, { order_id, version }) {
  const url = new URL(payUrl, document.baseURI);
  url.searchParams.set("order_id", order_id);
  url.searchParams.set("version", `${version}`);
  return url.href;
}
