//! A [`Document`] as a PDF: `lines` breaks its text, `rows` stacks it, `pages` deals it out and
//! `draw` paints it. This file puts the objects together.

mod draw;
mod fonts;
mod lines;
mod pages;
mod rows;

use std::collections::HashMap;
use std::rc::Rc;

use pdf_writer::types::{ActionType, AnnotationType};
use pdf_writer::writers::{Destination, Resources};
use pdf_writer::{Filter, Finish, Name, Pdf, Rect, Ref, Str, TextStr};

use self::fonts::Fonts;
use self::lines::{Shaper, Type};
use self::rows::{Heading, Row, Setter};
use crate::document::{Document, Link, Page};
use crate::picture::{self, Data, Picture};
use crate::{Error, mark};

/// A page, and a height on it.
type Spot = (Ref, f32);

pub(crate) fn write(document: &Document, page: Page) -> Result<Vec<u8>, Error> {
    let (pictures, tallest_picture) = (&document.pictures[..], page.text_height() * 0.75);
    let shaper = Shaper { fonts: Fonts::load()?, pictures, tallest_picture };
    let mut setter = Setter { document, shaper, width: page.text_width() };
    let notes = Vec::from_iter((0..document.notes.len()).map(|index| setter.note(index)));
    let mut sheets = pages::paginate(&setter.body(), &notes, page.text_height());
    for (number, sheet) in (1_usize..).zip(&mut sheets) {
        let label = setter.shaper.label(&number.to_string(), Type::of(9.5));
        let left = (page.text_width() - label.width) / 2.0;
        let top = page.text_height() + (page.bottom / 2.0 - 8.0).max(0.0);
        sheet.push((top, Rc::new(Row::of(label, left, 9.5))));
    }

    let (mut pdf, mut next) = (Pdf::new(), Ref::new(1));
    let [catalog, tree, resources] = [(); 3].map(|()| next.bump());
    let ids = Vec::from_iter(sheets.iter().map(|_| next.bump()));
    pdf.pages(tree).kids(ids.iter().copied()).count(ids.len() as i32);
    let fonts = setter.shaper.fonts.embed(&mut pdf, &mut next)?;
    let images = pictures.iter().map(|picture| embed(&mut pdf, next.bump(), picture));
    let images: Vec<Ref> = images.collect::<Result<_, _>>()?;
    let mut shared = pdf.indirect(resources).start::<Resources>();
    let mut named = shared.fonts();
    for (number, font) in fonts {
        named.pair(Name(draw::font_name(number).as_bytes()), font);
    }
    named.finish();
    let mut named = shared.x_objects();
    for (index, image) in images.into_iter().enumerate() {
        named.pair(Name(draw::picture_name(index).as_bytes()), image);
    }
    named.finish();
    shared.finish();

    let headings = Vec::from_iter(sheets.iter().zip(&ids).flat_map(|(sheet, id)| {
        let spot = move |top: &f32| (*id, page.height - page.top - top);
        sheet.iter().filter_map(move |(top, row)| Some((row.heading.as_ref()?, spot(top))))
    }));
    let anchors: HashMap<_, _> = headings.iter().map(|(it, spot)| (&it.anchor, *spot)).collect();
    for (sheet, id) in sheets.iter().zip(&ids) {
        let ((content, links), stream) = (draw::draw(sheet, page), next.bump());
        pdf.stream(stream, &deflate(&content)).filter(Filter::FlateDecode);
        let mut annotations = Vec::new();
        for (area, link) in links {
            let id = next.bump();
            annotations.push(id);
            let mut annotation = pdf.annotation(id);
            annotation.subtype(AnnotationType::Link).rect(area).border(0.0, 0.0, 0.0, None);
            match link {
                Link::Web(to) => {
                    _ = annotation.action().action_type(ActionType::Uri).uri(Str(to.as_bytes()))
                }
                Link::Anchor(to) => {
                    if let Some(spot) = anchors.get(to) {
                        lead_to(
                            annotation.action().action_type(ActionType::GoTo).destination(),
                            *spot,
                        );
                    }
                }
            }
        }
        pdf.page(*id)
            .parent(tree)
            .media_box(Rect::new(0.0, 0.0, page.width, page.height))
            .contents(stream)
            .annotations(annotations)
            .pair(Name(b"Resources"), resources);
    }

    let outline = outline(&mut pdf, &mut next, &headings);
    let mut root = pdf.catalog(catalog);
    root.pages(tree).outlines(outline);
    if let Some(language) = &document.language {
        root.lang(TextStr(language));
    }
    root.finish();
    pdf.document_info(next.bump())
        .title(TextStr(&document.title()))
        .producer(TextStr("Crewbook"))
        .pair(Name(b"Crewbook"), Str(mark::blank().as_bytes()));
    Ok(pdf.finish())
}

fn embed(pdf: &mut Pdf, id: Ref, picture: &Picture) -> Result<Ref, Error> {
    let (bytes, filter) = match &picture.data {
        Data::Jpeg(jpeg) => (jpeg, Filter::DctDecode),
        Data::Png(png) => (&deflate(&picture::pixels(png)?), Filter::FlateDecode),
    };
    let mut image = pdf.image_xobject(id, bytes);
    image.filter(filter);
    image.width(picture.width as i32).height(picture.height as i32).bits_per_component(8);
    image.color_space().device_rgb();
    Ok(id)
}

/// The headings as a reader's bookmarks.
fn outline(pdf: &mut Pdf, next: &mut Ref, headings: &[(&Heading, Spot)]) -> Ref {
    // Entry 0 is the root, and entry n is heading n - 1.
    let ids = Vec::from_iter((0..=headings.len()).map(|_| next.bump()));
    let (mut children, mut open) = (vec![Vec::new(); ids.len()], Vec::<(usize, u8)>::new());
    for (entry, (heading, _)) in (1..).zip(headings) {
        open.retain(|(_, level)| *level < heading.level);
        children[open.last().map_or(0, |parent| parent.0)].push(entry);
        open.push((entry, heading.level));
    }
    let ends = |entry: usize| Some((ids[*children[entry].first()?], ids[*children[entry].last()?]));
    let mut root = pdf.outline(ids[0]);
    if let Some((first, last)) = ends(0) {
        root.first(first).last(last).count(children[0].len() as i32);
    }
    root.finish();
    for (parent, siblings) in children.iter().enumerate() {
        for (at, &entry) in siblings.iter().enumerate() {
            let (heading, spot) = headings[entry - 1];
            let mut item = pdf.outline_item(ids[entry]);
            item.title(TextStr(&heading.text)).parent(ids[parent]);
            if at > 0 {
                item.prev(ids[siblings[at - 1]]);
            }
            if let Some(&after) = siblings.get(at + 1) {
                item.next(ids[after]);
            }
            if let Some((first, last)) = ends(entry) {
                item.first(first).last(last).count(-(children[entry].len() as i32));
            }
            lead_to(item.dest(), spot);
        }
    }
    ids[0]
}

fn lead_to(destination: Destination, (page, height): Spot) {
    destination.page(page).xyz(0.0, height, None);
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6)
}
