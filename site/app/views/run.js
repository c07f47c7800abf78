// Getting a model and starting it, and what else there is to say about its repo.

import { ROOT, stem } from "../api.js";
import { fill, h } from "../dom.js";
import { compact, ENGINES, gib, tokens } from "../format.js";
import { card, link, tag } from "../parts.js";
import { isComputed } from "../question.js";
import { toModel } from "../search.js";
import { NEW_MODEL } from "../state.js";

/** @import { ModelFile, ModelRow, VariantFile } from "../vramdex" */
/** @import { Question, Scene } from "../question.js" */

/** A longer list of shards starts folded. */
const MOST_OPEN_FILES = 4;

/** @param {string[]} paths */
const onHub = (...paths) => `https://huggingface.co/${paths.join("/").split("/").map(encodeURIComponent).join("/")}`;

/** @param {string} text @param {string} [id] */
export function copyable(text, id) {
  const button = h("button", { "aria-live": "polite" }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      fill(button, "Copied");
    } catch {
      // Only secure pages may write to the clipboard.
      getSelection()?.selectAllChildren(button.previousSibling ?? button);
    }
  });
  return h("div", { class: "copyable" }, h("code", { id }, text), button);
}

/** @param {ModelRow} model @param {VariantFile[]} files */
function downloads({ repo, sha }, files) {
  const items = files.map(({ path, bytes }) =>
    h("li", {}, h("a", { href: onHub(repo, "resolve", sha ?? "main", path) }, path), h("span", {}, gib(bytes))),
  );
  const list = h("ul", { class: "files" }, items);
  return files.length > MOST_OPEN_FILES ? h("details", {}, h("summary", {}, `${files.length} files`), list) : list;
}

/** @param {Question} question */
export function run(question) {
  const { file, variant, profile, answer } = question;
  const { model, projectors } = file;
  const command = variant.commands[profile.profile]?.join(String(answer.context));
  const assumed = `${ENGINES[profile.engine]} ${profile.engine_version}, with its defaults for all else`;
  const projectorFiles = projectors.flatMap((projector) => projector.files);
  return card(
    "Run it",
    command && [copyable(command, "command"), h("p", { class: "caption" }, `The figures are for ${assumed}.`)],
    weights(question),
    projectorFiles.length > 0 && [
      h("h3", {}, "For images or audio, add a projector (not counted above)"),
      downloads(model, projectorFiles),
    ],
  );
}

/** @param {Question} question */
function weights(question) {
  const { file, variant } = question;
  const { source, sha } = file.model;
  const size = gib(variant.weight_bytes ?? 0);
  if (isComputed(question)) {
    const text = `We have seen no ${variant.variant} files in this repo. They would take ${size}.`;
    return h("p", {}, text, variant.format === "gguf" && findGguf(file));
  }
  if (source === "custom") return h("p", {}, `Its weights take ${size}, as this catalog's owner states.`);
  const revision = sha ? `, at revision ${sha.slice(0, 7)}` : "";
  return [h("h3", {}, `Download ${size}${revision}`), downloads(file.model, variant.files)];
}

/** @param {ModelFile} file */
function findGguf({ model, gguf_repos }) {
  if (gguf_repos.length > 0) return " The GGUF repos under “About this model” have published ones.";
  const href = `https://huggingface.co/models?${new URLSearchParams({ other: `base_model:quantized:${model.repo}` })}`;
  return model.source !== "custom" && h("span", {}, " ", h("a", { href }, "Look for them on the Hub"), ".");
}

/** @param {Scene} scene @param {ModelFile} file */
export function about({ state }, { model, badge, original_path, gguf_repos }) {
  const active = model.params_active !== model.params && model.params_active;
  const original = original_path && { ...state, ...NEW_MODEL, model: stem(original_path) };
  const facts = Object.entries({
    Repo: model.source === "custom" ? model.repo : h("a", { href: onHub(model.repo) }, model.repo),
    "Derived from": original && link(original, model.original_model),
    Parameters: model.params && compact(model.params) + (active ? `, ${compact(active)} active` : ""),
    Architecture: model.family,
    "Trained context": model.native_context && tokens(model.native_context),
    Licence: model.license && model.license + (model.gated ? " (gated)" : ""),
    Downloads: model.downloads && `${compact(model.downloads)} a month`,
  });
  const listed = facts.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : []));
  const derived = gguf_repos.map((it) =>
    h("li", {}, link({ ...state, ...NEW_MODEL, ...toModel(it) }, it.repo), !it.path && tag("not priced")),
  );
  const section = card(
    "About this model",
    h("dl", { class: "facts" }, listed),
    derived.length > 0 && [h("h3", {}, "GGUF repos of this model"), h("ul", { class: "files" }, derived)],
    badge && forModelCard(badge),
  );
  section.classList.add("about");
  return section;
}

/** @param {string} badge */
function forModelCard(badge) {
  const [image, page] = [badge, badge.replace(/^badges(.*)svg$/, "models$1html")].map((path) => new URL(path, ROOT));
  return h(
    "details",
    {},
    h("summary", {}, "A badge for its model card"),
    h("img", { src: image.href, alt: "The badge, with this model's range of memory", height: 20, loading: "lazy" }),
    copyable(`[![VRAM](${image})](${page})`),
  );
}
