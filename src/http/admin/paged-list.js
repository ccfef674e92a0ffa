// @ts-check
// A list that the API gives in pages, of which any may be short or empty.
import { Problem } from "./api.js";
import { element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { button, loading, notice } from "./parts.js";

export const ROWS_AT_A_TIME = 50;

/**
 * Reads pages until it has a screenful of rows or the list ends, and shows the rows as they come. After a write it
 * reads them again. It says that there are none only once it has seen the end.
 * @template Row
 * @param {AbortSignal} signal
 * @param {object} list
 * @param {(after: any) => Promise<{rows: Row[], next?: any}>} list.read
 * @param {(rows: Row[]) => import("./dom.js").Child} list.draw
 * @param {import("./dom.js").Child} list.whenEmpty
 * @param {number} [list.refreshMs] Followed only while one call gives all the rows on show.
 */
export function pagedList(signal, { read, draw, whenEmpty, refreshMs }) {
  const root = element("div.stack");
  const unread = () => ({ rows: /** @type {Row[]} */ ([]), next: undefined, calls: 0, hasEnded: false });
  let [shown, wanted, latest, isReading] = [unread(), ROWS_AT_A_TIME, 0, false];
  /** @type {Problem | null} */
  let problem = null;

  function show() {
    const hasMore = !shown.hasEnded || shown.rows.length > wanted;
    const retry = button("Try again", () => fill(shown.hasEnded ? unread() : shown), { look: "small" });
    root.ariaBusy = String(isReading);
    redraw(
      root,
      problem && notice("warning", "This list may be incomplete or old.", explain(problem), " ", retry),
      shown.rows.length > 0 && draw(shown.rows.slice(0, wanted)),
      shown.rows.length === 0 && shown.hasEnded && element("div", /** @type {Node} */ (whenEmpty).cloneNode(true)),
      hasMore && !problem && element("div.more", isReading ? loading("Looking…") : button("Show more", showMore)),
    );
  }

  function showMore() {
    wanted += ROWS_AT_A_TIME;
    fill(shown);
  }

  /** @param {typeof shown} list One that is not on show replaces that once it is full. */
  async function fill(list) {
    const turn = ++latest;
    const isCurrent = () => turn === latest && !signal.aborted;
    isReading = true;
    try {
      while (!list.hasEnded && list.rows.length < wanted) {
        if (list === shown) show();
        const { rows, next } = await read(list.next);
        if (!isCurrent()) return;
        Object.assign(list, { rows: list.rows.concat(rows), next, calls: list.calls + 1, hasEnded: !next });
      }
      [shown, problem] = [list, null];
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (!isCurrent()) return;
      problem = error;
    }
    isReading = false;
    show();
  }

  addEventListener("written", () => fill(unread()), { signal });
  if (refreshMs) {
    const timer = setInterval(() => !document.hidden && !isReading && shown.calls <= 1 && fill(unread()), refreshMs);
    signal.addEventListener("abort", () => clearInterval(timer));
  }
  fill(shown);
  return root;
}
