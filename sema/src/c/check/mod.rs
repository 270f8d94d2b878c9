//! Checks a syntax tree against C's constraints, and builds the typed [`Body`] of each function.
//!
//! Whatever has been reported gets [`Type::ERROR`], about which nothing more is said.

mod atomic;
mod attribute;
mod builtin;
mod call;
mod complex;
mod convert;
mod declaration;
mod declarator;
mod expr;
mod format;
mod function;
mod initializer;
mod node;
mod operator;
mod primary;
mod prompt;
mod scope;
mod specifier;
mod statement;
mod static_data;
mod suggest;
mod switch;
mod tag;
mod vector;

use mycc_lexer::c::{NameTable, Options, Standard, Token};
use mycc_parser::c::ast;
use mycc_source::{Diagnostic, Name, Severity, Span};
use rustc_hash::FxHashSet;

use self::function::FunctionState;
pub use self::prompt::Kept;
pub use self::scope::Binding;
use self::scope::Scopes;
use super::globals::{Definition, GlobalId, Globals};
use super::lower::Emitter;
use super::tree::{Body, ExprId, with_stack};
use super::types::{ERROR_SPELLING, Integer, Length, MemberRequest, Precision, Record, Type, TypeKind, Types};

/// How deep expressions and statements may nest. A sum or a chain of `else if` is as deep as it is long.
const MAX_DEPTH: u32 = 250_000;
const MAX_ERRORS: usize = 100;
const MAX_WARNINGS: usize = 1000;

#[derive(Clone)]
pub struct Checker {
    pub options: Options,
    pub types: Types,
    pub globals: Globals,
    pub names: Scopes<Binding>,
    pub tags: Scopes<Type>,
    /// The function or object that each name with linkage stands for, whether or not it is in scope.
    linked: NameTable<GlobalId>,
    pub emitter: Emitter,
    pub diagnostics: Vec<Diagnostic>,
    errors: usize,
    /// Undeclared names that have been reported, or that text lost to a syntax error may have declared.
    excused: FxHashSet<Name>,
    /// Candidates for "did you mean" that the checker cannot see itself.
    pub macro_names: Vec<Name>,
    /// The function being checked or, outside one, scratch space.
    body: Body,
    function: FunctionState,
    /// Assignments of the lengths of variable-length arrays just declared, which someone must now evaluate.
    pending_lengths: Vec<ExprId>,
    /// The initialiser of an `auto` variable, checked early to learn its type.
    inferred_value: Option<ExprId>,
    depth: u32,
    /// How many parameter lists are open, not counting a definition's.
    open_prototypes: u32,
    /// Inside the initialiser of a static object.
    in_static_initializer: bool,
    /// In any other constant expression, whose floating-point operations are done now.
    requires_constant: bool,
    /// The function made so far for each operation and precision.
    complex_helpers: Vec<(complex::ComplexOperation, Precision, GlobalId)>,
    /// The file has shown itself to be from before C89, so it is forgiven what such programs do.
    old_fashioned: bool,
    va_list: Type,
}

impl Checker {
    pub fn new(options: &Options) -> Self {
        let mut checker = Self {
            options: options.clone(),
            types: Types::new(options.unsigned_char),
            globals: Globals::new(),
            names: Scopes::default(),
            tags: Scopes::default(),
            linked: NameTable::default(),
            emitter: Emitter::new(options),
            diagnostics: Vec::new(),
            errors: 0,
            excused: FxHashSet::default(),
            macro_names: Vec::new(),
            body: Body::default(),
            function: FunctionState::default(),
            pending_lengths: Vec::new(),
            inferred_value: None,
            depth: 0,
            open_prototypes: 0,
            in_static_initializer: false,
            requires_constant: false,
            complex_helpers: Vec::new(),
            old_fashioned: options.standard == Standard::C89,
            va_list: Type::ERROR,
        };
        checker.va_list = checker.va_list_type();
        let predeclared = [
            ("__builtin_va_list", checker.va_list),
            ("__int128_t", Integer::Int128.ty()),
            ("__uint128_t", Integer::UInt128.ty()),
            ("__float80", Type::LONG_DOUBLE),
        ];
        for (name, ty) in predeclared {
            checker.names.declare(Name::new(name), Binding::Typedef(ty), Span::NONE);
        }
        checker
    }

    /// psABI figure 3.34.
    fn va_list_type(&mut self) -> Type {
        let pointer = self.types.pointer_to(Type::VOID);
        let members = [Type::UINT, Type::UINT, pointer, pointer];
        let members = members.map(|ty| MemberRequest {
            name: None,
            ty,
            width: None,
            alignment: 0,
            packed: false,
            span: Span::NONE,
        });
        let id = self.types.records.push(Record { tag: Some(Name::new("__va_list_tag")), ..Record::default() });
        self.types.lay_out(id, &members, 0, None);
        let record = self.types.add(TypeKind::Record(id));
        self.types.array_of(record, Length::Fixed(1))
    }

    /// Checks declarations and lowers the functions among them. `damaged` says that earlier stages found errors.
    pub fn check(&mut self, unit: &ast::TranslationUnit, damaged: bool) {
        self.errors = usize::from(damaged);
        self.excused = unit.doubtful_names.iter().copied().collect();
        for declaration in &unit.declarations {
            match *declaration {
                _ if self.errors > MAX_ERRORS => break,
                ast::ExternalDeclaration::Declaration(declaration) => self.declaration(declaration),
                ast::ExternalDeclaration::Function(function) => self.function_definition(function),
                ast::ExternalDeclaration::StaticAssertion(assertion) => self.static_assertion(assertion),
                ast::ExternalDeclaration::Asm(asm) => self.asm(asm),
                ast::ExternalDeclaration::Empty(span) => {
                    self.extension(span, "ISO C allows no extra `;` outside a function")
                }
            }
            self.body.clear();
            self.pending_lengths.clear();
            self.inferred_value = None;
        }
    }

    /// Ends the text so far. Gives a module of what it defined, unless there were errors.
    pub fn finish(&mut self, weak: &[(Token, Option<Name>)]) -> Option<mycc_ir::Module> {
        for &(name, target) in weak {
            let declared = self.linked.get(name.text).or_else(|| {
                let ty = self.globals[self.linked.get(target?)?].ty;
                Some(self.new_linked(name.text, ty, super::globals::Linkage::External, name.span))
            });
            let Some(id) = declared else { continue };
            self.globals[id].properties.weak = true;
            if let Some(target) = target {
                self.globals[id].definition = Definition::Alias(target);
            }
        }
        self.complete_tentative_definitions();
        let mut emitter = std::mem::take(&mut self.emitter);
        self.emitter.export_all = emitter.export_all;
        if self.errors == 0 {
            emitter.emit_remaining(&self.types, &mut self.globals, &self.options);
        }
        let (module, diagnostics) = emitter.finish();
        diagnostics.into_iter().for_each(|diagnostic| self.report(diagnostic));
        (self.errors == 0).then_some(module)
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        // A type built from an erroneous one, such as a function that returns it, has nothing new to complain of.
        let is_echo = |text: &String| text.contains(ERROR_SPELLING);
        if self.errors > 0 && (is_echo(&diagnostic.message) || diagnostic.notes.iter().any(is_echo)) {
            return;
        }
        if self.errors <= MAX_ERRORS && (diagnostic.severity == Severity::Error || !self.has_said_enough()) {
            self.errors += usize::from(diagnostic.severity == Severity::Error);
            let too_many = Diagnostic::error(diagnostic.primary.span, "too many errors to go on");
            self.diagnostics.push(if self.errors > MAX_ERRORS { too_many } else { diagnostic });
        }
    }

    fn has_said_enough(&self) -> bool {
        self.diagnostics.len() >= MAX_WARNINGS
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::error(span, message));
    }

    fn warning(&mut self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::warning(span, message));
    }

    /// Reports an error, and gives an expression to stand for the faulty one.
    fn invalid(&mut self, span: Span, message: impl Into<String>) -> ExprId {
        self.error(span, message);
        self.erroneous(span)
    }

    /// A broken constraint that is nearly always a bug, but that old programs get away with.
    fn violation(&mut self, diagnostic: Diagnostic) {
        if self.old_fashioned || self.options.permissive {
            return self.tolerated(diagnostic);
        }
        self.report(diagnostic.note("`-fpermissive` makes this a warning"));
    }

    /// A broken constraint that working programs often have: a warning, but for `-pedantic-errors`.
    fn tolerated(&mut self, diagnostic: Diagnostic) {
        let severity = if self.options.pedantic_errors { Severity::Error } else { Severity::Warning };
        self.report(Diagnostic { severity, ..diagnostic });
    }

    /// Something that GNU C allows, and only `-pedantic-errors` minds.
    fn extension(&mut self, span: Span, message: &str) {
        if self.options.pedantic_errors {
            // Not counted: it is dropped later if it turns out to lie in a system header.
            self.diagnostics.push(Diagnostic::error(span, message).note(EXTENSION_NOTE));
        }
    }

    fn new_in_c23(&mut self, span: Span, message: &str) {
        if self.options.standard < Standard::C23 {
            self.extension(span, message);
        }
    }

    /// Goes one level down a tree, or gives `None` past the limit.
    #[inline]
    fn deeper<T>(&mut self, span: Span, inner: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth == MAX_DEPTH {
            self.error(span, format!("expressions and statements may nest at most {MAX_DEPTH} deep"));
            self.errors = MAX_ERRORS + 1;
            return None;
        }
        self.depth += 1;
        let result = with_stack(self.depth, || inner(self));
        self.depth -= 1;
        Some(result)
    }

    fn quote(&self, ty: Type) -> String {
        self.types.quote(ty)
    }
}

/// Marks the errors that do not apply to the system's headers.
pub const EXTENSION_NOTE: &str = "`-pedantic-errors` refuses this extension";
