//! Without `std` there is no thread-local and no clock, so a call passes nothing to nested calls.

use crate::context::RetryContext;
use crate::engine::{Engine, Failure};

#[derive(Default)]
pub(in crate::call) struct CallContext;

impl CallContext {
    pub fn start(&mut self, _: &mut Engine) {}

    pub fn update(
        &mut self,
        engine: &mut Engine,
        update: impl FnOnce(RetryContext) -> RetryContext,
    ) {
        engine.update_context(update);
    }

    pub fn enter(&mut self) -> bool {
        false
    }

    pub fn exit(&mut self) {}

    pub fn begin_attempt(&mut self, _: &Engine) {}

    pub fn record_failure(&mut self, _: &Engine, _: &mut Failure) {}

    pub fn begin_delay(&self, _: &Engine) {}
}
