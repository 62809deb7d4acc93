//! A heuristic for which argument is not `Clone`. The compiler reports only that the closure is not, so the heuristic
//! chooses the location of that error and affects nothing else.

use proc_macro2::Span;
use syn::Type;

use crate::check::{Capture, CaptureMode};
use crate::syntax::tokens::mixed_site_at;
use crate::syntax::types::{find_type_argument, get_last_segment, is_copy};
use crate::syntax::uses::{Use, Uses};

/// Returns the spans of the first and the last variable that is likely to be consumed and not `Clone`.
pub fn locate_non_clone(captures: &[Capture], uses: &Uses) -> (Span, Span) {
    let may_be_moved =
        |capture: &Capture| uses.iter_for(&capture.variable.name).any(Use::may_move_whole);
    let (moved_captures, other_captures): (Vec<_>, Vec<_>) = captures
        .iter()
        .filter(|capture| matches!(capture.mode, CaptureMode::Owned | CaptureMode::Cloned))
        .filter(|capture| !capture.variable.ty.as_ref().is_some_and(is_known_clone))
        .partition(|capture| capture.mode == CaptureMode::Cloned || may_be_moved(capture));
    let candidates = if moved_captures.is_empty() { other_captures } else { moved_captures };
    let get_span = |candidate: Option<&&Capture>| {
        candidate.map_or(Span::mixed_site(), |capture| mixed_site_at(capture.variable.name.span()))
    };
    (get_span(candidates.first()), get_span(candidates.last()))
}

/// Whether `ty` names a standard type that is `Clone`.
fn is_known_clone(ty: &Type) -> bool {
    is_copy(ty)
        || get_last_segment(ty).is_some_and(|segment| match segment.ident.to_string().as_str() {
            "Vec" | "Option" | "Box" => find_type_argument(segment).is_some_and(is_known_clone),
            name => ["String", "PathBuf", "Arc", "Rc", "Duration"].contains(&name),
        })
}
