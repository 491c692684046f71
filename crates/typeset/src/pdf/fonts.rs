//! The built-in fonts: which one has a letter, how it shapes a word, and its subset in the file.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pdf_writer::types::{CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Filter, Finish, Name, Pdf, Rect, Ref, Str};
use rustybuzz::ttf_parser::{GlyphId, Tag, name_id};
use rustybuzz::{BufferClusterLevel, Direction, Face, Feature, ShapePlan, UnicodeBuffer};
use subsetter::GlyphRemapper;

use super::deflate;
use crate::Error;
use crate::document::Style;

/// Regular, bold, italic and both, for text and for code. The last two only fill gaps.
const NAMES: [&str; 10] = [
    "LibertinusSerif-Regular",
    "LibertinusSerif-Bold",
    "LibertinusSerif-Italic",
    "LibertinusSerif-BoldItalic",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSansMono-Oblique",
    "DejaVuSansMono-BoldOblique",
    "NewCM10-Regular",
    "NewCMMath-Regular",
];
const MONO: usize = 4;
const FALLBACKS: [usize; 4] = [0, 8, 9, MONO];
const IDENTITY: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

/// Lengths are fractions of the font's size.
#[derive(Clone, Copy)]
pub(super) struct Glyph {
    /// Its number in the subset.
    pub(super) id: u16,
    /// The font's own width for it, and how far the pen moves here.
    pub(super) width: f32,
    pub(super) advance: f32,
    pub(super) offset: (f32, f32),
    pub(super) is_space: bool,
}

pub(super) struct Fonts {
    fonts: Vec<Font>,
    missing: BTreeSet<char>,
}

struct Font {
    name: &'static str,
    data: &'static [u8],
    face: Face<'static>,
    subset: GlyphRemapper,
    /// What each glyph of the subset reads as.
    texts: BTreeMap<u16, String>,
    plans: HashMap<rustybuzz::Script, ShapePlan>,
    words: HashMap<String, Vec<Glyph>>,
}

impl Fonts {
    pub(super) fn load() -> Result<Self, Error> {
        let font = |name: &'static str| {
            typst_assets::fonts().find_map(|data| {
                let face = Face::from_slice(data, 0)?;
                let mut names =
                    face.names().into_iter().filter(|it| it.name_id == name_id::POST_SCRIPT_NAME);
                names.any(|it| it.to_string().is_some_and(|it| it == name)).then(|| Font {
                    name,
                    data,
                    face,
                    subset: GlyphRemapper::new(),
                    texts: BTreeMap::new(),
                    plans: HashMap::new(),
                    words: HashMap::new(),
                })
            })
        };
        let fonts =
            NAMES.map(|name| font(name).ok_or_else(|| Error::Packing(format!("no font {name}"))));
        Ok(Self { fonts: fonts.into_iter().collect::<Result<_, _>>()?, missing: BTreeSet::new() })
    }

    /// The text as runs of glyphs, each with its font.
    pub(super) fn shape(&mut self, text: &str, style: Style) -> Vec<(usize, Vec<Glyph>)> {
        let wanted = MONO * usize::from(style.code)
            + usize::from(style.bold)
            + 2 * usize::from(style.italic);
        let mut runs: Vec<(usize, String)> = Vec::new();
        for letter in text.chars().filter(|letter| !is_invisible(*letter)) {
            let has = |font: &usize| self.fonts[*font].face.glyph_index(letter).is_some();
            let font = [wanted].into_iter().chain(FALLBACKS).find(has);
            match (font.filter(|_| !is_right_to_left(letter)), runs.last_mut()) {
                (None, _) => _ = self.missing.insert(letter),
                (Some(font), Some((last, run))) if font == *last => run.push(letter),
                (Some(font), _) => runs.push((font, letter.into())),
            }
        }
        runs.into_iter().map(|(font, run)| (font, self.fonts[font].shape(run))).collect()
    }

    /// Writes the fonts that were used, and gives each one's number and reference.
    pub(super) fn embed(&self, pdf: &mut Pdf, next: &mut Ref) -> Result<Vec<(usize, Ref)>, Error> {
        if !self.missing.is_empty() {
            return Err(Error::MissingLetters(self.missing.iter().copied().collect()));
        }
        let used = self.fonts.iter().enumerate().filter(|(_, font)| !font.words.is_empty());
        used.map(|(number, font)| Ok((number, font.embed(pdf, next)?))).collect()
    }
}

impl Font {
    fn em(&self, units: impl Into<i32>) -> f32 {
        units.into() as f32 / self.face.units_per_em() as f32
    }

    fn width(&self, glyph: u16) -> f32 {
        self.em(self.face.glyph_hor_advance(GlyphId(glyph)).unwrap_or_default())
    }

    fn shape(&mut self, word: String) -> Vec<Glyph> {
        if let Some(known) = self.words.get(&word) {
            return known.clone();
        }
        let mut buffer = UnicodeBuffer::new();
        buffer.push_str(&word);
        buffer.set_direction(Direction::LeftToRight);
        buffer.set_cluster_level(BufferClusterLevel::MonotoneCharacters);
        buffer.guess_segment_properties();
        let script = buffer.script();
        buffer.set_script(script);
        // Without ligatures, every reader finds and copies the words as they were typed.
        let plan = self.plans.entry(script).or_insert_with(|| {
            let off = [b"liga", b"clig"].map(|name| Feature::new(Tag::from_bytes(name), 0, ..));
            ShapePlan::new(&self.face, Direction::LeftToRight, Some(script), None, &off)
        });
        let shaped = rustybuzz::shape_with_plan(&self.face, plan, buffer);
        let (infos, mut glyphs) = (shaped.glyph_infos(), Vec::new());
        for (at, (info, position)) in infos.iter().zip(shaped.glyph_positions()).enumerate() {
            let end = infos.get(at + 1).map_or(word.len(), |next| next.cluster as usize);
            let text = word.get(info.cluster as usize..end).unwrap_or_default();
            let id = self.subset.remap(info.glyph_id as u16);
            if !text.is_empty() {
                self.texts.entry(id).or_insert_with(|| text.replace('\u{A0}', " "));
            }
            glyphs.push(Glyph {
                id,
                width: self.width(info.glyph_id as u16),
                advance: self.em(position.x_advance),
                offset: (self.em(position.x_offset), self.em(position.y_offset)),
                is_space: text == " ",
            });
        }
        self.words.insert(word, glyphs.clone());
        glyphs
    }

    fn embed(&self, pdf: &mut Pdf, next: &mut Ref) -> Result<Ref, Error> {
        let [font, descendant, descriptor, cmap, file] = [(); 5].map(|()| next.bump());
        let subset = subsetter::subset(self.data, 0, &self.subset)
            .map_err(|error| Error::Packing(error.to_string()))?;
        // Two different subsets must not share a name, or merging two PDFs would mix them up.
        let hash = blake3::hash(&subset);
        let tag: String =
            hash.as_bytes()[..6].iter().map(|it| char::from(b'A' + it % 26)).collect();
        let name = format!("{tag}+{}", self.name);
        let name = Name(name.as_bytes());
        let outlines = rustybuzz::ttf_parser::RawFace::parse(&subset, 0).ok();
        let cff = outlines.and_then(|face| face.table(Tag::from_bytes(b"CFF ")));

        pdf.type0_font(font)
            .base_font(name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(descendant)
            .to_unicode(cmap);
        let mut cid = pdf.cid_font(descendant);
        cid.subtype(if cff.is_some() { CidFontType::Type0 } else { CidFontType::Type2 });
        cid.base_font(name).system_info(IDENTITY).font_descriptor(descriptor);
        if cff.is_none() {
            cid.cid_to_gid_map_predefined(Name(b"Identity"));
        }
        cid.widths().consecutive(0, self.subset.remapped_gids().map(|it| self.width(it) * 1000.0));
        cid.finish();

        let (face, scaled) = (&self.face, |units: i16| self.em(units) * 1000.0);
        let bounds = face.global_bounding_box();
        let [left, bottom, right, top] =
            [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(scaled);
        let mut flags = FontFlags::SYMBOLIC;
        flags.set(FontFlags::ITALIC, face.is_italic());
        flags.set(FontFlags::FIXED_PITCH, face.is_monospaced());
        let mut about = pdf.font_descriptor(descriptor);
        about
            .name(name)
            .flags(flags)
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(face.italic_angle())
            .ascent(scaled(face.ascender()))
            .descent(scaled(face.descender()))
            .cap_height(scaled(face.capital_height().unwrap_or(face.ascender())))
            .stem_v(80.0);
        if cff.is_some() {
            about.font_file3(file)
        } else {
            about.font_file2(file)
        };
        about.finish();

        let mut texts = UnicodeCmap::new(Name(b"Custom"), IDENTITY);
        self.texts.iter().for_each(|(id, text)| texts.pair_with_multiple(*id, text.chars()));
        pdf.stream(cmap, &deflate(&texts.finish())).filter(Filter::FlateDecode);
        let packed = deflate(cff.unwrap_or(&subset));
        let mut stream = pdf.stream(file, &packed);
        stream.filter(Filter::FlateDecode);
        if cff.is_some() {
            stream.pair(Name(b"Subtype"), Name(b"CIDFontType0C"));
        }
        Ok(font)
    }
}

/// These only steer line breaks or the choice of a glyph.
fn is_invisible(letter: char) -> bool {
    matches!(letter, '\n' | '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2028}' | '\u{2029}' | '\u{2060}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}')
}

/// The fonts have some Hebrew and Arabic, but lines are only set from the left.
fn is_right_to_left(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}')
}
