recipe!("range_requests");

use std::fs;

use retry_with_backoff::testing;

use crate::get_env_var;
use crate::proxy::start_proxy;

/// Downloads a file through a proxy that truncates connection `i` after `byte_limits[i]` bytes. The first truncation
/// overwrites the file with `replacement`. Returns the bytes and the retry count.
async fn download_with_truncation(
    location: &str,
    byte_limits: Vec<u64>,
    replacement: Option<Vec<u8>>,
) -> (Vec<u8>, usize) {
    let name = format!("{location}-{}", replacement.as_ref().map_or(0, Vec::len));
    let path = format!("{}/public/{name}", get_env_var("NGINX_DIRECTORY"));
    fs::write(
        &path,
        if location == "gzip" { encode_gzip(&generate_content()) } else { generate_content() },
    )
    .unwrap();
    let replace_file =
        move || replacement.iter().for_each(|bytes| fs::write(&path, bytes).unwrap());
    let port =
        start_proxy(get_env_var("NGINX_HINTLESS_PORT").parse().unwrap(), byte_limits, replace_file)
            .await;

    let (client, mut download) =
        (crate::create_client_builder().build().unwrap(), Download::default());
    let url = format!("http://127.0.0.1:{port}/{location}/{name}");
    let (result, delays) = testing::record_async(download_file(&client, &url, &mut download)).await;
    result.unwrap();
    (download.bytes, delays.len())
}

/// Uses uncompressed blocks, so the output is long enough to truncate.
fn encode_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

fn generate_content() -> Vec<u8> {
    (0..=250).cycle().take(1_000_000).collect()
}

#[tokio::test]
async fn download_resumes_after_more_truncations_than_retries() {
    assert!(
        download_with_truncation("ranges", vec![105_000; 20], None).await
            == (generate_content(), 9)
    );
}

#[tokio::test]
async fn download_restarts_if_the_server_ignores_the_range() {
    assert!(
        download_with_truncation("ignores-range", vec![300_000; 3], None).await
            == (generate_content(), 3)
    );
}

#[tokio::test]
async fn download_restarts_if_the_file_is_compressed() {
    assert!(download_with_truncation("gzip", vec![300_000], None).await == (generate_content(), 1));
}

#[tokio::test]
async fn download_restarts_if_the_file_length_changes_with_or_without_if_range_support() {
    for location in ["ranges", "ignores-if-range"] {
        for replacement in [vec![1; 1_100_000], vec![2; 100]] {
            let (bytes, retry_count) =
                download_with_truncation(location, vec![300_000], Some(replacement.clone())).await;
            assert!(
                bytes == replacement && retry_count == 1,
                "{location}, {} bytes",
                replacement.len()
            );
        }
    }
}

fn format_range(range: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "206 Part\netag: \"a\"\r\ncontent-length: {length}\r\ncontent-range: bytes {range}\r\n\r\n{body}"
    )
}

#[tokio::test]
async fn a_chunked_download_resumes() {
    let truncated = "200 OK\netag: \"a\"\r\ntransfer-encoding: chunked\r\n\r\n4\r\n0123\r\n";
    let (url, mut download) = (
        crate::server::serve(&[truncated, &format_range("4-9/10", "456789")]),
        Download::default(),
    );
    testing::record_async(download_file(
        &crate::create_client_builder().build().unwrap(),
        &url,
        &mut download,
    ))
    .await
    .0
    .unwrap();
    assert_eq!(download.bytes, b"0123456789");
}

#[tokio::test]
async fn a_short_or_misaligned_range_does_not_complete_the_download() {
    let truncated = "200 OK\netag: \"a\"\r\ncontent-length: 10\r\n\r\n0123";
    let complete = "200 OK\n\r\n0123456789".to_owned();
    for (second, third) in [
        (format_range("4-6/10", "456"), format_range("7-9/10", "789")),
        (format_range("2-9/10", "23456789"), complete.clone()),
        (format_range("4-6/*", "456"), complete),
    ] {
        let (url, mut download) =
            (crate::server::serve(&[truncated, &second, &third]), Download::default());
        testing::record_async(download_file(
            &crate::create_client_builder().build().unwrap(),
            &url,
            &mut download,
        ))
        .await
        .0
        .unwrap();
        assert_eq!(download.bytes, b"0123456789", "{second}");
    }
}

const FILE: &[u8] = b"0123456789ab";

/// Serves `file` and its ranges with chunked encoding, and returns the URL and the `Range` of each request. The
/// connection closes once response `i` has sent `body_limits[i]` bytes of a longer body.
fn serve_chunked(
    file: Vec<u8>,
    extra_headers: &'static str,
    body_limits: Vec<usize>,
) -> (String, std::sync::mpsc::Receiver<String>) {
    use std::io::{BufRead, BufReader, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (sender, ranges) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut body_limits = body_limits.into_iter();
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let range: String = lines
                .take_while(|line| !line.is_empty())
                .filter_map(|line| line.strip_prefix("range: bytes=").map(str::to_owned))
                .collect();
            let (status, body) = match range.split_once('-') {
                None => ("200 OK".to_owned(), &file[..]),
                Some((first, last)) => {
                    let length = file.len();
                    let (first, last) =
                        (first.parse().unwrap(), last.parse().unwrap_or(length - 1));
                    let status =
                        format!("206 Part\r\ncontent-range: bytes {first}-{last}/{length}");
                    (status, &file[first..=last])
                }
            };
            sender.send(range).unwrap();
            let sent_length = body_limits.next().unwrap_or(usize::MAX).min(body.len());
            let head = format!(
                "HTTP/1.1 {status}\r\netag: \"a\"\r\nconnection: close\r\n{extra_headers}\
                 transfer-encoding: chunked\r\n\r\n{sent_length:x}\r\n"
            );
            let last_chunk = if sent_length == body.len() { "\r\n0\r\n\r\n" } else { "\r\n" };
            // The client closes the connection of a range that it does not use.
            let _ = stream.write_all(
                &[head.as_bytes(), &body[..sent_length], last_chunk.as_bytes()].concat(),
            );
        }
    });
    (url, ranges)
}

async fn download_bytes(url: &str) -> anyhow::Result<Vec<u8>> {
    let (client, mut download) =
        (crate::create_client_builder().build().unwrap(), Download::default());
    testing::record_async(download_file(&client, url, &mut download)).await.0?;
    Ok(download.bytes)
}

fn format_chunked_range(range: &str, body: &str) -> String {
    format!(
        "206 Part\netag: \"a\"\r\ntransfer-encoding: chunked\r\ncontent-range: bytes {range}\r\n\r\n\
         {:x}\r\n{body}\r\n0\r\n\r\n",
        body.len()
    )
}

#[tokio::test]
async fn download_resumes_from_chunked_ranges_after_one_probe() {
    // reqwest does not decode the second encoding.
    for extra_headers in ["", "content-encoding: compress\r\n"] {
        let (url, ranges) = serve_chunked(FILE.into(), extra_headers, vec![4; 20]);
        assert_eq!(download_bytes(&url).await.unwrap(), FILE);
        assert_eq!(Vec::from_iter(ranges.try_iter()), ["", "4-", "0-0", "4-", "8-"]);
    }
}

#[tokio::test]
async fn a_chunked_range_is_accepted_only_if_it_matches_the_file_length() {
    let truncated = "200 OK\netag: \"a\"\r\ncontent-length: 12\r\n\r\n0123";
    let complete = "200 OK\ncontent-length: 12\r\n\r\n0123456789ab";
    let short = format_chunked_range("4-7/12", "4567");
    let remainder = format_chunked_range("8-11/12", "89ab");
    let other_length = format_chunked_range("4-5/6", "xx");
    let overlong = format_chunked_range("4-11/12", "456789abxx");
    for responses in [
        &[truncated, &short, &remainder][..],
        &[truncated, &other_length, complete],
        &[truncated, &overlong, "416 Range\n\r\n", complete],
    ] {
        let actual = download_bytes(&crate::server::serve(responses)).await;
        assert_eq!(actual.unwrap(), FILE, "{responses:?}");
    }
}

#[tokio::test]
async fn a_failed_probe_keeps_the_downloaded_bytes() {
    let truncated = "200 OK\netag: \"a\"\r\ntransfer-encoding: chunked\r\n\r\n4\r\n0123\r\n";
    let (probe, remainder) =
        (format_chunked_range("0-0/12", "0"), format_chunked_range("4-11/12", "456789ab"));
    for failure in ["", "503 Down\n\r\n"] {
        let url =
            crate::server::serve(&[truncated, &remainder, failure, &remainder, &probe, &remainder]);
        assert_eq!(download_bytes(&url).await.unwrap(), FILE, "{failure}");
    }
}

#[tokio::test]
async fn download_restarts_a_chunked_file_that_reqwest_decompresses_at_any_truncation_offset() {
    // The content is itself a gzip stream, so one range of the file decodes without an error.
    let content = encode_gzip(&generate_content()[..100]);
    let file = encode_gzip(&content);
    let client = crate::create_client_builder().build().unwrap();
    for offset in 1..file.len() {
        let (url, _ranges) =
            serve_chunked(file.clone(), "content-encoding: gzip\r\n", vec![offset]);
        let mut download = Download::default();
        testing::record_async(download_file(&client, &url, &mut download)).await.0.unwrap();
        assert_eq!(download.bytes, content, "offset = {offset}");
    }
}

#[tokio::test]
async fn a_response_that_is_not_the_complete_file_is_an_error() {
    let unrequested = format_range("4-7/12", "4567");
    for responses in [&[unrequested.as_str(); 2][..], &["302 Moved\n\r\nredirect page"]] {
        let error = download_bytes(&crate::server::serve(responses)).await.unwrap_err();
        assert!(error.to_string().starts_with("expected status 200"), "{error}");
    }
}

/// The manual states this limitation. If reqwest decodes every member, remove it there.
#[tokio::test]
async fn reqwest_decodes_only_the_first_member_of_a_gzip_stream() {
    let file = [encode_gzip(b"first"), encode_gzip(b"second")].concat();
    let (url, _ranges) = serve_chunked(file.clone(), "content-encoding: gzip\r\n", vec![]);
    assert_eq!(download_bytes(&url).await.unwrap(), b"first");

    let (client, mut download) =
        (crate::create_client_builder().no_gzip().build().unwrap(), Download::default());
    download_file(&client, &url, &mut download).await.unwrap();
    assert_eq!(download.bytes, file);
}
