//! What the owner types while a run works. The line editor would fight the progress lines for the
//! screen, and cannot be stopped when a question comes, so here the keys are read one by one.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use rustix::process::getpgrp;
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetpgrp, tcsetattr,
};

use crate::completion::Completions;
use crate::prompt;

/// How often the keys are read. An Esc that nothing follows for this long starts no sequence.
const TICK: Duration = Duration::from_millis(30);
const ESC: u8 = 0x1b;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Input {
    /// The unfinished line has changed.
    Edited,
    Line(String),
    Escape,
}

/// Holds the terminal, and gives it back as it was when dropped.
pub(crate) struct Typing {
    /// The terminal's own modes, once they have been changed.
    usual: Option<Termios>,
    line: Line,
    completions: Completions,
}

impl Typing {
    pub(crate) fn new(completions: Completions) -> Self {
        Self { usual: None, line: Line::default(), completions }
    }

    pub(crate) fn draft(&self) -> &str {
        &self.line.text
    }

    /// Loses nothing if it is given up.
    pub(crate) async fn next(&mut self) -> Input {
        // A pager at the other end of a pipe reads the same keys.
        if !prompt::is_terminal() || !io::stdout().is_terminal() {
            return std::future::pending().await;
        }
        loop {
            if let Some(input) = self.line.next(&self.completions) {
                return input;
            }
            let is_held = is_in_foreground() && self.hold().is_ok();
            tokio::time::sleep(TICK).await;
            let mut keys = [0; 4096];
            let is_held = is_held && is_in_foreground();
            let ready = is_held && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|n| n > 0);
            match ready.then(|| rustix::io::read(io::stdin(), &mut keys)) {
                Some(Ok(length)) if length > 0 => self.line.unread.extend(&keys[..length]),
                _ if self.line.ends_in_escape() => return Input::Escape,
                _ => {}
            }
        }
    }

    /// A shell puts its own modes back after Ctrl-Z, so they are looked at each time.
    fn hold(&mut self) -> io::Result<()> {
        let mut modes = tcgetattr(io::stdin())?;
        if self.usual.is_some() && !modes.local_modes.contains(LocalModes::ICANON) {
            return Ok(());
        }
        self.usual.get_or_insert_with(|| modes.clone());
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 0;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
        io::stderr().write_all(b"\x1b[?2004h")
    }
}

impl Drop for Typing {
    fn drop(&mut self) {
        if let Some(usual) = self.usual.as_ref().filter(|_| is_in_foreground()) {
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, usual);
            let _ = io::stderr().write_all(b"\x1b[?2004l");
        }
    }
}

/// A job in the background is stopped if it touches the terminal.
fn is_in_foreground() -> bool {
    tcgetpgrp(io::stdin()).is_ok_and(|group| group == getpgrp())
}

/// A line in the making.
#[derive(Default)]
struct Line {
    text: String,
    /// What has come from the terminal, and is not yet a whole key.
    unread: Vec<u8>,
    is_pasting: bool,
}

impl Line {
    fn next(&mut self, completions: &Completions) -> Option<Input> {
        let mut input = None;
        while let Some(length) = key_length(&self.unread) {
            let key: Vec<u8> = self.unread.drain(..length).collect();
            match &key[..] {
                b"\x1b[200~" => self.is_pasting = true,
                b"\x1b[201~" => self.is_pasting = false,
                b"\r" | b"\n" if self.is_pasting => self.text.push('\n'),
                b"\t" if self.is_pasting => self.text.push('\t'),
                [ESC] if !self.is_pasting => return Some(Input::Escape),
                b"\r" | b"\n" => {
                    return Some(Input::Line(std::mem::take(&mut self.text).trim().to_owned()));
                }
                b"\t" => completions.extend(&mut self.text),
                b"\x7f" | b"\x08" => _ = self.text.pop(),
                // Ctrl-U and Ctrl-W.
                b"\x15" => self.text.clear(),
                b"\x17" => {
                    let kept = self.text.trim_end().trim_end_matches(|c: char| !c.is_whitespace());
                    self.text.truncate(kept.len());
                }
                [first, ..] if first.is_ascii_control() => continue,
                _ => self.text += &String::from_utf8_lossy(&key),
            }
            input = Some(Input::Edited);
        }
        input
    }

    /// For when no more is coming.
    fn ends_in_escape(&mut self) -> bool {
        !self.is_pasting && self.unread.pop_if(|last| *last == ESC).is_some()
    }
}

/// Of the first key in `bytes`, if all of it is there.
fn key_length(bytes: &[u8]) -> Option<usize> {
    let length = match bytes {
        [] | [ESC] => return None,
        [ESC, b'[', rest @ ..] => 3 + rest.iter().position(|byte| !(b' '..b'@').contains(byte))?,
        [ESC, b'O', ..] => 3,
        [ESC, ESC, ..] => 1,
        // With Alt.
        [ESC, rest @ ..] => 1 + key_length(rest)?,
        [first, ..] => (first.leading_ones() as usize).clamp(1, 4),
    };
    (length <= bytes.len()).then_some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys come a byte at a time, as over a slow connection.
    fn typed(keys: &str) -> Vec<Input> {
        let (mut line, mut inputs) = (Line::default(), Vec::new());
        for byte in keys.bytes() {
            line.unread.push(byte);
            inputs.extend(line.next(&Completions::default()));
        }
        inputs.extend(line.ends_in_escape().then_some(Input::Escape));
        inputs.retain(|input| *input != Input::Edited);
        inputs
    }

    #[test]
    fn keys_make_lines_and_only_esc_itself_stops() {
        for (keys, line) in [
            ("a\x1b[A\x1bOB\x1b[1;5C\x1b[3~\x1bbc\r", "ac"),
            ("naïve 日本語\x7f\n", "naïve 日本"),
            ("wrong\x15use tabs \x17spaces\r", "use spaces"),
            ("\x1b[200~one\n\ttwo\x1b[201~!\r", "one\n\ttwo!"),
        ] {
            assert_eq!(typed(keys), [Input::Line(line.to_owned())], "{keys:?}");
        }
        assert_eq!(typed("half\x1b"), [Input::Escape]);
    }
}
