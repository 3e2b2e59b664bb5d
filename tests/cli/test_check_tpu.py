"""The steps of scripts/check-tpu."""

import json

import pytest
from checks import ScriptedCheck, Summary, archived
from conftest import Program


@pytest.fixture
def check(tmp_path):
    return ScriptedCheck("tpu", tmp_path)


@pytest.mark.slow
def test_the_whole_check_from_the_tarball(unpacked, plugin, offline, tmp_path):
    # test_conformance.py runs the real suite.
    suite = {"cases": [{"dtype": "bf16", "M.N.K": [16, 16, 32]}]}
    (unpacked / "share/gemmscope/configs/conformance.json").write_text(json.dumps(suite))
    suite["cases"][0].update(op="grouped-gemm", groups=2)
    (unpacked / "share/gemmscope/configs/conformance-xla.json").write_text(json.dumps(suite))
    script = Program(unpacked / "scripts/check-tpu", tmp_path)
    env = {"TPU_LIBRARY_PATH": plugin, "STANDIN_KIND": "TPU7x", "SHRINK": "512", "SIZE": "512"}
    # With no TPU on the PCI bus, a plain run needs to be told the device.
    args = ("--output", "out", "--deadline", "1h", "--device", "tpu:0")
    script(*args, "--skip", "precision-high,*-default,host-*,soak,peak", env=env, prefix=offline)
    summary = Summary.of(tmp_path / "out")
    assert summary.without("passed", "shown", "not chosen") == {"all-devices": "not run"}
    assert summary.texts["trace-peak"] == "bfloat16 512x512x512: 1000.0 us, 0.0% MFU"
    assert summary.texts["inference"].endswith("0 wrong; groups ran as a loop")
    assert summary.verdicts["traced-experts"] == "passed"
    files = archived(tmp_path / "out")
    assert str(plugin) in files["system.txt"].decode()
    assert "steps/trace-peak/dump/bfloat16_512x512x512_NN.xplane.pb" in files
    assert any("after_optimizations" in name for name in files)

    args = ("--output", "broken", "--steps", "trace-peak,all-devices")
    script(*args, env={**env, "STANDIN_FAULT": "truncates"}, prefix=offline, code=4)
    verdicts = Summary.of(tmp_path / "broken").without("not chosen")
    assert verdicts == {"trace-peak": "FAILED (4)", "all-devices": "passed"}


def test_the_known_figures_stand_beside_ours(check):
    changes = {"*": {"tpu_gen": "v7", "time_us": 1020.26, "mfu_percent": 93.43}}
    texts = check("--steps", "host-*,trace-*", changes=changes).texts
    ours = "bfloat16 8192x8192x8192: 1020.3 us, 93.4% MFU"
    assert [
        texts[step] for step in ["host-default", "trace-default", "host-peak", "trace-peak"]
    ] == [
        f"{ours} (known: 1450 us)",
        f"{ours} (known: 1249 us)",
        ours,
        f"{ours} (known: 1017 us)",
    ]
    assert "--tpu-preset" in check.calls("trace-peak")[0]["args"]


def test_a_type_that_is_refused_fails_the_check(check):
    summary = check("--steps", "types", changes={"*": {"status": "skipped"}}, code=4)
    assert summary.texts["types"].endswith("refused: bfloat16")


@pytest.mark.parametrize(
    ("changes", "code", "ending"),
    [
        ({"status": "skipped", "reason": "no u4"}, 4, "was refused: no u4"),
        ({"grouping": "grouped", "kernel": "ragged_dot"}, 0, "groups ran as ragged_dot"),
    ],
)
def test_the_inference_cases_must_all_run(check, changes, code, ending):
    summary = check("--steps", "inference", changes={"*": changes}, code=code)
    assert summary.texts["inference"].endswith(ending)
    assert any(arg.endswith("conformance-xla.json") for arg in check.calls("inference")[0]["args"])


@pytest.mark.parametrize(
    ("details", "code", "verdict"),
    [("1 of 1 devices", 0, "not run"), ("1 of 4 devices", 4, "FAILED (4)")],
)
def test_only_a_lone_device_excuses_the_split_product(check, details, code, verdict):
    changes = {"two-devices": {"exit": 4}, "devices": {"details": details}}
    summary = check("--steps", "run,two-devices", changes=changes, code=code)
    assert summary.verdicts["two-devices"] == verdict
