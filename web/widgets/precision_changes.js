// A run's changes of precision in words, each with its place in the code.

import { here, parameter } from "../lib/address.js";
import { element } from "../lib/dom.js";
import { capitalized, joined } from "../lib/format.js";
import { placeParts, reasonLabel } from "./findings.js";
import { link, warnings } from "./layout.js";

const CHANGES_SHOWN = 4;

/**
 * @param {import("../lib/documents.js").PrecisionChange} change
 * @param {import("../lib/documents.js").Finding[]} findings tell the layers of a folded module
 * @param {(module: string) => string} moduleAddress of the run's page that selects it
 * @param {string} side says which run it is in, in a comparison
 */
export function changeSentence(change, findings, moduleAddress, side = "") {
  const { text, reason, module } = change;
  const [layer] = findings.flatMap((finding) => (finding.module === module ? finding.modules : []));
  const place = [reason && reasonLabel(reason),
    ...placeParts(change, module && moduleAddress(layer || module))].filter(Boolean);
  return element("span", { class: "precision-change" },
    element("span", {}, `${capitalized(joined([side, text], ", "))}.`),
    place.flatMap((part) => [" ", part]));
}

/**
 * A job that goes back and forth has dozens, which must not push its findings out of sight.
 * @param {Node[]} sentences
 */
export function changeList(sentences) {
  const showsAll = Boolean(parameter("changes.all"));
  const toggle = link(here({ "changes.all": showsAll ? null : "1" }),
    showsAll ? `Show the first ${CHANGES_SHOWN}` : `Show all ${sentences.length} changes`);
  return warnings("In mid-run", sentences.length > CHANGES_SHOWN
    ? [...(showsAll ? sentences : sentences.slice(0, CHANGES_SHOWN)), toggle] : sentences);
}
