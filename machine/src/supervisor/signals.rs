//! Upcalls, by which the supervisor has a guest function run, and the guest's signals.
//!
//! A fault is never delivered as a signal: it stops the guest.

use super::failure;
use super::host_signals::{self, Disposition, HostSignals, WRITE_SIGNAL_SET, WRITE_SIGNALS};
use super::threads::PROCESS_ID;
use crate::Process;
use crate::cpu::Registers;
use crate::fault::{Cause, Served};
use crate::isa::Register;
use crate::memory::{Access, BadAccess};

/// The return address of an upcall. Nothing is mapped there, so fetching from it traps to the supervisor.
pub const UPCALL_RETURN: u64 = 0xffff_ffff_ffff_f000;

const DEEPEST: usize = 1 << 16;
const SIGINFO_SIZE: u64 = 128;

/// What to resume when an upcall returns.
pub struct Upcall {
    pub registers: Registers,
    blocked_signals: u64,
}

#[derive(Default)]
pub struct Signals {
    /// By signal: the handler, the flags and the mask, as in the kernel's `sigaction`.
    actions: rustc_hash::FxHashMap<u64, [u64; 3]>,
    /// Those that any thread may take.
    pending: u64,
    host: HostSignals,
    /// A copy of [`HostSignals::get_restart_policy`].
    pub restart_policy: Option<bool>,
}

impl Signals {
    /// Until the guest sets an action, a signal is ignored if mycc was started with it ignored.
    fn get_action(&mut self, signal: u64) -> &mut [u64; 3] {
        let inherit = || [if host_signals::is_ignored_by_host(signal as i32) { libc::SIG_IGN as u64 } else { 0 }, 0, 0];
        self.actions.entry(signal).or_insert_with(inherit)
    }

    fn is_discarded(&mut self, signal: u64) -> bool {
        matches!(
            (self.get_action(signal)[0] as usize, signal as i32),
            (libc::SIG_IGN, _) | (libc::SIG_DFL, libc::SIGCHLD..=libc::SIGURG | libc::SIGWINCH)
        )
    }
}

fn bit(signal: u64) -> u64 {
    host_signals::signal_bit(signal as i32)
}

impl Process {
    /// Has `function` run next, after which the thread goes on as it would have.
    pub(crate) fn upcall(&mut self, function: u64) -> Served {
        self.cpu.collect_flags();
        let (thread, registers) = (self.threads.current_mut(), self.cpu.registers_mut());
        if thread.upcalls.len() == DEEPEST {
            return Err("signal handlers are nested too deeply".to_owned().into());
        }
        thread.upcalls.push(Upcall { registers: registers.clone(), blocked_signals: thread.blocked_signals });
        (registers.pc, registers[Register::RA]) = (function & !1, UPCALL_RETURN);
        registers[Register::SP] = registers[Register::SP].wrapping_sub(SIGINFO_SIZE) & !15;
        Ok(())
    }

    pub(crate) fn return_from_upcall(&mut self) -> Served {
        let stack_pointer = self.register(Register::SP);
        let thread = self.threads.current_mut();
        // Deeper ones were left by `longjmp`.
        while thread.upcalls.pop_if(|upcall| upcall.registers[Register::SP] <= stack_pointer).is_some() {}
        let upcall = thread.upcalls.pop().ok_or(BadAccess { address: UPCALL_RETURN, access: Access::EXECUTE })?;
        self.cpu.collect_flags();
        (*self.cpu.registers_mut(), thread.blocked_signals) = (upcall.registers, upcall.blocked_signals);
        self.deliver_pending()
    }

    /// Forgets the upcalls that a `longjmp` to this stack pointer abandons, and perhaps what they blocked.
    pub(crate) fn unwind_upcalls(&mut self, stack_pointer: u64, restore_mask: bool) {
        let (thread, mut has_unwound) = (self.threads.current_mut(), false);
        while let Some(upcall) = thread.upcalls.pop_if(|upcall| upcall.registers[Register::SP] <= stack_pointer) {
            thread.blocked_signals = if restore_mask { upcall.blocked_signals } else { thread.blocked_signals };
            has_unwound = true;
        }
        if has_unwound {
            self.mirror_mask();
        }
    }

    pub(super) fn sigaction(&mut self, signal: u64, new: u64, old: u64) -> Served<u64> {
        if !(1..=64).contains(&signal) || new != 0 && matches!(signal as i32, libc::SIGKILL | libc::SIGSTOP) {
            return Ok(failure(libc::EINVAL));
        }
        let action = self.kernel.signals.get_action(signal);
        let previous = *action;
        if new != 0 {
            *action = [self.memory.read_u64(new)?, self.memory.read_u64(new + 8)?, self.memory.read_u64(new + 16)?];
            self.mirror_action(signal);
        }
        if old != 0 {
            self.memory.write(old, previous.map(u64::to_le_bytes).as_flattened())?;
        }
        Ok(0)
    }

    pub(super) fn sigprocmask(&mut self, how: u64, new: u64, old: u64) -> Served {
        let blocked = &mut self.threads.current_mut().blocked_signals;
        let previous = *blocked;
        if new != 0 {
            *blocked = match (how as i32, self.memory.read_u64(new)?) {
                (libc::SIG_BLOCK, set) => previous | set,
                (libc::SIG_UNBLOCK, set) => previous & !set,
                (_, set) => set,
            };
        }
        if old != 0 {
            self.memory.write_u64(old, previous)?;
        }
        self.set_register(Register::A0, 0);
        self.deliver_pending()
    }

    /// The guest sees no other process, and its own threads are all served by the one that asks.
    pub(super) fn kill(&mut self, target: u64, signal: u64) -> Served {
        let is_ours = target == 0 || (PROCESS_ID..PROCESS_ID + self.threads.created).contains(&target);
        let result = match signal {
            _ if !is_ours => failure(libc::ESRCH),
            0 => 0,
            1..=64 => {
                self.kernel.signals.pending |= bit(signal);
                0
            }
            _ => failure(libc::EINVAL),
        };
        self.set_register(Register::A0, result);
        self.deliver_pending()
    }

    /// Makes the host treat `signal` as the guest's action for it requires.
    fn mirror_action(&mut self, signal: u64) {
        // One thread's mask cannot be the host's, so the host catches such a signal for whichever thread raised it.
        let is_blocked_write_signal =
            self.threads.list_signal_masks().any(|mask| mask & WRITE_SIGNAL_SET & bit(signal) != 0);
        let signals = &mut self.kernel.signals;
        let [handler, flags, _] = *signals.get_action(signal);
        let disposition = match handler as usize {
            libc::SIG_IGN => Disposition::Ignore,
            libc::SIG_DFL if !is_blocked_write_signal => Disposition::Default,
            _ => Disposition::Catch { restarts: flags as i32 & libc::SA_RESTART != 0 },
        };
        signals.host.set_disposition(signal as i32, disposition);
        signals.restart_policy = signals.host.get_restart_policy();
        if signals.restart_policy.is_some() {
            self.shorten_turn();
        }
    }

    /// Makes the host block the signals that every thread blocks.
    fn mirror_mask(&mut self) {
        let (all, any) = self.threads.list_signal_masks().fold((!0, 0), |(all, any), mask| (all & mask, any | mask));
        for signal in WRITE_SIGNALS {
            if any & bit(signal as u64) != 0 || self.kernel.signals.host.is_catching(signal) {
                self.mirror_action(signal as u64);
            }
        }
        self.kernel.signals.host.set_mask(all & !WRITE_SIGNAL_SET);
    }

    pub(super) fn get_pending_signals(&self) -> u64 {
        self.kernel.signals.pending | self.threads.current().pending_signals | host_signals::get_host_pending()
    }

    pub(super) fn collect_host_signals(&mut self) {
        let caught = host_signals::take_caught_signals();
        self.threads.current_mut().pending_signals |= caught & WRITE_SIGNAL_SET;
        self.kernel.signals.pending |= caught & !WRITE_SIGNAL_SET;
    }

    fn get_deliverable_signals(&self) -> u64 {
        let thread = self.threads.current();
        (self.kernel.signals.pending | thread.pending_signals) & !thread.blocked_signals
    }

    pub(super) fn has_interrupting_signal(&mut self) -> bool {
        let deliverable = self.get_deliverable_signals();
        (1..=64).any(|signal| deliverable & bit(signal) != 0 && !self.kernel.signals.is_discarded(signal))
    }

    /// Delivers what the host has caught, unless the thread has just begun a wait.
    pub(crate) fn receive_signals(&mut self) -> Served {
        self.collect_host_signals();
        if self.is_waiting() || self.get_deliverable_signals() == 0 { Ok(()) } else { self.deliver_pending() }
    }

    fn deliver_pending(&mut self) -> Served {
        self.mirror_mask();
        self.collect_host_signals();
        let deliverable = self.get_deliverable_signals();
        if deliverable == 0 {
            return Ok(());
        }
        let signal = u64::from(deliverable.trailing_zeros()) + 1;
        self.kernel.signals.pending &= !bit(signal);
        self.threads.current_mut().pending_signals &= !bit(signal);
        let [handler, flags, mask] = *self.kernel.signals.get_action(signal);
        let has = |flag: i32| flags as i32 & flag != 0;
        if self.kernel.signals.is_discarded(signal) {
            return self.deliver_pending();
        } else if handler as usize == libc::SIG_DFL {
            return Err(Cause::Signal(signal as i32).into());
        } else if has(libc::SA_RESETHAND) {
            *self.kernel.signals.get_action(signal) = [0; 3];
            self.mirror_action(signal);
        }
        self.upcall(handler)?;
        self.threads.current_mut().blocked_signals |= mask | if has(libc::SA_NODEFER) { 0 } else { bit(signal) };
        let information = self.register(Register::SP);
        self.memory.bytes_mut(information, SIGINFO_SIZE)?.fill(0);
        self.memory.write_u64(information, signal)?;
        for (register, value) in [(Register::A0, signal), (Register::A1, information), (Register::A2, 0)] {
            self.set_register(register, value);
        }
        Ok(())
    }
}
