// @ts-check
// Lets a buyer check their own lot in a draw. The others' lots need their user ids, which only the shop has.
import { make, setText, showText } from "./dom.js";

/** @typedef {import("./element.js").Scene} Scene */

export class LotCheck {
  #summary = make("summary");
  #rule = make("p");
  #seedHash = makeFact("seed-hash");
  #seed = makeFact("seed");
  #lot = makeFact("lot");
  #verdict = make("p", { part: "seed-check" });
  #facts = make("dl", {}, this.#seedHash.element, this.#seed.element, this.#lot.element);
  element = make("details", { part: "draw" }, this.#summary, this.#rule, this.#facts, this.#verdict);
  /** @type {Map<string, string | null>} By the text that was hashed. Null while the browser works on it. */
  #hashes = new Map();

  /** @param {Scene} scene */
  draw({ sale, words }) {
    const { seed_hash, seed } = sale.product?.line ?? {};
    // Those who came after the draw have no lot.
    const entry = sale.orders.find(({ drawn }) => drawn);
    this.element.hidden = !seed_hash || !entry;
    if (!seed_hash || !entry) return;

    setText(this.#summary, words.draw);
    setText(this.#rule, words.draw_rule);
    this.#seedHash.show(words.seed_hash, seed_hash);
    this.#seed.show(words.seed, seed ?? words.seed_secret);
    const lot = seed && (crypto.subtle ? this.#sha256(seed + entry.user_id) : words.lot_needs_https);
    this.#lot.show(words.lot(entry.user_id), lot);
    const fingerprint = seed && crypto.subtle && this.#sha256(seed);
    showText(this.#verdict, fingerprint && (fingerprint === seed_hash ? words.seed_fits : words.seed_differs));
  }

  /**
   * Null at first. A later redraw finds the hash.
   * @param {string} text
   */
  #sha256(text) {
    if (!this.#hashes.has(text)) {
      this.#hashes.set(text, null);
      crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)).then((digest) => {
        this.#hashes.set(
          text,
          Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join(""),
        );
      });
    }
    return this.#hashes.get(text);
  }
}

/** @param {string} part */
function makeFact(part) {
  const [term, value] = [make("dt"), make("dd", { part })];
  const element = make("div", {}, term, value);
  /** @type {(name: string, text: string | null | undefined) => void} */
  const show = (name, text) => {
    element.hidden = !text;
    setText(term, name);
    setText(value, text ?? "");
  };
  return { element, show };
}
