"""Files are read alike behind Postfix at both doors, and by the commands."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.placements.site import MASTER, TOML
from tests.support.dns import DnsServer
from tests.support.files import PROGRAM, mail_with, pdf, qr_code, saved, slow_pdf, word_file, zipped
from tests.support.mail import HAM, header
from tests.support.processes import eventually, free_port
from tests.support.product import Cli

LISTED = "https://www.bad.example/pay"
SOURCE = dict.fromkeys(["app/index.js", "app/build.bat", "app/package.json"], b"1")
CASES = [
    ({"scan.zip": zipped({"scan.pdf.exe": PROGRAM})}, "Yes disguised-program"),
    ({"bill.pdf": pdf("Your bill", link=LISTED)}, "Yes listed-link"),
    ({"bill.docx": word_file(["Your bill"], LISTED)}, "Yes listed-link"),
    ({"code.png": saved(qr_code(LISTED))}, "Yes listed-link"),
    ({"slow.pdf": slow_pdf(), "code.png": saved(qr_code(LISTED))}, "Yes listed-link"),
    ({"bill.pdf": pdf("Your bill", link="https://shop.example/")}, "No"),
    ({"source.zip": zipped(SOURCE)}, "No"),
]


def test_at_the_proxy_and_the_milter(site, running):
    dns = running(DnsServer(site.folder, ["bad.example.links.example. A 127.0.1.2"]))
    # With nothing learned, the signs alone decide.
    site.store, by_milter = str(site.folder / "empty.sqlite"), free_port()
    site.start(
        site.lines("before-queue", MASTER)
        + f"127.0.0.1:{by_milter} inet n - y - - smtpd\n"
        + f"  -o smtpd_milters=inet:127.0.0.1:{site.milter}\n",
        site.lines("before-queue", TOML)
        + site.lines("milter", TOML)
        + f'[dns]\nresolver = "127.0.0.1:{dns.port}"\ndomain_lists = ["links.example"]\n',
    )

    def logged(id):
        return re.search(f"id={id} .*", site.spamd.log)

    trials = [(port, *case) for port in (site.smtp, by_milter) for case in CASES]
    for count, (port, files, expected) in enumerate(trials, 1):
        assert site.send(mail_with(files), client=site.client(port))[0] == 250
        delivered = site.delivered(count)[-1].message
        line = eventually(partial(logged, header(delivered, "X-Spam-Id")))
        verdict = header(delivered, "X-Spam-Status").partition(",")[0]
        assert [verdict, *re.findall(r"signs=(\S+)", line[0])] == expected.split()
    listed = Cli(site.folder, site.store)("tokens", "-", stdin=delivered).stdout.split("\n")[:-1]
    assert "file:js" in listed
    assert listed == site.as_scored(delivered)[1].distinct()
    assert "an attachment could not be read (it took too long)" in site.spamd.log


def test_slow_files_hold_up_no_other_mail(serve):
    daemon = serve("--workers", "1")
    invoice, slow = mail_with({"a": pdf("a")}), mail_with(dict.fromkeys("abcdefghij", slow_pdf()))
    with ThreadPoolExecutor() as pool:
        daemon.send(invoice)
        waiting = pool.submit(daemon.send, slow)
        (worker,) = daemon.workers()
        # The scanner, the process that it asks, and that one's copy for a file.
        eventually(lambda: len(worker.children(recursive=True)) >= 3)
        daemon.send(HAM)
        assert not waiting.done()
        waiting.result()


def test_what_a_file_teaches_decides_later_mail(tmp_path):
    cli = Cli(tmp_path, str(tmp_path / "store"))
    for label, words in {"ham": "harbour timetable", "spam": "gondola jackpot"}.items():
        (tmp_path / label).mkdir()
        # So many that `train` forks.
        for number in range(110):
            raw = mail_with({"a.docx": word_file([words])}, f"Number {number}")
            (tmp_path / label / f"{number}.eml").write_bytes(raw)
    cli("train", "--ham", tmp_path / "ham", "--spam", tmp_path / "spam")
    spam, ham = (mail_with({"b": pdf(words)}) for words in ("gondola jackpot", "harbour timetable"))
    scores = [cli.json("classify", "-", stdin=raw)[0]["score"] for raw in (spam, ham)]
    assert scores[0] > 0 > scores[1]
    assert "gondola" in cli("explain", "-", stdin=spam).stdout
