// The JSON that page_data.c writes. A "metric" is an index into summary.metrics: the events that
// were counted, time first, and then the number of calls. A value of null was not counted.
// Instants are nanoseconds from the run's start.

type Unit = "count" | "ns" | "bytes";
type Value = number | null;
/** As in bound.h: 0 is exact, 1 a lower bound, 2 an upper bound and 3 neither. */
type Bound = number;

interface Metric {
  name: string;
  unit: Unit;
  reason: string;
  remedy: string;
  userOnly: boolean;
  /** Of every call's value. */
  bound: Bound;
}

interface SampledSummary {
  /** Their names are the keys. */
  programs: Record<string, true>;
  processes: number;
  threads: number;
  /** Some tasks share an entry, so both counts are lower bounds. */
  hasUncounted: boolean;
  hz: number;
  lost: number;
  durationNs: number;
}

interface Summary {
  version: string;
  startUnixMs: number;
  durationNs: number;
  metrics: Metric[];
  /** What to show first: a metric, or a measure of a table if `firstTable` is not -1. */
  firstMetric: number;
  firstTable: number;
  isWindow: boolean;
  sampled: SampledSummary | null;
  /** By metric, where only some calls had their native stack taken: the cost of the others. */
  withoutStack: number[];
  uncounted: Metric[];
  warnings: string[];
  /** Which calls the timeline lacks, or "". */
  missingCalls: string;
  fromNs: number;
  toNs: number;
  /** Where inlined copies cannot be told, or "". */
  inliningUnknown: string;
}

interface Process {
  program: string;
  pid: number;
  folded: number;
  state: "live" | "exited" | "execed" | "killed" | "detached" | "saved";
  attached: boolean;
  isSecondHeap: boolean;
}

interface Thread {
  name: string;
  tid: number;
  process: number;
  /** Above 1, it sums that many threads. */
  lives: number;
}

/** One event over a function's ended calls. bars.h describes the last four. */
type SpreadData = [
  meanThousandths: number, min: number, p50: number, p90: number, p95: number, p99: number,
  max: number, zeroCalls: number, perOctave: number, first: number, bars: number[],
];

interface Figure {
  total: number;
  self: number;
  ended?: SpreadData;
  /** Only when the total is an estimate; null when its margin is unknown. */
  margin?: Value;
  /** Calls that were not counted in full. */
  partial?: number;
  /** A typical call is no larger than the probe's own error. */
  noise?: true;
  /** What the total leaves out, as a mask of profile_gap. */
  gaps?: number;
  /** The bounds, and the probe's errors, of the total, of self and of one call. */
  totalBound?: Bound;
  selfBound?: Bound;
  callBound?: Bound;
  totalError?: number;
  selfError?: number;
  callError?: number;
}

/** `ending` is 0 for a return, 1 for a call that was unwound, and 2 for one that is still open. */
type CallData = [
  fn: number, thread: number, startNs: number, lengthNs: number, ending: 0 | 1 | 2,
  values: Value[], callerLabels?: number[], details?: CallDetails,
];

/** Of one of the slowest calls. */
interface CallDetails {
  /** The program's own text, by spec. */
  args?: Record<string, string>;
  /** Depth first. A callee that has no row has its name in the place of its index. */
  callees?: [callee: number | Label, depth: number, calls: number, ns: number, isWhole: boolean][];
  /** Its longest. `text` follows "waited 5 ms", and the stack is innermost first. */
  waits?: { ns: number; count: number; text: string; stack: string[] }[];
  lacksCalls?: boolean;
  lacksPaths?: boolean;
}

/** Only for a function that was out of the selection for a part of the recording. */
type MeasuredFor = [ns: number, bound: Bound];

interface FunctionData {
  measuredFor?: MeasuredFor;
  module: string;
  reason: string;
  /** For an async function: what its figures show. */
  polls?: string;
  calls: number;
  callsBound: Bound;
  caveats: [kind: string, text: string][];
  open: number;
  unwound: number;
  measured: number;
  figures: (Figure | null)[];
  threadCount: number;
  /** Those with the most time. */
  threads: [thread: number, totals: Value[], bounds: Bound[]][];
  slowest: CallData[];
}

/**
 * A parent precedes its children, and is -1 at the top. In a table, `basis` has the samples that
 * `self` rests on, or its variances, and both lists may leave out the zeros at their end.
 */
type Branch = [parent: number, label: number, self: Value[], basis?: number[]];

type Label = [name: string, brief?: string];

interface SampledFunctionData {
  module: string;
  file: string;
  line: number;
  inlined: "" | "inlined" | "partly inlined";
  /** It is of the kernel, of hwprof, or of a language's runtime or standard library. */
  runtime: boolean;
  measurable: boolean;
  /** One that names no other function. The cheapest functions have none. */
  selector?: string;
  /** Its index among the measured functions, or -1. */
  measured: number;
}

/** A stack table, as page_table.c writes it. Lists of numbers are by measure. */
interface TableData {
  name: "samples" | "heap";
  isExact: boolean;
  addsVariances: boolean;
  measures: { name: string; title: string; unit: Unit; bound: Bound }[];
  notes: string[];
  /** The functions' come first, in their order; the rest are waits. */
  labels: Label[];
  functions: SampledFunctionData[];
  branches: Branch[];
  /** These two have only what is a hundredth of its function or more. */
  lines: [fn: number, file: string, line: number, self: number[], total: number[]][];
  threads: [fn: number, name: string, tid: number, total: number[]][];
}

/** What hwprof why found for a function. A path has the names of functions, outermost first. */
interface Answer {
  name: string;
  summary: string;
  causes: { text: string; path: string[] }[];
  notes: string[];
}

interface PageData {
  summary: Summary;
  processes: Process[];
  threads: Thread[];
  /** null for one that cannot be read. */
  answers: (Answer | null)[];
  skipped: [name: string, reason: string][];
  /** `inlined` is the caveat of one that may have run all the same, or "". */
  uncalled: [name: string, inlined: string, measuredFor?: MeasuredFor][];
  /** null for a function that the export leaves out. */
  functions: (FunctionData | null)[];
  branches: Branch[];
  /** By thread, then by start. */
  timeline: CallData[];
  /** The functions' come first, in their order; the rest are native frames. */
  labels: Label[];
  tables: TableData[];
}
