//! The REPL as a person meets it, through a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::ptr::{null, null_mut};

struct Terminal {
    keyboard: File,
    repl: Child,
    unread: String,
}

impl Terminal {
    fn open(state: &Path) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        let size = libc::winsize { ws_row: 24, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
        let mut command = Command::new(env!("CARGO_BIN_EXE_mycc"));
        // SAFETY: the call fills in two new descriptors, and the two calls in the child are safe after a fork.
        let (keyboard, screen) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), &size), 0);
            [ours, theirs].into_iter().for_each(|file| _ = libc::fcntl(file, libc::F_SETFD, libc::FD_CLOEXEC));
            command.pre_exec(|| Ok(_ = (libc::setsid(), libc::ioctl(0, libc::TIOCSCTTY, 0))));
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        command.env("TERM", "xterm").env_remove("NO_COLOR").env("XDG_STATE_HOME", state);
        command.stdin(screen.try_clone().unwrap()).stdout(screen.try_clone().unwrap()).stderr(screen);
        let mut terminal = Self { keyboard, repl: command.spawn().unwrap(), unread: String::new() };
        terminal.press("", &["mycc> "]);
        terminal
    }

    /// Types the keys, and waits for each of the texts in turn.
    fn press(&mut self, keys: &str, expected: &[&str]) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        for text in expected {
            while !self.unread.contains(text) {
                let mut file = libc::pollfd { fd: self.keyboard.as_raw_fd(), events: libc::POLLIN, revents: 0 };
                // SAFETY: there is one entry, as the call is told.
                assert_eq!(unsafe { libc::poll(&mut file, 1, 60_000) }, 1, "no {text:?} in {:?}", self.unread);
                let mut bytes = [0; 4096];
                let count = self.keyboard.read(&mut bytes).unwrap_or_else(|_| panic!("ended after {:?}", self.unread));
                self.unread += &String::from_utf8_lossy(&bytes[..count]);
            }
            self.unread = self.unread.split_once(text).unwrap().1.to_owned();
        }
    }

    /// Enters a line, and waits for the answer and the next prompt.
    fn enter(&mut self, line: &str, answer: &str) {
        self.press(&format!("{line}\r"), &["\r\n", answer, "mycc> "]);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.repl.kill();
        _ = self.repl.wait();
    }
}

#[test]
fn lines_are_coloured_continued_completed_and_remembered() {
    let state = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(state.path());
    terminal.press("int triple_it(int n) {\r", &["\x1b[35mint\x1b[0m", "  ... "]);
    terminal.enter("return 3 * n; }", "");
    terminal.enter("tripl\t(14)", " 42\r\n");
    terminal.enter("01 GRAND-TOTAL PIC 99 VALUE 57.", "");
    terminal.enter("GRAND-T\t", " 57\r\n");
    terminal.enter("6 * 111", " 666\r\n");
    terminal.press("\x04", &[]);
    assert!(terminal.repl.wait().unwrap().success());
    Terminal::open(state.path()).enter("\x1b[A", " 666\r\n");
}

#[test]
fn ctrl_c_returns_to_the_prompt_with_the_variables_kept() {
    let state = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(state.path());
    terminal.enter("int *kept = malloc(4); *kept = 1200;", "");
    for _ in 0..3 {
        let line = "printf(\"%d\\n\", *kept + 1); for (;;) { *kept = 0; free(strdup(getenv(\"TERM\"))); }\r";
        terminal.press(line, &["1201\r\n"]);
        terminal.press("\x03", &["Interrupted", "mycc> "]);
    }
    terminal.press("abandoned(\r", &["  ... "]);
    terminal.press("\x03", &["mycc> "]);
    terminal.enter("*kept + 34", " 1234\r\n");
}
