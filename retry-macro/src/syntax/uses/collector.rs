//! The visitor that records each use of a variable.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, Token, parse_quote};

use crate::syntax::exprs::ungroup_expr;
use crate::syntax::tokens::{
    TokenCursor, contains_ident, is_ident, is_parenthesized, is_punct, parse_format_captures,
    starts_path, visit_tokens,
};

use super::{Use, UseKind};

#[derive(Default)]
pub struct UseCollector<'a> {
    pub uses: Vec<Use>,
    bindings: Vec<String>,
    is_in_move: bool,
    /// Whether the visitor is inside an argument of `drop` or a similar function.
    is_in_release: bool,
    names_to_reborrow: &'a [Ident],
}

impl<'a> UseCollector<'a> {
    pub fn collect(
        statements: TokenStream,
        names_to_reborrow: &'a [Ident],
    ) -> Option<(Vec<Use>, Block)> {
        let mut block = crate::syntax::parse_statements(statements)?;
        let mut collector = Self { names_to_reborrow, ..Self::default() };
        collector.visit_block_mut(&mut block);
        Some((collector.uses, block))
    }

    fn record_use(&mut self, name: String, fields: TokenStream, kind: UseKind) -> &Use {
        let is_released = self.is_in_release && matches!(kind, UseKind::Passed | UseKind::ByValue);
        let kind = if is_released { UseKind::Released } else { kind };
        let (is_shadowed, is_in_move) = (self.bindings.contains(&name), self.is_in_move);
        self.uses.push(Use { name, fields, kind, is_in_move, is_shadowed });
        &self.uses[self.uses.len() - 1]
    }

    /// Runs `visit` in a new lexical scope, and then discards the bindings that it added.
    fn with_scope(&mut self, is_move: bool, visit: impl FnOnce(&mut Self)) {
        let (binding_count, was_in_move) = (self.bindings.len(), self.is_in_move);
        self.is_in_move |= is_move;
        visit(self);
        self.bindings.truncate(binding_count);
        self.is_in_move = was_in_move;
    }

    /// Visits `expr`, which its parent expression uses as `kind`.
    fn visit_operand(&mut self, expr: &mut Expr, kind: UseKind) {
        let Some((name, fields)) = parse_place_expr(expr) else { return self.visit_children(expr) };
        let is_reborrowed = self.names_to_reborrow.contains(&name);
        let usage = self.record_use(name.unraw().to_string(), fields, kind);
        if is_reborrowed && usage.may_move_whole() && !usage.is_shadowed {
            let span = crate::syntax::tokens::mixed_site_at(name.span());
            *expr = syn::parse_quote_spanned!(span=> (&mut *#name));
        }
    }

    fn visit_children(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Reference(node) if node.mutability.is_some() => {
                self.visit_operand(&mut node.expr, UseKind::Mutated)
            }
            Expr::Reference(node) => self.visit_operand(&mut node.expr, UseKind::Borrowed),
            Expr::Unary(node) if matches!(node.op, syn::UnOp::Deref(_)) => {
                self.visit_operand(&mut node.expr, UseKind::InPlace)
            }
            Expr::Assign(node) => {
                self.visit_assignee(&mut node.left);
                self.visit_expr_mut(&mut node.right);
            }
            Expr::Binary(node) if is_compound_assignment(node.op) => {
                self.visit_operand(&mut node.left, UseKind::Mutated);
                self.visit_expr_mut(&mut node.right);
            }
            Expr::Index(node) => {
                self.visit_operand(&mut node.expr, UseKind::InPlace);
                self.visit_expr_mut(&mut node.index);
            }
            Expr::MethodCall(node) => {
                self.visit_operand(&mut node.receiver, UseKind::InPlace);
                // `drop(sender.send(x))` passes `x` to `send`, and drops only the result.
                self.visit_arguments(&mut node.args, false);
            }
            Expr::Call(node) => {
                self.visit_operand(&mut node.func, UseKind::InPlace);
                self.visit_arguments(
                    &mut node.args,
                    self.is_in_release || needs_last_owner(&node.func),
                );
            }
            Expr::Let(node) => {
                self.visit_expr_mut(&mut node.expr);
                self.visit_pat_mut(&mut node.pat);
            }
            Expr::If(node) => {
                self.with_scope(false, |collector| {
                    collector.visit_expr_mut(&mut node.cond);
                    collector.visit_block_mut(&mut node.then_branch);
                });
                if let Some((_, else_branch)) = &mut node.else_branch {
                    self.visit_expr_mut(else_branch);
                }
            }
            Expr::ForLoop(node) => self.with_scope(false, |collector| {
                collector.visit_expr_mut(&mut node.expr);
                collector.visit_pat_mut(&mut node.pat);
                collector.visit_block_mut(&mut node.body);
            }),
            Expr::While(node) => {
                self.with_scope(false, |collector| collector.visit_expr_while_mut(node))
            }
            Expr::Closure(node) => self.with_scope(node.capture.is_some(), |collector| {
                collector.visit_expr_closure_mut(node)
            }),
            Expr::Async(node) => self.with_scope(node.capture.is_some(), |collector| {
                collector.visit_expr_async_mut(node)
            }),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_arguments(&mut self, arguments: &mut Punctuated<Expr, Token![,]>, is_release: bool) {
        let was_in_release = std::mem::replace(&mut self.is_in_release, is_release);
        for argument in arguments {
            self.visit_operand(argument, UseKind::Passed);
        }
        self.is_in_release = was_in_release;
    }

    fn visit_assignee(&mut self, assignee: &mut Expr) {
        match assignee {
            Expr::Tuple(tuple) => {
                for element in &mut tuple.elems {
                    self.visit_assignee(element);
                }
            }
            _ => self.visit_operand(assignee, UseKind::Mutated),
        }
    }

    /// Scans macro arguments that do not parse as expressions.
    fn scan_opaque_tokens(&mut self, tokens: &TokenStream) {
        visit_tokens(tokens, |cursor| {
            if let TokenTree::Ident(name) = cursor.token
                && cursor.is_variable(name)
            {
                let fields = scan_field_accesses(cursor);
                let kind = match &cursor.after[fields.len()..] {
                    [next, ..] if is_punct(next, '.') => UseKind::InPlace,
                    [next, ..] if is_punct(next, '=') || is_punct(next, ':') => {
                        UseKind::NamedArgument
                    }
                    _ if cursor.follows_punct('&') || cursor.follows_punct('*') => {
                        UseKind::Borrowed
                    }
                    _ => UseKind::ByValue,
                };
                self.record_use(name.unraw().to_string(), quote!(#(#fields)*), kind);
            }
        });
    }

    fn scan_format_strings(&mut self, tokens: &TokenStream) {
        visit_tokens(tokens, |cursor| {
            for name in parse_format_captures(cursor.token) {
                self.record_use(name, TokenStream::new(), UseKind::Borrowed);
            }
        });
    }
}

impl VisitMut for UseCollector<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.visit_operand(expr, UseKind::ByValue);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.with_scope(false, |collector| visit_mut::visit_block_mut(collector, block));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.with_scope(false, |collector| visit_mut::visit_arm_mut(collector, arm));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        if let Some(init) = &mut local.init {
            self.visit_local_init_mut(init);
        }
        // After `let x = x;` the name refers to the same value, so it does not count as shadowed.
        let source = local.init.as_ref().and_then(|init| parse_place_expr(&init.expr));
        let is_rebinding = matches!((&local.pat, source), (syn::Pat::Ident(binding), Some((source_name, fields)))
            if binding.ident == source_name && fields.is_empty());
        if !is_rebinding || !self.names_to_reborrow.is_empty() {
            self.visit_pat_mut(&mut local.pat);
        }
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        self.bindings.push(pattern.ident.unraw().to_string());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        self.visit_expr_mut(&mut field.expr);
        if !matches!(field.expr, Expr::Path(_)) {
            field.colon_token.get_or_insert_with(|| parse_quote!(:));
        }
    }

    /// A macro is the only nested item that can refer to a local variable.
    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        if let syn::Item::Macro(item) = item {
            self.visit_macro_mut(&mut item.mac);
        }
    }

    fn visit_macro_mut(&mut self, macro_call: &mut syn::Macro) {
        let tokens = &macro_call.tokens;
        let may_hide_move = matches!(macro_call.delimiter, syn::MacroDelimiter::Brace(_));
        let Ok(arguments) = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens.clone())
        else {
            self.with_scope(may_hide_move || contains_ident(tokens, "move"), |collector| {
                collector.scan_opaque_tokens(tokens)
            });
            return self.scan_format_strings(tokens);
        };
        self.with_scope(may_hide_move, |collector| {
            for mut argument in arguments {
                let Expr::Assign(assignment) = &mut argument else {
                    collector.visit_expr_mut(&mut argument);
                    continue;
                };
                collector.visit_operand(&mut assignment.left, UseKind::NamedArgument);
                collector.visit_expr_mut(&mut assignment.right);
            }
        });
        self.scan_format_strings(tokens);
    }
}

/// Splits a place expression into its variable and its field accesses.
fn parse_place_expr(expr: &Expr) -> Option<(Ident, TokenStream)> {
    match ungroup_expr(expr) {
        Expr::Path(path) if path.qself.is_none() => {
            Some((path.path.get_ident()?.clone(), quote!()))
        }
        Expr::Field(syn::ExprField { base, dot_token, member, .. }) => {
            parse_place_expr(base).map(|(name, fields)| (name, quote!(#fields #dot_token #member)))
        }
        _ => None,
    }
}

/// Returns the field accesses, such as `.a.b`, that follow the token and precede any method call.
fn scan_field_accesses(cursor: TokenCursor<'_>) -> &[TokenTree] {
    let is_field = |index: &usize| match &cursor.after[*index..] {
        [dot, name @ (TokenTree::Ident(_) | TokenTree::Literal(_)), rest @ ..] => {
            let is_called = rest.first().is_some_and(is_parenthesized) || starts_path(rest);
            is_punct(dot, '.') && !is_ident(name, "await") && !is_called
        }
        _ => false,
    };
    &cursor.after[..2 * (0..).step_by(2).take_while(is_field).count()]
}

fn is_compound_assignment(operator: BinOp) -> bool {
    use BinOp::*;
    matches!(operator, AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_))
        || matches!(
            operator,
            BitXorAssign(_) | BitAndAssign(_) | BitOrAssign(_) | ShlAssign(_) | ShrAssign(_)
        )
}

/// Whether `callee` is `drop`, `try_unwrap`, or the `into_inner` of `Arc` or `Rc`.
fn needs_last_owner(callee: &Expr) -> bool {
    let Expr::Path(path) = ungroup_expr(callee) else { return false };
    let names: Vec<_> =
        path.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    matches!(names[..], [.., "drop" | "try_unwrap"] | [.., "Arc" | "Rc", "into_inner"])
}
