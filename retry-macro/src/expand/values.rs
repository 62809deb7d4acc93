//! Generates the options that are evaluated once per call: the policy, `timeout`, `cost`, `name` and `wrap_error`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::parse::ParsedInput;
use crate::parse::options::{Options, PolicyOverride};
use crate::parse::value::{Conversion, EvalTime, Setting, Value};
use crate::syntax::tokens::{mixed_site_at, quote_hygienic, relocate_tokens};

pub struct OptionValues {
    /// Statements that evaluate the options before the first attempt.
    pub declarations: TokenStream,
    /// An expression of type `CallConfig`.
    pub config: TokenStream,
    /// An expression of type `Option<Duration>`, if `timeout` is set.
    pub timeout: Option<TokenStream>,
    /// An expression of type `u32`, if `cost` is set.
    pub cost: Option<TokenStream>,
}

impl OptionValues {
    pub fn new(input: &ParsedInput) -> Self {
        let options = &input.options;
        let (crate_path, private) = (options.crate_path(), options.private_path());
        let mut declarations = TokenStream::new();
        // Returns an expression that reads the declared value.
        let mut declare_value = |variable: TokenStream, ty, initializer, eval_time| match eval_time
        {
            EvalTime::Literal => {
                let constant = format_ident!("{}", variable.to_string().to_uppercase());
                declarations.extend(quote!(const #constant: #ty = #initializer;));
                quote!(#constant)
            }
            EvalTime::Constant => {
                declarations.extend(quote!(let #variable = || #initializer;));
                quote!(#variable())
            }
            EvalTime::Runtime => {
                declarations.extend(quote!(let #variable: #ty = #initializer;));
                variable
            }
        };

        let (policy, eval_time) = expand_policy(options);
        let is_static = eval_time == EvalTime::Literal
            && options.name.as_ref().is_none_or(|name| name.value.eval_time() == EvalTime::Literal);
        let policy = if is_static {
            policy
        } else {
            declare_value(quote_hygienic!(__policy), quote!(#crate_path::Policy), policy, eval_time)
        };
        let mut timeout = None;
        if let Some(setting) = &options.timeout {
            let mut value = expand_setting(options, setting);
            if !setting.value.is_optional() {
                value = quote!(::core::option::Option::Some(#value));
            }
            let ty = quote!(::core::option::Option<::core::time::Duration>);
            timeout = Some(declare_value(
                quote_hygienic!(__timeout),
                ty,
                value,
                setting.value.eval_time(),
            ));
        }
        let cost = options.cost.as_ref().map(|setting| {
            let (ty, value) = (quote!(::core::primitive::u32), expand_setting(options, setting));
            declare_value(quote_hygienic!(__cost), ty, value, setting.value.eval_time())
        });
        let name = if let Some(setting) = &options.name {
            let (ty, value) =
                (quote!(&'static ::core::primitive::str), expand_setting(options, setting));
            declare_value(quote_hygienic!(__name), ty, value, setting.value.eval_time())
        } else {
            input.function.signature.ident.unraw().to_string().into_token_stream()
        };
        if let Some(expr) = &options.wrap_error {
            let wrapper =
                options.call_private(quote!(annotate_wrap_error), quote!(#expr), expr.span());
            declarations.extend(quote_hygienic!(let __wrap_error = #wrapper;));
        }
        let config = if is_static {
            declarations.extend(quote! {
                const __CONFIG: #private::CallConfig<'static> = #private::CallConfig::from_static(&#policy, #name);
            });
            quote!(__CONFIG)
        } else {
            quote!(#private::CallConfig::new(&#policy, #name))
        };
        Self { declarations, config, timeout, cost }
    }
}

/// Generates an expression of type `Policy`. It can be evaluated as early as the latest of its inputs.
fn expand_policy(options: &Options) -> (TokenStream, EvalTime) {
    let crate_path = options.crate_path();
    let (mut policy, mut eval_time) = match &options.base_policy {
        Some(setting) => (expand_setting(options, setting), setting.value.eval_time()),
        None => (quote!(#crate_path::Policy::new()), EvalTime::Literal),
    };
    for policy_override in &options.policy_overrides {
        match policy_override {
            PolicyOverride::UnlimitedRetries => policy.extend(quote!(.unlimited_retries())),
            PolicyOverride::Field(setting) => {
                let setter =
                    Ident::new(&setting.name.to_string(), mixed_site_at(setting.name.span()));
                let value = expand_setting(options, setting);
                policy.extend(if setting.value.is_optional() {
                    quote!(.__set_if_some(#value, #crate_path::Policy::#setter))
                } else {
                    quote!(.#setter(#value))
                });
                eval_time = eval_time.max(setting.value.eval_time());
            }
        }
    }
    (policy, eval_time)
}

fn expand_setting(options: &Options, Setting { name, value }: &Setting) -> TokenStream {
    let crate_path = options.crate_path();
    let (expr, conversion) = match value {
        Value::Flag(flag) => return quote!(#flag),
        Value::String(string) => return quote!(#string),
        Value::Count(count) => return quote!(#count),
        Value::Factor(factor) => return quote!(#factor),
        Value::Duration(duration) => {
            let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
            return quote!(::core::time::Duration::new(#seconds, #nanos));
        }
        Value::Variant { enum_name, variant } => {
            let (enum_name, variant) = (format_ident!("{enum_name}"), format_ident!("{variant}"));
            return quote!(#crate_path::#enum_name::#variant);
        }
        Value::Expr(expr, conversion) => (expr, conversion),
    };
    let span = mixed_site_at(expr.span());
    // The converter takes the option's name for its panic message.
    let call_converter = |converter| {
        let (converter, name) = (relocate_tokens(converter, span), name.to_string());
        quote_spanned!(span=> #crate_path::__private::#converter(#expr, #name))
    };
    match conversion {
        Conversion::Identity => quote!(#expr),
        Conversion::Policy => {
            quote_spanned!(span=> #crate_path::__private::AsPolicy::as_policy(&(#expr)))
        }
        Conversion::Count => call_converter(quote!(to_count)),
        Conversion::OptionalCount => call_converter(quote!(IntoOptionalCount::into_optional_count)),
        Conversion::Duration => call_converter(quote!(IntoDuration::into_duration)),
        Conversion::OptionalDuration => {
            call_converter(quote!(IntoOptionalDuration::into_optional_duration))
        }
        // The setter validates a constant at compile time.
        Conversion::Factor if value.eval_time() == EvalTime::Constant => quote_spanned! {span=>
            const { let _ = #crate_path::Policy::new().factor((#expr) as f64); (#expr) as f64 }
        },
        Conversion::Factor => quote_spanned!(span=> (#expr) as f64),
    }
}

/// Generates a reference to the `wrap_error` function, or to `Unset`. Errors about the outcome type are reported at
/// `location`.
pub fn expand_wrap_error(options: &Options, location: Span) -> TokenStream {
    let (private, span) = (options.private_path(), mixed_site_at(location));
    if options.wrap_error.is_some() {
        quote_spanned!(span=> &__wrap_error)
    } else {
        relocate_tokens(quote!(&#private::Unset), span)
    }
}
/// Generates the conversion of `result`, a `Result<O, TimedOut>`, into the outcome type `O`.
pub fn wrap_timed_out(options: &Options, result: TokenStream, location: Span) -> TokenStream {
    let wrap_error = expand_wrap_error(options, location);
    options.call_private(quote!(wrap_timed_out), quote!(#result, #wrap_error), location)
}
