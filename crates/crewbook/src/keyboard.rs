//! Lines from the terminal, with editing. The editor is kept between lines, with what was typed ahead.

use std::io::{self, Write};
use std::path::PathBuf;

use crewbook_folder::text;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Behavior, CompletionType, Config};

use crate::completion::Completions;
use crate::output::{PLAIN, Printout};

type Editor = rustyline::Editor<Completions, DefaultHistory>;

pub(crate) enum Typed {
    Line(String),
    /// Ctrl-C.
    Interrupt,
    /// Ctrl-D, a signal, or a terminal that is gone.
    End,
}

#[derive(Default)]
pub(crate) struct Keyboard {
    editor: Option<Editor>,
    history: Option<PathBuf>,
    pub(crate) completions: Completions,
    /// After a signal a thread is still reading, and would take the next line.
    is_lost: bool,
}

impl Keyboard {
    /// The line starts as `draft`. Reading is given up when `signal` completes.
    pub(crate) async fn read(
        &mut self,
        prompt: &str,
        draft: &str,
        signal: impl Future<Output = ()>,
    ) -> Typed {
        let Some(mut editor) = self.take_editor() else { return Typed::End };
        let [mut prompt, draft] = [prompt, draft].map(|words| text::harmless(words).into_owned());
        // There the editor would prompt on stdout, which is for results.
        if std::env::var("TERM")
            .is_ok_and(|name| ["dumb", "cons25", "emacs"].contains(&name.as_str()))
        {
            Printout::default().put(PLAIN, std::mem::take(&mut prompt)).note();
        }
        editor.set_helper(Some(self.completions.clone()));
        let modes = tcgetattr(io::stdin());
        let reading = tokio::task::spawn_blocking(move || {
            (editor.readline_with_initial(&prompt, (&draft, "")), editor)
        });
        let Some((line, editor)) =
            (tokio::select! { read = reading => read.ok(), () = signal => None })
        else {
            // The editor cannot be woken to put the terminal back, nor to end bracketed paste.
            let _ = modes.and_then(|modes| tcsetattr(io::stdin(), OptionalActions::Now, &modes));
            let _ = io::stderr().write_all(b"\x1b[?2004l\n");
            self.is_lost = true;
            return Typed::End;
        };
        self.editor = Some(editor);
        match line {
            Ok(line) => Typed::Line(line.trim().to_owned()),
            Err(ReadlineError::Interrupted) => Typed::Interrupt,
            Err(_) => Typed::End,
        }
    }

    /// Takes what has been typed and not yet read, so that it answers no question that comes after it.
    pub(crate) fn take_typed_ahead(&mut self) -> String {
        // It has a buffer of its own.
        self.editor = None;
        let read = || {
            let (input, modes) = (io::stdin(), tcgetattr(io::stdin())?);
            // An unfinished line can be read only while the terminal does not go by lines.
            let mut raw = modes.clone();
            raw.local_modes -= LocalModes::ICANON;
            tcsetattr(&input, OptionalActions::Now, &raw)?;
            let mut typed = vec![0; rustix::io::ioctl_fionread(&input).unwrap_or(0) as usize];
            let length = rustix::io::read(&input, &mut typed[..]).unwrap_or(0);
            typed.truncate(length);
            tcsetattr(&input, OptionalActions::Now, &modes).map(|()| typed)
        };
        String::from_utf8_lossy(&read().unwrap_or_default()).replace(char::is_control, " ")
    }

    pub(crate) fn keep_history(&mut self, file: PathBuf) {
        self.history = Some(file);
        self.editor = self.editor.take().map(|editor| self.with_history(editor));
    }

    fn with_history(&self, mut editor: Editor) -> Editor {
        self.history.iter().for_each(|file| _ = editor.load_history(file));
        editor
    }

    pub(crate) fn remember(&mut self, line: &str) {
        if let (Some(editor), Some(file)) = (&mut self.editor, &self.history) {
            let _ = editor.add_history_entry(line).and_then(|_| editor.save_history(file));
        }
    }

    fn take_editor(&mut self) -> Option<Editor> {
        let config = Config::builder()
            .behavior(Behavior::PreferTerm)
            .completion_type(CompletionType::List)
            .build();
        if self.editor.is_some() || self.is_lost {
            return self.editor.take();
        }
        Editor::with_config(config).ok().map(|editor| self.with_history(editor))
    }
}
