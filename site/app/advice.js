// What would fit when a question does not. Each piece changes one thing.

import { count, ENGINES, gib, GIB, MIB, tokens } from "./format.js";
import { isComputed, runs } from "./question.js";

/** @import { Option, Question } from "./question.js" */
/** @import { State } from "./state.js" */

/** @typedef {{ title: string, detail: string, change?: State }} Advice */

/** Finest first. */
const SMALLER_CACHES = ["q8_0", "fp8", "q4_0"];

/** @param {Question} question @returns {Advice[]} */
export function advise(question) {
  const pieces = [shorterContext, smallerVariant, smallerCache, otherEngine, offload, moreCards, largerDevice];
  return pieces.flatMap((piece) => piece(question) ?? []);
}

/** @param {Question} question @returns {Advice | undefined} */
function shorterContext({ row, usable }) {
  const rung = row.needs.contexts.findLast((context) => row.answer(context, usable).hasHeadroom);
  if (!rung) return undefined;
  const detail = `Up to ${count(Math.max(rung, row.longest(usable).context))} tokens fit.`;
  return { title: `Shorten the context to ${tokens(rung)}`, detail, change: { context: String(rung) } };
}

/** @param {Question} question @param {Option} option */
const wouldDo = ({ answer }, option) => runs(option) && option.answer.context >= answer.context;

/** @param {Option | undefined} option @param {(option: Option) => string} title @returns {Advice | undefined} */
function switchTo(option, title) {
  if (!option) return undefined;
  const detail = `It needs ${gib(option.answer.high)}${isComputed(option) ? ", by a computed size" : ""}.`;
  return { title: title(option), detail, change: { profile: option.profile.profile, variant: option.variant.variant } };
}

/** @param {Question} question */
function smallerVariant(question) {
  const smaller = question.options.find((it) => wouldDo(question, it));
  return switchTo(smaller, (it) => `Take ${it.variant.variant}`);
}

/** @param {Question} question */
function smallerCache(question) {
  const { all, variant, profile } = question;
  const alike = all.filter((it) => it.variant === variant && it.profile.engine === profile.engine);
  const smaller = SMALLER_CACHES.flatMap((type) => alike.filter((it) => it.profile.cache_type === type));
  const first = smaller.find((it) => wouldDo(question, it));
  return switchTo(first, (it) => `Keep the cache in ${it.profile.cache_type}`);
}

/** Only where this engine has no variant that would do. @param {Question} question */
function otherEngine(question) {
  if (smallerVariant(question)) return undefined;
  const others = question.all.filter((it) => it.profile.engine !== question.profile.engine);
  const other = others.find((it) => wouldDo(question, it));
  return switchTo(other, (it) => `Take ${it.variant.variant} in ${ENGINES[it.profile.engine]}`);
}

/** @param {Question} question @returns {Advice[]} */
function offload({ all, variant, profile, answer, usable }) {
  const offloading = all.find((it) => it.variant === variant && it.row.needs.offload.length > 0);
  if (!offloading) return [];
  const { row } = offloading;
  const column = row.column(answer.context);
  const steps = row.needs.offload.filter((step) => row.cell(step.high_mib, column) * MIB <= usable);
  const least = [steps.find((step) => step.n_cpu_moe !== null), steps.find((step) => step.gpu_layers !== null)];
  const where = offloading.profile === profile ? "" : " in llama.cpp with an f16 cache";
  return least
    .filter((step) => step !== undefined)
    .map(({ n_cpu_moe, gpu_layers, high_mib, host_mib }) => {
      const [card, host] = [high_mib, host_mib].map((grid) => gib(row.cell(grid, column) * MIB));
      const flag = n_cpu_moe ? `-ncmoe\u00a0${n_cpu_moe}` : `-ngl\u00a0${gpu_layers}`;
      return {
        title: n_cpu_moe ? `Keep ${n_cpu_moe} layers' experts in RAM` : `Put only ${gpu_layers} layers on the card`,
        detail: `With ${flag}${where} it takes ${card} of the card and ${host} of RAM, and runs slower.`,
      };
    });
}

/** @param {Question} question @returns {Advice | undefined} */
function moreCards({ row, answer, usable }) {
  const column = row.column(answer.context);
  const splits = row.needs.splits.map(({ cards, high_mib }) => ({
    cards,
    mib: row.cell(high_mib, column) ?? Infinity,
  }));
  const enough = splits.find(({ mib }) => mib * MIB <= usable);
  return (
    enough && { title: `Use ${enough.cards} of these cards`, detail: `The fullest holds ${gib(enough.mib * MIB)}.` }
  );
}

/** @param {Question} question @returns {Advice | undefined} */
function largerDevice({ meta, device, answer }) {
  const enough = meta.devices.filter((it) => it.platform === device.platform && it.usable_bytes >= answer.high);
  const speed = (/** @type {typeof device} */ it) => it.bandwidth_gb_s ?? 0;
  const smallest = enough.sort((a, b) => a.memory_bytes - b.memory_bytes || speed(b) - speed(a)).at(0);
  if (!smallest || smallest.memory_bytes <= device.memory_bytes) return undefined;
  const title = `Move to a device with ${Math.round(smallest.memory_bytes / GIB)} GB`;
  return { title, detail: `Such as the ${smallest.name}.`, change: { device: smallest.device, reserve: undefined } };
}
