"""Which addresses this server may connect to."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, though some Python versions say so: protocol assignments, and Azure's platform address.
_SPECIAL_IPV4 = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def may_connect(host: str, resolved: str, allowed: Iterable[str]) -> bool:
    """Whether `host`, found at the address `resolved`, is public or is among the allowed names and networks."""
    address = ip_address(resolved)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return _is_public(address) or any(_covers(entry.strip(), host, address) for entry in allowed)


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in net for net in _SPECIAL_IPV4)
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.sixtofour:
        return _is_public(address.sixtofour)
    return address in _GLOBAL_IPV6 and address.is_global and not address.teredo


def _covers(entry: str, host: str, address: IPv4Address | IPv6Address) -> bool:
    with suppress(ValueError):
        return address in ip_network(entry.strip("[]"), strict=False)
    return entry.lower().rstrip(".") == host.lower().rstrip(".")
