//! Addresses a nested token group by the indexes that lead to it.

use proc_macro2::{Group, TokenTree};

use super::tokens::{replace_contents, to_token_vec};

/// The index of a group among its siblings, for each level of nesting.
pub type GroupPath = Vec<usize>;

pub fn get_group(group: &Group, path: &[usize]) -> Group {
    path.iter().fold(group.clone(), |group, &index| {
        match to_token_vec(group.stream()).swap_remove(index) {
            TokenTree::Group(inner) => inner,
            _ => unreachable!("every index in a `GroupPath` must refer to a group"),
        }
    })
}

/// Returns the path to the first token, at any depth, that `find_index` selects among its siblings.
pub fn find_group(
    group: &Group,
    find_index: fn(&[TokenTree]) -> Option<usize>,
) -> Option<GroupPath> {
    let tokens = to_token_vec(group.stream());
    find_index(&tokens).map(|index| vec![index]).or_else(|| {
        tokens.iter().enumerate().find_map(|(index, token)| {
            let TokenTree::Group(inner) = token else { return None };
            Some([vec![index], find_group(inner, find_index)?].concat())
        })
    })
}

pub fn edit_group(
    group: &Group,
    path: &[usize],
    edit: &dyn Fn(Vec<TokenTree>) -> Vec<TokenTree>,
) -> Group {
    let mut tokens = to_token_vec(group.stream());
    let Some((&index, rest)) = path.split_first() else {
        return replace_contents(group, edit(tokens));
    };
    tokens[index] = edit_group(&get_group(group, &[index]), rest, edit).into();
    replace_contents(group, tokens)
}
