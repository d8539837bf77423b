"""The milter's packets, and that its edits are the proxy's."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from spamd.bayes.verdict import Verdict
from spamd.engine.reply import Reply
from spamd.engine.stamp import stamp
from spamd.milter import packets

NAMES = ["Subject", "subject", "X-Spam-Flag", "x-spam-FLAG", "X-Spam-Status", "X-Spam-Other", "To"]
FIELDS = st.lists(
    st.tuples(
        st.sampled_from(NAMES).map(str.encode),
        st.sampled_from([b" one", b" two\n\tlines", b" \xe4\xb8\xad"]),
    ),
    max_size=8,
)


@given(st.binary(max_size=60))
def test_no_bytes_make_a_reader_fail(data):
    assert all(isinstance(value, str) for value in packets.macros(data).values())
    assert "\0" not in packets.client(data)[0] + packets.address(data)
    field = packets.header_field(data)
    assert field.endswith(b"\r\n")
    with suppress(packets.ProtocolError):
        assert packets.negotiate(data)[4:5] == packets.NEGOTIATE


@given(st.lists(st.binary(max_size=10), max_size=5), st.integers(1, 20))
def test_packets_come_out_whole_however_the_bytes_arrive(bodies, size):
    wire = b"".join(packets.packet(packets.BODY, body) for body in bodies)
    unread, taken = bytearray(), []
    for start in range(0, len(wire), size):
        unread += wire[start : start + size]
        taken += packets.take_packets(unread)
    assert (taken, unread) == ([(packets.BODY, body) for body in bodies], b"")


@given(FIELDS, st.sampled_from(["ham", "spam"]))
def test_the_packets_make_the_same_header_as_the_proxy(fields, label):
    header = b"".join(packets.header_field(b"%b\0%b\0" % field) for field in fields)
    edits = stamp(header, Verdict(label, 7), 0.99, "1" * 21, "[SPAM]")
    for packet in packets.edit_packets(edits):
        index, (name, value, _) = int.from_bytes(packet[5:9]), packet[9:].split(b"\0")
        if packet[4:5] == b"i":
            fields.insert(index, (name, value))
        else:
            place = [i for i, each in enumerate(fields) if each[0].lower() == name.lower()][
                index - 1
            ]
            fields[place : place + 1] = [(fields[place][0], value)] if value else []
    assert b"".join(packets.header_field(b"%b\0%b\0" % f) for f in fields) == edits.apply(header)


def test_a_percent_sign_in_a_reply_is_not_read_as_a_format():
    assert packets.refusal(Reply(550, "5.7.1 100%s"))[4:] == b"y550 5.7.1 100%%s\0"
