//! Property test on generated call trees: the attempts and delays of a call are independent of
//! its siblings, unless they share a limit.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use retry_with_backoff::{Policy, Scope, testing};

use crate::api_matrix::*;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
struct Limits {
    retries: Option<u32>,
    deadline: Option<Duration>,
    total_retries: Option<u32>,
    reset_after: Option<Duration>,
}

impl Limits {
    fn apply_to(self, mut policy: Policy) -> Policy {
        if let Some(retries) = self.retries {
            policy = policy.retries(retries);
        }
        if let Some(deadline) = self.deadline {
            policy = policy.deadline(deadline);
        }
        if let Some(total_retries) = self.total_retries {
            policy = policy.total_retries(total_retries);
        }
        if let Some(reset_after) = self.reset_after {
            policy = policy.reset_after(reset_after);
        }
        policy
    }

    fn to_shared_scope(self) -> Scope {
        let mut scope = Scope::new();
        if let Some(deadline) = self.deadline {
            scope = scope.deadline(deadline);
        }
        if let Some(total_retries) = self.total_retries {
            scope = scope.total_retries(total_retries);
        }
        scope
    }
}

#[derive(Clone, Debug)]
enum NodeKind {
    /// A call that fails `failure_count` times and runs `hook_call` in `on_retry`.
    Call { api: Api, failure_count: usize, latency: Duration, hook_call: Option<Box<Node>> },
    /// `Scope::policy`, whose limits apply to each call separately.
    PolicyScope,
    /// A scope whose limits are shared by all of its calls.
    SharedScope,
}

#[derive(Clone, Debug)]
struct Node {
    id: u32,
    kind: NodeKind,
    limits: Limits,
    /// These run concurrently.
    children: Vec<Node>,
}

prop_compose! {
    fn arb_limits()(
        retries in option::weighted(0.3, 0..4_u32),
        deadline in option::weighted(0.2, (1..20_u64).prop_map(secs)),
        total_retries in option::weighted(0.2, 0..4_u32),
        reset_after in option::weighted(0.2, (1..4_u64).prop_map(secs)),
    ) -> Limits {
        Limits { retries, deadline, total_retries, reset_after }
    }
}

fn arb_call(apis: Vec<Api>) -> BoxedStrategy<NodeKind> {
    // `prop_flat_map` defers the recursion until a value is generated.
    let hook_call = Just(apis.clone()).prop_flat_map(|apis| arb_tree(0, apis).prop_map(Box::new));
    (select(apis), 0..4_usize, (0..3_u64).prop_map(secs), option::weighted(0.15, hook_call))
        .prop_map(|(api, failure_count, latency, hook_call)| NodeKind::Call {
            api,
            failure_count,
            latency,
            hook_call,
        })
        .boxed()
}

fn arb_tree(depth: u32, apis: Vec<Api>) -> BoxedStrategy<Node> {
    let call = arb_call(apis.clone());
    let (kind, children) = if depth == 0 {
        (call, Just(Vec::new()).boxed())
    } else {
        let scope = select(&[NodeKind::PolicyScope, NodeKind::SharedScope]);
        (prop_oneof![2 => scope, 3 => call].boxed(), vec(arb_tree(depth - 1, apis), 1..4).boxed())
    };
    // Shrinking would make the IDs collide.
    (any::<u32>().no_shrink(), kind, arb_limits(), children)
        .prop_map(|(id, kind, limits, children)| Node { id, kind, limits, children })
        .boxed()
}

/// Maps a node's ID to the start time of each attempt in the first run of its call.
type AttemptTimes = HashMap<u32, Vec<Duration>>;

type SharedLog = Arc<Mutex<AttemptTimes>>;

fn run_concurrently(nodes: &[Node], log: &SharedLog) -> BoxFuture<'static, Option<()>> {
    join_all(nodes.iter().map(|node| run_node(node, log))).map(|_| Some(())).boxed()
}

fn run_node(node: &Node, log: &SharedLog) -> BoxFuture<'static, Option<()>> {
    let (Node { id, kind, limits, children }, log) = (node.clone(), Arc::clone(log));
    let (api, failure_count, latency, hook_call) = match kind {
        NodeKind::Call { api, failure_count, latency, hook_call } => {
            (api, failure_count, latency, hook_call)
        }
        NodeKind::PolicyScope => {
            let scope = Scope::new().policy(move |policy| limits.apply_to(policy));
            return scope.run_async(run_concurrently(&children, &log)).boxed();
        }
        NodeKind::SharedScope => {
            return limits.to_shared_scope().run_async(run_concurrently(&children, &log)).boxed();
        }
    };
    async move {
        let (clock, start_times) = (NO_JITTER.start(), Arc::new(Mutex::new(Vec::new())));
        let attempt = {
            let (start_times, log) = (Arc::clone(&start_times), Arc::clone(&log));
            create_async_operation(move || {
                start_times.lock().unwrap().push(clock.elapsed());
                let is_success = start_times.lock().unwrap().len() > failure_count;
                run_concurrently(&children, &log).then(move |_| async move {
                    yield_once().await;
                    testing::advance(latency);
                    is_success.then_some(())
                })
            })
        };
        let hook = {
            let (hook_call, log) = (hook_call.map(|node| *node), Arc::clone(&log));
            create_async_operation(move || run_concurrently(hook_call.as_slice(), &log))
        };
        let outcome = api.call_with_hook(limits.apply_to(NO_JITTER), &attempt, &hook).await;
        log.lock().unwrap().entry(id).or_insert(start_times.lock().unwrap().clone());
        outcome
    }
    .boxed()
}

/// For each call that shares no limit with a sibling, returns its ID and a copy of the tree
/// without the siblings at any level. A deadline is shared only if a sibling can block the thread.
fn prune_siblings(node: &Node, allows_blocking: bool, has_scoped_limit: bool) -> Vec<(u32, Node)> {
    let has_shared_limit =
        node.limits.total_retries.is_some() || allows_blocking && node.limits.deadline.is_some();
    let mut pruned_trees = Vec::new();
    let children_are_independent = match node.kind {
        NodeKind::Call { .. } => {
            pruned_trees.push((node.id, node.clone()));
            !has_shared_limit && !has_scoped_limit
        }
        NodeKind::PolicyScope => true,
        NodeKind::SharedScope => !has_shared_limit,
    };
    if children_are_independent {
        for child in &node.children {
            for (id, subtree) in
                prune_siblings(child, allows_blocking, has_scoped_limit || has_shared_limit)
            {
                pruned_trees.push((id, Node { children: vec![subtree], ..node.clone() }));
            }
        }
    }
    pruned_trees
}

/// Returns the attempt times and the total number of retries.
fn run_tree(tree: &Node) -> (AttemptTimes, usize) {
    let log = SharedLog::default();
    let (_, delays) = poll_to_completion(testing::record_async(run_node(tree, &log)));
    (log.lock().unwrap().clone(), delays.len())
}

#[test]
fn call_is_independent_of_siblings() {
    let nontrivial_cases = Cell::new(0);
    for allows_blocking in [false, true] {
        let apis: Vec<_> =
            ALL_APIS.iter().copied().filter(|api| allows_blocking || !api.is_blocking()).collect();
        let trees = prop_oneof![3 => arb_tree(2, apis.clone()), 1 => arb_tree(3, apis)];
        check_property(200, trees, |tree| {
            let (times, retry_count) = run_tree(&tree);
            for (id, pruned_tree) in prune_siblings(&tree, allows_blocking, false) {
                let (pruned_times, pruned_retry_count) = run_tree(&pruned_tree);
                assert_eq!(times[&id], pruned_times[&id], "call {id}");
                // Count the cases in which both the call and a sibling retried.
                if times[&id].len() > 1 && pruned_retry_count < retry_count {
                    nontrivial_cases.update(|count| count + 1);
                }
            }
            if let Some(total_retries) = tree.limits.total_retries
                && !matches!(tree.kind, NodeKind::PolicyScope)
            {
                assert!(retry_count <= total_retries as usize);
            }
        });
    }
    assert!(nontrivial_cases.get() > 500, "{nontrivial_cases:?}");
}
