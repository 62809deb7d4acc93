//! Preserves the drop order of the captures. A closure or an async block drops them in the order of their first use, so
//! a use of each at its start determines that order.

use proc_macro2::TokenStream;
use quote::quote;

use crate::check::{Capture, CaptureMode};
use crate::parse::ParsedInput;
use crate::syntax::tokens::contains_ident;
use crate::syntax::uses::{Use, UseKind};

/// Generates a use of each of `captures`, in the order in which they would be dropped without the attribute.
pub fn preserve<'a>(
    input: &ParsedInput,
    captures: impl Iterator<Item = &'a Capture>,
) -> TokenStream {
    let captures: Vec<_> = captures.filter(|capture| capture.mode != CaptureMode::Shared).collect();
    if captures.len() < 2 {
        return TokenStream::new();
    }
    let build_use = |Capture { variable, .. }: &Capture| {
        let (name, attributes, uses) =
            (&variable.name, &variable.attributes, &input.user_code_uses);
        let (use_index, first_use) =
            uses.iter_indexed(name).find(|(_, usage)| usage.kind != UseKind::NamedArgument)?;
        // The use must capture no more than the block does. A field under `#[cfg]` may not exist.
        let fields = (!uses.iter_for(name).any(Use::is_whole)).then_some(&first_use.fields);
        let is_capturable =
            fields.is_none() || !contains_ident(&input.target.block.stream(), "cfg");
        is_capturable
            .then(|| (use_index, quote!(#(#attributes)* let _ = &raw const #name #fields;)))
    };
    let mut uses: Vec<_> = captures.into_iter().rev().filter_map(build_use).collect();
    if input.target.is_in_move {
        uses.sort_by_key(|(use_index, _)| *use_index);
    }
    uses.into_iter().map(|(_, statement)| statement).collect()
}
