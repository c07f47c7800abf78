import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { at, fit, json, site } from "./built.js";

const GGUF = "quants/Dense-7B-GGUF";
const MARKUP = `<img src=x onerror="alert('&amp;')">$(id)\`id\``;

/** Runs `steps` on a page that opens at `address`, and allows only the console errors that `expected` matches. */
function visit(name, address, steps, expected = /^$/) {
  test(name, async () => {
    const page = await site.visitor();
    page.shows = (words) => page.locator("#view[aria-busy=false]").filter({ hasText: words }).waitFor();
    await page.open(address);
    await steps(page);
    const unexpected = page.problems.filter((problem) => !expected.test(problem));
    assert.deepEqual(unexpected, []);
    await page.close();
  });
}

const field = (page, label) => page.getByLabel(label, { exact: true });

visit("a question can be asked by keyboard alone, and its link gives the same view", "", async (page) => {
  const type = async (text) => {
    await page.keyboard.type(text);
    await page.keyboard.press("Enter");
  };
  await field(page, "Model").focus();
  await type("dense gguf");
  await page.shows(`${GGUF} as`);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await type("3060 12");
  await page.shows("on GeForce RTX 3060 12 GB");
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowRight");
  await page.shows("at 16K context");
  await page.getByRole("link", { name: "Q4_K_M", exact: true }).press("Enter");
  await page.shows("as Q4_K_M");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Q4_K_M");
  await field(page, "KV cache").selectOption("llama.cpp-q8_0");
  await field(page, "Reserve, GiB").fill("3");
  await page.shows(/9\.0\sGiB usable/);

  const shown = await page.textContent("#view");
  await page.waitForURL(/reserve=3/);
  await page.reload();
  await page.settled();
  assert.equal(await page.textContent("#view"), shown);
  await page.goBack();
  await page.shows("on GeForce RTX 4090 24 GB");
});

visit("a device can be given by its size", "", async (page) => {
  await field(page, "Device").fill("20 GB");
  await page.getByRole("option", { name: "Any AMD card with 20 GB" }).click();
  await page.shows(/18\.0\sGiB usable.*pick a listed device/s);
});

visit("the browser's name for its GPU leads to the device", "", async (page) => {
  await page.evaluate(() => {
    const name = "ANGLE (NVIDIA, NVIDIA GeForce RTX 4060 Ti (0x00002803) Direct3D11 vs_5_0 ps_5_0, D3D11)";
    HTMLCanvasElement.prototype.getContext = () => ({ getExtension: () => ({}), getParameter: () => name });
  });
  await page.getByRole("button", { name: "Detect mine" }).click();
  const offered = await page.locator("#device-list span").allTextContents();
  assert.deepEqual(offered, ["GeForce RTX 4060 Ti 16 GB", "GeForce RTX 4060 Ti 8 GB"]);
});

const TOO_MUCH = { model: GGUF, device: "rtx-3060-12gb", variant: "Q8_0_XL", context: 65536 };
visit("each piece of advice leads to an answer with headroom", at(TOO_MUCH), async (page) => {
  const titles = await page.locator(".advice b").allTextContents();
  const kinds = ["Shorten", "Take", "Keep", "Put", "Use", "Move"];
  assert.deepEqual(
    titles.map((title) => title.split(" ")[0]),
    kinds,
  );
  for (const href of await page.locator(".advice a").evaluateAll((links) => links.map((link) => link.search))) {
    await page.open(href);
    assert.match(await page.textContent("h1"), /^Yes/, href);
  }
});

const MIXTURE = { device: "rtx-3060-12gb", variant: "Q4_K_M", context: 8192 };
visit(
  "experts in RAM are offered as the command line prices them",
  at({ ...MIXTURE, model: "Qwen/Qwen3-30B-A3B" }),
  async (page) => {
    const [, layers, card] = /-ncmoe\s(\d+) it takes ([\d.]+)/.exec(await page.textContent(".advice"));
    const { gpus, headroom } = await fit("Qwen/Qwen3-30B-A3B", { ...MIXTURE, "n-cpu-moe": layers });
    assert.ok(headroom >= 0 && Math.abs(gpus[0].high / 2 ** 30 - card) < 0.06);
  },
);

visit(
  "the device's list folds re-uploads, sorts and filters",
  at({ view: "device", device: "h100-sxm-80gb" }),
  async (page) => {
    const names = () => page.locator(".models tbody th a").allTextContents();
    assert.ok(!(await names()).includes(GGUF));
    await page.getByRole("button", { name: "1 more upload" }).click();
    assert.deepEqual((await names()).slice(0, 2), ["acme/Dense-7B", GGUF]);

    await page.getByRole("link", { name: "Size" }).click();
    await page.locator("[aria-sort=descending] #sort-params").waitFor();
    const bySize = await names();
    assert.deepEqual([bySize[0], bySize.at(-1)], ["Qwen/Qwen3-30B-A3B", "acme/Novel-7B"]);

    await field(page, "Figures").selectOption("Exact only");
    await field(page, "Filter").pressSequentially("qwen");
    await page.shows("No model passes these filters");
    await field(page, "Filter").fill("tuned");
    await page.getByRole("link", { name: "acme/Tuned-7B" }).click();
    await page.shows("acme/Tuned-7B as bf16");
  },
);

visit(
  "the matrix has the command line's verdicts",
  at({ ...TOO_MUCH, view: "matrix", filter: "3060 12" }),
  async (page) => {
    const cells = await page.locator(".heat td[title]").evaluateAll((all) => all.map((cell) => cell.className));
    const { device, variant } = TOO_MUCH;
    const answers = ["2k", "4k", "8k", "16k", "32k", "64k", "128k"].map((context) =>
      fit(GGUF, { device, variant, context }),
    );
    assert.deepEqual(
      cells,
      (await Promise.all(answers)).map(({ verdict }) => verdict),
    );
  },
);

visit("a pre-rendered page's links hold after the address moves", `models/${GGUF}.html`, async (page) => {
  await page.getByRole("link", { name: "Matrix" }).click();
  await page.shows(`${GGUF} as Q8_0_XL on every device`);
  await page.getByRole("link", { name: "All models and devices" }).click();
  assert.equal(page.url(), `${site.root}browse.html`);
});

visit("markup in a licence or a file's name stays text", at({ model: "acme/Marked-GGUF" }), async (page) => {
  assert.ok((await page.locator(".facts dd").allTextContents()).includes(MARKUP));
  assert.equal(await page.textContent(".files a"), `${MARKUP}.gguf`);
  const command = await page.textContent("#command");
  const words = execFileSync("sh", ["-c", `printf '%s\\n' ${command}`], { encoding: "utf8" }).split("\n");
  assert.equal(words[words.indexOf("-hff") + 1], `${MARKUP}.gguf`);
  assert.equal(await page.locator("img[src=x]").count(), 0);
});

visit("markup in a model's name stays text in every view and in its badge", "", async (page) => {
  await field(page, "Model").fill("onerror");
  await page.getByRole("option", { name: MARKUP }).click();
  for (const tab of ["Will it fit?", "What runs?", "Matrix"]) {
    await page.getByRole("link", { name: tab }).click();
    await page.shows(MARKUP);
    assert.equal(await page.locator("img[src=x]").count(), 0);
  }
  const { path } = json("index.json").models.find(({ repo }) => repo === MARKUP);
  await page.open(path.replace(/json$/, "html"));
  assert.equal(await page.title(), `${MARKUP}: VRAM requirements · vramdex`);
  const badge = await page.evaluate(
    async (url) => {
      const svg = new DOMParser().parseFromString(await (await fetch(url)).text(), "image/svg+xml");
      return { title: svg.querySelector("title").textContent, strays: svg.querySelectorAll("img, parsererror").length };
    },
    site.root + json(path).badge,
  );
  assert.ok(badge.title.startsWith(`${MARKUP}, VRAM at 4K: `) && badge.strays === 0, badge.title);
});

visit("an empty search says what to try, and the long tail is found by id", "", async (page) => {
  await field(page, "Model").fill("nonesuch");
  await page.getByText("type its id as owner/name").waitFor();
  await field(page, "Model").fill("https://huggingface.co/someone/obscure-7b/tree/main");
  await page.getByRole("option", { name: "someone/Obscure-7B" }).click();
  await page.shows("is not priced here");
});

visit(
  "a link that is old, misspelt or nonsense gets an answer or a reason",
  "",
  async (page) => {
    for (const [state, words] of [
      [{ model: "acme/Tuned-7B-preview" }, "acme/Tuned-7B as bf16"],
      [{ model: "ACME/dense-7b" }, "acme/Dense-7B as bf16"],
      [{ model: "acme/nonesuch" }, "We don't know acme/nonesuch"],
      [{ model: "../meta" }, "We don't know ../meta"],
      [{ device: "voodoo-2" }, "We don't list a device called voodoo-2"],
      [{ view: "x", profile: "x", variant: "x", context: "x", reserve: "-1" }, /at 8K context.*22\.0\sGiB usable/s],
      [{ context: "1e99", reserve: "1e99" }, "No, it won't fit"],
      [{ view: "device", sort: "constructor", rows: "x" }, "models run on"],
      [{ view: "device", reserve: "24" }, "No list for this little memory"],
    ]) {
      await page.open(at(state));
      await page.shows(words);
    }
  },
  /status of 404/,
);

visit(
  "a missing file is named, and can be tried again",
  at({ view: "accuracy" }),
  async (page) => {
    await page.route("**/v1/devices/*", (route) => route.fulfill({ status: 404 }), { times: 1 });
    await page.getByRole("link", { name: "What runs?" }).click();
    await page.shows("v1/devices/rtx-4090-24gb.json is missing");
    await page.getByRole("link", { name: "Try again" }).click();
    await page.shows("models run on");
  },
  /status of 404/,
);
