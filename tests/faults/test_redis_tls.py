"""Redis over TLS with a password, set up as docs/stores.md says."""

import pytest
import trustme

from tests.support.mail import SPAM, header
from tests.support.pages import block
from tests.support.processes import Server, free_port, program
from tests.support.product import CORPUS, Cli
from tests.support.redis_server import PASSWORD
from tests.support.sentinel import MASTER_NAME

LABEL = "/etc/spamd/spamd.toml, with TLS"


@pytest.fixture
def start_redis(running, tmp_path):
    """With no plain port."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "redis-ca.pem")
    (tmp_path / "redis-password").write_text(PASSWORD)

    def start(lines="", *options, name="127.0.0.1"):
        port = free_port()
        pem, conf = tmp_path / f"{port}.pem", tmp_path / f"{port}.conf"
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(pem)
        conf.write_text(
            f"bind 127.0.0.1\nport 0\ntls-port {port}\ndir {tmp_path}\ntls-auth-clients no\n"
            f"tls-cert-file {pem}\ntls-key-file {pem}\ntls-replication yes\n"
            f"tls-ca-cert-file {tmp_path / 'redis-ca.pem'}\n{lines or f'requirepass {PASSWORD}'}\n"
        )
        command = [program("redis-server"), conf, *options]
        return running(Server(command, port, tmp_path / f"{port}.log"))

    return start


def configure(folder, host, more=""):
    config = block("stores.md", LABEL, {"redis.example.org:6379": host, "/etc/spamd": folder})
    (folder / "spamd.toml").write_text(config + more)
    return config + more


def run(folder, *arguments, status=0):
    return Cli(folder)("--config", folder / "spamd.toml", *arguments, status=status)


@pytest.mark.parametrize("through_sentinel", [False, True])
def test_training_and_filtering_work(start_redis, tmp_path, serve, sink, through_sentinel):
    redis = start_redis()
    config = configure(tmp_path, redis.address)
    if through_sentinel:
        sentinel = start_redis(
            f"sentinel monitor {MASTER_NAME} 127.0.0.1 {redis.port} 1\n"
            f"sentinel auth-pass {MASTER_NAME} {PASSWORD}",
            "--sentinel",
        )
        config = configure(tmp_path, MASTER_NAME, f'sentinels = ["{sentinel.address}"]')
    run(tmp_path, "train", "--ham", CORPUS / "ham", "--spam", CORPUS / "spam")
    daemon = serve(store=None, config=config)
    daemon.send(SPAM)
    assert header(sink.only_message(), "X-Spam-Flag") == "YES"
    assert PASSWORD not in daemon.log


def test_a_certificate_for_another_host_is_refused(start_redis, tmp_path):
    configure(tmp_path, start_redis(name="other.example.org").address)
    assert "mismatch" in run(tmp_path, "status", status=1).stderr


def test_a_certificate_from_another_authority_is_refused(start_redis, tmp_path):
    configure(tmp_path, start_redis().address)
    trustme.CA().cert_pem.write_to_path(tmp_path / "redis-ca.pem")
    assert "certificate verify failed" in run(tmp_path, "status", status=1).stderr
