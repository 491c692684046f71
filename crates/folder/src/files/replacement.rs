use serde::Deserialize;

use crate::change::MAX_KEPT_BYTES;
use crate::text::Decoded;
use crate::{Error, Result};

/// An edit, in the words of the `Edit` tool.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
pub struct Replacement {
    pub old_string: String,
    pub new_string: String,
    #[serde(default)]
    pub replace_all: bool,
}

impl Replacement {
    /// Every byte outside the edit stays as it was: the encoding, its mark and the line ends.
    pub fn apply(&self, old: &[u8]) -> Result<Vec<u8>> {
        let file = Decoded::new(old).filter(|file| {
            file.encode(&file.text).as_deref() == Some(old) && !old.starts_with(b"%PDF-")
        });
        let file = file.ok_or_else(|| Error::failed("Edit changes only plain text files"))?;
        // Read shows `\n` whatever the file has, so the file's usual line end is tried first.
        let with = |end: &str| {
            [&self.old_string, &self.new_string]
                .map(|text| text.replace("\r\n", "\n").replace('\n', end))
        };
        let mostly_crlf = file.text.matches("\r\n").count() * 2 > file.text.matches('\n').count();
        let [usual, other] = if mostly_crlf { ["\r\n", "\n"] } else { ["\n", "\r\n"] }.map(with);
        let [from, to] = if file.text.contains(&usual[0]) { usual } else { other };
        match file.text.matches(&from).count() {
            _ if from.is_empty() || from == to => {
                Err(Error::failed("old_string must not be empty, or the same as new_string"))
            }
            0 => Err(Error::failed("old_string does not occur in the file")
                .hint("Read it, and copy the text exactly.")),
            times @ 2.. if !self.replace_all => {
                Err(Error::failed(format!("old_string occurs {times} times"))
                    .hint("Include more of the text around it, or set replace_all."))
            }
            times if times.saturating_mul(to.len()) as u64 > MAX_KEPT_BYTES => {
                Err(Error::failed("the result would be over 20 MB"))
            }
            _ => file.encode(&file.text.replace(&from, &to)).ok_or_else(|| {
                Error::failed("new_string has characters that the file's encoding lacks")
                    .hint("Rewrite the file with Write.")
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_bytes_around_it() {
        for (old, from, to, expected) in [
            (&b"\xef\xbb\xbfa\r\nb\r\nc"[..], "a\nb", "x\ny", &b"\xef\xbb\xbfx\r\ny\r\nc"[..]),
            (b"a\r\nb\r\n", "b", "x\ny", b"a\r\nx\r\ny\r\n"),
            (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
            (b"a\nb\nc\r\n", "a\nb", "x\ny", b"x\ny\nc\r\n"),
            (b"caf\xe9 a", "café", "thé", b"th\xe9 a"),
        ] {
            let input =
                Replacement { old_string: from.into(), new_string: to.into(), replace_all: false };
            assert_eq!(input.apply(old).unwrap(), expected);
        }
    }
}
