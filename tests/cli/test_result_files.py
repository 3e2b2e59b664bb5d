"""Writing result files, surviving interruptions, and resuming."""

import csv
import json
import signal

import pytest
from conftest import BRIEF, read_rows, wait_until
from workers import is_alive, workers_of

SHAPES = ("--shape", "8x8x8,9x9x9,10x10x10")
BOTH = ("--output", "r.jsonl", "--output", "r.csv")
EITHER = pytest.mark.parametrize("name", ["r.jsonl", "r.csv"])


def sizes(path):
    return [int(row["m"]) for row in read_rows(path)]


def test_csv_and_jsonl_hold_the_same(gemmscope, tmp_path):
    out = gemmscope(*BRIEF, *SHAPES, *BOTH, "--dtype", "f32,tf32", "--format", "csv").out
    assert out == (tmp_path / "r.csv").read_text()
    pairs = zip(read_rows(tmp_path / "r.jsonl"), read_rows(tmp_path / "r.csv"), strict=True)
    for row, cells in pairs:
        del row["samples_us"]
        assert list(row) == list(cells)
        for field, value in row.items():
            assert value == (
                cells[field] if isinstance(value, str) else json.loads(cells[field] or "null")
            )


def test_a_users_text_stays_text(gemmscope, config, tmp_path):
    formulas = ["=1+1", "+x", "-2", "@SUM(A1)", "\t=1", " =1", "'=1", "007", "1e5", "3-4", "TRUE"]
    plain = [
        'say "hi", twice',
        "two\nlines",
        "größe 行列",
        "\x1b[2Jclear",
        "'quoted'",
        " padded ",
        "e4",
    ]
    name = config({"M.N.K": [4, 4, 4], "label": formulas + plain})
    assert "\x1b" not in gemmscope(*BRIEF, name, "--output", "r.csv").out
    expected = ["'" + label for label in formulas] + plain
    assert [row["label"] for row in read_rows(tmp_path / "r.csv")] == expected
    # Copied from the CSV by --resume, they come back as they were.
    gemmscope(*BRIEF, name, *BOTH, "--resume")
    assert [row["label"] for row in read_rows(tmp_path / "r.jsonl")] == formulas + plain


@EITHER
def test_a_full_disk_is_an_error(gemmscope, tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    assert "No space left" in gemmscope.measure(*SHAPES, "--output", name, code=2).err
    with open("/dev/full", "w") as full:
        assert "No space left" in gemmscope.measure(*SHAPES, stdout=full, code=2).err


@EITHER
def test_a_disk_that_fills_keeps_whole_rows(gemmscope, tmp_path, name):
    gemmscope.measure(*SHAPES, "--output", f"whole-{name}")
    room = (tmp_path / f"whole-{name}").stat().st_size * 2 // 3
    gemmscope.measure(*SHAPES, "--output", name, prefix=("prlimit", f"--fsize={room}"), code=2)
    assert (tmp_path / name).read_text().endswith("\n")
    assert sizes(tmp_path / name) in ([8], [8, 9])
    gemmscope.measure(*SHAPES, "--resume", name)
    assert sizes(tmp_path / name) == [8, 9, 10]


def test_an_output_that_cannot_be_opened_spares_the_others(gemmscope, tmp_path):
    (tmp_path / "r.csv").write_text("precious")
    gemmscope.measure(*SHAPES, *BOTH, "--output", "./r.csv", code=2)
    assert (tmp_path / "r.csv").read_text() == "precious"
    assert not (tmp_path / "r.jsonl").exists()


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_an_interruption_loses_no_row_and_leaves_no_worker(gemmscope, faulty, tmp_path, sent, code):
    args = (*BRIEF, *SHAPES, *BOTH, "--provider", f"native,{faulty('hangs')}")
    log = tmp_path / "calls.log"
    process = gemmscope.start(*args, env={"FAULT_M": "9", "FAULT_LOG": str(log)})
    # The first call after the first case's rows hangs its worker, and the other one is stopped.
    rows = tmp_path / "r.csv"
    wait_until(lambda: rows.exists() and rows.read_text().count("\n") == 3)
    wait_until(lambda: log.stat().st_mtime_ns >= rows.stat().st_mtime_ns)
    workers = workers_of(process.pid)
    process.send_signal(sent)
    assert gemmscope.finish(process).code == code
    assert len(workers) == 2
    wait_until(lambda: not any(map(is_alive, workers)))
    assert sizes(tmp_path / "r.jsonl") == sizes(tmp_path / "r.csv") == [8, 8]

    before = (tmp_path / "r.csv").read_text()
    result = gemmscope(*args, "--resume", env={"FAULT_M": "0"})
    assert "2 of 6 rows are already there" in result.err and "6 verified" in result.out
    assert (tmp_path / "r.csv").read_text().startswith(before)
    assert sizes(tmp_path / "r.jsonl") == sizes(tmp_path / "r.csv") == [8, 8, 9, 9, 10, 10]


@EITHER
def test_resuming_from_a_file_cut_anywhere(gemmscope, config, tmp_path, name):
    sweep = config({"M": [8, 9], "N": 4, "K": 4, "label": 'a "label"\nover two lines'})
    path = tmp_path / name
    gemmscope.measure(sweep, "--output", name)
    whole = path.read_bytes()
    cuts = [0, 5, 300, whole.rindex(b"two lines"), whole.rindex(b"label") + 6]
    for cut in cuts + [len(whole) - back for back in (200, 3, 2, 1, 0)]:
        path.write_bytes(whole[:cut])
        gemmscope.measure(sweep, "--resume", name)
        assert sizes(path) == [8, 9], cut
        assert all(int(row["schema"]) == 1 for row in read_rows(path))


def test_resuming_brings_the_outputs_level(gemmscope, tmp_path):
    gemmscope.measure(*SHAPES, *BOTH)
    for name in ("r.csv", "r.jsonl"):
        path = tmp_path / name
        before = read_rows(path)
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
        assert gemmscope.measure(*SHAPES, *BOTH, "--resume").rows == []
        after = read_rows(path)
        assert [{**row, "samples_us": None} for row in after] == [
            {**row, "samples_us": None} for row in before
        ]


@EITHER
def test_only_rows_of_the_same_measurement_count(gemmscope, tmp_path, name):
    case = ("--shape", "8x8x8", "--threads", "1", "--resume", name)
    assert len(gemmscope.measure(*case).rows) == 1
    assert len(gemmscope.measure(*case).rows) == 0
    assert len(gemmscope.measure(*case, "--shape", "8x8x8").rows) == 1
    for change in [
        "--layout nt",
        "--cache weights",
        "--threads 2",
        "--batch 2",
        "--out-dtype bf16",
    ]:
        result = gemmscope.measure(*case, *change.split())
        assert len(result.rows) == 1 and "will stay in the file" in result.err
    assert len(read_rows(tmp_path / name)) == 7


def test_another_hosts_row_does_not_count(gemmscope, tmp_path):
    row = gemmscope.measure("--shape", "8x8x8").row
    (tmp_path / "r.jsonl").write_text(json.dumps({**row, "host": "elsewhere"}) + "\n")
    assert len(gemmscope.measure("--shape", "8x8x8", "--resume", "r.jsonl").rows) == 1


@EITHER
def test_resuming_does_not_forget_a_wrong_product(gemmscope, faulty, name):
    args = (*SHAPES, "--provider", faulty("nan"), "--resume", name)
    gemmscope.measure(*args, env={"FAULT_M": "9"}, code=3)
    result = gemmscope.measure(*args, env={"FAULT_M": "0"}, code=3)
    assert result.rows == [] and "kept as wrong" in result.err


def test_resuming_a_csv_that_a_spreadsheet_saved(gemmscope, tmp_path):
    path = tmp_path / "r.csv"
    gemmscope.measure("--shape", "8x8x8", "--output", path)
    (row,) = read_rows(path)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, ["notes", *reversed(row)], quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows([{**row, "notes": "mine"}, {}])
    assert len(gemmscope.measure(*SHAPES, "--resume", path).rows) == 2
    assert [(row["notes"], row["m"]) for row in read_rows(path)] == [
        *(("mine", "8"), ("", ""), ("", "9"), ("", "10"))
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.jsonl", "my notes", "line 1: expected a row of JSON"),
        ("r.jsonl", '{"a": 1}', "expected a gemmscope row"),
        ("r.jsonl", '{"timestamp":null,"schema":2,"status":"ok"}', "newer gemmscope"),
        ("r.jsonl", '{"timestamp":\n{"schema": 1, "status": "ok"}\n', "line 1"),
        ("r.csv", "M,N,K\n1,2,3\n", "expected the header of a gemmscope CSV"),
        ("r.csv", "my notes", "expected the header of a gemmscope CSV"),
        ("r.csv", "status;schema\nok;1\n", "separated by commas"),
        ("r.csv", "timestamp,mfu_percent\n", "the Python tool's CSV"),
    ],
)
def test_a_file_that_cannot_be_resumed_is_left_alone(gemmscope, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in gemmscope.measure(*SHAPES, "--resume", name, code=2).err
    assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("r.csv", "\n", "\r", "not CR"),
        ("r.jsonl", "\n", "\r", "not CR"),
        ("r.csv", "time_us", "Time", "line 1: expected a column `time_us`"),
        ("r.csv", ",9,9,9,", ",nine,9,9,", "line 3: `m`: expected a whole number"),
        ("r.csv", ",1\n", ',1\n"', "line 3"),
    ],
)
def test_damaged_results_are_left_alone(gemmscope, tmp_path, name, old, new, message):
    gemmscope.measure(*SHAPES, "--output", name)
    damaged = (tmp_path / name).read_text().replace(old, new).encode()
    (tmp_path / name).write_bytes(damaged)
    assert message in gemmscope.measure(*SHAPES, "--resume", name, code=2).err
    assert (tmp_path / name).read_bytes() == damaged


def test_resuming_tells_layers_of_one_shape_apart(gemmscope, config, tmp_path):
    sweep = config({"M.N.K": [8, 8, 8], "label": ["q", "k", "v"]})
    _, *rest = gemmscope.measure(sweep).rows
    # As a tool that knows only reals would save them.
    lines = [json.dumps(json.loads(json.dumps(row), parse_int=float)) + "\n" for row in rest]
    (tmp_path / "r.jsonl").write_text("".join(lines))
    assert gemmscope.measure(sweep, "--resume", "r.jsonl").row["label"] == "q"


def test_resuming_retries_a_case_that_lacked_memory(gemmscope, tmp_path):
    row = gemmscope.measure("--shape", "8x8x8").row
    big = gemmscope.measure("--shape", "999999x999999x999999", code=4).row
    skipped = {**row, "status": big["status"], "reason": big["reason"]}
    (tmp_path / "r.jsonl").write_text(json.dumps(skipped) + "\n")
    assert gemmscope.measure("--shape", "8x8x8", "--resume", "r.jsonl").row["status"] == "ok"


def test_resuming_warns_of_rows_with_another_seed(gemmscope):
    gemmscope.measure(*SHAPES, "--output", "r.csv")
    assert "rows kept" not in gemmscope.measure(*SHAPES, "--resume", "r.csv").err
    assert "3 of the rows kept" in gemmscope.measure(*SHAPES, "--resume", "r.csv", "--seed", 7).err


def test_closed_standard_descriptors_do_not_reach_the_file(gemmscope, tmp_path):
    gemmscope(*BRIEF, *SHAPES, "--output", "r.jsonl", prefix=("sh", "-c", '"$@" <&- >&-', "sh"))
    assert sizes(tmp_path / "r.jsonl") == [8, 9, 10]
