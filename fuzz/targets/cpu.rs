//! Any bytes as RV64 code: run in pre-decoded blocks and one traced instruction at a time, they must do the same.

#![no_main]

use std::rc::Rc;

use mycc_linker::module::{Module, Role, Segment};
use mycc_machine::isa::Register;
use mycc_machine::memory::PhysicalMemory;
use mycc_machine::{LoadOptions, Outcome, Process};

const CODE: u64 = 0x1_0000;
const DATA: u64 = 0x2_0000;
const DATA_SIZE: u64 = 8192;

fn load(code: &[u8]) -> Process {
    let segments = vec![
        Segment { role: Role::Code, address: CODE, size: code.len() as u64, bytes: code.into() },
        Segment { role: Role::Data, address: DATA, size: DATA_SIZE, bytes: code.into() },
    ];
    let module = Module { entry: CODE, alignment: 16, segments, ..Module::default() };
    let options = LoadOptions { max_steps: Some(300), ..LoadOptions::default() };
    let physical = Rc::new(PhysicalMemory::new().expect("the host has memory"));
    let mut process = Process::load(physical, &module, &options).expect("the module is sound");
    // Even registers point into the data. The rest, the floating-point ones too, hold bits of the input.
    let mut words = code.rchunks_exact(8).map(|word| u64::from_le_bytes(word.try_into().expect("eight bytes")));
    for number in 1..64 {
        let is_pointer = number < 32 && number % 2 == 0;
        let value = if is_pointer { DATA + 256 * u64::from(number) } else { words.next().unwrap_or(0) };
        process.cpu.registers_mut()[Register(number)] = value;
    }
    process
}

fn state(process: &Process, outcome: Outcome) -> impl PartialEq + std::fmt::Debug {
    let (registers, data) = (process.cpu.registers(), process.memory.bytes(DATA, DATA_SIZE));
    (outcome.status(), process.cpu.retired, registers.pc, registers.all(), data.map(crc32fast::hash))
}

libfuzzer_sys::fuzz_target!(|code: &[u8]| {
    // Only this segment is executable, so without an `ecall` in it the guest cannot reach the user's files.
    let padded = [code, &[0; 4]].concat();
    if !(1..=DATA_SIZE as usize).contains(&code.len()) || padded.windows(4).any(|word| word == [0x73, 0, 0, 0]) {
        return;
    }
    mycc_fuzz::on_large_stack(|| {
        let [mut in_blocks, mut in_steps] = [(); 2].map(|()| load(code));
        let (first, mut trace) = (in_blocks.run(), String::new());
        let second = std::iter::repeat_with(|| in_steps.step_traced(&mut trace)).flatten().next();
        assert_eq!(state(&in_blocks, first), state(&in_steps, second.expect("the steps are limited")));
    });
});
