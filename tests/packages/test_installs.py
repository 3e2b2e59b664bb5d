"""Installs gemmscope as users do, outside the checkout. `make test-packages` first makes the wheel
and the tarball. The git URL gives the last commit, without changes that are not committed."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[2]
OLD_GLIBC = ROOT / "build/glibc/x86_64-conda-linux-gnu/sysroot/lib64"

# An environment that is not activated, on a machine with no compiler.
BARE = {"PATH": "/nowhere", "CUDA_VISIBLE_DEVICES": ""}


def run(*command, timeout=1800, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def newest(pattern):
    return max(ROOT.glob(f"build/{pattern}"), key=os.path.getmtime)


def install(folder, *requirement):
    run(sys.executable, "-m", "venv", folder / "env")
    run(folder / "env/bin/pip", "install", *requirement, cwd=folder)
    return folder / "env"


def check_installation(env):
    sweep = run(env / "bin/gemmscope", cwd=env, env=BARE)
    assert "18 verified, 0 wrong, 0 failed, 0 skipped" in sweep
    script = "import gemmscope; print({row['status'] for row in gemmscope.run('smoke')})"
    assert run(env / "bin/python", "-c", script, cwd=env, env=BARE) == "{'ok'}\n"
    for name in ("man/man1/gemmscope.1", "fish/vendor_completions.d/gemmscope.fish"):
        assert (env / "share" / name).is_file()


@pytest.fixture
def from_wheel(tmp_path):
    return install(tmp_path, newest("gemmscope-*.whl"))


def test_the_wheel(from_wheel):
    check_installation(from_wheel)
    script = "import gemmscope; print(gemmscope.PREFIX)"
    prefix = Path(run(from_wheel / "bin/python", "-c", script).strip())
    source, library = prefix / "share/gemmscope/examples/cpu/provider.c", from_wheel / "libmine.so"
    run("cc", "-shared", "-fPIC", f"-I{prefix}/include", source, "-o", library)
    sweep = run(from_wheel / "bin/gemmscope", "--shape", "8x8x8", "--provider", library, env=BARE)
    assert "1 verified" in sweep


def test_a_git_url(tmp_path):
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    check_installation(install(tmp_path, f"git+{ROOT.as_uri()}@{commit}"))


def test_a_checkout_and_then_an_editable_one(tmp_path):
    checkout = tmp_path / "my checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns("build", ".git"))
    # The second installation reuses the first one's objects.
    keep = "--config-settings=build-dir=build/pip"
    env = install(tmp_path, keep, checkout)
    check_installation(env)
    run(env / "bin/pip", "install", keep, "--editable", checkout)
    with open(checkout / "python/gemmscope/__init__.py", "a") as source:
        source.write("EDITED = True\n")
    script = "import gemmscope; print(gemmscope.EDITED, len(gemmscope.shapes('smoke')))"
    assert run(env / "bin/python", "-c", script, cwd=env, env=BARE) == "True 20\n"


@pytest.mark.skipif(not OLD_GLIBC.is_dir(), reason="needs x86-64, and conda for glibc 2.34")
@pytest.mark.parametrize("pattern", ["gemmscope-*.whl", f"gemmscope-*-{platform.machine()}.tar.gz"])
def test_glibc_2_34_runs_it(pattern, tmp_path):
    shutil.unpack_archive(newest(pattern), tmp_path, "zip" if "whl" in pattern else "gztar")
    (program,) = tmp_path.glob("*/bin/gemmscope")
    program.chmod(0o755)
    # The program starts copies of itself, so it is not enough to run it through the old loader.
    loader = OLD_GLIBC / "ld-linux-x86-64.so.2"
    run(ROOT / "build/venv/bin/patchelf", "--set-interpreter", loader, program)
    env = {**BARE, "LD_LIBRARY_PATH": str(OLD_GLIBC), "LD_BIND_NOW": "1"}
    assert "version 2.34" in run(loader, "--version")
    assert f"{OLD_GLIBC}/libc.so.6" in run(loader, "--list", program, env=env)
    sweep = run(program, "smoke", "--beta", "1", "--bias", "--dtype", "f32", env=env)
    assert re.search(r"\b[1-9]\d* verified, 0 wrong, 0 failed, 0 skipped", sweep)


def test_a_notebook_shows_progress_stops_and_displays_a_report(from_wheel, tmp_path):
    (packages,) = from_wheel.glob("lib/python3*/site-packages")
    cells = [
        f"import sys; sys.path.append({json.dumps(str(packages))}); import gemmscope",
        "gemmscope.run(shape=[(n, n, n) for n in range(8, 999)], min_time=0.3, cache='warm')",
        "gemmscope.report(sys.last_value.rows)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client = NotebookClient(notebook, timeout=10, interrupt_on_timeout=True, allow_errors=True)
    start = time.monotonic()
    client.execute(cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert time.monotonic() - start < 60
    _, stopped, (shown,) = (cell.outputs for cell in notebook.cells)
    assert "1/991, about" in "".join(output.get("text", "") for output in stopped)
    assert stopped[-1].ename == "KeyboardInterrupt"
    assert (
        shown.data["text/html"].startswith("<iframe") and "## Findings" in shown.data["text/plain"]
    )
    assert subprocess.run(["pgrep", "-f", str(packages)]).returncode == 1


@pytest.mark.parametrize(
    ("typed", "completed"), [("run llm", "llm-layers"), ("--cache wa", "warm")]
)
def test_zsh_completes(typed, completed):
    script = """zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath+=(completions); autoload compinit; compinit -u -D'
        zpty -w shell 'gemmscope() { print "got:${*}:end" }'
        zpty -w shell "gemmscope $1\t"
        zpty -r -m shell screen '*got:[^$]*:end*'; print -r -- $screen"""
    screen = run("zsh", "-f", "-c", script, "zsh", typed, cwd=ROOT, timeout=60)
    assert f"got:{typed.split()[0]} {completed}:end" in screen
