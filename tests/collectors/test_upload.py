import pytest

from collectors.checkouts.scratch import copy_working_tree, untracked_sources
from collectors.errors import ConfigError
from collectors.upload.send import Uploader
from tests.support.command import boundwatch
from tests.support.figures import config_text
from tests.support.http import Server
from tests.support.repository import Repository

OUTPUTS = dict.fromkeys(("app", "k.o", "k.cudafe1.stub.c", "build/CMakeCache.txt", "build/version.h"), "")


def test_an_upload_is_built_without_untracked_files_and_says_so(repo):
    repo.commit({"boundwatch.toml": config_text().replace("make", "ls; false"), "k.cu": ""})
    repo.write({"stray.cu": "", **OUTPUTS})
    with Server() as site:
        site.faults.append((400, {}))
        arguments = ("check", repo.path, "--no-gpu", "-v", "--upload", site.url)
        lines = boundwatch(*arguments, env={"BOUNDWATCH_TOKEN": "token"}).stderr.splitlines()
    assert "without 1 untracked source, such as stray.cu" in lines[0]
    assert ("k.cu" in lines, "stray.cu" in lines, len(site.requests)) == (True, False, 1)


def test_in_place_an_untracked_source_stops_the_upload_and_a_builds_output_does_not(repo, monkeypatch):
    def uploader():
        monkeypatch.setenv("BOUNDWATCH_TOKEN", "token")
        return Uploader(repo.path, "https://site.invalid", in_place=True)

    repo.commit({".gitignore": "generated.h"})
    repo.write({"generated.h": "", **OUTPUTS})
    assert uploader().left_out == []
    repo.write({"src/stray.cuh": ""})
    with pytest.raises(ConfigError, match=r"src/stray\.cuh is not in it"):
        uploader()


def test_a_submodules_untracked_files_are_no_part_of_the_commit_either(repo, tmp_path):
    library = Repository(tmp_path / "library")
    library.commit({"own.h": ""})
    repo.git("submodule", "add", library.path, "library")
    repo.commit()
    repo.write({"library/stray.h": ""})
    copy_working_tree(repo.path, tmp_path / "copy", is_checkout=True, only_tracked=True)
    assert [it.name for it in tmp_path.glob("copy/library/*.h")] == ["own.h"]
    assert list(untracked_sources(repo.path)) == ["library/stray.h"]
