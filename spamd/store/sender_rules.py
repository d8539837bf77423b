"""Rules about senders: the lists that an operator keeps, and the tastes that marks imply.

A row of either table holds all that is known about one sender, so a message needs only a few rows,
however many recipients it has. The tastes table is only an index of the marks, by From address.
"""

import secrets
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, takewhile
from typing import Literal, NamedTuple

from spamd.base.errors import SpamdError
from spamd.bayes.score import Label
from spamd.store.addresses import canonical
from spamd.store.interface import ALL, Change, Found, Guard, Rows, Store, Table
from spamd.store.people import Person
from spamd.store.records import decode, encode, parse_state, read_checked
from spamd.store.rule_names import (
    ATTACHMENT,
    PHRASE,
    VIA,
    covering,
    is_open_to_anyone,
    kind_of,
    recipient_name,
    rule_name,
    via,
)
from spamd.store.statements import Dossier, Statement, latest

RuleAction = Literal["allow", "block", "reject"]

WHOLE_SITE = ""
JUNKED_TO_BLOCK = 2
# A rule needs only the last two marks. The others are kept in case those are undone.
_MARKS_PER_TASTE = 100
# The operator's marks stand under this name, which no recipient has, so they make no rule.
_OPERATOR = "<operator>"
# This row of the lists table changes with every pattern, so a worker knows when to read them again.
STAMP = "<stamp>"

# A row of the lists table gives the action for each recipient.
_Listed = dict[str, RuleAction]
# A row of the tastes table gives the time and label of each person's last mark on each message.
_Taste = dict[str, dict[str, tuple[float, Label]]]


class SenderRule(NamedTuple):
    action: RuleAction
    # What it is about, as `rule_name` spells it.
    sender: str
    # An address, the name under which a user marks, or WHOLE_SITE.
    recipient: str = WHOLE_SITE
    from_marks: bool = False

    @property
    def scope(self) -> str:
        if kind_of(self.sender) == "phrase":
            return f"the phrase “{self.sender.removeprefix(PHRASE)}”"
        if kind_of(self.sender) == "attachment":
            return f"attachments of type {self.sender.removeprefix(ATTACHMENT)}"
        return f"{self.sender} for {self.recipient or 'the whole site'}"


class SenderRules:
    """The rules in some rows of the two tables."""

    def __init__(self, rows: Mapping[Table, Rows]) -> None:
        self._lists = _lists_in(rows["lists"]) if rows["lists"] else {}
        self._tastes = decode(rows["tastes"], _Taste) if rows["tastes"] else {}

    @staticmethod
    def wanted(senders: Collection[str]) -> dict[Table, Collection[str]]:
        return {"lists": {STAMP, *senders, *chain(*map(covering, senders))}, "tastes": senders}

    def __iter__(self) -> Iterator[SenderRule]:
        for sender, listed in self._lists.items():
            yield from (
                SenderRule(action, sender, recipient) for recipient, action in listed.items()
            )
        for sender, taste in self._tastes.items():
            # Marks under a bare name count together with those under the user's address.
            bare = {person.partition("@")[0] for person in taste if "@" in person}
            people = [person for person in taste if person not in {*bare, _OPERATOR}]
            yield from filter(None, (self._from_marks(sender, _names(name)) for name in people))

    def applying(self, sender: str, recipient: str) -> list[SenderRule]:
        """A user's rules come before the site's, and an address before its domain."""
        if not (self._lists or self._tastes):
            return []
        names = _names(canonical(recipient))
        domains = covering(sender) if self._lists else []
        rules = (
            self._listed(sender, names),
            self._from_marks(sender, names),
            *(self._listed(domain, names) for domain in domains),
            *(self._listed(each, [WHOLE_SITE]) for each in (sender, *domains)),
        )
        return list(filter(None, rules))

    def listed(self, senders: list[str], recipient: str) -> list[SenderRule]:
        """The operator's rules with these names, a user's before the site's."""
        whose = _names(canonical(recipient)), [WHOLE_SITE]
        return [rule for names in whose for each in senders if (rule := self._listed(each, names))]

    def was_last_marked_ham(self, sender: str) -> bool:
        marks = (mark for each in self._tastes.get(sender, {}).values() for mark in each.values())
        return max(marks, default=(0, "spam"))[1] == "ham"

    def _listed(self, sender: str, names: list[str]) -> SenderRule | None:
        if not (listed := self._lists.get(sender)):
            return None
        return next(
            (SenderRule(listed[name], sender, name) for name in names if name in listed), None
        )

    def _from_marks(self, sender: str, names: list[str]) -> SenderRule | None:
        taste = self._tastes.get(sender, {})
        judged = sorted(
            (at, id, label) for n in names for id, (at, label) in taste.get(n, {}).items()
        )
        if not judged:
            return None
        junked = {id for _, id, _ in takewhile(lambda each: each[2] == "spam", reversed(judged))}
        if 0 < len(junked) < JUNKED_TO_BLOCK:
            return None
        return SenderRule("block" if junked else "allow", sender, names[0], from_marks=True)


def is_pattern(name: str) -> bool:
    return name != STAMP and kind_of(name) not in ("sender", "via")


def all_rules(store: Store, recipient: str | None = None) -> list[SenderRule]:
    """The site's rules, and then each user's, or only those of `recipient`."""
    rules = list(SenderRules(read_checked(store, {"lists": ALL, "tastes": ALL})))
    if recipient:
        names = [WHOLE_SITE, *_names(canonical(recipient))]
        rules = [rule for rule in rules if rule.recipient in names]
    return sorted(rules, key=lambda rule: (rule.recipient, rule.sender, rule.from_marks))


def checked_rule(action: RuleAction, sender: str, recipient: str | None = None) -> SenderRule:
    rule = SenderRule(action, rule_name(sender), _recipient(recipient))
    kind = kind_of(rule.sender)
    if kind in ("phrase", "attachment") and (action != "block" or rule.recipient):
        raise SpamdError(f"{rule.scope} can only be blocked, and only for the whole site")
    if action == "allow" and kind == "network":
        raise SpamdError("a network can only be blocked here: use the setting policy.allow")
    if action == "allow" and is_open_to_anyone(rule.sender):
        raise SpamdError(f"anyone can get a domain in {rule.sender}, so it can only be blocked")
    if action == "reject" and kind == "via":
        raise SpamdError(f"a rule about {rule.sender} only says whether it is a known forwarder")
    return rule


def add_rule(
    store: Store, action: RuleAction, sender: str, recipient: str | None = None
) -> RuleAction | None:
    """Returns the action that it replaces, if one was listed for this sender and recipient."""
    rule = checked_rule(action, sender, recipient)
    return _set(store, rule.sender, rule.recipient, action)


def undo_rule(
    store: Store, rule: SenderRule, now: RuleAction | None, was: RuleAction | None
) -> None:
    """Put `was` back, unless the rule is no longer as the change left it."""
    if (found := _set(store, rule.sender, rule.recipient, was, only_if=[now])) != now:
        change = f"is now to {found}" if found else "has been removed since"
        raise SpamdError(f"the rule on {rule.scope} {change}, so it was left as it is")


def remove_rule(store: Store, sender: str, recipient: str | None = None) -> SenderRule:
    recipient = _recipient(recipient)
    # Whatever the list shows can be removed as it is shown.
    action = _set(store, sender, recipient, None) if sender.isprintable() else None
    if action or (action := _set(store, sender := rule_name(sender), recipient, None)):
        return SenderRule(action, sender, recipient)
    rules = SenderRules(read_checked(store, SenderRules.wanted([sender]))).applying(
        sender, recipient
    )
    if any(rule.from_marks for rule in rules):
        raise SpamdError(
            f"the rule about {sender} comes from the marks of {recipient}: undo them with spamd"
            " marks, or overrule them with spamd senders allow or block"
        )
    shown = sender.removeprefix(PHRASE)
    raise SpamdError(f"{shown} is not listed for {recipient or 'the whole site'}")


def merge(store: Store, backup: Mapping[Table, Rows]) -> None:
    """Merge a backup's lists. If both have a rule for a sender and recipient, the backup wins."""
    for sender, listed in _lists_in(backup["lists"]).items():
        for recipient, action in listed.items():
            _set(store, sender, recipient, action)


def follow_marks(
    store: Store, change: Change, before: Mapping[str, Dossier], after: Mapping[str, Dossier]
) -> None:
    """Extend a change of dossiers, so that the tastes stay in step with the marks.

    It gets a guard on the tastes that were read. The training set's revision guards them as well.
    """
    old, new = _opinions(before), _opinions(after)
    if not (senders := {sender for sender, _, _ in old ^ new}):
        return
    change.guard = Guard({"tastes": senders}, store.read({"tastes": senders}))
    tastes = decode(change.guard.found["tastes"], _Taste)
    for sender, identity, mark in old - new:
        tastes.get(sender, {}).get(_marker(mark), {}).pop(identity, None)
    for sender, identity, mark in new - old:
        judged = tastes.setdefault(sender, {}).setdefault(_marker(mark), {})
        judged[identity] = mark.at, mark.label
        if len(judged) > _MARKS_PER_TASTE:
            del judged[min(judged, key=judged.__getitem__)]
    left = {sender: {k: v for k, v in taste.items() if v} for sender, taste in tastes.items()}
    change.delete["tastes"] = [sender for sender, taste in left.items() if not taste]
    change.put["tastes"] = encode({sender: taste for sender, taste in left.items() if taste})


def _opinions(dossiers: Mapping[str, Dossier]) -> set[tuple[str, str, Statement]]:
    """A user's mark shows their own taste, even if it teaches the site nothing."""
    return {
        (sender, identity, mark)
        for identity, dossier in dossiers.items()
        for mark in latest(dossier.marks)
        if _marker(mark) and not mark.junks_forgery
        for sender in (
            # An author must not be able to take the name of a forwarder's rule.
            "" if dossier.address.startswith(VIA) else canonical(dossier.address),
            mark.forwarder and via(mark.forwarder),
        )
        if sender
    }


def _marker(mark: Statement) -> str:
    return _OPERATOR if mark.is_operator else canonical(mark.by)


def _names(recipient: str) -> list[str]:
    """The keys under which a person's rules may stand, the most exact first."""
    name, domain = Person.called(recipient)
    return [each for each in (recipient, domain and f"{name}@{domain}", name) if each]


def _recipient(text: str | None) -> str:
    # An empty recipient is refused, so that an unset variable in a script makes no rule for all.
    return WHOLE_SITE if text is None else recipient_name(text)


def _lists_in(rows: Rows) -> dict[str, _Listed]:
    return decode({name: row for name, row in rows.items() if name != STAMP}, _Listed)


def _set(
    store: Store,
    sender: str,
    recipient: str,
    action: RuleAction | None,
    only_if: Collection[RuleAction | None] = (),
) -> RuleAction | None:
    """Returns the action that was listed before."""

    def put(found: Found) -> tuple[Change, RuleAction | None]:
        parse_state(store, found["meta"])  # Refuses another format.
        listed = _lists_in(found["lists"]).get(sender, {})
        was = listed.pop(recipient, None)
        if was == action or (only_if and was not in only_if):
            return Change(), was
        if action:
            listed[recipient] = action
        rows = encode({sender: listed}) if listed else {}
        if is_pattern(sender):
            rows[STAMP] = secrets.token_bytes(8)
        return Change(delete={"lists": [] if listed else [sender]}, put={"lists": rows}), was

    return store.update({"meta": ["format"], "lists": [sender]}, put)
