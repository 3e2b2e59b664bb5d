"""Runs check-gpu and check-tpu, and reads what they leave."""

import json
import os
import shutil
import sys
import tarfile

from conftest import ROOT, Program, read_rows

STANDINS = ROOT / "tests/standins/python"
WITH_TORCH = {"PYTHON": sys.executable, "PYTHONPATH": str(STANDINS)}


class Summary:
    def __init__(self, text):
        self.headline, table = text.split("\n\n")
        lines = table.splitlines()
        self.verdicts = {line[:18].strip(): line[19:30].strip() for line in lines}
        self.texts = {line[:18].strip(): line[38:] for line in lines}

    @classmethod
    def of(cls, folder):
        return cls((folder / "summary.txt").read_text())

    def without(self, *verdicts):
        """The other steps' verdicts."""
        return {step: verdict for step, verdict in self.verdicts.items() if verdict not in verdicts}

    @property
    def problems(self):
        return self.without("passed", "shown", "not run", "not chosen")


def archived(folder):
    """The contents of the one archive in the folder, by their names below its top folder."""
    (archive,) = folder.glob("gemmscope-*Z.tar.gz")
    with tarfile.open(archive) as files:
        members = [member for member in files if member.isfile()]
        return {m.name.split("/", 1)[1]: files.extractfile(m).read() for m in members}


class ScriptedCheck:
    """A check in which scripted_gemmscope.py plays gemmscope. Its results go to `out`."""

    def __init__(self, kind, folder):
        self.program = Program(ROOT / f"scripts/check-{kind}", folder)
        self.folder, self.out = folder, folder / "out"
        (folder / "bin").mkdir()
        script = STANDINS / "scripted_gemmscope.py"
        self.add_command("gemmscope", f'exec {sys.executable} -IS {script} "$@"')
        self.add_command("nvidia-smi", 'echo "the answer of nvidia-smi $*"')
        self.add_command(
            "timeout", f'echo "$4 $*" >>{folder}/limits; exec {shutil.which("timeout")} "$@"'
        )
        self.env = {
            **WITH_TORCH,
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "GEMMSCOPE": folder / "bin/gemmscope",
            "CONTENDERS": folder / "contenders",
            "XLA_PLUGIN": "plugin.so",
            "STANDIN_BACKEND": "cuda" if kind == "gpu" else kind,
            "STANDIN_CALLS": folder / "calls.jsonl",
        }

    def add_command(self, name, text):
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def start(self, *args, changes=None, env=None, **options):
        env = {**self.env, "STANDIN_CHANGES": json.dumps(changes or {}), **(env or {})}
        return self.program.start(*args, env=env, **options)

    def __call__(self, *args, code=0, **options):
        result = self.program.finish(self.start("--output", "out", *args, **options))
        assert result.code == code, result.err + result.out[-4000:]
        return Summary.of(self.out)

    def calls(self, step=None):
        path = self.folder / "calls.jsonl"
        calls = read_rows(path) if path.exists() else []
        return [call for call in calls if step in (None, call["step"])]

    def limit_s(self, step):
        """The time that the step's first run of gemmscope was given."""
        lines = (self.folder / "limits").read_text().splitlines()
        return next(int(line.split()[0]) for line in lines if f"/steps/{step}/" in line)
