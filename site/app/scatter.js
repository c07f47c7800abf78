// Predicted against measured, on two equal logarithmic axes.

import { svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [380, 350, 58, 362, 10, 312];
const MOST_TICKS = 5;

/** @param {number[][]} points Each is measured, then predicted. @param {string} unit @param {string} label */
export function scatter(points, unit, label) {
  const plotted = points.filter((point) => point.every((value) => value > 0));
  const exponents = plotted.flat().map(Math.log2);
  const first = Math.floor(exponents.reduce((a, b) => Math.min(a, b), exponents[0] ?? 0));
  const span = Math.max(1, Math.ceil(exponents.reduce((a, b) => Math.max(a, b), first)) - first);
  const share = (/** @type {number} */ value) => (Math.log2(value) - first) / span;
  const x = (/** @type {number} */ value) => (LEFT + share(value) * (RIGHT - LEFT)).toFixed(1);
  const y = (/** @type {number} */ value) => (BOTTOM - share(value) * (BOTTOM - TOP)).toFixed(1);
  const step = Math.ceil(span / MOST_TICKS);
  const ticks = Array.from({ length: Math.floor(span / step) + 1 }, (_, index) => 2 ** (first + index * step));
  const axes = ticks.map((tick) => {
    const text = tick < 1 ? `1/${1 / tick}` : tick;
    return [
      svg("path", { class: "grid", d: `M${x(tick)} ${TOP}V${BOTTOM}M${LEFT} ${y(tick)}H${RIGHT}` }),
      svg("text", { x: x(tick), y: BOTTOM + 15, "text-anchor": "middle" }, text),
      svg("text", { x: LEFT - 6, y: y(tick), dy: 4, "text-anchor": "end" }, text),
    ];
  });
  const middle = { "text-anchor": "middle" };
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    axes,
    svg("path", { class: "equal", d: `M${LEFT} ${BOTTOM}L${RIGHT} ${TOP}` }),
    svg("path", { class: "point", d: plotted.map(([across, up]) => `M${x(across)} ${y(up)}h0`).join("") }),
    svg("text", { ...middle, x: (LEFT + RIGHT) / 2, y: HEIGHT - 4 }, `Measured, ${unit}`),
    svg("text", { ...middle, transform: `translate(11 ${(TOP + BOTTOM) / 2}) rotate(-90)` }, `Predicted, ${unit}`),
  );
}
