"""What is known about a message's sender, as tokens whose P(A|t) is stated and not learned."""

import msgspec

# The kinds of clue that a forger can copy from the real sender's mail.
_NAMES_THE_SENDER = (
    "from:",
    "name:",
    "from-shape:",
    "from-matches:",
    "reply-to:",
    "dkim:",
    "message-id:@",
    "list-id:",
    "organization:",
)


class Sign(msgspec.Struct, frozen=True, array_like=True):
    """One fact about the sender. It counts in full, however long the message is."""

    token: str
    # P(A|t), strictly between 0 and 1.
    probability: float
    # A sentence for the person who asks why.
    reason: str
    # The learned tokens may agree with a decisive sign, but they may not count against it.
    decisive: bool = False


class SenderEvidence(msgspec.Struct, frozen=True, array_like=True):
    signs: tuple[Sign, ...] = ()
    # The message is not from whom it claims to be.
    forged: bool = False
    # The proved list or forwarder that a forgery came through, if the site does not know it.
    forwarder: str = ""
    # Whether the author is proved. Records of earlier releases do not say.
    proved: bool | None = None
    # The names of the rules on phrases and attachments that match.
    matched: tuple[str, ...] = ()
    # If rules gave signs, the signs that there would have been without them.
    before_rules: tuple[Sign, ...] = ()


NOTHING_KNOWN = SenderEvidence()


def author_site(clues: list[str]) -> str:
    return next((clue.removeprefix("from:@") for clue in clues if clue.startswith("from:@")), "")


def borrowed_clues(clues: list[str]) -> list[str]:
    """The clues that name the claimed sender, including relays and links at the sender's site."""
    site = author_site(clues)
    at_site = (f":{site}", f".{site}") if site else ()
    return [clue for clue in clues if clue.startswith(_NAMES_THE_SENDER) or clue.endswith(at_site)]
