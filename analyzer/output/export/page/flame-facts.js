// What the flame graph says in words: of its frames, and of itself.
"use strict";

/** @param {Block} block @param {(label: number) => string} nameOf */
function blockName({ frames }, nameOf) {
  if (frames.length > 1) return `${formatExact(frames.length)} frames`;
  return frames[0].parent ? nameOf(frames[0].label) : "all";
}

/** Calls add up over all frames, and an event's total over those at the top. */
function wholeBound() {
  const { stacks, column } = chosen.choice;
  if (stacks.table) return stacks.bound(column);
  return data.branches.reduce(
    (bound, [, label], branch) =>
      !isNative(label) && (chosen.metric === CALLS || measuredCaller(branch) < 0)
        ? bound | boundOf(label, chosen.metric, "total")
        : bound,
    0,
  );
}

/**
 * Bottom up, a frame's width is self of the function at its root.
 * @param {Frame} frame
 */
function frameBound(frame) {
  if (!frame.parent || chosen.choice.stacks.table) return wholeBound();
  const ofTotal = boundOf(frame.label, chosen.metric, "total");
  if (!state.flame) return ofTotal;
  const ofRoot = boundOf(frame.path()[0].label, chosen.metric, "self");
  return isNative(frame.label) ? ofRoot | ofTotal : ofRoot;
}

/** @param {FlameTree} tree @param {Amount} amount */
function formatPart(tree, amount) {
  return `${formatAmount(amount, chosen.choice)} (${formatShare(amount.value, tree.root.total)})`;
}

/** @param {FlameTree} tree @param {Frame} frame */
function selfFact(tree, frame) {
  const self = { ...frame.amount };
  for (const child of tree.children(frame).filter(({ label }) => !isWait(label)))
    addAmount(self, child.amount, -1);
  const text = withBound(boundOf(frame.label, chosen.metric, "self"), formatPart(tree, self));
  return ["self", frame.uncounted ? "not counted" : text];
}

/** @param {number} label @returns {string[][]} */
function labelFacts(label) {
  if (isNative(label)) return [["native frame", "not measured itself"]];
  if (isWait(label)) return [["wait", "what the thread was waiting in"]];
  const sampled = sampledFunctions.get(label);
  if (sampled) return [["module", [sampled.module, sampled.inlined].filter(Boolean).join(", ")]];
  const fn = functions.get(label);
  const facts = (fn ? fn.caveats : []).map(([kind]) => ["caveat", kind]);
  const figure = fn && fn.figures[chosen.metric];
  if (figure && errorMatters(figure.self, figure.selfError)) {
    const error = formatValue(figure.totalError || 0, chosen.choice.unit);
    facts.unshift(["probe's noise", `± ${error} on all paths`]);
  }
  return facts;
}

/** @param {FlameTree} tree @param {Frame[]} frames one frame, or a run */
function frameFacts(tree, frames) {
  const amount = noAmount();
  for (const each of frames) addAmount(amount, each.amount);
  const bound = frames.reduce((all, each) => all | frameBound(each), 0);
  const facts = [[chosen.choice.name, withBound(bound, formatPart(tree, amount))]];
  const [frame] = frames;
  if (frames.length > 1 || !frame.parent) return facts;
  if (!state.flame && !isNative(frame.label) && !isWait(frame.label))
    facts.push(selfFact(tree, frame));
  return [...facts, ...labelFacts(frame.label)];
}

/**
 * Puts a frame's figures and its stack below the graph, where they can be copied.
 * @param {FlameTree} tree @param {Frame} frame
 */
function describeFrame(tree, frame) {
  const box = byId("flame-frame");
  const open = Boolean(box.querySelector("details")?.open);
  box.replaceChildren();
  if (!frame.parent) return;
  const figures = frameFacts(tree, [frame]).map((fact) => fact.join(": ")).join(" · ");
  const names = frame.path().map(({ label }) => fullName(label));
  const stack = state.flame ? names : names.reverse();
  box.append(
    element("p", {}, element("strong", {}, briefName(frame.label)), ` · ${figures}`),
    element(
      "details",
      { open },
      element("summary", {}, "Its stack, innermost first"),
      copyable([figures, ...stack].join("\n")),
    ),
  );
}

/**
 * The whole, and the cost of the stacks that have a match, each counted once.
 * @param {FlameTree} tree
 */
function flameStatus(tree) {
  const { title, stacks, column } = chosen.choice;
  const { total } = tree.root;
  const status = `${title} · ${withBound(wholeBound(), formatMarked(total, chosen.choice))} in all`;
  if (!matches) return status;
  const inside = stacks.within(isMatch);
  let matched = 0;
  let bound = stacks.table ? stacks.bound(column) : 0;
  stacks.branches.forEach(([parent, label], branch) => {
    if (!inside[branch]) return;
    matched += stacks.self(branch, column).value;
    if (!stacks.table && (column === CALLS || !inside[parent]))
      bound |= boundOf(label, column, "total");
  });
  const figure = withBound(bound, formatMarked(matched, chosen.choice));
  return `${status} · matched ${figure} (${formatShare(matched, total)})`;
}

/** @param {FlameTree} tree */
function flameNote(tree) {
  const { name, title, stacks, column } = chosen.choice;
  if (!tree.root.total) {
    if (stacks.table) return `The samples hold no ${title}.`;
    if (wholeBound() & 1) return `No ${name} was seen, but some may be missing (≥ 0).`;
    return `No measured call has any ${name}.`;
  }
  const lacking = stacks.table ? 0 : data.summary.withoutStack[column];
  const notes = [];
  if (lacking)
    notes.push(
      `${formatShare(lacking, tree.root.total)} is in calls whose native stack was not taken, so ` +
        "the grey native frames are lower bounds (≥). HWPROF_STACKS=all takes every stack.",
    );
  if (tree.stacks !== stacks)
    notes.push("Runtime frames that lead to the program's own are hidden.");
  return notes.join(" ");
}
