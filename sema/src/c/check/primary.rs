//! Names and literals (C17 6.4.4, 6.4.5, 6.5.1).

use mycc_lexer::c::Standard;
use mycc_lexer::c::literal::{self, Encoding, Number};
use mycc_source::{Diagnostic, Name, Span};

use super::{Binding, Checker};
use crate::c::constant;
use crate::c::tree::{ExprId, ExprKind};
use crate::c::types::{CONST, Integer, Length, Type};

fn unit_type(encoding: Encoding) -> Type {
    match encoding {
        Encoding::Plain | Encoding::Utf8 => Type::CHAR,
        Encoding::Utf16 => Type::USHORT,
        Encoding::Utf32 => Type::UINT,
        Encoding::Wide => Type::INT,
    }
}

impl Checker {
    #[inline]
    pub(super) fn name(&mut self, name: Name, span: Span) -> ExprId {
        match self.names.find(name).map(|declared| declared.meaning) {
            Some(Binding::Local(id)) => self.local(id, span),
            Some(Binding::Global(id)) => self.node(ExprKind::Global(id), self.globals[id].ty, span),
            Some(Binding::Enumerator(bits, ty)) => self.integer(bits, ty, span),
            Some(Binding::Typedef(_)) => self.invalid(span, format!("`{name}` is a type, not a value")),
            None => self.predefined_name(name, span),
        }
    }

    #[cold]
    fn predefined_name(&mut self, name: Name, span: Span) -> ExprId {
        // A program that uses C23's constants without declaring them can only mean those.
        let c23 = self.options.standard == Standard::C23 || !self.options.strict;
        match name.as_str() {
            "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__" => {
                let function = self.function.name.map_or("", Name::as_str);
                let element = self.types.qualified(Type::CHAR, CONST);
                self.string_of(function.as_bytes().to_vec(), element, span)
            }
            "true" | "false" if c23 => self.integer(name.as_str() == "true", Type::BOOL, span),
            "nullptr" if c23 => {
                let pointer = self.types.pointer_to(Type::VOID);
                self.integer(0, pointer, span)
            }
            _ => {
                self.report_undeclared(name, span);
                self.erroneous(span)
            }
        }
    }

    pub(super) fn number(&mut self, spelling: Name, span: Span) -> ExprId {
        let (value, imaginary) = match literal::number(spelling.as_str()) {
            Err(message) => return self.invalid(span, message),
            Ok(Number::Integer(integer)) => {
                (self.integer(integer.value, integer_type(integer), span), integer.imaginary)
            }
            Ok(Number::Floating { digits, precision, imaginary }) => {
                let bits = constant::parse_floating(&digits, precision);
                (self.node(ExprKind::Constant(bits), Type::floating(precision), span), imaginary)
            }
        };
        if !imaginary {
            return value;
        }
        let zero = self.number_as(0, self.ty(value), span);
        self.compose_complex(zero, value, span)
    }

    pub(super) fn character(&mut self, spelling: Name, span: Span) -> ExprId {
        let body = literal::unquote(spelling.as_str()).1;
        self.check_escapes(body, span);
        match literal::character(spelling.as_str(), self.options.unsigned_char) {
            Err(message) => self.invalid(span, message),
            Ok((value, Encoding::Plain)) => {
                if body.len() > 4 && literal::narrow_bytes(body).is_ok_and(|bytes| bytes.len() > 4) {
                    let diagnostic = Diagnostic::warning(span, "this character constant is too long for an `int`");
                    self.report(diagnostic.label("a string goes in double quotes"));
                }
                self.integer(value, Type::INT, span)
            }
            Ok((value, Encoding::Utf8)) => self.integer(value, Type::UCHAR, span),
            Ok((value, encoding)) => self.integer(value, unit_type(encoding), span),
        }
    }

    pub(super) fn string(&mut self, pieces: &[Name], span: Span) -> ExprId {
        let pieces = pieces.iter().map(|piece| literal::unquote(piece.as_str()));
        let mut prefixes = pieces.clone().map(|(encoding, _)| encoding).filter(|&encoding| encoding != Encoding::Plain);
        let encoding = prefixes.next().unwrap_or(Encoding::Plain);
        if prefixes.any(|other| other != encoding) {
            return self.invalid(span, "strings with different prefixes cannot be joined");
        }
        let mut bytes = Vec::with_capacity(pieces.clone().map(|(_, body)| body.len()).sum::<usize>() + 1);
        for (_, body) in pieces {
            self.check_escapes(body, span);
            if let Err(message) = literal::encode(body, encoding.width(), &mut bytes) {
                return self.invalid(span, message);
            }
        }
        self.string_of(bytes, unit_type(encoding), span)
    }

    fn string_of(&mut self, mut bytes: Vec<u8>, element: Type, span: Span) -> ExprId {
        let width = self.types.size(element);
        bytes.resize(bytes.len() + width as usize, 0);
        let ty = self.types.array_of(element, Length::Fixed(bytes.len() as u64 / width));
        self.node(ExprKind::String(bytes.into()), ty, span)
    }

    fn check_escapes(&mut self, body: &str, span: Span) {
        if let Some(escaped) = literal::unknown_escape(body) {
            let diagnostic = Diagnostic::warning(span, format!("`\\{escaped}` is not an escape sequence"));
            self.tolerated(diagnostic.note("`\\\\` stands for a backslash"));
        }
    }

    /// The bytes, less the terminator, of a narrow string literal or of a pointer to one.
    pub(super) fn string_bytes(&self, expr: ExprId) -> Option<&[u8]> {
        match self.kind(expr) {
            ExprKind::String(bytes) if self.types.size(self.types.element(self.ty(expr))?) == 1 => {
                bytes.strip_suffix(&[0])
            }
            &ExprKind::AddressOf(array) if matches!(self.kind(array), ExprKind::String(_)) => self.string_bytes(array),
            &ExprKind::Convert(pointer) if matches!(self.kind(pointer), ExprKind::AddressOf(_)) => {
                self.string_bytes(pointer)
            }
            _ => None,
        }
    }

    /// Checks an expression that has to be a string literal.
    pub(super) fn string_text(&mut self, expr: &mycc_parser::c::ast::Expr) -> Option<String> {
        let string = self.expr(expr);
        let text = self.string_bytes(string).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        if text.is_none() && !self.is_erroneous(string) {
            self.error(expr.span, "expected a plain string");
        }
        text
    }
}

/// C17 6.4.4.1p5. As in gcc, a decimal constant too big for `long long` is an `__int128`.
fn integer_type(literal: literal::Integer) -> Type {
    use Integer::*;
    let allowed = |integer: &&Integer| {
        let signed = **integer == integer.with_sign(true);
        let fits = u128::from(literal.value) >> (integer.size() * 8 - u64::from(signed)) == 0;
        fits && if signed { !literal.unsigned } else { literal.unsigned || !literal.decimal }
    };
    [Int, UInt, Long, ULong, LongLong, ULongLong][usize::from(literal.longs) * 2..]
        .iter()
        .find(allowed)
        .unwrap_or(&Int128)
        .ty()
}
