//! Selects how each variable is passed to the attempts, and rejects the ambiguous cases.

use proc_macro2::Ident;
use syn::Type;
use syn::ext::IdentExt;

use super::streams::is_async_stream;
use crate::parse::options::{ArgumentMode, LazyOption};
use crate::parse::{MutRefKind, ParsedInput, Variable};
use crate::syntax::errors::Errors;
use crate::syntax::types::{is_copy, ungroup_type};
use crate::syntax::uses::{Use, UseKind, Uses};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CaptureMode {
    /// A shared reference or a `Copy` value that is never modified.
    Shared,
    /// Each attempt gets a reborrow.
    Reborrowed,
    /// Each attempt borrows it, unless the body consumes it. Retries then use the retry clone.
    Owned,
    /// A `mut` primitive or shared reference in `clone_args`, which each attempt copies.
    Copied,
    /// Each attempt owns the caller's value or a clone of it.
    Cloned,
    /// All attempts use the same variable, as in a hand-written loop.
    Reused,
}

/// A check that depends on the variable's type, and is therefore left to the compiler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TypeCheck {
    NotAStream,
    /// The variable is declared `mut`, so it needs `clone_args` or `reuse_args`. A stream gets the stream error
    /// instead, since only `reuse_args` fixes that.
    NeedsArgumentMode,
    /// The body releases the variable, which the retry clone would prevent unless the type is `Copy`.
    SafeToRelease,
}

/// A variable that the retried block or a hook uses.
#[derive(Clone)]
pub struct Capture {
    pub variable: Variable,
    pub mode: CaptureMode,
    pub checks: Vec<TypeCheck>,
    /// `false` if only a hook uses the variable.
    pub is_in_body: bool,
}

impl Capture {
    /// Returns the kind of `&mut` and its referent type, if each attempt reborrows the variable.
    pub fn as_reborrow(&self) -> Option<(MutRefKind, &Type)> {
        if self.mode == CaptureMode::Reborrowed { self.variable.as_mut_ref() } else { None }
    }

    pub fn may_be_consumed(&self) -> bool {
        self.is_in_body && matches!(self.mode, CaptureMode::Owned | CaptureMode::Cloned)
    }
}

/// Returns a capture for each variable that the retried block or a hook uses. The generated code does not mention the
/// other variables, which preserves their warnings and lifetimes.
pub fn check(input: &ParsedInput, errors: &mut Errors) -> Vec<Capture> {
    validate_argument_modes(input, errors);
    let hook_uses: Vec<_> = input
        .options
        .lazy_options
        .iter()
        .map(|(hook, expr)| (*hook, expr, Uses::from_expr(expr)))
        .collect();
    let mut captures = Vec::new();
    for variable in &input.variables {
        let is_in_hook = hook_uses.iter().any(|(_, _, uses)| uses.contains(&variable.name));
        let is_in_body = if is_in_hook {
            input.uses.contains(&variable.name)
        } else {
            input.uses.contains_including_shadowed(&variable.name)
        };
        let (argument_mode, checks) = if is_in_body {
            let explicit_mode = find_argument_mode(input, variable);
            let mut argument_mode = require_argument_mode(input, variable, explicit_mode, errors);
            if argument_mode == Some(ArgumentMode::Clone)
                && let Some((hook, expr, _)) =
                    hook_uses.iter().find(|(_, _, uses)| is_assigned(variable, uses))
            {
                errors.add(expr, format_lost_assignment_error(*hook, &variable.source_name()));
                argument_mode = Some(ArgumentMode::Reuse);
            }
            (argument_mode, select_type_checks(input, variable, explicit_mode))
        } else if is_in_hook {
            (variable.mutability.is_some().then_some(ArgumentMode::Reuse), Vec::new())
        } else {
            continue;
        };
        let mode = select_capture_mode(variable, argument_mode);
        captures.push(Capture { variable: variable.clone(), mode, checks, is_in_body });
    }
    captures
}

/// Whether `uses` assign to the variable. A field behind a `&mut` does not count, since the caller owns it and the
/// assignment persists.
fn is_assigned(variable: &Variable, uses: &Uses) -> bool {
    uses.iter_for(&variable.name).any(|usage| {
        usage.kind == UseKind::Mutated && (usage.is_whole() || variable.as_mut_ref().is_none())
    })
}

fn format_lost_assignment_error(hook: LazyOption, name: &str) -> String {
    format!(
        "`{}` modifies `{name}`, but `clone_args({name})` restores its value for each attempt: \
        write `reuse_args({name})` to keep the change",
        hook.name()
    )
}

fn validate_argument_modes(input: &ParsedInput, errors: &mut Errors) {
    let argument_modes = &input.options.argument_modes;
    for (index, (name, mode)) in argument_modes.iter().enumerate() {
        let variable = input.variables.iter().find(|variable| is_named(variable, name));
        let is_repeated = argument_modes[..index].iter().any(|(previous, _)| previous == name);
        let source_name = variable.map_or(name.to_string(), Variable::source_name);
        let option = match mode {
            ArgumentMode::Clone => "clone_args",
            ArgumentMode::Reuse => "reuse_args",
        };
        let message = match variable {
            None => {
                let names: Vec<_> = input.variables.iter().map(Variable::source_name).collect();
                format!(
                    "`{option}` lists `{source_name}`, which is not an argument: expected one of ({})",
                    names.join(", ")
                )
            }
            Some(_) if is_repeated || input.options.reuses_all => format!(
                "`{source_name}` is listed more than once: list it in either `clone_args` or `reuse_args`. \
                Note that `reuse_args` without a list applies to every argument"
            ),
            Some(variable) if *mode == ArgumentMode::Clone && is_reborrow_only(variable) => {
                format!(
                    "`{source_name}` is a `&mut`, so `clone_args` cannot undo an attempt's changes to its referent: \
                    take it by value, or remove it from `clone_args`"
                )
            }
            Some(_) => continue,
        };
        errors.add(name, message);
    }
}

fn is_named(variable: &Variable, name: &Ident) -> bool {
    variable.name.unraw() == name.unraw() || *name == variable.source_name()
}

/// Whether the variable is a `&mut` whose `mut` binding, if any, does not imply reassignment. `Pin` and `Option` need
/// `mut` to be reborrowed, and `async_trait` adds `mut` to `self`.
fn is_reborrow_only(variable: &Variable) -> bool {
    variable.as_mut_ref().is_some_and(|(ref_kind, _)| {
        ref_kind != MutRefKind::Plain || variable.mutability.is_none() || variable.name == "__self"
    })
}

fn find_argument_mode(input: &ParsedInput, variable: &Variable) -> Option<ArgumentMode> {
    let listed_mode =
        input.options.argument_modes.iter().find(|(name, _)| is_named(variable, name));
    listed_mode.map(|(_, mode)| *mode).or(input.options.reuses_all.then_some(ArgumentMode::Reuse))
}

fn needs_argument_mode(variable: &Variable) -> bool {
    variable.mutability.is_some() && !is_reborrow_only(variable)
}

/// The error for a `mut` variable that is in neither `clone_args` nor `reuse_args`.
pub fn format_ambiguous_mut_error(name: &str) -> String {
    format!(
        "`{name}` is declared `mut`: add `clone_args({name})` to restore its value for each attempt, or \
        `reuse_args({name})` to keep changes between attempts. If the body consumes a value that is not \
        `Clone`, neither works: borrow that value instead, or take a closure that creates a new one"
    )
}

/// Returns `explicit_mode` if it is valid. Otherwise the variable is rejected, here or by a [`TypeCheck`], and the
/// result is the mode that causes no further errors.
fn require_argument_mode(
    input: &ParsedInput,
    variable: &Variable,
    explicit_mode: Option<ArgumentMode>,
    errors: &mut Errors,
) -> Option<ArgumentMode> {
    let name = variable.source_name();
    let is_stream = name != "self" && is_async_stream(variable, &input.function.signature.generics);
    if is_stream && explicit_mode != Some(ArgumentMode::Reuse) {
        let message = format!(
            "a retry would continue from the position where the failed attempt left `{name}`, and could lose or \
            repeat data: add `reuse_args({name})` if the body rewinds it, if it should resume, or if it is not a \
            stream; otherwise open it inside the function"
        );
        errors.add(&variable.name, message);
    } else if explicit_mode.is_some() || !needs_argument_mode(variable) {
        return explicit_mode;
    } else if !needs_stream_probe(input, variable) {
        errors.add(&variable.name, format_ambiguous_mut_error(&name));
    }
    Some(if variable.as_mut_ref().is_some() { ArgumentMode::Clone } else { ArgumentMode::Reuse })
}

fn select_capture_mode(variable: &Variable, mode: Option<ArgumentMode>) -> CaptureMode {
    let is_mutable = variable.mutability.is_some();
    let is_copy = variable.ty.as_ref().is_some_and(is_copy);
    match mode {
        Some(ArgumentMode::Reuse) if is_mutable && variable.name != "__self" => CaptureMode::Reused,
        _ if variable.as_mut_ref().is_some() => CaptureMode::Reborrowed,
        _ if is_copy && !is_mutable => CaptureMode::Shared,
        Some(ArgumentMode::Reuse) => CaptureMode::Reused,
        Some(ArgumentMode::Clone) if !is_copy => CaptureMode::Cloned,
        _ if is_mutable => CaptureMode::Copied,
        _ => CaptureMode::Owned,
    }
}

/// Whether the compiler must check for a stream. That is unnecessary if the type's name already identifies one.
fn needs_stream_probe(input: &ParsedInput, variable: &Variable) -> bool {
    let is_primitive = |ty| is_copy(ty) && !matches!(ungroup_type(ty), Type::Reference(_));
    // The probe borrows the whole variable, so a future that uses only some fields would capture more.
    variable.source_name() != "self"
        && !variable.ty.as_ref().is_some_and(is_primitive)
        && input.uses.iter_for(&variable.name).any(Use::is_whole)
        && !is_async_stream(variable, &input.function.signature.generics)
}

fn select_type_checks(
    input: &ParsedInput,
    variable: &Variable,
    explicit_mode: Option<ArgumentMode>,
) -> Vec<TypeCheck> {
    let mut checks = Vec::new();
    let is_mode_missing = explicit_mode.is_none() && needs_argument_mode(variable);
    // A copy of a `&File` shares its position, so a stream is rejected even in `clone_args`.
    if explicit_mode != Some(ArgumentMode::Reuse) && needs_stream_probe(input, variable) {
        checks.push(TypeCheck::NotAStream);
        if is_mode_missing {
            checks.push(TypeCheck::NeedsArgumentMode);
        }
    }
    let is_released = variable.as_mut_ref().is_none()
        && !variable.ty.as_ref().is_some_and(is_copy)
        && input.uses.iter_for(&variable.name).any(|usage| usage.kind == UseKind::Released);
    if is_released && explicit_mode.is_none() && !is_mode_missing {
        checks.push(TypeCheck::SafeToRelease);
    }
    checks
}
