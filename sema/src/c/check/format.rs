//! Warnings about arguments that do not match a `printf` or `scanf` format (C17 7.21.6).

use mycc_source::{Diagnostic, Span};

use super::Checker;
use crate::c::globals::Format;
use crate::c::tree::ExprId;
use crate::c::types::{Integer, Type, TypeKind};

/// An argument that a format consumes: the conversion as written, and the type it wants.
struct Wanted {
    conversion: String,
    ty: Type,
    through_pointer: bool,
}

impl Checker {
    pub(super) fn check_format(&mut self, format: Format, arguments: &[ExprId], span: Span) {
        let Some(text) = arguments.get(format.string).and_then(|&string| self.string_bytes(string)) else { return };
        let string_span = self.span(arguments[format.string]);
        let wanted = match conversions(text, format.scans) {
            Ok(Some(wanted)) => wanted,
            Ok(None) => return,
            Err(conversion) => return self.warning(string_span, format!("`{conversion}` is not a conversion")),
        };
        let given = arguments.get(format.first_argument..).unwrap_or_default();
        for (wanted, &argument) in wanted.iter().zip(given) {
            self.check_argument(wanted, argument, format.scans);
        }
        if let Some(unmatched) = wanted.get(given.len()) {
            self.warning(span, format!("no argument is given for `{}`", unmatched.conversion));
        } else if let Some(&extra) = given.get(wanted.len()) {
            self.warning(self.span(extra), "the format has no conversion for this argument");
        }
    }

    fn check_argument(&mut self, wanted: &Wanted, argument: ExprId, scans: bool) {
        let types = &self.types;
        let given = self.ty(argument);
        // Signedness, and `long` against `long long`, make no difference on this ABI.
        let agrees = |ty: Type| match types.kind(wanted.ty) {
            TypeKind::Void => true,
            TypeKind::Integer(integer) => {
                types.is_void(ty) || types.integer(ty).is_some_and(|given| given.size() == integer.size())
            }
            kind => types.is_void(ty) || types.kind(ty) == kind,
        };
        if types.is_error(given)
            || if wanted.through_pointer { types.pointee(given).is_some_and(agrees) } else { agrees(given) }
        {
            return;
        }
        let spelt = types.spell(wanted.ty) + if wanted.through_pointer { " *" } else { "" };
        let message = format!("`{}` needs `{spelt}`, but this is {}", wanted.conversion, types.quote(given));
        let diagnostic = Diagnostic::warning(self.span(argument), message);
        let target = types.pointee(given);
        let right = match (scans, types.kind(target.filter(|_| scans).unwrap_or(given))) {
            (true, _) if target.is_none() => return self.report(diagnostic.label("`&` would take its address")),
            (_, TypeKind::Integer(Integer::Int)) => "%d",
            (_, TypeKind::Integer(Integer::UInt)) => "%u",
            (_, TypeKind::Integer(Integer::Long)) => "%ld",
            (_, TypeKind::Integer(Integer::ULong)) => "%lu",
            (_, TypeKind::Integer(Integer::LongLong)) => "%lld",
            (_, TypeKind::Integer(Integer::ULongLong)) => "%llu",
            (_, TypeKind::Floating(precision)) => ["%f", if scans { "%lf" } else { "%f" }, "%Lf"][precision as usize],
            (false, TypeKind::Pointer(target)) if types.integer(target) == Some(Integer::Char) => "%s",
            (false, TypeKind::Pointer(_)) => "%p",
            _ => return self.report(diagnostic),
        };
        self.report(diagnostic.label(format!("`{right}` matches it")));
    }
}

/// What a format consumes. `None` if it numbers its arguments; an error is the text that is no conversion.
fn conversions(mut text: &[u8], scans: bool) -> Result<Option<Vec<Wanted>>, String> {
    let mut wanted = Vec::new();
    text = text.split(|&byte| byte == 0).next().unwrap_or_default();
    while let Some(percent) = text.iter().position(|&byte| byte == b'%') {
        text = &text[percent..];
        let run = |from: usize, set: &[u8]| from + text[from..].iter().take_while(|byte| set.contains(byte)).count();
        let flags_end = run(1, if scans { b"*'0123456789$m" } else { b"-+ #'I0123456789.*$" });
        let length_end = run(flags_end, b"hlLqjzZt");
        let (flags, length) = (&text[1..flags_end], &text[flags_end..length_end]);
        let mut end = (length_end + 1).min(text.len());
        let conversion = String::from_utf8_lossy(&text[..end]).escape_debug().to_string();
        if flags.contains(&b'$') || (scans && flags.contains(&b'm')) {
            return Ok(None);
        }
        let integer = |through_pointer| match length {
            b"hh" if through_pointer => Integer::SChar,
            b"h" if through_pointer => Integer::Short,
            b"" | b"h" | b"hh" => Integer::Int,
            b"ll" | b"L" | b"q" => Integer::LongLong,
            _ => Integer::Long,
        };
        let text_unit = if length == b"l" { Type::INT } else { Type::CHAR };
        let argument = match text.get(length_end) {
            Some(b'%' | b'm') => None,
            Some(b'd' | b'i') => Some((integer(scans).ty(), scans)),
            Some(b'u' | b'o' | b'x' | b'X' | b'b' | b'B') => Some((integer(scans).with_sign(false).ty(), scans)),
            Some(b'n') => Some((integer(true).ty(), true)),
            Some(b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A') => Some(match length {
                b"L" | b"ll" => (Type::LONG_DOUBLE, scans),
                b"" if scans => (Type::FLOAT, true),
                _ => (Type::DOUBLE, scans),
            }),
            Some(b'c' | b'C') if !scans => Some((Type::INT, false)),
            Some(b's' | b'c') => Some((text_unit, true)),
            Some(b'S' | b'p') => Some((Type::VOID, true)),
            Some(b'[') if scans => {
                let first = (end + 1 + usize::from(text.get(end) == Some(&b'^'))).min(text.len());
                end = first + text[first..].iter().position(|&byte| byte == b']').ok_or(conversion.clone())?;
                Some((text_unit, true))
            }
            _ => return Err(conversion),
        };
        let stars = flags.iter().filter(|&&flag| flag == b'*').count();
        let widths = std::iter::repeat_n((Type::INT, false), if scans { 0 } else { stars });
        let consumed = widths.chain(argument.filter(|_| !scans || stars == 0));
        wanted.extend(consumed.map(|(ty, through_pointer)| Wanted {
            conversion: conversion.clone(),
            ty,
            through_pointer,
        }));
        text = &text[end..];
    }
    Ok(Some(wanted))
}
