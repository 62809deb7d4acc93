//! A loopback HTTP server that sends scripted responses.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

/// Sends each of `responses` on its own connection, then stops listening. Returns the server's URL.
/// A response's first `\n` ends the status line. An empty response closes the connection, and one
/// with the prefix `!` is sent verbatim.
pub fn serve(responses: &[&str]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let responses: Vec<_> = responses.iter().map(|response| response.to_string()).collect();
    std::thread::spawn(move || {
        for (response, stream) in responses.iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let response = match response.strip_prefix('!') {
                Some(raw) => raw.to_owned(),
                None if response.is_empty() => continue,
                None => {
                    format!("HTTP/1.1 {}", response.replacen('\n', "\r\nconnection: close\r\n", 1))
                }
            };
            // Drains the request until the client closes: unread data would reset the connection.
            let _ = stream
                .write_all(response.as_bytes())
                .and(stream.shutdown(std::net::Shutdown::Write));
            let _ = std::io::copy(&mut stream, &mut std::io::sink());
        }
    });
    url
}

/// Returns a socket and its URL. It is bound, to reserve the port, but not listening.
pub fn reserve_closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    (socket, url)
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}
