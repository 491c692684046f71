//! Rows, dealt out to pages, with each note at the foot of the page that has its mark.

use std::collections::VecDeque;
use std::rc::Rc;

use super::rows::{DARK, Row};

/// Between the body and the notes, with the rule in it.
const SEPARATION: f32 = 14.0;

/// Each row with its distance from the top margin.
pub(super) type Sheet = Vec<(f32, Rc<Row>)>;

pub(super) fn paginate(body: &[Rc<Row>], notes: &[Vec<Rc<Row>>], height: f32) -> Vec<Sheet> {
    let mut pages = Pages { height, ..Pages::default() };
    for kept in body.split_inclusive(|row| !row.keeps_next) {
        // What cannot stay together anyway is dealt out row by row.
        let size = if extent(kept) > height * 0.95 { 1 } else { kept.len() };
        for rows in kept.chunks(size) {
            let due = rows.iter().flat_map(|row| row.notes()).flat_map(|index| &notes[index]);
            pages.place(rows, due.cloned().collect());
        }
    }
    if pages.done.is_empty() || !pages.is_blank() {
        pages.turn();
    }
    pages.done
}

fn extent(rows: &[Rc<Row>]) -> f32 {
    rows.iter().map(|row| row.gap + row.height).sum()
}

#[derive(Default)]
struct Pages {
    height: f32,
    done: Vec<Sheet>,
    body: Sheet,
    used: f32,
    foot: Vec<Rc<Row>>,
}

impl Pages {
    fn place(&mut self, rows: &[Rc<Row>], notes: Vec<Rc<Row>>) {
        // A long note starts on its mark's page, and runs on to the next.
        let foot =
            if notes.is_empty() { 0.0 } else { SEPARATION + extent(&notes).min(self.height / 4.0) };
        if !self.is_blank() && extent(rows) + foot > self.free() {
            self.turn();
        }
        if self.body.is_empty()
            && let Some(head) = rows.first().and_then(|row| row.head.clone())
            && extent(&head) + extent(rows) + foot <= self.free()
        {
            head.iter().for_each(|row| self.push(row));
        }
        rows.iter().for_each(|row| self.push(row));
        let mut notes = VecDeque::from(notes);
        while let Some(row) = notes.pop_front() {
            let separation = if self.foot.is_empty() { SEPARATION } else { 0.0 };
            if !self.is_blank() && separation + row.gap + row.height > self.free() {
                self.turn();
            }
            self.foot.push(row);
        }
    }

    fn push(&mut self, row: &Rc<Row>) {
        let top = if self.body.is_empty() { 0.0 } else { self.used + row.gap };
        self.body.push((top, row.clone()));
        self.used = top + row.height;
    }

    fn is_blank(&self) -> bool {
        self.body.is_empty() && self.foot.is_empty()
    }

    fn free(&self) -> f32 {
        let foot = if self.foot.is_empty() { 0.0 } else { SEPARATION + extent(&self.foot) };
        self.height - self.used - foot
    }

    fn turn(&mut self) {
        let (mut sheet, mut top) =
            (std::mem::take(&mut self.body), self.height - extent(&self.foot));
        if !self.foot.is_empty() {
            sheet.push((top - 3.0, Rc::new(Row::rule(0.0, 120.0, 0.4, DARK))));
        }
        for row in self.foot.drain(..) {
            top += row.gap + row.height;
            sheet.push((top - row.height, row));
        }
        self.done.push(sheet);
        self.used = 0.0;
    }
}
