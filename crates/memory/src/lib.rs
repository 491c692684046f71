//! What the team remembers: every conversation, an index to find things again, and each agent's
//! notes.
//!
//! [`Sessions`](sessions::Sessions) is the record of conversations, and keeps a
//! [`Digest`](sessions::Digest) of each. The [`Index`](search::Index) is a cache over those and the
//! team's files, which answers a [`Query`](search::Query) with [`Hit`](search::Hit)s. The
//! [`Brain`](brain::Brain) keeps solved problems, each an [`Entry`](brain::Entry) that is found by
//! its error's signature. [`notes`] reads and changes an agent's memory file. The
//! [`Router`](router::Router) picks among these sources and the code map for a question, and
//! answers with a [`Capsule`](router::Capsule). All of them cut text into words with [`terms`].
//!
//! Nothing here calls a model. Embeddings and reranking come in through [`search::Encoder`].

pub mod brain;
mod language;
pub mod notes;
pub mod router;
pub mod search;
pub mod sessions;
pub mod terms;
