// Fills in the page's head, and starts the views.
"use strict";

const MOST_PROGRAMS_NAMED = 3;
const MOST_EVENTS_BESIDE_TITLE = 6;
const TABLE_CAPTIONS = { samples: "Sampled", heap: "Heap" };

function describeSpan() {
  const { durationNs, isWindow, sampled } = data.summary;
  const length = formatValue(durationNs || sampled?.durationNs || 0, "ns");
  if (isWindow) return `a window of ${length}`;
  return data.processes.some(({ attached }) => attached) ? `attached for ${length}` : length;
}

function describeProcesses() {
  const { sampled } = data.summary;
  const measured = processList.reduce((count, { folded }) => count + (folded || 1), 0);
  const count = Math.max(measured, sampled?.processes || 0);
  const [first] = processList;
  if (count === 1 && first && first.pid) return `pid ${first.pid}`;
  return formatCount(count, "process", "processes");
}

function showRun() {
  const { startUnixMs, sampled } = data.summary;
  const measured = data.processes.map(({ program }) => program);
  const programs = [...new Set([...measured, ...Object.keys(sampled?.programs || {})])];
  if (!programs.length) return;
  const more = programs.length > MOST_PROGRAMS_NAMED ? ", …" : "";
  const title = programs.slice(0, MOST_PROGRAMS_NAMED).join(", ") + more;
  document.title = `${title} · hwprof`;
  byId("program").textContent = title;
  byId("run").textContent = [
    startUnixMs ? `${new Date(startUnixMs).toISOString().slice(0, 16).replace("T", " ")} UTC` : "",
    describeSpan(),
    describeProcesses(),
    (sampled?.hasUncounted ? "at least " : "") +
      formatCount(Math.max(data.threads.length, sampled?.threads || 0), "thread"),
    sampled ? `sampled at ${formatExact(sampled.hz)} Hz` : "",
  ].filter(Boolean).join(" · ");
}

function startEventChoice() {
  const hasSeveralTrees = new Set(choices.map(({ stacks }) => stacks)).size > 1;
  byId("events").classList.toggle("many", choices.length > MOST_EVENTS_BESIDE_TITLE);
  for (const choice of choices) {
    const { name, title, stacks, column } = choice;
    const onclick = () => update({ event: choice === usualChoice() ? "" : name });
    const button = element("button", { type: "button", title, onclick }, name);
    if (hasSeveralTrees && column === 0) {
      const text = stacks.table ? TABLE_CAPTIONS[stacks.table.name] : "Measured";
      const caption = element("span", { className: "status" }, text);
      byId("events").append(element("span", { className: "captioned" }, caption, button));
    } else {
      byId("events").append(button);
    }
    watch(["event"], () => setPressed(button, chosen.choice === choice));
  }
}

/** The first stops of the Tab key lead straight to each view. */
function startSkipButtons() {
  for (const name of ["slowest", "flame", "table", "timeline"]) {
    const section = byId(`${name}-section`);
    const targets = ".frame[tabindex='0'], tr[tabindex='0'], canvas";
    const onclick = () => /** @type {HTMLElement?} */ (section.querySelector(targets))?.focus();
    const title = byId(`${name}-title`).textContent || "";
    if (!section.hidden) byId("skip").append(element("button", { type: "button", onclick }, title));
  }
}

/** The header wraps, so what has to stay clear of it needs its height. */
function trackHeader() {
  const header = /** @type {HTMLElement} */ (document.querySelector("header"));
  new ResizeObserver(() => {
    const height = getComputedStyle(header).position === "sticky" ? header.offsetHeight : 0;
    document.documentElement.style.setProperty("--header", `${height}px`);
  }).observe(header);
}

/**
 * Escape takes back one thing at a time: the search, each zoom of the flame graph, the timeline's.
 * @param {FlameView} flame
 */
function bindEscape(flame) {
  document.addEventListener("keydown", (key) => {
    if (key.key !== "Escape") return;
    if (state.search) update({ search: "" });
    else if (flame.isZoomed()) flame.zoomOut();
    else update({ range: "" });
  });
}

function main() {
  readAddress();
  window.onhashchange = readAddress;
  byId("timeline-section").hidden = byId("slowest-section").hidden = !functions.size;
  showRun();
  trackHeader();
  startEventChoice();
  startSearch();
  startNotes();
  startAnswers();
  const timeline = new TimelineView();
  startDetail(timeline);
  startFunctions();
  startSlowest(timeline);
  bindEscape(new FlameView());
  startSkipButtons();
  for (const group of document.querySelectorAll("div.choices"))
    moveByArrows(/** @type {HTMLElement} */ (group));
}

main();
