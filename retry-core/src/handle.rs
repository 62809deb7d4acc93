//! Resolves a handle, such as a reference, an `Arc` or an `Option`, to a shared budget, throttle or cancel signal.

use core::ops::Deref;

use crate::marker::Seal;

/// A handle to a shared `Budget`, `Throttle` or `Cancel`: a reference, an `Arc`, or an `Option` of either.
///
/// Omit the `AccessPath` parameter. [`Retry::budget`](crate::Retry::budget) has an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handle to a shared `{T}`",
    note = "store the `{T}` in a `static`, a field or an `Arc`, and pass a reference, the `Arc`, or an `Option` of either"
)]
pub trait Shared<T, AccessPath = ()> {
    #[doc(hidden)]
    fn resolve_handle(&self, _: Seal) -> Option<&T>;
}

macro_rules! impl_shared_for_pointers {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Shared<T> for $pointer {
            #[inline]
            fn resolve_handle(&self, _: Seal) -> Option<&T> {
                Some(self)
            }
        }
    )*};
}
impl_shared_for_pointers!(&T);
#[cfg(feature = "std")]
impl_shared_for_pointers!(std::sync::Arc<T>, &std::sync::Arc<T>, std::rc::Rc<T>, Box<T>);

#[diagnostic::do_not_recommend]
impl<T, P: Shared<T>> Shared<T> for Option<P> {
    #[inline]
    fn resolve_handle(&self, _: Seal) -> Option<&T> {
        self.as_ref()?.resolve_handle(Seal)
    }
}

/// The access path for the attribute, which borrows its option and so also accepts a field, a `LazyLock` or any other
/// `Deref` type. `Path` encodes the sequence of dereferences and `Option`s, and the compiler infers it.
pub struct DerefPath<Path>(Path);

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<T> Shared<T, DerefPath<()>> for T {
    #[inline]
    fn resolve_handle(&self, _: Seal) -> Option<&T> {
        Some(self)
    }
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<T, Path, P: Deref<Target: Shared<T, DerefPath<Path>>>> Shared<T, DerefPath<*const Path>>
    for P
{
    #[inline]
    fn resolve_handle(&self, _: Seal) -> Option<&T> {
        P::Target::resolve_handle(self, Seal)
    }
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<T, Path, P: Shared<T, DerefPath<Path>>> Shared<T, DerefPath<Option<Path>>> for Option<P> {
    #[inline]
    fn resolve_handle(&self, _: Seal) -> Option<&T> {
        self.as_ref()?.resolve_handle(Seal)
    }
}

#[inline]
pub(crate) fn resolve_handle<T>(handle: &(impl Shared<T> + ?Sized)) -> Option<&T> {
    handle.resolve_handle(Seal)
}
