"""The repository of the made-up library. Its commits are all there from the start, and its branch moves over them."""

from pathlib import Path

from benchmarks.fleet.repositories import make_repository
from collectors.checkouts.git import git, git_text


class Origin:
    def __init__(self, folder: Path, config: str, commits: int) -> None:
        self.folder = folder
        if not folder.exists():
            files = ({"boundwatch.toml": config.encode(), "version": b"%d" % it} for it in range(commits))
            make_repository(folder, files)
            git(folder, "update-ref", "refs/future", "main")
        self.shas = git_text(folder, "rev-list", "--reverse", "refs/future").split()

    def push(self, number: int, branch: str = "main") -> str:
        git(self.folder, "update-ref", f"refs/heads/{branch}", self.shas[number])
        return self.shas[number]
