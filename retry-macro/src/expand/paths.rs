//! Paths to the library's items in generated code.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use crate::parse::options::Options;
use crate::syntax::tokens::{mixed_site_at, relocate_tokens};

impl Options {
    pub fn crate_path(&self) -> TokenStream {
        match &self.custom_crate_path {
            Some(path) => path.to_token_stream(),
            None => quote!(::retry_with_backoff),
        }
    }

    /// The path of the core's `private` module.
    pub fn private_path(&self) -> TokenStream {
        let crate_path = self.crate_path();
        quote!(#crate_path::__private)
    }

    /// Generates a call to `callee` in the `private` module, whose errors are reported at `location`.
    pub fn call_private(
        &self,
        callee: TokenStream,
        arguments: TokenStream,
        location: Span,
    ) -> TokenStream {
        let private = self.private_path();
        let path = relocate_tokens(quote!(#private::#callee), location);
        quote_spanned!(mixed_site_at(location)=> #path(#arguments))
    }
}
