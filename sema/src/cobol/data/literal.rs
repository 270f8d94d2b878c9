//! Literals, figurative constants and the names that stand for them.

use mycc_parser::cobol::ast::{Bytes, Expr, ExprKind, Figurative, Operator};
use mycc_runtime::number::{MAX_DIGITS, POWERS};
use mycc_source::{Name, Span};

use super::{Checked, Declarations, Named, error};

#[derive(Clone, Debug)]
pub(in crate::cobol) enum Literal {
    Number {
        value: i128,
        scale: i32,
        written: Name,
    },
    Text(Bytes),
    /// A figurative constant: its characters repeat to fill whatever it meets. ZERO and NULL are numbers as well.
    Repeated {
        pattern: Bytes,
        zero: bool,
    },
}

impl Literal {
    pub fn integer(value: i128) -> Self {
        Self::Number { value, scale: 0, written: Name::new(&value.to_string()) }
    }

    /// Its value and scale.
    pub fn number(&self) -> Option<(i128, i32)> {
        match *self {
            Self::Number { value, scale, .. } => Some((value, scale)),
            Self::Repeated { zero: true, .. } => Some((0, 0)),
            _ => None,
        }
    }

    /// Its characters; those of a number are its digits.
    pub fn characters(&self) -> Bytes {
        match self {
            Self::Number { written, .. } => written.as_str().bytes().filter(u8::is_ascii_digit).collect(),
            Self::Text(bytes) | Self::Repeated { pattern: bytes, .. } => bytes.clone(),
        }
    }

    /// What an alphanumeric MOVE to an item of `size` characters gives.
    pub fn padded(&self, size: usize) -> Vec<u8> {
        let characters = self.characters();
        if let Self::Repeated { .. } = self {
            return characters.iter().copied().cycle().take(size).collect();
        }
        characters.iter().copied().chain(std::iter::repeat(b' ')).take(size).collect()
    }
}

fn number(written: Name, span: Span) -> Checked<Literal> {
    let (digits, exponent) = written.as_str().split_once('E').unwrap_or((written.as_str(), "0"));
    let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    match digits.replace('.', "").parse::<i128>() {
        Ok(value) if value.abs() < POWERS[MAX_DIGITS as usize] && decimals <= 2 * MAX_DIGITS as usize => {
            Ok(Literal::Number { value, scale: decimals as i32 - exponent.parse().unwrap_or(0), written })
        }
        _ => error(span, "a number can have at most 38 digits"),
    }
}

impl Declarations<'_> {
    /// `None` if the operand is not a literal or the name of one.
    pub fn literal(&self, program: usize, expr: &Expr) -> Checked<Option<Literal>> {
        Ok(match &expr.kind {
            ExprKind::Number(written) => Some(number(*written, expr.span)?),
            ExprKind::Text(bytes) => Some(Literal::Text(bytes.clone())),
            ExprKind::Figurative(figurative) => {
                let collation = self.scopes[program].environment.collation.iter().zip(0..=u8::MAX);
                let byte = match figurative {
                    Figurative::Zero => b'0',
                    Figurative::Space => b' ',
                    Figurative::Quote if self.options.quote_is_apostrophe => b'\'',
                    Figurative::Quote => b'"',
                    Figurative::Null => 0,
                    Figurative::HighValue => collation.max().map_or(0xff, |(_, byte)| byte),
                    Figurative::LowValue => collation.min().map_or(0, |(_, byte)| byte),
                };
                Some(Literal::Repeated {
                    pattern: [byte].into(),
                    zero: matches!(figurative, Figurative::Zero | Figurative::Null),
                })
            }
            ExprKind::All(inner) => self.literal(program, inner)?.map(|literal| match literal {
                Literal::Repeated { .. } => literal,
                _ => Literal::Repeated { pattern: literal.characters(), zero: false },
            }),
            ExprKind::Identifier(name) if name.subscripts.is_empty() && name.slice.is_none() => {
                if let Some(Named::Constant(literal)) = self.find(program, name.name.name) {
                    Some(literal.clone())
                } else {
                    None
                }
            }
            _ => None,
        })
    }

    /// A literal, or integer arithmetic on literals and lengths.
    pub fn constant(&self, program: usize, expr: &Expr) -> Checked<Literal> {
        let value = match &expr.kind {
            ExprKind::LengthOf(name) => Some(self.items[self.item(program, name)?].size as i128),
            ExprKind::Negate(operand) => Some(-self.integer(program, operand)?),
            ExprKind::Chain(first, rest) => {
                let mut value = Some(self.integer(program, first)?);
                for (operator, operand) in rest {
                    let right = self.integer(program, operand)?;
                    value = value.and_then(|left| match operator {
                        Operator::Add => left.checked_add(right),
                        Operator::Subtract => left.checked_sub(right),
                        Operator::Multiply => left.checked_mul(right),
                        Operator::Divide => left.checked_div(right),
                        Operator::Power => left.checked_pow(right.try_into().ok()?),
                    });
                }
                value.filter(|value| value.unsigned_abs() < POWERS[MAX_DIGITS as usize] as u128)
            }
            _ => {
                return self
                    .literal(program, expr)?
                    .map_or_else(|| error(expr.span, "expected a literal or a constant"), Ok);
            }
        };
        value.map_or_else(
            || error(expr.span, "this constant has no value that can be held"),
            |value| Ok(Literal::integer(value)),
        )
    }

    pub fn integer(&self, program: usize, expr: &Expr) -> Checked<i128> {
        match self.constant(program, expr)?.number() {
            Some((value, 0)) => Ok(value),
            _ => error(expr.span, "expected an integer"),
        }
    }

    /// An integer that counts characters, lines or occurrences.
    pub fn count(&self, program: usize, expr: &Expr) -> Checked<usize> {
        let count = usize::try_from(self.integer(program, expr)?).ok().filter(|&count| count <= super::MAX_SIZE);
        count.map_or_else(|| error(expr.span, format!("this must be from 0 to {}", super::MAX_SIZE)), Ok)
    }
}
