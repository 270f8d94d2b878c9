//! Times mycc beside its peers, in one run, on outputs checked to be right. Prints Markdown tables.

mod commands;
mod compiling;
mod growth;
mod indexed;
mod programs;
mod repl;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::Outcome;
use crate::process::{Measured, Words, measure};

type Section = fn(&Bench) -> Outcome<()>;

const SECTIONS: &[(&str, Section)] = &[
    ("c", programs::c),
    ("cobol", programs::cobol),
    ("indexed", indexed::compare_indexed_files),
    ("machine", programs::machine),
    ("start", compiling::start_up),
    ("repl", repl::latency),
    ("projects", compiling::projects),
    ("commands", commands::commands),
    ("growth", growth::growth),
];

pub struct Bench {
    pub mycc: PathBuf,
    pub cobc: OsString,
    pub scratch: tempfile::TempDir,
    pub scale: String,
    pub runs: usize,
}

pub fn run(names: &[String]) -> Outcome<()> {
    if let Some(unknown) = names.iter().find(|name| SECTIONS.iter().all(|(known, _)| known != name)) {
        let known: Vec<&str> = SECTIONS.iter().map(|&(name, _)| name).collect();
        return Err(format!("there is no section `{unknown}`, only {}", known.join(", ")).into());
    }
    let bench = Bench {
        mycc: crate::mycc()?,
        cobc: std::env::var_os("COBC").unwrap_or_else(|| "cobc".into()),
        scratch: tempfile::tempdir()?,
        scale: std::env::var("SCALE").unwrap_or_else(|_| "10".to_owned()),
        runs: std::env::var("RUNS").map_or(Ok(3), |runs| runs.parse())?,
    };
    let mut chosen = SECTIONS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|wanted| wanted == name));
    chosen.try_for_each(|(_, section)| section(&bench))
}

impl Bench {
    pub fn once(&self, command: &[OsString]) -> Outcome<Measured> {
        measure(command, self.scratch.path())
    }

    /// Removes the files that the command makes, which another compiler's program might not be able to replace.
    pub fn once_tidily(&self, command: &[OsString]) -> Outcome<Measured> {
        let files = || self.scratch.path().read_dir()?.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>();
        let (before, run) = (files()?, self.once(command)?);
        files()?.into_iter().filter(|file| !before.contains(file)).try_for_each(std::fs::remove_file)?;
        Ok(run)
    }

    /// The quickest run of each command. They take turns, so that a busy moment slows all alike, and must print the same.
    pub fn race(&self, commands: &[Words], runs: usize) -> Outcome<Vec<Measured>> {
        let mut best: Vec<Measured> =
            commands.iter().map(|command| self.once_tidily(command)).collect::<Outcome<_>>()?;
        for _ in 1..runs {
            for (command, best) in commands.iter().zip(&mut best) {
                *best = Some(self.once_tidily(command)?)
                    .filter(|run| run.seconds < best.seconds)
                    .unwrap_or_else(|| best.clone());
            }
        }
        match commands.iter().zip(&best).find(|(_, run)| run.output != best[0].output) {
            Some((command, _)) => Err(format!("{command:?} printed something else than {:?}", commands[0]).into()),
            None => Ok(best),
        }
    }
}

/// Starts a table.
pub fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}
