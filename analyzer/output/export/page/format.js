// Figures as people read them, the same in any locale.
"use strict";

/** @type {Record<Unit, {step: number, suffixes: string[]}>} */
const SCALES = {
  count: { step: 1000, suffixes: ["", "k", "M", "G", "T", "P"] },
  ns: { step: 1000, suffixes: [" ns", " µs", " ms", " s"] },
  bytes: { step: 1024, suffixes: [" B", " KiB", " MiB", " GiB", " TiB"] },
};
const UNKNOWN = "–";
const BOUND_MARKS = ["", "≥ ", "≤ ", "? "];
const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });

/**
 * 1,234,567
 * @param {number} value
 */
function formatExact(value) {
  return grouping.format(value);
}

/**
 * Three digits: 1.23 ms, 12.3k.
 * @param {Value} value
 * @param {Unit} unit
 */
function formatValue(value, unit) {
  if (value === null) return UNKNOWN;
  const { step, suffixes } = SCALES[unit];
  let scaled = value;
  let power = 0;
  for (; scaled >= step - 0.5 && power < suffixes.length - 1; power++) scaled /= step;
  if (scaled >= 99.95) return formatExact(Math.round(scaled)) + suffixes[power];
  const digits = scaled.toPrecision(scaled < 1 && !power ? 2 : 3);
  return (power ? digits : String(Number(digits))) + suffixes[power];
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * Seconds, with the digits to tell instants `stepNs` apart.
 * @param {number} ns
 */
function formatInstant(ns, stepNs = 1000) {
  const decimals = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(stepNs))));
  return `${(ns / 1e9).toFixed(decimals)} s`;
}

/** @param {MeasuredFor} measuredFor */
function formatMeasuredFor([ns, bound]) {
  return BOUND_MARKS[bound] + formatValue(ns, "ns");
}

/**
 * "1 call", "1,200 calls"
 * @param {number} count
 * @param {string} noun
 */
function formatCount(count, noun, plural = `${noun}s`) {
  return `${formatExact(count)} ${count === 1 ? noun : plural}`;
}

/**
 * A formatted figure after the mark of its bound.
 * @param {Bound | undefined} bound @param {string} text
 */
function withBound(bound, text) {
  return text === UNKNOWN ? text : BOUND_MARKS[bound || 0] + text;
}

/**
 * Whether the probe's error is over a tenth of a value.
 * @param {number} value @param {number | undefined} error
 */
function errorMatters(value, error = 0) {
  return error > value / 10;
}

/**
 * A total or self, marked where it is a bound or approximate.
 * @param {Figure | null} figure @param {"total" | "self"} part @param {Unit} unit
 */
function formatFigure(figure, part, unit) {
  if (!figure) return UNKNOWN;
  const value = figure[part];
  const approximate = figure.margin !== undefined || errorMatters(value, figure[`${part}Error`]);
  return withBound(figure[`${part}Bound`], (approximate ? "≈ " : "") + formatValue(value, unit));
}

/**
 * A mean or a percentile of a figure's ended calls, with its marks.
 * @param {Figure | null} figure @param {Value} value @param {Unit} unit
 */
function formatPerCall(figure, value, unit) {
  if (!figure || value === null) return UNKNOWN;
  const approximate = figure.margin !== undefined || errorMatters(value, figure.callError);
  return withBound(figure.callBound, (approximate ? "≈ " : "") + formatValue(value, unit));
}

/** @param {number} value @param {Choice} choice */
function formatMarked(value, { stacks, unit }) {
  return (stacks.isEstimated ? "≈ " : "") + formatValue(value, unit);
}

/**
 * With its margin, if it is an estimate.
 * @param {Amount} amount @param {Choice} choice
 */
function formatAmount(amount, { stacks, unit }) {
  if (!stacks.isEstimated) return formatValue(amount.value, unit);
  if (!amount.value) return "none sampled";
  const margin = marginOf(amount, stacks);
  // Large blocks of the heap are all counted, so what is left of their margin is rounding.
  const tail = margin > amount.value * 1e-5 ? ` ± ${formatValue(margin, unit)}` : "";
  return `≈ ${formatValue(amount.value, unit)}${tail}`;
}

/** @param {string} text */
function asSentence(text) {
  if (!text) return "";
  const first = text.startsWith("hwprof") ? text[0] : text[0].toUpperCase();
  return `${first}${text.slice(1).replace(/\.$/, "")}.`;
}
