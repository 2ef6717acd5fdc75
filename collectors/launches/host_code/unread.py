"""Name the files whose host code no compiler left for us."""

from pathlib import PurePosixPath

from collectors.grouping import group_by
from collectors.identity.names import bare_name
from collectors.launches.host_code.units import HostCode
from collectors.report import Report
from collectors.source.inventory import Inventory

_COMPILED = (".cu", ".hip", ".cpp", ".cc", ".cxx", ".c")
_MAX_NAMED = 5


def note_unread(report: Report, code: HostCode, inventory: Inventory) -> None:
    registered = {symbol for unit in code.program.units.values() for symbol in unit.kernels.values()}
    hosted = {module.index for module in report.modules if module.role != "loose"}
    kernels = {
        n: it for n, it in enumerate(report.kernels) if it.module in hosted and it.symbol not in registered
    }
    compiled = [path for path in inventory if path.endswith(_COMPILED)]
    by_name = group_by(compiled, lambda it: PurePosixPath(it).name)
    by_stem = group_by(compiled, lambda it: PurePosixPath(it).stem)
    files: set[str] = set()
    for name, object_file in code.unread:
        namesakes = by_name.get(name) or by_stem.get(name, [])
        # In a linked file, a source that the checkout lacks is a library's.
        files.update([it for it in namesakes if any(inventory[it])] or filter(None, [object_file]))
    names = {bare_name(kernel.name) for kernel in kernels.values()}
    names -= {bare_name(it.name) for it in report.kernels if it.symbol in registered} if names else set()
    files.update(path for path in compiled if inventory[path].defined & names)
    if kernels and not files and not registered:
        files.update(kernel.artifact for kernel in kernels.values())
    report.omissions.unread, report.omissions.unread_kernels = sorted(files), list(kernels)
    if files:
        more = f" and {len(files) - _MAX_NAMED:,} more" if len(files) > _MAX_NAMED else ""
        report.notes.append(
            f"The host code was not read for {', '.join(sorted(files)[:_MAX_NAMED])}{more}, so the launches there "
            "are unknown. The build must compile each file anew, and keep NVCC_APPEND_FLAGS, CCC_OVERRIDE_OPTIONS "
            "and COMPILER_PATH in its compiler's environment. It may add to them."
        )
