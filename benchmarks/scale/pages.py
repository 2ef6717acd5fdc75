"""The pages to time, for a site as it stands. Each is as far from the newest commit on a small site as on a large."""

import hashlib
from urllib.parse import urlencode

from benchmarks.scale.site import SLUG, Site
from benchmarks.scale.symbols import template_name

_BACK = 60  # commits, for an old one: a kernel's chart then has as many before and after it on either site


def pages_of(site: Site) -> dict[str, str]:
    """Paths, by name."""
    web, api = f"/p/{SLUG}", f"/api/v1/projects/{SLUG}"
    shas = site.origin.shas[: site.commits]
    first, old, tip = shas[0], shas[max(-1 - _BACK, -len(shas))], shas[-1]
    alerts = site.http.get(f"{api}/alerts?state=open").json()["items"]
    pull = site.http.get(f"{api}/pulls?limit=1").json()["items"][0]["number"]
    key = alerts[-1]["kernel"]
    kernel = hashlib.sha256(key.encode()).hexdigest()[:16]
    template = f"tensorlib::kernel::{template_name(5)}"
    return {
        "Projects": "/",
        "Overview": f"{web}/",
        "Badge": f"{web}/badge.svg",
        "History": f"{web}/history/",
        "History, last page": f"{web}/history/?page=9999",
        "History, by author and status": f"{web}/history/?author=a&status=fail",
        "History, by 75 kernels": f"{web}/history/?kernel=split_k_conv_v1",
        "History, by 1,000 kernels": f"{web}/history/?kernel=gemm",
        "History, by no kernel's name": f"{web}/history/?kernel=nonesuch",
        "Commit": f"{web}/c/{tip}/",
        "Commit, old": f"{web}/c/{old}/",
        "Kernels": f"{web}/kernels/",
        "Kernels, searched and sorted": f"{web}/kernels/?q=gemm+half&sort=-registers",
        "Kernels of a template, old": f"{web}/c/{old}/kernels/?{urlencode({'template': template})}",
        "Kernel": f"{web}/k/{kernel}/",
        "Kernel, old": f"{web}/k/{kernel}/?at={old}",
        "Compare with the base": f"{web}/compare/",
        f"Compare, {_BACK} commits apart": f"{web}/compare/?base={old}&head={tip}",
        "Compare the first and the last": f"{web}/compare/?base={first}&head={tip}",
        "Alerts": f"{web}/alerts/",
        "Alerts, all": f"{web}/alerts/?state=all",
        "Alert": f"{web}/alerts/{alerts[-1]['id']}/",
        "Pull requests": f"{web}/pulls/",
        "Pull request": f"{web}/pulls/{pull}/",
        "API: project": api,
        "API: trends": f"{api}/trends",
        "API: 50 commits": f"{api}/commits?limit=50",
        "API: 50 alerts": f"{api}/alerts?limit=50",
        "API: 50 pull requests": f"{api}/pulls?limit=50",
        "API: 1,000 kernels": f"{api}/kernels",
        "API: kernel": f"{api}/kernels/{kernel}",
        "API: compare with the base": f"{api}/compare",
        f"API: compare, {_BACK} commits apart": f"{api}/compare?base={old}&head={tip}",
        # These answers themselves grow with history, up to the default limit of 1,000.
        "API: all commits": f"{api}/commits",
        "API: all alerts": f"{api}/alerts",
        "API: all pull requests": f"{api}/pulls",
    }
