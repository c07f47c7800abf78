// Will it fit? One model on one device.

import { advise } from "../advice.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { count, ENGINES, gib, inGib, tokens } from "../format.js";
import { card, chip, explain, link, mark, size, stack, table, tag, TERM_NAMES } from "../parts.js";
import { pinned } from "../question.js";
import { about, run } from "./run.js";

/** @import { Child } from "../dom.js" */
/** @import { View } from "../parts.js" */
/** @import { Option, Question } from "../question.js" */

/** More variants than this fill their column alone. */
const LONG_LIST = 8;

/** @param {Question} question @returns {View} */
export function fitView(question) {
  const { file, device, answer, usable, options } = question;
  const [facts, isLong] = [about(question, file), options.length > LONG_LIST];
  return {
    title: `${file.model.repo} on ${device.name}`,
    said: `${headline(question)}. It needs ${gib(answer.high)} of ${gib(usable)}.`,
    content: [
      verdict(question),
      !answer.hasHeadroom && advice(question),
      h(
        "div",
        { class: "pair" },
        h("div", {}, variants(question), !isLong && facts),
        h("div", {}, card("Memory against context", chart(question)), run(question), isLong && facts),
      ),
    ],
  };
}

/** @param {Question} question */
function headline({ answer, supported, profile }) {
  if (answer.hasHeadroom && supported === false) return `It fits, but ${ENGINES[profile.engine]} won't run it here`;
  if (answer.verdict === "tight") return answer.hasHeadroom ? "Yes, but only just" : "Maybe, if all goes well";
  if (answer.verdict === "comfortable") return "Yes, with room to spare";
  if (answer.verdict === "fits") return "Yes, it fits";
  return answer.verdict === "wont_fit" ? "No, it won't fit" : "We can't tell";
}

/** @param {Question} question */
function verdict(question) {
  const { file, variant, profile, device, answer } = question;
  const rough = answer.basis !== "exact";
  const setting = ` at ${tokens(answer.context)} context in ${ENGINES[profile.engine]}, on ${device.name}`;
  return h(
    "section",
    { id: "answer", class: `card answer ${answer.verdict}${rough ? " rough" : ""}`, "data-verdict": answer.verdict },
    h(
      "header",
      {},
      mark(answer.verdict),
      h(
        "div",
        {},
        h("h1", {}, headline(question), " ", tag(rough ? "rough" : "exact")),
        h("p", {}, h("b", {}, file.model.repo), " as ", h("b", {}, variant.variant), setting),
      ),
    ),
    bar(question),
    figures(question),
    doubts(question),
  );
}

/** @param {Question} question */
function bar({ answer, usable }) {
  const full = Math.max(answer.high, usable);
  const legend = answer.terms
    .filter(([, bytes]) => bytes > 0)
    .map(([term, bytes]) => h("li", {}, h("i", { class: `term-${term}` }), TERM_NAMES[term], " ", size(bytes, term)));
  return [
    h(
      "div",
      { class: usable < full / 2 ? "gauge early" : "gauge", "--line": usable / full },
      h("span", { class: "limit" }, size(usable, "usable"), " usable"),
      h("div", { class: "bar" }, stack(answer, full)),
    ),
    h("ul", { class: "legend" }, legend),
  ];
}

/** @param {Question} question */
function figures(question) {
  const { answer, usable, row, device } = question;
  /** @param {string} name @param {Child} value @param {string} note */
  const figure = (name, value, note) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, value), h("dd", { class: "note" }, note));
  const speed = answer.verdict === "wont_fit" ? undefined : row.speed(device);
  const noSpeed = answer.verdict === "wont_fit" ? "it does not fit" : "pick a listed device for this";
  const longest = row.longest(usable).context;
  return h(
    "dl",
    { class: "figures" },
    figure("Plan for", size(answer.high, "high"), `${gib(answer.low)} if all goes well`),
    figure(
      answer.hasHeadroom ? "Left over" : answer.verdict === "wont_fit" ? "Short by" : "At worst, short by",
      gib(Math.abs(usable - answer.high)),
      answer.host > 0 ? `and ${gib(answer.host)} goes to RAM` : `of ${gib(usable)} usable`,
    ),
    figure(
      "Longest context",
      h("data", { id: "longest", value: longest }, longestText(question, usable)),
      longestNote(question),
    ),
    figure(
      "Speed",
      speed ? [`${speed.low}–${speed.high}`, h("small", {}, " tokens/s")] : "–",
      speed ? `typically ${speed.typical}, with ${tokens(speed.context)} in use` : noSpeed,
    ),
  );
}

/** @param {Option} option @param {number} usable */
function longestText({ row, variant }, usable) {
  const { context, isBound } = row.longest(usable);
  if (context === 0) return "–";
  return tokens(context) + (isBound && context !== variant.native_context ? "+" : "");
}

/** @param {Question} question */
function longestNote({ row, variant, usable }) {
  const { context, isBound } = row.longest(usable);
  if (context === 0) return "none leaves headroom";
  if (context === variant.native_context) return "all that the model is trained for";
  return `${isBound ? "at least " : ""}${count(context)} tokens`;
}

/** What makes the answer rough, and whether the engine runs it at all. @param {Question} question */
function doubts({ meta, variant, answer, supported, profile }) {
  const beyond = answer.context > (variant.native_context ?? Infinity) ? ["beyond_native_context"] : [];
  const reasons = [...variant.reasons, ...beyond];
  const [engine, what] = [ENGINES[profile.engine], `${variant.format} weights on this device`];
  /** @param {string} lead @param {string} text */
  const note = (lead, text) => h("p", { class: "doubt" }, h("b", {}, lead), " ", text);
  return [
    reasons.length > 0 && note("Why rough?", `${explain(meta, reasons)} The margin is wider to allow for that.`),
    supported === false && note("Not supported.", `Whatever the memory, ${engine} does not run ${what}.`),
    supported === null && note("Support unknown.", `We do not know whether ${engine} runs ${what}.`),
  ];
}

/** @param {Question} question */
function advice(question) {
  const items = advise(question).map(({ title, detail, change }) => {
    const content = [h("b", {}, title), h("span", {}, detail)];
    return h("li", {}, change ? link({ ...pinned(question), ...change }, content) : h("div", {}, content));
  });
  const nothing = "No one change is enough: not a shorter context, a smaller variant, offload or more cards.";
  return card("What would fit", items.length ? h("ul", { class: "advice" }, items) : h("p", {}, nothing));
}

/** @param {Question} question */
function variants(question) {
  const { options, file, meta, profile } = question;
  const unknown = file.variants
    .filter((it) => it.basis === "unknown")
    .map((it) =>
      h(
        "tr",
        { class: "unsure" },
        h("th", { scope: "row" }, it.variant),
        h("td", { colspan: 3 }, h("small", {}, explain(meta, it.reasons))),
        h("td", {}, chip("unknown", true)),
      ),
    );
  const heading = h(
    "tr",
    {},
    h("th", {}, "Variant"),
    h("th", { class: "wide-only" }, h("span", { class: "unseen" }, "Share of usable memory")),
    h("th", { class: "number" }, "GiB"),
    h("th", { class: "number" }, "Longest"),
    h("th", {}, "Verdict"),
  );
  const rows = options.map((option, index) => variantRow(question, option, index));
  return card(
    `Variants in ${ENGINES[profile.engine]}`,
    table("Variants", "variants", h("thead", {}, heading), h("tbody", {}, rows, unknown)),
    options.some((it) => it.answer.basis !== "exact") &&
      h("p", { class: "caption" }, "A dashed verdict is rough. Choose its row to see why."),
  );
}

/** @param {Question} question @param {Option} option @param {number} index */
function variantRow(question, option, index) {
  const { variant, answer } = option;
  const { usable, options } = question;
  const full = Math.min(2 * usable, Math.max(usable, ...options.map((it) => it.answer.high))) || 1;
  const choose = link({ ...pinned(question), variant: variant.variant }, variant.variant);
  choose.id = `variant-${index}`;
  choose.ariaCurrent = String(variant === question.variant);
  const notes = [
    answer.context !== question.answer.context && `at ${tokens(answer.context)}`,
    option.supported === false && "unsupported",
  ];
  const miniature = h("div", { class: "bar", "--line": usable / full }, stack(answer, Math.max(full, answer.high)));
  return h(
    "tr",
    { class: answer.basis !== "exact" && "unsure" },
    h(
      "th",
      { scope: "row" },
      choose,
      notes.map((note) => note && tag(note)),
    ),
    h("td", { class: "wide-only" }, miniature),
    h("td", { class: "number" }, inGib(answer.high)),
    h("td", { class: "number" }, longestText(option, usable)),
    h("td", {}, chip(answer.verdict, answer.basis !== "exact")),
  );
}
