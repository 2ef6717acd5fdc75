"""Nothing that a visitor sends is a server error."""

import json
import os
import random
from collections import Counter
from http import HTTPStatus
from unittest import mock

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIRequest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from dashboard.api.public import api
from dashboard.pages.guards import Visit
from tests.dashboard.test_routes import rows
from tests.support.forges import TOKEN
from tests.support.rehearsal import PRIVATE, rehearsal

EXAMPLES = int(os.environ.get("BOUNDWATCH_TEST_EXAMPLES", 8))  # for each operation

QUERIES = (b"%00", b"\0", b"%ff\xfe%ed%a0%80", b"-1", b"9" * 5000, "²".encode(), b"--all%0a'%22<%25_*@{")
TEXTS = ("", "\0", "\ud800", "²", "--all\n'\"<%_*@{", "9" * 200_000, "é" * 300)
NUMBERS = (-1, 2**31, 10**30)


@pytest.fixture
def site(db, tmp_path):
    with rehearsal(tmp_path, has_public=False) as site:
        yield site


def application(site):
    def respond(environ, start_response):
        answer = site.answer(WSGIRequest(environ))
        status = f"{answer.status} {HTTPStatus(answer.status).phrase}"
        start_response(status, [("Content-Type", answer.headers["Content-Type"])])
        return [answer.text.encode()]

    return respond


@pytest.mark.thorough
def test_schemathesis_finds_no_server_error(site):
    schema = schemathesis.openapi.from_dict(json.loads(json.dumps(api.get_openapi_schema())))
    schemathesis.serializer.alias("application/zstd", "application/octet-stream")
    values, app, statuses, chance = site.values[PRIVATE], application(site), Counter(), random.Random(0)
    # Where the site would go is never generated.
    pinned = {"source": values["source"], "url": values["forge"], "kind": "gitlab"}
    real = values | {
        "project": PRIVATE,
        "build": "default",
        "device": "h100",
        "branch": "main",
        "token": TOKEN,
    }
    real |= {"repository": "team/kernels", "ids": [values["alert_id"]], "kernel": site.private.kernel}
    real |= dict.fromkeys(("at", "base", "head", "ref"), values["sha"])

    def send(case):
        for part, share in ((case.path_parameters, 0.9), (case.query, 0.7), (case.body, 0.7)):
            if isinstance(part, dict):
                part |= {name: real[name] for name in sorted(part.keys() & real) if chance.random() < share}
                places = pinned | ({"url": values["source"]} if case.path.endswith("/repository") else {})
                part |= {name: places[name] for name in part.keys() & places}
        visitor = "upload token" if case.path.endswith("/uploads") else "admin token"
        headers = {"Host": "localhost", "Authorization": site.headers[visitor]["Authorization"]}
        response = case.call(app=app, headers=headers)
        statuses[response.status_code] += 1
        assert response.status_code < 500, case

    schema.app = app
    for result in schema.get_all_operations():
        cases = st.one_of([result.ok().as_strategy(mode) for mode in schemathesis.GenerationMode])
        run = given(cases)(lambda case: send(case))
        options = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}
        seed(EXAMPLES)(settings(max_examples=EXAMPLES, phases=[Phase.generate], **options)(run))()
    assert statuses[200] + statuses[204] > statuses.total() / 5, "too few get past the door"


def queries_of(site, route):
    """Each parameter that the page reads, with each bad value."""

    def request(query, **headers):
        made = site.request("administrator", "GET", route, {}, site.values[PRIVATE])
        return WSGIRequest(made.environ | {"QUERY_STRING": query.decode("latin-1"), **headers})

    with mock.patch.object(Visit, "get", autospec=True, side_effect=Visit.get) as get:
        site.answer(request(b""))
    names = sorted({call.args[1].encode() for call in get.call_args_list} or {b"next"})
    for name in names:
        # All pages share what reads these two.
        for value in QUERIES if name not in (b"page", b"format") or "history" in route else QUERIES[2:3]:
            yield request(name + b"=" + value)
    yield request(
        b"&".join(it + b"=%5Cud800" for it in names), CONTENT_TYPE="text/plain; charset=unicode_escape"
    )


def bodies_of(site, visitor, method, route, body):
    """Each field with each bad value. One that says where to go keeps its beginning, so that stays ours."""
    for name, usual in body.items():
        is_place = usual in ("{source}", "{forge}/hook")
        for value in NUMBERS if isinstance(usual, int) else TEXTS:
            fields = body | {name: f"{usual}/{{bad}}" if is_place else "{bad}" if value in TEXTS else value}
            yield site.request(visitor, method, route, fields, site.values[PRIVATE] | {"bad": value})


def paths_of(site, visitor, method, route, body):
    values = site.values[PRIVATE]
    for name in (it for it in (*values, "token") if f"{{{it}}}" in route and it != "slug"):
        for value in ("%00", "%ff", "9" * 18, "9" * 30):
            yield site.request(visitor, method, route, body, values | {name: value})


def test_no_bad_query_field_or_path_is_a_server_error(site):
    faults, count = [], 0
    for method, route, who, body in rows():
        if not who or method == "HEAD":
            continue
        visitor = "administrator" if "administrator" in who else min(who)
        requests = [*paths_of(site, visitor, method, route, body)]
        if method == "GET" and "/api/" not in route and "?" not in route:
            requests += queries_of(site, route)
        elif isinstance(body, dict):
            requests += bodies_of(site, visitor, method, route, body)
        for request in requests:
            sent, count = (request.path, request.META["QUERY_STRING"][:80], request.body[:200]), count + 1
            answer = site.answer(request)
            effects = [it for it in answer.effects if "signinattempt" not in it]
            if answer.status >= 500 or (answer.status >= 400 and effects):
                faults.append(f"{method} {sent}: {answer.status} with {effects}")
    assert count > 100
    assert not faults, "\n".join(faults)
