// The timeline of single calls: moving about in it, and picking a call.
"use strict";

const LEAST_SPAN_NS = 200;
const TIMELINE_HEIGHT = 380;
const PICK_PIXELS = 2;
const DRAG_PIXELS = 4;
const MOST_CALLERS_SHOWN = 12;

/** @param {Call} call */
function callFacts(call) {
  return [
    ["thread", threadName(call.thread)],
    ["start", formatInstant(call.startNs)],
    ...events.map(({ name }, event) => [name, formatCallValue(call, event)]),
    ...(call.ending ? [["state", call.ending]] : []),
  ];
}

class TimelineView {
  constructor() {
    this.box = byId("timeline");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline-canvas"));
    this.calls = timelineCalls();
    const { lanes, height } = layOutLanes(this.calls);
    this.lanes = lanes;
    this.height = Math.min(height, TIMELINE_HEIGHT);
    const { fromNs, toNs, missingCalls } = data.summary;
    this.firstNs = Math.max(
      fromNs,
      this.calls.reduce((ns, c) => Math.min(ns, c.startNs), toNs),
    );
    const lastNs = Math.min(
      toNs,
      this.calls.reduce((ns, c) => Math.max(ns, c.endNs), fromNs),
    );
    this.wholeNs = Math.max(lastNs - this.firstNs, LEAST_SPAN_NS);
    this.fromNs = this.firstNs;
    this.spanNs = this.wholeNs;
    this.callsByKey = new Map(this.calls.map((call) => [callKey(call), call]));

    this.box.hidden = !lanes.length;
    this.box.style.maxHeight = `${this.height}px`;
    byId("timeline-extent").style.height = `${height}px`;
    const help =
      "Drag to move; Ctrl and the wheel, or W and S, to zoom; double-click a call to fit it.";
    byId("timeline-note").textContent =
      `${lanes.length ? help : "No calls."} ${asSentence(missingCalls)}`;
    this.bindButtons();
    this.bindPointer();
    watch(["call"], () => this.scrollToChosenCall());
    watch(["search", "range", "call"], () => this.draw());
    onWidthChange(this.box, () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  bindButtons() {
    byId("timeline-reset").onclick = () => update({ range: "" });
    byId("timeline-in").onclick = () => this.zoomBy(1 / 2);
    byId("timeline-out").onclick = () => this.zoomBy(2);
    /** @param {number} spans */
    const pan = (spans) => () => this.moveTo(this.fromNs + spans * this.spanNs, this.spanNs);
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      KeyW: () => this.zoomBy(2 / 3),
      KeyS: () => this.zoomBy(3 / 2),
      KeyA: pan(-0.2),
      KeyD: pan(0.2),
      ArrowLeft: pan(-0.2),
      ArrowRight: pan(0.2),
    };
    document.addEventListener("keydown", (key) => {
      const action = keys[key.code];
      const isForOthers =
        key.target instanceof HTMLInputElement ||
        (key.code.startsWith("Arrow") && key.target !== this.canvas);
      if (action && !isForOthers && !key.ctrlKey && !key.metaKey && !key.altKey) action();
    });
  }

  bindPointer() {
    const { canvas } = this;
    /** @type {{x: number, fromNs: number, moved: boolean} | null} */
    let drag = null;
    this.box.onscroll = () => this.draw();
    canvas.onpointerleave = hideTooltip;
    canvas.onpointerdown = (pointer) => {
      drag = { x: pointer.clientX, fromNs: this.fromNs, moved: false };
      canvas.setPointerCapture(pointer.pointerId);
    };
    canvas.onpointermove = (pointer) => {
      if (!drag || !pointer.buttons) return this.describe(pointer);
      const pixels = drag.x - pointer.clientX;
      drag.moved = drag.moved || Math.abs(pixels) > DRAG_PIXELS;
      if (drag.moved) this.moveTo(drag.fromNs + pixels * this.nsPerPixel(), this.spanNs);
    };
    canvas.onclick = (pointer) => {
      if (!drag || !drag.moved) this.mark(this.callAt(pointer));
    };
    canvas.ondblclick = (pointer) => {
      const call = this.chosenCall();
      if (call) update({ range: this.rangeAround(call) });
      else this.zoomBy(1 / 4, this.instantAt(pointer));
    };
    canvas.onwheel = (wheel) => {
      const zooms = wheel.ctrlKey || wheel.metaKey;
      if (!zooms && Math.abs(wheel.deltaX) <= Math.abs(wheel.deltaY)) return;
      wheel.preventDefault();
      const turn = Math.min(Math.max(wheel.deltaY, -50), 50);
      if (zooms) this.zoomBy(Math.exp(turn / 100), this.instantAt(wheel));
      else this.moveTo(this.fromNs + wheel.deltaX * this.nsPerPixel(), this.spanNs);
    };
  }

  nsPerPixel() {
    return this.spanNs / Math.max(this.box.clientWidth - TIMELINE_GUTTER, 1);
  }

  /** @param {MouseEvent} pointer */
  instantAt({ offsetX }) {
    return this.fromNs + (offsetX - TIMELINE_GUTTER) * this.nsPerPixel();
  }

  /** @param {MouseEvent} pointer @returns {Call | null} */
  callAt(pointer) {
    if (pointer.offsetX < TIMELINE_GUTTER || pointer.offsetY < TIMELINE_AXIS) return null;
    const y = pointer.offsetY + this.box.scrollTop;
    const lane = this.lanes.filter(({ top }) => top <= y).pop();
    const row = (lane && lane.rows[Math.floor((y - lane.top) / TIMELINE_ROW)]) || [];
    const ns = this.instantAt(pointer);
    for (const slack of [0, PICK_PIXELS * this.nsPerPixel()]) {
      const call = row[firstEndingFrom(row, ns - slack)];
      if (call && call.startNs <= ns + slack) return call;
    }
    return null;
  }

  /** @param {MouseEvent} pointer */
  describe(pointer) {
    const call = this.callAt(pointer);
    if (!call) return hideTooltip();
    const facts = [
      ...callFacts(call),
      ...call.callers.slice(0, MOST_CALLERS_SHOWN).map((label) => [`↑ ${briefName(label)}`, ""]),
    ];
    showTooltip(pointer, fullName(call.fn), facts, explainLength(call));
  }

  chosenCall() {
    return this.callsByKey.get(state.call) || null;
  }

  /** @param {Call | null} call */
  mark(call) {
    update(call ? { ...selectionOf(call.fn), call: callKey(call) } : { call: "" });
  }

  /** @param {Call} call */
  rangeAround({ startNs, endNs }) {
    const spanNs = Math.max(1.5 * (endNs - startNs), LEAST_SPAN_NS);
    return this.rangeText((startNs + endNs - spanNs) / 2, spanNs);
  }

  scrollToChosenCall() {
    const call = this.chosenCall();
    const lane = call && this.lanes.find(({ thread }) => thread === call.thread);
    if (!call || !lane) return;
    const top = lane.top + lane.rows.findIndex((row) => row.includes(call)) * TIMELINE_ROW;
    const y = top - this.box.scrollTop;
    if (y < TIMELINE_AXIS || y + TIMELINE_ROW > this.height)
      this.box.scrollTop = top - this.height / 2;
  }

  /**
   * Brings one of a function's slowest calls into view.
   * @param {Call} call
   */
  showCall(call) {
    const isKnown = this.callsByKey.has(callKey(call));
    const shown = isKnown ? { call: callKey(call), range: this.rangeAround(call) } : {};
    update({ ...selectionOf(call.fn), ...shown }, "slowest");
    byId("timeline-status").scrollIntoView({ block: "nearest" });
    if (isKnown) this.box.scrollIntoView({ block: "nearest" });
    else byId("timeline-status").textContent = "That call lies outside the range of this export.";
  }

  /** @param {number} factor @param {number} aroundNs stays where it is */
  zoomBy(factor, aroundNs = this.fromNs + this.spanNs / 2) {
    const spanNs = Math.max(this.spanNs * factor, LEAST_SPAN_NS);
    this.moveTo(aroundNs - ((aroundNs - this.fromNs) * spanNs) / this.spanNs, spanNs);
  }

  /**
   * The nearest range that lies within the calls.
   * @param {number} fromNs @param {number} spanNs
   */
  clamp(fromNs, spanNs) {
    const span = Math.min(Math.max(Math.round(spanNs), LEAST_SPAN_NS), this.wholeNs);
    const latestNs = this.firstNs + this.wholeNs - span;
    return [Math.min(Math.max(Math.round(fromNs), this.firstNs), latestNs), span];
  }

  /**
   * A range as the address has it: its first and last nanosecond, or "" for all.
   * @param {number} fromNs @param {number} spanNs
   */
  rangeText(fromNs, spanNs) {
    const [from, span] = this.clamp(fromNs, spanNs);
    return span === this.wholeNs ? "" : `${from}-${from + span}`;
  }

  readRange() {
    const [from, to] = state.range.split("-").map(Number);
    const isRange = to > from && Number.isFinite(to);
    [this.fromNs, this.spanNs] = isRange ? this.clamp(from, to - from) : this.clamp(0, Infinity);
  }

  /** @param {number} fromNs @param {number} spanNs */
  moveTo(fromNs, spanNs) {
    hideTooltip();
    update({ range: this.rangeText(fromNs, spanNs) }, "timeline");
  }

  draw() {
    if (!this.lanes.length) return;
    this.readRange();
    const { fromNs, spanNs, height, box } = this;
    const view = {
      fromNs,
      toNs: fromNs + spanNs,
      width: box.clientWidth,
      height,
      top: box.scrollTop,
    };
    new TimelinePainter(this.canvas, view).paint(this.lanes, this.chosenCall());
    byId("timeline-reset").hidden = spanNs === this.wholeNs;
    byId("timeline-status").textContent =
      `${formatCount(this.calls.length, "call")} on ${formatCount(this.lanes.length, "thread")}` +
      ` · ${formatValue(spanNs, "ns")} from ${formatInstant(fromNs, spanNs / 100)}`;
  }
}
