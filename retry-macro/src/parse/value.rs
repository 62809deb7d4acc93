//! The values of the options that are evaluated once per call. Literals are validated here.

use std::fmt::Display;
use std::time::Duration;

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{Error, Expr, Lit, LitStr, UnOp};

use super::duration::{DurationError, parse_duration_string};
use super::options::FieldType;
use crate::syntax::exprs::{is_const_name, ungroup_expr};
use crate::syntax::tokens::mentions_variable;

/// A unitless `backoff` of at least this value is probably meant as milliseconds, not seconds.
const AMBIGUOUS_BACKOFF_THRESHOLD: f64 = 100.0;

/// An option's name with its parsed value.
pub struct Setting {
    pub name: Ident,
    pub value: Value,
}

pub enum Value {
    Flag(bool),
    String(LitStr),
    Count(u32),
    Factor(f64),
    Duration(Duration),
    Variant {
        enum_name: &'static str,
        variant: &'static str,
    },
    /// Anything but a literal. The compiler checks its type, and the core its range.
    Expr(Box<Expr>, Conversion),
}

/// The type to which the generated code converts a [`Value::Expr`].
#[derive(Clone, Copy)]
pub enum Conversion {
    Identity,
    Policy,
    Count,
    OptionalCount,
    Duration,
    OptionalDuration,
    Factor,
}

/// When a value can be evaluated, earliest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EvalTime {
    Literal,
    /// The name of a `const` or a `static`. A future need not store the value, since it can be read again.
    Constant,
    Runtime,
}

impl Value {
    pub fn eval_time(&self) -> EvalTime {
        match self {
            Self::Expr(expr, _) if is_const_name(expr) => EvalTime::Constant,
            Self::Expr(..) => EvalTime::Runtime,
            _ => EvalTime::Literal,
        }
    }

    /// Whether the value is an `Option` after its conversion.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Expr(_, Conversion::OptionalCount | Conversion::OptionalDuration))
    }
}

/// Parses the value of one `name = expr`.
pub struct ValueParser<'a> {
    pub name: &'a Ident,
    pub expr: &'a Expr,
    /// The annotated item, which distinguishes a variable from a misspelled keyword.
    pub item: &'a TokenStream,
}

/// A negative literal, which no option accepts.
struct NegativeLiteral;

impl ValueParser<'_> {
    pub fn is_unlimited(&self) -> bool {
        self.to_keyword().is_some_and(|keyword| keyword == "unlimited")
    }

    pub fn is_none(&self) -> bool {
        self.as_ident().is_some_and(|ident| ident == "None")
    }

    pub fn parse_policy(&self) -> Value {
        self.to_expr_value(Conversion::Policy)
    }

    pub fn parse_string(&self) -> syn::Result<Value> {
        match self.as_literal() {
            Some(Ok(Lit::Str(string))) => Ok(Value::String(string.clone())),
            Some(_) => Err(self.reject_value("a string")),
            None => Ok(self.to_expr_value(Conversion::Identity)),
        }
    }

    pub fn parse_field(&self, field_type: FieldType) -> syn::Result<Value> {
        match field_type {
            FieldType::Count => self.parse_count(Conversion::Count),
            FieldType::OptionalCount => self.parse_count(Conversion::OptionalCount),
            FieldType::Duration => self.parse_duration(Conversion::Duration),
            FieldType::OptionalDuration => self.parse_duration(Conversion::OptionalDuration),
            FieldType::Flag => self.parse_flag(),
            FieldType::Factor => self.parse_factor(),
            FieldType::Enum(enum_name, variants) => self.parse_variant(enum_name, variants),
        }
    }

    /// Rejects two common errors in `backoff`: the name of a schedule, and a number of milliseconds.
    pub fn validate_backoff(&self, schedules: &[&str]) -> syn::Result<()> {
        if let Some(schedule) = self.to_variant_name()
            && schedules.iter().any(|name| name.eq_ignore_ascii_case(&schedule))
            && !self.is_variable()
        {
            return Err(self.reject_value(format!(
                "the initial delay; to select a schedule, write `schedule = {schedule}`"
            )));
        }
        let unitless_number = match self.as_literal() {
            Some(Ok(Lit::Str(string))) => string.value().trim().parse().ok(),
            Some(Ok(literal)) => parse_number(literal),
            _ => None,
        };
        if let Some(number) = unitless_number
            && (AMBIGUOUS_BACKOFF_THRESHOLD..f64::INFINITY).contains(&number)
        {
            return Err(self.new_error(format!(
                "needs a unit, since a unitless number means seconds: write \"{number}ms\" or \"{number}s\""
            )));
        }
        Ok(())
    }

    fn parse_flag(&self) -> syn::Result<Value> {
        match self.as_literal() {
            Some(Ok(Lit::Bool(flag))) => Ok(Value::Flag(flag.value)),
            Some(_) => Err(self.reject_value("`true`, `false` or no value")),
            None => Ok(self.to_expr_value(Conversion::Identity)),
        }
    }

    fn parse_count(&self, conversion: Conversion) -> syn::Result<Value> {
        match self.as_literal() {
            Some(Ok(Lit::Int(integer)))
                if is_numeric_suffix(integer.suffix())
                    && let Ok(count) = integer.base10_parse() =>
            {
                Ok(Value::Count(count))
            }
            None if self.to_keyword().is_none() || self.is_variable() => {
                Ok(self.to_expr_value(conversion))
            }
            _ => {
                let alternative = if self.name == "retries" { ", or `unlimited`" } else { "" };
                Err(self.reject_value(format!("a non-negative integer, such as `3`{alternative}")))
            }
        }
    }

    fn parse_factor(&self) -> syn::Result<Value> {
        let Some(literal) = self.as_literal() else {
            return Ok(self.to_expr_value(Conversion::Factor));
        };
        match literal.ok().and_then(parse_number) {
            Some(factor) if factor.is_finite() && factor >= 1.0 => Ok(Value::Factor(factor)),
            _ => Err(self.reject_value("a number of at least 1, such as `1.5`")),
        }
    }

    fn parse_duration(&self, conversion: Conversion) -> syn::Result<Value> {
        let result = match self.as_literal() {
            None => return Ok(self.to_expr_value(conversion)),
            Some(Ok(Lit::Str(string))) => parse_duration_string(string.value().trim()),
            Some(Ok(literal)) if let Some(seconds) = parse_number(literal) => {
                Duration::try_from_secs_f64(seconds).map_err(|_| DurationError::Malformed)
            }
            Some(_) => Err(DurationError::Malformed),
        };
        result.map(Value::Duration).map_err(|error| self.reject_duration(error))
    }

    /// Parses one of `variants`, case-insensitively, or an expression of the enum's type.
    fn parse_variant(
        &self,
        enum_name: &'static str,
        variants: &[&'static str],
    ) -> syn::Result<Value> {
        let Some(name) = self.to_variant_name() else {
            return Ok(self.to_expr_value(Conversion::Identity));
        };
        if let Some(variant) = variants.iter().find(|variant| variant.to_lowercase() == name) {
            Ok(Value::Variant { enum_name, variant })
        } else if self.is_variable() {
            Ok(self.to_expr_value(Conversion::Identity))
        } else {
            let names: Vec<_> =
                variants.iter().map(|variant| format!("`{}`", variant.to_lowercase())).collect();
            Err(self.reject_value(format!("one of {}", names.join(", "))))
        }
    }

    fn as_literal(&self) -> Option<Result<&Lit, NegativeLiteral>> {
        match ungroup_expr(self.expr) {
            Expr::Lit(literal) => Some(Ok(&literal.lit)),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                matches!(ungroup_expr(&unary.expr), Expr::Lit(_)).then_some(Err(NegativeLiteral))
            }
            _ => None,
        }
    }

    fn as_ident(&self) -> Option<&Ident> {
        let Expr::Path(path) = ungroup_expr(self.expr) else { return None };
        path.path.get_ident()
    }

    /// Returns the value in lowercase, if it is an identifier that does not name a constant.
    fn to_keyword(&self) -> Option<String> {
        if is_const_name(self.expr) {
            return None;
        }
        Some(self.as_ident()?.to_string().to_lowercase())
    }

    /// Returns a keyword or a string in lowercase. Any other literal yields an empty name, which matches no variant.
    fn to_variant_name(&self) -> Option<String> {
        match self.as_literal() {
            Some(Ok(Lit::Str(string))) => Some(string.value().trim().to_lowercase()),
            Some(_) => Some(String::new()),
            None => self.to_keyword(),
        }
    }

    fn to_expr_value(&self, conversion: Conversion) -> Value {
        Value::Expr(Box::new(self.expr.clone()), conversion)
    }

    fn is_variable(&self) -> bool {
        self.as_ident().is_some_and(|ident| mentions_variable(self.item, ident))
    }

    fn reject_duration(&self, error: DurationError) -> Error {
        match error {
            DurationError::Malformed => self.reject_value(
                "a non-negative number of seconds (`1`, `0.25`), \
                a duration string (`\"250ms\"`, `\"5min\"`) or a `Duration`",
            ),
            DurationError::MonthUnit => {
                self.new_error("has the unit `M`, which means months: write `min` for minutes")
            }
            DurationError::MissingUnit => {
                self.reject_value("a unit after each number, as in `\"1min 30s\"`")
            }
            DurationError::TooLong => self.new_error(
                "exceeds the 30-day maximum for duration strings: \
                use seconds or a `Duration`",
            ),
        }
    }

    fn reject_value(&self, expected: impl Display) -> Error {
        self.new_error(format!("is invalid: expected {expected}"))
    }

    /// Creates an error whose message quotes the option and its value, followed by `problem`.
    fn new_error(&self, description: impl Display) -> Error {
        // Tokens print with a space after a unary minus.
        let (name, value) = (self.name, self.expr.to_token_stream().to_string());
        let value = if value.starts_with('-') { value.replacen("- ", "-", 1) } else { value };
        Error::new_spanned(self.expr, format!("`{name} = {value}` {description}"))
    }
}

fn parse_number(literal: &Lit) -> Option<f64> {
    match literal {
        Lit::Int(number) if is_numeric_suffix(number.suffix()) => number.base10_parse().ok(),
        Lit::Float(number) if is_numeric_suffix(number.suffix()) => number.base10_parse().ok(),
        _ => None,
    }
}

/// `250ms` is lexed as the number 250 with a suffix, and must not be read as 250 seconds.
fn is_numeric_suffix(suffix: &str) -> bool {
    let width = suffix.strip_prefix(['u', 'i', 'f']);
    suffix.is_empty() || matches!(width, Some("8" | "16" | "32" | "64" | "128" | "size"))
}
