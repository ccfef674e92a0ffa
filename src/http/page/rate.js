// @ts-check
import { byId, inFull, setText } from "./dom.js";

/** @typedef {import("./api.js").Product} Product */

const SHOWN_MS = 30_000;
const AVERAGED_MS = 1_000;
/** In the chart's units, of 100: the peak touches the top grid line. */
const PEAK_HEIGHT = 95;

/** @type {{at: number, taken: number, rate: number}[]} */
let samples = [];

export function forgetRate() {
  samples = [];
}

/**
 * Counted from the product's books, since `/metrics` knows of one instance only.
 * @param {Product} product
 */
export function showRate(product) {
  const [at, taken] = [performance.now(), product.held + product.sold];
  const earlier = samples.findLast((sample) => at - sample.at >= AVERAGED_MS) ?? samples[0];
  const rate = earlier ? (1000 * Math.max(0, taken - earlier.taken)) / Math.max(at - earlier.at, AVERAGED_MS) : 0;
  samples = [...samples.filter((sample) => at - sample.at <= SHOWN_MS), { at, taken, rate }];

  const peak = Math.max(...samples.map((sample) => sample.rate));
  const points = samples.map((sample) => [
    100 - (100 * (at - sample.at)) / SHOWN_MS,
    100 - (PEAK_HEIGHT * sample.rate) / Math.max(peak, 1),
  ]);
  setText(byId("rate"), inFull(rate));
  setText(byId("peak"), `peak ${inFull(peak)}`);
  setText(byId("rate-span"), `${SHOWN_MS / 1000} s ago`);
  byId("rate-line").setAttribute("points", points.join(" "));
  byId("rate-area").setAttribute("points", [[points[0][0], 100], ...points, [100, 100]].join(" "));
}
