//! Running pre-decoded blocks must be the same as running one instruction at a time, whatever the code is.

use std::rc::Rc;

use mycc_linker::module::{Module, Role, Segment};
use mycc_machine::isa::{Instruction, Opcode, Register};
use mycc_machine::memory::PhysicalMemory;
use mycc_machine::{History, LoadOptions, Outcome, Process};

const CODE: u64 = 0x1_0000;
const DATA: u64 = 0x2_0000;

/// Random instructions on a few registers, so that they depend on each other. Memory is reached through `gp`.
fn random_code(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut code = Vec::new();
    while code.len() < 1000 {
        let major = [0x03, 0x13, 0x13, 0x17, 0x1b, 0x23, 0x33, 0x33, 0x37, 0x3b, 0x53, 0x63, 0x6f][random.usize(..13)];
        let [rd, rs1, rs2] = [(); 3].map(|()| [0, 10, 11][random.usize(..3)]);
        let (function, variant) = (random.u32(..8) << 12, [0, 0, 1, 0x20, random.u32(..128)][random.usize(..5)] << 25);
        let offset = (4 * random.i32(-3..9)) as u32;
        let word = match major {
            0x03 | 0x23 => variant | rs2 << 20 | 3 << 15 | function | rd << 7 | major,
            0x63 => mycc_linker::encode::with_branch_offset(rs2 << 20 | rs1 << 15 | function | major, offset),
            0x6f => mycc_linker::encode::with_jump_offset(rd << 7 | major, 4 * random.u32(1..4)),
            _ => variant | rs2 << 20 | rs1 << 15 | function | rd << 7 | major,
        };
        if Instruction::decode(word)
            .is_some_and(|found| found.opcode != Opcode::Ecall && (major != 0x53 || found.rounding() < 5))
        {
            code.extend(word.to_le_bytes());
        }
    }
    code
}

fn load(code: &[u8], max_steps: u64) -> Process {
    let segments = vec![
        Segment { role: Role::Code, address: CODE, size: code.len() as u64, bytes: code.into() },
        Segment { role: Role::Data, address: DATA, size: 8192, bytes: code.into() },
    ];
    let module = Module { entry: CODE, alignment: 16, segments, ..Module::default() };
    let options = LoadOptions { max_steps: Some(max_steps), ..LoadOptions::default() };
    let mut process = Process::load(Rc::new(PhysicalMemory::new().unwrap()), &module, &options).unwrap();
    process.cpu.registers_mut()[Register(3)] = DATA + 2048;
    process
}

fn state(process: &Process) -> (u64, u64, Vec<u64>, Vec<u8>) {
    let registers = process.cpu.registers();
    (process.cpu.retired, registers.pc, registers.all().to_vec(), process.memory.bytes(DATA, 8192).unwrap().to_vec())
}

#[test]
fn blocks_steps_and_history_agree() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut executed = 0;
    for _ in 0..1000 {
        let (code, limit) = (random_code(&mut random), random.u64(1..2000));
        let [mut in_blocks, mut in_steps] = [(); 2].map(|()| load(&code, limit));
        let (start, mut history) = (state(&in_steps), History::default());
        while history.forward(&mut in_steps) {}
        let (Outcome::Stopped(fault), Some(Outcome::Stopped(expected))) = (in_blocks.run(), history.outcome()) else {
            panic!("the program cannot exit");
        };
        assert_eq!(fault.cause, expected.cause);
        assert_eq!(state(&in_blocks), state(&in_steps));
        while history.backward(&mut in_steps) {}
        assert_eq!(state(&in_steps), start);
        executed += in_blocks.cpu.retired;
    }
    assert!(executed > 100_000, "{executed}");
}
