//! The names and addresses by which this machine can be reached.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use nix::{ifaddrs::getifaddrs, net::if_::InterfaceFlags};
use url::Url;

/// The address of each interface that is up, IPv4 first.
pub fn own() -> Vec<IpAddr> {
    let is_up = |interface: &nix::ifaddrs::InterfaceAddress| {
        interface.flags.contains(InterfaceFlags::IFF_UP)
    };
    let addresses = getifaddrs().into_iter().flatten().filter(is_up).filter_map(|interface| {
        let address = interface.address?;
        let v6 = address
            .as_sockaddr_in6()
            .map(nix::sys::socket::SockaddrIn6::ip)
            .filter(|ip| !ip.is_unicast_link_local());
        address.as_sockaddr_in().map(|v4| v4.ip().into()).or(v6.map(IpAddr::from))
    });
    let mut addresses: Vec<_> = addresses.collect();
    addresses.sort_by_key(IpAddr::is_ipv6);
    addresses
}

/// The listener's address for other machines, and for this one.
pub fn urls(listening: SocketAddr, has_tls: bool) -> Result<[Url; 2], url::ParseError> {
    let url = |ip| {
        Url::parse(&format!(
            "{}://{}",
            if has_tls { "https" } else { "http" },
            SocketAddr::new(ip, listening.port())
        ))
    };
    if !listening.ip().is_unspecified() {
        return Ok([url(listening.ip())?, url(listening.ip())?]);
    }
    let loopback =
        if listening.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
    let outward =
        own().into_iter().find(|ip| !ip.is_loopback() && (ip.is_ipv4() || listening.is_ipv6()));
    Ok([url(outward.unwrap_or(loopback))?, url(loopback)?])
}
