"""Refuse to start with settings that could relay for strangers, loop, bounce good mail or leak."""

import ssl

from spamd.base.errors import SpamdError
from spamd.base.network import Endpoint
from spamd.base.settings import Settings
from spamd.base.settings.schema import ProxySettings, WebSettings


def conflicts(settings: Settings) -> list[str]:
    proxy, upstream, reject = settings.proxy, settings.upstream, settings.filter.reject_threshold
    milter, spamc, web = settings.milter, settings.spamc, settings.web
    rules = {
        f"proxy.listen: {proxy.listen} is open to other machines, so it needs"
        ' proxy.accepted_domains, such as ["example.org"], or it would be an open relay': (
            proxy.listen and proxy.listen.is_public and not proxy.accepted_domains
        ),
        "proxy.proxy_protocol: needs proxy.trusted_peers and proxy.accepted_domains": (
            proxy.proxy_protocol and not (proxy.trusted_peers and proxy.accepted_domains)
        ),
        f"upstream.address: {upstream.address} is this proxy itself; give the mail server's": (
            proxy.listen and _is_same(proxy.listen, upstream.address)
        ),
        "filter.reject_threshold: expected no less than filter.threshold": (
            reject is not None and reject < settings.filter.threshold
        ),
        "filter.reject_threshold: not with proxy.after_queue, where a refusal becomes a bounce"
        " to a forged sender": (reject is not None and proxy.after_queue),
        "proxy.tls_key: needs proxy.tls_certificate": proxy.tls_key and not proxy.tls_certificate,
        "upstream.starttls: on a Unix socket it needs upstream.tls_name": (
            upstream.starttls and upstream.address.path and not upstream.tls_name
        ),
        "dns.resolver: expected HOST:PORT, not a socket's path": (
            settings.dns.resolver and settings.dns.resolver.path
        ),
        "reports: an address cannot be for both spam and ham": (
            set(map(str.lower, settings.reports.spam)) & set(map(str.lower, settings.reports.ham))
        ),
        f"spamc.listen: {spamc.listen} is open to other machines and spamc has no login, so it"
        ' needs spamc.networks, such as ["192.0.2.0/24"]': (
            spamc.listen and spamc.listen.is_public and not spamc.networks
        ),
        f"milter.listen: {milter.listen} is open to other machines, and a milter believes whoever"
        ' connects, so it needs milter.networks, such as ["192.0.2.25"]': (
            milter.listen and milter.listen.is_public and not milter.networks
        ),
        f"web.listen: {web.listen} is open to other machines, and the password and people's"
        " subjects must not travel in the clear: set web.tls_certificate, or"
        " web.behind_tls_proxy if a proxy in front speaks HTTPS": (
            web.listen
            and web.listen.is_public
            and not (web.tls_certificate or web.behind_tls_proxy)
        ),
        "web.tls_key: needs web.tls_certificate": web.tls_key and not web.tls_certificate,
    }
    return [complaint for complaint, broken in rules.items() if broken]


def load_certificate(settings: ProxySettings | WebSettings) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # With no password given, OpenSSL would stop to ask for one.
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    except OSError as error:
        files = " and ".join(map(str, filter(None, (settings.tls_certificate, settings.tls_key))))
        section = "web" if isinstance(settings, WebSettings) else "proxy"
        raise SpamdError(
            f"{section}.tls_certificate: expected a PEM certificate and its key in {files}:"
            f" {error.strerror}"
        ) from None
    return context


def _is_same(listen: Endpoint, upstream: Endpoint) -> bool:
    if listen.path or upstream.path:
        return listen.path == upstream.path
    hosts = {host.replace("localhost", "127.0.0.1") for host in (listen.host, upstream.host)}
    everywhere = listen.host in ("0.0.0.0", "::") and not upstream.is_public
    return listen.port == upstream.port and (len(hosts) == 1 or everywhere)
