// Turns the address into a view, and clicks and keys into a new address.

import * as api from "./api.js";
import { controls } from "./controls.js";
import { byId, h, patch } from "./dom.js";
import { usableBytes } from "./lookup.js";
import { message } from "./parts.js";
import { ask } from "./question.js";
import { address, inView, parse } from "./state.js";
import { accuracyView } from "./views/accuracy.js";
import { deviceView } from "./views/device.js";
import { fitView } from "./views/fit.js";
import { matrixView } from "./views/matrix.js";
import { absentView, unknownView } from "./views/unpriced.js";

/** @import { Shown } from "./controls.js" */
/** @import { View } from "./parts.js" */
/** @import { Scene } from "./question.js" */
/** @import { State } from "./state.js" */

const VIEWS = ["fit", "device", "matrix", "accuracy"];
/** Small changes reach the address once they pause: writing it is slow, and Safari limits how often. */
const SETTLE_MS = 150;
const landing = location.pathname;
const tabs = byId("tabs").querySelectorAll("a");

/** @type {Shown} */
let shown;
/** Tells the latest change from slower, earlier ones. */
let changes = 0;
let pendingAddress = 0;
const updateControls = controls(byId("controls"), { shown: () => shown, go: (state) => show(state, true) });

/** Fills in what the address leaves out. @param {State} asked @returns {Promise<Scene>} */
async function sceneOf(asked) {
  const meta = await api.meta();
  const devices = [...meta.devices, ...meta.unlisted];
  const device = devices.find((it) => it.device === (asked.device ?? meta.featured_device));
  if (!device) throw new UnknownDevice(asked.device);
  const view = VIEWS.find((name) => name === asked.view) ?? VIEWS[0];
  const model = asked.repo ? undefined : (asked.model ?? api.stem(meta.featured_path ?? ""));
  const state = { ...asked, view, model, device: device.device };
  return { state, meta, device, usable: usableBytes(device, asked.reserve) };
}

class UnknownDevice extends Error {}

/** @param {Scene} scene @returns {Promise<[Shown, View]>} */
async function draw(scene) {
  const { view, model, repo } = scene.state;
  if (view === "device") return [{ ...scene, modelName: "" }, await deviceView(scene)];
  if (view === "accuracy") return [{ ...scene, modelName: "" }, await accuracyView(scene)];
  const name = model ?? repo ?? "";
  const direct = model ? await api.model(model) : undefined;
  const known = direct ? undefined : await api.find(name);
  const file = direct ?? (known?.path ? await api.model(api.stem(known.path)) : undefined);
  if (known?.path && !file) throw new api.MissingFile(`v1/${known.path} is missing`);
  if (!file) return [{ ...scene, modelName: name }, absentView(scene, known?.repo ?? name, known)];
  const question = ask(scene, file);
  const drawn = question ? (view === "matrix" ? matrixView : fitView)(question) : unknownView(scene, file);
  return [{ ...scene, question, modelName: file.model.repo }, drawn];
}

/** @param {unknown} error @param {State} state */
function failure(error, state) {
  if (error instanceof UnknownDevice) {
    const again = h("a", { href: address({ ...state, device: undefined }) }, "Choose another");
    return message(`We don't list a device called ${error.message}`, h("p", {}, again, ", by name or by memory size."));
  }
  return message(
    "The data did not load",
    h(
      "p",
      {},
      `${error instanceof Error ? error.message : error}. The site may be in the middle of an update, or you may be offline.`,
    ),
    h("p", {}, h("a", { href: address(state) }, "Try again")),
  );
}

/** @param {State} asked @param {boolean} record Whether this is a new address, and not the browser's own. */
async function show(asked, record) {
  const change = ++changes;
  const before = shown?.state;
  const main = byId("view");
  main.ariaBusy = "true";
  /** @type {[Shown | undefined, View]} */
  const [next, view] = await sceneOf(asked)
    .then(draw)
    .catch((error) => [undefined, failure(error, asked)]);
  if (change !== changes) return;

  const state = next?.state ?? asked;
  const isNewPage = /** @type {const} */ (["view", "model", "repo", "device"]).some(
    (key) => before?.[key] !== state[key],
  );
  clearTimeout(pendingAddress);
  if (record && isNewPage) history.pushState(null, "", address(state));
  else if (record) pendingAddress = setTimeout(() => history.replaceState(null, "", address(state)), SETTLE_MS);
  if (next) updateControls((shown = next));
  for (const tab of tabs) {
    tab.href = address(inView(state, tab.dataset.view ?? ""));
    tab.ariaCurrent = tab.dataset.view === state.view ? "page" : null;
  }
  // A pre-rendered page keeps the title that search engines know it by.
  if (record || location.search || before) document.title = `${view.title} · vramdex`;
  const focused = main.contains(document.activeElement) ? document.activeElement?.id : undefined;
  patch(main, h("div", {}, view.content));
  main.ariaBusy = "false";
  if (focused !== undefined) (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  if (record && focused !== undefined && isNewPage) scrollTo(0, 0);
  byId("status").textContent = view.said;
}

function showAddress() {
  return show(parse(location.search, location.pathname === landing ? document.body.dataset : {}), false);
}

// Once the address moves to the root, a pre-rendered page's relative links would point elsewhere.
for (const element of document.querySelectorAll("a:not(.skip), link[rel=icon]")) {
  element.setAttribute("href", /** @type {HTMLAnchorElement} */ (element).href);
}

document.addEventListener("click", (event) => {
  const anchor = event.target instanceof Element && event.target.closest("a");
  if (!anchor || !anchor.href.startsWith(`${api.ROOT}?`) || anchor.hash) return;
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  show(parse(anchor.search), true);
});
addEventListener("popstate", showAddress);

await showAddress();
// Fetched only now, so that it never holds up the first answer. If it fails, the search will say so.
api.index().catch(() => {});
