"""The `spamd` transport and the return port, at a site whose main.cf is made for other hops."""

import re

import pytest

from tests.placements.site import MAIN, MASTER, STRANGER, TOML
from tests.support.mail import SPAM, header
from tests.support.processes import eventually
from tests.support.sink import Sink

OUTGOING_ADDRESS = "127.0.0.8"
# Each setting has the site's value, and then the one that the test's own services need.
CLIENT = {
    "smtp_bind_address": (OUTGOING_ADDRESS, ""),
    "smtp_always_send_ehlo": ("no", "yes"),
    "smtp_never_send_ehlo": ("yes", "no"),
    "smtp_discard_ehlo_keywords": ("xforward", ""),
    "smtp_discard_ehlo_keyword_address_maps": ("static:xforward", ""),
    "smtp_tls_security_level": ("encrypt", "none"),
    "smtp_tls_wrappermode": ("yes", "no"),
    "smtp_tls_policy_maps": ("static:encrypt", ""),
    "smtp_sasl_auth_enable": ("yes", "no"),
    "smtp_sasl_password_maps": ("static:site:secret", ""),
    "smtp_reply_filter": ("static:{550 Changed}", ""),
    "smtp_delivery_status_filter": ("regexp:{{/^4(.*)/ 5$$1}}", ""),
    "smtp_generic_maps": ("static:changed@example.org", ""),
    "smtp_header_checks": ("static:IGNORE", ""),
    "smtp_mime_header_checks": ("static:IGNORE", ""),
    "smtp_nested_header_checks": ("static:IGNORE", ""),
    "smtp_body_checks": ("static:IGNORE", ""),
}
SERVER = {
    "smtpd_tls_wrappermode": ("yes", "no"),
    "smtpd_sasl_auth_enable": ("yes", "no"),
    "smtpd_sasl_type": ("dovecot", "dovecot"),
    "smtpd_sasl_path": ("private/stopped", "smtpd"),
    "smtpd_upstream_proxy_protocol": ("haproxy", ""),
    "smtpd_discard_ehlo_keywords": ("xforward", ""),
    "smtpd_discard_ehlo_keyword_address_maps": ("static:xforward", ""),
    "smtpd_command_filter": ("regexp:{{/^XFORWARD/ CHANGED}}", ""),
    "smtpd_proxy_filter": ("127.0.0.1:10025", ""),
    "smtpd_reject_unlisted_sender": ("yes", "no"),
    "smtpd_client_event_limit_exceptions": ("", "static:all"),
    "smtpd_client_message_rate_limit": ("1", "0"),
}
FOR_ALL = """
default_destination_rate_delay = 1h
default_transport_rate_delay = 1h
onward_destination_rate_delay = 0s
onward_transport_rate_delay = 0s
hopcount_limit = 3
"""
FORWARDED = b"Received: by a.example.com\nContent-Type: message/rfc822\nSubject: Fwd\n\n" + SPAM


def overrides(settings):
    return "".join(f"  -o {name}={value}\n" for name, (_, value) in settings.items())


@pytest.fixture(params=["after-queue", "lmtp"])
def start(request, site, running):
    def start(main=""):
        page = request.param
        main += "".join(f"{k} = {value}\n" for k, (value, _) in (CLIENT | SERVER).items())
        main = main.replace("10025", str(site.filter)) + FOR_ALL + site.lines(page, MAIN)
        master = site.lines(page, MASTER)
        if page == "lmtp":
            site.sink = running(Sink("-L"))
            site.changes["/run/dovecot/lmtp"] = site.sink.address
            master = f"127.0.0.1:{site.smtp} inet n - y - - smtpd\n{master}"
        else:
            main += f"virtual_transport = onward:[127.0.0.1]:{site.sink.port}\n"
        toml = site.lines(page, TOML)
        master = master.replace("smtpd\n", f"smtpd\n{overrides(SERVER)}", 1)
        master += f"onward unix - - n - - smtp\n{overrides(CLIENT)}  -o smtp_fallback_relay=\n"
        site.start(master, f'{toml}[policy]\nown_networks = ["{OUTGOING_ADDRESS}"]', main)

    return start


def test_mail_is_filtered_once_unchanged_and_at_once(site, start):
    start()
    for raw in (SPAM, FORWARDED):
        site.client().sendmail("unlisted@example.org", "reader@example.org", raw.decode())
    eventually(lambda: site.postfix.is_idle() or "status=deferred" in site.postfix.log, 10)
    assert not re.search("status=(deferred|bounced)", site.postfix.log), site.postfix.log
    spam, forwarded = sorted((each.message for each in site.sink.deliveries()), key=len)
    assert spam.endswith(SPAM)
    assert forwarded.endswith(FORWARDED)
    assert header(spam, "X-Spam-Flag") == "YES"
    assert site.logged("client") == STRANGER
    assert spam.count(b"(spamd proxy)") == 1


def test_mail_waits_in_the_queue_while_spamd_is_down(site, start, running):
    fallback = running(Sink())
    start(f"smtp_fallback_relay = [127.0.0.1]:{fallback.port}\n")
    site.spamd.kill()
    assert site.send(SPAM)[0] == 250
    assert eventually(lambda: re.search(r"status=(\w+)", site.postfix.log))[1] == "deferred"
    assert fallback.deliveries() == []
