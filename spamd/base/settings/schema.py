"""Every setting, with its type and default. docs/settings.md says what each one does.

A Meta description completes the sentence "expected …" in an error message.
"""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from spamd.base.network import Endpoint, Network

Probability = Annotated[float, Meta(gt=0, lt=1, description="a probability such as 0.99")]
Count = Annotated[int, Meta(ge=1, description="a whole number, 1 or more")]
CountOrZero = Annotated[int, Meta(ge=0, description="a whole number, 0 or more")]
Duration = Annotated[float, Meta(gt=0, le=1e8, description="a number above 0")]
Word = Annotated[str, Meta(pattern=r"^[\w.:-]+\Z", description="letters, digits and . : - _")]
Hostname = Annotated[
    str, Meta(pattern=r"^[A-Za-z0-9.:_-]+\Z", description="a host name such as mx.example.org")
]
Domain = Annotated[
    str, Meta(pattern=r"^\.?[\w-]+(\.[\w-]+)*\Z", description="a domain such as example.org")
]
Address = Annotated[
    str, Meta(pattern=r"^[^@\s]+@[^@\s]+\Z", description="an address such as spam@example.org")
]
AddressPattern = Annotated[
    str,
    Meta(pattern=r"^(?!@\Z)[^@\s]*@[^@\s]*\Z", description="name@domain, name@ or @domain"),
]
FileEnding = Annotated[
    str, Meta(pattern=r"^(\*?\.)?[\w-]+(\.[\w-]+)*\Z", description='a file ending such as "iso"')
]
HeaderLine = Annotated[
    str,
    Meta(pattern=r"^[!-9;-~]+: *[!-~][ -~]*\Z", description='a line such as "X-Spam-Flag: YES"'),
]
SubjectTag = Annotated[
    str, Meta(pattern=r"^[^\x00-\x1f\x7f]{0,40}\Z", description="one line of up to 40 characters")
]

_USUAL_UPSTREAM = Endpoint("127.0.0.1:10026")
_LOOPBACK = (Network("127.0.0.0/8"), Network("::1"))


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class StoreSettings(Section, frozen=True):
    url: str = ""
    prefix: Word = "spamd"
    password_file: Path | None = None
    sentinels: tuple[Endpoint, ...] = ()
    sentinel_password_file: Path | None = None
    timeout_seconds: Duration = 2
    on_failure: Literal["deliver", "defer"] = "deliver"


class FilterSettings(Section, frozen=True):
    threshold: Probability = 0.99
    reject_threshold: Probability | None = None
    subject_tag: SubjectTag = ""
    min_learned: CountOrZero = 20


class TrainingSettings(Section, frozen=True):
    method: Literal["weighted", "classic"] | None = None
    max_per_class: Count = 15_000
    max_marks: Count = 5000
    refit_minutes: Duration = 10


class FolderSettings(Section, frozen=True):
    junk: tuple[str, ...] = ()
    trash: tuple[str, ...] = ()
    drafts: tuple[str, ...] = ()
    sent: tuple[str, ...] = ()


class ProxySettings(Section, frozen=True):
    # None if the SMTP door is closed. Loading fills in the usual address where it is needed.
    listen: Endpoint | None = None
    hostname: Hostname | None = None
    workers: Count = 1
    accepted_domains: tuple[Domain, ...] = ()
    trusted_peers: tuple[Network, ...] = ()
    proxy_protocol: bool = False
    after_queue: bool = False
    observe: bool = False
    tls_certificate: Path | None = None
    tls_key: Path | None = None


class UpstreamSettings(Section, frozen=True):
    address: Endpoint = _USUAL_UPSTREAM
    protocol: Literal["smtp", "lmtp"] = "smtp"
    client_address: Literal["none", "xclient", "proxy", "xforward"] = "none"
    starttls: bool = False
    tls_name: Hostname | None = None
    tls_ca_file: Path | None = None
    timeout_seconds: Duration = 90


class AllowedSender(Section, frozen=True):
    sender: AddressPattern
    networks: Annotated[tuple[Network, ...], Meta(min_length=1, description="a list of networks")]


class PolicySettings(Section, frozen=True):
    own_networks: tuple[Network, ...] = ()
    login_from_received: bool = False
    never_reject: tuple[AddressPattern, ...] = ()
    allow: tuple[AllowedSender, ...] = ()
    blocked_attachments: tuple[FileEnding, ...] = ()


class OutgoingSettings(Section, frozen=True):
    max_spam_recipients: Count = 50
    exempt_logins: tuple[str, ...] = ()
    exempt_networks: tuple[Network, ...] = ()


class DnsSettings(Section, frozen=True):
    lookups: bool = True
    resolver: Endpoint | None = None
    client_lists: tuple[Hostname, ...] = ()
    domain_lists: tuple[Hostname, ...] = ()
    key_files: dict[str, Path] = field(default_factory=dict)


class SenderSettings(Section, frozen=True):
    correspondents: bool = True
    own_domains: tuple[Domain, ...] = ()
    protected_names: tuple[str, ...] = ()
    forwarders: tuple[Domain, ...] = ()
    forwarder_networks: tuple[Network, ...] = ()
    gateways: tuple[Network, ...] = ()
    results_from: Hostname | None = None
    earlier_verdict: HeaderLine | None = None


class LimitSettings(Section, frozen=True):
    message_bytes: Count = 50 * 1024 * 1024
    recipients: Count = 1000
    connections: Count = 2000
    connections_per_client: Count | None = None
    idle_seconds: Duration = 300
    total_seconds: Duration = 3600


class RecentSettings(Section, frozen=True):
    keep: CountOrZero = 20_000
    days: Duration = 7


class QuarantineSettings(Section, frozen=True):
    path: Path | None = None
    days: Duration = 14
    max_bytes: Count = 1_000_000_000
    release_to: Endpoint | None = None


class ReportSettings(Section, frozen=True):
    spam: tuple[Address, ...] = ()
    ham: tuple[Address, ...] = ()
    networks: tuple[Network, ...] = ()


class SpamcSettings(Section, frozen=True):
    listen: Endpoint | None = None
    networks: tuple[Network, ...] = ()
    allow_tell: bool = False
    tell_networks: tuple[Network, ...] = _LOOPBACK


class MilterSettings(Section, frozen=True):
    listen: Endpoint | None = None
    networks: tuple[Network, ...] = ()


class WebSettings(Section, frozen=True):
    listen: Endpoint | None = None
    operators_file: Path | None = None
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    behind_tls_proxy: bool = False


class MetricsSettings(Section, frozen=True):
    listen: Endpoint | None = None


class LogSettings(Section, frozen=True):
    format: Literal["text", "json"] = "text"


class Settings(Section, frozen=True):
    store: StoreSettings = field(default_factory=StoreSettings)
    filter: FilterSettings = field(default_factory=FilterSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    folders: FolderSettings = field(default_factory=FolderSettings)
    proxy: ProxySettings = field(default_factory=ProxySettings)
    upstream: UpstreamSettings = field(default_factory=UpstreamSettings)
    policy: PolicySettings = field(default_factory=PolicySettings)
    outgoing: OutgoingSettings = field(default_factory=OutgoingSettings)
    dns: DnsSettings = field(default_factory=DnsSettings)
    senders: SenderSettings = field(default_factory=SenderSettings)
    limits: LimitSettings = field(default_factory=LimitSettings)
    recent: RecentSettings = field(default_factory=RecentSettings)
    quarantine: QuarantineSettings = field(default_factory=QuarantineSettings)
    reports: ReportSettings = field(default_factory=ReportSettings)
    spamc: SpamcSettings = field(default_factory=SpamcSettings)
    milter: MilterSettings = field(default_factory=MilterSettings)
    web: WebSettings = field(default_factory=WebSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
    log: LogSettings = field(default_factory=LogSettings)

    @property
    def doors(self) -> dict[str, Endpoint]:
        """Where each of the open doors listens."""
        every = {
            "smtp": self.proxy.listen,
            "milter": self.milter.listen,
            "spamc": self.spamc.listen,
        }
        return {door: endpoint for door, endpoint in every.items() if endpoint}
