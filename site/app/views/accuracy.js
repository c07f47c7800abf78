// Accuracy and method: how the figures are made, and how they compare with measured runs.

import * as api from "../api.js";
import { h } from "../dom.js";
import { count, ENGINES, GIB } from "../format.js";
import { link, table, tag, TERM_NAMES, verdictKey } from "../parts.js";
import { scatter } from "../scatter.js";

/** @import { Comparison, MeasuredSet } from "../vramdex" */
/** @import { View } from "../parts.js" */
/** @import { Scene } from "../question.js" */

/** From the parts to the whole. @type {Record<string, string>} */
const TERMS = {
  weights: TERM_NAMES.weights,
  kv_cache: TERM_NAMES.kv_cache,
  state: TERM_NAMES.state,
  compute: "Compute buffer",
  concurrency: "Sequences served",
  buffers: "Total allocated",
  peak_buffers: "Total with pools",
  peak: "Peak on the card",
  decode_speed: "Decode speed",
};

/** @param {Scene} scene @returns {Promise<View>} */
export async function accuracyView(scene) {
  const { sets } = await api.accuracy();
  const title = "Accuracy and method";
  const order = Object.keys(TERMS);
  const terms = sets.map((set) => set.terms.toSorted((a, b) => order.indexOf(a.term) - order.indexOf(b.term)));
  const asked = terms.flatMap((all, index) => all.filter((it) => scene.state.plot === key(sets[index], it)));
  const plotted = asked.at(0) ?? terms.at(0)?.at(-1);
  const sections = sets.flatMap((set, index) => [
    measured(scene, set, terms[index], plotted),
    plotted && set.terms.includes(plotted) && plot(set, plotted),
  ]);
  const comparisons = h("div", { class: "card measured", "--sets": sets.length }, sections);
  return { title, said: title, content: [method(scene, title), comparisons] };
}

/** What names a chart in the address. @param {MeasuredSet} set @param {Comparison} comparison */
function key({ set }, { term }) {
  return `${set}:${term}`;
}

/** @param {Scene} scene @param {string} title */
function method({ meta }, title) {
  const versions = new Set(meta.profiles.map((it) => `${ENGINES[it.engine]} ${it.engine_version}`));
  const read = meta.data_date ? `The Hub was last read on ${meta.data_date}.` : "This build has not read the Hub.";
  const topics = {
    "How a figure is made": `We read each model's config or GGUF header, and add up the buffers that its engine allocates. The rules are those of ${[...versions].join(", ")}.`,
    "Exact, rough or unknown":
      "Exact means a known shape and a published file. Where either is a guess or a computation, the answer is rough and its high end rises 15%. Where nothing bounds a model, we say so and give no figure.",
    "What is not measured":
      "The largest llama.cpp sets come from its own code on a mock CUDA runtime, not from a card. The runtime's own memory is known only from public logs. A fitted row helped to set our constants, so it is no independent test.",
  };
  const parts = Object.entries(topics).map(([topic, text]) => h("div", {}, h("h3", {}, topic), h("p", {}, text)));
  return h(
    "section",
    { class: "card prose" },
    h("h1", {}, title),
    h(
      "p",
      { class: "caption" },
      `${read} ${count(meta.matrix_models)} of ${count(meta.repos)} repos are priced, on ${count(meta.devices.length)} devices.`,
    ),
    h("div", { class: "method" }, parts),
    verdictKey(),
  );
}

/** @param {Scene} scene @param {MeasuredSet} set @param {Comparison[]} terms @param {Comparison} [plotted] */
function measured({ state }, set, terms, plotted) {
  const percent = (/** @type {number | null} */ value, digits = 1) =>
    h("td", { class: "number" }, value === null ? "–" : `${value.toFixed(digits)}%`);
  const rows = terms.map((it) => {
    const choose = link({ ...state, plot: key(set, it) }, TERMS[it.term] ?? it.term);
    choose.id = key(set, it);
    choose.ariaCurrent = String(it === plotted);
    const name = h("th", { scope: "row" }, choose, it.fitted && tag("fitted"));
    const runs = h("td", { class: "number wide-only" }, count(it.runs.length));
    return h("tr", {}, name, runs, percent(it.median_percent), percent(it.p95_percent), percent(it.inside_percent, 0));
  });
  const columns = ["Median error", "95% within", "In our range"].map((label) => h("th", { class: "number" }, label));
  const heading = h("tr", {}, h("th", {}, "Term"), h("th", { class: "number wide-only" }, "Runs"), columns);
  return h(
    "section",
    {},
    h("h2", {}, set.engine ? ENGINES[set.engine] : "Several engines", tag(set.set)),
    h("p", { class: "caption" }, `Each run is ${set.method}.`),
    table(`Errors in ${set.set}`, "variants", h("thead", {}, heading), h("tbody", {}, rows)),
  );
}

/** @param {MeasuredSet} set @param {Comparison} comparison */
function plot({ set }, { term, unit, runs }) {
  const [scale, name] = unit === "bytes" ? [GIB, "GiB"] : [1, unit.replace("_per_", "/")];
  const worst = runs.reduce((a, b) => (Math.abs(b.error_percent) > Math.abs(a.error_percent) ? b : a));
  const error = Math.abs(worst.error_percent).toFixed(1);
  const miss = `The worst miss is ${worst.model}, ${error}% too ${worst.error_percent < 0 ? "low" : "high"}. `;
  const points = runs.map((run) => [run.measured / scale, run.predicted / scale]);
  return h(
    "figure",
    {},
    h("h2", {}, TERMS[term] ?? term, tag(set)),
    scatter(points, name, "Predicted against measured"),
    h(
      "figcaption",
      { class: "caption" },
      "A run on the dashed line is predicted exactly. ",
      Number(error) > 0 && miss,
      "Choose a row to plot it.",
    ),
  );
}
