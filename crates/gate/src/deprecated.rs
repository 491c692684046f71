//! Released names for what has moved or been renamed.

#[deprecated = "use `PathResolver`"]
pub type Map = crate::PathResolver;
