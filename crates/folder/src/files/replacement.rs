//! New content for a file, in the form that it was saved in: its encoding, mark and line ends.

use std::ops::Range;

use serde::Deserialize;

use super::encoding::{Decoded, with_line_ends};
use crate::change::MAX_KEPT_BYTES;
use crate::{Error, Result, pattern};

/// An edit, in the words of the `Edit` tool.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
pub struct Replacement {
    pub old_string: String,
    pub new_string: String,
    #[serde(default)]
    pub replace_all: bool,
}

impl Replacement {
    /// Every byte outside the edit stays as it was.
    pub fn apply(&self, old: &[u8]) -> Result<Vec<u8>> {
        let not_text = || Error::failed("Edit changes only plain text files");
        let file = Decoded::new(old).filter(|_| !old.starts_with(b"%PDF-")).ok_or_else(not_text)?;
        let (places, to) = self.places(&file.text)?;
        refuse_mixing(&file, old, &to)?;

        let (mut new, mut rest, mut done) = (file.bom.clone(), &old[file.bom.len()..], 0);
        let mut take = |part: Range<usize>| {
            let length = file.length_of(&file.text[part], rest).ok_or_else(not_text)?;
            rest.split_off(..length).ok_or_else(not_text)
        };
        let usual = usual_line_end(&file.text);
        for place in places {
            new.extend(take(done..place.start)?);
            take(place.clone())?;
            let end =
                if to.contains('\n') { line_ends(&file.text[place.start..]).next() } else { None };
            new.extend(encoded(&file, &to.replace('\n', end.unwrap_or(usual)))?);
            done = place.end;
        }
        new.extend(rest);
        Ok(new)
    }

    /// The parts of `text` that change, and what takes the place of each.
    fn places(&self, text: &str) -> Result<(Vec<Range<usize>>, String)> {
        // Read shows `\n` whatever the file has, so that is how an agent quotes it.
        let [shown, from, to] =
            [text, &self.old_string, &self.new_string].map(|text| with_line_ends(text, "\n"));
        if from.is_empty() || from == to {
            return Err(Error::failed("old_string must not be empty, or the same as new_string"));
        }
        let starts: Vec<usize> = shown.match_indices(&from).map(|(at, _)| at).collect();
        match starts.len() {
            0 => Err(Error::failed("old_string does not occur in the file")
                .hint("Read it, and copy the text exactly.")),
            times @ 2.. if !self.replace_all => {
                Err(Error::failed(format!("old_string occurs {times} times"))
                    .hint("Include more of the text around it, or set replace_all."))
            }
            times if times.saturating_mul(to.len()) as u64 > MAX_KEPT_BYTES => {
                Err(Error::failed("the result would be over 20 MB"))
            }
            _ => {
                // What both strings start and end with only says where the edit is.
                let head = shared_bytes(from.chars(), to.chars());
                let tail = shared_bytes(from[head..].chars().rev(), to[head..].chars().rev());
                let shortened: Vec<usize> =
                    text.match_indices("\r\n").enumerate().map(|(n, (at, _))| at - n).collect();
                let in_text = |at: usize| at + shortened.partition_point(|end| *end < at);
                let place = |at: usize| in_text(at + head)..in_text(at + from.len() - tail);
                Ok((starts.into_iter().map(place).collect(), to[head..to.len() - tail].to_owned()))
            }
        }
    }
}

/// The bytes with which `content` replaces all of `old`. Line ends that it spells out are kept.
pub fn rewrite(old: &[u8], content: &str) -> Result<Vec<u8>> {
    let Some(file) = Decoded::new(old) else { return Ok(content.into()) };
    let content =
        if file.bom.is_empty() { content } else { content.trim_start_matches('\u{feff}') };
    refuse_mixing(&file, old, content)?;
    let end = if content.contains('\r') { "\n" } else { usual_line_end(&file.text) };
    Ok([&file.bom[..], &encoded(&file, &content.replace('\n', end))?].concat())
}

fn encoded(file: &Decoded, text: &str) -> Result<Vec<u8>> {
    file.encode_part(text).ok_or_else(|| {
        let lacked = text.chars().find(|c| file.encode_part(&c.to_string()).is_none());
        let (encoding, lacked) = (file.encoding.name(), lacked.unwrap_or_default());
        Error::failed(format!("the file's encoding is {encoding}, which has no {lacked:?}"))
            .hint("Do without that character, or have the file converted to UTF-8 first.")
    })
}

/// A few stray bytes make a UTF-8 file read as another encoding, and adding to it in that one would
/// spoil it further.
fn refuse_mixing(file: &Decoded, bytes: &[u8], added: &str) -> Result<()> {
    if file.is_unicode() || added.is_ascii() {
        return Ok(());
    }
    let stray: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    if stray * 3 > bytes.iter().filter(|byte| !byte.is_ascii()).count() {
        return Ok(());
    }
    let before = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let line = before.matches('\n').count() + 1;
    Err(Error::failed(format!("the file mixes UTF-8 with another encoding, first on line {line}"))
        .hint("Put that line right with Edit first, using only ASCII, and Read the file again."))
}

fn line_ends(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"\r\n?|\n").find_iter(text).map(|found| found.as_str())
}

fn usual_line_end(text: &str) -> &'static str {
    let times = |end: &&str| line_ends(text).filter(|found| found == end).count();
    ["\r", "\r\n", "\n"].into_iter().max_by_key(times).unwrap_or("\n")
}

fn shared_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(old: &[u8], from: &str, to: &str) -> Result<Vec<u8>> {
        Replacement { old_string: from.into(), new_string: to.into(), replace_all: true }.apply(old)
    }

    #[test]
    fn an_edit_keeps_the_bytes_around_it() {
        for (old, from, to, expected) in [
            (&b"\xef\xbb\xbfa\r\nb\r\nc"[..], "a\nb", "x\ny", &b"\xef\xbb\xbfx\r\ny\r\nc"[..]),
            (b"a\r\nb\r\n", "b", "x\ny", b"a\r\nx\r\ny\r\n"),
            (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
            (b"a\nb\nc\r\n", "a\nb", "x\ny", b"x\ny\nc\r\n"),
            (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nc\nd", b"a\r\nB\nc\r\nd\n"),
            (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
            (b"a\r\na\na", "a", "x\ny", b"x\r\ny\r\nx\ny\nx\ny"),
            (b"caf\xe9 a", "café", "thé", b"th\xe9 a"),
            (b"\xff\xfea\0\r\0\n\0b\0", "b", "é", b"\xff\xfea\0\r\0\n\0\xe9\0"),
            (
                b"\xef\xbb\xbf\x99a\xe2\x82 a",
                "a",
                "é",
                b"\xef\xbb\xbf\x99\xc3\xa9\xe2\x82 \xc3\xa9",
            ),
        ] {
            assert_eq!(edit(old, from, to).unwrap(), expected, "{from:?} in {old:?}");
        }
    }

    #[test]
    fn a_character_that_has_two_codes_keeps_the_one_it_had() {
        let words = encoding_rs::SHIFT_JIS
            .encode("設定ファイルを読み込みます。見つからない場合は既定値を使います。")
            .0;
        let with = |last: &[u8]| [&words[..], b"\x87\x90 ", last].concat();
        assert_eq!(edit(&with(b"old"), "old", "new").unwrap(), with(b"new"));
    }

    #[test]
    fn no_second_encoding_is_mixed_in() {
        let with = |last: &[u8]| ["Zoë paid €5 for the café.\n".as_bytes(), last].concat();
        let old = with(b"Old\x99 line\nTODO\n");
        assert_eq!(edit(&old, "TODO", "Done").unwrap(), with(b"Old\x99 line\nDone\n"));
        for refused in [edit(&old, "TODO", "Déjà vu"), rewrite(&old, "Déjà vu")] {
            assert!(refused.unwrap_err().message.ends_with("first on line 2"));
        }
        let lacking = edit(b"caf\xe9 a", " a", " Łódź").unwrap_err();
        assert_eq!(lacking.message, "the file's encoding is windows-1252, which has no 'Ł'");
    }

    #[test]
    fn a_rewritten_file_keeps_its_form() {
        for (old, content, expected) in [
            (&b"a\r\nb\r\n"[..], "x\ny\n", &b"x\r\ny\r\n"[..]),
            (b"a\nb\n", "x\r\ny\n", b"x\r\ny\n"),
            (b"\xef\xbb\xbfa", "\u{feff}x\n", b"\xef\xbb\xbfx\n"),
            (b"caf\xe9\n", "thé\n", b"th\xe9\n"),
            (b"\xfe\xff\0a", "x", b"\xfe\xff\0x"),
            (b"", "é\n", b"\xc3\xa9\n"),
        ] {
            assert_eq!(rewrite(old, content).unwrap(), expected);
        }
    }
}
