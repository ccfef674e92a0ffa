// @ts-check
// Calls the service's public API with the staff's token.
import { token } from "./session.js";

/** A block that cancels orders takes longer than the service's request timeout. */
const PATIENCE_MS = 30_000;
/** For a report, an audit or an export, which read every order of a sale. */
export const LONG_PATIENCE_MS = 600_000;

/** An error of the API. Anything else, such as silence or a proxy's error page, has the code `no_answer`. */
export class Problem extends Error {
  /** @param {{code: string, status?: number, detail?: string, variant?: string, pool?: string}} body */
  constructor({ code, status = 0, detail = "", variant, pool }) {
    super(detail);
    this.code = code;
    this.status = status;
    this.variant = variant;
    this.pool = pool;
  }
}

/**
 * A tag for template strings, which escapes each value as one part of a path.
 * @param {TemplateStringsArray} parts
 * @param {...string} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/**
 * Leaves out the parameters that are empty.
 * @param {string} address
 * @param {Record<string, unknown>} parameters
 */
export function withQuery(address, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  const query = given.map(([name, value]) => path`${name}=${String(value)}`).join("&");
  return query ? `${address}?${query}` : address;
}

/** @type {(address: string, patience?: number) => Promise<any>} */
export const get = (address, patience) => call("GET", address, { patience });

/**
 * Gives the answer's JSON, or a `Blob` if the answer is a file. Throws a `Problem`.
 * @param {string} method
 * @param {string} address Relative to the service.
 * @param {{body?: object, patience?: number}} [options] A body that is no `Blob` is sent as JSON.
 * @returns {Promise<any>}
 */
export async function call(method, address, { body, patience = PATIENCE_MS } = {}) {
  const problem = { code: "no_answer" };
  try {
    const response = await fetch(address, {
      method,
      body: body instanceof Blob ? body : JSON.stringify(body),
      headers: { Authorization: `Bearer ${token.get()}` },
      cache: "no-store",
      signal: AbortSignal.timeout(patience),
    });
    const type = response.headers.get("Content-Type") ?? "";
    if (response.status === 204) return null;
    if (response.ok) return await (type.startsWith("text/csv") ? response.blob() : response.json());
    if (type === "application/problem+json") Object.assign(problem, await response.json());
  } catch {
    // The connection failed, or the answer was cut off or came too late. All of those are `no_answer`.
  }
  if (problem.code === "unauthorized") dispatchEvent(new Event("token-refused"));
  throw new Problem(problem);
}
