//! Valid functions that a heuristic based on names or tokens would reject or miscompile.

use std::cell::Cell;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use retry_with_backoff::retry_with_backoff;

use crate::support::*;

macro_rules! define_tests {
    ($run:expr $(, $asyncness:ident)?) => {
        use super::*;

        #[test]
        fn type_names_do_not_imply_stream_or_copy() {
            #[derive(Clone)]
            struct File(String);
            #[derive(Clone)]
            struct Duration(String);
            struct Cursor(usize);
            trait Read {
                fn read(&mut self) -> usize;
            }
            impl Read for Cursor {
                fn read(&mut self) -> usize {
                    self.0
                }
            }
            #[retry_with_backoff]
            $($asyncness)? fn return_arguments(
                file: File,
                duration: Duration,
                cursor: &mut Cursor,
                reader: &mut impl Read,
            ) -> Option<(File, Duration)> {
                (cursor.read() == reader.read()).then_some((file, duration))
            }
            let (file, duration) = $run(return_arguments(
                File("a".into()),
                Duration("b".into()),
                &mut Cursor(1),
                &mut Cursor(1),
            ))
            .unwrap();
            assert_eq!(file.0 + &duration.0, "ab");
        }

        #[test]
        fn buffers_and_connections_are_not_streams() {
            type Bytes = Vec<u8>;
            trait Port: io::Read + io::Write {}
            impl Port for std::collections::VecDeque<u8> {}
            #[retry_with_backoff]
            $($asyncness)? fn read_port(
                bytes: &mut Bytes,
                string: &mut String,
                port: Option<&mut dyn Port>,
            ) -> Option<usize> {
                string.push('x');
                port?.read_to_end(bytes).ok()
            }
            assert_eq!(
                $run(read_port(
                    &mut vec![],
                    &mut String::new(),
                    Some(&mut std::collections::VecDeque::from([1]))
                )),
                Some(1)
            );
        }

        #[test]
        fn reused_mut_reference_is_reborrowed_at_each_move() {
            struct Wrapper<R> {
                source: R,
            }
            #[retry_with_backoff(reuse_args(source, rows))]
            $($asyncness)? fn read_rows(
                mut source: &mut dyn Read,
                mut rows: &mut impl Iterator<Item = u8>,
                output: &mut Vec<u8>,
            ) -> Option<String> {
                output.extend(Iterator::take(&mut rows, 1));
                for row in rows {
                    output.push(row * 10);
                    break;
                }
                Read::read_exact(&mut source, &mut [0]).ok()?;
                Wrapper { source }.source.read_exact(&mut [0]).ok()?;
                (output.len() == 4).then_some(())?;
                let source = io::read_to_string(source);
                source.ok()
            }
            let mut output = Vec::new();
            assert_eq!(
                count_retries(|| $run(read_rows(&mut &b"abcdef"[..], &mut (1..9), &mut output))),
                (Some("ef".to_owned()), 1)
            );
            assert_eq!(output, [1, 20, 3, 40]);
        }

        #[test]
        fn shadowing_binding_is_not_argument_use() {
            #[retry_with_backoff]
            $($asyncness)? fn read_state(state: Arc<Mutex<u32>>) -> Option<u32> {
                if let Ok(state) = state.lock() {
                    drop(state)
                }
                match state.lock() {
                    Ok(state) => drop(state),
                    Err(_) => return None,
                }
                for state in state.lock().into_iter().take(1) {
                    drop(state)
                }
                state.lock().map(|state| drop(state)).ok()?;
                while let Some(state) = state.lock().ok().filter(|count| **count > 7) {
                    drop(state)
                }
                let Ok(state) = state.lock() else { return None };
                let count = *state;
                drop(state);
                Some(count)
            }
            assert_eq!($run(read_state(Arc::default())), Some(0));
        }

        #[test]
        fn field_label_or_nested_parameter_is_not_argument_use() {
            struct Job {
                name: String,
                _lock: Mutex<()>,
            }
            struct Row {
                job: String,
                table: String,
            }
            #[retry_with_backoff]
            $($asyncness)? fn save_job(job: Job, table: String) -> Option<Row> {
                fn identity(job: String) -> String {
                    job
                }
                let table = format!("{}{0}", identity(table));
                tracing::info!(job = 1, table);
                Some(Row { job: job.name, table })
            }
            let row = $run(save_job(Job { name: "a".into(), _lock: Mutex::default() }, "b".into()))
                .unwrap();
            assert_eq!(row.job + &row.table, "abb");
        }
    };
}

#[allow(clippy::never_loop, clippy::redundant_closure)]
mod blocking {
    define_tests!(std::convert::identity);
}

#[allow(clippy::never_loop, clippy::redundant_closure)]
mod asynchronous {
    define_tests!(block_on, async);
}

#[test]
fn reading_through_mut_reference_keeps_future_send() {
    #[derive(Default)]
    struct Connection(Cell<u32>);
    impl Connection {
        #[retry_with_backoff]
        async fn sum_values(
            &mut self,
            other: &mut Self,
            pinned_connection: Pin<&mut Self>,
            optional: Option<&mut Self>,
        ) -> Option<u32> {
            yield_once().await;
            Some(
                self.0.get()
                    + other.0.get()
                    + pinned_connection.0.get()
                    + optional.as_ref()?.0.get(),
            )
        }

        #[retry_with_backoff(timeout = 1, when = |()| !sql.is_empty())]
        async fn run_query(&mut self, sql: String) -> Option<String> {
            yield_once().await;
            (self.0.get() == 0).then_some(sql)
        }
    }
    let [mut connection, mut other, mut pinned_connection, mut optional] =
        [(); 4].map(|()| Connection::default());
    assert_eq!(
        block_on(require_send(connection.sum_values(
            &mut other,
            Pin::new(&mut pinned_connection),
            Some(&mut optional)
        ))),
        Some(0)
    );
    assert!(block_on(require_send(connection.run_query(String::new()))).is_some());
}

#[test]
fn return_in_prologue_closure_is_accepted() {
    #[retry_with_backoff]
    fn get_doubled(calls: &CallCounter) -> impl Future<Output = Result<u32, u32>> {
        let double = |value: u32| -> Result<u32, u32> {
            if value == 0 {
                return Err(0);
            }
            Ok(2 * value)
        };
        async move { double(calls.fail_twice()?) }
    }
    assert_eq!(count_retries_async(get_doubled(&CallCounter::default())), (Ok(6), 2));
}

#[test]
fn third_party_macro_treats_self_as_field_only_with_sigil() {
    macro_rules! warn {
        ($log:expr, $line:expr) => {
            $log.push($line)
        };
    }
    struct Client {
        id: u8,
        log: Vec<String>,
    }
    impl Client {
        #[retry_with_backoff]
        fn put(&mut self, key: String) -> Option<()> {
            use tracing::info;
            warn!(self.log, key);
            info!(%self.id, ?self.log, "put");
            Some(())
        }
    }
    let log = capture_logs(|| _ = Client { id: 7, log: Vec::new() }.put("k".into()));
    assert!(log.contains(r#"put self.id=7 self.log=["k"]"#), "{log}");
}

#[test]
fn macro_local_does_not_shadow_argument() {
    macro_rules! define_function {
        ($name:ident, $use:expr) => {
            #[retry_with_backoff(retries = 1, clone_args($name))]
            fn add_count(mut $name: u32) -> Result<(), u32> {
                let count = 10;
                $use;
                Err(count + $name)
            }
        };
    }
    define_function!(count, count += 1);
    assert_eq!(count_retries(|| add_count(0)), (Err(11), 1));
}

#[test]
fn stream_check_does_not_affect_inference_or_method_resolution() {
    trait Kind {
        fn kind(&self) -> u8 {
            7
        }
    }
    impl<T> Kind for T {}
    #[retry_with_backoff]
    fn infer_in_future(input: &str) -> impl Future<Output = Option<(u16, Option<u8>, usize)>> {
        let (port, token) = (input.parse().unwrap_or_default(), None);
        let kinds = Arc::new(Mutex::new(Vec::new()));
        async move {
            kinds.lock().unwrap().push(().kind());
            Some((port, token, kinds.lock().unwrap().len()))
        }
    }
    #[retry_with_backoff]
    fn count_items(lines: &mut Vec<&[u8]>, pool: &mut [std::net::TcpStream]) -> Option<usize> {
        Some(lines.len() + pool.len())
    }
    assert_eq!(block_on(infer_in_future("80")), Some((80, None, 1)));
    assert_eq!(count_items(&mut vec![b"a"], &mut []), Some(1));
}
