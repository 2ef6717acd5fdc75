"""Stand-ins for the forges that cannot be run here. Each refuses what the real one's reference does not allow."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

import jwt

from tests.support.github_schemas import check_request
from tests.support.http import Server

TOKEN = "forge-token-do-not-leak"


@dataclass
class Pull:
    number: int
    sha: str
    branch: str
    is_fork: bool
    state: str = "open"
    title: str = "A change"
    target: str = "main"
    updated_at: datetime = field(default_factory=lambda: datetime.now(UTC))


class _Forge(Server):
    def __init__(self):
        super().__init__()
        self.pulls, self.statuses, self.comments = {}, [], {}
        self.loses_next_answer = False

    def states(self, sha, context="boundwatch", ref=None):
        return [
            it["state"]
            for it in self.statuses
            if (it["sha"], it.get("context", it.get("name"))) == (sha, context)
            and ref in (None, it.get("ref"))
        ]

    def bodies(self, number):
        return [it["body"] for it in self.comments.values() if it["number"] == number]

    def _page(self, items, request):
        size = int(request.query["per_page"])
        return items[(int(request.query["page"]) - 1) * size :][:size]

    def _listed(self, request):
        return self._page(sorted(self.pulls.values(), key=lambda it: it.updated_at, reverse=True), request)

    def _comment(self, request, number=None, comment_id=None):
        if request.method == "GET":
            own = [
                {"id": key, "body": it["body"]} for key, it in self.comments.items() if it["number"] == number
            ]
            return 200, self._page(own, request)
        if comment_id:
            if comment_id not in self.comments:
                return 404, {"message": "Not Found"}
            self.comments[comment_id]["body"] = request.json["body"]
            return 200, {"id": comment_id}
        self.comments[key := len(self.requests)] = {"number": number, "body": request.json["body"]}
        is_lost, self.loses_next_answer = self.loses_next_answer, False
        return (502, {}) if is_lost else (201, {"id": key})


class GitHub(_Forge):
    kind, pull_ref, failed = "github", "refs/pull/{}/head", "failure"
    app_key = None  # the public half

    def answer(self, request):
        path = request.path.removeprefix("/api/v3")
        whole = check_request(request.method, path, request.query, request.json)
        status, content = self._route(request, path.removeprefix("/repos/team/kernels"))
        return whole(status, content) if status < 300 else (status, content)

    def _route(self, request, path):
        bearer = request.headers["Authorization"].removeprefix("Bearer ")
        if path in ("/installation", "/app/installations/7/access_tokens"):
            assert jwt.decode(bearer, self.app_key, ["RS256"])["iss"] == "42"
            return (200, {"id": 7}) if path == "/installation" else (201, {"token": TOKEN})
        if bearer != TOKEN:
            return 401, {"message": "Bad credentials"}
        if path == "":
            return 200, {"id": 1, "permissions": {"push": True}}
        if path == "/pulls":
            return 200, [self._pull(it) for it in self._listed(request)]
        if match := re.fullmatch(r"/statuses/(\w+)", path):
            assert len(request.json["description"]) <= 140
            self.statuses.append({"sha": match[1], **request.json})
            return 201, {}
        if match := re.fullmatch(r"/issues/(?:(\d+)/comments|comments/(\d+))", path):
            assert len((request.json or {}).get("body", "")) <= 65_536
            return self._comment(request, *(it and int(it) for it in match.groups()))
        return 404, {"message": "Not Found"}

    @staticmethod
    def _pull(pull):
        return {
            "number": pull.number,
            "title": pull.title,
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": pull.updated_at.isoformat() if pull.state == "merged" else None,
            "updated_at": pull.updated_at.isoformat(),
            "user": {"login": "contributor"},
            "head": {"ref": pull.branch, "sha": pull.sha, "repo": {"id": 1 + pull.is_fork}},
            "base": {"ref": pull.target, "repo": {"id": 1}},
        }


class GitLab(_Forge):
    """Its routes, parameters and values are those of GitLab's pages on commits, merge requests and notes."""

    kind, pull_ref, failed = "gitlab", "refs/merge-requests/{}/head", "failed"
    _ORDER = {
        "order_by": ("created_at", "updated_at"),
        "sort": ("asc", "desc"),
        "page": None,
        "per_page": None,
    }
    _STATUS = {"state": ("pending", "running", "success", "failed", "canceled")}
    _ROUTES = {
        ("GET", ""): {},
        ("GET", "/merge_requests"): {"state": ("opened", "closed", "locked", "merged", "all"), **_ORDER},
        ("POST", "/statuses/ID"): _STATUS
        | dict.fromkeys(("ref", "name", "context", "target_url", "description")),
        ("GET", "/merge_requests/ID/notes"): _ORDER,
        ("POST", "/merge_requests/ID/notes"): {"body": None},
        ("PUT", "/merge_requests/ID/notes/ID"): {"body": None},
    }

    def answer(self, request):
        if request.headers["PRIVATE-TOKEN"] != TOKEN:
            return 401, {"message": "401 Unauthorized"}
        if not request.path.startswith(prefix := "/api/v4/projects/team%2Fkernels"):
            return 404, {"message": "404 Project Not Found"}
        path = request.path.removeprefix(prefix)
        allowed = self._ROUTES[request.method, re.sub(r"/[0-9a-f]+\b", "/ID", path)]
        for name, value in (request.query | (request.json or {})).items():
            assert allowed[name] is None or value in allowed[name]
        if path == "":
            return 200, {
                "id": 1,
                "permissions": {"project_access": {"access_level": 40}, "group_access": None},
            }
        if path == "/merge_requests":
            return 200, [self._pull(it) for it in self._listed(request)]
        if path.startswith("/statuses/"):
            status = {"sha": path.rpartition("/")[2], **request.json}
            assert max(len(status["description"]), len(status["target_url"])) <= 255
            if (
                self.states(status["sha"], status["name"], status["ref"])[-1:]
                == ["pending"]
                == [status["state"]]
            ):
                return 400, {"message": "Cannot transition status via :enqueue from :pending"}
            self.statuses.append(status)
            return 201, {}
        return self._comment(request, *map(int, re.findall(r"\d+", path)))

    @staticmethod
    def _pull(pull):
        return {
            "iid": pull.number,
            "title": pull.title,
            "state": "opened" if pull.state == "open" else pull.state,
            "updated_at": pull.updated_at.isoformat(),
            "author": {"username": "contributor"},
            "sha": pull.sha,
            "source_branch": pull.branch,
            "target_branch": pull.target,
            "source_project_id": 1 + pull.is_fork,
            "target_project_id": 1,
        }
