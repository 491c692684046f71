//! Released names for what has moved or been renamed.

#[deprecated = "use `ReceivedRequest`"]
pub type Request = crate::ReceivedRequest;
