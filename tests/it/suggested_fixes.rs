//! Applies each fix that the argument diagnostics suggest. Every function fails once. The UI tests
//! in `tests/ui/rustc` cover the fixes that lead to another diagnostic.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::{Arc, mpsc};

use retry_with_backoff::retry_with_backoff;

use crate::support::*;

fn fail_once_then<T>(calls: &CallCounter, value: T) -> Option<T> {
    (calls.increment() != 1).then_some(value)
}

struct Token(u8);

#[test]
fn mut_argument_is_cloned_or_reused() {
    #[retry_with_backoff(
        backoff = 0,
        clone_args(cloned),
        reuse_args(reused),
        on_retry = |_| reused.push(0),
    )]
    fn append_item(
        mut cloned: Vec<u8>,
        mut reused: Vec<u8>,
        calls: &CallCounter,
    ) -> Option<(usize, usize)> {
        cloned.push(1);
        reused.push(1);
        fail_once_then(calls, (cloned.len(), reused.len()))
    }
    assert_eq!(append_item(vec![], vec![], &CallCounter::default()), Some((1, 3)));
}

#[test]
fn stream_is_rewound_resumed_or_reopened() {
    fn read_prefix(mut stream: impl Read, calls: &CallCounter) -> Option<[u8; 4]> {
        let mut prefix = [0; 4];
        stream.read_exact(&mut prefix).unwrap();
        fail_once_then(calls, prefix)
    }
    #[retry_with_backoff(backoff = 0, reuse_args(file))]
    fn read_after_rewind(mut file: &File, calls: &CallCounter) -> Option<[u8; 4]> {
        file.rewind().unwrap();
        read_prefix(file, calls)
    }
    #[retry_with_backoff(backoff = 0, reuse_args(source))]
    async fn resume_read(
        source: &mut (impl Read + tokio::io::AsyncRead),
        calls: &CallCounter,
    ) -> Option<[u8; 4]> {
        read_prefix(source, calls)
    }
    #[retry_with_backoff(backoff = 0)]
    fn open_and_read(path: &str, calls: &CallCounter) -> Option<[u8; 4]> {
        read_prefix(File::open(path).unwrap(), calls)
    }
    #[retry_with_backoff(backoff = 0)]
    fn read_from_factory(
        open: impl Fn() -> io::Result<File>,
        calls: &CallCounter,
    ) -> Option<[u8; 4]> {
        read_prefix(open().unwrap(), calls)
    }
    let open = || File::open("Cargo.toml");
    assert_eq!(read_after_rewind(&open().unwrap(), &CallCounter::default()), Some(*b"[pac"));
    assert_eq!(
        block_on(resume_read(&mut &b"lostkept"[..], &CallCounter::default())),
        Some(*b"kept")
    );
    assert_eq!(open_and_read("Cargo.toml", &CallCounter::default()), Some(*b"[pac"));
    assert_eq!(read_from_factory(open, &CallCounter::default()), Some(*b"[pac"));
}

#[test]
fn non_clone_value_is_borrowed_reused_or_recreated() {
    #[retry_with_backoff(backoff = 0, reuse_args(reused))]
    fn use_tokens(
        name: impl Into<String> + Clone,
        (shared, borrowed): (&Token, &mut Token),
        mut reused: Token,
        create_token: impl Fn() -> Token,
        calls: &CallCounter,
    ) -> Option<(String, [u8; 4])> {
        borrowed.0 += 1;
        reused.0 += 1;
        fail_once_then(calls, (name.into(), [shared.0, borrowed.0, reused.0, create_token().0]))
    }
    let outcome =
        use_tokens("a", (&Token(0), &mut Token(0)), Token(0), || Token(7), &CallCounter::default());
    assert_eq!(outcome, Some(("a".to_owned(), [0, 2, 2, 7])));
}

#[test]
fn argument_is_dropped_via_clone_or_by_caller() {
    #[retry_with_backoff(backoff = 0, clone_args(shared))]
    fn drop_clone(shared: Arc<u8>, calls: &CallCounter) -> Option<u8> {
        let value = *shared;
        drop((shared,));
        fail_once_then(calls, value)
    }
    #[retry_with_backoff(backoff = 0)]
    fn send(sender: &mpsc::Sender<u8>, calls: &CallCounter) -> Option<()> {
        sender.send(fail_once_then(calls, 7)?).ok()
    }
    assert_eq!(drop_clone(Arc::new(7), &CallCounter::default()), Some(7));
    let (sender, receiver) = mpsc::channel();
    send(&sender, &CallCounter::default());
    drop(sender);
    assert_eq!(Vec::from_iter(receiver), [7]);
}

#[test]
fn mut_reference_is_owned_or_omitted_from_clone_args() {
    #[retry_with_backoff(backoff = 0, clone_args(owned))]
    fn append_item(mut owned: String, borrowed: &mut String, calls: &CallCounter) -> Option<usize> {
        owned.push('x');
        borrowed.push('x');
        fail_once_then(calls, owned.len())
    }
    let mut borrowed = String::new();
    assert_eq!(
        (append_item(String::new(), &mut borrowed, &CallCounter::default()), borrowed.len()),
        (Some(1), 2)
    );
}

#[test]
fn when_ok_selects_retry_case_for_option_of_result() {
    struct Pages(std::vec::IntoIter<Result<u8, u16>>);
    impl Iterator for Pages {
        type Item = Result<u8, u16>;

        #[retry_with_backoff(when = |()| false, when_ok = Result::is_err)]
        fn next(&mut self) -> Option<Self::Item> {
            self.0.next()
        }
    }
    #[retry_with_backoff(when_ok = |_| false)]
    fn poll_job(states: &mut Vec<Option<Result<u8, u16>>>) -> Option<Result<u8, u16>> {
        states.remove(0)
    }
    let pages = Pages(vec![Ok(1), Err(503), Ok(2)].into_iter());
    assert_eq!(count_retries(|| pages.collect::<Vec<_>>()), (vec![Ok(1), Ok(2)], 1));
    assert_eq!(count_retries(|| poll_job(&mut vec![None, Some(Err(404))])), (Some(Err(404)), 1));
}
