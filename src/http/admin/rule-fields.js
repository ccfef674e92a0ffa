// @ts-check
// The fields for a sale's rules, which creating it and changing it have in common.
import { element } from "./dom.js";
import {
  checkbox,
  durationField,
  fieldGroup,
  fieldRow,
  linesField,
  numberField,
  textField,
  timeField,
} from "./fields.js";
import { timeZone } from "./format.js";

/** @typedef {import("./shapes.js").Product} Product */

export const LONGEST_HOLD_SECONDS = 30 * 86_400;
const USUAL_LINE = { entries_per_user: 1, capacity: 1_000_000 };

/**
 * @param {Partial<Product>} present Empty for a new sale. A line cannot be added or removed later.
 * @returns {import("./dom.js").Child}
 */
export function ruleFields(present) {
  const isNew = present.id === undefined;
  const lineFields = element("div.stack", { hidden: !present.line }, lineFieldsOf(present.line));
  const earlyOpening = timeField("priority_opens_at", "Presale opens", {
    value: present.priority_opens_at,
    hint: "From when buyers with a code may order, before everyone else.",
  });
  earlyOpening.hidden = Boolean(present.line);
  const lineSwitch = checkbox("has_line", "Buyers wait in a line", {
    hint: "Those who enter before the opening are put in order by a draw, so a fast bot gains nothing.",
    onchange: (/** @type {any} */ { target }) => {
      [lineFields.hidden, earlyOpening.hidden] = [!target.checked, target.checked];
    },
  });
  return [
    section("When", `Times are in your time zone, ${timeZone}.`, windowFieldsOf(present)),
    section("Buying", "What one account may have, and how long it has to pay.", buyingFieldsOf(present)),
    (isNew || present.line) &&
      section("Line", "Without one, the fastest buyer wins.", [isNew && lineSwitch, lineFields]),
    section("Presale", "Buyers with a code go early, or stand first in the line.", [
      linesField("priority_codes", "Presale codes", {
        value: present.priority_codes?.join("\n"),
        rows: 3,
        hint: "One on each line, of 6 to 64 characters. Letter case does not matter.",
      }),
      earlyOpening,
      textField("priority_claim", "Priority claim", {
        value: present.priority_claim,
        hint: "Only if your shop's sign-in marks members: the value that gives them priority in this sale.",
      }),
    ]),
  ];
}

/** @type {(title: string, about: string, fields: import("./dom.js").Child) => HTMLElement} */
export const section = (title, about, fields) =>
  element(
    "section.card.form-section",
    element("div", element("h2", title), element("p.faint", about)),
    element("div.stack", fields),
  );

/** @param {Partial<Product>} present */
const windowFieldsOf = ({ opens_at, closes_at }) =>
  fieldRow(
    timeField("opens_at", "Opens", { value: opens_at, hint: "Empty means at once." }),
    timeField("closes_at", "Closes", { value: closes_at, hint: "Empty means never." }),
  );

/** @param {Partial<Product>} present */
const buyingFieldsOf = ({ limit_per_user, hold_seconds, amendable }) => [
  fieldRow(
    numberField("limit_per_user", "Limit per account", {
      value: limit_per_user,
      hint: "Units of all variants together. Empty means no limit.",
    }),
    durationField("hold_seconds", "Time to pay", {
      value: hold_seconds,
      hint: "Unpaid units then go back on sale. Empty confirms each order at once.",
    }),
  ),
  checkbox("amendable", "Buyers may change a held order", { value: amendable, hint: "To swap a size, for example." }),
];

/** @param {Partial<import("./shapes.js").Line>} line */
const lineFieldsOf = (line = USUAL_LINE) =>
  fieldGroup(
    "line",
    "Entries",
    fieldRow(
      timeField("line.entries_from", "Entries open", { value: line.entries_from, hint: "Empty means at once." }),
      timeField("line.entries_until", "Entries close", {
        value: line.entries_until,
        hint: "Empty means with the sale.",
      }),
    ),
    fieldRow(
      numberField("line.entries_per_user", "Entries per account", { value: line.entries_per_user }),
      numberField("line.per_second", "Served per second", { value: line.per_second, placeholder: "No limit" }),
      numberField("line.capacity", "Room in line", { value: line.capacity }),
    ),
  );

/** @type {(read: import("./form-reader.js").FormReader, present: Partial<Product>) => Record<string, any>} */
export function readRules(read, present) {
  const hasLine = Boolean(present.line) || read.isChecked("has_line");
  const codes = read.lines("priority_codes");
  const line = () => ({
    entries_from: read.time("line.entries_from", present.line?.entries_from),
    entries_until: read.time("line.entries_until", present.line?.entries_until),
    entries_per_user: read.whole("line.entries_per_user", { most: 10 }) ?? USUAL_LINE.entries_per_user,
    per_second: read.whole("line.per_second", { most: 1e6 }),
    capacity: read.whole("line.capacity", { most: 1e9 }) ?? USUAL_LINE.capacity,
  });
  return {
    opens_at: read.time("opens_at", present.opens_at),
    closes_at: read.time("closes_at", present.closes_at),
    limit_per_user: read.whole("limit_per_user"),
    hold_seconds: read.duration("hold_seconds", { most: LONGEST_HOLD_SECONDS }),
    amendable: read.isChecked("amendable"),
    priority_codes: codes.length > 0 ? codes : null,
    priority_claim: read.text("priority_claim"),
    ...(hasLine ? { line: line() } : { priority_opens_at: read.time("priority_opens_at", present.priority_opens_at) }),
  };
}

/**
 * Only these are sent, so that saving does not undo what a colleague has changed in another field.
 * @type {(present: Record<string, any>, wanted: Record<string, any>) => Record<string, any>}
 */
export function changedFields(present, wanted) {
  // The API leaves out what is false or null.
  const differs = (/** @type {[string, any]} */ [key, value]) =>
    JSON.stringify(value || null) !== JSON.stringify(present[key] || null);
  return Object.fromEntries(Object.entries(wanted).filter(differs));
}
