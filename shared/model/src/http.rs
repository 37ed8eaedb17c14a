//! HTTP clients.

use reqwest::ClientBuilder;
use url::{Host, Url};

/// A builder with TLS ready to use.
pub fn http_client() -> ClientBuilder {
    evolve_telemetry::enable_tls();
    reqwest::Client::builder().user_agent(concat!("harness-evolve/", env!("CARGO_PKG_VERSION")))
}

/// As [`http_client`], but with no proxy if `url` is on this machine, which a proxy cannot reach.
pub fn http_client_for(url: &Url) -> ClientBuilder {
    if is_loopback(url) { http_client().no_proxy() } else { http_client() }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        // Servers announce themselves at 0.0.0.0, and people paste that.
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => {
            address.to_canonical().is_loopback() || address.is_unspecified()
        }
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_machine_is_known_by_all_its_names() {
        let check = |host, expected| {
            assert_eq!(
                is_loopback(&format!("http://{host}/").parse().unwrap()),
                expected,
                "{host}"
            );
        };
        for host in ["localhost:80", "llm.localhost", "127.0.0.2", "0.0.0.0", "[::1]"] {
            check(host, true);
        }
        check("localhost.example", false);
        check("192.0.2.1", false);
    }
}
