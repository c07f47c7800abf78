// Reading answers out of a model's file. There is no formula here: sizes are only compared with published ones.

import { GIB, MIB } from "./format.js";

/** @import { Basis, DeviceEntry, Needs, Verdict } from "./vramdex" */

export const TERMS = /** @type {const} */ (["weights", "kv_cache", "state", "compute", "reserve", "margin"]);

/**
 * @typedef {object} Answer
 * @property {number} context
 * @property {Basis} basis
 * @property {Verdict} verdict
 * @property {[typeof TERMS[number], number][]} terms
 * @property {number} low
 * @property {number} high
 * @property {number} host
 * @property {boolean} hasHeadroom
 */

/** A list that ends early repeats its last entry. @template T @param {T[]} list @param {number} index */
const at = (list, index) => list[Math.min(index, list.length - 1)];

/** One variant's row in every grid of `needs`. */
export class Row {
  /** @param {Needs} needs @param {string} variant */
  constructor(needs, variant) {
    this.needs = needs;
    this.index = needs.variants.indexOf(variant);
  }

  /** @template T @param {T[][]} grid @param {number} column */
  cell(grid, column) {
    return at(at(grid, this.index), column);
  }

  /** The shortest priced context that holds `context`, or else the longest. @param {number} context */
  column(context) {
    const { contexts } = this.needs;
    return Math.min(contexts.filter((priced) => priced < context).length, contexts.length - 1);
  }

  /** @param {number} context @param {number} usable @returns {Answer} */
  answer(context, usable) {
    const { needs } = this;
    const column = this.column(context);
    const lowest = needs.unknown_from_mib ?? needs.tight_from_mib;
    /** @type {[Verdict, number[][]][]} */
    const steps = [
      ["comfortable", needs.comfortable_from_mib],
      ["fits", needs.fits_from_mib],
      ["tight", needs.tight_from_mib],
      ["unknown", lowest],
    ];
    const high = this.cell(needs.high_bytes, column);
    return {
      context: needs.contexts[column],
      basis: this.cell(needs.basis, column),
      verdict: steps.find(([, grid]) => usable >= this.cell(grid, column) * MIB)?.[0] ?? "wont_fit",
      terms: TERMS.map((term) => [term, this.cell(needs[`${term}_bytes`], column)]),
      low: this.cell(lowest, column) * MIB,
      high,
      host: this.cell(needs.host_mib, column) * MIB,
      hasHeadroom: high <= usable,
    };
  }

  /** The longest context with headroom. Between the published sizes it is a lower bound. @param {number} usable */
  longest(usable) {
    const { contexts, high_bytes, limits } = this.needs;
    const size = limits.usable_bytes.findLastIndex((bytes) => bytes <= usable);
    const context = size < 0 ? 0 : this.cell(limits.max_context, size);
    if (limits.usable_bytes[size] === usable) return { context, isBound: false };
    const rung = contexts.findLast((_, column) => this.cell(high_bytes, column) <= usable) ?? 0;
    return { context: Math.max(context, rung), isBound: true };
  }

  /** Absent where the device's bandwidth is unknown. @param {DeviceEntry} device */
  speed(device) {
    const { bandwidth_gb_s, tokens_per_s, low_percent, high_percent, context } = this.needs.speed;
    const column = bandwidth_gb_s.indexOf(device.bandwidth_gb_s ?? NaN);
    if (column < 0) return undefined;
    const typical = this.cell(tokens_per_s, column);
    const [low, high] = [low_percent, high_percent].map((percent) => Math.round((typical * percent) / 100));
    return { typical, low, high, context };
  }
}

/** @param {Needs[]} all @param {string} profile @param {string} platform @param {string} variant */
export function findRow(all, profile, platform, variant) {
  const needs = all.find((it) => it.profile === profile && it.platform === platform && it.variants.includes(variant));
  return needs && new Row(needs, variant);
}

/** @param {DeviceEntry} device @param {string | undefined} reserve In GiB; the usual one stands in for nonsense. */
export function usableBytes(device, reserve) {
  const bytes = Math.round(Number(reserve ?? NaN) * GIB);
  return bytes >= 0 ? Math.max(0, Math.min(device.memory_bytes - bytes, device.ceiling_bytes)) : device.usable_bytes;
}

/** Null where we do not know. @param {DeviceEntry} device @param {string} engine @param {string} format */
export function supported(device, engine, format) {
  const exception = device.support[engine]?.[format];
  return exception === undefined ? true : exception;
}
