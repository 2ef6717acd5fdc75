"""Store and compare reports of 2,000 kernels, 1% changed, in LNT and in Boundwatch by turns.

python -m benchmarks.beside_lnt PATH_OF_LNT
"""

import argparse
import contextlib
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.scale.library import Library
from benchmarks.scale.lnt import Lnt
from benchmarks.scale.site import SLUG, Site, worker_upload
from benchmarks.scale.timing import milliseconds

WARM_UP, ROUNDS = 6, 15

_RUNS_APART = 5

Round = dict[str, tuple[float, float]]  # LNT's seconds and ours


def one_round(library: Library, lnt: Lnt, worker_site: Site, ci_site: Site, site: Site) -> Round:
    report, found = library.report(), Round()
    stored = lnt.submit(report)
    found["Store and compare a worker's report"] = stored, worker_site.take_commit(worker_upload(report))
    site.take_commit(worker_upload(report))  # whose caches are emptied for each page
    take = (
        ci_site.take_commit_from_ci if ci_site.commits else lambda it: ci_site.take_commit(worker_upload(it))
    )
    found["The same from CI, with the fetch of its commit"] = stored, take(report)
    for name, back in (("its base", 1), (f"a run {_RUNS_APART} commits back", _RUNS_APART)):
        if library.commit >= back:
            base, head = (site.origin.shas[library.commit - it] for it in (back, 0))
            theirs, ours = lnt.comparison_page(back), f"/p/{SLUG}/compare/?base={base}&head={head}"
            site.forget()
            for visit in ("first visit", "repeated"):
                found[f"Comparison page, with {name}: {visit}"] = lnt.seconds(theirs), site.seconds(ours)
    library.advance()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lnt", type=Path)
    program, library = parser.parse_args().lnt, Library(2000, 1, 0.01)
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        lnt = stack.enter_context(contextlib.closing(Lnt(program, folder / "lnt")))
        sites = [
            stack.enter_context(contextlib.closing(Site(folder / name, library.config, WARM_UP + ROUNDS)))
            for name in ("worker", "ci", "pages")
        ]
        for number in range(WARM_UP + ROUNDS):
            for name, pair in one_round(library, lnt, *sites).items():
                times[name] += [pair] * (number >= WARM_UP)
    print("| Measure | LNT | Boundwatch | Times as fast | Range |\n|---|---|---|---|---|")
    for name, pairs in times.items():
        ratios = [theirs / ours for theirs, ours in pairs]
        medians = " | ".join(milliseconds(median(side)) for side in zip(*pairs, strict=True))
        print(f"| {name} | {medians} | {median(ratios):.1f} | {min(ratios):.1f} to {max(ratios):.1f} |")


if __name__ == "__main__":
    main()
