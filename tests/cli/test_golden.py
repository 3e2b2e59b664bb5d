"""Compares what the program prints with the files in tests/golden, to catch changes by accident.

After a change that is meant, run pytest with --update-golden and read the diff.
"""

import json
import re
import shlex
import shutil

import pytest
from conftest import RELEASED, ROOT

COMMANDS = """run check devices configs shapes roofline plan report compare peak soak fleet timers
    trace inspect"""

# By the name of the golden file. Where a command has --output OUT, that file is what is compared.
OUTPUTS = {
    **{f"help/{command}.txt": f"{command} --help" for command in COMMANDS.split()},
    "help/gemmscope.txt": "--help",
    "shapes/sweep.txt": "shapes sweep.json",
    "shapes/sweep.jsonl": "shapes sweep.json --format jsonl",
    "shapes/sweep.json": "shapes sweep.json --output OUT",
    "shapes/gpt2.json": "shapes gpt2-cases.json --dtype int8,fp8 --output OUT",
    "shapes/flags.csv": "shapes --shape 8x16x32 --dtype fp8 --b-dtype e5m2 --out-dtype f32,bf16 "
    "--layout NT --batch 3 --scaling row --fast-accum --format csv",
    "shapes/topk.jsonl": "shapes --op topk-softmax --tokens 2 --topk 4 --renormalize "
    "--format jsonl",
    "roofline/sweep.txt": "roofline sweep.json --target h100-sxm,tpu-v6e",
    "roofline/sweep.csv": "roofline sweep.json --target h100-sxm --format csv",
    "roofline/gpt2.txt": "roofline gpt2-cases.json --target h100-sxm --shards 1,2 --shard n",
    "roofline/gpt2.md": "roofline gpt2-cases.json --target h100-sxm,mi300x --output OUT",
    "report/sweep.md": "report sweep.jsonl",
    "report/sweep-csv.md": "report sweep.csv",
    "report/gpt2.html": "report gpt2.jsonl --output OUT",
    "report/roofline.svg": "report sweep.jsonl gpt2.jsonl --output OUT",
    "compare/sweep.txt": "compare sweep.jsonl sweep.csv",
    "compare/sweep.jsonl": "compare sweep.jsonl sweep.csv --format jsonl",
    "compare/gpt2.md": "compare gpt2.jsonl gpt2.jsonl --output OUT",
    "compare/gpt2.xml": "compare gpt2.jsonl gpt2.jsonl --output OUT",
    "fleet/soak.txt": "fleet soak.jsonl peak.jsonl sweep.jsonl --expect-devices 2",
    "fleet/soak.jsonl": "fleet soak.jsonl peak.jsonl --format jsonl",
    "fleet/soak.md": "fleet soak.jsonl peak.jsonl --min-tflops 1 --output OUT",
    "inspect/kernels.txt": "inspect kernels.ptx cuobjdump.sass kernels.amdgcn gemm.hlo",
}


@pytest.fixture
def golden(request):
    def check(name, text):
        path = ROOT / "tests/golden" / name
        if request.config.getoption("--update-golden"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        assert text == path.read_bytes().decode()

    return check


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    for folder in (RELEASED, ROOT / "tests/fixtures/inspect"):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("name", OUTPUTS)
def test_output(gemmscope, golden, tmp_path, name):
    file = tmp_path / f"out.{name.rpartition('.')[2]}"
    result = gemmscope(*shlex.split(OUTPUTS[name].replace("OUT", file.name)), code=None)
    text = file.read_bytes().decode() if "OUT" in OUTPUTS[name] else result.out
    assert text and result.code in (0, 1, 5), result.err
    golden(name, re.sub(r"(Written by gemmscope) [^<\n]*?\d(?=\.?\s|\.?<)", r"\1 VERSION", text))


# What a row says of its case and its method, which is the same on every machine.
STEADY = """dtype m n k status op batch layout b_dtype out_dtype scaling label count tokens experts
    topk provider timer cache seed warmup_launches stop_reason workload schema"""


def test_rows_of_a_run(gemmscope, golden):
    args = ("run", "sweep.json", "--threads", 1, "--isa", "portable", "--format", "jsonl")
    rows = gemmscope(*args).rows
    lines = [list(rows[0])]
    lines += [{key: row[key] for key in [*STEADY.split(), "settings"]} for row in rows]
    golden("run/sweep.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
