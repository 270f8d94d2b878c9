//! Run time of the programs in `bench/`, as ratios to a peer's.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{Bench, heading, row};
use crate::process::{Words, is_installed};
use crate::{Outcome, words};

/// One way to run a program: its name, a command to build it with if any, and the command that runs it.
type Way = (&'static str, Option<Words>, Words);

pub fn c(bench: &Bench) -> Outcome<()> {
    table(bench, "C: time as a multiple of `gcc -O2`'s. Lower is better.", "c", false, |source| {
        let mut ways = vec![("gcc -O2", Some(words!["gcc", "-O2", source, "-o", "peer", "-lm"]), words!["./peer"])];
        ways.extend(engines(bench, source));
        ways.extend(is_installed("tcc").then(|| ("tcc -run", None, words!["tcc", "-lm", "-run", source])));
        ways
    })
}

pub fn cobol(bench: &Bench) -> Outcome<()> {
    if !is_installed(&bench.cobc) {
        println!("\nSkipped COBOL: GnuCOBOL is not installed.");
        return Ok(());
    }
    let version = bench.once(&words![bench.cobc, "--version"])?.output;
    let title = format!(
        "COBOL, checks on: times as fast as {}. Higher is better.",
        String::from_utf8_lossy(&version).lines().next().unwrap_or("")
    );
    table(bench, &title, "cobol", true, |source| {
        // `-O2` itself would call `strip`, which not every GnuCOBOL comes with.
        let peer = (
            "cobc -O2",
            Some(words![bench.cobc, "-x", "-O", "-A", "-O2", "-A", "-w", source, "-o", "peer"]),
            words!["./peer"],
        );
        [peer].into_iter().chain(engines(bench, source)).collect()
    })
}

pub fn machine(bench: &Bench) -> Outcome<()> {
    const CROSS_GCC: &str = "riscv64-linux-gnu-gcc";
    if !is_installed(CROSS_GCC) {
        println!("\nSkipped the machine: {CROSS_GCC} is not installed.");
        return Ok(());
    }
    table(
        bench,
        "RV64 programs built by gcc: time as a multiple of native `gcc -O2`'s. Lower is better.",
        "c",
        false,
        |source| {
            let cross = words![CROSS_GCC, "-O2", "-ffp-contract=off", "-static", source, "-o", "guest", "-lm"];
            let mut ways = vec![
                ("gcc -O2", Some(words!["gcc", "-O2", source, "-o", "peer", "-lm"]), words!["./peer"]),
                ("mycc load", Some(cross), words![bench.mycc, "load", "guest", "--"]),
            ];
            ways.extend(is_installed("qemu-riscv64").then(|| ("qemu-riscv64", None, words!["qemu-riscv64", "guest"])));
            ways
        },
    )
}

/// Compile time counts for all but `native`.
fn engines(bench: &Bench, source: &Path) -> [Way; 4] {
    [
        ("default", None, words![bench.mycc, source, "--"]),
        ("jit", None, words![bench.mycc, "--engine", "jit", source, "--"]),
        ("native", Some(words![bench.mycc, source, "-o", "ours"]), words!["./ours"]),
        ("vm", None, words![bench.mycc, "--engine", "vm", source, "--"]),
    ]
}

fn sources(directory: &str) -> Outcome<Vec<PathBuf>> {
    let mut paths = crate::root()
        .join("bench")
        .join(directory)
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<Outcome<Vec<_>>>()?;
    paths.retain(|path| path.extension() != Some(OsStr::new("out")));
    paths.retain(|path| std::env::var_os("PROGRAM").is_none_or(|only| path.file_stem() == Some(&only)));
    paths.sort();
    Ok(paths)
}

/// The first way is the peer that the others are measured against.
fn table(
    bench: &Bench,
    title: &str,
    directory: &str,
    shows_speed: bool,
    ways: impl Fn(&Path) -> Vec<Way>,
) -> Outcome<()> {
    let names: Vec<&str> = ways(Path::new("")).into_iter().map(|(name, ..)| name).collect();
    heading(title, &[&["Program"], &names[..]].concat());
    let mut all_ratios: Vec<Vec<f64>> = Vec::new();
    for source in sources(directory)? {
        let (name, ways) = (source.file_stem().unwrap_or_default().display().to_string(), ways(&source));
        if ways[0].1.as_ref().is_some_and(|build| bench.once(build).is_err()) {
            row([name, "the peer cannot build it".to_owned()]);
            continue;
        }
        ways[1..].iter().flat_map(|(_, build, _)| build).try_for_each(|build| bench.once(build).map(drop))?;
        if bench.once_tidily(&words![; ways[1].2, ["1"]])?.output != std::fs::read(source.with_extension("out"))? {
            return Err(format!("{name} does not print its .out").into());
        }
        let runs =
            bench.race(&ways.iter().map(|(.., run)| words![; run, [&bench.scale]]).collect::<Vec<_>>(), bench.runs)?;
        let peer = runs[0].seconds;
        let ratios: Vec<f64> =
            runs[1..].iter().map(|run| if shows_speed { peer / run.seconds } else { run.seconds / peer }).collect();
        row([name, format!("{peer:.2} s")].into_iter().chain(ratios.iter().map(|ratio| format!("{ratio:.2}"))));
        all_ratios.push(ratios);
    }
    let mean = |column: usize| {
        (all_ratios.iter().map(|ratios| ratios[column].ln()).sum::<f64>() / all_ratios.len() as f64).exp()
    };
    row(["geometric mean".to_owned(), String::new()]
        .into_iter()
        .chain((0..names.len() - 1).map(|column| format!("**{:.2}**", mean(column)))));
    Ok(())
}
