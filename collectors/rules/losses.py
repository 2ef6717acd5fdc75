"""What a later build leaves out of its checkout, and an earlier one did not."""

from functools import cached_property

from collectors.grouping import group_by
from collectors.identity.names import bare_name
from collectors.report import Omissions, Report


class Losses:
    def __init__(self, before: Report | None, after: Report) -> None:
        self._before, self._after = before.omissions if before else Omissions(), after.omissions
        self._errors = sorted(self._after.compile_errors.keys() - self._before.compile_errors.keys())

    def of_kernel(self, name: str | None, source: str | None) -> str | None:
        """Why a kernel that the later build lacks may not have been deleted. With no name, of any kernel."""
        if self._errors:
            path = source if source in self._errors else self._errors[0]
            return f"It is gone from the build, and the compiler printed errors for {path}."
        files = (
            self._unbuilt.get(bare_name(name), [])
            if name
            else [it for own in self._unbuilt.values() for it in own]
        )
        return f"It is gone from the build, though its source remains in {files[0]}." if files else None

    def of_launch(self, name: str, files: set[str]) -> str | None:
        """Why a launch, which was in these files, may be out of sight and not gone."""
        if failed := [path for path in self._errors if path in files]:
            return f"The compiler printed errors for {failed[0]}."
        if unread := sorted(files.intersection(self._after.unread).difference(self._before.unread)):
            return f"The host code of {unread[0]} was not read."
        if left := self._unbuilt.get(bare_name(name)):
            return f"{left[0]} launches it, and is not built."
        return None

    @cached_property
    def _unbuilt(self) -> dict[str, list[str]]:
        """The files by each kernel's name. One that was never built is no loss, nor is it once it is moved."""
        before, after = (
            group_by(((name, path) for path, names in it.unbuilt.items() for name in names), lambda it: it[0])
            for it in (self._before, self._after)
        )
        return {
            name: [path for _, path in own if (name, path) not in before.get(name, ())]
            for name, own in after.items()
            if len(own) > len(before.get(name, ()))
        }
