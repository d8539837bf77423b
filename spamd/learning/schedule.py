"""When the tables must be fitted again."""

from spamd.store import ALL, Store, Table
from spamd.store.records import SCORING_TABLES, OlderFormat, State, parse_state

# A run of marks with one label skews small tables, and those are also quick to fit again.
SMALL_SET = 2000
MARKS_PER_FIT = 20


def survey(store: Store) -> tuple[State, list[Table]]:
    """The store's state, and the tables that it should have but has lost."""
    rows = store.read({"meta": ALL, "present": SCORING_TABLES})
    state = parse_state(store, rows["meta"])
    return state, state.lost_tables(rows["present"])


def is_small(state: State) -> bool:
    return state.ham + state.spam < SMALL_SET


def fit_is_due(store: Store) -> bool:
    """Whether a fit should not wait for its regular time. This costs one small read."""
    try:
        state, lost = survey(store)
    except OlderFormat:
        return True  # A fit begins with the upgrade.
    return (
        bool(lost)
        or state.has_older_formula
        or state.is_fit_urgent
        or (is_small(state) and state.needs_fit and state.marks_since_fit >= MARKS_PER_FIT)
    )
