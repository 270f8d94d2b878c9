//! Calls between our code and gcc's, with generated signatures, on x86-64 and on RV64 under QEMU.

use crate::ENGINES;
use crate::signature_generator::generate_calls;
use crate::workshop::Workshop;

const SEED_COUNT: u64 = 2;

fn write_program(seed: u64, has_long_double: bool) -> Workshop {
    let (directory, program) = (Workshop::new(), generate_calls(seed, has_long_double));
    directory.write("callees.c", program.callees);
    directory.write("caller.c", program.caller);
    directory
}

#[track_caller]
fn assert_same_lines(actual: &str, expected: &str, seed: u64, command: &str) {
    for (index, (actual, expected)) in actual.lines().zip(expected.lines()).enumerate() {
        assert_eq!(actual, expected, "seed {seed}, function f{index}: {command}");
    }
    assert_eq!(actual.lines().count(), expected.lines().count(), "seed {seed}: {command}");
}

#[test]
fn generated_signatures_agree_with_gcc_on_x86_64() {
    for seed in 0..SEED_COUNT {
        let directory = write_program(seed, true);
        let expected = directory.succeed(
            "cc -w -Wno-psabi -fPIC -c callees.c caller.c && cc -shared callees.o -o libcallees.so \
             && cc -w -Wno-psabi -fPIC -shared -DCALLBACKS caller.c -o libcaller.so && cc callees.o caller.o && ./a.out",
        );
        let with_gcc = [
            "mycc --verify -c callees.c -o ours.o && cc ours.o caller.o && ./a.out",
            "mycc --verify caller.c callees.o",
            "mycc -O0 caller.c callees.o",
            "mycc --engine vm caller.c ./libcallees.so",
            "mycc --engine jit caller.c ./libcallees.so",
            "mycc --engine vm -DCALLBACKS callees.c ./libcaller.so",
            "mycc --engine jit -DCALLBACKS callees.c ./libcaller.so",
            "mycc -DCALLBACKS callees.c ./libcaller.so",
            "mycc --emit ir caller.c callees.c > whole.ir && mycc whole.ir",
        ];
        let alone = ENGINES.map(|engine| format!("mycc --engine {engine} caller.c callees.c"));
        for command in with_gcc.into_iter().chain(alone.iter().map(String::as_str)) {
            assert_same_lines(&directory.succeed(command), &expected, seed, command);
        }
    }
}

#[test]
fn generated_signatures_agree_with_gcc_on_riscv64() {
    const GCC: &str = "riscv64-linux-gnu-gcc -w -Wno-psabi -static";
    for seed in 0..SEED_COUNT {
        // Our `long double` is x86-64's on every target.
        let directory = write_program(seed, false);
        if !directory.has("riscv64-linux-gnu-gcc") || !directory.has("qemu-riscv64") {
            return;
        }
        let run = |objects: &str| directory.succeed(&format!("{GCC} {objects} && qemu-riscv64 ./a.out"));
        directory.succeed(&format!("{GCC} -c callees.c caller.c"));
        let expected = run("callees.o caller.o");
        for (ours, theirs) in [("callees.c", "caller.o"), ("caller.c", "callees.o")] {
            let command = format!("mycc --verify --target riscv64 -c {ours} -o ours.o");
            directory.succeed(&command);
            assert_same_lines(&run(&format!("ours.o {theirs}")), &expected, seed, &command);
        }
    }
}
