import asyncio

import pytest

from spamd.base.network import Endpoint
from spamd.smtp.link import Link, UpstreamFailure


def test_quitting_does_not_raise_while_the_connection_is_closing(sink):
    async def run():
        link = await Link.open(Endpoint(sink.address), 5)
        assert (await link.reply()).code == 220
        # As when the server has hung up, and the loop has yet to call connection_lost.
        link.transport.close()
        link.quit()
        with pytest.raises(UpstreamFailure):
            await link.ask("NOOP")

    asyncio.run(run())
