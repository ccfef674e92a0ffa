// @ts-check
// A sale's rules as staff read them: on its overview, and before it is created or changed.
import { counted, moment, number, span } from "./format.js";

/**
 * @param {Partial<import("./shapes.js").Product>} rules A product, or the settings for one.
 * @returns {[string, string][]}
 */
export function describeRules(rules) {
  const { opens_at, closes_at, limit_per_user, hold_seconds, line, priority_codes, priority_opens_at } = rules;
  const rows = [
    ["Opens", opens_at ? moment(opens_at) : "At once"],
    ["Closes", closes_at ? moment(closes_at) : "Never"],
    ["Limit per account", limit_per_user ? counted(limit_per_user, "unit") : "None"],
    ["Time to pay", hold_seconds ? span(hold_seconds) : "None: an order is confirmed at once"],
    hold_seconds && ["Buyers may change a held order", rules.amendable ? "Yes" : "No"],
    ["Who gets the stock", !line ? "The fastest buyers" : opens_at ? "A line, with a draw at the opening" : "A line"],
    line && ["Entries open", line.entries_from ? moment(line.entries_from) : "At once"],
    line && ["Entries close", line.entries_until ? moment(line.entries_until) : "With the sale"],
    line && ["Entries per account", number(line.entries_per_user)],
    line && ["Served per second", line.per_second ? number(line.per_second) : "No limit"],
    line && ["Room in line", counted(line.capacity, "entry", "entries")],
    priority_opens_at && ["Presale opens", moment(priority_opens_at)],
    priority_codes?.length && ["Presale codes", listed(priority_codes)],
    rules.priority_claim && ["Priority claim", rules.priority_claim],
  ];
  return /** @type {[string, string][]} */ (rows.filter(Boolean));
}

/** @param {import("./shapes.js").VariantSettings & import("./shapes.js").Opening} variant */
export function describeVariant({ uses = {}, limit_per_user, opens_at, closes_at }) {
  const notes = [
    ...Object.entries(uses).map(([pool, units]) => `Takes ${number(units)} from ${pool}`),
    limit_per_user && `${number(limit_per_user)} per account`,
    opens_at && `From ${moment(opens_at)}`,
    closes_at && `Until ${moment(closes_at)}`,
  ];
  return notes.filter(Boolean).join(" · ");
}

/** @type {(names: string[], most?: number) => string} */
export const listed = (names, most = 5) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
