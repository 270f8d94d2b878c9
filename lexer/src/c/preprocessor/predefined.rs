//! The macros that exist before the first line: fixed ones, those from the command line, and computed ones.

use std::fmt::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use mycc_source::{Diagnostic, Span};

use super::Run;
use super::expand::escape_quotes;
use super::include::header_name;
use crate::c::token::{Kind, Token};
use crate::c::{MacroOption, Options, Standard, headers, vocabulary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Builtin {
    File,
    FileName,
    BaseFile,
    Line,
    Counter,
    IncludeLevel,
    Date,
    Time,
    Timestamp,
    /// The rest take an operand in parentheses.
    Pragma,
    HasInclude,
    HasIncludeNext,
    HasEmbed,
    HasAttribute,
    HasCAttribute,
    HasFunction,
}

pub(super) const BUILTINS: &[(&str, Builtin)] = &[
    ("__FILE__", Builtin::File),
    ("__FILE_NAME__", Builtin::FileName),
    ("__BASE_FILE__", Builtin::BaseFile),
    ("__LINE__", Builtin::Line),
    ("__COUNTER__", Builtin::Counter),
    ("__INCLUDE_LEVEL__", Builtin::IncludeLevel),
    ("__DATE__", Builtin::Date),
    ("__TIME__", Builtin::Time),
    ("__TIMESTAMP__", Builtin::Timestamp),
    ("_Pragma", Builtin::Pragma),
    ("__has_include", Builtin::HasInclude),
    ("__has_include_next", Builtin::HasIncludeNext),
    ("__has_embed", Builtin::HasEmbed),
    ("__has_attribute", Builtin::HasAttribute),
    ("__has_c_attribute", Builtin::HasCAttribute),
    ("__has_builtin", Builtin::HasFunction),
];

impl Run<'_> {
    pub(super) fn enter_predefined(&mut self) {
        let command_line = command_line_text(&self.unit.options);
        if !command_line.is_empty() {
            self.enter("<command line>".into(), command_line.into_bytes().into(), Span::NONE, false, None);
        }
        let built_in = headers::PREDEFINED.to_owned() + &dialect_macros(&self.unit.options);
        self.enter("<built-in>".into(), built_in.into_bytes().into(), Span::NONE, true, None);
    }

    pub(super) fn replace_builtin(&mut self, name: Token, builtin: Builtin) -> bool {
        let path = |file| escape_quotes(&self.sources.file(file).path.to_string_lossy());
        let file = || self.file.presumed_name.map_or_else(|| path(self.file.id), |name| name.to_string());
        let text = match builtin {
            Builtin::File => format!("\"{}\"", file()),
            Builtin::FileName => format!("\"{}\"", file().rsplit('/').next().unwrap_or_default()),
            Builtin::BaseFile => format!("\"{}\"", path(self.includers.first().unwrap_or(&self.file).id)),
            Builtin::Line => {
                let line = self.sources.location(name.span).map_or(0, |place| place.line);
                line.wrapping_add(self.file.line_offset).to_string()
            }
            Builtin::Counter => {
                self.unit.counter += 1;
                (self.unit.counter - 1).to_string()
            }
            Builtin::IncludeLevel => self.includers.len().to_string(),
            Builtin::Date | Builtin::Time | Builtin::Timestamp => translation_time(builtin),
            _ => {
                let Some(operand) = self.builtin_operand(name, builtin) else { return true };
                if builtin == Builtin::Pragma {
                    self.pragma_operator(&operand, name.span);
                    return true;
                }
                self.query(builtin, &operand, name).to_string()
            }
        };
        let token = self.made_token(if text.starts_with('"') { Kind::String } else { Kind::Number }, &text, name.span);
        self.pending.push(token.spaced_like(name));
        true
    }

    fn builtin_operand(&mut self, name: Token, builtin: Builtin) -> Option<Vec<Token>> {
        let (mut operand, mut depth) = (Vec::new(), 0);
        loop {
            let token = self.next_unexpanded();
            depth += i32::from(token.kind == Kind::LeftParen) - i32::from(token.kind == Kind::RightParen);
            match token.kind {
                Kind::RightParen if depth == 0 => break,
                _ if token.kind == Kind::End || depth <= 0 => {
                    self.abandon(Diagnostic::error(
                        name.span,
                        format!("`{}` takes an operand in parentheses", name.text),
                    ));
                    return None;
                }
                _ => operand.push(token),
            }
        }
        operand.remove(0);
        // The words of `<linux/errno.h>` are not macros.
        if builtin != Builtin::HasFunction && operand.first().is_some_and(|first| first.kind == Kind::Identifier) {
            return self.expand_operand(&operand, name.span);
        }
        Some(operand)
    }

    fn query(&mut self, builtin: Builtin, operand: &[Token], name: Token) -> u32 {
        let last_word = operand.last().map_or("", |token| token.spelling());
        match (builtin, header_name(operand)) {
            (Builtin::HasFunction, _) => vocabulary::has_builtin(last_word).into(),
            (Builtin::HasCAttribute, _) if operand.len() == 1 => {
                202311 * u32::from(vocabulary::is_standard_attribute(last_word))
            }
            (Builtin::HasAttribute | Builtin::HasCAttribute, _) => vocabulary::has_attribute(last_word).into(),
            (Builtin::HasEmbed, Some((header, _))) => self.embed_status(&header),
            (_, Some((header, _))) => self.header_exists(&header, builtin == Builtin::HasIncludeNext).into(),
            (_, None) => {
                self.error(name.span, format!("`{}` takes `\"file\"` or `<file>`", name.text));
                0
            }
        }
    }
}

fn dialect_macros(options: &Options) -> String {
    let version = match options.standard {
        Standard::C89 => "",
        Standard::C99 => "__STDC_VERSION__ 199901L",
        Standard::C11 => "__STDC_VERSION__ 201112L",
        Standard::C17 => "__STDC_VERSION__ 201710L",
        Standard::C23 => "__STDC_VERSION__ 202311L",
    };
    let definitions = [
        (!version.is_empty(), version),
        (true, concat!("__VERSION__ \"mycc ", env!("CARGO_PKG_VERSION"), "\"")),
        (options.strict, "__STRICT_ANSI__ 1"),
        (!options.strict, "linux 1"),
        (!options.strict, "unix 1"),
        (options.unsigned_char, "__CHAR_UNSIGNED__ 1"),
        (options.has_gnu_inline(), "__GNUC_GNU_INLINE__ 1"),
        (!options.has_gnu_inline(), "__GNUC_STDC_INLINE__ 1"),
    ];
    definitions
        .iter()
        .filter(|(wanted, _)| *wanted)
        .flat_map(|(_, definition)| ["#define ", definition, "\n"])
        .collect()
}

fn command_line_text(options: &Options) -> String {
    let mut text = String::new();
    for option in &options.macros {
        let _ = match option {
            MacroOption::Define(definition) => {
                let (name, body) = definition.split_once('=').unwrap_or((definition, "1"));
                writeln!(text, "#define {name} {}", body.lines().next().unwrap_or_default())
            }
            MacroOption::Undefine(name) => writeln!(text, "#undef {name}"),
        };
    }
    for path in &options.forced_includes {
        let _ = writeln!(text, "#include \"{}\"", path.display());
    }
    text
}

/// `__DATE__`, `__TIME__` or `__TIMESTAMP__`. `SOURCE_DATE_EPOCH` makes them reproducible, and is read as UTC.
fn translation_time(builtin: Builtin) -> String {
    let fixed = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse::<i64>().ok());
    let now =
        fixed.unwrap_or_else(|| SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() as i64));
    let format = match builtin {
        Builtin::Date => c"\"%b %e %Y\"",
        Builtin::Time => c"\"%T\"",
        _ => c"\"%a %b %e %T %Y\"",
    };
    let mut text = [0_u8; 64];
    // SAFETY: all zeros is a valid `tm`, every pointer is to a live local, and `strftime` is told the buffer's size.
    let length = unsafe {
        let mut parts = std::mem::zeroed();
        let split = if fixed.is_some() { libc::gmtime_r } else { libc::localtime_r };
        split(&now, &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
