//! Where the time went, by stage: `--time`, and the figures of `mycc compare`.
//!
//! The work is done in a copy of this process and the accounts are kept in shared memory, so they survive however the
//! program ends.

use std::cell::Cell;
use std::fmt::Write as _;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use mycc_source::meter::{self, Meter, Work};

use crate::failure::Outcome;
use crate::{output, process};

const STAGES: [(Work, &str); 7] = [
    (Work::Read, "read"),
    (Work::Parse, "preprocess, parse"),
    (Work::Check, "check, write IR"),
    (Work::Optimise, "optimise"),
    (Work::Generate, "generate code"),
    (Work::Link, "link"),
    (Work::Load, "load"),
];

#[derive(Default)]
pub struct Ledger {
    nanoseconds: [AtomicU64; STAGES.len()],
    code_bytes: AtomicU64,
    has_started: AtomicBool,
    /// How much of standard error, if it is a file, was written before the program started.
    pub messages_length: AtomicU64,
}

thread_local! {
    /// Set on one thread only, so that work done side by side is not counted twice.
    static CURRENT: Cell<Option<(Option<Work>, Instant)>> = const { Cell::new(None) };
}

impl Meter for Ledger {
    fn switch(&self, work: Option<Work>) -> Option<Work> {
        let (before, since) = CURRENT.get()?;
        let now = Instant::now();
        CURRENT.set(Some((work, now)));
        before.inspect(|&before| {
            self.nanoseconds[before as usize].fetch_add((now - since).as_nanos() as u64, Relaxed);
        })
    }

    fn add_code(&self, bytes: usize) {
        self.code_bytes.fetch_add(bytes as u64, Relaxed);
    }

    fn program_starts(&self) {
        self.has_started.store(true, Relaxed);
        // SAFETY: this only asks for the position.
        let position = unsafe { libc::lseek(libc::STDERR_FILENO, 0, libc::SEEK_CUR) };
        self.messages_length.store(position.max(0) as u64, Relaxed);
    }
}

impl Ledger {
    pub fn shared() -> Outcome<&'static Self> {
        process::share(Self::default())
    }

    /// Keeps the accounts of this process from now on.
    pub fn open(&'static self) {
        CURRENT.set(Some((None, Instant::now())));
        meter::set(self);
    }

    pub fn time(&self, work: Work) -> Duration {
        Duration::from_nanos(self.nanoseconds[work as usize].load(Relaxed))
    }

    pub fn total(&self) -> Duration {
        STAGES.iter().map(|&(work, _)| self.time(work)).sum()
    }

    pub fn code_bytes(&self) -> u64 {
        self.code_bytes.load(Relaxed)
    }

    pub fn has_started(&self) -> bool {
        self.has_started.load(Relaxed)
    }
}

/// Does `command`, and then says on standard error where its time went.
pub fn timed(command: impl FnOnce() -> Outcome<i32>) -> Outcome<i32> {
    let ledger = Ledger::shared()?;
    let start = Instant::now();
    let child = process::spawn(|| {
        ledger.open();
        command()
    })?;
    process::forward_signals(child);
    let ended = process::wait(child).map_err(|error| process::system_failure("wait for the program", &error))?;
    let total = start.elapsed();
    let rest = (if ledger.has_started() { "run" } else { "other" }, total.saturating_sub(ledger.total()));
    let stages = STAGES.iter().map(|&(work, name)| (name, ledger.time(work))).filter(|(_, time)| !time.is_zero());
    let mut table = String::new();
    for (name, time) in stages.chain([rest]) {
        let share = time.div_duration_f64(total);
        let bar = "#".repeat((share * 30.0).round() as usize);
        let line = format!("{name:<18}{:>10}{:>5.0}%  {bar}", duration_text(time), share * 100.0);
        _ = writeln!(table, "{}", line.trim_end());
    }
    _ = writeln!(table, "{:<18}{:>10}, with {} of memory", "total", duration_text(total), size_text(ended.peak_bytes));
    output::to_stderr(&table);
    Ok(process::shell_status(ended.status))
}

pub fn duration_text(time: Duration) -> String {
    match time.as_secs_f64() * 1e3 {
        milliseconds @ ..10.0 => format!("{milliseconds:.2} ms"),
        milliseconds @ ..1000.0 => format!("{milliseconds:.1} ms"),
        milliseconds => format!("{:.2} s", milliseconds / 1e3),
    }
}

pub fn size_text(bytes: u64) -> String {
    match bytes {
        ..10_000 => format!("{bytes} B"),
        10_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
