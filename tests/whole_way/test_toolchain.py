import hashlib
import os

from tests.support.services import Inbox, wait_for
from tests.support.site import Site


def test_a_compiler_that_lowers_the_default_bound_is_blamed_and_not_the_commit(tmp_path, repo, hipcc):
    (wrapper := tmp_path / "rocm/bin/hipcc").parent.mkdir(parents=True)

    def install(flags):
        wrapper.write_text(f'#!/bin/sh\nexec {hipcc} {flags} "$@"\n')
        wrapper.chmod(0o755)
        return hashlib.sha256(wrapper.read_bytes()).hexdigest()[:7]

    old = install("")
    repo.commit_case("hip-default-bound", "good")
    with Inbox() as inbox:
        site = Site(tmp_path, BOUNDWATCH_EMAIL_URL=inbox.url, PATH=f"{wrapper.parent}:{os.environ['PATH']}")
        site.track(repo.path, "--public", "--notify=dev@example.invalid", "--poll=1")
        with site.serving():
            assert site.statuses("project", 1) == ["pass"]
            new = install("--gpu-max-threads-per-block=256")
            repo.commit({"README": "No code changes."})
            text = wait_for(lambda: inbox.messages)[0].get_body("plain").get_content()
            (alert,) = site.items("project", "alerts")
    assert (alert["rule"], alert["kernel"], alert["cause"]) == ("launch-bound", "init", "toolchain")
    # Both print the same version, so only their hashes tell them apart.
    assert all(it in text for it in ("The toolchain is to blame", old, new))
