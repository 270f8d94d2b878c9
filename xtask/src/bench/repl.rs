//! How soon the REPL answers, early in a session and late.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::{Bench, heading, row};
use crate::Outcome;

/// Inputs are timed in groups of this many, round the tenth and the thousandth.
const GROUP: usize = 15;
const INPUTS: usize = 1000 + GROUP / 2;

/// A name, the session's first line, and for each number an input whose answer ends with that number plus one.
type Kind = (&'static str, &'static str, fn(usize) -> String);

const KINDS: &[Kind] = &[
    ("C expression", "int one = 1; one", |n| format!("one + {n}")),
    ("C call of printf", "int one = 1; one", |n| format!("printf(\"%d\\n\", one + {n});")),
    ("new C function, and a call", "int one = 1; one", |n| format!("int f{n}(int x) {{ return x + one; }} f{n}({n})")),
    ("COBOL sentence", "01 N PIC 9(4) VALUE 1.\nN", |_| "ADD 1 TO N. DISPLAY N.".to_owned()),
];

pub fn latency(bench: &Bench) -> Outcome<()> {
    let title = format!("REPL: from a line to its answer, with the next line sent at once (median of {GROUP})");
    heading(&title, &["Input", "Engine", "10th", "1000th"]);
    for &(name, first, input) in KINDS {
        for engine in ["jit", "vm"] {
            let mut times = session(bench, engine, first, input)?;
            let mut median = |middle: usize| {
                let group = &mut times[middle - 1 - GROUP / 2..][..GROUP];
                group.sort_by(f64::total_cmp);
                format!("{:.2} ms", group[GROUP / 2] * 1e3)
            };
            row([name.to_owned(), engine.to_owned(), median(10), median(1000)]);
        }
    }
    Ok(())
}

/// The seconds that each input took.
fn session(bench: &Bench, engine: &str, first: &str, input: fn(usize) -> String) -> Outcome<Vec<f64>> {
    let mut command = Command::new(&bench.mycc);
    let mut repl = command.args(["repl", "--engine", engine]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut keys, screen) = repl.stdin.take().zip(repl.stdout.take()).ok_or("the REPL has no pipes")?;
    let mut answers = BufReader::new(screen).lines();
    let mut ask = |line: &str, expected: usize| -> Outcome<f64> {
        let start = Instant::now();
        keys.write_all(format!("{line}\n").as_bytes())?;
        let answer = answers.next().ok_or("the REPL ended")??;
        let seconds = start.elapsed().as_secs_f64();
        let is_right = answer.rsplit(' ').next().is_some_and(|number| number.parse() == Ok(expected));
        if is_right { Ok(seconds) } else { Err(format!("`{line}` was answered with `{answer}`").into()) }
    };
    ask(first, 1)?;
    let times = (1..=INPUTS).map(|number| ask(&input(number), number + 1)).collect();
    drop(keys);
    repl.wait()?;
    times
}
