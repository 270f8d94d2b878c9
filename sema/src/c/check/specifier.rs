//! Declaration specifiers (C17 6.7.1 to 6.7.5): the type, storage class and the rest that declarators share.

use mycc_ir::Visibility;
use mycc_lexer::c::{Kind, Standard};
use mycc_parser::c::ast::{self, SpecifierKind};
use mycc_source::{Diagnostic, Span};

use super::attribute::Attributes;
use super::{Binding, Checker};
use crate::c::types::{ATOMIC, CONST, Integer, Qualifiers, RESTRICT, Type, TypeKind, VOLATILE};

#[derive(Clone, Copy)]
pub(super) struct Specified {
    pub ty: Type,
    /// `typedef`, `extern`, `static`, `auto` or `register`.
    pub storage: Option<Kind>,
    pub thread_local: bool,
    pub constexpr: bool,
    pub inline: bool,
    /// The type is to be taken from the initialiser; `ty` holds only qualifiers.
    pub inferred: bool,
    /// No type was written.
    pub implicit_int: bool,
    /// What `_Alignas` asked for, or 0.
    pub alignas: u32,
    pub attributes: Attributes,
    pub span: Span,
}

/// The keywords that combine into an arithmetic type.
#[derive(Default)]
struct Words {
    base: Option<Kind>,
    sign: Option<Kind>,
    short: bool,
    longs: u8,
    complex: bool,
    /// A typedef's name, a tag or `typeof`.
    named: Option<Type>,
    clash: bool,
}

pub(super) fn qualifier(keyword: Kind) -> Qualifiers {
    match keyword {
        Kind::Const => CONST,
        Kind::Volatile => VOLATILE,
        Kind::Restrict => RESTRICT,
        Kind::Atomic => ATOMIC,
        _ => 0,
    }
}

impl Checker {
    /// `alone` says that no declarator follows, which makes `struct tag` declare a new type.
    pub(super) fn specifiers(&mut self, specifiers: &ast::Specifiers, alone: bool) -> Specified {
        let span = specifiers.span;
        let mut attributes = Attributes::default();
        attributes.properties.visibility =
            specifiers.hidden.map(|hidden| if hidden { Visibility::Hidden } else { Visibility::Default });
        let mut result = Specified {
            ty: Type::INT,
            storage: None,
            thread_local: false,
            constexpr: false,
            inline: false,
            inferred: false,
            implicit_int: false,
            alignas: 0,
            attributes: self.attributes(attributes, specifiers.attributes),
            span,
        };
        let (mut words, mut qualifiers, mut auto) = (Words::default(), 0, false);
        for item in specifiers.items {
            let named = match item.kind {
                SpecifierKind::Keyword(keyword) => {
                    match keyword {
                        Kind::Auto if !auto => auto = true,
                        Kind::Typedef | Kind::Extern | Kind::Static | Kind::Register | Kind::Auto => {
                            if result.storage.replace(keyword).is_some() || keyword == Kind::Auto {
                                self.error(item.span, "a declaration can have only one storage class");
                            }
                        }
                        Kind::ThreadLocal => result.thread_local = true,
                        Kind::Constexpr => (result.constexpr, qualifiers) = (true, qualifiers | CONST),
                        Kind::Inline => result.inline = true,
                        Kind::Noreturn => result.attributes.properties.never_returns = true,
                        Kind::AutoType => result.inferred = true,
                        Kind::Const | Kind::Volatile | Kind::Restrict | Kind::Atomic => {
                            qualifiers |= qualifier(keyword)
                        }
                        _ => words.add(keyword),
                    }
                    continue;
                }
                SpecifierKind::Alignas(operand) => {
                    let alignment = match *operand {
                        ast::Operand::Expr(expr) => self.alignment(expr).unwrap_or(0),
                        ast::Operand::Type(_) => self.alignment_of(*operand),
                    };
                    result.alignas = result.alignas.max(alignment);
                    continue;
                }
                SpecifierKind::TypedefName(name) => match self.names.find(name).map(|declared| declared.meaning) {
                    Some(Binding::Typedef(ty)) => ty,
                    _ => self.unknown_type(name, item.span),
                },
                _ => self
                    .deeper(item.span, |this| this.compound_specifier(item, alone && specifiers.items.len() == 1))
                    .unwrap_or(Type::ERROR),
            };
            words.clash |= words.named.replace(named).is_some();
        }
        let untyped = words.is_empty();
        if auto && untyped && self.options.standard > Standard::C89 && !self.old_fashioned {
            result.inferred = true;
        } else if auto && result.storage.replace(Kind::Auto).is_some() {
            self.error(span, "a declaration can have only one storage class");
        }
        result.implicit_int = untyped && !result.inferred;
        let ty = self.combine_words(&words).filter(|_| untyped || !result.inferred).unwrap_or_else(|| {
            let diagnostic = Diagnostic::error(span, "these words do not make one type");
            let defines_type =
                |item: &&ast::Specifier| matches!(item.kind, SpecifierKind::Record(_) | SpecifierKind::Enum(_));
            self.report(
                match specifiers.items.split_last().and_then(|(_, earlier)| earlier.iter().find(defines_type)) {
                    Some(definition) => Diagnostic::error(
                        Span::new(definition.span.end, definition.span.end),
                        "expected `;` after this type",
                    )
                    .label("add `;` here"),
                    None => diagnostic,
                },
            );
            Type::ERROR
        });
        let ty = self.attributed_type(ty, &mut result.attributes);
        result.ty = self.qualify(ty, qualifiers, span);
        result
    }

    fn compound_specifier(&mut self, specifier: &ast::Specifier, alone: bool) -> Type {
        match specifier.kind {
            SpecifierKind::Record(record) => self.record(record, alone, specifier.span),
            SpecifierKind::Enum(enumeration) => self.enumeration(enumeration, specifier.span),
            SpecifierKind::Atomic(name) => {
                let ty = self.type_name(name);
                self.qualify(ty, ATOMIC, specifier.span)
            }
            SpecifierKind::Typeof(&ast::Operand::Type(name)) => self.type_name(name),
            SpecifierKind::Typeof(&ast::Operand::Expr(expr)) => {
                let expr = self.expr(expr);
                if self.types.is_variably_modified(self.ty(expr)) {
                    let value = self.load(expr);
                    self.pending_lengths.push(value);
                }
                self.ty(expr)
            }
            SpecifierKind::TypeofUnqualified(operand) => self
                .compound_specifier(&ast::Specifier { kind: SpecifierKind::Typeof(operand), ..*specifier }, alone)
                .unqualified(),
            SpecifierKind::Keyword(_) | SpecifierKind::TypedefName(_) | SpecifierKind::Alignas(_) => Type::ERROR,
        }
    }

    /// C17 6.7.3p2 and p3.
    #[inline]
    pub(super) fn qualify(&mut self, ty: Type, qualifiers: Qualifiers, span: Span) -> Type {
        if qualifiers & RESTRICT != 0 && !self.types.is_pointer(self.types.innermost(ty)) && !self.types.is_error(ty) {
            self.error(span, "only a pointer can be `restrict`");
        }
        if qualifiers & ATOMIC != 0 && (self.types.is_array(ty) || self.types.is_function(ty)) {
            self.error(span, "an array or function cannot be `_Atomic`");
        }
        self.types.qualified(ty, qualifiers)
    }

    /// C17 6.7.2p2.
    fn combine_words(&mut self, words: &Words) -> Option<Type> {
        let plain = |ty| (words.sign.is_none()).then_some(ty);
        let integer = |integer: Integer| Some(integer.with_sign(words.sign != Some(Kind::Unsigned)).ty());
        let real = match (words.named, words.base, words.short, words.longs) {
            _ if words.clash => None,
            (Some(ty), None, false, 0) => plain(ty),
            (Some(_), ..) => None,
            (_, Some(Kind::Void), false, 0) => plain(Type::VOID),
            (_, Some(Kind::Bool), false, 0) => plain(Type::BOOL),
            (_, Some(Kind::Float), false, 0) => plain(Type::FLOAT),
            (_, Some(Kind::Double), false, 0) => plain(Type::DOUBLE),
            (_, Some(Kind::Double), false, 1) => plain(Type::LONG_DOUBLE),
            (_, Some(Kind::Char), false, 0) => plain(Type::CHAR).or(integer(Integer::SChar)),
            (_, Some(Kind::Int128), false, 0) => integer(Integer::Int128),
            (_, None, false, 0) if words.complex => plain(Type::DOUBLE).or(integer(Integer::Int)),
            (_, None | Some(Kind::Int), true, 0) => integer(Integer::Short),
            (_, None | Some(Kind::Int), false, longs @ 0..=2) => {
                integer([Integer::Int, Integer::Long, Integer::LongLong][usize::from(longs)])
            }
            _ => None,
        }?;
        if words.complex {
            self.types.is_real(real).then(|| self.types.add(TypeKind::Complex(real)))
        } else {
            Some(real)
        }
    }

    /// Reports a declaration that names no type.
    pub(super) fn assume_int(&mut self, specified: &Specified, span: Span) {
        if specified.implicit_int && self.options.standard > Standard::C89 {
            self.old_fashioned = true;
            self.tolerated(Diagnostic::warning(span, "no type is given, so `int` is assumed"));
        }
    }

    /// Reports specifiers that only the declaration of an object or function may have. `what` is being declared.
    pub(super) fn forbid_storage(&mut self, specified: &Specified, allowed: Option<Kind>, what: &str) {
        let storage = specified.storage.filter(|&storage| Some(storage) != allowed);
        let others = [
            (specified.thread_local, Kind::ThreadLocal),
            (specified.inline, Kind::Inline),
            (specified.inferred, Kind::Auto),
        ];
        if let Some(keyword) = storage.or(others.into_iter().find_map(|(present, keyword)| present.then_some(keyword)))
        {
            self.error(specified.span, format!("{what} cannot be `{}`", keyword.keyword().unwrap_or_default()));
        }
    }
}

impl Words {
    fn add(&mut self, keyword: Kind) {
        self.clash |= match keyword {
            Kind::Signed | Kind::Unsigned => self.sign.replace(keyword).is_some(),
            Kind::Short => std::mem::replace(&mut self.short, true),
            Kind::Complex => std::mem::replace(&mut self.complex, true),
            Kind::Long => {
                self.longs = self.longs.saturating_add(1);
                false
            }
            _ => self.base.replace(keyword).is_some(),
        };
    }

    fn is_empty(&self) -> bool {
        self.base.or(self.sign).is_none() && self.named.is_none() && !self.short && !self.complex && self.longs == 0
    }
}
