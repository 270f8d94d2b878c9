//! Time and memory for a large input and for one ten times its size, from source to result.

use super::{Bench, heading, row};
use crate::{Outcome, words};

/// A description, a file name, the smaller size, and the text for a size.
type Shape = (&'static str, &'static str, usize, fn(usize) -> String);

const SHAPES: &[Shape] = &[
    ("COBOL, lines", "long.cob", 10_000, cobol_program),
    ("One C function, statements", "function.c", 5_000, c_function),
    ("C initialiser, bytes of text", "table.c", 1_000_000, c_initialiser),
];

pub fn growth(bench: &Bench) -> Outcome<()> {
    let columns = ["Input", "Size", "Command", "Time", "Memory", "Time at 10x", "Memory at 10x"];
    heading("Growth: the last two columns are multiples", &columns);
    for &(description, file, size, text) in SHAPES {
        for (command, options) in [("run", &[][..]), ("`-c`", &["-c"])] {
            let measure = |size| {
                std::fs::write(bench.scratch.path().join(file), text(size))?;
                bench.race(&[words![bench.mycc, file; options]], bench.runs).map(|mut runs| runs.remove(0))
            };
            let (small, large) = (measure(size)?, measure(10 * size)?);
            row([
                description.to_owned(),
                size.to_string(),
                command.to_owned(),
                format!("{:.0} ms", small.seconds * 1e3),
                format!("{:.0} MB", small.peak_megabytes),
                format!("{:.1}", large.seconds / small.seconds),
                format!("{:.1}", large.peak_megabytes / small.peak_megabytes),
            ]);
        }
    }
    Ok(())
}

/// Each record and its paragraph take ten lines. The run fails unless every paragraph has done its part.
fn cobol_program(lines: usize) -> String {
    let parts = lines / 10;
    let record = |n| format!("01 rec-{n}.\n 05 code-{n} pic x(8).\n 05 amount-{n} pic s9(7)v99 comp-3 value {n}.\n");
    let paragraph = |n| {
        format!(
            "step-{n}.\n compute amount-{n} rounded = amount-{n} * 1.5\n if amount-{n} >= {n} and code-{n} = spaces\n  \
             add 1 to passed move rec-{n} to saved\n  move 'done' to code-{n}\n end-if.\n"
        )
    };
    let joined = |part: &dyn Fn(usize) -> String| (0..parts).map(part).collect::<String>();
    format!(
        "identification division. program-id. long.\ndata division. working-storage section.\n\
         01 passed pic 9(9) value 0.\n01 saved pic x(20).\n{}procedure division.\n{} \
         if passed not = {parts} move 1 to return-code end-if\n stop run.\n{}",
        joined(&record),
        joined(&|n| format!(" perform step-{n}\n")),
        joined(&paragraph),
    )
}

fn c_function(statements: usize) -> String {
    let mut cells = [1_u32; 16];
    let mut body = String::new();
    for n in 0..statements {
        let [to, from] = [n % 16, n * 7 % 13];
        body += &format!("if (v[{from}] & 4) v[{to}] += v[{from}] * {n}u; else v[{to}] ^= v[{from}] + {n}u;\n");
        let (old, other) = (cells[to], cells[from]);
        cells[to] = if other & 4 != 0 {
            old.wrapping_add(other.wrapping_mul(n as u32))
        } else {
            old ^ other.wrapping_add(n as u32)
        };
    }
    format!("unsigned v[] = {{{}}};\nint main(void) {{\n{body}return v[0] != {}u;\n}}\n", "1,".repeat(16), cells[0])
}

fn c_initialiser(bytes: usize) -> String {
    let items: String = (0..bytes / 5).map(|n| format!("{:#04x},", n % 251)).collect();
    let last = bytes / 5 - 1;
    format!("unsigned char table[] = {{{items}}};\nint main(void) {{ return table[{last}] != {}; }}\n", last % 251)
}
