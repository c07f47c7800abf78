import assert from "node:assert/strict";
import { test } from "node:test";
import { at, fit, json, site } from "./built.js";

const CHOICES = 200;
const TERMS = ["weights", "kv_cache", "state", "compute", "reserve", "margin", "high", "usable"];

/** Park and Miller's generator, so that every run makes the same choices. */
let seed = 7;
const pick = (items) => items[(seed = (seed * 48271) % 2147483647) % items.length];

function choose(meta, models) {
  const { path, model, needs: all } = pick(models);
  const device = pick(pick([meta.devices, meta.devices, meta.unlisted.filter((it) => it.platform === "cuda")]));
  const needs = pick(all.filter((it) => it.platform === device.platform));
  const reserve = pick([undefined, undefined, 0, 1.5]);
  const profile = meta.profiles.find((it) => it.profile === needs.profile);
  return {
    path,
    repo: model.repo,
    source: model.source,
    device,
    reserve,
    profile,
    variant: pick(needs.variants),
    context: pick(needs.contexts),
  };
}

function read() {
  const answer = document.getElementById("answer");
  const figures = [...answer.querySelectorAll("data")].map((data) => [data.id, Number(data.value)]);
  return {
    ...Object.fromEntries(figures),
    verdict: answer.dataset.verdict,
    isRough: answer.classList.contains("rough"),
    isUnsupported: answer.textContent.includes("Not supported"),
    speed: Number(/typically (\d+)/.exec(answer.textContent)?.[1]),
    command: document.getElementById("command")?.textContent ?? null,
  };
}

test(`the page agrees with the command line on ${CHOICES} random choices`, async () => {
  const meta = json("meta.json");
  const models = json("index.json").models.map(({ path }) => ({ path, ...json(path) }));
  const priced = models.filter(({ needs }) => needs.length > 0);
  const page = await site.visitor();
  await page.open("");
  const verdicts = new Set();
  for (let round = 0; round < CHOICES; round++) {
    const { path, repo, source, device, reserve, profile, variant, context } = choose(meta, priced);
    const state = { model: path.slice(7, -5), device: device.device, profile: profile.profile, variant, context };
    const address = at({ ...state, reserve: reserve ?? "" });
    const asked = fit(repo, {
      ...(device.path ? { device: device.device } : { memory: device.memory_bytes }),
      reserve: reserve === undefined ? undefined : `${reserve}GiB`,
      engine: profile.engine,
      "cache-type-k": profile.cache_type,
      "cache-type-v": profile.cache_type,
      variant,
      context,
    });
    await page.evaluate((address) => {
      history.replaceState(null, "", address);
      dispatchEvent(new PopStateEvent("popstate"));
    }, address);
    await page.settled();
    const [shown, expected] = await Promise.all([page.evaluate(read), asked]);

    for (const term of TERMS) assert.equal(shown[term] ?? 0, expected.gpus[0][term], `${term} at ${address}`);
    assert.equal(shown.verdict, expected.verdict, address);
    assert.equal(shown.isRough, expected.basis === "fallback", address);
    assert.equal(shown.isUnsupported, expected.supported === false, address);
    if (device.path && reserve === undefined) assert.equal(shown.longest, expected.max_context, address);
    else assert.ok(shown.longest <= expected.max_context, address);
    if (context === 8192) assert.equal(shown.speed, Math.round(expected.tokens_per_s?.typical), address);
    if (source !== "custom") assert.equal(shown.command, expected.command, address);
    verdicts.add(shown.verdict);
  }
  assert.deepEqual([...verdicts].sort(), ["comfortable", "fits", "tight", "unknown", "wont_fit"]);
  assert.deepEqual(page.problems, []);
});
