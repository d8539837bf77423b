"""What a clue stands for, in plain words."""

from spamd.attachments.findings import CLUES
from spamd.message.header_clues import WORD_FIELDS
from spamd.message.reading import UNREAD

_SHAPE = "Here 9 stands for digits, A for capitals, a for small letters and _ for a space."
_SAME_SITE = {
    "dkim": "the domain of a DKIM signature",
    "relay": "the name of a server that passed the message on",
    "link": "the site of a link",
    "reply-to": "the domain in Reply-To",
    "message-id": "the domain in Message-ID",
    "to": "the domain in To",
}
# The first prefix that fits is used. The rest of the clue takes the place of the braces.
_MEANINGS = {
    "subject-capitals:": "About {} of the letters in the subject are capitals.",
    "subject:": "The subject has “{}”.",
    "from:@": "The author's address is at {}.",
    "from:.": "The author's domain ends in .{}.",
    "name:": "The display name in From or Reply-To has “{}”.",
    "from-shape:": f"The From field starts with text of this form. {_SHAPE}",
    "to-shape:": f"The To field starts with text of this form. {_SHAPE}",
    "reply-to-shape:": f"The Reply-To field starts with text of this form. {_SHAPE}",
    "date:+": "The sender's time zone is +{}.",
    "date:-": "The sender's time zone is -{}.",
    "date:": f"The sending program writes the date in this form. {_SHAPE}",
    "message-id:@": "The Message-ID ends in the domain “{}”.",
    "message-id:": f"The sending program makes a Message-ID of this form. {_SHAPE}",
    "dkim:": "A DKIM signature names {}. This clue does not say whether it is valid.",
    "relay:": "A Received line, which records the way that the message took, has “{}”.",
    "link:.address": "A link leads to an IP address and not to a name.",
    "link:.": "A link leads to a domain that ends in .{}.",
    "link:": "A link or a picture leads to {}.",
    "link-text:": "The text of a link names one site, and the link leads to another.",
    "path:": "The path of a link has “{}”.",
    "links:<": "The message has fewer than {} links, and at least half as many.",
    "words:<": "The message has fewer than {} different words, and at least half as many.",
    "mime:": "A part of the message has the type, charset or encoding “{}”.",
    "file:": "The name of an attached file, or of one inside it, ends in .{}.",
    "punctuation:": "The text has the punctuation “{}”.",
    "disguise:": "A word mixes Latin letters with Cyrillic or Greek ones that look the same.",
}


def meaning(token: str) -> str:
    """A sentence or two. An ordinary word, or a token from elsewhere, gets an empty string."""
    kind, colon, rest = token.partition(":")
    if not colon:
        return ""
    if token in ("links:<1", "words:<1"):
        return f"The message has no {kind}."
    if kind == "unread":
        return UNREAD.get(rest, "")
    if kind == "attached":
        return CLUES.get(rest, "")
    if kind == "order":
        first, _, second = rest.title().partition(">")
        return f"{first} comes just before {second}. Each mail program has its own order of fields."
    if kind in ("from-matches", "from-differs") and rest in _SAME_SITE:
        verb = "is" if kind == "from-matches" else "is not"
        return f"The author's domain {verb} {_SAME_SITE[rest]}."
    for prefix, sentence in _MEANINGS.items():
        if token.startswith(prefix):
            return sentence.format(token.removeprefix(prefix))
    return f"The {kind.title()} field has “{rest}”." if kind in WORD_FIELDS else ""
