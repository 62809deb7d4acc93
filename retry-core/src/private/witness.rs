//! Type inference for closure parameters whose types the macro cannot write.

use core::marker::PhantomData;

/// Passes an unnameable type, such as `impl Write`, into a closure. It is not `Copy`, so that the closure captures it
/// by value, which takes no space.
pub struct TypeWitness<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> TypeWitness<T> {
    #[inline(always)]
    pub fn new(_: Option<&T>) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn unify(self, _: Option<&T>) {}
}

/// The methods for the outcome type, which take `&self` because they are called repeatedly.
impl<O> TypeWitness<O> {
    pub const OUTCOME: Self = Self(PhantomData);

    #[inline(always)]
    pub fn unify_outcome(&self, _: &O) {}

    #[inline(always)]
    pub fn unify_timeout_result<TimedOut>(&self, _: &Result<O, TimedOut>) {}

    #[inline(always)]
    pub fn annotate_slot<'a>(&self, slot: &'a mut Option<O>) -> &'a mut Option<O> {
        slot
    }
}

impl<T: ?Sized> Clone for TypeWitness<T> {
    fn clone(&self) -> Self {
        Self(PhantomData)
    }
}
