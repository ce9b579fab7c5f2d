// A run's health: its loss, its scaler, and what rounds away or underflows.

import { element } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { factList } from "./layout.js";

/** @typedef {import("../lib/documents.js").Health} Health */

/** @param {number} scale */
export function scaleText(scale) {
  return scale < 1 ? scale.toPrecision(3) : count(scale);
}

/** @type {[keyof Health, string, (value: number) => string][]} */
const MEMBERS = [
  ["first_non_finite_step", "Loss not finite", (step) => `First at step ${count(step)}`],
  ["loss_scale", "Loss scale", scaleText],
  ["skipped_steps", "Skipped steps", count],
  ["underflow", "Underflow", (share) => `${percent(share)} of fp16 gradients`],
  ["lost_updates", "Lost updates", (share) => `${percent(share)} round away`],
];

/**
 * For factList, which leaves out those that do not apply.
 * @param {Health} health
 * @returns {[string, string | false][]}
 */
export function healthFacts(health) {
  return MEMBERS.map(([name, title, text]) => {
    const value = health[name];
    return [title, value !== null && text(value)];
  });
}

/** @param {Health} health */
export function healthList(health) {
  const facts = healthFacts(health);
  return facts.some(([, text]) => text) && factList(facts);
}

/**
 * Its column, and the CSV's for each member.
 * @type {import("./table.js").Column<import("../lib/documents.js").Point>[]}
 */
export const HEALTH_COLUMNS = [
  {
    name: "numerics", title: "Health",
    value: ({ numerics }) => numerics.join(", ") || null,
    cell: ({ numerics }) => numerics.length > 0 && numerics.map((reason) =>
      element("div", {}, element("span", { class: "badge unhealthy" }, reason))),
  },
  ...MEMBERS.map(([name]) => ({
    name, value: (/** @type {{health: Health}} */ { health }) => health[name],
  })),
];
