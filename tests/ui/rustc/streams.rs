use std::io::{self, BufRead, Cursor, Read, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::{fmt, fs::File, pin::Pin};

use retry_with_backoff::retry_with_backoff;

type Source<'a> = &'a mut dyn Read;
trait Sink: Write {}

struct Uploader<R>(R);

impl<R: BufRead> Uploader<R> {
    #[retry_with_backoff]
    fn take_mut_references(
        generic_reader: &mut R,
        supertrait: Option<&mut dyn Sink>,
        cursor: Pin<&mut Cursor<Vec<u8>>>,
        rows: &mut std::ops::Range<u8>,
        writer: &mut impl fmt::Write,
    ) -> Option<()> {
        Some(drop((generic_reader, supertrait, cursor, rows, writer)))
    }
}

#[retry_with_backoff]
fn take_shared_references(file: &File, locked_file: Arc<Mutex<File>>, receiver: &mpsc::Receiver<u8>) -> io::Result<u8> {
    file.sync_all().and(locked_file.lock().unwrap().sync_all())?;
    Ok(receiver.recv().unwrap())
}

#[retry_with_backoff]
fn take_type_alias(source: &mut Source<'_>) -> io::Result<String> {
    io::read_to_string(source)
}

fn main() {}
