//! The files of a compilation, and the way back from a span to a line.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::{ExpansionId, Id, IdVec, Name, Span};

crate::define_id!(pub FileId, "file");

/// One reading of a file: a header included twice is two of these.
#[derive(Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    /// The bytes as saved. They need not be UTF-8.
    pub text: Arc<[u8]>,
    /// The offset of the first byte.
    pub base: u32,
    /// The `#include` or `COPY` that brought the file in, if any.
    pub included_at: Span,
    line_starts: OnceLock<Vec<u32>>,
}

/// How text came to stand where it does, innermost first.
#[derive(Clone, Copy, Debug)]
pub struct Expansion {
    pub name: Name,
    pub definition: Span,
    /// The expansion whose text used this macro.
    pub parent: ExpansionId,
}

/// A line and a byte column, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Default)]
pub struct SourceMap {
    files: IdVec<FileId, SourceFile>,
    expansions: Vec<Expansion>,
}

impl SourceMap {
    /// Reads a file from disk.
    pub fn load(&mut self, path: &Path, included_at: Span) -> io::Result<FileId> {
        if std::fs::metadata(path)?.len() > u64::from(u32::MAX) {
            return Err(too_much_text());
        }
        self.add(path, std::fs::read(path)?, included_at)
    }

    /// Adds text that is already in memory. Fails only when offsets run out.
    pub fn add(
        &mut self,
        path: impl Into<PathBuf>,
        text: impl Into<Arc<[u8]>>,
        included_at: Span,
    ) -> io::Result<FileId> {
        let text = text.into();
        // The gap gives each file's end an offset of its own.
        let base = self.files.values().next_back().map_or(1, |last| last.span().end + 1);
        if u64::from(base) + text.len() as u64 >= u64::from(u32::MAX) {
            return Err(too_much_text());
        }
        Ok(self.files.push(SourceFile { path: path.into(), text, base, included_at, line_starts: OnceLock::new() }))
    }

    pub fn add_expansion(&mut self, expansion: Expansion) -> ExpansionId {
        self.expansions.push(expansion);
        ExpansionId::new(self.expansions.len())
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id]
    }

    pub fn files(&self) -> impl Iterator<Item = (FileId, &SourceFile)> {
        self.files.iter()
    }

    /// The expansions that produced `span`, innermost first.
    pub fn expansions(&self, span: Span) -> impl Iterator<Item = &Expansion> {
        let find = |id: ExpansionId| self.expansions.get(id.index().checked_sub(1)?);
        std::iter::successors(find(span.expansion), move |expansion| find(expansion.parent))
    }

    /// The file in which `span` starts, and the part of that file it covers.
    pub fn resolve(&self, span: Span) -> Option<(FileId, Range<usize>)> {
        let after = self.files.values().as_slice().partition_point(|file| file.base <= span.start);
        let id = FileId::new(after.checked_sub(1)?);
        let file = &self.files[id];
        let clamp = |offset: u32| ((offset.max(span.start) - file.base) as usize).min(file.text.len());
        Some((id, clamp(span.start)..clamp(span.end)))
    }

    pub fn text(&self, span: Span) -> &[u8] {
        self.resolve(span).map_or(&[], |(file, range)| &self.files[file].text[range])
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        let (file, range) = self.resolve(span)?;
        let line = self.files[file].line_index(range.start);
        let column = range.start as u32 - self.files[file].line_starts()[line];
        Some(Location { file, line: line as u32 + 1, column: column + 1 })
    }

    /// `path:line`, as run-time messages show a place.
    pub fn describe(&self, span: Span) -> Option<String> {
        let Location { file, line, .. } = self.location(span)?;
        Some(format!("{}:{line}", self.files[file].path.display()))
    }
}

impl SourceFile {
    pub fn span(&self) -> Span {
        Span::new(self.base, self.base + self.text.len() as u32)
    }

    pub fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            std::iter::once(0)
                .chain(memchr::memchr_iter(line_end(&self.text), &self.text).map(|end| end as u32 + 1))
                .collect()
        })
    }

    /// The line, counted from 0, that holds the byte at `offset` in this file.
    pub fn line_index(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start as usize <= offset) - 1
    }
}

/// The byte that ends the text's lines: a line feed, unless it has none.
pub fn line_end(text: &[u8]) -> u8 {
    if memchr::memchr(b'\n', text).is_some() { b'\n' } else { b'\r' }
}

fn too_much_text() -> io::Error {
    io::Error::other("a compilation is limited to 4 GiB of source text")
}

/// The system's words for an error, without Rust's "(os error 2)".
pub fn describe_io_error(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}
