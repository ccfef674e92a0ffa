// @ts-check
// Calls a buyer back to a hidden tab when their turn has come, since a hold lapses whether they look or not.
import { stands } from "./outlook.js";

/** @typedef {import("./client.js").Order} Order */

export const mayAskToNotify = () => globalThis.Notification?.permission === "default";
export const askToNotify = () => Notification.requestPermission();

export class TurnAlert {
  /** @type {{orderId: string, prefix: string} | null} */
  #shown = null;

  /**
   * Marks the tab's title, and sends a notification if the buyer has allowed them.
   * @param {Order} order
   * @param {string} text
   */
  raise(order, text) {
    if (!document.hidden) return;
    this.lower();
    notify(text, { body: document.title, tag: order.order_id });
    this.#shown = { orderId: order.order_id, prefix: `${text} ` };
    document.title = this.#shown.prefix + document.title;
  }

  /**
   * Takes the mark away once the buyer is back, or the order has ended.
   * @param {Order[]} orders
   */
  review(orders) {
    if (!document.hidden || !orders.some((order) => order.order_id === this.#shown?.orderId && stands(order)))
      this.lower();
  }

  lower() {
    // A browser trims the title, so on a page without one the prefix has lost its space.
    const prefix = this.#shown?.prefix.trim();
    if (prefix && document.title.startsWith(prefix)) document.title = document.title.slice(prefix.length);
    this.#shown = null;
  }
}

/**
 * @param {string} title
 * @param {NotificationOptions} options
 */
function notify(title, options) {
  if (globalThis.Notification?.permission !== "granted") return;
  try {
    new Notification(title, options).addEventListener("click", () => window.focus());
  } catch {
    // Phones notify only from a service worker, which is the shop's to install.
  }
}
