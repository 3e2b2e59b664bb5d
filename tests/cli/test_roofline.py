"""`roofline`, and the table of devices behind it."""

import csv
import json

import pytest
from conftest import shared_data


@pytest.fixture
def predict(gemmscope):
    def run(target, shape, *args, dtype="bf16", **options):
        case = ("--shape", shape, "--dtype", dtype)
        return gemmscope("roofline", "--target", target, *case, "--format=jsonl", *args, **options)

    return run


def test_ridges(predict):
    rows = predict("a100-sxm-80gb,h100-sxm,tpu-v5e,tpu-v5p,tpu-v6e", "128x8192x8192").rows
    assert [int(row["ridge"]) for row in rows] == [153, 295, 240, 166, 560]
    assert {row["kind"] for row in rows} == {"prediction"}
    assert not any("time_us" in row for row in rows)


def test_a_share_has_its_intensity_even_with_no_peak(predict):
    sharded = ("8192x8192x8192", "--shard=k", "--shards=2")
    skipped, predicted = predict("t4,h100-sxm", *sharded).rows
    assert skipped["status"] == "skipped" and skipped["intensity"] == predicted["intensity"] == 2048


def test_floors_and_the_m_that_turns_the_bound(predict):
    small, large = predict("h100-sxm", "128x8192x8192,8192x8192x8192").rows
    moved = 2 * (2 * 128 * 8192 + 8192**2)
    assert (small["bound"], large["bound"]) == ("memory", "compute")
    assert small["intensity"] == pytest.approx(2 * 128 * 8192**2 / moved)
    assert small["floor_us"] == pytest.approx(moved / 3352e3)
    assert large["floor_us"] == pytest.approx(2 * 8192**3 / 989.4e6)
    m = small["compute_bound_from_m"]
    around = predict("h100-sxm", f"{m - 1}x8192x8192,{m}x8192x8192").rows
    assert [row["bound"] for row in around] == ["memory", "compute"]
    assert predict("tpu-v6e", "64x512x512").row["compute_bound_from_m"] is None


def test_padding_is_of_k_and_n_and_waves_are_of_tiles(predict):
    v5e, v6e = predict("tpu-v5e,tpu-v6e", "7x128x384").rows
    assert v5e["padding_loss_percent"] == 0
    assert v6e["padding_loss_percent"] == pytest.approx(100 * (1 - 0.5 * 0.75))
    full, over = predict("h100-sxm", f"{132 * 128}x256x64,{133 * 128}x256x64").rows
    assert full["wave_loss_percent"] == 0
    assert over["wave_loss_percent"] == pytest.approx(100 * (1 - 133 / 264))


GROUPED = ("--op", "grouped-gemm")


def test_quantised_weights_take_the_peak_of_the_type_that_is_multiplied(predict):
    flags = ("--b-dtype", "int4,mxfp4,fp8", "--act-quant", "none,int8")
    rows = predict("h100-sxm", "1x4096x4096", *flags).rows
    assert [r["math"] for r in rows] == ["bfloat16", "int8"] * 2 + ["bfloat16"] * 2
    assert [r["peak_tflops"] for r in rows[:2]] == [989.4, 1978.9]
    moved = 4096**2 * (4 + 20 / 128) / 8 + 2 * 2 * 4096
    assert rows[0]["floor_us"] == pytest.approx(moved / 3352e3)
    # One has no int8 peak, and the other's is under that of its 16-bit floats.
    others = predict("v100-sxm,b300", "1x4096x4096", *flags, dtype="f16").rows
    assert {r["math"] for r in others} == {"float16"}


def test_bytes_have_the_epilogue_and_only_the_groups_that_are_hit(predict):
    def moved(*flags):
        return predict("h100-sxm", "8x512x256", *flags).row["floor_us"] * 3352e3

    a, b, c, bias = 2 * 8 * 256, 2 * 256 * 512, 2 * 8 * 512, 2 * 512
    assert moved("--bias", "--beta", 1, "--pad", 64) == pytest.approx(a + b + 2 * c + bias)
    assert moved("--activation", "swiglu") == pytest.approx(a + b + c / 2)
    assert moved(*GROUPED, "--group-rows=5,0,3", "--bias") == pytest.approx(a + 2 * (b + bias) + c)


def test_no_tile_has_rows_of_two_groups(predict):
    row = predict("h100-sxm", "131x256x64", *GROUPED, "--group-rows", "129,0,1,1").row
    assert (row["tile"], row["waves"]) == ("128x256", pytest.approx(4 / 132))
    assert row["padding_loss_percent"] == pytest.approx(100 * (1 - 131 / 512))


def test_the_m_that_turns_a_grouped_bound_is_right_or_unknown(predict, gemmscope):
    for routing in ("random", "even", "skewed"):
        flags = (*GROUPED, "--groups", 64, "--routing", routing)
        m = predict("h100-sxm", "8x4096x4096", *flags).row["compute_bound_from_m"]
        around = predict("h100-sxm", f"{m - 1}x4096x4096,{m}x4096x4096", *flags).rows
        assert [row["bound"] for row in around] == ["memory", "compute"]
    # This ridge is reached while many groups still have no rows.
    flags = (*GROUPED, "--groups", 1024, "--b-dtype", "int4")
    early = predict("a100-sxm-80gb", "8x4096x4096", *flags, dtype="f32").row
    assert early["status"] == "ok" and early["compute_bound_from_m"] is None
    listed = ("roofline", "--target=h100-sxm", "--shape=8x4096x4096", *GROUPED, "--group-rows=5,3")
    assert "never" not in gemmscope(*listed).out
    assert gemmscope(*listed, "--format=jsonl").row["compute_bound_from_m"] is None


@pytest.mark.parametrize(
    "flags, axis, share",
    [
        (("--activation", "swiglu"), "n", "24x130x1280"),
        (("--b-dtype", "q4_k"), "k", "24x516x512"),
        (("--b-dtype", "int4"), "k", "24x516x384"),
        (("--b-dtype", "int4", "--group-size", "channel"), "k", "24x516x320"),
        ((*GROUPED, "--groups", 64, "--experts-per-token", 4), "m", "8x516x1280"),
        ((*GROUPED, "--group-rows", "20,0,4"), "n", "24x129x1280"),
    ],
)
def test_a_shard_is_a_case_that_could_run(predict, flags, axis, share):
    sharded = predict("h100-sxm", "24x516x1280", *flags, "--shard", axis, "--shards", 4).row
    assert sharded["floor_us"] == predict("h100-sxm", share, *flags).row["floor_us"]


def test_partial_sums_are_reduced_before_the_activation(predict):
    plain, gated = predict(
        "h100-sxm", "64x512x512", "--activation=none,swiglu", "--shard=k", "--shards=2"
    ).rows
    assert gated["collective_bytes"] == plain["collective_bytes"] == 2 * 64 * 512
    assert gated["floor_us"] == plain["floor_us"]


@pytest.mark.parametrize(
    "flags, reason",
    [
        (("--b-dtype=q4_k", "--shard=k"), "shards of whole groups or blocks"),
        ((*GROUPED, "--group-rows=5,3"), "group_rows fixes M"),
        ((*GROUPED, "--groups=8", "--experts-per-token=4"), "shards of whole tokens"),
    ],
)
def test_what_cannot_be_split_is_skipped(predict, flags, reason):
    row = predict("h100-sxm", "8x64x512", *flags, "--shards", 4, code=4).row
    assert reason in row["reason"] and row["floor_us"] is None


def test_the_published_best_is_for_plain_products(gemmscope, tmp_path):
    changes = [
        {"packed": True},
        {"bias": True},
        {"pad": 8},
        {"op": "grouped-gemm", "groups": 2},
        {},
    ]
    cases = [{"M.N.K": [64, 64, 64], "dtype": "bf16", **change} for change in changes]
    (tmp_path / "c.json").write_text(json.dumps({"cases": cases}))
    command = ("roofline", "c.json", "--target", "h100-sxm")
    rows = gemmscope(*command, "--format", "jsonl").rows
    assert [row["published_best_tflops"] for row in rows] == [None] * 4 + [855]
    assert gemmscope(*command).out.count("published best 855") == 1


def test_a_chiplet_is_half_a_chip_and_says_so(gemmscope, predict):
    half, whole = predict("tpu-v7,tpu-v7-chip", "8192x8192x8192").rows
    assert (half["peak_tflops"], whole["peak_tflops"]) == (1153.5, 2307)
    assert (half["peak_basis"], whole["peak_basis"]) == ("1/2 of a chip", None)
    assert "1/2 of a chip: predicted, not measured" in gemmscope("roofline", "--target=tpu-v7").out
    assert "disputed" in predict("tpu-v7", "8x8x8", dtype="int8").row["peak_source"]


def test_float32_on_a_tpu_is_passes_of_bfloat16(predict):
    row = predict("tpu-v6e", "8x8x8", "--precision", "highest", dtype="float32").row
    assert (row["math"], row["peak_tflops"]) == ("bfloat16", 918 / 6)
    assert predict("a100-sxm-80gb", "8x8x8", dtype="fp8", code=4).row["status"] == "skipped"


def test_a_published_best_is_of_the_same_arithmetic(predict):
    rows = predict("h100-sxm", "8x8x8", "--b-dtype", "fp8,bf16", dtype="fp8").rows
    assert [row["published_best_tflops"] for row in rows] == [1402.6, None]


def test_an_override_is_labelled_and_changes_no_other_type(predict, tmp_path):
    (tmp_path / "t.csv").write_text("name,bf16,peak_gbps\ntpu-v6e,800,1000\n")
    row = predict("tpu-v6e", "8x8x8", "--device-table", "t.csv", dtype="fp8").row
    assert (row["math"], row["peak_basis"]) == ("bfloat16", "the user's bandwidth")


def test_names(predict):
    for name in ["NVIDIA H100 80GB HBM3", "H100-SXM", "h100 sxm5"]:
        assert predict(name, "8x8x8").row["target"] == "h100-sxm"
    for name, target in ("h100", "h100-sxm"), ("H200", "h200-sxm"), ("h100 80gb", "h100-sxm"):
        result = predict(name, "8x8x8")
        assert result.row["target"] == target and f"{target}, the SXM part" in result.err
    assert "tpu-v7, 1/2 of a chip" in predict("v7", "8x8x8").err
    assert predict("h100-sxm", "8x8x8").err == ""
    # Two of its parts are SXM parts.
    assert "a100-sxm-40gb" in predict("a100", "8x8x8", code=2).err
    assert "devices --known" in predict("h1000", "8x8x8", code=2).err


@pytest.mark.parametrize("network", ["400Gb/s", "50GB/s", "0.4Tbps"])
def test_the_step_out_of_the_domain(predict, network):
    flags = ("--shard", "k", "--shards", "8,9", "--network", network)
    inside, outside = predict("h100-sxm", "4096x4096x9216", *flags).rows
    c_bytes = 2 * 4096**2
    assert inside["collective"] == "all-reduce"
    assert inside["collective_us"] == pytest.approx(2 * c_bytes * 7 / 8 / 450e3)
    assert outside["fabric"] == "network"
    assert outside["collective_us"] == pytest.approx(2 * c_bytes * 8 / 9 / 50e3)
    assert inside["floor_us"] == pytest.approx(2 * 4096**2 * 1152 / 989.4e6)


def test_a_table_shows_the_step_unasked(gemmscope, predict):
    out = gemmscope("roofline", "--target=h100-sxm", "--shape=4096x64x64", "--shards=4,16").out
    shards = [line.split()[3] for line in out.splitlines() if line.startswith("float32")]
    assert shards == ["4", "8", "9", "16"]
    rows = predict("gb200,tpu-v7-chip", "4096x64x64", "--shards", "2").rows
    assert [(row["domain_devices"], row["collective"]) for row in rows] == [
        (72, "all-gather"),
        (9216, "all-gather"),
    ]


@pytest.mark.parametrize("rate", ["400", "50gb/s", "0GB/s", "nanGB/s"])
def test_an_unclear_rate_is_refused(predict, rate):
    assert "400Gb/s" in predict("t4", "8x8x8", "--shards=2", "--network", rate, code=2).err


@pytest.mark.parametrize(
    "name, text",
    [
        ("t.csv", "name,bf16,peak_gbps\nMine,100.5,500\nh100-sxm,800,\n"),
        ("t.csv", "\ufeffOurs;;\r\nName;BF16;Peak GBps\r\nMine;100,5;500\r\n;;\r\nh100-sxm;800;"),
        (
            "t.json",
            '[{"name":"Mine","bfloat16":100.5,"peak_gbps":500},{"name":"h100-sxm","bf16":800}]',
        ),
    ],
)
def test_a_users_table_adds_and_overrides(predict, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    mine, h100 = predict("mine,h100-sxm", "8x8x8", "--device-table", name).rows
    assert (mine["ridge"], mine["peak_source"]) == (pytest.approx(201), "user")
    assert (h100["peak_tflops"], h100["peak_gbps"], h100["peak_source"]) == (800, 3352, "user")


@pytest.mark.parametrize(
    "text, message",
    [
        ("name,bf16\nMine,-1\n", "line 2"),
        ("name,bf16\nMine,1\nmine,2\n", "twice"),
        ("name,short_name\nMine,t4\n", "already a name"),
        ("name,short_name\nt4,mine\n", "stays t4"),
    ],
)
def test_a_bad_table_names_its_fault(predict, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    assert message in predict("mine", "8x8x8", "--device-table", "t.csv", code=2).err


def test_a_run_is_graded_against_the_users_peak(gemmscope, tmp_path):
    name = gemmscope.measure("--shape", "8x8x8").row["device"]
    (tmp_path / "t.json").write_text(json.dumps({"name": name, "float32": 500, "peak_gbps": 9e3}))
    row = gemmscope.measure("--shape", "8x8x8", "--device-table", "t.json", "--cache", "cold").row
    assert (row["peak_tflops"], row["peak_gbps"], row["peak_source"]) == (500, 9e3, "user")
    (tmp_path / "t.json").write_text('{"name": "Other", "float32": 500}')
    assert name in gemmscope.measure("--shape", "8x8x8", "--device-table", "t.json").err


def test_the_printed_table_reads_back(gemmscope, tmp_path):
    listing = ("devices", "--known", "--format", "csv")
    (tmp_path / "t.csv").write_text(before := gemmscope(*listing).out)
    again = gemmscope(*listing, "--device-table", "t.csv")
    assert (again.out, again.err) == (before, "")


def test_the_table_has_every_device_of_the_reference(gemmscope):
    folder = shared_data("hardware")
    known = gemmscope("devices", "--known", "--format", "jsonl").rows
    with open(folder / "devices.csv", newline="") as file:
        reference = list(csv.DictReader(file))
    columns = {"bf16": "bfloat16", "fp16": "float16", "int8": "int8", "mem_gbps": "peak_gbps"}
    columns |= {"link_gbps_bidir_per_chip": "link_gbps", "domain_chips": "domain_chips"}
    # Rows that no driver names are whole chips, which are told apart by their peak.
    for theirs in reference:
        names = set(theirs["driver_names"].split("|"))
        (ours,) = [
            one
            for one in known
            if names <= set((one["driver_names"] or "").split("|"))
            and (one["driver_names"] or one["bfloat16"] == float(theirs["bf16"]))
        ]
        assert ours["source"]
        for their_key, our_key in columns.items():
            if theirs[their_key]:
                assert ours[our_key] == float(theirs[their_key]), (ours["name"], our_key)
    with open(folder / "published.csv", newline="") as file:
        published = {float(row["tflops"]) for row in csv.DictReader(file)}
    assert {best["tflops"] for one in known for best in one["published_best"].values()} <= published


@pytest.mark.parametrize(
    "a, b, flags, a_bytes, b_bytes",
    [
        ("bf16", "mxfp4", (), 2, 1 / 2 + 1 / 32),
        ("bf16", "nvfp4", (), 2, 1 / 2 + 1 / 16),
        ("fp8", "mxfp4", (), 1, 1 / 2 + 1 / 32),
        ("bf16", "fp8", ("--scaling", "row"), 2, 1 + 4 / 4096),
        ("mxfp8", "bf16", (), 1 + 1 / 32, 2),
    ],
)
def test_each_operand_has_the_scales_of_its_own_type(predict, a, b, flags, a_bytes, b_bytes):
    row = predict("b200", "16x2048x4096", "--b-dtype", b, *flags, dtype=a).row
    moved = 16 * 4096 * a_bytes + 2048 * 4096 * b_bytes + 16 * 2048 * 2
    assert row["floor_us"] == pytest.approx(moved / row["peak_gbps"] / 1000)


def test_run_and_roofline_count_the_same_bytes(gemmscope, predict):
    measured = gemmscope.measure("--shape", "4x64x256", "--dtype", "mxfp4").row
    moved = (4 + 64) * 256 * (1 / 2 + 1 / 32) + 4 * 64 * 2
    assert measured["bandwidth_gbps"] * measured["time_us"] * 1000 == pytest.approx(moved, rel=1e-4)
    intensity = predict("b200", "4x64x256", dtype="mxfp4").row["intensity"]
    assert intensity == pytest.approx(2 * 4 * 64 * 256 / moved)
