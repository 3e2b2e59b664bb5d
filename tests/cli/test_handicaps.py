"""Variables that would spoil a peer's figure, and peers that do not run at their best."""

import platform
import re

import pytest
from conftest import BRIEF, lacks_peer, read_rows
from invented import row, save
from suites import UNAVOIDABLE

CASE = ("--shape", "8x12x16", "--dtype", "float32")
HELD = "Haswell kernels, by OPENBLAS_CORETYPE"
OLD = "generic kernels, older than the CPU"
NAME = f"openblas@lib ({HELD})"
# The machine may set these for its own reasons. Empty, they have no effect.
NEUTRAL = {"OPENBLAS_CORETYPE": "", "OPENBLAS_L2_SIZE": "", "OPENBLAS_BLOCK_FACTOR": ""}
HASWELL = {**NEUTRAL, "OPENBLAS_CORETYPE": "Haswell"}

SPOILING = [
    *("OMP_WAIT_POLICY", "OMP_WAIT_POLICY_ALL", "GOMP_SPINCOUNT"),
    *("KMP_BLOCKTIME", "KMP_LIBRARY", "KMP_USE_YIELD"),
    *("KMP_FORKJOIN_BARRIER_PATTERN", "KMP_AFFINITY", "OMP_THREAD_LIMIT"),
    *("OMP_TOOL_LIBRARIES", "OPENBLAS_THREAD_TIMEOUT", "BLIS_JC_NT"),
    *("MKL_THREADING_LAYER", "MKL_DISABLE_FAST_MM", "MKL_NUM_STRIPES"),
    "ONEDNN_DEFAULT_FPMATH_MODE",
]
LOGS = [
    *("MKL_VERBOSE", "MKL_VERBOSE_OUTPUT_FILE", "ONEDNN_VERBOSE"),
    *("DNNL_VERBOSE", "OPENBLAS_VERBOSE", "AOCL_VERBOSE"),
    *("CUBLASLT_LOG_LEVEL", "CUBLASLT_LOG_FILE", "CUBLAS_LOGINFO_DBG"),
]


@pytest.fixture(autouse=True)
def lib(openblas_in):
    return openblas_in("lib")


@pytest.fixture
def seen(gemmscope, tmp_path):
    """Gives those of the variables that reach a library unchanged."""

    def run(env, *args):
        given = {**env, "SCRIPTED_ENVIRONMENT": "seen"}
        gemmscope("run", *CASE, "--provider", "openblas@lib", *args, env=given)
        entries = (tmp_path / "seen").read_text().split("\0")
        return [name for name, value in env.items() if f"{name}={value}" in entries]

    return run


def test_a_library_never_sees_a_variable_that_spoils_timing(seen):
    kept = ["OPENBLAS_CORETYPE", "OMP_STACKSIZE", "KMP_DUPLICATE_LIB_OK", "MKL_CBWR", "MY_OMP_TILE"]
    assert seen(dict.fromkeys(SPOILING + LOGS + kept, "2"), *BRIEF) == kept


def test_logs_are_written_when_nothing_is_timed(seen):
    assert seen(dict.fromkeys(SPOILING + LOGS, "2"), "--single-launch") == LOGS


def test_logs_that_cost_nothing_stay(seen):
    env = {"AOCL_VERBOSE": "0", "CUBLASLT_LOG_MASK": "1", "CUBLASLT_LOG_FILE": "errors.log"}
    assert seen(env, *BRIEF) == list(env)
    assert seen({**env, "CUBLASLT_LOG_LEVEL": "2"}, *BRIEF) == ["AOCL_VERBOSE"]


@pytest.mark.parametrize("provider", ["openblas@lib", "cblas:lib/libopenblas.so.0"])
@pytest.mark.parametrize(
    "env,handicap",
    [
        ({}, None),
        (HASWELL, HELD),
        ({"OPENBLAS_CORETYPE": "Newest"}, None),
        ({"SCRIPTED_CORE": "generic"}, OLD),
        ({"SCRIPTED_CORE": "generic", "OPENBLAS_CORETYPE": "generic"}, OLD),
        ({"OPENBLAS_L2_SIZE": "512"}, "with OPENBLAS_L2_SIZE=512"),
        ({**HASWELL, "OPENBLAS_L2_SIZE": "512"}, HELD),
        ({"BLIS_ARCH_TYPE": "generic"}, None),
    ],
)
def test_a_handicap_is_found(gemmscope, provider, env, handicap):
    args = ("--provider", provider, *CASE, "--single-launch", "--format", "jsonl")
    found = gemmscope("run", *args, env={**NEUTRAL, **env}).row
    assert (found["provider"], found["handicap"]) == (provider, handicap)


def test_a_run_names_the_handicap_beside_every_figure(gemmscope, tmp_path):
    args = ("run", *CASE, *BRIEF, "--provider")
    out = gemmscope(*args, "openblas@lib,native", "--output", "rows.csv", env=HASWELL).out
    assert out.count("openblas") == out.count(NAME) == 3  # Its line, the summary and the winner.
    assert f" as fast as {NAME}" in out or f"{NAME} is " in out
    held, native = read_rows(tmp_path / "rows.csv")
    assert (held["handicap"], native["handicap"]) == (HELD, "")
    assert (native["baseline"], native["baseline_handicap"]) == ("openblas@lib", HELD)
    assert f"{NAME}, host timer" in gemmscope(*args, "openblas@lib", env=HASWELL).out


def test_other_commands_name_it(gemmscope):
    held = ("--device", "cpu", "--provider", "openblas@lib")
    assert NAME in gemmscope("devices", *held, env=HASWELL).out
    soak = ("soak", *held, *CASE, "--duration", "0.1", "--cache", "warm", "--output", "soak.jsonl")
    assert NAME in gemmscope(*soak, env=HASWELL, code=None).out
    assert NAME in gemmscope("fleet", "soak.jsonl", "--format=jsonl", code=None).row["method"]


def test_a_fleet_holds_a_handicapped_device_against_the_rest(judge):
    rows = [row(2000, host="a", handicap=OLD), *(row(host=host) for host in "bcd")]
    verdicts = judge(*rows, code=1)
    assert verdicts.suspects == {("a", "cuda:0"): "slow"}
    assert OLD not in verdicts["b"]["method"]


def test_a_fleet_names_a_provider_whole(judge):
    name = "mkl@/opt/a,b"
    rows = [row(2000, host="a", provider=name), *(row(host=host, provider=name) for host in "bcd")]
    assert f"({name})" in judge(*rows, code=1)["a"]["reason"]


def test_rows_from_before_the_field_resume_and_compare(gemmscope, tmp_path):
    args = ("run", *CASE, *BRIEF, "--provider", "openblas@lib")
    gemmscope(*args, "--output", "new.jsonl", env=HASWELL)
    (stored,) = read_rows(tmp_path / "new.jsonl")
    del stored["handicap"], stored["baseline_handicap"]
    save(tmp_path / "old.jsonl", stored)
    assert "1 of 1 rows" in gemmscope(*args, "--resume", "old.jsonl", env=HASWELL).err
    verdict = gemmscope("compare", "old.jsonl", "new.jsonl", "--format=jsonl", code=None).row
    assert (verdict["ratio"], verdict["provider"], verdict["handicap"]) == (1, "openblas@lib", HELD)


def test_compare_names_it_on_either_side(gemmscope, tmp_path):
    plain = save(tmp_path / "plain.jsonl", row(provider="blis"))
    held = save(tmp_path / "held.jsonl", row(provider="blis", handicap=OLD))
    for files in ((plain, held), (held, plain)):
        assert f"blis ({OLD})" in gemmscope("compare", *files, code=None).out


@pytest.mark.parametrize("rivals", [[], ["native"]])
def test_a_report_names_it_in_findings_and_charts(gemmscope, tmp_path, rivals):
    sizes = (128, 1024, 4096)
    rows = [row(m, m, provider="blis", handicap=OLD, warnings="odd") for m in sizes]
    rows += [row(m / 2, m, provider=name) for m in sizes for name in rivals]
    pages = [tmp_path / name for name in ("page.md", "page.svg")]
    file = save(tmp_path / "rows.jsonl", *rows)
    gemmscope("report", file, "--output", pages[0], "--output", pages[1])
    text, chart = (page.read_text() for page in pages)
    text = text.replace("\\", "")
    assert len(re.findall(r"\bblis", text)) == text.count(f"blis ({OLD})")
    assert all(OLD in line for line in text.splitlines() if "odd" in line and line[0] != "|")
    assert "odd" in text and f"blis ({OLD})</text>" in chart


@pytest.mark.skipif(platform.machine() != "x86_64", reason=UNAVOIDABLE + "the kernels are x86's")
@pytest.mark.parametrize(
    "peer,variable,value,handicap",
    [
        ("openblas", "OPENBLAS_CORETYPE", "Nehalem", "Nehalem kernels, by OPENBLAS_CORETYPE"),
        ("blis", "BLIS_ARCH_TYPE", "4", "sandybridge kernels, by BLIS_ARCH_TYPE"),
        ("mkl", "MKL_CBWR", "AUTO", "with MKL_CBWR=AUTO"),
        ("onednn", "ONEDNN_MAX_CPU_ISA", "SSE41", "SSE kernels, by ONEDNN_MAX_CPU_ISA"),
        ("onednn", "ONEDNN_MAX_CPU_ISA", "ALL", None),
    ],
)
def test_real_libraries(gemmscope, peer, variable, value, handicap):
    env = {variable: value, "MKL_VERBOSE": "1", "ONEDNN_VERBOSE": "1"}
    result = gemmscope.measure(*CASE, "--provider", peer, env=env, code=None)
    if "cannot open shared object" in result.err:
        lacks_peer(result.err.strip())
    assert (result.row["status"], result.row["handicap"]) == ("ok", handicap)
    assert "verbose" not in result.err.lower()
