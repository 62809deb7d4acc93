//! Cases where a suggested fix causes another error, which must then name a fix that works.
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};

use retry_with_backoff::retry_with_backoff;

struct Token(u8);

fn consume_token(token: Token) -> Option<u8> {
    Some(token.0)
}

#[retry_with_backoff]
fn without_argument_mode(mut token: Token) -> Option<u8> {
    token.0 += 1;
    consume_token(token)
}

#[retry_with_backoff(clone_args(token))]
fn with_clone_args(mut token: Token) -> Option<u8> {
    token.0 += 1;
    consume_token(token)
}

#[retry_with_backoff(reuse_args(page))]
fn with_reuse_args_for_another_argument(mut page: u8, token: Token) -> Option<u8> {
    page += 1;
    consume_token(token).filter(|_| page > 1)
}

#[retry_with_backoff]
fn stream_error_omits_clone_args(mut file: &File) -> io::Result<usize> {
    file.read(&mut [0])
}

#[retry_with_backoff(clone_args(file, reader))]
fn stream_in_clone_args(mut file: &File, mut reader: &mut dyn Read) -> io::Result<usize> {
    Read::read(&mut reader, &mut [0]).and(file.read(&mut [0]))
}

#[retry_with_backoff]
fn streams_in_collections(pairs: Vec<(String, File)>, files: &HashMap<u8, File>, readers: &mut [Box<dyn Read>]) -> Option<usize> {
    Some(pairs.len() + files.len() + readers.len())
}

fn main() {}
