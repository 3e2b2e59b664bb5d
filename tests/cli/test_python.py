"""The Python package. tests/packages checks it again as pip installs it."""

import html
import importlib
import json
import os
import pickle
import pty
import re
import signal
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import pytest
from conftest import ROOT, read_rows, wait_until
from invented import row, save
from workers import is_alive, stat_fields, workers_of

BRIEF = {"cache": "warm", "warmup": 1, "prof_iter": 6, "threads": 1}

LLAMA = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}


@pytest.fixture
def package(site_packages, tmp_path, monkeypatch):
    """The package in this process, which leaves its temporary files in the folder `tmp`."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.syspath_prepend(site_packages)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return importlib.import_module("gemmscope")


def test_run_gives_the_rows_that_it_saves(package, tmp_path, capsys):
    outputs = [tmp_path / "a,b.jsonl", "rows.csv"]
    rows = package.run(shape=[(8, 16, 32), "4x4x4"], output=outputs, gate=False, **BRIEF)
    assert [(one["m"], one["status"]) for one in rows] == [(8, "ok"), (4, "ok")]
    assert rows == read_rows(outputs[0]) and len(read_rows(tmp_path / "rows.csv")) == 2
    assert isinstance(rows, list) and rows.exit_status == 0
    out, err = capsys.readouterr()
    assert out == "" and "2 verified, 0 wrong" in err and "\r" not in err
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv"])
def test_a_resumed_run_gives_its_kept_rows_too(package, name):
    _, kept = package.run(shape=["7x7x7", "8x8x8"], output=name, **BRIEF)
    rows = package.run(shape=["9x9x9", "8x8x8"], output=name, resume=True, **BRIEF)
    assert [one["m"] for one in rows] == [8, 9]
    assert {"samples_us": kept["samples_us"], **rows[0]} == kept  # A CSV has no samples.


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"shape": (8, 16, 32), "dtype": ("int8", "bf16")}, "--shape 8x16x32 --dtype int8,bf16"),
        ({"shape": "8x8x8", "batch": range(1, 4), "pad": None}, "--shape 8x8x8 --batch 1,2,3"),
        ({"shape": "8x8x8", "packed": [True, False]}, "--shape 8x8x8 --packed=true,false"),
        ({"shape": "8x8x8", "alpha": -0.5, "bias": True}, "--shape 8x8x8 --alpha=-0.5 --bias"),
        (
            {"shape": "8x8x8", "op": "grouped-gemm", "group_rows": [5, 0, 3]},
            "--shape 8x8x8 --op grouped-gemm --group-rows 5,0,3",
        ),
        ({"config": "llm-layers", "from_": "config", "largest": 2}, "llm-layers --largest 2"),
    ],
)
def test_keywords_are_flags(package, gemmscope, keywords, flags):
    assert package.shapes(**keywords) == gemmscope("shapes", *flags.split(), "--format=jsonl").rows


def test_false_overrides_a_config(package):
    config = {"cases": [{"M.N.K": [8, 8, 8], "bias": True, "batch": range(1, 3)}]}
    assert [one["bias"] for one in package.shapes(config)] == [True, True]
    assert [one["bias"] for one in package.shapes(config, bias=False)] == [False, False]


def test_a_files_name_is_never_a_flag(package, config, tmp_path):
    (tmp_path / config({"M.N.K": [3, 5, 7]})).rename(tmp_path / "--help $x.json")
    assert package.shapes("--help $x.json")[0]["k"] == 7


def test_predictions_are_the_programs(package, gemmscope, tmp_path):
    expected = gemmscope("roofline", "llm-layers", "--target=h100,b200", "--format=jsonl").rows
    assert package.roofline("llm-layers", target=["h100", "b200"]) == expected
    (tmp_path / "model.json").write_text(json.dumps(LLAMA))
    flags = ("--target=h100,b200", "--price=h100=2.5,b200=5", "--sequences=8", "--format=jsonl")
    rows = package.plan(LLAMA, target=["h100", "b200"], price={"h100": 2.5, "b200": 5}, sequences=8)
    assert rows == gemmscope("plan", "model.json", *flags).rows
    assert all(one["usd_per_million_tokens"] > 0 for one in rows)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"shap": "4x4x4"}, "unknown option --shap; did you mean --shape?"),
        ({"shape": (4, 4)}, "--shape: expected MxNxK, three whole numbers from 1, or one"),
        ({"timer": ["host", "event"]}, "--timer: expected "),
        ({"bias": []}, "bias: expected at least one value, or None"),
        ({"format": "csv"}, "format is only for the command line; to save rows, give output"),
        ({"config": {"cases": 3}}, "cases.json: "),
        ({"config": [1, 2]}, "expected a path, a config's name or a dict, not [1, 2]"),
    ],
)
def test_bad_input_raises_the_programs_message(package, keywords, message):
    with pytest.raises(package.InputError) as caught:
        package.run(**keywords)
    assert str(caught.value).startswith(message) and isinstance(caught.value, ValueError)
    assert caught.value.rows == [] and caught.value.rows.exit_status == 2


@pytest.mark.parametrize(
    ("fault", "error", "status", "code", "reason"),
    [
        ("nan", "WrongResultError", "wrong", 3, "C[0,0] is nan"),
        ("crashes", "DeviceError", "failed", 4, "Segmentation fault"),
    ],
)
def test_a_bad_row_raises_and_loses_no_other(
    package, faulty, tmp_path, fault, error, status, code, reason
):
    keywords = {"shape": "8x8x8", "provider": ["native", faulty(fault)], **BRIEF}
    with pytest.raises(getattr(package, error), match=re.escape(reason)) as caught:
        package.run(**keywords)
    # As it would come back from a pool of processes.
    rows = pickle.loads(pickle.dumps(caught.value)).rows
    assert [one["status"] for one in rows] == ["ok", status] and rows.exit_status == code
    (saved,) = (tmp_path / "tmp").iterdir()
    assert read_rows(saved) == rows and str(caught.value).endswith(str(saved))
    unchecked = package.run(**keywords, check=False)
    assert [one["status"] for one in unchecked] == ["ok", status] and unchecked.exit_status == code


def test_with_no_rows_even_an_unchecked_run_raises(package):
    with pytest.raises(package.DeviceError, match="no CUDA driver can be loaded|sees no GPU"):
        package.run(device="cuda:0", check=False)


def test_a_failed_gate_raises(package, build):
    libraries = ["libcblas-plain.so", "libslowed_cblas.so"]
    providers = [f"cblas:{build}/tests/{name}" for name in libraries]
    with pytest.raises(package.GateError, match="1 slower") as caught:
        package.run(shape="32x32x32", provider=providers, gate=True, cache="warm", threads=1)
    assert len(caught.value.rows) == 2 and caught.value.rows.exit_status == 1


def test_compare_answers_with_verdicts_and_raises_for_a_wrong_row(package, tmp_path):
    old = tmp_path / save(tmp_path / "old.jsonl", row(1000))
    for time_us, verdict, code in [(1000, "same", 0), (2000, "slower", 1), (1070, "unclear", 5)]:
        rows = package.compare(old, [row(time_us)])
        assert (rows[0]["verdict"], rows.exit_status) == (verdict, code)
    assert package.compare([row(1000)], [row(1070)], threshold="10%")[0]["verdict"] == "same"
    wrong = [row(status="wrong", reason="C[0,0] is nan")]
    with pytest.raises(package.WrongResultError, match="wrong in the new run: C.0,0. is nan"):
        package.compare(old, wrong)
    assert package.compare(old, wrong, check=False).exit_status == 3
    with pytest.raises(package.InputError, match="^new.jsonl: it has no rows$"):
        package.compare(old, [])


def test_a_report_is_a_page_and_markdown(package, tmp_path):
    label = '"><script>alert(1)</script>'
    report = package.report([row(1000, label=label)], [row(2000, label=label)], output="saved.html")
    assert report.html == (tmp_path / "saved.html").read_text() and "<svg" in report.html
    assert str(report) == report.markdown and "rows-2.jsonl takes 2.00 times" in str(report)
    assert str(tmp_path) not in report.html
    (inner,) = re.fullmatch(
        r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', report._repr_html_()
    ).groups()
    assert html.unescape(inner) == report.html and label not in report.html


@pytest.mark.extended
def test_rows_go_through_pandas_and_back(package, faulty):
    import numpy
    import pandas

    shapes = numpy.array([[8, 8, 8], [9, 9, 9]])
    rows = package.run(shape=shapes, provider=["native", faulty("nan")], check=False, **BRIEF)
    table = pandas.DataFrame(rows)
    assert list(table.m) == [8, 8, 9, 9] and list(table.tflops.isna()) == [False, True] * 2
    assert package.report(table).markdown == package.report(rows).markdown
    verdicts = package.compare(rows[::2], table[table.status == "ok"])
    assert [one["ratio"] for one in verdicts] == [1, 1]


def shown_by_a_notebook(text):
    """Jupyter takes a carriage return to write over the line, and erases nothing."""
    lines = []
    for line in text.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return "\n".join(lines)


def test_a_notebook_gets_a_bar_that_leaves_no_trace(package, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    monkeypatch.setenv("TERM", "xterm-color")
    package.run(shape=["8x8x8", "9x9x9"], **BRIEF)
    drawn = capsys.readouterr().err
    assert "1/2, about" in drawn and "\033" not in drawn
    assert "left" not in shown_by_a_notebook(drawn) and "2 verified" in shown_by_a_notebook(drawn)


def test_a_bar_may_arrive_in_pieces(package, capsys):
    relay = package._progress.Relay()
    for byte in "\r[# ] 1/2\033[K\r\033[Kµs\n".encode():
        relay.write(bytes([byte]))
    assert shown_by_a_notebook(capsys.readouterr().err) == relay.messages == "µs\n"


LONG_RUN = """
import gemmscope
try:
    gemmscope.run(shape=["8x8x8"] + [(n, n, n) for n in range(9, 999)], min_time=0.2, threads=1,
                  cache="warm", output=["rows.jsonl", "report.md"])
except KeyboardInterrupt as interrupt:
    print(len(interrupt.rows), interrupt.rows.exit_status, flush=True)
    raise
"""


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["group", "python"])
def test_ctrl_c_stops_the_run_and_keeps_its_rows(python, tmp_path, send):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm"}
    script = python.start("-c", LONG_RUN, stderr=theirs, env=env, start_new_session=True)
    saved = tmp_path / "rows.jsonl"
    wait_until(lambda: saved.exists() and saved.read_text().endswith("\n"))
    (program,) = workers_of(script.pid)
    processes = [program, *workers_of(program)]
    send(script.pid, signal.SIGINT)
    out, _ = script.communicate(timeout=60)
    assert script.returncode == -signal.SIGINT and not any(map(is_alive, processes))
    assert out.decode().split() == [str(len(read_rows(saved))), "130"]
    (rescued,) = tmp_path.glob("gemmscope-*")
    assert read_rows(rescued) == read_rows(saved) and (tmp_path / "report.md").stat().st_size
    assert "0/991, about" in os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)


def test_a_second_ctrl_c_kills_a_program_that_does_not_stop(python, tmp_path):
    script = python.start("-c", LONG_RUN)
    wait_until(lambda: (tmp_path / "rows.jsonl").exists())
    (program,) = workers_of(script.pid)
    os.kill(program, signal.SIGSTOP)
    wait_until(lambda: stat_fields(Path(f"/proc/{program}"))[0] == "T")
    script.send_signal(signal.SIGINT)
    pending = f"ShdPnd:\t{1 << signal.SIGTERM - 1:016x}"
    wait_until(lambda: pending in Path(f"/proc/{program}/status").read_text())
    script.send_signal(signal.SIGINT)
    assert python.finish(script).code == -signal.SIGINT and not is_alive(program)


def test_the_run_ends_when_python_is_killed(python, tmp_path):
    script = python.start("-c", LONG_RUN)
    wait_until(lambda: (tmp_path / "rows.jsonl").exists())
    (program,) = workers_of(script.pid)
    script.kill()
    python.finish(script)
    wait_until(lambda: not is_alive(program))
    assert len(read_rows(tmp_path / "rows.jsonl")) < 100


def test_a_killed_program_is_an_error(python, tmp_path):
    script = python.start("-c", LONG_RUN)
    wait_until(lambda: (tmp_path / "rows.jsonl").exists())
    os.kill(workers_of(script.pid)[0], signal.SIGKILL)
    assert "Error: the program was ended by a signal: Killed" in python.finish(script).err


@pytest.mark.parametrize("chosen", [None, "/opt/mine/bin/python"])
def test_the_program_is_told_of_this_interpreter(python, tmp_path, monkeypatch, chosen):
    monkeypatch.delenv("GEMMSCOPE_PYTHON", raising=False)
    env = {"GEMMSCOPE_PYTHON": chosen} if chosen else {}
    os.mkfifo(tmp_path / "cases")
    for args in [
        ("-m", "gemmscope", "shapes", "cases"),
        ("-c", "import gemmscope as g; g.shapes('cases')"),
    ]:
        script = python.start(*args, env=env)
        with open(tmp_path / "cases", "w") as pipe:
            (program,) = workers_of(script.pid) or [script.pid]
            with open(f"/proc/{program}/environ") as variables:
                assert f"GEMMSCOPE_PYTHON={chosen or sys.executable}" in variables.read().split(
                    "\0"
                )
            pipe.write('{"cases": [{"M.N.K": [1, 2, 3]}]}')
        assert python.finish(script).code == 0


def test_the_command_is_the_program(python):
    assert "unknown option" in python("-m", "gemmscope", "--nonsense", code=2).err
    reader, writer = os.pipe()
    os.close(reader)
    python("-m", "gemmscope", "shapes", "full", stdout=writer, code=-signal.SIGPIPE)
    os.close(writer)


@pytest.mark.extended
@pytest.mark.parametrize("page", ["docs/tutorial.md", "docs/python.md"])
def test_the_manuals_examples_run(python, page):
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    result = python("-c", "\n".join(examples))
    assert examples and re.search(r"[1-9] verified, 0 wrong, 0 failed", result.err)


def test_the_package_needs_nothing_beyond_python(python):
    subprocess.run([python.path, "-S", "-c", "import gemmscope"], check=True)
