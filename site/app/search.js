// Finding models and devices by what people type, and by what a browser reports.

import * as api from "./api.js";
import { compact, gib, GIB } from "./format.js";

/** @import { DeviceEntry, MetaFile, RepoLink } from "./vramdex" */
/** @import { State } from "./state.js" */

/** @typedef {{ label: string, hint: string, change: State }} Suggestion */

const MOST_SUGGESTIONS = 30;
const SEPARATORS = /[\s/_.-]+/g;

/** Whether a text has every word of `query`, however either is spaced. @param {string} query */
export function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).map(squeezed);
  return (/** @type {string} */ text) => {
    const known = squeezed(text.toLowerCase());
    return words.every((word) => known.includes(word));
  };
}

/** @param {string} text */
const squeezed = (text) => text.replace(SEPARATORS, "");

/** @param {RepoLink} link @returns {State} */
export const toModel = ({ repo, path }) => (path ? { model: api.stem(path) } : { repo });

/** Popular models by any words, and then the long tail by the start of an id. @param {string} typed @returns {Promise<Suggestion[]>} */
export async function models(typed) {
  const query = typed.trim().replace(/^(?:https?:\/\/)?(?:huggingface|hf)\.co\/([^/]+\/[^/?#]+).*/, "$1");
  const matches = matcher(query);
  const popular = (await api.index()).models.filter(({ repo }) => matches(repo));
  popular.sort((a, b) => Number(b.repo === query) - Number(a.repo === query));
  const suggestions = popular.slice(0, MOST_SUGGESTIONS).map((entry) => {
    const facts = [entry.params && compact(entry.params), entry.downloads && `↓ ${compact(entry.downloads)}`];
    return { label: entry.repo, hint: facts.filter(Boolean).join(" · "), change: toModel(entry) };
  });
  if (!query.includes("/") || suggestions.length === MOST_SUGGESTIONS) return suggestions;
  const tail = (await api.startingWith(query)).filter(({ repo }) => !popular.some((entry) => entry.repo === repo));
  const others = tail.map((link) => ({ label: link.repo, hint: link.path ? "" : "not priced", change: toModel(link) }));
  return [...suggestions, ...others].slice(0, MOST_SUGGESTIONS);
}

/** Devices by name, or by size. With no query, the sizes of `current`'s kind. @param {MetaFile} meta @param {DeviceEntry} current @param {string} query */
export function devices(meta, current, query) {
  const size = /^\s*(\d+)\s*(?:gi?b?)?\s*$/i.exec(query)?.[1];
  const sized = [...meta.unlisted, ...meta.devices].filter((it) => it.memory_bytes === Number(size) * GIB);
  const matches = matcher(query);
  const named = [meta.devices.toSorted((a, b) => a.name.length - b.name.length), meta.unlisted].flat();
  const found = query.trim()
    ? new Set([...sized, ...named.filter((it) => matches(it.name) || matches(it.device))])
    : meta.unlisted.filter((it) => it.platform === current.platform);
  return [...found].slice(0, MOST_SUGGESTIONS).map(suggestDevice);
}

/** @param {DeviceEntry} device @returns {Suggestion} */
export function suggestDevice({ name, usable_bytes, device }) {
  return { label: name, hint: `${gib(usable_bytes)} usable`, change: { device } };
}

/** The devices that a name such as "NVIDIA GeForce RTX 4060 Ti" may mean. @param {MetaFile} meta @param {string} name */
export function reported(meta, name) {
  const words = name.toLowerCase().split(/[^a-z0-9]+/);
  const named = meta.devices.filter((it) => it.match_words.every((word) => words.includes(word)));
  const most = Math.max(1, ...named.map((it) => it.match_words.length));
  return named.filter((it) => it.match_words.length === most);
}

/** What the browser calls its GPU; empty if it does not say. @returns {string} */
export function rendererName() {
  const gl = document.createElement("canvas").getContext("webgl", { powerPreference: "high-performance" });
  return gl?.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER) ?? "";
}
