// A built site on loopback, under a sub-path and gzipped as a static host would, and Chromium to visit it.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { chromium } from "playwright-core";

const PREFIX = "/some/where/";
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".json": "application/json",
  ".svg": "image/svg+xml",
};
const QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

export async function host(folder) {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://localhost").pathname.replace(/\/$/, "/index.html");
    const content =
      path.startsWith(PREFIX) && (await readFile(join(folder, path.slice(PREFIX.length))).catch(() => {}));
    if (!content) return response.writeHead(404).end();
    const body = gzipSync(content);
    const type = TYPES[extname(path)] ?? "text/plain";
    response
      .writeHead(200, { "content-type": type, "content-encoding": "gzip", "content-length": body.length })
      .end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const root = `http://127.0.0.1:${server.address().port}${PREFIX}`;
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: QUIET });

  /** A fresh visitor. `page.problems` gathers console errors, and requests that leave the site. */
  async function visitor(options = {}) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
    page.problems = [];
    page.on("console", (message) => message.type() === "error" && page.problems.push(message.text()));
    page.on("pageerror", (error) => page.problems.push(error.message));
    page.on("request", (request) => request.url().startsWith(root) || page.problems.push(request.url()));
    page.settled = () => page.locator("#view[aria-busy=false]").waitFor();
    page.open = async (path) => {
      await page.goto(root + path);
      await page.settled();
    };
    return page;
  }

  return { root, visitor, close: () => browser.close().then(() => server.close()) };
}

/** The gzipped bytes that a new visitor fetches up to the first answer. */
export async function bytesToAnswer(site, path) {
  const page = await site.visitor();
  await page.addInitScript(() => {
    const note = () => document.getElementById("answer") && (window.answeredAt ??= performance.now());
    new MutationObserver(note).observe(document, { childList: true, subtree: true });
  });
  // The answer may not wait for the index, whose size depends on the catalog's.
  await page.route("**/v1/index.json", () => {});
  await page.open(path);
  const sizes = await page.evaluate(() => {
    const fetched = ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type));
    return fetched.filter((entry) => entry.startTime < window.answeredAt).map((entry) => entry.encodedBodySize);
  });
  await page.close();
  return sizes.reduce((sum, bytes) => sum + bytes);
}
