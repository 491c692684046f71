//! A long list, a page at a time.

use maud::{Markup, html};
use serde::Deserialize;

/// The `page` of an address, which counts from 1.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Paging {
    page: usize,
}

impl Paging {
    /// The page that has the item at `index`.
    pub(crate) fn around(index: usize, size: usize) -> Self {
        Self { page: index / size + 1 }
    }

    pub(crate) fn is_given(self) -> bool {
        self.page > 0
    }

    /// How many items the earlier pages have.
    pub(crate) fn skipped(self, size: usize) -> usize {
        self.page.saturating_sub(1).saturating_mul(size)
    }

    /// This page's items, and whether more follow.
    pub(crate) fn of<T>(self, items: &[T], size: usize) -> (&[T], bool) {
        let rest = items.get(self.skipped(size)..).unwrap_or_default();
        (rest.get(..size).unwrap_or(rest), rest.len() > size)
    }

    /// `address` ends in `?` or `&`, and `next` labels the way onwards.
    pub(crate) fn links(self, address: &str, next: &str, has_more: bool) -> Markup {
        let page = self.page.max(1);
        html! {
            @if page > 1 || has_more {
                p.paging #paging {
                    @if page > 1 { a href={ (address) "page=" (page - 1) } { "Previous page" } }
                    @if has_more { a href={ (address) "page=" (page + 1) } { (next) } }
                }
            }
        }
    }
}
