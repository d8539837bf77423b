"""A scan that overruns holds up nothing else."""

import asyncio
from contextlib import closing

import pytest

from spamd.base.network import parse_ip
from spamd.engine.scan import Scanner
from spamd.engine.spool import Spool
from spamd.message import digest
from spamd.message.facts import GTUBE
from tests.support.files import mail_with, pdf, slow_pdf
from tests.support.mail import HAM, message

# It fits in memory, so it is first tried on the event loop.
SLOW = message(
    "".join(f"<p style='top:{n}px'>w{n}" for n in range(5000)), "x", "Content-Type: text/html\n"
)
INSTANT = 1e-4


@pytest.fixture
def problems(monkeypatch):
    parts = []
    monkeypatch.setattr("spamd.base.log.problem_watchers", [parts.append])
    return parts


async def scan(scanner, raw, client=None):
    with closing(Spool(2**30)) as spool:
        spool.write(raw)
        return await scanner.scan(spool, client)


def test_a_slow_message_is_read_apart_while_others_go_on():
    finished = []

    async def note(name, work):
        result = await work
        finished.append(name)
        return result

    async def main():
        scanner = Scanner(on_the_spot=INSTANT)
        # The timer's tick is coarse, so one try might finish before it.
        for _ in range(20):
            finished.clear()
            slow, _ = await asyncio.gather(
                note("slow", scan(scanner, SLOW)), note("other", asyncio.sleep(0))
            )
            if finished == ["other", "slow"]:
                break
        await scanner.close()
        return slow

    assert asyncio.run(main())[:2] == digest(SLOW, on_wire=True)[:2]
    assert finished == ["other", "slow"]


def test_a_message_that_ends_its_process_is_read_by_its_header(problems):
    raw = b"X-Mailer: Bulk\n" + SLOW + GTUBE.encode() + SLOW * 50

    async def main():
        scanner = Scanner(longest=INSTANT)
        results = await scan(scanner, raw), await scan(scanner, HAM)
        await scanner.close()
        return results

    endless, ham = asyncio.run(main())
    assert {"x-mailer:bulk", "unread:failure"} <= set(endless.tokens.clues)
    assert endless.facts.has_gtube
    assert endless.identity == digest(raw, on_wire=True).identity
    assert problems == ["scan"]
    assert ham.identity == digest(HAM).identity


def test_one_clients_slow_files_do_not_hold_up_anothers_invoice():
    slow, invoice = mail_with(dict.fromkeys("abcdefghij", slow_pdf())), mail_with({"a": pdf("a")})

    async def main():
        scanner = Scanner()
        flood = [asyncio.create_task(scan(scanner, slow, parse_ip("192.0.2.1"))) for _ in range(4)]
        await asyncio.sleep(0)
        read = await scan(scanner, invoice, parse_ip("192.0.2.2"))
        assert "attached:pdf" in read.tokens.clues
        assert not any(each.done() for each in flood)
        await asyncio.gather(*flood)
        await scanner.close()

    asyncio.run(main())
