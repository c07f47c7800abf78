import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { at, site } from "./built.js";
import { bytesToAnswer } from "./harness.js";

const GGUF = "quants/Dense-7B-GGUF";

/** Each address, with words that its view must hold. */
const VIEWS = [
  ["", /Yes, /],
  [at({ model: GGUF, device: "rtx-4060-8gb", variant: "Q8_0_XL" }), /No, it won't fit.*What would fit/s],
  [at({ model: "acme/Novel-7B" }), /Why rough\?.*The architecture is one whose rules we do not know/],
  [at({ model: "acme/Gated-7B" }), /We can't tell.*gated/s],
  [at({ repo: "someone/Obscure-7B" }), /not priced here.*acme\/Dense-7B has the same shape/s],
  [at({ view: "device", device: "cuda:20" }), /models run on Any NVIDIA card with 20 GB/],
  [at({ view: "matrix", model: GGUF }), /on every device.*NVIDIA cards.*Macs/s],
  [at({ view: "accuracy" }), /last read on \d{4}-.*mock CUDA runtime.*Median error/s],
  [`models/${GGUF}.html`, /quants\/Dense-7B-GGUF as Q8_0_XL/],
  ["devices/apple-m4-24gb.html", /models run on Apple M4 24 GB/],
];

for (const [colorScheme, width] of [
  ["light", 1280],
  ["dark", 1280],
  ["light", 360],
  ["dark", 360],
]) {
  test(`every view is sound in ${colorScheme} at ${width} pixels`, async () => {
    const page = await site.visitor({ colorScheme, viewport: { width, height: 800 } });
    for (const [address, words] of VIEWS) {
      await page.open(address);
      assert.match(await page.textContent("#view"), words);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, address);
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      page.problems.push(...serious.map(({ id, nodes }) => `${id} at ${address}: ${nodes[0].html}`));
    }
    assert.deepEqual(page.problems, []);
    await page.close();
  });
}

test("the first answer for a repo of 25 variants comes within 150 kB", async () => {
  const bytes = await bytesToAnswer(site, at({ model: GGUF }));
  assert.ok(bytes > 50_000 && bytes < 150_000, `${bytes} bytes`);
});

test("pre-rendered pages have titles and figures without JavaScript", async () => {
  const page = await site.visitor({ javaScriptEnabled: false });
  await page.goto(site.root);
  await page.getByRole("link", { name: "All models and devices" }).click();
  await page.getByRole("link", { name: "GeForce RTX 4090 24 GB" }).click();
  assert.equal(await page.title(), "What runs on the GeForce RTX 4090 24 GB? · vramdex");
  await page.getByRole("link", { name: GGUF }).click();
  assert.equal(await page.title(), `${GGUF}: VRAM requirements · vramdex`);
  assert.equal(await page.getByRole("row", { name: "llama.cpp" }).count(), 25);
});
