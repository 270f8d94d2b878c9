//! Gathers lines into whole inputs: from a terminal with editing, history, completion and colour, or plainly from a pipe.

use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::fs::{DirBuilder, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::rc::Rc;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::FileHistory;
use rustyline::{ColorMode, CompletionType, Config, Context, Editor};

use super::worker::{Reply, Request, Worker};
use super::{commands, syntax};
use crate::error_format::has_colour;
use crate::failure::{Failure, Outcome};
use crate::process;

const PROMPTS: [&str; 2] = ["mycc> ", "  ... "];

pub struct Reader {
    source: Source,
    worker: Rc<RefCell<Worker>>,
    /// The rest of a paste.
    waiting: VecDeque<String>,
}

enum Source {
    Terminal(Box<Editor<Assistant, FileHistory>>),
    /// Read a byte at a time, so that the program can take the lines after the one that runs it.
    Pipe(File),
}

enum Typed {
    Line(String),
    Cancel,
    End,
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::Error(format!("cannot read the input: {error}"))
}

impl Reader {
    pub fn new(worker: Worker, is_interactive: bool) -> Outcome<Self> {
        let worker = Rc::new(RefCell::new(worker));
        let source = if is_interactive {
            let colour = if has_colour(&io::stdout()) { ColorMode::Enabled } else { ColorMode::Disabled };
            let config = Config::builder().completion_type(CompletionType::List).color_mode(colour).tab_stop(4);
            let config = config.max_history_size(1000).map_err(unreadable)?.build();
            let mut editor = Editor::with_config(config).map_err(unreadable)?;
            editor.set_helper(Some(Assistant { worker: worker.clone(), before: String::new() }));
            // A first session has no history.
            history_path().map(|path| editor.load_history(&path));
            Source::Terminal(Box::new(editor))
        } else {
            let stdin = io::stdin().as_fd().try_clone_to_owned();
            Source::Pipe(stdin.map_err(|error| process::system_failure("read the input", &error))?.into())
        };
        Ok(Self { source, worker, waiting: VecDeque::new() })
    }

    pub fn worker(&self) -> RefMut<'_, Worker> {
        self.worker.borrow_mut()
    }

    /// The next whole input, or `None` at the end.
    pub fn entry(&mut self) -> Outcome<Option<String>> {
        let mut text = String::new();
        loop {
            match self.line(&text)? {
                Typed::Line(line) => text += &(line + "\n"),
                Typed::Cancel => text.clear(),
                Typed::End if text.is_empty() => return Ok(None),
                Typed::End => break,
            }
            // A pasted `else` belongs to the `if` before it.
            let goes_on = self.waiting.front().is_some_and(|next| syntax::continues(next));
            if syntax::is_whole(&text) && !goes_on {
                break;
            }
        }
        text.truncate(text.trim_end().len());
        if let Source::Terminal(editor) = &mut self.source {
            // History is a convenience, and the session goes on without it.
            _ = editor.add_history_entry(&text);
            history_path().map(|path| editor.append_history(&path));
        }
        Ok(Some(text))
    }

    fn line(&mut self, before: &str) -> Outcome<Typed> {
        match &mut self.source {
            Source::Terminal(editor) if self.waiting.is_empty() => {
                editor.helper_mut().into_iter().for_each(|assistant| assistant.before = before.to_owned());
                match editor.readline(PROMPTS[usize::from(!before.is_empty())]) {
                    Ok(text) => self.waiting.extend(text.split('\n').map(str::to_owned)),
                    Err(ReadlineError::Interrupted) => return Ok(Typed::Cancel),
                    Err(ReadlineError::Eof) => return Ok(Typed::End),
                    Err(error) => return Err(unreadable(error)),
                }
            }
            Source::Terminal(_) => {}
            Source::Pipe(file) => {
                let (mut line, mut byte) = (Vec::new(), [0]);
                while byte != *b"\n" && file.read(&mut byte).map_err(unreadable)? == 1 {
                    line.push(byte[0]);
                }
                let text = String::from_utf8_lossy(&line);
                self.waiting.extend(text.trim_start_matches('\u{feff}').lines().map(str::to_owned));
            }
        }
        Ok(self.waiting.pop_front().map_or(Typed::End, Typed::Line))
    }
}

fn history_path() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let directory = named.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("mycc");
    DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
    Some(directory.join("history"))
}

struct Assistant {
    worker: Rc<RefCell<Worker>>,
    /// The earlier lines of this input.
    before: String,
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, position: usize, context: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        if line.starts_with(":load ") {
            return FilenameCompleter::new().complete(line, position, context);
        }
        let typed = &line[..position];
        let start = syntax::word_start(&self.before, typed);
        let names = match typed.strip_prefix(':') {
            Some(command) if !command.contains(' ') => return Ok((1, pairs(commands::names(command)))),
            _ if typed.trim().is_empty() => vec!["    ".to_owned()],
            _ if start == position => Vec::new(),
            _ => match self.worker.borrow_mut().ask(&Request::Complete(typed[start..].to_owned())) {
                Ok(Reply::Names(names)) => names,
                _ => Vec::new(),
            },
        };
        Ok((start, pairs(names)))
    }
}

fn pairs(names: Vec<String>) -> Vec<Pair> {
    names.into_iter().map(|name| Pair { display: name.clone(), replacement: name }).collect()
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        syntax::highlight(&self.before, line).into()
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        format!("\x1b[1;34m{prompt}\x1b[0m").into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl rustyline::hint::Hinter for Assistant {
    type Hint = String;
}

impl rustyline::validate::Validator for Assistant {}

impl rustyline::Helper for Assistant {}
