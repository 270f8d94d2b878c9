//! Generated COBOL statements against exact big-number arithmetic, with the items kept in binary and in their bytes.

use std::fmt::Write;
use std::process::Command;

use dashu_int::IBig;
use fastrand::Rng;

const CASES: usize = 150;
/// Sentences that change nothing, but make the items live in binary, in binary and in their bytes, and in bytes alone.
const LOOKS: [&str; 3] = ["", "MOVE ITEMS TO BYTES.", "MOVE ITEMS TO ITEMS."];

/// A mantissa and the power of ten that divides it.
#[derive(Clone)]
struct Exact(IBig, usize);

fn ten(exponent: usize) -> IBig {
    IBig::from(10).pow(exponent)
}

impl Exact {
    /// Cuts towards zero.
    fn at(&self, scale: usize) -> IBig {
        &self.0 * ten(scale) / ten(self.1)
    }

    fn apply(&self, operator: char, other: &Self) -> Option<Self> {
        let scale = self.1.max(other.1);
        Some(match operator {
            '+' => Self(self.at(scale) + other.at(scale), scale),
            '-' => Self(self.at(scale) - other.at(scale), scale),
            '*' => Self(&self.0 * &other.0, self.1 + other.1),
            _ if other.0.is_zero() => return None,
            _ => {
                let scale = self.1.saturating_sub(other.1) + 38;
                Self(self.at(scale + other.1) / &other.0, scale)
            }
        })
    }

    fn literal(&self) -> String {
        let digits = format!("{:0>1$}", self.0.to_string().trim_start_matches('-'), self.1 + 1);
        let (whole, fraction) = digits.split_at(digits.len() - self.1);
        format!("{}{whole}{}{fraction}", if self.0 < IBig::ZERO { "-" } else { "" }, if self.1 > 0 { "." } else { "" })
    }
}

#[derive(Clone)]
struct Item {
    name: String,
    digits: usize,
    signed: bool,
    value: Exact,
}

impl Item {
    /// Returns whether there was a size error.
    fn store(&mut self, result: Option<&Exact>, rounded: bool, guarded: bool) -> bool {
        let Some(result) = result else { return true };
        let scale = self.value.1;
        let mut stored = if rounded { (result.at(scale + 1) + result.0.signum() * 5) / 10 } else { result.at(scale) };
        stored *= if self.signed { IBig::ONE } else { stored.signum() };
        let kept = &stored % ten(self.digits);
        if kept == stored || !guarded {
            self.value.0 = kept.clone();
        }
        kept != stored
    }
}

#[derive(Default)]
struct Program {
    data: String,
    procedure: String,
    expected: String,
    items: usize,
}

impl Program {
    fn item(&mut self, random: &mut Rng) -> Item {
        let usage = random.choice(["", "", "COMP", "COMP-3", "COMP-3", "LEADING", "TRAILING SEPARATE"]).unwrap();
        let digits = if usage != "COMP" && random.u8(..12) == 0 { random.usize(19..=29) } else { random.usize(1..=18) };
        let (scale, signed) =
            (random.usize(..=digits.min(9)) * random.usize(..3).min(1), random.bool() || usage.len() > 6);
        let nines = |count: usize| "9".repeat(count);
        let name = format!("N{}", self.items);
        self.items += 1;
        writeln!(
            self.data,
            "05 {name} PIC {}{}V{} {usage}.",
            if signed { "S" } else { "" },
            nines(digits - scale),
            nines(scale)
        )
        .unwrap();
        // Round numbers and runs of nines are the ones that land on a boundary.
        let alphabet = random.choice(["0123456789", "0123456789", "9", "0005", "13"]).unwrap().as_bytes();
        let text: String =
            (0..random.usize(1..=digits)).map(|_| char::from(*random.choice(alphabet).unwrap())).collect();
        let value = Exact(text.parse::<IBig>().unwrap() * if signed && random.bool() { -1 } else { 1 }, scale);
        writeln!(self.procedure, "MOVE {} TO {name}", value.literal()).unwrap();
        Item { name, digits, signed, value }
    }

    fn operand(&mut self, random: &mut Rng) -> (String, Exact) {
        if random.u8(..4) == 0 {
            let literal =
                Exact(random.choice([1, 2, 3, 7, 8, 12, 100, 125, 365, -4]).unwrap().into(), random.usize(..3));
            return (literal.literal(), literal);
        }
        let item = self.item(random);
        (item.name, item.value)
    }

    fn expression(&mut self, random: &mut Rng, depth: u8) -> (String, Option<Exact>) {
        if depth == 0 || random.u8(..5) == 0 {
            let (text, value) = self.operand(random);
            return (text, Some(value));
        }
        let ((left, a), operator) =
            (self.expression(random, depth - 1), random.choice("+-*/".chars().collect::<Vec<_>>()).unwrap());
        if random.u8(..12) == 0
            && let Some(base) = a.clone().filter(|base| !base.0.is_zero())
        {
            let count = random.usize(2..6);
            return (format!("({left} ** {count})"), Some(Exact(base.0.pow(count), base.1 * count)));
        }
        if random.u8(..12) == 0
            && let Some(value) = &a
        {
            let floor = value.at(0) - u8::from(value.at(0) * ten(value.1) > value.0);
            return (format!("FUNCTION INTEGER({left})"), Some(Exact(floor, 0)));
        }
        let (right, b) = self.expression(random, depth - 1);
        (format!("({left} {operator} {right})"), a.zip(b).and_then(|(a, b)| a.apply(operator, &b)))
    }

    fn case(&mut self, random: &mut Rng, number: usize) {
        writeln!(self.procedure, "CASE-{number}.").unwrap();
        let (mut target, rounded, mut shown) = (self.item(random), random.bool(), Vec::new());
        let receiver = format!("{}{}", target.name, if rounded { " ROUNDED" } else { "" });
        let (statement, result, remainder) = match random.u8(..4) {
            0 => {
                let ((operand, value), index) = (self.operand(random), random.usize(..4));
                let (verb, word, operator) =
                    [("ADD", "TO", '+'), ("SUBTRACT", "FROM", '-'), ("MULTIPLY", "BY", '*'), ("DIVIDE", "INTO", '/')]
                        [index];
                (format!("{verb} {operand} {word} {receiver}"), target.value.apply(operator, &value), None)
            }
            1 => {
                let ((dividend, a), (divisor, b), rest) =
                    (self.operand(random), self.operand(random), self.item(random));
                let (quotient, scale) = (a.apply('/', &b), target.value.1);
                let left = quotient
                    .as_ref()
                    .and_then(|quotient| a.apply('-', &Exact(quotient.at(scale), scale).apply('*', &b)?));
                (
                    format!("DIVIDE {dividend} BY {divisor} GIVING {receiver} REMAINDER {}", rest.name),
                    quotient,
                    Some((rest, left)),
                )
            }
            _ => {
                let depth = random.u8(1..=3);
                let (text, value) = self.expression(random, depth);
                (format!("COMPUTE {receiver} = {text}"), value, None)
            }
        };
        let guarded = result.is_none() || random.bool();
        let mut failed = target.store(result.as_ref(), rounded, guarded);
        shown.push(target);
        if let Some((mut rest, left)) = remainder {
            failed |= !(failed && guarded) && rest.store(left.as_ref(), false, guarded);
            shown.push(rest);
        }
        writeln!(self.procedure, "{statement} {}.", if guarded { "ON SIZE ERROR DISPLAY 'size error'" } else { "" })
            .unwrap();
        self.expected += if failed && guarded { "size error\n" } else { "" };
        for item in shown {
            writeln!(self.procedure, "MOVE {} TO SHOWN DISPLAY '{number} ' FUNCTION TRIM(SHOWN).", item.name).unwrap();
            writeln!(self.expected, "{number} {}", Exact(item.value.at(9), 9).literal()).unwrap();
        }
    }

    /// Code that is not in a loop leaves conversions to the runtime.
    fn source(&self, look: &str, in_loop: bool) -> String {
        let (Self { data, procedure, .. }, times) = (self, if in_loop { "1 TIMES" } else { "" });
        format!(
            "PROGRAM-ID. T.\nDATA DIVISION.\nWORKING-STORAGE SECTION.\n01 SHOWN PIC -(29)9.9(9).\n01 BYTES PIC X.\n01 ITEMS.\n{data}PROCEDURE DIVISION.\n{look}\nPERFORM CASE-0 THRU DONE {times} GOBACK.\n{procedure}DONE."
        )
    }
}

fn mycc(source: &str, arguments: &[&str]) -> String {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("t.cob"), source).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_mycc"))
        .args(["-w", "t.cob"])
        .args(arguments)
        .current_dir(&directory)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `MYCC_SEEDS` asks for more seeds than the usual three.
#[test]
fn statements_give_exact_results_wherever_their_items_are_kept() {
    for seed in 0..std::env::var("MYCC_SEEDS").map_or(3u64, |count| count.parse().unwrap()) {
        let (mut random, mut program) = (Rng::with_seed(seed), Program::default());
        (0..CASES).for_each(|number| program.case(&mut random, number));
        for (observed, level) in LOOKS.map(|look| (look, "-O0")).into_iter().chain([(LOOKS[seed as usize % 3], "-O2")])
        {
            let output = mycc(&program.source(observed, seed % 3 > 0), &[level]);
            if let Some((found, wanted)) =
                output.lines().zip(program.expected.lines()).find(|(found, wanted)| found != wanted)
            {
                let number =
                    [wanted, found].iter().find_map(|line| line.split(' ').next()?.parse::<usize>().ok()).unwrap();
                let case = program.procedure.split("CASE-").nth(number + 1).unwrap();
                let declared =
                    |line: &&str| case.split_whitespace().any(|word| line.starts_with(&format!("05 {word} ")));
                let items: Vec<&str> = program.data.lines().filter(declared).collect();
                panic!("seed {seed}, observed {observed}, {level}: found {found}, not {wanted}, in {case}{items:#?}");
            }
            assert_eq!(output.lines().count(), program.expected.lines().count());
        }
    }
}

/// Shows that the test above does try each way of keeping an item.
#[test]
fn only_an_unobserved_item_gets_a_variable_of_its_own() {
    let mut program = Program::default();
    program.case(&mut Rng::with_seed(1), 0);
    for (observed, expected) in LOOKS.into_iter().zip([(false, true), (true, true), (true, false)]) {
        let ir = mycc(&program.source(observed, true), &["-O0", "--emit", "ir"]);
        assert_eq!((ir.contains("T.ITEMS."), ir.contains("T.N0.")), expected);
    }
}
