//! Tests of the generated code. `INSTA_UPDATE=always` rewrites the snapshots.

use proc_macro2::TokenStream;
use quote::quote;

use super::find_mismatches;
use crate::parse::SpanScope;
use crate::transform;

/// Compares the formatted expansion with `src/snapshots/{name}.snap`.
fn assert_expansion(name: &str, options: TokenStream, function: TokenStream) {
    let expansion = syn::parse2(transform(options, function, SpanScope::PerCall)).unwrap();
    insta::with_settings!({
        snapshot_path => "../snapshots",
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, prettyplease::unparse(&expansion));
    });
}

#[test]
fn blocking_function_without_hooks_matches_snapshot() {
    let function = quote!(
        fn load(path: &Path) -> io::Result<String> {
            fs::read_to_string(path)
        }
    );
    assert_expansion("blocking", quote!(crate = retry, retries = 6), function);
}

#[test]
fn async_method_with_hook_and_owned_argument_matches_snapshot() {
    let function = quote! {
        async fn put(&mut self, body: Vec<u8>) -> Result<(), Error> { self.send(body).await }
    };
    assert_expansion("async", quote!(crate = retry, on_retry = |_| self.reconnect()), function);
}

/// `when` runs in the outer closure. The attempt and the async `on_retry` run in the inner one.
#[test]
fn hooks_that_use_a_consumed_argument_expand_to_two_closures() {
    let options = quote! {
        crate = retry,
        when = |_| message.is_idempotent(),
        on_retry = async |_| log_retry(&message).await,
    };
    let function = quote! {
        async fn publish(message: Message) -> Result<(), Error> { send(message).await }
    };
    assert_expansion("retry_clone", options, function);
}

#[test]
fn self_is_renamed_only_if_the_body_might_move_it() {
    let build_input = |body: &str| [String::new(), format!("fn f(&mut self) -> R {{ {body} }}")];
    let moving = [
        "let a = self;",
        "run(self)",
        "move || self.a",
        "block_on(async move { self.a })",
        "stream! { self.a }",
        "m!(a => move || self.a)",
        "m!(a => self)",
    ];
    let non_matching = [
        "self.run()",
        "run(&self.a, *self, self[0])",
        "|| self.a",
        "m!(a => self.a.run(), &self)",
        "m!(%a, self = 1)",
        "m!(%self.a)",
    ];
    assert_eq!(find_mismatches("__self", build_input, &moving, &non_matching), [""; 0]);
}

#[test]
fn unparsable_body_is_emitted_unchanged_with_a_compile_time_guard() {
    let output =
        transform(quote!(), quote!(fn f() -> R { text.; }), SpanScope::PerCall).to_string();
    assert!(
        output.ends_with("text . ; }")
            && output.contains("cannot parse this function body")
            && !output.contains("loop"),
        "{output}"
    );
}
