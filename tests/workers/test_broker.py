import pytest
from kombu.exceptions import OperationalError

from collectors.errors import ConfigError
from tests.support import services
from tests.support.tools import program, run
from workers.app import broker_queue, make_app, wake


@pytest.mark.parametrize("broker", ["files", "redis"])
def test_wake_ups_do_not_pile_up_but_lost_ones_are_sent_again(tmp_path, monkeypatch, request, broker):
    monkeypatch.setenv("BOUNDWATCH_HOME", str(tmp_path))
    if broker == "redis":
        server = services.redis()
        monkeypatch.setenv("BOUNDWATCH_BROKER_URL", server.__enter__())
        request.addfinalizer(lambda: server.__exit__(None, None, None))
    with make_app() as app, app.connection_for_write() as connection:
        counts = []
        for _ in range(2):
            wake(app, "hopper", jobs=3)
            wake(app, "hopper", jobs=3)
            counts.append(connection.default_channel.queue_purge(broker_queue("hopper")))
    assert counts == [3, 3]


def test_the_certificate_of_redis_is_checked_unless_the_url_says_otherwise(tmp_path, monkeypatch):
    pem = str(tmp_path / "redis.pem")
    subject = ("-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1")
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem)
    run(program("openssl", "Debian's openssl"), "req", "-x509", *key, *subject, "-out", pem)

    def connect(url):
        monkeypatch.setenv("BOUNDWATCH_BROKER_URL", url)
        with make_app() as app:
            wake(app, "hopper", jobs=1)

    with services.redis(pem) as url:
        with pytest.raises(OperationalError, match="certificate verify failed"):
            connect(url)
        with pytest.raises(OperationalError, match="Hostname mismatch"):
            connect(f"{url}?ssl_ca_certs={pem}".replace("127.0.0.1", "localhost"))
        with pytest.raises(ConfigError, match="must be required, optional or none"):
            connect(f"{url}?ssl_cert_reqs=yes")
        connect(f"{url}?ssl_ca_certs={pem}")
        connect(f"{url}?ssl_cert_reqs=CERT_NONE")
