//! Errors about unknown names, with the likely cause: a misspelling, a missing header or a missing `struct`.

use mycc_lexer::c::vocabulary::{closest, header_declaring};
use mycc_parser::c::ast::Identifier;
use mycc_source::{Diagnostic, Name, Span};

use super::{Binding, Checker};
use crate::c::types::{Type, TypeKind};

const TYPE_KEYWORDS: &[&str] =
    &["int", "char", "long", "short", "float", "double", "void", "unsigned", "signed", "return", "goto"];
const STATEMENT_KEYWORDS: &[&str] = &["break", "continue", "return"];
const UNSUPPORTED_TYPES: &[&str] = &[
    "_Float16",
    "__fp16",
    "__bf16",
    "_Float128",
    "__float128",
    "_Decimal32",
    "_Decimal64",
    "_Decimal128",
    "_BitInt",
    "_Imaginary",
];

impl Checker {
    /// Adds the header that declares `name`, or else a similar name for which `wanted` holds.
    pub(super) fn advise(
        &self,
        diagnostic: Diagnostic,
        name: Name,
        keywords: &[&str],
        wanted: fn(Binding) -> bool,
    ) -> Diagnostic {
        if let Some(header) = header_declaring(name.as_str()) {
            return diagnostic.note(format!("`{name}` is declared in <{header}>: add `#include <{header}>`"));
        }
        if self.diagnostics.len() > super::MAX_ERRORS {
            return diagnostic;
        }
        let declared =
            self.names.all().iter().rev().filter(|declared| wanted(declared.meaning)).map(|declared| declared.name);
        let names = declared.chain(self.macro_names.iter().copied()).map(Name::as_str);
        let names =
            names.filter(|known| *known != name.as_str() && known.starts_with('_') == name.as_str().starts_with('_'));
        match closest(name.as_str(), keywords.iter().copied().chain(names.map(|name| name as &str))) {
            Some(similar) => diagnostic.label(format!("did you mean `{similar}`?")),
            None => diagnostic,
        }
    }

    pub(super) fn report_undeclared(&mut self, name: Name, span: Span) {
        if self.excused.insert(name) {
            let diagnostic = Diagnostic::error(span, format!("`{name}` is not declared"));
            self.report(
                self.advise(diagnostic, name, STATEMENT_KEYWORDS, |binding| !matches!(binding, Binding::Typedef(_))),
            );
        }
    }

    /// The type that an undeclared type name is taken for.
    pub(super) fn unknown_type(&mut self, name: Name, span: Span) -> Type {
        match name.as_str() {
            "_Float32" => return Type::FLOAT,
            "_Float64" | "_Float32x" => return Type::DOUBLE,
            "_Float64x" => return Type::LONG_DOUBLE,
            _ => {}
        }
        let tagged = self.tags.find(name).map(|declared| declared.meaning);
        if self.excused.insert(name) {
            let diagnostic = Diagnostic::error(span, format!("`{name}` is not the name of a type"));
            self.report(match tagged {
                Some(ty) => diagnostic.label(format!("did you mean `{}`?", self.types.spell(ty))),
                None if UNSUPPORTED_TYPES.contains(&name.as_str()) => {
                    Diagnostic::error(span, format!("`{name}` is not supported"))
                }
                None => self.advise(diagnostic, name, TYPE_KEYWORDS, |binding| matches!(binding, Binding::Typedef(_))),
            });
        }
        tagged.unwrap_or(Type::ERROR)
    }

    pub(super) fn report_missing_member(&mut self, ty: Type, Identifier { name, span }: Identifier) {
        let error = |message| Diagnostic::error(span, message);
        let quoted = self.quote(ty.unqualified());
        let diagnostic = match self.types.kind(ty) {
            TypeKind::Record(_) if self.excused.contains(&name) => return,
            TypeKind::Record(id) if self.types.records[id].complete => {
                let mut members: Vec<_> = self.types.records[id].by_name.keys().map(|member| member.as_str()).collect();
                members.sort_unstable();
                let missing = error(format!("{quoted} has no member `{name}`"));
                match closest(name.as_str(), members.into_iter()) {
                    Some(similar) => missing.label(format!("did you mean `{similar}`?")),
                    None => missing,
                }
            }
            TypeKind::Record(_) => {
                self.explain_undefined_record(error(format!("the members of {quoted} are not known here")), ty)
            }
            TypeKind::Pointer(target) if self.types.is_record(target) => {
                error(format!("{quoted} is a pointer, so it has no member `{name}`")).label("use `->` instead of `.`")
            }
            _ => error(format!("{quoted} is not a structure or union, so it has no member `{name}`")),
        };
        self.report(diagnostic);
    }

    pub(super) fn explain_undefined_record(&self, diagnostic: Diagnostic, ty: Type) -> Diagnostic {
        let Some((record, tag)) = self.types.as_record(ty).and_then(|record| Some((record, record.tag?))) else {
            return diagnostic;
        };
        let header = match tag.as_str() {
            "tm" | "timespec" => "time.h",
            "timeval" => "sys/time.h",
            "stat" => "sys/stat.h",
            "sigaction" => "signal.h",
            _ => "",
        };
        let defined =
            self.tags.all().iter().filter(|declared| declared.name != tag && self.types.is_complete(declared.meaning));
        match closest(tag.as_str(), defined.map(|declared| declared.name.as_str())) {
            _ if !header.is_empty() => {
                diagnostic.note(format!("it is defined in <{header}>: add `#include <{header}>`"))
            }
            Some(similar) => diagnostic.note(format!("did you mean `{} {similar}`?", record.keyword())),
            None => diagnostic.related(record.span, "declared here, without its members"),
        }
    }
}
