//! A minimal HTTP/1.1 server on loopback, for the examples.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{HeaderMap, HeaderName, Response};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const LATENCY: Duration = Duration::from_millis(20);

/// Starts a server and returns its URL. `handle_request` maps a request's body to a response, or to `None` to hang.
pub async fn start_server(
    handle_request: impl FnMut(&str) -> Option<Response<()>> + Send + 'static,
) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let handler = Arc::new(Mutex::new(handle_request));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve_connection(stream, handler.clone()));
        }
    });
    Ok(url)
}

/// Creates a response with numeric `headers` and no body.
pub fn create_response(status: u16, headers: &[(&'static str, u32)]) -> Response<()> {
    let mut response =
        Response::builder().status(status).body(()).expect("`status` must be from 100 to 999");
    let headers =
        headers.iter().map(|&(name, value)| (HeaderName::from_static(name), value.into()));
    *response.headers_mut() = HeaderMap::from_iter(headers);
    response
}

/// Creates a client that ignores `HTTP_PROXY`, so that its requests stay on loopback.
pub fn create_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().build()
}

async fn serve_connection(
    stream: TcpStream,
    handler: Arc<Mutex<impl FnMut(&str) -> Option<Response<()>>>>,
) -> anyhow::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(body) = read_request_body(&mut stream).await? {
        // Without a response, the next read waits until the client disconnects.
        let Some(response) = handler.lock().unwrap()(&body) else { continue };
        let mut head = format!("HTTP/1.1 {}\r\ncontent-length: 0\r\n", response.status());
        for (name, value) in response.headers() {
            head += &format!("{name}: {}\r\n", value.to_str()?);
        }
        tokio::time::sleep(LATENCY).await;
        stream.write_all((head + "\r\n").as_bytes()).await?;
    }
    Ok(())
}

/// Returns `None` if the client has closed the connection.
async fn read_request_body(stream: &mut BufReader<TcpStream>) -> anyhow::Result<Option<String>> {
    let mut content_length = 0;
    let mut lines = (&mut *stream).lines();
    while let Some(line) = lines.next_line().await? {
        if let Some(value) = line.strip_prefix("content-length: ") {
            content_length = value.parse()?;
        } else if line.is_empty() {
            let mut body = String::new();
            stream.take(content_length).read_to_string(&mut body).await?;
            return Ok(Some(body));
        }
    }
    Ok(None)
}
