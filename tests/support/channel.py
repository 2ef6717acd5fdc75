"""A conda channel on loopback, with packages that a test makes."""

import contextlib
import functools
import hashlib
import io
import json
import platform
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

SUBDIR = "linux-aarch64" if platform.machine() == "aarch64" else "linux-64"
_WITH_NVCC = (f"cuda-nvcc-dev_{SUBDIR}", "cuda-nvvm-impl", "cuda-cccl", "cuda-cudart-dev", "cuda-driver-dev")


class Channel:
    def __init__(self, folder, url, downloads):
        self.folder, self.url, self.downloads, self._records = folder, url, downloads, {}
        for subdir in ("noarch", SUBDIR):
            (folder / subdir).mkdir(parents=True)
            (folder / subdir / "repodata.json").write_text(
                json.dumps({"info": {"subdir": subdir}, "packages": {}})
            )

    def add(self, name, files=None, version="1"):
        """Every file is a program. Returns the package's own file."""
        index = {
            "name": name,
            "version": version,
            "build": "0",
            "build_number": 0,
            "depends": [],
            "subdir": SUBDIR,
        }
        paths = [{"_path": path, "path_type": "hardlink"} for path in files or {}]
        info = {
            "info/index.json": json.dumps(index),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        }
        package = self.folder / SUBDIR / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(package, "w:bz2") as archive:
            for path, text in (info | (files or {})).items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        self._records.setdefault(
            package.name, index | {"sha256": hashlib.sha256(package.read_bytes()).hexdigest()}
        )
        listing = {"info": {"subdir": SUBDIR}, "packages": self._records}
        (self.folder / SUBDIR / "repodata.json").write_text(json.dumps(listing))
        return package

    def add_toolkit(self, version, programs):
        """Its nvcc and ptxas run those in the folder `programs`."""
        scripts = {f"bin/{name}": f'#!/bin/sh\nexec {programs}/{name} "$@"\n' for name in ("nvcc", "ptxas")}
        self.add("cuda-version", version=version)
        self.add("cuda-nvcc-tools", scripts)
        for name in (*_WITH_NVCC, "cuda-nvdisasm"):
            self.add(name)


@contextlib.contextmanager
def serving_channel(folder):
    downloads = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            downloads.extend([self.path.rpartition("/")[2]] * self.path.endswith(".tar.bz2"))

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield Channel(folder, f"http://127.0.0.1:{server.server_port}", downloads)
        finally:
            server.shutdown()
