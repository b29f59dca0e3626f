"""What --arg must find in tests/programs/arguments/kinds.*, on every CPU: by function and spec."""

import re

NULL, NOT_SEEN = "<null pointer>", "<not seen>"
ANY_BAD_POINTER = re.compile(r"<bad pointer 0x[0-9a-f]+000>")

C = {
    "integers": {
        "negative": "-5",
        "arg2": "200",
        "large": "18446744073709551615",
        "flag": "true",
        "address": "0xabc0",
        "retval": "-10",
    },
    "jumps": {"value/x": "0xfffffffffffffffb", "retval": "-10"},
    "lone": {"value": "-7"},
    "reals": {"count": "4", "ratio": "0.1", "arg3/f": "2.5", "retval": "0.625"},
    "many": {"f": "6", "g": "7", "ninth": "-9", "tenth": "tenth"},
    "serve": {
        "request->priority": "21",
        "request->tag": "full",
        "request->owner->name": "ann",
        "request->words[1]": "user:1",
        "request->body/s": "body",
        "retval": "served",
    },
    "by_value": {"large.parts[3]": "40", "point.y": "2", "point.weight": "0.5", "retval.y": "42"},
    "counted": {"key/s(length)": "k\\x00y"},
    "scan": {"token->mark": "+", "token->text": "select"},
    "pointers": {
        "null": NULL,
        "wild": "<bad pointer 0xdead00000000beef>",
        "hidden": ANY_BAD_POINTER,
        "at_end": "last",
        "endless": "more...",
        "request->owner->id": "<bad pointer 0x10>",
    },
    "texts": {
        "empty": "",
        "full": "a" * 256,
        "longer": "a" * 256 + "...",
        "arg3/s5": "aaaaa...",
        "binary": "café \\xff\x01",
    },
}
C_WITHOUT_DWARF = {
    "integers": {"arg1/i32": "-5", "arg3/u": "18446744073709551615", "arg5/x": "0xabc0"},
    "jumps": {"arg1": "-5", "retval/i": "-10"},
    "reals": {"fparg1/f32": "0.1", "fparg2": "2.5", "retval/f": "0.625"},
    "many": {"arg7": "7", "arg9/i32": "-9", "arg10/s": "tenth"},
    "serve": {"arg1->0/i32": "3", "arg1->16->8/s": "ann", "retval/s": "served"},
    "counted": {"arg1/s(arg2)": "k\\x00y"},
}
LONG_KEY = "a key that is too long to lie in the object"
CXX = {
    "Table::get": {
        "key": "short",
        "column": "price",
        "version": "7",
        "this->name": "orders",
        "this->index->name": "by_date",
    },
    "put": {"arg1/s": LONG_KEY, "value": "v", "retval": "1"},
    "pick": {"sizes[0]": "4", "sizes[2]": "6", "words[0]": "get", "words[1]": "user:1"},
    "fails": {"code": "13", "retval": NOT_SEEN},
}
CXX_WITHOUT_DWARF = {"put": {"arg1/s": LONG_KEY, "arg2/s": "v"}}
RUST = {
    "kinds::lookup": {"key": "user:1", "arg2": "-3", "weight": "1.5", "retval": "6"},
    "kinds::place": {"order.id": "42", "order->item": "teapot", "note": "gift", "retval": "tea"},
}
RUST_RESULT_IN_MEMORY = {"kinds::describe": {"count": "2", "retval": "abab"}}  # not on AArch64
RUST_WITHOUT_DWARF = {"kinds::lookup": {"arg1/s": "user:1", "arg3/i32": "-3"}}
GO = {
    "main.lookup": {
        "key": "user:1",
        "arg2": "-3",
        "weight": "1.5",
        "retval": "4",
        "retval2": "user",
    },
    "main.place": {"o.item": "teapot", "missing.id": NULL, "sizes[2]": "50", "retval": "true"},
    "main.skip": {"path": "/index", "sizes[1]": "4", "counts[2]": "7", "retval": "14"},
    "main.divide": {"share": "8", "rest": "14", "retval2": "14"},
    "main.fails": {"reason": "no stock", "retval": NOT_SEEN},
}
GO_WITHOUT_DWARF = {"main.lookup": {"arg1/s": "user:1", "arg3/i32": "-3", "retval2/s": "user"}}


def variable(cases):
    """For HWPROF_ARGS."""
    return ";".join(f"{name}:{spec}" for name, specs in cases.items() for spec in specs)


def check(cases, listing):
    """`listing` is the JSON of `hwprof slowest '*'`."""
    assert listing["warnings"] == []
    found = {re.split(r"[(\[]", call["function"])[0]: call["args"] for call in listing["calls"]}
    for name, specs in cases.items():
        expected = {spec.split("/")[0]: value for spec, value in specs.items()}
        for spec, value in expected.items():
            if isinstance(value, re.Pattern) and value.fullmatch(found[name].get(spec, "")):
                expected[spec] = found[name][spec]
        assert found[name] == expected, name
