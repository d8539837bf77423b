"""Which label a message gets from what was said about it. No I/O.

Where several users teach one filter, no one of them may move it far for the others.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from spamd.bayes.score import Label
from spamd.store.people import two_of
from spamd.store.sender_rules import JUNKED_TO_BLOCK
from spamd.store.statements import Dossier, Statement, latest

# One kept message may be a spam that nobody noticed.
_LEAST_KEPT = 2

# Only a mark that holds is learned, and gives its label to the whole site.
Standing = Literal["holds", "waits", "outvoted", "dropped"]
WhyWaiting = Literal["bulk", "sender", "taste"]
# For one sender: how many of their messages each user has given each label. The operator is "".
Reception = dict[Label, dict[str, int]]


class Ruling(NamedTuple):
    # The label that is learned. None means that the message is not in the training set.
    label: Label | None
    # Each person's last mark, oldest first.
    standings: dict[Statement, Standing]
    why_waiting: dict[Statement, WhyWaiting]

    @property
    def marked(self) -> Label | None:
        """The label, if a mark gives it."""
        return self.label if "holds" in self.standings.values() else None


@dataclass
class Site:
    """All that a ruling needs to know of the statements about other messages."""

    several_users: bool = False
    # While only one user is known, their name.
    user: str = ""
    # By address. It may hold only the senders that are needed.
    senders: dict[str, Reception] = field(default_factory=dict)

    @classmethod
    def of(cls, dossiers: Collection[Dossier], synced_accounts: int) -> "Site":
        # A name taken from a path may not be the user's login, so it is compared with no login.
        owners = {each.by for d in dossiers for each in d.live if each.kind == "folder"}
        site = cls(synced_accounts > 1 or len(two_of(owners)) > 1)
        site.follow([], dossiers)
        return site

    def follow(self, before: Iterable[Dossier], after: Collection[Dossier]) -> None:
        """Take in a change of some dossiers."""
        names = {s.by for d in after for s in d.live if not s.is_operator and s.kind != "folder"}
        self.user, *others = two_of([self.user, *names]) or [""]
        self.several_users |= bool(others)
        for step, dossiers in ((-1, before), (1, after)):
            for dossier in (each for each in dossiers if each.address):
                got = self.senders.setdefault(dossier.address, {"ham": {}, "spam": {}})
                marks = [mark for mark in latest(dossier.marks) if not dossier.is_dropped(mark)]
                for each in (each for each in dossier.filed + marks if not each.junks_forgery):
                    name, counts = "" if each.is_operator else each.by, got[each.label]
                    if (count := counts.pop(name, 0) + step) > 0:
                        counts[name] = count

    def why_waiting(self, statement: Statement, address: str) -> WhyWaiting | None:
        """Why a user's word must not teach the site by itself."""
        if self.several_users and statement.in_bulk:
            return "bulk"
        if statement.label == "ham" or address not in self.senders:
            return None
        own, others = Counter[Label](), Counter[Label]()
        for label, counts in self.senders[address].items():
            for name, count in counts.items():
                is_own = statement.person.is_called(name)
                if label == "spam" and name and not is_own:
                    return None  # A second user junks this sender.
                (own if is_own else others)[label] += count
        if self.several_users and others["ham"] >= max(_LEAST_KEPT, others["spam"] + 1):
            return "sender"
        is_alone = own["spam"] >= JUNKED_TO_BLOCK and not others["spam"]
        return "taste" if statement.may_be_taste and is_alone else None


def decide(dossier: Dossier, site: Site) -> Ruling:
    """The one place where a message gets its label."""
    marks, filed = latest(dossier.marks), dossier.filed
    if not marks:
        return Ruling(by_folders(filed), {}, {})
    heard = [mark for mark in marks if mark.is_operator or not dossier.is_dropped(mark)]
    why_waiting = {
        mark: why
        for mark in heard
        if not (mark.is_operator or _is_seconded(mark, heard + filed))
        and (why := site.why_waiting(mark, dossier.address))
    }
    counted = [mark for mark in heard if mark not in why_waiting]
    marked = _by_marks(counted, filed, site)
    standings: dict[Statement, Standing] = dict.fromkeys(marks, "dropped")
    standings |= {mark: "holds" if mark.label == marked else "outvoted" for mark in counted}
    for mark in why_waiting:
        # A mark that would be outvoted anyway has nothing to wait for.
        would_hold = _by_marks([*counted, mark], filed, site) == mark.label
        standings[mark] = "waits" if would_hold else "outvoted"
    return Ruling(marked or by_folders(filed), standings, why_waiting)


def by_folders(filed: Sequence[Statement]) -> Label | None:
    """The majority's label. A tie goes to the operator's folder, or else to ham."""
    operators = next((each for each in filed if each.is_operator), None)
    if operators and operators.kind == "named":
        return operators.label
    return _majority(filed) or (operators.label if operators else "ham" if filed else None)


def _by_marks(marks: list[Statement], filed: list[Statement], site: Site) -> Label | None:
    """Each user has one vote: their mark, or else their folder. None means that no mark wins."""
    if rulings := [mark for mark in marks if mark.is_operator or not site.several_users]:
        return rulings[-1].label
    if not marks:
        return None
    label = _majority(latest(filed + marks)) or marks[-1].label
    return label if any(mark.label == label for mark in marks) else None


def _is_seconded(mark: Statement, voices: list[Statement]) -> bool:
    return any(each.label == mark.label and not mark.has_author_of(each) for each in voices)


def _majority(votes: Iterable[Statement]) -> Label | None:
    lead = sum(1 if vote.label == "spam" else -1 for vote in votes)
    return "spam" if lead > 0 else "ham" if lead < 0 else None


def count(rulings: Iterable[Ruling]) -> dict[str, int]:
    """The counts that the meta table keeps."""
    counts = dict.fromkeys(("ham", "spam", "marks", "waiting"), 0)
    for label, standings, _ in rulings:
        counts[label or "ham"] += bool(label)
        counts["marks"] += bool(standings)
        counts["waiting"] += list(standings.values()).count("waits")
    return counts
