// What there is to say of a model that has no answer.

import { isPlain, stem } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { chip, explain, link, message } from "../parts.js";
import { inView, NEW_MODEL } from "../state.js";
import { about, copyable } from "./run.js";

/** @import { ModelFile, RepoLink } from "../vramdex" */
/** @import { View } from "../parts.js" */
/** @import { Scene } from "../question.js" */

/** A model that the site has no file for. @param {Scene} scene @param {string} name @param {RepoLink} [known] */
export function absentView({ state, meta, device }, name, known) {
  const twin = known?.same_shape && stem(known.same_shape);
  const command = `vramdex fit ${isPlain(name) ? name : "MODEL"}${device.path ? ` --device ${device.device}` : ""}`;
  const why = known
    ? `It is in the catalog, but only the ${count(meta.matrix_models)} most downloaded models are priced here.`
    : `None of the ${count(meta.repos)} repos in the catalog has that name. Check the spelling, or search above.`;
  return message(
    known ? `${name} is not priced here` : `We don't know ${name || "any model yet"}`,
    h("p", {}, why),
    twin &&
      h(
        "p",
        {},
        link({ ...state, ...NEW_MODEL, model: twin }, twin),
        " has the same shape, so files of the same size need the same memory.",
      ),
    h("p", {}, "The command line answers for any repo:"),
    copyable(command),
  );
}

/** A model that nothing bounds, or that no engine loads on this device. @param {Scene} scene @param {ModelFile} file @returns {View} */
export function unknownView(scene, file) {
  const { state, meta, device } = scene;
  const { model, needs } = file;
  const elsewhere = link(inView(state, "matrix"), "The matrix shows where it runs");
  const why =
    model.basis === "unknown"
      ? h(
          "p",
          {},
          chip("unknown", true),
          " ",
          explain(meta, model.reasons?.split(" ") ?? []),
          " We would rather not guess.",
        )
      : h("p", {}, `No engine that we price loads its files on ${device.name}. `, needs.length > 0 && elsewhere);
  const view = message(
    `We can't tell for ${model.repo}`,
    why,
    model.detail && h("p", { class: "caption" }, model.detail),
  );
  return { ...view, content: h("div", {}, view.content, about(scene, file)) };
}
