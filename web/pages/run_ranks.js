// The table of a run's ranks, with those that differ from the rest first.

import { element } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { shareBar, sharesOf, sharesValue } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */

/** @param {RunDocument} report */
export function rankTable({ run, by_rank: ranks, differing_ranks: differing }) {
  const odd = new Set(differing.map(({ rank }) => rank));
  return ranks.length > 1 && tablePanel({
    name: "ranks",
    title: "Ranks",
    sampled: run.sampled,
    rows: [...ranks].sort((a, b) => Number(odd.has(b.rank)) - Number(odd.has(a.rank))),
    shown: 16,
    key: ({ rank }) => `${rank}`,
    columns: [
      {
        name: "rank", title: "Rank",
        cell: ({ rank }) => [`${rank}`, odd.has(rank) && " ",
          odd.has(rank) && element("span", { class: "badge differs" }, "differs")],
      },
      { name: "host", title: "Host", style: "wide-only" },
      {
        name: "coverage", title: "Coverage", style: "number",
        value: ({ coverage }) => coverage.low_precision,
        cell: ({ coverage }) => percent(coverage.low_precision),
      },
      { name: "basis", value: ({ coverage }) => coverage.basis },
      {
        name: "dtypes", title: "Dtypes",
        value: ({ coverage }) => sharesValue(sharesOf(coverage)),
        cell: ({ coverage }) => shareBar(sharesOf(coverage)),
      },
      { name: "differs", value: ({ rank }) => odd.has(rank) },
    ],
  });
}
