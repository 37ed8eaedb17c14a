//! A TCP link between a service and a server, which can be partitioned.

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Whole,
    /// Nothing passes, and neither side is told.
    Silent,
    /// Every connection is closed.
    Cut,
}

pub struct Link {
    pub port: u16,
    pub health: watch::Sender<Health>,
}

impl Link {
    pub fn to(server: u16, runtime: &Runtime) -> Self {
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, (health, watching)) =
            (listener.local_addr().unwrap().port(), watch::channel(Health::Whole));
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(connect(client, server, watching.clone()));
            }
        });
        Self { port, health }
    }
}

async fn connect(
    mut client: TcpStream,
    server: u16,
    health: watch::Receiver<Health>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server), mut cut) =
        (client.split(), server.split(), health.clone());
    tokio::select! {
        biased;
        _ = cut.wait_for(|health| *health == Health::Cut) => Ok(()),
        ended = carry(from_client, to_server, health.clone()) => ended,
        ended = carry(from_server, to_client, health) => ended,
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut health: watch::Receiver<Health>,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let read = from.read(&mut buffer).await;
        health.wait_for(|health| *health == Health::Whole).await.map(drop).ok();
        match read? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count]).await?,
        }
    }
}
