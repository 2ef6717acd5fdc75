"""What a site takes on disk. Nothing is vacuumed first, and nothing is left out but PostgreSQL's write-ahead log."""

import contextlib
import sqlite3

import psycopg

from benchmarks.scale.site import Site

_SQLITE_TABLES = (
    "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1 ORDER BY 2 DESC"
)
_POSTGRES_TABLES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables ORDER BY 2 DESC"


def stored_bytes(site: Site) -> dict[str, int]:
    """By part. Files count by the blocks that they take, the mirror of the repository among them."""
    files = {path: 512 * path.lstat().st_blocks for path in site.home.rglob("*")}
    mirror = sum(size for path, size in files.items() if path.is_relative_to(site.home / "mirrors"))
    total = sum(files.values())
    if site.database_url:
        with psycopg.connect(site.database_url) as connection:
            tables = connection.execute(_POSTGRES_TABLES).fetchall()
            total += connection.execute("SELECT pg_database_size(current_database())").fetchall()[0][0]
    else:
        with contextlib.closing(sqlite3.connect(site.home / "boundwatch.sqlite3")) as file:
            tables = file.execute(_SQLITE_TABLES).fetchall()
    parts = {name.removeprefix("dashboard_"): size for name, size in tables[:4]} | {"mirror": mirror}
    return parts | {"the rest": total - sum(parts.values())}
