// How much work rows of ops hold, by the rules of coverage.

/** @typedef {import("./documents.js").Basis} Basis */
/** @typedef {Omit<import("./documents.js").Op, "device">} Counts */

/** The classes that have FLOPs, and that Tensor Cores are for. */
export const HEAVY_CLASSES = ["matmul", "conv", "attention"];

/** @param {{op: string | null, dtype: string, phase: string}} row */
export function opKey({ op, dtype, phase }) {
  return JSON.stringify([op, dtype, phase]);
}

/** @param {(number | null)[]} amounts */
export function sum(amounts) {
  return amounts.reduce((/** @type {number} */ total, amount) => total + (amount || 0), 0);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 */
export function grouped(rows, key) {
  /** @type {Map<string, Row[]>} */
  const groups = new Map();
  for (const row of rows) {
    const group = groups.get(key(row));
    if (group) group.push(row);
    else groups.set(key(row), [row]);
  }
  return groups;
}

/**
 * Null if the basis leaves the op out.
 * @param {Counts} op
 * @param {Exclude<Basis, "gpu_time">} basis
 */
export function workOf(op, basis) {
  if (basis === "flops") return HEAVY_CLASSES.includes(op.class) ? op.flops : null;
  const computes = !["cast", "memory", "view"].includes(op.class);
  return computes && /^(fp|bf)\d/.test(op.dtype) ? op[basis] : null;
}

/**
 * The run's basis, or the nearest that its modules and reasons have: neither has GPU time.
 * @param {import("./documents.js").Coverage} coverage
 * @returns {Exclude<Basis, "gpu_time">}
 */
export function countedBasis(coverage) {
  const { basis } = coverage;
  if (basis && basis !== "gpu_time" && coverage[basis]) return basis;
  return coverage.flops ? "flops" : "calls";
}

/**
 * Each group's share of the work, or of the calls if none of the rows has work on the basis.
 * @template {Counts} Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {Exclude<Basis, "gpu_time">} basis
 * @returns {import("./documents.js").Shares}
 */
export function sharesBy(rows, key, basis) {
  const hasWork = rows.some((row) => workOf(row, basis));
  /** @param {Row[]} some */
  const amount = (some) => sum(some.map((row) => workOf(row, hasWork ? basis : "calls")));
  const total = amount(rows);
  if (!total) return null;
  return Object.fromEntries([...grouped(rows, key)]
    .map(([name, group]) => [name, amount(group) / total]).filter(([, share]) => share));
}
