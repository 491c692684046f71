//! A translation memory in TMX 1.4. Units are only added, so what other programs put there stays.

use std::collections::{BTreeSet, HashMap};

use crewbook_folder::text::Decoded;
use crewbook_folder::{Error, Result};
use roxmltree::{NS_XML_URI, Node, ParsingOptions};
use serde::{Deserialize, Serialize};

use crate::Language;
use crate::tagged::{self, Piece};

/// The least likeness, in percent of words, at which a match is offered.
const NEAR: u8 = 70;
/// A near match has one of a segment's rarest words, and this many are looked up.
const RARE_WORDS: usize = 8;

pub struct Memory {
    file: Decoded,
    /// Each unit's texts, by language tag.
    units: Vec<Vec<(String, String)>>,
    /// Where `<body>` starts and ends.
    body: std::ops::Range<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Match {
    pub(crate) source: String,
    pub(crate) target: String,
    pub(crate) percent: u8,
}

impl Memory {
    /// No bytes are an empty memory.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let refusal = |why: &str| {
            Error::failed(format!("it is no TMX file: {why}")).hint("Mend it, or move it away.")
        };
        let empty = include_bytes!("../assets/empty.tmx");
        let file = Decoded::new(if bytes.trim_ascii().is_empty() { empty } else { bytes })
            .ok_or_else(|| refusal("it is not text"))?;
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let xml = roxmltree::Document::parse_with_options(&file.text, options)
            .map_err(|error| refusal(&error.to_string()))?;
        let body = Some(xml.root_element())
            .filter(|root| root.tag_name().name() == "tmx")
            .and_then(|root| children(root, "body").next())
            .ok_or_else(|| refusal("it has no <tmx> with a <body>"))?;
        let text = |variant: Node| {
            let language = variant.attribute((NS_XML_URI, "lang")).or(variant.attribute("lang"))?;
            Some((language.to_owned(), text_of(children(variant, "seg").next()?)))
        };
        let units = children(body, "tu").map(|it| children(it, "tuv").filter_map(text).collect());
        let (units, body) = (units.collect(), body.range());
        Ok(Self { file, units, body })
    }

    /// The translation of each source. A later unit wins.
    fn pairs(&self, from: &Language, into: &Language) -> HashMap<&str, &str> {
        let (mut pairs, mut is_source) = (HashMap::new(), HashMap::new());
        for unit in &self.units {
            let Some((_, target)) = unit.iter().find(|(tag, _)| into.covers(tag)) else { continue };
            let sources = unit.iter().filter(|(tag, _)| {
                *is_source.entry(tag).or_insert_with(|| {
                    let language = Language::named(tag);
                    let is_open = !language.is_known() || !from.is_known();
                    !into.covers(tag) && (is_open || language.code() == from.code())
                })
            });
            pairs.extend(sources.map(|(_, source)| (source.as_str(), target.as_str())));
        }
        pairs.retain(|_, target| !target.is_empty());
        pairs
    }

    /// Finds the best match of a segment. Only one with the same words and tags has 100 percent.
    pub(crate) fn finder(
        &self,
        from: &Language,
        into: &Language,
    ) -> impl Fn(&str) -> Option<Match> {
        let words = |text: &str| {
            Vec::from_iter(tagged::words(&tagged::plain(text).to_lowercase()).map(str::to_owned))
        };
        let pairs = self.pairs(from, into);
        let mut sources = Vec::from_iter(pairs.keys().map(|source| (*source, words(source))));
        sources.sort();
        let mut places: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, (_, words)) in sources.iter().enumerate() {
            words.iter().for_each(|word| places.entry(word.clone()).or_default().push(at));
        }
        move |segment| {
            let found = |source: &str, percent| {
                let target = (*pairs.get(source)?).to_owned();
                Some(Match { source: source.to_owned(), target, percent })
            };
            if let Some(exact) = found(segment, 100) {
                return Some(exact);
            }
            let own = words(segment);
            let distinct = BTreeSet::from_iter(&own);
            let mut rare = Vec::from_iter(distinct.iter().filter_map(|word| places.get(*word)));
            rare.sort_by_key(|places| places.len());
            let mut shared: HashMap<usize, usize> = HashMap::new();
            for at in rare.into_iter().take(RARE_WORDS).flatten() {
                *shared.entry(*at).or_default() += 1;
            }
            let mut likely = Vec::from_iter(shared);
            likely.sort_by_key(|(at, count)| {
                (std::cmp::Reverse(*count), sources[*at].1.len().abs_diff(own.len()), *at)
            });
            let likeness = likely.into_iter().take(20).map(|(at, _)| {
                let (source, other) = &sources[at];
                let changed = strsim::generic_levenshtein(&own, other);
                let percent = 100 - (100 * changed).div_ceil(own.len().max(other.len()));
                (percent.min(99) as u8, *source)
            });
            let (percent, source) = likeness.max().filter(|(percent, _)| *percent >= NEAR)?;
            found(source, percent)
        }
    }

    /// The file with those of the pairs that are news to it, and how many they are.
    pub(crate) fn with<'a>(
        &self,
        (from, into): (&Language, &Language),
        pairs: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> (Vec<u8>, usize) {
        let known = self.pairs(from, into);
        let variant = |language: &Language, text| {
            format!("      <tuv xml:lang=\"{}\"><seg>{}</seg></tuv>\n", language.tag, xml_of(text))
        };
        let new = pairs.filter(|(source, target)| known.get(source) != Some(target));
        let units = Vec::from_iter(new.map(|(source, target)| {
            let variants = variant(from, source) + &variant(into, target);
            format!("  <tu srclang=\"{}\">\n{variants}    </tu>\n  ", from.tag)
        }));
        let spliced = |units: &str| {
            let (text, body) = (&self.file.text, &self.file.text[self.body.clone()]);
            let body = match (body.strip_suffix("/>"), body.rsplit_once("</")) {
                (None, Some((start, end))) => format!("{start}{units}</{end}"),
                _ => format!("<body>\n  {units}</body>"),
            };
            [&text[..self.body.start], &body, &text[self.body.end..]].concat()
        };
        // An older encoding may lack some letters, which XML can give by number.
        let by_number = |c: char| if c.is_ascii() { c.into() } else { format!("&#{};", c as u32) };
        let (units, count) = (units.concat(), units.len());
        let bytes = (self.file.encode(&spliced(&units)))
            .or_else(|| {
                self.file.encode(&spliced(&units.chars().map(by_number).collect::<String>()))
            })
            .unwrap_or_else(|| spliced(&units).into_bytes());
        (bytes, count)
    }
}

fn children<'a, 'x>(node: Node<'a, 'x>, name: &str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

/// `x` ties a tag to the same one in the other language, and `i` ties an end to its start.
fn text_of(segment: Node) -> String {
    let (mut pieces, mut starts, mut tags) = (Vec::new(), HashMap::new(), 0);
    let is_text = |node: &Node| ["seg", "hi"].contains(&node.tag_name().name());
    for node in segment.descendants().filter(|node| node.parent().as_ref().is_some_and(is_text)) {
        let mut number = || {
            tags += 1;
            node.attribute("x").and_then(|number| number.parse().ok()).unwrap_or(tags)
        };
        pieces.push(match node.tag_name().name() {
            _ if node.is_text() => Piece::Words(node.text().unwrap_or_default().to_owned()),
            "bpt" => Piece::Open(*starts.entry(node.attribute("i")).or_insert_with(number)),
            "ept" => Piece::Close(starts.remove(&node.attribute("i")).unwrap_or_default()),
            "ph" | "it" | "ut" => Piece::Lone(number()),
            _ => continue,
        });
    }
    tagged::join(&pieces).trim().to_owned()
}

fn xml_of(text: &str) -> String {
    let pieces = tagged::pieces(text).into_iter().map(|piece| match piece {
        Piece::Words(_) => {
            let is_barred =
                |c| (c < ' ' && c != '\t' && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
            piece.to_string().replace('>', "&gt;").replace(is_barred, " ")
        }
        Piece::Open(number) => format!("<bpt i=\"{number}\" x=\"{number}\"/>"),
        Piece::Close(number) => format!("<ept i=\"{number}\"/>"),
        Piece::Lone(number) => format!("<ph x=\"{number}\"/>"),
    });
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "The rent &amp; <1>fees</1><2/> are due on the first day of each month";
    const TARGET: &str = "<2/>Czynsz i <1>opłaty</1> &lt; płatne ]]> co miesiąc";

    fn find(bytes: &[u8], into: &str, segment: &str) -> Option<(u8, String)> {
        let [from, into] = ["English", into].map(Language::named);
        let found = Memory::read(bytes).unwrap().finder(&from, &into)(segment);
        found.map(|found| (found.percent, found.target))
    }

    fn add(bytes: &[u8], target: &str) -> (Vec<u8>, usize) {
        let [from, into] = ["en", "pl"].map(Language::named);
        Memory::read(bytes).unwrap().with((&from, &into), [(SOURCE, target)].into_iter())
    }

    #[test]
    fn what_is_stored_is_found_exactly_or_nearly_and_the_latest_wins() {
        let (bytes, _) = add(b"", TARGET);
        assert_eq!(find(&bytes, "Polish", SOURCE), Some((100, TARGET.to_owned())));
        assert_eq!(find(&bytes, "Polish", &SOURCE.replace("first", "last")).unwrap().0, 91);
        assert_eq!(
            find(&bytes, "Polish", &SOURCE.to_uppercase().replace("&AMP;", "")).unwrap().0,
            99
        );
        assert_eq!(find(&bytes, "Polish", "The rent is high"), None);
        assert_eq!(find(&bytes, "German", SOURCE), None);
        assert_eq!(add(&bytes, TARGET), (bytes.clone(), 0));
        assert_eq!(find(&add(&bytes, "Nowe").0, "Polish", SOURCE).unwrap().1, "Nowe");
    }

    #[test]
    fn another_programs_memory_is_used_and_kept() {
        let unit = "<tu tuid=\"7\"><note>n</note><tuv xml:lang=\"EN-US\"><seg>A <bpt i=\"0\">&lt;b></bpt>\
            cat<ept i=\"0\">&lt;/b></ept></seg></tuv><tuv xml:lang=\"pl-PL\"><seg><bpt i=\"0\">&lt;b></bpt>\
            Kot<ept i=\"0\">&lt;/b></ept></seg></tuv></tu>";
        let page = format!(
            "\u{feff}<?xml version=\"1.0\" encoding=\"UTF-16\"?>\r\n<!DOCTYPE tmx SYSTEM \"tmx14.dtd\">\
             <tmx version=\"1.4\"><header/><body>{unit}</body></tmx>"
        );
        let (bytes, _) =
            add(&Vec::from_iter(page.encode_utf16().flat_map(u16::to_le_bytes)), TARGET);
        assert!(
            bytes.starts_with(b"\xff\xfe") && Decoded::new(&bytes).unwrap().text.contains(unit)
        );
        assert_eq!(find(&bytes, "pl", "A <1>cat</1>"), Some((100, "<1>Kot</1>".to_owned())));
        assert!(find(&add(b"<tmx><body/></tmx>", TARGET).0, "pl", SOURCE).is_some());
        assert!(Memory::read(b"<tmx><body>").is_err() && Memory::read(b"<html/>").is_err());
    }
}
