//! Turns home's paths into the machine's and back, in scripts, output and text files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crewbook_folder::{Context, Result};
use ignore::WalkBuilder;

/// A larger file is left as it is.
const LARGEST: u64 = 128 << 20;

/// Pairs of a folder's path and what is put in its place.
#[derive(Clone)]
pub(super) struct Translation([(String, String); 2]);

impl Translation {
    pub(super) fn new(pairs: [(&PathBuf, &PathBuf); 2]) -> Self {
        Self(pairs.map(|(from, to)| (from.display().to_string(), to.display().to_string())))
    }

    pub(super) fn reversed(&self) -> Self {
        Self(self.0.clone().map(|(from, to)| (to, from)))
    }

    pub(super) fn text(&self, text: &str) -> String {
        let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let mut found = Vec::new();
        for (from, to) in &self.0 {
            let places = text.match_indices(from).map(|(at, _)| (at, at + from.len(), to));
            found.extend(places.filter(|&(_, end, _)| !text[end..].starts_with(is_in_name)));
        }
        // Where one folder lies in the other, the longer path wins.
        found.sort_by_key(|&(at, end, _)| (at, std::cmp::Reverse(end)));
        let (mut translated, mut done) = (String::with_capacity(text.len()), 0);
        for (at, end, to) in found {
            if at >= done {
                translated.extend([&text[done..at], to]);
                done = end;
            }
        }
        translated + &text[done..]
    }

    /// Rewrites every text file in `folder`.
    pub(super) async fn files(&self, folder: &Path) -> Result<()> {
        let translation = self.clone();
        let walk = WalkBuilder::new(folder).standard_filters(false).build();
        let rewriting = tokio::task::spawn_blocking(move || {
            walk.flatten().try_for_each(|entry| translation.file(entry.path()).map(drop))
        });
        rewriting.await.unwrap_or_else(|error| Err(error.into())).cannot("translate a file's paths")
    }

    /// Rewrites it if it is a text file, and says whether that changed it.
    pub(super) fn file(&self, path: &Path) -> io::Result<bool> {
        if !path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST) {
            return Ok(false);
        }
        let Ok(text) = fs::read_to_string(path) else { return Ok(false) };
        let translated = self.text(&text);
        if translated == text || text.contains('\0') {
            return Ok(false);
        }
        // A new file, since this one may be read-only, or share its content with another.
        let permissions = fs::metadata(path)?.permissions();
        fs::remove_file(path)?;
        fs::write(path, translated)?;
        fs::set_permissions(path, permissions).map(|()| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_paths_are_translated_once_and_come_back() {
        let [tree, there, temp, scratch] = ["/a", "/a/tmp/r", "/a/tmp", "/s"].map(PathBuf::from);
        let outward = Translation::new([(&tree, &there), (&temp, &scratch)]);
        let text = "cd /a; cat '/a/x' /a/tmp/y /ab";
        assert_eq!(outward.text(text), "cd /a/tmp/r; cat '/a/tmp/r/x' /s/y /ab");
        assert_eq!(outward.reversed().text(&outward.text(text)), text);
    }
}
