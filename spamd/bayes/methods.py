"""Learning by either method. NumPy is imported late, to keep workers that never learn small."""

from collections.abc import Iterable

from spamd.bayes import classic
from spamd.bayes.score import Method
from spamd.bayes.tables import Example, Fit, Sizes, Tables


def fit(method: Method, examples: Iterable[Example]) -> Fit:
    """Give the examples in order of identity, which mixes the classes and is repeatable."""
    from spamd.bayes import weighted

    return Fit(classic.fit(examples), [], {}) if method == "classic" else weighted.fit(examples)


def learn(
    method: Method, known: Tables, example: Example, sizes: Sizes, *, narrowly: bool = False
) -> Tables:
    """The entries that one more example changes."""
    from spamd.bayes import weighted

    if method == "classic":
        return classic.learn(known, example, sizes)
    return weighted.learn(known, example, sizes, narrowly=narrowly)
