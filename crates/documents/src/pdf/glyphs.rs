//! What a page draws: its glyphs, each with its text and its place, and its horizontal rules.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro::hayro_interpret::font::{self, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
    InterpreterCache, InterpreterSettings, InterpreterWarning, RenderContent, SoftMask,
    TransformExt, interpret_page,
};
use hayro::hayro_syntax::object::{self, Dict};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, BezPath, Point, Rect, Shape, Vec2};
use unicode_normalization::UnicodeNormalization;

/// Measured in points on the page as it is when turned so that this glyph reads from left to right.
pub(super) struct Glyph {
    pub(super) text: String,
    pub(super) left: f64,
    pub(super) right: f64,
    /// Grows downwards.
    pub(super) baseline: f64,
    pub(super) size: f64,
    /// Quarter turns clockwise.
    pub(super) turns: usize,
    /// From a Type 3 font, whose stated size may be in any unit.
    drawn: bool,
    /// As in the text that OCR lays over a scan.
    pub(super) invisible: bool,
}

#[derive(Default)]
pub(super) struct Drawing {
    pub(super) glyphs: Vec<Glyph>,
    pub(super) rules: Vec<Rect>,
    pub(super) bounds: Rect,
    pub(super) has_image: bool,
    /// Some of the page's text may be missing.
    pub(super) damaged: bool,
    /// For each open marked section, its first glyph and the text that stands for its glyphs.
    sections: Vec<(usize, Option<String>)>,
}

/// A page with more is a drawing, and its rules say nothing about footnotes.
const MOST_RULES: usize = 1000;

pub(super) fn draw<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Drawing {
    let (width, height) = page.render_dimensions();
    let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
    let lost_font = Arc::new(AtomicBool::new(false));
    let lost = Arc::clone(&lost_font);
    let settings = InterpreterSettings {
        render_content: RenderContent::PAGE,
        warning_sink: Arc::new(move |warning| {
            lost.fetch_or(
                matches!(warning, InterpreterWarning::UnsupportedFont),
                Ordering::Relaxed,
            );
        }),
        ..InterpreterSettings::default()
    };
    let mut drawing = Drawing { bounds, ..Drawing::default() };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let upright = page.initial_transform(true).to_kurbo();
        let mut context = Context::new(upright, bounds, cache, page.xref(), settings);
        interpret_page(page, &mut context, &mut drawing);
    }));
    drawing.damaged = outcome.is_err() || lost_font.load(Ordering::Relaxed);
    size_drawn_glyphs(&mut drawing.glyphs);
    drawing
}

/// Turns the page back, so that text with these `turns` reads from left to right.
pub(super) fn turn_back(turns: usize) -> Affine {
    let (cos, sin) = [(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)][turns % 4];
    Affine::new([cos, -sin, sin, cos, 0.0, 0.0])
}

/// A letter is about half as wide as its font is large.
fn size_drawn_glyphs(glyphs: &mut [Glyph]) {
    let drawn = glyphs.iter().filter(|glyph| glyph.drawn);
    let (widths, sizes) =
        drawn.fold((0.0, 0.0), |sum, glyph| (sum.0 + glyph.right - glyph.left, sum.1 + glyph.size));
    if widths > 0.0 && !(0.3..=1.05).contains(&(widths / sizes)) {
        for glyph in glyphs.iter_mut().filter(|glyph| glyph.drawn) {
            glyph.size *= 2.0 * widths / sizes;
        }
    }
}

impl<'a> Device<'a> for Drawing {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let vertical = run.writing_mode() == WritingMode::Vertical;
        for glyph in run.glyphs() {
            // A glyph's own space has 1,000 units to the em.
            let place = props.transform * glyph.transform();
            let [a, b, c, d, x, y] = place.as_coeffs();
            let (width, drawn) = match &**glyph {
                font::Glyph::Outline(outline) => (outline.advance_width(), false),
                font::Glyph::Type3(shape) => (shape.advance_width(), true),
            };
            let (along, width) = match vertical {
                true => (Vec2::new(-c, -d), 1000.0),
                false => (Vec2::new(a, b), width.map_or(500.0, f64::from)),
            };
            let size = 1000.0 * place.determinant().abs() / along.length();
            let origin = Point::new(x, y);
            if !size.is_normal() || !self.bounds.inflate(size, size).contains(origin) {
                continue;
            }
            let turns = match along.x.abs() >= along.y.abs() {
                true => 2 * usize::from(along.x < 0.0),
                false => 1 + 2 * usize::from(along.y < 0.0),
            };
            let [start, end] = [origin, origin + along * width].map(|at| turn_back(turns) * at);
            self.glyphs.push(Glyph {
                text: text_of(glyph),
                left: start.x.min(end.x),
                right: start.x.max(end.x),
                baseline: start.y,
                size,
                turns,
                drawn,
                invisible: matches!(mode, DrawMode::Invisible),
            });
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, _: &DrawMode) {
        if self.rules.len() < MOST_RULES && path.elements().len() <= 6 {
            let bounds = props.transform.transform_rect_bbox(path.bounding_box());
            if bounds.height() < 1.5 && bounds.width() > 20.0 {
                self.rules.push(bounds);
            }
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|found| found.get::<object::String<'_>>(b"ActualText"));
        let text = text.map(|text| plain(super::text_string(text.as_bytes())));
        self.sections.push((self.glyphs.len(), text));
    }

    fn end_marked_content(&mut self) {
        if let Some((start, Some(text))) = self.sections.pop()
            && let Some([first, rest @ ..]) = self.glyphs.get_mut(start..)
            && rest.iter().all(|glyph| (glyph.baseline - first.baseline).abs() < first.size)
        {
            first.text = text;
            first.right = rest.iter().fold(first.right, |right, glyph| right.max(glyph.right));
            self.glyphs.truncate(start + 1);
        }
    }

    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }
    fn pop_transparency_group(&mut self) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn push_clip_rect(&mut self, _: &Rect) {}
    fn pop_clip(&mut self) {}
    fn draw_image(&mut self, _: Image<'a, '_>, _: ImageDrawProps<'a>) {
        self.has_image = true;
    }
}

fn text_of(glyph: &font::Glyph<'_>) -> String {
    plain(match (glyph.as_unicode(), glyph) {
        (Some(BfString::Char(letter)), _) => letter.into(),
        (Some(BfString::String(letters)), _) => letters,
        (None, font::Glyph::Outline(outline)) if outline.font_data().is_some() => "\u{FFFD}".into(),
        (None, _) => guess(glyph.char_code()),
    })
}

/// Type 1 and Type 3 fonts with nameless glyphs mostly come from TeX, and keep its codes.
fn guess(code: u32) -> String {
    match code {
        11 | 27 => "ff".into(),
        12 | 28 => "fi".into(),
        13 | 29 => "fl".into(),
        14 | 30 => "ffi".into(),
        15 | 31 => "ffl".into(),
        32..127 => char::from(code as u8).into(),
        _ => "\u{FFFD}".into(),
    }
}

/// A search for "significant" must find it with its ligature.
pub(super) fn plain(text: String) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text;
    }
    let mut plain = String::new();
    for letter in text.chars() {
        match letter {
            // Ligatures, Hebrew and Arabic forms, and radicals that stand in for Han characters.
            '\u{FB00}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' | '\u{2F00}'..='\u{2FDF}' => {
                plain.extend(std::iter::once(letter).nfkc());
            }
            '\u{AD}' | '\u{2010}' | '\u{2011}' => plain.push('-'),
            '\u{200B}' | '\u{FEFF}' => {}
            _ if letter.is_whitespace() => plain.push(' '),
            _ if letter.is_control() => plain.push('\u{FFFD}'),
            _ => plain.push(letter),
        }
    }
    plain
}
