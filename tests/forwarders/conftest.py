from tests.senders.conftest import dns_server, resolver
from tests.senders.test_end_to_end import site

__all__ = ["dns_server", "resolver", "site"]
