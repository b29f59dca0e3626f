// The trees of stacks that the page can show: of the measured functions, of the samples and of the
// heap. A "column" is a metric of the first, or a measure of another. No two trees are added up.
"use strict";

/**
 * An estimate's margin follows from its samples or, in the heap, from its variance.
 * @typedef {{value: number, samples: number, variance: number}} Amount
 */
/** @typedef {SampledFunctionData & {index: number, stacks: Stacks}} SampledFn `index`: its label */

/**
 * What the reader can choose at the top of the page.
 * @typedef {object} Choice
 * @property {string} name
 * @property {string} title
 * @property {Unit} unit
 * @property {Stacks} stacks
 * @property {number} column
 */

/** @returns {Amount} */
function noAmount() {
  return { value: 0, samples: 0, variance: 0 };
}

/** @param {Amount} sum @param {Amount} more */
function addAmount(sum, more, times = 1) {
  sum.value += times * more.value;
  sum.samples += times * more.samples;
  sum.variance += times * more.variance;
}

/** @param {Map<number, Amount>} sums @param {number} label @param {Amount} more */
function addByLabel(sums, label, more) {
  if (!more.value) return;
  const sum = sums.get(label) || noAmount();
  addAmount(sum, more);
  sums.set(label, sum);
}

/**
 * Half of the 95% interval, as sampled_margin has it.
 * @param {Amount} amount @param {Stacks} stacks
 */
function marginOf({ value, samples, variance }, { table }) {
  const error = table?.addsVariances
    ? Math.sqrt(Math.max(variance, 0))
    : value / Math.sqrt(Math.max(samples, 1));
  return Math.min(value, 1.96 * error);
}

class Stacks {
  /** @param {Branch[]} branches @param {TableData | null} table null for the measured functions */
  constructor(branches, table) {
    this.branches = branches;
    this.table = table;
    this.isEstimated = Boolean(table && !table.isExact);
    /** @type {SampledFn[]} */
    this.functions = [];
    /** @type {number[][]} by parent + 1 */
    this.childLists = [[], ...branches.map(() => [])];
    branches.forEach(([parent], branch) => this.childLists[parent + 1].push(branch));
    /** @type {Amount[][]} by column, then by branch */
    this.knownTotals = [];
    /** @type {Record<"self" | "total", Map<number, Amount>>[]} by column, then by label */
    this.knownAmounts = [];
    /** @type {Stacks | null} */
    this.knownWithoutRuntime = null;
  }

  /** @param {number} parent -1 for the branches at the top */
  children(parent) {
    return this.childLists[parent + 1];
  }

  /** @param {number} branch @param {number} column @returns {Amount} */
  self(branch, column) {
    const [, , values, basis = []] = this.branches[branch];
    const amount = { ...noAmount(), value: values[column] || 0 };
    amount[this.table?.addsVariances ? "variance" : "samples"] = basis[column] || 0;
    return amount;
  }

  /**
   * By branch, with all below it.
   * @param {number} column
   */
  totals(column) {
    if (this.knownTotals[column]) return this.knownTotals[column];
    const totals = this.branches.map((_, branch) => this.self(branch, column));
    for (let branch = totals.length - 1; branch >= 0; branch--) {
      const [parent] = this.branches[branch];
      if (parent >= 0) addAmount(totals[parent], totals[branch]);
    }
    return (this.knownTotals[column] = totals);
  }

  /** @param {number} column @returns {Bound} of every figure of a table's measure */
  bound(column) {
    return this.table?.measures[column].bound || 0;
  }

  /** @param {number} column */
  whole(column) {
    const totals = this.totals(column);
    return this.children(-1).reduce((sum, branch) => sum + totals[branch].value, 0);
  }

  /**
   * By branch, whether it or one above it has a label that passes `test`.
   * @param {(label: number) => boolean} test
   */
  within(test) {
    /** @type {boolean[]} */
    const inside = [];
    for (const [parent, label] of this.branches) inside.push(inside[parent] || test(label));
    return inside;
  }

  /**
   * Adds up the branches' totals by a key. A stack counts once for each key, however often it
   * recurses. Branches whose key is -1 are left out.
   * @param {number} column @param {(branch: number) => number} keyOf
   */
  totalsBy(column, keyOf) {
    const totals = this.totals(column);
    /** @type {Map<number, Amount>} */
    const sums = new Map();
    const above = new Set([-1]);
    /** @type {(number | {leaves: number})[]} a branch to enter, or a key that ends here */
    const pending = [...this.children(-1)];
    for (let next; (next = pending.pop()) !== undefined;) {
      if (typeof next !== "number") {
        above.delete(next.leaves);
      } else if (totals[next].value) {
        const key = keyOf(next);
        if (!above.has(key)) {
          addByLabel(sums, key, totals[next]);
          above.add(key);
          pending.push({ leaves: key });
        }
        for (const child of this.children(next)) pending.push(child);
      }
    }
    return sums;
  }

  /**
   * The label of the function whose own cost a branch's is: a wait belongs to the one that waits.
   * @param {number} branch
   */
  owner(branch) {
    const [parent, label] = this.branches[branch];
    return isWait(label) ? this.branches[parent][1] : label;
  }

  /** @param {number} label @param {number} column */
  amountsOf(label, column) {
    if (!this.knownAmounts[column]) {
      const self = new Map();
      this.branches.forEach((_, at) => addByLabel(self, this.owner(at), this.self(at, column)));
      const total = this.totalsBy(column, (branch) => this.branches[branch][1]);
      this.knownAmounts[column] = { self, total };
    }
    const { self, total } = this.knownAmounts[column];
    return { self: self.get(label) || noAmount(), total: total.get(label) || noAmount() };
  }

  /**
   * The same stacks without the runtime's frames that lead to the program's own. Those below the
   * program's last frame stay, as they say what it spends its time on. It is this very tree if
   * there are no such frames.
   * @returns {Stacks}
   */
  withoutRuntime() {
    if (this.knownWithoutRuntime) return this.knownWithoutRuntime;
    if (!this.branches.some(([, label]) => runtimeLabels[label]))
      return (this.knownWithoutRuntime = this);
    const isHidden = runtimeLabels.map((isOfRuntime, label) => isOfRuntime || isWait(label));
    /** @type {Branch[]} */
    const merged = [];
    /** @type {Map<number, number>} */
    const known = new Map();
    /** @type {number[]} by branch, its place in `merged` */
    const places = [];
    /** @type {number[]} by branch, the place of its nearest frame that is not hidden */
    const nearestOwn = [];
    let hidesAny = false;
    for (const [parent, label, values, basis = []] of this.branches) {
      const [own, direct] = parent < 0 ? [-1, -1] : [nearestOwn[parent], places[parent]];
      const above = isHidden[label] ? direct : own;
      hidesAny = hidesAny || above !== direct;
      const key = (above + 1) * data.labels.length + label;
      const place = known.get(key) ?? merged.push([above, label, [], []]) - 1;
      known.set(key, place);
      places.push(place);
      nearestOwn.push(isHidden[label] ? own : place);
      addColumns(merged[place][2], values);
      addColumns(merged[place][3] || [], basis);
    }
    return (this.knownWithoutRuntime = hidesAny ? new Stacks(merged, this.table) : this);
  }
}

/**
 * A sum is null, which is "not counted", only if all of its parts are.
 * @param {Value[]} sums @param {Value[]} more
 */
function addColumns(sums, more) {
  more.forEach((value, i) => {
    sums[i] = value === null ? (sums[i] ?? null) : (sums[i] || 0) + value;
  });
}

/** @type {Map<number, SampledFn>} by label */
const sampledFunctions = new Map();

/** @param {number} label */
function isWait(label) {
  return label >= MEASURED_LABELS && !sampledFunctions.has(label);
}

/**
 * Gives a table's labels their place in `data.labels`. The address holds a function by its name, so
 * namesakes get a number.
 * @param {TableData} table
 */
function readTable(table) {
  const first = data.labels.length;
  /** @type {Map<string, number>} */
  const namesakes = new Map();
  for (const [name, brief] of table.labels) {
    const count = (namesakes.get(name) || 0) + 1;
    namesakes.set(name, count);
    const number = count > 1 ? ` #${count}` : "";
    data.labels.push([name + number, brief && brief + number]);
  }
  for (const branch of table.branches) branch[1] += first;
  for (const row of [...table.lines, ...table.threads]) row[0] += first;
  const stacks = new Stacks(table.branches, table);
  stacks.functions = table.functions.map((fn, i) => ({ ...fn, index: first + i, stacks }));
  for (const fn of stacks.functions) sampledFunctions.set(fn.index, fn);
  return stacks;
}

const measuredStacks = new Stacks(data.branches, null);
const tables = data.tables.map(readTable);
const runtimeLabels = data.labels.map((_, label) => isRuntime(label));
const showsMeasured = functions.size > 0 || !tables.length;

/** @type {Choice[]} */
const choices = [measuredStacks, ...tables].flatMap((stacks) => {
  if (!stacks.table)
    return (showsMeasured ? metrics : []).map(({ name, unit }, column) => ({
      name, title: name, unit, stacks, column,
    }));
  return stacks.table.measures.map(({ name, title, unit }, column) => {
    const isTaken = showsMeasured && metrics.some((metric) => metric.name === name);
    return { name: isTaken ? `sampled ${name}` : name, title, unit, stacks, column };
  });
});
