// A table that sorts by any column, and makes its rows only as they are scrolled to.
"use strict";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name
 * @property {string} [title]
 * @property {boolean} [isText] sorts from A first, and sits on the left
 * @property {(row: Row) => Value | string} key null sorts last, either way
 * @property {(row: Row) => Content} cell
 */

const ROWS_AT_ONCE = 100;
const NAME_MARGIN_PIXELS = 34; // a cell's padding, and the swatch
const ruler = /** @type {CanvasRenderingContext2D} */ (element("canvas").getContext("2d"));

/** @template Row */
class SortedTable {
  /**
   * @param {HTMLElement} box
   * @param {"sort" | "sortCalls"} setting holds the order: a column, after "-" if it is reversed
   * @param {(row: Row) => void} choose
   */
  constructor(box, setting, choose) {
    this.box = box;
    this.choose = choose;
    this.setting = setting;
    this.sortBy = "";
    this.rising = false;
    this.hiddenColumns = "";
    /** @type {Column<Row>[]} */
    this.columns = [];
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Row | undefined} */
    this.current = undefined;
    this.head = element("tr");
    this.body = element("tbody");
    box.append(element("table", {}, element("thead", {}, this.head), this.body));
    box.onscroll = () => {
      if (box.scrollTop + 2 * box.clientHeight > box.scrollHeight) this.extend();
      this.hideCutColumns();
    };
    moveByArrows(this.head);
    onWidthChange(box, () => {
      this.fitNames(0);
      this.hideCutColumns();
    });
  }

  /**
   * Gives each name the longest of its forms that fits, so that its own name is cut last.
   * @param {number} firstRow
   */
  fitNames(firstRow) {
    const room = (this.head.cells[0]?.clientWidth || Infinity) - NAME_MARGIN_PIXELS;
    const { fontSize, fontFamily } = getComputedStyle(this.body);
    ruler.font = `${fontSize} ${fontFamily}`;
    for (const line of [...this.body.rows].slice(firstRow)) {
      const name = line.querySelector("[data-label]");
      if (!name?.lastChild) continue;
      const forms = shortNames(Number(name.getAttribute("data-label")));
      const fitting = forms.find((form) => ruler.measureText(form).width <= room);
      name.lastChild.textContent = fitting || forms[forms.length - 1];
    }
  }

  /** A part of a number would be read as another number, so a column shows whole or not at all. */
  hideCutColumns() {
    const [names, ...others] = [...this.head.cells].map((cell) => cell.getBoundingClientRect());
    const edge = this.box.getBoundingClientRect().left + this.box.clientWidth;
    const cut = others.map(({ left, right }) => left + 1 < names.right || right - 1 > edge);
    const hidden = `${this.body.rows.length} ${cut}`;
    if (hidden === this.hiddenColumns) return;
    this.hiddenColumns = hidden;
    this.box.classList.toggle("continues", cut[cut.length - 1] === true);
    for (const line of [this.head, ...this.body.rows])
      cut.forEach((isCut, i) => line.cells[i + 1].classList.toggle("cut", isCut));
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   * @param {string} usualSort the column that sorts until the reader chooses another
   */
  show(columns, rows, usualSort) {
    this.columns = columns;
    const order = state[this.setting];
    const asked = columns.find(({ name }) => order === name || order === `-${name}`);
    const column = asked || columns.find(({ name }) => name === usualSort) || columns[0];
    const { key } = column;
    const hadFocus = this.head.contains(document.activeElement);
    this.sortBy = column.name;
    this.rising = Boolean(column.isText) !== (order === `-${column.name}`);
    this.rows = rows
      .map((row) => ({ row, key: key(row) }))
      .sort((a, b) => this.compare(a.key, b.key))
      .map(({ row }) => row);
    this.head.replaceChildren(...columns.map((each) => this.heading(each)));
    if (hadFocus) this.head.querySelectorAll("button")[columns.indexOf(column)].focus();
    this.hiddenColumns = "";
    this.body.replaceChildren();
    this.box.scrollTop = 0;
    this.extend();
  }

  clear() {
    this.rows = [];
    this.head.replaceChildren();
    this.body.replaceChildren();
  }

  /** @param {Value | string} a @param {Value | string} b */
  compare(a, b) {
    if (a === b) return 0;
    if (a === null || b === null) return a === null ? 1 : -1;
    return a < b === this.rising ? -1 : 1;
  }

  /** @param {Column<Row>} column */
  heading(column) {
    const isSorted = column.name === this.sortBy;
    const reverses = isSorted && this.rising === Boolean(column.isText);
    const onclick = () => update({ [this.setting]: (reverses ? "-" : "") + column.name });
    const properties = { title: column.title || "", tabIndex: isSorted ? 0 : -1 };
    const button = element("button", { type: "button", ...properties }, column.name);
    const className = column.isText ? "text" : "";
    const cell = element("th", { scope: "col", className, onclick }, button);
    if (isSorted) cell.setAttribute("aria-sort", this.rising ? "ascending" : "descending");
    return cell;
  }

  extend() {
    const shown = this.body.rows.length;
    for (const row of this.rows.slice(shown, shown + ROWS_AT_ONCE)) {
      const cells = this.columns.map(({ isText, cell }) =>
        element("td", { className: isText ? "text" : "" }, cell(row)),
      );
      const line = element("tr", { tabIndex: -1, onclick: () => this.choose(row) }, ...cells);
      line.onkeydown = (key) => this.onKey(key, line);
      this.body.append(line);
    }
    this.mark(this.current);
    this.fitNames(shown);
    this.hideCutColumns();
  }

  /** @param {KeyboardEvent} key @param {HTMLElement} line */
  onKey(key, line) {
    /** @type {Record<string, Element | null>} */
    const targets = {
      ArrowDown: line.nextElementSibling,
      ArrowUp: line.previousElementSibling,
      Enter: line,
    };
    const target = targets[key.key];
    if (!(target instanceof HTMLElement)) return;
    key.preventDefault();
    target.focus();
    target.click();
  }

  /**
   * Highlights a row, which is also where the Tab key enters.
   * @param {Row | undefined} row
   */
  mark(row) {
    this.current = row;
    const lines = [...this.body.rows];
    const index = this.rows.slice(0, lines.length).findIndex((shown) => shown === row);
    lines.forEach((line, i) => {
      line.classList.toggle("current", i === index);
      line.tabIndex = i === Math.max(index, 0) ? 0 : -1;
    });
  }
}

/**
 * A function's name after its colour.
 * @param {number} label
 */
function nameCell(label) {
  const swatch = element("i", { className: "swatch" });
  swatch.style.background = labelColor(label);
  const cell = element("span", { title: fullName(label) }, swatch, briefName(label));
  cell.dataset.label = `${label}`;
  return cell;
}

/**
 * A figure over a bar that is `part` of the cell wide.
 * @param {string} text @param {number} part @param {string} title
 */
function meterCell(text, part, title) {
  const meter = element("span", { className: "meter", title }, text);
  meter.style.backgroundSize = `${100 * part}% 100%`;
  return meter;
}
