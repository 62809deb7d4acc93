//! The variables in scope in the retried block, and their declarations.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, Expr, FnArg, Local, Pat, ReceiverKind, Signature, Token, Type, parse_quote};

use crate::syntax::types::{find_type_argument, get_last_segment, get_mut_referent, ungroup_type};

#[derive(Clone)]
pub struct Variable {
    pub name: Ident,
    pub mutability: Option<Token![mut]>,
    /// The `#[cfg]` and `#[allow]` attributes, which are repeated on each generated statement that uses the variable.
    pub attributes: Vec<Attribute>,
    /// `None` unless the type is annotated or follows from an annotation.
    pub ty: Option<Type>,
    /// `false` if a `let` in the preamble declares the variable.
    pub is_argument: bool,
}

/// The types that hold a reborrowable reference: `&mut T`, `Pin<&mut T>` and `Option<&mut T>`.
#[derive(Clone, Copy, PartialEq)]
pub enum MutRefKind {
    Plain,
    Pinned,
    Optional,
}

impl Variable {
    /// The name in the user's source, before `async_trait` renamed `self`.
    pub fn source_name(&self) -> String {
        if self.name == "__self" { "self".to_owned() } else { self.name.unraw().to_string() }
    }

    /// Returns the kind of `&mut` that the variable holds, and its referent type.
    pub fn as_mut_ref(&self) -> Option<(MutRefKind, &Type)> {
        let ty = self.ty.as_ref()?;
        if let Some(referent) = get_mut_referent(ty) {
            return Some((MutRefKind::Plain, referent));
        }
        let wrapper_type = get_last_segment(ty)?;
        let ref_kind = match wrapper_type.ident.to_string().as_str() {
            "Pin" => MutRefKind::Pinned,
            "Option" => MutRefKind::Optional,
            _ => return None,
        };
        Some((ref_kind, get_mut_referent(find_type_argument(wrapper_type)?)?))
    }

    pub fn cfgs(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"))
    }

    pub fn is_owned(&self) -> bool {
        let is_reference = matches!(self.ty.as_ref().map(ungroup_type), Some(Type::Reference(_)));
        !is_reference && self.as_mut_ref().is_none()
    }
}

/// Returns the arguments and the variables of `preamble`, without those that are shadowed.
pub fn collect_variables(signature: &Signature, preamble: &[Local]) -> Vec<Variable> {
    let mut variables = Vec::new();
    for input in &signature.inputs {
        match input {
            FnArg::Typed(argument) => {
                collect_bindings(
                    &argument.pat,
                    Some(&argument.ty),
                    &argument.attrs,
                    &mut variables,
                );
            }
            FnArg::Receiver(receiver) => variables.push(Variable {
                name: receiver.self_token.into(),
                mutability: receiver.mutability,
                attributes: Vec::new(),
                is_argument: true,
                ty: Some(match &receiver.kind {
                    ReceiverKind::Reference(_, _, mutability) => parse_quote!(&#mutability Self),
                    ReceiverKind::Typed(_, ty) => (**ty).clone(),
                    _ => parse_quote!(Self),
                }),
            }),
        }
    }
    for local in preamble {
        let ty = local.init.as_ref().and_then(|init| infer_type(&init.expr, &variables));
        let mut declared = Vec::new();
        collect_bindings(&local.pat, ty.as_ref(), &local.attrs, &mut declared);
        let is_shadowed = |previous: &Variable| {
            declared.iter().any(|variable| {
                variable.name == previous.name && format_cfgs(variable) == format_cfgs(previous)
            })
        };
        variables.retain(|previous| !is_shadowed(previous));
        variables.extend(
            declared.into_iter().map(|variable| Variable { is_argument: false, ..variable }),
        );
    }
    variables
}

fn format_cfgs(variable: &Variable) -> Vec<String> {
    variable.cfgs().map(|attribute| attribute.to_token_stream().to_string()).collect()
}

fn infer_type(expr: &Expr, variables: &[Variable]) -> Option<Type> {
    match expr {
        Expr::Reference(reference) => {
            let mutability = reference.mutability;
            let referent = infer_type(&reference.expr, variables).unwrap_or(parse_quote!(_));
            Some(parse_quote!(&#mutability #referent))
        }
        Expr::Path(path) => {
            variables.iter().find(|variable| path.path.is_ident(&variable.name))?.ty.clone()
        }
        // `async_trait` destructures an argument through a block.
        Expr::Block(block) => match block.block.stmts.last()? {
            syn::Stmt::Expr(value, None) => infer_type(value, variables),
            _ => None,
        },
        _ => None,
    }
}

/// Appends the variables that `pattern` binds when it matches a value of type `ty`.
fn collect_bindings(
    pattern: &Pat,
    ty: Option<&Type>,
    attributes: &[Attribute],
    variables: &mut Vec<Variable>,
) {
    let mut collect_from =
        |subpattern, ty: Option<&Type>| collect_bindings(subpattern, ty, attributes, variables);
    // Destructuring a `&mut` binds each subpattern by `&mut`.
    let subpattern_type: Option<Type> =
        ty.and_then(get_mut_referent).is_some().then(|| parse_quote!(&mut _));
    let subpatterns: Vec<&Pat> = match (pattern, ty.map(ungroup_type)) {
        (Pat::Ident(binding), _) => {
            let (mutability, ty) = match (binding.by_ref, binding.mutability) {
                (Some(_), mutability) => (None, Some(parse_quote!(&#mutability _))),
                (None, mutability) => (mutability, ty.cloned()),
            };
            let is_propagated = |attribute: &&Attribute| {
                attribute.path().is_ident("cfg") || attribute.path().is_ident("allow")
            };
            return variables.push(Variable {
                name: binding.ident.clone(),
                mutability,
                attributes: attributes.iter().filter(is_propagated).cloned().collect(),
                ty,
                is_argument: true,
            });
        }
        (Pat::Type(typed), _) => return collect_from(&typed.pat, Some(&typed.ty)),
        (Pat::Paren(paren), _) => return collect_from(&paren.pat, ty),
        (Pat::Reference(reference), _) => return collect_from(&reference.pat, None),
        (Pat::Tuple(tuple), Some(Type::Tuple(types))) if tuple.elems.len() == types.elems.len() => {
            for (subpattern, ty) in tuple.elems.iter().zip(&types.elems) {
                collect_from(subpattern, Some(ty));
            }
            return;
        }
        (Pat::Tuple(tuple), _) => tuple.elems.iter().collect(),
        (Pat::TupleStruct(tuple), _) => tuple.elems.iter().collect(),
        (Pat::Slice(slice), _) => slice.elems.iter().collect(),
        (Pat::Struct(fields), _) => fields.fields.iter().map(|field| &*field.pat).collect(),
        _ => Vec::new(),
    };
    for subpattern in subpatterns {
        // A `mut` binding resets the binding mode to by-value.
        let is_by_value = matches!(subpattern, Pat::Ident(binding) if binding.mutability.is_some());
        collect_from(subpattern, if is_by_value { None } else { subpattern_type.as_ref() });
    }
}
