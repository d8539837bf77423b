"""The Overview shows who is stopped, and lets them send again."""

import re

from tests.support.mail import HAM, SPAM
from tests.support.processes import eventually


def test_a_stop_is_shown_as_text_and_the_button_lifts_it(review):
    page = review(
        config='policy.own_networks = ["127.0.0.1"]\nsenders.own_domains = ["example.org"]'
    )
    victims = [f"victim{number}@example.net" for number in range(51)]
    spam = SPAM.replace(b"Subject: ", b"Subject: <script> ")
    assert page.daemon.send(spam, recipients=victims)[0] == 451
    operator = page.log_in()
    shown = operator.get("/").text
    assert "127.0.0.1</bdi> is stopped" in shown and "&lt;script&gt;" in shown
    link = re.search(r'The last was <a href="(.*?)"', shown)[1]
    eventually(lambda: "<dt>Sent by</dt>" in operator.get(link).text)
    after = operator.do("/resume", name="127.0.0.1", back="/")
    assert "127.0.0.1 can send again" in after and "is stopped" not in after
    assert "resumed name=127.0.0.1 by=postmaster" in page.daemon.log
    assert page.daemon.send(HAM)[0] == 250
    assert "Not resumed" in operator.do("/resume", name="127.0.0.2")
