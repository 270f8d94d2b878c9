//! Intrinsic functions. The common ones on exact numbers are computed in line; the runtime has the rest.

use mycc_ir::{BinaryOp, Type};
use mycc_parser::cobol::ast::{Comparison, Expr, ExprKind, Identifier, Operator};
use mycc_runtime::number::{Encoding, Format, Function, SLOT, Step};
use mycc_runtime::text;
use mycc_source::{Diagnostic, Name, Span};

use super::Lowering;
use super::display::FormattedResult;
use super::number::Number;
use super::place::Operand;
use super::term::{Deferred, Demand, Term};
use super::text::Text;
use crate::cobol::data::{Checked, Literal, MAX_SIZE, error};

const MANY: usize = u16::MAX as usize;

/// The functions that the runtime's evaluator has, with the least and the most arguments of each.
const NUMERIC: &[(&str, Function, usize, usize)] = {
    use Function::*;
    &[
        ("ABS", Abs, 1, 1),
        ("ACOS", Acos, 1, 1),
        ("ANNUITY", Annuity, 2, 2),
        ("ASIN", Asin, 1, 1),
        ("ATAN", Atan, 1, 1),
        ("COS", Cos, 1, 1),
        ("DATE-OF-INTEGER", DateOfInteger, 1, 1),
        ("DAY-OF-INTEGER", DayOfInteger, 1, 1),
        ("EXP", Exp, 1, 1),
        ("FACTORIAL", Factorial, 1, 1),
        ("FRACTION-PART", FractionPart, 1, 1),
        ("INTEGER", Integer, 1, 1),
        ("INTEGER-OF-DATE", IntegerOfDate, 1, 1),
        ("INTEGER-OF-DAY", IntegerOfDay, 1, 1),
        ("INTEGER-PART", IntegerPart, 1, 1),
        ("LOG", Log, 1, 1),
        ("LOG10", Log10, 1, 1),
        ("MAX", Max, 1, MANY),
        ("MEAN", Mean, 1, MANY),
        ("MEDIAN", Median, 1, MANY),
        ("MIDRANGE", Midrange, 1, MANY),
        ("MIN", Min, 1, MANY),
        ("MOD", Mod, 2, 2),
        ("ORD-MAX", OrdMax, 1, MANY),
        ("ORD-MIN", OrdMin, 1, MANY),
        ("PRESENT-VALUE", PresentValue, 2, MANY),
        ("RANGE", Range, 1, MANY),
        ("REM", Rem, 2, 2),
        ("SIGN", Sign, 1, 1),
        ("SIN", Sin, 1, 1),
        ("SQRT", Sqrt, 1, 1),
        ("STANDARD-DEVIATION", StandardDeviation, 1, MANY),
        ("SUM", Sum, 1, MANY),
        ("TAN", Tan, 1, 1),
        ("TEST-DATE-YYYYMMDD", TestDate, 1, 1),
        ("TEST-DAY-YYYYDDD", TestDay, 1, 1),
        ("VARIANCE", Variance, 1, MANY),
    ]
};

/// The others.
const SPECIAL: &[(&str, usize, usize)] = &[
    ("BYTE-LENGTH", 1, 1),
    ("CHAR", 1, 1),
    ("CONCAT", 1, MANY),
    ("CONCATENATE", 1, MANY),
    ("CURRENT-DATE", 0, 0),
    ("DATE-TO-YYYYMMDD", 1, 3),
    ("DAY-TO-YYYYDDD", 1, 3),
    ("E", 0, 0),
    ("EXP10", 1, 1),
    ("HEX-OF", 1, 1),
    ("HEX-TO-CHAR", 1, 1),
    ("LENGTH", 1, 1),
    ("LENGTH-AN", 1, 1),
    ("LOWER-CASE", 1, 1),
    ("MODULE-ID", 0, 0),
    ("NUMVAL", 1, 1),
    ("NUMVAL-C", 1, 2),
    ("NUMVAL-F", 1, 1),
    ("ORD", 1, 1),
    ("PI", 0, 0),
    ("RANDOM", 0, 1),
    ("REVERSE", 1, 1),
    ("SECONDS-PAST-MIDNIGHT", 0, 0),
    ("STORED-CHAR-LENGTH", 1, 1),
    ("SUBSTITUTE", 3, MANY),
    ("TEST-NUMVAL", 1, 1),
    ("TEST-NUMVAL-C", 1, 2),
    ("TEST-NUMVAL-F", 1, 1),
    ("TRIM", 1, 2),
    ("UPPER-CASE", 1, 1),
    ("WHEN-COMPILED", 0, 0),
    ("YEAR-TO-YYYY", 1, 3),
];

impl Lowering<'_, '_> {
    pub(super) fn function(&mut self, call: &Identifier) -> Checked<Operand> {
        let name = call.name.name.as_str();
        let numeric = NUMERIC.iter().map(|&(name, _, least, most)| (name, least, most));
        let mut known = numeric.chain(SPECIAL.iter().copied());
        let Some((_, least, most)) =
            known.clone().find(|&(known, ..)| known == name).filter(|_| call.qualifiers.is_empty())
        else {
            let error = Diagnostic::error(call.name.span, format!("the function `{name}` is not supported"));
            return Err(crate::cobol::suggest(error, call.name.name, known.by_ref().map(|(name, ..)| name)).into());
        };
        let arguments = self.spread_tables(&call.subscripts)?;
        if !(least..=most).contains(&arguments.len()) {
            let wanted = if least == most { least.to_string() } else { format!("{least} to {most}") };
            return error(
                call.span,
                format!(
                    "`{name}` takes {wanted} argument{}, not {}",
                    if most == 1 { "" } else { "s" },
                    arguments.len()
                ),
            );
        }
        let result = match NUMERIC.iter().find(|&&(known, ..)| known == name) {
            Some(&(_, function, ..)) => self.numeric_function(function, &arguments)?,
            None => self.special_function(name, &arguments, call.span)?,
        };
        let Some(slice) = &call.slice else { return Ok(result) };
        let text = self.raw_text(&result)?;
        let [offset, length] = self.slice(slice, text.length, name, call.span)?;
        Ok(Operand::Text(Text::new(
            self.plus(text.address, offset),
            length,
            self.known(length).map_or(text.max, |length| length.max(0) as usize),
        )))
    }

    /// Replaces each argument that has ALL for a subscript by the elements that it stands for.
    fn spread_tables(&self, arguments: &[Expr]) -> Checked<Vec<Expr>> {
        let mut spread = Vec::new();
        for argument in arguments {
            let all = argument.identifier().and_then(|name| {
                Some((name, name.subscripts.iter().position(|subscript| matches!(subscript.kind, ExprKind::Any))?))
            });
            let Some((name, position)) = all else {
                spread.push(argument.clone());
                continue;
            };
            let tables = self.data.dimensions(self.data.item(self.program, name)?);
            let Some(occurs) = tables
                .get(position)
                .and_then(|&table| self.data.items[table].occurs.as_ref())
                .filter(|occurs| occurs.depending.is_none())
            else {
                return error(name.span, "ALL as a subscript is supported only for tables of fixed length");
            };
            for subscript in 1..=occurs.max {
                let mut element = name.clone();
                element.subscripts[position].kind = ExprKind::Number(Name::new(&subscript.to_string()));
                spread.append(&mut self.spread_tables(&[element.into()])?);
                if spread.len() > MANY {
                    return error(name.span, format!("a function can have at most {MANY} arguments"));
                }
            }
        }
        Ok(spread)
    }

    fn numeric_function(&mut self, function: Function, arguments: &[Expr]) -> Checked<Operand> {
        let operands = arguments.iter().map(|argument| self.operand(argument)).collect::<Checked<Vec<_>>>()?;
        if matches!(function, Function::Max | Function::Min | Function::OrdMax | Function::OrdMin)
            && !operands.iter().all(|operand| self.is_numeric(operand))
        {
            return self.extreme_text(function, &operands);
        }
        let terms =
            operands.iter().zip(arguments).map(|(operand, argument)| self.term_of(operand, true, argument.span));
        let terms = terms.collect::<Checked<Vec<_>>>()?;
        let returns_argument = match function {
            Function::Abs | Function::Max | Function::Min => true,
            Function::Median => terms.len() % 2 == 1,
            Function::Mean => terms.len() == 1,
            _ => false,
        };
        let value = self.call_function(function, terms.clone());
        let mut formats = match function {
            Function::DateOfInteger => vec![(value.clone(), Some(Format::new(Encoding::Zoned, 8, 0, false)))],
            Function::DayOfInteger => vec![(value.clone(), Some(Format::new(Encoding::Zoned, 7, 0, false)))],
            _ if returns_argument => {
                operands.iter().zip(terms).flat_map(|(operand, term)| self.get_formats(operand, term)).collect()
            }
            _ => return Ok(Operand::Computed(value)),
        };
        if function == Function::Abs && formats.len() > 1 {
            formats.iter_mut().for_each(|(term, _)| *term = self.call_function(function, vec![term.clone()]));
        }
        Ok(Operand::Formatted(FormattedResult { value, formats }))
    }

    fn call_function(&mut self, function: Function, mut terms: Vec<Term>) -> Term {
        if function == Function::IntegerPart {
            return Term::Exact(self.settle(terms.remove(0), Demand::integer()).0);
        }
        if function == Function::Integer
            && let Some(floor) = self.floor_of_quotient(&terms[0])
        {
            return Term::Exact(floor);
        }
        if function == Function::Sum {
            let first = terms.remove(0);
            return terms.into_iter().fold(first, |sum, term| self.apply(sum, Operator::Add, term));
        }
        let exact: Option<Vec<Number>> =
            terms.iter().map(|term| if let Term::Exact(number) = term { Some(*number) } else { None }).collect();
        if let Some(number) = exact.and_then(|numbers| self.exact_function(function, &numbers)) {
            return Term::Exact(number);
        }
        let (mut call, count) = (Deferred::default(), terms.len() as u16);
        terms.into_iter().for_each(|term| call.append(term.deferred()));
        call.steps.push(Step::Call(function, count));
        let digits = match function {
            Function::DateOfInteger | Function::DayOfInteger | Function::IntegerOfDate | Function::IntegerOfDay => 8,
            Function::TestDate
            | Function::TestDay
            | Function::OrdMax
            | Function::OrdMin
            | Function::Sign
            | Function::YearToYyyy => 5,
            _ => return call.into(),
        };
        Term::Exact(self.settle(call.into(), Demand { digits, ..Demand::integer() }).0)
    }

    fn exact_function(&mut self, function: Function, numbers: &[Number]) -> Option<Number> {
        let (first, zero) = (numbers[0], self.exactly(0, 0));
        match function {
            Function::Abs => Some(self.magnitude(first)),
            Function::Integer => {
                let whole = self.rescaled(first, 0)?;
                let (back, minus_one) = (self.rescaled(whole, first.scale)?, self.exactly(-1, 0));
                let raised = if first.min < 0 && first.scale > 0 {
                    self.compare_aligned(back, Comparison::Greater, first)
                } else {
                    self.truth(false)
                };
                let correction = self.choose(raised, minus_one, zero);
                self.sum(whole, correction)
            }
            Function::Max | Function::Min => numbers[1..].iter().try_fold(first, |best, &next| {
                let (best, next) = self.aligned(best, next)?;
                let better = self.compare_aligned(
                    next,
                    if function == Function::Max { Comparison::Greater } else { Comparison::Less },
                    best,
                );
                let pick = if function == Function::Max { i128::max } else { i128::min };
                let chosen = self.choose(better, next, best);
                Some(self.bounded(chosen.value, (pick(best.min, next.min), pick(best.max, next.max)), best.scale))
            }),
            Function::Mod | Function::Rem => {
                let (dividend, divisor) = self.aligned(first, numbers[1])?;
                let (by_zero, one) = (self.compare_with(divisor, Comparison::Equal, 0), self.exactly(1, divisor.scale));
                self.when(by_zero, |this| this.no_value(true, None, None));
                // Where the run goes on, the result is zero.
                let divisor =
                    if self.survives_division_by_zero() { self.choose(by_zero, one, divisor) } else { divisor };
                let rest = self.remainder(dividend, divisor);
                if function == Function::Rem {
                    return Some(rest);
                }
                let (below, above, negative) = (
                    self.is_negative(rest),
                    self.compare_with(rest, Comparison::Greater, 0),
                    self.is_negative(divisor),
                );
                let opposed =
                    if self.known(negative) == Some(0) { below } else { self.code.select(negative, above, below) };
                let correction = self.choose(opposed, divisor, zero.at_scale(divisor.scale));
                let modulus = self.sum(rest, correction)?;
                Some(self.bounded(modulus.value, ((divisor.min + 1).min(0), (divisor.max - 1).max(0)), modulus.scale))
            }
            _ => None,
        }
    }

    fn extreme_text(&mut self, function: Function, operands: &[Operand]) -> Checked<Operand> {
        let comparison =
            if matches!(function, Function::Max | Function::OrdMax) { Comparison::Greater } else { Comparison::Less };
        let (mut best, mut position) = (self.characters(&operands[0])?, self.int(1));
        for (index, operand) in operands.iter().enumerate().skip(1) {
            let (next, here) = (self.characters(operand)?, self.size(index + 1));
            let better = self.compare_text(&next, comparison, &best, false);
            let [address, length, chosen] =
                [(next.address, best.address), (next.length, best.length), (here, position)]
                    .map(|(new, old)| self.code.select(better, new, old));
            (best, position) = (Text::new(address, length, best.max.max(next.max)), chosen);
        }
        let is_text = matches!(function, Function::Max | Function::Min);
        Ok(if is_text { Operand::Text(best) } else { Self::number_operand(self.counted(position, operands.len())) })
    }

    fn special_function(&mut self, name: &str, arguments: &[Expr], span: Span) -> Checked<Operand> {
        Ok(match name {
            "BYTE-LENGTH" | "LENGTH" | "LENGTH-AN" => match self.operand(&arguments[0])? {
                Operand::Item(place) => {
                    self.length_operand(&place, arguments[0].identifier().and_then(|name| name.slice.as_deref()))?
                }
                Operand::Literal(literal) => Operand::Literal(Literal::integer(literal.characters().len() as i128)),
                operand => {
                    self.raw_text(&operand).map(|text| Self::number_operand(self.counted(text.length, text.max)))?
                }
            },
            "E" => Operand::Computed(Term::Exact(self.exactly(27_182_818_284_590_452_353_602_874_713_526_625, 34))),
            "PI" => Operand::Computed(Term::Exact(self.exactly(31_415_926_535_897_932_384_626_433_832_795_029, 34))),
            "EXP10" => {
                let (ten, exponent) = (Term::Exact(self.exactly(10, 0)), self.term(&arguments[0])?);
                Operand::Computed(self.apply(ten, Operator::Power, exponent))
            }
            "RANDOM" => {
                let seed = arguments.first().map(|seed| self.word(seed)).transpose()?;
                let seed = seed.map_or(self.int(-1), |seed| self.imm(BinaryOp::And, seed, i64::MAX));
                let digits = self.runtime("random", &[seed]);
                Self::number_operand(self.bounded(digits, (0, 999_999_999_999_999), 15))
            }
            "CHAR" => {
                let (weights, position) = (&self.environment().collation, self.word(&arguments[0])?);
                let (index, out) = (self.imm(BinaryOp::Add, position, -1), self.scratch(1));
                self.store_word(out.address, 0, 1, false, index);
                if !weights.is_empty() {
                    self.translate(
                        None,
                        &out,
                        &mycc_runtime::inspect::conversion(weights, &(0..=u8::MAX).collect::<Vec<_>>()),
                    );
                }
                Operand::Text(out)
            }
            "ORD" => {
                let (text, weights) = (self.text(&arguments[0])?, &self.environment().collation);
                let first = Text::new(text.address, self.int(1), 1);
                let code = if weights.is_empty() {
                    self.load_word(text.address, 0, 1, false)
                } else {
                    self.count_members(&first, weights)
                };
                let position = self.next_number(code);
                Self::number_operand(self.bounded(position, (1, 256), 0))
            }
            "STORED-CHAR-LENGTH" => {
                let text = self.text(&arguments[0])?;
                let length = self.trimmed(&text, false, true).length;
                Self::number_operand(self.counted(length, text.max))
            }
            "SECONDS-PAST-MIDNIGHT" => {
                let (now, mut seconds) = (self.now(8, 6), self.int(0));
                for offset in [0, 2, 4] {
                    let part = self.imm(BinaryOp::Add, now.address, offset);
                    let (part, earlier) = (self.digits_at(part, 2), self.imm(BinaryOp::Mul, seconds, 60));
                    seconds = self.plus(earlier, part.value);
                }
                Self::number_operand(self.counted(seconds, 86_400))
            }
            "YEAR-TO-YYYY" => self.add_century(arguments, 1)?,
            "DAY-TO-YYYYDDD" => self.add_century(arguments, 1000)?,
            "DATE-TO-YYYYMMDD" => self.add_century(arguments, 10_000)?,
            _ if name.contains("NUMVAL") => self.numval(name, arguments)?,
            _ => Operand::Text(self.text_valued_function(name, arguments, span)?),
        })
    }

    fn digits_at(&mut self, address: mycc_ir::Value, digits: u8) -> Number {
        self.decode_decimal(address, Format::new(Encoding::Zoned, digits, 0, false)).magnitude
    }

    /// The first argument's year is worth `unit`.
    fn add_century(&mut self, arguments: &[Expr], unit: i128) -> Checked<Operand> {
        let (date, unit, now) = (self.integer(&arguments[0])?, self.exactly(unit, 0), self.now(0, 4));
        let window = arguments.get(1).map_or(Ok(self.exactly(50, 0)), |window| self.integer(window))?;
        let current = arguments.get(2).map_or(Ok(self.digits_at(now.address, 4)), |year| self.integer(year))?;
        let (year, rest) = (self.quotient(date, unit), self.remainder(date, unit));
        let year = self.call_function(Function::YearToYyyy, [year, window, current].map(Term::Exact).into());
        let start = self.apply(year, Operator::Multiply, Term::Exact(unit));
        Ok(Operand::Computed(self.apply(start, Operator::Add, Term::Exact(rest))))
    }

    fn numval(&mut self, name: &str, arguments: &[Expr]) -> Checked<Operand> {
        let (text, environment) = (self.text(&arguments[0])?, self.environment());
        let style = match (&name[name.len() - 2..], arguments.get(1)) {
            ("-C", Some(currency)) => vec![self.literal_text(&[environment.point, b'C']), self.text(currency)?],
            ("-C", None) => vec![self.literal_text(&[environment.point, b'C', environment.currency])],
            ("-F", _) => vec![self.literal_text(&[environment.point, b'E'])],
            _ => vec![self.literal_text(&[environment.point])],
        };
        let (style, out) = (self.concatenate(&style), self.scratch(2 * SLOT));
        let position = self.runtime(
            "number_parse",
            &[text.address, text.length, style.address, style.length, out.address, out.length],
        );
        if name.starts_with("TEST-") {
            return Ok(Self::number_operand(self.counted(position, text.max + 1)));
        }
        let operands =
            vec![self.code.load(Type::I128, out.address, 0), self.code.load(Type::I64, out.address, SLOT as i32)];
        Ok(Operand::Computed(Deferred::new(vec![Step::Scaled], operands).into()))
    }

    fn text_valued_function(&mut self, name: &str, arguments: &[Expr], span: Span) -> Checked<Text> {
        let sides = arguments.iter().filter(|argument| matches!(argument.kind, ExprKind::Leading | ExprKind::Trailing));
        let texts = arguments
            [..arguments.len() - if name == "TRIM" { sides.count().min(arguments.len() - 1) } else { 0 }]
            .iter()
            .map(|argument| self.text(argument));
        let texts = texts.collect::<Checked<Vec<Text>>>()?;
        Ok(match (name, &texts[..]) {
            ("CONCAT" | "CONCATENATE", _) => self.concatenate(&texts),
            ("CURRENT-DATE", _) => self.now(0, 21),
            ("WHEN-COMPILED", _) => self.literal_text(&mycc_runtime::calendar::now(&[])[..21]),
            ("MODULE-ID", _) => self.literal_text(self.programs[self.program].name.as_bytes()),
            ("HEX-OF", [text]) => self.text_function(text::Function::HexOf, text, 2 * text.max),
            ("HEX-TO-CHAR", [text]) => self.text_function(text::Function::HexToChar, text, text.max / 2),
            ("REVERSE", [text]) => {
                Text { length: text.length, ..self.text_function(text::Function::Reverse, text, text.max) }
            }
            ("LOWER-CASE", [text]) => self.translated(text, u8::to_ascii_lowercase),
            ("UPPER-CASE", [text]) => self.translated(text, u8::to_ascii_uppercase),
            ("TRIM", [text]) => {
                let side = arguments.get(1).map(|side| matches!(side.kind, ExprKind::Leading));
                self.trimmed(text, side != Some(false), side != Some(true))
            }
            ("SUBSTITUTE", [text, pairs @ ..]) if pairs.len() % 2 == 0 => {
                let growth = pairs
                    .chunks(2)
                    .map(|pair| pair[1].max.div_ceil(self.fixed_length(&pair[0]).unwrap_or(1).max(1)))
                    .fold(1, usize::max);
                let ([list, size], out) = (self.operand_list(pairs), self.scratch((text.max * growth).min(MAX_SIZE)));
                Text {
                    length: self.runtime(
                        "inspect_substitute",
                        &[text.address, text.length, list, size, out.address, out.length],
                    ),
                    ..out
                }
            }
            _ => return error(span, format!("these arguments do not suit `{name}`")),
        })
    }

    pub(super) fn text_function(&mut self, function: text::Function, text: &Text, room: usize) -> Text {
        let (function, out) = (self.int(function as i64), self.scratch(room));
        Text {
            length: self.runtime("text_function", &[function, text.address, text.length, out.address, out.length]),
            ..out
        }
    }

    pub(super) fn translated(&mut self, text: &Text, translate: fn(&u8) -> u8) -> Text {
        let out = Text { length: self.within_max(text), ..self.scratch(text.max) };
        self.translate(Some(text), &out, &(0..=u8::MAX).map(|byte| translate(&byte)).collect::<Vec<u8>>());
        out
    }

    pub(super) fn trimmed(&mut self, text: &Text, leading: bool, trailing: bool) -> Text {
        let (mut address, mut length, space) = (text.address, text.length, self.int(b' '.into()));
        if trailing {
            let spaces = self.runtime("text_trailing", &[address, length, space]);
            length = self.minus(length, spaces);
        }
        if leading {
            let spaces = self.runtime("text_leading", &[address, length, space]);
            (address, length) = (self.plus(address, spaces), self.minus(length, spaces));
        }
        Text { area: text.area, ..Text::new(address, length, text.max) }
    }
}
