// Small helpers over the DOM. Strings only ever become text nodes and attribute values.
"use strict";

/** @typedef {Node | string} Content */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Content[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {Content} content @param {() => void} onclick */
function linkButton(content, onclick, title = "") {
  return element("button", { type: "button", className: "link", title, onclick }, content);
}

/** @param {HTMLElement} button @param {boolean} pressed */
function setPressed(button, pressed) {
  if (button.closest(".choices")) button.tabIndex = pressed ? 0 : -1;
  button.setAttribute("aria-pressed", String(pressed));
}

/**
 * A list of names, each with a value.
 * @param {Content[][]} pairs
 */
function factList(pairs, className = "facts") {
  const items = pairs.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value)),
  );
  return element("dl", { className }, ...items);
}

/**
 * The value of a colour in theme.css.
 * @param {string} name
 */
function themeColor(name) {
  return getComputedStyle(document.body).getPropertyValue(`--${name}`);
}

/**
 * Text that can be selected, with a button that copies it.
 * @param {string} text
 */
function copyable(text) {
  const box = element("pre", {}, text);
  const copy = () => {
    getSelection()?.selectAllChildren(box);
    document.execCommand("copy"); // navigator.clipboard is missing on a page from plain HTTP
  };
  return element("div", { className: "copyable" }, box, linkButton("Copy", copy));
}

/**
 * Makes a row of buttons one stop for the Tab key, within which the arrow keys move.
 * @param {HTMLElement} box
 */
function moveByArrows(box) {
  box.addEventListener("keydown", (key) => {
    const buttons = [...box.querySelectorAll("button")];
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key.key];
    const next = step && buttons[buttons.findIndex((button) => button === key.target) + step];
    if (!next) return;
    key.preventDefault();
    next.focus();
  });
}

/** @param {MouseEvent} pointer @param {string} title @param {string[][]} facts */
function showTooltip(pointer, title, facts, note = "") {
  const MARGIN = 14;
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(element("strong", {}, title), factList(facts), note);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.min(pointer.clientX + MARGIN, innerWidth - width - 2 * MARGIN);
  const below = pointer.clientY + MARGIN;
  const top = below + height < innerHeight ? below : pointer.clientY - MARGIN - height;
  tooltip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * Calls `redraw` when the width of `box` changes.
 * @param {Element} box
 * @param {() => void} redraw
 */
function onWidthChange(box, redraw) {
  let width = box.clientWidth;
  new ResizeObserver(() => {
    if (width === box.clientWidth) return;
    width = box.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(box);
}
