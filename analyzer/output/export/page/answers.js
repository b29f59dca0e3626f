// What hwprof why found, above the views of the recording that it left.
"use strict";

/**
 * A function of a path, which selects it unless the export leaves it out.
 * @param {string} name
 */
function pathStep(name) {
  const label = [...functions.keys()].find((index) => fullName(index) === name);
  return label === undefined ? name : functionLink(label);
}

/** @param {Answer["causes"][number]} cause */
function causeItem({ text, path }) {
  const steps = path.flatMap((name, depth) => [depth ? " › " : "", pathStep(name)]);
  return element("li", {}, element("p", {}, text), element("p", { className: "path" }, ...steps));
}

/** @param {Answer} answer */
function answerSection({ name, summary, causes, notes }) {
  const title = element("h2", {}, "Why calls of ", ...breakable(name), " are slow");
  return element(
    "section",
    { className: "answer" },
    element("div", { className: "heading" }, title),
    element("p", {}, summary),
    causes.length ? element("ol", {}, ...causes.map(causeItem)) : "",
    element("p", { className: "status" }, notes.join(" ")),
  );
}

function startAnswers() {
  const sections = data.answers.flatMap((answer) => (answer ? [answerSection(answer)] : []));
  byId("alert").after(...sections);
}
