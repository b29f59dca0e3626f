// The flame graph. A click zooms to a frame, or to a run of frames that are too narrow to draw.
"use strict";

const FLAME_ROW = 20;
const LEAST_FRAME_PIXELS = 3;
const LEAST_LABEL_PIXELS = 28;
/** How many callers of the zoomed frame stay in view. */
const ROWS_ABOVE_ZOOM = 4;

function chosenTree() {
  const { stacks, column } = chosen.choice;
  const shown = state.runtime ? stacks : stacks.withoutRuntime();
  return new FlameTree(shown, column, Boolean(state.flame));
}

class FlameView {
  constructor() {
    this.box = byId("flame");
    this.tree = chosenTree();
    this.zoom = this.tree.findZoom("");
    /** @type {string[]} the zooms that clicks have led through, ending with the present one */
    this.trail = [];
    /** @type {Block[]} in the order of their buttons */
    this.blocks = [];
    /** @type {boolean[]} */
    this.leadsToMatch = [];
    const runtime = byId("flame-runtime");
    runtime.onclick = () => update({ runtime: state.runtime ? "" : "shown", zoom: "" });
    byId("flame-reset").onclick = () => update({ zoom: "" });
    this.box.onmouseleave = hideTooltip;
    this.box.onkeydown = (key) => this.moveFocus(key);
    bindSwitch("flame", "bottom-up", "flame-down", "flame-up");
    watch(["event", "flame", "runtime"], () => {
      const { stacks } = chosen.choice;
      this.tree = chosenTree();
      runtime.hidden = stacks.withoutRuntime() === stacks;
      setPressed(runtime, Boolean(state.runtime));
    });
    watch(["event", "flame", "runtime", "zoom"], () => this.showZoom());
    watch(["search", "function"], () => this.draw());
    onWidthChange(this.box, () => this.draw());
  }

  showZoom() {
    this.zoom = this.tree.findZoom(state.zoom);
    this.trail.length = this.trail.indexOf(state.zoom) + 1;
    hideTooltip();
    this.draw();
    describeFrame(this.tree, this.zoom.frame);
    this.box.scrollTop = (this.zoom.frame.depth - ROWS_ABOVE_ZOOM) * FLAME_ROW;
  }

  isZoomed() {
    return Boolean(this.zoom.frame.parent) || this.zoom.to - this.zoom.from < this.tree.root.total;
  }

  /** Goes to the zoom before the last click, or to the caller if the zoom came from a link. */
  zoomOut() {
    const { frame, from, to } = this.zoom;
    const outer = to - from < frame.total ? frame : frame.parent || frame;
    update({ zoom: this.trail[this.trail.length - 2] ?? this.tree.zoomText([outer]) });
  }

  /** @param {Block} block */
  zoomTo({ frames }) {
    const zoom = this.tree.zoomText(frames);
    if (!this.trail.length) this.trail.push(state.zoom);
    if (!this.trail.includes(zoom)) this.trail.push(zoom);
    const { label } = frames[0];
    const hasPanel = frames.length === 1 && (functions.has(label) || sampledFunctions.has(label));
    update({ zoom, ...(hasPanel ? selectionOf(label) : {}) });
  }

  /**
   * The graph is one stop for the Tab key, and the arrow keys move within it.
   * @param {KeyboardEvent} key
   */
  moveFocus(key) {
    const buttons = [...this.box.querySelectorAll("button")];
    const at = buttons.findIndex((button) => button === key.target);
    if (at < 0) return;
    const [frame] = this.blocks[at].frames;
    /** @type {Record<string, number | undefined>} */
    const targets = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: this.blocks.findIndex(({ frames }) => frames[0] === frame.parent),
      ArrowDown: this.blocks.findIndex(({ frames }) => frames[0].parent === frame),
    };
    const target = targets[key.key];
    if (target === undefined) return;
    key.preventDefault();
    if (!buttons[target]) return;
    buttons[target].focus();
    describeFrame(this.tree, this.blocks[target].frames[0]);
  }

  draw() {
    const { tree, zoom } = this;
    if (matches) this.leadsToMatch = tree.leadsToMatch(matches);
    byId("flame-status").textContent = flameStatus(tree);
    byId("flame-note").textContent = flameNote(tree);
    byId("flame-reset").hidden = !this.isZoomed();
    const hadFocus = this.box.contains(document.activeElement);
    if (!tree.root.total) return this.box.replaceChildren();
    const pixel = (zoom.to - zoom.from) / Math.max(this.box.clientWidth, 1);
    this.blocks = tree.blocks(zoom, LEAST_FRAME_PIXELS * pixel);
    const sheet = element("div");
    for (const block of this.blocks) sheet.append(this.drawBlock(block, pixel));
    const deepest = this.blocks[this.blocks.length - 1].frames[0];
    sheet.style.height = `${(deepest.depth + 1) * FLAME_ROW}px`;
    this.box.replaceChildren(sheet);
    const zoomed = sheet.children[this.blocks.findIndex(({ frames }) => frames[0] === zoom.frame)];
    if (!(zoomed instanceof HTMLElement)) return;
    zoomed.tabIndex = 0;
    if (hadFocus) zoomed.focus({ preventScroll: true });
  }

  /** @param {Block} block @param {number} pixel in the metric's unit */
  drawBlock(block, pixel) {
    const { zoom } = this;
    const [frame] = block.frames;
    const from = Math.max(block.from, zoom.from);
    const width = Math.min(block.to, zoom.to) - from;
    const several = block.frames.length > 1;
    const button = element("button", { type: "button", tabIndex: -1 });
    if (width >= LEAST_LABEL_PIXELS * pixel) {
      const name = blockName(block, (of) => nameWithin(of, width / pixel - 4));
      button.textContent = withBound(several ? 0 : frameBound(frame), name);
    }
    button.classList.add(
      "frame",
      ...this.classesOf(block, several || width < LEAST_FRAME_PIXELS * pixel),
    );
    Object.assign(button.style, {
      left: `${(100 * (from - zoom.from)) / (zoom.to - zoom.from)}%`,
      width: `${(100 * width) / (zoom.to - zoom.from)}%`,
      top: `${frame.depth * FLAME_ROW}px`,
    });
    if (frame.parent && !several) button.style.setProperty("--fill", labelColor(frame.label));
    button.onmousemove = (pointer) =>
      showTooltip(pointer, blockName(block, fullName), frameFacts(this.tree, block.frames));
    button.onclick = () => this.zoomTo(block);
    return button;
  }

  /** @param {Block} block @param {boolean} hidesChildren */
  classesOf({ frames }, hidesChildren) {
    const classes = [];
    if (frames.length > 1) classes.push("several");
    else if (frames[0].label === chosen.label) classes.push("current");
    if (frames[0].depth < this.zoom.frame.depth) classes.push("outer");
    /** @param {Frame} frame */
    const found = (frame) =>
      isMatch(frame.label) ||
      (hidesChildren &&
        frame.shares.some(({ branch, value }) => value && this.leadsToMatch[branch]));
    if (matches) classes.push(frames.some(found) ? "match" : "other");
    return classes;
  }
}
