// Puts calls into rows: a lane for each thread, busiest first, and a callee below its caller.
"use strict";

const TIMELINE_ROW = 17;
const TIMELINE_AXIS = 24;
const LANE_GAP = 6;

/** @typedef {{thread: number, top: number, rows: Call[][]}} Lane a row's calls never overlap */

/** The ring's calls, and those of the slowest that it no longer has. */
function timelineCalls() {
  const calls = [...callsInRing];
  const known = new Map(calls.map((call) => [callKey(call), call]));
  const { fromNs, toNs } = data.summary;
  for (const call of [...slowestCalls.values()].flat()) {
    const twin = known.get(callKey(call));
    if (twin) Object.assign(twin, { callers: call.callers, details: call.details });
    else if (call.endNs >= fromNs && call.startNs <= toNs) calls.push(call);
  }
  return calls.sort((a, b) => a.thread - b.thread || a.startNs - b.startNs || b.endNs - a.endNs);
}

/** @param {Call[]} calls by thread, then by start */
function layOutLanes(calls) {
  /** @type {Lane[]} */
  const lanes = [];
  for (const call of calls) {
    if (!lanes.length || lanes[lanes.length - 1].thread !== call.thread)
      lanes.push({ thread: call.thread, top: 0, rows: [] });
    const { rows } = lanes[lanes.length - 1];
    const free = rows.find((row) => row[row.length - 1].endNs <= call.startNs);
    if (free) free.push(call);
    else rows.push([call]);
  }
  /** @param {Lane} lane */
  const busyNs = ({ rows }) => rows[0].reduce((sum, call) => sum + call.endNs - call.startNs, 0);
  const busy = new Map(lanes.map((lane) => [lane, busyNs(lane)]));
  lanes.sort((a, b) => Number(busy.get(b)) - Number(busy.get(a)));
  let height = TIMELINE_AXIS + LANE_GAP / 2;
  for (const lane of lanes) {
    lane.top = height;
    height += lane.rows.length * TIMELINE_ROW + LANE_GAP;
  }
  return { lanes, height };
}

/**
 * The index of the first call that ends at `ns` or later.
 * @param {Call[]} row
 * @param {number} ns
 */
function firstEndingFrom(row, ns) {
  let low = 0;
  let high = row.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (row[middle].endNs < ns) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * 1, 2 or 5 times a power of ten, and at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}
