// The table of functions.
"use strict";

/** @type {Statistic[]} */
const TABLE_STATISTICS = ["mean", "p50", "p99", "max"];

/** @type {Column<{index: number}>} */
const nameColumn = {
  name: "function",
  isText: true,
  key: ({ index }) => fullName(index).toLowerCase(),
  cell: ({ index }) => nameCell(index),
};

/**
 * @param {string} name
 * @param {number} event
 * @param {"total" | "self"} part
 * @returns {Column<Fn>}
 */
function figureColumn(name, event, part) {
  const { unit } = metrics[event];
  /** @param {Fn} fn */
  const key = (fn) => {
    const figure = fn.figures[event];
    return figure && figure[part];
  };
  const largest = [...functions.values()].reduce((most, fn) => Math.max(most, key(fn) || 0), 1);
  /** @param {Fn} fn */
  const cell = (fn) => {
    const value = key(fn);
    const bound = boundOf(fn.index, event, part);
    const title = value === null ? "Not counted" : withBound(bound, formatExact(value));
    return meterCell(formatFigure(fn.figures[event], part, unit), (value || 0) / largest, title);
  };
  const title =
    part === "total" ? "With all that it calls" : "Less the measured functions it calls";
  return { name, title, key, cell };
}

/** @param {Statistic} name @param {number} event @returns {Column<Fn>} */
function statisticColumn(name, event) {
  /** @param {Fn} fn */
  const key = (fn) => {
    const spread = spreadOf(fn, event);
    return spread && spread[name];
  };
  const title = "Of one call, over those that have ended";
  const { unit } = metrics[event];
  return { name, title, key, cell: (fn) => formatPerCall(fn.figures[event], key(fn), unit) };
}

/** @param {Fn} fn */
function callsCell(fn) {
  const className = "tag";
  const tags = fn.caveats.map(([kind, title]) => element("span", { className, title }, kind));
  if (fn.measuredFor) {
    const title = "It was measured for only a part of the recording";
    tags.push(element("span", { className, title }, `for ${formatMeasuredFor(fn.measuredFor)}`));
  }
  if (fn.open) tags.push(element("span", { className }, `${fn.open} open`));
  return element("span", {}, ...tags, withBound(fn.callsBound, formatExact(fn.calls)));
}

/** @returns {Column<Fn>[]} */
function functionColumns() {
  /** @type {Column<Fn>[]} */
  const columns = [nameColumn, { name: "calls", key: (fn) => fn.calls, cell: callsCell }];
  const event = eventFor(chosen.metric);
  if (state.columns) {
    columns.push(...events.map(({ name }, each) => figureColumn(name, each, "total")));
    for (const { name, title, of } of ratios)
      columns.push({ name, title, key: of, cell: (fn) => formatValue(of(fn), "count") });
  } else {
    columns.push(figureColumn("total", event, "total"), figureColumn("self", event, "self"));
    columns.push(...TABLE_STATISTICS.map((name) => statisticColumn(name, event)));
  }
  return columns;
}

/**
 * @param {string} name @param {Choice} choice @param {"total" | "self"} part
 * @returns {Column<SampledFn>}
 */
function estimateColumn(name, choice, part) {
  const { stacks, column } = choice;
  const whole = stacks.whole(column);
  /** @param {SampledFn} fn */
  const amountOf = (fn) => stacks.amountsOf(fn.index, column)[part];
  /** @param {SampledFn} fn */
  const cell = (fn) => {
    const amount = amountOf(fn);
    const text = amount.value || !stacks.isEstimated ? formatMarked(amount.value, choice) : UNKNOWN;
    const basis = amount.samples ? `, from ${formatCount(amount.samples, "sample")}` : "";
    const title = formatAmount(amount, choice) + basis;
    return meterCell(withBound(stacks.bound(column), text), amount.value / (whole || 1), title);
  };
  const title = part === "total" ? "With all that it calls" : "In its own code";
  return { name, title, key: (fn) => amountOf(fn).value, cell };
}

/** @param {Choice} choice @param {"total" | "self"} part @returns {Column<SampledFn>} */
function shareColumn({ stacks, column }, part) {
  const whole = stacks.whole(column);
  /** @param {SampledFn} fn */
  const amountOf = (fn) => stacks.amountsOf(fn.index, column)[part];
  /** @param {SampledFn} fn */
  const cell = (fn) => {
    const amount = amountOf(fn);
    if (!amount.value) return "";
    const share = formatShare(amount.value, whole);
    if (!stacks.isEstimated) return share;
    const portion = amount.value / whole;
    const points = (100 * marginOf(amount, stacks) * Math.sqrt(1 - portion)) / whole;
    const margin = `± ${points.toFixed(1)}`;
    return element("span", {}, share, element("small", { className: "margin" }, margin));
  };
  const ofMargin = stacks.isEstimated ? ", and the margin of that in points (95%)" : "";
  const title = `Its share of all${ofMargin}`;
  return { name: `${part} %`, title, key: (fn) => amountOf(fn).value, cell };
}

/** @param {Choice} choice @returns {Column<SampledFn>[]} */
function sampledColumns(choice) {
  const parts = /** @type {const} */ (["self", "total"]);
  const figures = state.columns
    ? choices
      .filter(({ stacks }) => stacks === choice.stacks)
      .map((each) => estimateColumn(each.name, each, "total"))
    : parts.flatMap((part) => [estimateColumn(part, choice, part), shareColumn(choice, part)]);
  /** @param {SampledFn} fn */
  const cell = (fn) => {
    const tags = [fn.inlined, functions.has(fn.measured) ? "measured" : ""].filter(Boolean);
    const marks = tags.map((tag) => element("span", { className: "tag" }, tag));
    return element("span", {}, ...marks, fn.module);
  };
  return [nameColumn, ...figures, { name: "module", isText: true, key: (fn) => fn.module, cell }];
}

/** @param {number} shown @param {number} all @param {string} what */
function showTableStatus(shown, all, what) {
  const part = matches ? `${formatExact(shown)} of ` : "";
  byId("table-status").textContent =
    `${part}${formatCount(all, "function")} · ${state.columns ? "totals" : what}`;
}

function startFunctions() {
  /** @param {{index: number}} fn */
  const select = (fn) => update({ function: fullName(fn.index) }, "table");
  /** @type {SortedTable<Fn>} */
  const measured = new SortedTable(byId("measured-functions"), "sort", (fn) => select(fn));
  /** @type {SortedTable<SampledFn>} */
  const sampled = new SortedTable(byId("sampled-functions"), "sort", (fn) => select(fn));
  bindSwitch("columns", "all", "table-one", "table-all");
  watch(["event", "search", "columns", "sort"], () => {
    const { choice } = chosen;
    const { stacks, column, name } = choice;
    measured.box.hidden = Boolean(stacks.table);
    sampled.box.hidden = !stacks.table;
    (stacks.table ? measured : sampled).clear();
    if (stacks.table) {
      const all = stacks.functions.filter(
        (fn) => state.columns || stacks.amountsOf(fn.index, column).total.value,
      );
      const rows = all.filter((fn) => isMatch(fn.index));
      sampled.show(sampledColumns(choice), rows, state.columns ? name : "self");
      const basis = stacks.isEstimated ? ", estimated from samples" : "";
      showTableStatus(rows.length, all.length, choice.title + basis);
    } else {
      const rows = [...functions.values()].filter((fn) => isMatch(fn.index));
      measured.show(functionColumns(), rows, state.columns || column === CALLS ? name : "total");
      showTableStatus(rows.length, functions.size, metrics[eventFor(column)].name);
    }
  });
  watch(["function", "event"], () => {
    measured.mark(functions.get(chosen.label));
    sampled.mark(sampledFunctions.get(chosen.label));
  });
}
