// Fetching the JSON files, each at most once.

/** @import { AccuracyFile, DeviceFile, IndexFile, MetaFile, ModelFile } from "./vramdex" */
/** @import { RedirectsFile, RepoLink, TailFile, TailIndexFile } from "./vramdex" */

/** Wherever the site is served from. */
export const ROOT = new URL("..", import.meta.url);

export class MissingFile extends Error {}

/** @type {Map<string, Promise<any>>} */
const fetched = new Map();

/** @param {string} path */
function load(path) {
  const file = fetched.get(path) ?? download(path);
  fetched.set(path, file);
  // A failure is not kept, so that asking again can succeed.
  file.catch(() => fetched.delete(path));
  return file;
}

/** @param {string} path */
async function download(path) {
  const response = await fetch(new URL(`v1/${path}`, ROOT));
  if (response.status === 404) throw new MissingFile(`v1/${path} is missing`);
  if (!response.ok) throw new Error(`v1/${path} gave status ${response.status}`);
  return response.json();
}

/** @returns {Promise<MetaFile>} */
export const meta = () => load("meta.json");

/** @returns {Promise<IndexFile>} */
export const index = () => load("index.json");

/** @returns {Promise<AccuracyFile>} */
export const accuracy = () => load("accuracy.json");

/** @param {string} path @returns {Promise<DeviceFile>} */
export const device = (path) => load(path);

/** What stands for a model's file in the address: for an ordinary repo, its id. @param {string} path */
export const stem = (path) => path.slice("models/".length, -".json".length);

/** Whether a name is harmless as a path and in a shell. @param {string} name */
export const isPlain = (name) => /^\w[\w.-]*\/\w[\w.-]*$/.test(name);

/** @param {string} name A stem. @returns {Promise<ModelFile | undefined>} */
export async function model(name) {
  try {
    return isPlain(name) ? await load(`models/${name}.json`) : undefined;
  } catch (error) {
    if (error instanceof MissingFile) return undefined;
    throw error;
  }
}

/** Repos of the long tail whose ids start with `prefix`, in any case. @param {string} prefix */
export async function startingWith(prefix) {
  const start = prefix.toLowerCase();
  const { parts } = /** @type {TailIndexFile} */ (await load("tail/index.json"));
  const first = parts.findLastIndex((part) => part.first <= start);
  const near = parts.filter((part, at) => at === first || (at === first + 1 && part.first.startsWith(start)));
  const files = /** @type {TailFile[]} */ (await Promise.all(near.map((part) => load(part.path))));
  return files.flatMap((file) => file.repos).filter(({ repo }) => repo.toLowerCase().startsWith(start));
}

/** A repo by its id in any case, or by a name that it had. @param {string} id @returns {Promise<RepoLink | undefined>} */
export async function find(id) {
  /** @param {string} name */
  const named = async (name) => {
    const near = (await startingWith(name)).filter(({ repo }) => repo.length === name.length);
    return near.find(({ repo }) => repo === name) ?? near.at(0);
  };
  const found = await named(id);
  if (found) return found;
  const { redirects } = /** @type {RedirectsFile} */ (await load("redirects.json"));
  const renamed = redirects.find(({ old_repo }) => old_repo.toLowerCase() === id.toLowerCase());
  return renamed && named(renamed.repo);
}
