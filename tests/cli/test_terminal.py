"""What a person sees in a terminal, and the short forms that they type."""

import fcntl
import os
import pty
import re
import struct
import termios
import tty

import pytest
from conftest import BRIEF, RELEASED, read_rows, table_with_cpu
from invented import row, save
from test_golden import COMMANDS

COLOUR = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture
def on_terminal(gemmscope):
    """Gives what the program writes to a terminal of that width."""

    def run(width, *args, **env):
        ours, theirs = pty.openpty()
        tty.setraw(theirs)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
        process = gemmscope.start(
            *args, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": "", **env}
        )
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):
            while True:
                shown += screen.read(1 << 16)
        assert gemmscope.finish(process).code != 2
        return shown.decode()

    return run


def widest(text):
    return max(map(len, COLOUR.sub("", text).splitlines()))


@pytest.mark.parametrize("width", [80, 120])
@pytest.mark.parametrize(
    "command",
    [
        "compare sweep.jsonl sweep.csv",
        "compare gpt2.jsonl gpt2.jsonl",
        "fleet soak.jsonl peak.jsonl sweep.jsonl",
        "roofline sweep.json --target=h100-sxm,tpu-v6e",
        "roofline gpt2-cases.json --target=h100-sxm,b200",
        "shapes sweep.json",
    ],
)
def test_a_table_fits_and_keeps_its_numbers_whole(gemmscope, on_terminal, width, command):
    args = [RELEASED / word if "." in word else word for word in command.split()]
    shown = on_terminal(width, *args)
    assert widest(shown) <= width
    numbers = [
        set(re.findall(r"\d[\d.x]*\d", text))
        for text in (COLOUR.sub("", shown), gemmscope(*args, code=None).out)
    ]
    assert numbers[0] <= numbers[1]


@pytest.mark.parametrize("width", [80, 120])
def test_a_comparison_of_providers_fits_and_ends_with_the_winner(on_terminal, faulty, width):
    args = ("--shape=64,1x256x256", "--provider", f"native,{faulty('delayed')}", *BRIEF)
    shown = on_terminal(width, "run", *args, "--device-table", table_with_cpu())
    assert widest(shown) <= width
    assert re.search(
        r"native is (fastest: )?[\d.]+x as fast as cblas:lib-delayed.so",
        " ".join(COLOUR.sub("", shown).split()),
    )


def test_colour_marks_verdicts_only_on_a_terminal_that_wants_it(gemmscope, on_terminal, tmp_path):
    args = "compare", save(tmp_path / "a.jsonl", row()), save(tmp_path / "b.jsonl", row(2000))
    coloured = on_terminal(120, *args)
    assert re.search(r"\x1b\[[\d;]*31mslower", coloured)
    assert on_terminal(120, *args, NO_COLOR="1") == COLOUR.sub("", coloured)
    assert "\x1b" not in on_terminal(120, *args, TERM="dumb") + gemmscope(*args, code=1).out


def test_the_help_fits_a_screen(gemmscope):
    top = gemmscope("--help").out
    assert widest(top) <= 80 and top.count("\n") <= 24
    assert gemmscope("help").out == gemmscope("-h").out == top
    assert gemmscope("-V").out == gemmscope("--version").out
    for command in COMMANDS.split():
        text = gemmscope("help", command).out
        assert text == gemmscope(command, "-h").out and widest(text) <= 80
        assert f"\n  gemmscope {command}" in text.split("Example")[1]


@pytest.mark.parametrize(
    "typed, meant",
    [(("--shpae", 8), "--shape"), (("run", "--dtpye=f32"), "--dtype"), (("reprot",), "report")],
)
def test_a_slip_gets_a_suggestion(gemmscope, typed, meant):
    assert re.search(f"did you mean `?(gemmscope )?{meant}`?\\?", gemmscope(*typed, code=2).err)


@pytest.mark.parametrize(
    "shape, sizes",
    [
        ("1024", [(1024,) * 3]),
        ("128..512", [(128,) * 3, (256,) * 3, (512,) * 3]),
        ("100..300:100", [(100,) * 3, (200,) * 3, (300,) * 3]),
        ("1..6x64x32", [(m, 64, 32) for m in (1, 2, 4, 6)]),
        ("8,2x3x4", [(8, 8, 8), (2, 3, 4)]),
    ],
)
def test_cubes_and_ranges(gemmscope, shape, sizes):
    rows = gemmscope("shapes", "--shape", shape, "--dtype=f32", "--format=jsonl").rows
    assert [(one["m"], one["n"], one["k"]) for one in rows] == sizes


@pytest.mark.parametrize("shape", ["512..128", "0..8", "8..", "1..9:0", "1..999999999:1", "4,096"])
def test_a_bad_range_is_refused(gemmscope, shape):
    assert "--shape" in gemmscope("shapes", "--shape", shape, code=2).err


def test_lists_of_threads_and_cache_modes_give_a_row_for_each(gemmscope, tmp_path):
    args = ("--shape=64", "--dtype=f32", "--threads=1,2", "--cache=warm,weights", "--prof-iter=6")
    out = gemmscope("run", *args, "--device-table", table_with_cpu(), "-o", "r.jsonl").out
    rows = {
        (one["settings"]["threads"], one["cache"]): one["time_us"]
        for one in read_rows(tmp_path / "r.jsonl")
    }
    assert set(rows) == {(n, cache) for n in (1, 2) for cache in ("warm", "weights")}
    speedup = (rows[1, "warm"] / rows[2, "warm"] * rows[1, "weights"] / rows[2, "weights"]) ** 0.5
    (efficiency,) = re.findall(r"With 2 threads in place of 1, .*?\(([\d.]+)% efficiency\)", out)
    assert float(efficiency) == pytest.approx(100 * speedup / 2, abs=0.6)


def test_a_ranks_lines_name_its_host(gemmscope):
    ranks = {
        "SLURM_PROCID": "3",
        "SLURM_NTASKS": "8",
        "SLURM_STEP_ID": "0",
        "GEMMSCOPE_HOST": "node7",
    }
    result = gemmscope("run", "--shape=8", *BRIEF, "--device-table", table_with_cpu(), env=ranks)
    lines = [line for line in result.out.splitlines() if line]
    assert len(lines) > 3 and all(line.startswith("node7 rank 3: ") for line in lines)
