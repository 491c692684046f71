use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Without the letters that are mistaken for digits.
const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// A short random name for a task, a question or a step. A run has the id of its first task.
///
/// Ids become file names, so only letters and digits are accepted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id([u8; Id::LENGTH]);

impl Id {
    const LENGTH: usize = 8;

    pub fn random() -> Self {
        Self(std::array::from_fn(|_| ALPHABET[fastrand::usize(..ALPHABET.len())]))
    }

    /// The same for the same `name`, such as a client's own id for something.
    pub fn derived(name: &str) -> Self {
        let hash = Hash::of(name).0;
        Self(std::array::from_fn(|at| ALPHABET[usize::from(hash.as_bytes()[at]) % ALPHABET.len()]))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        <[u8; Self::LENGTH]>::try_from(text.trim().to_ascii_lowercase().as_bytes())
            .ok()
            .filter(|bytes| bytes.iter().all(u8::is_ascii_alphanumeric))
            .map(Self)
            .ok_or_else(|| {
                Error::usage(format!("`{text}` is not an id"))
                    .hint("`crewbook tasks` and `crewbook inbox` list the ids.")
            })
    }
}

impl TryFrom<String> for Id {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.as_str().to_owned()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A BLAKE3 digest: hexadecimal in text formats, raw in binary ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hash(pub(crate) blake3::Hash);

impl Hash {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(bytes.as_ref()))
    }

    /// Its first 64 bits, as SQLite keeps a number.
    pub fn short(self) -> i64 {
        self.0.as_bytes().first_chunk().map_or(0, |start| i64::from_le_bytes(*start))
    }

    pub(crate) fn first_byte(self) -> u8 {
        self.0.as_bytes()[0]
    }

    /// A value that cannot be guessed.
    pub fn secret() -> std::io::Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self::of(random))
    }

    pub fn from_hex(hex: impl AsRef<[u8]>) -> Option<Self> {
        blake3::Hash::from_hex(hex).ok().map(Self)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_hex())
    }
}

impl Serialize for Hash {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&self.0.to_hex())
        } else {
            self.0.as_bytes().serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Self::from_hex(String::deserialize(deserializer)?)
                .ok_or_else(|| serde::de::Error::custom("not a hash"))
        } else {
            <[u8; 32]>::deserialize(deserializer).map(|bytes| Self(bytes.into()))
        }
    }
}
