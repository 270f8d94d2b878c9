//! The commands that run no program, each on a small and a large input, beside the nearest thing that a peer has.

use super::compiling::HELLO_C;
use super::{Bench, heading, row};
use crate::process::{Words, is_installed};
use crate::projects::Sources;
use crate::{Outcome, words};

const CROSS_GCC: &str = "riscv64-linux-gnu-gcc";

pub fn commands(bench: &Bench) -> Outcome<()> {
    let (mycc, sqlite) = (&bench.mycc, Sources::fetch()?.sqlite());
    let [.., amalgamation, driver] = &sqlite[..] else { return Err("SQLite has no files".into()) };
    std::fs::write(bench.scratch.path().join("hello.c"), HELLO_C)?;
    heading("Other commands", &["Command", "Input", "mycc", "Peer", "Its time", "Times as fast"]);
    for (input, source) in [("hello world", &"hello.c".into()), ("SQLite", amalgamation)] {
        race(bench, "check", input, words![mycc, "check", "-w", source], words!["gcc", "-fsyntax-only", source])?;
        race(bench, "-E", input, words![mycc, "-E", source, "-o", "out"], words!["gcc", "-E", source, "-o", "out"])?;
        bench.once(&words![mycc, "-w", "-c", source, "-o", "listed.o"])?;
        race(bench, "nm", input, words![mycc, "nm", "listed.o"], words!["nm", "listed.o"])?;
    }
    if is_installed(CROSS_GCC) {
        link(bench, "hello world and glibc", words!["hello.c"], &["hello.o"])?;
        link(bench, "SQLite and glibc", words![sqlite[0], sqlite[1], amalgamation, driver], &["sqlite3.o", "query.o"])?;
    }
    let interpreter = Sources::fetch()?.lua()?.into_iter().find(|file| file.as_encoded_bytes().ends_with(b"/lvm.c"));
    for (input, source) in
        [("hello world", "hello.c".into()), ("Lua's `lvm.c`", interpreter.ok_or("Lua has no lvm.c")?)]
    {
        let explain = words![mycc, "explain", source, "-o", "page.html"];
        race(bench, "explain", input, explain, words!["gcc", "-O2", "-S", source, "-o", "out"])?;
    }
    for steps in [1, 100] {
        std::fs::write(bench.scratch.path().join("steps.job"), "/RUN hello.c\n".repeat(steps))?;
        let script = format!("for step in $(seq {steps}); do \"$0\" hello.c; done");
        let job = words!["sh", "-c", "\"$0\" job steps.job 2>/dev/null", mycc];
        race(bench, "job", &format!("{steps} x hello world"), job, words!["sh", "-c", script, mycc])?;
    }
    Ok(())
}

fn race(bench: &Bench, command: &str, input: &str, ours: Words, peer: Words) -> Outcome<()> {
    let name = peer[..2].iter().map(|word| word.display().to_string()).filter(|word| !word.contains('.'));
    let name = format!("`{}`", name.collect::<Vec<_>>().join(" "));
    let runs = bench.race(&[ours, peer], bench.runs)?;
    let [ours, peer] = [0, 1].map(|index| format!("{:.1} ms", runs[index].seconds * 1e3));
    row([
        format!("`{command}`"),
        input.to_owned(),
        ours,
        name,
        peer,
        format!("{:.2}", runs[1].seconds / runs[0].seconds),
    ]);
    Ok(())
}

/// Both linkers get the same objects and archives, from gcc, and their results must print the same.
fn link(bench: &Bench, input: &str, sources: Words, objects: &[&str]) -> Outcome<()> {
    bench.once(&words![CROSS_GCC, "-w", "-c"; sources])?;
    let find = |name: &str| -> Outcome<String> {
        Ok(String::from_utf8(bench.once(&words![CROSS_GCC, format!("-print-file-name={name}")])?.output)?.trim().into())
    };
    let all = |names: &[&str]| names.iter().map(|name| find(name)).collect::<Outcome<Vec<_>>>();
    let (first, last) = (all(&["crt1.o", "crti.o", "crtbeginT.o"])?, all(&["crtend.o", "crtn.o"])?);
    let archives = all(&["libm.a", "libgcc.a", "libgcc_eh.a", "libc.a"])?;
    let ours = words![bench.mycc, "link", "-nostdlib", "-o", "linked"; first, objects, archives, last];
    let grouped = words!["--start-group"; archives, ["--end-group"]];
    let peer = words!["riscv64-linux-gnu-ld", "-static", "-o", "linked"; first, objects, grouped, last];
    let run = |command: &Words| {
        bench.once(command)?;
        bench.once(&words![bench.mycc, "load", "linked", "--", "10"]).map(|run| run.output)
    };
    if run(&ours)? != run(&peer)? {
        return Err(format!("{input} prints something else when mycc links it").into());
    }
    race(bench, "link", input, ours, peer)
}
