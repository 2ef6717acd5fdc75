"""Every route, with every method, as every kind of visitor."""

import re
from urllib.parse import urlsplit

from tests.support.forges import TOKEN
from tests.support.populated import routes
from tests.support.rehearsal import BROWSERS, MISSING, PASSWORD, PRIVATE, PUBLIC, TOKENS, rehearsal

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")

EVERYBODY = {"stranger", *BROWSERS, *TOKENS}
READERS = EVERYBODY - {"revoked token"}
ACCOUNTS = READERS - {"stranger", "upload token", "worker token", "metrics token"}
ADMINISTRATORS = {"administrator", "admin token"}
OWNERS = ADMINISTRATORS | {"narrowed token"}  # who administer a project
MAINTAINERS = OWNERS | {"neighbour", "maintainer", "write token"}
KEEPERS = BROWSERS | {"admin token"}  # who may manage tokens
MEMBERS = ACCOUNTS - {"outsider", "neighbour", "narrowed token"}  # of the private project
WORKERS = {"worker token"}
NOBODY = set()

P, API, WORKER = "/p/{slug}", "/api/v1/projects/{slug}", "/api/v1/worker"
NODE = {"worker": "other", "queues": ["default"]}
FORGE = {"kind": "gitlab", "url": "{forge}", "repository": "team/kernels", "token": TOKEN, "app_id": ""}
SETTINGS = {"forks": "build", "whole_push": 5, "rebuild_hours": 1, "poll_seconds": 9, "builder": "workers"}
SETTINGS |= {"notify": "", "config": ""}
NEW = {"source": "{source}", "name": "new", "branch": "main", "last": 1, "builder": "workers"}

# A method and a route, who may, and what they send. It must succeed for them, and for nobody else.
# A page takes a POST only from a browser, and answers HEAD as it does GET. No other method may work.
TABLE = [
    ("GET /", READERS),
    ("GET /?format=csv", READERS),
    ("GET /new/", ADMINISTRATORS),
    ("POST /new/", ADMINISTRATORS, NEW),
    ("GET /workers/", ACCOUNTS),
    ("GET /workers/?format=json", ACCOUNTS),
    ("GET /mail/", ADMINISTRATORS),
    ("GET /mail/?format=csv", ADMINISTRATORS),
    ("POST /mail/resend/", ADMINISTRATORS),
    ("POST /mail/{mail_id}/resend/", ADMINISTRATORS),
    ("GET /people/", ADMINISTRATORS),
    ("GET /people/?format=csv", ADMINISTRATORS),
    ("POST /people/", ADMINISTRATORS, {"username": "new", "email": "", "password": ""}),
    ("POST /people/link/", ADMINISTRATORS, {"username": "outsider"}),
    ("GET /account/", KEEPERS),
    ("POST /account/", ACCOUNTS, {"current": PASSWORD, "password": "a new long one"}),
    ("POST /tokens/", ACCOUNTS, {"name": "new", "scope": "read"}),
    ("POST /tokens/", ACCOUNTS, {"name": "new", "scope": "write", "project": "{slug}"}),
    ("POST /tokens/", MAINTAINERS, {"name": "new", "scope": "upload", "project": "{slug}"}),
    *(
        ("POST /tokens/", ADMINISTRATORS, {"name": "new", "scope": it})
        for it in ("admin", "worker", "metrics")
    ),
    ("POST /tokens/{token_id}/revoke/", {"viewer", "administrator"}, {"back": "/"}),
    ("GET /sign-in/", EVERYBODY),
    ("POST /sign-in/", EVERYBODY, {"username": "viewer", "password": PASSWORD}),
    ("GET /sign-in/{token}", EVERYBODY),
    ("POST /sign-in/{token}", EVERYBODY),
    ("GET /sign-in/provider/", NOBODY),  # this site has none
    ("GET /sign-in/provider/return/", NOBODY),
    ("POST /sign-out/", EVERYBODY),
    ("GET /unsubscribe/{token}", EVERYBODY),
    ("POST /unsubscribe/{token}", EVERYBODY),
    ("POST /hooks/{slug}/", NOBODY),  # only the forge has the secret
    ("GET /healthz", EVERYBODY),
    ("GET /readyz", EVERYBODY),
    ("GET /metrics", ADMINISTRATORS | {"metrics token"}),
    # A project's pages
    (f"GET {P}/", READERS),
    (f"GET {P}/badge.svg", READERS),
    (f"GET {P}/alerts/", READERS),
    (f"GET {P}/alerts/{{alert_id}}/", READERS),
    (f"POST {P}/alerts/change/", MAINTAINERS, {"group": "{alert_id}", "action": "resolve", "reason": "x"}),
    (f"GET {P}/pulls/", READERS),
    (f"GET {P}/pulls/{{number}}/", READERS),
    (f"GET {P}/pulls/{{number}}/queued/{{sha}}/", READERS),
    (f"POST {P}/pulls/{{number}}/approve/", MAINTAINERS, {"sha": "{head}"}),
    (f"GET {P}/history/", READERS),
    (f"POST {P}/history/backfill/", MAINTAINERS, {"count": 1}),
    (f"POST {P}/history/measure/", MAINTAINERS, {"ref": "main"}),
    (f"GET {P}/c/{{sha}}/", READERS),
    (f"GET {P}/c/{{sha}}/kernels/", READERS),
    (f"GET {P}/c/{{sha}}/log/", READERS),
    (f"POST {P}/c/{{sha}}/rerun/", MAINTAINERS),
    (f"POST {P}/c/{{sha}}/cancel/", MAINTAINERS),
    (f"POST {P}/c/{{sha}}/advise/", MAINTAINERS),
    (f"GET {P}/kernels/", READERS),
    (f"GET {P}/k/{{digest}}/", READERS),
    (f"POST {P}/k/{{digest}}/tune/", MAINTAINERS, {"at": "", "build": ""}),
    (f"POST {P}/k/{{digest}}/explain/", MAINTAINERS, {"at": "", "build": "", "device": "a100"}),
    (f"GET {P}/lines/{{explanation_id}}/", READERS),
    (f"GET {P}/lines/{{explanation_id}}/?format=csv", READERS),
    (f"GET {P}/patches/{{proof_id}}/{{position}}/", READERS),
    (f"GET {P}/compare/", READERS),
    (f"GET {P}/subscription/", ACCOUNTS),
    (f"POST {P}/subscription/", ACCOUNTS, {"level": "warnings"}),
    (f"GET {P}/settings/", MAINTAINERS),
    (f"POST {P}/settings/", MAINTAINERS, SETTINGS),
    (f"GET {P}/settings/uploads/", MAINTAINERS & KEEPERS),
    (f"POST {P}/settings/remove/", OWNERS, {"slug": "{slug}"}),
    (f"GET {P}/settings/repository/", OWNERS),
    (
        f"POST {P}/settings/repository/",
        OWNERS,
        {"url": "{source}", "branch": "main", "other_branches": "r/*"},
    ),
    (f"GET {P}/settings/members/", OWNERS),
    (f"POST {P}/settings/members/", OWNERS, {"username": "outsider", "role": "maintainer"}),
    (f"GET {P}/settings/forge/", OWNERS),
    (f"POST {P}/settings/forge/", OWNERS, FORGE),
    (f"POST {P}/settings/forge/test/", OWNERS),
    (f"POST {P}/settings/forge/secret/", OWNERS),
    (f"POST {P}/settings/forge/disconnect/", OWNERS),
    (f"GET {P}/settings/hooks/", MAINTAINERS),
    (f"GET {P}/settings/hooks/?format=json", MAINTAINERS),
    (f"POST {P}/settings/hooks/", MAINTAINERS, {"url": "{forge}/hook", "format": "json"}),
    (f"POST {P}/settings/hooks/{{hook_id}}/remove/", MAINTAINERS),
    (f"POST {P}/settings/deliveries/{{delivery_id}}/resend/", MAINTAINERS),
    # The site's API
    ("GET /api/v1/", NOBODY),
    ("GET /api/v1/openapi.json", EVERYBODY),
    ("GET /api/v1/projects", READERS),
    ("POST /api/v1/projects", ADMINISTRATORS, NEW | {"config": ""}),
    ("GET /api/v1/jobs", READERS),
    ("GET /api/v1/jobs?project={slug}", READERS),
    ("GET /api/v1/workers", ACCOUNTS),
    ("GET /api/v1/tokens", KEEPERS),
    ("POST /api/v1/tokens", KEEPERS, {"name": "new", "scope": "read"}),
    ("POST /api/v1/tokens", KEEPERS & MAINTAINERS, {"name": "new", "scope": "upload", "project": "{slug}"}),
    ("POST /api/v1/tokens", ADMINISTRATORS, {"name": "new", "scope": "worker"}),
    ("DELETE /api/v1/tokens/{token_id}", ADMINISTRATORS | {"viewer"}),
    ("GET /api/v1/users", ADMINISTRATORS),
    ("PUT /api/v1/users/{username}", ADMINISTRATORS, {"is_administrator": True, "email": "", "password": ""}),
    ("GET /api/v1/mail", ADMINISTRATORS),
    ("POST /api/v1/mail/resend", ADMINISTRATORS),
    ("POST /api/v1/mail/{mail_id}/resend", ADMINISTRATORS),
    ("POST /api/v1/uploads", {"upload token"}, "upload"),
    # A project's API
    (f"GET {API}", READERS),
    (f"DELETE {API}", OWNERS),
    (f"GET {API}/trends", READERS),
    (f"GET {API}/branches", READERS),
    (f"GET {API}/repository", OWNERS),
    (f"PATCH {API}/repository", OWNERS, {"other_branches": ["r/*"]}),
    (f"GET {API}/commits", READERS),
    (f"POST {API}/commits", MAINTAINERS, {"ref": "main"}),
    (f"POST {API}/backfill", MAINTAINERS, {"count": 1}),
    (f"GET {API}/commits/{{sha}}", READERS),
    (f"GET {API}/commits/{{sha}}/log", READERS),
    (f"POST {API}/commits/{{sha}}/rerun", MAINTAINERS),
    (f"POST {API}/commits/{{sha}}/cancel", MAINTAINERS),
    (f"GET {API}/commits/{{sha}}/advice", READERS),
    (f"POST {API}/commits/{{sha}}/advice", MAINTAINERS),
    (f"GET {API}/alerts", READERS),
    (f"POST {API}/alerts", MAINTAINERS, {"ids": [1], "action": "resolve", "reason": "x"}),
    (f"GET {API}/alerts/{{alert_id}}", READERS),
    (f"GET {API}/pulls", READERS),
    (f"GET {API}/pulls/{{number}}", READERS),
    (f"POST {API}/pulls/{{number}}/approve", MAINTAINERS, {"sha": "{head}"}),
    (f"GET {API}/kernels", READERS),
    (f"GET {API}/kernels/{{kernel_id}}", READERS),
    (f"POST {API}/kernels/{{kernel_id}}/tuning", MAINTAINERS),
    (f"GET {API}/compare", READERS),
    (f"GET {API}/subscription", ACCOUNTS),
    (f"PUT {API}/subscription", ACCOUNTS - {"read token"}, {"level": "warnings"}),
    (f"GET {API}/settings", MAINTAINERS),
    (f"PATCH {API}/settings", MAINTAINERS, {"whole_push": 5, "config": ""}),
    (f"PATCH {API}/settings", OWNERS, {"whole_push": 5, "allow_network": True}),
    (f"GET {API}/members", OWNERS),
    (f"PUT {API}/members/{{username}}", OWNERS, {"role": "maintainer"}),
    (f"GET {API}/forge", OWNERS),
    (f"PUT {API}/forge", OWNERS, FORGE),
    (f"DELETE {API}/forge", OWNERS),
    (f"POST {API}/forge/secret", OWNERS),
    (f"POST {API}/forge/test", OWNERS),
    (f"GET {API}/hooks", MAINTAINERS),
    (f"POST {API}/hooks", MAINTAINERS, {"url": "{forge}/hook"}),
    (f"DELETE {API}/hooks/{{hook_id}}", MAINTAINERS),
    (f"GET {API}/deliveries", MAINTAINERS),
    (f"POST {API}/deliveries/{{delivery_id}}/resend", MAINTAINERS),
    # Everybody sends the running attempt's token, which alone must not be enough.
    (f"POST {WORKER}/hello", WORKERS, NODE),
    (f"POST {WORKER}/claim", WORKERS, NODE),
    (f"POST {WORKER}/jobs/{{job_id}}/heartbeat", WORKERS),
    (f"POST {WORKER}/jobs/{{job_id}}/release", WORKERS),
    (f"GET {WORKER}/jobs/{{job_id}}/source", WORKERS),
    (f"POST {WORKER}/jobs/{{job_id}}/report", WORKERS, "report"),
]
# These tokens are given so that their bearers can work for every project, or for the private one.
TOLD_OF_THE_PRIVATE = re.compile(r"/metrics|/api/v1/worker/|/api/v1/uploads")
# A method that nobody may use is tried with no right, and with the greatest of each kind.
EXTREMES = {"stranger", "administrator", "admin token", "upload token", "worker token"}
# Pages that look at no token, and so do not refuse one.
OPEN_PAGES = ("/sign-", "/unsubscribe/")


def rows():
    """The table's, and HEAD for each page. Each other method of each route has None for who may."""
    listed = [(*request.split(), who, body[0] if body else {}) for request, who, *body in TABLE]
    listed += [("HEAD", *row) for method, *row in listed if method == "GET" and "/api/" not in row[0]]
    for method, route, who, body in listed:
        is_page = not route.startswith(("/api/", *OPEN_PAGES))
        yield method, route, who & BROWSERS if is_page and method == "POST" else who, body
    named = {(method, route) for method, route, *_ in listed}
    for route in sorted(routes() - {"/api/v1/openapi.json"}):  # which ninja gives for any method
        yield from ((method, route, None, {}) for method in METHODS if (method, route) not in named)


def is_refusal(answer):
    return answer.status in (401, 403, 404, 405) or answer.headers.get("Location", "").startswith("/sign-in/")


def looks(answer, slug):
    """All that a visitor could tell it by, but the name that they gave and the masked CSRF token."""
    return re.sub(r'"[A-Za-z0-9]{64}"', "", repr(answer[:3]).replace(slug, ""))


def faults_of(site, visitor, method, route, who, body):
    def check(where, values, may, **headers):
        answer = site.answer(site.request(visitor, method, route, body, values, **headers))
        if not may and (not is_refusal(answer) or answer.effects):
            faults.append(f"{where}: not refused, but {answer.status} with {answer.effects}")
        elif may and (is_refusal(answer) or answer.status >= 400):
            faults.append(f"{where}: {answer.status} {answer.text[-200:]!r}")
        elif is_reading and answer.effects and not route.startswith("/sign-in/"):
            faults.append(f"{where}: reading has the effects {answer.effects}")
        return answer

    faults, may, is_reading = [], visitor in (who or ()), method in ("GET", "HEAD")
    public, private, missing = (site.values[it] for it in (PUBLIC, PRIVATE, MISSING))
    if "{slug}" in f"{route}{body}":
        answer = check("private", private, may and visitor in MEMBERS)
        if who is None and answer.status in (403, 405) and not answer.queries:
            return faults  # it has not looked which project is meant
        if visitor not in MEMBERS:
            absent = check("missing", missing, False)
            faults += ["private differs from missing"] * (looks(answer, PRIVATE) != looks(absent, MISSING))
        if may and visitor in ("neighbour", "administrator") and re.search(r"{(?!slug|username)", route):
            check("the private project's id under the public one", private | {"slug": PUBLIC}, False)
        if method == "HEAD" and may and visitor != "stranger":
            return faults  # the same page again, at the cost of rendering it
    answer = check("public", public, may)
    if visitor not in MEMBERS and not (may and TOLD_OF_THE_PRIVATE.match(route)):
        secrets = (PRIVATE, private["sha"][:7], site.private.claim.sha[:7])
        faults += [f"it gives away {it}" for it in secrets if it in answer.text]
    if may and visitor in BROWSERS and not is_reading and not route.startswith("/unsubscribe/"):
        check("forged", public, False, **{"X-CSRFToken": ""})
    return faults


def test_each_route_admits_only_whom_the_table_names(db, tmp_path):
    assert {urlsplit(row[0].split()[1]).path for row in TABLE} == routes(), "each route needs a row"
    with rehearsal(tmp_path) as site:
        faults = [
            f"{method} {route} as {visitor}: {fault}"
            for method, route, who, body in rows()
            for visitor in sorted(EXTREMES if who is None else EVERYBODY)
            for fault in faults_of(site, visitor, method, route, who, body)
        ]
    assert not faults, "\n".join(faults)
