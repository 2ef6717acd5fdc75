"""Tune Python's garbage collector, in processes that are Boundwatch's own."""

import atexit
import gc


def collect_seldom() -> None:
    """Modules and reports are hundreds of thousands of live objects. Walking them took 40% of a short command."""
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
