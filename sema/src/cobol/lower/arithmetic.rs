//! The arithmetic statements: storing results, with ROUNDED and SIZE ERROR.

use mycc_ir::{BlockId, Type};
use mycc_parser::cobol::ast::{Expr, Handlers, Operator, Target};
use mycc_runtime::number::{Encoding, Format, MAX_DIGITS, POWERS, Rounding};

use super::Lowering;
use super::number::{Number, capacity};
use super::place::Place;
use super::term::{Demand, Term, name_divisor};
use crate::cobol::data::{Checked, Class, error};

fn rounding(target: &Target) -> Checked<Rounding> {
    let Some(Some(mode)) = target.rounded else {
        return Ok(if target.rounded.is_some() { Rounding::NearestAwayFromZero } else { Rounding::Truncation });
    };
    const MODES: [&str; 7] = [
        "TRUNCATION",
        "NEAREST-AWAY-FROM-ZERO",
        "NEAREST-EVEN",
        "NEAREST-TOWARD-ZERO",
        "AWAY-FROM-ZERO",
        "TOWARD-GREATER",
        "TOWARD-LESSER",
    ];
    match MODES.iter().position(|&name| name == mode.name.as_str()) {
        Some(code) => Ok(Rounding::from_code(code as i64)),
        None => error(mode.span, format!("the rounding mode `{}` is not supported", mode.name)),
    }
}

impl Lowering<'_, '_> {
    /// Runs an arithmetic statement, and then its SIZE ERROR phrases.
    pub(super) fn guarded(
        &mut self,
        handlers: &Handlers,
        statement: impl FnOnce(&mut Self) -> Checked<()>,
    ) -> Checked<()> {
        if handlers.phrase.is_none() {
            return statement(self);
        }
        let (flag, no) = (self.temporary(4), self.truth(false));
        self.code.store(flag, 0, no);
        self.frame.size_error = Some(flag);
        let result = statement(self);
        self.frame.size_error = None;
        let failed = self.code.load(Type::I32, flag, 0);
        self.handle(failed, handlers);
        result
    }

    pub(super) fn compute(&mut self, value: &Expr, targets: &[Target]) -> Checked<()> {
        let term = self.term(value)?;
        targets.iter().try_for_each(|target| {
            let place = self.target(&target.operand)?;
            self.assign(term.clone(), &place, rounding(target)?)
        })
    }

    pub(super) fn update_all(&mut self, operator: Operator, value: &Expr, targets: &[Target]) -> Checked<()> {
        let term = self.term(value)?;
        targets.iter().try_for_each(|target| {
            let place = self.target(&target.operand)?;
            if operator != Operator::Divide {
                return self.update(&place, operator, term.clone(), rounding(target)?);
            }
            let old = self.term_in(&place, true)?;
            let quotient = name_divisor(self.apply(old, operator, term.clone()), value);
            self.assign(quotient, &place, rounding(target)?)
        })
    }

    pub(super) fn update(&mut self, place: &Place, operator: Operator, term: Term, rounding: Rounding) -> Checked<()> {
        let old = self.term_in(place, true)?;
        let new = self.apply(old, operator, term);
        match (self.format(place), &new, operator) {
            // As in GnuCOBOL, adding to an unsigned COMP-5 item is the machine's addition, which wraps below zero.
            (Some(format), &Term::Exact(number), Operator::Add | Operator::Subtract)
                if format.full_range
                    && format.encoding == Encoding::LittleEndian
                    && number.scale == 0
                    && format.scale == 0
                    && self.frame.size_error.is_none() =>
            {
                let number = self.cut(number, format);
                self.store(place, format, number);
                Ok(())
            }
            _ => self.assign(new, place, rounding),
        }
    }

    pub(super) fn add_count(&mut self, place: &Place, count: Number) -> Checked<()> {
        self.update(place, Operator::Add, Term::Exact(count), Rounding::Truncation)
    }

    pub(super) fn set_number(&mut self, place: &Place, number: Number) -> Checked<()> {
        self.assign(Term::Exact(number), place, Rounding::Truncation)
    }

    pub(super) fn update_corresponding(&mut self, operator: Operator, source: &Expr, target: &Target) -> Checked<()> {
        let (from, to) = (self.group(source)?, self.group(&target.operand)?);
        for (source, member) in self.corresponding(from.item, to.item) {
            if self.data.items[source].format().and(self.data.items[member].format()).is_some() {
                let term = self.term_in(&from.member(source), true)?;
                self.update(&to.member(member), operator, term, rounding(target)?)?;
            }
        }
        Ok(())
    }

    /// The remainder comes from the quotient as cut to its item's decimals, even if that is then ROUNDED.
    pub(super) fn divide_with_remainder(
        &mut self,
        operands: [&Expr; 2],
        quotient: &Target,
        remainder: &Expr,
    ) -> Checked<()> {
        let (dividend, divisor, place) =
            (self.term(operands[0])?, self.term(operands[1])?, self.target(&quotient.operand)?);
        let whole = name_divisor(self.apply(dividend.clone(), Operator::Divide, divisor.clone()), operands[1]);
        let (skip, scale, rounding) =
            (self.code.new_block(), self.receiving_format(&place)?.scale.into(), rounding(quotient)?);
        let (cut, _) = self.settle(whole.clone(), Demand { scale, skip: Some(skip), ..Demand::integer() });
        self.assign_or_skip(
            if rounding == Rounding::Truncation { Term::Exact(cut) } else { whole },
            &place,
            rounding,
            skip,
        )?;
        let used = self.apply(Term::Exact(cut), Operator::Multiply, divisor.clone());
        let mut rest = self.apply(dividend.clone(), Operator::Subtract, used);
        if let (Term::Exact(rest), Term::Exact(dividend), Term::Exact(divisor)) = (&mut rest, dividend, divisor)
            && rest.scale == scale + divisor.scale
        {
            let most = (divisor.reach() - 1).max(0);
            *rest = self.bounded(rest.value, (if dividend.min < 0 { -most } else { 0 }, most), rest.scale);
        }
        let place = self.target(remainder)?;
        self.assign_or_skip(rest, &place, Rounding::Truncation, skip)?;
        self.code.continue_in(skip);
        Ok(())
    }

    fn receiving_format(&self, place: &Place) -> Checked<Format> {
        match *self.class(place) {
            Class::Numeric(format) | Class::NumericEdited(_, format) => Ok(format),
            _ => Err(self.not_numeric(place)),
        }
    }

    /// Stores a result. In a statement with a SIZE ERROR phrase, one that does not fit leaves the item as it is.
    pub(super) fn assign(&mut self, term: Term, place: &Place, rounding: Rounding) -> Checked<()> {
        let skip = self.code.new_block();
        self.assign_or_skip(term, place, rounding, skip)?;
        self.code.continue_in(skip);
        Ok(())
    }

    fn assign_or_skip(&mut self, term: Term, place: &Place, rounding: Rounding, skip: BlockId) -> Checked<()> {
        let format = self.receiving_format(place)?;
        if format.encoding == Encoding::Float {
            let (value, address) = (self.float(term, format, skip), self.expose(place));
            if self.frame.size_error.is_some() {
                let overflowed = self.is_not_finite(value);
                self.when(overflowed, |this| this.no_value(false, None, Some(skip)));
            }
            self.code.store(address, 0, value);
            return Ok(());
        }
        let digits = if format.full_range { MAX_DIGITS as u8 } else { format.digits };
        let (mut number, overflowed) =
            self.settle(term, Demand { scale: format.scale.into(), rounding, digits, skip: Some(skip) });
        if !format.signed {
            number = self.magnitude(number);
        }
        if self.frame.size_error.is_some() {
            let (min, max) = capacity(format);
            for too_large in [overflowed, self.is_outside(number, (min, max))] {
                self.when(too_large, |this| this.no_value(false, None, Some(skip)));
            }
            number = self.bounded(number.value, (number.min.clamp(min, max), number.max.clamp(min, max)), number.scale);
        }
        let number = self.cut(number, format);
        self.put(place, format, number);
        Ok(())
    }

    /// Stores or edits a number that fits.
    pub(super) fn put(&mut self, place: &Place, format: Format, number: Number) {
        let Class::NumericEdited(picture, _) = self.class(place) else { return self.store(place, format, number) };
        let address = self.expose(place);
        self.edit(address, picture, number);
    }

    /// Drops the high digits, or the high bits, that the format has no room for.
    pub(super) fn cut(&mut self, number: Number, format: Format) -> Number {
        let (min, max) = capacity(format);
        if number.min >= min && number.max <= max {
            return number;
        }
        if format.full_range {
            let (mut value, unused) = (self.as_type(number, Type::I64), 64 - 8 * i64::from(format.size));
            if !format.signed && unused == 0 {
                value = self.code.resize(value, Type::I128, false);
            } else if unused > 0 {
                value = self.imm(mycc_ir::BinaryOp::Shl, value, unused);
                value = self.imm(
                    if format.signed { mycc_ir::BinaryOp::AShr } else { mycc_ir::BinaryOp::LShr },
                    value,
                    unused,
                );
            }
            return self.bounded(value, (min, max), number.scale);
        }
        let (power, outside) =
            (self.exactly(POWERS[usize::from(format.digits)], 0), self.is_outside(number, (min, max)));
        if self.known(outside).is_some() {
            return self.remainder(number, power);
        }
        let usual = self.bounded(number.value, (min.max(number.min.min(0)), max), number.scale);
        let value = self.unless(outside, usual.value, |this| {
            let rest = this.remainder(number, power);
            this.as_type(rest, this.code.ty(usual.value))
        });
        Number { value, ..usual }
    }
}
