"""The arithmetic of `make bench`, whose table the docs carry."""

import json
import subprocess

from conftest import ROOT


def bench(function, rows):
    command = ["jq", "-r", "-L", ROOT / "scripts", f'include "bench"; {function}']
    return subprocess.check_output(command, input=json.dumps(rows), text=True)


def case(m, n=4096, cache="cold", layout="NN"):
    return {"dtype": "float32", "layout": layout, "m": m, "n": n, "k": n, "cache": cache}


def rows_of(shape, **speedups):
    row = {**shape, "out_dtype": "float32", "batch": 1, "status": "ok", "tflops": 1, "kernel": "k"}
    return [{**row, "provider": "native"}] + [
        {**row, "provider": name, "baseline": "native", "speedup": speedup}
        | {"speedup_low": speedup / 1.1, "speedup_high": speedup * 1.1}
        for name, speedup in speedups.items()
    ]


def test_native_is_held_against_the_best_peer_of_each_case():
    rows = rows_of(case(1), mkl=0.1, blis=0.25) + rows_of(case(2), mkl=2, blis=1) + rows_of(case(3))
    table = bench("tables", rows + rows_of(case(1, cache="warm"), mkl=1))
    assert "| float32 1x4096x4096 NN | cold | k | 1000.0 | blis | 4.00 (3.64 to 4.40) |" in table
    assert "| float32 3x4096x4096 NN | cold | k | 1000.0 | none | - |" in table
    # Two errors of 10% leave their mean a factor of 1.1 ** (1 / sqrt(2)).
    assert "geometric mean | 1.20 | 1.414 (1.322 to 1.513) | 2 of 3: float32 | met |" in table
    assert "worst | 0.95 | 0.50 (0.45 to 0.55) | float32 2x4096x4096 NN | missed |" in table
    assert (
        "warm: geometric mean | 1.20 | 1.000 (0.909 to 1.100) | 1 of 1: float32 | missed" in table
    )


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
    assert "worst cube on AMX | 1.00 | 0.80 (0.73 to 0.88) |" in bench("tables", rows)
    assert json.loads(bench("roof_config", rows)) == {"cases": []}


def test_each_roof_target_is_judged_by_its_worst_case():
    shares = [(case(1), 0.86), (case(1, 2048), 0.9), (case(1, layout="NT"), 0.86)]
    rest = {"roof_low": 0.8, "roof_high": 1, "against": "it"}
    table = bench("tables", [{**shape, "roof": share, **rest} for shape, share in shares])
    assert "| 85% | 86.0% (80.0 to 100.0) | float32 1x4096x4096 NN, against it | met |" in table
    assert "| 90% | 86.0% (80.0 to 100.0) | float32 1x4096x4096 NT, against it | missed |" in table


def test_only_cases_with_a_target_are_timed_against_the_roof(build, tmp_path):
    shapes = [case(1, 64), case(2, 64), case(1, 64, "warm"), case(1024, 1024)]
    config = tmp_path / "roof.json"
    config.write_text(bench("roof_config", [rows_of(shape, mkl=1)[0] for shape in shapes]))
    line = json.loads(subprocess.check_output([build / "roof", "cold", config]))
    assert {key: line[key] for key in case(1, 64)} == case(1, 64)
    assert 0 < line["roof_low"] <= line["roof"] <= line["roof_high"]
