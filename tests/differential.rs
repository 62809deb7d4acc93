//! A call whose first attempt succeeds behaves as it would without the attribute.
//!
//! Each case is compiled for every signature, with and without the attribute, and the results, side
//! effects and drop order are compared. `checks/editions/2021` also builds this file.
#![cfg(not(target_family = "wasm"))]
#![allow(unused_mut, clippy::manual_async_fn, clippy::toplevel_ref_arg, clippy::boxed_local)]

use std::cell::RefCell;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use futures::executor::block_on;
use retry_with_backoff::retry_with_backoff;
use tracing::instrument;

thread_local!(static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

fn write_log(line: String) {
    LOG.with_borrow_mut(|log| log.push(line));
}

/// Logs each use and its drop. A clone has no name, so passing one to the body changes the log, but
/// dropping the retry clone does not.
struct Traced(Option<&'static str>);

impl Traced {
    fn new(name: &'static str) -> Self {
        Self(Some(name))
    }
}

impl Clone for Traced {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        if let Some(name) = self.0 {
            write_log(format!("drop {name}"));
        }
    }
}

trait TestArgument: Sized + Clone + Send + Sync + 'static {
    fn read(&self) -> usize;
    fn mutate(&mut self) -> usize {
        self.read()
    }
    fn consume(self) -> usize {
        self.read()
    }
}

impl TestArgument for Traced {
    fn read(&self) -> usize {
        write_log(format!("use {:?}", self.0));
        self.0.map_or(0, str::len)
    }
}

/// Not `Clone`.
struct Guard(Traced);

struct Request {
    body: Traced,
    guard: Guard,
}

fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

fn opaque_false() -> bool {
    std::hint::black_box(false)
}

/// Calls a function and returns its name, its result and the log of its side effects.
macro_rules! capture {
    ($ty:ident::$function:ident $arguments:tt) => {
        (stringify!($function), ($ty::$function $arguments, LOG.take()))
    };
    ($ty:ident::$function:ident $arguments:tt.await) => {
        (stringify!($function), (block_on($ty::$function $arguments), LOG.take()))
    };
}

/// Defines and runs the function for every signature, with the attribute in the first brackets.
macro_rules! run_signatures {
    ([$(#[$retry:meta])?] $ty:ident ($($parameters:tt)*) ($($arguments:tt)*) $body:tt) => {{
        trait Signatures: TestArgument {
            $(#[$retry])?
            fn run_blocking($($parameters)*) -> Option<usize> $body

            $(#[$retry])?
            fn return_future($($parameters)*) -> impl Future<Output = Option<usize>> { async move $body }

            $(#[$retry])?
            fn return_boxed_future($($parameters)*) -> Pin<Box<dyn Future<Output = Option<usize>> + Send>> {
                Box::pin(async move $body)
            }

            $(#[$retry])?
            async fn run_async($($parameters)*) -> Option<usize> $body

            #[instrument(skip_all)]
            $(#[$retry])?
            fn run_with_outer_span($($parameters)*) -> Option<usize> $body

            $(#[$retry])?
            #[instrument(skip_all)]
            fn run_with_inner_span($($parameters)*) -> Option<usize> $body
        }
        #[async_trait]
        trait AsyncTraitSignatures: TestArgument {
            $(#[$retry])?
            async fn run_in_async_trait($($parameters)*) -> Option<usize> $body

            #[instrument(skip_all)]
            $(#[$retry])?
            async fn run_in_async_trait_with_outer_span($($parameters)*) -> Option<usize> $body

            $(#[$retry])?
            #[instrument(skip_all)]
            async fn run_in_async_trait_with_inner_span($($parameters)*) -> Option<usize> $body
        }
        trait InstrumentedSignatures: TestArgument {
            #[instrument(skip_all)]
            $(#[$retry])?
            async fn run_async_with_outer_span($($parameters)*) -> Option<usize> $body

            $(#[$retry])?
            #[instrument(skip_all)]
            async fn run_async_with_inner_span($($parameters)*) -> Option<usize> $body
        }
        impl Signatures for $ty {}
        impl AsyncTraitSignatures for $ty {}
        impl InstrumentedSignatures for $ty {}
        [
            capture!($ty::run_blocking($($arguments)*)),
            capture!($ty::run_async($($arguments)*).await),
            capture!($ty::return_future($($arguments)*).await),
            capture!($ty::return_boxed_future($($arguments)*).await),
            capture!($ty::run_with_outer_span($($arguments)*)),
            capture!($ty::run_with_inner_span($($arguments)*)),
            capture!($ty::run_async_with_outer_span($($arguments)*).await),
            capture!($ty::run_async_with_inner_span($($arguments)*).await),
            capture!($ty::run_in_async_trait($($arguments)*).await),
            capture!($ty::run_in_async_trait_with_outer_span($($arguments)*).await),
            capture!($ty::run_in_async_trait_with_inner_span($($arguments)*).await),
        ]
    }};
}

macro_rules! cases {
    ($($name:ident [$($options:tt)*] $parameters:tt $arguments:tt $body:tt)*) => {$(
        #[test]
        fn $name() {
            let expected = run_signatures!([] Traced $parameters $arguments $body);
            let without_hooks = run_signatures!(
                [#[retry_with_backoff($($options)*)]]
                Traced $parameters $arguments $body
            );
            let with_hooks = run_signatures!(
                [#[retry_with_backoff(when_ok = |_| false, attempt = _attempt, $($options)*)]]
                Traced $parameters $arguments $body
            );
            assert!(expected.iter().all(|(_, (result, log))| result.is_some() && !log.is_empty()));
            for actual in [without_hooks, with_hooks] {
                for (actual, expected) in actual.iter().zip(&expected) {
                    assert_eq!(actual, expected);
                }
            }
        }
    )*};
}

cases! {
    borrowed_arguments []
        (first: Traced, second: Guard, third: Traced)
        (Traced::new("first"), Guard(Traced::new("second")), Traced::new("third"))
    {
        let _local = Traced::new("local");
        Some(second.0.read() + first.read() + third.read())
    }
    unused_arguments []
        (_first: Traced, _: Traced, third: Traced, _fourth: Guard)
        (Traced::new("first"), Traced::new("second"), Traced::new("third"), Guard(Traced::new("fourth")))
    {
        Some(third.read())
    }
    consumed_arguments []
        (first: Traced, second: Traced, third: Traced)
        (Traced::new("first"), Traced::new("second"), Traced::new("third"))
    {
        Some(third.consume() + second.read() + first.consume())
    }
    conditionally_consumed_arguments []
        (first: Guard, second: Traced, third: Traced, fourth: Traced)
        (Guard(Traced::new("first")), Traced::new("second"), Traced::new("third"), Traced::new("fourth"))
    {
        if opaque_false() {
            return Some(third.consume() + second.consume() + fourth.consume());
        }
        Some(first.0.read())
    }
    cloned_arguments [clone_args(first, third)]
        (mut first: Traced, second: Traced, mut third: Traced)
        (Traced::new("first"), Traced::new("second"), Traced::new("third"))
    {
        Some(first.mutate() + third.mutate() + if opaque_false() { second.consume() } else { 0 })
    }
    reused_arguments [reuse_args]
        (first: Guard, mut second: Traced, _third: Traced, fourth: Traced)
        (Guard(Traced::new("first")), Traced::new("second"), Traced::new("third"), Traced::new("fourth"))
    {
        Some(second.mutate() + first.0.read() + fourth.read())
    }
    mixed_capture_modes [reuse_args(first, third), clone_args(count)]
        (mut first: Guard, second: Traced, third: Guard, fourth: Traced, mut count: usize)
        (Guard(Traced::new("first")), Traced::new("second"), Guard(Traced::new("third")), Traced::new("fourth"), 1)
    {
        count += first.0.mutate();
        Some(count + third.0.read() + second.read() + fourth.consume())
    }
    arguments_captured_by_hooks [when = |()| first.read() > second.read(), progress = *count]
        (first: Traced, second: Traced, count: &'static mut usize)
        (Traced::new("first"), Traced::new("second"), leak(1))
    {
        *count += first.read();
        Some(*count + second.consume())
    }
    consumed_field [] (pair: (Traced, Traced)) ((Traced::new("first"), Traced::new("second"))) {
        Some(pair.0.read() + pair.1.consume())
    }
    destructured_arguments []
        ((first, second): (Traced, Traced), Request { body, guard }: Request)
        (
            (Traced::new("first"), Traced::new("second")),
            Request { body: Traced::new("body"), guard: Guard(Traced::new("guard")) }
        )
    {
        Some(second.read() + guard.0.read() + first.consume() + body.read())
    }
    tail_expression_temporaries [clone_args(count)]
        (first: Traced, mut count: usize)
        (Traced::new("first"), 1)
    {
        let _local = Traced::new("local");
        count += first.read();
        Some((Traced::new("temporary"), &count).0.read())
    }
    condition_temporaries [] () () {
        if let Some(0) = Some(Traced::new("condition").read()) {
            None
        } else {
            Some(Traced::new("else").read())
        }
    }
    early_return []
        (first: Traced, borrowed: Option<&'static mut Traced>)
        (Traced::new("first"), Some(leak(Traced::new("borrowed"))))
    {
        let _local = Traced::new("local");
        if !opaque_false() {
            return Some(borrowed?.mutate() + Traced::new("temporary").read());
        }
        Some(first.consume())
    }
    capacity [] (buffer: Vec<u8>, first: Traced) (Vec::with_capacity(16), Traced::new("first")) {
        let owned = buffer;
        Some(owned.capacity() + first.read())
    }
    borrowed_arc [] (handle: Arc<Traced>) (Arc::new(Traced::new("handle"))) {
        Some(Arc::strong_count(&handle))
    }
    self_borrowed [] (self, first: Traced) (Traced::new("self"), Traced::new("first")) {
        Some(first.read() + self.read())
    }
    self_consumed [] (self, first: Traced) (Traced::new("self"), Traced::new("first")) {
        Some(self.consume() + first.read())
    }
    self_cloned [clone_args(self, first)]
        (mut self, first: Traced)
        (Traced::new("self"), Traced::new("first"))
    {
        Some(self.mutate() + first.read())
    }
    self_reused [reuse_args(self)]
        (mut self, first: Traced, second: Traced)
        (Traced::new("self"), Traced::new("first"), Traced::new("second"))
    {
        Some(self.mutate() + first.read() + second.consume())
    }
    self_reborrowed []
        (&'static mut self, first: Traced)
        (leak(Traced::new("self")), Traced::new("first"))
    {
        Some(self.mutate() + first.consume())
    }
    self_boxed [] (self: Box<Self>) (Box::new(Traced::new("self"))) {
        Some((*self).consume())
    }
}
