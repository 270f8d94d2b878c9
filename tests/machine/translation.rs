//! Code translated for the host must do just what the interpreter does.

use std::rc::Rc;

use mycc::HostTranslator;
use mycc_linker::encode::{with_branch_offset, with_jump_offset};
use mycc_linker::module::{Module, Role, Segment};
use mycc_machine::isa::{Instruction, Opcode, Register};
use mycc_machine::memory::PhysicalMemory;
use mycc_machine::{LoadOptions, Outcome, Process};

use crate::{Desk, statistic};

const CODE: u64 = 0x1_0000;
const DATA: u64 = 0x2_0000;
const TRANSLATED: &str = "translated for the host";

/// A loop of random instructions on a few registers. Memory is reached through `gp`, which drifts off its page.
fn random_code(random: &mut fastrand::Rng) -> Vec<u8> {
    const MAJORS: [u32; 26] = [
        0x2f, 0x73, 0x03, 0x07, 0x13, 0x17, 0x1b, 0x23, 0x27, 0x33, 0x33, 0x37, 0x3b, 0x3b, 0x43, 0x47, 0x4b, 0x4f,
        0x53, 0x53, 0x53, 0x53, 0x53, 0x63, 0x63, 0x6f,
    ];
    let (mut words, length) = (Vec::new(), random.usize(3..30));
    while words.len() < length {
        let major = MAJORS[random.usize(..MAJORS.len())];
        words.extend(std::iter::repeat_with(|| random_instruction(random, major, words.len())).flatten().next());
    }
    if random.bool() {
        // A quiet comparison: `frflags a0`, `flt.d a1, fa0, fa1`, `fsflags a0`.
        words.extend([0x0010_2573, 0xa2b5_15d3, 0x0015_1073]);
    }
    let drift = ([8, -8, random.i32(-9..10)][random.usize(..3)] as u32) << 20 | 3 << 15 | 3 << 7 | 0x13;
    words.extend([drift; 3]);
    words.push(with_jump_offset(0x6f, (-4 * words.len() as i32) as u32));
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn random_instruction(random: &mut fastrand::Rng, major: u32, position: usize) -> Option<u32> {
    let [rd, rs1, rs2, rs3] = [(); 4].map(|()| [0, 1, 2, 10, 11][random.usize(..5)]);
    let (function, variant) = (random.u32(..8) << 12, [0, 1, 0x20, random.u32(..128)][random.usize(..4)] << 25);
    let operands = rs2 << 20 | rs1 << 15 | function | rd << 7 | major;
    let word = match major {
        0x03 | 0x07 | 0x23 | 0x27 => variant | rs2 << 20 | 3 << 15 | function | rd << 7 | major,
        0x43..=0x4f => rs3 << 27 | random.u32(..2) << 25 | operands,
        0x53 => random.u32(..128) << 25 | operands | u32::from(random.bool()) << 20,
        0x2f => random.u32(..32) << 27 | rs2 << 20 | 3 << 15 | function | rd << 7 | major,
        // `frflags` or `fsflags`.
        0x73 => [0x10_2000 | rd << 7, 0x10_1000 | rs1 << 15][random.usize(..2)] | major,
        0x63 => with_branch_offset(operands & !0xf80, (4 * random.i32(-(position.min(3) as i32)..4)) as u32),
        0x6f => with_jump_offset(rd << 7 | major, 4 * random.u32(1..4)),
        _ => variant | operands,
    };
    let is_legal = |found: Instruction| {
        found.opcode != Opcode::Ecall && !(major & 0x60 == 0x40 && matches!(found.rounding(), 5 | 6))
    };
    Instruction::decode(word).is_some_and(is_legal).then_some(word)
}

fn random_value(random: &mut fastrand::Rng) -> u64 {
    const EDGES: [f64; 10] = [0.0, -0.0, 1.0, -0.5, 3.0, 2147483648.0, -2147483649.0, 1e19, f64::INFINITY, f64::NAN];
    let number = if random.bool() { EDGES[random.usize(..EDGES.len())] } else { random.f64() * 200.0 - 100.0 };
    let integers = [0, u64::MAX, 1 << 63, u64::MAX << 31, random.u64(..)];
    match random.u8(..5) {
        0 => integers[random.usize(..integers.len())],
        1 | 2 => number.to_bits(),
        _ => u64::from((number as f32).to_bits()) | u64::MAX << 32,
    }
}

#[test]
fn random_code_ends_in_the_same_state() {
    let mut random = fastrand::Rng::with_seed(9);
    let (mut translated, mut faults) = (0, 0);
    for _ in 0..600 {
        let code = random_code(&mut random);
        let data: Vec<u8> = (0..512).flat_map(|_| random_value(&mut random).to_le_bytes()).collect();
        let segments = vec![
            Segment { role: Role::Code, address: CODE, size: code.len() as u64, bytes: code[..].into() },
            Segment { role: Role::Data, address: DATA, size: 4096, bytes: data[..].into() },
        ];
        let module = Module { entry: CODE, alignment: 16, segments, ..Module::default() };
        let options = LoadOptions { max_steps: Some(random.u64(1100..5000)), ..LoadOptions::default() };
        let values: [u64; 64] = std::array::from_fn(|_| random_value(&mut random));
        let [interpreted, on_host] = [false, true].map(|translates| {
            let mut process = Process::load(Rc::new(PhysicalMemory::new().unwrap()), &module, &options).unwrap();
            (1..64).for_each(|number| process.cpu.registers_mut()[Register(number)] = values[usize::from(number)]);
            process.cpu.registers_mut()[Register(3)] = DATA + 2048;
            if translates {
                process.cpu.translate_with(Box::new(HostTranslator::default()), true);
            }
            let Outcome::Stopped(fault) = process.run() else { panic!("the program cannot exit") };
            translated += process.cpu.translated_instructions();
            faults += u32::from(fault.cause.signal() == libc::SIGSEGV);
            let registers = process.cpu.registers();
            let flags = registers.read_flags();
            let memory = process.memory.bytes(DATA, 4096).unwrap().to_vec();
            ((fault.cause, process.cpu.retired, registers.pc, flags, registers.all().to_vec()), memory)
        });
        assert_eq!(on_host.0, interpreted.0, "{code:02x?}");
        assert!(on_host.1 == interpreted.1, "{code:02x?}");
    }
    assert!(translated > 5000 && faults > 50, "{translated} {faults}");
}

/// Runs a module with its hot code translated, and checks that it ends as it does in the interpreter.
fn run_both_ways(desk: &Desk, options: &str, arguments: &str) -> crate::Run {
    let [hot, none] = ["hot", "none"]
        .map(|way| desk.run(&format!("mycc load module --stats --translate {way} {options} -- {arguments}")));
    assert!(statistic(&hot.stderr, TRANSLATED) > 0 && !none.stderr.contains(TRANSLATED));
    let [found, expected] =
        [&hot, &none].map(|run| (run.status, &run.stdout, run.stderr.split("supervisor calls").next()));
    assert_eq!(found, expected);
    hot
}

#[test]
fn faults_and_limits_are_exact_in_hot_code() {
    let desk = Desk::new();
    desk.succeed("mycc link hot.c -o module");
    let line = include_str!("programs/hot.c").lines().position(|line| line.contains("/* store */")).unwrap() + 1;
    for mistake in ["protect", "unmap", "alias", "wrap"] {
        let run = run_both_ways(&desk, "", mistake);
        assert!(run.status == 139 && run.stderr.contains(&format!("hot.c:{line} ")), "{run:?}");
    }
    assert!(run_both_ways(&desk, "", "overflow").stderr.contains("stack overflow"));
    for limit in [9_000_001, 45_000_002] {
        let run = run_both_ways(&desk, &format!("--max-steps {limit}"), "calls");
        assert_eq!((run.status, statistic(&run.stderr, "instructions")), (152, limit));
    }
}

#[test]
fn hot_code_survives_deep_calls_rewriting_and_rounding_modes() {
    let desk = Desk::new();
    desk.succeed("mycc link hot.c -o module");
    assert_eq!(run_both_ways(&desk, "", "calls").stdout, "4100000\n");
    assert_eq!(run_both_ways(&desk, "", "rewrite").stdout, "12000000\n");
    assert_eq!(run_both_ways(&desk, "", "rounding").stdout, "0x1.5555555555555p-2\n0x1.5555555555556p-2\n");
}

#[test]
fn translated_threads_take_turns_the_same_way_every_time() {
    let desk = Desk::new();
    let first = desk.succeed("mycc link race.c -o race; mycc load race --translate all --stats");
    assert!(first.stdout.split(' ').next().unwrap().parse::<u32>().unwrap() > 10, "{first:?}");
    assert!(statistic(&first.stderr, TRANSLATED) > 0);
    assert_eq!(desk.succeed("mycc load race --translate all").stdout, first.stdout);
}

#[test]
fn an_overlay_never_runs_the_translation_of_the_one_it_displaced() {
    let desk = Desk::new();
    desk.write(
        "turns.c",
        "int one(int x) { return x + 1; } int other(int x) { return x * 3; }
         int main(void) { int (*volatile f)(int) = one, (*volatile g)(int) = other; return g(f(g(f(1)))); }",
    );
    let run = desk.run("mycc load turns.c --form separated --overlay-region one,other --translate all --stats");
    assert_eq!((run.status, statistic(&run.stderr, "overlay loads")), (21, 4));
    assert!(statistic(&run.stderr, TRANSLATED) > 0);
}

#[test]
fn a_short_run_translates_nothing() {
    assert!(!Desk::new().succeed("mycc shapes.c --stats").stderr.contains(TRANSLATED));
}
