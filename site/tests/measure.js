// Measures a built site: `node tests/measure.js ../output/site`.

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { bytesToOpen, host } from "./harness.js";

const ROUNDS = 5;

const folder = process.argv[2];
const { models } = JSON.parse(readFileSync(join(folder, "v1/index.json")));
const size = ({ path }) => statSync(join(folder, "v1", path)).size;
const largest = `?model=${models.reduce((a, b) => (size(b) > size(a) ? b : a)).repo}`;

/** Milliseconds from each input event until the page is updated and laid out. Runs in the page. */
async function time([id, values]) {
  const input = document.getElementById(id);
  input.focus();
  const times = [];
  for (const value of values) {
    await new Promise((resolve) => setTimeout(resolve, 50));
    const start = performance.now();
    input.value = value;
    input.dispatchEvent(new Event("input"));
    await new Promise((resolve) => {
      const watched = document.getElementById(`${id}-list`)?.parentElement ?? document.getElementById("status");
      new MutationObserver(resolve).observe(watched, { childList: true, subtree: true });
    });
    document.body.getBoundingClientRect();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b);
}

const typed = (text) => [...text].map((_, end) => text.slice(0, end + 1));
const site = await host(folder);
console.log(`${await bytesToOpen(site)} bytes gzipped to the opening answer`);
console.log(`${gzipSync(readFileSync(join(folder, "app/vramdex.wasm"))).length} bytes gzipped in the module`);
console.log(`${models.length} popular models`);
for (const [address, id, values] of [
  ["?view=fit", "slider", ["2", "4", "6", "8", "10"]],
  [largest, "slider", ["2", "4", "6", "8", "10"]],
  [`${largest}&device=rtx-3060-12gb`, "context", ["5000", "20000", "100000"]],
  ["?view=fit", "model", typed(models[0].repo.slice(0, 8))],
  ["?view=fit", "device", typed("rtx 4070")],
  ["?view=device", "slider", ["4", "8"]],
  [`${largest}&view=matrix`, "slider", ["4", "8"]],
  [`${largest}&view=plan`, "slider", ["4", "8"]],
]) {
  const page = await site.visitor();
  await page.open(address);
  // Processor time still means something on a busy machine.
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const times = await page.evaluate(time, [id, Array(ROUNDS).fill(values).flat()]);
  const { metrics } = await devtools.send("Performance.getMetrics");
  const busy = (1000 * metrics.find(({ name }) => name === "TaskDuration").value) / times.length;
  const [best, median, worst] = [times[0], times[times.length >> 1], times.at(-1)].map((ms) => `${ms.toFixed(0)} ms`);
  console.log(
    `${id} at /${address}: best ${best}, median ${median}, worst ${worst}; ${busy.toFixed(0)} ms of the page's thread, with painting`,
  );
  await page.close();
}
await site.close();
