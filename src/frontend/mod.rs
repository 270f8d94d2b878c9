//! Sends each file, or each part of a mixed one, to its language's front end.

use std::path::Path;

use mycc_ir::Module;
use mycc_ir::text::Line;
use mycc_source::{Diagnostics, FileId, SourceMap};

use crate::cli::Arguments;
use crate::emit::Stage;
use crate::failure::Outcome;

pub mod c;
pub mod cobol;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cobol,
    /// Either or both.
    Mixed,
    Ir,
}

impl Language {
    /// For `-x`. `none` goes back to going by file names.
    pub const NAMES: &[(&str, Option<Self>)] = &[
        ("c", Some(Self::C)),
        ("cpp-output", Some(Self::C)),
        ("cobol", Some(Self::Cobol)),
        ("ir", Some(Self::Ir)),
        ("none", None),
    ];

    /// `None` for a file that is for the linker.
    pub fn of(path: &Path) -> Option<Self> {
        if path == "-" {
            return Some(Self::Mixed);
        }
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "c" | "h" | "i" => Some(Self::C),
            "src" => Some(Self::Mixed),
            "ir" => Some(Self::Ir),
            "cob" | "cbl" | "cobol" => Some(Self::Cobol),
            _ => None,
        }
    }
}

/// A source file that has been read.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub file: FileId,
    pub language: Language,
}

/// The byte ranges of a file that are in each language.
#[derive(Default)]
pub struct Parts {
    pub c: Vec<std::ops::Range<usize>>,
    pub cobol: Vec<std::ops::Range<usize>>,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub c: c::Settings,
    pub cobol: cobol::Settings,
}

impl Settings {
    /// Takes the next option if it is a language's.
    pub fn take(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        if let Some(directory) = arguments.value("-I")? {
            self.c.add_include_directory(directory.as_ref());
            self.cobol.add_copybook_directory(directory.as_ref());
            return Ok(true);
        }
        if let Some(definition) = arguments.value("-D")? {
            self.cobol.define(&definition.to_string_lossy());
            arguments.insert(["-D".into(), definition].into_iter());
        }
        Ok(self.c.take(arguments)? || self.cobol.take(arguments)?)
    }
}

impl Unit {
    /// Leaves out a `#!` line.
    pub fn parts(self, sources: &SourceMap) -> Parts {
        let text = &sources.file(self.file).text;
        let start =
            if text.starts_with(b"#!") { text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len()) } else { 0 };
        let whole = std::iter::once(start..text.len()).collect();
        match self.language {
            Language::C => Parts { c: whole, ..Parts::default() },
            Language::Cobol => Parts { cobol: whole, ..Parts::default() },
            Language::Mixed => cobol::split(text, start),
            Language::Ir => Parts::default(),
        }
    }
}

pub fn compile(
    unit: Unit,
    settings: &Settings,
    sources: &mut SourceMap,
    diagnostics: &mut Diagnostics,
) -> Option<Module> {
    if unit.language == Language::Ir {
        return mycc_ir::text::parse(sources.file(unit.file), diagnostics);
    }
    let parts = unit.parts(sources);
    let mut modules = Vec::new();
    if !parts.c.is_empty() || parts.cobol.is_empty() {
        modules.push(c::compile(sources, unit.file, &parts.c, &settings.c, diagnostics));
    }
    if !parts.cobol.is_empty() {
        modules.push(cobol::compile(sources, unit.file, &parts.cobol, &settings.cobol, diagnostics));
    }
    let mut module = join(modules.into_iter().collect::<Option<_>>()?, diagnostics);
    if settings.cobol.options.coverage {
        crate::instrument::coverage(&mut module, sources);
    }
    if settings.cobol.options.profile {
        crate::instrument::profile(&mut module, sources);
    }
    Some(module)
}

/// Joins the modules of a program's files.
pub fn join(modules: Vec<Module>, diagnostics: &mut Diagnostics) -> Module {
    let is_several = modules.len() > 1;
    let mut module = mycc_ir::join(modules, diagnostics);
    if is_several {
        mycc_sema::cobol::reconcile_calls(&mut module, diagnostics);
    }
    module
}

/// The text for `-E`.
pub fn preprocess(
    unit: Unit,
    settings: &Settings,
    sources: &mut SourceMap,
    diagnostics: &mut Diagnostics,
) -> Option<Vec<u8>> {
    let parts = unit.parts(sources);
    c::preprocess(sources, unit.file, &parts.c, &settings.c, diagnostics)
}

/// A front end's stage: the C part's lines, and then the COBOL part's.
pub fn listing(
    stage: Stage,
    unit: Unit,
    settings: &Settings,
    sources: &mut SourceMap,
    diagnostics: &mut Diagnostics,
) -> Vec<Line> {
    let parts = unit.parts(sources);
    let mut lines = Vec::new();
    if !parts.c.is_empty() {
        lines.extend(c::listing(stage, sources, unit.file, &parts.c, &settings.c, diagnostics));
    }
    if !parts.cobol.is_empty() {
        lines.extend(cobol::listing(stage, sources, unit.file, &parts.cobol, &settings.cobol, diagnostics));
    }
    lines
}
