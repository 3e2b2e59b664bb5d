"""Runs the built program as a user would."""

import atexit
import csv
import fcntl
import functools
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import suites
from browser import Browser
from invented import save
from suites import cannot_run_here

ROOT = Path(__file__).resolve().parents[2]

# Files that the first release wrote, which every later one must read.
RELEASED = ROOT / "tests/fixtures/released/162570c"

# For tests about anything but timing.
BRIEF = ("--cache", "warm", "--warmup", "1", "--prof-iter", "6")

# For tests that need a CPU's measured peak. Two threads rightly get none while a virtual machine's
# host runs them on one core.
ONE_THREAD = ("--threads", "1")

ERRATIC = "other work shares the device or its speed is erratic"


def pytest_addoption(parser, pluginmanager):
    pluginmanager.register(suites)
    parser.addoption("--build", default="build/test", help="a build folder with the tests on")
    parser.addoption("--update-golden", action="store_true", help="rewrite tests/golden")


@functools.cache
def table_with_cpu():
    """A device table with this CPU, whose peaks no provider can exceed."""
    named = re.search(r"^model name\s*: (.*?)\s*$", Path("/proc/cpuinfo").read_text(), re.M)
    peaks = dict.fromkeys(["float64", "float32", "bfloat16", "float16", "int8"], 1000)
    descriptor, path = tempfile.mkstemp(".json")
    os.write(descriptor, json.dumps([{"name": named[1] if named else "CPU", **peaks}]).encode())
    os.close(descriptor)
    atexit.register(os.unlink, path)
    return path


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def row(self):
        (only,) = self.rows
        return only


class Program:
    def __init__(self, path, folder):
        self.path = path
        self.folder = folder
        self.started = []
        self.python = sys.executable  # It has NumPy and JAX, and no PyTorch.

    def start(self, *args, env=None, prefix=(), **options):
        # The sanitizer's own handler would turn a planted crash into a report, and a real GPU would
        # become the default device.
        usual = {"ASAN_OPTIONS": "handle_segv=0", "CUDA_VISIBLE_DEVICES": ""}
        usual["GEMMSCOPE_PYTHON"] = self.python
        # pytest-xdist sets COLUMNS, which would wrap the lines that the tests search.
        inherited = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
        env = {**inherited, **usual, **(env or {})}
        env["LSAN_OPTIONS"] = f"suppressions={ROOT}/tests/cli/leaks.txt:print_suppressions=0"
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [*prefix, self.path, *map(str, args)]
        self.started.append(subprocess.Popen(command, cwd=self.folder, env=env, **options))
        return self.started[-1]

    @staticmethod
    def finish(process):
        with process:
            try:
                out, err = process.communicate(timeout=600)
            finally:
                process.kill()
        result = Result(process.returncode, (out or b"").decode(), err.decode(errors="replace"))
        assert "Sanitizer" not in result.err and "runtime error" not in result.err, result.err
        return result

    def __call__(self, *args, code=0, **options):
        result = self.finish(self.start(*args, **options))
        assert code is None or result.code == code, result.err + result.out[-2000:]
        return result

    def measure(self, *args, **options):
        """Measuring a CPU's peak would take most of such a run, so unless the test is about it
        and has ONE_THREAD, a table gives one."""
        unless = "--threads", "--device", "--cuda", "--pjrt", "--tpu"
        if self.path.name == "gemmscope" and not any(str(arg).startswith(unless) for arg in args):
            args = ("--device-table", table_with_cpu(), *args)
        return self("run", *BRIEF, "--format", "jsonl", *args, **options)

    def peak(self, *args, code=0, **options):
        return undisturbed(lambda: self("peak", *args, code=None, **options), code)


def undisturbed(run, code):
    """`peak` rightly fails a device whose bursts other work has disturbed, as another test may.
    Only such a run is made again."""
    for _ in range(8):
        result = run()
        if ERRATIC not in result.out + result.err:
            break
    assert result.code == code, result.err + result.out[-2000:]
    return result


@pytest.fixture(scope="session")
def build(request):
    return Path(request.config.getoption("--build")).resolve()


@pytest.fixture
def gemmscope(build, tmp_path):
    program = Program(build / "gemmscope", tmp_path)
    yield program
    # A test that fails must not leave a soak running under the others.
    for process in program.started:
        process.kill()


@pytest.fixture
def standin(build, tmp_path):
    return Program(build / "tests/gemmscope-standin", tmp_path)


@pytest.fixture
def cuda_libraries(build):
    """The folder of the stand-in CUDA libraries."""
    if not (build / "tests/cuda/libcuda.so.1").exists():
        pytest.skip("the stand-in CUDA libraries were not built; see scripts/need cuda")
    return build / "tests/cuda"


class Gpu:
    """Runs the program on a stand-in GPU. Keywords in capitals are its STANDIN_ switches."""

    def __init__(self, program, libraries):
        self.program = program
        self.libraries = libraries
        self.log_path = program.folder / "standin.jsonl"

    def options(self, given):
        env = {f"STANDIN_{key}": str(given.pop(key)) for key in list(given) if key.isupper()}
        return {**given, "env": {"STANDIN_LOG": self.log_path, **env, **given.get("env", {})}}

    def __call__(self, *args, **options):
        if "soak" in args:
            # A soak fills the GPU's memory, which the host has to provide.
            options.setdefault("MEMORY_MIB", 300)
        return self.program(*args, "--cuda-lib-dir", self.libraries, **self.options(options))

    def measure(self, *args, **options):
        args = (*args, "--cuda-lib-dir", self.libraries)
        return self.program.measure(*args, **self.options(options))

    @property
    def log(self):
        return json.loads(self.log_path.read_text().splitlines()[-1])


@pytest.fixture
def gpu(gemmscope, cuda_libraries):
    return Gpu(gemmscope, cuda_libraries)


@pytest.fixture
def faulty(build, tmp_path):
    """Gives the provider name of a CBLAS library with the named fault."""

    def provider(fault):
        shutil.copy(build / "tests/libfaulty_cblas.so", tmp_path / f"lib-{fault}.so")
        return f"cblas:lib-{fault}.so"

    return provider


@pytest.fixture
def openblas_in(build, tmp_path):
    """Makes a folder with a stand-in OpenBLAS, and with copies of it under other names."""

    def install(folder, *parts):
        (tmp_path / folder).mkdir(parents=True)
        for name in ("libopenblas.so.0", *parts):
            shutil.copy(build / "tests/libscripted_openblas.so", tmp_path / folder / name)
        return tmp_path / folder

    return install


@pytest.fixture
def ailing(build):
    """Gives the flags for a small GEMM on a provider that falls ill under load."""
    library = build / "tests/libailing_provider.so"
    return lambda ailment: ("--shape", "32x32x256", "--provider", f"{library}:{ailment}")


@pytest.fixture
def two_nodes(monkeypatch):
    """Makes hwloc see cores 0 and 1 as a NUMA node each."""
    if not {0, 1} <= os.sched_getaffinity(0):
        cannot_run_here("needs cores 0 and 1")
    monkeypatch.setenv("HWLOC_SYNTHETIC", "numa:2 core:1 pu:1")


@pytest.fixture
def config(tmp_path):
    """Writes a config with these entries, and gives its name."""

    def write(*entries, **rest):
        (tmp_path / "sweep.json").write_text(json.dumps({"cases": entries, **rest}))
        return "sweep.json"

    return write


class Verdicts:
    def __init__(self, result):
        self.rows, self.err = result.rows, result.err
        self.suspects = {
            (row["host"], row["device_id"]): row["verdict"]
            for row in self.rows
            if row["verdict"] != "ok"
        }

    def __getitem__(self, host):
        (only,) = [row for row in self.rows if row["host"] == host]
        return only


@pytest.fixture
def merge(gemmscope):
    """Gives `fleet`'s verdicts on files."""
    return lambda *args, code=0: Verdicts(gemmscope("fleet", *args, "--format=jsonl", code=code))


@pytest.fixture
def judge(merge, tmp_path):
    """The same on rows, with flags among them."""

    def run(*given, code=0):
        rows = [one for one in given if isinstance(one, dict)]
        flags = [one for one in given if isinstance(one, str)]
        return merge(save(tmp_path / "rows.jsonl", *rows), *flags, code=code)

    return run


def shared_data(name):
    folder = ROOT.parent / "shared/data" / name
    if not folder.is_dir():
        cannot_run_here(f"shared/data/{name} is not beside the checkout")
    return folder


@pytest.fixture
def legacy():
    return shared_data("legacy")


@pytest.fixture
def unpacked(build, tmp_path):
    """The folder of a freshly made and unpacked tarball."""
    # Tests run side by side, and a build has one tarball.
    with open(build / "dist.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        made = subprocess.run(
            [ROOT / "scripts/dist", build], check=True, capture_output=True, text=True
        )
        subprocess.run(["tar", "-xf", made.stdout.split(" (needs")[0], "-C", tmp_path], check=True)
    (folder,) = tmp_path.glob("gemmscope-*")
    return folder


@pytest.fixture(scope="session")
def site_packages(build, tmp_path_factory):
    """A folder with the Python package as pip lays it out, around the program of this build."""
    folder = tmp_path_factory.mktemp("site-packages")
    shutil.copytree(ROOT / "python/gemmscope", folder / "gemmscope")
    install = ["cmake", "--install", build, "--prefix", folder / "gemmscope"]
    subprocess.run(install, check=True, capture_output=True)
    return folder


@pytest.fixture
def python(site_packages, tmp_path, monkeypatch):
    """Runs an interpreter that can import the package."""
    monkeypatch.setenv("PYTHONPATH", str(site_packages))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    interpreter = Program(sys.executable, tmp_path)
    yield interpreter
    for process in interpreter.started:
        process.kill()


def read_rows(path):
    text = path.read_bytes().decode("utf-8-sig")
    if path.suffix == ".csv":
        return list(csv.DictReader(io.StringIO(text, newline="")))
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def lacks_peer(reason):
    """For a CPU library that would not load. conda-forge has them all, and Debian only some."""
    if (ROOT / "build/peers/installed").exists() and platform.machine() == "x86_64":
        pytest.skip(reason)
    cannot_run_here(reason)


def cpu_has(isa):
    """Asks the kernel, so that a fault in the program's own detection cannot skip a test."""
    needs = {
        "portable": "",
        "avx2": "avx2 fma f16c",
        "avx512": "avx512f avx512bw avx512dq avx512vl",
        "amx": "amx_tile amx_bf16 amx_int8",
        "neon": "asimd",
    }
    return set(needs[isa].split()) <= set(Path("/proc/cpuinfo").read_text().split())


def plugin_path(name):
    path = ROOT / "build/plugins" / name
    # Not every package index has the accelerators' plugins, and none has them for Arm.
    if not path.exists() and ("xla_cpu" not in name or platform.machine() != "x86_64"):
        cannot_run_here(f"{name} could not be installed")
    if not path.exists():
        pytest.skip(f"{name} is not installed; see scripts/need plugins")
    return path


@pytest.fixture(scope="session")
def cpu_plugin():
    return plugin_path("xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so")


@pytest.fixture
def plugin(build, cpu_plugin, monkeypatch):
    """The stand-in that plays a TPU."""
    monkeypatch.setenv("STANDIN_CPU_PLUGIN", str(cpu_plugin))
    monkeypatch.delenv("LIBTPU_INIT_ARGS", raising=False)
    return build / "tests/libtpu_plugin.so"


@pytest.fixture
def traced_plugin(plugin, tmp_path):
    """The same for --pjrt-plugin, which would not load it under a name with "libtpu" in it."""
    shutil.copy(plugin, tmp_path / "standin.so")
    return "standin.so"


@pytest.fixture(scope="session")
def offline():
    """A command prefix that gives an empty network namespace, the only place for libtpu."""
    prefix = ("unshare", "-n") if os.geteuid() == 0 else ("unshare", "-rn")
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        cannot_run_here("no network namespace can be made")
    return (*prefix, "env", "TPU_SKIP_MDS_QUERY=1")


def disassemblers():
    """An environment in which the program finds cuobjdump and nvdisasm."""
    folder = ROOT / "build/disassemblers/bin"
    if not folder.is_dir():
        pytest.skip("the disassemblers are not installed; see scripts/need disassemblers")
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed; see scripts/need extended")
    running = Browser(tmp_path_factory.mktemp("chromium"))
    yield running
    running.close()
