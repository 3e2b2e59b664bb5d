"""The command line, and what it prints."""

import os
import pty
import re
import subprocess
import sys

import pytest
from conftest import BRIEF, ONE_THREAD, ROOT, read_rows

OLD_COLUMNS = (
    "timestamp,device,tpu_gen,timing_mode,dtype,m,n,k,time_us,tflops,bandwidth_gbps,"
    "mfu_percent,peak_tflops,"
)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("measure", 'unknown command "measure"'),
        ("--sha 4x4x4", "unknown option --sha"),
        ("-x", "unknown option -x"),
        ("--shape", "--shape: expected MxNxK"),
        ("--shape 4x4", "three whole numbers"),
        ("--shape 4x4x4x4", "three whole numbers"),
        ("--shape 0x4x4", "three whole numbers"),
        ("--shape 4000000x4000000x4000000", "overflow 64 bits"),
        ("--shape 4x4x4 --quick", "only one of"),
        ("--quick=yes", "expected no value, or true or false"),
        ("--overwrite --overwrite=false", "both true and false"),
        ("--fast-accum false", "after an equals sign: --fast-accum=false"),
        ("--dtype f32,", "--dtype: expected one of"),
        ("--threads 0", "from 1 to 1024"),
        ("--prof-iter 0", "from 1 to 1000000"),
        ("--warmup -1", "from 0 to 1000000"),
        ("--max-time soon", "such as 0.5, 10s"),
        ("--cache hot", "cold, warm or weights"),
        ("--device gpu", "expected cpu, cuda:N"),
        ("--device cpu --isa mmx", "amx, avx512, avx_vnni, avx2, neon or portable"),
        (
            "--device cpu --provider atlas",
            "native, openblas, blis, mkl, onednn, ggml, ggml-stored, cblas:PATH",
        ),
        ("--device cpu --provider cblas", "cblas:PATH"),
        ("--device cpu --provider native,NATIVE", "named twice"),
        ("--device cpu --timer trace", "use --timer host"),
        ("--device cpu --shards 2", "not cpu"),
        ("--shard k", "needs --shards"),
        ("--pjrt-option fast", "KEY=VALUE"),
        ("--tpu-preset fast", "expected peak"),
        ("--output r.txt", ".jsonl or .csv"),
        ("--output no/such/folder.csv", "cannot write"),
        ("--print-kept", "needs --format csv or jsonl"),
        ("--resume", "expected a file to continue"),
        ("shapes", "expected a file"),
        ("shapes --threads 2", "does not apply"),
        ("devices extra", "unexpected argument"),
    ],
)
def test_bad_usage(gemmscope, args, message):
    result = gemmscope(*args.split(), code=2)
    assert message in result.err and result.out == ""


@pytest.mark.parametrize("command", ["run", "devices"])
def test_an_absent_device(gemmscope, command):
    result = gemmscope(command, "--device", "cuda:0", code=4)
    (sentence,) = result.err.splitlines()
    assert result.out == "" and re.search("no CUDA driver can be loaded|sees no GPU", sentence)


def test_devices(gemmscope):
    rows = gemmscope("devices", "--format", "jsonl").rows
    cpu = rows[0]
    assert (cpu["device_id"], cpu["timers"]) == ("cpu", ["host"])
    assert [found["name"] for found in cpu["providers"]] == [
        "native",
        "openblas",
        "blis",
        "mkl",
        "onednn",
        "ggml",
        "ggml-stored",
    ]
    assert all(row["status"] == "absent" and row["reason"] for row in rows[1:])
    assert len(gemmscope("devices", "--format", "csv").out.splitlines()) == 1 + len(rows)


def test_a_cpus_peaks_are_measured(gemmscope):
    cpu = gemmscope("devices", *ONE_THREAD, "--format", "jsonl").row
    assert cpu["peak_source"] == "measured"
    assert {"float64", "float32", "int8"} <= set(cpu["peak_tflops"])
    assert re.search(r"float32 +[\d.]+ TFLOPS, measured", gemmscope("devices", *ONE_THREAD).out)


def test_on_all_threads_each_peak_is_given_or_its_absence_is_explained(gemmscope):
    result = gemmscope("devices", "--device", "cpu", "--format", "jsonl")
    peaks = result.rows[0]["peak_tflops"]
    for dtype in ("float64", "float32", "int8"):
        assert (dtype in peaks) != (f"has no {dtype} peak: the threads got only" in result.err)


def test_the_old_tools_command_line(gemmscope, config, tmp_path):
    name = config({"arg_type": "default", "dtype": ["bfloat16"], "K.N": [[32, 48]], "M": [8, 16]})
    (tmp_path / "R.csv").write_text("the results of an earlier run\n" * 1000)
    gemmscope("--config", name, "--output", "R.csv", "--warmup", 2, "--prof-iter", 5, "--no-trace")
    assert (tmp_path / "R.csv").read_text().startswith(OLD_COLUMNS)
    rows = read_rows(tmp_path / "R.csv")
    assert [(row["m"], row["n"], row["k"], row["samples"]) for row in rows] == [
        ("8", "48", "32", "5"),
        ("16", "48", "32", "5"),
    ]
    assert (rows[0]["timing_mode"], rows[0]["tpu_gen"]) == ("legacy", "")


def test_the_summary_gives_each_types_spread_and_best_shape(gemmscope, tmp_path):
    cases = ("--shape", "2x2x2,96x96x96,8x8x8", "--dtype", "f32,int8")
    out = gemmscope(*BRIEF, *ONE_THREAD, *cases, "--output", "r.jsonl").out
    for dtype in ("float32", "int8"):
        rows = [row for row in read_rows(tmp_path / "r.jsonl") if row["dtype"] == dtype]
        share, *figures, shape, _ = re.search(rf"^{dtype} +3(.*)", out, re.M)[1].split()
        expected = []
        for field in ("tflops", "mfu_percent"):
            values = [row[field] for row in rows]
            expected += [min(values), sum(values) / 3, max(values)]
        printed = [float(figure.rstrip("%")) for figure in figures]
        assert printed[:3] == pytest.approx(expected[:3], rel=1e-3, abs=1e-6)
        assert printed[3:] == pytest.approx(expected[3:], abs=0.051)
        assert float(share[:-1]) == pytest.approx(
            sum(row["roofline_percent"] for row in rows) / 3, abs=0.051
        )
        assert shape == "{m}x{n}x{k}".format(**max(rows, key=lambda row: row["tflops"]))
    assert "6 verified, 0 wrong, 0 failed, 0 skipped" in out


@pytest.mark.extended
@pytest.mark.unsanitized
def test_no_arguments_give_a_verified_sweep(gemmscope):
    out = gemmscope(env={"COLUMNS": "80"}).out
    assert "18 verified, 0 wrong, 0 failed, 0 skipped" in out
    assert max(map(len, out.splitlines())) <= 80


def test_the_progress_bar_is_only_for_a_terminal(gemmscope):
    args = (*BRIEF, "--shape", "8x8x8,9x9x9")
    assert gemmscope(*args).err == ""
    ours, theirs = pty.openpty()
    with gemmscope.start(*args, stderr=theirs, env={"TERM": "xterm"}) as process:
        out, _ = process.communicate(timeout=60)
    drawn = os.read(ours, 65536).decode()
    assert re.search(r"\[#{12} {12}\] 1/2, about \d+s left: float32 9x9x9", drawn)
    assert drawn.endswith("\r\033[K") and b"\033" not in out


def test_the_generated_docs_are_up_to_date(build):
    script = ROOT / "scripts/generate_docs.py"
    command = [sys.executable, script, build / "tests/print_tables", "--check"]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ro", "roofline"),
        ("--ca", "--candidate --cache --calibrate"),
        ("compare --f", "--force --format"),
        ("run --cache w", "warm weights"),
        ("shapes --layout NN,T", "NN,TN NN,TT"),
        ("run llm", "llm-layers"),
        ("shapes con", "conformance conformance-gpu conformance-xla configs"),
        ("report res", ""),  # The shell then completes a file's name.
    ],
)
def test_bash_completes(line, offered):
    words = ["gemmscope", *line.split()]
    script = f"""source completions/gemmscope.bash; COMP_WORDS=("$@"); COMP_CWORD={len(words) - 1}
        _gemmscope gemmscope {words[-1]} {words[-2]}; echo "${{COMPREPLY[*]}}" """
    done = subprocess.run(["bash", "-c", script, "-", *words], cwd=ROOT, capture_output=True)
    assert done.stdout.decode().strip() == offered


@pytest.mark.extended
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ro", "roofline"),
        ("--cac", "--cache"),
        ("compare --fo", "--force --format"),
        ("run --cache w", "warm weights"),
        ("run --cache=w", "--cache=warm --cache=weights"),
        ("shapes --layout NN,T", "NN,TN NN,TT"),
        ("run llm", "llm-layers"),
        ("report llm", ""),
        ("report READ", "README.md"),
        ("run --output READ", "README.md"),
    ],
)
def test_fish_completes(line, offered, tmp_path):
    (tmp_path / "README.md").touch()
    script = "source $argv[1]; complete --do-complete $argv[2]"
    command = ["fish", "--no-config", "-c", script, ROOT / "completions/gemmscope.fish"]
    done = subprocess.run([*command, f"gemmscope {line}"], cwd=tmp_path, capture_output=True)
    words = [line.split("\t")[0] for line in done.stdout.decode().splitlines()]
    assert (" ".join(words), done.stderr) == (offered, b"")


def test_a_switch_takes_true_or_false(gemmscope, config, tmp_path):
    name = config({"M.N.K": [8, 8, 32], "dtype": "fp8", "fast_accum": True})
    for flag, is_fast in [("--fast-accum=False", False), ("--fast-accum=true", True)]:
        row = gemmscope("shapes", name, flag, "--format=jsonl").row
        assert row["settings"].get("fast_accum", False) == is_fast
    for value, backups in [("true", 0), ("false", 1)]:
        (tmp_path / "cases.json").write_text("mine")
        gemmscope("shapes", name, "--output=cases.json", f"--overwrite={value}")
        assert len(list(tmp_path.glob("cases.json.~*"))) == backups


def test_the_manual_has_every_field(gemmscope):
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/rows.md").read_text()))
    assert set(gemmscope.measure("--shape", "4x4x4").row) <= documented
