//! Structures, unions and enumerations (C17 6.7.2.1 to 6.7.2.3).

use mycc_parser::c::ast::{self, MemberDeclaration, SpecifierKind};
use mycc_source::{Diagnostic, Name, Span};
use rustc_hash::FxHashMap;

use super::attribute::Attributes;
use super::declarator::Role;
use super::specifier::Specified;
use super::{Binding, Checker};
use crate::c::constant;
use crate::c::types::{ATOMIC, Enum, Integer, Length, MAX_TYPE_DEPTH, MemberRequest, Record, RecordId, Type, TypeKind};

impl Checker {
    /// The type that a tag already names: in this scope if it is being declared, and otherwise in any.
    fn tagged(&mut self, tag: Option<ast::Identifier>, keyword: &str, declares: bool) -> Option<Type> {
        let tag = tag?;
        let earlier = if declares { self.tags.find_here(tag.name) } else { self.tags.find(tag.name) }?;
        let earlier_keyword = self.types.as_record(earlier.meaning).map_or("enum", Record::keyword);
        if earlier_keyword == keyword {
            return Some(earlier.meaning);
        }
        let message = format!("`{0}` is the tag of {1}, not of `{keyword} {0}`", tag.name, self.quote(earlier.meaning));
        self.report(Diagnostic::error(tag.span, message).related(earlier.span, "declared here"));
        Some(Type::ERROR)
    }

    fn declare_tag(&mut self, tag: Option<ast::Identifier>, kind: TypeKind) -> Type {
        let ty = self.types.add(kind);
        if let Some(tag) = tag {
            self.tags.declare(tag.name, ty, tag.span);
        }
        ty
    }

    fn report_redefined_type(&mut self, ty: Type, tag: Option<ast::Identifier>, span: Span) {
        let first = tag.and_then(|tag| self.tags.find(tag.name)).map_or(Span::NONE, |declared| declared.span);
        let diagnostic =
            Diagnostic::error(tag.map_or(span, |tag| tag.span), format!("{} is defined twice", self.quote(ty)));
        self.report(diagnostic.related(first, "first declared here"));
    }

    pub(super) fn record(&mut self, syntax: &ast::Record, alone: bool, span: Span) -> Type {
        let ast::Record { is_union, tag, members, .. } = *syntax;
        let fresh = Record {
            tag: tag.map(|tag| tag.name),
            is_union,
            span: tag.map_or(span, |tag| tag.span),
            alignment: 1,
            ..Record::default()
        };
        let ty = self.tagged(tag, fresh.keyword(), members.is_some() || alone).unwrap_or_else(|| {
            let id = self.types.records.push(fresh);
            self.declare_tag(tag, TypeKind::Record(id))
        });
        let (Some(members), TypeKind::Record(id)) = (members, self.types.kind(ty)) else { return ty };
        if self.types.records[id].complete || self.types.records[id].open {
            self.report_redefined_type(ty, tag, span);
            return ty;
        }
        (self.types.records[id].open, self.types.records[id].span) = (true, tag.map_or(span, |tag| tag.span));
        let attributes = self.attributes(Attributes::default(), syntax.attributes);
        let mut requests = Vec::new();
        for member in members {
            match **member {
                MemberDeclaration::Members(specifiers, declarators) => {
                    self.members(specifiers, declarators, &mut requests)
                }
                MemberDeclaration::StaticAssertion(assertion) => self.static_assertion(assertion),
                MemberDeclaration::Empty(span) => self.extension(span, "ISO C allows no extra `;` among members"),
            }
        }
        if requests.is_empty() {
            self.extension(span, "in ISO C, a structure or union has at least one member");
        }
        self.check_flexible_member(&requests, is_union);
        requests.iter_mut().for_each(|request| request.packed |= attributes.packed);
        self.types.records[id].transparent = attributes.transparent;
        self.types.lay_out(id, &requests, attributes.properties.alignment, syntax.packing);
        self.index_members(id);
        if self.types.records[id].members.iter().any(|member| member.bits.is_some_and(|bits| bits.bytes > 16)) {
            self.error(span, "a bit-field that touches more than 16 bytes is not supported");
        }
        self.within_size_limit(ty, span)
    }

    fn members(
        &mut self,
        specifiers: &ast::Specifiers,
        declarators: &[&ast::MemberDeclarator],
        requests: &mut Vec<MemberRequest>,
    ) {
        let specified = self.specifiers(specifiers, false);
        self.forbid_storage(&specified, None, "a member");
        if declarators.is_empty() {
            let is_anonymous =
                |item: &ast::Specifier| matches!(item.kind, SpecifierKind::Record(record) if record.tag.is_none());
            if specifiers.items.iter().any(is_anonymous) {
                let unnamed =
                    ast::MemberDeclarator { declarator: ast::Declarator::ABSTRACT, width: None, attributes: &[] };
                requests.push(self.member_request(&specified, &unnamed));
            } else if !self.types.is_error(specified.ty) {
                self.violation(Diagnostic::error(specifiers.span, "this declares no member"));
            }
        }
        for declarator in declarators {
            requests.push(self.member_request(&specified, declarator));
        }
    }

    fn member_request(&mut self, specified: &Specified, member: &ast::MemberDeclarator) -> MemberRequest {
        let name = member.declarator.name;
        let span = name.map_or(specified.span, |name| name.span);
        let (mut ty, attributes) = self.declared_type(specified, member.declarator, member.attributes, Role::Ordinary);
        let errors = self.errors;
        if self.types.is_variably_modified(ty) {
            self.error(span, "a member cannot have a variable length");
        } else if !self.types.is_complete(ty) && !self.types.is_array(ty) {
            self.incomplete(span, ty, "a member");
        } else if self.types.depth(ty) >= MAX_TYPE_DEPTH {
            self.error(span, format!("a type may nest at most {MAX_TYPE_DEPTH} deep"));
        }
        let width = member.width.and_then(|width| self.bit_field_width(width, ty, name.is_some()));
        if self.errors > errors {
            ty = Type::ERROR;
        }
        let alignment = self.requested_alignment(specified, &attributes, ty);
        MemberRequest { name: name.map(|name| name.name), ty, width, alignment, packed: attributes.packed, span }
    }

    fn bit_field_width(&mut self, expr: &ast::Expr, ty: Type, named: bool) -> Option<u8> {
        let width = self.integer_constant(expr, "a bit-field's width").filter(|_| !self.types.is_error(ty))?;
        let most = if self.types.is_bool(ty) { 1 } else { self.types.width(ty) };
        let problem = match width {
            _ if !self.types.is_integer(ty) || ty.has(ATOMIC) => {
                format!("a bit-field cannot have type {}", self.quote(ty))
            }
            _ if (i128::from(named)..=most.into()).contains(&width) => return Some(width as u8),
            _ => format!("the width of a bit-field of type {} must be from 1 to {most}", self.quote(ty)),
        };
        self.error(expr.span, problem);
        None
    }

    /// C17 6.7.2.1p3.
    fn check_flexible_member(&mut self, requests: &[MemberRequest], is_union: bool) {
        for (index, request) in requests.iter().enumerate() {
            let is_flexible = matches!(self.types.kind(request.ty), TypeKind::Array(_, Length::Unknown));
            if is_flexible && (is_union || index == 0 || index + 1 < requests.len()) {
                self.error(
                    request.span,
                    "an array with no length can only be the last of several members of a structure",
                );
            }
        }
    }

    fn index_members(&mut self, id: RecordId) {
        let mut by_name = FxHashMap::<Name, u32>::default();
        let (members, mut duplicates) = (&self.types.records[id].members, Vec::new());
        for (index, member) in members.iter().enumerate() {
            let inner = self.types.as_record(member.ty).filter(|_| member.name.is_none());
            for name in member.name.into_iter().chain(inner.into_iter().flat_map(|inner| inner.by_name.keys().copied()))
            {
                if let Some(earlier) = by_name.insert(name, index as u32) {
                    let diagnostic = Diagnostic::error(member.span, format!("two members are named `{name}`"));
                    duplicates.push(diagnostic.related(members[earlier as usize].span, "the first"));
                }
            }
        }
        self.types.records[id].by_name = by_name;
        duplicates.into_iter().for_each(|duplicate| self.report(duplicate));
    }

    pub(super) fn enumeration(&mut self, syntax: &ast::Enum, span: Span) -> Type {
        let tag = syntax.tag;
        let ty = self.tagged(tag, "enum", syntax.enumerators.is_some()).unwrap_or_else(|| {
            if syntax.enumerators.is_none() {
                self.extension(span, "in ISO C, an enumeration is defined before it is used");
            }
            let id =
                self.types.enums.push(Enum { tag: tag.map(|tag| tag.name), underlying: None, enumerators: Vec::new() });
            self.declare_tag(tag, TypeKind::Enum(id))
        });
        let (Some(enumerators), TypeKind::Enum(id)) = (syntax.enumerators, self.types.kind(ty)) else { return ty };
        if self.types.is_complete(ty) {
            self.report_redefined_type(ty, tag, span);
        }
        let fixed = syntax.underlying.and_then(|specifiers| {
            let underlying = self.specifiers(specifiers, false).ty;
            let integer = self.types.integer(underlying).filter(|integer| integer.size() <= 8);
            if integer.is_none() && !self.types.is_error(underlying) {
                self.error(specifiers.span, format!("an enumeration cannot have type {}", self.quote(underlying)));
            }
            integer
        });
        self.types.enums[id].underlying = fixed;
        let fits = |this: &Self, value: i128, ty: Type| constant::wrap(&this.types, value as u128, ty) == value as u128;
        let (mut next, mut values) = (0, Vec::with_capacity(enumerators.len()));
        for enumerator in enumerators {
            let given = enumerator.value.and_then(|value| self.integer_constant(value, "an enumerator's value"));
            let value = given.unwrap_or(next);
            let candidates: &[Type] = if fixed.is_some() { &[ty] } else { &[Type::INT, Type::LONG, Type::ULONG] };
            let value_type = candidates.iter().copied().find(|&ty| fits(self, value, ty)).unwrap_or_else(|| {
                self.error(enumerator.name.span, format!("{value} does not fit in the enumeration's type"));
                Type::INT
            });
            self.declare_new(enumerator.name, Binding::Enumerator(value as u64, value_type));
            values.push(value);
            self.types.enums[id].enumerators.push((enumerator.name.name, value));
            next = value.saturating_add(1);
        }
        if fixed.is_none() {
            let packed = self.attributes(Attributes::default(), syntax.attributes).packed || self.options.short_enums;
            let signed = values.iter().any(|&value| value < 0);
            let mut candidates =
                [1, 2, 4, 8][if packed { 0.. } else { 2.. }].iter().filter_map(|&size| Integer::of_size(size, signed));
            let underlying = candidates.find(|integer| values.iter().all(|&value| fits(self, value, integer.ty())));
            self.types.enums[id].underlying = Some(underlying.unwrap_or(Integer::Long));
            for (enumerator, &value) in enumerators.iter().zip(&values) {
                if !fits(self, value, Type::INT) {
                    self.names.amend(enumerator.name.name, Binding::Enumerator(value as u64, ty));
                }
            }
        }
        ty
    }
}
