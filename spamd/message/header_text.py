"""Text in a header section that a client would show, apart from the first subject."""

from spamd.message import headers
from spamd.message.delivery import without_spam_tag
from spamd.message.encodings import to_text
from spamd.message.headers import MAX_VALUE, Field

_MAIL_FIELDS = frozenset(
    """from to cc subject date message-id received return-path delivered-to mime-version
    content-type content-transfer-encoding""".split()
)


def text_in_header(
    header: bytes, fields: list[Field], broken: bytes, *, on_wire: bool
) -> list[str]:
    """`broken` is the header from its first stray line on."""
    texts = []
    if broken:
        # Postfix shows all of that as the body. In stored mail it may hold a store's own fields.
        texts.append(to_text(broken if on_wire else headers.stray_lines(broken)).strip())
    names = [name for name, _ in fields]
    if _MAIL_FIELDS.isdisjoint(names):
        # This is bare text, whose first lines start with "URGENT:" or with a link.
        lines = [b"%b:%b" % (n.encode(), value) for n, value in fields if not n.startswith("x-")]
        texts.append(to_text(b"\n".join(lines)))
    if names.count("subject") > 1 or len(header) > MAX_VALUE:
        # Some clients show the last subject.
        subjects = headers.find_fields(header, b"subject")[1:][-3:]
        texts += [without_spam_tag(headers.as_text(subject)) for _, subject in subjects]
    return texts
