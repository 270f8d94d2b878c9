//! Serves a process to gdb, forwards and backwards, on the loopback interface only.

use gdbstub::arch::{Arch, Registers};
use gdbstub::common::Signal;
use gdbstub::conn::ConnectionExt;
use gdbstub::stub::run_blocking::{BlockingEventLoop, Event, WaitForStopReasonError};
use gdbstub::stub::{DisconnectReason, GdbStub, SingleThreadStopReason as Stop};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::reverse_exec::{
    ReplayLogPosition, ReverseCont, ReverseContOps, ReverseStep, ReverseStepOps,
};
use gdbstub::target::ext::base::singlethread::*;
use gdbstub::target::ext::breakpoints::{Breakpoints, BreakpointsOps, SwBreakpoint, SwBreakpointOps};
use gdbstub::target::ext::section_offsets::{Offsets, SectionOffsets, SectionOffsetsOps};
use gdbstub::target::{Target, TargetError, TargetResult};
use mycc_machine::isa::Register;
use mycc_machine::{History, Outcome, Process};
use std::convert::Infallible;
use std::net::TcpStream;
use std::sync::LazyLock;

enum Riscv64 {}

/// `x0` to `x31`, `pc`, `f0` to `f31`, then `fcsr`.
#[derive(Clone, Default, PartialEq, Debug)]
struct RegisterFile(Vec<u64>);

const PC: usize = 32;
const FCSR: usize = 65;

impl Registers for RegisterFile {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.0[PC]
    }

    fn gdb_serialize(&self, write: impl FnMut(Option<u8>)) {
        self.0.iter().flat_map(|value| value.to_le_bytes()).map(Some).for_each(write);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        self.0 = bytes.as_chunks().0.iter().map(|&value| u64::from_le_bytes(value)).collect();
        (self.0.len() == FCSR + 1).ok_or(())
    }
}

impl Arch for Riscv64 {
    type Usize = u64;
    type Registers = RegisterFile;
    type BreakpointKind = usize;
    type RegId = ();

    fn target_description_xml() -> Option<&'static str> {
        static DESCRIPTION: LazyLock<String> = LazyLock::new(|| {
            let register = |name: &str, kind: &str| format!(r#"<reg name="{name}" bitsize="64" type="{kind}"/>"#);
            let file = |numbers: std::ops::Range<u8>, kind| {
                numbers.map(|number| register(Register(number).name(), kind)).collect::<String>()
            };
            let feature =
                |name, registers| format!(r#"<feature name="org.gnu.gdb.riscv.{name}">{registers}</feature>"#);
            let cpu = feature("cpu", file(0..32, "int") + &register("pc", "code_ptr"));
            let fpu = feature("fpu", file(32..64, "ieee_double") + &register("fcsr", "int"));
            format!(r#"<target version="1.0"><architecture>riscv:rv64</architecture>{cpu}{fpu}</target>"#)
        });
        Some(&DESCRIPTION)
    }
}

struct Server {
    process: Process,
    history: History,
    breakpoints: Vec<u64>,
    forwards: bool,
    single_step: bool,
}

/// Returns the program's exit status. If gdb detaches, the program runs on to its end.
pub fn serve(process: Process, connection: TcpStream) -> Result<i32, String> {
    let mut server =
        Server { process, history: History::default(), breakpoints: Vec::new(), forwards: true, single_step: false };
    let reason =
        GdbStub::new(connection).run_blocking::<Server>(&mut server).map_err(|error| format!("gdb: {error}"))?;
    if reason != DisconnectReason::Kill {
        while server.history.is_in_the_past() && server.history.forward(&mut server.process) {}
        return Ok(server.history.outcome().cloned().unwrap_or_else(|| server.process.run()).status());
    }
    Ok(0)
}

impl Server {
    fn set_course(&mut self, forwards: bool, single_step: bool) -> Result<(), Infallible> {
        (self.forwards, self.single_step) = (forwards, single_step);
        Ok(())
    }

    fn advance(&mut self) -> Option<Stop<u64>> {
        if !self.forwards && !self.history.backward(&mut self.process) {
            return Some(Stop::ReplayLog { tid: None, pos: ReplayLogPosition::Begin });
        }
        let had_ended = self.forwards && !self.history.forward(&mut self.process);
        match self.history.outcome() {
            Some(Outcome::Exited(status)) => Some(Stop::Exited(*status as u8)),
            Some(Outcome::Stopped(fault)) => {
                // gdb has its own number for this one.
                let signal = if fault.cause.signal() == libc::SIGBUS {
                    Signal::SIGBUS
                } else {
                    Signal(fault.cause.signal() as u8)
                };
                Some(if had_ended { Stop::Terminated(signal) } else { Stop::Signal(signal) })
            }
            None if self.single_step => Some(Stop::DoneStep),
            None => self.breakpoints.contains(&self.process.cpu.registers().pc).then_some(Stop::SwBreak(())),
        }
    }

    /// The past cannot be changed.
    fn in_the_present(&mut self) -> TargetResult<&mut Process, Self> {
        if self.history.is_in_the_past() { Err(TargetError::NonFatal) } else { Ok(&mut self.process) }
    }
}

impl BlockingEventLoop for Server {
    type Target = Self;
    type Connection = TcpStream;
    type StopReason = Stop<u64>;

    fn wait_for_stop_reason(
        server: &mut Self,
        connection: &mut TcpStream,
    ) -> Result<Event<Stop<u64>>, WaitForStopReasonError<Infallible, std::io::Error>> {
        loop {
            if let Some(stop) = (0..1 << 16).find_map(|_| server.advance()) {
                return Ok(Event::TargetStopped(stop));
            }
            if ConnectionExt::peek(connection).map_err(WaitForStopReasonError::Connection)?.is_some() {
                return connection.read().map(Event::IncomingData).map_err(WaitForStopReasonError::Connection);
            }
        }
    }

    fn on_interrupt(_: &mut Self) -> Result<Option<Stop<u64>>, Infallible> {
        Ok(Some(Stop::Signal(Signal::SIGINT)))
    }
}

impl Target for Server {
    type Arch = Riscv64;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, Riscv64, Infallible> {
        BaseOps::SingleThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_section_offsets(&mut self) -> Option<SectionOffsetsOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadBase for Server {
    fn read_registers(&mut self, file: &mut RegisterFile) -> TargetResult<(), Self> {
        let registers = self.process.cpu.registers();
        let (integers, floats) = registers.all().split_at(32);
        file.0 = [integers, &[registers.pc], floats, &[(registers.rounding << 5 | registers.flags).into()]].concat();
        Ok(())
    }

    fn write_registers(&mut self, RegisterFile(values): &RegisterFile) -> TargetResult<(), Self> {
        let registers = self.in_the_present()?.cpu.registers_mut();
        for number in 1..64 {
            registers[Register(number)] = values[usize::from(number + number / 32)];
        }
        (registers.pc, registers.rounding, registers.flags) =
            (values[PC] & !1, values[FCSR] as u8 >> 5, values[FCSR] as u8 & 31);
        Ok(())
    }

    fn read_addrs(&mut self, address: u64, data: &mut [u8]) -> TargetResult<usize, Self> {
        data.copy_from_slice(self.process.memory.bytes(address, data.len() as u64).map_err(|_| TargetError::NonFatal)?);
        Ok(data.len())
    }

    fn write_addrs(&mut self, address: u64, data: &[u8]) -> TargetResult<(), Self> {
        self.in_the_present()?.memory.patch(address, data).map_err(|_| TargetError::NonFatal)
    }

    fn support_resume(&mut self) -> Option<SingleThreadResumeOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadResume for Server {
    fn resume(&mut self, _: Option<Signal>) -> Result<(), Infallible> {
        self.set_course(true, false)
    }

    fn support_single_step(&mut self) -> Option<SingleThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_reverse_step(&mut self) -> Option<ReverseStepOps<'_, (), Self>> {
        Some(self)
    }

    fn support_reverse_cont(&mut self) -> Option<ReverseContOps<'_, (), Self>> {
        Some(self)
    }
}

impl SingleThreadSingleStep for Server {
    fn step(&mut self, _: Option<Signal>) -> Result<(), Infallible> {
        self.set_course(true, true)
    }
}

impl ReverseStep<()> for Server {
    fn reverse_step(&mut self, (): ()) -> Result<(), Infallible> {
        self.set_course(false, true)
    }
}

impl ReverseCont<()> for Server {
    fn reverse_cont(&mut self) -> Result<(), Infallible> {
        self.set_course(false, false)
    }
}

impl Breakpoints for Server {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Server {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.push(address);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.retain(|&other| other != address);
        Ok(true)
    }
}

impl SectionOffsets for Server {
    fn get_section_offsets(&mut self) -> Result<Offsets<u64>, Infallible> {
        let bias = self.process.symbols.program().map_or(0, |(_, bias)| bias);
        Ok(Offsets::Sections { text: bias, data: bias, bss: Some(bias) })
    }
}
