// The table of every function's slowest calls.
"use strict";


/**
 * How many times its function's median a call took.
 * @param {Call} call
 * @returns {Value}
 */
function timesMedian(call) {
  const fn = functions.get(call.fn);
  const spread = fn && spreadOf(fn, TIME);
  const time = call.values[TIME];
  return spread && spread.p50 && time !== null ? time / spread.p50 : null;
}

/** @param {Call} call */
function argumentsText({ details }) {
  const pairs = Object.entries(details.args || {});
  return pairs.map(([spec, text]) => `${spec} = ${text}`).join(", ");
}

/** @param {Call} call */
function argumentsCell(call) {
  const text = argumentsText(call);
  return element("span", { title: text }, text);
}

/**
 * @param {boolean} hasArguments
 * @returns {Column<Call>[]}
 */
function slowestColumns(hasArguments) {
  /** @type {Column<Call>[]} */
  const [time, ...others] = events.map(({ name }, event) => ({
    name,
    key: (call) => call.values[event],
    cell: (call) => formatCallValue(call, event),
  }));
  /** @param {Call} call */
  const withCallers = ({ fn, callers }) =>
    Object.assign(nameCell(fn), {
      title: [fn, ...callers].map(fullName).join("\n↑ "),
    });
  return [
    { name: "function", isText: true, key: (c) => fullName(c.fn), cell: withCallers },
    time,
    {
      name: "× p50",
      title: "How many times this function's median it took",
      key: timesMedian,
      cell: (call) => formatValue(timesMedian(call), "count"),
    },
    ...(hasArguments
      ? [{ name: "arguments", isText: true, key: argumentsText, cell: argumentsCell }]
      : []),
    ...others,
    { name: "start", key: (c) => c.startNs, cell: (c) => formatInstant(c.startNs) },
    { name: "thread", key: (c) => c.thread, cell: (c) => threadName(c.thread) },
  ];
}

/** @param {TimelineView} timeline */
function startSlowest(timeline) {
  const calls = [...slowestCalls.values()].flat();
  /** @type {SortedTable<Call>} */
  const table = new SortedTable(byId("slowest"), "sortCalls", (call) => timeline.showCall(call));
  watch(["search", "sortCalls"], () => {
    const rows = calls.filter((call) => isMatch(call.fn));
    const span = data.summary.isWindow ? "this window" : "the whole run";
    table.show(slowestColumns(calls.some(argumentsText)), rows, metrics[TIME].name);
    byId("slowest-status").textContent = rows.length
      ? `each function's slowest of ${span} · click one for its details and its place in time`
      : "none";
  });
  watch(["call"], () => table.mark(calls.find((call) => callKey(call) === state.call)));
}
