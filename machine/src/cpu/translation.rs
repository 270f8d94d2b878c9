//! Decides when code has run long enough to be worth translating for the host, and passes control to and from it.
//!
//! Translated code never traps. At an instruction that might, it stops with the registers up to date, and the
//! interpreter takes over. Everything here is counted in instructions, so a run still repeats exactly.

use super::dispatch::{Exit, leave};
use super::region::{End, Region, Survey};
use super::{Cpu, Registers, Trap, take_host_flags};
use crate::isa::Instruction;
use crate::memory::AddressSpace;
use rustc_hash::FxHashMap;
use std::cell::Cell;

/// Receives the registers and some fuel, and returns the fuel less the instructions that it ran.
pub type HostCode = unsafe extern "C" fn(*mut Registers, i64) -> i64;

/// Turns regions into host code.
///
/// # Safety
/// The code must stay valid while the translator lives, touch guest memory only as `Environment::bounds` allows, and
/// stop at its entry, at each loop and after each call if its fuel is negative.
pub unsafe trait Translator {
    fn supports(&self, instruction: &Instruction) -> bool;

    /// The code is entered only while `frm` is 0. It leaves the next address in `pc`, with one of the marks of
    /// [`Environment`] or none.
    fn translate(&mut self, region: &Region, environment: &Environment) -> HostCode;
}

/// The host addresses that translated code works with.
pub struct Environment<'a> {
    /// Where guest address 0 is.
    pub memory: usize,
    /// Tables of words for reading, and for reading and writing. The bytes from `first` to `last` allow that if `last`
    /// is below the entry for `first / PAGE % BOUNDS_ENTRIES`.
    pub bounds: [usize; 2],
    /// The word with the address that `lr` reserved, or `NO_RESERVATION`.
    pub reservation: usize,
    pub sites: &'a Sites,
}

impl Environment<'_> {
    /// Marks the address of an instruction that the interpreter must run. No jump leads to an odd address.
    pub const INTERPRET: u64 = 1;
    /// Marks the address after an `ecall` that is to be served.
    pub const SUPERVISOR_CALL: u64 = 1 << 63 | 1;
    /// Fuel that a caller withholds for the length of a call, which bounds the depth of the host's stack.
    pub const CALL_DEPOSIT: i64 = 256;
}

/// The most fuel that translated code gets at once.
const MOST_FUEL: u64 = 1 << 19;
/// The interpreter stops this often to see where it is. A prime does not fall into step with loops.
const SAMPLE_PERIOD: u64 = 1009;
/// Costs, in the time of one interpreted instruction: of changing over, and of translating.
const CHANGE_COST: u64 = 20;
const REGION_COST: u64 = 200_000;
const INSTRUCTION_COST: u64 = 4_000;
/// Host code is never freed, so a program that keeps replacing its own is only interpreted after this many.
const MOST_TRANSLATED: usize = 500_000;

/// The addresses at which the interpreter has started, or which translated code calls.
#[derive(Default)]
pub struct Sites(FxHashMap<u64, Box<Site>>);

struct Site {
    code: Cell<HostCode>,
    is_translated: bool,
    /// The cost of interpreting from here so far, and what it must reach before translating is considered.
    heat: u64,
    due: u64,
}

extern "C" fn untranslated(_: *mut Registers, fuel: i64) -> i64 {
    fuel
}

impl Sites {
    fn at(&mut self, pc: u64) -> &mut Site {
        let new = || Box::new(Site { code: Cell::new(untranslated), is_translated: false, heat: 0, due: REGION_COST });
        self.0.entry(pc).or_insert_with(new)
    }

    /// The address of the `HostCode` for a direct call of the region, which does nothing until there is some.
    pub fn callee(&self, target: u64) -> usize {
        self.0[&target].code.as_ptr() as usize
    }

    /// Runs one region after another, until `pc` is `resume` or has no translation, or the fuel is spent.
    ///
    /// # Safety
    /// The registers must be valid, and the address space as it was translated for.
    #[inline]
    pub unsafe extern "C" fn follow(&self, registers: *mut Registers, mut fuel: i64, resume: u64) -> i64 {
        loop {
            // SAFETY: the caller's promise.
            let pc = unsafe { (*registers).pc };
            if pc == resume || pc & 1 != 0 || fuel < 0 {
                return fuel;
            }
            let Some(site) = self.0.get(&pc).filter(|site| site.is_translated) else { return fuel };
            // SAFETY: the caller's promise, and the translator's.
            fuel = unsafe { site.code.get()(registers, fuel) };
        }
    }
}

pub(super) struct Translation {
    translator: Box<dyn Translator>,
    is_eager: bool,
    sites: Sites,
    /// A translated address's block only hands over. These are for when the interpreter must run it after all.
    fallbacks: FxHashMap<u64, usize>,
    until_sample: u64,
    translated: usize,
}

impl Cpu {
    /// Has hot code translated from now on, or all code if `is_eager`.
    pub fn translate_with(&mut self, translator: Box<dyn Translator>, is_eager: bool) {
        self.flush();
        let (sites, fallbacks) = Default::default();
        let translation = Translation { translator, is_eager, sites, fallbacks, until_sample: 0, translated: 0 };
        self.translation = Some(Box::new(translation));
    }

    pub fn translated_instructions(&self) -> u64 {
        self.translation.as_ref().map_or(0, |translation| translation.translated as u64)
    }
}

impl Translation {
    #[inline]
    pub(super) fn run(&mut self, cpu: &mut Cpu, memory: &mut AddressSpace, horizon: u64) -> Option<Trap> {
        while cpu.retired <= horizon {
            if std::mem::take(&mut cpu.was_flushed) {
                self.sites.0.clear();
                self.fallbacks.clear();
            }
            let mut must_interpret = cpu.core.registers.rounding != 0;
            if !must_interpret {
                let fuel = (horizon - cpu.retired).min(MOST_FUEL) as i64;
                // SAFETY: the registers are the CPU's own, and a change to the code has cleared the sites.
                let left = unsafe { self.sites.follow(&raw mut cpu.core.registers, fuel, Environment::INTERPRET) };
                cpu.retired += (fuel - left) as u64;
                let pc = &mut cpu.core.registers.pc;
                if *pc & Environment::SUPERVISOR_CALL == Environment::SUPERVISOR_CALL {
                    *pc &= !Environment::SUPERVISOR_CALL;
                    return Some(Trap::SupervisorCall);
                }
                must_interpret = *pc & Environment::INTERPRET != 0;
                *pc &= !Environment::INTERPRET;
                if left < 0 {
                    continue;
                }
            }
            if let Some(trap) = self.interpret(cpu, memory, horizon, must_interpret) {
                return Some(trap);
            }
        }
        None
    }

    /// Interprets until translated code is reached or a sample is due, unless it is time to translate instead.
    fn interpret(&mut self, cpu: &mut Cpu, memory: &mut AddressSpace, horizon: u64, must: bool) -> Option<Trap> {
        let (pc, before) = (cpu.core.registers.pc, cpu.retired);
        let site = self.sites.at(pc);
        if !must && (site.heat >= site.due || self.is_eager && site.due != u64::MAX) {
            self.consider(cpu, memory, pc);
            return None;
        }
        let fallback = site.is_translated.then(|| *self.fallbacks.entry(pc).or_insert_with(|| cpu.decode(memory, pc)));
        let trap = cpu.interpret(memory, horizon.min(before + self.until_sample), fallback);
        let count = cpu.retired - before;
        site.heat += if must { 0 } else { count + CHANGE_COST };
        self.until_sample =
            self.until_sample.checked_sub(count).unwrap_or(if self.is_eager { 0 } else { SAMPLE_PERIOD });
        trap
    }

    /// Translates the region at `pc`, or puts that off.
    #[cold]
    fn consider(&mut self, cpu: &mut Cpu, memory: &mut AddressSpace, pc: u64) {
        let survey = Survey {
            memory,
            supports: &|instruction| self.translator.supports(instruction),
            was_reached: &|address| self.is_eager || cpu.blocks.contains_key(&address),
            jump_targets: &cpu.jump_targets,
        };
        let region = survey.region_at(pc);
        let (size, site) = (region.instruction_count(), self.sites.at(pc));
        site.due = REGION_COST + INSTRUCTION_COST * size as u64;
        if site.heat < site.due && !self.is_eager {
            return;
        }
        site.due = u64::MAX;
        let is_wanted = size > 0 && self.translated < MOST_TRANSLATED;
        let Some(bounds) = is_wanted.then(|| memory.bounds()).flatten() else { return };
        for block in &region.blocks {
            if let End::Call { target: Some(target), .. } = block.end {
                self.sites.at(target);
            }
        }
        // The translator's own arithmetic must not show in the guest's flags.
        cpu.collect_flags();
        let reservation = &raw mut cpu.core.reservation as usize;
        let environment = Environment { memory: memory.window().base(), bounds, reservation, sites: &self.sites };
        let code = self.translator.translate(&region, &environment);
        take_host_flags();

        let site = self.sites.at(pc);
        (site.code, site.is_translated) = (Cell::new(code), true);
        self.translated += size;
        let block = cpu.block_at(memory, pc);
        cpu.code[block].handler = |at, core, _, fuel, _| leave(core, at.pc, fuel, Exit::Translated);
    }
}
