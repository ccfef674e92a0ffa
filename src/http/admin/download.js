// @ts-check
// Downloading a sale's orders. A plain link could not carry the token, so the page fetches the file and saves it.
import { get, LONG_PATIENCE_MS, Problem, path, withQuery } from "./api.js";
import { element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { button, notice } from "./parts.js";

/** The browser needs the file's address only until it has begun to save it. */
const ADDRESS_LIFETIME_MS = 60_000;

/** @param {string} id */
export function downloadButton(id) {
  const status = element("div", { role: "status" });
  let isFetching = false;

  /** @param {boolean} partial Whether to leave out the segments that cannot be read. */
  async function download(partial) {
    if (isFetching) return;
    isFetching = true;
    redraw(status, notice("info", "Fetching the orders…"));
    try {
      const address = withQuery(path`products/${id}/orders`, { format: "csv", columns: "all", partial });
      // An export that is cut off throws here, so half a file is never saved as a whole one.
      const href = URL.createObjectURL(await get(address, LONG_PATIENCE_MS));
      element("a", { href, download: `${id}-orders${partial ? "-incomplete" : ""}.csv` }).click();
      setTimeout(() => URL.revokeObjectURL(href), ADDRESS_LIFETIME_MS);
      redraw(status);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      const rest =
        !partial &&
        element(
          "div.actions",
          button("Download what can be read", () => download(true)),
        );
      redraw(status, notice("bad", "Nothing was downloaded.", explain(error), rest));
    }
    isFetching = false;
  }

  return { status, button: button("Download orders", () => download(false), { look: "primary" }) };
}
