"""Explain a kernel of a file that is already built."""

import os
from collections.abc import Callable
from pathlib import Path

from collectors.binaries.scan import scan
from collectors.builds.selection import select_final
from collectors.builds.toolkit import with_compilers
from collectors.errors import BinaryError
from collectors.explain.answer import Answer, explain_one
from collectors.explain.built import Built
from collectors.explain.model import Wanted
from collectors.explain.selection import matching_keys, no_such_kernel, sole_key
from collectors.identity.keys import assign_keys
from collectors.paths import portable_path


def explain_file(path: Path, word: str, arch: str | None, progress: Callable[[str], object]) -> Answer:
    """Source text is shown for the files under the current folder."""
    found, here = scan([path], detailed=True), Path.cwd()
    modules, kernels, _ = select_final(found.modules, found.kernels())
    if not kernels:
        raise BinaryError(
            str(found.problems[0]) if found.problems else f"{path} holds no kernel's machine code."
        )
    for kernel in kernels:
        kernel.source = kernel.source and portable_path(kernel.source, here)
    assign_keys(kernels)
    if not (keys := matching_keys(word, kernels)):
        raise no_such_kernel(word, kernels)
    built = Built(path.name, kernels, modules, here, here, with_compilers(os.environ), is_project=False)
    explanation = explain_one(built, Wanted(sole_key(word, keys), arch), progress)
    return Answer(built.name, explanation, notes=tuple(map(str, found.problems)))
