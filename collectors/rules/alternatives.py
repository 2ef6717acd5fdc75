"""Libraries among which a package picks one when it is loaded, as libfoo_cuda12.so and libfoo_cuda13.so."""

import re
from collections.abc import Mapping, Sequence

from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.kernels import Kernel

_LIBRARY = re.compile(r"\.so(?:\.\d+)*$")
_VARIANT = re.compile(r"(?i)(?:cuda|cu|rocm|hip|sm|gfx|compute)_?\d[\d.]*[a-f]?(?![a-z])(?:_no[a-z]+)?")


def alternatives_of(kernels: Mapping[str, Sequence[Kernel]]) -> dict[str, list[str]]:
    """By artifact, the others whose path differs only in a toolkit or an architecture, and that have its kernels."""
    libraries = (artifact for artifact in kernels if _LIBRARY.search(artifact) and _VARIANT.search(artifact))
    found = {}
    for family in group_by(libraries, _without_variant).values():
        templates = {
            artifact: {template_of(kernel.name) for kernel in kernels[artifact]} for artifact in family
        }
        for artifact, own in templates.items():
            found[artifact] = [
                other for other in family if other != artifact and 2 * len(own & templates[other]) >= len(own)
            ]
    return found


def _without_variant(artifact: str) -> str:
    """Two wheels are never alternatives: a user installs one."""
    wheel, mark, inside = artifact.rpartition(".whl")
    return wheel + mark + _VARIANT.sub("*", inside)
