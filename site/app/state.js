// The address holds the whole question, so a link reproduces the view.

/** @import { Key, Query } from "./types" */

/** Wherever the site is served from. */
export const ROOT = new URL("..", import.meta.url);

/** What belongs to one view, and is left behind with it. @type {Key[]} */
const OF_ONE_VIEW = [
  "filter",
  "sort",
  "min-params",
  "max-params",
  "min-speed",
  "since",
  "vision",
  "base-models",
  "exact",
  "quantize",
  "rows",
  "plot",
];

/** @param {string} search @returns {Query} */
export const parse = (search) => Object.fromEntries(new URLSearchParams(search));

/** An empty value removes its key. @param {Query} query @param {Query} change @returns {Query} */
export const changed = (query, change) =>
  Object.fromEntries(Object.entries({ ...query, ...change }).filter(([, value]) => value));

/** The change that leads from one question to another. @param {Query} from @param {Query} to @returns {Query} */
export function difference(from, to) {
  const keys = /** @type {Key[]} */ (Object.keys({ ...from, ...to }));
  return Object.fromEntries(keys.filter((key) => from[key] !== to[key]).map((key) => [key, to[key] ?? ""]));
}

/** @param {Query} query */
export function address(query) {
  const search = String(new URLSearchParams(/** @type {Record<string, string>} */ (changed(query, {}))));
  return `${ROOT}?${search.replace(/%(2F|3A|2C)/g, decodeURIComponent)}`;
}

/** @param {Query} query @param {string} view */
export const inView = (query, view) =>
  changed(query, { ...Object.fromEntries(OF_ONE_VIEW.map((key) => [key, ""])), view });
