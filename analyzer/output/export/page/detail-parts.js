// What the panels on a measured and on a sampled function are both made of.
"use strict";

const LISTED_AT_FIRST = 5;
const LINK_PIXELS = 220;

/**
 * Lets a long name wrap between its parts.
 * @param {string} name
 */
function breakable(name) {
  return name.split(/(?<=::|[/<])|(?<=\w\()|(?<=\)\.)/).flatMap((piece) => [piece, element("wbr")]);
}

/** @param {string} title @param {Content[]} content */
function detailPart(title, ...content) {
  return element("div", { className: "part" }, element("h3", {}, title), ...content);
}

/**
 * A list that starts short.
 * @param {string} title
 * @param {Content[][]} pairs
 */
function detailList(title, pairs) {
  if (!pairs.length) return "";
  const part = detailPart(title, factList(pairs.slice(0, LISTED_AT_FIRST)));
  const showAll = () => part.replaceChildren(part.children[0], factList(pairs));
  if (pairs.length > LISTED_AT_FIRST)
    part.append(linkButton(`Show all ${formatExact(pairs.length)}`, showAll));
  return part;
}

/** @param {string[]} sentences those that are "" are left out */
function detailNotices(sentences) {
  return sentences.filter(Boolean).map((text) => element("p", { className: "notice" }, text));
}

/**
 * A function's name, which selects it if it has a panel.
 * @param {number} label
 */
function functionLink(label) {
  const name = nameWithin(label, LINK_PIXELS);
  if (!functions.has(label) && !sampledFunctions.has(label)) return name;
  return linkButton(name, () => selectFunction(label), fullName(label));
}
