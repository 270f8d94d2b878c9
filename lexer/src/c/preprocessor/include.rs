//! `#include` and `#embed`: finding files, and the stack of those being read (C17 6.10.2).

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::mem;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mycc_source::{Diagnostic, FileId, Name, SourceMap, Span, describe_io_error};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Run;
use super::expand::{MAX_TOKENS, parenthesized_length, spell};
use crate::c::scanner::{Scanner, replace_trigraphs};
use crate::c::token::{Kind, Token, spelling_bytes};
use crate::c::{Options, headers, literal, vocabulary};

const MAX_INCLUDE_DEPTH: usize = 200;
/// Bounds the work of headers that each include the next several times.
const MAX_INCLUSIONS: usize = 200_000;

/// Whether all of a file so far lies inside one `#ifndef`. If so it need not be read again while that is defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Guard {
    Unknown,
    Macro(Name),
    Absent,
}

pub(super) struct OpenFile {
    pub id: FileId,
    pub scanner: Scanner,
    pub guard: Guard,
    /// How many conditionals were open when the file was entered.
    pub outer_conditionals: usize,
    /// What `#line` adds to line numbers, and the name that it gave.
    pub line_offset: u32,
    pub presumed_name: Option<Name>,
    identity: Option<Identity>,
    /// Where `#include_next` resumes the search.
    next_directory: Option<usize>,
}

impl OpenFile {
    pub fn new(sources: &SourceMap, id: FileId, range: Range<usize>) -> Self {
        let file = sources.file(id);
        Self {
            id,
            scanner: Scanner::new(file.text.clone(), file.base, range),
            guard: Guard::Unknown,
            outer_conditionals: 0,
            line_offset: 0,
            presumed_name: None,
            identity: None,
            next_directory: None,
        }
    }
}

/// A file's device and inode, which are the same by whatever path it is reached.
type Identity = (u64, u64);

#[derive(Clone)]
struct Contents {
    text: Arc<[u8]>,
    /// `None` for a built-in header.
    identity: Option<Identity>,
}

struct Found {
    path: PathBuf,
    contents: Contents,
    directory: Option<usize>,
}

pub(super) struct HeaderName {
    path: PathBuf,
    angled: bool,
    span: Span,
}

#[derive(Clone)]
pub(super) struct Includes {
    directories: Vec<PathBuf>,
    first_angled: usize,
    first_system: usize,
    /// Each path tried, and what is there.
    files: FxHashMap<Vec<u8>, Option<Contents>>,
    guards: FxHashMap<Identity, Name>,
    once: FxHashSet<Identity>,
    /// Each header entered, in order of id, with whether it is the system's.
    entered: Vec<(FileId, bool)>,
}

impl Includes {
    pub fn new(options: &Options) -> Self {
        let system: Vec<_> = options.system_directories().map(Path::to_owned).collect();
        // As in gcc, `-I` cannot move a system directory: `#include_next` relies on their order.
        let mut user: Vec<PathBuf> = Vec::new();
        for directory in &options.include_dirs {
            if !system.contains(directory) && !user.contains(directory) {
                user.push(directory.clone());
            }
        }
        Self {
            first_angled: options.quote_dirs.len(),
            first_system: options.quote_dirs.len() + user.len(),
            directories: [options.quote_dirs.clone(), user, system].concat(),
            files: FxHashMap::default(),
            guards: FxHashMap::default(),
            once: FxHashSet::default(),
            entered: Vec::new(),
        }
    }

    /// Files may change between one piece of a unit and the next.
    pub fn forget_files(&mut self) {
        self.files.clear();
        self.guards.clear();
    }

    pub fn is_system(&self, file: FileId) -> bool {
        self.entered.binary_search_by_key(&file, |entry| entry.0).is_ok_and(|index| self.entered[index].1)
    }

    fn read(&mut self, path: &Path) -> io::Result<Option<Contents>> {
        let key = path.as_os_str().as_bytes();
        if let Some(known) = self.files.get(key) {
            return Ok(known.clone());
        }
        let contents = match key.strip_prefix(headers::DIRECTORY.as_bytes()) {
            Some([b'/', name @ ..]) => headers::find(name).map(|text| Contents { text: text.into(), identity: None }),
            _ => read_file(path)?,
        };
        self.files.insert(key.to_vec(), contents.clone());
        Ok(contents)
    }
}

fn read_file(path: &Path) -> io::Result<Option<Contents>> {
    let mut file = match File::open(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened?,
    };
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Ok(None);
    }
    let length = i32::try_from(metadata.len()).map_err(|_| io::Error::other("a header is limited to 2 GiB"))?;
    let mut text: Arc<[u8]> = std::iter::repeat_n(0, length as usize).collect();
    file.read_exact(Arc::make_mut(&mut text))?;
    Ok(Some(Contents { text, identity: Some((metadata.dev(), metadata.ino())) }))
}

impl Run<'_> {
    pub(super) fn include(&mut self, directive: Token) {
        let name = self.directive_header_name(directive).map(|(name, _)| name);
        self.end_directive();
        let Some(name) = name else { return };
        let Some(found) = self.find_or_report(&name, directive.is_identifier("include_next")) else { return };
        let includes = &mut self.unit.includes;
        if let Some(identity) = found.contents.identity {
            let guarded = includes.guards.get(&identity).is_some_and(|&guard| self.unit.macros.is_defined(guard));
            if guarded || includes.once.contains(&identity) {
                return;
            }
            if directive.is_identifier("import") {
                includes.once.insert(identity);
            }
        }
        if self.includers.len() >= MAX_INCLUDE_DEPTH {
            let message = format!("`#include` may nest at most {MAX_INCLUDE_DEPTH} deep");
            return self
                .abandon(Diagnostic::error(name.span, message).note("does a header include itself with no guard?"));
        }
        if includes.entered.len() >= MAX_INCLUSIONS {
            return self
                .abandon(Diagnostic::error(name.span, format!("a file may include at most {MAX_INCLUSIONS} others")));
        }
        let system =
            found.directory.is_some_and(|index| index >= includes.first_system) || includes.is_system(self.file.id);
        if self.enter(found.path, found.contents.text, name.span, system, found.contents.identity) {
            self.file.next_directory = found.directory.map(|index| index + 1);
        }
    }

    /// Starts reading another file. False if that failed, which has been reported.
    pub(super) fn enter(
        &mut self,
        path: PathBuf,
        mut text: Arc<[u8]>,
        from: Span,
        system: bool,
        identity: Option<Identity>,
    ) -> bool {
        if self.unit.options.strict && !system {
            text = replace_trigraphs(&text).map_or(text, Arc::from);
        }
        let length = text.len();
        let id = match self.sources.add(path, text, from) {
            Ok(id) => id,
            Err(error) => {
                self.abandon(Diagnostic::error(from, describe_io_error(&error)));
                return false;
            }
        };
        self.unit.includes.entered.push((id, system));
        let file = OpenFile {
            outer_conditionals: self.conditionals.len(),
            identity,
            ..OpenFile::new(self.sources, id, 0..length)
        };
        self.includers.push(mem::replace(&mut self.file, file));
        self.refuse_utf16();
        true
    }

    pub(super) fn prepare_main_file(&mut self) {
        self.refuse_utf16();
        let file = self.sources.file(self.file.id);
        if self.unit.options.strict
            && matches!(&self.ranges[..], [whole] if whole.len() == file.text.len())
            && let Some(text) = replace_trigraphs(&file.text)
            && let Ok(id) = self.sources.add(file.path.clone(), text, Span::NONE)
        {
            self.file = OpenFile::new(self.sources, id, 0..0);
            self.ranges[0] = 0..self.sources.file(id).text.len();
        }
    }

    fn refuse_utf16(&mut self) {
        let file = self.sources.file(self.file.id);
        if matches!(
            *file.text,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..]
        ) {
            let message = format!("{} is saved as UTF-16", file.path.display());
            self.abandon(Diagnostic::error(file.included_at, message).note("save it as UTF-8"));
        }
    }

    /// Moves on to the next part of the main file, if that is being read and has one.
    pub(super) fn next_range(&mut self) -> bool {
        let next = if self.includers.is_empty() { self.ranges.pop() } else { None };
        next.map(|range| self.file.scanner.move_to(range)).is_some()
    }

    /// Goes on after the end of the current text. False if there is no more.
    pub(super) fn leave_file(&mut self) -> bool {
        if let Some(comment) = self.file.scanner.unclosed_comment.take() {
            self.abandon(Diagnostic::error(comment, "this comment has no closing `*/`"));
        }
        if self.next_range() {
            return true;
        }
        if let Some(open) = self.conditionals.get(self.file.outer_conditionals) {
            self.abandon(Diagnostic::error(open.span, "this conditional has no `#endif`"));
        }
        if let (Guard::Macro(guard), Some(identity)) = (self.file.guard, self.file.identity) {
            self.unit.includes.guards.insert(identity, guard);
        }
        self.includers.pop().map(|includer| self.file = includer).is_some()
    }

    pub(super) fn include_only_once(&mut self) {
        self.unit.includes.once.extend(self.file.identity);
    }

    pub(super) fn treat_as_system_header(&mut self) {
        if let Some(entry) = self.unit.includes.entered.iter_mut().rfind(|entry| entry.0 == self.file.id) {
            entry.1 = true;
        }
    }

    /// The header that the rest of a directive names, and any tokens after it.
    fn directive_header_name(&mut self, directive: Token) -> Option<(HeaderName, Vec<Token>)> {
        if let Some((name, span)) = self.file.scanner.angled_header_name() {
            return Some((HeaderName { path: to_path(name.as_str()), angled: true, span }, self.expanded_line()));
        }
        let tokens = self.expanded_line();
        let parsed = header_name(&tokens).map(|(name, rest)| (name, rest.to_vec()));
        if parsed.is_none() {
            let message = format!("`#{}` must be followed by `\"file\"` or `<file>`", directive.text);
            self.abandon(Diagnostic::error(directive.span, message));
        }
        parsed
    }

    fn find(&mut self, name: &HeaderName, next: bool) -> io::Result<Option<Found>> {
        let includes = &mut self.unit.includes;
        let resumed = self.file.next_directory.filter(|_| next);
        if name.path.is_absolute() || (!name.angled && resumed.is_none()) {
            let path = self.sources.file(self.file.id).path.parent().unwrap_or(Path::new("")).join(&name.path);
            if let Some(contents) = includes.read(&path)? {
                return Ok(Some(Found { path, contents, directory: None }));
            }
        }
        let first = resumed.unwrap_or(if name.angled { includes.first_angled } else { 0 });
        for index in first..includes.directories.len() {
            let path = includes.directories[index].join(&name.path);
            if let Some(contents) = includes.read(&path)? {
                return Ok(Some(Found { path, contents, directory: Some(index) }));
            }
        }
        Ok(None)
    }

    pub(super) fn header_exists(&mut self, name: &HeaderName, next: bool) -> bool {
        matches!(self.find(name, next), Ok(Some(_)))
    }

    fn find_or_report(&mut self, name: &HeaderName, next: bool) -> Option<Found> {
        let shown = name.path.display();
        let diagnostic = match self.find(name, next) {
            Ok(Some(found)) => return Some(found),
            Ok(None) => self.advise(name, Diagnostic::error(name.span, format!("cannot find the header `{shown}`"))),
            Err(error) => Diagnostic::error(name.span, format!("cannot read `{shown}`: {}", describe_io_error(&error))),
        };
        self.abandon(diagnostic);
        None
    }

    fn advise(&mut self, name: &HeaderName, missing: Diagnostic) -> Diagnostic {
        let written = name.path.to_string_lossy();
        if name.angled
            && self.header_exists(&HeaderName { path: name.path.clone(), angled: false, span: name.span }, false)
        {
            return missing.label(format!("it is beside this file, so write `\"{written}\"`"));
        }
        match vocabulary::closest(&written, vocabulary::standard_headers()) {
            _ if self.unit.options.no_standard_includes => missing.note("`-nostdinc` leaves out the system's headers"),
            Some(known) if known == written => missing
                .note("install the C library's headers: `libc6-dev` on Debian and Ubuntu, `glibc-devel` on Fedora"),
            Some(known) => missing.label(format!("did you mean `{known}`?")),
            None => missing.note("`-I DIRECTORY` adds a directory to those searched"),
        }
    }

    /// C23 6.10.4.
    pub(super) fn embed(&mut self, directive: Token) {
        let Some((name, parameters)) = self.directive_header_name(directive) else { return };
        let Some(found) = self.find_or_report(&name, false) else { return };
        let mut bytes = &found.contents.text[..];
        let (mut prefix, mut suffix, mut if_empty) = (&[][..], &[][..], &[][..]);
        let mut rest = &parameters[..];
        while let [parameter, after @ ..] = rest {
            let length = parenthesized_length(after);
            match (parameter.spelling().trim_matches('_'), length.map(|length| &after[1..length - 1])) {
                ("prefix", Some(tokens)) => prefix = tokens,
                ("suffix", Some(tokens)) => suffix = tokens,
                ("if_empty", Some(tokens)) => if_empty = tokens,
                ("limit", Some(tokens)) => {
                    bytes = &bytes[..bytes.len().min(self.evaluate(tokens).unwrap_or(0) as usize)]
                }
                _ => {
                    return self
                        .error(parameter.span, "expected `limit(..)`, `prefix(..)`, `suffix(..)` or `if_empty(..)`");
                }
            }
            rest = &after[length.unwrap_or(0)..];
        }
        if bytes.len() > MAX_TOKENS / 2 {
            return self
                .abandon(Diagnostic::error(name.span, format!("`#embed` is limited to {} bytes", MAX_TOKENS / 2)));
        }
        let numbers: Vec<_> =
            (0..=255).map(|byte| self.made_token(Kind::Number, &byte.to_string(), name.span)).collect();
        let comma = Token { kind: Kind::Comma, span: name.span, ..self.blank };
        let list = bytes.iter().flat_map(|&byte| [comma, numbers[usize::from(byte)]]).skip(1);
        let start = self.pending.len();
        match bytes {
            [] => self.pending.extend(if_empty),
            _ => self.pending.extend(prefix.iter().copied().chain(list).chain(suffix.iter().copied())),
        }
        self.pending[start..].reverse();
        // The source map is the record of what a compilation depends on.
        _ = self.sources.add(found.path, [], name.span);
    }

    /// `__has_embed`: 0 if there is no such file, 2 if it is empty, and otherwise 1.
    pub(super) fn embed_status(&mut self, name: &HeaderName) -> u32 {
        self.find(name, false).ok().flatten().map_or(0, |found| 1 + u32::from(found.contents.text.is_empty()))
    }
}

/// The header name that `tokens` start with, and the tokens after it.
pub(super) fn header_name(tokens: &[Token]) -> Option<(HeaderName, &[Token])> {
    let (first, rest) = tokens.split_first()?;
    if first.kind == Kind::String {
        let path = to_path(literal::unquote(first.spelling()).1);
        return Some((HeaderName { path, angled: false, span: first.span }, rest));
    }
    let close = rest.iter().position(|token| token.kind == Kind::Greater).filter(|_| first.kind == Kind::Less)?;
    let name =
        HeaderName { path: to_path(&spell(&rest[..close])), angled: true, span: first.span.to(rest[close].span) };
    Some((name, &rest[close + 1..]))
}

fn to_path(spelling: &str) -> PathBuf {
    OsStr::from_bytes(&spelling_bytes(spelling)).into()
}
