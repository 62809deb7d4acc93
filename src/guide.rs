//! The manual: recipes, limits and benchmarks, one topic per page.
//!
//! Start with the [attribute](macro@crate::retry_with_backoff), whose page lists every option.

/// Declares a module for each page in `docs/`. `links.md` is included first, so its intra-doc links
/// override the page's file links. A page's doctests run only if the cfg `$tested` holds.
macro_rules! pages {
    ($($page:ident $(if $tested:meta)?: $summary:literal,)*) => {$(
        $(#[cfg(any(not(doctest), $tested))])?
        #[doc = concat!($summary, "\n\n")]
        #[doc = include_str!("links.md")]
        #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
        #[cfg_attr(docsrs, doc(auto_cfg = false))]
        pub mod $page {}
    )*};
}

pages! {
    choosing: "Which option to use, and which API supports it.",
    options: "When options are evaluated, and defaults on an `impl` block.",
    hooks: "Hook order, error context, token refresh and custom delays.",
    functions: "The functions that the attribute supports, and its limitations.",
    closures: "Retrying closures and manual loops, without the attribute.",
    middleware if all(feature = "reqwest-middleware", feature = "tower"): "The reqwest middleware, per-host state and the tower layer.",
    timeouts: "Deadlines, timeouts and their error types.",
    budgets: "Retry budgets and `total_retries`.",
    circuit_breaker: "Failing fast during an outage.",
    scopes: "Overriding the options of nested calls.",
    cancellation: "Cancellation and graceful shutdown.",
    quotas: "Limits on calls and on cost, such as tokens per minute.",
    throttle_recipes if feature = "reqwest": "Concurrency limits, pausing for Retry-After and quota headers, and per-key throttles.",
    throttle_benchmarks: "Measurements of the rate limiter.",
    job_benchmarks: "A crawler, an LLM batch and a service, beside other libraries.",
    http if feature = "reqwest": "Retrying HTTP requests with reqwest.",
    retry_after if feature = "reqwest": "How Retry-After hints affect delays.",
    idempotency if feature = "reqwest": "Which requests are safe to retry.",
    downloads if feature = "reqwest": "Resuming a download with range requests.",
    // `checks/recipes` tests these two pages against the real drivers.
    clients if any(): "Recipes for ureq, the AWS SDK and tonic.",
    databases if any(): "Recipes for tokio-postgres, sqlx and rusqlite.",
    workers: "Reconnecting workers, resumable streams and partial batch writes.",
    testing: "Testing on a virtual clock.",
    configuration if feature = "serde": "Policies in TOML, JSON, YAML and environment variables.",
    telemetry: "Logs and metrics.",
    platforms: "Features, executors, `no_std` and WebAssembly.",
    migrating: "Migrating from backon, `backoff` or tenacity.",
    comparison: "Comparison with other retry libraries.",
    performance: "Call overhead, binary size and build time.",
    architecture: "The library's internal design.",
}

// Rustdoc does not copy image files, so the charts are inlined. The HTML comment opened after them
// hides the page's own image links, and the page closes it.
/// Jitter strategies, and their effect on contention.
///
#[doc = include_str!("links.md")]
/// <style>.charts svg { max-width: 100%; height: auto }</style>
///
/// <div class="charts">
#[doc = include_str!("../docs/waits.svg")]
#[doc = include_str!("../docs/contention.svg")]
/// </div>
///
/// <!--
#[doc = include_str!("../docs/jitter.md")]
pub mod jitter {}

/// Client-side rate limiting with `Throttle`.
///
#[doc = include_str!("links.md")]
/// <style>.charts svg { max-width: 100%; height: auto }</style>
///
/// <div class="charts">
#[doc = include_str!("../docs/throttle.svg")]
/// </div>
///
/// <!--
#[doc = include_str!("../docs/throttle.md")]
pub mod throttle {}
