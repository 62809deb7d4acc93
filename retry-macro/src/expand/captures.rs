//! Generates the code that passes one variable to an attempt or a hook.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::Type;

use crate::check::Capture;
use crate::parse::{MutRefKind, Variable};
use crate::syntax::receiver;
use crate::syntax::tokens::quote_hygienic;
use crate::syntax::types::{infer_impl_trait, ungroup_type};

impl Variable {
    /// The name under which the variable is redeclared. It differs only for `self`.
    pub fn inner_name(&self) -> Ident {
        if self.name == "self" {
            receiver::new_self_alias(self.name.span())
        } else {
            self.name.clone()
        }
    }

    /// Generates the attributes for a redeclaration. The identifier has the user's span, so their shadowing lints would
    /// otherwise fire.
    pub fn expand_redeclaration_attributes(&self) -> TokenStream {
        let attributes = &self.attributes;
        quote! {
            #(#attributes)*
            #[allow(clippy::shadow_reuse, clippy::shadow_same, clippy::shadow_unrelated)]
        }
    }

    /// Generates a statement that counts as a use of `mut`, and makes a closure capture `name` by `&mut`.
    pub fn force_mut_capture(&self, name: &Ident) -> TokenStream {
        let attributes = &self.attributes;
        quote!(#(#attributes)* let _ = &mut #name;)
    }

    /// Generates a statement that makes a closure capture `name` by value, but does not consume it.
    pub fn force_move_capture(&self, name: &Ident, private: &TokenStream) -> TokenStream {
        let attributes = &self.attributes;
        quote!(#(#attributes)* if false { #private::force_move(#name); })
    }

    /// Generates a clone if the type is `Clone`, and otherwise a reference. This is autoref specialization:
    /// `CloneProbe` with `CloneFallback`.
    pub fn clone_or_borrow(&self, private: &TokenStream) -> TokenStream {
        let name = &self.name;
        quote!({ use #private::CloneFallback as _; #private::CloneProbe(&#name).clone_or_borrow() })
    }

    /// Shadows the variable with an immutable binding of [`clone_or_borrow`](Self::clone_or_borrow).
    pub fn declare_immutable_clone(&self, private: &TokenStream) -> TokenStream {
        let (attributes, name, value) = (
            self.expand_redeclaration_attributes(),
            self.inner_name(),
            self.clone_or_borrow(private),
        );
        quote!(#attributes let #name = #value;)
    }

    /// Generates the type of a reborrow, if the variable holds a `&mut`.
    pub fn expand_reborrow_type(&self) -> Option<TokenStream> {
        let (ref_kind, referent) = self.as_mut_ref()?;
        // `(impl A + B)` would become `(_)`, which triggers `unused_parens`.
        let referent = match ungroup_type(referent) {
            impl_trait @ Type::ImplTrait(_) => infer_impl_trait(impl_trait),
            _ => infer_impl_trait(referent),
        };
        Some(match ref_kind {
            MutRefKind::Plain => quote!(&mut #referent),
            MutRefKind::Pinned => quote!(::core::pin::Pin<&mut #referent>),
            MutRefKind::Optional => quote!(::core::option::Option<&mut #referent>),
        })
    }
}

impl Capture {
    /// Generates the expression that is passed: a reborrow, or the variable itself.
    pub fn expand_value(&self) -> TokenStream {
        let name = &self.variable.name;
        match self.as_reborrow() {
            None => quote!(#name),
            Some((MutRefKind::Plain, _)) => quote!(&mut *#name),
            Some((MutRefKind::Pinned, _)) => quote!(#name.as_mut()),
            // Unlike `as_deref_mut`, this can shorten the lifetime of a `dyn Trait`.
            Some((MutRefKind::Optional, _)) => quote_hygienic! {
                match &mut #name {
                    ::core::option::Option::Some(__reference) => ::core::option::Option::Some(&mut **__reference),
                    ::core::option::Option::None => ::core::option::Option::None,
                }
            },
        }
    }

    /// Generates a binding that is local to one attempt. With `keeps_mut_warning`, an unnecessary `mut` still triggers
    /// `unused_mut`.
    pub fn expand_rebinding(&self, keeps_mut_warning: bool) -> TokenStream {
        let variable = &self.variable;
        let (attributes, name, value) = (
            variable.expand_redeclaration_attributes(),
            variable.inner_name(),
            self.expand_value(),
        );
        let (mutability, ty) = (variable.mutability, variable.expand_reborrow_type().into_iter());
        let mut_use =
            (mutability.is_some() && !keeps_mut_warning).then(|| variable.force_mut_capture(&name));
        quote!(#attributes let #mutability #name #(: #ty)* = #value; #mut_use)
    }
}
