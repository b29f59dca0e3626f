// What the reader has chosen. All of it is in the address, so a link or a reload shows the same,
// and the browser's Back takes back one choice.
"use strict";

/** Browsers limit how often the address may change. */
const ADDRESS_DELAY_MS = 150;

/** Each is text, as in the address, and "" is the usual view. */
const state = {
  event: "",
  search: "",
  function: "",
  /** "bottom-up" */
  flame: "",
  /** "shown" */
  runtime: "",
  /** As FlameTree.zoomText gives it. */
  zoom: "",
  /** "all" */
  columns: "",
  sort: "",
  sortCalls: "",
  /** As TimelineView.rangeText gives it. */
  range: "",
  /** As callKey gives it. */
  call: "",
};

/** @typedef {keyof typeof state} Setting */

const SETTINGS = /** @type {Setting[]} */ (Object.keys(state));

function usualChoice() {
  const { firstTable, firstMetric } = data.summary;
  const wanted = tables[firstTable] || measuredStacks;
  const first = choices.find(({ stacks, column }) => stacks === wanted && column === firstMetric);
  return first || choices[0];
}

/**
 * The function that the address names, the one that hwprof why has explained, or else the
 * costliest. Of measured functions, that is the costliest with a histogram to show, and of sampled
 * ones the program's own, if there is such.
 * @param {Choice} choice
 */
function selectedLabel({ stacks, column }) {
  /** @param {{index: number}} fn */
  const isNamed = ({ index }) => fullName(index) === state.function;
  if (!stacks.table) {
    const all = [...functions.values()];
    const explained = all.find(({ index }) => fullName(index) === data.answers[0]?.name);
    const usual = explained || all.find((fn) => fn.slowest.length > 1) || all[0];
    return (all.find(isNamed) || usual)?.index ?? -1;
  }
  /** @param {number} label */
  const selfOf = (label) => stacks.amountsOf(label, column).self.value;
  const named = stacks.functions.find(isNamed);
  if (named) return named.index;
  const ranked = stacks.functions.map(({ index }) => index).filter(selfOf);
  ranked.sort((a, b) => selfOf(b) - selfOf(a));
  return ranked.find((label) => !isRuntime(label)) ?? ranked[0] ?? -1;
}

/** What follows from `state`. `metric` is for measured functions: time, while a table is shown. */
function resolveState() {
  const choice = choices.find(({ name }) => name === state.event) || usualChoice();
  const metric = choice.stacks.table ? TIME : choice.column;
  return { choice, metric, label: selectedLabel(choice) };
}

let chosen = resolveState();

/** @type {{keys: Setting[], redraw: () => void}[]} */
const watchers = [];

/**
 * Draws now, and when one of `keys` changes.
 * @param {Setting[]} keys
 * @param {() => void} redraw
 */
function watch(keys, redraw) {
  watchers.push({ keys, redraw });
  redraw();
}

/**
 * Returns whether anything changed.
 * @param {Partial<typeof state>} changes
 */
function apply(changes) {
  const before = { ...state };
  Object.assign(state, changes);
  const changed = SETTINGS.filter((key) => state[key] !== before[key]);
  if (changed.includes("search")) findMatches(state.search.trim());
  if (changed.includes("event") || changed.includes("function")) chosen = resolveState();
  for (const { keys, redraw } of watchers)
    if (keys.some((key) => changed.includes(key))) redraw();
  return changed.length > 0;
}

/** The gesture that made the newest entry of the history, and the address that it has to get. */
const newestEntry = { gesture: "", address: "", timer: 0 };

function finishEntry() {
  clearTimeout(newestEntry.timer);
  if (newestEntry.address) history.replaceState(null, "", newestEntry.address);
  newestEntry.address = "";
}

/**
 * Changes the view and the address.
 * @param {Partial<typeof state>} changes
 * @param gesture names steps that make one entry of the history together, as typing does
 */
function update(changes, gesture = "") {
  if (!apply(changes)) return;
  const address = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
  if (gesture && gesture === newestEntry.gesture) {
    clearTimeout(newestEntry.timer);
    Object.assign(newestEntry, { address, timer: setTimeout(finishEntry, ADDRESS_DELAY_MS) });
    return;
  }
  finishEntry();
  newestEntry.gesture = gesture;
  history.pushState(null, "", address);
}

function readAddress() {
  Object.assign(newestEntry, { gesture: "", address: "" });
  const query = new URLSearchParams(location.hash.slice(1));
  apply(Object.fromEntries(SETTINGS.map((key) => [key, query.get(key) || ""])));
}

/**
 * The changes that select a function. They go to its tree, if another is shown.
 * @param {number} label
 */
function selectionOf(label) {
  const home = sampledFunctions.get(label)?.stacks || measuredStacks;
  const first = choices.find(({ stacks }) => stacks === home);
  const moves = first && home !== chosen.choice.stacks ? { event: first.name, zoom: "" } : {};
  return { ...moves, function: fullName(label) };
}

/** @param {number} label */
function selectFunction(label) {
  update(selectionOf(label));
}

/**
 * Two buttons that set a setting to "" and to `value`.
 * @param {Setting} key @param {string} value @param {string[]} ids
 */
function bindSwitch(key, value, ...ids) {
  ids.forEach((id, on) => {
    const zoom = key === "flame" ? { zoom: "" } : {};
    byId(id).onclick = () => update({ [key]: on ? value : "", ...zoom });
    watch([key], () => setPressed(byId(id), Boolean(state[key]) === Boolean(on)));
  });
}
