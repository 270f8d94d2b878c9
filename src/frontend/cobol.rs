//! The driver's side of the COBOL front end: its options and its stages.

use std::ops::Range;
use std::path::Path;

use mycc_ir::Module;
use mycc_ir::text::Line;
use mycc_sema::cobol::{self, Format, Options};
use mycc_source::{Diagnostics, FileId, SourceMap};

use crate::cli::Arguments;
use crate::emit::Stage;
use crate::failure::Outcome;

#[derive(Clone, Default)]
pub struct Settings {
    pub options: Options,
}

impl Settings {
    pub fn add_copybook_directory(&mut self, directory: &Path) {
        self.options.source.copybook_directories.push(directory.into());
    }

    /// Notes a `-D`, which `>>IF` can test. C takes the option itself.
    pub fn define(&mut self, definition: &str) {
        let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
        self.options.source.definitions.push((name.into(), value.into()));
    }

    /// Takes the next option if it is one of COBOL's.
    pub fn take(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        match arguments.peek() {
            "--unchecked" => self.options.unchecked = true,
            "--profile" => self.options.profile = true,
            "--coverage" => self.options.coverage = true,
            "-fixed" | "--fixed" => self.options.source.format = Some(Format::Fixed),
            "-free" | "--free" => self.options.source.format = Some(Format::Free),
            "-fdebugging-line" => self.options.source.debugging_lines = true,
            _ => return Ok(false),
        }
        Ok(arguments.take().is_some())
    }

    /// With the copybook directories that the environment names, as it does for GnuCOBOL.
    pub fn options(&self) -> Options {
        let mut options = self.options.clone();
        let lists = ["COB_COPY_DIR", "COBCPY"].into_iter().filter_map(std::env::var_os);
        lists.for_each(|list| options.source.copybook_directories.extend(std::env::split_paths(&list)));
        options
    }
}

pub fn compile(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    settings: &Settings,
    diagnostics: &mut Diagnostics,
) -> Option<Module> {
    cobol::compile(sources, file, ranges, &settings.options(), diagnostics)
}

pub fn listing(
    stage: Stage,
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    settings: &Settings,
    diagnostics: &mut Diagnostics,
) -> Vec<Line> {
    let dump = match stage {
        Stage::Tokens => cobol::dump_tokens,
        Stage::Ast => cobol::dump_ast,
        _ => cobol::dump_symbols,
    };
    dump(sources, file, ranges, &settings.options(), diagnostics)
}

/// Finds the COBOL programs in a mixed file, from `start` on. All other text is C.
pub fn split(text: &[u8], start: usize) -> super::Parts {
    let cobol::Sections { c, cobol } = cobol::split(&text[start..]);
    let shifted =
        |ranges: Vec<Range<usize>>| ranges.into_iter().map(|range| range.start + start..range.end + start).collect();
    super::Parts { c: shifted(c), cobol: shifted(cobol) }
}
