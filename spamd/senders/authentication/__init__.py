"""Who really sent a message: SPF, DKIM, DMARC, ARC and DNS block lists.

Start at `authenticator`. It, `route` and `results` are quick to import. The other modules load the
DNS libraries, and are imported only when a lookup is needed.
"""
