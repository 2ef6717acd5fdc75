import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from dashboard.background.processes import TaskPool


def test_a_process_that_is_being_started_is_not_taken_for_a_dead_one(monkeypatch):
    pool = TaskPool.BlockingPool(1, threads=False)
    pool._worker_handler._state = pool._state
    monkeypatch.setattr(pool, "_process_register_queues", lambda *_: time.sleep(0.2))  # just before its start
    try:
        pool.grow(1)
        with ThreadPoolExecutor() as threads:
            for tending in [threads.submit(pool.maintain_pool) for _ in range(2)]:
                tending.result()
        assert [process.is_alive() for process in pool._pool] == [True, True]
    finally:
        pool._terminate.cancel()  # it would wait for threads that this pool lacks
        for process in pool._pool:
            os.kill(process.pid, signal.SIGKILL)
