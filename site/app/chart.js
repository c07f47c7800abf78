// Memory against context: a column for each priced context, with the device's line across them.

import { h } from "./dom.js";
import { gib, inGib, tokens } from "./format.js";
import { link, mark, stack, VERDICTS } from "./parts.js";
import { pinned } from "./question.js";

/** @import { Question } from "./question.js" */

/** Columns far above the line are cut short, or those near it would be too flat to read. */
const MOST_TIMES_USABLE = 2;

/** @param {Question} question */
export function chart(question) {
  const { row, usable, answer: chosen } = question;
  const answers = row.needs.contexts.map((context) => row.answer(context, usable));
  const tallest = Math.max(usable, ...answers.map((answer) => answer.high));
  const top = Math.min(tallest, MOST_TIMES_USABLE * Math.max(usable, chosen.high));
  const columns = answers.map((answer) => {
    const column = link(
      { ...pinned(question), context: String(answer.context) },
      h(
        "span",
        { class: answer.high > top ? "plot cut" : "plot" },
        h("span", { class: "value" }, inGib(answer.high)),
        stack(answer, Math.max(top, answer.high)),
      ),
      h("span", { class: "unseen" }, " GiB at "),
      h("span", { class: `axis ${answer.verdict}` }, tokens(answer.context), mark(answer.verdict)),
      h("span", { class: "unseen" }, ` tokens: ${VERDICTS[answer.verdict].word}`),
    );
    column.id = `context-${answer.context}`;
    column.ariaCurrent = String(answer.context === chosen.context);
    return column;
  });
  return [
    h("p", { class: "caption" }, "GiB to plan for. ", h("span", { class: "line-key" }), ` ${gib(usable)} usable.`),
    h("div", { class: "chart", "--line": usable / top }, columns),
  ];
}
