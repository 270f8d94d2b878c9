//! The early stages as lines of text, each with the place in the source that it came from.

use std::ops::Range;

use mycc_ir::text::Line;
use mycc_parser::cobol::ast::{Block, DataEntry, Verb};
use mycc_source::{Diagnostics, FileId, SourceMap, Span};

use super::Options;
use super::data::{Class, Declarations, ItemId};

fn line(depth: usize, text: impl std::fmt::Display, span: Span) -> Line {
    Line { text: format!("{:1$}{text}", "", 2 * depth), span }
}

/// After COPY and REPLACE.
pub fn dump_tokens(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Vec<Line> {
    use mycc_lexer::cobol::Token;
    let lexed = mycc_lexer::cobol::lex(sources, file, ranges, &options.source, diagnostics);
    let lines = lexed.tokens.iter().map(|lexeme| {
        let kind = match lexeme.token {
            Token::Key(_) | Token::End(_) => "keyword",
            Token::Word(_) => "name",
            Token::Number(_) => "number",
            Token::Text(_) => "literal",
            Token::Picture(_) => "picture",
            _ => "mark",
        };
        let place = sources.location(lexeme.span).map_or(String::new(), |at| format!("{}:{}", at.line, at.column));
        line(0, format_args!("{place:<8} {kind:<8} {}", lexeme.token), lexeme.span)
    });
    lines.collect()
}

/// The nesting of programs, entries, paragraphs and statements. Each leaf is shown in its own words.
pub fn dump_ast(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Vec<Line> {
    let (programs, _) = super::parse(sources, file, ranges, options, diagnostics).unwrap_or_default();
    let mut tree = Tree { sources, lines: Vec::new() };
    for program in &programs {
        let depth = std::iter::successors(program.parent, |&parent| programs[parent].parent).count();
        tree.lines.push(line(depth, format_args!("Program {}", program.name), program.span));
        for select in &program.selects {
            tree.lines.push(line(depth + 1, format_args!("Select {}", select.name.name), select.name.span));
        }
        for entry in &program.data {
            match entry {
                DataEntry::Section(section) => {
                    tree.lines.push(line(depth + 1, format_args!("{section:?}Section"), Span::NONE))
                }
                DataEntry::File { name, .. } => tree.node(depth + 2, "File", name.span),
                DataEntry::Report { name, .. } => tree.node(depth + 2, "Report", name.span),
                DataEntry::Item(item) => {
                    tree.node(
                        depth + 2,
                        "Item",
                        item.level.span.to(item.name.map_or(item.level.span, |name| name.span)),
                    );
                    item.clauses.iter().for_each(|(clause, span)| tree.node(depth + 3, &variant(clause), *span));
                }
            }
        }
        for paragraph in &program.paragraphs {
            match (paragraph.name, paragraph.section) {
                (Some(name), _) => tree.node(depth + 1, "Paragraph", name.span),
                (None, Some(section)) => tree.node(depth + 1, "Section", program.sections[section].name.span),
                _ => {}
            }
            paragraph.sentences.iter().for_each(|sentence| tree.block(depth + 2, "Sentence", sentence));
        }
    }
    tree.lines
}

/// The name of an enum's variant.
fn variant(value: &impl std::fmt::Debug) -> String {
    struct FirstWord(String);
    impl std::fmt::Write for FirstWord {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0 = text.to_owned();
            Err(std::fmt::Error)
        }
    }
    let mut word = FirstWord(String::new());
    let _ = std::fmt::write(&mut word, format_args!("{value:?}"));
    word.0
}

struct Tree<'a> {
    sources: &'a SourceMap,
    lines: Vec<Line>,
}

impl Tree<'_> {
    fn node(&mut self, depth: usize, kind: &str, span: Span) {
        let text = self.sources.text(span);
        let text = String::from_utf8_lossy(&text[..text.len().min(400)]);
        let (first, more) = text.split_once('\n').map_or((&*text, ""), |(first, _)| (first, " ..."));
        self.lines.push(line(
            depth,
            format_args!("{kind}  {}{more}", first.split_whitespace().collect::<Vec<_>>().join(" ")),
            span,
        ));
    }

    fn block(&mut self, depth: usize, label: &str, block: &Block) {
        let Some(first) = block.first() else { return };
        self.lines.push(line(depth, label, first.span));
        for statement in block {
            self.node(depth + 1, &variant(&statement.verb), statement.span);
            match &*statement.verb {
                Verb::If { arms, otherwise } => {
                    for (condition, body) in arms {
                        self.node(depth + 2, &variant(&condition.kind), condition.span);
                        self.block(depth + 2, "Then", body);
                    }
                    self.block(depth + 2, "Else", otherwise);
                }
                Verb::Evaluate { whens, .. } | Verb::Search { whens, .. } => {
                    for when in whens {
                        when.alternatives.iter().flatten().for_each(|object| self.node(depth + 2, "When", object.span));
                        self.block(depth + 2, if when.alternatives.is_empty() { "Other" } else { "Then" }, &when.body);
                    }
                }
                Verb::PerformInline { body, .. } => self.block(depth + 2, "Body", body),
                _ => {}
            }
            let handlers = &statement.handlers;
            for (block, not) in [(&handlers.on, ""), (&handlers.not_on, "NOT ")] {
                if let Some((block, phrase)) = block.as_ref().zip(handlers.phrase) {
                    self.block(depth + 2, &format!("{not}{phrase}"), block);
                }
            }
        }
    }
}

/// The layout of every record: each item's offset, size and form.
pub fn dump_symbols(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Vec<Line> {
    let (programs, lexed) = super::parse(sources, file, ranges, options, diagnostics).unwrap_or_default();
    let (data, mut lines) = (Declarations::new(&programs, lexed.options, diagnostics), Vec::new());
    for (index, program) in programs.iter().enumerate() {
        lines.push(line(0, format_args!("{:<26} offset    size  form", program.name), program.span));
        let records = data.areas.values().filter(|area| area.program == index).flat_map(|area| &area.records);
        records
            .filter(|&&record| !data.items[record].span.is_none())
            .for_each(|&record| layout(&data, record, 1, &mut lines));
    }
    lines
}

fn layout(data: &Declarations, id: ItemId, depth: usize, lines: &mut Vec<Line>) {
    let item = &data.items[id];
    let mut form = match item.class {
        Class::Numeric(format) => {
            format!(
                "{:?}, {} digits, scale {}{}",
                format.encoding,
                format.digits,
                format.scale,
                if format.signed { ", signed" } else { "" }
            )
        }
        _ => variant(&item.class),
    };
    form.extend(item.occurs.as_ref().map(|occurs| format!(", occurs {}", occurs.max)));
    form.extend(item.redefines.map(|other| format!(", redefines {}", data.items[other].label())));
    let (name, width) = (format!("{:02} {}", item.level, item.label()), 26usize.saturating_sub(2 * depth));
    lines.push(line(depth, format_args!("{name:<width$} {:>6} {:>7}  {form}", item.offset, item.size), item.span));
    item.children.iter().for_each(|&child| layout(data, child, depth + 1, lines));
}
