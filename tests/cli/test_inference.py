"""Packed and quantised weights, epilogues, strides and groups: an honest provider passes, and each
planted fault is caught."""

import pytest
from conftest import cpu_has
from suites import cannot_run_here

ONCE = ("--warmup", "0", "--prof-iter", "1")
TYPES = ["float32", "bfloat16"]
EDGES = [[1, 2, 1], [1, 66, 700], [65, 2, 33], [7, 18, 5], [19, 40, 300]]
GROUPED = {"op": "grouped-gemm", "group_rows": [0, 5, 0, 1, 3, 0], "M": 9}


@pytest.fixture
def provider(build):
    return lambda *faults: ",".join(f"{build}/tests/libinference_provider.so:{f}" for f in faults)


def assert_all_ok(rows):
    assert rows and [row for row in rows if row["status"] != "ok"] == []


def test_an_honest_epilogue_passes(gemmscope, config, provider):
    epilogues = [
        [2, 0.5, False, "none"],
        [-0.7, 1.3, True, "none"],
        [1e-3, -40, True, "relu"],
        [1, 1, True, "gelu"],
        [0.1, 0, False, "silu"],
        [3, 0, True, "swiglu"],
    ]
    grid = {"dtype": TYPES, "alpha.beta.bias.activation": epilogues}
    suite = config(
        {**grid, "M.N.K": EDGES},
        {**grid, "M.N.K": [[5, 6, 40]], "batch": 3, "layout": "TT", "pad": 3},
        {**grid, **GROUPED, "N.K": [[6, 40]], "pad": 1},
    )
    rows = gemmscope.measure(suite, *ONCE, "--provider", provider("none")).rows
    assert_all_ok(rows)
    assert {row["exact_coverage"] for row in rows} == {1}
    assert all((row["math_bits"] is None) == (row["activation"] != "none") for row in rows)


def test_honest_quantised_weights_pass(gemmscope, config, provider):
    grid = {"dtype": TYPES, "packed": [False, True], "act_quant": ["none", "int8"]}
    integers = {**grid, "b_dtype": ["int4", "int8"]}
    suite = config(
        {
            **integers,
            "layout": ["NN", "TT"],
            "M.N.K.batch.pad": [[3, 7, 96, 2, 1]],
            "group_size": 32,
        },
        {**integers, "M.N.K": [[1, 33, 640]], "group_size": "channel"},
        {**integers, **GROUPED, "N.K": [[5, 128]]},
        {**grid, "b_dtype": ["q4_0", "q8_0"], "M.N.K.pad": [[1, 1, 32, 0], [9, 20, 320, 32]]},
        {
            **grid,
            **GROUPED,
            "b_dtype": "q4_0",
            "N.K": [[6, 64]],
            "bias": True,
            "activation": "swiglu",
        },
    )
    rows = gemmscope.measure(suite, *ONCE, "--provider", provider("none")).rows
    assert_all_ok(rows)
    assert all((row["math"] == "int8") == (row["act_quant"] == "int8") for row in rows)


INT4 = {"b_dtype": "int4", "group_size": 32}
Q4_0 = {"b_dtype": "q4_0"}
QUANTISED_A = {"act_quant": "int8"}

# Each entry is a case, and the faults that it must show.
FAULTS = {
    "int4": (INT4, "next_scale next_columns_scale next_zero_point no_zero_point swapped_nibbles"),
    "int4 NT": ({**INT4, "layout": "NT"}, "next_zero_point swapped_nibbles secretly_quantises"),
    "int8": ({"b_dtype": "int8"}, "next_scale next_zero_point"),
    "q4_0": (Q4_0, "next_scale swapped_nibbles dropped_block"),
    "int8 math": (
        {**Q4_0, **QUANTISED_A},
        "next_scale swapped_nibbles dropped_block next_a_scale coarse_a",
    ),
    "int8 math, int4": ({**INT4, **QUANTISED_A}, "next_columns_scale next_zero_point"),
    "bias": ({"bias": True, "alpha": 0.5}, "bias_by_row no_bias alpha_on_bias no_alpha"),
    "beta": ({"beta": 0.9}, "no_beta beta_of_one"),
    "gelu": (
        {"bias": True, "activation": "gelu"},
        "bias_by_row bias_after_activation no_activation dropped_block",
    ),
    "swiglu": ({"activation": "swiglu"}, "swapped_gate no_activation dropped_block"),
    "strides": ({"pad": 2}, "dense_a dense_b dense_c writes_padding reads_padding"),
    "groups": (
        {**GROUPED, "bias": True},
        "wrong_expert counts_only_hit_experts no_last_group first_groups_bias",
    ),
    "packed groups": ({**GROUPED, **Q4_0, "packed": True}, "wrong_expert no_last_group"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(gemmscope, config, provider, name):
    axes, faults = FAULTS[name]
    suite = config({"dtype": TYPES, "M": [1, 24], "N": 24, "K": 1024, **axes})
    rows = gemmscope.measure(
        suite, *ONCE, "--provider", provider("none", *faults.split()), code=3
    ).rows
    for row in rows:
        fault = row["provider"].split(":")[-1]
        # A single row has no stride to ignore.
        is_harmless = fault == "none" or (row["m"] == 1 and fault in ("dense_a", "dense_c"))
        assert row["status"] == ("ok" if is_harmless else "wrong"), (fault, row["reason"])


def test_one_dropped_block_of_a_long_row_fails_a_quantised_a(gemmscope, provider):
    """It is 1 in 512 of the terms, far less than quantising A costs."""
    args = ("--shape", "2x64x16384", "--b-dtype", "q4_0", "--act-quant", "int8", "--packed")
    row = gemmscope.measure(*args, "--provider", provider("dropped_block"), code=3).row
    assert row["reason"].startswith("exact check: C[")


def test_the_erf_form_is_not_gelu(gemmscope, provider):
    args = ("--shape", "16x16x64", "--activation", "gelu", "--provider", provider("erf_gelu"))
    assert gemmscope.measure(*args, code=3).row["status"] == "wrong"


def test_a_wrong_group_is_named(gemmscope, config, provider):
    suite = config({**GROUPED, "N": 8, "K": 8})
    row = gemmscope.measure(suite, "--provider", provider("no_last_group"), code=3).row
    assert "group 4, whose rows begin at 6: C[0,0] was never written" in row["reason"]


@pytest.mark.parametrize("epilogue", [("--beta", "1"), ("--activation", "gelu")])
def test_a_rare_fault_in_one_element_is_caught(gemmscope, provider, epilogue):
    args = ("--shape", "100x100x4", *epilogue, "--provider", provider("spoils_one_in_20"))
    assert "C[50,50] is" in gemmscope.measure(*args, "--prof-iter", 64, code=3).row["reason"]


@pytest.mark.parametrize("cache", ["cold", "weights"])
def test_a_provider_must_read_the_packed_copy_that_it_is_given(gemmscope, provider, cache):
    faults = {
        "none": None,
        "reads_unpacked_b": "check that it reads the packed B that it is given",
        "keeps_own_packed_b": "check that it reads the packed B that it is given",
        "writes_packed_b": "the provider changed its packed B",
        "packs_too_much": "the provider wrote outside its packed B",
    }
    # So small a B has all the copies that there may be, which take little memory.
    args = ("--shape", "2x4x8", "--packed", "--cache", cache, "--bias", "--beta", "2")
    rows = gemmscope.measure(*args, "--provider", provider(*faults), code=3).rows
    for row, reason in zip(rows, faults.values(), strict=True):
        assert reason in row["reason"] if reason else row["status"] == "ok"


def test_the_row_says_what_was_packed(gemmscope, provider, faulty):
    args = ("--shape", "4x8x16", "--packed", "--provider", f"{provider('none')},{faulty('none')}")
    packed, stored = gemmscope.measure(*args).rows
    assert (packed["packing"], packed["packed_bytes"]) == ("packed", 4 * 8 * 16 + 1)
    assert packed["pack_us"] > 0
    assert (stored["packing"], stored["packed_bytes"], stored["pack_us"]) == (
        "as stored",
        None,
        None,
    )
    table = gemmscope("run", *args, "--prof-iter", 1, "--cache=warm").out.split("\n\n")[1]
    assert table.count("(B as stored)") == 1


def test_any_provider_can_loop_over_the_groups(gemmscope, config, provider):
    suite = config(
        {
            **GROUPED,
            "N.K": [[6, 128]],
            "b_dtype": ["float32", "int4"],
            "bias": True,
            "packed": [False, True],
        }
    )
    rows = gemmscope.measure(suite, *ONCE, "--provider", provider("none", "no_groups")).rows
    assert_all_ok(rows)
    assert [(row["grouping"], row["groups_hit"]) for row in rows] == [
        ("grouped", 3),
        ("loop", 3),
    ] * 4
    table = gemmscope("run", suite, *ONCE, "--cache=warm", "--provider", provider("no_groups")).out
    assert table.count("(a loop over the groups)") == 4


BITS = {"int8": 8 + 24 / 128, "int4": 4 + 20 / 128, "fp8": 8, "mxfp4": 4.25, "nvfp4": 4.5}
BITS |= {"q8_0": 8.5, "q4_0": 4.5, "q4_k": 4.5, "q6_k": 6.5625}


def test_operations_and_bytes(gemmscope, config):
    m, n, k = 9, 64, 512
    a, b, c = 2 * m * k, 2 * n * k, 2 * m * n
    expected = [({"b_dtype": name}, a + n * k * bits / 8 + c) for name, bits in BITS.items()]
    expected += [
        ({"b_dtype": "int8", "group_size": "none"}, a + n * k + c),
        ({"b_dtype": "fp8", "scaling": "row"}, a + n * k + 4 * n + c),
        ({"pad": 64, "packed": True, "alpha": 2}, a + b + c),
        ({"beta": 1, "bias": True}, a + b + 2 * c + 2 * n),
        ({"activation": "swiglu"}, a + b + c / 2),
        ({**GROUPED, "bias": True}, a + 3 * (b + 2 * n) + c),
    ]
    suite = config(*[{"dtype": "bf16", "M": m, "N": n, "K": k, **axes} for axes, _ in expected])
    rows = gemmscope("roofline", suite, "--target", "h100-sxm", "--format", "jsonl").rows
    found = [2 * m * n * k / row["intensity"] for row in rows]
    assert found == pytest.approx([size for _, size in expected], abs=0.01)


def test_the_seed_draws_the_routing_and_is_part_of_the_case(gemmscope):
    args = ("--shape", "8x4x4", "--op=grouped-gemm", "--groups", 8, "--routing", "random,even")
    rows = gemmscope.measure(*args, "--seed", 7).rows
    assert [row["routing_seed"] for row in rows] == [7, None]


def test_a_configs_own_seed_is_kept(gemmscope, config):
    suite = config({"op": "grouped-gemm", "M.N.K": [8, 4, 4], "groups": 8, "routing-seed": [1, 2]})
    gemmscope("shapes", suite, "--output", "saved.json")
    assert [row["routing_seed"] for row in gemmscope.measure("saved.json", "--seed", 2).rows] == [
        1,
        2,
    ]


def test_a_beta_that_float32_cannot_hold_is_skipped(gemmscope):
    row = gemmscope.measure("--shape", "8x8x8", "--beta", "1e-40", code=4).row
    assert "outside float32's range" in row["reason"]


def test_what_could_overflow_is_skipped(gemmscope, provider):
    args = ("--shape", "8x8x64", "--alpha", "1e-40,1e37,3", "--provider", provider("none"))
    rows = gemmscope.measure(*args).rows
    assert [row["status"] for row in rows] == ["skipped", "skipped", "ok"]
    assert "too small for float32" in rows[0]["reason"] and "too large" in rows[1]["reason"]


@pytest.mark.parametrize(
    "flags,rule",
    [
        ("--b-dtype q4_k", "K is 64, but must be a multiple of 256"),
        ("--b-dtype int4", "K is 64, but must be a multiple of the group_size, 128"),
        ("--b-dtype int8 --group-size 48", "must be a multiple of the group_size, 48"),
        ("--b-dtype int4 --group-size 8", "must be a multiple of 16, or all of K"),
        ("--b-dtype int4 --group-size none", "cannot be none"),
        ("--b-dtype q4_0 --layout NN", "the layout must be NT or TT"),
        ("--b-dtype q4_0 --pad 8", "ldb must be a multiple of 32"),
        ("--b-dtype q4_0 --dtype int8", "need an A in bfloat16, float16 or float32"),
        ("--dtype q4_0", "with --b-dtype"),
        ("--b-dtype int4 --scaling row", "give --group-size channel"),
        ("--packed false", "--packed=false"),
        ("--op grouped-gemm --experts 8", "try --groups"),
        ("--activation swiglu", "N is 7, but under swiglu"),
        ("--alpha 0", "alpha must not be 0"),
        ("--alpha nan", "expected a number"),
        ("--dtype int8 --alpha 0.5", "must be whole numbers"),
        ("--dtype int8 --activation gelu", "gelu needs a C of floats"),
        ("--lda 63", "lda is 63, but must be at least 64"),
        ("--layout TN --lda 7", "lda is 7, but must be at least 8"),
        ("--ldc 6", "ldc is 6, but must be at least 7"),
        ("--pad 9223372036854775807", "ldc 9223372036854775807 is too large"),
        ("--groups 2", "groups is for op grouped-gemm"),
        ("--op grouped-gemm", "needs groups"),
        ("--op grouped-gemm --groups 2 --batch 2", "batch is for op gemm"),
        ("--op grouped-gemm --groups 2 --layout TN", "must be NN or NT"),
        ("--op grouped-gemm --groups 5000", "the limit is 2048 groups"),
        ("--op grouped-gemm --groups 2 --experts-per-token 3", "only 2 groups"),
        ("--op grouped-gemm --group-rows 3,4", "add up to 7, but must add up to M, which is 8"),
        ("--op grouped-gemm --group-rows 4,4 --groups 3", "lists 2 groups, but groups is 3"),
        ("--op grouped-gemm --group-rows 4,4 --routing even", "but not both"),
        ("--op grouped-gemm --group-rows 9,-1", "a whole number from 0"),
    ],
)
def test_a_bad_combination_is_refused_with_its_rule(gemmscope, flags, rule):
    assert rule in gemmscope("run", "--shape", "8x7x64", *flags.split(), code=2).err


def test_a_saved_config_and_a_resumed_csv_keep_every_axis(gemmscope, config, provider):
    suite = config(
        {**GROUPED, "N.K": [[6, 64]], **INT4, **QUANTISED_A, "packed": True, "ldb": 10},
        {
            "op": "grouped-gemm",
            "M.N.K": [[8, 6, 5]],
            "groups": 4,
            "routing": "skewed",
            "experts_per_token": 2,
        },
        {
            "M.N.K": [[2, 6, 5]],
            "alpha": 1 / 3,
            "beta": -1e-3,
            "bias": True,
            "activation": "silu",
            "pad": 1,
        },
    )
    cases = gemmscope("shapes", suite, "--output", "saved.json", "--format", "jsonl").rows
    assert gemmscope("shapes", "saved.json", "--format", "jsonl").rows == cases
    args = (suite, *ONCE, "--cache", "warm", "--provider", provider("none"))
    gemmscope("run", *args, "--output", "rows.csv")
    stored = (gemmscope.folder / "rows.csv").read_bytes()
    gemmscope("run", *args, "--resume", "rows.csv")
    assert (gemmscope.folder / "rows.csv").read_bytes() == stored


@pytest.mark.parametrize("flags", ["--b-dtype int4", "--activation gelu", "--alpha 0.5"])
def test_the_quick_sweep_leaves_out_int8_where_a_flag_rules_it_out(gemmscope, flags):
    args = ("--quick", "--target", "h100-sxm", "--format", "jsonl", *flags.split())
    assert {row["dtype"] for row in gemmscope("roofline", *args).rows} == set(TYPES)


def test_naming_the_scales_that_weights_have_anyway_makes_no_other_case(gemmscope):
    args = ("--shape", "1x8x64", "--b-dtype", "mxfp4", "--scaling", "none,block32")
    one, other = gemmscope("shapes", *args, "--format", "jsonl").rows
    assert one == other


def test_a_switch_can_be_turned_off_or_swept(gemmscope, tmp_path):
    (tmp_path / "list.csv").write_text("M,N,K,bias\n2,4,8,true\n")
    rows = gemmscope("shapes", "--packed", "list.csv", "--bias=false,true", "--format=jsonl").rows
    assert [(row["packed"], row["bias"], row["workload"]["name"]) for row in rows] == [
        (True, False, "list.csv, packed, no bias"),
        (True, True, "list.csv, packed, bias"),
    ]


def test_narrow_codes_are_graded_against_a_peak_of_their_own(gemmscope):
    """Without VNNI, their products can be summed in 16 bits, faster than those of two bytes."""
    args = ("--shape", "64x256x256", "--b-dtype", "q8_0,q4_0", "--act-quant", "int8", "--packed")
    if not cpu_has("avx2"):
        cannot_run_here("this CPU has no AVX2")
    result = gemmscope.measure(*args, "--threads", 1)
    wide, narrow = result.rows
    assert (wide["math"], narrow["math"]) == ("int8", "int8")
    assert "vpaddw" not in wide["peak_basis"]
    if "vpmadd" in wide["peak_basis"]:
        assert narrow["peak_basis"].endswith("vpmaddubsw, vpaddw")
    assert (
        result.err.count("'s MFU is against") == 1
        and "q4_0 act-quant int8 packed's MFU" in result.err
    )
