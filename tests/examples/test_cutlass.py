import re
import shutil
from enum import IntEnum

import pytest
from conftest import HERE, ROOT, SAMPLES, expected_map, foreign_needs, json_lines, maps_in, run

FOLDER = SAMPLES / "cutlass"
LIBRARY = FOLDER / "libcutlass-sample.so"
RECIPES = ROOT / "examples/cutlass"
SAMPLE = re.findall(r"sm\w+", (RECIPES / "kernels.mk").read_text().split("SAMPLE :=")[1])

# As provider.h numbers them.
Status = IntEnum("Status", "ok invalid unsupported no_memory device absent", start=0)
Type = IntEnum("Type", "fp64 fp32 tf32 bf16 fp16 int8 uint8 int32 e4m3 e5m2", start=0)
Sum = IntEnum("Sum", "rounded truncated short promoted", start=0)
Scaling = IntEnum("Scaling", "none tensor row", start=0)

AMPERE = {"STANDIN_CAPABILITY": "80", "STANDIN_SHARED_KIB": "163"}
ADA = {"STANDIN_CAPABILITY": "89", "STANDIN_SHARED_KIB": "99"}
FP8 = {"dtype": Type.e4m3, "out": Type.bf16, "layout": "NT", "scaling": Scaling.tensor}


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "drive_provider"
    flags = ("-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include")
    run("cc", *flags, HERE / "drive_provider.c", "-ldl", "-o", path)
    return path


@pytest.fixture(scope="module")
def recording(installed, recording_runtime, tmp_path_factory):
    """The sample, built from an installed copy. It borrows the kernels, which are slow to make."""
    out = tmp_path_factory.mktemp("cutlass")
    (work,) = FOLDER.glob("cutlass-*")
    skipped = shutil.ignore_patterns("package", "provider.*", "*.d")
    shutil.copytree(work, out / work.name, ignore=skipped)
    (out / work.name / "package").symlink_to(work / "package")
    options = (f"OUT={out}", f"LDFLAGS={recording_runtime}")
    run("make", "-C", installed / "cutlass", "sample", *options, env={"MAKEFLAGS": ""})
    return out / LIBRARY.name


@pytest.fixture
def drive(driver, recording):
    def records(shape, batch=1, layout="NN", dtype=Type.bf16, out=None, env=None, **rest):
        numbers = (dtype, out or dtype, rest.get("scaling", 0), rest.get("fast_accum", 0))
        command = (driver, recording, *shape, batch, layout, *map(int, numbers))
        return json_lines(run(*command, env=env).stdout)

    return records


def launches_in(records):
    """Each launch, with the work that it queued."""
    assert [record["is"] for record in records[:3]] == ["table", "open", "launch"], records
    launches = []
    for record in records[2:]:
        assert record["is"] != "error", record
        if record["is"] == "launch":
            launches.append({**record, "work": []})
        else:
            launches[-1]["work"].append(record)
    return launches


def names_in(records):
    return list(dict.fromkeys(launch["kernel"] for launch in launches_in(records)))


def test_every_kernel_uses_tensor_cores_without_spills(inspect):
    rows = inspect(LIBRARY)
    assert len(rows) == len(SAMPLE)
    for name in SAMPLE:
        (row,) = [row for row in rows if name in row["kernel"]]
        hopper = name.startswith("sm90")
        assert row["arch"] == ("sm_90a" if hopper else "sm_80")
        assert row["uses_matrix_unit"] is True
        assert row["matrix_family"] == (
            "QGMMA" if "e4m3" in name else "HGMMA" if hopper else "HMMA"
        )
        assert row["tma_count" if hopper else "async_copy_count"] > 0
        assert row["spill_store_bytes"] == row["local_stores"] == 0


def test_exports_one_symbol_and_needs_only_the_system():
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).stdout
    assert symbols.split() == ["gemmscope_provider"]
    assert foreign_needs(LIBRARY) == []


def test_loads_from_c_and_says_that_there_is_no_gpu(driver):
    table, error = json_lines(run(driver, LIBRARY, 8, 8, 8, 1, "NN", 3, 3, 0, 0).stdout)
    assert table == {"is": "table", "current": True, "kind": "cuda"}
    assert error["status"] == Status.absent and "needs a GPU" in error["text"]


def test_reports_the_pinned_version(drive):
    pinned = re.search(r"CUTLASS_VERSION = (\d+\.\d+\.\d+)", (RECIPES / "Makefile").read_text())
    assert drive((128, 128, 128))[1]["version"] == f"CUTLASS {pinned[1]}"


@pytest.mark.parametrize("env", [{}, AMPERE])
@pytest.mark.parametrize("size", [128, 1000, 4096])
def test_each_candidate_queues_the_kernel_that_it_names(drive, size, env):
    launches = launches_in(drive((size, size, size), env=env))
    names = {launch["kernel"].split(",")[0] for launch in launches}
    assert names == {name for name in SAMPLE if f"sm{80 if env else 90}_bf16_nn" in name}
    for launch in launches:
        (kernel,) = [work for work in launch["work"] if work["is"] == "kernel"]
        assert launch["kernel"].split(",")[0] in kernel["symbol"]
        assert not kernel["overlaps"]
        assert {w["stream"] for w in launch["work"] if w["is"] != "map"} == {launch["stream"]}
        assert (launch["math"], launch["accumulator"]) == (Type.bf16, Sum.truncated)


def test_the_first_candidate_suits_the_size(drive):
    assert "_64x64x64_" in names_in(drive((256, 256, 256), env=AMPERE))[0]
    assert "_128x256x64_" in names_in(drive((4096, 4096, 4096), env=AMPERE))[0]


def test_tile_orders_are_tried_only_past_one_wave(drive):
    assert not any("swizzle" in name for name in names_in(drive((1024, 1024, 1024))))
    assert any("swizzle 8" in name for name in names_in(drive((4096, 4096, 4096))))


def test_clusters_fill_the_gpu_in_one_wave(drive):
    launches = launches_in(drive((4096, 4096, 4096)))
    kernels = [launch["work"][-1] for launch in launches if "_2x1_" in launch["kernel"]]
    assert {(tuple(k["cluster"]), k["grid"][0] * k["grid"][1]) for k in kernels} == {
        ((2, 1, 1), 128)
    }


@pytest.mark.parametrize("case", [{}, FP8])
def test_tensor_maps_describe_each_launch_s_own_operands(drive, case):
    m, n, k, batch = 200, 328, 464, 3
    b_sides, width = ((n, k), 1) if case else ((k, n), 2)
    for launch in launches_in(drive((m, n, k), batch, **case)):
        assert maps_in(launch["work"]) == [
            expected_map(launch["a"], m, k, batch, width),
            expected_map(launch["b"], *b_sides, batch, width),
            expected_map(launch["c"], m, n, batch, 2),
        ]


def test_ampere_kernels_get_each_launch_s_own_operands(drive):
    m, n, k, batch = 200, 328, 464, 3
    env = {**AMPERE, "STANDIN_ARGUMENT_WORDS": "46"}
    for launch in launches_in(drive((m, n, k), batch, "TT", Type.fp16, env=env)):
        (kernel,) = launch["work"]
        words = kernel["argument"]
        assert (words[0], words[1] % 2**32) == (m + (n << 32), k)
        at = words.index(launch["a"])
        assert words[at : at + 7] == [*(launch[x] for x in "abcc"), m * k, k * n, m * n]
        assert kernel["grid"][2] == batch
        assert kernel["grid"][0] * kernel["grid"][1] * 64 * 64 >= m * n


def test_stream_k_clears_its_locks_inside_the_workspace_on_every_launch(drive):
    launches = launches_in(drive((1536, 1536, 8192), **FP8))
    split = [launch for launch in launches if launch["kernel"].endswith("streamk")]
    assert split
    for launch in split:
        (memset,) = [work for work in launch["work"] if work["is"] == "memset"]
        start = memset["address"] - launch["workspace"]
        assert 0 <= start < start + memset["bytes"] <= launches[0]["workspace_bytes"]


def test_fp8_declares_its_promoted_sums(drive):
    launches = launches_in(drive((512, 512, 512), **FP8))
    assert {(x["math"], x["accumulator"]) for x in launches} == {(Type.e4m3, Sum.promoted)}


def test_kernels_too_large_for_shared_memory_are_left_out(drive):
    assert names_in(drive((4096, 4096, 4096), env=ADA)) == ["sm80_bf16_nn_64x64x64_2x2_5stages"]


@pytest.mark.parametrize(
    "shape, case, words",
    [
        ((128, 128, 128), {"dtype": Type.fp32}, "built with only bfloat16 to bfloat16"),
        ((128, 128, 128), {"out": Type.fp32}, "built with only bfloat16 to bfloat16"),
        ((128, 128, 128), {**FP8, "fast_accum": True}, "float8_e4m3fn to bfloat16"),
        ((128, 128, 128), {**FP8, "scaling": Scaling.row}, "no row or block scales"),
        ((128, 128, 128), {**FP8, "layout": "NN"}, "in layout NT"),
        ((128, 128, 100), {}, "K to be a multiple of 8"),
        ((128, 100, 128), {}, "N to be a multiple of 8"),
        ((128, 128, 136), FP8, "K to be a multiple of 16"),
        ((100, 128, 128), {"layout": "TT", "dtype": Type.fp16, "env": AMPERE}, "M to be"),
        ((2**31, 8, 8), {}, "sizes up to 2^30"),
        ((8, 8, 8), {"batch": 65536, "env": AMPERE}, "65,535 batch items"),
        ((128, 128, 128), {"env": {"STANDIN_CAPABILITY": "100"}}, "8.x, 9.0, not 10.0"),
        ((128, 128, 128), {"env": {**ADA, "STANDIN_SHARED_KIB": "48"}}, "shared memory"),
    ],
)
def test_refusals_name_the_rule(drive, shape, case, words):
    _, _, error = drive(shape, **case)
    assert error["status"] == Status.unsupported and words in error["text"]


def test_a_refused_tensor_map_launches_nothing(drive):
    records = drive((128, 128, 128), env={"STANDIN_REFUSE_MAPS": "1"})
    assert [record["is"] for record in records] == ["table", "open", "launch", "error"]
    assert records[-1]["status"] == Status.device


def test_the_whole_list_covers_every_layout_in_16_bits():
    names = run("make", "-sC", RECIPES, "list", env={"MAKEFLAGS": ""}).stdout.split()
    assert set(SAMPLE) < set(names)
    for arch in ("sm80", "sm90"):
        for kind in (f"{t}_{x}" for t in ("bf16", "fp16") for x in ("nn", "nt", "tn", "tt")):
            assert sum(name.startswith(f"{arch}_{kind}_") for name in names) >= 5


def test_a_pattern_that_matches_nothing_is_an_error():
    assert "no kernel matches sm70_%" in run("make", "-C", RECIPES, "ONLY=sm70_%", code=2).stderr
