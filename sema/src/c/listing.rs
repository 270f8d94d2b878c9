//! What each stage makes of a file, as text: `-E`, and listings of the tokens, the syntax tree and the symbols.
//!
//! The listings leave out what comes from the system's headers.

use std::ops::Range;

use bumpalo::Bump;
use mycc_lexer::c::{Kind, Options, Preprocessor, Purpose, Token, print_tokens};
use mycc_parser::c::{Line, outline};
use mycc_source::{Diagnostics, FileId, SourceMap, Span};

use super::Unit;
use super::check::Binding;
use super::globals::Linkage;
use super::types::{Member, Types};

/// The text for `-E`, or the macros for `-dM`.
pub fn preprocess(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Vec<u8> {
    let mut preprocessor = Preprocessor::new(options);
    let output = preprocessor.run(sources, file, ranges, Purpose::Print, diagnostics);
    match options.list_macros {
        true => preprocessor.list_macros().into_bytes(),
        false => print_tokens(&output.tokens, sources, file, !options.no_line_markers),
    }
}

/// A line for each token, after preprocessing.
pub fn dump_tokens(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Vec<Line> {
    let mut preprocessor = Preprocessor::new(options);
    let tokens = preprocessor.run(sources, file, ranges, Purpose::Compile, diagnostics).tokens;
    token_lines(tokens, &preprocessor, sources)
}

pub(super) fn token_lines(tokens: Vec<Token>, preprocessor: &Preprocessor, sources: &SourceMap) -> Vec<Line> {
    let shown =
        tokens.into_iter().filter(|token| token.kind != Kind::End && !preprocessor.is_system(sources, token.span));
    let lines = shown.map(|token| {
        let class = match token.kind {
            Kind::Identifier => "name",
            Kind::Number => "number",
            Kind::Character => "character",
            Kind::String => "string",
            kind if kind.is_keyword() => "keyword",
            _ => "punctuator",
        };
        let place =
            sources.location(token.span).map_or(String::new(), |place| format!("{}:{}", place.line, place.column));
        Line { depth: 0, text: format!("{place:<8} {class:<10} {}", token.spelling()), span: token.span }
    });
    lines.collect()
}

pub fn dump_ast(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Vec<Line> {
    let Unit { mut preprocessor, mut parser, .. } = Unit::new(options);
    let input = preprocessor.run(sources, file, ranges, Purpose::Compile, diagnostics);
    if input.abandoned {
        return Vec::new();
    }
    outline(&parser.parse(&input, &Bump::new(), diagnostics), sources, |span| !preprocessor.is_system(sources, span))
}

/// The names declared at file scope with their types, then the layout of each structure and union.
pub fn dump_symbols(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Vec<Line> {
    let mut unit = Unit::new(options);
    unit.feed(sources, file, ranges, diagnostics);
    let (checker, types) = (&unit.checker, &unit.checker.types);
    let is_shown = |span: Span| !span.is_none() && !unit.preprocessor.is_system(sources, span);
    let mut lines = Vec::new();
    for declared in checker.names.all().iter().filter(|declared| is_shown(declared.span)) {
        let name = declared.name.as_str();
        let text = match declared.meaning {
            Binding::Typedef(ty) => format!("typedef {}", types.define(ty, name)),
            Binding::Enumerator(bits, ty) if types.is_signed(ty) => format!("enumerator {name} = {}", bits as i64),
            Binding::Enumerator(bits, _) => format!("enumerator {name} = {bits}"),
            Binding::Global(id) => {
                let global = &checker.globals[id];
                let storage = match global.linkage {
                    Linkage::External => {
                        if global.is_defined() {
                            ""
                        } else {
                            "extern "
                        }
                    }
                    _ => "static ",
                };
                format!("{storage}{}", types.declare(global.ty, name))
            }
            Binding::Local(_) => continue,
        };
        lines.push(Line { depth: 0, text, span: declared.span });
    }
    for record in types.records.values().filter(|record| record.complete && is_shown(record.span)) {
        let tag = record.tag.map_or("{...}", |tag| tag.as_str());
        let text = format!("{} {tag}: {} bytes, aligned to {}", record.keyword(), record.size, record.alignment);
        lines.push(Line { depth: 0, text, span: record.span });
        lines.extend(record.members.iter().map(|member| Line {
            depth: 1,
            text: describe_member(types, member),
            span: member.span,
        }));
    }
    lines
}

fn describe_member(types: &Types, member: &Member) -> String {
    let declaration = types.declare(member.ty, member.name.map_or("", |name| name.as_str()));
    match member.bits {
        Some(bits) => format!(
            "{:>4}.{} {declaration} : {}",
            member.offset + u64::from(bits.shift / 8),
            bits.shift % 8,
            bits.width
        ),
        None => format!("{:>4}   {declaration}", member.offset),
    }
}
