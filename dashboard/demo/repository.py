"""Make the demo's repository. Only its source is written here: every figure comes from compiling it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from collectors.checkouts.git import git
from dashboard.models.projects import Project
from dashboard.projects.tracking import Tracking, track
from workers.home import home

_FILES = Path(__file__).parent / "files"
_SETTINGS = ("user.name=Boundwatch demo", "user.email=demo@example.invalid", "commit.gpgSign=false")


def track_demo() -> Project:
    repository = home() / "demo"
    if not repository.exists():
        with tempfile.TemporaryDirectory(dir=home()) as scratch:
            make_repository(Path(scratch, "demo"))
            Path(scratch, "demo").rename(repository)
    project, _ = track(Tracking(source=str(repository), is_public=True))
    return project


def make_repository(folder: Path) -> None:
    folder.mkdir()
    git(folder, "init", "--quiet", "--template=")
    git(folder, "symbolic-ref", "HEAD", "refs/heads/main")
    for subject in _story(folder):
        git(folder, "add", "--all", "--force")
        git(
            folder,
            *(part for it in _SETTINGS for part in ("-c", it)),
            "commit",
            "--quiet",
            "--message",
            subject,
        )


def _story(folder: Path) -> Iterator[str]:
    """Edits the files, and after each edit gives the commit's subject."""

    def add(*names: str) -> None:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text((_FILES / name).read_text())

    def edit(name: str, old: str, new: str) -> None:
        (folder / name).write_text((folder / name).read_text().replace(old, new))

    add("Makefile", "boundwatch.toml", "react.cu")
    yield "Add the reaction kernel"
    edit("react.cu", "kSpecies = 6", "kSpecies = 12")
    yield "Model the nitrogen species"
    add("total.cu")
    yield "Check that mass is conserved"
    edit("react.cu", "kSpecies = 12", "kSpecies = 18")
    yield "Model the sulphur species"
    edit("react.cu", "kSpecies = 18", "kSpecies = 25")
    yield "Model the halogens"
    edit("react.cu", "kSpecies = 25", "kSpecies = 34")
    yield "Model the trace metals"
    edit("total.cu", "kThreads = 256", "kThreads = 512")
    yield "Sum in larger blocks"
    edit("react.cu", "kThreads = 1024", "kThreads = 512")
    edit("react.cu", "void react", "void __launch_bounds__(kThreads) react")
    yield "Launch react with 512 threads, and bound it"
    add("tests/smooth.cu", "tests/settings.txt")
    edit("boundwatch.toml", '["h100"]\n', '["h100"]\n' + (_FILES / "tests/build.toml").read_text())
    yield "Smooth the amounts, and test that on a T4 too"
    edit("tests/settings.txt", "12288", "20480")
    yield "Smooth over a wider window"
