// What a reader types to search for names, on the page and in the SVG.
"use strict";

/**
 * C++ names are full of * and (, so only text between slashes is a regular expression. In other
 * text, an ellipsis stands for anything, as it does in a shortened name. Case is ignored.
 * @param {string} search
 * @returns {((name: string) => boolean) | string} a test, or a sentence on what is wrong
 */
function parseSearch(search) {
  const [, source, flags] = /^\/(.+)\/([dgimsuy]*)$/.exec(search) || [];
  if (source) {
    try {
      const pattern = new RegExp(source, flags.includes("u") ? "iu" : "i");
      return (name) => pattern.test(name);
    } catch (error) {
      return `${error instanceof Error ? error.message : error}.`;
    }
  }
  const pieces = search.toLowerCase().replace(/^[≥≤?] /, "").split(/\.\.\.|…/);
  return (name) => {
    const text = name.toLowerCase();
    let position = 0;
    return pieces.every((piece) => {
      const found = text.indexOf(piece, position);
      position = found + piece.length;
      return found >= 0;
    });
  };
}

/**
 * For a search that matches nothing as it is. It may be a selector, whose * stands for anything, or
 * a name from a text report, with marks such as [inlined] after it.
 * @param {string} search
 */
function loosenSearch(search) {
  if (search.startsWith("/")) return search;
  return search.replace(/( +\[[^\]]*\])+$/, "").replace(/\*/g, "…");
}
