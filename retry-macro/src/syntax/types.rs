//! Classifies types by their syntax. A macro cannot resolve names, so aliases are opaque here.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericArgument, PathArguments, PathSegment, Type, TypeParamBound};

use super::tokens::replace_contents;

/// Strips parentheses, and the invisible group around a `$ty` fragment.
pub fn ungroup_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungroup_type(&group.elem),
        Type::Paren(paren) => ungroup_type(&paren.elem),
        _ => ty,
    }
}

pub fn get_last_segment(ty: &Type) -> Option<&PathSegment> {
    let Type::Path(path) = ungroup_type(ty) else { return None };
    path.path.segments.last()
}

fn iter_generic_arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(arguments) => Some(&arguments.args),
        _ => None,
    };
    arguments.into_iter().flatten()
}

pub fn find_type_argument(segment: &PathSegment) -> Option<&Type> {
    iter_generic_arguments(segment).find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

/// Returns the `T` of `&mut T`.
pub fn get_mut_referent(ty: &Type) -> Option<&Type> {
    match ungroup_type(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => Some(&reference.elem),
        _ => None,
    }
}

/// Returns the `T` of `impl Future<Output = T>`, `Pin<Box<dyn Future<Output = T>>>` or `BoxFuture<T>`.
pub fn find_future_output(ty: &Type) -> Option<&Type> {
    let bounds = match ungroup_type(ty) {
        Type::ImplTrait(impl_trait) => &impl_trait.bounds,
        Type::TraitObject(object) => &object.bounds,
        _ => {
            let segment = get_last_segment(ty)?;
            return match segment.ident.to_string().as_str() {
                "BoxFuture" | "LocalBoxFuture" => find_type_argument(segment),
                "Pin" | "Box" => find_future_output(find_type_argument(segment)?),
                _ => None,
            };
        }
    };
    let future = bounds.iter().find_map(|bound| match bound {
        TypeParamBound::Trait(bound) => {
            bound.path.segments.last().filter(|segment| segment.ident == "Future")
        }
        _ => None,
    })?;
    iter_generic_arguments(future).find_map(|argument| match argument {
        GenericArgument::AssocType(output) => Some(&output.ty),
        _ => None,
    })
}

/// Whether `ty` is written as `impl Stream`, `Pin<Box<dyn Stream>>` or `BoxStream`.
pub fn is_stream(ty: &Type) -> bool {
    let is_stream_trait = |bound: &TypeParamBound| {
        matches!(bound, TypeParamBound::Trait(bound)
            if bound.path.segments.last().is_some_and(|last| last.ident == "Stream" || last.ident == "TryStream"))
    };
    match ungroup_type(ty) {
        Type::ImplTrait(impl_trait) => impl_trait.bounds.iter().any(is_stream_trait),
        Type::TraitObject(object) => object.bounds.iter().any(is_stream_trait),
        _ => get_last_segment(ty).is_some_and(|segment| match segment.ident.to_string().as_str() {
            "BoxStream" | "LocalBoxStream" => true,
            "Pin" | "Box" => find_type_argument(segment).is_some_and(is_stream),
            _ => false,
        }),
    }
}

/// Whether `ty` is a built-in `Copy` type. The name of a library type does not prove that it is `Copy`.
pub fn is_copy(ty: &Type) -> bool {
    const PRIMITIVES: &str =
        "bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64";
    match ungroup_type(ty) {
        Type::Reference(reference) => reference.mutability.is_none(),
        Type::Tuple(tuple) => tuple.elems.iter().all(is_copy),
        Type::Array(array) => is_copy(&array.elem),
        Type::Path(path) => PRIMITIVES.split(' ').any(|name| path.path.is_ident(name)),
        _ => false,
    }
}

/// Replaces each `impl Trait` in `ty` with `_`, since a closure signature cannot contain `impl Trait`.
pub fn infer_impl_trait(ty: &Type) -> TokenStream {
    fn replace_impl_trait(input: syn::parse::ParseStream) -> syn::Result<TokenStream> {
        let mut output = TokenStream::new();
        while !input.is_empty() {
            if input.peek(syn::Token![impl]) {
                input.parse::<Type>()?;
                output.extend(quote!(_));
                continue;
            }
            match input.parse()? {
                TokenTree::Group(group) => {
                    let contents = syn::parse::Parser::parse2(replace_impl_trait, group.stream())?;
                    replace_contents(&group, contents).to_tokens(&mut output);
                }
                token => output.extend([token]),
            }
        }
        Ok(output)
    }
    syn::parse::Parser::parse2(replace_impl_trait, ty.to_token_stream())
        .unwrap_or_else(|_| quote!(_))
}
