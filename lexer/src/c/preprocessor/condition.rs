//! Conditional inclusion (C17 6.10.1): the nesting of groups, and the arithmetic of `#if`.

use mycc_source::{Diagnostic, Span};

use super::Run;
use super::include::Guard;
use crate::c::literal::{self, Encoding, Number};
use crate::c::token::{Kind, Token};
use crate::c::{Options, Standard};

const MAX_EXPRESSION_DEPTH: u32 = 1000;

pub(super) struct Conditional {
    pub span: Span,
    /// One of its groups has been chosen.
    taken: bool,
    has_else: bool,
}

impl Run<'_> {
    pub(super) fn open_conditional(&mut self, directive: Token, span: Span, first_in_file: bool) {
        let taken = self.test(directive.spelling(), first_in_file);
        self.conditionals.push(Conditional { span, taken, has_else: false });
        if !taken {
            self.skip_groups();
        }
    }

    /// Meets the end of a group that was being read.
    pub(super) fn continue_conditional(&mut self, directive: Token, span: Span) {
        if self.conditionals.len() == self.file.outer_conditionals {
            self.error(span, format!("`#{}` has no `#if` before it", directive.text));
        } else if !self.next_group(directive) {
            self.skip_groups();
        }
    }

    /// Carries out `#elif`, `#else` or `#endif`. True if the text after it is to be read.
    fn next_group(&mut self, directive: Token) -> bool {
        let Some(mut conditional) = self.conditionals.pop() else { return true };
        let name = directive.spelling();
        if name == "endif" {
            return true;
        }
        if self.conditionals.len() == self.file.outer_conditionals {
            self.file.guard = Guard::Absent;
        }
        if conditional.has_else {
            let diagnostic = Diagnostic::error(directive.span, format!("`#{name}` comes after `#else`"));
            self.report(diagnostic.related(conditional.span, "in this conditional"));
        }
        conditional.has_else |= name == "else";
        let chosen = !conditional.taken && (name == "else" || self.test(name, false));
        conditional.taken |= chosen;
        self.conditionals.push(conditional);
        chosen
    }

    fn skip_groups(&mut self) {
        let mut depth = 0_u32;
        loop {
            let Some(directive) = self.file.scanner.skip_to_directive() else {
                if self.next_range() {
                    continue;
                }
                return;
            };
            match directive.spelling() {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth > 0 => depth -= 1,
                "elif" | "elifdef" | "elifndef" | "else" | "endif" if depth == 0 && self.next_group(directive) => {
                    return;
                }
                _ => {}
            }
        }
    }

    fn test(&mut self, directive: &str, first_in_file: bool) -> bool {
        if !directive.ends_with("def") {
            return self.evaluate_line();
        }
        let Some(name) = self.macro_name(directive) else { return false };
        let negated = directive.ends_with("ndef");
        if negated && first_in_file {
            self.file.guard = Guard::Macro(name.text);
        }
        self.unit.macros.is_defined(name.text) != negated
    }

    fn evaluate_line(&mut self) -> bool {
        let line = self.rest_of_line();
        self.evaluate(&line).is_some_and(|value| value != 0)
    }

    pub(super) fn evaluate(&mut self, line: &[Token]) -> Option<u64> {
        self.push_input(line, self.file.scanner.here());
        let mut tokens = Vec::with_capacity(line.len() + 1);
        while tokens.last().is_none_or(|last: &Token| last.kind != Kind::End) {
            let token = self.next_expanded();
            tokens.push(if token.is_identifier("defined") { self.defined(token) } else { token });
        }
        let mut evaluator = Evaluator { tokens: &tokens, options: &self.unit.options, depth: 0 };
        let result = evaluator.expression(0, true).and_then(|value| match evaluator.tokens[0] {
            Token { kind: Kind::End, .. } => Ok(value.bits),
            extra => Err((extra.span, format!("expected an operator before `{}`", extra.spelling()))),
        });
        result.map_err(|(span, message)| self.error(span, message)).ok()
    }

    fn defined(&mut self, operator: Token) -> Token {
        let mut name = self.next_unexpanded();
        let parenthesized = name.kind == Kind::LeftParen;
        if parenthesized {
            name = self.next_unexpanded();
        }
        let last = if parenthesized && name.kind == Kind::Identifier { self.next_unexpanded() } else { name };
        if name.kind != Kind::Identifier || (parenthesized && last.kind != Kind::RightParen) {
            self.abandon(Diagnostic::error(operator.span, "expected `defined NAME` or `defined(NAME)`"));
        }
        self.made_token(Kind::Number, if self.unit.macros.is_defined(name.text) { "1" } else { "0" }, operator.span)
    }
}

/// An `intmax_t` or a `uintmax_t`.
#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    unsigned: bool,
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self { bits: truth.into(), unsigned: false }
    }
}

type Evaluated = Result<Value, (Span, String)>;

struct Evaluator<'a> {
    /// Ends with a [`Kind::End`], which is never passed.
    tokens: &'a [Token],
    options: &'a Options,
    depth: u32,
}

const UNARY_PRECEDENCE: u8 = 13;

fn precedence(operator: Kind) -> Option<u8> {
    Some(match operator {
        Kind::Comma => 1,
        Kind::Question => 2,
        Kind::BarBar => 3,
        Kind::AndAnd => 4,
        Kind::Bar => 5,
        Kind::Caret => 6,
        Kind::Ampersand => 7,
        Kind::EqualEqual | Kind::BangEqual => 8,
        Kind::Less | Kind::Greater | Kind::LessEqual | Kind::GreaterEqual => 9,
        Kind::ShiftLeft | Kind::ShiftRight => 10,
        Kind::Plus | Kind::Minus => 11,
        Kind::Star | Kind::Slash | Kind::Percent => 12,
        _ => return None,
    })
}

impl Evaluator<'_> {
    fn advance(&mut self) -> Token {
        let token = self.tokens[0];
        self.tokens = &self.tokens[usize::from(token.kind != Kind::End)..];
        token
    }

    fn expect(&mut self, kind: Kind) -> Result<(), (Span, String)> {
        let token = self.advance();
        if token.kind == kind {
            Ok(())
        } else {
            Err((token.span, format!("expected `{}`", kind.punctuator().unwrap_or_default())))
        }
    }

    /// Reads operators that bind at least as tightly as `weakest`. Only a `live` operand can divide by zero.
    fn expression(&mut self, weakest: u8, live: bool) -> Evaluated {
        self.depth += 1;
        if self.depth > MAX_EXPRESSION_DEPTH {
            return Err((self.tokens[0].span, format!("a condition may nest at most {MAX_EXPRESSION_DEPTH} deep")));
        }
        let mut left = self.operand(live)?;
        while let Some(level) = precedence(self.tokens[0].kind).filter(|&level| level >= weakest) {
            let operator = self.advance();
            let truth = left.bits != 0;
            left = match operator.kind {
                Kind::AndAnd => (self.expression(level + 1, live && truth)?.bits != 0 && truth).into(),
                Kind::BarBar => (self.expression(level + 1, live && !truth)?.bits != 0 || truth).into(),
                Kind::Question => {
                    let then = self.expression(0, live && truth)?;
                    self.expect(Kind::Colon)?;
                    let otherwise = self.expression(level, live && !truth)?;
                    Value { unsigned: then.unsigned || otherwise.unsigned, ..if truth { then } else { otherwise } }
                }
                kind => match apply(kind, left, self.expression(level + 1, live)?) {
                    None if live => return Err((operator.span, "division by zero in a condition".to_owned())),
                    value => value.unwrap_or(left),
                },
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self, live: bool) -> Evaluated {
        let token = self.advance();
        let fail = |message: String| (token.span, message);
        match token.kind {
            Kind::Plus | Kind::Minus | Kind::Tilde | Kind::Bang => {
                let value = self.expression(UNARY_PRECEDENCE, live)?;
                Ok(match token.kind {
                    Kind::Minus => Value { bits: value.bits.wrapping_neg(), ..value },
                    Kind::Tilde => Value { bits: !value.bits, ..value },
                    Kind::Bang => (value.bits == 0).into(),
                    _ => value,
                })
            }
            Kind::LeftParen => {
                let value = self.expression(0, live)?;
                self.expect(Kind::RightParen).map(|()| value)
            }
            Kind::Number => match literal::number(token.spelling()).map_err(fail)? {
                Number::Integer(integer) if !integer.imaginary => {
                    Ok(Value { bits: integer.value, unsigned: integer.unsigned || integer.value > i64::MAX as u64 })
                }
                _ => Err(fail("a condition can use only integers".to_owned())),
            },
            Kind::Character => {
                let (value, encoding) =
                    literal::character(token.spelling(), self.options.unsigned_char).map_err(fail)?;
                Ok(Value { bits: value as u64, unsigned: !matches!(encoding, Encoding::Plain | Encoding::Wide) })
            }
            Kind::Identifier if self.tokens[0].kind == Kind::LeftParen => {
                Err(fail(format!("`{}` is not a macro, so a condition cannot call it", token.text)))
            }
            Kind::Identifier => Ok((self.options.standard == Standard::C23 && token.is_identifier("true")).into()),
            Kind::End => Err(fail("expected a value at the end of the condition".to_owned())),
            _ => Err(fail(format!("expected a value before `{}`", token.spelling()))),
        }
    }
}

/// `None` for a division by zero.
fn apply(operator: Kind, left: Value, right: Value) -> Option<Value> {
    let is_shift = matches!(operator, Kind::ShiftLeft | Kind::ShiftRight);
    let unsigned = left.unsigned || (right.unsigned && !is_shift);
    let widen = |value: Value| if unsigned { i128::from(value.bits) } else { i128::from(value.bits as i64) };
    let (a, b) = (widen(left), widen(right));
    let result = match operator {
        Kind::Comma => return Some(right),
        Kind::EqualEqual => return Some((a == b).into()),
        Kind::BangEqual => return Some((a != b).into()),
        Kind::Less => return Some((a < b).into()),
        Kind::Greater => return Some((a > b).into()),
        Kind::LessEqual => return Some((a <= b).into()),
        Kind::GreaterEqual => return Some((a >= b).into()),
        Kind::Bar => a | b,
        Kind::Caret => a ^ b,
        Kind::Ampersand => a & b,
        Kind::ShiftLeft => a << right.bits.min(64),
        Kind::ShiftRight => a >> right.bits.min(64),
        Kind::Plus => a + b,
        Kind::Minus => a - b,
        Kind::Star => a.wrapping_mul(b),
        Kind::Slash => a.checked_div(b)?,
        _ => a.checked_rem(b)?,
    };
    Some(Value { bits: result as u64, unsigned })
}
