//! The attribute's options. An invalid option is reported and skipped, so the others still expand.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, ExprPath, Token};

use super::callback::parse_callback;
use super::entries::{Entry, EntryValue, create_missing_value_error, parse_entries};
use super::suggestions::create_unknown_option_error;
use super::value::{Setting, Value, ValueParser};
use crate::syntax::errors::Errors;
use crate::syntax::exprs::ungroup_expr;

/// Every option. A test compares this with the documentation's table and the fields of `Policy`.
pub const OPTIONS: [(&str, OptionKind); 33] = [
    ("retries", OptionKind::PolicyField(FieldType::Count)),
    ("backoff", OptionKind::PolicyField(FieldType::Duration)),
    ("factor", OptionKind::PolicyField(FieldType::Factor)),
    ("schedule", OptionKind::PolicyField(FieldType::Enum("Schedule", &SCHEDULE_VARIANTS))),
    ("max_delay", OptionKind::PolicyField(FieldType::OptionalDuration)),
    ("jitter", OptionKind::PolicyField(FieldType::Enum("Jitter", &JITTER_VARIANTS))),
    ("policy", OptionKind::Policy),
    ("when", OptionKind::LazyOption(LazyOption::When)),
    ("when_ok", OptionKind::LazyOption(LazyOption::WhenOk)),
    ("max_retry_after", OptionKind::PolicyField(FieldType::Duration)),
    ("deadline", OptionKind::PolicyField(FieldType::OptionalDuration)),
    ("timeout", OptionKind::Timeout),
    ("total_retries", OptionKind::PolicyField(FieldType::OptionalCount)),
    ("reset_after", OptionKind::PolicyField(FieldType::OptionalDuration)),
    ("retry_for", OptionKind::PolicyField(FieldType::OptionalDuration)),
    ("isolated", OptionKind::PolicyField(FieldType::Flag)),
    ("progress", OptionKind::LazyOption(LazyOption::Progress)),
    ("delay", OptionKind::LazyOption(LazyOption::Delay)),
    ("budget", OptionKind::LazyOption(LazyOption::Budget)),
    ("throttle", OptionKind::LazyOption(LazyOption::Throttle)),
    ("cost", OptionKind::Cost),
    ("circuit_breaker", OptionKind::LazyOption(LazyOption::CircuitBreaker)),
    ("wrap_error", OptionKind::WrapError),
    ("cancel", OptionKind::LazyOption(LazyOption::Cancel)),
    ("on_retry", OptionKind::LazyOption(LazyOption::OnRetry)),
    ("on_give_up", OptionKind::LazyOption(LazyOption::OnGiveUp)),
    ("fallback", OptionKind::LazyOption(LazyOption::Fallback)),
    ("attempt", OptionKind::Attempt),
    ("sleep", OptionKind::LazyOption(LazyOption::Sleep)),
    ("clone_args", OptionKind::Arguments(ArgumentMode::Clone)),
    ("reuse_args", OptionKind::Arguments(ArgumentMode::Reuse)),
    ("name", OptionKind::Name),
    ("crate", OptionKind::Crate),
];
const SCHEDULE_VARIANTS: [&str; 4] = ["Exponential", "Linear", "Fibonacci", "Constant"];
const JITTER_VARIANTS: [&str; 5] = ["Additive", "Full", "Equal", "Decorrelated", "None"];

#[derive(Clone, Copy, PartialEq)]
pub enum OptionKind {
    /// `Policy` has a setter of the same name.
    PolicyField(FieldType),
    LazyOption(LazyOption),
    Arguments(ArgumentMode),
    Policy,
    Timeout,
    Cost,
    WrapError,
    Attempt,
    Name,
    Crate,
}

impl OptionKind {
    pub fn from_name(name: &Ident) -> Option<Self> {
        OPTIONS.iter().find(|(option_name, _)| name == option_name).map(|(_, kind)| *kind)
    }

    /// Whether the value may be an `Option`.
    fn accepts_none(self) -> bool {
        matches!(
            self,
            Self::PolicyField(FieldType::OptionalDuration | FieldType::OptionalCount)
                | Self::Timeout
                | Self::LazyOption(
                    LazyOption::Budget
                        | LazyOption::Throttle
                        | LazyOption::CircuitBreaker
                        | LazyOption::Cancel
                )
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum FieldType {
    Count,
    OptionalCount,
    Duration,
    OptionalDuration,
    Flag,
    Factor,
    /// The name of the enum, and its variants.
    Enum(&'static str, &'static [&'static str]),
}

/// An option whose expression is evaluated at each use, so that it holds no borrow during an attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LazyOption {
    When,
    WhenOk,
    Progress,
    Delay,
    Budget,
    Throttle,
    CircuitBreaker,
    Cancel,
    OnRetry,
    OnGiveUp,
    Fallback,
    Sleep,
}

impl LazyOption {
    /// The name of the option.
    pub fn name(self) -> &'static str {
        let row = OPTIONS.iter().find(|(_, kind)| *kind == OptionKind::LazyOption(self));
        row.expect("every `LazyOption` has a row in `OPTIONS`").0
    }

    /// Whether the expression is a closure or a function to call.
    fn is_callback(self) -> bool {
        !matches!(
            self,
            Self::Progress | Self::Budget | Self::Throttle | Self::CircuitBreaker | Self::Cancel
        )
    }
}

/// Whether an argument is listed in `clone_args` or in `reuse_args`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArgumentMode {
    Clone,
    Reuse,
}

/// A change to the base policy.
pub enum PolicyOverride {
    Field(Setting),
    UnlimitedRetries,
}

#[derive(Default)]
pub struct Options {
    pub custom_crate_path: Option<ExprPath>,
    pub base_policy: Option<Setting>,
    pub policy_overrides: Vec<PolicyOverride>,
    pub name: Option<Setting>,
    pub timeout: Option<Setting>,
    pub cost: Option<Setting>,
    pub wrap_error: Option<Expr>,
    pub attempt: Option<Ident>,
    pub lazy_options: Vec<(LazyOption, Expr)>,
    pub argument_modes: Vec<(Ident, ArgumentMode)>,
    /// Set by `reuse_args` without a list.
    pub reuses_all: bool,
}

impl Options {
    /// Parses `tokens`, which may refer to the variables that `item` declares.
    pub fn parse(tokens: TokenStream, item: &TokenStream, errors: &mut Errors) -> Self {
        let entries = parse_entries(tokens, errors);
        let mut options = Self::default();
        for (index, entry @ Entry { name, .. }) in entries.iter().enumerate() {
            if entries[..index].iter().any(|previous| previous.name == *name) {
                errors.add(name, format!("`{name}` is set more than once: remove the duplicate"));
            } else if entry.affects_schedule() && entries.iter().any(Entry::is_decorrelated_jitter)
            {
                errors.add(
                    name,
                    format!("`jitter = decorrelated` ignores `{name}`: remove one of the two"),
                );
            } else {
                errors.ok_or_report(options.apply_entry(entry, item));
            }
        }
        options
    }

    pub fn get_lazy_option(&self, lazy_option: LazyOption) -> Option<&Expr> {
        self.lazy_options
            .iter()
            .find(|(candidate, _)| *candidate == lazy_option)
            .map(|(_, expr)| expr)
    }

    pub fn has_lazy_option(&self, lazy_option: LazyOption) -> bool {
        self.get_lazy_option(lazy_option).is_some()
    }

    /// The first option that can stop a call with `NotSent`.
    pub fn find_admission_option(&self) -> Option<&Expr> {
        self.get_lazy_option(LazyOption::Throttle)
            .or(self.get_lazy_option(LazyOption::CircuitBreaker))
    }

    fn apply_entry(
        &mut self,
        Entry { name, value }: &Entry,
        item: &TokenStream,
    ) -> syn::Result<()> {
        let kind = OptionKind::from_name(name).ok_or_else(|| create_unknown_option_error(name))?;
        let expr = match (kind, value) {
            (OptionKind::Arguments(mode), _) => return self.add_argument_modes(name, mode, value),
            (OptionKind::PolicyField(FieldType::Flag), EntryValue::Absent) => {
                &syn::parse_quote!(true)
            }
            (_, EntryValue::Expr(expr)) => &**expr,
            _ => return Err(create_missing_value_error(name)),
        };
        let parser = ValueParser { name, expr, item };
        let to_setting = |value: Value| Setting { name: name.clone(), value };
        match kind {
            _ if kind.accepts_none() && parser.is_none() => {}
            OptionKind::PolicyField(_) if name == "retries" && parser.is_unlimited() => {
                self.policy_overrides.push(PolicyOverride::UnlimitedRetries);
            }
            OptionKind::PolicyField(field_type) => {
                if name == "backoff" {
                    parser.validate_backoff(&SCHEDULE_VARIANTS)?;
                }
                let setting = to_setting(parser.parse_field(field_type)?);
                self.policy_overrides.push(PolicyOverride::Field(setting));
            }
            OptionKind::LazyOption(lazy_option) if lazy_option.is_callback() => {
                self.lazy_options.push((lazy_option, parse_callback(lazy_option, name, expr)?))
            }
            OptionKind::LazyOption(lazy_option) => {
                self.lazy_options.push((lazy_option, expr.clone()))
            }
            OptionKind::Policy => self.base_policy = Some(to_setting(parser.parse_policy())),
            OptionKind::Timeout => {
                self.timeout = Some(to_setting(parser.parse_field(FieldType::OptionalDuration)?))
            }
            OptionKind::Cost => self.cost = Some(to_setting(parser.parse_field(FieldType::Count)?)),
            OptionKind::WrapError => self.wrap_error = Some(expr.clone()),
            OptionKind::Name => self.name = Some(to_setting(parser.parse_string()?)),
            OptionKind::Attempt => self.attempt = Some(parse_attempt_name(expr)?),
            OptionKind::Crate => self.custom_crate_path = Some(parse_crate_path(expr)?),
            OptionKind::Arguments(_) => {}
        }
        Ok(())
    }

    fn add_argument_modes(
        &mut self,
        option: &Ident,
        mode: ArgumentMode,
        value: &EntryValue,
    ) -> syn::Result<()> {
        let parse_names = |input: ParseStream| input.parse_terminated(Ident::parse_any, Token![,]);
        if matches!(value, EntryValue::Absent) && mode == ArgumentMode::Reuse {
            self.reuses_all = true;
        } else if let EntryValue::List(list) = value
            && let Ok(names) = parse_names.parse2(list.stream())
            && !names.is_empty()
        {
            self.argument_modes.extend(names.into_iter().map(|name| (name, mode)));
        } else {
            let message =
                format!("`{option}` takes the names of arguments, as in `{option}(a, b)`");
            return Err(Error::new(option.span(), message));
        }
        Ok(())
    }
}

fn parse_attempt_name(expr: &Expr) -> syn::Result<Ident> {
    syn::parse2(expr.to_token_stream()).map_err(|_| {
        let message = "`attempt` takes an identifier for the body to use, as in `attempt = attempt`: \
            to set the number of retries, use `retries`";
        Error::new_spanned(expr, message)
    })
}

fn parse_crate_path(expr: &Expr) -> syn::Result<ExprPath> {
    let Expr::Path(path) = ungroup_expr(expr) else {
        return Err(Error::new_spanned(expr, "`crate` takes a path, as in `crate = ::retry`"));
    };
    Ok(path.clone())
}
