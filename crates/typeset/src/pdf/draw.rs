//! One page's rows, as drawing commands.

use pdf_writer::{Content, Name, Rect, Str};

use super::fonts::Glyph;
use super::lines::{Colour, Ink, Pen};
use super::pages::Sheet;
use crate::document::{Link, Page};

/// The page's content, and where its links are.
pub(super) fn draw(sheet: &Sheet, page: Page) -> (Vec<u8>, Vec<(Rect, &Link)>) {
    let (mut content, mut links) = (Content::new(), Vec::new());
    let ceiling = page.height - page.top;
    for (top, row) in sheet {
        for shade in &row.boxes {
            let bottom = ceiling - top - shade.top - shade.height;
            fill(
                &mut content,
                shade.colour,
                [page.left + shade.left, bottom, shade.width, shade.height],
            );
        }
    }
    for (top, row) in sheet {
        for (left, baseline, line) in &row.lines {
            let (mut x, y) = (page.left + left, ceiling - top - baseline);
            for piece in &line.pieces {
                let width = piece.width();
                let height = match &piece.ink {
                    Ink::Text(pen, glyphs) => {
                        text(&mut content, pen, glyphs, x, y + pen.rise);
                        if pen.struck {
                            fill(
                                &mut content,
                                pen.colour,
                                [x, y + pen.rise + pen.size * 0.25, width, 0.6],
                            );
                        }
                        pen.size * 0.8
                    }
                    Ink::Picture { index, height, .. } => {
                        content.save_state().transform([width, 0.0, 0.0, *height, x, y]);
                        content.x_object(Name(picture_name(*index).as_bytes())).restore_state();
                        *height
                    }
                };
                links.extend(
                    piece.link.iter().map(|it| (Rect::new(x, y - 2.0, x + width, y + height), it)),
                );
                x += width;
            }
        }
    }
    (content.finish().into_vec(), links)
}

pub(super) fn font_name(number: usize) -> String {
    format!("F{number}")
}

pub(super) fn picture_name(index: usize) -> String {
    format!("P{index}")
}

fn fill(content: &mut Content, [red, green, blue]: Colour, [x, y, width, height]: [f32; 4]) {
    content.set_fill_rgb(red, green, blue).rect(x, y, width, height).fill_nonzero();
}

fn text(content: &mut Content, pen: &Pen, glyphs: &[Glyph], mut x: f32, y: f32) {
    let [red, green, blue] = pen.colour;
    content.set_fill_rgb(red, green, blue).begin_text();
    content.set_font(Name(font_name(pen.font).as_bytes()), pen.size);
    // An accent that is moved onto its letter starts a run of its own.
    for run in glyphs.chunk_by(|one, next| one.offset == next.offset) {
        let (right, up) = run[0].offset;
        content.set_text_matrix([1.0, 0.0, 0.0, 1.0, x + right * pen.size, y + up * pen.size]);
        let mut shown = content.show_positioned();
        let mut items = shown.items();
        for unkerned in run.split_inclusive(|glyph| glyph.advance != glyph.width) {
            items.show(Str(&Vec::from_iter(unkerned.iter().flat_map(|it| it.id.to_be_bytes()))));
            if let Some(last) = unkerned.last().filter(|it| it.advance != it.width) {
                items.adjust(((last.width - last.advance) * 1000.0).round());
            }
        }
        x += pen.size * run.iter().map(|glyph| glyph.advance).sum::<f32>();
    }
    content.end_text();
}
