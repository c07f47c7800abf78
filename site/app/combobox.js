// A search field with a list of suggestions, after the ARIA combobox pattern.

import { fill, h } from "./dom.js";
import { compact, gib } from "./format.js";

/** @import { Query, Suggestion } from "./types" */

/**
 * A suggestion, and what it changes. Other fields may be set while a search runs, so its whole `query` may be outdated.
 * @typedef {Suggestion & { change: Query }} Choice
 */

/**
 * @typedef {object} Source
 * @property {string} placeholder
 * @property {(query: string) => Promise<Choice[]>} search
 * @property {string} nothing What to say when nothing is found.
 * @property {(choice: Choice) => void} choose
 */

export class Combobox {
  /** @type {Choice[]} */
  #suggestions = [];
  #active = 0;
  /** What the field shows while it is closed. */
  #label = "";
  /** Tells the latest search from slower, earlier ones. */
  #searches = 0;
  #isSearching = false;
  /** Enter came before the search's results. The first of them is chosen, even if the visitor has moved on. */
  #takesFirst = false;

  /** @param {string} id @param {Source} source */
  constructor(id, source) {
    this.source = source;
    this.list = h("ul", { id: `${id}-list`, role: "listbox", "aria-label": `Matching ${id}s` });
    this.note = h("p", { role: "status" });
    this.popup = h("div", { class: "popup", hidden: true }, this.list, this.note);
    this.input = h("input", {
      id,
      role: "combobox",
      placeholder: source.placeholder,
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      "aria-autocomplete": "list",
      "aria-controls": this.list.id,
      "aria-expanded": "false",
    });
    this.element = h("div", { class: "combobox" }, this.input, this.popup);
    this.input.addEventListener("focus", () => this.input.select());
    this.input.addEventListener("click", () => this.popup.hidden && this.#open(""));
    this.input.addEventListener("input", () => this.#open(this.input.value));
    this.input.addEventListener("keydown", (event) => this.#press(event));
    this.input.addEventListener("blur", () => (this.#takesFirst ? this.#hide() : this.#close()));
    // The field keeps the focus, or the list would close before the click lands.
    this.popup.addEventListener("mousedown", (event) => event.preventDefault());
  }

  /** @param {string} label */
  set label(label) {
    this.#label = label;
    if (this.popup.hidden && !this.#isSearching) this.input.value = label;
  }

  /** @param {Choice[]} suggestions @param {string} [note] */
  show(suggestions, note) {
    this.#suggestions = suggestions;
    const options = suggestions.map((suggestion, index) => {
      const { label, downloads, usable_bytes } = suggestion;
      const hint = usable_bytes ? `${gib(usable_bytes)} usable` : downloads ? `${compact(downloads)} downloads` : "";
      const content = [h("span", {}, label), h("small", {}, hint)];
      const option = h("li", { id: `${this.list.id}-${index}`, role: "option" }, content);
      option.addEventListener("click", () => this.#choose(suggestion));
      return option;
    });
    fill(this.list, options).hidden = options.length === 0;
    this.note.textContent = note ?? (options.length ? "" : this.source.nothing);
    this.popup.hidden = false;
    this.input.ariaExpanded = "true";
    this.#activate(0);
  }

  /** @param {string} query */
  #open(query) {
    const search = ++this.#searches;
    [this.#isSearching, this.#takesFirst] = [true, false];
    if (this.popup.hidden) this.show([], "Searching…");
    /** @param {Choice[]} suggestions @param {string} [note] */
    const finish = (suggestions, note) => {
      if (search !== this.#searches) return;
      const first = this.#takesFirst && suggestions.at(0);
      [this.#isSearching, this.#takesFirst] = [false, false];
      if (first) this.#choose(first);
      else if (this.#hasFocus) this.show(suggestions, note);
      else this.#close();
    };
    const failed = (/** @type {Error} */ error) => finish([], `The search failed: ${error.message}.`);
    this.source.search(query).then(finish, failed);
  }

  get #hasFocus() {
    return document.activeElement === this.input;
  }

  #hide() {
    this.popup.hidden = true;
    this.input.ariaExpanded = "false";
    this.input.removeAttribute("aria-activedescendant");
  }

  #close() {
    this.#searches++;
    [this.#isSearching, this.#takesFirst] = [false, false];
    this.#hide();
    this.input.value = this.#label;
  }

  /** @param {number} index */
  #activate(index) {
    this.list.children[this.#active]?.removeAttribute("aria-selected");
    this.#active = index;
    const option = this.list.children[index];
    this.input.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.setAttribute("aria-selected", "true");
    option?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Choice} suggestion */
  #choose(suggestion) {
    this.#label = suggestion.label;
    this.#close();
    // On a phone the keyboard would hide the answer.
    if (matchMedia("(pointer: coarse)").matches) this.input.blur();
    else if (this.#hasFocus) this.input.select();
    this.source.choose(suggestion);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const { length } = this.#suggestions;
    if (step) {
      event.preventDefault();
      if (this.popup.hidden) this.#open("");
      else if (length) this.#activate((this.#active + step + length) % length);
    } else if (event.key === "Escape") {
      this.#close();
    } else if (event.key === "Enter") {
      if (this.#isSearching) this.#takesFirst = true;
      else if (length && !this.popup.hidden) this.#choose(this.#suggestions[this.#active]);
    }
  }
}
