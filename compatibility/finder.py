"""Make `import` follow the table of aliases."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from compatibility.aliases import ALIASES

_WITH_LOST_NAMES = {old.partition(":")[0] for old in ALIASES if ":" in old}


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in ALIASES:
            return ModuleSpec(name, _MovedModule(name, ""))
        spec = PathFinder.find_spec(name, path) if name in _WITH_LOST_NAMES else None
        if spec and spec.origin:
            spec.loader = _ModuleWithLostNames(name, spec.origin)
        return spec


class _MovedModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        """The importer takes whatever it then finds under the old name, so both names give one module."""
        sys.modules[self.name] = moved = importlib.import_module(ALIASES[self.name])
        _answer_for_lost_names(moved, self.name)


class _ModuleWithLostNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _answer_for_lost_names(module, self.name)


def _answer_for_lost_names(module: ModuleType, released_name: str) -> None:
    def find(name: str) -> object:
        if not (alias := ALIASES.get(f"{released_name}:{name}")):
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        home, _, new_name = alias.partition(":")
        return getattr(importlib.import_module(home), new_name)

    if released_name in _WITH_LOST_NAMES:
        vars(module)["__getattr__"] = find
