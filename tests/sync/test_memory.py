import pytest

from spamd.sync import memory


@pytest.mark.parametrize("earlier", [None, b"earlier"])
def test_a_sync_that_is_overtaken_does_not_overwrite_the_other(store, monkeypatch, earlier):
    if earlier:
        memory.save(store, "reader", earlier, over=None)
    write = store.write

    def overtaken(change):
        monkeypatch.setattr(store, "write", write)
        memory.save(store, "reader", b"faster", over=earlier)
        return write(change)

    monkeypatch.setattr(store, "write", overtaken)
    memory.save(store, "reader", b"slower", over=earlier)
    assert memory.load(store, "reader") == b"faster"
