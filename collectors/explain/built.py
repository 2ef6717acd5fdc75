"""Explain kernels of binaries that are already built. Nothing is compiled again, so no figure can change."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from collectors.binaries.amdgpu import CodeObject
from collectors.binaries.containers import READ_FAULTS, cause_of
from collectors.binaries.cubin import Cubin
from collectors.binaries.scan import reopen
from collectors.builds.ptxas import Ptxas
from collectors.errors import ToolError
from collectors.explain.amd import read_code_object
from collectors.explain.excerpts import Excerpts
from collectors.explain.instructions import Listing
from collectors.explain.lines import tally_lines
from collectors.explain.model import Explained, Explanation, Unexplained, Wanted
from collectors.explain.nvidia import read_cubin
from collectors.grouping import group_by
from collectors.kernels import Kernel, Module
from collectors.paths import portable_path
from collectors.processes import plain_temporary_folder
from collectors.wording import plural, shorten

_NO_LINE_TABLE = (
    "Its binary has no line table. Compile it with nvcc's -lineinfo or clang's -gline-tables-only, "
    "and do not strip it."
)


class Built:
    """The kernels and modules of binaries in `root`, whose sources lie in `top`."""

    def __init__(
        self,
        name: str,
        kernels: list[Kernel],
        modules: list[Module],
        root: Path,
        top: Path,
        env: Mapping[str, str],
        is_project: bool = True,
    ) -> None:
        self.name, self.kernels = name, kernels
        self._modules = {module.index: module for module in modules}
        self._root, self._top, self._env = root, top.resolve(), env
        self._excerpts = Excerpts(self._top, is_project)

    def copy_of(self, wanted: Wanted) -> Kernel | None:
        """Return the copy that spills most, and then that with the most registers."""
        copies = [kernel for kernel in self.kernels if kernel.key == wanted.key]
        if wanted.arch:
            exact = [kernel for kernel in copies if kernel.arch == wanted.arch]
            copies = exact or [kernel for kernel in copies if _plain(kernel.arch) == _plain(wanted.arch)]
        return max(copies, key=lambda kernel: (kernel.spill_bytes or 0, kernel.registers), default=None)

    def explain(self, wanted: Sequence[Wanted], progress: Callable[[str], object]) -> Explained:
        result, copies = Explained(self.name), {}
        for request in dict.fromkeys(wanted):
            if kernel := self.copy_of(request):
                copies[kernel.key, kernel.arch] = kernel
            else:
                where = f" for {request.arch}" if request.arch else ""
                cause = f"The build's binaries hold no such kernel{where}."
                result.unexplained.append(Unexplained(request.key, request.arch, cause))
        by_image = group_by(copies.values(), lambda kernel: (kernel.module, kernel.arch, kernel.from_ptx))
        for kernels in by_image.values():
            try:
                result.explanations += self._explain_image(kernels, progress)
            except (ToolError, *READ_FAULTS) as error:
                cause = (
                    str(error)
                    if isinstance(error, ToolError)
                    else f"Its binary cannot be read: {cause_of(error)}."
                )
                result.unexplained += [Unexplained(kernel.key, kernel.arch, cause) for kernel in kernels]
        order = list(copies)
        result.explanations.sort(key=lambda explanation: order.index((explanation.key, explanation.arch)))
        return result

    def _explain_image(self, kernels: list[Kernel], progress: Callable[[str], object]) -> list[Explanation]:
        image = self._image(kernels[0])
        with plain_temporary_folder() as scratch:
            (path := scratch / "image").write_bytes(image)
            if kernels[0].is_amd:
                compiler, listings = CodeObject(image).producer, read_code_object(path, kernels, self._env)
            else:
                compiler, listings = Cubin(image).producer, read_cubin(path, kernels, self._env, progress)
        return [self._explanation(*pair, compiler) for pair in zip(kernels, listings, strict=True)]

    def _image(self, kernel: Kernel) -> memoryview:
        """Return the machine code that the kernel's figures were read from."""
        module = self._modules[kernel.module]
        for _, images in reopen(self._root, [module]):
            for image in images:
                if image.arch != (kernel.from_ptx or kernel.arch):
                    continue
                data = image.load()
                if kernel.from_ptx:
                    text, ptxas = bytes(data).rstrip(b"\0"), Ptxas(self._env)
                    data = memoryview(
                        ptxas.compile(text, image.ptxas_options, kernel.arch, module.relocatable)
                    )
                copies = (CodeObject if kernel.is_amd else Cubin)(data).kernels(kernel.arch)
                if any((copy.symbol, copy.registers) == (kernel.symbol, kernel.registers) for copy in copies):
                    return data
        raise ToolError(
            f"The driver would link its code for {kernel.arch} from PTX. Compile for {kernel.arch}."
        )

    def _explanation(self, kernel: Kernel, listing: Listing, compiler: str | None) -> Explanation:
        tally = tally_lines(listing, self._locate)
        excerpts, is_whole = self._excerpts.of(kernel.name, tally.lines, tally.peak)
        unplaced = max((kernel.spill_bytes or 0) - sum(line.spill_bytes for line in tally.lines), 0)
        notes = listing.notes[:8]
        if not tally.lines:
            notes.append(_NO_LINE_TABLE)
        elif unplaced:
            notes.append(f"{plural(unplaced, 'byte')} of its spills could not be placed on a line.")
        if kernel.spill_bytes is None:
            notes.append("Its spills are unknown: before CUDA 12.6, a binary does not mark them.")
        if tally.left_out:
            notes.append(f"{plural(tally.left_out, 'line')} with the fewest registers are left out.")
        if kernel.from_ptx:
            notes.append(f"This is an estimate: its PTX for {kernel.from_ptx} was put through ptxas.")
        if not kernel.linked:
            notes.append("It is not device-linked, so the functions that it calls are left out.")
        return Explanation(
            kernel=kernel.name,
            key=kernel.key,
            arch=kernel.arch,
            registers=kernel.registers,
            spill_bytes=kernel.spill_bytes,
            launch_bound=kernel.launch_bound,
            register_cap=kernel.register_cap,
            compiler=compiler,
            peak_registers=tally.peak_registers,
            peak=tally.peak,
            unplaced_spill_bytes=unplaced,
            lines=tally.lines,
            excerpts=excerpts,
            has_all_source=is_whole and not tally.left_out,
            notes=notes,
        )

    def _locate(self, path: str) -> tuple[str, bool]:
        file = self._excerpts.file(str(self._root.absolute() / path))
        return (file.path, True) if file else (shorten(portable_path(path, self._top), 200), False)


def _plain(arch: str) -> str:
    """Return `gfx90a` for `gfx90a:xnack-`, and `sm_90` for `sm_90a`."""
    return arch.rstrip("af") if arch.startswith("sm_") else arch.partition(":")[0]
