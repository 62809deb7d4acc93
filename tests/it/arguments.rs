//! How arguments are moved, cloned or reborrowed for each attempt.

use std::fmt::Write;
use std::pin::Pin;
use std::sync::Arc;

use retry_with_backoff::retry_with_backoff;

use crate::support::*;

/// Counts calls to `clone`.
#[derive(Default)]
struct CloneCounter(Arc<CallCounter>);

impl Clone for CloneCounter {
    fn clone(&self) -> Self {
        self.0.increment();
        Self(Arc::clone(&self.0))
    }
}

/// Defines each test for either a blocking or an async function.
macro_rules! define_tests {
    ($run:expr $(, $asyncness:ident)?) => {
        use super::*;

        #[test]
        fn only_consumed_arguments_are_cloned() {
            #[retry_with_backoff]
            $($asyncness)? fn send_request(
                calls: CallCounter,
                borrowed: CloneCounter,
                consumed: CloneCounter,
                not_clone: NotClone,
            ) -> Result<u32, u32> {
                let _consumed = consumed;
                Ok(calls.fail_twice()? + borrowed.0.count() + not_clone.0)
            }
            let consumed = CloneCounter::default();
            let clones = Arc::clone(&consumed.0);
            let call = || {
                $run(send_request(
                    CallCounter::default(),
                    CloneCounter::default(),
                    consumed,
                    NotClone(10),
                ))
            };
            assert_eq!((count_retries(call), clones.count()), ((Ok(13), 2), 3));
        }

        #[test]
        fn first_attempt_gets_original_and_only_consumed_field_is_cloned() {
            struct Request {
                body: Vec<u8>,
                limit: NotClone,
            }
            #[retry_with_backoff(retries = 2)]
            $($asyncness)? fn send_request(
                request: Request,
                capacities: &mut Vec<usize>,
            ) -> Result<(), Vec<u8>> {
                capacities.push(request.body.capacity() + request.limit.0 as usize);
                Err(request.body)
            }
            let mut capacities = Vec::new();
            let _ = count_retries(|| {
                $run(send_request(
                    Request { body: Vec::with_capacity(16), limit: NotClone(1) },
                    &mut capacities,
                ))
            });
            assert_eq!(capacities, [17, 1, 1]);
        }

        #[test]
        fn capture_mode_is_per_argument() {
            #[derive(Clone, Copy)]
            struct Page(u32);
            #[retry_with_backoff(reuse_args(pending, r#in), clone_args(tags, visits, page))]
            $($asyncness)? fn write_row(
                table: String,
                (mut pending, mut page): (Vec<u8>, Page),
                mut tags: Vec<u8>,
                visits: std::cell::Cell<u32>,
                mut r#in: &str,
                log: &mut Vec<String>,
            ) -> Option<()> {
                tags.push(pending.pop()?);
                (page.0, r#in) = (page.0 + 1, &r#in[1..]);
                visits.set(visits.get() + 1);
                log.push(table + &format!("{tags:?} {} {} {}", page.0, visits.get(), r#in));
                pending.is_empty().then_some(())
            }
            let mut log = Vec::new();
            count_retries(|| {
                $run(write_row(
                    "t".into(),
                    (vec![1, 2], Page(0)),
                    vec![],
                    0.into(),
                    "abc",
                    &mut log,
                ))
            });
            assert_eq!(log, ["t[2] 1 1 bc", "t[1] 1 1 c"]);
        }

        #[test]
        fn copy_or_shadowed_argument_can_be_dropped() {
            #[retry_with_backoff]
            #[expect(dropping_copy_types)]
            $($asyncness)? fn read_count(
                ordering: std::cmp::Ordering,
                shared: Arc<std::sync::Mutex<u32>>,
            ) -> Option<u32> {
                drop(ordering);
                let shared = shared.lock().ok()?;
                let count = *shared;
                drop(shared);
                Some(count)
            }
            assert_eq!($run(read_count(std::cmp::Ordering::Less, Arc::default())), Some(0));
        }

        #[test]
        fn clone_args_restores_mut_arguments() {
            #[retry_with_backoff(retries = 2, clone_args(queue, remaining, count))]
            $($asyncness)? fn drain_queue(
                mut queue: Vec<u8>,
                mut remaining: &[u8],
                mut count: u8,
                snapshots: &mut Vec<[u8; 3]>,
            ) -> Option<()> {
                count += 1;
                remaining = &remaining[1..];
                snapshots.push([queue.pop()?, remaining[0], count]);
                None
            }
            let mut snapshots = Vec::new();
            count_retries(|| $run(drain_queue(vec![1, 2, 3], &[4, 5, 6], 6, &mut snapshots)));
            assert_eq!(snapshots, [[3, 5, 7]; 3]);
        }

        #[test]
        fn mutations_through_references_persist() {
            #[retry_with_backoff(
                retries = 2,
                reuse_args(opaque, optional_opaque, object),
                clone_args(cursor)
            )]
            $($asyncness)? fn mutate_all<'a>(
                slice: &'a mut &'a str,
                pinned: Pin<&mut u32>,
                optional: Option<&mut u32>,
                opaque: &mut impl Write,
                optional_opaque: Option<&mut impl Write>,
                object: Option<&mut dyn Write>,
                mut cursor: &mut [u8],
            ) -> Option<()> {
                fn forward_writer(object: Option<&mut dyn Write>) -> Option<()> {
                    object?.write_char('o').ok()
                }
                *slice = &slice[1..];
                *pinned.get_mut() += 1;
                *optional? += 1;
                opaque.write_char('i').ok()?;
                optional_opaque?.write_char('j').ok()?;
                forward_writer(object)?;
                cursor = &mut cursor[1..];
                cursor[0] += 1;
                None
            }
            let (mut string, mut pinned, mut optional, mut bytes) = ("abc", 0, 0, [0; 3]);
            let [mut opaque_output, mut optional_output, mut object_output] =
                [const { String::new() }; 3];
            count_retries(|| {
                $run(mutate_all(
                    &mut string,
                    Pin::new(&mut pinned),
                    Some(&mut optional),
                    &mut opaque_output,
                    Some(&mut optional_output),
                    Some(&mut object_output),
                    &mut bytes,
                ))
            });
            assert_eq!((pinned, optional, bytes), (3, 3, [0, 3, 0]));
            assert_eq!([opaque_output, optional_output, object_output], ["iii", "jjj", "ooo"]);
        }

        #[test]
        fn argument_patterns_bind_normally() {
            struct Point {
                x: u32,
                y: u32,
            }
            #[retry_with_backoff(retries = 2, clone_args(left, right))]
            $($asyncness)? fn add_all(
                (mut left, sum): (u32, &mut u32),
                Point { x, y: mut right }: Point,
                Point { x: point_x, .. }: &mut Point,
                &offset: &u32,
                [name, _]: [String; 2],
                _: NotClone,
            ) -> Result<(), String> {
                left += 1;
                right += 1;
                *sum += left + x + right + offset;
                *point_x += 1;
                Err(name)
            }
            let (mut sum, mut point) = (0, Point { x: 0, y: 0 });
            let names = ["a", "b"].map(String::from);
            let result = count_retries(|| {
                $run(add_all(
                    (0, &mut sum),
                    Point { x: 10, y: 99 },
                    &mut point,
                    &1000,
                    names,
                    NotClone(0),
                ))
            });
            assert_eq!((result, sum, point.x), ((Err("a".to_owned()), 2), 3333, 3));
        }

        #[test]
        fn cfg_applies_to_arguments() {
            #[retry_with_backoff(retries = 1, clone_args(step))]
            $($asyncness)? fn accumulate_steps(
                #[cfg(not(test))] total: &mut impl Clone,
                #[cfg(not(test))] mut step: u64,
                #[cfg(test)] total: &mut u32,
                #[cfg(test)] mut step: u32,
            ) -> Option<()> {
                step += 1;
                *total += step;
                None
            }
            let mut total = 0;
            count_retries(|| $run(accumulate_steps(&mut total, 1)));
            assert_eq!(total, 4);
        }

        #[test]
        fn reuse_args_preserves_state_across_attempts() {
            #[retry_with_backoff(reuse_args)]
            $($asyncness)? fn collect_values(
                mut next_value: impl FnMut() -> u32,
                mut values: Vec<u32>,
                output: &mut impl Write,
            ) -> Option<Vec<u32>> {
                values.push(next_value());
                output.write_char('.').ok()?;
                (values.len() == 3).then(|| values.clone())
            }
            let (mut counter, mut output) = (NotClone(0), String::new());
            let next_value = move || {
                counter.0 += 1;
                counter.0
            };
            assert_eq!(
                count_retries(|| $run(collect_values(next_value, Vec::new(), &mut output))),
                (Some(vec![1, 2, 3]), 2)
            );
            assert_eq!(output, "...");
        }

        #[test]
        fn options_can_reference_consumed_argument() {
            #[retry_with_backoff(
                retries = body.len(),
                when = |error| *error == body && limit.0 > id,
                on_retry = |event| log.push(format!("{body} {id} {}", event.attempt)),
            )]
            $($asyncness)? fn upload_body(
                body: String,
                limit: NotClone,
                id: u32,
                log: &mut Vec<String>,
            ) -> Result<(), String> {
                log.push((limit.0 + id).to_string());
                Err(body)
            }
            let mut log = Vec::new();
            assert_eq!(
                count_retries(|| $run(upload_body("x".to_owned(), NotClone(8), 1, &mut log))),
                (Err("x".to_owned()), 1)
            );
            assert_eq!(log, ["9", "x 1 1", "9"]);
        }

        #[test]
        fn hook_does_not_clone_borrowed_argument() {
            #[retry_with_backoff(on_retry = |_| assert_eq!(borrowed.0.count(), 0))]
            $($asyncness)? fn count_clones(borrowed: CloneCounter) -> Result<(), u32> {
                Err(borrowed.0.count())
            }
            assert_eq!(count_retries(|| $run(count_clones(CloneCounter::default()))), (Err(0), 5));
        }

        #[test]
        fn unused_guard_outlives_all_attempts() {
            #[retry_with_backoff(retries = 1)]
            $($asyncness)? fn count_references(
                _guard: Arc<()>,
                handle: &Arc<()>,
            ) -> Result<(), usize> {
                Err(Arc::strong_count(handle))
            }
            let shared = Arc::new(());
            assert_eq!(
                count_retries(|| $run(count_references(Arc::clone(&shared), &shared))),
                (Err(2), 1)
            );
        }
    };
}

mod blocking {
    define_tests!(std::convert::identity);
}

mod asynchronous {
    define_tests!(block_on, async);
}
