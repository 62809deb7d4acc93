//! TCP proxies that truncate or corrupt the traffic between a client and a real server.

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};

/// Returns the proxy's port. Connection `i` is closed after `byte_limits[i]` bytes from the server, and
/// `on_truncate` is then called. Later connections are forwarded in full.
pub async fn start_proxy(
    server_port: u16,
    byte_limits: Vec<u64>,
    on_truncate: impl Fn() + Send + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let mut byte_limits = byte_limits.into_iter();
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(("127.0.0.1", server_port)).await.unwrap();
            let Some(byte_limit) = byte_limits.next() else {
                tokio::spawn(async move { io::copy_bidirectional(&mut client, &mut server).await });
                continue;
            };
            let ((mut from_client, mut to_client), (from_server, mut to_server)) =
                (client.into_split(), server.into_split());
            tokio::spawn(async move { io::copy(&mut from_client, &mut to_server).await });
            let _ = io::copy(&mut from_server.take(byte_limit), &mut to_client).await;
            on_truncate();
        }
    });
    port
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    ToClient,
    ToServer,
}

/// Returns the proxy's port. On the first connection, it inverts the byte at offset 10,000 in
/// `direction`, which is past the TLS handshake.
pub async fn start_corrupting_proxy(server_port: u16, direction: Direction) -> u16 {
    async fn forward_bytes(
        mut reader: OwnedReadHalf,
        mut writer: OwnedWriteHalf,
        should_corrupt: bool,
    ) -> io::Result<u64> {
        if should_corrupt {
            io::copy(&mut (&mut reader).take(10_000), &mut writer).await?;
            writer.write_u8(!reader.read_u8().await?).await?;
        }
        io::copy(&mut reader, &mut writer).await
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let mut corruption = Some(direction);
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(("127.0.0.1", server_port)).await.unwrap();
            let (client, server) = (client.into_split(), server.into_split());
            tokio::spawn(forward_bytes(
                client.0,
                server.1,
                corruption == Some(Direction::ToServer),
            ));
            tokio::spawn(forward_bytes(
                server.0,
                client.1,
                corruption.take() == Some(Direction::ToClient),
            ));
        }
    });
    port
}
