// @ts-check
// What a product's last reading means at a given time. These functions only advise: the service judges a purchase.

/** @typedef {import("./client.js").Order} Order */
/** @typedef {import("./client.js").Product} Product */
/** @typedef {import("./client.js").Variant} Variant */
/** @typedef {import("./purchase.js").Choice} Choice */
/** @typedef {"halted" | "closed" | "entries_ended" | "entries_not_open" | "not_open" | "paused"} ShutPhase */
/** @typedef {ShutPhase | "presale" | "entries_open" | "open" | "sold_out"} Phase */
/** @typedef {(typeof OBSTACLES)[number]} Obstacle */

/** The causes of a refusal that a reading shows, so that a later reading shows when they are gone. */
export const OBSTACLES = /** @type {const} */ ([
  "halted",
  "closed",
  "entries_ended",
  "entries_not_open",
  "not_open",
  "paused",
  "variant_closed",
  "variant_not_open",
  "variant_paused",
  "limit_reached",
  "already_entered",
  "line_full",
  "sold_out",
  "not_enough_stock",
]);

/** @type {(time: string | null | undefined, now: number) => boolean} */
const hasCome = (time, now) => Date.parse(time ?? "") <= now;
/** @type {(time: string | null | undefined, now: number) => boolean} */
const isAhead = (time, now) => Date.parse(time ?? "") > now;

/** @type {(order: Order) => boolean} */
export const stands = ({ status }) => ["waiting", "held", "confirmed"].includes(status);

/** @type {(product: Product, choice: Choice) => Variant | undefined} */
export const chosenVariant = ({ variants }, choice) => variants?.find(({ id }) => id === choice.variant);

/**
 * The product's state as a buyer meets it. It moves on with the clock, and does not wait for the next reading.
 * @param {Product} product
 * @param {number} now
 * @returns {Phase}
 */
export function phaseOf(product, now) {
  const { state, line } = product;
  const isEarly = state === "scheduled" && isAhead(product.opens_at, now);
  if (state === "halted") return "halted";
  if (state === "closed" || hasCome(product.closes_at, now)) return "closed";
  if (hasCome(line?.entries_until, now)) return "entries_ended";
  if (isAhead(line?.entries_from, now)) return "entries_not_open";
  if (isEarly && !line && !hasCome(product.priority_opens_at, now)) return "not_open";
  if (product.paused) return "paused";
  if (isEarly) return line ? "entries_open" : "presale";
  return state === "sold_out" || product.available === 0 ? "sold_out" : "open";
}

/**
 * The next moment that is worth a countdown.
 * @param {Product} product
 * @param {number} now
 */
export function nextMilestone({ line, priority_opens_at, opens_at, closes_at }, now) {
  const milestones = /** @type {const} */ ([
    ["entries_open", line?.entries_from],
    ["entries_close", line?.entries_until],
    ["presale", priority_opens_at],
    [line?.seed_hash ? "draw" : "opens", opens_at],
    ["closes", closes_at],
  ]);
  const coming = milestones.map(([name, time]) => ({ name, inMs: Date.parse(time ?? "") - now }));
  return coming
    .filter(({ inMs }) => inMs > 0)
    .sort((one, other) => one.inMs - other.inMs)
    .at(0);
}

/**
 * What the variant's own rules have against a purchase.
 * @param {Variant} variant
 * @param {number} now
 */
export function variantObstacle(variant, now) {
  if (hasCome(variant.closes_at, now)) return "variant_closed";
  if (isAhead(variant.opens_at, now)) return "variant_not_open";
  return variant.paused ? "variant_paused" : null;
}

/**
 * Why a purchase of this choice would be refused, if it would.
 * @param {Product} product
 * @param {Order[]} orders
 * @param {Choice} choice
 * @param {number} now
 * @returns {Obstacle | null}
 */
export function obstacleTo(product, orders, choice, now) {
  const [phase, variant, line] = [phaseOf(product, now), chosenVariant(product, choice), product.line];
  if (phase === "presale" && !choice.code.trim()) return "not_open";
  if (phase !== "presale" && phase !== "entries_open" && phase !== "open" && phase !== "sold_out") return phase;
  const ofVariant = variant && variantObstacle(variant, now);
  // A line takes entries for a variant that is not on sale yet.
  if (ofVariant && (!line || ofVariant === "variant_closed")) return ofVariant;
  if (passesALimit(product, variant, orders, choice.quantity)) return "limit_reached";
  if (line) {
    if (orders.filter(({ status }) => status === "waiting").length >= line.entries_per_user) return "already_entered";
    return line.waiting >= line.capacity ? "line_full" : null;
  }
  const available = availableOf(product, variant);
  if (available === 0) return "sold_out";
  return available < choice.quantity ? "not_enough_stock" : null;
}

/**
 * A product's own count may include a pool that no variant can use up, so its state has the last word.
 * @type {(product: Product, variant: Variant | undefined) => number}
 */
export const availableOf = (product, variant) =>
  variant?.available ?? (product.state === "sold_out" ? 0 : product.available);

/**
 * Whether unpaid holds could put this variant back on sale, or with no variant, any part of the product.
 * @param {Product} product
 * @param {Variant | undefined} variant
 */
export function mayComeBack(product, variant) {
  if (!variant) return product.held > 0;
  const uses = new Map(Object.entries(variant.uses ?? {}));
  const shortPools = (product.pools ?? []).filter(({ id, available }) => available < (uses.get(id) ?? 0));
  if (shortPools.length === 0) return variant.held > 0;
  return shortPools.every(({ id, available, held }) => available + held >= (uses.get(id) ?? 0));
}

/**
 * @param {Product} product
 * @param {Variant | undefined} variant
 * @param {Order[]} orders
 * @param {number} quantity
 */
function passesALimit(product, variant, orders, quantity) {
  const taken = orders.filter(({ status }) => status === "held" || status === "confirmed");
  const ofVariant = taken.flatMap(({ items }) => items ?? []).filter((item) => item.variant === variant?.id);
  /** @type {(had: {quantity: number}[], limit: number | null | undefined) => boolean} */
  const passes = (had, limit) => had.reduce((sum, one) => sum + one.quantity, quantity) > (limit ?? Infinity);
  return passes(taken, product.limit_per_user) || passes(ofVariant, variant?.limit_per_user);
}
