//! Arithmetic expressions. Addition, subtraction and multiplication are exact, and a quotient is cut at 38 decimals.
//!
//! What provably fits 128 bits is computed in line. A quotient waits, as a fraction, until it is known how many
//! decimals are wanted. Everything else is left to the runtime's evaluator.

use mycc_ir::{BlockId, Condition, Type, UnaryOp, Value};
use mycc_parser::cobol::ast::{Comparison, Expr, ExprKind, Operator};
use mycc_runtime::number::{Encoding, MAX_DIGITS, Outcome, POWERS, Rounding, SLOT, Step};
use mycc_source::{Diagnostic, Span};

use super::Lowering;
use super::number::{Number, type_for};
use super::place::{Operand, Place};
use crate::cobol::data::{Checked, Class, error};

#[derive(Clone, Debug)]
pub(super) enum Term {
    Exact(Number),
    Deferred(Box<Deferred>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Deferred {
    pub steps: Vec<Step>,
    pub operands: Vec<Value>,
    fraction: Option<Fraction>,
    /// The first divisor that is an item, for the message if it is zero.
    divisor: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
struct Fraction {
    numerator: Number,
    denominator: Number,
    shape: Shape,
    /// The digits of what the quotient has been multiplied by, which magnifies what cutting it loses.
    magnified: i32,
}

/// The expressions whose value, to few enough decimals, is that of the exact fraction although a quotient is cut.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Shape {
    Quotient,
    /// A quotient divided again.
    Chain,
    /// Either of those, times exact numbers.
    Product,
    /// Any of those, plus exact numbers.
    Sum,
}

impl Deferred {
    pub fn new(steps: Vec<Step>, operands: Vec<Value>) -> Self {
        Self { steps, operands, ..Self::default() }
    }

    /// Puts `other` on the stack above this.
    pub fn append(&mut self, mut other: Self) {
        self.steps.append(&mut other.steps);
        self.operands.append(&mut other.operands);
        (self.fraction, self.divisor) = (None, self.divisor.or(other.divisor));
    }
}

impl Term {
    pub fn deferred(self) -> Deferred {
        match self {
            Self::Exact(number) => Deferred::new(vec![Step::Fixed(number.scale as i16)], vec![number.value]),
            Self::Deferred(deferred) => *deferred,
        }
    }
}

impl From<Deferred> for Term {
    fn from(deferred: Deferred) -> Self {
        Self::Deferred(Box::new(deferred))
    }
}

/// What is wanted of a term.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub scale: i32,
    pub rounding: Rounding,
    /// The runtime's evaluator keeps only this many.
    pub digits: u8,
    /// Where to go if the term has no value. Without it, the value is then zero.
    pub skip: Option<BlockId>,
}

impl Demand {
    pub fn integer() -> Self {
        Self { scale: 0, rounding: Rounding::Truncation, digits: MAX_DIGITS as u8, skip: None }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn term(&mut self, expr: &Expr) -> Checked<Term> {
        match &expr.kind {
            ExprKind::Negate(operand) => {
                let (zero, operand) = (Term::Exact(self.exactly(0, 0)), self.term(operand)?);
                Ok(self.apply(zero, Operator::Subtract, operand))
            }
            ExprKind::Chain(first, rest) => rest.iter().try_fold(self.term(first)?, |left, (operator, operand)| {
                let right = self.term(operand)?;
                let result = self.apply(left, *operator, right);
                Ok(if *operator == Operator::Divide { name_divisor(result, operand) } else { result })
            }),
            _ => {
                let operand = self.operand(expr)?;
                self.term_of(&operand, true, expr.span)
            }
        }
    }

    pub(super) fn is_numeric(&self, operand: &Operand) -> bool {
        match operand {
            Operand::Item(place) => self.format(place).is_some(),
            Operand::Literal(literal) => literal.number().is_some(),
            Operand::Text(_) => false,
            Operand::Computed(_) | Operand::Formatted(_) => true,
        }
    }

    pub(super) fn term_of(&mut self, operand: &Operand, checked: bool, span: Span) -> Checked<Term> {
        match operand {
            Operand::Item(place) => self.term_in(place, checked),
            Operand::Literal(literal) if let Some((value, scale)) = literal.number() => {
                Ok(Term::Exact(self.exactly(value, scale)))
            }
            Operand::Computed(term) => Ok(term.clone()),
            Operand::Formatted(result) => Ok(result.value.clone()),
            _ => error(span, "expected a number"),
        }
    }

    pub(super) fn term_in(&mut self, place: &Place, checked: bool) -> Checked<Term> {
        let Some(format) = self.format(place) else { return Err(self.not_numeric(place)) };
        if format.encoding != Encoding::Float {
            return Ok(Term::Exact(self.load(place, format, checked)));
        }
        let (float, single) = (self.load_float(place), format.size == 4);
        let double = if single { self.code.convert(UnaryOp::FloatConvert, float, Type::F64) } else { float };
        Ok(Deferred::new(vec![Step::Float { single }], vec![self.code.convert(UnaryOp::Bitcast, double, Type::I64)])
            .into())
    }

    pub(super) fn load_float(&mut self, place: &Place) -> Value {
        let address = self.expose(place);
        self.code.load(if self.data.items[place.item].size == 4 { Type::F32 } else { Type::F64 }, address, 0)
    }

    pub(super) fn not_numeric(&self, place: &Place) -> Box<Diagnostic> {
        let item = &self.data.items[place.item];
        let error = Diagnostic::error(place.span, format!("`{}` is not numeric", item.label()))
            .related(item.span, "declared here");
        Box::new(match self.class(place) {
            Class::NumericEdited(..) => {
                error.note("an edited item can only receive a result; MOVE it to a numeric item to use its value")
            }
            Class::Alphanumeric => error.note("FUNCTION NUMVAL gives the value of a number written as text"),
            _ => error,
        })
    }

    /// A subscript, a count or a position. Decimals are cut off.
    pub(super) fn integer(&mut self, expr: &Expr) -> Checked<Number> {
        let term = match self.operand(expr)? {
            operand @ Operand::Computed(_) => self.term_of(&operand, true, expr.span)?,
            operand => self.term_of(&operand, false, expr.span)?,
        };
        Ok(self.settle(term, Demand::integer()).0)
    }

    pub(super) fn integer_in(&mut self, place: &Place) -> Checked<Number> {
        let term = self.term_in(place, false)?;
        Ok(self.settle(term, Demand::integer()).0)
    }

    pub(super) fn apply(&mut self, left: Term, operator: Operator, right: Term) -> Term {
        if let (Term::Exact(a), Term::Exact(b)) = (&left, &right)
            && let Some(exact) = self.apply_exactly(*a, operator, *b)
        {
            return Term::Exact(exact);
        }
        let fraction = self.apply_to_fraction(&left, operator, &right);
        let mut result = left.deferred();
        result.append(right.deferred());
        result.steps.push([Step::Add, Step::Subtract, Step::Multiply, Step::Divide, Step::Power][operator as usize]);
        Deferred { fraction, ..result }.into()
    }

    fn apply_exactly(&mut self, a: Number, operator: Operator, b: Number) -> Option<Number> {
        match operator {
            Operator::Add => self.sum(a, b),
            Operator::Subtract => self.difference(a, b),
            Operator::Multiply => self.product(a, b),
            // Dividing by a factor of a power of ten is exact, and is a multiplication.
            Operator::Divide => {
                let divisor = b.known().filter(|&divisor| divisor != 0)?;
                let exponent = POWERS[..19].iter().position(|power| power % divisor == 0)?;
                let factor = POWERS[exponent] / divisor;
                let stays_narrow = factor == 1 || a.reach().saturating_mul(factor.abs()) < POWERS[15];
                let factor = self.exactly(factor, exponent as i32 - b.scale);
                self.product(a, factor).filter(|_| stays_narrow)
            }
            Operator::Power => {
                let count = b.known().filter(|count| (1..=38).contains(count) && b.scale == 0)?;
                (1..count).try_fold(a, |power, _| self.product(power, a))
            }
        }
    }

    fn apply_to_fraction(&mut self, left: &Term, operator: Operator, right: &Term) -> Option<Fraction> {
        let (fraction, exact, reversed) = match (left, right) {
            (&Term::Exact(numerator), &Term::Exact(denominator)) => {
                return (operator == Operator::Divide).then_some(Fraction {
                    numerator,
                    denominator,
                    shape: Shape::Quotient,
                    magnified: 0,
                });
            }
            (Term::Deferred(deferred), Term::Exact(exact)) => (deferred.fraction?, *exact, false),
            (Term::Exact(exact), Term::Deferred(deferred)) => (deferred.fraction?, *exact, true),
            _ => return None,
        };
        let Fraction { numerator, denominator, shape, magnified } = fraction;
        if operator == Operator::Multiply && shape < Shape::Sum {
            let (numerator, magnified) = (self.product(numerator, exact)?, magnified + exact.digits());
            return Some(Fraction { numerator, denominator, shape: Shape::Product, magnified });
        }
        let scaled = self.product(exact, denominator)?;
        let numerator = match (operator, reversed) {
            (Operator::Divide, false) if shape < Shape::Product => {
                return Some(Fraction { numerator, denominator: scaled, shape: Shape::Chain, magnified });
            }
            (Operator::Add, _) => self.sum(numerator, scaled)?,
            (Operator::Subtract, false) => self.difference(numerator, scaled)?,
            (Operator::Subtract, true) => self.difference(scaled, numerator)?,
            _ => return None,
        };
        Some(Fraction { numerator, denominator, shape: Shape::Sum, magnified })
    }

    /// The term's value, and whether the evaluator has dropped digits from it.
    pub(super) fn settle(&mut self, term: Term, demand: Demand) -> (Number, Value) {
        let Demand { scale, rounding, digits, skip } = demand;
        let rounds = rounding == Rounding::NearestAwayFromZero;
        let number = match &term {
            _ if !rounds && rounding != Rounding::Truncation => None,
            Term::Exact(number) => Some(*number),
            Term::Deferred(deferred) => self.divide_out(deferred, scale + i32::from(rounds), skip),
        };
        if let Some(number) =
            number.and_then(|number| if rounds { self.rounded(number, scale) } else { self.rescaled(number, scale) })
        {
            return (number, self.truth(false));
        }
        let (slot, outcome) = self.evaluate(term, Step::ToFixed { digits, scale: scale as i8, rounding }, None, skip);
        let most = POWERS[usize::from(digits)] - 1;
        (self.load_slot(slot, (-most, most), scale), self.is(Condition::Eq, outcome, Outcome::Overflow as i64))
    }

    /// A fraction that is not exactly on a multiple of the last place wanted misses it by more than cutting a
    /// quotient at 38 decimals can move it, so long as its denominator is small enough.
    fn divide_out(&mut self, deferred: &Deferred, scale: i32, skip: Option<BlockId>) -> Option<Number> {
        let Fraction { numerator, denominator, shape, magnified } = deferred.fraction?;
        let digits = denominator.digits() + magnified;
        let spent = if shape == Shape::Quotient {
            scale
        } else {
            digits + denominator.scale.abs() + numerator.scale.abs().max(scale)
        };
        if spent > 36 {
            return None;
        }
        let common = (scale + denominator.scale).max(numerator.scale);
        let (mut dividend, mut divisor) = (self.rescaled(numerator, common)?, denominator);
        // Cutting twice is the same as cutting once, so the divisor need not grow unless it is a constant.
        if let Some(larger) =
            divisor.known().and_then(|_| self.rescaled(divisor, common - scale)).filter(|larger| larger.is_narrow())
        {
            divisor = larger;
        }
        let zero = self.compare_with(divisor, Comparison::Equal, 0);
        if self.known(zero) != Some(0) {
            self.when(zero, |this| this.no_value(true, deferred.divisor, skip));
        }
        let scale = common - divisor.scale;
        if skip.is_none() && self.survives_division_by_zero() {
            let [nothing, one] = [0, 1].map(|value| self.exactly(value, 0));
            (dividend, divisor) = (self.choose(zero, nothing, dividend), self.choose(zero, one, divisor));
        }
        let quotient = self.quotient(dividend, divisor).at_scale(scale);
        if magnified == 0 {
            return Some(quotient);
        }
        // On a multiple exactly, as 1 / 3 * 3 is, what was cut from the inner quotient decides.
        let (used, bounds) = (self.product(quotient, divisor)?, (quotient.min - 1, quotient.max + 1));
        let exact = self.compare_aligned(used, Comparison::Equal, dividend);
        let usual = self.as_type(quotient, type_for(bounds.0, bounds.1));
        let last =
            Step::ToFixed { digits: MAX_DIGITS as u8, scale: scale.try_into().ok()?, rounding: Rounding::Truncation };
        let value = self.unless(exact, usual, |this| {
            let (slot, _) = this.evaluate(deferred.clone().into(), last, None, skip);
            this.code.load(this.code.ty(usual), slot, 0)
        });
        Some(Number { value, min: bounds.0, max: bounds.1, scale })
    }

    /// The greatest integer that is not above a plain quotient.
    pub(super) fn floor_of_quotient(&mut self, term: &Term) -> Option<Number> {
        let Term::Deferred(deferred) = term else { return None };
        let Fraction { numerator, denominator, .. } = deferred
            .fraction
            .filter(|fraction| fraction.shape == Shape::Quotient && fraction.denominator.is_narrow())?;
        let cut = self.divide_out(deferred, 0, None)?;
        let (whole, [zero, minus_one]) = (self.rescaled(cut, 0)?, [0, -1].map(|value| self.exactly(value, 0)));
        let back = self.product(whole, denominator)?;
        let (back, numerator) = self.aligned(back, numerator)?;
        let [above, below] =
            [Comparison::Greater, Comparison::Less].map(|comparison| self.compare_aligned(back, comparison, numerator));
        let (negative, positive, no) =
            (self.is_negative(denominator), self.compare_with(denominator, Comparison::Greater, 0), self.truth(false));
        let raised = self.code.select(negative, below, no);
        let raised = self.code.select(positive, above, raised);
        let correction = self.choose(raised, minus_one, zero);
        self.sum(whole, correction)
    }

    pub(super) fn survives_division_by_zero(&self) -> bool {
        self.options.unchecked || self.frame.size_error.is_some()
    }

    pub(super) fn no_value(&mut self, by_zero: bool, divisor: Option<&str>, skip: Option<BlockId>) {
        if by_zero && !self.survives_division_by_zero() {
            let detail = divisor.map_or(String::new(), |name| format!(": `{name}` is 0"));
            return self.fail(self.code.span, format_args!("division by zero{detail}"), &[]);
        }
        self.note_size_error();
        skip.into_iter().for_each(|skip| self.code.jump(skip));
    }

    pub(super) fn note_size_error(&mut self) {
        if let Some(flag) = self.frame.size_error {
            let yes = self.truth(true);
            self.code.store(flag, 0, yes);
        }
    }

    /// Calls the runtime's evaluator. Returns the address of the result, and the outcome.
    pub(super) fn evaluate(
        &mut self,
        term: Term,
        last: Step,
        out: Option<[Value; 2]>,
        skip: Option<BlockId>,
    ) -> (Value, Value) {
        let Deferred { steps, operands, divisor, .. } = term.deferred();
        let (slots, size, zero) =
            (self.temporary(SLOT * operands.len()), self.size(SLOT * operands.len()), self.int(0));
        for (index, &operand) in operands.iter().enumerate() {
            let wide = self.code.resize(operand, Type::I128, true);
            self.code.store(slots, (SLOT * index) as i32, wide);
        }
        let program: Vec<u8> = steps.iter().chain([&last]).flat_map(|step| step.code()).collect();
        let ([program, length], [out, room]) = (self.buffer(&program), out.unwrap_or([zero; 2]));
        let outcome = self.runtime("number_evaluate", &[program, length, slots, size, out, room]);
        let failed = self.is(Condition::UGe, outcome, Outcome::Undefined as i64);
        self.when(failed, |this| {
            let divisions = steps.iter().filter(|&&step| step == Step::Divide).count();
            if divisions > 0 {
                let by_zero = this.is(Condition::Eq, outcome, Outcome::DivisionByZero as i64);
                this.when(by_zero, |this| this.no_value(true, divisor.filter(|_| divisions == 1), skip));
            }
            this.no_value(false, None, skip);
        });
        (slots, outcome)
    }

    pub(super) fn compare_terms(&mut self, left: Term, comparison: Comparison, right: Term) -> Value {
        if let (Term::Exact(a), Term::Exact(b)) = (&left, &right)
            && let Some((a, b)) = self.aligned(*a, *b)
        {
            return self.compare_aligned(a, comparison, b);
        }
        let difference = self.apply(left, Operator::Subtract, right);
        let by_runtime = |this: &mut Self| {
            let (slot, _) = this.evaluate(difference.clone(), Step::ToSign, None, None);
            this.code.load(Type::I64, slot, 0)
        };
        // A COMP-1 item stands for a shorter decimal than its value as a double does, so the runtime compares those.
        let doubles = |steps: &[Step]| {
            steps.contains(&Step::Float { single: false }) && !steps.contains(&Step::Float { single: true })
        };
        let sign = match &difference {
            Term::Deferred(deferred)
                if doubles(&deferred.steps)
                    && let Some((value, failed)) = self.in_hardware(deferred) =>
            {
                let zero = self.code.f64(0.0);
                let [above, below] =
                    [Condition::FGt, Condition::FLt].map(|condition| self.code.compare(condition, value, zero));
                let sign = self.code.sub(above, below);
                let sign = self.code.resize(sign, Type::I64, true);
                self.unless(failed, sign, by_runtime)
            }
            _ => by_runtime(self),
        };
        let sign = self.bounded(sign, (-1, 1), 0);
        self.compare_with(sign, comparison, 0)
    }
}

/// Notes the name of what a term has just been divided by, if that is its only divisor.
pub(super) fn name_divisor(mut term: Term, divisor: &Expr) -> Term {
    if let Term::Deferred(deferred) = &mut term {
        let is_first = deferred.fraction.is_none_or(|fraction| fraction.shape == Shape::Quotient);
        deferred.divisor = divisor.identifier().map(|name| name.name.name.as_str()).filter(|_| is_first);
    }
    term
}
