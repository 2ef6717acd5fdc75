import socket

from tests.operations.driving import query, shell
from tests.support.services import wait_for
from tests.support.site import Site


def test_four_remotes_that_say_nothing_do_not_keep_a_fifth_project_from_being_fetched(tmp_path, repo):
    site = Site(tmp_path, BOUNDWATCH_GIT_SILENCE_SECONDS="600")
    repo.commit()
    site.track(repo.path, "--public")
    newest = repo.commit()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        # The four have been due for longer.
        url = f"git://127.0.0.1:{silent.getsockname()[1]}/kernels.git"
        made = f"[Project.objects.create(slug=it, url='{url}', fetch_due_at='2000-01-01T00:00Z') for it in 'abcd']"
        shell(site, f"{made}; Project.objects.get(slug='project').ask_for_fetch()")
        with site.serving("--no-worker"):
            wait_for(lambda: site.items("project", "commits")[0]["sha"] == newest, 60)
            assert query(site, "SELECT count(*) FROM dashboard_project WHERE fetch_error != ''") == [(0,)]
