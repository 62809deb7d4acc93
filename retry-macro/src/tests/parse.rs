//! Tests of the first stage: the options, the block to retry and its variables.

use quote::quote;

use super::find_mismatches;
use crate::parse::options::{OPTIONS, OptionKind};
use crate::parse::{BodyKind, SpanScope, parse};
use crate::syntax::errors::Errors;

#[test]
fn parse_finds_the_retried_block_and_the_variables_in_scope() {
    let function = quote! {
        fn get(&self, (key, _): (u8, u8)) -> BoxFuture<'_, Option<u8>> {
            let client = self.client.clone();
            async move { client.get(key).await }.boxed()
        }
    };
    let input =
        parse(quote!(), &function, SpanScope::PerCall, &mut Errors::default()).ok().unwrap();
    assert!(input.target.body_kind == BodyKind::ReturnsFuture && input.is_async());
    assert_eq!(input.target.block.stream().to_string(), quote!(client.get(key).await).to_string());
    assert!(
        input.variables.iter().map(|variable| variable.source_name()).eq(["self", "key", "client"])
    );
}

#[test]
fn unitless_backoff_of_100_or_more_is_rejected() {
    let build_input =
        |value: &str| [format!("backoff = {value}"), "fn f() -> Option<()> { None }".into()];
    let non_matching = ["99", "\"500ms\"", "\"500s\"", "LONG", "1, max_delay = 500"];
    assert_eq!(
        find_mismatches(
            "needs a unit",
            build_input,
            &["100", "250.5", "500_u64", "\" 500 \""],
            &non_matching
        ),
        [""; 0]
    );
}

#[test]
fn documentation_lists_every_option_once() {
    let rows = include_str!("../attribute.md").lines().filter_map(|line| line.strip_prefix("| `"));
    let mut documented: Vec<_> = rows.filter_map(|row| row.split(['`', '(', ' ']).next()).collect();
    let mut declared = OPTIONS.map(|(name, _)| name);
    documented.sort_unstable();
    declared.sort_unstable();
    assert_eq!(documented, declared);
}

#[test]
fn every_policy_field_has_an_option() {
    let policy = format!("{:#?}", retry_with_backoff::Policy::new());
    let fields =
        policy.lines().filter_map(|line| Some(line.strip_prefix("    ")?.split_once(':')?.0));
    let policy_options =
        OPTIONS.into_iter().filter(|(_, kind)| matches!(kind, OptionKind::PolicyField(_)));
    assert_eq!(
        fields.collect::<Vec<_>>(),
        policy_options.map(|(name, _)| name).collect::<Vec<_>>()
    );
}
