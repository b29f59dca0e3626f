// Zoom and search in the SVG flame graph. Without a script it is still a whole picture.
"use strict";

/** Positions are per cent with eight decimals, so edges that meet may differ by this much. */
const SLACK = 2e-8;

/** @param {string} id */
const part = (id) => /** @type {Element} */ (document.getElementById(id));

const boxes = [...document.querySelectorAll(".frame")].map((node) => {
  const [x, y, width] = ["x", "y", "width"].map((key) => parseFloat(node.getAttribute(key) || ""));
  const title = node.children[0].textContent || "";
  return { node, x, y, width, title, name: title.slice(0, title.lastIndexOf(" (")) };
});
let searchResult = "";
/** The zooms that clicks have led through. */
const trail = boxes.slice(0, 1);

/** @param {typeof boxes[0]} target */
function zoom(target) {
  if (!trail.includes(target)) trail.push(target);
  trail.length = trail.indexOf(target) + 1;
  for (const { node, x, y, width } of boxes) {
    const from = Math.max(x, target.x);
    const overlap = Math.min(x + width, target.x + target.width) - from;
    node.classList.toggle("gone", overlap <= SLACK);
    node.classList.toggle("outer", y > target.y);
    node.setAttribute("x", `${(100 * (from - target.x)) / target.width}%`);
    node.setAttribute("width", `${(100 * Math.max(overlap, 0)) / target.width}%`);
  }
  part("reset").textContent = target === boxes[0] ? "" : "Reset zoom";
}

/** @param {string} text */
function search(text) {
  const test = text.trim() && parseSearch(text.trim());
  const found = new Set(
    boxes.slice(1).filter(({ name }) => typeof test !== "string" && test(name)),
  );
  if (!found.size && loosenSearch(text.trim()) !== text.trim()) {
    search(loosenSearch(text.trim()));
    return;
  }
  for (const box of boxes) box.node.classList.toggle("match", found.has(box));
  let covered = 0;
  let end = 0;
  for (const { x, width } of [...found].sort((a, b) => a.x - b.x)) {
    covered += Math.max(x + width - Math.max(x, end), 0);
    end = Math.max(end, x + width);
  }
  searchResult = typeof test === "string" ? test : `Matched ${covered.toFixed(1)}%`;
  part("status").textContent = searchResult;
}

const ask = () => search(prompt("Search for text, or a /regular expression/") || "");

if (boxes.length) {
  for (const box of boxes) {
    box.node.addEventListener("click", () => zoom(box));
    box.node.addEventListener("mouseenter", () => (part("status").textContent = box.title));
    box.node.addEventListener("mouseleave", () => (part("status").textContent = searchResult));
  }
  part("search").textContent = "Search";
  part("search").addEventListener("click", ask);
  part("reset").addEventListener("click", () => zoom(boxes[0]));
  document.addEventListener("keydown", ({ key }) => {
    if (key === "/") ask();
    if (key === "Escape") zoom(trail[Math.max(trail.length - 2, 0)]);
  });
}
