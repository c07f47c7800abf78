// Accuracy and method: how the figures are made, and how they compare with measured runs.

import { h } from "../dom.js";
import { count, ENGINES, GIB } from "../format.js";
import { headings, link, note, table, tag, TERM_NAMES, verdictKey } from "../parts.js";
import { scatter } from "../scatter.js";

/** @import { AccuracyFile, Comparison, EngineSummary, MeasuredSet } from "../v1" */
/** @import { Query } from "../types" */

/** @type {Record<string, string>} */
const TERMS = {
  ...TERM_NAMES,
  compute: "Compute buffer",
  least_compute: "Compute buffer when memory is short",
  cache_and_state: "Cache and state",
  peak_over_weights: "Peak beside the weights",
  buffers: "Total allocated",
  peak_buffers: "Total with pools",
  peak: "Peak on the card",
  ran: "Runs that worked",
  out_of_memory: "Runs out of memory",
  longest_context: "Longest context",
  concurrency: "Sequences served",
  decode_speed: "Decode speed",
};

const TOPICS = {
  "How a figure is made":
    "We read each model's config or GGUF header, and add up the buffers that its engine allocates. This page runs the very code that was measured below.",
  "Exact, rough or unknown":
    "Exact means a known shape and a published file. Where either is guessed or computed, the answer is rough and its range is wider. Where nothing bounds a model, we give no figure.",
  "What the summaries count":
    "Only runs that no rule or constant was fitted to. Those on real devices are other people's public logs; the rest are the engine's own code, run without a card.",
};

const termName = (/** @type {string} */ term) => TERMS[term] ?? term.replaceAll("_", " ");
const percent = (/** @type {number | null} */ value, digits = 1) =>
  h("td", { class: "number" }, value === null ? "–" : `${value.toFixed(digits)}%`);

/** @param {AccuracyFile} file @param {Query} query @returns {import("../parts.js").View} */
export function accuracyView({ engines, sets }, query) {
  const title = "Accuracy and method";
  const topics = Object.entries(TOPICS).map(([topic, text]) => h("div", {}, h("h3", {}, topic), h("p", {}, text)));
  const content = [
    h("section", { class: "card prose" }, h("h1", {}, title), h("div", { class: "method" }, topics), verdictKey()),
    ...engines.map((it) => summary(it, sets, query)),
  ];
  return { title, said: title, content };
}

/** @param {EngineSummary} summary @param {MeasuredSet[]} sets @param {Query} query */
function summary({ engine, independent, unmeasured }, sets, query) {
  const groups = Map.groupBy(independent, (it) => (it.on_real_devices ? "On real devices" : "Without a device"));
  const tables = [...groups].map(([name, terms]) => {
    const rows = terms.map((it) => {
      const [term, runs] = [h("th", { scope: "row" }, termName(it.term)), h("td", { class: "number" }, count(it.runs))];
      return h("tr", {}, term, runs, percent(it.median_percent), percent(it.inside_percent, 0));
    });
    const columns = headings(name, ">Runs", ">Median error", ">In our range");
    return table(`${ENGINES[engine]}: ${name}`, "errors", columns, h("tbody", {}, rows));
  });
  const own = sets.filter((set) => set.engine === engine || (set.engine === null && independent.length > 0));
  const isOpen = own.some((set) => query.plot?.startsWith(`${set.set}:`));
  const label = h("summary", {}, `All ${own.length} sets of runs, with charts`);
  const details = own.map((set) => measured(set, query));
  return h(
    "section",
    { class: "card measured", "data-stay": true },
    h("h2", {}, ENGINES[engine]),
    h("div", { class: "pair" }, tables),
    note("Unmeasured:", `${unmeasured}.`),
    own.length > 0 && h("details", { open: isOpen }, label, details),
  );
}

/** @param {MeasuredSet} set @param {Query} query */
function measured(set, query) {
  const key = (/** @type {Comparison} */ { term }) => `${set.set}:${term}`;
  const plotted = set.terms.find((it) => key(it) === query.plot);
  const rows = set.terms.map((it) => {
    const choose = link({ ...query, plot: key(it) }, termName(it.term));
    choose.ariaCurrent = String(it === plotted);
    const name = h("th", { scope: "row" }, choose, it.fitted && tag("fitted"));
    return h("tr", {}, name, percent(it.median_percent), percent(it.p95_percent), percent(it.inside_percent, 0));
  });
  const columns = headings("Term", ">Median error", ">95% within", ">In our range");
  return h(
    "section",
    { class: "pair" },
    h(
      "section",
      {},
      h("h3", {}, set.set),
      h("p", { class: "caption" }, `Each run is ${set.method}. Choose a row to plot it.`),
      table(`Errors in ${set.set}`, "variants errors", columns, h("tbody", {}, rows)),
    ),
    plotted && plot(plotted),
  );
}

/** @param {Comparison} comparison */
function plot({ term, unit, runs }) {
  const [scale, name] = unit === "bytes" ? [GIB, "GiB"] : [1, unit.replace("_per_", "/")];
  const points = runs.map((run) => [run.measured / scale, run.predicted / scale]);
  return h(
    "figure",
    {},
    scatter(points, name, `${termName(term)}, predicted against measured`),
    h("figcaption", { class: "caption" }, `${count(runs.length)} runs. One on the dashed line is predicted exactly.`),
  );
}
