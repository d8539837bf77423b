import re

import msgspec
import pytest

from spamd.base.errors import SpamdError
from spamd.base.settings import Settings, load, load_settings
from spamd.base.settings.conflicts import conflicts
from tests.support.processes import ROOT


@pytest.fixture
def read(tmp_path):
    def read(text, options=None):
        path = tmp_path / "spamd.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path, options)

    return read


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("filter.threshold = 5", "filter.threshold: expected a probability such as 0.99"),
        ("filter.threshold = nan", "filter.threshold: expected a probability"),
        ('filter.reject_threshold = "high"', "filter.reject_threshold: expected a probability"),
        ("filter.treshold = 0.9", "filter.treshold: no such setting; did you mean threshold?"),
        ("threshold = 0.9", "threshold: no such setting; it belongs under [filter]"),
        ('filter.subject_tag = "a\\nBcc: x"', "filter.subject_tag: expected one line"),
        ('web.password_file = "a"', "web.password_file: no such setting; remove it, and make"),
        ("filter = 3", "filter: expected a table of settings"),
        ('training.method = "new"', 'training.method: expected "classic" or "weighted"'),
        ('proxy.listen = "25"', "proxy.listen: expected HOST:PORT"),
        ("proxy.listen = 25", "proxy.listen: expected text in quotes"),
        ('proxy.observe = "yes"', "proxy.observe: expected true or false"),
        ('proxy.accepted_domains = "example.org"', "proxy.accepted_domains: expected a list"),
        ('proxy.trusted_peers = ["::1", "lan"]', "proxy.trusted_peers[1]: expected a network"),
        ('policy.allow = [{sender = "@example.com"}]', "policy.allow[0].networks: missing"),
        ("[filter\n", "not valid TOML"),
        ("# é".encode("utf-16"), "not UTF-8 text"),
    ],
)
def test_a_bad_setting_names_the_file_the_key_and_what_was_expected(
    read, tmp_path, text, complaint
):
    with pytest.raises(SpamdError, match=re.escape(f"{tmp_path / 'spamd.toml'}: {complaint}")):
        read(text)


def test_a_file_saved_on_windows(read):
    assert read("\ufeff[filter]\r\nthreshold = 0.9\r\n").filter.threshold == 0.9


def test_paths_are_relative_to_the_file(read, tmp_path):
    store = read('[store]\nurl = "a.sqlite"\npassword_file = "secret"').store
    assert (store.url, store.password_file) == (str(tmp_path / "a.sqlite"), tmp_path / "secret")


def test_options_outrank_the_file_and_another_store_is_not_sent_its_password(read):
    text = '[store]\nurl = "redis://a"\npassword_file = "secret"\n[filter]\nthreshold = 0.9'
    settings = read(text, {"store.url": "redis://b", "filter.threshold": None})
    assert (settings.store.url, settings.store.password_file) == ("redis://b", None)
    assert settings.filter.threshold == 0.9


def test_the_system_file_is_read_if_it_exists_and_must_then_be_readable(tmp_path, monkeypatch):
    path = tmp_path / "spamd.toml"
    monkeypatch.setattr(load, "SYSTEM_CONFIG", path)
    assert load_settings(None).proxy.workers == 1
    with pytest.raises(SpamdError, match="No such file"):
        load_settings(path)
    path.write_text("proxy.workers = 3")
    assert load_settings(None).proxy.workers == 3
    monkeypatch.setattr(load, "SYSTEM_CONFIG", tmp_path)
    with pytest.raises(SpamdError, match="Is a directory"):
        load_settings(None)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('proxy.listen = "[::]:25"', "proxy.listen"),
        ('proxy.listen = "mx.example.org:25"', "proxy.listen"),
        ('milter.listen = "0.0.0.0:10027"', "milter.listen"),
        ("proxy.proxy_protocol = true", "proxy.proxy_protocol"),
        ('upstream.address = "localhost:10025"', "upstream.address"),
        ("filter.reject_threshold = 0.5", "filter.reject_threshold"),
        ("filter.reject_threshold = 0.999\nproxy.after_queue = true", "filter.reject_threshold"),
    ],
)
def test_settings_that_conflict(read, text, key):
    assert [found.partition(":")[0] for found in conflicts(read(text))] == [key]


@pytest.mark.parametrize("name", ["spamd.toml", "classic.toml"])
def test_shipped_configs_are_sound_and_reach_redis_by_its_socket(name):
    settings = load_settings(ROOT / "config" / name)
    assert conflicts(settings) == []
    socket = re.search("^unixsocket (.*)", (ROOT / "config/redis.conf").read_text(), re.M)[1]
    assert settings.store.url == f"unix://{socket}"


@pytest.mark.parametrize(
    ("text", "doors"),
    [
        ("", ["smtp"]),
        ('spamc.listen = "/s"\nproxy.workers = 2\nproxy.hostname = "mx.example.org"', ["spamc"]),
        ('milter.listen = "/m"\nproxy.accepted_domains = ["example.org"]', ["milter"]),
        ('milter.listen = "/m"\nspamc.listen = "/s"\nproxy.observe = true', ["milter", "spamc"]),
        ('spamc.listen = "/s"\nproxy.listen = "127.0.0.1:10025"', ["smtp", "spamc"]),
        ('spamc.listen = "/s"\nproxy.after_queue = true', ["smtp", "spamc"]),
        ('milter.listen = "/m"\nupstream.address = "127.0.0.1:10026"', ["smtp", "milter"]),
    ],
)
def test_the_open_doors_follow_from_what_is_configured(read, text, doors):
    assert list(read(text).doors) == doors


def test_the_reference_lists_every_setting_and_no_other():
    text = (ROOT / "docs" / "settings.md").read_text()
    listed = re.findall(r"^\| `(\w+\.\w+)` \|", text, re.M)
    assert sorted(listed) == sorted(
        f"{section.name}.{name}"
        for section in msgspec.structs.fields(Settings)
        for name in section.type.__struct_fields__
    )


def test_the_toml_in_the_docs_loads(read):
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    snippets = [
        s for page in pages for s in re.findall("```toml\n(.*?)```", page.read_text(), re.S)
    ]
    assert len(snippets) > 5
    for snippet in snippets:
        read(snippet)
