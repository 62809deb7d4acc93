//! Finds where and how a piece of code uses its free variables.

mod collector;

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::Expr;
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;

use self::collector::UseCollector;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UseKind {
    /// Borrowed with `&`, or captured by a format string.
    Borrowed,
    /// Assigned to, or borrowed with `&mut`.
    Mutated,
    /// A method receiver, or the operand of a dereference or an index.
    InPlace,
    /// An argument of a function call.
    Passed,
    /// Moved within an argument of a function that needs the last owner, such as `drop`.
    Released,
    /// Any other position, where the variable may be moved.
    ByValue,
    /// `name = …` or `name: …` in a macro call, which may not refer to the variable.
    NamedArgument,
}

#[derive(Clone)]
pub struct Use {
    name: String,
    /// The field accesses that follow the variable, such as `.a.b`.
    pub fields: TokenStream,
    pub kind: UseKind,
    /// Whether the use is in a `move` closure or block, or in a macro that could expand to one.
    pub is_in_move: bool,
    is_shadowed: bool,
}

impl Use {
    /// Whether this uses the variable itself, and not one of its fields.
    pub fn is_whole(&self) -> bool {
        self.fields.is_empty() && self.kind != UseKind::NamedArgument
    }

    pub fn may_move_whole(&self) -> bool {
        self.is_whole()
            && matches!(self.kind, UseKind::Passed | UseKind::Released | UseKind::ByValue)
    }
}

/// The uses in source order.
#[derive(Clone, Default)]
pub struct Uses(Vec<Use>);

impl Uses {
    /// Returns `None` if `statements` do not parse.
    pub fn from_statements(statements: TokenStream) -> Option<Self> {
        Some(Self(UseCollector::collect(statements, &[])?.0))
    }

    pub fn from_expr(expr: &Expr) -> Self {
        let mut collector = UseCollector::default();
        collector.visit_expr_mut(&mut expr.clone());
        Self(collector.uses)
    }

    pub fn iter_for(&self, name: &Ident) -> impl Iterator<Item = &Use> {
        self.iter_indexed(name).map(|(_, usage)| usage)
    }

    pub fn iter_indexed(&self, name: &Ident) -> impl Iterator<Item = (usize, &Use)> {
        let name = name.unraw().to_string();
        self.0.iter().enumerate().filter(move |(_, usage)| usage.name == name && !usage.is_shadowed)
    }

    pub fn contains(&self, name: &Ident) -> bool {
        self.iter_for(name).next().is_some()
    }

    /// Also counts shadowed uses, since a variable that `macro_rules!` declares is hygienic and only appears to shadow.
    pub fn contains_including_shadowed(&self, name: &Ident) -> bool {
        self.0.iter().any(|usage| name.unraw() == usage.name)
    }
}

/// Replaces each use that would move one of `names` with `&mut *name`.
pub fn insert_reborrows(statements: TokenStream, names: &[Ident]) -> TokenStream {
    let Some((_, block)) = UseCollector::collect(statements.clone(), names) else {
        return statements;
    };
    block.stmts.iter().map(ToTokens::to_token_stream).collect()
}
