// The address holds the whole state, so a link reproduces the view.

import { ROOT } from "./api.js";

const KEYS = /** @type {const} */ ([
  "view",
  "model",
  // A repo's id, to be looked up: it may be renamed, or have no file.
  "repo",
  "device",
  "reserve",
  "profile",
  "variant",
  "context",
  // The lists' filters and order.
  "filter",
  "engine",
  "least",
  "exact",
  "sort",
  "rows",
  // The accuracy view's chart.
  "plot",
]);

/** @typedef {Partial<Record<typeof KEYS[number], string>>} State */

/** A pre-rendered page gives its own model or device. @param {string} search @param {State} [defaults] @returns {State} */
export function parse(search, defaults = {}) {
  const query = new URLSearchParams(search);
  return Object.fromEntries(KEYS.map((key) => [key, query.get(key) || defaults[key]]));
}

/** @param {State} state */
export function address(state) {
  const query = new URLSearchParams(KEYS.flatMap((key) => (state[key] ? [[key, state[key]]] : [])));
  return `${ROOT}?${query.toString().replaceAll("%2F", "/").replaceAll("%3A", ":")}`;
}

/** The state for another view, less what filtered this one. @param {State} state @param {string} view @returns {State} */
export function inView({ model, repo, device, reserve, profile, variant, context }, view) {
  return { view, model, repo, device, reserve, profile, variant, context };
}

/** What else changes with the model. */
export const NEW_MODEL = { model: undefined, repo: undefined, profile: undefined, variant: undefined };
