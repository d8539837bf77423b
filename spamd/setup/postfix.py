"""Put spamd among Postfix's milters, and take it out again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spamd.base.network import Endpoint
from spamd.setup.steps import Append, Copy, Note, Run, Step, output_of, shipped

MAIN, MASTER = Path("/etc/postfix/main.cf"), Path("/etc/postfix/master.cf")
# Postfix takes no spaces in master.cf's values, so the milter has a name in main.cf.
_NAME = "spamd_milter"
# "smtpd" is the service behind postscreen.
_PUBLIC_PORTS = "smtp smtpd 25 submission 587 submissions smtps 465".split()
_DELIVERY = "mailbox_command mailbox_transport local_transport virtual_transport".split()


@dataclass(frozen=True)
class Postfix:
    main: dict[str, str]
    # The -o options of each smtpd service, by a name such as "submission/inet".
    services: dict[str, dict[str, str]]

    @property
    def release_service(self) -> str | None:
        named = {options.get("syslog_name"): name for name, options in self.services.items()}
        return named.get("postfix/released")

    @property
    def ports(self) -> set[int]:
        """These are taken even while the program that should listen on one is stopped."""
        values = [value for each in (self.main, *self.services.values()) for value in each.values()]
        return set(map(int, re.findall(r"\b\d{4,5}\b", " ".join([*self.services, *values]))))

    @property
    def delivers_to_dovecot(self) -> bool:
        return any(re.search("lmtp|dovecot", self.main.get(name, "")) for name in _DELIVERY)


def ask_postfix() -> Postfix:
    def ask(*options: str) -> dict[str, str]:
        lines = (line.partition("=") for line in output_of("postconf", *options).splitlines())
        return {name.strip(): value.strip() for name, _, value in lines}

    services: dict[str, dict[str, str]] = {
        name.removesuffix("/command"): {}
        for name, command in ask("-F", "*/*/command").items()
        if command.split()[0] == "smtpd"
    }
    for name, value in ask("-P").items():
        service, _, option = name.rpartition("/")
        services.get(service, {})[option] = value
    return Postfix(ask("-n"), services)


def put_in(postfix: Postfix, milter: Endpoint, release: Endpoint | None) -> Iterator[Step]:
    """spamd comes last, so that its header fields win over those of an earlier filter."""
    public = {name: each for name, each in postfix.services.items() if _is_public(name, each)}
    is_in = bool(_lists_with_spamd(postfix, milter))
    for name, options in public.items():
        own_list = options.get("smtpd_milters", f"${_NAME}")
        if _has_no_milters(postfix, options) or (is_in and not _names(own_list, milter)):
            yield Note(f"spamd does not see the mail of {name}: look at its milters in {MASTER}")
    if is_in:
        # From here on, the lists are the operator's.
        return

    before = postfix.main.get("smtpd_milters", "")
    main = {
        _NAME: postfix.main.get(_NAME) or f"{{ inet:{milter}, default_action=accept }}",
        "smtpd_milters": f"{before}, ${_NAME}".lstrip(", "),
    }
    # Mail from local programs, and mail that a content filter hands back, keeps its old milters.
    local = postfix.main.get("non_smtpd_milters", "")
    if shared := re.search(r"\$(smtpd_milters\b|[{(]smtpd_milters[})])", local):
        main["non_smtpd_milters"] = local.replace(shared[0], before)
    master = {}
    for name, options in postfix.services.items():
        is_way_back = "" in (options.get("content_filter"), options.get("smtpd_proxy_filter"))
        if "smtpd_milters" in options:
            if name in public:
                master[name] = f"{options['smtpd_milters']},${_NAME}"
        elif is_way_back and name not in public and not _has_no_milters(postfix, options):
            master[name] = before

    yield from (Copy(MAIN), Copy(MASTER))
    if release and not postfix.release_service:
        yield Append(MASTER, shipped("master.cf").replace("127.0.0.1:10026", str(release)))
    yield Run("postconf", "-e", *(f"{name} = {value}" for name, value in main.items()))
    yield from (_set_milters(name, milters) for name, milters in master.items())
    yield Run("postfix", "reload")


def take_out(postfix: Postfix, milter: Endpoint) -> Iterator[Step]:
    steps = [
        _set_milters(service, ", ".join(i for i in _items(milters) if not _names(i, milter)))
        for service, milters in _lists_with_spamd(postfix, milter).items()
    ]
    if _NAME in postfix.main:
        steps.append(Run("postconf", "-X", _NAME))
    if postfix.release_service:
        steps.append(Run("postconf", "-MX", postfix.release_service))
    if steps:
        yield from (Copy(MAIN), Copy(MASTER))
        yield from (*steps, Run("postfix", "reload"))


def _lists_with_spamd(postfix: Postfix, milter: Endpoint) -> dict[str, str]:
    """By service. The list in main.cf has an empty name."""
    lists = {"": postfix.main, **postfix.services}
    return {
        service: options["smtpd_milters"]
        for service, options in lists.items()
        if _names(options.get("smtpd_milters", ""), milter)
    }


def _set_milters(service: str, milters: str) -> Run:
    if not service:
        return Run("postconf", "-e", f"smtpd_milters = {milters}")
    spaced = " ".join(",".join(_items(milters)).split())
    unspaced = re.sub(r"[ ,]+", ",", re.sub(r" ?([={}]) ?", r"\1", spaced))
    return Run("postconf", "-P", f"{service}/smtpd_milters={unspaced}")


def _items(milters: str) -> list[str]:
    return re.findall(r"(?:\{[^{}]*\}|[^,\s])+", milters)


def _names(milters: str, milter: Endpoint) -> bool:
    address = rf"inet:(localhost|{re.escape(milter.host)}):{milter.port}"
    return bool(re.search(rf"({_NAME}|{address})\b", milters))


def _is_public(service: str, options: dict[str, str]) -> bool:
    port = service.partition("/")[0].rpartition(":")[2]
    return port in _PUBLIC_PORTS or options.get("smtpd_sasl_auth_enable") == "yes"


def _has_no_milters(postfix: Postfix, options: dict[str, str]) -> bool:
    return "no_milters" in (postfix.main | options).get("receive_override_options", "")
