// What was recorded, and what was not.
"use strict";

const MOST_NOTES_LISTED = 500;

const PROCESS_STATES = {
  live: "still running",
  exited: "exited",
  execed: "ran another program",
  killed: "killed, or copied while it ran",
  detached: "detached",
  saved: "running when it was saved",
};

/** @param {string} title @param {string[][]} pairs */
function noteGroup(title, pairs) {
  if (!pairs.length) return "";
  const listed = pairs.slice(0, MOST_NOTES_LISTED);
  if (listed.length < pairs.length)
    listed.push([`${formatExact(pairs.length - listed.length)} more`, "see hwprof report"]);
  const summary = element("summary", {}, `${title} (${formatExact(pairs.length)})`);
  return element("details", { open: pairs.length <= 10 }, summary, factList(listed, "reasons"));
}

/**
 * Events that share a cause share a line.
 * @param {Metric[]} list
 */
function reasonsOf(list) {
  /** @type {Map<string, string[]>} */
  const names = new Map();
  for (const { name, reason, remedy, userOnly } of list) {
    const parts = [reason, remedy, userOnly ? "counted in user mode only" : ""];
    const why = parts.filter(Boolean).map(asSentence).join(" ");
    if (why) names.set(why, [...(names.get(why) || []), name]);
  }
  return [...names].map(([why, sharing]) => [sharing.join(", "), why]);
}

/** Why a page has no figures, or "". */
function whyEmpty() {
  const { isWindow, sampled } = data.summary;
  if (!data.processes.length && !sampled) return "there is no recording yet";
  if (sampled && sampled.threads) return "";
  const anyRuns = data.processes.some(({ state: ending }) => ending === "live");
  const anyCost = [...functions.values()].some((fn) => fn.calls || fn.figures[TIME]?.total);
  if (isWindow && !anyRuns && !anyCost)
    return "no process ran in this window; without ?seconds=, the address gives the whole run";
  if (functions.size || data.tables.some(({ branches }) => branches.length)) return "";
  return sampled ? "no sample was taken" : "no measured function was called";
}

function startNotes() {
  const { uncounted, warnings, version, inliningUnknown, sampled } = data.summary;
  const processes = processList.map(({ program, pid, folded, state: ending }) => [
    folded ? `${program}, ${folded} folded together` : `${program} ${pid}`,
    PROCESS_STATES[ending],
  ]);
  /** @param {string[]} kinds */
  const caveatsOf = (kinds) =>
    [...functions.values()].flatMap((fn) =>
      fn.caveats
        .filter(([kind]) => kinds.includes(kind))
        .map(([kind, text]) => [`${briefName(fn.index)} [${kind}]`, asSentence(text)]),
    );
  const caveats = caveatsOf(["inlined", "shared"]);
  const overBudget = caveatsOf(["budget"]);
  const early = caveatsOf(["early"]);
  const uncalled = data.uncalled.map(([name, inlined, measuredFor]) => {
    if (inlined) return [name, `No call was seen (≥ 0 calls). ${asSentence(inlined)}`];
    if (!measuredFor) return [name, "Never called."];
    return [name, `Not called in the ${formatMeasuredFor(measuredFor)} for which it was measured.`];
  });
  const incomplete = events.filter(({ bound }) => bound).map(({ name }) => name);
  const notices = [...warnings, inliningUnknown].filter(Boolean);
  byId("notes").append(
    ...notices.map((text) => element("p", { className: "notice" }, asSentence(text))),
    ...data.tables.map(({ notes }) => element("p", {}, notes.map(asSentence).join(" "))),
    noteGroup("Inlined or shared", caveats),
    noteGroup("Counted in part, to hold the budget", overBudget),
    noteGroup("May begin before their bodies", early),
    noteGroup("No call seen", uncalled),
    noteGroup("Not counted", reasonsOf(uncounted.map((event) => ({ ...event, userOnly: false })))),
    noteGroup("Counted with limits", reasonsOf(events)),
    noteGroup("Skipped", data.skipped),
    noteGroup("Processes", processes),
    element("p", { className: "status" }, `Made by hwprof ${version}`),
  );

  const gaps = [
    sampled && sampled.lost ? `${formatCount(sampled.lost, "sample")} lost` : "",
    warnings.length ? formatCount(warnings.length, "warning") : "",
    caveats.length ? `${formatCount(caveats.length, "function")} inlined or shared` : "",
    uncalled.length ? `${formatCount(uncalled.length, "function")} with no call seen` : "",
    overBudget.length ? `${formatCount(overBudget.length, "function")} counted in part` : "",
    early.length ? `${formatCount(early.length, "coroutine")} with upper bounds` : "",
    incomplete.length ? `lower bounds: ${incomplete.join(", ")}` : "",
    data.skipped.length ? `${formatCount(data.skipped.length, "name")} skipped` : "",
    uncounted.length ? `not counted: ${uncounted.map(({ name }) => name).join(", ")}` : "",
  ].filter(Boolean);
  const why = linkButton("Why?", () => byId("notes-section").scrollIntoView());
  const sentence = asSentence([whyEmpty(), ...gaps].filter(Boolean).join(" · "));
  byId("alert").append(`${sentence} `, gaps.length ? why : "");
  byId("alert").hidden = !sentence;
}
