"""The PJRT back end on OpenXLA's real CPU plugin."""

import shutil

import pytest

CASE = ("--shape", "32x48x64")


@pytest.fixture
def xla(gemmscope, cpu_plugin):
    def measure(*args, **options):
        return gemmscope.measure("--pjrt-plugin", cpu_plugin, *args, **options)

    return measure


def test_a_kind_that_is_not_in_the_table_runs_with_no_peak(xla):
    row = xla(*CASE).row
    assert (row["device"], row["device_id"], row["provider"]) == ("cpu", "pjrt:0", "xla")
    assert (row["mfu_percent"], row["peak_tflops"], row["tpu_gen"]) == (None, None, None)
    assert (row["math"], row["math_bits"]) == ("float32", 24)
    assert row["versions"]["driver"].startswith("PJRT 0.81")


def test_a_plugin_is_found_by_name_in_a_python_package(gemmscope, cpu_plugin, tmp_path):
    packages = tmp_path / "env/lib/python3.12/site-packages"
    packages.mkdir(parents=True)
    (tmp_path / "env/bin").mkdir()
    (packages / "xla_plugins").symlink_to(cpu_plugin.parents[1])
    args = (*CASE, "--pjrt-plugin", cpu_plugin.name)
    row = gemmscope.measure(*args, env={"GEMMSCOPE_PYTHON": tmp_path / "env/bin/python"}).row
    assert (row["provider"], row["status"]) == ("xla", "ok")
    assert "No such file" in gemmscope.measure(*args, code=4).err


def test_a_plugin_with_no_profiler_offers_only_the_host_timer(xla):
    assert xla(*CASE).row["timer"] == "host"
    assert "use --timer host" in xla(*CASE, "--timer", "trace", code=2).err


@pytest.mark.unsanitized
def test_float8_in_every_layout_and_output(xla, config):
    cases = {"dtype": ["fp8", "e5m2"], "M.N.K.batch": [[33, 17, 300, 1], [5, 6, 7, 2]]}
    rows = xla(
        config(
            {**cases, "layout": ["NN", "NT", "TN", "TT"]},
            {**cases, "out_dtype": ["float32", "float16"], "scaling": ["tensor", "none"]},
        )
    ).rows
    assert [row["status"] for row in rows] == ["ok"] * 32


def test_what_has_no_program_is_skipped(xla, config):
    shape = {"M.N.K": [8, 8, 8]}
    cases = [{"dtype": ["tf32", "mxfp8", "uint8"]}, {"dtype": "fp8", "scaling": "row"}]
    rows = xla(config(*[{**case, **shape} for case in cases]), code=4).rows
    assert [row["status"] for row in rows] == ["skipped"] * 4


def test_the_plugin_is_kept_from_remembering_b(xla):
    rows = xla("--shape", "128x512x512,512x512x512,32x4096x4096").rows
    assert {row["settings"]["compile_overrides"] for row in rows} == {"--xla_cpu_use_xnnpack=false"}


def test_a_cold_cache_rotates_buffers(xla):
    row = xla("--shape", "512x512x512", "--cache", "cold").row
    assert (row["cache"], row["status"]) == ("cold", "ok")
    assert row["rotated_bytes"] >= 512 << 20


def test_options_reach_the_client_and_any_device_can_run(xla):
    option = ("--pjrt-option", "cpu_device_count=6")
    row = xla(*CASE, "--device", "pjrt:5", *option).row
    assert (row["device_id"], row["settings"]["pjrt_options"]) == ("pjrt:5", "cpu_device_count=6")
    assert "the plugin has 4 devices" in xla(*CASE, "--device", "pjrt:5", code=4).err


@pytest.mark.slow
@pytest.mark.parametrize(
    "axis", ["n", *(pytest.param(a, marks=pytest.mark.unsanitized) for a in "mk")]
)
def test_a_product_split_four_ways(xla, config, axis):
    name = config(
        {
            "dtype": ["float32", "bfloat16", "int8", "fp8"],
            "layout.batch": [["NN", 1], ["NT", 2], ["TN", 1], ["TT", 3]],
            "M.N.K": [[16, 40, 600]],
        },
        {"M.N.K": [[7, 7, 7]]},
    )
    *rows, odd = xla(name, "--shard", axis, "--shards", 4).rows
    assert [row["status"] for row in rows] == ["ok"] * 16
    for row in rows:
        assert (row["settings"]["shards"], row["settings"]["shard"]) == (4, axis)
        assert row["tflops_per_device"] == pytest.approx(row["tflops"] / 4)
        assert row["one_device_us"] > 0 and row["shard_speedup"] > 0
    assert odd["reason"] == f"{axis} = 7 does not divide into 4 shards"


def test_top_k_softmax(xla, config):
    case = {"op": "topk-softmax", "tokens.experts.topk": [[1, 1, 1], [33, 130, 8]]}
    name = config(
        {**case, "dtype": ["float32", "bf16", "f16"], "renormalize": [False, True]},
        {**case, "dtype": "int8"},
    )
    rows = xla(name).rows
    assert [row["status"] for row in rows] == ["ok"] * 12 + ["skipped"] * 2
    assert all(row["math"] == "float32" and row["launch_floor_us"] > 0 for row in rows[:12])
    sharded = xla("--op", "topk-softmax", "--tokens", 4, "--shard", "m", "--shards", 2, code=4)
    assert sharded.row["reason"] == "only a GEMM can be sharded"


def test_top_k_does_not_sort_whole_rows(xla, tmp_path):
    xla("--op", "topk-softmax", "--tokens", 64, "--dump", "saved")
    (optimised,) = tmp_path.glob("saved/top8_float32_64x128.xla/*after_optimizations.txt")
    assert "TopK" in optimised.read_text() and " sort(" not in optimised.read_text()


def test_dump_saves_a_program_that_is_really_partitioned(xla, tmp_path):
    xla(*CASE, "--shard", "k", "--shards", 4, "--dump", "saved")
    name = tmp_path / "saved/float32_32x48x64_NN_k4"
    assert "!!MARKER!!" in name.with_suffix(".mlir").read_text()
    assert name.with_suffix(".hlo.pb").stat().st_size > 0
    (optimised,) = name.with_suffix(".xla").glob("*after_optimizations.txt")
    assert "f32[32,16]" in optimised.read_text() and "all-reduce" in optimised.read_text()
    assert "cannot write" in xla(*CASE, "--dump", "no/such/folder", code=2).err


@pytest.fixture
def programs(xla, tmp_path):
    xla("--shape", "16x16x16,8x8x24", "--layout", "nn,nt", "--dump", "programs")
    return tmp_path / "programs"


def test_a_folder_of_a_users_programs(xla, programs):
    rows = xla(
        *("--shape", "16x16x16,8x8x24,9x9x9", "--layout", "nt,nn"),
        *("--provider", "stablehlo:programs"),
    ).rows
    assert [row["status"] for row in rows] == ["ok"] * 4 + ["skipped"] * 2
    assert rows[0]["kernel"] == "float32_16x16x16_NT.mlir"
    assert "no program is tensor<9x9xf32>, tensor<9x9xf32> -> tensor<9x9xf32>" in rows[4]["reason"]


def test_a_users_program_is_verified(xla, programs):
    text = (programs / "float32_16x16x16_NN.mlir").read_text()
    mine = programs.parent / "mine.mlir"
    args = ("--shape", "16x16x16", "--provider", "xla,stablehlo:mine.mlir")
    mine.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert xla(*args).rows[1]["baseline"] == "xla"
    mine.write_text(text.replace("%a, %b,", "%b, %a,"))
    assert [row["status"] for row in xla(*args, code=3).rows] == ["ok", "wrong"]
    mine.write_text(text.replace("dot_general %", "dot_generally %"))
    assert [row["status"] for row in xla(*args, code=4).rows] == ["ok", "failed"]


def test_two_programs_for_one_case_are_not_guessed_between(xla, programs):
    shutil.copy(programs / "float32_16x16x16_NN.mlir", programs / "other.mlir")
    row = xla("--shape", "16x16x16", "--provider", "stablehlo:programs", code=4).row
    assert "other.mlir fit this case" in row["reason"]


def test_what_is_no_program(xla, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.mlir").write_text("HloModule m")
    (tmp_path / "bytecode.mlir").write_bytes(b"ML\xefR\x00")
    for path, message in [
        ("none.mlir", "No such file"),
        ("empty", "holds no .mlir file"),
        ("text.mlir", "with a function @main"),
        ("bytecode.mlir", "binary"),
    ]:
        assert message in xla(*CASE, "--provider", f"stablehlo:{path}", code=2).err


def test_what_is_no_plugin(gemmscope):
    assert "--pjrt-plugin" in gemmscope("--device", "pjrt:0", code=4).err
    assert "GetPjrtApi" in gemmscope("--pjrt-plugin", "libm.so.6", code=4).err
