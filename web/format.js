// Numbers and names as the pages print them. They agree with the command line's.

export const UNKNOWN = "–";

export const BASIS_NAMES = { flops: "FLOPs", bytes: "bytes", calls: "calls", gpu_time: "GPU time" };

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
 * @param {number | null} amount
 * @param {string} unit
 */
export function scaled(amount, unit = "") {
  const prefixes = "kMGTPEZY";
  if (amount === null) return UNKNOWN;
  if (amount < 1000) return `${amount} ${unit}`.trim();
  let prefix = 0;
  for (amount /= 1000; amount >= 999.95 && prefix + 1 < prefixes.length; prefix++) amount /= 1000;
  return `${amount.toFixed(1)} ${prefixes[prefix]}${unit}`;
}

/** @param {number | null} number */
export function count(number) {
  return number === null ? UNKNOWN : number.toLocaleString("en-US");
}

/** @param {string} timestamp */
export function localTime(timestamp) {
  return new Date(timestamp).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
