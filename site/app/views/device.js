// What runs on my device? Each popular model's best variant.

import * as api from "../api.js";
import { h } from "../dom.js";
import { compact, count, ENGINES, gib, inGib, tokens } from "../format.js";
import { chip, link, message, table } from "../parts.js";
import { matcher } from "../search.js";
import { inView, NEW_MODEL } from "../state.js";

/** @import { BestVariant } from "../vramdex" */
/** @import { Child } from "../dom.js" */
/** @import { View } from "../parts.js" */
/** @import { Scene } from "../question.js" */

const ROWS_A_PAGE = 30;

/** What `sort` may name, each from the greatest down; a leading `-` turns it round. @type {Record<string, (pick: BestVariant) => number | null>} */
const ORDERS = {
  params: (pick) => pick.params,
  needs: (pick) => pick.high_bytes,
  context: (pick) => pick.max_context,
  speed: (pick) => pick.tokens_per_s,
};

/** @param {Scene} scene @returns {Promise<View>} */
export async function deviceView(scene) {
  const { state, device, usable } = scene;
  const listed = standIn(scene);
  if (!listed?.path) {
    const text = `Lists are made for listed devices, and none of this kind has as little as ${gib(usable)} usable.`;
    return message(
      "No list for this little memory",
      h("p", {}, text, " ", link(inView(state, "fit"), "Try one model"), "."),
    );
  }
  const { models } = await api.device(listed.path);
  // Another card's speeds say nothing of this one.
  const picks = listed === device ? models : models.map((pick) => ({ ...pick, tokens_per_s: null }));
  const groups = sorted(folded(filtered(scene, picks)), state.sort);
  const rows = Number(state.rows) || ROWS_A_PAGE;
  const said = `${count(groups.length)} ${groups.length === 1 ? "model runs" : "models run"} on ${device.name}`;
  const borrowed = ` This is the list of the ${listed.name}, the nearest with no more than your ${gib(usable)}.`;
  const more = link({ ...state, rows: String(rows + ROWS_A_PAGE) }, "Show more");
  more.id = "more";
  const nothing = models.length
    ? "No model passes these filters. Try fewer words, or a shorter context."
    : "No popular model fits.";
  const bodies = groups.slice(0, rows).map((group) => body(scene, group));
  const content = h(
    "section",
    { class: "card" },
    h("h1", {}, said),
    h(
      "p",
      { class: "caption" },
      `The largest variant of each that fits in ${gib(listed.usable_bytes)} at 8K context.`,
      listed.usable_bytes !== usable && borrowed,
    ),
    groups.length ? table("Models", "models", heading(scene), bodies) : h("p", { class: "empty" }, nothing),
    groups.length > rows && h("p", { class: "more" }, more),
    groups.length > 0 &&
      h(
        "p",
        { class: "caption" },
        "A dashed verdict is rough: its size is computed or its shape is guessed. Open the model to see why.",
      ),
  );
  return { title: `What runs on ${device.name}?`, said, content };
}

/** The device whose list is safe for the memory at hand. @param {Scene} scene */
function standIn({ meta, device, usable }) {
  if (device.path && device.usable_bytes === usable) return device;
  const smaller = meta.devices.filter((it) => it.platform === device.platform && it.usable_bytes <= usable);
  return smaller.sort((a, b) => a.usable_bytes - b.usable_bytes || Number(a === device) - Number(b === device)).at(-1);
}

/** @param {Scene} scene @param {BestVariant} pick */
const engineOf = ({ meta }, pick) => meta.profiles.find(({ profile }) => profile === pick.profile)?.engine ?? "generic";

/** @param {Scene} scene @param {BestVariant[]} picks */
function filtered(scene, picks) {
  const { filter = "", least, engine, exact } = scene.state;
  const matches = matcher(filter);
  return picks.filter(
    (pick) =>
      (pick.max_context ?? 0) >= (Number(least) || 0) &&
      (!engine || engineOf(scene, pick) === engine) &&
      (!exact || pick.basis === "exact") &&
      matches(`${pick.repo} ${pick.original_model ?? ""}`),
  );
}

/** Each model with its re-uploads. The first of a group speaks for it: an exact one, and the original if it can. @param {BestVariant[]} picks */
function folded(picks) {
  const rank = (/** @type {BestVariant} */ pick) =>
    2 * Number(pick.basis !== "exact") + Number("original_model" in pick);
  const groups = Map.groupBy(picks, (pick) => pick.original_model ?? pick.repo);
  return [...groups.values()].map((group) => group.sort((a, b) => rank(a) - rank(b)));
}

/** Exact shapes stay first in every order. @param {BestVariant[][]} groups @param {string} [sort] */
function sorted(groups, sort = "") {
  const figure = new Map(Object.entries(ORDERS)).get(sort.replace(/^-/, "")) ?? (() => 0);
  const direction = sort.startsWith("-") ? -1 : 1;
  const guessed = (/** @type {BestVariant} */ pick) => Number(pick.shape_basis !== "exact");
  return groups.sort(([a], [b]) => guessed(a) - guessed(b) || direction * ((figure(b) ?? 0) - (figure(a) ?? 0)));
}

/** @param {Scene} scene */
function heading({ state }) {
  /** @param {string} order @param {string} label @param {string} kind */
  const sortable = (order, label, kind) => {
    const now = (state.sort ?? "") === order ? "descending" : state.sort === `-${order}` && "ascending";
    const toggle = link({ ...state, sort: order && now === "descending" ? `-${order}` : order }, label);
    toggle.id = `sort-${order}`;
    return h("th", { class: kind, "aria-sort": now }, toggle);
  };
  const cells = [
    sortable("", "Model, by popularity", ""),
    sortable("params", "Size", "number"),
    h("th", { class: "wide-only" }, "Best variant"),
    sortable("needs", "GiB", "number"),
    sortable("context", "Longest", "number"),
    sortable("speed", "Tokens/s", "number"),
    h("th", { class: "wide-only" }, "Verdict"),
  ];
  return h("thead", {}, h("tr", {}, cells));
}

/** @param {Scene} scene @param {BestVariant[]} group */
function body(scene, [first, ...others]) {
  const label = `${others.length} more ${others.length === 1 ? "upload" : "uploads"}`;
  const unfold = others.length > 0 && h("button", { class: "link", "aria-expanded": "false" }, label);
  const from = first.original_model && h("span", {}, `from ${first.repo}`);
  if (unfold) {
    unfold.addEventListener("click", () => {
      const open = unfold.ariaExpanded === "false";
      const lead = unfold.closest("tr");
      unfold.ariaExpanded = String(open);
      while (lead?.nextSibling) lead.nextSibling.remove();
      if (open) lead?.after(...others.map((pick) => row(scene, pick, pick.repo, null)));
    });
  }
  return h("tbody", {}, row(scene, first, first.original_model ?? first.repo, [from, unfold]));
}

/** @param {Scene} scene @param {BestVariant} pick @param {string} name @param {Child} notes */
function row(scene, pick, name, notes) {
  const { profile, variant, params, max_context, tokens_per_s } = pick;
  const state = {
    ...inView(scene.state, "fit"),
    ...NEW_MODEL,
    context: undefined,
    model: api.stem(pick.path),
    profile,
    variant,
  };
  /** @param {string} unit Shown where the heading is far away. @param {Child} value */
  const number = (unit, value) => h("td", { class: "number", "data-unit": unit }, value ?? "–");
  return h(
    "tr",
    { class: pick.basis !== "exact" && "unsure" },
    h("th", { scope: "row" }, link(state, name), h("small", {}, notes)),
    number("", params && compact(params)),
    h("td", { class: "best" }, variant, " ", h("small", {}, ENGINES[engineOf(scene, pick)])),
    number(" GiB", inGib(pick.high_bytes)),
    number(" max", max_context && tokens(max_context)),
    number(" t/s", tokens_per_s),
    h("td", { class: "verdict" }, chip(pick.verdict, pick.basis !== "exact")),
  );
}
