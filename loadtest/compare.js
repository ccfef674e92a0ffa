// @ts-check
// The single lock, and then segments, under the same number of buyers. See docs/load-testing.md.
import exec from "k6/execution";
import { Counter, Trend } from "k6/metrics";
import { bookChecks, closeBooks, countOrder } from "./lib/books.js";
import { buy, createProduct } from "./lib/service.js";
import { wholeNumber } from "./lib/settings.js";
import { figure, report, thresholds } from "./lib/verdict.js";

const DURATION = wholeNumber("DURATION") ?? 10;
const CONNECTIONS = wholeNumber("CONNECTIONS") ?? 256;
/** More than any machine sells in a run, so that every purchase takes a lock. */
const STOCK = 1_000_000_000;
/** Lets the first arm's queue drain. */
const GAP_SECONDS = 2;

const SETTINGS = {
  single: { segments: 1, batch: 1 },
  segmented: { segments: wholeNumber("SEGMENTS"), batch: wholeNumber("BATCH") },
};
const ARMS = Object.keys(SETTINGS);

const failures = new Counter("failed_purchases");
/** Leaves out the queue that drains after the end, which would flatter the slower arm. */
const timelyOrders = Object.fromEntries(ARMS.map((arm) => [arm, new Counter(`${arm}_timely_orders`)]));
const latencies = Object.fromEntries(ARMS.map((arm) => [arm, new Trend(`${arm}_latency`, true)]));

/** @type {import("./lib/verdict.js").Check[]} */
const CHECKS = [...ARMS.flatMap(bookChecks), ["failed_purchases", "count==0", "every buyer got an order"]];

export const options = {
  // Each buyer waits for an answer before the next comes, so the service sets the pace.
  scenarios: Object.fromEntries(
    ARMS.map((arm, turn) => [
      arm,
      {
        executor: "constant-vus",
        vus: CONNECTIONS,
        duration: `${DURATION}s`,
        startTime: `${turn * (DURATION + GAP_SECONDS)}s`,
      },
    ]),
  ),
  thresholds: thresholds(CHECKS),
  summaryTrendStats: ["med", "p(99)"],
  teardownTimeout: "5m",
};

export function setup() {
  const create = ([arm, settings]) => [arm, createProduct(`compare-${arm}`, { stock: STOCK, ...settings })];
  return Object.fromEntries(Object.entries(SETTINGS).map(create));
}

/** @param {Record<string, {id: string}>} products */
export default function (products) {
  const arm = exec.scenario.name;
  const answer = buy(products[arm].id, `buyer-${exec.scenario.iterationInTest}`);
  latencies[arm].add(answer.milliseconds);
  if (!answer.orderId) return failures.add(1, { outcome: answer.outcome });
  countOrder(arm);
  if (exec.scenario.progress < 1) timelyOrders[arm].add(1);
}

/** @param {Record<string, {id: string, stock: number}>} products */
export function teardown(products) {
  for (const arm of ARMS) closeBooks(arm, products[arm]);
}

/** @param {any} summary */
export function handleSummary(summary) {
  /** @type {(name: string, cell: (arm: string) => string | number) => (string | number)[]} */
  const row = (name, cell) => [name, ...ARMS.map(cell)];
  /** @type {(arm: string) => number} */
  const rate = (arm) => figure(summary, `${arm}_timely_orders`) / DURATION;
  const rows = [
    row("", (arm) => arm),
    row("segments", (arm) => summary.setup_data?.[arm].segments),
    row("batch", (arm) => summary.setup_data?.[arm].batch),
    row("orders", (arm) => figure(summary, `orders{arm:${arm}}`)),
    row("orders a second", (arm) => Math.round(rate(arm))),
    row("ratio", (arm) => (rate(arm) / rate("single")).toFixed(1)),
    row("p50 ms", (arm) => figure(summary, `${arm}_latency`, "med").toFixed(1)),
    row("p99 ms", (arm) => figure(summary, `${arm}_latency`, "p(99)").toFixed(1)),
  ];
  return report(summary, rows, CHECKS);
}
