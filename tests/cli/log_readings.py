"""What the program read from a log, in a form that tests can state."""

import re
from collections import Counter

SHORT = {
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{"bfloat16": "bf16", "tfloat32": "tf32", "int8": "i8", "uint8": "u8", "int32": "i32"},
    **{"float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2"},
}
OMISSIONS = {
    "epilogue": "an epilogue",
    "beta": "adding to C",
    "strides": "padded or overlapping",
    "packing": "an operand that the library had packed",
    "sharing": "an operand that the batch shared",
    "order": "an order of axes",
    "scales": "scales or zero points",
}


def describe(row):
    """ "6*24x80x56 NT bf16,bf16,f32 row", with one type if all three are alike."""
    types = [SHORT.get(row[key], row[key]) for key in ("dtype", "b_dtype", "out_dtype")]
    words = [
        f"{row['batch']}*" * (row["batch"] > 1) + "{m}x{n}x{k}".format(**row),
        row["layout"],
        types[0] if len(set(types)) == 1 else ",".join(types),
    ]
    if row["scaling"] in ("row", "block128"):
        words.append(row["scaling"])
    return " ".join(words)


class Reading:
    def __init__(self, result):
        self.err = result.err
        self.rows = result.rows
        self.counts = Counter()
        for row in self.rows:
            self.counts[describe(row)] += row["count"]
        tally = re.search(r"(\d+) GEMMs? read, (\d+) unsupported.* (\d+) malformed", result.err)
        self.tally = tuple(map(int, tally.groups()))
        self.omitted = {name for name, words in OMISSIONS.items() if f"  {words}" in result.err}
