"""Set a site with a long history against one with a short history, by turns."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from benchmarks.scale.library import Library
from benchmarks.scale.lnt import HISTORY_PAGE, Lnt
from benchmarks.scale.pages import pages_of
from benchmarks.scale.site import Site, worker_upload
from benchmarks.scale.timing import milliseconds


class Pair(NamedTuple):
    """Of figures."""

    short: float
    long: float


class Times(NamedTuple):
    """The seconds of each round."""

    rounds: list[Pair]

    def __str__(self) -> str:
        short, long = (milliseconds(median(side)) for side in zip(*self.rounds, strict=True))
        return f"{short} | {long} | {median(it.long / it.short for it in self.rounds):.2f}"

    @property
    def long(self) -> float:
        return median(it.long for it in self.rounds)


def page_lines(short: Site, long: Site, lnt: Lnt, rounds: int) -> Iterator[str]:
    """A first visit finds no stored data in the server's memory, as after a restart."""
    yield (
        f"| Page | First visit at {short.commits:,} | At {long.commits:,} | Ratio "
        f"| Repeated at {short.commits:,} | At {long.commits:,} | Ratio "
        "| LNT's history page | First visit, in times that | Queries |"
    )
    yield "|---" * 10 + "|"
    short_pages, long_pages = pages_of(short), pages_of(long)
    for name in long_pages:
        sides = ((short, short_pages[name]), (long, long_pages[name]))
        first, repeated, theirs = Times([]), Times([]), []
        queries = []
        for site, path in sides:
            site.forget()
            queries.append(site.queries(path))
        for _ in range(rounds):
            lnt.seconds(HISTORY_PAGE)
            theirs.append(lnt.seconds(HISTORY_PAGE))
            short.forget()
            long.forget()
            for times in (first, repeated):
                times.rounds.append(Pair(*(site.seconds(path) for site, path in sides)))
        yield (
            f"| {name} | {first} | {repeated} | {milliseconds(median(theirs))} "
            f"| {first.long / median(theirs):.1f} | {queries[0]}, {queries[1]} |"
        )


def ingest_times(sides: list[tuple[Site, Library]], rounds: int) -> Times:
    """Each library is at its site's next commit. The first round fills the caches, as any earlier ingest would."""
    times = []
    for _ in range(rounds + 1):
        times.append(Pair(*(site.take_commit(worker_upload(library.report())) for site, library in sides)))
        for _, library in sides:
            library.advance()
    return Times(times[1:])
