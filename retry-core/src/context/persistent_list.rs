//! A persistent linked list. Clones share their tail, so each nesting level adds one node and copies none.

use std::sync::Arc;

pub(super) struct PersistentList<T: ?Sized>(Option<Arc<Node<T>>>);

struct Node<T: ?Sized> {
    item: Arc<T>,
    next: PersistentList<T>,
}

impl<T: ?Sized> PersistentList<T> {
    pub fn push(&mut self, item: Arc<T>) {
        self.0 = Some(Arc::new(Node { item, next: Self(self.0.take()) }));
    }

    /// Iterates from the most recently pushed item, which belongs to the innermost scope.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        std::iter::successors(self.0.as_deref(), |node| node.next.0.as_deref())
            .map(|node| &node.item)
    }

    /// Pushes the items of `other` that `self` lacks, preserving their order. Items are compared by address.
    pub fn merge(&mut self, other: &Self) {
        let is_missing = |item: &&Arc<T>| !self.iter().any(|existing| Arc::ptr_eq(existing, item));
        let missing_items: Vec<_> = other.iter().filter(is_missing).cloned().collect();
        for item in missing_items.into_iter().rev() {
            self.push(item);
        }
    }
}

impl<T: ?Sized> Default for PersistentList<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: ?Sized> Clone for PersistentList<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Iterative, because recursively dropping a long list would overflow the stack.
impl<T: ?Sized> Drop for PersistentList<T> {
    fn drop(&mut self) {
        while let Some(mut node) = self.0.take().and_then(Arc::into_inner) {
            self.0 = node.next.0.take();
        }
    }
}
