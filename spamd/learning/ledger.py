"""Reading and changing the statements in a store."""

from collections import Counter
from collections.abc import Callable, Collection
from copy import deepcopy

from spamd.bayes.tables import Example
from spamd.learning import originals
from spamd.learning.correction import correction
from spamd.learning.schedule import is_small
from spamd.learning.training_set import TrainingSet
from spamd.message.sketch import as_numbers
from spamd.store import ALL, Change, Found, Store
from spamd.store.marks import read_site, sender_rows
from spamd.store.records import State, decode, encode, parse_state, state_rows, unpack_tokens
from spamd.store.rulings import Site, count
from spamd.store.sender_rules import follow_marks
from spamd.store.statements import Dossier, Message, Statement
from spamd.store.twins import COMMON


def read(store: Store, identities: Collection[str] | None = ALL) -> tuple[State, TrainingSet]:
    return load(store, store.read({"meta": ALL, "statements": identities, "messages": identities}))


def load(store: Store, rows: Found) -> tuple[State, TrainingSet]:
    state, dossiers = parse_state(store, rows["meta"]), decode(rows["statements"], Dossier)
    # Only a mark is weighed against what others say of its sender.
    site = read_site(store, state, (each for each in dossiers.values() if each.marks))
    return state, TrainingSet(dossiers, decode(rows.get("messages", {}), Message), site)


def revise(
    store: Store,
    identities: Collection[str],
    editor: Callable[[TrainingSet, str], int],
    *,
    only_frees: bool = False,
) -> int:
    """Apply `editor` to each of these messages, and add up what it returns."""

    def edit(rows: Found) -> tuple[Change, int]:
        state, before = load(store, rows)
        after = before.copy()
        total = sum(editor(after, identity) for identity in identities)
        change = follow(store, state, before, after, urgent=True)
        change.only_moves = only_frees
        return change, total

    return store.update({"meta": ALL, "statements": identities, "messages": identities}, edit)


def differing(before: TrainingSet, after: TrainingSet) -> list[str]:
    """The messages that have other statements or a better copy."""
    return [
        key
        for key in before.dossiers.keys() | after.dossiers.keys()
        if before.dossiers.get(key) != after.dossiers.get(key)
        or before.messages.get(key) != after.messages.get(key)
    ]


def truth_change(store: Store, keys: list[str], before: TrainingSet, after: TrainingSet) -> Change:
    """The change of these messages and their statements, and of the users' rules about senders."""
    old, new = ({k: s.dossiers[k] for k in keys if k in s.dossiers} for s in (before, after))
    copies = {k: v for k in new if (v := after.messages.get(k)) != before.messages.get(k)}
    gone = [*(before.messages.keys() | old.keys()) - after.dossiers.keys()]
    change = Change(
        delete={"statements": gone, "messages": gone},
        put={"statements": encode(new), "messages": encode(copies)},
    )
    follow_marks(store, change, old, new)
    return change


def follow(
    store: Store, state: State, before: TrainingSet, after: TrainingSet, *, urgent: bool = False
) -> Change:
    """The change of some statements, and of all that is derived from them.

    Between two fits, a label changes only here. The caller must guard the meta table. With
    `urgent`, even a label that the tables have just been corrected for asks for a fit at once.
    """
    if not (keys := differing(before, after)):
        return Change()
    old, new = ([each.dossier(key) for key in keys] for each in (before, after))
    unread = [each for each in old + new if each.address not in before.site.senders]
    before.site.senders |= read_site(store, state, unread).senders
    after.site = deepcopy(before.site)
    after.site.follow(old, new)
    was, now = ({key: each.ruling(key) for key in keys} for each in (before, after))
    moved = [k for k in keys if (was[k].label, was[k].marked) != (now[k].label, now[k].marked)]

    change = truth_change(store, keys, before, after)
    change.put |= {"fit": sender_rows(after.site.senders), "meta": {}}
    change.guard = None  # The meta table guards everything here.
    # One new mark corrects the tables at once. Only a fit takes anything out of them.
    if len(taught := [key for key in moved if now[key].marked and key in after.messages]) == 1:
        (key,) = taught
        label, tokens = now[key].marked, unpack_tokens(after.messages[key].packed_tokens)
        assert label
        example = Example(tokens, label, marked=True)
        change.put |= correction(store, example, was[key].label, after.site.several_users)
        if not (urgent or (was[key].marked and is_small(state))):
            moved.remove(key)
    if marked := {key: now[key] for key in keys if was[key].marked or now[key].marked}:
        common = as_numbers(store.read({"fit": [COMMON]})["fit"].get(COMMON, b""))
        change.put["fit"] |= originals.logged(after, marked, common, state.originals)
    counts = Counter({name: getattr(state, name) for name in count([])})
    counts.update(count(now.values()))
    counts.subtract(count(was.values()))
    is_urgent = moved or _moves_other_labels(before.site, after.site, new)
    change.put["meta"] |= state_rows(
        revision=state.revision + 1,
        urgent_revision=state.revision + 1 if is_urgent else state.urgent_revision,
        several_users=after.site.several_users,
        user=after.site.user,
        originals=state.originals + len(marked),
        **counts,
    )
    return change


def _moves_other_labels(before: Site, after: Site, changed: list[Dossier]) -> bool:
    """Whether marks on other messages may now start or stop waiting."""
    is_taste = any(mark.may_be_taste for dossier in changed for mark in dossier.marks)
    return before.several_users != after.several_users or any(
        before.why_waiting(mark, address) != after.why_waiting(mark, address)
        for address in before.senders
        # Nobody waits once two users junk a sender, so a few names are enough.
        for name in [*before.senders[address]["spam"]][:3]
        for mark in [Statement("mark", "spam", name, may_be_taste=is_taste)]
        if name
    )
