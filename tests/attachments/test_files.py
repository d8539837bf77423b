"""What the files in a message add to its tokens and signs."""

import base64
import gzip
import io
import subprocess
import sys
import zipfile
from random import Random

import pytest
from PIL import Image

from spamd.bayes.signs import in_content
from spamd.message import digest
from spamd.message.clue_meanings import meaning
from tests.support.files import (
    PROGRAM,
    archived,
    mail_with,
    pdf,
    qr_code,
    rar,
    saved,
    slow_pdf,
    stream,
    word_file,
    zipped,
)
from tests.support.mail import HAM, message

LINK, HOST = "https://signin.example.net/renew?id=0123456789", "link:signin.example.net"
CODE = qr_code(LINK)
PAGE = f'<p>gondola <a href="{LINK}">here</a>'.encode()
ARCHIVES = {
    "zip": zipped,
    "rar": rar,
    "7z": lambda files: archived(files, "7zip"),
    "iso": lambda files: archived(files, "iso9660"),
    "tar": lambda files: archived(files, "pax"),
    "tar.gz": lambda files: archived(files, "pax", "gzip"),
    "tar.xz": lambda files: archived(files, "pax", "xz"),
}


def tokens(files, **options):
    return set(digest(mail_with(files, **options)).tokens.distinct())


def unread(files):
    return {token for token in tokens(files) if token.startswith("unread:")}


def signs(files):
    return dict(in_content(digest(mail_with(files)).facts))


@pytest.mark.parametrize("form", ARCHIVES)
def test_an_archive_gives_what_its_files_would(form):
    pack = ARCHIVES[form]
    assert signs({"a": pack({"x/scan.pdf.exe": b"1"})}) == {
        "disguised-program": "scan.pdf.exe (in a)"
    }
    assert signs({"a": pack({"notes.txt": b"1"})}) == {}
    inner = pack({"order.js": b"1", "b.htm": PAGE})
    for file in (inner, zipped({"b": inner})):
        assert {"file:js", "gondola", HOST, "attached:archive"} <= tokens({"a": file})
        assert not unread({"a": file})


def test_a_compressed_file_has_its_stated_name_or_that_of_the_attachment():
    with gzip.GzipFile("scan.pdf.exe", "wb", fileobj=(named := io.BytesIO())) as file:
        file.write(b"1")
    assert "disguised-program" in signs({"a.gz": named.getvalue()})
    assert "program" in signs({"split.zip": b"PK\7\x08" + zipped({"a.js": b"1"})})
    assert signs({"order.js.gz": gzip.compress(b"1")}) == {"program": "order.js (in order.js.gz)"}


@pytest.mark.parametrize(
    ("names", "sign"),
    [
        ("order.js", "program"),
        ("invoice.lnk payload.dll decoy.pdf", "program"),
        ("a\\b\\注文.pdf.js __MACOSX/._a .DS_Store", "disguised-program"),
        ("scan.js.pdf.exe a.c b.c c.c d.c e.c f.c", "disguised-program"),
        ("commons.csv.jar scan.pdf.vbs a.c", "disguised-program"),
        ("commons.csv.jar notes.txt.lnk www.zip.com a.c", "program"),
        ("index.js package.json", None),
        ("index.html app.js", None),
        ("main.c build.bat", None),
        ("lib.js LICENSE", None),
        ("a.js b.js c.js", None),
        ("chart.csv.js README.md gradle.jar", None),
        ("viewer.exe 1.jpg 2.jpg 3.jpg 4.jpg 5.jpg 6.jpg", None),
    ],
)
def test_only_an_archive_that_is_little_but_a_program_decides(names, sign):
    assert list(signs({"a.zip": zipped(dict.fromkeys(names.split(), b"1"))})) == [sign] * bool(sign)


def test_neither_a_jars_classes_nor_another_attachment_excuse_a_program():
    assert "program" in signs({"a.zip": zipped({"order.jar": zipped({"A.class": b"1"})})})
    assert "program" in signs({"a": zipped({"a.c": b"1"}), "b": zipped({"order.js": b"1"})})


def test_a_program_is_known_by_its_bytes():
    assert signs({"scan.pdf": PROGRAM}) == {"disguised-program": "scan.pdf"}
    assert signs({"": PROGRAM}) == {"program": "without a name"}
    assert "program" in signs({"a.zip": zipped({"scan": PROGRAM})})
    assert signs({"MZ.txt": b"MZ is the code of Mozambique." * 9}) == {}
    assert signs({"a.dll": PROGRAM[:86] + b"\0\x20" + PROGRAM[88:]}) == {}


@pytest.mark.parametrize("kind", ["text/plain", "image/gif", "application/x-other"])
@pytest.mark.parametrize("name", ["", "a.txt", "a.html", "a.eml"])
def test_a_file_is_known_whatever_it_is_called(kind, name):
    for file in (pdf("a", link=LINK), saved(CODE), zipped({"a": b"<html>" + PAGE})):
        assert HOST in tokens({name: file}, kind=kind)


def test_encryption_is_a_clue_and_hides_no_name():
    locked = archived({"scan.pdf.exe": b"1"}, "zip", options="encryption=zipcrypt", passphrase="p")
    assert "disguised-program" in signs({"a.zip": locked})
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P 0/O(%b)/U(%b)>>" % (b"o" * 32, b"u" * 32)
    document = b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")
    for file in (locked, document, pdf("a").replace(b"/Root", lock + b"/Root")):
        assert "attached:encrypted" in tokens({"a": file})
        assert not unread({"a": file})


def test_the_first_pages_of_a_pdf_are_read():
    found = tokens({"a": pdf("gondola", "b", "harbour", "lagoon", link="http://b.example.com/")})
    assert {"gondola", "harbour", "link:b.example.com", "attached:pdf", "unread:files"} <= found
    assert not {"lagoon", "attached:script", "attached:launch", "attached:qr-code"} & found
    assert {HOST, "attached:qr-link"} <= tokens({"a": pdf("a", picture=CODE)})


@pytest.mark.parametrize(
    ("action", "clue"),
    [(b"JavaScript", "script"), (b"#4aava#53cript", "script"), (b"Launch", "launch")],
)
def test_a_pdfs_actions_are_clues(action, clue):
    action = b"<</S /%b>>" % action
    packed = stream(b"99 0 " + action + b" " * 99, b"/Type/ObjStm/N 1/First 5")
    assert action not in packed
    for file in (pdf("a", catalog=b"/OpenAction" + action), pdf("a", more=[packed])):
        assert f"attached:{clue}" in tokens({"a": file})


def test_a_file_in_a_pdf_is_read():
    names = b"/Names<</EmbeddedFiles<</Names[(a)<</F(scan.pdf.exe)/EF<</F 5 0 R>>>>]>>>>"
    assert "disguised-program" in signs({"a": pdf("a", catalog=names, more=[stream(b"1")])})


def test_a_word_file_gives_its_text_links_and_pictures():
    picture = {"word/media/image1.png": saved(qr_code("www.example.info"))}
    file = word_file(["gon", "dola &amp; caf&#233;"], LINK, picture)
    for files in ({"a.docx": file}, {"a.zip": zipped({"b.zip": zipped({"a.docx": file})})}):
        found = tokens(files)
        assert {"gondola", "café", "regards", HOST, "link:example.info"} <= found
        assert not {"link:schemas.example.com", "file:xml", "attached:macros"} & found
        assert "attached:document" in found


@pytest.mark.parametrize(
    "parts",
    [
        {"xl/sharedStrings.xml": f"<si><t>gondola</t></si><si><t>{LINK}</t></si>"},
        {"xl/worksheets/sheet1.xml": f'<c><t>gondola</t></c><c><f>HYPERLINK("{LINK}")</f></c>'},
        {"ppt/slides/slide1.xml": f"<a:p><a:t>gondola</a:t></a:p><a:p><a:t>{LINK}</a:t></a:p>"},
        {"content.xml": f'<text:p>a<text:s/><text:a xlink:href="{LINK}">gon</text:a>dola</text:p>'},
    ],
)
def test_other_documents(parts):
    assert {"gondola", HOST} <= tokens({"a": zipped(parts)})


@pytest.mark.parametrize("part", ["word/vbaProject.bin", "Basic/Standard/Module1.xml"])
def test_macros_are_a_clue(part):
    assert "attached:macros" in tokens({"a": word_file([], more={part: b"1"})})


def _pictures():
    clear, photograph = Image.new("RGBA", CODE.size), Image.new("RGB", (4000, 3000), "grey")
    clear.putalpha(CODE.point(lambda shade: 255 - shade))
    photograph.paste(qr_code(LINK, 12), (900, 700))
    yield from (saved(CODE, form) for form in ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF"))
    yield from (saved(CODE.convert(mode)) for mode in ("1", "P", "RGBA"))
    yield saved(CODE.convert("CMYK"), "JPEG")
    yield saved(CODE.convert("P"), "GIF", transparency=255)
    yield saved(CODE.point(lambda shade: 255 - shade).rotate(30, expand=True))
    yield saved(CODE)[:-20]
    yield from (saved(clear), saved(photograph, "JPEG"))


def test_a_qr_code_gives_its_link():
    for number, picture in enumerate(_pictures()):
        assert {HOST, "attached:qr-code", "attached:qr-link"} <= tokens({"a": picture}), number
    page = f'<img src="data:image/png;base64,{base64.b64encode(saved(CODE)).decode()}">'
    assert HOST in digest(message(page, "a", "Content-Type: text/html\n")).tokens.clues


def test_a_payment_code_is_no_link():
    found = tokens({"a": saved(qr_code("BCD\n002\n1\nSCT\n\nExample Ltd.\nDE00123\nEUR1.50"))})
    assert "attached:qr-code" in found
    assert not [token for token in found if token.startswith(("link:", "attached:qr-link"))]


def _zip_bomb():
    with zipfile.ZipFile(
        packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as bomb:
        for number in range(6):
            bomb.writestr(f"{number}.dat", bytes(12_000_000))
        bomb.writestr("scan.pdf.exe", PROGRAM)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("make", "clue"),
    [
        (slow_pdf, "unread:failure"),
        (lambda: b"%PDF-1.4 and no more", "attached:damaged"),
        (lambda: b"7z\xbc\xaf\x27\x1c" + b"x" * 99, "attached:damaged"),
        (lambda: saved(Image.new("1", (9000, 9000))), "unread:files"),
        (_zip_bomb, "unread:files"),
        (lambda: zipped({f"{n}.x{n}": b"" for n in range(3000)}), "unread:files"),
        (lambda: zipped({"a": zipped({"a": zipped({"a": zipped({"a": b""})})})}), "unread:files"),
    ],
)
def test_a_bad_file_gives_a_clue_and_costs_no_other(make, clue):
    found = tokens({"a": make(), "b": pdf("gondola"), "c": saved(CODE)})
    assert {clue, "gondola", HOST, "please"} <= found


def test_a_bomb_hides_no_program_and_a_slow_pdf_keeps_its_links():
    assert "disguised-program" in signs({"a": _zip_bomb()})
    slow = dict.fromkeys(map(str, range(40)), slow_pdf(LINK))
    read = digest(mail_with(slow | {"z": zipped({"a.exe": Random(0).randbytes(50_000)})}))
    assert {HOST, "file:exe", "unread:failure", "unread:files"} <= set(read.tokens.clues)
    assert "an attachment could not be read (it took too long)" in read.failures


def test_damaged_files_never_raise():
    random, files = Random(0), [pdf("a", link=LINK), saved(CODE), word_file(["a"])]
    for file in [*files, *[pack({"a.htm": PAGE}) for pack in ARCHIVES.values()]] * 8:
        damaged = bytearray(file)
        for _ in range(random.randint(1, 9)):
            damaged[random.randrange(8, len(file))] = random.randrange(256)
        read = digest(mail_with({"a": bytes(damaged)}))
        assert "please" in read.tokens.words
        assert not read.failures


def test_every_clue_has_a_meaning():
    found = tokens({"a": pdf("a", picture=CODE), "b": word_file([])})
    assert all(meaning(token) for token in found if token.startswith("attached:"))
    assert meaning("link-text:other-site")


@pytest.mark.parametrize(
    ("text", "target", "differs"),
    [
        ("https://bank.example/login", "http://other.example/", True),
        (" <b>www.bank</b>.example ", "//other.example/?u=http%3A//bank.example", True),
        ("Bank.com", "http://192.0.2.1/", True),
        ("www.bank.example", "https://login.bank.example/", False),
        ("bücher.example", "https://xn--bcher-kva.example/", False),
        ("Read it here.", "http://other.example/", False),
        ("invoice.pdf", "http://other.example/", False),
        ("v1.2", "http://other.example/", False),
        ("ann@bank.example", "http://other.example/", False),
    ],
)
def test_a_link_that_shows_another_site(text, target, differs):
    raw = message(f'<a href="{target}">{text}</a>', "a", "Content-Type: text/html\n")
    assert ("link-text:other-site" in digest(raw).tokens.clues) == differs


@pytest.mark.parametrize("has_file", [False, True])
def test_spamds_own_process_loads_no_reader(has_file):
    script = (
        "import sys, spamd.message as m; m.digest(sys.stdin.buffer.read()); print(*sys.modules)"
    )
    raw = mail_with({"a": pdf("a")}) if has_file else HAM
    modules = subprocess.check_output([sys.executable, "-c", script], input=raw).decode().split()
    assert not {"PIL", "pypdfium2", "zxingcpp", "libarchive"} & set(modules)
    assert ("spamd.attachments.opener" in modules) == has_file
