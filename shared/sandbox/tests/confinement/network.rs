//! Sockets, with every listener on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::thread;

use evolve_domain::settings::{Command, Network};

use crate::{Terms, assert_allowed, assert_denied, python, strict};

fn sockets(script: &str) -> Command {
    python(&format!("from socket import *\n{script}"))
}

/// The port of a server that answers each request with that request's first line.
fn serve() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            if let Some(first) = head.first() {
                write!(client, "HTTP/1.0 200 OK\r\n\r\n{first}").ok();
            }
        }
    });
    port
}

#[tokio::test]
async fn without_the_network_only_the_gateway_is_reached() {
    let (gateway_port, tcp) = (serve(), serve());
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let udp = datagrams.local_addr().unwrap().port();
    let offline = Terms { gateway_port, ..strict() };
    let online = Terms { network: Network::Any(true), ..offline.clone() };
    let gateway = format!("create_connection(('127.0.0.1', {gateway_port}))");
    assert_allowed(&sockets(&gateway), &offline).await;
    for script in [
        format!("create_connection(('127.0.0.1', {tcp}))"),
        format!("socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {tcp}))"),
        format!("socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))"),
        "socket().bind(('127.0.0.1', 0))".into(),
        "create_server(('127.0.0.1', 0))".into(),
    ] {
        assert_denied(&sockets(&script), &offline).await;
        assert_allowed(&sockets(&script), &online).await;
    }
}

#[tokio::test]
async fn unix_sockets_are_never_reached() {
    let away = tempfile::tempdir().unwrap();
    let (stream, datagram) = (away.path().join("stream"), away.path().join("datagram"));
    let name = away.path().to_str().unwrap();
    let _listeners = (
        UnixListener::bind(&stream).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
        UnixDatagram::bind(&datagram).unwrap(),
    );
    for online in [false, true] {
        let terms = Terms { network: Network::Any(online), ..strict() };
        for script in [
            format!("socket(AF_UNIX).connect({stream:?})"),
            format!("socket(AF_UNIX).connect('\\0{name}')"),
            format!("socketpair(type=SOCK_DGRAM)[0].sendto(b'x', {datagram:?})"),
        ] {
            assert_denied(&sockets(&script), &terms).await;
        }
    }
}

#[tokio::test]
async fn listed_hosts_are_reached_through_the_proxy() {
    let (gateway_port, listed, other) = (serve(), serve(), serve());
    let network = Network::Hosts(vec![format!("LocalHost:{listed}")]);
    let terms = Terms { network, gateway_port, ..strict() };
    let get = |host: &str, port: u16| {
        python(&format!(
            "from urllib.request import urlopen
print(urlopen('http://{host}:{port}/a?b').read().decode())"
        ))
    };
    let tunnel = |host: &str, port: u16| {
        python(&format!(
            "import http.client, os
proxy = os.environ.get('https_proxy')
client = http.client.HTTPConnection(proxy.split('//')[1] if proxy else '{host}:{port}')
if proxy: client.set_tunnel('{host}', {port})
client.request('GET', '/a?b')
print(client.getresponse().read().decode())"
        ))
    };
    for request in [get, tunnel] {
        for allowed in [request("localhost", listed), request("127.0.0.1", gateway_port)] {
            assert_eq!(assert_allowed(&allowed, &terms).await, "GET /a?b HTTP/1.1\n");
        }
        assert_denied(&request("localhost", other), &terms).await;
        assert_denied(&request("127.0.0.1", listed), &terms).await;
    }
    let direct = format!("create_connection(('127.0.0.1', {listed}))");
    assert_denied(&sockets(&direct), &terms).await;
}
