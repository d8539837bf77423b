"""One mark tags a spam's changed copies, and leaves alone the good mail that resembles it."""

import random
from string import ascii_lowercase
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.base.settings import Settings
from spamd.bayes.signs import as_evidence
from spamd.filter import Filter
from spamd.learning import backup
from spamd.learning.lessons import make_lesson
from spamd.learning.marks import Marker
from spamd.message import digest
from spamd.message.sketch import Sketch, sketch
from spamd.store import Change, twins
from spamd.store.records import SCORING_TABLES, encode, pack_tokens, read_state, unpack_tokens
from spamd.store.statements import Statement
from tests.support.learning import in_folder, made_up_digest, trainer
from tests.support.mail import message

PITCH = """\
Following our annual audit we have changed banks, and our previous remittance details are no
longer in use. Could you update the beneficiary in your supplier ledger before the payment run
on Friday? Please redirect the outstanding invoice to the account below, and send the remittance
advice once the wire has gone. I am travelling this week and cannot take calls, so write to me
here if anything is unclear. We are sorry for the trouble, and thank you for your patience with
us."""
CHINESE = """\
本公司因年度审计更换了开户银行，原有的收款账户即日起停止使用。请贵司在本周五付款之前更新
供应商资料，并将尚未结清的款项汇入下列新账户。汇款完成以后请把回单发给我们，以便财务部门
及时核对。本人这几天在外地出差，不方便接听电话，如有疑问请直接回复邮件。给您带来不便，我
们深表歉意。"""
NOTE = """\
The choir meets in the small hall from next month, because the roof of the big one is being
repaired. Bring the blue folder and a pencil. We start with the motet, and there will be tea and
cake in the break for those who help to stack the chairs afterwards."""
FOOTER = """\
This message and any files sent with it are confidential and meant only for the person to whom
they are addressed. If you have received it by mistake, tell the sender at once and delete every
copy. Opinions in it belong to the author and need not be those of the firm, which accepts no
liability for damage caused by any virus that it may carry. Registered in England and Wales,
with its office at the address shown on our letterhead, where a list of the partners is open to
inspection."""
NOTICE = """\
We noticed a new sign-in to your Harbour Bank account from a device that we have not seen
before. If this was you, there is nothing more to do. If it was not, please review your recent
activity and change your password straight away, so that we can keep your savings safe: """


def mail(body, sender="someone@elsewhere.test", subject="A note", headers=""):
    raw = message(body, subject, f"Content-Type: text/plain; charset=utf-8\n{headers}")
    return raw.replace(b"sender@example.com", sender.encode(), 1)


SCAM = mail(f"Dear Ann,\n{PITCH}\nReference 1234", "accounts@remit.test", "New bank details")
TWIN = mail(f"Hello Bob,\n{PITCH}\nReference 98765", "billing@other.test", "Your payment")


class Site:
    def __init__(self, store):
        self.store, self.marker = store, Marker(store, Settings(), fits=False)
        # It lives as long as a worker's does, so it must notice each change.
        self.filter = Filter(store, Settings().filter)
        trainer(store).train(
            lesson
            for label in ("ham", "spam")
            for user, start in (("ann", 0), ("bob", 15))
            for read in [[made_up_digest(label, start + n) for n in range(15)]]
            for lesson in in_folder(label, read, user)
        )
        assert not self.is_twin(TWIN)

    def keep(self, *messages):
        trainer(self.store).train(in_folder("ham", map(digest, messages), "bob"))

    def mark(self, raw, label="spam", by="ann"):
        return self.marker.mark(digest(raw), label, by=by, how="test")

    def is_twin(self, raw, *signs):
        sender = as_evidence(dict.fromkeys(signs, ""), 0.99)
        (verdict,) = self.filter.judge([digest(raw)], [sender])
        has_sign = "sign:twin" in [sign.token for sign in verdict.signs]
        assert verdict.label == "spam" or not has_sign
        return has_sign


@pytest.fixture
def site(store):
    return Site(store)


@pytest.mark.parametrize("units", [PITCH.split(" "), list(CHINESE)], ids=["English", "Chinese"])
def test_changed_and_padded_copies_are_tagged_after_one_mark(site, units):
    space, chance = " " * (len(units[0]) > 1), random.Random(0)
    site.mark(mail(f"Dear Ann,\n{space.join(units)}", "accounts@remit.test"))
    tagged = 0
    for number in range(40):
        changed = list(units)
        for place in chance.sample(range(len(units)), len(units) // 30):
            changed[place] = chance.choice(units)
        body = f"{NOTE}\nHello,\n{space.join(changed)}\nReference {number}\n{FOOTER}"
        tagged += site.is_twin(mail(body, f"billing@host{number}.test", f"Payment {number}"))
    assert tagged >= 38
    assert not site.is_twin(mail(NOTE + FOOTER))


def test_a_twin_costs_no_second_round_trip_and_outlasts_a_fit(site):
    site.mark(SCAM)
    trainer(site.store).refit()
    assert site.is_twin(TWIN)
    with patch.object(site.store, "read", wraps=site.store.read) as read:
        assert site.is_twin(TWIN)
    assert read.call_count == 1


@pytest.mark.parametrize("means", ["undo", "forget", "ham mark", "ham mark on a twin"])
def test_it_can_be_taken_back_with_no_fit(site, means):
    site.mark(SCAM)
    assert site.is_twin(TWIN)
    if means == "undo":
        site.marker.withdraw([digest(SCAM).identity], "ann")
    elif means == "forget":
        site.marker.forget([digest(SCAM).identity])
    else:
        site.mark(SCAM if means == "ham mark" else mail(f"Hi,\n{PITCH}"), "ham")
    assert not site.is_twin(TWIN)
    assert not site.is_twin(TWIN, "twin"), "the sign in a recent record must not count"


def test_a_mark_that_waits_has_no_twins_until_it_is_seconded(site):
    site.keep(*(mail(f"Invoice {n}", "accounts@remit.test") for n in range(2)))
    assert site.mark(SCAM).standing == "waits"
    assert not site.is_twin(TWIN)
    site.mark(SCAM, by="cat")
    assert site.is_twin(TWIN)


def test_a_spam_that_was_first_learned_from_an_inbox_has_twins(site):
    trainer(site.store).train(in_folder("ham", [digest(SCAM)], "ann"))
    site.mark(SCAM)
    assert site.is_twin(TWIN)


def test_junking_a_phishing_copy_does_not_tag_the_real_notice(site):
    site.mark(mail(f"{NOTICE}https://login.evil.test/a", "alerts@evil.test"))
    real = mail(f"{NOTICE}https://harbourbank.com/activity", "alerts@harbourbank.com")
    assert not site.is_twin(real)
    assert site.is_twin(real, "forged")
    assert site.is_twin(mail(f"{NOTICE}https://login.worse.test/b", "alerts@other.test"))
    assert site.is_twin(mail(f"{NOTICE}https://evil.test https://worse.test", "a@worse.test"))


def test_a_real_notice_is_spared_if_the_copy_replaced_all_its_links(site):
    site.mark(mail(f"{NOTICE}https://login.evil.test/a", "alerts@evil.test"))
    real = mail(f"{NOTICE}https://hbk.com/activity", "alerts@hbk.com")
    assert not site.is_twin(real)
    assert site.is_twin(real, "forged")


def test_a_real_notice_need_not_spell_its_domain(site):
    site.mark(mail(f"{NOTICE}https://evil.test/a https://hbk.com/help", "alerts@evil.test"))
    assert not site.is_twin(mail(f"{NOTICE}https://hbk.com/activity", "alerts@hbk.com"))
    assert site.is_twin(mail(f"{NOTICE}https://worse.test https://hbk.com/help", "a@worse.test"))


@pytest.mark.parametrize("more", ["Write to my Gmail.", "https://gmail.com/"])
def test_a_free_mailbox_is_no_site_whose_notices_are_spared(site, more):
    site.mark(mail(f"{PITCH}\n{more}", "one@gmail.com"))
    assert site.is_twin(mail(f"Hello,\n{PITCH}\n{more}", "two@gmail.com"))


def test_known_senders_are_spared_unless_they_are_forged(site):
    site.keep(mail(NOTE, "billing@other.test"))
    site.mark(SCAM)
    assert not site.is_twin(TWIN)
    assert site.is_twin(TWIN, "forged")
    assert site.is_twin(mail(PITCH))
    assert not site.is_twin(mail(PITCH), "correspondent")


@pytest.mark.parametrize(
    "spam",
    [
        f"Look at this!\n-- \n{FOOTER}",
        f"Look at this!\n{'_' * 40}\n{FOOTER}",
        f"{PITCH[:190]}\n\n{FOOTER}",
        "Are you at your desk? I need a favour.",
    ],
    ids=["signature", "ruled footer", "bare footer", "very short"],
)
def test_footers_and_very_short_bodies_make_no_twins(site, spam):
    site.mark(mail(spam, "spammer@remit.test"))
    assert not site.is_twin(mail(f"Are you at your desk? I need a favour.\n\n{FOOTER}"))


def test_text_that_good_mail_has_makes_no_twins(site):
    site.keep(*(mail(f"{FOOTER}\nItem {n}", f"clerk{n}@firm.test") for n in range(2)))
    site.mark(mail(f"{FOOTER}\nBuy now", "spammer@remit.test"))
    assert not site.is_twin(mail(f"{FOOTER}\n{NOTE}"))


@pytest.mark.parametrize(
    ("subject", "headers", "quotation"),
    [
        ("Beware", "", "> " + PITCH.replace("\n", "\n> ")),
        ("Beware", "", f"--- Forwarded message ---\n{PITCH}"),
        ("WG: New bank details", "", f"Von: a@remit.test\nBetreff: New bank details\n\n{PITCH}"),
        ("Beware", "In-Reply-To: <1@remit.test>\n", f"On Monday, Accounts wrote:\n{PITCH}"),
    ],
)
def test_quoting_or_forwarding_a_spam_makes_no_twin(site, subject, headers, quotation):
    site.mark(SCAM)
    assert not site.is_twin(mail(f"Is this real?\n{quotation}", subject=subject, headers=headers))
    assert site.is_twin(mail(PITCH, subject=subject, headers=headers))


def test_attaching_a_spam_makes_no_twin(site):
    site.mark(SCAM)
    body = b"--b\n\nIs this real?\n--b\nContent-Type: message/rfc822\n\n%b\n--b--" % SCAM
    assert not site.is_twin(message(body, headers="Content-Type: multipart/mixed; boundary=b\n"))


def test_a_spam_that_repeats_one_phrase_has_twins_but_the_phrase_alone_is_none(site):
    phrase = "Genuine watches and handbags at half the shop price, delivered overnight. "
    site.mark(mail(phrase * 8, "spammer@remit.test"))
    assert site.is_twin(mail(f"{NOTE}\n{phrase * 6}"))
    assert not site.is_twin(mail(f"{NOTE}\n{phrase * 2}"))


def test_only_the_newest_marks_are_kept(site):
    with patch.object(twins, "MAX_ORIGINALS", 2):
        site.mark(SCAM)
        site.mark(mail(NOTE, "spammer@remit.test"))
        assert site.is_twin(TWIN)
        site.mark(mail(FOOTER, "spammer@remit.test"))
        for running_or_new in site.filter, Filter(site.store, Settings().filter):
            site.filter = running_or_new
            assert [site.is_twin(x) for x in (TWIN, mail(NOTE), mail(FOOTER))] == [
                False,
                True,
                True,
            ]


def test_a_worker_follows_a_backup_that_is_put_back(site):
    saved = backup.take(site.store)
    site.mark(SCAM)
    assert site.is_twin(TWIN)
    backup.replace(site.store, saved)
    site.mark(mail(FOOTER, "spammer@remit.test"))
    assert (site.is_twin(TWIN), site.is_twin(mail(FOOTER))) == (False, True)


def test_the_originals_that_0_3_0_stored_have_twins_before_any_fit(site):
    read = digest(SCAM)
    pieces = list(read.tokens.sketch.pieces)[:48]
    stored = ["spam", read.tokens.sketch.body[: 4 * 48], sorted(pieces)[:12], ["remit.test"], 1.0]
    rows = encode({f"originals {number}": {} for number in range(64)})
    rows |= encode({"originals 1": {read.identity: stored}})
    site.store.write(Change(delete={"meta": ["originals"]}, put={"fit": rows}))
    site.filter = Filter(site.store, Settings().filter)
    site.mark(mail(FOOTER, "spammer@remit.test"))
    assert (site.is_twin(TWIN), site.is_twin(mail(FOOTER))) == (True, True)


def test_a_mark_costs_its_maker_and_each_worker_the_same_with_5000_marks_as_with_none(store):
    chance = random.Random(0)

    def spam(number):
        words = ["".join(chance.choices(ascii_lowercase, k=6)) for _ in range(80)]
        return mail(" ".join(words), f"sender{number}@remit.test")

    def fill(known):
        for number in range(5000):
            said = Statement("mark", "spam", f"user{number % 200}", at=number)
            known.learn(str(number), make_lesson(copies[number % len(copies)], said))

    def bytes_moved(work):
        moved, read, write = [], store.read, store.write

        def counted(tables):
            # The tokens' rows depend on the message and the tables, and not on the marks.
            moved.extend(rows for name, rows in tables.items() if name not in SCORING_TABLES)
            return tables

        with (
            patch.object(store, "read", lambda wanted: counted(read(wanted))),
            patch.object(store, "write", lambda change: counted(change.put) and write(change)),
        ):
            work()
        return sum(len(row) for rows in moved for row in rows.values())

    def costs(number):
        raw, site.marker = spam(number), Marker(store, Settings(), fits=False)
        site.is_twin(TWIN)
        marking = bytes_moved(lambda: site.mark(raw, by=f"new{number}"))
        following = bytes_moved(lambda: site.is_twin(TWIN))
        assert site.is_twin(raw.replace(b"A note", b"Another"))
        return marking, following

    site, copies = Site(store), [digest(spam(number)) for number in range(50)]
    with_none = costs(5000)
    trainer(store).edit(fill)
    assert read_state(store).marks >= 5000
    for many, none in zip(costs(5001), with_none, strict=True):
        assert many < 1.1 * none


def test_tokens_that_were_stored_with_no_sketch_still_open():
    assert unpack_tokens(pack_tokens([{"word": 1}, ["clue:a"]])).sketch == Sketch()


def test_pieces_never_change_because_stored_ones_must_match():
    assert (
        sketch(PITCH.lower()[:100], "").body.hex()
        == "5949404987b73074413294ec24e03ddbb5bf57ae017f6b3c"
    )


@given(st.text(), st.text(), st.text())
def test_a_passage_keeps_its_pieces_wherever_it_stands(before, after, site):
    alone = set(sketch(PITCH.lower(), "").pieces)
    among = sketch(f"{before}\n{PITCH.lower()}\n{after}", site)
    assert len(alone - set(among.pieces)) <= 1
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(among), type=Sketch) == among
