//! The driver's side of the C front end: its options and its stages.

use std::ops::Range;
use std::path::Path;

use mycc_ir::Module;
use mycc_ir::text::Line;
use mycc_sema::c::{self, MacroOption, Options};
use mycc_source::{Diagnostics, FileId, SourceMap};

use crate::cli::Arguments;
use crate::emit::Stage;
use crate::failure::Outcome;

#[derive(Clone, Default)]
pub struct Settings {
    pub options: Options,
}

impl Settings {
    pub fn add_include_directory(&mut self, directory: &Path) {
        self.options.include_dirs.push(directory.to_owned());
    }

    /// Takes the next option if it is one of C's.
    pub fn take(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        let options = &mut self.options;
        if options.accept_flag(arguments.peek()) {
            return Ok(arguments.take().is_some());
        }
        for (flag, option) in [("-D", MacroOption::Define as fn(_) -> _), ("-U", MacroOption::Undefine)] {
            if let Some(text) = arguments.value(flag)? {
                options.macros.push(option(text.to_string_lossy().into_owned()));
                return Ok(true);
            }
        }
        let lists = [
            ("-iquote", &mut options.quote_dirs),
            ("-isystem", &mut options.system_dirs),
            ("-idirafter", &mut options.after_dirs),
            ("-include", &mut options.forced_includes),
        ];
        for (flag, list) in lists {
            if let Some(path) = arguments.value(flag)? {
                list.push(path.into());
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub fn compile(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    settings: &Settings,
    diagnostics: &mut Diagnostics,
) -> Option<Module> {
    let mut module = c::compile(sources, file, ranges, &settings.options, diagnostics)?;
    // distcc compiles preprocessed text from a scratch file, whose name must not reach the object.
    if let Some(original) =
        sources.file(file).text.strip_prefix(b"# 1 \"").and_then(|rest| rest.split(|&byte| byte == b'"').next())
    {
        module = module.named(String::from_utf8_lossy(original).into_owned());
    }
    Some(module)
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
        Stage::Tokens => c::dump_tokens,
        Stage::Ast => c::dump_ast,
        _ => c::dump_symbols,
    };
    let lines = dump(sources, file, ranges, &settings.options, diagnostics).into_iter();
    lines.map(|line| Line { text: line.indented(), span: line.span }).collect()
}

pub fn preprocess(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    settings: &Settings,
    diagnostics: &mut Diagnostics,
) -> Option<Vec<u8>> {
    Some(c::preprocess(sources, file, ranges, &settings.options, diagnostics))
}
