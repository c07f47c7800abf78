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
      const watched = document.getElementById(`${id}-list`) ?? document.getElementById("status");
      new MutationObserver(resolve).observe(watched, { childList: true });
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
  // Processor time still means something on a busy machine.
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const times = await page.evaluate(time, [id, Array(ROUNDS).fill(values).flat()]);
  const { metrics } = await devtools.send("Performance.getMetrics");
  const busy = (1000 * metrics.find(({ name }) => name === "TaskDuration").value) / times.length;
  const [median, worst, mean] = [times[times.length >> 1], times.at(-1), busy].map((ms) => `${ms.toFixed(0)} ms`);
  console.log(`${id} at /${address}: median ${median}, worst ${worst}; ${mean} of the page's thread, with painting`);
  await page.close();
}
await site.close();
