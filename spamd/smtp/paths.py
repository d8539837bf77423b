"""The arguments of MAIL and RCPT. They are passed on as written, except for a source route."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from spamd.engine.reply import Refusal

_ARGUMENT = re.compile(
    r'(FROM|TO): *+(?:<((?:"(?:\\.|[^"\\]|(?!))*+"|[^>"]|(?!))*+)>|([^ <>]++))'
    r"((?: ++[^ ]++|(?!))*+)",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# A server must accept `@relay.example,@other.example:`, and should drop it (RFC 5321 4.1.1.3).
_SOURCE_ROUTE = re.compile(r"(\w++: *+<?)(?:,?@(?:[\w.-]++|\[[\w.:]++\])|(?!))++:(?=[^@>])")


class Path(NamedTuple):
    # Empty for the null sender.
    address: str
    parameters: dict[str, str]
    argument: str

    def without(self, names: Iterable[str]) -> str:
        """The argument without these parameters."""
        dropped = self.parameters.keys() & names
        if not dropped:
            return self.argument
        head, *rest = self.argument.rsplit(None, len(self.parameters))
        return " ".join([head, *(p for p in rest if p.partition("=")[0].upper() not in dropped)])


def parse_path(keyword: str, argument: str) -> Path:
    if route := _SOURCE_ROUTE.match(argument):
        argument = route[1] + argument[route.end() :]
    match = None if _CONTROL.search(argument) else _ARGUMENT.fullmatch(argument)
    if not match or match[1].upper() != keyword:
        raise Refusal(501, f"5.5.4 Expected {keyword}:<address>")
    pairs = [parameter.partition("=") for parameter in match[4].split()]
    return Path(match[2] or match[3] or "", {k.upper(): v for k, _, v in pairs}, argument)
