// @ts-check
// What a halt means, and its remedy.
import { element } from "./dom.js";
import { notice } from "./parts.js";

/** @type {(text: string) => string} An id may hold anything, and this one will be pasted into a shell. */
function asArgument(text) {
  const quoted = /^[\w.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  return text.startsWith("-") ? `-- ${quoted}` : quoted;
}

/** @type {(id: string) => Node} */
export function haltNotice(id) {
  const restore = (/** @type {string} */ source) =>
    element("pre", `seckill product restore ${source} ${asArgument(id)}`);
  return notice(
    "bad",
    "This sale is halted.",
    "Redis lost some of its data, so it stopped before it could sell a unit twice. Its orders can still be read.",
    element(
      "ol",
      element(
        "li",
        "Restore it from the PostgreSQL sink's table, or from a backup. You can give both:",
        restore('--postgres "$SECKILL_POSTGRES"'),
        restore("--from backup.jsonl"),
      ),
      element(
        "li",
        "If those fall short, add ",
        element("code", "--accept-loss"),
        ". The units of the missing orders are then sold again.",
      ),
      element("li", "The sale comes back paused. Check its stock here, and resume it."),
    ),
  );
}
