import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.senders.impostors import domains, names

quick = settings(max_examples=200, derandomize=True, deadline=None)


def likeness(site, real, is_ours=False):
    """As the store finds it: only a site that shares a key is compared."""
    found = domains.likeness(site, real, is_ours=is_ours)
    assert not found or domains.keys(site) & domains.keys(real)
    return found


@pytest.mark.parametrize(
    "site",
    [
        "n0rthwind.com", "northw1nd.com", "northwlnd.com", "northvvind.com", "north-wind.com",
        "nоrthwіnd.com", "nörthwind.com", "northwinds.com", "nortwind.com", "northwimd.com",
        "nrothwind.com", "orthwind.com", "northwidn.com", "n0rth-w1nds.com", "n0rthwind.net",
    ],
)  # fmt: skip
def test_look_alikes(site):
    assert likeness(site, "northwind.com") == "look-alike"


@pytest.mark.parametrize(
    ("site", "real", "expected"),
    [
        ("northwind.co.uk", "northwind.com", "other-ending"),
        ("north-wind.de", "northwind.com", "other-ending"),
        ("northwinds.de", "northwind.com", None),
        ("northwind-group.com", "northwind.com", None),
        ("southwind.com", "northwind.com", None),
        ("acrne.com", "acme.com", "look-alike"),
        ("acne.com", "acme.com", None),
        ("aloha.net", "alpha.net", None),
        ("lbm.com", "ibm.com", None),
        ("іbm.com", "ibm.com", "look-alike"),
        ("abc.de", "abc.com", None),
        ("example.com", "example.org", None),
        ("gmai1.com", "gmail.com", "look-alike"),
        ("eastmail.com", "fastmail.com", None),
        ("banres.com", "barnes.com", "look-alike"),
    ],
)
def test_other_endings_short_names_and_free_mail(site, real, expected):
    assert likeness(site, real) == expected


def test_our_own_domain_may_be_shorter():
    assert likeness("aloha.net", "alpha.net", is_ours=True) == "look-alike"


@quick
@given(st.text("abcdelmnr", min_size=6, max_size=12), st.integers(0, 12), st.sampled_from("xyz"))
def test_any_one_edit_is_found(name, at, letter):
    start, rest = name[:at], name[at:]
    for edit in {letter + rest, letter + rest[1:], rest[1:], rest[1::-1] + rest[2:]} - {rest}:
        assert likeness(f"{start}{edit}.com", f"{name}.com") == "look-alike"
    assert not likeness(f"{letter}{name}{letter}.com", f"{name}.com")


@pytest.mark.parametrize(
    ("real", "shown"),
    [
        *(
            ("Helen Müller", shown)
            for shown in (
                "HELEN MULLER", "Müller, Helen", "Неlеn Müllеr", "Ηelen Muller", "He1en MuIIer",
                "Hel\u200ben Mu\u0308ller", "𝐇𝐞𝐥𝐞𝐧 𝐌𝐮𝐥𝐥𝐞𝐫", "Ｈｅｌｅｎ Ｍｕｌｌｅｒ",
                "Dr. Helen A. Müller", "Helen Müller (CEO)", "Helen Müller, Head of Finance",
                "Helen Müller — Example Ltd", "Office | Helen Müller", "helen.muller",
            )
        ),
        *(
            ("王一力", shown)
            for shown in ("王 一力", "一力 王", "总经理王一力", "王一力（财务）", "王ーカ Wang")
        ),
        ("Иван Петров", "ПЕТРОВ ИВАН"),
        ("Νίκος Ηλιάδης", "ΝΙΚΟΣ ΗΛΙΑΔΗΣ"),
        ("Søren Łuk", "Soren Luk"),
        ("김은지", "김 은지"),
        ("सुनीता शर्मा", "शर्मा, सुनीता"),
    ],
)  # fmt: skip
def test_one_name_written_in_many_ways(real, shown):
    assert names.personal_keys(real) == {names.key(real)}
    assert names.key(real) in names.keys_in(shown)


@pytest.mark.parametrize("shown", ["Helen", "Müller", "Helen Miller", "Ann Helen Müller", "王力一"])
def test_other_names(shown):
    assert names.keys_in(shown).isdisjoint(map(names.key, ["Helen Müller", "王一力"]))


@pytest.mark.parametrize(
    "name", ["", "Helen", "Helen M.", "Customer Service", "人事部", "客服中心"]
)
def test_first_names_and_roles_are_not_learned(name):
    assert not names.personal_keys(name)


def test_a_users_name_is_learned_in_each_script_without_what_follows():
    found = names.personal_keys("王伟 Wang Wei | Example Ltd")
    assert found == {names.key("王伟"), names.key("Wei Wang")}


@quick
@given(st.text())
def test_any_text_is_read(text):
    assert names.personal_keys(text) <= names.keys_in(text)
    assert domains.keys(text)
