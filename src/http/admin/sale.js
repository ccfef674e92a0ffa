// @ts-check
// One sale: its heading and its tabs, around the tab that the address names.
import { addressOf } from "./address.js";
import { get, path } from "./api.js";
import { element, redraw } from "./dom.js";
import { explain } from "./explain.js";
import { counted, moment, spanBetween } from "./format.js";
import { haltNotice } from "./halt.js";
import { liveTab } from "./live.js";
import { orderSearch } from "./orders.js";
import { overviewTab } from "./overview.js";
import { button, emptyState, heading, link, loading, name, notice, stateBadge } from "./parts.js";
import { reportTab } from "./report.js";
import { pauseOrResume } from "./sale-actions.js";
import { may } from "./session.js";
import { settingsTab } from "./settings.js";
import { Watch } from "./watch.js";

/** @typedef {import("./shapes.js").Product} Product */
/** @typedef {{content: import("./dom.js").Child, update?: (product: Product, isLive: boolean) => void}} Tab */
/** @typedef {(visit: import("./main.js").Visit, id: string) => Tab} TabMaker */

const REFRESH_MS = 1_000;
/** A sale that is deleted and made again at once, as the demo's is, stays on show in between. */
const ABSENCE_MS = 4_000;

/** @type {{address: string, label: string, make: TabMaker, scope?: "products"}[]} */
const TABS = [
  { address: "", label: "Overview", make: overviewTab },
  { address: "orders", label: "Orders", make: (visit, id) => ({ content: orderSearch(visit, id) }) },
  { address: "report", label: "Report", make: reportTab },
  { address: "live", label: "Live", make: liveTab },
  { address: "settings", label: "Settings", make: settingsTab, scope: "products" },
];

/** @type {(visit: import("./main.js").Visit, id: string, address?: string) => import("./main.js").View} */
export function saleView(visit, id, address = "") {
  const offered = TABS.filter(({ scope }) => !scope || may(scope));
  const chosen = offered.find((it) => it.address === address) ?? offered[0];
  const links = offered.map((it) =>
    element("a", { href: addressOf.sale(id, it.address), "aria-current": it === chosen && "page" }, it.label),
  );
  const tab = chosen.make(visit, id);
  const [top, notices] = [element("div", headingOf(id)), element("div.stack")];
  const body = element("div.stack", element("nav.tabs", { "aria-label": "This sale" }, links), tab.content);

  const draw = (/** @type {Watch<Product>} */ { value: product, problem, readAt, warning }) => {
    const isAbsent = problem?.code === "product_not_found";
    body.hidden = isAbsent && (!product || performance.now() - readAt > ABSENCE_MS);
    body.classList.toggle("stale", warning !== null && !isAbsent);
    redraw(top, headingOf(id, body.hidden ? undefined : product));
    if (problem && body.hidden) return redraw(notices, emptyState("Not found", explain(problem)));
    redraw(notices, isAbsent ? null : (warning ?? (!product && loading())), product && faultsOf(product));
    if (product) tab.update?.(product, warning === null);
  };
  new Watch(visit.signal, REFRESH_MS, () => get(path`products/${id}?partial=true`), draw);
  return { title: `${id} · ${chosen.label}`, content: [top, notices, body] };
}

/** @type {(id: string, product?: Product) => Node} */
function headingOf(id, product) {
  const canPause = product && may("products") && !["closed", "halted"].includes(product.state);
  return heading(name(id), {
    back: link(addressOf.sales(), "Sales"),
    status: product && stateBadge(product.state),
    about: product && nextEventOf(product),
    actions: canPause && button(product.paused ? "Resume" : "Pause", () => pauseOrResume(product)),
  });
}

/**
 * By the service's clock, which the window goes by.
 * @param {Product} product
 */
function nextEventOf({ state, paused, opens_at, closes_at, server_time }) {
  if (state === "scheduled" && opens_at) {
    return `Opens in ${spanBetween(server_time, opens_at)}, on ${moment(opens_at)}${paused ? ", but is paused" : ""}`;
  }
  if (!closes_at) return "No closing time";
  if (Date.parse(closes_at) <= Date.parse(server_time)) return `Closed on ${moment(closes_at)}`;
  return `Closes in ${spanBetween(server_time, closes_at)}, on ${moment(closes_at)}`;
}

/** @param {Product} product */
function faultsOf({ id, state, lost_segments }) {
  if (state === "halted") return haltNotice(id);
  if (!lost_segments) return null;
  const cause = `${counted(lost_segments.length, "segment")} of this sale cannot be read, so the counts are too low.`;
  return notice("warning", "Some stock is out of reach.", cause);
}
