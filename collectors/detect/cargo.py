"""Rust crates whose build.rs compiles kernels to PTX."""

import posixpath
import re

from collectors.detect.draft import Draft
from collectors.detect.files import Files, without_comments
from collectors.detect.loose import draft_loose

_MAKES_PTX = re.compile(r'"--?(?:ptx|cubin|fatbin)"|build_ptx|bindgen_cuda')
_FLAG = re.compile(
    r'"(-O\d|-std=c\+\+\d\d|--?(?:expt-[\w-]+|extended-lambda|use_fast_math|maxrregcount=\d+))"'
)


def draft_cargo(files: Files) -> list[Draft]:
    """nvcc alone is run: that needs neither Rust nor the network, and gives a cubin where a driver would."""
    drafts = []
    for path in (path for path in files.own if posixpath.basename(path) == "build.rs" and path.isprintable()):
        script, folder = without_comments(files.text(path)), posixpath.dirname(path)
        if not _MAKES_PTX.search(script):
            continue
        for draft in draft_loose(files.inside(folder) if folder else files)[:1]:
            draft.kind, draft.folder = "Cargo", folder
            draft.reasons = [
                f"{path} compiles kernels for Rust to load, so nvcc compiles their device code alone."
            ]
            own = [flag for flag in draft.flags if flag != "-rdc=true"]
            draft.flags = list(dict.fromkeys([*own, *_FLAG.findall(script), "-fatbin"]))
            draft.run = "cargo test"
            drafts.append(draft)
    return drafts
