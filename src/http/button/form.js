// @ts-check
// The sale's state, the choices and Buy. Whatever comes and goes stands below Buy, so that Buy stays where it is.
import { make, Rows, setText, showText } from "./dom.js";
import { describeItems } from "./orders.js";
import { availableOf, chosenVariant, mayComeBack, nextMilestone, phaseOf, variantObstacle } from "./outlook.js";

/** @typedef {import("./client.js").Product} Product */
/** @typedef {import("./element.js").Scene} Scene */
/** @typedef {import("./sale.js").Sale} Sale */

export class BuyForm {
  #state = make("span", { part: "state" });
  #countdown = make("span", { part: "countdown", role: "timer" });
  #legend = make("legend", { part: "label" });
  #variants = new Rows(make("div", { part: "variants" }), (id) => this.#makeVariant(id));
  #variantGroup = make("fieldset", {}, this.#legend, this.#variants.parent);
  #quantity = makeField(make("select", { part: "input" }));
  #code = makeField(make("input", { part: "input", autocomplete: "off", spellcheck: "false", maxlength: "64" }));
  #choices = make("fieldset", { class: "stack" }, this.#variantGroup, this.#quantity.element, this.#code.element);
  #buy = make("button", { part: "buy" });
  #signIn = make("a", { part: "buy inviting", hidden: "" });
  #note = make("p", { part: "note", role: "status" });
  #another = make("button", { part: "action", type: "button" });
  #underBuy = make("div", { class: "under" }, this.#note, this.#another);
  #form = make("form", { class: "stack" }, this.#choices, this.#buy, this.#signIn, this.#underBuy);
  #outage = make("p", { part: "outage", role: "alert" });
  #heading = make("div", { class: "sale" }, this.#state, this.#countdown);
  element = make("div", { class: "stack" }, this.#heading, this.#form, this.#outage);
  #sale;

  /** @param {Sale} sale */
  constructor(sale) {
    this.#sale = sale;
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      // Enter may come from a field that is about to be disabled, which would lose the focus.
      this.#buy.focus();
      sale.buy();
    });
    this.#quantity.input.addEventListener("input", () => sale.choose({ quantity: Number(this.#quantity.input.value) }));
    this.#code.input.addEventListener("input", () => sale.choose({ code: this.#code.input.value }));
    this.#another.addEventListener("click", () => {
      sale.wantAnother();
      this.#buy.focus();
    });
  }

  /** @param {Scene} scene */
  draw(scene) {
    const { sale, words, now } = scene;
    const product = sale.product;
    const phase = product ? phaseOf(product, now) : sale.isMissing ? "missing" : "loading";
    const state = sale.isLive ? phase : "not_live";
    setText(this.#state, words[`state_${state}`]);
    this.#state.part.value = `state ${state}`;
    const next = product && phase !== "closed" && nextMilestone(product, now);
    setText(this.#countdown, next ? words[`until_${next.name}`](Math.ceil(next.inMs / 1000)) : "");
    showText(this.#outage, !sale.isLive && words.not_live);
    this.#form.hidden = !product;
    if (!product) return;

    this.#drawVariants(scene, product);
    this.#drawFields(scene);
    this.#drawButtons(scene, product);
    const [note, tone] = noteOn(scene, product);
    setText(this.#note, note);
    this.#note.part.value = `note ${tone}`;
  }

  /** @param {string} id */
  #makeVariant(id) {
    const [input, name, left] = [make("input", { type: "radio", name: "variant" }), make("bdi"), make("small")];
    input.addEventListener("input", () => this.#sale.choose({ variant: id }));
    return { element: make("label", { part: "variant" }, input, name, left), input, name, left };
  }

  /**
   * @param {Scene} scene
   * @param {Product} product
   */
  #drawVariants({ sale, words, now }, { variants = [] }) {
    this.#variantGroup.hidden = variants.length === 0;
    setText(this.#legend, words.variants);
    for (const [place, row] of this.#variants.of(variants.map(({ id }) => id)).entries()) {
      const variant = variants[place];
      const obstacle = variantObstacle(variant, now);
      row.input.checked = variant.id === sale.choice.variant;
      row.element.part.toggle("chosen", row.input.checked);
      row.element.part.toggle("unavailable", obstacle !== null || variant.available === 0);
      setText(row.name, words.variant(variant.id));
      setText(row.left, obstacle ? words[`left_${obstacle}`] : words.left(variant.available));
    }
  }

  /** @param {Scene} scene */
  #drawFields({ sale, words, maxQuantity }) {
    // A choice that could change while its purchase is in doubt would show one size and buy another.
    this.#choices.disabled = sale.purchase !== null;
    const [quantity, code] = [this.#quantity, this.#code];
    quantity.element.hidden = maxQuantity === 1;
    setText(quantity.label, words.quantity);
    if (quantity.input.length !== maxQuantity) {
      quantity.input.replaceChildren(...Array.from({ length: maxQuantity }, (_, place) => new Option(`${place + 1}`)));
    }
    setValue(quantity.input, `${sale.choice.quantity}`);
    // The field keeps its room at the opening, the very moment when Buy must not move.
    if (sale.asksForCode) code.element.hidden = false;
    code.element.classList.toggle("idle", !sale.asksForCode);
    setText(code.label, words.code);
    setValue(code.input, sale.choice.code);
    this.#choices.hidden = this.#variantGroup.hidden && quantity.element.hidden && code.element.hidden;
  }

  /**
   * @param {Scene} scene
   * @param {Product} product
   */
  #drawButtons({ sale, words, signInUrl }, { line }) {
    const offersSignIn = sale.isSignedOut && signInUrl !== null;
    showText(this.#signIn, offersSignIn && words.sign_in);
    this.#signIn.href = signInUrl ?? "";
    const [before, after] = line ? [words.enter, words.entered] : [words.buy, words.ordered];
    showText(this.#buy, !offersSignIn && (sale.hasOrdered ? after : before));
    const isInviting = !sale.obstacle && !sale.hasOrdered && !sale.purchase && !sale.isSignedOut && sale.isLive;
    this.#buy.part.toggle("inviting", isInviting);
    // A disabled button would lose the keyboard's focus.
    this.#buy.ariaDisabled = `${sale.hasOrdered}`;
    const offersAnother = sale.hasOrdered && !sale.obstacle && !sale.purchase;
    showText(this.#another, offersAnother && (line ? words.enter_again : words.buy_another));
  }
}

/**
 * @template {HTMLInputElement | HTMLSelectElement} Input
 * @param {Input} input
 */
function makeField(input) {
  const label = make("span", { part: "label" });
  return { element: make("label", { class: "field", hidden: "" }, label, input), label, input };
}

/**
 * Setting an equal value would move the caret, and close an open list.
 * @param {HTMLInputElement | HTMLSelectElement} input
 * @param {string} value
 */
function setValue(input, value) {
  if (input.value !== value) input.value = value;
}

/**
 * @param {Scene} scene
 * @param {Product} product
 * @returns {[string, "plain" | "unsure" | "refused"]}
 */
function noteOn(scene, product) {
  const { sale, words, now, signInUrl } = scene;
  const { purchase, refusal, obstacle } = sale;
  if (purchase?.isInDoubt) {
    const { variant, quantity } = purchase.choice;
    const items = describeItems({ quantity, items: variant ? [{ variant, quantity }] : undefined }, words);
    return [words.in_doubt(items), "unsure"];
  }
  if (purchase) return [words.sending, "plain"];
  if (refusal === "unanswered") return [words.unanswered, "unsure"];
  if (refusal) return [words.refused(explain(refusal, scene, product)), "refused"];
  if (sale.hasOrdered) return ["", "plain"];
  if (obstacle) return [explain(obstacle, scene, product), "plain"];
  if (sale.isSignedOut && signInUrl === null) return [words.why_unauthorized, "plain"];
  if (phaseOf(product, now) === "entries_open") return [words.before_the_draw, "plain"];
  return [availableOf(product, chosenVariant(product, sale.choice)) === 0 ? words.none_free : "", "plain"];
}

/**
 * @param {string} cause
 * @param {Scene} scene
 * @param {Product} product
 * @returns {string}
 */
function explain(cause, { sale, words, now }, product) {
  if (cause === "sold_out" && mayComeBack(product, chosenVariant(product, sale.choice))) return words.may_come_back;
  if (cause === "not_open" && phaseOf(product, now) === "presale") return words.presale_only;
  return /** @type {Record<string, any>} */ (words)[`why_${cause}`] ?? words.why_other;
}
