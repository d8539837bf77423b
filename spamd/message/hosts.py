"""Host names, as far as mail's clues need them."""

from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList

# Each has many endings, and some are one letter apart.
_FREE_MAIL = frozenset(
    """126 139 163 189 aim aliyun aol bk daum email fastmail foxmail free freenet gmail gmx
    googlemail hanmail hey hotmail hushmail icloud inbox interia laposte libero list live mac mail
    mailbox me msn naver o2 onet orange outlook pm posteo proton protonmail qq rambler rediffmail
    rocketmail seznam sina sohu t-online tuta tutanota ukr web wp ya yahoo yandex yeah ymail zoho
    zohomail""".split()
)


def is_free_mail(site: str) -> bool:
    return site.partition(".")[0] in _FREE_MAIL


# The clues and the sender checks ask about the same few hosts of one message.
@lru_cache(maxsize=64)
def site(host: str) -> str:
    """The domain that one owner controls, such as example.co.uk or someone.github.io."""
    if host.count(".") < 2:
        return host
    return _public_suffixes(punycode=".xn--" in host).privatesuffix(host) or host


@cache
def _public_suffixes(*, punycode: bool) -> PublicSuffixList:
    # Spelling the list in punycode more than doubles the time that it takes to load.
    return PublicSuffixList(accept_encoded_idn=punycode)


@lru_cache(maxsize=4096)
def with_parent(host: str) -> tuple[str, ...]:
    """A name and its site, or an IPv4 address's networks. Nothing for a version number."""
    labels = host.split(".")
    if not labels[-1][:1].isdigit():
        return host, site(host)
    if len(labels) == 4 and "".join(labels).isdigit():
        return ".".join(labels[:3]), ".".join(labels[:2])
    return ()
