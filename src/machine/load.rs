//! `mycc load`, and running on the machine for every other command.

use std::fmt::Write;
use std::time::{Duration, Instant};

use mycc_ir::Module;
use mycc_machine::{Cause, Outcome, Process};
use mycc_source::meter;

use super::executable::{Executable, physical_memory};
use super::link;
use super::settings::RunSettings;
use crate::cli::{Arguments, Options};
use crate::session::Session;
use crate::{failure, output};

pub fn command(arguments: Arguments) -> failure::Outcome<i32> {
    run(super::open_session(arguments, |_| Ok(false))?)
}

/// Returns only if the program could not start.
pub fn run(mut session: Session) -> failure::Outcome<i32> {
    let executable = Executable::obtain(&mut session)?;
    start(&executable, &session.options)
}

/// The engine: the same for a program that is already compiled, as a whole.
pub fn run_module(session: Session, module: Module) -> failure::Outcome<i32> {
    if session.options.sources.is_empty() {
        return run(session);
    }
    start(&Executable::new(link::link_units(&session, vec![module], false)?, &session.options), &session.options)
}

fn start(executable: &Executable, options: &Options) -> failure::Outcome<i32> {
    let process = executable.load(physical_memory()?, &options.machine.run, &options.program_arguments)?;
    meter::program_starts();
    run_to_the_end(process, &options.machine.run)
}

/// This process ends when the program does, with its status.
pub fn run_to_the_end(mut process: Process, options: &RunSettings) -> ! {
    let started = Instant::now();
    let outcome = if options.traces_cpu { run_traced(&mut process) } else { process.run() };
    let elapsed = started.elapsed();

    let mut report = String::new();
    if let Outcome::Stopped(fault) = &outcome {
        // A program that crashes loses what it had buffered, as on the other engines. One that is halted does not.
        if matches!(fault.cause, Cause::StepLimit(_) | Cause::Deadlock) {
            // SAFETY: a null stream means all streams.
            unsafe { libc::fflush(std::ptr::null_mut()) };
        }
        let _ = writeln!(report, "error: {fault}");
    }
    if options.memory_map {
        report += &process.memory_map();
    }
    if options.stats {
        report += &statistics(&process, elapsed);
    }
    if options.leaks {
        let leaks = process.leaks();
        for leak in &leaks {
            let _ = writeln!(report, "leak: {} bytes in {} allocated {}", leak.bytes, blocks(leak.blocks), leak.frame);
        }
        let (bytes, count) =
            leaks.iter().fold((0, 0), |(bytes, count), leak| (bytes + leak.bytes, count + leak.blocks));
        let _ = writeln!(report, "leaks: {bytes} bytes in {}", blocks(count));
    }
    output::to_stderr(&report);
    // SAFETY: the program has flushed what it meant to, which `exit` would override.
    unsafe { libc::_exit(outcome.status()) }
}

fn blocks(count: u64) -> String {
    format!("{count} block{}", if count == 1 { "" } else { "s" })
}

fn run_traced(process: &mut Process) -> Outcome {
    let mut trace = String::new();
    loop {
        let outcome = process.step_traced(&mut trace);
        // What the program writes must appear at the right place in the trace.
        let calls_next =
            process.next_cycle().instruction.is_some_and(|next| next.opcode == mycc_machine::isa::Opcode::Ecall);
        if outcome.is_some() || calls_next || trace.len() > 1 << 16 {
            output::to_stderr(&trace);
            trace.clear();
        }
        if let Some(outcome) = outcome {
            return outcome;
        }
    }
}

fn statistics(process: &Process, elapsed: Duration) -> String {
    let (counts, physical) = (process.statistics(), process.memory.physical());
    let always = [
        ("instructions", counts.instructions),
        ("supervisor calls", counts.supervisor_calls),
        ("threads", counts.threads),
        ("virtual bytes mapped", counts.mapped_bytes),
        ("physical bytes used", physical.bytes_in_use()),
        ("bytes saved by sharing", physical.bytes_saved()),
    ];
    let if_any = [
        ("translated for the host", process.cpu.translated_instructions()),
        ("overlay loads", counts.overlay_loads),
        ("symbols bound", counts.bindings),
        ("collections", counts.collections),
        ("bytes collected", counts.collected_bytes),
    ];
    let rows = always.into_iter().chain(if_any.into_iter().filter(|&(_, count)| count > 0));
    let table: String = rows.map(|(name, count)| format!("{name:<24}{count:>14}\n")).collect();
    format!("{table}{:<24}{:>14.3}\n", "seconds", elapsed.as_secs_f64())
}
