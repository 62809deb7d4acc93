//! Consumes a loopback stream that disconnects repeatedly. The worker resumes from its offset, resets its backoff
//! after 500 ms of uptime, and shuts down on Ctrl-C or after three seconds.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use retry_with_backoff::{retry_with_backoff, transient};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

struct Worker {
    address: SocketAddr,
    /// The offset of the next record to read.
    offset: u64,
    shutdown: CancellationToken,
}

impl Worker {
    #[retry_with_backoff(
        retries = unlimited, retry_for = 10, reset_after = "500ms", backoff = "40ms",
        when = transient::any, cancel = self.shutdown.cancelled(),
        on_retry = |event| {
            println!("disconnected at offset {}: consecutive failure {}, retrying in {:.0?}", self.offset, event.attempt, event.wait);
        },
    )]
    async fn consume_stream(&mut self) -> io::Result<()> {
        let mut stream = TcpStream::connect(self.address).await?;
        stream.write_u64(self.offset).await?;
        // `cancel` interrupts a delay but not an attempt, so the attempt also checks the token.
        while let Some(record) = self.shutdown.run_until_cancelled(stream.read_u64()).await {
            assert_eq!(record?, self.offset, "a record was skipped or duplicated");
            self.offset += 1;
        }
        Ok(())
    }
}

/// Sends a record every 20 ms. Three of every four connections close after two records.
async fn serve_records(listener: TcpListener) -> io::Result<()> {
    for record_count in [2, 2, 2, 40].into_iter().cycle() {
        let (mut stream, _) = listener.accept().await?;
        let offset = stream.read_u64().await?;
        for record in offset..offset + record_count {
            sleep(Duration::from_millis(20)).await;
            stream.write_u64(record).await?;
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let shutdown = CancellationToken::new();
    let mut worker =
        Worker { address: listener.local_addr()?, offset: 0, shutdown: shutdown.clone() };
    tokio::spawn(serve_records(listener));
    tokio::spawn(async move {
        let _ = tokio::time::timeout(Duration::from_secs(3), tokio::signal::ctrl_c()).await;
        shutdown.cancel();
    });

    // A call that is cancelled during a delay returns its last error.
    let result = worker.consume_stream().await;
    println!("stopped after {} records", worker.offset);
    if worker.shutdown.is_cancelled() { Ok(()) } else { result }
}
