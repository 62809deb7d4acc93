//! Detects by name the streams that the core cannot detect by type, because it does not depend on their crates.
//!
//! That includes Tokio's, which the core detects only with the `tokio` feature. Any crate in a build can enable that
//! feature, so they must also be rejected without it. Otherwise one crate's features would break another's build.

use syn::visit_mut::{self, VisitMut};
use syn::{Generics, PathArguments, Type, TypeParamBound, WherePredicate};

use crate::parse::Variable;

const STREAM_TRAITS: &[&str] = &["Stream", "StreamExt", "TryStream"];
const READ_TRAITS: &[&str] = &["AsyncRead", "AsyncBufRead", "AsyncReadExt", "AsyncBufReadExt"];
const WRITE_TRAITS: &[&str] = &["AsyncWrite", "AsyncWriteExt"];
/// A type that both reads and writes is a connection and not a stream, unless it also has one of these traits.
const SEEK_TRAITS: &[&str] = &["AsyncSeek", "AsyncSeekExt"];
const STREAM_TYPES: &[&str] = &[
    "BoxStream",
    "BufReader",
    "BufWriter",
    "ChildStderr",
    "ChildStdin",
    "ChildStdout",
    "File",
    "OwnedReadHalf",
    "OwnedWriteHalf",
    "ReadHalf",
    "Receiver",
    "Stderr",
    "Stdin",
    "Stdout",
    "UnboundedReceiver",
    "WriteHalf",
];
/// These names are common, so they match only when qualified with their module.
const QUALIFIED_STREAM_TYPES: &[(&str, &str)] = &[
    ("io", "Chain"),
    ("io", "Empty"),
    ("io", "Repeat"),
    ("io", "Sink"),
    ("io", "Take"),
    ("pipe", "Sender"),
];
/// The type arguments of these types are inspected too.
const WRAPPER_TYPES: &[&str] = &["Box", "Pin", "Option"];

/// Whether the variable is a `&mut` to one of Tokio's stream types, or to a type bounded by an async stream trait.
pub fn is_async_stream(variable: &Variable, generics: &Generics) -> bool {
    let Some((_, target)) = variable.as_mut_ref() else { return false };
    let mut detector =
        StreamDetector { generics, bound_traits: Vec::new(), has_stream_type: false };
    detector.visit_type_mut(&mut target.clone());
    let has_trait = |trait_names: &[&str]| {
        detector.bound_traits.iter().any(|name| trait_names.contains(&name.as_str()))
    };
    detector.has_stream_type
        || has_trait(STREAM_TRAITS)
        || has_trait(READ_TRAITS) != has_trait(WRITE_TRAITS)
        || has_trait(SEEK_TRAITS)
}

struct StreamDetector<'a> {
    generics: &'a Generics,
    bound_traits: Vec<String>,
    has_stream_type: bool,
}

impl VisitMut for StreamDetector<'_> {
    fn visit_type_param_bound_mut(&mut self, bound: &mut TypeParamBound) {
        if let TypeParamBound::Trait(bound) = bound {
            self.bound_traits.extend(bound.path.segments.last().map(|last| last.ident.to_string()));
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        let path = match ty {
            Type::Path(ty) => &mut ty.path,
            Type::FnPtr(_) => return,
            _ => return visit_mut::visit_type_mut(self, ty),
        };
        if let Some(parameter) =
            self.generics.type_params().find(|parameter| path.is_ident(&parameter.ident))
        {
            let predicates =
                self.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
            let where_bounds = predicates.filter_map(|predicate| match predicate {
                WherePredicate::Type(syn::PredicateType {
                    bounded_ty: Type::Path(ty),
                    bounds,
                    ..
                }) => ty.path.is_ident(&parameter.ident).then_some(bounds),
                _ => None,
            });
            let bounds = where_bounds.flatten().chain(&parameter.bounds);
            for bound in bounds {
                self.visit_type_param_bound_mut(&mut bound.clone());
            }
            return;
        }
        // A `watch::Receiver` holds only the latest value, so it has no position.
        let is_watch = path.segments.iter().any(|segment| segment.ident == "watch");
        let module = path.segments.iter().nth_back(1).map(|segment| segment.ident.to_string());
        let Some(last) = path.segments.last_mut() else { return };
        let (module, name) = (module.as_deref().unwrap_or_default(), &*last.ident.to_string());
        self.has_stream_type |= STREAM_TYPES.contains(&name) && !is_watch
            || QUALIFIED_STREAM_TYPES.contains(&(module, name));
        if let PathArguments::AngleBracketed(arguments) = &mut last.arguments
            && WRAPPER_TYPES.contains(&name)
        {
            self.visit_angle_bracketed_generic_arguments_mut(arguments);
        }
    }
}
