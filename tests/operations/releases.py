"""The repository and the settings of the sites in tests/data/releases. Their hashes depend on each byte here."""

from pathlib import Path

from benchmarks.fleet.repositories import make_repository
from collectors.checkouts.git import git, git_text

RELEASES = Path(__file__).parents[1] / "data/releases"
PASSWORD = "open-sesame"
PLAIN_URL = "https://git.example.invalid/team/kernels.git"
URL = PLAIN_URL.replace("//", f"//reader:{PASSWORD}@")
ENV = {
    "BOUNDWATCH_URL": "http://boundwatch.example.invalid",
    **{
        f"BOUNDWATCH_{name}": f"the tests' {name}"
        for name in ("SECRET_KEY", "ENCRYPTION_KEY", "WORKER_TOKEN")
    },
}

_CONFIG = b"""[[build]]
command = "nvcc -arch=sm_90 -cubin k.cu"
devices = ["h100"]

[[launch]]
kernel = "fill"
block = [512]
"""
_SOURCE = b"__global__ void __launch_bounds__(%d) fill(int* p) { *p = 1; }\n"


class Origin:
    """Good, bad, mended, and unchanged. With `env`, git finds it at URL."""

    def __init__(self, folder):
        commits = ({"boundwatch.toml": _CONFIG, "k.cu": _SOURCE % bound} for bound in (512, 256, 512, 512))
        self._folder = make_repository(folder, commits)
        self.shas = git_text(folder, "rev-list", "--reverse", "main").split()
        self.env = {"GIT_CONFIG_COUNT": "2"}
        for number, url in enumerate((URL, PLAIN_URL)):
            self.env |= {
                f"GIT_CONFIG_KEY_{number}": f"url.{folder}.insteadOf",
                f"GIT_CONFIG_VALUE_{number}": url,
            }

    def show(self, count):
        git(self._folder, "update-ref", "refs/heads/main", self.shas[count - 1])
