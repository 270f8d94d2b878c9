//! Declarations (C17 6.7, 6.9.2): what each name becomes, its linkage, and its agreement with earlier declarations.

use std::sync::Arc;

use mycc_lexer::c::Kind;
use mycc_parser::c::ast::{self, Identifier, SpecifierKind};
use mycc_source::{Diagnostic, Name, Span};

use super::attribute::Attributes;
use super::declarator::Role;
use super::specifier::Specified;
use super::{Binding, Checker};
use crate::c::globals::{Definition, Global, GlobalId, Linkage};
use crate::c::tree::{ExprKind, Initializer, Intrinsic, Known, LocalId, StatementKind};
use crate::c::types::{CONST, Length, Type, TypeKind, VOLATILE};

/// x86-64's code reaches no further, in the usual memory model.
const MAX_VARIABLE_SIZE: u64 = (1 << 31) - 1;

/// One declarator, understood.
pub(super) struct Entity<'a> {
    pub name: Identifier,
    pub ty: Type,
    pub specified: &'a Specified,
    pub attributes: Attributes,
    pub syntax: &'a ast::InitDeclarator<'a>,
}

impl Checker {
    pub(super) fn declaration(&mut self, declaration: &ast::Declaration) {
        let specified = self.specifiers(declaration.specifiers, declaration.declarators.is_empty());
        let declares_tag = |item: &ast::Specifier| match item.kind {
            SpecifierKind::Record(record) => record.tag.is_some(),
            kind => matches!(kind, SpecifierKind::Enum(_)),
        };
        if declaration.declarators.is_empty()
            && !declaration.specifiers.items.iter().any(declares_tag)
            && !self.types.is_error(specified.ty)
        {
            self.tolerated(Diagnostic::warning(declaration.span, "this declares nothing"));
        }
        for syntax in declaration.declarators {
            let Some(name) = syntax.declarator.name else { continue };
            self.assume_int(&specified, name.span);
            let (mut ty, attributes) =
                self.declared_type(&specified, syntax.declarator, syntax.attributes, Role::Ordinary);
            if specified.inferred {
                ty = self.inferred_type(specified.ty, syntax, name);
            }
            for length in std::mem::take(&mut self.pending_lengths) {
                self.evaluate(length);
            }
            let entity = Entity { name, ty, specified: &specified, attributes, syntax };
            let is_function = self.types.is_function(ty);
            if specified.inline && !is_function && !self.types.is_error(ty) {
                self.tolerated(Diagnostic::warning(name.span, "only a function can be `inline`"));
            }
            match specified.storage {
                Some(Kind::Typedef) => self.typedef(&entity),
                _ if is_function => {
                    self.function_declaration(&entity, false);
                    self.forbid_initializer(&entity, "a function");
                }
                Some(Kind::Extern) => self.linked_object(&entity),
                _ if self.names.at_file_scope() => self.linked_object(&entity),
                Some(Kind::Static) => self.static_local(&entity),
                _ => self.automatic_local(&entity),
            }
        }
    }

    /// C23 6.7.10.
    fn inferred_type(&mut self, qualified: Type, syntax: &ast::InitDeclarator, name: Identifier) -> Type {
        let (Some(ast::Initializer::Expr(expr)), None) = (syntax.initializer, syntax.declarator.step) else {
            self.error(name.span, "a type can be inferred only for a plain name with an initialiser");
            return Type::ERROR;
        };
        let value = self.value(expr);
        self.inferred_value = Some(value);
        self.types.qualified(self.ty(value), qualified.qualifiers())
    }

    fn forbid_initializer(&mut self, entity: &Entity, what: &str) {
        if let Some(initializer) = entity.syntax.initializer {
            self.error(initializer.span(), format!("{what} cannot have an initialiser"));
        }
    }

    /// Declares a name that its scope must not have yet (C17 6.7p3).
    pub(super) fn declare_new(&mut self, name: Identifier, binding: Binding) {
        if let Some(earlier) = self.names.find_here(name.name).filter(|earlier| !earlier.span.is_none()) {
            let diagnostic = Diagnostic::error(name.span, format!("`{}` is declared twice in one scope", name.name));
            self.report(diagnostic.related(earlier.span, "first declared here"));
        }
        self.names.declare(name.name, binding, name.span);
    }

    fn typedef(&mut self, entity: &Entity) {
        let Entity { name, mut ty, attributes, .. } = *entity;
        self.forbid_initializer(entity, "a typedef");
        if entity.specified.alignas != 0 || entity.specified.thread_local {
            self.error(name.span, "a typedef cannot have `_Alignas` or `_Thread_local`");
        }
        if attributes.properties.alignment != 0 {
            ty = self.types.aligned(ty, attributes.properties.alignment);
        }
        if let (TypeKind::Record(id), true) = (self.types.kind(ty), attributes.transparent) {
            self.types.records[id].transparent = true;
        }
        self.guard_variable_type(ty, name.span);
        let ty = self.types.named(ty, name.name);
        match self.names.find_here(name.name).map(|earlier| earlier.meaning) {
            Some(Binding::Typedef(earlier))
                if self.types.compatible(earlier, ty) && !self.types.is_variably_modified(ty) =>
            {
                self.names.amend(name.name, Binding::Typedef(ty));
            }
            _ => self.declare_new(name, Binding::Typedef(ty)),
        }
    }

    /// No jump may enter the scope of a name whose type is variably modified (C17 6.8.6.1p1).
    fn guard_variable_type(&mut self, ty: Type, span: Span) {
        if self.types.is_variably_modified(ty) {
            self.add_guard(None, span);
        }
    }

    pub(super) fn requested_alignment(&mut self, specified: &Specified, attributes: &Attributes, ty: Type) -> u32 {
        if specified.alignas != 0 && specified.alignas < self.types.alignment(ty) {
            self.error(specified.span, format!("`_Alignas` cannot make {} less aligned", self.quote(ty)));
        }
        specified.alignas.max(attributes.properties.alignment)
    }

    pub(super) fn new_linked(&mut self, name: Name, ty: Type, linkage: Linkage, span: Span) -> GlobalId {
        let id = self.globals.push(Global::new(name, ty, linkage, span));
        self.linked.set(name, Some(id));
        id
    }

    /// Declares a name that has linkage (C17 6.2.2), joining it to its earlier declarations.
    fn link(&mut self, entity: &Entity) -> GlobalId {
        let Entity { name, ty, specified, attributes, .. } = *entity;
        let is_static = specified.storage == Some(Kind::Static);
        let linkage = if is_static { Linkage::Internal } else { Linkage::External };
        let earlier = self.linked.get(name.name).filter(|&id| self.agrees_with_earlier(id, entity));
        let id = earlier.unwrap_or_else(|| self.new_linked(name.name, ty, linkage, name.span));
        let label = entity.syntax.asm_label.and_then(|label| self.string_text(label)).map(|label| Name::new(&label));
        let alignment = self.requested_alignment(specified, &attributes, ty);
        let global = &mut self.globals[id];
        if std::mem::take(&mut global.implicit) {
            (global.ty, global.linkage, global.span) = (ty, linkage, name.span);
        }
        global.ty = self.types.composite(global.ty, ty);
        global.thread_local = specified.thread_local;
        global.properties.add(&attributes.properties);
        global.properties.alignment = global.properties.alignment.max(alignment);
        global.link_name = label.unwrap_or(global.link_name);
        match attributes.alias {
            Some(target) if attributes.weakref => {
                (global.link_name, global.linkage, global.properties.weak) = (target, Linkage::External, true)
            }
            Some(target) => (global.definition, global.span) = (Definition::Alias(target), name.span),
            None => {}
        }
        match self.names.find_here(name.name).map(|earlier| earlier.meaning) {
            Some(Binding::Global(other)) if self.globals[other].linkage != Linkage::None => {
                self.names.amend(name.name, Binding::Global(id))
            }
            _ => self.declare_new(name, Binding::Global(id)),
        }
        id
    }

    /// Reports if it does not.
    fn agrees_with_earlier(&mut self, id: GlobalId, entity: &Entity) -> bool {
        let (earlier, Entity { name, ty, specified, .. }) = (&self.globals[id], entity);
        let declaration = |ty| self.types.declare(ty, name.name.as_str());
        let inherits_linkage = specified.storage == Some(Kind::Extern) || self.types.is_function(*ty);
        let is_static = specified.storage == Some(Kind::Static);
        let message = if earlier.implicit {
            let Some(function) = self.types.as_function(*ty) else { return false };
            let assumed = self.types.as_function(earlier.ty).map_or(Type::INT, |assumed| assumed.result);
            if self.types.is_void(function.result)
                || self.types.compatible(function.result, assumed)
                || crate::c::library::is_known(name.name.as_str())
            {
                return true;
            }
            let message = format!(
                "`{}` returns {}, but was called before it was declared",
                name.name,
                self.quote(function.result)
            );
            let diagnostic =
                Diagnostic::error(name.span, message).related(earlier.span, "here it was taken to return `int`");
            self.report(diagnostic.note(format!("add `{};` before the call", declaration(*ty))));
            return false;
        } else if !self.types.compatible(earlier.ty, *ty) {
            format!("`{}` conflicts with the earlier `{}`", declaration(*ty), declaration(earlier.ty))
        } else if is_static
            && earlier.linkage == Linkage::External
            && !(earlier.is_inline && earlier.properties.gnu_inline)
        {
            format!("`{}` is `static` here, but was declared without it before", name.name)
        } else if !is_static && !inherits_linkage && earlier.linkage == Linkage::Internal {
            format!("`{}` is not `static` here, but was declared `static` before", name.name)
        } else if earlier.thread_local != specified.thread_local {
            format!("only one of the declarations of `{}` is thread-local", name.name)
        } else {
            return true;
        };
        self.report(Diagnostic::error(name.span, message).related(earlier.span, "the earlier declaration"));
        false
    }

    pub(super) fn function_declaration(&mut self, entity: &Entity, defines: bool) -> GlobalId {
        let specified = entity.specified;
        let allowed = specified
            .storage
            .filter(|&storage| storage == Kind::Extern || (storage == Kind::Static && self.names.at_file_scope()));
        let what = if self.names.at_file_scope() { "a function" } else { "a function declared in a block" };
        self.forbid_storage(&Specified { inline: false, ..*specified }, allowed, what);
        let id = self.link(entity);
        let global = &mut self.globals[id];
        let is_extern = specified.storage == Some(Kind::Extern);
        global.is_inline |= specified.inline;
        if !global.properties.gnu_inline && !self.options.has_gnu_inline() {
            global.has_external_definition |= self.names.at_file_scope() && (!specified.inline || is_extern);
        } else if defines {
            global.has_external_definition = !(specified.inline && is_extern);
        }
        id
    }

    pub(super) fn report_redefinition(&mut self, name: Identifier, earlier: Span) {
        self.report(
            Diagnostic::error(name.span, format!("`{}` is defined twice", name.name))
                .related(earlier, "first defined here"),
        );
    }

    fn linked_object(&mut self, entity: &Entity) {
        let Entity { name, ty, specified, .. } = *entity;
        if matches!(specified.storage, Some(Kind::Auto | Kind::Register)) {
            let message = match entity.syntax.asm_label {
                Some(_) => "global register variables are not supported",
                None => "a variable outside a function cannot be `auto` or `register`",
            };
            self.error(specified.span, message);
        }
        if self.types.is_variably_modified(ty) {
            self.error(name.span, "an `extern` variable cannot have a variable length");
        }
        let constexpr_is_static =
            Specified { storage: specified.constexpr.then_some(Kind::Static).or(specified.storage), ..*specified };
        let id = self.link(&Entity { specified: &constexpr_is_static, ..*entity });
        let global = &mut self.globals[id];
        match entity.syntax.initializer {
            Some(_) if !self.names.at_file_scope() => {
                self.forbid_initializer(entity, "inside a function, an `extern` declaration")
            }
            Some(_) if global.is_defined() => {
                let earlier = global.span;
                self.report_redefinition(name, earlier);
            }
            Some(_) => self.define_static(id, entity),
            None if specified.storage != Some(Kind::Extern) && matches!(global.definition, Definition::Absent) => {
                (global.definition, global.span) = (Definition::Tentative, name.span);
            }
            None => {}
        }
    }

    fn static_local(&mut self, entity: &Entity) {
        let Entity { name, ty, specified, attributes, .. } = *entity;
        if self.types.is_variable(ty) {
            return self.error(name.span, "a `static` array cannot have a variable length");
        }
        let id = self.new_unlinked(name.name.as_str(), ty, name.span);
        let alignment = self.requested_alignment(specified, &attributes, ty);
        let global = &mut self.globals[id];
        (global.thread_local, global.properties.alignment) = (specified.thread_local, alignment);
        self.declare_new(name, Binding::Global(id));
        self.define_static(id, entity);
    }

    /// A static object that has no linkage. The number keeps its symbol apart from others of its name.
    pub(super) fn new_unlinked(&mut self, name: &str, ty: Type, span: Span) -> GlobalId {
        let link_name = Name::new(&format!("{name}.{}", self.globals.len()));
        self.globals.push(Global { link_name, ..Global::new(Name::new(name), ty, Linkage::None, span) })
    }

    fn define_static(&mut self, id: GlobalId, entity: &Entity) {
        if self.is_at_prompt() {
            return self.define_at_prompt(id, entity);
        }
        let (outer, errors) = (std::mem::replace(&mut self.in_static_initializer, true), self.errors);
        let (ty, initializer, known) = self.initialized(self.globals[id].ty, entity);
        self.in_static_initializer = outer;
        let data = self.static_data(ty, &initializer.filter(|_| self.errors == errors).unwrap_or_default());
        let global = &mut self.globals[id];
        (global.ty, global.known, global.span, global.definition) =
            (ty, known, entity.name.span, Definition::Data(Arc::new(data)));
    }

    /// A variable's type, which its initialiser may complete; that initialiser; and its value, if that is constant.
    pub(super) fn initialized(&mut self, mut ty: Type, entity: &Entity) -> (Type, Option<Initializer>, Option<Known>) {
        let mut initializer = None;
        if let Some(syntax) =
            entity.syntax.initializer.filter(|_| self.types.is_complete(ty) || self.types.is_array(ty))
        {
            let completed;
            (ty, completed) = match entity.specified.constexpr {
                true => self.fold_eagerly(|this| this.initializer(ty, syntax)),
                false => self.initializer(ty, syntax),
            };
            initializer = Some(completed);
        }
        let ty = self.variable_type(ty, entity.name);
        let everywhere = entity.specified.constexpr;
        let constant = |store: &crate::c::tree::Store| self.constant_bits(store.value?);
        let scalar = initializer
            .as_ref()
            .and_then(|initializer| initializer.stores.first())
            .filter(|_| !self.types.is_in_memory(ty));
        let known = scalar
            .and_then(constant)
            .filter(|_| ty.has(CONST) && !ty.has(VOLATILE))
            .map(|bits| Known { bits, everywhere });
        if everywhere
            && known.is_none()
            && !self.types.is_error(ty)
            && (initializer.is_none() || !self.types.is_in_memory(ty))
        {
            self.error(entity.name.span, "a `constexpr` variable needs a constant initialiser");
        }
        (ty, initializer, known)
    }

    /// Checks that a variable of this type can be given room.
    pub(super) fn variable_type(&mut self, ty: Type, name: Identifier) -> Type {
        if !self.types.is_complete(ty) {
            self.incomplete(name.span, ty, &format!("`{}`", name.name));
        } else if self.types.size(ty) > MAX_VARIABLE_SIZE {
            self.error(name.span, format!("`{}` is too large: a variable must be smaller than 2 GiB", name.name));
        } else {
            return ty;
        }
        Type::ERROR
    }

    fn automatic_local(&mut self, entity: &Entity) {
        let Entity { name, ty, specified, attributes, .. } = *entity;
        if specified.thread_local {
            self.error(name.span, "inside a function, a thread-local variable must be `static` or `extern`");
        }
        let local = self.new_local(Some(name.name), ty, name.span);
        self.body.locals[local].alignment = self.requested_alignment(specified, &attributes, ty);
        self.body.locals[local].is_register = specified.storage == Some(Kind::Register);
        self.declare_new(name, Binding::Local(local));
        if self.types.is_variable(ty) && self.types.is_complete(ty) {
            self.forbid_initializer(entity, "an array of variable length");
            self.allocate(local, name.span);
        } else {
            self.guard_variable_type(ty, name.span);
            let (ty, initializer, known) = self.initialized(ty, entity);
            (self.body.locals[local].ty, self.body.locals[local].known) = (ty, known);
            if let Some(initializer) = initializer {
                self.initialize_local(
                    local,
                    initializer,
                    name.span.to(entity.syntax.initializer.map_or(name.span, ast::Initializer::span)),
                );
            } else if self.types.is_scalar(ty) {
                self.emit(StatementKind::Forget(local), Span::NONE);
            }
        }
        if let Some(cleanup) = attributes.cleanup {
            let (function, variable) = (self.name(cleanup.name, cleanup.span), self.local(local, name.span));
            let address = self.address_as(variable, self.ty(variable), name.span);
            let call = self.call_with(function, vec![address], cleanup.span);
            self.add_guard(Some(call), name.span);
        }
    }

    /// Takes a variable-length array from the stack until its scope is left.
    fn allocate(&mut self, array: LocalId, span: Span) {
        let saved = self.new_local(None, Type::ULONG, span);
        let (saved, mark) = (self.local(saved, span), self.intrinsic(Intrinsic::StackSave, &[], Type::ULONG, span));
        let save = self.assign(saved, mark, span);
        self.evaluate(save);
        let size = self.size_of(self.body.locals[array].ty, span);
        self.emit(StatementKind::Allocate(array, size), span);
        // With the declaration's span, a debugger would step back to that line at the end of the scope.
        let mark = self.node(ExprKind::Load(saved), Type::ULONG, Span::NONE);
        let restore = self.intrinsic(Intrinsic::StackRestore, &[mark], Type::VOID, Span::NONE);
        self.add_guard(Some(restore), span);
    }

    /// C17 6.9.2p2: at the end of the unit, an array whose length was never given has one element.
    pub(super) fn complete_tentative_definitions(&mut self) {
        for id in self.globals.ids() {
            let Global { name, span, mut ty, definition: Definition::Tentative, .. } = self.globals[id] else {
                continue;
            };
            if let TypeKind::Array(element, Length::Unknown) = self.types.kind(ty) {
                self.warning(span, format!("`{name}` is given no length, so it has one element"));
                ty = self.types.array_of(element, Length::Fixed(1));
            }
            self.globals[id].ty = self.variable_type(ty, Identifier { name, span });
        }
    }

    pub(super) fn static_assertion(&mut self, assertion: &ast::StaticAssertion) {
        if self.integer_constant(assertion.condition, "the condition of a static assertion") == Some(0) {
            let message = assertion.message.and_then(|message| self.string_text(message));
            self.error(
                assertion.condition.span,
                format!("static assertion failed{}", message.map_or(String::new(), |text| format!(": {text}"))),
            );
        }
    }
}
