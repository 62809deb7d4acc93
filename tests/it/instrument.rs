//! `#[instrument]` and the attribute nest in source order.

use async_trait::async_trait;
use retry_with_backoff::retry_with_backoff;
use tracing::instrument;

use crate::support::*;

#[derive(Debug, Default)]
struct Client(CallCounter);

#[async_trait]
trait AsyncTraitClient {
    async fn send_boxed_outer_span(&mut self, body: String, borrowed: NotClone)
    -> Result<u32, u32>;
    async fn send_boxed_inner_span(&mut self, body: String, borrowed: NotClone)
    -> Result<u32, u32>;
}

#[async_trait]
impl AsyncTraitClient for Client {
    #[instrument]
    #[retry_with_backoff(when = |_| self.0.count() < 9)]
    async fn send_boxed_outer_span(
        &mut self,
        body: String,
        borrowed: NotClone,
    ) -> Result<u32, u32> {
        self.send(body, &borrowed)
    }

    #[retry_with_backoff(when = |_| self.0.count() < 9)]
    #[instrument]
    async fn send_boxed_inner_span(
        &mut self,
        body: String,
        borrowed: NotClone,
    ) -> Result<u32, u32> {
        self.send(body, &borrowed)
    }
}

/// Defines two methods: one with `$span` before the retry attribute, and one with it after.
macro_rules! define_method_pair {
    ($outer:ident, $inner:ident, $span:meta $(, $asyncness:ident)?) => {
        #[$span]
        #[retry_with_backoff(when = |_| self.0.count() < 9, clone_args(body))]
        $($asyncness)? fn $outer(
            &mut self,
            mut body: String,
            borrowed: NotClone,
        ) -> Result<u32, u32> {
            body.push('!');
            self.send(body, &borrowed)
        }

        #[retry_with_backoff(when = |_| self.0.count() < 9, clone_args(body))]
        #[$span]
        $($asyncness)? fn $inner(
            &mut self,
            mut body: String,
            borrowed: NotClone,
        ) -> Result<u32, u32> {
            body.push('!');
            self.send(body, &borrowed)
        }
    };
}

impl Client {
    fn send(&mut self, _: String, _: &NotClone) -> Result<u32, u32> {
        self.0.fail_twice()
    }

    define_method_pair!(send_outer_span, send_inner_span, instrument);
    define_method_pair!(send_err_outer_span, send_err_inner_span, tracing::instrument(err, ret));
    define_method_pair!(send_async_outer_span, send_async_inner_span, instrument, async);
    define_method_pair!(
        send_async_err_outer_span,
        send_async_err_inner_span,
        instrument(skip(self), err, ret),
        async
    );

    #[instrument]
    #[retry_with_backoff]
    fn send_future_outer_span(
        &mut self,
        borrowed: NotClone,
    ) -> impl Future<Output = Result<u32, u32>> {
        async move { self.send(String::new(), &borrowed) }
    }

    #[retry_with_backoff]
    #[instrument]
    fn send_future_inner_span(
        &mut self,
        borrowed: NotClone,
    ) -> impl Future<Output = Result<u32, u32>> {
        async move { self.send(String::new(), &borrowed) }
    }
}

/// Runs `call` and returns the log lines for span creation.
fn capture_spans(call: impl FnOnce(&mut Client, String) -> Result<u32, u32>) -> Vec<String> {
    let log = capture_logs(|| {
        assert_eq!(count_retries(|| call(&mut Client::default(), "a".to_owned())), (Ok(3), 2))
    });
    log.lines().filter(|line| line.ends_with(": new")).map(String::from).collect()
}

#[test]
fn outer_instrument_creates_span_per_call() {
    assert_eq!(capture_spans(|client, body| client.send_outer_span(body, NotClone(0))).len(), 1);
    assert_eq!(
        capture_spans(|client, body| client.send_err_outer_span(body, NotClone(0))).len(),
        1
    );
    assert_eq!(
        capture_spans(|client, body| block_on(require_send(
            client.send_async_outer_span(body, NotClone(0))
        )))
        .len(),
        1
    );
    assert_eq!(
        capture_spans(|client, body| block_on(client.send_async_err_outer_span(body, NotClone(0))))
            .len(),
        1
    );
    assert_eq!(
        capture_spans(|client, body| block_on(client.send_boxed_outer_span(body, NotClone(0))))
            .len(),
        1
    );
    assert_eq!(
        capture_spans(|client, _| block_on(client.send_future_outer_span(NotClone(0)))).len(),
        1
    );
}

#[test]
fn inner_instrument_creates_span_per_attempt() {
    assert_eq!(capture_spans(|client, body| client.send_inner_span(body, NotClone(0))).len(), 3);
    assert_eq!(
        capture_spans(|client, body| client.send_err_inner_span(body, NotClone(0))).len(),
        3
    );
    assert_eq!(
        capture_spans(|client, body| block_on(require_send(
            client.send_async_inner_span(body, NotClone(0))
        )))
        .len(),
        3
    );
    assert_eq!(
        capture_spans(|client, body| block_on(client.send_async_err_inner_span(body, NotClone(0))))
            .len(),
        3
    );
    assert_eq!(
        capture_spans(|client, body| block_on(client.send_boxed_inner_span(body, NotClone(0))))
            .len(),
        3
    );
    assert_eq!(
        capture_spans(|client, _| block_on(client.send_future_inner_span(NotClone(0)))).len(),
        3
    );
}

#[test]
fn span_fields_keep_argument_names() {
    let last_span =
        capture_spans(|client, body| client.send_inner_span(body, NotClone(0))).remove(2);
    assert!(
        last_span.contains(
            r#"send_inner_span{self=Client(CallCounter(2)) body="a" borrowed=NotClone(0)}"#
        ),
        "{last_span}"
    );
}

#[test]
fn reuse_args_supports_instrument_in_async_trait() {
    #[async_trait]
    trait Accumulator {
        #[retry_with_backoff(reuse_args)]
        #[instrument(skip(self))]
        async fn add_step(&self, mut total: u32, (step, _): (u32, u8)) -> Result<u32, u32> {
            total += step;
            if total == 3 { Ok(total) } else { Err(total) }
        }

        #[instrument(skip_all)]
        #[retry_with_backoff(reuse_args(entries, step))]
        async fn append_entry(
            &self,
            mut entries: Vec<String>,
            name: String,
            step: NotClone,
        ) -> Option<usize> {
            entries.push(name + &format!("{step:?}"));
            (entries.len() == 3).then_some(3)
        }
    }
    impl Accumulator for () {}
    assert_eq!(
        count_retries_async(().append_entry(Vec::new(), String::new(), NotClone(0))),
        (Some(3), 2)
    );
    assert_eq!(count_retries_async(().add_step(0, (1, 0))), (Ok(3), 2));
}

#[test]
fn self_field_keeps_name_in_macros() {
    struct Job {
        id: u32,
    }
    impl Job {
        #[retry_with_backoff]
        fn validate_id(&mut self) -> anyhow::Result<()> {
            tracing::info!(self.id, "run");
            anyhow::ensure!(self.id > 7);
            Ok(())
        }

        #[retry_with_backoff]
        fn log_id(&mut self, name: String) -> Option<String> {
            let _span = tracing::info_span!("job", self.id).entered();
            tracing::info!(%self.id, self.next = self.id + 1, "run {}", self.id);
            Some(name)
        }
    }
    let mut job = Job { id: 7 };
    let log = capture_logs(|| {
        let error = count_retries(|| job.validate_id()).0.unwrap_err();
        assert!(error.to_string().starts_with("Condition failed: `self.id > 7`"));
        job.log_id(String::new());
    });
    assert!(log.contains("run self.id=7\n") && log.contains("job{self.id=7}"), "{log}");
    assert!(log.contains("run 7 self.id=7 self.next=8") && !log.contains("__self"), "{log}");
}
