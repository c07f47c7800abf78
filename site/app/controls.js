// The fields above the views. They are built once and then updated, so that typing and dragging are never cut short.

import { Combobox } from "./combobox.js";
import { fill, h } from "./dom.js";
import { count, ENGINES, inGib, tokens } from "./format.js";
import { pinned } from "./question.js";
import * as search from "./search.js";
import { NEW_MODEL } from "./state.js";

/** @import { Question, Scene } from "./question.js" */
/** @import { State } from "./state.js" */

/** @typedef {Scene & { modelName: string, question?: Question }} Shown */
/** @typedef {{ shown: () => Shown, go: (state: State) => void }} Host */
/** @typedef {{ element: HTMLElement, update: (shown: Shown) => void }} Field */

/** Returns the function that brings the fields up to date. @param {HTMLElement} parent @param {Host} host */
export function controls(parent, host) {
  const inViews =
    (/** @type {string[]} */ ...views) =>
    (/** @type {Shown} */ it) =>
      views.includes(it.state.view ?? "");
  const isAnswered = (/** @type {Shown} */ it) => it.question !== undefined;
  const isFit = (/** @type {Shown} */ it) => isAnswered(it) && it.state.view === "fit";
  /** Each field, with when it is shown. @type {[Field, (shown: Shown) => boolean][]} */
  const fields = [
    [model(host), inViews("fit", "matrix")],
    [device(host), inViews("fit", "device")],
    [filter(host), inViews("device", "matrix")],
    [context(host), isFit],
    [variant(host), isAnswered],
    [engine(host), isAnswered],
    [cache(host), isAnswered],
    [listFilter(host, "least", "Context of at least", leastContexts), inViews("device")],
    [listFilter(host, "engine", "Best engine", (it) => [["", "Any"], ...engines(it)]), inViews("device")],
    [listFilter(host, "exact", "Figures", exactness), inViews("device")],
    [reserve(host), (it) => isFit(it) || it.state.view === "device"],
  ];
  parent.append(...fields.map(([{ element }]) => element));
  return (/** @type {Shown} */ shown) => {
    parent.dataset.view = shown.state.view;
    for (const [{ element, update }, isShown] of fields) {
      element.hidden = !isShown(shown);
      if (!element.hidden) update(shown);
    }
    parent.hidden = fields.every(([{ element }]) => element.hidden);
  };
}

/** @param {string} id @param {string} label @param {HTMLElement} control @param {HTMLElement} [aside] */
function labelled(id, label, control, aside) {
  const heading = h("div", { class: "label" }, h("label", { for: id }, label), aside);
  return h("div", { class: `field field-${id}` }, heading, control);
}

/** The state in which a change leaves the engine and variant as they are. @param {Host} host */
function held(host) {
  const { question, state } = host.shown();
  return question ? pinned(question) : state;
}

/** @param {Host} host @returns {Field} */
function model(host) {
  const box = new Combobox("model", {
    placeholder: "Search, or paste a repo's id",
    search: search.models,
    nothing: "No popular model matches. For any other, type its id as owner/name.",
    choose: ({ change }) => host.go({ ...host.shown().state, ...NEW_MODEL, ...change }),
  });
  return { element: labelled("model", "Model", box.element), update: (shown) => (box.label = shown.modelName) };
}

/** @param {Host} host @returns {Field} */
function device(host) {
  const box = new Combobox("device", {
    placeholder: "Search, or type a size in GB",
    search: (query) => search.devices(host.shown().meta, host.shown().device, query),
    nothing: "No device matches. Type its memory instead, such as 16; the reserve covers sizes in between.",
    choose: ({ change }) => host.go({ ...host.shown().state, variant: undefined, reserve: undefined, ...change }),
  });
  const detect = h("button", { class: "link" }, "Detect mine");
  detect.addEventListener("click", () => {
    const found = search.reported(host.shown().meta, search.rendererName()).map(search.suggestDevice);
    if (found.length === 1) return box.source.choose(found[0]);
    box.input.focus();
    box.show(
      found,
      found.length ? "Which size is yours?" : "Your browser names no device that we list. Search for it.",
    );
  });
  return { element: labelled("device", "Device", box.element, detect), update: (it) => (box.label = it.device.name) };
}

/** @param {Host} host @returns {Field} */
function context(host) {
  const slider = h("input", { id: "context", type: "range", min: 0 });
  const readout = h("strong");
  slider.addEventListener("input", () => {
    host.go({ ...held(host), context: String(host.shown().question?.row.needs.contexts[slider.valueAsNumber]) });
  });
  /** @param {Shown} shown */
  const update = ({ question }) => {
    const contexts = question?.row.needs.contexts ?? [];
    slider.disabled = contexts.length < 2;
    slider.max = String(Math.max(0, contexts.length - 1));
    slider.value = String(question ? contexts.indexOf(question.answer.context) : 0);
    readout.textContent = slider.ariaValueText = question ? `${count(question.answer.context)} tokens` : "";
  };
  return { element: labelled("context", "Context", slider, readout), update };
}

/**
 * @param {string} id
 * @param {string} label
 * @param {(shown: Shown) => { choices: string[][], value?: string }} read Each choice is a value and its label.
 * @param {(value: string) => void} choose
 * @returns {Field}
 */
function select(id, label, read, choose) {
  const menu = h("select", { id });
  menu.addEventListener("change", () => choose(menu.value));
  /** @param {Shown} shown */
  const update = (shown) => {
    const { choices, value = "" } = read(shown);
    const options = choices.map(([choice, text]) => h("option", { value: choice, selected: choice === value }, text));
    fill(menu, options).disabled = choices.length < 2;
  };
  return { element: labelled(id, label, h("div", { class: "menu" }, menu)), update };
}

/** @param {Host} host */
function variant(host) {
  /** @param {Shown} shown */
  const read = ({ question }) => ({
    choices: question?.options.map((it) => [it.variant.variant, it.variant.variant]) ?? [],
    value: question?.variant.variant,
  });
  return select("variant", "Variant", read, (name) => host.go({ ...held(host), variant: name }));
}

/** Each of the build's engines, with its name. @param {Shown} shown */
function engines({ meta }) {
  return Object.entries(ENGINES).filter(([id]) => meta.profiles.some((profile) => profile.engine === id));
}

/** @param {Host} host */
function engine(host) {
  /** @param {Shown} shown @param {string} id */
  const firstProfile = ({ meta, question }, id) =>
    meta.profiles.find((it) => it.engine === id && question?.all.some((option) => option.profile === it))?.profile;
  /** @param {Shown} shown */
  const read = (shown) => ({
    choices: engines(shown).filter(([id]) => firstProfile(shown, id)),
    value: shown.question?.profile.engine,
  });
  return select("runner", "Engine", read, (id) => host.go({ ...held(host), profile: firstProfile(host.shown(), id) }));
}

/** @param {Host} host */
function cache(host) {
  /** @param {Shown} shown */
  const read = ({ question }) => {
    const alike = question?.all.filter(
      (it) => it.variant === question.variant && it.profile.engine === question.profile.engine,
    );
    const choices = alike?.map(({ profile }) => [profile.profile, profile.cache_type]) ?? [];
    return { choices, value: question?.profile.profile };
  };
  return select("cache", "KV cache", read, (profile) => host.go({ ...held(host), profile }));
}

const leastContexts = () => [["", "Any"], ...[16, 32, 64, 128, 256].map((k) => [String(k * 1024), tokens(k * 1024)])];

const exactness = () => [
  ["", "All"],
  ["1", "Exact only"],
];

/** @param {Host} host @param {keyof State} key @param {string} label @param {(shown: Shown) => string[][]} choices */
function listFilter(host, key, label, choices) {
  const read = (/** @type {Shown} */ shown) => ({ choices: choices(shown), value: shown.state[key] });
  return select(key, label, read, (value) => host.go({ ...host.shown().state, [key]: value, rows: undefined }));
}

/** Leaves a field alone while it is typed in. @param {HTMLInputElement} input @param {string} [value] */
function setText(input, value = "") {
  if (document.activeElement !== input) input.value = value;
}

/** @param {Host} host @returns {Field} */
function filter(host) {
  const input = h("input", { id: "filter", type: "search", autocomplete: "off" });
  input.addEventListener("input", () => host.go({ ...host.shown().state, filter: input.value, rows: undefined }));
  /** @param {Shown} shown */
  const update = ({ state }) => {
    input.placeholder = state.view === "matrix" ? "Devices, such as rtx 40" : "Models, such as coder";
    setText(input, state.filter);
  };
  return { element: labelled("filter", "Filter", input), update };
}

/** @param {Host} host @returns {Field} */
function reserve(host) {
  const title = "What the display, the system and other programs keep for themselves";
  const input = h("input", { id: "reserve", type: "number", min: 0, step: "any", inputmode: "decimal", title });
  input.addEventListener("input", () => host.go({ ...held(host), reserve: input.value || undefined }));
  /** @param {Shown} shown */
  const update = ({ state, device }) => {
    input.placeholder = `${inGib(device.memory_bytes - device.usable_bytes)} (usual)`;
    setText(input, state.reserve);
  };
  return { element: labelled("reserve", "Reserve, GiB", input), update };
}
