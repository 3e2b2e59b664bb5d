"""The arithmetic of `make bench`, whose table the docs carry."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import ROOT, shared_data

ROOF = {
    "roofline_percent": 86,
    "time_us": 10,
    "ci_low_us": 8.6,
    "ci_high_us": 10.75,
    "bound": "memory",
}


def bench(function, rows):
    command = ["jq", "-r", "-L", ROOT / "scripts", f'include "bench"; {function}']
    return subprocess.check_output(command, input=json.dumps(rows), text=True)


def case(m, n=4096, run="cold", layout="NN", **more):
    return {"dtype": "float32", "layout": layout, "m": m, "n": n, "k": n, "run": run, **more}


def rows_of(shape, **speedups):
    row = {"out_dtype": "float32", "batch": 1, "status": "ok", "tflops": 1, "kernel": "k", **shape}
    return [{**row, "provider": "native"}] + [
        {**row, "provider": name, "baseline": "native", "speedup": speedup}
        | {"speedup_low": speedup / 1.1, "speedup_high": speedup * 1.1}
        for name, speedup in speedups.items()
    ]


def target(table, measure):
    (line,) = [line for line in table.splitlines() if line.startswith(f"| {measure} |")]
    return line.strip("| ").split(" | ")[1:]


def test_native_is_held_against_the_best_peer_of_each_case():
    rows = rows_of(case(1), mkl=0.1, blis=0.25) + rows_of(case(2), mkl=2, blis=1) + rows_of(case(3))
    table = bench("tables", rows + rows_of(case(1, run="warm"), mkl=1))
    assert (
        "| float32 1x4096x4096 NN | cold | k | 1000.0 | - | blis | 4.00 (3.64 to 4.40) |" in table
    )
    assert "| float32 3x4096x4096 NN | cold | k | 1000.0 | - | none | - |" in table
    # Two errors of 10% leave their mean a factor of 1.1 ** (1 / sqrt(2)).
    mean = ["1.30", "1.414 (1.322 to 1.513)", "2 of 3: float32 1.41", "met"]
    assert target(table, "CPU suite, cold: mean over the best peer") == mean
    worst = ["0.50 (0.45 to 0.55)", "1 of 2 meet it; worst: float32 2x4096x4096 NN", "missed"]
    assert target(table, "CPU suite, cold: each case") == ["0.95", *worst]
    assert target(table, "CPU suite, warm: mean over the best peer")[-1] == "missed"


def test_only_the_inference_suites_floor_is_judged_by_the_interval():
    rows = [row for run in ("inference", "cold") for row in rows_of(case(2, run=run), mkl=1.1)]
    table = bench("tables", rows + rows_of(case(2, run="odd"), mkl=1.3))
    assert target(table, "Inference: top of each case's interval")[-1] == "met"
    assert target(table, "CPU suite, cold: each case")[-1] == "missed"
    assert target(table, "Odd shapes: each case")[-1] == "missed"


def test_each_family_of_the_inference_suite_has_its_own_mean():
    plain = case(2, run="inference")
    rows = rows_of(plain, mkl=0.5) + rows_of(plain | {"activation": "gelu"}, mkl=2)
    rows += rows_of(plain | {"b_dtype": "q4_0"}, ggml=0.25, stored=0.5)
    rows += rows_of(plain | {"b_dtype": "q4_0", "op": "grouped-gemm", "groups": 8}, ggml=0.8)
    table = bench("tables", rows)
    families = ("plain", "weight-only", "grouped")
    means = [target(table, f"Inference, {name}: mean over the best peer") for name in families]
    assert [(least, reached[:5], verdict) for least, reached, _, verdict in means] == [
        ("1.15", "1.000", "missed"),
        ("1.50", "2.000", "met"),
        ("1.30", "1.250", "missed"),
    ]
    assert "| float32 x q4_0 2x4096x4096 NN in 8 groups |" in table


def test_each_size_of_batch_is_held_to_its_own_limit():
    figures = {**ROOF, "bandwidth_gbps": 18, "peak_gbps": 40, "mfu_percent": 93}
    rows = [rows_of(case(m, run="inference", **figures))[0] for m in (4, 16, 512)]
    table = bench("tables", rows)
    measures = [
        "4: share of the streaming read",
        "16: share of the roofline",
        "512: share of the peak",
    ]
    found = [target(table, f"Inference, plain, M={measure}") for measure in measures]
    assert [(least, reached[:5], verdict) for least, reached, _, verdict in found] == [
        ("90%", "45.0%", "missed"),
        ("80%", "86.0%", "met"),
        ("92%", "93.0%", "met"),
    ]


def test_odd_shapes_follow_their_seed():
    def draw(seed):
        program = f'include "odd_shapes"; odd_shapes({seed})'
        return json.loads(subprocess.check_output(["jq", "-n", "-L", ROOT / "scripts", program]))[
            "cases"
        ]

    first, second = draw(1), draw(2)
    assert first == draw(1) and len({json.dumps(one) for one in first}) == 102
    assert [one for one in first if one in second] == first[100:]
    assert max(one["M"] * one["N"] * one["K"] for one in first) <= 2**30


@pytest.mark.parametrize("name", ["cpu-suite.json", "inference-suite.json"])
def test_the_suites_hold_the_agreed_cases(gemmscope, name):
    agreed = shared_data("") / "../bench" / name
    ours, theirs = [
        gemmscope("shapes", path, "--format", "jsonl").rows
        for path in (ROOT / "configs" / name, agreed)
    ]
    assert ours == theirs and len(ours) >= 60


def test_a_case_is_named_with_an_unusual_output_type():
    rows = [{**row, "dtype": "bfloat16"} for row in rows_of(case(1))]
    assert "| bfloat16 to float32 1x4096x4096 NN |" in bench("tables", rows)


def test_a_case_without_a_figure_cannot_improve_a_verdict():
    (wrong,) = rows_of(case(2))
    table = bench("tables", [*rows_of(case(1), mkl=0.5), {**wrong, "status": "wrong"}])
    assert "| float32 2x4096x4096 NN | cold | wrong |" in table
    assert "| void: native has no figure for 1 |" in table and "| met |" not in table
    assert "| no peer ran | unknown |" in bench("tables", rows_of(case(1)))


def test_a_cube_on_amx_is_held_to_the_best_peer():
    rows = [{**row, "kernel": "k_amx"} for row in rows_of(case(1024, 1024, "warm"), onednn=1.25)]
    assert "each cube on AMX | 1.00 | 0.80 (0.73 to 0.88) |" in bench("tables", rows)
    assert "share of the roofline" not in bench("tables", [{**row, **ROOF} for row in rows])


def test_each_roof_target_is_judged_by_its_worst_case():
    shares = [(case(1), 86), (case(1, 2048), 90), (case(1, layout="NT"), 86), (case(2), 1)]
    rows = [{**rows_of(shape)[0], **ROOF, "roofline_percent": share} for shape, share in shares]
    table = bench("tables", rows)
    reached, worst = "86.0% (80.0 to 100.0)", "meet it; worst: float32 1x4096x4096"
    assert f"| 85% | {reached} | 2 of 2 {worst} NN, against streaming read | met |" in table
    assert f"| 90% | {reached} | 0 of 1 {worst} NT, against streaming read | missed |" in table
    assert table.count("share of the roof") == 2


def test_each_peer_is_named_with_its_kernels_and_its_handicap():
    rows = rows_of(case(1), blis=0.5, mkl=0.25) + rows_of(case(2), mkl=0.25)
    rows[1] |= {"handicap": "generic kernels", "versions": {"library": "BLIS 2.0"}}
    rows[4]["kernel"] = "other"
    table = bench("tables", rows)
    assert "| blis (generic kernels) | BLIS 2.0 | k |\n| mkl | - | k, other |\n\n" in table
    assert "| blis (generic kernels) | 2.00 (1.82 to 2.20) |" in table


def test_peers_run_without_the_variables_that_choose_their_kernels(build, openblas_in, tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/gemmscope").symlink_to(build / "gemmscope")
    (tmp_path / "suite.json").write_text('{"cases": [{"M": 8, "N": 8, "K": 8}]}')
    chosen = ("OPENBLAS_CORETYPE", "BLIS_ARCH_TYPE", "MKL_CBWR", "ONEDNN_MAX_CPU_ISA")
    env = {
        **os.environ,
        **dict.fromkeys(chosen, "Haswell"),
        "SUITE": str(tmp_path / "suite.json"),
        "RUNS": "warm",
    }
    env |= {"LD_LIBRARY_PATH": openblas_in("lib"), "SCRIPTED_ENVIRONMENT": "seen"}
    command = [tmp_path / "scripts/bench", "--warmup", "1", "--prof-iter", "6"]
    table = subprocess.check_output(command, env=env, text=True)
    assert "| openblas | OpenBLAS | cblas_sgemm (Newest) |" in table
    assert "Verdict" not in table
    assert not [name for name in chosen if f"{name}=" in (tmp_path / "seen").read_text()]


@pytest.mark.parametrize(
    "env,args,message",
    [
        ({"RUNS": "warm cld"}, [], "no run called cld"),
        ({"SEED": "abc"}, [], "SEED must be a whole number"),
        ({"SUITE": "absent.json"}, [], "SUITE names no file"),
        ({}, ["--cache=cold"], "each run sets --cache itself"),
    ],
)
def test_a_mistake_is_refused_before_any_run(tmp_path, env, args, message):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    command = [tmp_path / "scripts/bench", *args]
    done = subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 2 and message in done.stderr
    assert not (tmp_path / "build").exists()
