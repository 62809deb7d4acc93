//! Tests which programs compile, and the diagnostics of the others. `TRYBUILD=overwrite` rewrites the snapshots.
#![cfg(feature = "std")]

#[test]
fn compiler_output_matches_snapshots() {
    let cases = trybuild::TestCases::new();
    cases.pass("tests/ui/pass/*.rs");
    cases.compile_fail("tests/ui/fail/*.rs");
    cases.compile_fail("tests/ui/rustc/*.rs");
    #[cfg(feature = "cancel")]
    cases.compile_fail("tests/ui/rustc/cancel/*.rs");
    #[cfg(feature = "tokio")]
    cases.compile_fail("tests/ui/rustc/tokio/*.rs");
    #[cfg(feature = "tower")]
    cases.compile_fail("tests/ui/rustc/tower/*.rs");
}
