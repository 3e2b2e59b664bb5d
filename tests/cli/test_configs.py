"""Configs, clean and otherwise."""

import itertools
import json
import re
import shutil
import subprocess

import pytest
from conftest import ROOT

CLEAN = """{
  "benchmark_settings": {"warmup_iter": 2, "prof_iter": 7},
  "cases": [{"dtype": ["bfloat16", "int8"], "K.N": [[16, 32], [48, 8]], "M": [1, 4096],
             "layout": "NT"}]
}"""


def shapes(gemmscope, *args):
    return gemmscope("shapes", *args, "--format", "jsonl")


def test_a_case_is_the_product_of_its_axes_in_the_files_order(gemmscope, tmp_path):
    (tmp_path / "c.json").write_text(CLEAN)
    rows = shapes(gemmscope, "c.json").rows
    assert [(row["dtype"], (row["k"], row["n"]), row["m"]) for row in rows] == list(
        itertools.product(["bfloat16", "int8"], [(16, 32), (48, 8)], [1, 4096])
    )
    assert rows[-1] == {
        **{"op": "gemm", "m": 4096, "n": 8, "k": 48, "batch": 1, "layout": "NT", "dtype": "int8"},
        **{"b_dtype": "int8", "out_dtype": "int32", "scaling": None, "label": None, "count": 1},
        **{"tokens": None, "experts": None, "topk": None, "settings": {}, "workload": None},
        **{"group_size": None, "act_quant": None, "packed": False, "alpha": 1, "beta": 0},
        **{"recorded_us": None, "recorded_total_us": None, "recorded_device": None},
        **{"bias": False, "activation": "none", "lda": 48, "ldb": 48, "ldc": 8, "groups": 1},
        **dict.fromkeys(
            ["group_rows", "routing", "experts_per_token", "routing_seed", "groups_hit"]
        ),
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.lower(),
        CLEAN.replace("4096", '"4096"'),
        CLEAN.replace("4096", '" 4096.0 "'),
        CLEAN.replace("4096", "4096.0"),
        CLEAN.replace("bfloat16", " torch.bfloat16").replace("K.N", "K. N "),
        CLEAN.replace(
            '"layout"', '"arg_type": "default", "_comment": [1], "batch": null, "layout"'
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(gemmscope, tmp_path, text):
    (tmp_path / "clean.json").write_text(CLEAN)
    (tmp_path / "saved.json").write_bytes(text.encode())
    result = shapes(gemmscope, "saved.json")
    assert (result.out, result.err) == (shapes(gemmscope, "clean.json").out, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (CLEAN.replace("7}", "7,}"), "line 2"),
        ("[]", 'expected an object with "cases"'),
        ('{"cases": []}', 'expected "cases", a list'),
        ('{"cases": [7]}', "cases[0]: expected an object"),
        (CLEAN.replace("4096", "0"), '"M"[1]: expected a whole number from 1, not 0'),
        (CLEAN.replace("4096", "-4"), "not -4"),
        (CLEAN.replace("4096", "40.5"), "not 40.5"),
        (CLEAN.replace("4096", '"4,096"'), 'not "4,096"'),
        (CLEAN.replace("4096", "true"), "not true"),
        (CLEAN.replace("4096", "null"), "not null"),
        (CLEAN.replace("4096", "1e30"), "not 1e30"),
        (CLEAN.replace("4096", "9" * 20), "line 3"),
        (CLEAN.replace("4096", "9" * 18), "overflow 64 bits"),
        (CLEAN.replace("[1, 4096]", "[]"), '"M": expected at least one value'),
        (CLEAN.replace("[48, 8]", "[48]"), '"K.N"[1]: expected a list of 2 values'),
        (CLEAN.replace("int8", "int9"), '"dtype"[1]: expected one of float64'),
        (CLEAN.replace('"NT"', '"row"'), "expected NN, NT, TN or TT"),
        (CLEAN.replace('"M"', '"rows"'), 'expected a key "M"'),
        (CLEAN.replace('"layout": "NT"', '"n": 4'), "N is given twice"),
        (CLEAN.replace('"layout": "NT"', '"M": 4'), "duplicate"),
        (CLEAN.replace('"layout": "NT"', '"op": "conv"'), "expected gemm"),
        (CLEAN.replace("7}", "0}"), '"prof_iter": expected a whole number from 1 to 1000000'),
        (CLEAN.encode("utf-16").decode("latin-1"), "UTF-16"),
        ("[" * 100000, "line 1"),
        (CLEAN + " " * (16 << 20), "at most 16 MiB"),
        (
            json.dumps({"cases": [dict.fromkeys(["M", "N", "K", "batch"], [1] * 10**5)]}),
            "the limit is 1000000",
        ),
    ],
    ids=lambda text: text[-40:],
)
def test_a_bad_config_is_refused_before_any_file_is_touched(gemmscope, tmp_path, text, message):
    (tmp_path / "bad.json").write_bytes(text.encode("latin-1"))
    (tmp_path / "old.csv").write_text("precious")
    result = gemmscope("run", "bad.json", "--output", "old.csv", "--output", "new.jsonl", code=2)
    assert "gemmscope: bad.json: " in result.err and message in result.err
    assert result.out == ""
    assert (tmp_path / "old.csv").read_text() == "precious"
    assert not (tmp_path / "new.jsonl").exists()


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("none.json", "No such file"),
        (".", "this folder has neither"),
        ("/dev/zero", "at most 16 MiB"),
    ],
)
def test_what_is_no_config(gemmscope, path, message):
    assert message in gemmscope("shapes", path, code=2).err


def test_a_million_cases_are_allowed(gemmscope, config):
    hundred = list(range(1, 101))
    assert gemmscope("shapes", config(dict.fromkeys("MNK", hundred))).out.endswith(
        "1000000 cases\n"
    )


def test_an_unknown_key_is_one_warning(gemmscope, config):
    entry = {"M.N.K": [1, 2, 3], "colour": "red"}
    result = shapes(gemmscope, config(entry, entry, owner="me", benchmark_settings={"iters": 1}))
    assert len(result.rows) == 2
    assert [line.split('"')[1] for line in result.err.splitlines()] == ["owner", "iters", "colour"]


def test_a_flag_replaces_the_configs_axis(gemmscope, config):
    name = config({"dtype": ["int8", "fp16"], "M.N.K": [1, 2, 3]})
    rows = shapes(gemmscope, name, "--dtype", "bf16", "--layout", "nn,tt").rows
    assert [(row["out_dtype"], row["layout"]) for row in rows] == [
        ("bfloat16", "NN"),
        ("bfloat16", "TT"),
    ]
    tied = config({"dtype.M.N.K": ["int8", 1, 2, 3]})
    assert "ties" in gemmscope("shapes", tied, "--dtype", "bf16", code=2).err


def test_a_configs_counts_yield_to_flags(gemmscope, config):
    name = config({"M.N.K": [4, 4, 4]}, benchmark_settings={"warmup_iter": 3, "prof_iter": 9})
    common = (name, "--cache", "warm", "--format", "jsonl")
    row = gemmscope(*common).row
    assert (row["warmup_launches"], row["samples"]) == (3, 9)
    row = gemmscope(*common, "--warmup", 0, "--prof-iter", 4).row
    assert (row["warmup_launches"], row["samples"]) == (0, 4)


def test_the_old_tools_configs_load_unchanged(gemmscope, legacy):
    counts = {}
    for path in legacy.glob("*.json"):
        result = shapes(gemmscope, path)
        (entry,) = json.loads(path.read_text())["cases"]
        assert result.err == ""
        assert [(row["dtype"], [row["k"], row["n"]], row["m"]) for row in result.rows] == list(
            itertools.product(entry["dtype"], entry["K.N"], entry["M"])
        )
        counts[path.name] = len(result.rows)
    assert (len(counts), counts["gemm.json"]) == (8, 1716)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.json")), ids=lambda path: path.name)
def test_our_configs_load_without_warnings(gemmscope, path):
    result = shapes(gemmscope, path)
    assert result.rows and result.err == ""


def test_bundled_configs_are_listed_and_load_by_name(gemmscope):
    listed = gemmscope("configs", "--format", "jsonl").rows
    assert {row["path"] for row in listed} == set(map(str, ROOT.glob("configs/*.json")))
    for row in listed:
        by_name = shapes(gemmscope, row["name"]).rows
        assert by_name == shapes(gemmscope, row["path"]).rows and len(by_name) == row["cases"]
        assert row["description"].endswith(".")
    assert re.search(r"^llm-layers +32  The linear layers", gemmscope("configs").out, re.M)


def test_a_bundled_name_needs_no_command(gemmscope):
    assert "--largest" in gemmscope("smoke", "--largest", "0", code=2).err


def test_a_users_file_comes_before_a_bundled_config(gemmscope, config, tmp_path):
    (tmp_path / config({"M.N.K": [3, 5, 7]})).rename(tmp_path / "smoke")
    assert shapes(gemmscope, "smoke").row["k"] == 7


def test_only_a_bare_name_is_a_bundled_config(gemmscope):
    for name in ("smoke.json", "./smoke", "configs/smoke", "../configs/smoke"):
        assert "No such file or directory" in gemmscope("shapes", name, code=2).err
    assert "`gemmscope configs` lists" in gemmscope("shapes", "llm-layer", code=2).err


def test_a_bundled_config_is_found_through_a_link_and_is_no_output(gemmscope, build, tmp_path):
    install = ["cmake", "--install", build, "--prefix", tmp_path / "installed"]
    subprocess.run(install, check=True, capture_output=True)
    moved = (tmp_path / "installed").rename(tmp_path / "moved [1]")
    gemmscope.path = tmp_path / "link"
    gemmscope.path.symlink_to(moved / "bin/gemmscope")
    assert len(shapes(gemmscope, "smoke").rows) == 20
    own = moved / "share/gemmscope/configs/smoke.json"
    assert "also an input" in gemmscope("shapes", "smoke", "--output", own, code=2).err
    shutil.rmtree(own.parent)
    assert "bundled configs are missing" in gemmscope("configs", code=2).err
