//! Tests of the second stage: the rejected functions and options, and the capture modes.

use proc_macro2::TokenStream;
use quote::quote;

use super::find_mismatches;
use crate::check::{CaptureMode, CheckedInput, TypeCheck, check};
use crate::parse::{SpanScope, parse};
use crate::syntax::errors::Errors;

/// Also returns the error messages.
fn parse_and_check(options: TokenStream, function: TokenStream) -> (Option<CheckedInput>, String) {
    let mut errors = Errors::default();
    let input = parse(options, &function, SpanScope::PerCall, &mut errors).ok().unwrap();
    (check(input, &mut errors), quote!(#errors).to_string())
}

#[test]
fn check_selects_a_capture_mode_for_each_argument() {
    let function = quote! {
        fn f(&mut self, a: &str, b: String, mut c: u32, d: (u8, [bool; 2]), mut e: T, mut f: T, g: T, unused: T) -> Option<()> {
            drop(g);
            use_all(self, a, b.field, c, d, e, f)
        }
    };
    let captures =
        parse_and_check(quote!(clone_args(c, e), reuse_args(f)), function).0.unwrap().captures;
    use TypeCheck::*;
    let expected = [
        (CaptureMode::Reborrowed, &[][..]),
        (CaptureMode::Shared, &[NotAStream]),
        (CaptureMode::Owned, &[]),
        (CaptureMode::Copied, &[]),
        (CaptureMode::Shared, &[]),
        (CaptureMode::Cloned, &[NotAStream]),
        (CaptureMode::Reused, &[]),
        (CaptureMode::Owned, &[NotAStream, SafeToRelease]),
    ];
    assert_eq!(captures.iter().map(|a| (a.mode, &a.checks[..])).collect::<Vec<_>>(), expected);
}

#[test]
fn mut_binding_needs_an_argument_mode_unless_its_type_requires_mut() {
    let build_input = |case: &str| [String::new(), format!("fn f({case}) -> R {{ run(x, self) }}")];
    let ambiguous = [
        "mut x: u32",
        "mut x: &str",
        "mut x: &mut T",
        "(_, mut x): P",
        "mut self",
        "mut x: Pin<Box<T>>",
    ];
    let non_matching = [
        "mut x: Pin<&mut T>",
        "mut x: Option<&mut T>",
        "mut self: Pin<&mut Self>",
        "mut y: u32",
        "ref mut x: T",
    ];
    assert_eq!(
        find_mismatches("is declared `mut`: add", build_input, &ambiguous, &non_matching),
        [""; 0]
    );
}

#[test]
fn hook_cannot_assign_to_a_cloned_argument() {
    let build_input = |hook: &str| {
        [
            format!("clone_args(x, out), reuse_args(y), on_retry = |_| {hook}"),
            "fn f(mut x: T, mut y: T, mut out: &mut T) -> R { run(x, y, out) }".to_owned(),
        ]
    };
    let assigning =
        ["x = a", "x += 1", "x <<= 1", "x.field = a", "(a, x) = b", "swap(&mut x, a)", "out = a"];
    let non_matching = [
        "y = x",
        "a = x + 1",
        "a.for_each(|mut x| x = 1)",
        "out.field = 1",
        "*out = a",
        "info!(x = 1)",
    ];
    assert_eq!(
        find_mismatches("`on_retry` modifies", build_input, &assigning, &non_matching),
        [""; 0]
    );
}

#[test]
fn async_streams_are_detected_by_name_only_behind_a_mut_reference() {
    let build_input = |ty: &str| {
        [
            String::new(),
            format!(
                "fn f<R: io::AsyncRead, C, W>(x: {ty}) -> R where C: AsyncRead + AsyncWrite, W: AsyncWriteExt {{ run(x) }}"
            ),
        ]
    };
    let streams = [
        "&mut R",
        "&mut W",
        "Pin<&mut dyn AsyncWrite>",
        "Option<&mut Pin<Box<dyn AsyncBufRead + Send>>>",
        "&mut (impl AsyncRead + AsyncWrite + AsyncSeek)",
        "&mut BufWriter<TcpStream>",
        "&mut (dyn Stream<Item = u8> + Unpin)",
        "&mut tokio::fs::File",
        "&mut UnboundedReceiver<u8>",
        "&mut ReadHalf<TcpStream>",
        "&mut io::Take<R>",
    ];
    let non_matching = [
        "&mut C",
        "&mut TcpStream",
        "&mut Stream",
        "&R",
        "File",
        "&mut Vec<File>",
        "&mut impl FnMut(&mut dyn AsyncWrite) -> File",
        "&mut fn(File)",
        "&mut Sender<File>",
        "&mut ledger::Chain",
        "&mut watch::Receiver<u8>",
    ];
    assert_eq!(find_mismatches("reuse_args(x)", build_input, &streams, &non_matching), [""; 0]);
}

#[test]
fn budget_constructed_in_the_attribute_is_rejected() {
    let build_input =
        |value: &str| [format!("budget = {value}"), "fn f() -> Option<()> { None }".into()];
    let constructed_inline = [
        "&Budget::new(0.1, 9)",
        "Some(&Arc::new(Budget::new(0.1, 9)))",
        "Arc::new(Budget::new(0.1, 9)).as_ref()",
        "&const { new_budget() }",
    ];
    let shared = [
        "&BUDGET",
        "const { static B: Budget = new_budget(); &B }",
        "shared_or(Budget::new(0.1, 9))",
        "Arc::clone(&BUDGET)",
    ];
    assert_eq!(
        find_mismatches("a new `Budget` on every call", build_input, &constructed_inline, &shared),
        [""; 0]
    );
}

#[test]
fn progress_cannot_be_a_reference() {
    let build_input = |value: &str| {
        [format!("progress = {value}"), "fn f(at: &mut u8, page: u8) -> Option<()> { None }".into()]
    };
    assert_eq!(
        find_mismatches(
            "always equals itself",
            build_input,
            &["at", "&page", "(&*at)"],
            &["*at", "page", "LIMIT"]
        ),
        [""; 0]
    );
}

#[test]
fn infallible_function_is_rejected() {
    let build_input = |output: &str| [String::new(), format!("fn f() {output} {{ g() }}")];
    assert_eq!(
        find_mismatches(
            "nothing to retry",
            build_input,
            &["", "-> ()", "-> !"],
            &["-> Option<()>", "-> (Own, u8)"]
        ),
        [""; 0]
    );
}

#[test]
fn early_return_is_rejected_unless_the_future_is_ready() {
    let build_input = |early_exit: &str| {
        [
            String::new(),
            format!("fn f() -> F {{ {early_exit}; return Box::pin(async {{ return a }}); }}"),
        ]
    };
    let rejected = [
        "if a { return b.boxed() }",
        "return Box::pin(other())",
        "m!(return a)",
        "m!(a => return a)",
        "macro_rules! m { () => { return a } }",
        "return ok(a).then(b)",
    ];
    let non_matching = [
        "return Box::pin(ready(a))",
        "return future::err(a).boxed()",
        "|a: Result<u8, ()>| return a",
        "fn g() { return }",
        "m!(|| return a)",
    ];
    assert_eq!(
        find_mismatches("would not be retried", build_input, &rejected, &non_matching),
        [""; 0]
    );
}
