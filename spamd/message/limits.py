"""How much of a message is read. The limits are shared, so that no part can use them all up."""

from typing import TypeVar

Item = TypeVar("Item")

MAX_DECODED_BYTES = 25_000_000
MAX_TAGS = 100_000
MAX_ENTITIES = 200_000
MAX_SPLIT_WORDS = 5000
MAX_TEXT = 500_000
MAX_SUBJECT = 20_000
MAX_WORDS = 20_000
MAX_LINKS = 5000
MAX_HOSTS = 300
MAX_CLUES = 2000


def both_ends(items: list[Item], most: int) -> list[Item]:
    """Filler is put before a pitch as readily as after it."""
    return (
        items if len(items) <= most else items[: most - most // 2] + items[len(items) - most // 2 :]
    )


def share_out(total: int, needs: list[int]) -> list[int]:
    """How much each part gets.

    The first part is the body, and may take half. The rest is split evenly, and what a small
    part does not need goes to the larger ones.
    """
    if sum(needs) <= total:
        return needs
    shares = [min(needs[0], total // 2)] + [0] * (len(needs) - 1)
    total -= shares[0]
    by_need = sorted(range(len(needs)), key=lambda index: needs[index] - shares[index])
    for done, index in enumerate(by_need):
        more = min(needs[index] - shares[index], total // (len(needs) - done))
        shares[index] += more
        total -= more
    return shares
