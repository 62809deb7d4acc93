//! Unit tests, in one module for each stage.

mod check;
mod expand;
mod parse;
mod syntax;

use crate::parse::SpanScope;
use crate::transform;

/// Returns the cases that violate the expectation: those of `matching` whose expansion lacks `fragment`, and those of
/// `non_matching` whose expansion contains it. `build_input` returns a case's options and function.
fn find_mismatches<'a>(
    fragment: &str,
    build_input: fn(&str) -> [String; 2],
    matching: &[&'a str],
    non_matching: &[&'a str],
) -> Vec<&'a str> {
    let has_fragment = |case: &str| {
        let [options, function] = build_input(case).map(|source| source.parse().unwrap());
        transform(options, function, SpanScope::PerCall).to_string().contains(fragment)
    };
    let false_negatives = matching.iter().filter(|case| !has_fragment(case));
    false_negatives.chain(non_matching.iter().filter(|case| has_fragment(case))).copied().collect()
}
