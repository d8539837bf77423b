"""Impostors with innocent words, through the proxy and through Postfix's milter."""

import re
from email.header import Header

from tests.senders.conftest import dns_server, resolver  # noqa: F401
from tests.senders.test_end_to_end import OFFICE, REAL, site  # noqa: F401
from tests.support.dns import txt
from tests.support.processes import eventually

# Every impostor passes SPF and DMARC, for a domain of his own.
DOMAINS = """gmail.com examp1e.org exam-ple.org exampie.org northwind.example northwnid.example
    northwind.test tracker.example""".split()
ZONE = [
    record
    for domain in DOMAINS
    for record in (
        txt(domain, f"v=spf1 ip4:{REAL} -all"),
        txt(f"_dmarc.{domain}", "v=DMARC1; p=reject"),
    )
]
LETTER = """Hi,

Thanks for the notes from yesterday. Could you have a look at the draft agenda before the meeting?
"""


def test_impostors_are_tagged_and_honest_mail_passes(site, trained):  # noqa: F811
    site.start(trained, 'senders.protected_names = ["Helen Müller", "王伟"]')
    order = "From: Omar Haddad <omar@example.org>\nMessage-ID: <order@example.org>\n\nHello\n"
    to = ["ap@northwind.example", "helen.home@gmail.com"]
    site.send(order.encode(), OFFICE, "omar@example.org", to)
    eventually(lambda: site.knows(to[0]))

    def mail(name, address, more="", text=LETTER):
        shown = f'"{name}"' if name.isascii() else Header(name, "utf-8").encode()
        return f"From: {shown} <{address}>\nSubject: Agenda\n{more}\n{text}".encode()

    def judged(name, address, *more):
        return site.judged(mail(name, address, *more), REAL, address)

    def score(name):
        status = site.send(mail(name, "x@gmail.com"), REAL, "x@gmail.com")["X-Spam-Status"]
        return float(re.search(r"score=(\S+)", status)[1])

    # A user's name takes a doubtful message, at 1, past the threshold of 4.6.
    assert score("Omar Haddad") - score("Some Stranger") > 3.6
    cites = "In-Reply-To: <order@example.org>\n"
    assert judged("A Stranger", "x@gmail.com") == "No"
    assert judged("Helen Müller", "x@gmail.com") == "Yes protected-name"
    assert judged("王伟", "x@gmail.com") == "Yes protected-name"
    assert judged("omar@example.org", "x@gmail.com") == "Yes protected-name"
    for domain in ("examp1e.org", "exam-ple.org", "exampie.org", "northwnid.example"):
        assert judged("Accounts", f"ap@{domain}") == "Yes look-alike"
    assert judged("Accounts", "ap@northwnid.example", cites) == "Yes look-alike"

    assert judged("Accounts", "ap@northwind.example", cites).startswith("No reply")
    assert judged("Accounts", "ap@northwind.test") == "No other-ending"
    assert judged("Helen Müller", "helen.home@gmail.com") == "No correspondent"
    assert judged("Helen Müller", "notifications@tracker.example") == "No relayed-name"
    assert judged("Omar Haddad", "x@gmail.com") == "No borrowed-name"

    site.cli("senders", "allow", "@exampie.org")
    assert judged("Accounts", "ap@exampie.org") == "No allowed"
    tagged = site.send(mail("Accounts", "ap@northwnid.example"), REAL, "ap@northwnid.example")
    identifier = tagged["X-Spam-Id"]
    eventually(lambda: site.cli.json("recent", identifier))
    assert "looks like northwind.example" in site.cli("explain", "--id", identifier).stdout
    site.cli("mark", "ham", "--id", identifier)
    assert judged("Accounts", "ap@northwnid.example", "", LETTER + "Thanks") == "No"
