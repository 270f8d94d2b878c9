//! Draws diagnostics over their source lines, through codespan-reporting.

use std::borrow::Cow;
use std::ops::Range;

use codespan_reporting::diagnostic as codespan;
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::{self, termcolor::Buffer};

use crate::{Diagnostic, FileId, Label, Severity, SourceMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Plain,
    Ansi,
}

/// Deeper chains of macros or includes explain nothing more.
const ORIGINS_SHOWN: usize = 4;

impl Diagnostic {
    pub fn render(&self, sources: &SourceMap, colour: Colour) -> String {
        let label = |style, label: &Label| {
            let (file, range) =
                sources.resolve(label.span).filter(|(file, range)| is_drawable(sources, *file, range))?;
            Some(codespan::Label::new(style, file, range).with_message(&label.message))
        };
        let primary = label(codespan::LabelStyle::Primary, &self.primary);
        let place = sources.location(self.primary.span).filter(|_| primary.is_none());
        let place = place.map(|at| format!("at {}:{}:{}", sources.file(at.file).path.display(), at.line, at.column));
        let related = self.related.iter().filter_map(|related| label(codespan::LabelStyle::Secondary, related));
        let severity = match self.severity {
            Severity::Error => codespan::Severity::Error,
            Severity::Warning => codespan::Severity::Warning,
        };
        let drawn = codespan::Diagnostic::new(severity)
            .with_message(&self.message)
            .with_labels_iter(primary.into_iter().chain(related))
            .with_notes_iter(place.into_iter().chain(self.origins(sources)).chain(self.notes.iter().cloned()));
        let mut buffer = if colour == Colour::Ansi { Buffer::ansi() } else { Buffer::no_color() };
        match term::emit_to_write_style(&mut buffer, &term::Config::default(), sources, &drawn) {
            Ok(()) => String::from_utf8_lossy(buffer.as_slice()).into_owned(),
            Err(_) => format!("error: {}\n", self.message),
        }
    }

    /// Notes on the macros and inclusions through which the faulty text arrived.
    pub fn origins(&self, sources: &SourceMap) -> Vec<String> {
        let span = self.primary.span;
        let macros = sources.expansions(span).map(|expansion| match sources.describe(expansion.definition) {
            Some(place) => format!("in the expansion of `{}`, defined at {place}", expansion.name),
            None => format!("in the expansion of `{}`", expansion.name),
        });
        let includer = |span| Some(sources.file(sources.resolve(span)?.0).included_at);
        let inclusions = std::iter::successors(includer(span), |&span| includer(span))
            .filter_map(|span| Some(format!("included from {}", sources.describe(span)?)));
        macros.take(ORIGINS_SHOWN).chain(inclusions.take(ORIGINS_SHOWN)).collect()
    }
}

/// Generated code can have lines of megabytes, which would be drawn again for each mistake in them.
fn is_drawable(sources: &SourceMap, file: FileId, range: &Range<usize>) -> bool {
    const LONGEST_LINE: usize = 1000;
    let line = |offset| sources.line_range(file, sources.file(file).line_index(offset)).unwrap_or_default();
    [range.start, range.end].into_iter().all(|offset| line(offset).len() <= LONGEST_LINE)
}

impl<'a> Files<'a> for SourceMap {
    type FileId = FileId;
    type Name = std::path::Display<'a>;
    type Source = Cow<'a, str>;

    fn name(&'a self, id: FileId) -> Result<Self::Name, Error> {
        Ok(self.file(id).path.display())
    }

    /// Each byte that is not UTF-8 shows as one `?`, so that offsets stay true.
    fn source(&'a self, id: FileId) -> Result<Self::Source, Error> {
        let bytes = &self.file(id).text;
        Ok(str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
            bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect()
        }))
    }

    fn line_index(&'a self, id: FileId, offset: usize) -> Result<usize, Error> {
        Ok(self.file(id).line_index(offset))
    }

    fn line_range(&'a self, id: FileId, line: usize) -> Result<Range<usize>, Error> {
        let file = self.file(id);
        let start = |line: usize| file.line_starts().get(line).map_or(file.text.len(), |&start| start as usize);
        Ok(start(line)..start(line + 1))
    }
}
