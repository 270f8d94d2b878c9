//! Seeded integer expressions and branches, rich in what the optimiser has rules for, against gcc.

use std::fmt::Write;

use fastrand::Rng;

use crate::ENGINES;
use crate::workshop::Workshop;

const TYPES: [&str; 10] = [
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "__int128",
    "unsigned __int128",
];
const CONSTANTS: [&str; 16] = [
    "0",
    "1",
    "-1",
    "2",
    "3",
    "8",
    "10",
    "31",
    "32",
    "127",
    "255",
    "-128",
    "0x7fffffff",
    "0x80000000",
    "0xffffffff00000000",
    "(1ul << 63)",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Defined for every input, given that signed arithmetic wraps.
fn expression(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return if random.u8(..3) == 0 { pick(random, &CONSTANTS) } else { pick(random, &["a", "b", "c", "i"]) }
            .to_owned();
    }
    let shallower = random.u32(..depth);
    let (left, right) = (expression(random, depth - 1), expression(random, shallower));
    match random.u8(..12) {
        0 | 1 => format!("({}){left}", pick(random, &TYPES)),
        2 => format!("({}({left}))", pick(random, &["-", "~", "!"])),
        3 => format!("({left} {} {})", pick(random, &["<<", ">>"]), random.u8(..32)),
        4 => format!("({left} {} ({right} & 31))", pick(random, &["<<", ">>"])),
        5 => format!(
            "({left} {} {})",
            pick(random, &["/", "%"]),
            pick(random, &["2", "3", "8", "10", "-7", "16u", "1000000007l", "(b & 63 | 1)"])
        ),
        6 | 7 => format!("({left} {} {right})", pick(random, &["<", "<=", "==", "!=", ">", "&&", "||"])),
        8 => format!("({left} ? {right} : {})", expression(random, shallower)),
        _ => format!("({left} {} {right})", pick(random, &["+", "+", "-", "*", "&", "|", "^"])),
    }
}

fn program(seed: u64) -> String {
    const FUNCTIONS: usize = 120;
    let random = &mut Rng::with_seed(seed);
    let mut text = "int printf(const char *, ...);\n".to_owned();
    for function in 0..FUNCTIONS {
        let [a, b, c, counter] = [(); 4].map(|()| pick(random, &TYPES));
        let [test, then, otherwise, result] = [2, 3, 3, 4].map(|depth| expression(random, depth));
        let rounds = pick(
            random,
            &["i = 0; i < 3; i++", "i = 1; i <= (y & 7); i++", "i = x & 31; i > 20; i -= 3", "i = 125; i != 127; i++"],
        );
        _ = writeln!(text, "long f{function}(long x, long y) {{ {a} a = x; {b} b = y; {c} c = x ^ y; {counter} i;");
        _ = writeln!(text, "  for ({rounds}) if ({test}) a += {then}; else c = {otherwise};\n  return {result}; }}");
    }
    let functions: Vec<String> = (0..FUNCTIONS).map(|function| format!("f{function}")).collect();
    _ = writeln!(
        text,
        "long (*functions[])(long, long) = {{{}}}, inputs[] = {{{}}};",
        functions.join(", "),
        CONSTANTS.join(", ")
    );
    text + &format!(
        "int main(void) {{ for (int f = 0; f < {FUNCTIONS}; f++) {{ unsigned long hash = 0;
           for (int n = 0; n < 256; n++) hash = hash * 1000003 + (hash >> 40) + functions[f](inputs[n / 16], inputs[n % 16]);
           printf(\"f%d %lx\\n\", f, hash); }} }}"
    )
}

#[test]
fn generated_expressions_agree_with_gcc() {
    let seeds = std::env::var("MYCC_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let shop = Workshop::new();
        shop.write("generated.c", program(seed));
        shop.succeed("cc -w -fwrapv generated.c && ./a.out > expected");
        for engine in ENGINES {
            let function = "grep -A2 \"long $(diff expected found | awk '/^</ { print $2; exit }')(\" generated.c";
            shop.succeed(&format!("mycc -w --verify --engine {engine} generated.c > found && cmp expected found || {{ {function} >&2; false; }} # seed {seed}"));
        }
    }
}
