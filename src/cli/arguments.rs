//! A cursor over a command line in `cc`'s style, which no argument library reads: `-DX`, `-I dir`, `-std=c11`, `@file`.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::failure::{Failure, Outcome};

pub struct Arguments {
    words: VecDeque<OsString>,
    files_read: u32,
}

impl Arguments {
    pub fn new(words: impl Into<VecDeque<OsString>>) -> Self {
        Self { words: words.into(), files_read: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The next word, or nothing if it is not UTF-8.
    pub fn peek(&self) -> &str {
        self.words.front().and_then(|word| word.to_str()).unwrap_or_default()
    }

    pub fn take(&mut self) -> Option<OsString> {
        self.words.pop_front()
    }

    pub fn take_rest(&mut self) -> Vec<OsString> {
        self.words.drain(..).collect()
    }

    pub fn asks_for_help(&self) -> bool {
        self.words.iter().take_while(|&word| word != "--").any(|word| word == "--help" || word == "-h")
    }

    /// Takes the next word if it is exactly `name`.
    pub fn flag(&mut self, name: &str) -> bool {
        self.peek() == name && self.take().is_some()
    }

    /// Takes the next word if it starts with `prefix`, and gives the rest of it.
    pub fn suffix(&mut self, prefix: &str) -> Option<OsString> {
        let rest = OsStr::from_bytes(self.words.front()?.as_bytes().strip_prefix(prefix.as_bytes())?).to_owned();
        self.take().and(Some(rest))
    }

    /// Takes an option and its value: `-Ivalue` or `-I value`, and for a long one `--name=value` or `--name value`.
    pub fn value(&mut self, name: &str) -> Outcome<Option<OsString>> {
        if self.flag(name) {
            return self.take().map(Some).ok_or_else(|| Failure::Usage(format!("`{name}` needs a value")));
        }
        Ok(if name.starts_with("--") { self.suffix(&format!("{name}=")) } else { self.suffix(name) })
    }

    /// Like [`Self::value`], for a value that must be one of `choices`.
    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Outcome<Option<T>> {
        let Some(value) = self.value(name)? else { return Ok(None) };
        choices.iter().find(|(word, _)| value == *word).map(|&(_, choice)| Some(choice)).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
            Failure::Usage(format!("`{name}` takes one of {}, not `{}`", words.join(", "), value.display()))
        })
    }

    /// Puts words at the front, to be read next.
    pub fn insert(&mut self, words: impl DoubleEndedIterator<Item = OsString>) {
        words.rev().for_each(|word| self.words.push_front(word));
    }

    /// Replaces `@file` with the words in that file.
    pub fn expand_response_file(&mut self) -> Outcome<bool> {
        const MOST_FILES: u32 = 1000;
        let Some(path) = self.suffix("@") else { return Ok(false) };
        self.files_read += 1;
        let text = std::fs::read(&path).map_err(|error| Failure::io("read", Path::new(&path), &error))?;
        let words = shlex::bytes::split(&text).filter(|_| self.files_read <= MOST_FILES);
        let words =
            words.ok_or_else(|| Failure::Usage(format!("{} has an open quote, or names itself", path.display())))?;
        self.insert(words.iter().map(|word| OsStr::from_bytes(word).to_owned()));
        Ok(true)
    }
}
