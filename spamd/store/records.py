"""What the store's rows mean. docs/stores.md describes the format."""

from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec
import zstandard

from spamd.bayes.score import DEFAULT_METHOD, FORMULA, Method
from spamd.bayes.tables import Tables
from spamd.message import Tokens
from spamd.message.limits import both_ends
from spamd.store.interface import ALL, Rows, Store, StoreError, Table

FORMAT = 3
# This holds about 7,000 ordinary words. A usual message takes 1,500 bytes.
MAX_PACKED_BYTES = 50_000

SCORING_TABLES: tuple[Table, ...] = ("good", "bad", "probability")

Record = TypeVar("Record")


class NewerFormat(StoreError):
    """The store was written by a later release."""


class OlderFormat(StoreError):
    """The store was written by an earlier release, and `upgrade` has not finished with it."""


class State(msgspec.Struct, frozen=True):
    """The meta table."""

    format: int = FORMAT

    # The training set. Its revision rises with each change that is stored without a fit.
    revision: int = 0
    method: Method = DEFAULT_METHOD
    ham: int = 0
    spam: int = 0
    # The number of marked messages, and of marks that wait for a second user or the operator.
    marks: int = 0
    waiting: int = 0
    several_users: bool = False
    user: str = ""
    # The last revision whose change should not wait for the next regular fit.
    urgent_revision: int = 0

    # The tables, which are behind the training set while a fit is under way. Their generation is
    # random, so that a cache cannot mistake a wiped and restored store for the one it knows.
    generation: str = ""
    fitted_revision: int = 0
    fitted_at: float = 0
    fitted_method: Method = DEFAULT_METHOD
    fitted_ham: int = 0
    fitted_spam: int = 0
    good_length: int = 0
    bad_length: int = 0
    marks_since_fit: int = 0
    fitted_formula: int = 0
    older_tokeniser: int = 0
    doubted: int = 0
    # The number of entries that the log of the twins' originals has had since the fit began it.
    originals: int = 0

    @property
    def has_older_formula(self) -> bool:
        is_older = self.fitted_method == "weighted" and self.fitted_formula < FORMULA
        return is_older and self.ham + self.spam > 0

    @property
    def needs_fit(self) -> bool:
        return self.revision != self.fitted_revision or self.has_older_formula

    @property
    def is_fit_urgent(self) -> bool:
        return self.urgent_revision > self.fitted_revision

    def lost_tables(self, present: Collection[str]) -> list[Table]:
        """The tables that the last fit filled, and that are not among those `present`."""
        sizes = (self.good_length, self.bad_length, self.good_length + self.bad_length)
        filled = [table for table, size in zip(SCORING_TABLES, sizes, strict=True) if size]
        return [table for table in filled if table not in present]


def parse_state(store: Store, meta: Rows) -> State:
    values = {key: value.decode() for key, value in meta.items()}
    version = values.get("format", "")
    if version.isdecimal() and int(version) > FORMAT:
        raise NewerFormat(
            f"{store.location} has format {version}, and this spamd reads up to {FORMAT}:"
            " upgrade spamd"
        )
    if (version.isdecimal() and int(version) < FORMAT) or "upgrading" in values:
        raise OlderFormat(f"{store.location} is not yet upgraded to format {FORMAT}")
    try:
        return msgspec.convert(values, State, strict=False)
    except msgspec.ValidationError as error:
        raise StoreError(f"{store.location}: damaged meta table: {error}") from None


def read_state(store: Store) -> State:
    return parse_state(store, store.read({"meta": ALL})["meta"])


def read_checked(store: Store, wanted: Mapping[Table, Collection[str] | None]) -> dict[Table, Rows]:
    """As `store.read`, but refuses a store whose format this version cannot read."""
    rows = store.read({"meta": ALL, **wanted})
    parse_state(store, rows["meta"])
    return rows


def count_tokens(store: Store) -> int:
    return len(store.keys("probability"))


def require_tables(store: Store, state: State, present: Collection[str]) -> None:
    """Raise if tables are lost. Otherwise all mail would score 0 and pass as if it were checked."""
    if lost := state.lost_tables(present):
        raise StoreError(f"{store.location} {describe_loss(lost)}")


def describe_loss(lost: Collection[Table]) -> str:
    names = " and ".join(lost) + (" tables" if len(lost) > 1 else " table")
    return f"has lost its {names}, so it cannot score mail: run spamd train to fit again"


def state_rows(**values: object) -> Rows:
    return {key: str(value).encode() for key, value in {"format": FORMAT, **values}.items()}


def pack_tokens(tokens: Tokens) -> bytes:
    """A very large set loses words from its middle, so that a sender cannot fill the store."""
    packed = zstandard.compress(msgspec.msgpack.encode(tokens), 1)
    if len(packed) <= MAX_PACKED_BYTES or not tokens.words:
        return packed
    share = 0.9 * MAX_PACKED_BYTES / len(packed)
    words = both_ends([*tokens.words.items()], int(share * len(tokens.words)))
    return pack_tokens(msgspec.structs.replace(tokens, words=dict(words)))


def unpack_tokens(packed: bytes) -> Tokens:
    return msgspec.msgpack.decode(zstandard.decompress(packed), type=Tokens)


def encode(records: Mapping[str, object]) -> Rows:
    return {key: msgspec.msgpack.encode(record) for key, record in records.items()}


def decode(rows: Rows, kind: type[Record]) -> dict[str, Record]:
    decoder = msgspec.msgpack.Decoder(kind)
    try:
        return {key: decoder.decode(row) for key, row in rows.items()}
    except msgspec.DecodeError as error:
        raise StoreError(f"the store holds a damaged record: {error}") from None


def encode_tables(tables: Tables) -> dict[Table, Rows]:
    def decimals(numbers: dict[str, float]) -> Rows:
        return {token: b"%.12g" % number for token, number in numbers.items()}

    return {
        "good": decimals(tables.good),
        "bad": decimals(tables.bad),
        "probability": decimals(tables.probability),
    }


def decode_tables(rows: Mapping[Table, Rows]) -> Tables:
    def numbers(table: Table) -> dict[str, float]:
        return {token: float(decimal) for token, decimal in rows.get(table, {}).items()}

    return Tables(numbers("good"), numbers("bad"), numbers("probability"))
