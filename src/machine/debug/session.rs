//! The debugger's commands, whichever way they arrive: by key, typed in, or from a script.

use mycc_machine::isa::Register;
use mycc_machine::memory::ADDRESS_LIMIT;
use mycc_machine::{History, Line, Outcome, Process};
use std::fmt::Write;
use std::path::Path;

use crate::machine::parse_number;

pub const HELP: &str = "\
step, next          to the next source line; next steps over calls
stepi               one instruction
finish              until this function returns
continue            to a breakpoint, or the end
back COMMAND        any of those, backwards
break PLACE         a function, FILE:LINE, LINE or an address
delete [NUMBER]     one breakpoint, or all
memory PLACE        the bytes of a global variable, or at an address or a register
registers, cycle, frames, regions, quit";

#[derive(Clone, Copy, PartialEq)]
enum Motion {
    Instruction,
    Line,
    Over,
    Finish,
    Continue,
}

pub struct Session {
    pub process: Process,
    pub history: History,
    /// Each one's addresses, as the symbols know them.
    pub breakpoints: Vec<Vec<u64>>,
    /// The last instruction and what it did, after a single step forwards.
    pub executed: Option<String>,
    /// The address and the size of what `memory` last showed.
    pub examined: Option<(u64, u64)>,
}

impl Session {
    /// Starts at the first line of the program's own code, if it has line tables.
    pub fn new(process: Process) -> Self {
        let mut session =
            Self { process, history: History::default(), breakpoints: Vec::new(), executed: None, examined: None };
        let main = session
            .process
            .symbols
            .function_named("main")
            .filter(|&main| session.process.symbols.line_at(main).is_some());
        if let Some(main) = main {
            session.travel(true, &mut || false, |session| session.process.site() == main);
        }
        session
    }

    pub fn line(&self) -> Option<&Line> {
        self.process.symbols.line_at(self.process.site())
    }

    /// Carries out a command and returns what to show. `interrupted` is polled during long runs.
    pub fn execute(&mut self, command: &str, interrupted: &mut dyn FnMut() -> bool) -> Result<String, String> {
        let words: Vec<&str> = command.split_whitespace().collect();
        let (forwards, words) = match &words[..] {
            ["back"] => (false, &["step"][..]),
            ["back", rest @ ..] => (false, rest),
            words => (true, words),
        };
        let motion = match words {
            ["stepi" | "i"] => Motion::Instruction,
            ["step" | "s"] => Motion::Line,
            ["next" | "n"] => Motion::Over,
            ["finish" | "f"] => Motion::Finish,
            ["continue" | "c"] => Motion::Continue,
            _ if forwards => return self.inspect(words),
            _ => return Err("`back` goes with step, next, stepi, finish or continue".into()),
        };
        self.go(motion, forwards, interrupted);
        Ok(self.whereabouts())
    }

    fn inspect(&mut self, words: &[&str]) -> Result<String, String> {
        Ok(match words {
            ["break" | "b", place] => {
                self.breakpoints.push(self.sites_of(place)?);
                format!("breakpoint {} at {place}", self.breakpoints.len())
            }
            ["delete"] => format!("deleted {} breakpoints", std::mem::take(&mut self.breakpoints).len()),
            ["delete", number] => {
                let found =
                    number.parse::<usize>().ok().and_then(|number| self.breakpoints.get_mut(number.checked_sub(1)?));
                found.ok_or_else(|| format!("there is no breakpoint {number}"))?.clear();
                format!("deleted breakpoint {number}")
            }
            ["memory" | "x", place] => {
                let register = (0..32).map(Register).find(|register| register.name() == *place);
                let address =
                    register.map(|register| self.process.cpu.registers()[register]).or_else(|| parse_number(place));
                let found = self.process.symbols.variable_named(place).or(address.map(|address| (address, 64)));
                let (address, size) =
                    found.ok_or_else(|| format!("`{place}` is no global variable, register or address"))?;
                self.examined = Some((address, size.min(256)));
                self.dump(address, size.min(256))
            }
            ["registers"] => self.registers(0..64, 4),
            ["cycle"] => self.cycle(),
            ["frames" | "bt"] => self.frames(),
            ["regions"] => self.process.memory_map().trim_end().into(),
            ["help"] => HELP.into(),
            _ => return Err(format!("`{}` is not a command; `help` lists them", words.join(" "))),
        })
    }

    fn sites_of(&self, place: &str) -> Result<Vec<u64>, String> {
        let symbols = &self.process.symbols;
        let (file, number) = match place.rsplit_once(':') {
            Some((file, number)) => (Some(Path::new(file)), number),
            None => (self.line().map(|line| &*line.file.path), place),
        };
        let sites = match (file, number.parse()) {
            (Some(file), Ok(number)) => symbols.addresses_of_line(file, number),
            _ => symbols.function_named(place).or_else(|| parse_number(place)).into_iter().collect(),
        };
        if sites.is_empty() { Err(format!("there is no code at `{place}`")) } else { Ok(sites) }
    }

    fn breakpoint_here(&self) -> Option<usize> {
        let (site, pc) = (self.process.site(), self.process.cpu.registers().pc);
        self.breakpoints.iter().position(|sites| sites.iter().any(|&wanted| wanted == site || wanted == pc))
    }

    fn go(&mut self, motion: Motion, forwards: bool, interrupted: &mut dyn FnMut() -> bool) {
        let (line, depth, cycle) = (self.line().cloned(), self.history.depth(), self.process.next_cycle());
        let deepest = if motion == Motion::Over { depth } else { i64::MAX };
        let arrived = self.travel(forwards, interrupted, |session| match motion {
            Motion::Instruction => true,
            Motion::Line | Motion::Over => {
                let now = session.history.depth();
                now <= deepest && session.line().is_some_and(|here| Some(here) != line.as_ref() || now != depth)
            }
            Motion::Finish => session.history.depth() < depth,
            Motion::Continue => false,
        });
        if arrived && !forwards && matches!(motion, Motion::Line | Motion::Over) {
            // That was the end of the earlier line; go on to its beginning.
            let (line, depth) = (self.line().cloned(), self.history.depth());
            let mut beginning = self.process.cpu.retired;
            let is_before = |session: &Self| match session.history.depth() - depth {
                0 if session.line() == line.as_ref() => {
                    beginning = session.process.cpu.retired;
                    false
                }
                ..=0 => true,
                _ => motion == Motion::Line && session.line().is_some(),
            };
            if self.travel(false, interrupted, is_before) {
                while self.process.cpu.retired < beginning && self.history.forward(&mut self.process) {}
            }
        }
        let completed = motion == Motion::Instruction && forwards && self.history.outcome().is_none();
        self.executed = completed.then(|| format!("{}: {}", cycle.decode(), self.process.effect_of(&cycle)));
    }

    /// Steps until this thread `is_there`, and says whether that is why it stopped.
    fn travel(
        &mut self,
        forwards: bool,
        interrupted: &mut dyn FnMut() -> bool,
        mut is_there: impl FnMut(&Self) -> bool,
    ) -> bool {
        let step = if forwards { History::forward } else { History::backward };
        let thread = self.history.thread();
        while step(&mut self.history, &mut self.process) {
            if self.history.thread() == thread && is_there(self) {
                return true;
            } else if self.breakpoint_here().is_some()
                || self.process.cpu.retired.is_multiple_of(1 << 16) && interrupted()
            {
                break;
            }
        }
        false
    }

    pub fn whereabouts(&self) -> String {
        let place = self.process.backtrace().first().map(ToString::to_string).unwrap_or_default();
        let reason = match self.history.outcome() {
            Some(Outcome::Exited(status)) => return format!("the program exited with status {status}"),
            Some(Outcome::Stopped(fault)) => format!("{}, ", fault.cause),
            None => self.breakpoint_here().map(|index| format!("breakpoint {}, ", index + 1)).unwrap_or_default(),
        };
        format!("step {}: {reason}{place}", self.process.cpu.retired)
    }

    pub fn registers(&self, numbers: std::ops::Range<u8>, columns: usize) -> String {
        let registers = self.process.cpu.registers();
        // `zero` makes way for the program counter.
        let cell = |number| match Register(number) {
            Register::ZERO => format!("pc   {:<16x}", registers.pc),
            register => format!("{:<4} {:<16x}", register.name(), registers[register]),
        };
        let cells: Vec<_> = numbers.map(cell).collect();
        cells.chunks(columns.max(1)).map(|row| row.join(" ").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    }

    /// The next instruction's cycle, with the translation of the address it uses.
    pub fn cycle(&self) -> String {
        let cycle = self.process.next_cycle();
        let mut text =
            format!("fetch     {}\ndecode    {}\noperands  {}", cycle.fetch(), cycle.decode(), cycle.read_operands());
        if let Some((address, ..)) = cycle.access {
            let memory = &self.process.memory;
            let found = memory.region_at(address).zip(memory.translate(address));
            let place = found
                .map(|(region, physical)| format!("physical {physical:#x}, in {} ({})", region.name, region.access));
            let _ = write!(text, "\ntranslate {address:#x} is {}", place.as_deref().unwrap_or("not mapped"));
        }
        self.executed.iter().for_each(|executed| _ = write!(text, "\nexecuted  {executed}"));
        text
    }

    pub fn frames(&self) -> String {
        let frames = self.process.backtrace();
        frames.iter().map(|frame| format!("{frame}, sp {:#x}", frame.stack_pointer)).collect::<Vec<_>>().join("\n")
    }

    pub fn dump(&self, address: u64, size: u64) -> String {
        let row = |offset: u64| {
            let start = address.min(ADDRESS_LIMIT) + offset;
            let Ok(bytes) = self.process.memory.bytes(start, (size - offset).min(8)) else {
                return format!("{start:09x}  not readable");
            };
            let digits: String = bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
            let text: String =
                bytes.iter().map(|&byte| if byte.is_ascii_graphic() { char::from(byte) } else { '.' }).collect();
            format!("{start:09x}  {digits:<24} {text}")
        };
        (0..size).step_by(8).map(row).collect::<Vec<_>>().join("\n")
    }
}
