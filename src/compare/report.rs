//! The result of a comparison, as a table or as JSON.

use std::fmt::Write as _;

use serde_json::json;

use super::{AGREE, DIFFER, Row, Verdict, status};
use crate::error_format::has_colour;
use crate::timing::{duration_text, size_text};

pub fn table(rows: &[Row], reference: Option<usize>) -> String {
    let is_coloured = has_colour(&std::io::stdout());
    let paint = |code: u8, text: &str| if is_coloured { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() };
    let width = rows.iter().map(|row| row.name.len()).fold("engine".len(), usize::max);
    let line = |name: &str, [compile, link, run, memory, code, status]: [&str; 6]| {
        format!("{name:<width$}{compile:>11}{link:>11}{run:>11}{memory:>11}{code:>10}{status:>8}  ")
    };
    let heading = line("engine", ["compile", "link", "run", "memory", "code", "status"]) + "result";
    let mut text = paint(1, &heading) + "\n";
    for row in rows {
        let run = match &row.run {
            Ok(run) => run,
            Err(reason) => {
                _ = writeln!(text, "{:<width$}    {} {reason}", row.name, paint(33, "no result:"));
                continue;
            }
        };
        let [compile, link, time] = [run.compile, run.link, run.run].map(duration_text);
        let [memory, code] = [Some(run.peak_bytes), run.code_bytes].map(|bytes| bytes.map_or("-".into(), size_text));
        let verdict = match row.verdict {
            Verdict::NotCompared => paint(33, "not compared"),
            Verdict::Agrees => paint(32, "agrees"),
            Verdict::Differs(_) => paint(31, "DIFFERS"),
        };
        let figures = line(&row.name, [&compile, &link, &time, &memory, &code, &run.record.status.to_string()]);
        _ = writeln!(text, "{figures}{verdict}");
    }
    for row in rows {
        if let (Verdict::Differs(difference), Some(reference)) = (&row.verdict, reference) {
            let (name, reference) = (&row.name, &rows[reference].name);
            let line = difference.line.map_or(String::new(), |line| format!(", line {line}"));
            _ = writeln!(text, "\n{name} differs from {reference} in {}{line}:", difference.place);
            _ = writeln!(
                text,
                "  {reference:<width$}  {}\n  {name:<width$}  {}",
                difference.expected, difference.found
            );
        }
    }
    let agreeing = rows.iter().filter(|row| matches!(row.verdict, Verdict::Agrees)).count();
    text + &match status(rows) {
        AGREE => format!("\nAll {agreeing} agree.\n"),
        DIFFER => "\nThe results differ.\n".to_owned(),
        _ if agreeing == 0 => "\nThere are too few results to compare.\n".to_owned(),
        _ => format!("\n{agreeing} of {} gave a result, and those agree.\n", rows.len()),
    }
}

pub fn json(rows: &[Row], reference: Option<usize>) -> String {
    let describe = |row: &Row| {
        let run = row.run.as_ref().ok();
        let difference = if let Verdict::Differs(difference) = &row.verdict { Some(difference) } else { None };
        json!({
            "engine": row.name,
            "agrees": matches!(row.verdict, Verdict::Agrees),
            "reason": row.run.as_ref().err(),
            "compile_seconds": run.map(|run| run.compile.as_secs_f64()),
            "link_seconds": run.map(|run| run.link.as_secs_f64()),
            "run_seconds": run.map(|run| run.run.as_secs_f64()),
            "peak_memory_bytes": run.map(|run| run.peak_bytes),
            "code_bytes": run.and_then(|run| run.code_bytes),
            "status": run.map(|run| run.record.status),
            "difference": difference.map(|difference| json!({
                "place": difference.place,
                "line": difference.line,
                "expected": difference.expected,
                "found": difference.found,
            })),
        })
    };
    let result = match status(rows) {
        AGREE => "agree",
        DIFFER => "differ",
        _ => "incomplete",
    };
    let rows_json: Vec<_> = rows.iter().map(describe).collect();
    let reference = reference.map(|index| &rows[index].name);
    format!("{:#}\n", json!({ "version": 1, "result": result, "reference": reference, "rows": rows_json }))
}
