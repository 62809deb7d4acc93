recipe!("ureq");

use retry_with_backoff::testing;

use crate::server::serve;

#[test]
fn a_hint_and_a_lost_connection_are_retried_and_a_404_is_not() {
    let agent = Agent::config_builder().proxy(None).build().into();
    let responses = [
        "429 Slow\nretry-after: 30\r\n\r\n",
        "",
        "200 OK\ncontent-length: 9\r\n\r\nabc",
        "200 OK\n\r\ncomplete",
        "404 Gone\n\r\n",
    ];
    let url = serve(&responses);
    let (body, delays) = testing::record(|| fetch_text(&agent, &url));
    assert_eq!(
        (body.unwrap().as_str(), delays.len(), delays[0].as_secs() >= 30),
        ("complete", 3, true)
    );
    assert_eq!(testing::record(|| fetch_text(&agent, &url)).1.len(), 0);
}

#[test]
fn a_truncated_compressed_body_is_retried() {
    let agent = Agent::config_builder().proxy(None).build().into();
    let url = serve(&[
        "200 OK\ncontent-encoding: gzip\r\ncontent-length: 99\r\n\r\n\x1f",
        "200 OK\n\r\ncomplete",
    ]);
    let (body, delays) = testing::record(|| fetch_text(&agent, &url));
    assert_eq!((body.unwrap().as_str(), delays.len()), ("complete", 1));
}

#[test]
fn a_chunked_body_truncated_at_any_offset_is_retried() {
    let agent = Agent::config_builder().proxy(None).build().into();
    let chunks = "3\r\none\r\n3\r\ntwo\r\n0";
    for offset in 0..chunks.len() {
        let response = format!("200 OK\ntransfer-encoding: chunked\r\n\r\n{}", &chunks[..offset]);
        let url = serve(&[&response, "200 OK\n\r\ncomplete"]);
        let (body, delays) = testing::record(|| fetch_text(&agent, &url));
        assert_eq!(
            (body.unwrap().as_str(), delays.len()),
            ("complete", 1),
            "truncated after {offset} bytes"
        );
    }
}
