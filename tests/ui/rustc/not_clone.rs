use std::io;
use std::net::TcpStream;
use std::sync::{Arc, mpsc};

use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff]
fn consume_socket(name: String, borrowed: TcpStream, socket: TcpStream) -> io::Result<String> {
    borrowed.peer_addr()?;
    Ok(name + &io::read_to_string(socket)?)
}

#[retry_with_backoff]
fn convert_argument(name: impl Into<String>) -> Option<String> {
    Some(name.into())
}

#[retry_with_backoff(clone_args(pending), on_retry = |_| pending.clear())]
async fn mutate_in_hook(mut pending: Vec<u8>) -> Option<u8> {
    pending.pop()
}

#[retry_with_backoff]
fn release_arguments(sender: mpsc::Sender<u8>, shared: Arc<u8>) -> Option<u8> {
    drop(sender);
    Arc::into_inner(shared)
}

fn main() {}
