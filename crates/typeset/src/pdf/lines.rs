//! Spans, broken into lines.

use std::mem::take;

use unicode_linebreak::{BreakOpportunity, linebreaks};

use super::fonts::{Fonts, Glyph};
use crate::document::{Inline, Link, Script, Span, Style};
use crate::picture::Picture;

pub(super) type Colour = [f32; 3];
const LINK: Colour = [0.10, 0.31, 0.61];

/// How a paragraph's text looks before its spans have their say.
#[derive(Clone, Copy)]
pub(super) struct Type {
    pub(super) size: f32,
    pub(super) style: Style,
    pub(super) colour: Colour,
}

impl Type {
    pub(super) fn of(size: f32) -> Self {
        Self { size, style: Style::default(), colour: [0.0; 3] }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Pen {
    pub(super) font: usize,
    pub(super) size: f32,
    pub(super) rise: f32,
    pub(super) colour: Colour,
    pub(super) struck: bool,
}

#[derive(Clone)]
pub(super) enum Ink {
    Text(Pen, Vec<Glyph>),
    Picture { index: usize, width: f32, height: f32 },
}

#[derive(Clone)]
pub(super) struct Piece {
    pub(super) ink: Ink,
    pub(super) link: Option<Link>,
    /// The note that this is the mark of.
    pub(super) note: Option<usize>,
}

impl Piece {
    pub(super) fn width(&self) -> f32 {
        match &self.ink {
            Ink::Text(pen, glyphs) => pen.size * glyphs.iter().map(|it| it.advance).sum::<f32>(),
            Ink::Picture { width, .. } => *width,
        }
    }
}

/// What stands between two places where a line may end.
#[derive(Default)]
pub(super) struct Word {
    pieces: Vec<Piece>,
    ends_line: bool,
}

impl Word {
    fn width(&self) -> f32 {
        self.pieces.iter().map(Piece::width).sum()
    }

    /// Without the spaces after it.
    fn inked_width(&self) -> f32 {
        let Some(Ink::Text(pen, glyphs)) = self.pieces.last().map(|it| &it.ink) else {
            return self.width();
        };
        let spaces = glyphs.iter().rev().take_while(|it| it.is_space);
        self.width() - pen.size * spaces.map(|it| it.advance).sum::<f32>()
    }
}

#[derive(Default)]
pub(super) struct Line {
    pub(super) pieces: Vec<Piece>,
    pub(super) width: f32,
}

impl Line {
    fn push(&mut self, piece: Piece) {
        match (self.pieces.last_mut(), piece) {
            (
                Some(Piece { ink: Ink::Text(pen, glyphs), link, note: None }),
                Piece { ink: Ink::Text(next_pen, more), link: next_link, note: None },
            ) if *pen == next_pen && *link == next_link => glyphs.extend(more),
            (_, piece) => self.pieces.push(piece),
        }
    }

    /// How far its tallest picture rises.
    pub(super) fn tallest(&self) -> f32 {
        let heights = self.pieces.iter().map(|piece| match piece.ink {
            Ink::Picture { height, .. } => height,
            Ink::Text(..) => 0.0,
        });
        heights.fold(0.0, f32::max)
    }
}

pub(super) struct Shaper<'a> {
    pub(super) fonts: Fonts,
    pub(super) pictures: &'a [Picture],
    pub(super) tallest_picture: f32,
}

impl Shaper<'_> {
    /// `room` is the widest that a picture may be.
    pub(super) fn words(&mut self, spans: &[Span], base: Type, room: f32) -> Vec<Word> {
        let texts = Vec::from_iter(spans.iter().map(|span| match &span.inline {
            Inline::Text(text) => text.replace('\t', "    "),
            // A word joiner, so that a mark stays with its word.
            Inline::Note(_) => "\u{2060}".to_owned(),
            Inline::Picture { .. } => "\u{FFFC}".to_owned(),
        }));
        let whole = texts.concat();
        let mut breaks = linebreaks(&whole).filter(|(at, _)| may_break(&whole, *at)).peekable();
        let (mut words, mut word, mut at) = (Vec::new(), Word::default(), 0);
        for (span, text) in spans.iter().zip(&texts) {
            let end = at + text.len();
            while at < end {
                let stop = breaks.next_if(|(stop, _)| *stop <= end);
                let until = stop.map_or(end, |(stop, _)| stop);
                word.pieces.extend(self.pieces(span, &whole[at..until], base, room));
                at = until;
                if let Some((_, kind)) = stop {
                    word.ends_line = kind == BreakOpportunity::Mandatory;
                    words.push(take(&mut word));
                }
            }
        }
        words
    }

    fn pieces(&mut self, span: &Span, text: &str, base: Type, room: f32) -> Vec<Piece> {
        let link = span.link.clone();
        let (text, note, script) = match span.inline {
            Inline::Text(_) => (text, None, span.style.script),
            Inline::Note(index) => (&*(index + 1).to_string(), Some(index), Some(Script::Super)),
            Inline::Picture { index, .. } => {
                let (width, height) = self.pictures[index].fit(room, self.tallest_picture);
                return vec![Piece {
                    ink: Ink::Picture { index, width, height },
                    link,
                    note: None,
                }];
            }
        };
        let style = Style {
            bold: base.style.bold || span.style.bold,
            italic: base.style.italic != span.style.italic,
            code: base.style.code || span.style.code,
            ..span.style
        };
        let (scale, rise) = match script {
            Some(Script::Super) => (0.7, 0.34 * base.size),
            Some(Script::Sub) => (0.7, -0.14 * base.size),
            None => (1.0, 0.0),
        };
        let size = base.size * scale * if span.style.code { 0.82 } else { 1.0 };
        let colour = if link.is_some() { LINK } else { base.colour };
        let piece = |(font, glyphs)| {
            let pen = Pen { font, size, rise, colour, struck: style.struck };
            Piece { ink: Ink::Text(pen, glyphs), link: link.clone(), note }
        };
        self.fonts.shape(text, style).into_iter().map(piece).collect()
    }

    /// A short text that is never broken.
    pub(super) fn label(&mut self, text: &str, base: Type) -> Line {
        let words = self.words(&[Span::plain(text)], base, f32::MAX);
        fill(words, f32::MAX, f32::MAX).swap_remove(0)
    }
}

/// Unicode also allows a break after any slash or hyphen, which tears `km/h` and `--flag` apart.
fn may_break(text: &str, at: usize) -> bool {
    let (before, after) = text.split_at(at);
    let Some(stem) = before.strip_suffix(['-', '/']) else { return true };
    after.is_empty() || stem.chars().rev().take(3).take_while(|it| !it.is_whitespace()).count() == 3
}

/// The widths of the longest word and of the longest unbroken line.
pub(super) fn extent(words: &[Word]) -> (f32, f32) {
    let lines = words.split_inclusive(|word| word.ends_line);
    (
        words.iter().map(Word::inked_width).fold(0.0, f32::max),
        lines.map(|line| line.iter().map(Word::width).sum()).fold(0.0, f32::max),
    )
}

/// Fills lines, of which there is at least one. The first may have another width than the rest.
pub(super) fn fill(words: Vec<Word>, first: f32, rest: f32) -> Vec<Line> {
    const SLACK: f32 = 0.01;
    let (mut lines, mut line, mut pen, mut room) = (Vec::new(), Line::default(), 0.0, first);
    for word in words.into_iter().flat_map(|word| split(word, first.min(rest) + SLACK)) {
        let inked = word.inked_width();
        if pen > 0.0 && pen + inked > room + SLACK {
            lines.push(take(&mut line));
            (pen, room) = (0.0, rest);
        }
        line.width = pen + inked;
        pen += word.width();
        word.pieces.into_iter().for_each(|piece| line.push(piece));
        if word.ends_line {
            lines.push(take(&mut line));
            (pen, room) = (0.0, rest);
        }
    }
    if lines.is_empty() || !line.pieces.is_empty() {
        lines.push(line);
    }
    lines
}

/// A word that is wider than the line may break after any letter.
fn split(word: Word, room: f32) -> Vec<Word> {
    if word.inked_width() <= room {
        return vec![word];
    }
    let letters = word.pieces.into_iter().flat_map(|piece| match &piece.ink {
        Ink::Text(pen, glyphs) if piece.note.is_none() => {
            let letter = |glyph: &Glyph| Ink::Text(pen.clone(), vec![*glyph]);
            glyphs
                .iter()
                .map(|it| Piece { ink: letter(it), link: piece.link.clone(), note: None })
                .collect()
        }
        _ => vec![piece],
    });
    let mut words = Vec::from_iter(letters.map(|it| Word { pieces: vec![it], ends_line: false }));
    words.last_mut().into_iter().for_each(|last| last.ends_line = word.ends_line);
    words
}
