"""Say whose each traced launch is: a kernel of the build, one that the program compiled, or a library's."""

import statistics
from pathlib import Path

from collectors.facts.observed import Observed, Trace
from collectors.grouping import group_by
from collectors.hardware.devices import bare_device
from collectors.hardware.loading import chosen_image
from collectors.identity.names import kernel_name
from collectors.kernels import Kernel
from collectors.launches.trace.compiled import add_compiled_kernels
from collectors.launches.trace.table import Figures, Row
from collectors.report import Gpu, Report
from collectors.rules.evidence import as_device
from collectors.rules.launch import judge_launch, refusals

_Origin = tuple[str, str, Figures]  # program, symbol and figures


def attribute(
    report: Report, gpu: Gpu, runs: list[list[Row]], images: list[Path], root: Path, top: Path
) -> None:
    trace = report.trace or Trace()
    by_symbol = group_by(range(len(report.kernels)), lambda index: report.kernels[index].symbol)
    origins = dict.fromkeys((row.program, row.symbol, row.figures) for rows in runs for row in rows)
    compiled = add_compiled_kernels(
        report, gpu, {it[1:] for it in origins if it[1] not in by_symbol}, images, top
    )
    copies = {
        it: _own_copies(it, by_symbol[it[1]], report.kernels, gpu, root)
        if it[1] in by_symbol
        else compiled.get(it[1:], ())
        for it in origins
    }
    numbered = ((number, row) for number, rows in enumerate(runs) for row in rows)
    alike = group_by(numbered, lambda it: (copies[it[1][:3]], it[1].symbol, it[1].launch, it[1].error))
    for (kernels, symbol, launch, error), entries in alike.items():
        by_run = [[row for _, row in rows] for rows in group_by(entries, lambda it: it[0]).values()]
        count, first = sum(row.count for row in by_run[0]), by_run[0][0]
        if first.is_suspect and not _is_explained(first, [report.kernels[it] for it in kernels], gpu):
            continue
        if not kernels and not error:
            trace.library_launches += count
            continue
        times = ([row.nanoseconds for row in rows if row.nanoseconds] for rows in by_run)
        medians = tuple(round(statistics.median(it)) for it in times if it)
        trace.launches.append(
            Observed(kernel_name(symbol), kernels, launch, count, error, medians, first.is_merged)
        )
    suspects = {row.error for rows in runs for row in rows if row.is_suspect}
    for error in sorted(filter(None, suspects - {it.error for it in trace.launches})):
        trace.faults.append(
            f"A graph was refused ({error}), and no limit of any of its kernels explains that."
        )
    trace.launches.sort(key=lambda it: (it.name, -it.count, repr(it.launch)))


def _own_copies(
    origin: _Origin, namesakes: list[int], kernels: list[Kernel], gpu: Gpu, root: Path
) -> tuple[int, ...]:
    """Several programs, or several files of one, can each have a kernel with that symbol."""
    program, _, figures = origin
    device = bare_device(gpu.arch)
    in_program = [it for it in namesakes if str(root / kernels[it].artifact) == program]
    namesakes = in_program or namesakes
    matching = {
        kernels[it].module
        for it in namesakes
        if device
        and chosen_image([kernels[it].arch], device)
        and (kernels[it].registers, device.max_block(kernels[it])) == (figures.registers, figures.max_threads)
    }
    namesakes = [it for it in namesakes if kernels[it].module in matching] or namesakes
    return tuple(namesakes) if len({kernels[it].key for it in namesakes}) == 1 else ()


def _is_explained(row: Row, copies: list[Kernel], gpu: Gpu) -> bool:
    device = bare_device(gpu.arch)
    return device is not None and any(
        refusals(judge_launch(it, row.launch, as_device(gpu, device)))
        for it in copies
        if chosen_image([it.arch], device)
    )
