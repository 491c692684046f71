//! Text in the encoding that it was saved in. `chardetng` tells which that is.

use std::io::{self, BufRead, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// The detector is slow, and this much of the lines that are not ASCII is plenty for it.
const SAMPLE_BYTES: usize = 8192;

/// A file's text, with what it takes to write it back the way it was saved.
#[derive(Debug)]
pub struct Decoded {
    pub text: String,
    pub(super) encoding: &'static Encoding,
    pub(super) bom: Vec<u8>,
    /// Whether some bytes mean nothing in its encoding, and stand as U+FFFD.
    is_lossy: bool,
}

impl Decoded {
    /// `None` means that it is not text.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let (text, encoding, is_lossy) = detect(bytes).ok()?.decode(bytes);
        let bom = bytes[..Encoding::for_bom(bytes).map_or(0, |(_, length)| length)].to_vec();
        (!text.contains('\0')).then(|| Self { text: text.into_owned(), encoding, bom, is_lossy })
    }

    /// A new text for the whole file. `None` if its encoding lacks one of the characters, or if
    /// bytes that could not be read would be lost.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let body = self.encode_part(text).filter(|_| !self.is_lossy)?;
        Some([&self.bom[..], &body].concat())
    }

    pub(super) fn encode_part(&self, text: &str) -> Option<Vec<u8>> {
        // `encoding_rs` reads UTF-16, but does not write it.
        if self.encoding == UTF_16LE {
            Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
        } else if self.encoding == UTF_16BE {
            Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect())
        } else {
            let (bytes, _, is_lossy) = self.encoding.encode(text);
            (!is_lossy).then(|| bytes.into_owned())
        }
    }

    /// How many of `bytes` were read as `text`, which they start with. Encoding `text` again would
    /// not tell, since a stray byte has no character and some characters have two codes.
    pub(super) fn length_of(&self, text: &str, bytes: &[u8]) -> Option<usize> {
        let read = |length: usize| self.encoding.decode_without_bom_handling(&bytes[..length]).0;
        let characters = text.chars().count();
        let (mut least, mut most) = (0, bytes.len().min(4 * characters));
        while least < most {
            let middle = most - (most - least) / 2;
            if read(middle).chars().count() <= characters {
                least = middle;
            } else {
                most = middle - 1;
            }
        }
        (read(least) == text).then_some(least)
    }

    pub(super) fn is_unicode(&self) -> bool {
        self.encoding.output_encoding() == UTF_8
    }
}

/// The text of a file, with `\n` line ends. `None` means that it is not text.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let text = Decoded::new(bytes)?.text;
    Some(if text.contains('\r') { with_line_ends(&text, "\n") } else { text })
}

pub(super) fn with_line_ends(text: &str, end: &str) -> String {
    crate::pattern!(r"\r\n?|\n").replace_all(text, end).into_owned()
}

/// The encoding of a file, unless it starts with a byte order mark. Decoders heed that themselves.
pub(super) fn detect(mut file: impl BufRead) -> io::Result<&'static Encoding> {
    // The first release read UTF-16 that has no mark, and the detector does not know it.
    match file.fill_buf()? {
        [1..=255, 0, 1..=255, 0, ..] => return Ok(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => return Ok(UTF_16BE),
        _ => {}
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let (mut sampled, mut line) = (0, Vec::new());
    while sampled < SAMPLE_BYTES {
        line.clear();
        let is_last = file.by_ref().take(SAMPLE_BYTES as u64).read_until(b'\n', &mut line)? == 0;
        if is_last {
            detector.feed(&[], true);
            break;
        }
        if !line.is_ascii() {
            detector.feed(&line, false);
            sampled += line.len();
        }
    }
    Ok(detector.guess(None, Utf8Detection::Allow))
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn a_file_is_written_back_as_it_was_saved() {
        let utf16: Vec<u8> = "café\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let marked = [&[0xff, 0xfe], &utf16[..]].concat();
        for bytes in ["\u{feff}café\r\n".as_bytes(), b"caf\xe9\r\n", &utf16, &marked] {
            assert_eq!(decode(bytes).unwrap(), "café\n");
            let file = Decoded::new(bytes).unwrap();
            assert_eq!(file.encode(&file.text).unwrap(), bytes);
        }
        assert!(Decoded::new(b"caf\xe9").unwrap().encode("Łódź").is_none());
        assert!(decode(b"\x7fELF\0\0\x01\0\0\0").is_none());
    }

    #[test]
    fn older_encodings_are_read_wherever_their_text_starts() {
        for (encoding, words) in [
            (SHIFT_JIS, "設定ファイルを読み込みます。見つからない場合は既定値を使います。"),
            (GBK, "这个文件记录了每个月的销售情况。"),
            (WINDOWS_1251, "Этот файл хранит итоги продаж за месяц."),
            (WINDOWS_1250, "Zażółć gęślą jaźń, a potem wróć do źródła."),
            (WINDOWS_1252, "Don’t pay €5 for the crème brûlée."),
            (UTF_8, "Zoë 🦀"),
        ] {
            let text = format!("{}{words}\n", "plain line\n".repeat(5000));
            assert_eq!(decode(&encoding.encode(&text).0).unwrap().lines().last(), Some(words));
        }
    }
}
