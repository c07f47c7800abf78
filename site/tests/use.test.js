// Everyday tasks, done as a visitor would do them.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { at, fit, GGUF, hub, rounded, site } from "./built.js";

const MARKUP = `<img src=x onerror="alert('&amp;')">$(id)\`id\``;
const TOO_BIG = { model: GGUF, device: "rtx-4060-8gb", variant: "Q8_0_XL", context: 32768 };
const disk = mkdtempSync(join(tmpdir(), "vramdex-"));
after(() => rmSync(disk, { recursive: true }));

/** Runs `steps` on a page that opens at `address`, and allows only the problems that `expected` matches. */
function visit(name, address, steps, { expected = /^$/, ...options } = {}) {
  test(name, async (run) => {
    const page = await site.visitor(options);
    run.after(() => ((site.meddle = hub.spoil = undefined), page.close()));
    await page.open(address);
    await steps(page);
    assert.deepEqual(
      page.problems.filter((problem) => !expected.test(problem)),
      [],
    );
  });
}

const field = (page, label) => page.getByLabel(label, { exact: true });
const click = (page, name) => page.getByRole("link", { name }).first().click();

async function choose(page, label, text) {
  await field(page, label).fill(text);
  await page.keyboard.press("Enter");
}

visit("a question can be asked by keyboard alone, and its link gives the same view", "", async (page) => {
  await choose(page, "Model", "dense gguf");
  await page.shows(`${GGUF} as`);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await page.keyboard.type("3060 12");
  await page.keyboard.press("Enter");
  await page.shows("on GeForce RTX 3060 12 GB");
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowRight");
  await page.shows("at 12K context");
  await page.getByRole("link", { name: "Q4_K_M", exact: true }).press("Enter");
  await page.shows("as Q4_K_M");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Q4_K_M");
  await page.getByRole("button", { name: "More options" }).press("Enter");
  await field(page, "KV cache").selectOption("q8_0");
  await field(page, "Reserve, GiB").fill("3");
  await page.shows(/9\.0\sGiB usable/);

  const shown = await page.textContent("#view");
  await page.waitForURL(/reserve=3/);
  await page.reload();
  await page.settled();
  assert.equal(await page.textContent("#view"), shown);
  await click(page, /Reserve, GiB: 3/);
  await page.shows(/11\.0\sGiB usable/);
});

visit("search takes what the command line takes", "", async (page) => {
  const first = async (method, text) => (await page.ask(method, {}, text)).reply[0];
  for (const [text, label] of [
    ["M4", /^Apple M4 \d/],
    ["NVIDIA GeForce RTX 3090", /^GeForce RTX 3090 24 GB$/],
    ["NVIDIA H100 80GB HBM3", /H100 SXM/],
    ["20 GB", /^NVIDIA card with 20 GB$/],
    ["cpu", /^CPU$/],
  ]) {
    assert.match((await first("devices", text)).label, label);
  }
  for (const [text, label] of [
    ["acme/dense-7b", "acme/Dense-7B"],
    ["someone/obs", "someone/Obscure-7B"],
    ["qwen3:8b", "Qwen/Qwen3-8B"],
    ["nobody/Unlisted", "Read nobody/Unlisted from the Hub"],
  ]) {
    assert.equal((await first("models", text)).label, label);
  }
  await choose(page, "Model", `https://huggingface.co/${GGUF}/blob/main/Dense-7B-Q3_K_S.gguf`);
  await page.shows(`${GGUF} as Q3_K_S`);
  await choose(page, "Device", "cpu");
  await page.shows(/as Q3_K_S.*on CPU 32 GB/);
});

visit("advice can be followed, and Back undoes it", at(TOO_BIG), async (page) => {
  for (const advice of [/layers on the GPU/, /Split it over \d/, /Use Q\d/]) {
    await click(page, advice);
    await page.shows(/^✓*!?It fits/);
    assert.match(await page.textContent("#command"), /^llama-server /);
    await page.goBack();
    await page.shows("It won't fit");
  }
});

visit("the focus stays in the view when the link that had it is gone", at(TOO_BIG), async (page) => {
  await page
    .getByRole("link", { name: /layers on the GPU/ })
    .first()
    .press("Enter");
  await page.shows(/^✓*!?It fits/);
  assert.ok(await page.evaluate(() => document.querySelector("#view").contains(document.activeElement)));
});

visit("a machine can have unequal cards, RAM, or a raised Mac limit", at(TOO_BIG), async (page) => {
  await page.getByRole("button", { name: "More options" }).click();
  await choose(page, "Add a different card", "3060 12");
  await field(page, "RAM, GiB").fill("48");
  await page.shows(/as Q8_0_XL.*RTX 4060 8 GB \+ GeForce RTX 3060 12 GB.*System RAM/);
  await choose(page, "Device", "m4 max 64");
  await field(page, "Raised Mac limit, MiB").fill("61440");
  await page.shows(/as Q8_0_XL.*60\.0\sGiB usable/);
});

visit("a choice made before the module has loaded stands, with whatever is set meanwhile", "", async (page) => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  site.meddle = (path) => path.endsWith(".wasm") && held;
  // The page is opened again, since the first visit has already asked for the module.
  await page.open("");
  await page.getByRole("button", { name: "More options" }).click();
  await choose(page, "Model", "dense gguf");
  await choose(page, "Device", "4060 8");
  await choose(page, "Add a different card", "3060 12");
  await field(page, "RAM, GiB").fill("48");
  release();
  await page.shows(/Dense-7B-GGUF as.*RTX 4060 8 GB \+ GeForce RTX 3060 12 GB/);
  await page.waitForURL(/ram=48/);
  assert.equal(await page.evaluate(() => document.activeElement.id), "ram");
});

visit("the addresses of the first release still open their answers", "", async (page) => {
  await page.open(`?model=${GGUF}&device=metal:20&profile=llama.cpp-q8_0&variant=Q4_K_M&context=32768&reserve=0.5`);
  await page.shows(/as Q4_K_M at 32K context in llama.cpp, on Apple Mac with 20 GB.*19\.5\sGiB usable.*q8_0/s);
  await page.open("?repo=acme/tuned-7b-preview");
  await page.shows("Renamed. acme/tuned-7b-preview is now acme/Tuned-7B");
  await page.open("?view=device&device=cuda:20&least=32768&exact=1&filter=dense");
  await page.shows(/What runs on NVIDIA card with 20 GB.*at 32K context.*Dense/);
});

visit("a bad value gets a message, and what was shown stays", at({ model: GGUF }), async (page) => {
  await field(page, "Context, tokens").fill("lots");
  await page.says(/Context.*lots is not a number of tokens/);
  assert.equal(await field(page, "Context, tokens").getAttribute("aria-invalid"), "true");
  assert.match(await page.textContent("#view.stale"), /It fits/);
  for (const [options, words] of [
    [{ device: "rtx-9999" }, /No device matches rtx-9999/],
    [{ view: "chart" }, /no view called chart/],
    [{ reserve: "-1" }, /-1 is not a size/],
    [{ model: GGUF, variant: "Q9" }, /no variant Q9/],
    [{ model: "qwen3" }, /could be any of these.*Qwen\/Qwen3/],
  ]) {
    await page.open(at(options));
    await page.says(words);
    await page.getByRole("alert").getByRole("link").first().click();
    await page.locator("#answer").waitFor();
  }
});

visit(
  "a slow load says so and loses no choice, and a failed one keeps what was shown",
  at({ model: "openai-community/gpt2" }),
  async (page) => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    site.meddle = () => held;
    await click(page, "What runs?");
    await field(page, "Filter").fill("gemma");
    await field(page, "Context, tokens").fill("16k");
    await page.says("Still loading");
    release(503);
    await page.says("status 503");
    assert.match(await page.textContent("#view"), /gpt2 as/);
    site.meddle = undefined;
    await page.getByRole("button", { name: "Try again" }).click();
    await page.shows(/at 16K context.*google\/gemma/);
    assert.equal(await page.locator("#view tbody tr").count(), 1);
  },
  { expected: /503/ },
);

const expected = new RegExp(`^(${hub.origin}|${hub.cdn})/|status of 401`);
visit(
  "a repo that the catalog lacks is read from the Hub, but only when asked",
  at({ ...TOO_BIG, model: "elsewhere/Dense-7B-GGUF" }),
  async (page) => {
    await page.says("The catalog does not have elsewhere/Dense-7B-GGUF");
    assert.deepEqual(hub.requests, []);
    await click(page, "Read elsewhere/Dense-7B-GGUF from the Hub");
    await page.shows(/It won't fit.*From the Hub, by this browser/s);
    const headers = hub.repos[1].siblings.reduce((sum, file) => sum + hub.start(file).length, 0);
    assert.ok(hub.bytesSent < headers / 3, `${hub.bytesSent} of ${headers}: each tokenizer was read`);

    // Each has the files of a catalogued repo. Only the operator's families.toml knows the last one's architecture.
    for (const twin of [GGUF, "acme/Dense-7B", "someone/Obscure-7B", "acme/Gated-7B", "acme/House-7B"]) {
      const model = twin.replace(/^\w+/, "elsewhere");
      const { reply } = await page.ask("fit", { model, from: "hub", device: "rtx-4060-8gb" });
      const report = JSON.parse(
        JSON.stringify(reply.report).replaceAll("elsewhere/Dense-7B-GGUF", GGUF).replaceAll(model, twin),
      );
      const wanted = await fit(twin, { device: "rtx-4060-8gb" });
      const unpinned = (it) => ({ ...it, command: it.command?.replace(/[0-9a-f]{40}/g, ""), problems: [] });
      assert.deepEqual(rounded(unpinned(report)), rounded(unpinned(wanted)));
    }
    await choose(page, "Model", "nobody/Nothing");
    await page.says("the Hub shows no such repo");
    assert.deepEqual([...hub.referrers], [undefined]);
  },
  { expected },
);

// Each has a page of its own, since a second question would share the downloads that the first left underway.
for (const [fault, spoil, cause] of [
  ["ignores a range", () => ({ status: 200 }), "the Hub answered with status 200"],
  ["cuts a range short", (body) => ({ body: body.subarray(1) }), "the Hub sent the wrong part of a file"],
]) {
  const steps = async (page) => {
    hub.spoil = spoil;
    const outcome = await page.ask("fit", { model: "elsewhere/Dense-7B-GGUF", from: "hub" });
    assert.equal(outcome.cause, cause);
  };
  visit(`a Hub that ${fault} gives no answer`, "", steps, { expected });
}

visit(
  "a file's name on the Hub stays a path",
  "",
  async (page) => {
    const marked = hub.repos.find(({ id }) => id === "elsewhere/Marked-GGUF");
    const siblings = [
      { ...marked.siblings.find(({ rfilename }) => rfilename.endsWith(".gguf")), rfilename: "a#b?c%41.gguf" },
    ];
    hub.repos.push({ ...marked, id: "elsewhere/Odd-GGUF", siblings });
    const { reply, cause } = await page.ask("fit", { model: "elsewhere/Odd-GGUF", from: "hub" });
    assert.equal(reply?.report.basis, "exact", cause);
  },
  { expected },
);

visit(
  "a module that failed to load is asked for again",
  "",
  async (page) => {
    site.meddle = (path) => (path.endsWith(".wasm") ? 503 : undefined);
    await page.open(at({ model: GGUF }));
    await page.says("status 503");
    site.meddle = undefined;
    await page.getByRole("button", { name: "Try again" }).click();
    await page.shows(`${GGUF} as`);
  },
  { expected: /503/ },
);

visit("a late answer does not replace that of a later question", at({ model: GGUF }), async (page) => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  site.meddle = (path) => path === "v1/accuracy.json" && held;
  await click(page, "Accuracy");
  await click(page, "Matrix");
  await page.shows("on every device");
  const late = page.waitForEvent("requestfinished", (request) => request.url().endsWith("accuracy.json"));
  release();
  await late;
  // A round trip to the worker gives the late answer its turn.
  await page.ask("devices", {}, "cpu");
  assert.match(await page.textContent("#view"), /on every device/);
});

visit("an unsupported run is never shown as fitting, and a rough one is marked", "", async (page) => {
  await page.open(at({ view: "matrix", model: "acme/Dense-7B", engine: "vllm", filter: "p40" }));
  assert.ok((await page.locator(".heat .unsupported").count()) > 0);
  await page.open(at({ model: "acme/Dense-7B" }));
  const chipOf = (variant) => page.getByRole("row").filter({ hasText: variant }).first().locator(".chip");
  assert.doesNotMatch(await chipOf("bf16").getAttribute("class"), /rough/);
  assert.match(await chipOf("int4").getAttribute("class"), /rough/);
});

visit(
  "a GGUF or a config is read from disk, and a file that is neither is named",
  at({ device: "t4-16gb" }),
  async (page) => {
    const files = hub.repos.flatMap((repo) => repo.siblings);
    for (const [name, path] of [
      ["Dense-7B-Q4_K_M.gguf", "Dense-7B-Q4_K_M.gguf"],
      ["config (1).json", "config.json"],
    ]) {
      const file = files.find(({ rfilename }) => rfilename === path);
      writeFileSync(join(disk, name), hub.start(file));
      truncateSync(join(disk, name), file.size);
      await page.setInputFiles("#files", join(disk, name));
      const report = await fit(name, { device: "t4-16gb" }, disk);
      await page.shows(`${name} as ${report.variant}`);
      assert.equal(await page.getAttribute("#high", "value"), String(report.gpus[0].high));
    }
    const dataTransfer = await page.evaluateHandle(() => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(["<!doctype html><title>Not found</title>"], "broken.gguf"));
      return transfer;
    });
    await page.dispatchEvent("body", "drop", { dataTransfer });
    await page.says(/broken\.gguf: /i);
  },
);

visit("a stranger's text stays text", at({ model: "acme/Marked-GGUF" }), async (page) => {
  await page.shows(MARKUP);
  await choose(page, "Model", "onerror");
  await page.shows(`${MARKUP} as`);
  for (const tab of ["Matrix", "Plan", "What runs?"]) {
    await click(page, tab);
    await page.settled();
    assert.equal(await page.locator("main img[src=x]").count(), 0);
  }
});

visit(
  "on a phone the verdict and the matrix's heading stay in sight",
  at({ model: GGUF, device: "rtx-4060-8gb" }),
  async (page) => {
    await page.getByRole("link", { name: "Q8_0_XL", exact: true }).tap();
    await page
      .locator("#pinned")
      .filter({ hasText: /Won't fit.*Q8_0_XL/ })
      .waitFor();
    await click(page, "Matrix");
    await page.locator(".heat td a").last().scrollIntoViewIfNeeded();
    const heading = await page.locator(".heat thead th").last().boundingBox();
    assert.ok(heading.y >= 0 && heading.y < 10 && heading.x + heading.width <= 360, JSON.stringify(heading));
    await page.locator(".heat td a").last().tap();
    await page.shows("as Q8_0_XL at 128K");
    const verdict = await page.locator("#answer h1").boundingBox();
    assert.ok(verdict.y >= 0 && verdict.y < 740, JSON.stringify(verdict));
  },
  { viewport: { width: 360, height: 740 }, hasTouch: true },
);
