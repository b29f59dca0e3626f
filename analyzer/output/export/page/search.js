// The search box, and which names it matches.
"use strict";

/**
 * By label, whether it matches the search; null while there is none, or it is no valid one.
 * @type {boolean[] | null}
 */
let matches = null;
let searchProblem = "";

/** @param {number} label */
function isMatch(label) {
  return !matches || matches[label];
}

/**
 * A name matches in full, or as any view shows it.
 * @param {string} search
 */
function findMatches(search) {
  const test = search ? parseSearch(search) : "";
  searchProblem = typeof test === "string" ? test : "";
  matches = null;
  if (typeof test === "string") return;
  matches = data.labels.map(([name], label) => test(name) || shortNames(label).some(test));
  if (!matches.includes(true) && loosenSearch(search) !== search) {
    findMatches(loosenSearch(search));
  } else if (!matches.includes(true) && /^\/[^/]*$/.test(search)) {
    searchProblem = "End a regular expression with a second slash, as in /^parse/.";
    matches = null;
  }
}

function startSearch() {
  const box = /** @type {HTMLInputElement} */ (byId("search"));
  box.oninput = () => update({ search: box.value }, "search");
  watch(["search"], () => {
    box.value = state.search;
    box.setAttribute("aria-invalid", String(Boolean(searchProblem)));
    Object.assign(byId("search-problem"), { textContent: searchProblem, hidden: !searchProblem });
  });
  document.addEventListener("keydown", (key) => {
    if (key.key !== "/" || key.target === box) return;
    key.preventDefault();
    box.focus();
    box.select();
  });
}
