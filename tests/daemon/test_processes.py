"""Workers, signals and the refit."""

import signal

import psutil

from tests.support.mail import HAM, MISSED, SPAM
from tests.support.processes import eventually, is_listening, program
from tests.support.product import Cli, Daemon


def test_a_killed_worker_is_replaced(serve):
    daemon = serve("--workers", "2")
    eventually(lambda: len(daemon.workers()) == 2)
    for worker in daemon.workers():
        worker.kill()
    eventually(lambda: daemon.log.count(" died ") == 2)
    assert {daemon.send(HAM)[0] for _ in range(10)} == {250}


def test_new_clients_go_to_a_worker_that_is_free(serve):
    daemon = serve("--workers", "2")
    eventually(lambda: daemon.log.count(" worker ") == 2)
    stalled = daemon.workers()[0]
    stalled.suspend()
    try:
        assert {daemon.send(HAM)[0] for _ in range(20)} == {250}
    finally:
        stalled.resume()


def test_sigterm_finishes_the_message_in_flight_and_sends_the_idle_away(serve, sink, trained_cli):
    daemon = serve()
    with daemon.dialogue() as idle, daemon.dialogue() as busy:
        busy.begin()
        busy.write("Subject: in flight\r\n\r\n")
        daemon.signal(signal.SIGTERM)
        assert idle.reply()[0] == 421
        assert busy.say("whole\r\n.")[0] == 250
        assert busy.reply()[0] == 421
    assert daemon.process.wait(30) == 0
    assert sink.only_message().endswith(b"whole\n")
    assert [seen["subject"] for seen in trained_cli.json("recent")] == ["in flight"]


def test_workers_do_not_outlive_a_killed_supervisor(serve):
    daemon = serve()
    workers = daemon.workers()
    daemon.process.kill()
    eventually(lambda: not is_listening(daemon.port))
    eventually(
        lambda: all(not w.is_running() or w.status() == psutil.STATUS_ZOMBIE for w in workers)
    )


def test_as_process_1_it_leaves_no_zombie(running, trained_cli, sink, tmp_path):
    daemon = Daemon(tmp_path, trained_cli.env["SPAMD_STORE"], sink.address)
    daemon.command = [program("unshare"), "--pid", "--fork", "--kill-child", *daemon.command]
    running(daemon)
    # A large message is read by a child of the worker.
    assert daemon.send(HAM + b"and so on\n" * 200_000)[0] == 250
    (supervisor,) = daemon.workers()
    worker = next(child for child in supervisor.children() if child.children())
    orphans = worker.children()
    worker.kill()
    eventually(lambda: not any(orphan.is_running() for orphan in orphans))


def test_a_second_daemon_cannot_share_the_port(serve, trained_cli):
    daemon = serve("--workers", "2")
    failed = trained_cli("serve", "--workers", "2", "--listen", daemon.address, status=1)
    assert f"cannot listen on {daemon.address}" in failed.stderr


def test_the_daemon_refits_after_marks(serve, trained_cli):
    trained_cli("mark", "spam", "-", stdin=MISSED)
    assert trained_cli.json("status")[0]["needs_fit"]
    serve(config="training.refit_minutes = 0.01")
    eventually(lambda: not trained_cli.json("status")[0]["needs_fit"])


def test_the_daemon_rebuilds_a_lost_table_at_once(serve, sink, redis_server, tmp_path):
    Cli(tmp_path, redis_server.url).train_on_starter_corpus()
    daemon = serve("--reject-threshold", "0.99", store=redis_server.url)
    redis_server.client.delete("{spamd}:probability")
    eventually(lambda: redis_server.client.exists("{spamd}:probability"))
    assert daemon.send(SPAM)[0] == 550
