import os
import re
import shutil
import subprocess

from tests.support.tools import DATA

_ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}
_CUTS = {None: "^$", "run": r"(?m)^run = .*", "launch": r"(?s)\[\[launch\]\].*"}


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        command = [
            "git",
            "-c",
            "protocol.file.allow=always",
            "-c",
            "maintenance.auto=false",
            *map(str, arguments),
        ]
        result = subprocess.run(
            command, cwd=self.path, env=os.environ | _ISOLATED, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def commit(self, files=None, subject="A change"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def commit_case(self, case, side, without=None):
        """`without` takes the `run` command or the `launch` tables out of its config."""
        for file in (DATA / "cases" / case / side).iterdir():
            shutil.copyfile(file, self.path / file.name)
        config = self.path / "boundwatch.toml"
        config.write_text(re.sub(_CUTS[without], "", config.read_text()))
        return self.commit(subject=f"The {side} side of {case}")
