//! `--error-format`: diagnostics for people, or for editors.

use std::io::IsTerminal;
use std::sync::OnceLock;

use mycc_source::{Colour, Diagnostic, Label, Severity, SourceMap, Span};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ErrorFormat {
    #[default]
    Human,
    /// `file:line:column: error: message`, as gcc writes it.
    Short,
    /// One object a line.
    Json,
}

/// For the whole process, since an error such as a missing file may come before there is a session.
static CHOSEN: OnceLock<ErrorFormat> = OnceLock::new();

/// Whether what is written to `stream` may hold colours.
pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

impl ErrorFormat {
    pub const NAMES: &[(&str, Self)] = &[("human", Self::Human), ("short", Self::Short), ("json", Self::Json)];

    pub fn choose(self) {
        _ = CHOSEN.set(self);
    }

    pub fn chosen() -> Self {
        CHOSEN.get().copied().unwrap_or_default()
    }

    /// The text for standard error.
    pub fn render(self, diagnostic: &Diagnostic, sources: &SourceMap) -> String {
        match self {
            Self::Human if has_colour(&std::io::stderr()) => diagnostic.render(sources, Colour::Ansi),
            Self::Human => diagnostic.render(sources, Colour::Plain),
            Self::Short => short(diagnostic, sources),
            Self::Json => format!("{}\n", to_json(diagnostic, sources)),
        }
    }
}

fn severity(diagnostic: &Diagnostic) -> &'static str {
    if diagnostic.severity == Severity::Error { "error" } else { "warning" }
}

fn short(diagnostic: &Diagnostic, sources: &SourceMap) -> String {
    let Label { span, message: label } = &diagnostic.primary;
    let place = sources
        .location(*span)
        .map_or("mycc".to_owned(), |at| format!("{}:{}:{}", sources.file(at.file).path.display(), at.line, at.column));
    let label = if label.is_empty() { String::new() } else { format!(": {label}") };
    format!("{place}: {}: {}{label}", severity(diagnostic), diagnostic.message).replace('\n', " ") + "\n"
}

fn to_json(diagnostic: &Diagnostic, sources: &SourceMap) -> Value {
    let place = |Label { span, message }: &Label| {
        let (start, end) = (sources.location(*span)?, sources.location(Span::new(span.end, span.end)));
        let end = end.filter(|end| end.file == start.file && span.end >= span.start).unwrap_or(start);
        Some(json!({
            "file": sources.file(start.file).path.to_string_lossy(),
            "line": start.line,
            "column": start.column,
            "end_line": end.line,
            "end_column": end.column,
            "label": message,
        }))
    };
    json!({
        "severity": severity(diagnostic),
        "message": diagnostic.message,
        "place": place(&diagnostic.primary),
        "related": diagnostic.related.iter().filter_map(place).collect::<Vec<_>>(),
        "notes": diagnostic.origins(sources).iter().chain(&diagnostic.notes).collect::<Vec<_>>(),
        "rendered": diagnostic.render(sources, Colour::Plain),
    })
}
