"""Senders who imitate the site, its people or its correspondents."""
