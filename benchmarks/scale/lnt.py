"""LNT, LLVM's tracker of performance, on SQLite and under the same gunicorn settings as our site."""

import json
import os
import subprocess
from pathlib import Path

from benchmarks.scale.timing import Served
from collectors.report import Report

# Those that our comparison shows. Our report holds more, such as symbols, sources and launches.
_FIGURES = ("registers", "shared_bytes", "stack_bytes", "spill_bytes", "launch_bound")
_SCHEMA = {
    "format_version": "2",
    "name": "kernels",
    "metrics": [{"name": it, "type": "Real"} for it in _FIGURES],
    "run_fields": [{"name": "llvm_project_revision", "order": True}],
    "machine_fields": [],
}
_SUITE = "/db_default/v4/kernels"

HISTORY_PAGE = f"{_SUITE}/graph?plot.0=1.1.0"  # the first machine, kernel and figure


class Lnt(Served):
    def __init__(self, program: Path, folder: Path) -> None:
        if not (gunicorn := program.with_name("gunicorn")).exists() or not program.exists():
            raise SystemExit("Give the path of `lnt`, in a virtual environment with llvm-lnt and gunicorn.")
        if not folder.exists():
            subprocess.run([program, "create", folder], check=True, capture_output=True)
            (folder / "schemas/kernels.yaml").write_text(json.dumps(_SCHEMA))
            (folder / "lnt.wsgi").rename(folder / "instance.py")
        options = ["--workers=1", "--threads=16", "--timeout=600", "--no-control-socket", f"--chdir={folder}"]
        super().__init__(
            lambda descriptor: [str(gunicorn), f"--bind=fd://{descriptor}", *options, "instance"],
            os.environ,
            folder / "lnt.log",
        )
        self.runs = len(self.http.get(f"/api{_SUITE}/machines/1").json().get("runs", []))

    def submit(self, report: Report) -> float:
        """The seconds in which it stores the run and compares it."""
        self.runs += 1
        document = {
            "format_version": "2",
            "machine": {"name": "node"},
            "run": {
                "start_time": f"{2000 + self.runs}-01-01 00:00:00",
                "end_time": f"{2000 + self.runs}-01-01 00:30:00",
                "llvm_project_revision": str(self.runs),
            },
            "tests": [
                {"name": kernel.key, **{it: getattr(kernel, it) or 0 for it in _FIGURES}}
                for kernel in report.kernels
            ],
        }
        # In parts, which it reads faster than the URL-encoded form that its own client sends.
        form = {"input_data": (None, json.dumps(document))}
        return self.seconds(f"{_SUITE}/submitRun", "POST", files=form)

    def comparison_page(self, runs_back: int = 1) -> str:
        return f"{_SUITE}/{self.runs}?compare_to={self.runs - runs_back}"
