//! Part of a list.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Page<T, Cursor = u32> {
    pub items: Vec<T>,
    /// The `cursor` that asks for the next page. It is null on the last.
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    /// Part of a list that is all at hand, whose cursors are positions.
    pub fn of(all: impl IntoIterator<Item = T>, cursor: u32, limit: u32) -> Self {
        Page::ahead((0..).zip(all).skip(cursor as usize), limit)
    }
}

impl<T, Cursor> Page<T, Cursor> {
    /// The first `limit` items. If one more was fetched, its cursor is the next.
    pub fn ahead(fetched: impl IntoIterator<Item = (Cursor, T)>, limit: u32) -> Self {
        let mut fetched = fetched.into_iter();
        let items = fetched.by_ref().take(limit as usize).map(|(_, item)| item).collect();
        Self { items, next: fetched.next().map(|(cursor, _)| cursor) }
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Page<U, Cursor> {
        Page { items: self.items.into_iter().map(change).collect(), next: self.next }
    }
}
