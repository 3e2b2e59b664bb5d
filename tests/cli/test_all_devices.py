"""--device all, cpu:N, --cores and --expect-devices"""

import os
import signal
from pathlib import Path

import pytest
from conftest import read_rows, wait_until
from workers import cpu_ticks, workers_of

SMALL = ("--shape", "64x64x256")
SOAK = ("soak", "--duration", 1, "--interval", 0.25, "--format", "jsonl", "--device", "all")


def verdicts(rows):
    return {row["device_id"]: row["verdict"] for row in rows if row["verdict"]}


def test_all_is_each_numa_node(gemmscope, two_nodes):
    rows = gemmscope.measure("--shape", "8x8x8,9x9x9", "--device", "all").rows
    assert [(r["m"], r["device_id"]) for r in rows] == [
        (m, f"cpu:{n}") for m in (8, 9) for n in (0, 1)
    ]
    assert {(r["concurrent_devices"], r["settings"]["threads"], r["samples"]) for r in rows} == {
        (2, 1, 6)
    }
    assert len({row["run_id"] for row in rows}) == 1


def test_nodes_keep_their_numbers_when_only_some_may_be_used(gemmscope, two_nodes):
    only_second = {"prefix": ("taskset", "-c", "1")}
    assert gemmscope.measure(*SMALL, "--device", "all", **only_second).row["device_id"] == "cpu:1"
    assert "are cpu:1" in gemmscope.measure(*SMALL, "--device", "cpu:0", code=4, **only_second).err


@pytest.mark.parametrize(
    "flags, device_id",
    [
        (("--device", "cpu:1"), "cpu:1"),
        (("--cores", "1"), "cpu@1"),
        (("--device", "cpu@1"), "cpu@1"),
    ],
)
def test_the_work_runs_on_the_cores_that_are_named(gemmscope, two_nodes, ailing, flags, device_id):
    assert gemmscope.measure(*flags, *ailing("absent@0")).row["device_id"] == device_id
    gemmscope.measure(*flags, *ailing("absent@1"), code=4)


@pytest.mark.parametrize(
    "args, code, message",
    [
        (("--cores", "0-"), 2, "a list such as"),
        (("--cores", "3-1"), 2, "a list such as"),
        (("--cores", "0,60000"), 4, "may use only"),
        (("--cores", "0", "--device", "all"), 2, "--cores names the device"),
        (("--device", "cpu:63"), 4, "there is no cpu:63"),
        (("--device", "cpu:some"), 2, "all or local"),
        (("--device", "all", "--shards", 2), 2, "does not apply"),
        (("--expect-devices", 0), 2, "--expect-devices"),
    ],
)
def test_refusals(gemmscope, args, code, message):
    assert message in gemmscope.measure(*SMALL, *args, code=code).err


@pytest.mark.extended
@pytest.mark.parametrize(
    "ailment, verdict, code",
    [
        ("hangs", "failed", 4),
        ("stalls", "failed", 4),
        ("crashes", "failed", 4),
        ("absent", "failed", 4),
        ("idles", "wrong", 3),
    ],
)
def test_one_devices_trouble_leaves_the_other_running(
    gemmscope, two_nodes, ailing, ailment, verdict, code
):
    rows = gemmscope(*SOAK, *ailing(f"{ailment}@0"), "--timeout", 2, code=code).rows
    assert verdicts(rows) == {"cpu:0": verdict, "cpu:1": "ok"}
    assert rows[-1]["elapsed_s"] >= 1 and rows[-1]["concurrent_devices"] == (
        1 if ailment in ("absent", "stalls") else 2
    )


@pytest.mark.extended
def test_a_hung_device_does_not_use_up_its_neighbours_search(gemmscope, two_nodes, ailing):
    args = ("--device", "all", "--duration", 4, "--timeout", 3, "--format", "jsonl")
    hung, sound = gemmscope.peak(
        *args, *ailing("hangs@0")[2:], env={"AILING_ONSET_S": "0"}, code=4
    ).rows
    assert (hung["verdict"], sound["verdict"]) == ("failed", "ok") and sound["shapes_tried"] > 1


@pytest.mark.slow
def test_a_device_that_lacks_every_type_has_not_passed(gpu):
    args = ("peak", "--device", "all", "--duration", "10ms", "--format", "jsonl")
    result = gpu(*args, "--dtype", "fp8", "--layout", "NT,NN", GPUS="h100,a100", code=4)
    assert verdicts(result.rows) == {"cuda:0": "ok"} and "cuda:1 did no work" in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "device"),
    [
        (("soak", *SMALL), "cuda:all"),
        (("soak", *SMALL), "cuda"),
        (("peak",), "cuda:all"),
    ],
)
def test_a_node_that_has_lost_every_device_does_not_keep_its_pass(gpu, tmp_path, command, device):
    def retest(name, code, gpus):
        gpu(
            *command,
            "--duration",
            "10ms",
            "--device",
            device,
            "--output",
            name,
            GPUS=gpus,
            code=code,
        )
        return gpu.program("fleet", *tmp_path.glob("?.jsonl"), code=code).out

    retest("1.jsonl", 0, "h100")
    assert "no GPU" in retest("2.jsonl", 4, "")
    assert [row["verdict"] for row in read_rows(tmp_path / "2.jsonl")] == ["failed"]
    retest("3.jsonl", 0, "h100")


def test_a_device_that_is_done_stays_under_load_for_the_others(gemmscope, two_nodes, ailing):
    args = ("--device", "all", "--warmup", 1, "--prof-iter", 1000, "--cache", "warm")
    process = gemmscope.start("run", *args, *ailing("slows@0"), env={"AILING_ONSET_S": "0"})

    def ticks():
        folders = [Path(f"/proc/{pid}") for pid in workers_of(process.pid)]
        return max(map(cpu_ticks, folders), default=0)

    # Its own launches take a small part of a second, and the other's a minute.
    wait_until(lambda: process.poll() is not None or ticks() >= 150)
    assert process.poll() is None
    process.terminate()
    assert gemmscope.finish(process).code == 130


def test_resuming_measures_only_what_each_device_lacks(gemmscope, two_nodes, tmp_path):
    gemmscope.measure("--shape", "8x8x8", "--device", "cpu:1", "--output", "a.jsonl")
    added = gemmscope.measure(
        "--shape", "8x8x8,9x9x9", "--device", "all", "--resume", "a.jsonl"
    ).rows
    found = [(row["m"], row["device_id"], row["concurrent_devices"]) for row in added]
    assert found == [(8, "cpu:0", 1), (9, "cpu:0", 2), (9, "cpu:1", 2)]
    assert len(read_rows(tmp_path / "a.jsonl")) == 4


def test_every_gpu_has_its_own_rows_and_sensors(gpu):
    rows = gpu(*SOAK, *SMALL, "--expect-devices", 3, GPUS="h100,h100,a100").rows
    assert verdicts(rows) == {f"cuda:{n}": "ok" for n in range(3)}
    summaries = rows[-3:]
    assert [row["temperature_c"] for row in summaries] == [60, 61, 62]
    assert len({row["device_uuid"] for row in summaries}) == 3 and "A100" in summaries[2]["device"]


def test_a_missing_device_is_exit_4_after_the_rest_have_run(gpu):
    result = gpu.measure(*SMALL, "--device", "all", "--expect-devices", 3, GPUS="h100,h100", code=4)
    assert [row["status"] for row in result.rows] == [
        "ok",
        "ok",
    ] and "expected 3 devices" in result.err
    gpu(*SOAK, *SMALL, "--expect-devices", 3, GPUS="h100,h100", code=4)
    gpu.measure(*SMALL, "--expect-devices", 2, GPUS="h100,h100")
    gpu.measure(*SMALL, "--expect-devices", 2, GPUS="h100", code=4)
    assert "no GPU" in gpu.measure(*SMALL, "--device", "all", GPUS="", code=4).err


def test_a_device_that_does_not_work_has_a_failed_row(gemmscope, two_nodes, ailing):
    outputs = ("--output", "a.csv", "--output", "a.html")
    rows = gemmscope.measure("--device", "all", *ailing("absent@1"), *outputs, code=4).rows
    assert [(row["device_id"], row["status"]) for row in rows] == [
        ("cpu:0", "ok"),
        ("cpu:1", "failed"),
    ]
    assert "cpu:1" in gemmscope("report", "a.csv").out


@pytest.fixture
def four_devices(cpu_plugin):
    return ("--pjrt-plugin", cpu_plugin, "--pjrt-option", "cpu_device_count=4", "--dtype", "f32")


def test_four_xla_devices_run_at_once_in_one_process(gemmscope, four_devices, tmp_path):
    path = tmp_path / "a.jsonl"
    process = gemmscope.start(*SOAK, *SMALL, *four_devices, "--duration", "1h", "--output", path)
    ids = [f"pjrt:{n}" for n in range(4)]
    wait_until(lambda: path.exists() and all(path.read_text().count(name) > 1 for name in ids))
    assert len(workers_of(process.pid)) == 1
    process.terminate()
    rows = gemmscope.finish(process).rows
    assert verdicts(rows) == dict.fromkeys(ids, "incomplete")
    assert all(row["concurrent_devices"] == 4 and row["launches"] > 0 for row in rows)


def test_run_and_peak_drive_them_too(gemmscope, four_devices):
    rows = gemmscope.measure(*SMALL, *four_devices, "--device", "all", "--expect-devices", 4).rows
    assert [(row["status"], row["concurrent_devices"]) for row in rows] == [("ok", 4)] * 4
    rows = gemmscope.peak(
        "--duration", 2, *four_devices, "--device", "all", "--format", "jsonl"
    ).rows
    assert list(verdicts(rows).values()) == ["ok"] * 4


def test_the_shared_process_is_replaced_when_it_is_lost(gemmscope, four_devices):
    shapes = "63x63x63,64x64x64,65x65x65"
    args = ("--shape", shapes, "--min-time", 1, "--cache", "warm", "--format", "jsonl")
    process = gemmscope.start("run", *args, *four_devices, "--device", "all", bufsize=0)
    # Before the first case, the loss may cost only the question of a peak, and no row.
    assert all(process.stdout.readline() for _ in range(4))
    os.kill(*workers_of(process.pid), signal.SIGKILL)
    rows = gemmscope.finish(process).rows
    assert [row["status"] for row in rows[4:]] == ["ok"] * 4
    assert any("any of them may be to blame" in (row["reason"] or "") for row in rows[:4])


def test_tpus_together_are_timed_by_the_host(gemmscope, traced_plugin):
    flags = (
        *SMALL,
        "--pjrt-plugin",
        traced_plugin,
        "--pjrt-option",
        "cpu_device_count=2",
        "--device",
        "all",
    )
    result = gemmscope.measure(*flags)
    assert [row["timer"] for row in result.rows] == ["host"] * 2 and "host timer" in result.err
    assert "shares its process" in gemmscope.measure(*flags, "--timer", "trace", code=2).err
