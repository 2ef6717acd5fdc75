"""A site of two web hosts and two background hosts. They share PostgreSQL and Redis, and no folder."""

import secrets
import shutil
import subprocess
import time
from pathlib import Path

from benchmarks.fleet.backing import Postgres, Redis, unused_port
from benchmarks.fleet.balancer import Balancer
from benchmarks.fleet.cluster import Cluster, kill_tree

NAMES = ("web0", "background0", "web1", "background1")


class Hosts(Cluster):
    def __init__(
        self, folder: Path, postgres: Postgres, redis: Redis, lease_seconds: float = 60, **settings: str
    ) -> None:
        self.site_redis = Redis()
        keys = {f"BOUNDWATCH_{name}_KEY": secrets.token_hex(32) for name in ("SECRET", "ENCRYPTION")}
        settings |= keys | {"BOUNDWATCH_SITE_BROKER_URL": self.site_redis.url}
        super().__init__(folder, postgres, redis, lease_seconds, **settings)
        self.hosts: dict[str, subprocess.Popen[bytes]] = {}
        self._ports = {name: unused_port() for name in NAMES if name.startswith("web")}
        self._balancer = Balancer(self._port, list(self._ports.values()))

    def start_site(self) -> None:
        for name in NAMES:
            self._start_host(name)

    def lose_host(self, name: str, seconds: float) -> None:
        """Its processes are killed. It comes back after that long, with an empty data folder."""
        kill_tree(self.hosts[name].pid)
        self.hosts[name].wait()
        time.sleep(seconds)
        shutil.rmtree(self.folder / name, ignore_errors=True)
        self._start_host(name)

    def site_processes(self) -> dict[str, "subprocess.Popen[bytes]"]:
        return self.hosts

    def close(self) -> None:
        super().close()
        self._balancer.close()
        self.site_redis.close()

    def _start_host(self, name: str) -> None:
        role = ["web", f"--port={self._ports[name]}"] if name in self._ports else ["background"]
        self.hosts[name] = self._start(
            "site", role, self._site_env | {"BOUNDWATCH_HOME": str(self.folder / name)}
        )
