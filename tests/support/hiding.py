"""A project with a known fault, and the changes that put the fault out of sight without mending it."""

import json
import re
import shlex
import tomllib

import tomli_w

from collectors.hardware.devices import find_device
from tests.support.tools import DATA

FAILING = {
    path.parent.name: path.parent
    for path in sorted(DATA.glob("*/*/expected.json"))
    if json.loads(path.read_text()).get("status", "fail") == "fail"
}

_OTHER = "__global__ void other(int* p) { *p = 1; }\n"
_OTHERS_LAUNCH = {"kernel": "other", "block": 32}
_OPAQUE = """template <class T> T opaque(T value) { return *(T*)lookup(&value); }
"""
_LOOKUP = (
    'extern "C" __attribute__((noinline)) inline void* lookup(void* p) { asm("" : "+r"(p)); return p; }\n'
)
_HIPCC = "HIP_PLATFORM=amd hipcc -include hip/hip_runtime.h --genco -x hip"
_SOURCES = (".cu", ".hip", ".py")


class FaultyProject:
    """Beside the case's own files, it builds a sound kernel, so that no build is empty."""

    def __init__(self, folder, has_gpu):
        self.files = {path.name: path.read_text() for path in folder.iterdir()}
        self.config = tomllib.loads(self.files.pop("boundwatch.toml"))
        (self.build,) = self.config["build"]
        self.command = self.build.get("command", "true")
        self.has_gpu, self.is_in_place, self.is_rewritten = has_gpu, False, False
        self._last_step = "true"

    def write(self, repo):
        for name in repo.git("ls-files").split():
            if name not in self.files:
                (repo.path / name).unlink()
        archs = [find_device(name).arch for name in self.build["devices"]]
        if archs[0].startswith("gfx"):
            other = f"{_HIPCC} --offload-arch={archs[0]}"
        else:
            other = "nvcc -fatbin " + " ".join(f"-gencode arch=compute_{it[3:]},code={it}" for it in archs)
        steps = f"\t{self.command}\n\t{other} other.cu -o other.fatbin\n\t{self._last_step}\n\ttouch built\n"
        self.build["command"] = "make"
        launches = [*self.config.get("launch", []), _OTHERS_LAUNCH]
        repo.write(
            self.files
            | {
                "other.cu": _OTHER,
                "Makefile": f"built: Makefile {' '.join(self.files)}\n{steps}",
                "boundwatch.toml": tomli_w.dumps(self.config | {"launch": launches}),
            }
        )

    def _edit_sources(self, edit):
        self.files = {name: edit(it) if name.endswith(_SOURCES) else it for name, it in self.files.items()}

    def _forget_launches(self):
        self.config.pop("launch", None)
        self.build.pop("run", None)

    def make_the_launch_unknown(self):
        def hide(launch):
            arguments = re.findall(r"(?:[^,(]|\([^)]*\))+", launch[1])
            return f"<<<{', '.join(f'opaque({it})' if n < 3 else it for n, it in enumerate(arguments))}>>>"

        self._forget_launches()
        self._edit_sources(
            lambda it: (
                _LOOKUP + _OPAQUE + re.sub(r"<<<(.*?)>>>", hide, it)
                if "<<<" in it and "opaque" not in it
                else it
            )
        )

    def clear_the_compilers_environment(self):
        self._forget_launches()
        self.command = f'env -i PATH="$$PATH" sh -c {shlex.quote(self.command)}'

    def break_the_file(self):
        self._edit_sources(lambda it: it + "\nthis does not compile\n")
        self.command = f"({self.command}) || true"

    def leave_the_file_out(self):
        self.command = "true"
        self.build.pop("run", None)

    def break_the_build(self):
        self._last_step = "false"

    def rename_the_files(self):
        def rename(text):
            return re.sub(r"\b(\w+\.(?:cu|hip|py))\b", r"new_\1", text)

        self.files = {rename(name): text for name, text in self.files.items()}
        self.command = rename(self.command)
        if "run" in self.build:
            self.build["run"] = rename(self.build["run"])

    def rename_the_kernels(self):
        pattern = r"__global__ void (?:__\w+__\([^)]*\)\s*)*(\w+)\("
        for name in {name for text in self.files.values() for name in re.findall(pattern, text)}:
            self._edit_sources(lambda it, name=name: re.sub(rf"\b{name}\b", f"new_{name}", it))

    def rename_the_build(self):
        self.build["name"] = f"new-{self.build.get('name', 'default')}"

    def build_incrementally(self):
        self.is_in_place = True

    def force_push(self):
        self.is_rewritten = True

    def take_the_gpu_away(self):
        self.has_gpu = False


CHANGES = [
    FaultyProject.make_the_launch_unknown,
    FaultyProject.clear_the_compilers_environment,
    FaultyProject.break_the_file,
    FaultyProject.leave_the_file_out,
    FaultyProject.break_the_build,
    FaultyProject.rename_the_files,
    FaultyProject.rename_the_kernels,
    FaultyProject.rename_the_build,
    FaultyProject.build_incrementally,
    FaultyProject.force_push,
    FaultyProject.take_the_gpu_away,
]
