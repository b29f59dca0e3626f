// The names of functions and frames: in full, shortened to fit, and as colours.
"use strict";

const CHARACTER_PIXELS = 6.6;

/** The names of runtimes and async executors. Sampled functions are known by their module too. */
const RUNTIME_NAMES = [
  /^<?(&|mut |dyn )*(std|core|alloc|tokio|mio|futures\w*|rayon\w*|__gnu_cxx)::/,
  /^<&?(mut )?\w{1,3} as (std|core|alloc|tokio|futures\w*)::/,
  /^runtime\./,
  /^(_start|start_thread|_*(GI_+)?clone3?|execute_native_thread_routine)$/,
  /^(__libc_start_|__rust_)/,
];

/** @param {number} label */
function fullName(label) {
  return data.labels[label][0];
}

/** @param {number} label */
function briefName(label) {
  return data.labels[label][1] || fullName(label);
}

/** @param {number} label */
function isRuntime(label) {
  if (sampledFunctions.get(label)?.runtime) return true;
  return !functions.has(label) && RUNTIME_NAMES.some((start) => start.test(fullName(label)));
}

/**
 * Splits at each `separator` that is outside all brackets.
 * @param {string} name @param {string} separator
 */
function splitOutsideBrackets(name, separator) {
  const parts = [""];
  let depth = 0;
  for (const token of name.split(/(operator ?(?:\(\)|[<>=-]+)|->|::| as |[<>(){}[\]])/)) {
    if (/^[<({[]$/.test(token)) depth++;
    if (/^[>)}\]]$/.test(token)) depth = Math.max(depth - 1, 0);
    if (token === separator && !depth) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return parts;
}

/**
 * The scopes and the own name of a C++ or Rust function, without type arguments and parameters.
 * Rust's <Type as Trait>::method is Type::method, or Trait::method if Type is a parameter.
 * @param {string} name
 * @returns {string[]}
 */
function pathOf(name) {
  return splitOutsideBrackets(name, "::").flatMap((part, position) => {
    if (position === 0 && /^<.*>$/.test(part)) {
      const [type, trait] = splitOutsideBrackets(part.slice(1, -1), " as ");
      return pathOf(trait && /^&?(mut )?[A-Z]\w?$/.test(type) ? trait : type);
    }
    if (part.startsWith("<")) return [];
    return (/^(operator ?(\(\)|[^(]+)|[{([].*|[^<(]+)/.exec(part) || [part])[0];
  });
}

/** @type {Map<number, string[]>} */
const knownShortNames = new Map();

/**
 * Ever shorter forms of a name. The last still has the function's own name, which for a closure is
 * that of the function around it.
 * @param {number} label
 */
function shortNames(label) {
  let forms = knownShortNames.get(label);
  if (forms) return forms;
  const name = fullName(label);
  if (name.includes("::")) {
    const path = pathOf(name);
    let own = path.length - 1;
    while (own > 0 && /^(\{|operator\(\))/.test(path[own])) own--;
    forms = [0, own - 1, own].map((first) => path.slice(Math.max(first, 0)).join("::"));
  } else {
    const withoutImportPath = name.replace(/^[\w./-]*\//, "");
    const plain = withoutImportPath.replace(/(\w)\(.*\)( const)?$/, "$1");
    const goName = /^\w+\.(?:\(.*\)\.)?([A-Za-z_].*)$/.exec(plain);
    forms = [withoutImportPath, plain, goName && !plain.includes("+0x") ? goName[1] : ""];
  }
  forms = [briefName(label), ...forms].filter(Boolean);
  knownShortNames.set(label, forms);
  return forms;
}

/** @param {number} label @param {number} pixels */
function nameWithin(label, pixels) {
  const forms = shortNames(label);
  return forms.find((form) => form.length <= pixels / CHARACTER_PIXELS) || forms[forms.length - 1];
}

/** @param {number} label */
function nameHash(label) {
  let hash = 2166136261;
  for (const character of fullName(label))
    hash = Math.imul(hash ^ character.charCodeAt(0), 16777619) >>> 0;
  return hash;
}

/**
 * A few letters that stand for a name in the address, also on a later page of the same program.
 * @param {number} label
 */
function nameKey(label) {
  return nameHash(label).toString(36);
}

/** @type {Map<number, string>} */
const labelColors = new Map();

/** @param {number} label */
function chooseColor(label) {
  const hash = nameHash(label);
  const lightness = 68 + ((hash >>> 8) % 10);
  const sampled = sampledFunctions.get(label);
  if (label < data.functions.length) return `hsl(${6 + (hash % 43)}, 88%, ${lightness - 2}%)`;
  if (isWait(label)) return "hsl(265, 45%, 80%)";
  if (!sampled || isRuntime(label)) return `hsl(212, 24%, ${76 + (hash % 9)}%)`;
  return `hsl(${(sampled.inlined === "inlined" ? 170 : 85) + (hash % 35)}, 50%, ${lightness}%)`;
}

/**
 * Orange for a measured function, green for a sampled one and blue-green if that is inlined, violet
 * for a wait, and grey-blue for native frames, the runtime and the kernel.
 * @param {number} label
 */
function labelColor(label) {
  const color = labelColors.get(label) || chooseColor(label);
  labelColors.set(label, color);
  return color;
}
