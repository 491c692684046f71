//! The binary in a real terminal, with someone who waits for each prompt.

use std::io::{Read, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::{Arc, Mutex};

use crate::lab::{BINARY, Lab, have, on_path, wait_until};

pub(crate) struct Terminal {
    child: Child,
    keyboard: ChildStdin,
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub(crate) fn open(lab: &Lab, arguments: &str) -> Option<Self> {
        Self::in_shell(lab, &format!("exec \"$CREWBOOK\" {arguments}"))
    }

    pub(crate) fn in_shell(lab: &Lab, line: &str) -> Option<Self> {
        have("util-linux's script", cfg!(target_os = "linux") && on_path("script")).then_some(())?;
        let mut script = lab.program("script");
        script.args(["-qefc", &format!("stty cols 100 rows 40; {line}"), "/dev/null"]).envs([
            ("CREWBOOK", BINARY),
            ("TERM", "xterm"),
            ("NO_COLOR", "1"),
        ]);
        let mut child = script.stdin(Stdio::piped()).spawn().unwrap();
        let (keyboard, output, screen) = (
            child.stdin.take().unwrap(),
            child.stdout.take().unwrap(),
            Arc::<Mutex<Vec<u8>>>::default(),
        );
        let shown = Arc::clone(&screen);
        std::thread::spawn(move || {
            std::io::BufReader::new(output)
                .bytes()
                .flatten()
                .for_each(|byte| shown.lock().unwrap().push(byte))
        });
        Some(Self { child, keyboard, screen })
    }

    /// Waits for each of `texts` in turn, and then types.
    #[track_caller]
    pub(crate) fn after(&mut self, texts: &[&str], typed: &str) -> &mut Self {
        for text in texts {
            wait_until(&format!("the screen shows {text}"), || {
                let mut screen = self.screen.lock().unwrap();
                let found = screen.windows(text.len()).position(|window| window == text.as_bytes());
                found.map(|at| screen.drain(..at + text.len()).count()).is_some()
            });
        }
        self.keyboard.write_all(typed.as_bytes()).unwrap();
        self
    }

    pub(crate) fn ends(&mut self) {
        wait_until("the program ends", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
