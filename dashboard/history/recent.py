"""Keep what was last worked out of runs: a few of the largest, or many small ones."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

_MAX_KERNELS = 160_000
_FEWEST, _MOST = 2, 64  # values

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V")


class Recent(Generic[_K, _V]):
    """Threads share the values, and must not change them."""

    def __init__(self, kernels_in: Callable[[_V], int]) -> None:
        def size(value: _V) -> int:
            return min(max(kernels_in(value), _MAX_KERNELS // _MOST), _MAX_KERNELS // _FEWEST)

        self._lock, self._values = threading.Lock(), LRUCache[_K, _V](_MAX_KERNELS, size)

    def get(self, key: _K) -> _V | None:
        with self._lock:
            return self._values.get(key)

    def put(self, key: _K, value: _V) -> _V:
        with self._lock:
            self._values[key] = value
        return value

    def of(self, key: _K, make: Callable[[], _V]) -> _V:
        return self.put(key, make()) if (value := self.get(key)) is None else value

    def cache_clear(self) -> None:
        with self._lock:
            self._values.clear()
