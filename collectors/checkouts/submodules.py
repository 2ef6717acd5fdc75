"""Find the repository that holds each submodule of a commit."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collectors.checkouts.git import Login, find_commit, git, git_text, read_file, without_credentials
from collectors.checkouts.mirror import Mirror, is_local
from collectors.errors import GitError

_MAX_DEPTH = 8


class Tree(NamedTuple):
    """One commit of one repository, and where in the checkout it goes."""

    folder: Path
    url: str
    sha: str
    path: str = "."
    login: Login | None = None
    trusted_sha: str | None = (
        None  # for a fork's commit: its base, whose submodules are the only ones allowed
    )


def with_submodules(tree: Tree, mirrors: Path, depth: int = 0) -> Iterator[Tree]:
    """The tree itself, then its submodules, each after its parent."""
    if depth > _MAX_DEPTH:
        raise GitError(f"Submodules are nested more than {_MAX_DEPTH} deep, at {tree.path}.")
    yield tree
    urls = _declared(tree)
    if not urls:
        return
    # Or a stranger could have any repository that our credentials reach handed to their build.
    if tree.trusted_sha and (
        new := set(urls.values()) - set(_declared(tree._replace(sha=tree.trusted_sha)).values())
    ):
        raise GitError(f"A fork may not add a submodule's URL: {without_credentials(min(new))}.")
    for entry in git(tree.folder, "ls-tree", "-r", "-z", "--full-tree", tree.sha).split(b"\0"):
        header, _, name = os.fsdecode(entry).partition("\t")
        if header.startswith("160000") and name in urls:
            try:
                child = _locate(tree, name, urls[name], header.split()[2], mirrors)
            except GitError as error:
                raise GitError(f"Submodule {name}: {error}") from None
            yield from with_submodules(child, mirrors, depth + 1)


def resolve_url(parent_url: str, url: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    host = re.match(r"[^/]+://[^/]*|[^/]+:|", parent_url)
    prefix = host[0] if host else ""
    return prefix + posixpath.normpath(posixpath.join(parent_url[len(prefix) :] or "/", url))


def _declared(tree: Tree) -> dict[str, str]:
    """Each submodule's URL, by path. Those marked `update = none` are left out, as git leaves them."""
    if (text := read_file(tree.folder, tree.sha, ".gitmodules")) is None:
        return {}
    settings: dict[str, dict[str, str]] = {}
    for entry in git(tree.folder, "config", "--no-includes", "--file", "-", "--list", "-z", stdin=text).split(
        b"\0"
    ):
        key, _, value = os.fsdecode(entry).partition("\n")
        section, _, name = key.rpartition(".")
        settings.setdefault(section, {})[name] = value
    wanted = (it for it in settings.values() if "path" in it and "url" in it and it.get("update") != "none")
    return {posixpath.normpath(it["path"]): it["url"] for it in wanted}


def _locate(parent: Tree, name: str, declared_url: str, sha: str, mirrors: Path) -> Tree:
    path, trusted = posixpath.normpath(posixpath.join(parent.path, name)), is_local(parent.url)
    if trusted:
        checked_out = Path(parent.url.removeprefix("file://"), name)
        if (checked_out / ".git").exists() and find_commit(checked_out, sha):
            return Tree(checked_out, str(checked_out), sha, path)
    url = resolve_url(_origin(parent) if trusted else parent.url, declared_url)
    # Otherwise any repository could have this machine's own repositories handed to its build.
    if is_local(url) and not trusted:
        raise GitError(f'it names the local path "{url}", which only a local repository may do.')
    mirror = Mirror(mirrors / hashlib.sha256(os.fsencode(url)).hexdigest()[:32], url, trusted, parent.login)
    if not (mirror.folder.exists() and find_commit(mirror.folder, sha)):
        mirror.fetch()
        if not mirror.find(sha):
            raise GitError(f"{without_credentials(url)} has no commit {sha[:12]}.")
    return Tree(mirror.folder, url, sha, path, parent.login)


def _origin(local: Tree) -> str:
    """A clone's relative submodule URLs start from where it was cloned from."""
    try:
        return git_text(Path(local.url.removeprefix("file://")), "config", "remote.origin.url")
    except GitError:
        return local.url
