"""What sampling the live heap adds to an allocation, beside heaptrack."""

import json
import math

from figures import Row, interleave
from harness import BUILD, CALLS, Options, need, preload, require, run, scratch
from per_call import WARM_UP, bare, ns

ROUNDS = 31
CALLS_A_RUN = 5_000_000


def heap(options: Options) -> list[Row]:
    """One `malloc` and its `free`, while the live heap is sampled"""
    calls = options.size(CALLS_A_RUN)

    def sampled() -> float:
        with scratch() as directory:
            library = preload("", {"HEAP": "1"})
            output = run([*library, CALLS, "allocate", calls, 1, WARM_UP], directory)
            found = run([BUILD / "analyzer" / "hwprof", "heap", "--format", "json", directory])
        require("blocks", json.loads(found)["alloc_blocks"], calls * 3 // 4, math.inf)
        return ns(output)

    def tracked() -> float:
        with scratch() as directory:
            tracker = [need("heaptrack"), "-o", "out"]
            return ns(run([*tracker, CALLS, "allocate", calls // 10, 1, WARM_UP], directory))

    runs = {"bare": bare("allocate", calls), "hwprof": sampled, "heaptrack": tracked}
    got = interleave(options.rounds(ROUNDS), runs)
    ours, theirs = got["hwprof"] - got["bare"], got["heaptrack"] - got["bare"]
    return [
        Row("The pair alone", got["bare"], "ns"),
        Row("Added by `--heap`", ours, "ns"),
        Row("Added by heaptrack", theirs, "ns"),
        Row("`--heap` / heaptrack", ours / theirs, at_most=1 / 20),
    ]
