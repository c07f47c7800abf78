// The site that `site/check` built, and the command line to compare it with.

import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";
import { host } from "./harness.js";

const { SITE, SITE_CATALOG, VRAMDEX } = process.env;

export const folder = SITE;
export const site = await host(folder);
after(site.close);

export const json = (path) => JSON.parse(readFileSync(join(folder, "v1", path), "utf8"));

/** `vramdex fit --json`, with options by their long names. */
export async function fit(model, options) {
  const flags = Object.entries(options).flatMap(([name, value]) => (value === undefined ? [] : `--${name}=${value}`));
  const line = ["fit", "--json", `--catalog=${SITE_CATALOG}`, ...flags, "--", model];
  const { stdout } = await promisify(execFile)(VRAMDEX, line, { env: { HF_HUB_OFFLINE: "1", HF_HOME: SITE_CATALOG } });
  return JSON.parse(stdout);
}

/** An address of the calculator. */
export const at = (state) => `?${new URLSearchParams(state)}`;
