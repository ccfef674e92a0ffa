// @ts-check

/** @typedef {[metric: string, threshold: string, claim: string]} Check */

/** @type {(checks: Check[]) => Record<string, string[]>} */
export const thresholds = (checks) => Object.fromEntries(checks.map(([metric, threshold]) => [metric, [threshold]]));

/** @type {(summary: any, metric: string, statistic?: string) => number} */
export const figure = (summary, metric, statistic = "count") => summary.metrics[metric]?.values[statistic] ?? 0;

/**
 * What k6 prints at the end: a table, and whether each check held.
 * @param {any} summary
 * @param {(string | number)[][]} rows
 * @param {Check[]} checks
 */
export function report(summary, rows, checks) {
  // After a failed setup nothing was checked, and k6 has already said why.
  if (!summary.setup_data) return {};
  const table = rows.map(
    ([name, ...cells]) => `${name}`.padEnd(20) + cells.map((cell) => `${cell}`.padStart(14)).join(""),
  );
  const verdicts = checks.map(([metric, threshold, claim]) =>
    summary.metrics[metric]?.thresholds[threshold].ok === false
      ? `FAILED  ${claim} (${metric} is ${figure(summary, metric)})`
      : `ok      ${claim}`,
  );
  return { stdout: `\n${[...table, "", ...verdicts].join("\n")}\n\n` };
}
