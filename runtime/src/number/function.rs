//! The numeric intrinsic functions. As in GnuCOBOL, an argument outside a function's domain gives zero.

use dashu_int::IBig;

use super::decimal::Decimal;
use super::{Rounding, series};
use crate::calendar;

crate::coded! {
    Function {
        Abs, Acos, Annuity, Asin, Atan, Cos, DateOfInteger, DayOfInteger, Exp, Factorial, FractionPart, Integer,
        IntegerOfDate, IntegerOfDay, IntegerPart, Log, Log10, Max, Mean, Median, Midrange, Min, Mod, OrdMax, OrdMin,
        PresentValue, Range, Rem, Sign, Sin, Sqrt, StandardDeviation, Sum, Tan, TestDate, TestDay, Variance,
        /// Takes the year in the century, the window, and the current year.
        YearToYyyy,
    }
}

/// The functions that turn one way of numbering days into another.
pub(super) fn calendar(function: Function) -> Option<fn(i64) -> Option<i64>> {
    Some(match function {
        Function::DateOfInteger => calendar::date_of_integer,
        Function::DayOfInteger => calendar::day_of_integer,
        Function::IntegerOfDate => calendar::integer_of_date,
        Function::IntegerOfDay => calendar::integer_of_day,
        _ => return None,
    })
}

pub(super) fn apply(function: Function, arguments: &[Decimal]) -> Option<Decimal> {
    use Function::*;
    let (first, one, count) = (arguments.first()?, Decimal::from(1), Decimal::from(arguments.len() as i64));
    let sum = || arguments.iter().fold(Decimal::from(0), |sum, next| sum.add(next));
    let least = || arguments.iter().enumerate().min_by(|a, b| a.1.compare(b.1));
    let greatest = || arguments.iter().enumerate().min_by(|a, b| b.1.compare(a.1));
    let halfway = |a: &Decimal, b: &Decimal| a.add(b).multiply(&Decimal::new(5, 1));
    let remainder = |rounding| {
        Some(first.subtract(&arguments.get(1)?.multiply(&first.divide(arguments.get(1)?)?.integer(rounding))))
    };
    Some(match function {
        Abs => first.abs(),
        Sign => (first.sign() as i64).into(),
        Integer => first.integer(Rounding::TowardLesser),
        IntegerPart => first.integer(Rounding::Truncation),
        FractionPart => first.subtract(&first.integer(Rounding::Truncation)),
        Mod => remainder(Rounding::TowardLesser)?,
        Rem => remainder(Rounding::Truncation)?,
        Factorial => {
            Decimal::new((1..=first.to_i64().filter(|n| (0..=33).contains(n))?).map(IBig::from).product::<IBig>(), 0)
        }
        Sum => sum(),
        Mean => sum().divide(&count)?,
        Max => greatest()?.1.clone(),
        Min => least()?.1.clone(),
        OrdMax => (greatest()?.0 as i64 + 1).into(),
        OrdMin => (least()?.0 as i64 + 1).into(),
        Range => greatest()?.1.subtract(least()?.1),
        Midrange => halfway(greatest()?.1, least()?.1),
        Median => {
            let mut sorted: Vec<&Decimal> = arguments.iter().collect();
            sorted.sort_by(|a, b| a.compare(b));
            halfway(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
        }
        Variance => {
            let squares = arguments.iter().fold(Decimal::from(0), |sum, next| sum.add(&next.multiply(next)));
            squares.multiply(&count).subtract(&sum().multiply(&sum())).divide(&count.multiply(&count))?
        }
        StandardDeviation => series::apply(Sqrt, &apply(Variance, arguments)?)?,
        Annuity if first.sign().is_lt() || arguments.get(1)?.sign().is_le() => return None,
        Annuity if first.sign().is_eq() => one.divide(&arguments[1])?,
        Annuity => first.divide(&one.subtract(&one.add(first).power(&arguments[1].negated())?))?,
        PresentValue => {
            let (growth, mut factor, mut value) = (one.add(first), one, Decimal::from(0));
            for amount in &arguments[1..] {
                factor = factor.multiply(&growth);
                value = value.add(&amount.divide(&factor)?);
            }
            value
        }
        DateOfInteger | DayOfInteger | IntegerOfDate | IntegerOfDay => calendar(function)?(first.to_i64()?)?.into(),
        TestDate => match first.to_i64().filter(|date| (16_010_000..=99_999_999).contains(date)) {
            None => 1,
            Some(date) if !(1..=12).contains(&(date / 100 % 100)) => 2,
            Some(date) => calendar::integer_of_date(date).map_or(3, |_| 0),
        }
        .into(),
        TestDay => {
            let date = first.to_i64().filter(|date| (1_601_000..=9_999_999).contains(date));
            date.map_or(1, |date| calendar::integer_of_day(date).map_or(2, |_| 0)).into()
        }
        YearToYyyy => {
            let latest =
                arguments.get(1)?.add(arguments.get(2)?).to_i64().filter(|year| (1700..=9999).contains(year))?;
            (latest - (latest - first.to_i64().filter(|year| (0..100).contains(year))?) % 100).into()
        }
        Acos | Asin | Atan | Cos | Exp | Log | Log10 | Sin | Sqrt | Tan => series::apply(function, first)?,
    })
}
