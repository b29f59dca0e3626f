// The tree behind the flame graph, and which of its frames a zoomed view shows.
"use strict";

/** A frame spans `start` to `start + total`, on an axis in the metric's own unit. */
class Frame {
  /** @param {Frame | null} parent @param {number} label -1 at the root */
  constructor(parent, label) {
    this.parent = parent;
    this.label = label;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.start = 0;
    this.amount = noAmount();
    this.uncounted = false;
    /** @type {Share[]} the branches that are yet to be sorted into children */
    this.shares = [];
    /** @type {Frame[] | null} */
    this.sorted = null;
  }

  get total() {
    return this.amount.value;
  }

  /** From the root's child to this frame. */
  path() {
    const frames = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
      frames.push(frame);
    return frames.reverse();
  }
}

/** @typedef {Amount & {branch: number}} Share */
/** @typedef {{frame: Frame, from: number, to: number}} Zoom */
/** @typedef {{frames: Frame[], from: number, to: number}} Block one frame, or narrow ones */

/** A run of narrow frames takes no more than one of this many parts, so a click on it zooms. */
const RUNS_ACROSS = 10;

/**
 * Each wide frame by itself, then the others in runs.
 * @param {Frame[]} siblings widest first
 * @param {number} least
 * @param {number} longestRun
 */
function groupNarrow(siblings, least, longestRun) {
  /** @type {Frame[][]} */
  const groups = [];
  for (const frame of siblings) {
    const run = groups[groups.length - 1];
    if (run && run[0].total < least && frame.start - run[0].start < longestRun) run.push(frame);
    else groups.push([frame]);
  }
  return groups;
}

/** Children are worked out when they are first drawn: bottom up, the whole tree can be huge. */
class FlameTree {
  /** @param {Stacks} stacks @param {number} column @param {boolean} bottomUp */
  constructor(stacks, column, bottomUp) {
    this.stacks = stacks;
    this.column = column;
    this.bottomUp = bottomUp;
    this.totals = stacks.totals(column);
    this.root = new Frame(null, -1);
    this.root.shares = bottomUp
      ? stacks.branches.map((_, branch) => ({ branch, ...stacks.self(branch, column) }))
      : this.sharesBelow(-1);
    for (const share of this.root.shares) addAmount(this.root.amount, share);
  }

  /** @param {number} parent @returns {Share[]} */
  sharesBelow(parent) {
    return this.stacks.children(parent).map((branch) => ({ branch, ...this.totals[branch] }));
  }

  /**
   * A zoom as the address has it: the keys of the names from the root on, and for a run of narrow
   * frames the positions of its first and last.
   * @param {Frame[]} frames one frame, or a run
   */
  zoomText(frames) {
    const [first] = frames;
    const frame = frames.length > 1 && first.parent ? first.parent : first;
    const path = frame.path().map(({ label }) => nameKey(label)).join(".");
    if (frame === first) return path;
    const start = this.children(frame).indexOf(first);
    return `${path}_${start}_${start + frames.length - 1}`;
  }

  /**
   * Follows the path as far as this tree has it, so that a zoom outlasts a change of event.
   * @param {string} text
   * @returns {Zoom}
   */
  findZoom(text) {
    const [path, ...positions] = text.split("_");
    let frame = this.root;
    let run = positions.map(Number);
    for (const key of path.split(".").filter(Boolean)) {
      const child = this.children(frame).find(({ label }) => nameKey(label) === key);
      if (!child) {
        run = [];
        break;
      }
      frame = child;
    }
    const [first = frame, last = frame] = run.map((position) => this.children(frame)[position]);
    return { frame, from: Math.min(first.start, last.start), to: last.start + last.total };
  }

  /**
   * Widest first, so that the narrow ones end up together.
   * @param {Frame} frame
   */
  children(frame) {
    if (frame.sorted) return frame.sorted;
    /** @type {Map<number, Frame>} */
    const byLabel = new Map();
    for (const share of frame.shares.filter(({ value }) => value)) {
      const { branch } = share;
      const [parent, label, self] = this.stacks.branches[branch];
      const child = byLabel.get(label) || new Frame(frame, label);
      byLabel.set(label, child);
      addAmount(child.amount, share);
      child.uncounted = self[this.column] === null;
      if (!this.bottomUp) child.shares = this.sharesBelow(branch);
      else if (parent >= 0) child.shares.push({ ...share, branch: parent });
    }
    frame.sorted = [...byLabel.values()].sort((a, b) => b.total - a.total);
    let start = frame.start;
    for (const child of frame.sorted) {
      child.start = start;
      start += child.total;
    }
    return frame.sorted;
  }

  /** @param {Zoom} zoom @param {number} least the narrowest frame to draw by itself */
  blocks({ from, to }, least) {
    /** @type {Block[]} */
    const blocks = [{ frames: [this.root], from: 0, to: this.root.total }];
    for (const {
      frames: [frame, ...others],
    } of blocks) {
      if (others.length || frame.total < least) continue;
      const seen = this.children(frame).filter((c) => c.start < to && c.start + c.total > from);
      for (const frames of groupNarrow(seen, least, (to - from) / RUNS_ACROSS)) {
        const last = frames[frames.length - 1];
        blocks.push({ frames, from: frames[0].start, to: last.start + last.total });
      }
    }
    return blocks;
  }

  /**
   * By branch, whether a match lies there or further on in this tree's direction.
   * @param {boolean[]} matching by label
   */
  leadsToMatch(matching) {
    const { branches } = this.stacks;
    if (this.bottomUp) return this.stacks.within((label) => matching[label]);
    const leads = branches.map(([, label]) => matching[label]);
    for (let branch = leads.length - 1; branch >= 0; branch--) {
      const [parent] = branches[branch];
      if (parent >= 0 && leads[branch] && this.totals[branch].value) leads[parent] = true;
    }
    return leads;
  }
}
