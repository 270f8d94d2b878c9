//! The source lines that the page shows, and the rows of its panes, each stored once however often it recurs.

use std::path::Path;

use mycc_ir::text::Line;
use mycc_source::{FileId, IdVec, SourceFile, SourceMap, Span};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::frontend::{self, Language, Unit};

pub struct Rows<'a> {
    sources: &'a SourceMap,
    /// Lines are numbered through all the files shown, with one before each file for its name.
    first_lines: IdVec<FileId, Option<u32>>,
    files: Vec<Value>,
    texts: FxHashMap<String, u32>,
    numbers: FxHashMap<(u32, Span), u32>,
    /// Four numbers a row: its text, its source line or 0, and the bytes of that line that it came from.
    rows: Vec<[u32; 4]>,
}

impl<'a> Rows<'a> {
    pub fn new(sources: &'a SourceMap, units: &[Unit]) -> Self {
        let mut shown = FxHashMap::<&Path, u32>::default();
        let mut files = Vec::new();
        let mut next_line = 0;
        let mut first_line = |(id, file): (FileId, &'a SourceFile)| {
            let is_named = units.iter().any(|unit| unit.file == id);
            if !is_named && (file.included_at.is_none() || is_systems(&file.path)) {
                return None;
            }
            Some(*shown.entry(&file.path).or_insert_with(|| {
                let text =
                    String::from_utf8_lossy(&file.text).replace(char::from(mycc_source::line_end(&file.text)), "\n");
                let cobol = cobol_lines(sources, units, id);
                files.push(json!({ "name": file.path.to_string_lossy(), "text": text, "cobol": cobol }));
                let first = next_line + 1;
                next_line = first + file.line_starts().len() as u32;
                first
            }))
        };
        let first_lines = sources.files().map(&mut first_line).collect();
        Self {
            sources,
            first_lines,
            files,
            texts: FxHashMap::default(),
            numbers: FxHashMap::default(),
            rows: Vec::new(),
        }
    }

    pub fn line(&self, span: Span) -> Option<u32> {
        let place = self.sources.location(span)?;
        Some(self.first_lines[place.file]? + place.line - 1)
    }

    pub fn add(&mut self, line: &Line) -> u32 {
        let text = self.texts.get(&line.text).copied().unwrap_or_else(|| {
            self.texts.insert(line.text.clone(), self.texts.len() as u32);
            self.texts.len() as u32 - 1
        });
        if let Some(&number) = self.numbers.get(&(text, line.span)) {
            return number;
        }
        let column = self.sources.location(line.span).map_or(0, |place| place.column - 1);
        let end = column + line.span.end.saturating_sub(line.span.start);
        self.rows.push(self.line(line.span).map_or([text, 0, 0, 0], |source| [text, source, column, end]));
        self.numbers.insert((text, line.span), self.rows.len() as u32 - 1);
        self.rows.len() as u32 - 1
    }

    pub fn add_all<'l>(&mut self, lines: impl IntoIterator<Item = &'l Line>) -> Vec<u32> {
        lines.into_iter().map(|line| self.add(line)).collect()
    }

    /// Leaves out what comes from the system's headers.
    pub fn add_own(&mut self, lines: &[Line]) -> Vec<u32> {
        let own: Vec<_> = lines.iter().filter(|line| line.span.is_none() || self.line(line.span).is_some()).collect();
        self.add_all(own)
    }

    pub fn write_to(self, data: &mut Value) {
        let mut texts = vec![Value::Null; self.texts.len()];
        self.texts.into_iter().for_each(|(text, number)| texts[number as usize] = text.into());
        data["files"] = self.files.into();
        data["texts"] = texts.into();
        data["rows"] = self.rows.as_flattened().into();
    }
}

/// The headers that we ship have names in angle brackets.
fn is_systems(path: &Path) -> bool {
    ["/usr/include", "/usr/local/include", "/usr/lib"].iter().any(|directory| path.starts_with(directory))
        || path.as_os_str().as_encoded_bytes().starts_with(b"<")
}

/// The ranges of a file's lines, counted from 0, that are COBOL. An included file is in the language that included it.
fn cobol_lines(sources: &SourceMap, units: &[Unit], id: FileId) -> Vec<[usize; 2]> {
    let file = sources.file(id);
    let language = units.iter().find(|unit| unit.file == id).map(|unit| unit.language);
    let is_copied = || {
        sources.location(file.included_at).is_some_and(|place| {
            let lines = cobol_lines(sources, units, place.file);
            lines.iter().any(|&[first, last]| (first..=last).contains(&(place.line as usize - 1)))
        })
    };
    if language == Some(Language::Mixed) {
        let parts = frontend::cobol::split(&file.text, 0).cobol;
        parts.iter().map(|part| [part.start, part.end.saturating_sub(1)].map(|at| file.line_index(at))).collect()
    } else {
        Vec::from_iter((language == Some(Language::Cobol) || is_copied()).then(|| [0, file.line_starts().len()]))
    }
}
