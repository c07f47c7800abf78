// The fields above the views. They are built once and then updated, so that typing and dragging are never cut short.

import { Combobox } from "./combobox.js";
import { fill, h, patch } from "./dom.js";
import { FIELDS, GROUPS, labelOf } from "./fields.js";
import { count } from "./format.js";
import { link } from "./parts.js";
import { ask } from "./remote.js";
import { changed, difference } from "./state.js";

/** @import { Key, Query, Suggestion } from "./types" */
/** @import { Choice } from "./combobox.js" */
/** @import { Field, Reply } from "./fields.js" */

/** @typedef {{ query: () => Query, go: (query: Query, field?: Key) => unknown, openFiles: (files: File[]) => void }} Host */
/** @typedef {{ element: HTMLElement, update: (reply: Reply, view: string) => void }} Control */

/** The slider's stops, in K. Any other context can be typed. */
const CONTEXTS = [1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024].map((k) => k * 1024);

/** @type {Partial<Record<Key, (host: Host) => Control>>} */
const SPECIAL = { model, device, context };

/** Returns the function that brings the fields up to date. @param {HTMLElement} parent @param {Host} host */
export function controls(parent, host) {
  const built = FIELDS.map((field) => {
    const plain = field.isSwitch ? checkbox : field.choices ? select : text;
    return { field, ...(SPECIAL[field.key]?.(host) ?? plain(field, host)) };
  });
  const cards = otherCards(host);
  const first = h("div", { class: "fields" });
  const groups = new Map(Object.values(GROUPS).map((name) => [name, h("div", { class: "fields" })]));
  const sets = [...groups].map(([name, fields]) => h("fieldset", {}, h("legend", {}, name), fields));
  const more = h("div", { id: "more", hidden: true }, sets);
  const toggle = h(
    "button",
    { class: "link toggle", "aria-expanded": "false", "aria-controls": "more" },
    "More options",
  );
  const chips = h("ul", { class: "chips", "data-stay": true });
  toggle.addEventListener("click", () => {
    more.hidden = !more.hidden;
    toggle.ariaExpanded = String(!more.hidden);
    repeatUpdate();
  });
  parent.append(first, h("div", { class: "more-line" }, toggle, chips), more);

  /** @param {string} view */
  function arrange(view) {
    parent.dataset.view = view;
    for (const holder of [first, ...groups.values()]) holder.replaceChildren();
    for (const { field, element } of built) {
      if (field.first?.includes(view)) first.append(element);
      else if (field.more?.includes(view)) groups.get(field.group ?? "")?.append(element);
    }
    if (view !== "plan") groups.get(GROUPS.machine)?.append(cards.element);
    for (const set of sets) set.hidden = !set.lastElementChild?.hasChildNodes();
    parent.hidden = !first.hasChildNodes();
  }

  /** Folded fields are left alone, and catch up when they are unfolded. */
  let repeatUpdate = () => {};

  /** @param {string} view @param {Reply} [reply] @param {Key | null} [wrong] */
  return function updateAll(view, reply = {}, wrong) {
    repeatUpdate = () => updateAll(view, reply, wrong);
    if (parent.dataset.view !== view) arrange(view);
    const query = host.query();
    for (const { field, element, update } of built) {
      if (!first.contains(element) && (more.hidden || !element.isConnected)) continue;
      element.hidden = !query[field.key] && !!reply.setting?.idle_keys.includes(field.key);
      element.querySelector(`#${field.key}`)?.setAttribute("aria-invalid", String(field.key === wrong));
      update(reply, view);
    }
    cards.update(reply, view);
    // Whatever is set out of sight is named, and can be taken back.
    const set = FIELDS.filter((field) => query[field.key] && field.more?.includes(view));
    const named = set.map(({ key, label, isSwitch }) =>
      chip(isSwitch ? label : `${label}: ${query[key]}`, changed(query, { [key]: "" })),
    );
    patch(chips, h("ul", {}, view === "plan" ? [] : cardChips(query, reply), named));
  };
}

/** @param {string} label @param {Query} without */
function chip(label, without) {
  const remove = link(without, label, h("span", { "aria-hidden": "true" }, " ✕"));
  remove.ariaLabel = `${label}. Remove`;
  return h("li", {}, remove);
}

const deviceNames = (/** @type {Query} */ query) => query.device?.split(",") ?? [];

/** The name of a card, once the module has answered for it. @param {Query} query @param {Reply} reply @param {number} place */
function cardName(query, { setting }, place) {
  const id = deviceNames(query).at(place);
  return (setting && deviceNames(setting.query)[place] === id && setting.cards[place].name) || (id ?? "");
}

/** @param {Query} query @param {Reply} reply */
function cardChips(query, reply) {
  const names = deviceNames(query);
  const without = (/** @type {number} */ place) => changed(query, { device: names.toSpliced(place, 1).join() });
  return names.map((_, place) => place > 0 && chip(`+ ${cardName(query, reply, place)}`, without(place)));
}

/** @param {string} id @param {string} label @param {HTMLElement} control @param {{ aside?: HTMLElement, hint?: string }} [more] */
function labelled(id, label, control, { aside, hint } = {}) {
  const heading = h("div", { class: "label" }, h("label", { for: id }, label), aside);
  return h("div", { class: `field field-${id}` }, heading, control, hint && h("small", {}, hint));
}

/**
 * Each field has its own channel, so that a search in one never replaces a search in another.
 * @param {Host} host @param {string} id @param {"models" | "devices"} method @param {string} text
 * @returns {Promise<Choice[]>}
 */
async function search(host, id, method, text) {
  const asked = host.query();
  const { reply, failure, cause } = await ask(`search-${id}`, method, asked, { text });
  if (failure || cause) throw new Error(failure?.message ?? cause);
  return (reply ?? []).map((/** @type {Suggestion} */ it) => ({ ...it, change: difference(asked, it.query) }));
}

/** @param {string} label @param {() => void} act */
function action(label, act) {
  const button = h("button", { class: "link" }, label);
  button.addEventListener("click", act);
  return button;
}

/** @param {Host} host @returns {Control} */
function model(host) {
  const box = new Combobox("model", {
    placeholder: "A name, a Hub address or an Ollama tag",
    search: (text) => search(host, "model", "models", text),
    nothing: "No popular model has these words. For any other, paste its id or address.",
    // The last model's name may have implied a variant, which is spelt out only once it has been answered.
    choose: ({ query, change }) => host.go(changed(host.query(), { ...change, variant: query.variant })),
  });
  const picker = h("input", { id: "files", type: "file", multiple: true, hidden: true });
  picker.addEventListener("change", () => {
    host.openFiles([...(picker.files ?? [])]);
    picker.value = "";
  });
  const aside = action("Open a file", () => picker.click());
  aside.title = "A GGUF or a config.json. It is read here, and sent nowhere.";
  const element = labelled("model", "Model", box.element, { aside });
  element.append(picker);
  return { element, update: () => (box.label = host.query().model ?? "") };
}

/** @param {Host} host @param {string} id @param {(choice: Choice) => void} choose */
const deviceSource = (host, id, choose) => ({
  placeholder: "A name, or a size in GB",
  search: (/** @type {string} */ text) => search(host, id, "devices", text),
  nothing: "No device matches. Type its memory instead, such as 16.",
  choose,
});

/** @param {Host} host @returns {Control} */
function device(host) {
  const source = deviceSource(host, "device", ({ change }) => host.go(changed(host.query(), change)));
  const box = new Combobox("device", source);
  const aside = action("Detect mine", async () => {
    const found = (await source.search(rendererName()).catch(() => [])).filter((it) => it.is_named);
    if (found.length === 1) return source.choose(found[0]);
    box.input.focus();
    box.show(found, found.length ? "Which is yours?" : "Your browser names no device that we list. Search for it.");
  });
  const update = (/** @type {Reply} */ reply) => (box.label = cardName(host.query(), reply, 0));
  return { element: labelled("device", "Device", box.element, { aside }), update };
}

function rendererName() {
  const graphics = document.createElement("canvas").getContext("webgl", { powerPreference: "high-performance" });
  const details = graphics?.getExtension("WEBGL_debug_renderer_info");
  return String(graphics?.getParameter(details?.UNMASKED_RENDERER_WEBGL ?? graphics.RENDERER) ?? "");
}

/** @param {Host} host @returns {Control} */
function otherCards(host) {
  const add = (/** @type {Suggestion} */ { query }) =>
    host.go(changed(host.query(), { device: [...deviceNames(host.query()), query.device].join(), gpus: "" }));
  const box = new Combobox("card", { ...deviceSource(host, "card", add), placeholder: "Search" });
  return { element: labelled("card", "Add a different card", box.element), update: () => (box.label = "") };
}

/** Leaves a field alone while it is typed in. @param {HTMLInputElement} input @param {string} [value] */
function setText(input, value = "") {
  if (document.activeElement !== input) input.value = value;
}

/** @param {Host} host @returns {Control} */
function context(host) {
  const input = h("input", { id: "context", autocomplete: "off", spellcheck: "false" });
  const slider = h("input", { id: "slider", type: "range", min: 0, max: CONTEXTS.length - 1, "aria-label": "Context" });
  slider.value = String(CONTEXTS.indexOf(8192));
  const set = (/** @type {string} */ value) => host.go(changed(host.query(), { context: value }), "context");
  input.addEventListener("input", () => set(input.value));
  input.addEventListener("focus", () => input.select());
  slider.addEventListener("input", () => set(String(CONTEXTS[slider.valueAsNumber])));
  /** @param {Reply} reply */
  const update = ({ setting }) => {
    const asked = host.query().context;
    const isAnswered = setting && setting.query.context === asked;
    const tokens = isAnswered ? setting.context : Number(asked);
    input.placeholder = setting && !setting.query.context ? count(setting.context) : "";
    setText(input, asked && tokens ? count(tokens) : asked);
    if (!tokens) return;
    slider.value = String(CONTEXTS.findLastIndex((stop) => stop <= tokens));
    slider.ariaValueText = `${count(tokens)} tokens`;
  };
  return { element: labelled("context", "Context, tokens", h("div", { class: "slide" }, slider, input)), update };
}

/** @param {Field} field @param {Host} host @returns {Control} */
function select({ key, label, usual, choices }, host) {
  const menu = h("select", { id: key });
  menu.addEventListener("change", () => host.go(changed(host.query(), { [key]: menu.value })));
  /** @type {Control["update"]} */
  const update = (reply, view) => {
    const value = host.query()[key] ?? "";
    const all = [["", usual?.(reply, view) ?? ""], ...(choices?.(reply) ?? [])];
    if (!all.some(([choice]) => choice === value)) all.push([value, value]);
    const options = all.map(([choice, name]) => h("option", { value: choice }, name));
    patch(menu, fill(h("select"), options));
    menu.value = value;
  };
  return { element: labelled(key, label, h("div", { class: "menu" }, menu)), update };
}

/** @param {Field} field @param {Host} host @returns {Control} */
function text({ key, label, hint, unit = "", usual }, host) {
  const isNumber = !["filter", "draft", "since"].includes(key);
  const input = h("input", { id: key, autocomplete: "off", autocapitalize: "off", inputmode: isNumber && "decimal" });
  const set = () => {
    const value = /^[\d.]+$/.test(input.value) ? input.value + unit : input.value;
    host.go(changed(host.query(), { [key]: value, rows: "" }), key);
  };
  // Half of a name or a date is no mistake yet.
  input.addEventListener(isNumber || key === "filter" ? "input" : "change", set);
  /** @type {Control["update"]} */
  const update = (reply, view) => {
    input.placeholder = usual?.(reply, view) ?? labelOf(key);
    setText(input, host.query()[key]?.replace(unit, ""));
  };
  return { element: labelled(key, label, input, { hint }), update };
}

/** @param {Field} field @param {Host} host @returns {Control} */
function checkbox({ key, label }, host) {
  const input = h("input", { id: key, type: "checkbox" });
  input.addEventListener("change", () => host.go(changed(host.query(), { [key]: input.checked ? "1" : "" })));
  const element = h("label", { class: `field switch field-${key}` }, input, label);
  return { element, update: () => (input.checked = !!host.query()[key]) };
}
