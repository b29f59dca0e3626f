// What samples say of the selected function, be it a sampled or a measured one.
"use strict";

/** @param {number} value @param {number} whole @param {Choice} choice */
function formatPortion(value, whole, choice) {
  return `${formatMarked(value, choice)} (${formatShare(value, whole)})`;
}

/**
 * A list by falling value, with each one's share of `whole`.
 * @param {string} title @param {[Content, number][]} rows @param {number} whole
 * @param {Choice} choice
 */
function rankedList(title, rows, whole, choice) {
  const ranked = rows.filter(([, value]) => value).sort((a, b) => b[1] - a[1]);
  const pairs = ranked.map(([name, value]) => [name, formatPortion(value, whole, choice)]);
  return detailList(title, pairs);
}

/** @param {Map<number, Amount>} sums by label @returns {[Content, number][]} */
function linkedRows(sums) {
  return [...sums].map(([label, { value }]) => [functionLink(label), value]);
}

/** @param {SampledFn} fn */
function estimatesPart(fn) {
  const facts = choices
    .filter(({ stacks }) => stacks === fn.stacks)
    .flatMap((choice) => {
      const { name, stacks, column } = choice;
      const { self, total } = stacks.amountsOf(fn.index, column);
      const event = linkButton(name, () => update({ event: name, function: fullName(fn.index) }));
      if (!total.value) return [[event, formatAmount(total, choice)]];
      return [
        [element("span", {}, event, " total"), formatAmount(total, choice)],
        [`${name} self`, formatAmount(self, choice)],
      ];
    });
  const title = fn.stacks.isEstimated ? "Estimates, with 95% margins" : "Figures";
  return detailPart(title, factList(facts));
}

/** @param {SampledFn} fn @param {Choice} choice */
function sampledNeighbourParts(fn, choice) {
  const { stacks, column } = choice;
  const { branches } = stacks;
  /** @param {number} branch */
  const labelOf = (branch) => (branch < 0 ? -1 : branches[branch][1]);
  const inside = stacks.within((label) => label === fn.index);
  const callers = stacks.totalsBy(column, (branch) =>
    labelOf(branch) === fn.index ? labelOf(branches[branch][0]) : -1,
  );
  const callees = stacks.totalsBy(column, (branch) =>
    labelOf(branches[branch][0]) === fn.index && !isWait(labelOf(branch)) ? labelOf(branch) : -1,
  );
  const waits = stacks.totalsBy(column, (branch) =>
    inside[branch] && isWait(labelOf(branch)) ? labelOf(branch) : -1,
  );
  const whole = stacks.amountsOf(fn.index, column).total.value;
  return [
    rankedList("Waits in", linkedRows(waits), whole, choice),
    rankedList("Called by", linkedRows(callers), whole, choice),
    rankedList("Calls", linkedRows(callees), whole, choice),
  ];
}

/**
 * A selector for a function, as one word for a shell.
 * @param {SampledFn} fn
 */
function selectorOf(fn) {
  const selector = fn.selector || fullName(fn.index).replace(/ #\d+$/, "");
  return `'${selector.replace(/'/g, "'\\''")}'`;
}

/** @param {SampledFn} fn */
function exactPart(fn) {
  const title = "For exact figures of each call";
  const showMeasured = () => selectFunction(fn.measured);
  if (functions.has(fn.measured))
    return detailPart(title, linkButton("Show them: it was measured", showMeasured));
  if (fn.measurable)
    return detailPart(title, copyable(`hwprof record -f ${selectorOf(fn)} -- COMMAND`));
  // The heap's stacks do not tell whether a function can be patched.
  if (fn.stacks.table?.name !== "samples" && fn.inlined !== "inlined") return "";
  const why =
    fn.inlined === "inlined"
      ? "It is inlined wherever it was seen. Measure a function that calls it."
      : "No selector can name and patch it. Measure a function that calls it.";
  return detailPart(title, element("p", { className: "status" }, why));
}

/** @param {SampledFn} fn @param {Choice} choice @returns {Content[]} */
function sampledDetail(fn, choice) {
  const { stacks, column } = choice;
  const whole = stacks.amountsOf(fn.index, column).total.value;
  /** @type {[Content, number][]} */
  const lines = (stacks.table?.lines || [])
    .filter(([label]) => label === fn.index)
    .map(([, file, line, self, total]) => {
      const calls = (self[column] || 0) < (total[column] || 0) / 2;
      return [`${file}:${line}${calls ? " (in a call)" : ""}`, total[column] || 0];
    });
  /** @type {[Content, number][]} */
  const threads = (stacks.table?.threads || [])
    .filter(([label]) => label === fn.index)
    .map(([, name, tid, total]) => [`${name} ${tid || "(several)"}`, total[column] || 0]);
  const place = fn.file && fn.line ? `${fn.file}:${fn.line}` : fn.file;
  const about = [fn.module, fn.inlined, place].filter(Boolean).join(" · ");
  return [
    element("p", { className: "status" }, ...breakable(about)),
    estimatesPart(fn),
    rankedList(`Hot lines, by ${choice.name}`, lines, whole, choice),
    ...sampledNeighbourParts(fn, choice),
    rankedList("Threads", threads, whole, choice),
    exactPart(fn),
  ];
}

/**
 * Where the samples below a measured function fall, other than in its measured callees: by their
 * innermost function on the CPU, and by their wait off it. Self time does not have the probe's.
 * @param {Fn} fn
 */
function selfTimeParts(fn) {
  const ofSamples = choices.filter(({ stacks }) => stacks.table?.name === "samples");
  if (!ofSamples.length) return [];
  const { stacks } = ofSamples[0];
  /** @type {number[]} by branch, the nearest measured function at or above it, or -1 */
  const nearest = [];
  for (const [parent, label] of stacks.branches) {
    const { measured = -1, module = "" } = sampledFunctions.get(label) || {};
    const inherits = measured < 0 && parent >= 0 && module !== "[hwprof]";
    nearest.push(inherits ? nearest[parent] : measured);
  }
  /** @param {string} where @param {Choice} choice */
  const part = (where, choice) => {
    const { column } = choice;
    /** @type {Map<number, Amount>} */
    const sums = new Map();
    stacks.branches.forEach(([, label], branch) => {
      if (nearest[branch] === fn.index) addByLabel(sums, label, stacks.self(branch, column));
    });
    const whole = [...sums.values()].reduce((sum, { value }) => sum + value, 0);
    return rankedList(`Inside its self time, ${where} (sampled)`, linkedRows(sums), whole, choice);
  };
  return [part("on the CPU", ofSamples[0]), part("off the CPU", ofSamples[ofSamples.length - 1])];
}
