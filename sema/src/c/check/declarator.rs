//! Declarators (C17 6.7.6): deriving pointer, array and function types.

use mycc_lexer::c::{Kind, Standard};
use mycc_parser::c::ast::{self, ArrayLength, Derivation, Parameters};
use mycc_source::{Diagnostic, Span};

use super::attribute::Attributes;
use super::scope::Declared;
use super::specifier::{Specified, qualifier};
use super::{Binding, Checker};
use crate::c::tree::LocalId;
use crate::c::types::{FunctionType, Length, MAX_OBJECT_SIZE, MAX_TYPE_DEPTH, Qualifiers, Type, TypeKind};

/// What a function definition's parameter list declared, to be brought back into scope for the body.
#[derive(Default)]
pub(super) struct ParameterScope {
    pub parameters: Vec<LocalId>,
    pub names: Vec<Declared<Binding>>,
    pub tags: Vec<Declared<Type>>,
}

pub(super) enum Role<'a> {
    Ordinary,
    Parameter,
    Definition(&'a mut ParameterScope),
}

fn qualifiers(keywords: &[Kind]) -> Qualifiers {
    keywords.iter().fold(0, |sum, &keyword| sum | qualifier(keyword))
}

impl Checker {
    pub(super) fn type_name(&mut self, name: &ast::TypeName) -> Type {
        let specified = self.specifiers(name.specifiers, false);
        self.forbid_storage(&specified, None, "a type name");
        self.assume_int(&specified, name.span);
        let (ty, attributes) = self.declared_type(&specified, name.declarator, name.attributes, Role::Ordinary);
        match attributes.properties.alignment.max(specified.alignas) {
            0 => ty,
            alignment => self.types.aligned(ty, alignment),
        }
    }

    /// The type that a declarator gives its name, and all the attributes that apply to it.
    pub(super) fn declared_type(
        &mut self,
        specified: &Specified,
        declarator: &ast::Declarator,
        attributes: &[ast::Attribute],
        mut role: Role,
    ) -> (Type, Attributes) {
        let mut attributes = self.attributes(specified.attributes, attributes);
        let mut ty = self.attributed_type(specified.ty, &mut attributes);
        let mut steps = declarator.derivations().peekable();
        while let Some((step, span)) = steps.next() {
            let role =
                if steps.peek().is_none() { std::mem::replace(&mut role, Role::Ordinary) } else { Role::Ordinary };
            ty = match step {
                Derivation::Pointer { qualifiers: keywords } => {
                    let pointer = self.types.pointer_to(ty);
                    self.types.qualified(pointer, qualifiers(keywords))
                }
                Derivation::Array { qualifiers: keywords, length } => {
                    let array = self.array_type(ty, length, span);
                    if let Role::Parameter = role {
                        let pointer = self.decayed(array);
                        return (self.types.qualified(pointer, qualifiers(keywords)), attributes);
                    }
                    if !keywords.is_empty() {
                        self.error(span, "only the first `[]` of a parameter may hold `static` or a qualifier");
                    }
                    array
                }
                Derivation::Function(list) => {
                    self.deeper(span, |this| this.function_type(ty, list, role, span)).unwrap_or(Type::ERROR)
                }
            };
            if self.types.depth(ty) > MAX_TYPE_DEPTH {
                self.error(span, format!("a type may nest at most {MAX_TYPE_DEPTH} deep"));
                return (Type::ERROR, attributes);
            }
        }
        (ty, attributes)
    }

    /// The type of a parameter declared with this type (C17 6.7.6.3p7 and p8).
    pub(super) fn decayed(&mut self, ty: Type) -> Type {
        match self.types.kind(ty) {
            TypeKind::Array(element, _) => self.types.pointer_to(element),
            TypeKind::Function(_) => self.types.pointer_to(ty),
            _ => ty,
        }
    }

    fn array_type(&mut self, element: Type, length: ArrayLength, span: Span) -> Type {
        let length = match length {
            ArrayLength::Absent => Some(Length::Unknown),
            ArrayLength::Star if self.open_prototypes == 0 => {
                self.error(span, "`[*]` can stand only among the parameters of a function that is not being defined");
                None
            }
            ArrayLength::Star => Some(Length::Variable(self.new_local(None, Type::ULONG, span))),
            ArrayLength::Given(expr) => self.array_length(expr),
        };
        if !self.types.is_complete(element) {
            self.incomplete(span, element, "an array's elements");
            return Type::ERROR;
        }
        match length {
            Some(length) if !self.types.is_error(element) => self.sized_array(element, length, span),
            _ => Type::ERROR,
        }
    }

    pub(super) fn sized_array(&mut self, element: Type, length: Length, span: Span) -> Type {
        let array = self.types.array_of(element, length);
        self.within_size_limit(array, span)
    }

    pub(super) fn within_size_limit(&mut self, ty: Type, span: Span) -> Type {
        if self.types.size(ty) <= MAX_OBJECT_SIZE {
            return ty;
        }
        self.error(span, format!("{} is too large: a type must have fewer than 2^63 bytes", self.quote(ty)));
        Type::ERROR
    }

    fn array_length(&mut self, expr: &ast::Expr) -> Option<Length> {
        let value = self.fold_eagerly(|this| this.value(expr));
        let problem = match self.constant_integer(value) {
            _ if self.is_erroneous(value) => return None,
            Some(..0) => "an array's length cannot be negative".to_owned(),
            Some(length) => {
                if length == 0 {
                    self.extension(expr.span, "in ISO C, an array's length is at least 1");
                }
                return Some(Length::Fixed(length.min(u64::MAX.into()) as u64));
            }
            None if !self.types.is_integer(self.ty(value)) => {
                format!("an array's length must be an integer, not {}", self.quote(self.ty(value)))
            }
            None if self.names.at_file_scope() => {
                let diagnostic =
                    Diagnostic::error(expr.span, "outside a function, an array's length must be a constant");
                self.report(diagnostic.note("a `const` variable is not a constant in C; an `enum` or a `#define` is"));
                return None;
            }
            None => {
                let local = self.new_local(None, Type::ULONG, expr.span);
                let (target, value) = (self.local(local, expr.span), self.convert(value, Type::ULONG));
                let assignment = self.assign(target, value, expr.span);
                self.pending_lengths.push(assignment);
                return Some(Length::Variable(local));
            }
        };
        self.error(expr.span, problem);
        None
    }

    fn function_type(&mut self, mut result: Type, list: Parameters, role: Role, span: Span) -> Type {
        if self.types.is_array(result) || self.types.is_function(result) {
            let what = if self.types.is_array(result) { "an array" } else { "a function" };
            self.error(span, format!("a function cannot return {what}, though it can return a pointer to one"));
            result = Type::ERROR;
        }
        let (declared, variadic) = match list {
            Parameters::Prototype { parameters, variadic, .. } => (parameters, variadic),
            Parameters::Identifiers(names) => {
                if let (Some(first), false) = (names.first(), matches!(role, Role::Definition(_))) {
                    self.violation(Diagnostic::error(
                        first.span,
                        format!("`{}` is not a type, and only a definition can list bare parameter names", first.name),
                    ));
                }
                let prototyped = names.is_empty() && self.options.standard == Standard::C23;
                return self.types.function(FunctionType {
                    result,
                    parameters: Vec::new(),
                    variadic: false,
                    prototyped,
                });
            }
        };
        let mark = self.pending_lengths.len();
        self.open_scope();
        let is_prototype = u32::from(!matches!(role, Role::Definition(_)));
        self.open_prototypes += is_prototype;
        let mut locals = Vec::with_capacity(declared.len());
        for parameter in declared {
            let specified = self.specifiers(parameter.specifiers, false);
            let is_bare = parameter.declarator.name.is_none() && parameter.declarator.step.is_none();
            if !(is_bare
                && declared.len() == 1
                && !variadic
                && self.types.is_void(specified.ty)
                && specified.ty.qualifiers() == 0)
            {
                locals.push(self.parameter(&specified, parameter.declarator, parameter.attributes, parameter.span));
            }
        }
        self.open_prototypes -= is_prototype;
        let parameters = locals.iter().map(|&local| self.body.locals[local].ty.unqualified()).collect();
        match role {
            Role::Definition(scope) => {
                *scope = ParameterScope {
                    parameters: locals,
                    names: self.names.here().to_vec(),
                    tags: self.tags.here().to_vec(),
                }
            }
            _ => self.pending_lengths.truncate(mark),
        }
        self.close_scope();
        self.types.function(FunctionType { result, parameters, variadic, prototyped: true })
    }

    pub(super) fn parameter(
        &mut self,
        specified: &Specified,
        declarator: &ast::Declarator,
        attributes: &[ast::Attribute],
        span: Span,
    ) -> LocalId {
        self.forbid_storage(specified, Some(Kind::Register), "a parameter");
        self.assume_int(specified, span);
        let (declared, _) = self.declared_type(specified, declarator, attributes, Role::Parameter);
        let mut ty = self.decayed(declared);
        if self.types.is_void(ty) {
            self.error(span, "a parameter cannot have type `void`");
            ty = Type::ERROR;
        }
        let local =
            self.new_local(declarator.name.map(|name| name.name), ty, declarator.name.map_or(span, |name| name.span));
        self.body.locals[local].is_register = specified.storage == Some(Kind::Register);
        if let Some(name) = declarator.name {
            self.declare_new(name, Binding::Local(local));
        }
        local
    }
}
