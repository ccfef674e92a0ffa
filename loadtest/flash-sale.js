// @ts-check
// A spike of distinct buyers on scarce stock. See docs/load-testing.md.
import exec from "k6/execution";
import { Counter, Trend } from "k6/metrics";
import { bookChecks, closeBooks, countOrder } from "./lib/books.js";
import { buy, createProduct } from "./lib/service.js";
import { wholeNumber } from "./lib/settings.js";
import { figure, report, thresholds } from "./lib/verdict.js";

const PEAK_RATE = wholeNumber("RATE") ?? 500;
const [RISE, PEAK, FALL] = [5, 8, 2];
const BUYERS = PEAK_RATE * (RISE / 2 + PEAK + FALL / 2);
const STOCK = wholeNumber("STOCK") ?? Math.ceil(BUYERS / 3);
if (STOCK > BUYERS / 2) throw new Error(`STOCK must be scarce: at most ${Math.floor(BUYERS / 2)} at this RATE`);
/** One buyer in this many sends the purchase twice, as after a lost answer. */
const RETRY_EVERY = 5;

const refused = new Counter("told_sold_out");
const replays = new Counter("replays");
const wrongReplays = new Counter("wrong_replays");
const failures = new Counter("failed_purchases");
const unitsLeft = new Counter("units_left");
const latency = new Trend("purchase_latency", true);

/** @type {import("./lib/verdict.js").Check[]} */
const CHECKS = [
  ...bookChecks("sale"),
  ["units_left", "count==0", "the sale stopped at exactly zero"],
  ["wrong_replays", "count==0", "every retry got its first answer back"],
  ["failed_purchases", "count==0", 'every buyer got an order or "sold out"'],
  ["dropped_iterations", `count<=${Math.floor(BUYERS / 20)}`, "k6 sent at least 95% of the buyers on time"],
];

export const options = {
  scenarios: {
    spike: {
      executor: "ramping-arrival-rate",
      startRate: 0,
      stages: [
        { target: PEAK_RATE, duration: `${RISE}s` },
        { target: PEAK_RATE, duration: `${PEAK}s` },
        { target: 0, duration: `${FALL}s` },
      ],
      // Enough to keep the pace through a stall of a second.
      preAllocatedVUs: Math.min(PEAK_RATE, 2000),
    },
  },
  thresholds: thresholds(CHECKS),
  summaryTrendStats: ["med", "p(99)"],
};

export function setup() {
  const product = createProduct("sale", { stock: STOCK, segments: wholeNumber("SEGMENTS"), limit_per_user: 1 });
  console.log(`product ${product.id}: ${STOCK} units in ${product.segments} segments`);
  return product;
}

/** @param {{id: string}} product */
export default function (product) {
  const buyer = exec.scenario.iterationInTest;
  const answer = buy(product.id, `buyer-${buyer}`);
  latency.add(answer.milliseconds);
  if (answer.orderId) countOrder("sale");
  else if (answer.outcome === "sold_out") refused.add(1);
  else return failures.add(1, { outcome: answer.outcome });

  if (buyer % RETRY_EVERY === 0) {
    const again = buy(product.id, `buyer-${buyer}`);
    replays.add(again.outcome === "replayed" ? 1 : 0);
    wrongReplays.add(again.orderId === answer.orderId && again.outcome !== "created" ? 0 : 1);
  }
}

/** @param {{id: string, stock: number}} created */
export function teardown(created) {
  const { available } = closeBooks("sale", created);
  unitsLeft.add(available);
}

/** @param {any} summary */
export function handleSummary(summary) {
  const rows = [
    ["stock", STOCK],
    ["buyers", figure(summary, "iterations")],
    ["orders", figure(summary, "orders")],
    ["told sold out", figure(summary, "told_sold_out")],
    ["retries replayed", figure(summary, "replays")],
    ["p50 ms", figure(summary, "purchase_latency", "med").toFixed(1)],
    ["p99 ms", figure(summary, "purchase_latency", "p(99)").toFixed(1)],
  ];
  return report(summary, rows, CHECKS);
}
