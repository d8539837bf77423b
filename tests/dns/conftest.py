from tests.senders.conftest import dns_server, resolver

__all__ = ["dns_server", "resolver"]
