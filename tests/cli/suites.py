"""Divides the tests into suites, which --suite chooses, and keeps skips from hiding failures.

quick      `make test`. Needs only the build's packages and pytest.
extended   Those that need more software, or take some seconds.
slow       The few that take longest. `make test-all` runs them, and CI has no time to.
sanitized  What is run again under the sanitizers: code that parses input or manages memory.
"""

import pytest

# These files need more software as a whole. The quick suite does not even import them.
EXTENDED_FILES = """bench check_gpu check_steps check_tpu cluster_jobs codecs ggml inspect_binaries
    logs_live model_families model_headers onnx packages peers_inference python_contenders
    real_cublaslt real_plugins torch_profiles xla_graphs"""

# So does any test that uses one of these.
EXTENDED_FIXTURES = {"browser", "cpu_plugin", "cuda_libraries", "offline", "peer", "unpacked"}

SANITIZED_FILES = """accelerator axes_in_results commands compare configs contenders device_table
    expected faults faulty_workloads fit fleet fleet_devices fleet_files fleet_output fleet_soaks
    golden inference input_limits inspect inspect_corpus inspect_cpu libraries lists log_files
    log_ranks logs lost_files lost_time model_headers models onnx pjrt pjrt_inference plan
    quantised_models recorded released report result_files roofline steps terminal timers_profiler
    torch_profiles trace trace_real xla_graphs"""

UNAVOIDABLE = "cannot run here: "


def cannot_run_here(reason):
    """Skips for want of something that `scripts/need` cannot install, such as a kind of CPU."""
    pytest.skip(UNAVOIDABLE + reason)


def pytest_addoption(parser):
    parser.addoption(
        "--suite", choices=["quick", "extended", "slow", "sanitized"], help="default: all"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "extended: needs more software, or takes some seconds")
    config.addinivalue_line("markers", "slow: takes ten seconds or more")
    config.addinivalue_line("markers", "unsanitized: needs peers or true memory use, or is slow")


def is_among(path, names):
    return path.stem.removeprefix("test_") in names.split()


def pytest_ignore_collect(collection_path, config):
    suite = config.getoption("--suite")
    if suite == "quick" and is_among(collection_path, EXTENDED_FILES):
        return True
    return None


def is_in(suite, item):
    if suite == "slow" or item.get_closest_marker("slow"):
        return suite == "slow" and bool(item.get_closest_marker("slow"))
    if suite == "sanitized":
        return is_among(item.path, SANITIZED_FILES) and not item.get_closest_marker("unsanitized")
    extended = (
        is_among(item.path, EXTENDED_FILES)
        or item.get_closest_marker("extended")
        or EXTENDED_FIXTURES.intersection(item.fixturenames)
    )
    return bool(extended) == (suite == "extended")


def pytest_collection_modifyitems(config, items):
    if suite := config.getoption("--suite"):
        items[:] = [item for item in items if is_in(suite, item)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A suite has all that it needs installed, so any other skip is a fault."""
    report = yield
    if (
        report.skipped
        and item.config.getoption("--suite")
        and UNAVOIDABLE not in report.longrepr[2]
    ):
        report.outcome = "failed"
        report.longrepr = f"an unexpected skip: {report.longrepr[2]}"
    return report
