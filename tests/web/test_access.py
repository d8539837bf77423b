"""Who gets in, which forms are taken, and that the page cannot hold up mail."""

import os
import re
import signal
import ssl
import time
from ipaddress import ip_address

import trustme

from spamd.base.settings import load_settings
from spamd.base.settings.conflicts import conflicts
from spamd.web import sessions
from tests.support.http import fetch
from tests.support.mail import HAM, MISSED
from tests.support.pages import block
from tests.support.processes import eventually, free_port
from tests.support.review import PASSWORD, ReviewPage

PAGES = "/messages /quarantine /corrections /corrections/waiting /corrections/doubts"
ACTIONS = "/mark /withdraw /undo /approve /drop /resolve /release /senders /senders/remove /check"


def test_only_an_account_lets_anyone_in(serve, account):
    port = free_port()
    daemon = serve()
    daemon.kill()
    daemon.command += ["--web", f"127.0.0.1:{port}"]
    daemon.env["SPAMD_WEB_PASSWORD"] = PASSWORD
    site = ReviewPage(daemon.start(), port)
    assert site.try_password().status == 403
    account("postmaster")
    statuses = [site.try_password(name=name).status for name in ("", " Postmaster", "sales")]
    assert statuses == [403, 303, 403]
    assert PASSWORD not in daemon.log


def test_a_public_listener_needs_tls(tmp_path):
    path = tmp_path / "spamd.toml"
    path.write_text('web.listen = "0.0.0.0:8025"')
    assert "web.tls_certificate" in conflicts(load_settings(path))[0]
    assert not conflicts(load_settings(path, {"web.behind_tls_proxy": True}))


def test_nothing_but_monitoring_is_served_without_a_login(review, trained_cli):
    site = review()
    site.receive(MISSED)
    (seen,) = trained_cli.json("recent")
    gone = site.log_in()
    gone.post("/logout")
    form = {"id": seen["id"], "label": "spam", "csrf": gone.csrf}
    for headers in ({}, {"Cookie": "spamd=guess"}, gone.headers):
        for path in ["/", *PAGES.split(), f"/messages/{seen['id']}"]:
            assert fetch(site.port, path, None, headers).headers["Location"].startswith("/login")
        for path in ACTIONS.split():
            answer = fetch(site.port, path, form, headers)
            assert (answer.status, "was not done" in answer.text) == (403, True)
    assert trained_cli.json("marks") == []
    assert [fetch(site.port, path).status for path in ("/metrics", "/healthz")] == [200, 200]


def test_a_form_needs_this_logins_token_and_our_own_site(review, trained_cli):
    site = review()
    operator, other = site.log_in(), site.log_in()
    teach = {"text": MISSED.decode(), "label": "spam"}
    for csrf in ("", "é", other.csrf):
        assert operator.post("/check", csrf=csrf, **teach).status == 403
    elsewhere = {"Sec-Fetch-Site": "same-site"}
    assert operator.post("/check", elsewhere, **teach).status == 403
    assert site.try_password(headers=elsewhere).status == 403
    assert trained_cli.json("marks") == []
    assert operator.post("/check", **teach).status == 303
    assert len(trained_cli.json("marks")) == 1


def test_cookie_headers_and_redirects(review):
    site = review()
    assert {"HttpOnly", "SameSite=Strict"} < set(
        site.try_password().headers["Set-Cookie"].split("; ")
    )
    for path in ("/login", "/nowhere", "/"):
        headers = fetch(site.port, path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none';")
        assert headers["Cache-Control"] == "no-store"
    for back in ("//example.com", "/\\example.com", "https://example.com", "/\r\nX: y", "/\t/a"):
        assert site.try_password(back=back).headers["Location"] == "/"


def test_a_wrong_address_gets_a_sentence(review):
    operator = review().log_in()
    for path, status, text in [("/nowhere", 404, "no page at"), ("/mark", 405, "with a button")]:
        answer = operator.get(path)
        assert (answer.status, text in answer.text, "Recent mail" in answer.text) == (status, 1, 1)


def test_bad_input_gets_a_clear_status(review):
    site = review()
    operator = site.log_in()
    assert operator.get("/messages/%00%ff").status == 404
    assert operator.get("/messages?page=" + "9" * 5000 + "&verdict=x&q=%ff").status == 200
    for path in ACTIONS.split():
        for junk in ("", "\0é/../x"):
            fields = dict.fromkeys(["id", "identity", "at", "key", "sender", "by", "to"], junk)
            assert 'role="alert"' in operator.do(path, label="spam", rule="block", **fields), path
    for id in ("lesson-%ff", "lesson-", "upload-%00"):
        assert operator.get(f"/messages/{id}").status == 404
    for path in PAGES.split():
        assert operator.get(f"{path}?until=%ff&q=%00&page=-1").status == 200
    assert "either ham or spam" in operator.do("/mark", id="gone", label="eggs")
    assert "nothing was pasted" in operator.do("/check", text=" ", back="/check")
    assert site.try_password("x" * 20_000).status == 413
    for kind in ("multipart/form-data", "multipart/form-data; boundary=b"):
        assert fetch(site.port, "/login", b"\xff", {"Content-Type": kind}).status == 400
    assert fetch(site.port, "/login", b"password=\xff").status == 400


def test_guessing_is_stopped_for_the_guesser_alone(review, account):
    site = review()
    account("sales")
    for number in range(5):
        forged = {"X-Forwarded-For": f"192.0.2.{number}"}
        assert site.try_password("wrong", headers=forged).status == 403
    assert site.try_password().status == 429
    assert site.try_password(name="sales").status == 303
    assert site.try_password(source="127.0.0.2").status == 303
    assert site.daemon.log.count('login result="wrong password" client=127.0.0.1') == 5


def test_behind_a_proxy_its_word_on_the_client_counts(review):
    site = review(config="web.behind_tls_proxy = true")
    for number in range(5):
        site.try_password("wrong", headers={"X-Forwarded-For": f"192.0.2.{number}, 192.0.2.9"})
    assert site.try_password(headers={"X-Forwarded-For": "192.0.2.9"}).status == 429
    assert (
        "Secure"
        in site.try_password(headers={"X-Forwarded-For": "192.0.2.1"}).headers["Set-Cookie"]
    )


def test_guesses_from_many_addresses_add_up_and_all_things_lapse(monkeypatch):
    guesses, logins, newcomer = sessions.Guesses(), sessions.Sessions(), ip_address("2001:db8::1")
    session, now = logins.open("sales", "hash"), time.time()
    for number in range(100):
        assert guesses.allows("sales", newcomer)
        guesses.add("sales", ip_address("192.0.2.0") + number)
    assert not guesses.allows("sales", newcomer)
    assert guesses.allows("helpdesk", newcomer)
    monkeypatch.setattr(time, "time", lambda: now + 400)
    assert guesses.allows("sales", newcomer)
    assert logins.find(session.cookie) == session
    monkeypatch.setattr(time, "time", lambda: now + 13 * 3600)
    assert logins.find(session.cookie) is None


def test_https_and_a_renewed_certificate(review, tmp_path, account):
    def issue():
        authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority.configure_trust(trust)
        pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        pem.write_to_path(tmp_path / "web.pem")
        return trust

    trust = issue()
    account("postmaster")
    site = review(config=block("web.md", "spamd.toml"))
    assert re.match("__Host-.*; Secure", site.try_password(tls=trust).headers["Set-Cookie"])
    (tmp_path / "web.pem").write_text("half written")
    site.daemon.signal(signal.SIGHUP)
    eventually(lambda: "keeping the old one" in site.daemon.log)
    assert site.try_password(tls=trust).status == 303
    renewed = issue()
    site.daemon.signal(signal.SIGHUP)
    eventually(lambda: re.search("reloaded .*web.pem", site.daemon.log))
    assert site.try_password(tls=renewed).status == 303


def test_mail_flows_while_the_page_is_stuck_and_a_dead_page_comes_back(review):
    site = review()
    pid = int(eventually(lambda: re.search(r"web pid=(\d+)", site.daemon.log))[1])
    os.kill(pid, signal.SIGSTOP)
    assert site.daemon.send(HAM)[0] == 250
    os.kill(pid, signal.SIGKILL)
    assert 'spamd_replies_total{code="2xx"} 1.0' in fetch(site.port, "/metrics").text
    site.daemon.signal(signal.SIGTERM)
    assert site.daemon.process.wait(60) == 0
