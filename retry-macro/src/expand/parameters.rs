//! The parameters of the retry clone's closures.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::Type;

use crate::check::{Capture, CaptureMode};
use crate::parse::{MutRefKind, Variable};
use crate::syntax::tokens::{contains_ident, quote_hygienic};

/// The variables that a cloned closure takes as parameters, since a closure that captures by `&mut` is not `Clone`. A
/// reused variable is passed by value and returned.
#[derive(Default)]
pub struct ClosureParameters {
    pub captures: Vec<Capture>,
    /// The `TypeWitness` declarations, which precede the closure.
    pub witnesses: TokenStream,
    pub declarations: TokenStream,
    /// Statements at the start of the closure.
    pub prologue: TokenStream,
}

impl ClosureParameters {
    pub fn new(captures: Vec<Capture>, closure_name: &str, private: &TokenStream) -> Self {
        let mut parameters = Self::default();
        for (index, capture) in captures.iter().enumerate() {
            let (variable, name) = (&capture.variable, capture.variable.inner_name());
            let reborrow = capture.as_reborrow();
            let is_mutable = reborrow.is_none() || variable.mutability.is_some();
            let mutability = is_mutable.then(|| quote!(mut));
            let ty = reborrow.and(variable.expand_reborrow_type()).into_iter();
            let attributes = variable.expand_redeclaration_attributes();
            parameters.declarations.extend(quote!(#attributes #mutability #name #(: #ty)*,));
            if !reborrow.is_some_and(|(_, referent)| is_nameable(referent)) {
                let witness =
                    format_ident!("__{closure_name}_witness{index}", span = Span::mixed_site());
                parameters.add_witness(capture, &witness, private);
            }
            if is_mutable {
                parameters.prologue.extend(variable.force_mut_capture(&name));
            }
        }
        Self { captures, ..parameters }
    }

    /// Infers a parameter's type by unifying it with that of the variable outside the closure.
    fn add_witness(&mut self, capture: &Capture, witness: &Ident, private: &TokenStream) {
        let borrow_referent = |name: &Ident| match capture.as_reborrow() {
            Some((MutRefKind::Optional, _)) => quote!(#name.as_deref()),
            Some(_) => quote!(::core::option::Option::Some(&*#name)),
            None => quote!(::core::option::Option::Some(&#name)),
        };
        let variable @ Variable { name, attributes, .. } = &capture.variable;
        let (argument, parameter) =
            (borrow_referent(name), borrow_referent(&variable.inner_name()));
        self.witnesses
            .extend(quote!(#(#attributes)* let #witness = #private::TypeWitness::new(#argument);));
        self.prologue.extend(quote!(#(#attributes)* #witness.unify(#parameter);));
    }

    pub fn has_self(&self) -> bool {
        self.captures.iter().any(|capture| capture.variable.name == "self")
    }

    pub fn has_reused(&self) -> bool {
        self.captures.iter().any(|capture| capture.mode == CaptureMode::Reused)
    }

    pub fn expand_arguments(&self) -> TokenStream {
        let expand_argument = |capture: &Capture| {
            let (cfgs, value) = (capture.variable.cfgs(), capture.expand_value());
            quote!(#(#cfgs)* #value,)
        };
        self.captures.iter().map(expand_argument).collect()
    }

    /// Generates the closure's return value: `value`, in a tuple with any reused variables.
    pub fn pack_result(&self, value: TokenStream) -> TokenStream {
        let returned = self.expand_returned_list(Variable::inner_name);
        if self.has_reused() { quote!((#value, #returned)) } else { value }
    }

    /// Generates an expression that assigns the reused variables from the result of `call`, and evaluates to the
    /// remaining value.
    pub fn unpack_result(&self, call: TokenStream) -> TokenStream {
        if !self.has_reused() {
            return call;
        }
        let returned = self.expand_returned_list(|variable| variable.name.clone());
        // The borrows suppress `unused_assignments` for the last assignment.
        let mut_uses =
            self.iter_reused().map(|variable| variable.force_mut_capture(&variable.name));
        quote_hygienic!({ let __value; (__value, #returned) = #call; #(#mut_uses)* __value })
    }

    fn iter_reused(&self) -> impl Iterator<Item = &Variable> {
        self.captures
            .iter()
            .filter(|capture| capture.mode == CaptureMode::Reused)
            .map(|capture| &capture.variable)
    }

    fn expand_returned_list(&self, get_name: fn(&Variable) -> Ident) -> TokenStream {
        let expand_element = |variable: &Variable| {
            let (cfgs, name) = (variable.cfgs(), get_name(variable));
            quote!(#(#cfgs)* #name,)
        };
        self.iter_reused().map(expand_element).collect()
    }
}

fn is_nameable(ty: &Type) -> bool {
    !matches!(ty, Type::Infer(_)) && !contains_ident(&ty.to_token_stream(), "impl")
}
