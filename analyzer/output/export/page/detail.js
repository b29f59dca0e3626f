// The panel on the selected function, and on the chosen call of it.
"use strict";

/**
 * By their bits in profile_gap. The others have sentences with their numbers.
 * @type {[number, string][]}
 */
const GAP_NOTES = [
  [4, "The cost of open calls since their last reading is missing."],
  [8, "A call went on elsewhere, as a fiber's may, and the rest of its cost is missing."],
  [16, "This event cannot see all that it should count: see the notes."],
];

/** @type {Statistic[]} */
const DETAIL_STATISTICS = ["min", "p50", "p90", "p95", "p99", "max"];

/**
 * What a reader must know to trust the figures.
 * @param {Fn} fn
 * @param {number} event
 */
function caveats(fn, event) {
  const figure = fn.figures[event];
  const { name, unit } = metrics[event];
  const notes = [...fn.caveats.map(([, text]) => asSentence(text)), asSentence(fn.reason)];
  if (fn.polls) notes.push(asSentence(fn.polls));
  if (fn.measuredFor) notes.push(`It was measured for only ${formatMeasuredFor(fn.measuredFor)}.`);
  if (fn.open) notes.push(`${formatCount(fn.open, "call")} had not ended: totals are so far.`);
  if (fn.unwound) notes.push(`${formatCount(fn.unwound, "call")} ended without returning.`);
  if (fn.measured < fn.calls) notes.push(`${formatCount(fn.measured, "call")} measured.`);
  if (!figure) return [...notes, `${name} was not counted for this function.`];
  return [...notes, ...figureCaveats(figure, unit)];
}

/** @param {Figure} figure @param {Unit} unit */
function figureCaveats(figure, unit) {
  const notes = [];
  if (figure.margin !== undefined) {
    const margin = figure.margin === null ? "" : `, ± ${formatValue(figure.margin, unit)} (95%)`;
    notes.push(`The total is an estimate${margin}.`);
  }
  if (figure.partial) notes.push(`${formatCount(figure.partial, "call")} counted only in part.`);
  for (const [gap, note] of GAP_NOTES) if ((figure.gaps || 0) & gap) notes.push(note);
  if (figure.selfBound !== figure.totalBound)
    notes.push("Self may include calls that were only counted.");
  const { total, self, totalError = 0, selfError = 0 } = figure;
  if (errorMatters(total, totalError) || errorMatters(self, selfError)) {
    const [inTotal, inSelf] = [totalError, selfError].map((error) => formatValue(error, unit));
    notes.push(`The probe's noise in callees is ± ${inTotal} in total, ± ${inSelf} in self.`);
  }
  if (figure.noise) notes.push("A typical call is within the probe's own error.");
  return notes;
}

/** @param {Fn} fn @param {number} event */
function spreadPart(fn, event) {
  const spread = spreadOf(fn, event);
  if (!spread) return "";
  const { name, unit } = metrics[event];
  const figure = fn.figures[event];
  const tiles = DETAIL_STATISTICS.map((each) => [each, formatPerCall(figure, spread[each], unit)]);
  const histogram = drawHistogram(spread, unit, figure?.callBound);
  return detailPart(`${name} per call`, histogram, factList(tiles, "tiles"));
}

/** @param {Fn} fn */
function countersPart(fn) {
  const totals = events.map(({ name, unit }, event) => [
    linkButton(name, () => update({ event: name })),
    formatFigure(fn.figures[event], "total", unit),
  ]);
  const derived = ratios.map(({ name, of }) => [name, formatValue(of(fn), "count")]);
  return detailPart("Totals", factList([...totals, ...derived]));
}

/**
 * The nearest measured function above a branch, or -1.
 * @param {number} branch
 */
function measuredCaller(branch) {
  let [above] = data.branches[branch];
  while (above >= 0 && isNative(data.branches[above][1])) [above] = data.branches[above];
  return above < 0 ? -1 : data.branches[above][1];
}

/**
 * Its measured callers and callees, with the calls between them.
 * @param {Fn} fn
 */
function neighbourParts(fn) {
  /** @type {Record<string, Map<number, number>>} */
  const sides = { "Called by": new Map(), Calls: new Map() };
  data.branches.forEach(([, label, self], branch) => {
    const calls = self[CALLS];
    if (!calls) return;
    const caller = measuredCaller(branch);
    /** @param {Map<number, number>} side @param {number} other */
    const add = (side, other) => side.set(other, (side.get(other) || 0) + calls);
    if (label === fn.index && caller >= 0) add(sides["Called by"], caller);
    if (caller === fn.index) add(sides.Calls, label);
  });
  return Object.entries(sides).map(([title, side]) => {
    const sorted = [...side].sort((a, b) => b[1] - a[1]);
    /** @param {number} label */
    const bound = (label) => boundOf(side === sides.Calls ? label : fn.index, CALLS, "total");
    return detailList(
      title,
      sorted.map(([label, calls]) => [
        functionLink(label),
        withBound(bound(label), formatCount(calls, "call")),
      ]),
    );
  });
}

/** @param {Fn} fn */
function threadsPart(fn) {
  const { metric } = chosen;
  const threads = [...fn.threads].sort((a, b) => (b[1][metric] || 0) - (a[1][metric] || 0));
  const title =
    threads.length < fn.threadCount
      ? `Busiest ${threads.length} of ${formatExact(fn.threadCount)} threads`
      : "Threads";
  return detailList(
    title,
    threads.map(([thread, totals, bounds]) => [
      threadName(thread),
      withBound(bounds[metric], formatValue(totals[metric], metrics[metric].unit)),
    ]),
  );
}

/** @param {Fn} fn @param {TimelineView} timeline */
function slowestPart(fn, timeline) {
  return detailList(
    "Slowest calls",
    (slowestCalls.get(fn.index) || []).map((call) => [
      linkButton(
        `at ${formatInstant(call.startNs)}`,
        () => timeline.showCall(call),
        "Show in the timeline",
      ),
      formatCallValue(call, TIME),
    ]),
  );
}

/** @param {Call} call */
function callPart(call) {
  const stack = [call.fn, ...call.callers].map(fullName).join("\n");
  const part = detailPart(
    "The chosen call, and its callers",
    factList(callFacts(call)),
    ...detailNotices([explainLength(call)]),
    copyable(stack),
  );
  return Object.assign(part, { id: "call" });
}

/** @param {CallDetails} details */
function argumentsPart({ args }) {
  if (!args) return "";
  const values = Object.entries(args).flatMap(([spec, text]) => [
    element("p", { className: "status" }, spec),
    copyable(text),
  ]);
  return Object.assign(detailPart("Its arguments", ...values), { id: "call-arguments" });
}

/** @param {CallDetails} details */
function calleesPart({ callees = [], lacksCalls, lacksPaths }) {
  if (!callees.length && !lacksCalls) return "";
  const pairs = callees.map(([callee, depth, calls, timeNs, isWhole]) => {
    const name = element("span", {}, typeof callee === "number" ? functionLink(callee) : callee[0]);
    name.style.marginLeft = `${depth}em`;
    const count = withBound(lacksCalls ? 1 : 0, formatCount(calls, "call"));
    const time = withBound(lacksCalls || !isWhole ? 1 : 0, formatValue(timeNs, "ns"));
    return [name, `${count} · ${time}`];
  });
  const notices = detailNotices([
    lacksCalls ? "It may have made measured calls that are not listed." : "",
    lacksPaths ? "Only the paths with the most time are kept." : "",
  ]);
  const part = detailPart("Its measured callees", factList(pairs), ...notices);
  return Object.assign(part, { id: "call-callees" });
}

/** @param {CallDetails} details */
function waitsPart({ waits }) {
  if (!waits) return "";
  const items = waits.map(({ ns, count, text, stack }) => {
    const times = count > 1 ? ` (${formatCount(count, "wait")})` : "";
    const summary = element("summary", {}, `${formatValue(ns, "ns")} ${text}${times}`);
    summary.style.overflowWrap = "anywhere";
    return element("details", {}, summary, stack.length ? copyable(stack.join("\n")) : "");
  });
  return Object.assign(detailPart("Its longest waits", ...items), { id: "call-waits" });
}

/** @param {Call} call */
function callParts(call) {
  const { details } = call;
  return [callPart(call), argumentsPart(details), calleesPart(details), waitsPart(details)];
}

/** @param {Fn} fn @param {TimelineView} timeline @returns {Content[]} */
function measuredDetail(fn, timeline) {
  const event = eventFor(chosen.metric);
  const calls = withBound(fn.callsBound, formatCount(fn.calls, "call"));
  const call = timeline.chosenCall();
  return [
    element("p", { className: "status" }, `${fn.module} · ${calls}`),
    ...detailNotices(caveats(fn, event)),
    ...(call && call.fn === fn.index ? callParts(call) : []),
    spreadPart(fn, event),
    countersPart(fn),
    ...selfTimeParts(fn),
    slowestPart(fn, timeline),
    ...neighbourParts(fn),
    threadsPart(fn),
  ];
}

/** @param {TimelineView} timeline */
function startDetail(timeline) {
  const panel = byId("detail");
  watch(["function", "event", "call"], () => {
    const { label, choice } = chosen;
    const fn = functions.get(label);
    const sampled = sampledFunctions.get(label);
    panel.hidden = !fn && !sampled;
    if (panel.hidden) return;
    panel.replaceChildren(
      element("h2", {}, ...breakable(fullName(label))),
      ...(fn ? measuredDetail(fn, timeline) : []),
      ...(sampled ? sampledDetail(sampled, choice) : []),
    );
    panel.scrollTop = 0;
  });
}
