//! Git's names for contents and commits.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use sha2::Sha256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum ObjectId {
    Sha1([u8; 20]),
    Sha256([u8; 32]),
}

impl ObjectId {
    /// The name of a file with these bytes, in the repository that has the object `beside`.
    pub(super) fn of(bytes: &[u8], beside: Option<Self>) -> Self {
        let header = format!("blob {}\0", bytes.len());
        if Self::is_sha256(beside) {
            Self::Sha256(Sha256::new_with_prefix(header).chain_update(bytes).finalize().into())
        } else {
            Self::Sha1(Sha1::new_with_prefix(header).chain_update(bytes).finalize().into())
        }
    }

    pub(super) fn is_sha256(id: Option<Self>) -> bool {
        matches!(id, Some(Self::Sha256(_)))
    }

    pub(super) fn from_hex(hex: &[u8]) -> Option<Self> {
        fn decode<const N: usize>(hex: &[u8]) -> Option<[u8; N]> {
            let mut bytes = [0; N];
            base16ct::lower::decode(hex, &mut bytes).ok()?;
            Some(bytes)
        }
        match hex.len() {
            40 => decode(hex).map(Self::Sha1),
            64 => decode(hex).map(Self::Sha256),
            _ => None,
        }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes: &[u8] = match self {
            Self::Sha1(bytes) => bytes,
            Self::Sha256(bytes) => bytes,
        };
        write!(f, "{:x}", base16ct::HexDisplay(bytes))
    }
}
