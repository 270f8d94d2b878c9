//! Expressions (C17 6.5): the dispatch on their form, and the postfix and type-taking ones.

use mycc_parser::c::ast::{self, ExprKind as Syntax};
use mycc_source::{Diagnostic, Span};

use super::Checker;
use crate::c::tree::{ExprId, ExprKind, Intrinsic, Operator};
use crate::c::types::{Member, Type, TypeKind};

impl Checker {
    /// Checks an expression, leaving an lvalue as an lvalue.
    #[inline]
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> ExprId {
        let expr = expr.without_parentheses();
        match expr.kind {
            Syntax::Name(name) => self.name(name, expr.span),
            Syntax::Number(spelling) => self.number(spelling, expr.span),
            _ => self.deeper(expr.span, |this| this.compound_expr(expr)).unwrap_or_else(|| self.erroneous(expr.span)),
        }
    }

    fn compound_expr(&mut self, expr: &ast::Expr) -> ExprId {
        let span = expr.span;
        match expr.kind {
            Syntax::Name(_) | Syntax::Number(_) | Syntax::Parenthesized(_) => self.expr(expr),
            Syntax::Missing => self.erroneous(span),
            Syntax::Character(spelling) => self.character(spelling, span),
            Syntax::String(pieces) => self.string(pieces, span),
            Syntax::Statements(block) => self.statement_expression(block, span),
            Syntax::Generic(subject, associations) => self.generic_selection(*subject, associations, span),
            Syntax::Index(array, index) => self.subscript(array, index, span),
            Syntax::Call(callee, arguments) => self.call(callee, arguments, span),
            Syntax::Member(record, name) => {
                let record = self.expr(record);
                self.member(record, name, span)
            }
            Syntax::Arrow(pointer, name) => self.arrow(pointer, name, span),
            Syntax::Postfix(token, operand) => {
                let target = self.expr(operand);
                self.step(token, target, true, span)
            }
            Syntax::CompoundLiteral(name, list) => self.compound_literal(name, list, span),
            Syntax::Prefix(token, operand) => self.prefix(token, operand, span),
            Syntax::LabelAddress(label) => self.label_address(label, span),
            Syntax::Sizeof(operand) => self.sizeof(operand, span),
            Syntax::Alignof(operand) => {
                let alignment = self.alignment_of(operand);
                self.integer(alignment, Type::ULONG, span)
            }
            Syntax::Cast(name, operand) => self.with_type(name, |this, ty| {
                let value = this.value(operand);
                this.cast(value, ty, span)
            }),
            Syntax::Binary(token, left, right) => self.binary(token, left, right, span),
            Syntax::Conditional(test, then, otherwise) => self.conditional(test, then, otherwise, span),
            Syntax::Assign(token, target, value) => self.assignment(token, target, value, span),
            Syntax::VaArg(list, name) => self.with_type(name, |this, ty| this.va_arg(list, ty, span)),
            Syntax::ConvertVector(vector, name) => {
                self.with_type(name, |this, ty| this.convert_vector(vector, ty, span))
            }
            Syntax::Offsetof(name, path) => self.with_type(name, |this, ty| this.offsetof(ty, path, span)),
            Syntax::TypesCompatible(first, second) => {
                let [a, b] = [first, second].map(|name| self.operand_type(ast::Operand::Type(name)));
                self.integer(self.types.compatible_targets(a, b), Type::INT, span)
            }
        }
    }

    /// An expression that names a type, and so first evaluates the lengths of any variable-length arrays in it.
    fn with_type(&mut self, name: &ast::TypeName, using: impl FnOnce(&mut Self, Type) -> ExprId) -> ExprId {
        let mark = self.pending_lengths.len();
        let ty = self.type_name(name);
        let result = using(self, ty);
        self.after_lengths(mark, result)
    }

    /// The type of an operand that is not evaluated.
    pub(super) fn operand_type(&mut self, operand: ast::Operand) -> Type {
        let mark = self.pending_lengths.len();
        let ty = match operand {
            ast::Operand::Type(name) => self.type_name(name),
            ast::Operand::Expr(expr) => {
                let expr = self.expr(expr);
                self.ty(expr)
            }
        };
        self.pending_lengths.truncate(mark);
        ty
    }

    fn subscript(&mut self, array: &ast::Expr, index: &ast::Expr, span: Span) -> ExprId {
        let (array, index) = (self.expr(array), self.value(index));
        if self.types.is_vector(self.ty(array)) && self.types.is_integer(self.ty(index)) {
            return self.lane(array, index, span);
        }
        let array = self.load(array);
        let (pointer, index) = if self.types.is_pointer(self.ty(index)) && self.types.is_integer(self.ty(array)) {
            (index, array)
        } else {
            (array, index)
        };
        if self.is_erroneous(pointer) || self.is_erroneous(index) {
            return self.erroneous(span);
        }
        if self.types.pointee(self.ty(pointer)).is_none_or(|target| self.types.is_function(target)) {
            return self.invalid(
                self.span(pointer),
                format!("`[]` needs an array or a pointer, not {}", self.quote(self.ty(pointer))),
            );
        }
        if !self.types.is_integer(self.ty(index)) {
            return self.invalid(
                self.span(index),
                format!("a subscript must be an integer, not {}", self.quote(self.ty(index))),
            );
        }
        let address = self.offset_pointer(Operator::Add, pointer, index, span);
        self.deref(address, span)
    }

    fn arrow(&mut self, pointer: &ast::Expr, name: ast::Identifier, span: Span) -> ExprId {
        let pointer = self.value(pointer);
        let ty = self.ty(pointer);
        if !self.types.is_pointer(ty) && !self.is_erroneous(pointer) {
            let diagnostic = Diagnostic::error(span, format!("`->` needs a pointer, not {}", self.quote(ty)));
            self.report(if self.types.is_record(ty) { diagnostic.label("use `.` instead") } else { diagnostic });
        }
        let record = self.deref(pointer, span);
        self.member(record, name, span)
    }

    fn member(&mut self, record: ExprId, name: ast::Identifier, span: Span) -> ExprId {
        match self.find_member(self.ty(record), name) {
            Some(Member { ty, offset, bits, alignment, .. }) => {
                self.node(ExprKind::Member { base: record, offset, bits, alignment }, ty, span)
            }
            None => self.erroneous(span),
        }
    }

    /// Reports if there is none.
    pub(super) fn find_member(&mut self, ty: Type, name: ast::Identifier) -> Option<Member> {
        let member = self.types.find_member(ty, name.name);
        if member.is_none() && !self.types.is_error(ty) {
            self.report_missing_member(ty, name);
        }
        member
    }

    fn sizeof(&mut self, operand: ast::Operand, span: Span) -> ExprId {
        let mark = self.pending_lengths.len();
        let ty = match operand {
            ast::Operand::Type(name) => self.type_name(name),
            ast::Operand::Expr(expr) => {
                let object = self.expr(expr);
                if self.bit_field(object).is_some() {
                    return self.invalid(span, "`sizeof` cannot be applied to a bit-field");
                }
                // C17 6.5.3.4p2: a variable-length array is evaluated.
                if self.types.is_variable(self.ty(object)) {
                    let address = self.load(object);
                    self.pending_lengths.push(address);
                }
                self.ty(object)
            }
        };
        if self.types.is_void(ty) || self.types.is_function(ty) {
            self.extension(span, "in ISO C, `void` and functions have no size");
        } else if !self.types.is_complete(ty) {
            return self.incomplete(span, ty, "the operand of `sizeof`");
        }
        if !self.types.is_variable(ty) {
            self.pending_lengths.truncate(mark);
        }
        let size = if self.types.is_error(ty) { self.erroneous(span) } else { self.size_of(ty, span) };
        self.after_lengths(mark, size)
    }

    pub(super) fn alignment_of(&mut self, operand: ast::Operand) -> u32 {
        let (ty, span, declared) = match operand {
            ast::Operand::Type(name) => (self.operand_type(operand), name.span, 0),
            ast::Operand::Expr(expr) => {
                let object = self.expr(expr);
                let declared = match *self.kind(object) {
                    ExprKind::Member { alignment, .. } => return alignment,
                    ExprKind::Local(id) => self.body.locals[id].alignment,
                    ExprKind::Global(id) => self.globals[id].properties.alignment,
                    _ => 0,
                };
                (self.ty(object), expr.span, declared)
            }
        };
        if self.types.is_record(ty) && !self.types.is_complete(ty) {
            self.incomplete(span, ty, "the operand of `_Alignof`");
        }
        self.types.alignment(ty).max(declared)
    }

    /// C17 6.5.1.1.
    fn generic_selection(
        &mut self,
        subject: ast::Operand,
        associations: &[(Option<&ast::TypeName>, &ast::Expr)],
        span: Span,
    ) -> ExprId {
        let ty = match subject {
            ast::Operand::Type(_) => self.operand_type(subject),
            ast::Operand::Expr(expr) => {
                let value = self.value(expr);
                self.ty(value)
            }
        };
        let (mut seen, mut chosen, mut default) = (Vec::new(), None, None);
        for &(name, value) in associations {
            let result = self.expr(value);
            let Some(name) = name else {
                if default.replace(result).is_some() {
                    self.error(value.span, "`_Generic` has two `default`s");
                }
                continue;
            };
            let candidate = self.operand_type(ast::Operand::Type(name));
            if !self.types.is_error(candidate) && seen.iter().any(|&earlier| self.types.compatible(earlier, candidate))
            {
                self.error(name.span, format!("`_Generic` lists {} twice", self.quote(candidate)));
            }
            seen.extend(Some(candidate).filter(|&candidate| !self.types.is_error(candidate)));
            chosen = chosen.or(self.types.compatible(ty, candidate).then_some(result));
        }
        match chosen.or(default) {
            _ if self.types.is_error(ty) => self.erroneous(span),
            Some(result) => result,
            None => self.invalid(span, format!("`_Generic` has no case for {}", self.quote(ty))),
        }
    }

    fn offsetof(&mut self, ty: Type, path: &[&ast::Designator], span: Span) -> ExprId {
        let pointer = self.types.pointer_to(ty);
        let null = self.integer(0, pointer, span);
        let mut object = self.deref(null, span);
        for step in path {
            object = match **step {
                ast::Designator::Member(name) => self.member(object, name, span),
                ast::Designator::Index(index, _) => {
                    let (array, index) = (self.load(object), self.value(index));
                    let address = self.apply(mycc_lexer::c::Kind::Plus, array, index, span);
                    if !self.types.is_array(self.ty(object)) && !self.is_erroneous(address) {
                        return self.invalid(span, "`offsetof` can subscript only an array");
                    }
                    self.deref(address, span)
                }
            };
        }
        if self.bit_field(object).is_some() {
            return self.invalid(span, "a bit-field has no offset in bytes");
        }
        let address = self.address_as(object, self.ty(object), span);
        self.convert(address, Type::ULONG)
    }

    fn va_arg(&mut self, list: &ast::Expr, ty: Type, span: Span) -> ExprId {
        let list = self.value(list);
        let list = self.va_list_address(list);
        if !self.types.is_complete(ty) || self.types.is_array(ty) {
            return self.invalid(span, format!("`va_arg` cannot read a value of type {}", self.quote(ty)));
        }
        let passed = self.types.promoted_argument(ty);
        if self.types.size(passed) != self.types.size(ty) {
            self.warning(span, format!("{} is passed through `...` as {}", self.quote(ty), self.quote(passed)));
        }
        let value = self.intrinsic(Intrinsic::VaArg, &[list], passed, span);
        self.convert(value, ty)
    }

    pub(super) fn va_list_address(&mut self, list: ExprId) -> ExprId {
        let element = self.types.innermost(self.va_list);
        match self.types.kind(self.ty(list)) {
            TypeKind::Error => list,
            TypeKind::Pointer(target) if self.types.compatible_unqualified(target, element) => list,
            _ => self.invalid(self.span(list), format!("expected a `va_list`, not {}", self.quote(self.ty(list)))),
        }
    }

    fn convert_vector(&mut self, vector: &ast::Expr, ty: Type, span: Span) -> ExprId {
        let vector = self.value(vector);
        match (self.types.kind(self.ty(vector)), self.types.kind(ty)) {
            (TypeKind::Error, _) | (_, TypeKind::Error) => self.erroneous(span),
            (TypeKind::Vector(_, m), TypeKind::Vector(_, n)) if m == n => {
                self.map_parts(vector, ty.unqualified(), span, |_, lane, _| lane)
            }
            _ => self.invalid(span, "`__builtin_convertvector` needs two vector types with equally many lanes"),
        }
    }
}
