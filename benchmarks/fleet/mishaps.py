"""What can befall a cluster. Whatever is killed is started again at once, as systemd would."""

import random
from collections.abc import Callable

from benchmarks.fleet.cluster import Cluster, kill_tree
from workers.usage import process_tree

Mishap = Callable[[Cluster, random.Random], None]

_ATTEMPTS = 3  # that a job has


def kill_worker(cluster: Cluster, dice: random.Random) -> None:
    """A busy one, if there is any. A job's last attempt is spared: losing that ends it as an error, by design."""
    running = dict(
        cluster.rows("SELECT worker, max(faults) FROM dashboard_job WHERE state = 'running' GROUP BY 1")
    )
    busy = [name for name, faults in running.items() if faults + 1 < _ATTEMPTS]
    if names := sorted(busy or cluster.workers.keys() - running.keys()):
        name = dice.choice(names)
        cluster.workers[name].kill()
        cluster.start_worker(name)


def kill_whole_site(cluster: Cluster, dice: random.Random) -> None:
    kill_tree(cluster.site.pid)
    cluster.site.wait()
    cluster.start_site()


def kill_serve_alone(cluster: Cluster, dice: random.Random) -> None:
    cluster.site.kill()
    cluster.site.wait()
    cluster.start_site()


def kill_web_server(cluster: Cluster, dice: random.Random) -> None:
    for child in process_tree(cluster.site.pid)[1:2]:
        kill_tree(child.pid)


def flush_redis(cluster: Cluster, dice: random.Random) -> None:
    cluster.redis.flush()


def crash_database(cluster: Cluster, dice: random.Random) -> None:
    cluster.wait_until_ready()  # a `serve` that is starting would say that there is no database, and end
    cluster.postgres.crash(away_seconds=1.2 * cluster.lease_seconds)
