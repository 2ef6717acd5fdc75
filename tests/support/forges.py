"""Stand-ins for the forges that cannot be run here. Each refuses what the real one does not allow."""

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


class Forge(Server):
    def __init__(self):
        super().__init__()
        self.pulls, self.statuses, self.comments = {}, [], {}
        self.loses_next_answer = False
        self.is_read_only = False  # the token's scope, which the repository's own page does not show
        self.lacks_our_commits = False
        self.unreadable = set()  # the numbers of pull requests that it lists as null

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
        page = self._page(sorted(self.pulls.values(), key=lambda it: it.updated_at, reverse=True), request)
        return [None if it.number in self.unreadable else self._pull(it) for it in page]

    def _comment(self, request, number=None, comment_id=None):
        if number and number not in self.pulls:
            return 404, {"message": "Not Found"}
        if request.method == "GET":
            own = [
                {"id": key, "body": it["body"]} for key, it in self.comments.items() if it["number"] == number
            ]
            return 200, self._page(own, request)
        if comment_id is not None:
            if comment_id not in self.comments:
                return 404, {"message": "Not Found"}
            self.comments[comment_id]["body"] = request.json["body"]
            return 200, {"id": comment_id}
        self.comments[key := len(self.requests)] = {"number": number, "body": request.json["body"]}
        is_lost, self.loses_next_answer = self.loses_next_answer, False
        return (502, {}) if is_lost else (201, {"id": key})


class GitHub(Forge):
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
        if self.is_read_only and request.method != "GET":
            return 403, {"message": "Resource not accessible by personal access token"}
        if path == "":
            return 200, {"id": 1, "permissions": {"push": True}}
        if path == "/pulls":
            return 200, self._listed(request)
        if (match := re.fullmatch(r"/pulls/(\d+)", path)) and int(match[1]) in self.pulls:
            return 200, self._pull(self.pulls[int(match[1])])
        if path.startswith("/git/commits/") and not self.lacks_our_commits:
            return 200, {}
        if path == f"/statuses/{'0' * 40}":
            return 422, {"message": "No commit found for SHA"}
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


@dataclass
class Pipeline:
    id: int
    project: int
    sha: str
    ref: str
    merge_request: int | None = None
    source_sha: str | None = None  # of a merged results pipeline, whose own commit is a trial merge
    jobs: dict = field(default_factory=dict)  # the latest state of each, by name


class GitLab(Forge):
    """It follows GitLab's CreateCommitStatusService, PipelinesForMergeRequestFinder and CheckCiStatusService."""

    kind, pull_ref, failed = "gitlab", "refs/merge-requests/{}/head", "failed"
    OURS, FORK = 1, 2
    _ORDER = {
        "order_by": ("created_at", "updated_at"),
        "sort": ("asc", "desc"),
        "page": None,
        "per_page": None,
    }
    _STATUS = {"state": ("pending", "running", "success", "failed", "canceled", "skipped")}
    _ROUTES = {
        ("GET", ""): {},
        ("GET", "/repository/commits/ID"): {"stats": ("true", "false")},
        ("GET", "/merge_requests"): {"state": ("opened", "closed", "locked", "merged", "all"), **_ORDER},
        ("GET", "/merge_requests/ID"): {},
        ("POST", "/statuses/ID"): _STATUS
        | dict.fromkeys(("ref", "name", "context", "target_url", "description", "pipeline_id")),
        ("GET", "/merge_requests/ID/notes"): _ORDER,
        ("POST", "/merge_requests/ID/notes"): {"body": None},
        ("PUT", "/merge_requests/ID/notes/ID"): {"body": None},
    }

    def __init__(self):
        super().__init__()
        self.pipelines, self.may_write_in_fork, self.protected_refs = [], False, set()
        self._heads = {}

    def run_pipeline(self, number, kind="detached", in_fork=False):
        """As GitLab's own CI does for a merge request, with one job that passes."""
        pull, own = self.pulls[number], len(self.pipelines) + 1
        where = {
            "branch": (pull.sha, pull.branch),
            "detached": (pull.sha, self.pull_ref.format(number), number),
            "merged result": (f"{own:040x}", f"refs/merge-requests/{number}/merge", number, pull.sha),
        }[kind]
        project = self.FORK if in_fork else self.OURS
        self.pipelines.append(Pipeline(own, project, *where, jobs={"test": "success"}))
        self.head_pipeline(number)
        return self.pipelines[-1]

    def head_pipeline(self, number):
        """A merge request's own pipelines outrank its branch's. The last push's stays until there is another."""
        pull = self.pulls[number]
        branch = (self.FORK if pull.is_fork else self.OURS, pull.branch)
        own = [
            it
            for it in self.pipelines
            if pull.sha in (it.sha, it.source_sha)
            and (it.merge_request == number or (it.project, it.ref) == branch)
        ]
        if own:
            self._heads[number] = max(own, key=lambda it: (bool(it.merge_request), it.id))
        return self._heads.get(number)

    def can_merge(self, number):
        """With "Pipelines must succeed"."""
        head = self.head_pipeline(number)
        is_current = head and self.pulls[number].sha in (head.sha, head.source_sha)
        return bool(is_current) and set(head.jobs.values()) == {"success"}

    def answer(self, request):
        if request.headers["PRIVATE-TOKEN"] != TOKEN:
            return 401, {"message": "401 Unauthorized"}
        name, path = re.fullmatch(r"/api/v4/projects/([^/]+)(.*)", request.path).groups()
        if not (project := {"team%2Fkernels": self.OURS, "other%2Fkernels": 2, "2": self.FORK}.get(name)):
            return 404, {"message": "404 Project Not Found"}
        route = re.sub(r"/[0-9a-f]+\b", "/ID", path)
        allowed = self._ROUTES[request.method, route]
        for name, value in (request.query | (request.json or {})).items():
            assert allowed[name] is None or value in allowed[name]
        if self.is_read_only and request.method != "GET":
            return 403, {"error": "insufficient_scope"}
        last = path.rpartition("/")[2]
        match route:
            case "":
                rights = {"project_access": {"access_level": 40}, "group_access": None}
                return 200, {"id": project, "permissions": rights}
            case "/repository/commits/ID" if not self.lacks_our_commits:
                merged = [it.source_sha for it in self.pipelines if it.sha == last and it.source_sha]
                return 200, {"id": last, "parent_ids": ["f" * 40, *merged]}
            case "/merge_requests":
                return 200, self._listed(request)
            case "/merge_requests/ID" if int(last) in self.pulls:
                head = self.head_pipeline(int(last))
                shown = head and {"id": head.id, "project_id": head.project, "sha": head.sha, "ref": head.ref}
                return 200, self._pull(self.pulls[int(last)]) | {"head_pipeline": shown}
            case "/statuses/ID":
                return self._status(project, {"sha": last, **request.json})
            case _ if "/notes" in route:
                return self._comment(request, *map(int, re.findall(r"\d+", path)))
        return 404, {"message": "404 Not Found"}

    def _status(self, project, status):
        if status["sha"] == "0" * 40:
            return 404, {"message": "404 Commit Not Found"}
        if (project == self.FORK and not self.may_write_in_fork) or status["ref"] in self.protected_refs:
            return 403, {"message": "403 Forbidden"}
        assert max(len(status["description"]), len(status["target_url"])) <= 255
        where = (project, status["sha"], status["ref"])
        matching = [
            it
            for it in self.pipelines
            if (it.project, it.sha, it.ref) == where and status.get("pipeline_id") in (None, it.id)
        ]
        if not matching and "pipeline_id" in status:
            return 404, {"message": "404 Pipeline for pipeline_id, sha and ref Not Found"}
        if not matching:
            self.pipelines += (matching := [Pipeline(len(self.pipelines) + 1, *where)])
        pipeline = matching[-1]
        if pipeline.jobs.get(status["name"]) == status["state"] == "pending":
            return 400, {"message": "Cannot transition status via :enqueue from :pending"}
        pipeline.jobs[status["name"]] = status["state"]
        self.statuses.append(status)
        return 201, {"pipeline_id": pipeline.id}

    def _pull(self, pull):
        return {
            "iid": pull.number,
            "title": pull.title,
            "state": "opened" if pull.state == "open" else pull.state,
            "updated_at": pull.updated_at.isoformat(),
            "author": {"username": "contributor"},
            "sha": pull.sha,
            "source_branch": pull.branch,
            "target_branch": pull.target,
            "source_project_id": self.FORK if pull.is_fork else self.OURS,
            "target_project_id": self.OURS,
        }
