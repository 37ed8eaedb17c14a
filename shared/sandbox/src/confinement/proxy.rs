//! An HTTP proxy on loopback, through which a command reaches the hosts that it was granted.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;
use std::{io, net};

use evolve_domain::Problem;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::{Position, Url};

const LONGEST_HEAD_BYTES: u64 = 64 << 10;
/// Each takes two of this process's file descriptors. Further ones wait.
const MOST_CONNECTIONS: usize = 64;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A host, and its one allowed port if the grant names one.
pub struct Grant {
    host: String,
    port: Option<u16>,
}

impl Grant {
    pub fn covers(&self, host: &str, port: u16) -> bool {
        self.host == host && self.port.is_none_or(|only| only == port)
    }

    pub fn parse(text: &str) -> Result<Self, Problem> {
        // A scheme that the parser knows would hide its default port.
        let url = Url::parse(&format!("tcp://{text}")).ok();
        let url = url.filter(|url| url.path().is_empty() && !text.contains(['*', '@', '%']));
        let grant = url.and_then(|url| {
            Some(Self { host: url.host_str()?.to_ascii_lowercase(), port: url.port() })
        });
        grant.ok_or_else(|| {
            Problem::new(
                format!("`{text}` in `network` is not a host"),
                "give each host in full, as in \"example.com\" or \"localhost:8000\"",
            )
        })
    }
}

/// Dropping it closes its port and its connections.
pub struct Proxy {
    pub port: u16,
    _server: JoinSet<()>,
}

impl Proxy {
    pub fn start(hosts: &[String], gateway_port: Option<u16>) -> Result<Self, Problem> {
        // Clients send their calls to the gateway through the proxy too.
        let names = |port| ["127.0.0.1", "localhost"].map(|host| format!("{host}:{port}"));
        let gateway: Vec<_> = gateway_port.into_iter().flat_map(names).collect();
        let grants = hosts.iter().chain(&gateway).map(|host| Grant::parse(host));
        let grants = grants.collect::<Result<_, _>>()?;
        Self::listen(grants).map_err(|error| {
            Problem::new(
                format!("cannot open a loopback port for the hosts in `network`: {error}"),
                "run fewer tasks at once, or raise `ulimit -n`",
            )
        })
    }

    fn listen(grants: Arc<[Grant]>) -> io::Result<Self> {
        let listener = net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let mut server = JoinSet::new();
        server.spawn(serve(TcpListener::from_std(listener)?, grants));
        Ok(Self { port, _server: server })
    }

    /// The variables that point HTTP clients at it.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let address = format!("http://127.0.0.1:{}", self.port);
        let names = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        let mut variables = names.map(|name| (name, address.clone())).to_vec();
        variables.push(("NODE_USE_ENV_PROXY", "1".into()));
        variables
    }
}

async fn serve(listener: TcpListener, grants: Arc<[Grant]>) {
    let mut connections = JoinSet::new();
    loop {
        if connections.len() == MOST_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((client, _)) => drop(connections.spawn(relay(client, grants.clone()))),
            // Out of file descriptors, most likely.
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn relay(client: TcpStream, grants: Arc<[Grant]>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let Some(request) = Request::read(&mut client).await else {
        return respond(&mut client, "400 Bad Request").await;
    };
    let Request { host, port, forwarded_head } = request;
    if !grants.iter().any(|grant| grant.covers(&host, port)) {
        return respond(&mut client, &format!("403 {host}:{port} is not listed in `network`"))
            .await;
    }
    let Ok(mut server) = TcpStream::connect(format!("{host}:{port}")).await else {
        return respond(&mut client, "502 Bad Gateway").await;
    };
    server.set_nodelay(true)?;
    match forwarded_head {
        Some(head) => server.write_all(head.as_bytes()).await?,
        None => respond(&mut client, "200 Connection Established").await?,
    }
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn respond(client: &mut BufReader<TcpStream>, status: &str) -> io::Result<()> {
    client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await
}

struct Request {
    host: String,
    port: u16,
    /// What to send to the server first. A tunnel has none.
    forwarded_head: Option<String>,
}

impl Request {
    async fn read(client: &mut BufReader<TcpStream>) -> Option<Self> {
        let mut lines = client.take(LONGEST_HEAD_BYTES).lines();
        let first = lines.next_line().await.ok()??;
        let mut headers = String::new();
        loop {
            let line = lines.next_line().await.ok()??;
            match line.split(':').next()?.to_ascii_lowercase().as_str() {
                "" => break,
                "connection" | "proxy-connection" => {}
                _ => headers += &format!("{line}\r\n"),
            }
        }
        let [method, target, version] = first.split(' ').collect::<Vec<_>>().try_into().ok()?;
        if method == "CONNECT" {
            let Grant { host, port } = Grant::parse(target).ok()?;
            return Some(Self { host, port: port?, forwarded_head: None });
        }
        let url = Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
        let path = &url[Position::BeforePath..];
        // The client's next request may be for another host, so it needs a new connection.
        let head = format!("{method} {path} {version}\r\n{headers}Connection: close\r\n\r\n");
        let (host, port) = (url.host_str()?.to_owned(), url.port_or_known_default()?);
        Some(Self { host, port, forwarded_head: Some(head) })
    }
}
