// The pieces that several views show.

import { h } from "./dom.js";
import { gib } from "./format.js";
import { address } from "./state.js";

/** @import { MetaFile, Verdict } from "./vramdex" */
/** @import { Child } from "./dom.js" */
/** @import { Answer } from "./lookup.js" */
/** @import { State } from "./state.js" */

/** `said` is read out by screen readers when the view changes. @typedef {{ title: string, said: string, content: Child }} View */

/** Each verdict has a mark and a word of its own, so colour never tells it alone. @type {Record<Verdict, { mark: string, word: string, meaning: string }>} */
export const VERDICTS = {
  comfortable: { mark: "✓✓", word: "Comfortable", meaning: "takes at most 70% of usable memory" },
  fits: { mark: "✓", word: "Fits", meaning: "takes at most 90%" },
  tight: { mark: "!", word: "Tight", meaning: "at least the low end of the range fits" },
  wont_fit: { mark: "✕", word: "Won't fit", meaning: "not even the low end fits" },
  unknown: { mark: "?", word: "Unknown", meaning: "nothing bounds it, or a guess would decide" },
  incomplete: { mark: "–", word: "No split", meaning: "" },
};

export const TERM_NAMES = {
  weights: "Weights",
  kv_cache: "KV cache",
  state: "Recurrent state",
  compute: "Buffers",
  reserve: "Runtime",
  margin: "Margin",
};

/** @param {Verdict} verdict */
export const mark = (verdict) => h("span", { class: "mark", "aria-hidden": "true" }, VERDICTS[verdict].mark);

/** @param {Verdict} verdict @param {boolean} [rough] */
export function chip(verdict, rough = false) {
  return h("span", { class: `chip ${verdict}${rough ? " rough" : ""}` }, mark(verdict), VERDICTS[verdict].word);
}

export function verdictKey() {
  /** @type {Verdict[]} */
  const verdicts = ["comfortable", "fits", "tight", "wont_fit", "unknown"];
  const items = verdicts.map((verdict) => h("li", {}, chip(verdict), " ", h("span", {}, VERDICTS[verdict].meaning)));
  return h("ul", { class: "key" }, items);
}

/** @param {string} text */
export const tag = (text) => h("span", { class: "tag" }, text);

/** A size that keeps its exact bytes for programs. @param {number} bytes @param {string} [id] */
export const size = (bytes, id) => h("data", { value: bytes, id }, gib(bytes));

/** The terms of an answer, side by side or one on another. @param {Answer} answer @param {number} full The bytes of the whole length. */
export function stack({ terms, high }, full) {
  const parts = terms.map(
    ([term, bytes]) => bytes > 0 && h("span", { class: `term-${term}`, "--share": bytes / high }),
  );
  return h("span", { class: "stack", "--share": high / full }, parts);
}

/** Shows another state without loading the page anew. @param {State} state @param {Child[]} children */
export const link = (state, ...children) => h("a", { href: address(state) }, ...children);

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), ...children);

/** A table that scrolls sideways when it must. @param {string} label @param {string} kind @param {Child[]} children */
export function table(label, kind, ...children) {
  const attributes = { class: "scroll", role: "group", "aria-label": label, tabindex: 0 };
  return h("div", attributes, h("table", { class: kind }, ...children));
}

/** @param {MetaFile} meta @param {string[]} reasons */
export const explain = (meta, reasons) => reasons.map((reason) => meta.reasons[reason] ?? reason).join(" ");

/** A view with nothing to show but why. @param {string} title @param {Child[]} children @returns {View} */
export function message(title, ...children) {
  return {
    title,
    said: title,
    content: h("section", { class: "card prose message" }, h("h1", {}, title), ...children),
  };
}
