// @ts-check
// Sends each change until the service has said what became of it.
//
// A change is stored in the tab before it is sent, and every request is one that counts once however often it
// arrives. So after a lost answer or a reload the very same request is sent again, and a restock keeps its key.
import { call, Problem } from "./api.js";

/**
 * @typedef {{method: string, address: string, body?: object}} Request
 *
 * @typedef {object} Change
 * @property {string} subject What it changes. A subject takes no new change while one is unsettled.
 * @property {string} label Such as "Add 50 units to sneaker".
 * @property {string} done What to say once it is done.
 * @property {Request[]} requests Those that have no answer yet.
 *
 * @typedef {Change & {total: number, heardAt: number, doubtedAt?: number, isStalled?: boolean}} Unsettled
 */

const STORAGE_KEY = "seckill-staff-changes";
const RETRY_MS = 1_000;
/** Past this a person must ask again, since a late repeat could undo what a colleague has done meanwhile. */
const PERSISTENCE_MS = 60_000;
/** A request whose answer was lost may run for this long: the service's usual timeout, and a second. */
const LIFETIME_MS = 3_000;
/** Browsers open six connections to a host, and the views need one to read. */
const AT_ONCE = 5;

/** @type {Unsettled[]} */
export const unsettled = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]");

/** @type {Set<Unsettled>} */
const running = new Set();

/** `crypto.randomUUID` would need HTTPS, which an inside address may lack. */
export const newIdempotencyKey = () => `staff-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

/**
 * Throws a `Problem` if the service refuses the change. Its code is `stalled` if nobody knows.
 * @param {Change} change
 */
export async function send(change) {
  const earlier = unsettled.find(({ subject }) => subject === change.subject);
  if (earlier) {
    throw new Problem({ code: "unsettled", detail: `“${earlier.label}” has no answer yet, and must settle first` });
  }
  const stored = { ...change, total: change.requests.length, heardAt: Date.now() };
  unsettled.push(stored);
  await settle(stored);
}

/** Those that a reload cut short, or that have stalled. */
export const abandoned = () => unsettled.filter((change) => !running.has(change));

/**
 * @param {Unsettled} change
 * @param {boolean} isAskedFor False if no person asked, and then an old change only stalls.
 */
export function resume(change, isAskedFor) {
  change.doubtedAt = Date.now();
  if (isAskedFor) change.heardAt = Date.now();
  return settle(change);
}

/** @param {Unsettled} change */
export function forget(change) {
  unsettled.splice(unsettled.indexOf(change), 1);
  store();
}

/** @param {Unsettled} change */
async function settle(change) {
  running.add(change);
  change.isStalled = false;
  store();
  const queue = [...change.requests];
  /** @type {Problem[]} */
  const problems = [];
  const work = async () => {
    while (queue.length > 0 && problems.length === 0) {
      await deliver(change, /** @type {Request} */ (queue.shift())).catch((problem) => problems.push(problem));
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  running.delete(change);
  const stall = problems.find(({ code }) => code === "stalled");
  change.isStalled = stall !== undefined;
  if (stall) store();
  else forget(change);
  // A refusal too means that the view is behind.
  dispatchEvent(new Event("written"));
  if (problems.length === 0) return;
  const doneCount = change.total - change.requests.length;
  if (stall || doneCount === 0) throw stall ?? problems[0];
  const detail = `only ${doneCount} of ${change.total} are done, because ${problems[0].message}`;
  throw new Problem({ code: "partly_done", detail });
}

/** @type {(change: Unsettled, request: Request) => Promise<void>} */
async function deliver(change, request) {
  const stalled = new Problem({ code: "stalled", detail: "there is still no answer, so it may or may not be done" });
  for (;;) {
    if (Date.now() - change.heardAt > PERSISTENCE_MS) throw stalled;
    const sentAt = Date.now();
    const problem = await call(request.method, request.address, { body: request.body }).then(
      () => null,
      (/** @type {Problem} */ failure) => failure,
    );
    if (!problem || (request.method === "DELETE" && /._not_found$/.test(problem.code))) break;
    const isDoubted = change.doubtedAt !== undefined;
    if (["no_answer", "outcome_unknown"].includes(problem.code)) change.doubtedAt = Date.now();
    // These refuse only the repeat, and say nothing of the request whose answer was lost.
    else if ([401, 403].includes(problem.status)) throw isDoubted ? stalled : problem;
    else if ([429, 503].includes(problem.status)) {
      if (!isDoubted && change.total === 1) throw problem;
    } else if (sentAt - (change.doubtedAt ?? 0) > LIFETIME_MS) throw problem;
    store();
    await new Promise((wake) => setTimeout(wake, RETRY_MS));
  }
  change.requests = change.requests.filter((other) => other !== request);
  change.heardAt = Date.now();
  store();
}

function store() {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(unsettled));
  dispatchEvent(new Event("unsettled"));
}
