//! A function's IR after each pass, with what the pass changed.

use mycc_backend::Cpu;
use mycc_ir::{Optimiser, SymbolId};
use serde_json::{Value, json};

use super::difference::{self, Change};
use super::rows::Rows;
use crate::emit;

pub fn of_function(optimiser: &Optimiser, id: SymbolId, rows: &mut Rows) -> Value {
    let stages = emit::passes(optimiser, id, Cpu::X86_64);
    let listings: Vec<_> =
        stages.iter().map(|(_, lines)| (difference::Listing::new(lines), rows.add_all(lines))).collect();
    let describe_pass = |(index, (name, _)): (usize, &(&str, _))| {
        let [(old, old_rows), (new, new_rows)] = [&listings[index.saturating_sub(1)], &listings[index]];
        let show = |change| match change {
            Change::Kept { new, .. } => (new_rows[new], ' '),
            Change::Removed(old) => (old_rows[old], '-'),
            Change::Added(new) => (new_rows[new], '+'),
        };
        let (shown, changes): (Vec<u32>, String) = difference::compare_listings(old, new).into_iter().map(show).unzip();
        json!({ "name": name, "rows": shown, "changes": changes })
    };
    let passes: Vec<_> = stages.iter().enumerate().map(describe_pass).collect();
    json!({ "name": optimiser.module.symbols[id].name.as_str(), "passes": passes })
}
