//! Threads, futexes and the scheduler.
//!
//! Threads take turns in order of creation, and turns are measured in instructions, so a run repeats exactly.
//! So are timeouts, at one instruction a nanosecond; a thread whose time is up also waits for the real clock.

use super::failure;
use super::host_signals::get_host_mask;
use super::signals::Upcall;
use crate::Process;
use crate::cpu::Registers;
use crate::fault::{Cause, Served, Stop};
use crate::isa::Register;
use crate::loader::ShadowEntry;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub const PROCESS_ID: u64 = 1000;
const TURN: u64 = 20_000;
/// A thread that is alone has no one to make way for, and each stop unwinds its translated calls.
const LONE_TURN: u64 = 1 << 30;
/// A signal from outside waits for the end of the turn.
const LONE_TURN_WITH_HANDLERS: u64 = 1 << 22;
const MOST_THREADS: usize = 4096;

#[derive(Default)]
pub struct Thread {
    pub id: u64,
    /// Stale while it is running.
    registers: Box<Registers>,
    waits: Option<Wait>,
    /// The word to clear, and wake a waiter on, when it exits.
    exit_word: u64,
    pub(super) blocked_signals: u64,
    /// Those that only this thread may take.
    pub(super) pending_signals: u64,
    /// For a write that is being retried: the stack pointer of its call, and the bytes written so far.
    pub(super) partial_write: Option<(u64, usize)>,
    pub(super) upcalls: Vec<Upcall>,
    pub shadow_stack: Vec<ShadowEntry>,
}

struct Wait {
    futex: Option<u64>,
    /// When it began, on the machine's clock.
    since: u64,
    deadline: Option<(u64, Instant)>,
    /// Set if a signal ends the wait: the address for the time that remains, or 0.
    remainder_address: Option<u64>,
}

pub struct Threads {
    running: Thread,
    /// In the order of their turns.
    others: VecDeque<Thread>,
    /// The count of retired instructions at which the scheduler next runs.
    pub turn_ends: u64,
    /// The nanoseconds that passed with every thread waiting.
    idle: u64,
    pub created: u64,
}

impl Threads {
    pub fn new() -> Self {
        let running = Thread { id: PROCESS_ID, blocked_signals: get_host_mask(), ..Thread::default() };
        Self { running, others: VecDeque::new(), turn_ends: TURN, idle: 0, created: 1 }
    }

    pub fn current(&self) -> &Thread {
        &self.running
    }

    pub fn current_mut(&mut self) -> &mut Thread {
        &mut self.running
    }

    pub fn has_others(&self) -> bool {
        !self.others.is_empty()
    }

    pub(super) fn list_signal_masks(&self) -> impl Iterator<Item = u64> {
        self.others.iter().chain([&self.running]).map(|thread| thread.blocked_signals)
    }

    /// Every set of registers that may yet be run with.
    pub fn all_registers<'a>(&'a self, running: &'a Registers) -> impl Iterator<Item = &'a Registers> {
        let interrupted = self.others.iter().chain([&self.running]).flat_map(|thread| &thread.upcalls);
        self.others
            .iter()
            .map(|thread| &*thread.registers)
            .chain(interrupted.map(|upcall| &upcall.registers))
            .chain([running])
    }

    /// Wakes those that have waited longest.
    fn wake(&mut self, futex: u64, most: u32) -> u64 {
        let waiting =
            self.others.iter_mut().filter(|thread| thread.waits.as_ref().is_some_and(|wait| wait.futex == Some(futex)));
        let mut waiting: Vec<_> = waiting.collect();
        waiting.sort_by_key(|thread| thread.waits.as_ref().map(|wait| wait.since));
        waiting.truncate(most as usize);
        for thread in &mut waiting {
            (thread.waits, thread.registers[Register::A0]) = (None, 0);
        }
        waiting.len() as u64
    }
}

impl Process {
    /// Gives the CPU to the next thread that can use it.
    pub(crate) fn schedule(&mut self) -> Served {
        let lone_turn = if self.kernel.signals.restart_policy.is_some() { LONE_TURN_WITH_HANDLERS } else { LONE_TURN };
        let threads = &mut self.threads;
        threads.turn_ends = self.cpu.retired + if threads.has_others() { TURN } else { lone_turn };
        let ready_at =
            |thread: &Thread| thread.waits.as_ref().map_or(Some(0), |wait| wait.deadline.map(|(time, _)| time));
        let now = self.cpu.retired + threads.idle;
        let times = threads.others.iter().chain([&threads.running]).map(ready_at).enumerate();
        let next = times.filter_map(|(position, time)| Some((time?.max(now), position))).min();
        let (time, position) = next.ok_or(Cause::Deadlock)?;
        threads.idle += time - now;
        if let Some(next) = threads.others.remove(position) {
            let mut previous = std::mem::replace(&mut threads.running, next);
            self.cpu.switch(&mut threads.running.registers);
            std::mem::swap(&mut previous.registers, &mut threads.running.registers);
            threads.others.push_back(previous);
        }
        if let Some(Wait { deadline: Some((_, instant)), remainder_address, .. }) = threads.running.waits.take() {
            self.sleep_until(instant, remainder_address)?;
        }
        self.restore_overlay()?;
        self.receive_signals()
    }

    /// Sleeps on the host until `deadline`, or until a signal interrupts a wait that has a `remainder_address`.
    fn sleep_until(&mut self, deadline: Instant, remainder_address: Option<u64>) -> Served {
        while let Some(remaining) = deadline.checked_duration_since(Instant::now()) {
            let (seconds, nanoseconds) = (remaining.as_secs() as i64, i64::from(remaining.subsec_nanos()));
            self.collect_host_signals();
            if let Some(address) = remainder_address.filter(|_| self.has_interrupting_signal()) {
                if address != 0 {
                    self.memory.write(address, [seconds, nanoseconds].map(i64::to_le_bytes).as_flattened())?;
                }
                self.set_register(Register::A0, failure(libc::EINTR));
                break;
            }
            // SAFETY: reads a local.
            unsafe { libc::nanosleep(&libc::timespec { tv_sec: seconds, tv_nsec: nanoseconds }, std::ptr::null_mut()) };
        }
        Ok(())
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.threads.running.waits.is_some()
    }

    /// Ends a lone thread's turn early, so that the next one has the length that its signal handlers call for.
    pub(super) fn shorten_turn(&mut self) {
        self.threads.turn_ends = self.threads.turn_ends.min(self.cpu.retired + LONE_TURN_WITH_HANDLERS);
    }

    pub(super) fn yield_turn(&mut self) -> u64 {
        self.threads.turn_ends = 0;
        0
    }

    pub(super) fn pause(&mut self, duration: Duration) {
        self.wait(None, Some(duration), None);
    }

    fn wait(&mut self, futex: Option<u64>, timeout: Option<Duration>, remainder_address: Option<u64>) {
        let since = self.cpu.retired + self.threads.idle;
        // Longer than a year is for ever, near enough, and keeps the sums in range.
        let timeout = timeout.map(|timeout| timeout.min(Duration::from_secs(1 << 25)));
        let deadline = timeout.map(|timeout| (since + timeout.as_nanos() as u64, Instant::now() + timeout));
        self.threads.running.waits = Some(Wait { futex, since, deadline, remainder_address });
        self.yield_turn();
    }

    /// How long until the time in a `timespec`, which counts from now unless it is a reading of `clock`.
    fn timeout(&self, timespec: u64, clock: Option<i32>) -> Served<Duration> {
        let (seconds, nanoseconds) = (self.memory.read_u64(timespec)?, self.memory.read_u32(timespec + 8)?);
        let time = Duration::new((seconds as i64).max(0) as u64, nanoseconds.min(999_999_999));
        let Some(clock) = clock else { return Ok(time) };
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: fills in a local.
        unsafe { libc::clock_gettime(clock, &mut now) };
        let left = time.saturating_sub(Duration::new(now.tv_sec as u64, now.tv_nsec as u32));
        // Whole milliseconds, so that the moment of the reading seldom shows in the schedule.
        Ok(Duration::from_millis(left.as_nanos().div_ceil(1_000_000).min(u64::MAX.into()) as u64))
    }

    pub(super) fn sleep(&mut self, clock: i32, absolute: bool, timespec: u64, remainder_address: u64) -> Served<u64> {
        let timeout = self.timeout(timespec, absolute.then_some(clock))?;
        self.wait(None, Some(timeout), Some(if absolute { 0 } else { remainder_address }));
        Ok(0)
    }

    pub(super) fn futex(&mut self, address: u64, operation: u64, value: u32, timespec: u64) -> Served<u64> {
        let realtime = operation as i32 & libc::FUTEX_CLOCK_REALTIME != 0;
        let clock = match operation as i32 & libc::FUTEX_CMD_MASK {
            libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET => return Ok(self.threads.wake(address, value)),
            libc::FUTEX_WAIT => None,
            libc::FUTEX_WAIT_BITSET => Some(if realtime { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC }),
            _ => return Ok(failure(libc::ENOSYS)),
        };
        if self.memory.read_u32(address)? != value {
            return Ok(failure(libc::EAGAIN));
        }
        self.wait(Some(address), if timespec == 0 { None } else { Some(self.timeout(timespec, clock)?) }, Some(0));
        // Waking replaces this result.
        Ok(failure(libc::ETIMEDOUT))
    }

    pub(super) fn set_tid_address(&mut self, address: u64) -> u64 {
        self.threads.running.exit_word = address;
        self.threads.running.id
    }

    /// `clone`, for threads only: a process cannot fork.
    pub(super) fn clone_thread(
        &mut self,
        flags: u64,
        stack: u64,
        parent_word: u64,
        tls: u64,
        child_word: u64,
    ) -> Served<u64> {
        let has = |flag: i32| flags & flag as u64 != 0;
        if !has(libc::CLONE_VM) || !has(libc::CLONE_THREAD) {
            return Ok(failure(libc::ENOSYS));
        } else if self.threads.others.len() + 1 >= MOST_THREADS {
            return Ok(failure(libc::EAGAIN));
        }
        let id = PROCESS_ID + self.threads.created;
        for (flag, word) in [(libc::CLONE_PARENT_SETTID, parent_word), (libc::CLONE_CHILD_SETTID, child_word)] {
            if has(flag) {
                self.memory.write(word, &(id as u32).to_le_bytes())?;
            }
        }
        self.cpu.collect_flags();
        let mut registers = Box::new(self.cpu.registers().clone());
        (registers[Register::A0], registers[Register::SP]) = (0, stack);
        if has(libc::CLONE_SETTLS) {
            registers[Register::TP] = tls;
            self.fill_thread_area(tls, 0)?;
        }
        let exit_word = if has(libc::CLONE_CHILD_CLEARTID) { child_word } else { 0 };
        let blocked_signals = self.threads.running.blocked_signals;
        self.threads.others.push_back(Thread { id, registers, exit_word, blocked_signals, ..Thread::default() });
        self.threads.created += 1;
        self.threads.turn_ends = self.threads.turn_ends.min(self.cpu.retired + TURN);
        Ok(id)
    }

    pub(super) fn exit_thread(&mut self, status: i32) -> Served {
        let word = self.threads.running.exit_word;
        if word != 0 && self.memory.write(word, &[0; 4]).is_ok() {
            self.threads.wake(word, 1);
        }
        self.threads.running = self.threads.others.pop_back().ok_or(Stop::Exit(status))?;
        self.cpu.switch(&mut self.threads.running.registers);
        self.yield_turn();
        Ok(())
    }
}
