// Numbers and names as the pages print them. They agree with the command line's.

export const UNKNOWN = "–";

/** @type {Record<string, string>} */
export const BASIS_NAMES =
  { flops: "FLOPs", bytes: "bytes", calls: "calls", time: "op time", gpu_time: "GPU time" };

/** @param {string} basis of coverage, or one that only findings have, such as "steps" */
export function basisName(basis) {
  return BASIS_NAMES[basis] || basis;
}

/**
 * Never rounds to 0% or 100%.
 * @param {number | null} share
 */
export function percent(share) {
  if (share === null) return UNKNOWN;
  if (share <= 0 || share >= 1) return `${Math.round(share * 100)}%`;
  if (share < 0.001) return "<0.1%";
  return share > 0.999 ? ">99.9%" : `${(share * 100).toFixed(1)}%`;
}

/**
 * The size of a change in percentage points, without its sign.
 * @param {number} delta
 */
export function pointsText(delta) {
  return Math.abs(delta * 100).toFixed(1);
}

/**
 * -1 or 1, or 0 for a change that would print as 0.0.
 * @param {number | null} delta
 */
export function direction(delta) {
  return delta === null || pointsText(delta) === "0.0" ? 0 : Math.sign(delta);
}

/**
 * @param {number | null} amount
 * @param {string} unit
 */
export function scaled(amount, unit = "") {
  const prefixes = "kMGTPEZY";
  if (amount === null) return UNKNOWN;
  if (amount < 1000) return `${count(amount)} ${unit}`.trim();
  let prefix = 0;
  for (amount /= 1000; amount >= 999.95 && prefix + 1 < prefixes.length; prefix++) amount /= 1000;
  return `${amount.toFixed(1)} ${prefixes[prefix]}${unit}`;
}

/** @param {number | null} nanoseconds */
export function duration(nanoseconds) {
  if (nanoseconds === null) return UNKNOWN;
  if (nanoseconds < 999.95e3) return `${(nanoseconds / 1e3).toFixed(1)} µs`;
  if (nanoseconds < 999.95e6) return `${(nanoseconds / 1e6).toFixed(1)} ms`;
  return `${(nanoseconds / 1e9).toFixed(1)} s`;
}

/** @param {number} amount in seconds */
export function seconds(amount) {
  return duration(amount * 1e9);
}

/**
 * A count per step may have a fraction, and must not round to 0.
 * @param {number | null} number
 */
export function count(number) {
  if (number === null) return UNKNOWN;
  const digits = number < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 1 };
  return number.toLocaleString("en-US", digits);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number | null} amount
 * @param {string | null} basis
 */
export function work(amount, basis) {
  if (basis === "time" || basis === "gpu_time") return duration(amount);
  return scaled(amount, basis === "bytes" ? "B" : "");
}

/** @param {string} timestamp */
export function localTime(timestamp) {
  const time = new Date(timestamp);
  time.setTime(time.getTime() - time.getTimezoneOffset() * 60000);
  return time.toISOString().slice(0, 16).replace("T", " ");
}

/** @param {string} timestamp */
export function localDay(timestamp) {
  const time = new Date(timestamp);
  const year = time.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return time.toLocaleDateString("en-US", { year, month: "short", day: "numeric" });
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {(string | false | null | undefined)[]} parts */
export function joined(parts, separator = " ") {
  return parts.filter(Boolean).join(separator);
}
