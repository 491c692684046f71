//! What the team remembers: every conversation, an index to find things again, and each agent's notes.
//!
//! Nothing here calls a model. Embeddings and reranking come in through [`search::Encoder`].

pub mod brain;
pub mod notes;
pub mod router;
pub mod search;
pub mod sessions;
pub mod terms;
