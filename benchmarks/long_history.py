"""Grow sites of 10,000 kernels on 2 architectures to 200 and to 2,000 commits, 0.5% changing in each, and compare.

python -m benchmarks.long_history PATH_OF_LNT [--database sqlite|postgresql] [--commits SHORT LONG]
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

from benchmarks.fleet.backing import Postgres
from benchmarks.scale.growth import ingest_times, page_lines
from benchmarks.scale.library import Library
from benchmarks.scale.lnt import Lnt
from benchmarks.scale.site import Site, worker_upload
from benchmarks.scale.size import stored_bytes

KERNELS, ARCHITECTURES, SHARE_CHANGING = 10_000, 2, 0.005
PAGE_ROUNDS, INGEST_ROUNDS, LNT_POINTS = 9, 40, 20


def new_library() -> Library:
    return Library(KERNELS, ARCHITECTURES, SHARE_CHANGING)


def grow(sites: list[Site], commits: int) -> Library:
    """Each report goes to the workers' route. The library is left at the next commit."""
    library = new_library()
    while library.commit < commits:
        if behind := [site for site in sites if site.commits == library.commit]:
            upload = worker_upload(library.report())
            seconds = [f"{site.take_commit(upload):.2f} s" for site in behind]
            if library.commit % 100 == 0:
                print(f"Commit {library.commit} of {commits}: {', '.join(seconds)}", file=sys.stderr)
        library.advance()
    return library


def give_history(lnt: Lnt) -> None:
    """Of fewer kernels than ours, which can only make its page faster."""
    library = Library(2000, 1, 0.01)
    while lnt.runs < LNT_POINTS:
        lnt.submit(library.report())
        library.advance()


def measure(short: Site, long: Site, lnt: Lnt, commits: list[int]) -> None:
    sides = [(site, grow([site], count)) for site, count in zip((short, long), commits, strict=True)]
    for line in page_lines(short, long, lnt, PAGE_ROUNDS):
        print(line, flush=True)
    print()
    for site in (short, long):
        parts, records = stored_bytes(site), KERNELS * ARCHITECTURES * site.commits
        total, each = (
            sum(parts.values()),
            ", ".join(f"{name} {it / records:.2f}" for name, it in parts.items()),
        )
        print(
            f"At {site.commits:,} commits: {total / 1e6:.0f} MB, {total / records:.2f} bytes a record ({each})"
        )
    print(
        f"Ingest after the short history, after the long, and their ratio: {ingest_times(sides, INGEST_ROUNDS)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lnt", type=Path)
    parser.add_argument("--database", choices=("sqlite", "postgresql"), default="sqlite")
    parser.add_argument("--commits", type=int, nargs=2, default=[200, 2000], metavar=("SHORT", "LONG"))
    options, config = parser.parse_args(), new_library().config
    if not 2 <= options.commits[0] <= options.commits[1]:
        parser.error("--commits takes two numbers from 2 on, the smaller first.")
    with contextlib.ExitStack() as stack:
        folder, urls = Path(stack.enter_context(tempfile.TemporaryDirectory())), ["", ""]
        lnt = stack.enter_context(contextlib.closing(Lnt(options.lnt, folder / "lnt")))
        if options.database == "postgresql":
            data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            postgres = stack.enter_context(contextlib.closing(Postgres(data)))
            urls = [postgres.new_database(), postgres.new_database()]
        short, long = (
            stack.enter_context(
                contextlib.closing(Site(folder / name, config, count + INGEST_ROUNDS + 1, url))
            )
            for name, count, url in zip(("short", "long"), options.commits, urls, strict=True)
        )
        give_history(lnt)
        measure(short, long, lnt, options.commits)


if __name__ == "__main__":
    main()
