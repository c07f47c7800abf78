// From what the address leaves open to one definite question, with its answer.

import { ENGINES } from "./format.js";
import { Row, supported } from "./lookup.js";

/** @import { DeviceEntry, MetaFile, ModelFile, Needs, ProfileRow, VariantEntry } from "./vramdex" */
/** @import { Answer } from "./lookup.js" */
/** @import { State } from "./state.js" */

const USUAL_CONTEXT = 8192;

/**
 * What every view is given.
 * @typedef {object} Scene
 * @property {State} state
 * @property {MetaFile} meta
 * @property {DeviceEntry} device
 * @property {number} usable
 */

/**
 * A variant under one profile.
 * @typedef {object} Option
 * @property {ProfileRow} profile
 * @property {VariantEntry} variant
 * @property {Row} row
 * @property {Answer} answer
 * @property {boolean | null} supported
 */

/**
 * `all` holds every profile's options, and `options` those of the chosen one; both are largest first.
 * @typedef {Scene & Option & { file: ModelFile, all: Option[], options: Option[] }} Question
 */

/** Absent where no engine prices the model here. @param {Scene} scene @param {ModelFile} file @returns {Question | undefined} */
export function ask(scene, file) {
  const { state, meta } = scene;
  const all = meta.profiles.flatMap((profile) => optionsOf(scene, file, profile));
  all.sort((a, b) => Number(isComputed(a)) - Number(isComputed(b)) || size(b) - size(a));
  const named = narrowed(all, (it) => it.variant.variant === state.variant);
  const local = narrowed(named, (it) => it.row.needs.platform === scene.device.platform);
  const profile = (all.find((it) => it.profile.profile === state.profile) ?? byEngine(local))?.profile;
  const options = all.filter((it) => it.profile === profile);
  const chosen = best(narrowed(options, (it) => it.variant.variant === state.variant));
  return chosen && { ...scene, ...chosen, file, all, options };
}

/** @param {Scene} scene @param {ModelFile} file @param {ProfileRow} profile @returns {Option[]} */
function optionsOf({ state, device, usable }, file, profile) {
  const priced = file.needs.filter((needs) => needs.profile === profile.profile);
  /** @param {Needs} needs */
  const isHere = (needs) => needs.platform === device.platform;
  // The matrix is about all devices, so it also offers the engines that the chosen one lacks.
  const here = state.view === "matrix" ? narrowed(priced, isHere) : priced.filter(isHere);
  return file.variants.flatMap((variant) => {
    const needs = here.find((it) => it.variants.includes(variant.variant));
    if (!needs) return [];
    const row = new Row(needs, variant.variant);
    const answer = row.answer(Number(state.context) || USUAL_CONTEXT, usable);
    return [{ profile, variant, row, answer, supported: supported(device, profile.engine, variant.format) }];
  });
}

/** The items that pass `test`, or all of them if none does. @template T @param {T[]} items @param {(item: T) => boolean} test */
function narrowed(items, test) {
  return items.some(test) ? items.filter(test) : items;
}

/** @param {Option} option */
export const isComputed = (option) => option.variant.files.length === 0;

/** @param {Option} option */
export const runs = (option) => option.answer.hasHeadroom && option.supported !== false;

/** @param {Option} option */
const size = (option) => option.variant.weight_bytes ?? 0;

/** Those that run, and of them the published files; as far as there are any. @param {Option[]} options */
const shortlist = (options) => narrowed(narrowed(options, runs), (it) => !isComputed(it));

/** An option of the most usual engine that does well. @param {Option[]} options */
function byEngine(options) {
  const rank = (/** @type {Option} */ it) => Object.keys(ENGINES).indexOf(it.profile.engine);
  const plain = narrowed(options, (it) => it.profile.cache_type === "f16");
  return shortlist(plain).toSorted((a, b) => rank(a) - rank(b))[0];
}

/** The largest that fits well, or else the largest that runs, or else the smallest. @param {Option[]} options */
function best(options) {
  const candidates = shortlist(options);
  return candidates.some(runs) ? narrowed(candidates, (it) => it.answer.verdict !== "tight").at(0) : candidates.at(-1);
}

/** The state that keeps this question's choices while something else changes. @param {Question} question @returns {State} */
export function pinned({ state, profile, variant }) {
  return { ...state, profile: profile.profile, variant: variant.variant };
}
