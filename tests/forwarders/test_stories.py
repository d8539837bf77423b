"""Lists, forwarders and bounces, through the proxy and through Postfix's milter."""

import re
import smtplib
import time
from contextlib import closing
from itertools import count

import pytest

from spamd.base.settings.schema import StoreSettings
from spamd.senders.bounces import seen_sending
from spamd.store import open_store
from spamd.store.correspondents import remember
from tests.senders.test_end_to_end import BANK, OFFICE, READER, REAL, SALES, results, written_by
from tests.support.dns import key_record, sealed, signed, txt
from tests.support.mail import HAM, SPAM
from tests.support.milter import InsertingMilter
from tests.support.postfix import Postfix
from tests.support.processes import eventually, free_port
from tests.support.review import NAME, PASSWORD, ReviewPage
from tests.support.sink import Sink
from tests.sync.site import Site as Mailbox

LIST, UNI = "192.0.2.20", "192.0.2.30"
ZONE = [
    txt("bank.example", f"v=spf1 ip4:{REAL} -all"),
    txt("_dmarc.bank.example", "v=DMARC1; p=reject"),
    txt("example.org", f"v=spf1 ip4:{OFFICE} -all"),
    txt("lists.example", f"v=spf1 ip4:{LIST} -all"),
    txt("uni.example", f"v=spf1 ip4:{UNI} -all"),
    *map(key_record, ["bank.example", "lists.example", "uni.example", "host.example"]),
]
FROM_LIST = {"client": LIST, "sender": "talk-bounces@lists.example"}
FROM_UNI = {"client": UNI, "sender": "SRS0=x1=AB=bank.example=alerts@uni.example"}
PASSED, FAILED = (f"dmarc={result} header.from=bank.example" for result in ("pass", "fail"))
_numbers = count()


def letter(author=BANK, raw=HAM, headers=""):
    return written_by(author, raw + b"Number %d\n" % next(_numbers), headers)


def post(author=BANK):
    return letter(author, headers="List-Post: <mailto:talk@lists.example>\n")


def score(status):
    return float(status.partition("score=")[2].split()[0])


def last_id(site):
    """Waits for the record of the last message."""
    id = re.search(rb"X-Spam-Id: (\w+)", site.last_delivered)[1].decode()
    eventually(lambda: id in site.cli("recent").stdout)
    return id


def mark_last(site, label):
    site.cli("mark", label, "--by", READER, "--id", last_id(site))


def advice(site):
    return re.findall(r"spamd (senders .*)", site.cli("explain", "--id", last_id(site)).stdout)


def test_moving_a_post_out_of_junk_makes_the_list_known_to_that_user(
    site, trained, running, tmp_path
):
    site.start(trained)
    mailbox = Mailbox(tmp_path, running)
    mailbox.cli.env["SPAMD_STORE"] = trained
    mailbox.sync()
    assert site.judged(post(), **FROM_LIST) == "Yes forged"
    last_id(site)
    with mailbox.client() as client:
        client.append("Junk", site.last_delivered)
    mailbox.sync()
    mailbox.move("Agenda", "Junk", "INBOX")
    mailbox.sync()

    assert (
        f"allow via:lists.example for {READER} (from marks)" in site.cli("senders", "list").stdout
    )
    assert site.judged(post(), **FROM_LIST) == "No forwarded"
    assert site.judged(post("other@bank.example"), **FROM_LIST) == "No forwarded"
    assert site.judged(post(READER), **FROM_LIST) == "No forwarded"
    # The list's mail is still judged by its words.
    good, bad = (site.send(letter(raw=raw), **FROM_LIST)["X-Spam-Status"] for raw in (HAM, SPAM))
    assert score(bad) > score(good) + 10
    assert site.judged(post(), **FROM_LIST, to=[SALES]) == "Yes forged"
    assert site.judged(post(), sender=FROM_LIST["sender"]) == "Yes forged"
    assert site.judged(post(), **FROM_UNI) == "Yes forged"


def test_only_taking_the_mark_back_makes_a_forwarder_unknown_again(site, trained):
    site.start(trained)
    assert site.judged(letter(), **FROM_UNI) == "Yes forged"
    first = site.last_delivered
    mark_last(site, "ham")
    for name in ("one", "two"):
        site.send(letter(f"{name}@bank.example", SPAM), **FROM_UNI)
        mark_last(site, "spam")
    assert site.judged(letter(), **FROM_UNI) == "No forwarded"
    site.cli("senders", "block", "via:uni.example", "--for", READER)
    assert site.judged(letter(), **FROM_UNI) == "Yes forged"
    site.cli("senders", "remove", "via:uni.example", "--for", READER)
    site.cli("mark", "forget", "--by", READER, "-", stdin=first)
    assert site.judged(letter(), **FROM_UNI) == "Yes forged"


def test_a_users_own_post_comes_back_from_where_it_went(site, trained):
    site.start(trained).writes_to("team@uni.example", "mine@example.org")
    eventually(lambda: site.knows("team@uni.example"))
    mine = re.sub(rb"(?m)^Message-ID: .*", b"Message-ID: <mine@example.org>", letter(SALES))
    assert site.judged(mine, **FROM_UNI) == "No thread,forwarded"
    assert site.judged(letter(SALES), **FROM_UNI) == "Yes forged-own"
    # Whoever reads the list knows the id.
    assert site.judged(mine, **FROM_LIST) == "Yes forged-own"


def test_a_known_sealer_is_believed(site, trained):
    site.start(trained).cli("senders", "allow", BANK)
    offer = letter(raw=SPAM)
    assert site.judged(sealed(offer, "uni.example", PASSED)) == "Yes forged"
    assert advice(site) == ["senders allow via:uni.example"]
    site.cli("senders", "allow", "via:uni.example")
    assert site.judged(sealed(offer, "uni.example", PASSED)) == "No allowed,forwarded"
    (ours,) = results(site.send(sealed(offer, "uni.example", PASSED)))
    assert ours.endswith("header.from=bank.example; arc=pass (sealed by uni.example)")
    elsewhere = PASSED.replace("bank", "shop")
    assert site.judged(sealed(offer, "uni.example", elsewhere)) == "Yes forwarded"
    assert site.judged(sealed(letter(), "uni.example", FAILED), **FROM_UNI) == "Yes forged"
    assert advice(site) == []
    assert site.judged(sealed(letter(), "uni.example", PASSED) + b"Pay here.\n") == "Yes forged"
    resealed = sealed(sealed(letter(), "uni.example", PASSED), "host.example", PASSED)
    assert site.judged(resealed) == "Yes forged"


def test_a_correspondents_seal_proves_no_author(site, trained):
    site.start(trained).writes_to("talk@lists.example", "post@example.org")
    site.cli("senders", "allow", BANK)
    eventually(lambda: site.knows("talk@lists.example"))
    assert site.judged(sealed(post(), "lists.example", PASSED)) == "No forwarded"


def test_a_list_behind_a_forwarder_whose_provider_seals(site, trained):
    def relayed(results):
        return site.judged(sealed(post(), "host.example", results), **FROM_UNI)

    site.start(trained)
    assert relayed(PASSED) == "Yes forged"
    assert advice(site) == ["senders allow via:uni.example"]
    mark_last(site, "ham")
    assert relayed(PASSED) == "No forwarded"
    assert relayed(FAILED) == "Yes forged"
    through_list = f"spf=pass smtp.mailfrom=lists.example; {FAILED}"
    assert relayed(through_list) == "Yes forged"
    mark_last(site, "ham")
    assert relayed(through_list) == "No forwarded"
    # A stranger can seal any claim.
    assert site.judged(sealed(post(), "host.example", through_list)) == "Yes forged"


def test_explain_and_the_page_give_the_command_and_it_works(site, trained):
    port = free_port()
    site.start(trained, f'web.listen = "127.0.0.1:{port}"')
    site.cli("operators", "add", NAME, stdin=f"{PASSWORD}\n".encode())
    hostile = letter(headers="List-Post: <mailto:$(id);'&quot;@`id`.lists.example>\n")
    assert site.judged(signed(hostile, "lists.example")) == "Yes forged"
    command = "senders allow via:lists.example"
    assert advice(site) == [command]
    operator = ReviewPage(site.spamd, port).log_in()
    assert f"<code>spamd {command}</code>" in operator.get(f"/messages/{last_id(site)}").text
    site.cli(*command.split())
    assert site.judged(signed(hostile, "lists.example")) == "No forwarded"
    # It does not allow the list's own authors.
    assert site.judged(letter("x@lists.example", SPAM), **FROM_LIST).startswith("Yes")
    assert site.judged(post()) == "Yes forged"
    assert advice(site) == []
    assert "expected a sender" in site.cli("senders", "allow", "via:$(id)", status=1).stderr


@pytest.mark.parametrize("site", ["milter"], indirect=True)
def test_an_earlier_milters_arc_pass_stays_only_if_it_is_true(site, trained, running):
    claim = "mail.example.org; arc=pass arc.chain=uni.example"
    earlier = running(InsertingMilter({"Authentication-Results": claim}))
    site.start(trained, before=f"inet:{earlier.address}, ")
    proved = signed(letter(), "bank.example")
    assert claim in results(site.send(sealed(proved, "uni.example")))
    assert claim not in results(site.send(sealed(proved, "host.example")))
    assert claim not in results(site.send(proved))


@pytest.fixture
def bounce(running):
    """Has a real Postfix refuse a message from SALES, and gives its bounce."""
    way_back, port = running(Sink()), free_port()
    main = "myhostname = far.example\ntransport_maps = inline:{far.example=error:unknown}\n"
    main += "smtpd_reject_unlisted_recipient = no\nmydestination = far.example\n"
    running(Postfix(way_back, port, f"127.0.0.1:{port} inet n - n - - smtpd\n", main))

    def of(id, to="victim@far.example", headers=""):
        with smtplib.SMTP("127.0.0.1", port, "client.example", 60) as smtp:
            text = f"From: {SALES}\nTo: {to}\nMessage-ID: <{id}>\n{headers}\nHello\n"
            smtp.sendmail(SALES, [to], text)
        found = eventually(lambda: [d for d in way_back.deliveries() if id.encode() in d.message])
        return found[0].message

    return of


def test_a_bounce_of_mail_that_was_never_sent(site, tmp_path, bounce):
    def judged(raw, to=SALES):
        return site.judged(raw, sender="", to=[to])

    site.start(str(tmp_path / "empty.sqlite"))
    false = bounce("spam@example.org")
    assert judged(false) == "No"
    site.writes_to("friend@far.example", "real@example.org")
    eventually(lambda: site.knows("friend@far.example"))
    assert judged(false) == "Yes false-bounce"
    assert judged(bounce("real@example.org", "renamed@far.example")) == "No reply"
    assert judged(bounce("given@relay.example", "friend@far.example")) == "No"
    assert judged(bounce("news@example.org", headers="Precedence: bulk\n")) == "No"
    assert site.judged(false, "127.0.0.1", "", [SALES]) == "No"
    # We have not lately seen this user's outgoing mail.
    with closing(open_store(StoreSettings(site.store))) as store:
        remember(store, [seen_sending(READER)._replace(at=time.time() - 32 * 86400)])
    assert judged(false, READER) == "No"
