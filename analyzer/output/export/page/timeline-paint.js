// Paints the part of the timeline that is in view.
"use strict";

const TIMELINE_GUTTER = 170;
const TICK_PIXELS = 110;

/**
 * @typedef {object} Viewport
 * @property {number} fromNs
 * @property {number} toNs
 * @property {number} width
 * @property {number} height
 * @property {number} top how far the lanes are scrolled
 */

class TimelinePainter {
  /** @param {HTMLCanvasElement} canvas @param {Viewport} view */
  constructor(canvas, view) {
    this.view = view;
    canvas.width = view.width * devicePixelRatio;
    canvas.height = view.height * devicePixelRatio;
    canvas.style.height = `${view.height}px`;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    this.pen.textBaseline = "middle";
    this.nsPerPixel = (view.toNs - view.fromNs) / Math.max(view.width - TIMELINE_GUTTER, 1);
    const [text, faint, line, card, ink, match, dim] = [
      "text",
      "faint",
      "line",
      "card",
      "ink",
      "match",
      "dim",
    ].map(themeColor);
    this.colors = { text, faint, line, card, ink, match, dim };
  }

  /** @param {number} ns */
  xOf(ns) {
    const x = TIMELINE_GUTTER + (ns - this.view.fromNs) / this.nsPerPixel;
    return Math.min(Math.max(x, TIMELINE_GUTTER), this.view.width);
  }

  /** @param {string} color @param {[x: number, y: number, width: number, height: number]} box */
  fill(color, ...box) {
    this.pen.fillStyle = color;
    this.pen.fillRect(...box);
  }

  /**
   * @param {string} text
   * @param {string} color
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  write(text, color, x, y, width) {
    const { pen } = this;
    pen.save();
    pen.beginPath();
    pen.rect(x, y, width, TIMELINE_ROW);
    pen.clip();
    pen.fillStyle = color;
    pen.fillText(text, x, y + TIMELINE_ROW / 2);
    pen.restore();
  }

  /** @param {Lane[]} lanes @param {Call | null} marked */
  paint(lanes, marked) {
    const { view, colors } = this;
    const step = roundStep(TICK_PIXELS * this.nsPerPixel);
    const ticks = [];
    for (let n = Math.ceil(view.fromNs / step); n * step < view.toNs; n++) ticks.push(n * step);
    for (const ns of ticks) this.fill(colors.line, Math.round(this.xOf(ns)), 0, 1, view.height);
    for (const lane of lanes) this.paintLane(lane, marked);
    this.fill(colors.card, 0, 0, view.width, TIMELINE_AXIS);
    this.fill(colors.line, 0, TIMELINE_AXIS - 1, view.width, 1);
    for (const ns of ticks) {
      const [text, x] = [formatInstant(ns, step), this.xOf(ns) + 2];
      if (x + this.pen.measureText(text).width <= view.width)
        this.write(text, colors.faint, x, 4, TICK_PIXELS);
    }
  }

  /** @param {Lane} lane @param {Call | null} marked */
  paintLane({ thread, top, rows }, marked) {
    const { view, colors } = this;
    const y = top - view.top;
    const bottom = y + rows.length * TIMELINE_ROW;
    if (bottom < 0 || y > view.height) return;
    this.fill(colors.line, 0, bottom + LANE_GAP / 2 - 1, view.width, 1);
    const labelY = Math.min(Math.max(y, TIMELINE_AXIS), bottom - TIMELINE_ROW);
    this.write(threadName(thread), colors.text, 12, labelY, TIMELINE_GUTTER - 18);
    rows.forEach((row, depth) => {
      const rowY = y + depth * TIMELINE_ROW;
      if (rowY > 0 && rowY < view.height) this.paintRow(row, rowY, marked);
    });
  }

  /**
   * Of the calls within one pixel, the first is painted, and any that match.
   * @param {Call[]} row
   * @param {number} y
   * @param {Call | null} marked
   */
  paintRow(row, y, marked) {
    const painted = { any: 0, match: 0 };
    for (let i = firstEndingFrom(row, this.view.fromNs); i < row.length; i++) {
      const call = row[i];
      if (call.startNs > this.view.toNs) break;
      const kind = matches && matches[call.fn] ? "match" : "any";
      const left = Math.max(Math.floor(this.xOf(call.startNs)), painted.match);
      const right = Math.max(
        Math.floor(this.xOf(call.endNs)),
        Math.floor(this.xOf(call.startNs)) + 1,
      );
      if (right <= painted[kind]) continue;
      painted.any = painted[kind] = right;
      this.paintCall(call, left, y, right - left);
    }
    if (marked && row[firstEndingFrom(row, (marked.startNs + marked.endNs) / 2)] === marked)
      this.outline(marked, y);
  }

  /** @param {Call} call @param {number} x @param {number} y @param {number} width */
  paintCall({ fn }, x, y, width) {
    const { match, dim, ink, faint } = this.colors;
    const searched = isMatch(fn) ? match : dim;
    const gap = width > 3 ? 1 : 0;
    this.fill(matches ? searched : labelColor(fn), x, y, width - gap, TIMELINE_ROW - 1);
    if (width >= LEAST_LABEL_PIXELS)
      this.write(nameWithin(fn, width - 8), isMatch(fn) ? ink : faint, x + 4, y, width - 8);
  }

  /** @param {Call} call @param {number} y */
  outline({ startNs, endNs }, y) {
    if (endNs < this.view.fromNs || startNs > this.view.toNs) return;
    this.pen.strokeStyle = this.colors.text;
    this.pen.lineWidth = 2;
    this.pen.strokeRect(
      this.xOf(startNs),
      y,
      this.xOf(endNs) - this.xOf(startNs),
      TIMELINE_ROW - 1,
    );
  }
}
