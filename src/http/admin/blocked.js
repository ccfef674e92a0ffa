// @ts-check
// The accounts that may not buy, and blocking more of them.
import { addressOf } from "./address.js";
import { get, path, withQuery } from "./api.js";
import { confirmChange } from "./dialog.js";
import { checkbox, linesField, textField } from "./fields.js";
import { filteredList } from "./filter-form.js";
import { faultOfId } from "./form-reader.js";
import { counted, moment, number } from "./format.js";
import { pagedList, ROWS_AT_A_TIME } from "./paged-list.js";
import { button, emptyState, heading, link, name, table } from "./parts.js";
import { listed } from "./rules-in-words.js";
import { may } from "./session.js";

/** @typedef {import("./shapes.js").Block} Block */

/** A block takes a second or three, so this many keep a tab busy for some minutes. */
const MOST_AT_ONCE = 1_000;
/** The API cannot filter this list, so a search reads its largest pages. */
const SEARCHED_PAGE = 1_000;

/** @type {(visit: import("./main.js").Visit) => import("./main.js").View} */
export function blockedView(visit) {
  const actions = may("orders") && button("Block accounts", () => blockAccounts([]), { look: "primary" });
  const fields = textField("q", "Account or reason contains", { value: visit.query.q, type: "search" });
  return {
    title: "Blocked accounts",
    content: [
      heading("Blocked accounts", { about: "They cannot order or enter a line, in any sale.", actions }),
      filteredList(visit, { fields, address: addressOf.blocked, list: blockedList }),
    ],
  };
}

/** @type {(filters: Record<string, string>, signal: AbortSignal) => Node} */
function blockedList({ q }, signal) {
  const matches = (/** @type {Block} */ it) =>
    `${it.user_id}\n${it.reason ?? ""}`.toLowerCase().includes(q.toLowerCase());
  return pagedList(signal, {
    async read(after) {
      const { blocked, next } = await get(withQuery("blocked", { after, limit: q ? SEARCHED_PAGE : ROWS_AT_A_TIME }));
      return { rows: blocked.filter(matches), next };
    },
    draw: blockedTable,
    whenEmpty: q
      ? emptyState("No blocked account matches", "Try a shorter text.")
      : emptyState("Nobody is blocked", "Block bots and resellers here, one at a time or from a list."),
  });
}

/** @type {(blocks: Block[]) => Node} */
const blockedTable = (blocks) =>
  table(blocks, [
    { label: "Account", cell: ({ user_id }) => link(addressOf.orders({ q: user_id, by: "account" }), user_id) },
    { label: "Reason", cell: ({ reason }) => name(reason || "–") },
    { label: "Blocked", cell: ({ blocked_at }) => moment(blocked_at) },
    may("orders") && {
      label: "Actions",
      kind: "buttons",
      cell: ({ user_id }) => button("Unblock", () => unblock(user_id), { look: "small", about: user_id }),
    },
  ]);

/** @param {string[]} suggested */
export function blockAccounts(suggested) {
  confirmChange({
    title: "Block accounts",
    verb: "Block",
    isDestructive: true,
    fields: [
      linesField("accounts", "Accounts", {
        value: suggested.join("\n"),
        hint: "One on each line, such as a column from a spreadsheet.",
      }),
      textField("reason", "Reason", { hint: "Optional. Only staff see it." }),
      checkbox("cancel", "Cancel their held and waiting orders", { hint: "Confirmed orders stay." }),
    ],
    plan(read) {
      const accounts = readAccounts(read);
      const body = { reason: read.text("reason") ?? undefined, cancel: read.isChecked("cancel") };
      const who = accounts.length === 1 ? accounts[0] : counted(accounts.length, "account");
      return {
        subject: "blocked accounts",
        label: `Block ${who}`,
        done: `Blocked ${who}${body.cancel ? ", and cancelled their held and waiting orders" : ""}.`,
        effect: [
          `This blocks ${who} in every sale${accounts.length > 1 ? `: ${listed(accounts)}` : ""}. `,
          body.cancel
            ? "Their held and waiting orders are cancelled for good, and the units go back on sale."
            : "Their held orders stay, and an entry in a line is cancelled when its turn comes.",
        ],
        requests: accounts.map((account) => ({ method: "PUT", address: path`blocked/${account}`, body })),
      };
    },
  });
}

/** @param {import("./form-reader.js").FormReader} read */
function readAccounts(read) {
  const accounts = read.lines("accounts");
  const faulty = accounts.find(faultOfId);
  if (accounts.length === 0) read.reject("accounts", "Name at least one account.");
  if (faulty) read.reject("accounts", `“${faulty.slice(0, 40)}”: ${faultOfId(faulty)}`);
  if (accounts.length > MOST_AT_ONCE) read.reject("accounts", `Block at most ${number(MOST_AT_ONCE)} at a time.`);
  return accounts;
}

/** @param {string} account */
function unblock(account) {
  confirmChange({
    title: `Unblock ${account}?`,
    verb: "Unblock",
    plan: () => ({
      subject: "blocked accounts",
      label: `Unblock ${account}`,
      done: `Unblocked ${account}.`,
      effect: "The account can order again at once. Orders that were cancelled stay cancelled.",
      requests: [{ method: "DELETE", address: path`blocked/${account}` }],
    }),
  });
}
