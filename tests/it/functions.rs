//! Function signatures and bodies that the attribute supports.

use std::fmt::Display;

use retry_with_backoff::{Outcome, retry_with_backoff};

use crate::support::*;

#[test]
fn question_mark_return_and_bail_are_retried() {
    #[retry_with_backoff]
    fn fetch_blocking(calls: &CallCounter) -> anyhow::Result<u32> {
        match calls.increment() {
            1 => Ok("x".parse()?),
            2 => return Err(anyhow::anyhow!("returned")),
            3 => anyhow::bail!("bailed"),
            number => Ok(number),
        }
        .map(|number| number + 10)
    }
    #[retry_with_backoff]
    async fn fetch_async(calls: &CallCounter) -> anyhow::Result<u32> {
        let number = calls.increment();
        if number == 1 {
            "x".parse::<u32>()?;
        }
        if number == 2 {
            return Err(anyhow::anyhow!("returned"));
        }
        anyhow::ensure!(number > 3);
        Ok(number + 10)
    }
    assert_eq!(count_retries(|| fetch_blocking(&CallCounter::default()).unwrap()), (14, 3));
    assert_eq!(count_retries(|| block_on(fetch_async(&CallCounter::default())).unwrap()), (14, 3));
}

#[test]
fn question_mark_in_nested_closure_is_unchanged() {
    #[retry_with_backoff]
    fn parse_numbers(inputs: &[&str]) -> Option<Vec<u8>> {
        Some(inputs.iter().filter_map(|input| Some(input.parse::<u8>().ok()? + 1)).collect())
    }
    assert_eq!(count_retries(|| parse_numbers(&["1", "x", "2"])), (Some(vec![2, 3]), 0));
}

macro_rules! define_return_type_test {
    ($test:ident, $run:expr $(, $asyncness:ident)?) => {
        #[test]
        fn $test() {
            struct Record(String, CallCounter);
            impl Record {
                #[retry_with_backoff]
                $($asyncness)? fn get_name(&self) -> Result<&str, u32> {
                    self.1.fail_twice()?;
                    Ok(&self.0)
                }
                #[retry_with_backoff]
                $($asyncness)? fn get_boxed(&self) -> Result<Box<dyn Display + '_>, Box<dyn std::error::Error>> {
                    if self.1.fail_twice().map_err(|_| "early")? == 0 {
                        return Ok(Box::new(0));
                    }
                    Ok(Box::new(&self.0))
                }
                #[retry_with_backoff]
                $($asyncness)? fn shift_bytes(&self, offset: u8) -> Result<impl Iterator<Item = u8>, u32> {
                    self.1.fail_twice()?;
                    Ok(self.0.bytes().map(move |byte| byte + offset))
                }
                #[retry_with_backoff]
                $($asyncness)? fn collect_numbers(&self) -> Result<Vec<u32>, u32> {
                    (0..2).map(|_| self.1.fail_twice()).collect()
                }
            }
            let create_record = || Record("ab".to_owned(), CallCounter::default());
            assert_eq!(
                count_retries(|| $run(create_record().get_name()).unwrap().to_owned()),
                ("ab".to_owned(), 2)
            );
            assert_eq!(
                count_retries(|| $run(create_record().get_boxed()).unwrap().to_string()),
                ("ab".to_owned(), 2)
            );
            assert_eq!(
                count_retries(|| $run(create_record().shift_bytes(1)).unwrap().collect()),
                (b"bc".to_vec(), 2)
            );
            assert_eq!(count_retries(|| $run(create_record().collect_numbers())), (Ok(vec![3, 4]), 2));
        }
    };
}
define_return_type_test!(return_types_coerce_and_infer, std::convert::identity);
define_return_type_test!(async_return_types_coerce_and_infer, block_on, async);

#[test]
fn option_and_custom_outcome_are_retried() {
    struct HttpStatus(u16);
    impl Outcome for HttpStatus {
        type Value = ();
        type Error = u16;
        fn as_result(&self) -> Result<&(), &u16> {
            if self.0 == 200 { Ok(&()) } else { Err(&self.0) }
        }
    }
    #[retry_with_backoff]
    fn find_value(calls: &CallCounter) -> Option<u32> {
        calls.fail_twice().ok()
    }
    #[retry_with_backoff(when = |status| *status >= 500)]
    fn get_status(statuses: &mut Vec<u16>) -> HttpStatus {
        HttpStatus(statuses.remove(0))
    }
    assert_eq!(count_retries(|| find_value(&CallCounter::default())), (Some(3), 2));
    assert_eq!(count_retries(|| get_status(&mut vec![503, 404, 200]).0), (404, 1));
}

#[test]
fn generic_and_trait_methods_are_retried() {
    trait Source: Sized {
        fn calls(&self) -> &CallCounter;
        fn fetch_required(&self) -> Result<u32, u32>;
        #[retry_with_backoff]
        fn fetch_provided<T: From<u32>>(&self) -> Result<(T, Option<Self>), u32> {
            Ok((Self::calls(self).fail_twice()?.into(), None::<Self>))
        }
        #[retry_with_backoff]
        async fn fetch_provided_async(&mut self) -> Result<u32, u32> {
            self.calls().fail_twice()
        }
    }
    impl Source for CallCounter {
        fn calls(&self) -> &CallCounter {
            self
        }
        #[retry_with_backoff]
        fn fetch_required(&self) -> Result<u32, u32> {
            self.fail_twice()
        }
    }
    assert_eq!(count_retries(|| CallCounter::default().fetch_required()), (Ok(3), 2));
    assert_eq!(count_retries(|| CallCounter::default().fetch_provided::<u64>().unwrap().0), (3, 2));
    assert_eq!(count_retries_async(CallCounter::default().fetch_provided_async()), (Ok(3), 2));
}

#[test]
fn expansion_is_hygienic() {
    #[allow(dead_code, non_snake_case)]
    mod shadowing {
        struct Result;
        struct Option;
        struct Ok;
        struct Err;
        struct Some;
        struct None;
        struct Policy;
        mod core {}
        #[retry_with_backoff::retry_with_backoff(retries = delay, on_retry = |_| assert_eq!(__wait, 7))]
        pub async fn add_arguments(
            attempt: u32,
            delay: u32,
            __call: u32,
            __wait: u32,
        ) -> std::io::Result<u32> {
            std::io::Result::Err(std::io::Error::from_raw_os_error((attempt + __call) as i32))
        }
    }
    let (result, retry_count) = count_retries_async(shadowing::add_arguments(1, 2, 3, 7));
    assert_eq!((result.unwrap_err().raw_os_error(), retry_count), (Some(4), 2));
}

#[test]
fn macro_generated_methods_preserve_semantics() {
    struct Accumulator(u32);
    macro_rules! define_methods {
        ($sum:expr, $negative:expr, $retries:expr, $argument:ty, $this:ident, $body:block) => {
            impl Accumulator {
                #[retry_with_backoff(retries = $retries * 2)]
                fn add(&mut self, log: $argument) -> Option<()> {
                    self.0 += $sum * 2;
                    assert_eq!($negative.abs(), 1);
                    log.push(self.0);
                    None
                }
                #[retry_with_backoff]
                fn run_body(&mut $this) -> Option<u32> $body
            }
        };
    }
    const ONE: u32 = 1;
    const TWO: u32 = 2;
    define_methods!(ONE + TWO, -1_i32, 0_u32.pow(1) + 1, &mut Vec<u32>, self, {
        self.0.checked_sub(1)
    });
    let (mut accumulator, mut log) = (Accumulator(0), Vec::new());
    assert_eq!(count_retries(|| accumulator.add(&mut log)), (None, 2));
    assert_eq!((log, accumulator.run_body()), (vec![6, 12, 18], Some(17)));
}

#[test]
fn inner_attributes_and_qualifiers_are_preserved() {
    #[retry_with_backoff]
    unsafe fn read_pointer(calls: *const CallCounter) -> Result<u32, u32> {
        #![allow(unsafe_op_in_unsafe_fn, unused_variables)]
        let unused = 1;
        (*calls).fail_twice()
    }
    #[retry_with_backoff]
    extern "C" fn find_counter(calls: &CallCounter) -> Option<&CallCounter> {
        calls.fail_twice().ok().map(|_| calls)
    }
    assert_eq!(count_retries(|| unsafe { read_pointer(&CallCounter::default()) }), (Ok(3), 2));
    assert_eq!(
        count_retries(|| find_counter(&CallCounter::default()).map(CallCounter::count)),
        (Some(3), 2)
    );
}

#[test]
fn panic_is_not_retried() {
    #[retry_with_backoff]
    fn panic_blocking() -> Result<u32, u32> {
        todo!()
    }
    #[retry_with_backoff]
    async fn panic_async() -> Result<u32, u32> {
        todo!()
    }
    assert_eq!(count_retries(|| std::panic::catch_unwind(panic_blocking).is_err()), (true, 0));
    let catch_async_panic = || std::panic::catch_unwind(|| block_on(panic_async())).is_err();
    assert_eq!(count_retries(catch_async_panic), (true, 0));
}
