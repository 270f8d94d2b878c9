//! Indexed files at scale, against a GnuCOBOL that has them.

use std::fs::{self, File};
use std::io::Write;
use std::time::Instant;

use super::{Bench, heading, row};
use crate::process::{Measured, is_installed};
use crate::{Outcome, words};

const COMPILERS: [&str; 2] = ["peer", "ours"];
const COMMIT_COUNT: usize = 2000;

/// A run, and the total length of the files that it left.
struct Run {
    measured: Measured,
    file_megabytes: f64,
}

pub fn compare_indexed_files(bench: &Bench) -> Outcome<()> {
    let get_source = |name: &str| crate::root().join("bench/indexed").join(name).with_extension("cob");
    for name in ["accounts", "policies"] {
        let (source, [peer, ours]) = (get_source(name), COMPILERS.map(|compiler| format!("{compiler}-{name}")));
        let build = words![bench.cobc, "-x", "-O", "-A", "-O2", "-A", "-w", source, "-o", peer];
        if !is_installed(&bench.cobc) || bench.once(&build).is_err() {
            println!("\nSkipped indexed files: GnuCOBOL is not installed, or lacks them.");
            return Ok(());
        }
        bench.once(&words![bench.mycc, source, "-o", ours])?;
    }
    let columns = ["Work", "GnuCOBOL", "mycc", "Times as fast", "GnuCOBOL's files", "mycc's file", "mycc's memory"];
    heading("Indexed files, as executables.", &columns);
    // Each has its title, its program, its arguments, and whether it starts from the files of the one before.
    let workloads = [
        ("Load 200,000 120-byte records at random, with an alternate key", "accounts", "LOAD 200000", false),
        ("Load 2 million", "accounts", "LOAD 2000000", false),
        ("READ them all in order", "accounts", "SCAN 2000000", true),
        ("READ and REWRITE a tenth of them at random", "accounts", "REWRITE 200000", true),
        ("Load 500,000 300-byte records, then READ and REWRITE each at random", "policies", "500000", false),
        ("1,000 cycles of OPEN I-O, WRITE, CLOSE", "accounts", "REOPEN 1000", false),
    ];
    for (title, program, arguments, keeps_files) in workloads {
        // GnuCOBOL's longest run takes most of a minute, and a second update would print another total.
        let run_count = if keeps_files || arguments == "LOAD 2000000" { 1 } else { bench.runs };
        let [peer, ours] =
            COMPILERS.map(|compiler| run_fastest(bench, compiler, program, arguments, keeps_files, run_count));
        let (peer, ours) = (peer?, ours?);
        if peer.measured.output != ours.measured.output {
            return Err(format!("`{program} {arguments}` printed something else than GnuCOBOL's build").into());
        }
        let times = [&peer, &ours].map(|run| format!("{:.2} s", run.measured.seconds));
        let sizes = [peer.file_megabytes, ours.file_megabytes, ours.measured.peak_megabytes]
            .map(|size| format!("{size:.1} MB"));
        let ratio = format!("{:.1}", peer.measured.seconds / ours.measured.seconds);
        row([title.to_owned()].into_iter().chain(times).chain([ratio]).chain(sizes));
    }
    let commits = run_fastest(bench, "ours", "accounts", &format!("COMMIT {COMMIT_COUNT}"), false, bench.runs)?;
    let bare_times = (0..bench.runs).map(|_| time_bare_syncs(bench)).collect::<Outcome<Vec<_>>>()?;
    let [commit, bare] = [commits.measured.seconds, bare_times.into_iter().fold(f64::MAX, f64::min)];
    let [commit, bare] = [commit, bare].map(|seconds| seconds * 1e6 / COMMIT_COUNT as f64);
    println!(
        "\nWRITE and COMMIT take {commit:.0} µs, {:.2} times a bare append and `fdatasync` ({bare:.0} µs).",
        commit / bare
    );
    Ok(())
}

fn run_fastest(
    bench: &Bench,
    compiler: &str,
    program: &str,
    arguments: &str,
    keeps_files: bool,
    run_count: usize,
) -> Outcome<Run> {
    let (directory, executable) =
        (bench.scratch.path().join(compiler), bench.scratch.path().join(format!("{compiler}-{program}")));
    let (command, mut fastest) = (words![executable; arguments.split(' ').collect::<Vec<_>>()], None::<Measured>);
    for _ in 0..run_count {
        if !keeps_files {
            _ = fs::remove_dir_all(&directory);
            fs::create_dir(&directory)?;
        }
        // No run pays for what an earlier one left to the disk.
        bench.once(&words!["sync"])?;
        let run = crate::process::measure(&command, &directory)?;
        fastest = Some(fastest.filter(|fastest| fastest.seconds < run.seconds).unwrap_or(run));
    }
    let length = directory.read_dir()?.map(|entry| Ok(entry?.metadata()?.len())).sum::<Outcome<u64>>()?;
    Ok(Run { measured: fastest.ok_or("RUNS is 0")?, file_megabytes: length as f64 / 1e6 })
}

fn time_bare_syncs(bench: &Bench) -> Outcome<f64> {
    let (mut file, start) = (File::create(bench.scratch.path().join("bare"))?, Instant::now());
    for _ in 0..COMMIT_COUNT {
        file.write_all(&[b'x'; 120])?;
        file.sync_data()?;
    }
    Ok(start.elapsed().as_secs_f64())
}
