// The matrix: one variant on every device at every context.

import { h } from "../dom.js";
import { ENGINES, GIB, inGib, PLATFORMS, tokens } from "../format.js";
import { findRow, supported } from "../lookup.js";
import { explain, link, table, tag, verdictKey, VERDICTS } from "../parts.js";
import { pinned } from "../question.js";
import { matcher } from "../search.js";
import { inView } from "../state.js";

/** @import { DeviceEntry } from "../vramdex" */
/** @import { Row } from "../lookup.js" */
/** @import { View } from "../parts.js" */
/** @import { Question } from "../question.js" */

/** How many devices a row names before it counts the rest. */
const NAMED_DEVICES = 2;

/** @param {Question} question @returns {View} */
export function matrixView(question) {
  const { state, meta, file, variant, profile, row } = question;
  const matches = matcher(state.filter ?? "");
  const devices = meta.devices.filter((device) => matches(device.name));
  const bodies = Object.entries(PLATFORMS).flatMap(([platform, name]) => {
    const here = devices.filter((device) => device.platform === platform);
    const priced = findRow(file.needs, profile.profile, platform, variant.variant);
    return priced && here.length ? [body(question, name, priced, here)] : [];
  });
  const contexts = row.needs.contexts.map((context) => h("th", { scope: "col" }, tokens(context)));
  const heading = h("tr", {}, h("th", {}, "Device"), contexts, h("th", { class: "number wide-only" }, "Longest"));
  const title = `${file.model.repo} as ${variant.variant} on every device`;
  const rough = variant.basis !== "exact";
  const content = h(
    "section",
    { class: "card", "--contexts": contexts.length },
    h("h1", {}, title, " ", rough && tag("rough")),
    h(
      "p",
      { class: "caption" },
      `In ${ENGINES[profile.engine]}, on one card with the usual reserve. `,
      explain(meta, variant.reasons),
    ),
    verdictKey(),
    bodies.length
      ? table("Verdicts by device and context", "heat", h("thead", {}, heading), bodies)
      : h("p", { class: "empty" }, "No device that runs this engine passes the filter. Try fewer words."),
  );
  return { title, said: title, content };
}

/** One platform. Devices of one size with the same verdicts share a row. @param {Question} question @param {string} name @param {Row} row @param {DeviceEntry[]} devices */
function body(question, name, row, devices) {
  const { contexts } = row.needs;
  const answers = (/** @type {number} */ usable) => contexts.map((context) => row.answer(context, usable));
  const runs = (/** @type {DeviceEntry} */ it) =>
    supported(it, question.profile.engine, question.variant.format) !== false;
  const verdicts = new Map(
    [...new Set(devices.map((it) => it.usable_bytes))].map((usable) => [usable, answers(usable)]),
  );
  const alike = Map.groupBy(
    devices.toSorted((a, b) => a.memory_bytes - b.memory_bytes || a.usable_bytes - b.usable_bytes),
    (it) => [it.memory_bytes, runs(it), verdicts.get(it.usable_bytes)?.map((answer) => answer.verdict)].join(),
  );
  const rows = [...alike.values()].map((group) => {
    const [{ usable_bytes }] = group;
    const cells = answers(usable_bytes).map(({ verdict, basis }) => {
      const { mark, word } = VERDICTS[verdict];
      return h(
        "td",
        { class: basis === "exact" ? verdict : `${verdict} rough`, "aria-label": word, title: word },
        mark,
      );
    });
    const longest = h(
      "td",
      { class: "number wide-only" },
      tokens(row.longest(usable_bytes).context).replace(/^0$/, "–"),
    );
    return h("tr", {}, label(question, group, runs(group[0])), cells, longest);
  });
  const needs = answers(0).map((answer) => h("td", {}, inGib(answer.high)));
  const heading = h("th", { scope: "rowgroup" }, name, h("small", {}, " GiB to plan for"));
  return h("tbody", {}, h("tr", { class: "platform" }, heading, needs, h("td", { class: "wide-only" })), rows);
}

/** @param {Question} question @param {DeviceEntry[]} group @param {boolean} runs */
function label(question, group, runs) {
  const isChosen = (/** @type {DeviceEntry} */ it) => Number(it === question.device);
  const speed = (/** @type {DeviceEntry} */ it) => it.bandwidth_gb_s ?? 0;
  const ranked = group.toSorted((a, b) => isChosen(b) - isChosen(a) || speed(b) - speed(a));
  const names = ranked.map((it) => it.name.replace(/^(GeForce|Apple) | [\d.]+ GB/g, ""));
  const rest = names.length - NAMED_DEVICES;
  const open = link(
    { ...inView(pinned(question), "fit"), device: ranked[0].device, reserve: undefined },
    h("b", {}, `${Math.round(group[0].memory_bytes / GIB)} GB`),
    h(
      "span",
      {},
      names.slice(0, NAMED_DEVICES).join(", "),
      rest > 0 && ` and ${rest} more`,
      !runs && tag("unsupported"),
    ),
  );
  open.title = names.join(", ");
  open.ariaCurrent = String(ranked[0] === question.device);
  return h("th", { scope: "row" }, open);
}
