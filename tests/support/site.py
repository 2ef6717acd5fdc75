"""A real `boundwatch serve`, and a real browser to look at it."""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx

from tests.support.command import COMMAND, boundwatch
from tests.support.services import free_port, wait_for
from tests.support.tools import cached, need

_DATABASE = "boundwatch.sqlite3"
_AXE = """async (only) => {
  await new Promise(requestAnimationFrame);  // the charts are painted again
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...only });
  return violations
    .filter((it) => ["serious", "critical"].includes(it.impact))
    .flatMap((it) => it.nodes.map((node) => `${it.id} at ${node.html.slice(0, 200)}: ${node.failureSummary}`));
}"""


class Site:
    def __init__(self, folder, **env):
        self.home, self._output, self.port = folder / "home", folder / "serve.log", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"BOUNDWATCH_HOME": str(self.home), **env}

    @contextlib.contextmanager
    def serving(self, *arguments):
        self._skip_migrating()
        with self.running("serve", "--port", self.port, *arguments, output=self._output) as self.process:
            wait_for(lambda: "Sign in:" in self.output or self.process.poll() is not None)
            assert self.process.poll() is None, self.output
            yield self

    @contextlib.contextmanager
    def running(self, *arguments, output, **env):
        command = [*COMMAND, *map(str, arguments)]
        env = os.environ | self.env | env
        with (
            output.open("w") as file,
            subprocess.Popen(command, env=env, stdout=file, stderr=file) as process,
        ):
            try:
                yield process
            finally:
                process.send_signal(signal.SIGINT)
                try:
                    process.wait(60)
                finally:
                    process.kill()
                    print(output.read_text())

    @property
    def output(self):
        return self._output.read_text()

    @property
    def sign_in_link(self):
        return re.search(r"Sign in: (\S+)", self.output)[1]

    def track(self, *arguments):
        self._skip_migrating()
        result = boundwatch("track", *arguments, env=self.env)
        assert result.returncode == 0, result.stderr
        return result

    def get(self, path):
        return httpx.get(
            self.url + path, trust_env=False, timeout=60, verify=False
        )  # spares reading certificates

    def items(self, slug, what):
        return self.get(f"/api/v1/projects/{slug}/{what}").raise_for_status().json()["items"]

    def statuses(self, slug, count):
        """Oldest first, once that many commits have been measured."""

        def settled():
            statuses = [commit["status"] for commit in reversed(self.items(slug, "commits"))]
            return len(statuses) == count and "pending" not in statuses and statuses

        return wait_for(settled, 300)

    def _skip_migrating(self):
        """It takes seconds, and the tutorial, the upgrades and each site on PostgreSQL test it."""
        if "BOUNDWATCH_DATABASE_URL" not in self.env and not self.home.exists():
            self.home.mkdir(mode=0o700, parents=True)
            (self.home / _DATABASE).write_bytes(_empty_database())


@functools.cache
def _empty_database():
    with tempfile.TemporaryDirectory() as home:
        boundwatch("django", "migrate", env={"BOUNDWATCH_HOME": home}, check=True)
        return Path(home, _DATABASE).read_bytes()


@contextlib.contextmanager
def browser_page(site):
    """A page that fails the test on a console error, or on a request to any other host."""
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    need(chromium, "Chromium (Debian's chromium)")
    faults = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_context().new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "request", lambda it: it.url.startswith((site.url, "data:", "blob:")) or faults.append(it.url)
        )
        yield page
    assert faults == []


def barriers(page):
    """What axe finds serious or critical on the page as it is now, in light and in dark."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(
            cached("files/axe.min.js").read_text() + "; null"
        )  # which the content policy would not load
    found = []
    # Only colours differ between the two.
    for scheme, only in (("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        found += [f"{page.url}, {scheme}: {it}" for it in page.evaluate(_AXE, only)]
    return found
