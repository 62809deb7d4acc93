//! Connects to a loopback server that starts listening after 2.5 s.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff(retries = 6, backoff = 1, on_retry = |event| {
    println!("attempt {} failed; retrying in {:.1?}", event.attempt, event.wait);
})]
fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    TcpStream::connect(address)
}

fn main() -> io::Result<()> {
    // Binding to port 0 selects an unused port, which is released when the listener is dropped.
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let server = thread::spawn(move || {
        thread::sleep(Duration::from_millis(2500));
        let listener = TcpListener::bind(address)?;
        println!("the server is listening");
        listener.accept()
    });

    let stream = connect(address)?;
    println!("connected to {}", stream.peer_addr()?);
    server.join().expect("the server thread should not panic").map(drop)
}
