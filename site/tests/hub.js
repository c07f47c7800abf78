// A loopback Hub that a browser can read: its API, and files behind a redirect to another origin, as on the real one.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { listen } from "./harness.js";

const CORS = { "access-control-allow-origin": "*", "access-control-allow-headers": "range" };

/**
 * `folder` has `repos.json`, and the start of each file under its hash. The rest of a file is zeros. While `hub.spoil` is
 * set, it may change the status and the body that answer a range.
 */
export async function loopbackHub(folder) {
  const repos = JSON.parse(readFileSync(join(folder, "repos.json"), "utf8"));
  const start = (file) => readFileSync(join(folder, file.hash));
  const hub = { repos, start, requests: [], referrers: new Set(), bytesSent: 0 };

  const cdn = await listen((request, response) => {
    if (request.method === "OPTIONS") return response.writeHead(204, CORS).end();
    const file = repos.flatMap((repo) => repo.siblings).find(({ hash }) => request.url === `/${hash}`);
    const range = request.headers.range?.match(/\d+/g).map(Number);
    const [first, last] = range ?? [0, file.size - 1];
    const body = Buffer.alloc(last + 1 - first);
    start(file).subarray(first).copy(body);
    hub.bytesSent += body.length;
    const answer = { status: range ? 206 : 200, body, ...(range && hub.spoil?.(body)) };
    response.writeHead(answer.status, CORS).end(answer.body);
  });

  const api = await listen((request, response) => {
    if (request.method === "OPTIONS") return response.writeHead(204, CORS).end();
    hub.requests.push(request.url);
    hub.referrers.add(request.headers.referer);
    const url = new URL(request.url, "http://localhost");
    const path = decodeURIComponent(url.pathname);
    const described = repos.find(({ id }) => path === `/api/models/${id}` && url.search === "?blobs=true");
    if (described) return response.writeHead(200, CORS).end(JSON.stringify(described));
    if (path === "/api/models") {
      const tagged = repos.filter(({ tags }) => tags.includes(url.searchParams.get("filter")));
      // The listing also names a repo that cannot be read.
      return response.writeHead(200, CORS).end(JSON.stringify([{ id: "gone/Meanwhile" }, ...tagged]));
    }
    for (const { id, sha, gated, siblings } of repos) {
      const file = siblings.find(({ rfilename }) => path === `/${id}/resolve/${sha}/${rfilename}`);
      if (file && !gated) return response.writeHead(302, { ...CORS, location: `${cdn.origin}/${file.hash}` }).end();
    }
    response.writeHead(401, CORS).end();
  });
  return Object.assign(hub, { origin: api.origin, cdn: cdn.origin, close: () => (api.close(), cdn.close()) });
}
