"""Try the settings, the store, DNS and the mail server, and say how to put right what is wrong."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, suppress

from spamd.attachments import opener
from spamd.base.advice import Advice
from spamd.base.errors import SpamdError
from spamd.base.network import own_name, parse_ip
from spamd.base.settings import Settings
from spamd.base.settings.conflicts import conflicts, load_certificate
from spamd.engine.quarantine import Quarantine
from spamd.engine.reply import Reply
from spamd.learning.advice import findings
from spamd.senders.authentication.advice import check_senders
from spamd.smtp.client import Client
from spamd.smtp.link import UpstreamFailure
from spamd.smtp.release import release_route
from spamd.smtp.upstream import Upstream
from spamd.store import open_store
from spamd.store.outgoing import stops
from spamd.store.records import read_state
from spamd.store.sender_rules import all_rules
from spamd.store.upgrade import upgrade

# These are reserved for documentation. They appear in the envelope, and nothing is sent to them.
_STRANGER = Client(parse_ip("203.0.113.77"), 40000, helo="check.example.com", protocol="ESMTP")
_ELSEWHERE = "spamd-check@example.net"

_REMEDIES = {
    "none": "check that the mail server is running and that upstream.address is its address",
    "xclient": "check upstream.address, and list us in Postfix's smtpd_authorized_xclient_hosts",
    "xforward": "check upstream.address, and list us in Postfix's smtpd_authorized_xforward_hosts",
    "proxy": "check upstream.address, and set Postfix's smtpd_upstream_proxy_protocol = haproxy",
}


def check_site(settings: Settings) -> Iterator[Advice]:
    yield from _check_settings(settings)
    yield from _check_store(settings)
    if fault := opener.fault():
        yield Advice("problem", "attachments", fault)
    yield from check_senders(settings)
    if settings.filter.reject_threshold is not None or _has_rule_that_rejects(settings):
        yield from _check_quarantine(settings)
    if not settings.proxy.listen:
        return
    try:
        yield from asyncio.run(_check_upstream(settings))
    except UpstreamFailure as failure:
        upstream = settings.upstream
        remedy = _REMEDIES[upstream.client_address]
        if upstream.starttls:
            remedy += "; for TLS, see upstream.tls_name and upstream.tls_ca_file"
        yield Advice("problem", "upstream", f"{upstream.address}: {failure.cause}: {remedy}")
    except SpamdError as error:
        yield Advice("problem", "upstream", str(error))


def _check_settings(settings: Settings) -> list[Advice]:
    problems = conflicts(settings)
    try:
        load_certificate(settings.proxy)
    except SpamdError as error:
        problems.append(str(error))
    found = [Advice("problem", "config", problem) for problem in problems]
    if _is_public(settings) and not settings.proxy.tls_certificate:
        found.append(
            Advice("warning", "config", "mail comes unencrypted: set proxy.tls_certificate")
        )
    if settings.upstream.client_address == "xforward" and not (
        settings.proxy.trusted_peers or settings.proxy.accepted_domains
    ):
        remedy = "list the mail server in proxy.trusted_peers"
        found.append(Advice("warning", "config", f"every client will look local: {remedy}"))
    if settings.proxy.observe and (settings.reports.spam or settings.reports.ham):
        found.append(Advice("warning", "config", "reports make no marks while spamd observes"))
    return found or [Advice("ok", "config", "the settings agree with each other")]


def _check_store(settings: Settings) -> list[Advice]:
    try:
        with closing(open_store(settings.store, settings.store.timeout_seconds)) as store:
            upgrade(store)
            state, risks = read_state(store), store.risks()
            advice = findings(store, settings)
            advice += [
                Advice("problem", "outgoing", str(s)) for s in stops(store, settings.outgoing)
            ]
    except SpamdError as error:
        remedy = "check that it is running, and store.url and its password"
        return [Advice("problem", "store", f"{error}: {remedy}")]
    found = [Advice("ok", "store", f"{store.location} has {state.ham} ham and {state.spam} spam")]
    return [*found, *advice, *risks]


def _has_rule_that_rejects(settings: Settings) -> bool:
    with (
        suppress(SpamdError),
        closing(open_store(settings.store, settings.store.timeout_seconds)) as store,
    ):
        return any(rule.action == "reject" for rule in all_rules(store))
    return False


def _check_quarantine(settings: Settings) -> Iterator[Advice]:
    quarantine, route = Quarantine(settings.quarantine), release_route(settings)
    if fault := quarantine.fault():
        yield Advice("problem", "quarantine", f"{fault}, so spam is tagged and never rejected")
        return
    try:
        asyncio.run(_greet(Upstream(route, own_name(settings.proxy.hostname))))
        yield Advice("ok", "quarantine", f"{quarantine.folder} releases to {route.address}")
    except UpstreamFailure as failure:
        text = f"nothing can be released to {route.address}: {failure.cause}"
        yield Advice("warning", "quarantine", f"{text}: see quarantine.release_to")


async def _greet(upstream: Upstream) -> None:
    (await upstream.connect(_STRANGER)).quit()


async def _check_upstream(settings: Settings) -> list[Advice]:
    """Try MAIL and RCPT as an outside client would. No message is sent."""
    upstream = Upstream(settings.upstream, own_name(settings.proxy.hostname))
    conversation = await upstream.connect(_STRANGER)
    offered = " ".join(conversation.extensions) or "no extensions"
    found = [Advice("ok", "upstream", f"{settings.upstream.address} answers, offering {offered}")]
    try:
        if settings.upstream.client_address == "xforward":
            await conversation.forward(_STRANGER)
        reply = await conversation.command("MAIL FROM:<>")
        if not reply.is_success:
            return [*found, Advice("warning", "relay", f"not tried: MAIL was answered {reply}")]
        reply = await conversation.command(f"RCPT TO:<{_ELSEWHERE}>")
    finally:
        conversation.quit()
    return [*found, _relays(settings) if reply.is_success else _does_not_relay(settings, reply)]


def _is_public(settings: Settings) -> bool:
    return bool(settings.proxy.listen and settings.proxy.listen.is_public)


def _is_behind_mail_server(settings: Settings) -> bool:
    """Whether only the mail server can reach us. It has then already decided who may relay."""
    is_reachable = _is_public(settings) or settings.proxy.proxy_protocol
    return settings.upstream.client_address == "xforward" and not is_reachable


def _relays(settings: Settings) -> Advice:
    fact = "the mail server would relay anywhere for us"
    if _is_behind_mail_server(settings):
        return Advice("ok", "relay", f"{fact}, as a port for filtered mail should")
    remedy = 'set upstream.client_address to "proxy" or "xclient", or take us out of its mynetworks'
    if settings.proxy.accepted_domains:
        return Advice("warning", "relay", f"{fact}; only proxy.accepted_domains stops it: {remedy}")
    return Advice("problem", "relay", f"{fact}, and so for whoever can reach us: {remedy}")


def _does_not_relay(settings: Settings, reply: Reply) -> Advice:
    if settings.upstream.protocol == "lmtp":
        return Advice("ok", "relay", "an LMTP server delivers only to its own mailboxes")
    if "relay" not in reply.text.lower():
        # The server may have refused only our made-up client or domain, and relay for real ones.
        remedy = "try relaying through the proxy from another network"
        return Advice("warning", "relay", f"cannot tell, as RCPT was answered {reply}: {remedy}")
    if _is_behind_mail_server(settings):
        return Advice(
            "warning",
            "relay",
            "users' outgoing mail would be refused after the filter: if it passes through us, set"
            " smtpd_relay_restrictions=permit_mynetworks,reject on upstream.address's port",
        )
    return Advice("ok", "relay", f"it does not relay for a stranger through us: {reply}")
