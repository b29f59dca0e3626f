// The recording, and the questions that several views ask of it.
"use strict";

/** @typedef {FunctionData & {index: number}} Fn */

/**
 * @typedef {object} Call
 * @property {number} fn
 * @property {number} thread
 * @property {number} startNs
 * @property {number} endNs
 * @property {"" | "unwound" | "open"} ending
 * @property {Value[]} values
 * @property {number[]} callers labels, innermost first
 * @property {CallDetails} details known only of the slowest
 */

/** @typedef {"mean" | "min" | "p50" | "p90" | "p95" | "p99" | "max"} Statistic */
/** @typedef {{zeroCalls: number, perOctave: number, first: number, bars: number[]}} Bars */
/** @typedef {Record<Statistic, number> & Bars} Spread */

/** @type {PageData} */
const data = JSON.parse(byId("data").textContent || "");
const metrics = data.summary.metrics;
const MOST_CALLERS = 64;
const MOST_SLOWEST = 8;
const NEGLIGIBLE_NS = 1000;
const TIME = 0;
const CALLS = metrics.length - 1;
const events = metrics.slice(0, CALLS);

/** @type {Map<number, Fn>} by label */
const functions = new Map();
data.functions.forEach((fn, index) => fn && functions.set(index, { ...fn, index }));

/** Those of the stack tables are appended to `data.labels` later. */
const MEASURED_LABELS = data.labels.length;

/** @param {number} label */
function isNative(label) {
  return label >= data.functions.length && label < MEASURED_LABELS;
}

/** @param {number} index */
function threadName(index) {
  const { name, tid, lives } = data.threads[index];
  if (name && !tid) return name;
  return `${name || "thread"} ${lives > 1 ? `× ${formatExact(lives)}` : tid}`;
}

/** A Go process's heap is recorded as if it were another process. */
const processList = data.processes.filter(({ isSecondHeap }) => !isSecondHeap);

/**
 * Single calls have no number of calls, so time stands in for it.
 * @param {number} metric
 */
function eventFor(metric) {
  return metric >= CALLS ? TIME : metric;
}

/**
 * Of the figures under a label in the flame graph. A native frame has none of its own, and lacks
 * the calls whose stack was not taken.
 * @param {number} label @param {number} metric @param {"total" | "self"} part
 * @returns {Bound}
 */
function boundOf(label, metric, part) {
  const fn = functions.get(label);
  if (!fn) return isNative(label) && data.summary.withoutStack[metric] ? 1 : 0;
  if (metric === CALLS) return fn.callsBound;
  const figure = fn.figures[metric];
  return figure ? figure[`${part}Bound`] || 0 : 1;
}

/** @param {Call} call @param {number} event */
function formatCallValue(call, event) {
  const { bound, unit } = events[event];
  const stale = call.ending === "open" ? boundOf(call.fn, event, "total") & 1 : 0;
  const isEarly = functions.get(call.fn)?.caveats.some(([kind]) => kind === "early");
  const value = call.values[event];
  return withBound(bound | stale | (isEarly && value ? 2 : 0), formatValue(value, unit));
}

/** @param {Fn} fn @param {number} event @returns {Spread | null} null while no call has ended */
function spreadOf(fn, event) {
  const figure = fn.figures[event];
  if (!figure || !figure.ended) return null;
  const [thousandths, min, p50, p90, p95, p99, max, zeroCalls, perOctave, first, bars] =
    figure.ended;
  const mean = thousandths / 1000;
  return { mean, min, p50, p90, p95, p99, max, zeroCalls, perOctave, first, bars };
}

/** @param {CallData} call @returns {Call} */
function readCall([fn, thread, startNs, lengthNs, ending, values, callers = [], details = {}]) {
  const endings = /** @type {const} */ (["", "unwound", "open"]);
  const endNs = startNs + lengthNs;
  return { fn, thread, startNs, endNs, ending: endings[ending], values, callers, details };
}

/** @param {Call} call */
function callKey({ fn, thread, endNs }) {
  return `${fn}.${thread}.${endNs}`;
}

/**
 * The ring's calls, with the measured callers that the ring has of them.
 * @returns {Call[]}
 */
function ringCalls() {
  /** @type {Call[]} */
  let enclosing = [];
  return data.timeline.map(readCall).map((call) => {
    enclosing = enclosing.filter((c) => c.thread === call.thread && c.endNs >= call.endNs);
    call.callers = enclosing.slice(-MOST_CALLERS).map(({ fn }) => fn).reverse();
    enclosing.push(call);
    return call;
  });
}

/**
 * Each function's slowest calls, slowest first. The recording keeps those of the whole run, of
 * which few fall into a window. So a window takes more from the ring.
 * @param {Call[]} ring
 */
function findSlowest(ring) {
  const found = new Map([...functions.values()].map((fn) => [fn.index, fn.slowest.map(readCall)]));
  if (!data.summary.isWindow) return found;
  const known = new Set([...found.values()].flat().map(callKey));
  for (const call of ring)
    if (call.ending !== "open" && !known.has(callKey(call))) found.get(call.fn)?.push(call);
  for (const calls of found.values()) {
    calls.sort((a, b) => (b.values[TIME] || 0) - (a.values[TIME] || 0));
    calls.splice(MOST_SLOWEST);
  }
  return found;
}

const callsInRing = ringCalls();
const slowestCalls = findSlowest(callsInRing);

/**
 * A sentence for a call that is drawn clearly longer than its time, or "".
 * @param {Call} call
 */
function explainLength({ startNs, endNs, values }) {
  const timeNs = values[TIME];
  if (timeNs === null || !errorMatters(timeNs, endNs - startNs - timeNs - NEGLIGIBLE_NS)) return "";
  return (
    `It spans ${formatValue(endNs - startNs, "ns")} on the clock, and is drawn so. Its time of ` +
    `${formatValue(timeNs, "ns")} leaves out the cost of measuring its callees, and any time for ` +
    "which it was suspended or the recording was paused."
  );
}

/**
 * Figures worked out from two events, where the recording has both.
 * @type {{name: string, title: string, of: (fn: Fn) => Value}[]}
 */
const ratios = [
  { name: "IPC", title: "Instructions per cycle", over: "instructions", under: "cycles", by: 1 },
  ...["cache", "branch"].map((kind) => ({
    name: `${kind} MPKI`,
    title: `${kind} misses per thousand instructions`,
    over: `${kind}-misses`,
    under: "instructions",
    by: 1000,
  })),
].flatMap(({ name, title, over, under, by }) => {
  const pair = [over, under].map((wanted) => events.findIndex((event) => event.name === wanted));
  /** @param {Fn} fn */
  const of = (fn) => {
    const [top, bottom] = pair.map((event) => fn.figures[event]);
    if (!top || !bottom || !bottom.total || top.partial || bottom.partial) return null;
    if (pair.some((event) => events[event].bound)) return null;
    return (by * top.total) / bottom.total;
  };
  return pair.includes(-1) ? [] : [{ name, title, of }];
});
