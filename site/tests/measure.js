// Measures a built site: `node tests/measure.js ../output/site`.

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { bytesToAnswer, host } from "./harness.js";

const ROUNDS = 5;

const folder = process.argv[2];
const index = readFileSync(join(folder, "v1/index.json"));
const { models } = JSON.parse(index);
const size = ({ path }) => statSync(join(folder, "v1", path)).size;
const largest = `?model=${models.reduce((a, b) => (size(b) > size(a) ? b : a)).path.slice(7, -5)}`;

/** Milliseconds from each input event until the page is updated and laid out. Runs in the page. */
async function time([id, values]) {
  const input = document.getElementById(id);
  input.focus();
  const times = [];
  for (const value of values) {
    await new Promise((resolve) => setTimeout(resolve, 50));
    const updated = new Promise((resolve) => {
      new MutationObserver(resolve).observe(document.querySelector(`#${id}-list`) ?? document.querySelector("#view"), {
        childList: true,
      });
    });
    const start = performance.now();
    input.value = value;
    input.dispatchEvent(new Event("input"));
    await updated;
    document.body.getBoundingClientRect();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b);
}

const typed = (text) => [...text].map((_, end) => text.slice(0, end + 1));
const site = await host(folder);
console.log(`${models.length} models in an index of ${gzipSync(index).length} bytes gzipped`);
for (const address of ["", largest])
  console.log(`${await bytesToAnswer(site, address)} bytes gzipped to answer /${address}`);
for (const [address, id, values] of [
  ["", "model", typed("qwen 32b")],
  ["", "device", typed("rtx 4070")],
  [largest, "context", ["0", "1", "2", "3", "4"]],
  [largest, "reserve", ["1", "12", "20"]],
  ["?view=device&device=b200-180gb", "filter", typed("instruct")],
  [`${largest}&view=matrix`, "filter", ["r", "rt", "rtx", ""]],
]) {
  const page = await site.visitor();
  await page.open(address);
  await page.waitForLoadState("networkidle");
  const times = await page.evaluate(time, [id, Array(ROUNDS).fill(values).flat()]);
  console.log(
    `${id} at /${address}: median ${times[times.length >> 1].toFixed(1)} ms, worst ${times.at(-1).toFixed(1)} ms`,
  );
  await page.close();
}
await site.close();
