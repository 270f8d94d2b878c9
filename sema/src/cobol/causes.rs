//! Finds the likely cause of an error: a misspelling, a missing period, or text past column 72.

use mycc_source::{Diagnostic, Name, SourceMap, Span};
use rustc_hash::FxHashSet;

/// Adds "did you mean" if one of the known names is close to the one that was written.
pub(super) fn suggest<'a>(error: Diagnostic, written: Name, known: impl Iterator<Item = &'a str>) -> Diagnostic {
    let (written, allowed) = (written.as_str(), (written.as_str().len() / 4).clamp(1, 3));
    let near = known.filter(|name| name.len().abs_diff(written.len()) <= allowed && name.len() < 100);
    match near
        .map(|name| (strsim::osa_distance(name, written), name))
        .min()
        .filter(|&(distance, _)| distance <= allowed && written.len() > 2)
    {
        Some((_, name)) => error.note(format!("did you mean `{name}`?")),
        None => error,
    }
}

pub(super) fn explain(mut diagnostics: Vec<Diagnostic>, sources: &SourceMap, cut_off: &[Span]) -> Vec<Diagnostic> {
    let mut consequences = FxHashSet::default();
    for error in &mut diagnostics {
        let span = error.primary.span;
        if let Ok(index) = cut_off.binary_search_by_key(&span.end, |beyond| beyond.start) {
            *error =
                error.clone().related(cut_off[index], "this text is past column 72, where a fixed-format line ends");
        } else if let Some(name) =
            error.message.strip_suffix(" is not defined").filter(|_| looks_like_a_heading(sources, span))
        {
            consequences.insert(format!("there is no paragraph or section {name}"));
            *error =
                error.clone().note(format!("if {name} starts a paragraph, the sentence before it lacks its period"));
        }
    }
    diagnostics.retain(|error| !consequences.contains(&error.message));
    diagnostics
}

/// A word that stands first on its line, near the left, with a period after it.
fn looks_like_a_heading(sources: &SourceMap, word: Span) -> bool {
    const AREA_B: usize = 11;
    let Some((file, range)) = sources.resolve(word) else { return false };
    let text = &sources.file(file).text;
    let before = text[..range.start].rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    before.len() < AREA_B
        && before.iter().all(|byte| byte.is_ascii_digit() || *byte == b' ')
        && text.get(range.end) == Some(&b'.')
}
