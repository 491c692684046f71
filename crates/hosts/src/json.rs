//! JSON as JavaScript writes it.

use serde::de::DeserializeOwned;

/// A string that was cut inside an emoji holds half of a surrogate pair, which strict readers
/// refuse. Such a half, and any byte that is not UTF-8, is read as U+FFFD.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes).or_else(|_| serde_json::from_str(&mended(bytes)))
}

/// The text that [`parse`] reads when the bytes themselves are refused.
pub fn mended(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let unit = |at: &str| u16::from_str_radix(at.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (kept, length) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&rest[..12], 12),
            (Some(0xd800..0xe000), _) => ("\u{fffd}", 6),
            _ if rest.starts_with(r"\\") => (r"\\", 2),
            _ => (r"\", 1),
        };
        mended.push_str(kept);
        rest = &rest[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_a_pair_is_replaced_and_a_whole_one_is_kept() {
        let read: String = super::parse(br#""a \ud83d b \udcb2 \ud83d\ude00 \\ud83d""#).unwrap();
        assert_eq!(read, "a \u{fffd} b \u{fffd} 😀 \\ud83d");
    }
}
