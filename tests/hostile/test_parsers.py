"""Every parser takes time in step with its input, its loops and libraries included."""

from random import Random

import pytest

from tests.hostile.growth import Nest, Pump, Series, first_too_fast, grows_too_fast, random_pump
from tests.hostile.parsers import PARSERS

# Inputs that chance is unlikely to find.
SUSPECTS = {
    "nested comments": ("html", Nest(b"", b"<!--<p>", b"")),
    "nested elements in a word": ("html", Nest(b"", b"a<i>", b"</i>a")),
    "elements in a word": ("html", Pump(b"", b"a<i>b</i>", b"")),
    "names of elements": ("html", Series(b"", b"><a", b">")),
    "nesting in SVG's style": ("html", Nest(b"<svg><style>", b"<div>", b"")),
    "nested elements": ("html", Nest(b"", b"<div>", b"</div>")),
    "stray end tags": ("html", Nest(b"", b"<span>", b"</i>")),
    "attributes": ("html", Series(b"<p", b" ", b">")),
    "names of attributes": ("html", Series(b"", b"><p a", b">")),
    "formatting that is opened again": ("html", Series(b"", b"><p>a<b id=", b">")),
    "forwards of forwards": ("mime", Pump(b"", b"Content-Type: message/rfc822\n\n", b"a")),
    "levels of a folder": ("names", Pump(b"", b"a/", b"b")),
    "one long domain label": ("paths", Series(b"TO:<a@", b"", b".org>")),
}


@pytest.mark.parametrize("name", PARSERS)
def test_ten_times_the_input_costs_about_ten_times_the_work(name):
    random, (parse, examples) = Random(0), PARSERS[name]
    pumps = [random_pump(example, random) for example in random.choices(examples(), k=150)]
    pumps += [Series(*pump) for pump in pumps[:75]]
    assert first_too_fast(parse, pumps, 4000) is None


@pytest.mark.parametrize("suspect", SUSPECTS)
def test_suspect_inputs(suspect):
    name, pump = SUSPECTS[suspect]
    assert not grows_too_fast(PARSERS[name].parse, pump, 500)
    assert not grows_too_fast(PARSERS[name].parse, pump, 5000)


def test_a_quadratic_loop_is_noticed():
    def parse(data):
        return [line for number, line in enumerate(data.split()) if data.count(line, number)]

    assert first_too_fast(parse, [random_pump(b"a ", Random(n)) for n in range(20)], 1000)
