//! COPY and REPLACE, which rewrite text-words before they become tokens.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mycc_source::{Diagnostic, Diagnostics, FileId, SourceMap, Span, describe_io_error};

use super::directive::Directives;
use super::format::{Lines, Text, detect};
use super::words::{Kind, TextWord, text_words};
use super::{Format, Options, ProgramOptions, Spacing};

const MAX_DEPTH: usize = 64;
const MAX_COPIES: usize = 100_000;
/// Copybooks and replacements can each multiply the text, so the total is bounded too.
const MAX_WORDS: usize = 5_000_000;
const EXTENSIONS: [&str; 5] = ["", ".cpy", ".cbl", ".cob", ".copy"];

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Whole,
    Leading,
    Trailing,
}

struct Replacement {
    part: Part,
    old: Vec<TextWord>,
    new: Vec<TextWord>,
}

pub(super) struct Reader<'a> {
    sources: &'a mut SourceMap,
    options: &'a Options,
    diagnostics: &'a mut Diagnostics,
    text: Text,
    directives: Directives,
    /// The files being copied now, outermost first.
    open: Vec<PathBuf>,
    copies: usize,
    words: usize,
}

type Cursor<'a> = std::slice::Iter<'a, TextWord>;

impl<'a> Reader<'a> {
    pub fn new(sources: &'a mut SourceMap, options: &'a Options, diagnostics: &'a mut Diagnostics) -> Self {
        let (text, directives) = (Text::default(), Directives::new(options));
        Self { sources, options, diagnostics, text, directives, open: Vec::new(), copies: 0, words: 0 }
    }

    pub fn program_text(&mut self, file: FileId, ranges: &[Range<usize>]) -> Vec<TextWord> {
        self.open.push(self.sources.file(file).path.clone());
        let mut words = Vec::new();
        for range in ranges {
            let detected = || detect(&self.sources.file(file).text[range.clone()]);
            let format = self.options.format.or_else(detected);
            self.read(file, range.clone(), format, &mut words);
        }
        if let Some(span) = self.directives.unclosed() {
            self.diagnostics.error(span, "this `>>IF` has no `>>END-IF`");
        }
        if self.words > MAX_WORDS && self.diagnostics.has_errors() { Vec::new() } else { self.obey_replace(words) }
    }

    pub fn finish(self) -> (Text, ProgramOptions) {
        (self.text, self.directives.options)
    }

    fn read(&mut self, file: FileId, range: Range<usize>, format: Option<Format>, result: &mut Vec<TextWord>) {
        let mut lines = Lines::new(&mut self.text, &mut self.directives, self.diagnostics, format);
        let range = lines.read(self.sources.file(file), range);
        let format = lines.format;
        let words = text_words(&self.text, range, self.diagnostics);
        self.words += words.len();
        let (mut cursor, mut in_pseudo_text) = (words.iter(), false);
        while let Some(word) = cursor.next() {
            in_pseudo_text ^= word.kind == Kind::Delimiter;
            if in_pseudo_text || word.dormant || !word.is(&self.text.bytes, "COPY") {
                result.push(word.clone());
                continue;
            }
            if let Err(error) = self.copy(word.span, &mut cursor, format, result) {
                self.diagnostics.push(*error);
            }
        }
    }

    fn accept(&self, cursor: &mut Cursor, word: &str) -> bool {
        let found = cursor.as_slice().first().is_some_and(|next| next.is(&self.text.bytes, word));
        if found {
            cursor.next();
        }
        found
    }

    fn name(&self, cursor: &mut Cursor, statement: Span) -> Result<(PathBuf, Span), Box<Diagnostic>> {
        let word = cursor.next().filter(|word| matches!(word.kind, Kind::Word | Kind::Literal));
        let word = word.ok_or_else(|| Diagnostic::error(statement, "COPY needs the name of a copybook"))?;
        let text = &self.text.bytes[word.text.clone()];
        let text = if word.kind == Kind::Literal { &text[1..text.len() - 1] } else { text };
        Ok((OsStr::from_bytes(text).into(), word.span))
    }

    fn copy(
        &mut self,
        at: Span,
        cursor: &mut Cursor,
        format: Option<Format>,
        result: &mut Vec<TextWord>,
    ) -> Result<(), Box<Diagnostic>> {
        let (name, span) = self.name(cursor, at)?;
        let qualified = self.accept(cursor, "OF") || self.accept(cursor, "IN");
        let library = if qualified { Some(self.name(cursor, at)?.0) } else { None };
        let _ = self.accept(cursor, "SUPPRESS") && self.accept(cursor, "PRINTING");
        let replacements = if self.accept(cursor, "REPLACING") { self.replacements(cursor, at)? } else { Vec::new() };
        self.period(cursor, at, "COPY")?;
        let path = library.and_then(|library| self.find(&library.join(&name))).or_else(|| self.find(&name));
        let path = path.ok_or_else(|| {
            Diagnostic::error(span, format!("cannot find the copybook `{}`", name.display()))
                .note("name its directory with `-I DIRECTORY`, or in the COBCPY environment variable")
        })?;
        if self.open.contains(&path) {
            return Err(Diagnostic::error(span, format!("the copybook `{}` copies itself", name.display())).into());
        }
        self.copies += 1;
        if self.open.len() > MAX_DEPTH || self.copies > MAX_COPIES || self.words > MAX_WORDS {
            return self.too_much(span).map_or(Ok(()), |error| Err(error.into()));
        }
        let file = self.sources.load(&path, at).map_err(|error| {
            Diagnostic::error(span, format!("cannot read `{}`: {}", path.display(), describe_io_error(&error)))
        })?;
        let text = &self.sources.file(file).text;
        let (length, format) = (text.len(), self.options.format.or_else(|| detect(text)).or(format));
        self.open.push(path);
        let start = result.len();
        self.read(file, 0..length, format, result);
        self.open.pop();
        if !replacements.is_empty() {
            let copied = result.split_off(start);
            result.append(&mut self.replace(&copied, &replacements));
        }
        Ok(())
    }

    /// The error for passing a limit, the first time only.
    fn too_much(&mut self, span: Span) -> Option<Diagnostic> {
        let limits = format!("the limits are {MAX_DEPTH} levels, {MAX_COPIES} copybooks and {MAX_WORDS} words");
        let first = std::mem::replace(&mut self.words, usize::MAX / 2) < usize::MAX / 2;
        first.then(|| Diagnostic::error(span, "COPY and REPLACE produce too much text").note(limits))
    }

    fn period(&self, cursor: &mut Cursor, at: Span, verb: &str) -> Result<(), Box<Diagnostic>> {
        if cursor.as_slice().first().is_none_or(|word| word.kind != Kind::Period) {
            return Err(Diagnostic::error(at, format!("this {verb} statement must end with a period")).into());
        }
        cursor.next();
        Ok(())
    }

    /// Exact names are tried in every directory before names in another letter case.
    fn find(&self, name: &Path) -> Option<PathBuf> {
        let beside = self.open.iter().rev().filter_map(|file| file.parent());
        let directories = self.options.copybook_directories.iter().map(PathBuf::as_path);
        let directories = [Path::new("")].into_iter().chain(directories).chain(beside);
        let candidates = directories.flat_map(|directory| {
            EXTENSIONS.map(|extension| {
                let mut path = directory.join(name).into_os_string();
                path.push(extension);
                PathBuf::from(path)
            })
        });
        let in_any_case = |path: PathBuf| {
            let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let names = directory.read_dir().ok()?.flatten().map(|entry| entry.file_name());
            let wanted = path.file_name()?;
            Some(path.with_file_name(names.filter(|name| name.eq_ignore_ascii_case(wanted)).min()?))
        };
        // A program is often named after its copybook, and so is the executable made from it.
        let usable = |path: &PathBuf| {
            let mut start = [0; 4];
            let read = |start: &mut [u8]| std::io::Read::read(&mut std::fs::File::open(path)?, start);
            path.is_file() && read(&mut start).is_ok() && start != *b"\x7fELF"
        };
        let mut found = candidates.clone().chain(candidates.filter_map(in_any_case)).filter(usable);
        let first = found.next()?;
        if self.open.contains(&first) {
            found.find(|path| !self.open.contains(path)).or(Some(first))
        } else {
            Some(first)
        }
    }

    fn replacements(&self, cursor: &mut Cursor, at: Span) -> Result<Vec<Replacement>, Box<Diagnostic>> {
        let mut replacements = Vec::new();
        while cursor.as_slice().first().is_some_and(|word| word.kind != Kind::Period) {
            let leading = self.accept(cursor, "LEADING").then_some(Part::Leading);
            let part = leading.or_else(|| self.accept(cursor, "TRAILING").then_some(Part::Trailing));
            let old = self.operand(cursor).filter(|old| !old.is_empty() && self.accept(cursor, "BY"));
            let Some((old, new)) = old.zip(self.operand(cursor)) else {
                return Err(Diagnostic::error(at, "a replacement is written `==old text== BY ==new text==`").into());
            };
            replacements.push(Replacement { part: part.unwrap_or(Part::Whole), old, new });
        }
        Ok(replacements)
    }

    /// Pseudo-text, a literal, or an identifier with its qualifiers and subscripts.
    fn operand(&self, cursor: &mut Cursor) -> Option<Vec<TextWord>> {
        let words = cursor.as_slice();
        let is = |index: usize, text: &str| {
            words
                .get(index)
                .is_some_and(|word| self.text.bytes[word.text.clone()].eq_ignore_ascii_case(text.as_bytes()))
        };
        let (operand, length) = if words.first()?.kind == Kind::Delimiter {
            let length = words[1..].iter().position(|word| word.kind == Kind::Delimiter)?;
            (&words[1..=length], length + 2)
        } else {
            let mut length = 1;
            loop {
                let glued = |word: &TextWord| word.spacing == Spacing::None && word.kind != Kind::Period;
                if is(length, "OF") || is(length, "IN") {
                    length += 2;
                } else if is(length, "(") {
                    length = (length..words.len()).find(|&index| is(index, ")"))? + 1;
                } else if words.get(length).is_some_and(glued) {
                    length += 1;
                } else {
                    break (words.get(..length)?, length);
                }
            }
        };
        *cursor = words[length..].iter();
        Some(operand.to_vec())
    }

    fn obey_replace(&mut self, words: Vec<TextWord>) -> Vec<TextWord> {
        let is_statement = |word: &TextWord, bytes: &[u8]| !word.dormant && word.is(bytes, "REPLACE");
        if !words.iter().any(|word| is_statement(word, &self.text.bytes)) {
            return words;
        }
        let (mut result, mut rest) = (Vec::with_capacity(words.len()), &words[..]);
        // `REPLACE ALSO` stacks its replacements in front of the earlier ones.
        let (mut active, mut layers) = (Vec::new(), Vec::new());
        loop {
            let end = rest.iter().position(|word| is_statement(word, &self.text.bytes)).unwrap_or(rest.len());
            result.append(&mut self.replace(&rest[..end], &active));
            let mut cursor = rest[end..].iter();
            let Some(at) = cursor.next().map(|word| word.span) else { return result };
            if self.accept(&mut cursor, "LAST") {
                active.drain(..layers.pop().unwrap_or(0));
            } else if !self.accept(&mut cursor, "ALSO") {
                active.clear();
                layers.clear();
            }
            let added =
                if self.accept(&mut cursor, "OFF") { Ok(Vec::new()) } else { self.replacements(&mut cursor, at) };
            match added.and_then(|added| self.period(&mut cursor, at, "REPLACE").map(|()| added)) {
                Ok(added) => {
                    layers.extend(Some(added.len()).filter(|&count| count > 0));
                    active.splice(..0, added);
                }
                Err(error) => self.diagnostics.push(*error),
            }
            rest = cursor.as_slice();
        }
    }

    fn replace(&mut self, mut words: &[TextWord], replacements: &[Replacement]) -> Vec<TextWord> {
        let mut result = Vec::with_capacity(words.len());
        // Replacing a word by nothing leaves its spacing to the next one.
        let mut spacing = Spacing::None;
        while let Some(first) = words.first() {
            let start = result.len();
            let found = replacements.iter().find(|replacement| self.matches(replacement, words));
            let length = found.map_or(1, |found| if found.part == Part::Whole { found.old.len() } else { 1 });
            match found {
                None => result.push(first.clone()),
                Some(Replacement { part, old, new }) => {
                    let (span, dormant) = (first.span.to(words[length - 1].span), first.dormant);
                    let (Range { start: from, end: to }, cut) = (first.text.clone(), old[0].text.len());
                    if *part == Part::Trailing {
                        result.push(TextWord { text: from..to - cut, ..first.clone() });
                    }
                    result.extend(new.iter().enumerate().map(|(index, word)| {
                        let spacing = if index == 0 { Spacing::None } else { word.spacing };
                        TextWord { span, dormant, spacing, ..word.clone() }
                    }));
                    if *part == Part::Leading {
                        result.push(TextWord { text: from + cut..to, spacing: Spacing::None, ..first.clone() });
                    }
                    self.words += new.len();
                    if self.words > MAX_WORDS {
                        let error = self.too_much(span);
                        self.diagnostics.extend(error);
                        return result;
                    }
                }
            }
            spacing = spacing.max(first.spacing);
            if let Some(word) = result.get_mut(start) {
                word.spacing = std::mem::replace(&mut spacing, Spacing::None);
            }
            words = &words[length..];
        }
        result
    }

    fn matches(&self, Replacement { part, old, .. }: &Replacement, words: &[TextWord]) -> bool {
        let text = |word: &TextWord| &self.text.bytes[word.text.clone()];
        let (word, affix) = (text(&words[0]), text(&old[0]));
        let same = |(old, word): (&TextWord, &TextWord)| match old.kind {
            Kind::Literal => text(old) == text(word),
            _ => text(old).eq_ignore_ascii_case(text(word)),
        };
        match part {
            Part::Whole => old.len() <= words.len() && old.iter().zip(words).all(same),
            _ if word.len() < affix.len() || words[0].kind != Kind::Word => false,
            Part::Leading => word[..affix.len()].eq_ignore_ascii_case(affix),
            Part::Trailing => word[word.len() - affix.len()..].eq_ignore_ascii_case(affix),
        }
    }
}
