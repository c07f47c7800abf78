// Numbers and names as people read them.

export const MIB = 2 ** 20;
export const GIB = 2 ** 30;

/** In the order that they are offered. @type {Record<import("./vramdex").Engine, string>} */
export const ENGINES = {
  "llama.cpp": "llama.cpp",
  mlx: "MLX",
  vllm: "vLLM",
  ollama: "Ollama",
  transformers: "Transformers",
  generic: "Any engine",
};

/** @type {Record<import("./vramdex").Platform, string>} */
export const PLATFORMS = {
  cuda: "NVIDIA cards",
  metal: "Macs",
  rocm: "AMD cards",
  vulkan: "Vulkan cards",
  cuda_unified: "NVIDIA unified memory",
  rocm_unified: "AMD unified memory",
};

// `toLocaleString` builds one of these on each call, which is too slow for a table.
const grouped = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** "12,345". @param {number} number */
export const count = (number) => grouped.format(number);

/** "8.03B". @param {number} number */
export const compact = (number) => short.format(number);

/** "4.6", in GiB. @param {number} bytes */
export const inGib = (bytes) => (bytes / GIB).toFixed(bytes < GIB ? 2 : bytes < 1000 * GIB ? 1 : 0);

/** "4.6 GiB". @param {number} bytes */
export const gib = (bytes) => `${inGib(bytes)}\u00a0GiB`;

/** "32K", rounded down so that it never promises more. @param {number} context */
export function tokens(context) {
  if (context < 1024) return String(context);
  return context % MIB === 0 ? `${context / MIB}M` : `${Math.floor(context / 1024)}K`;
}
