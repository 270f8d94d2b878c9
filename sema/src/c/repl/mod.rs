//! A C session: each input becomes modules that can refer, by name, to all that the earlier ones defined.

mod pieces;
mod value;

use bumpalo::Bump;
use mycc_ir::Module;
use mycc_lexer::c::{Kind, Options, Preprocessed, Purpose};
use mycc_parser::c::ast::{self, ExternalDeclaration};
use mycc_parser::c::{Line, outline};
use mycc_source::{Diagnostic, Diagnostics, FileId, Name, SourceMap, Span};

use self::pieces::Piece;
pub use self::value::Memory;
use super::Unit;
use super::check::{Binding, Kept};
use super::globals::{Definition, GlobalId};

/// A clone is a checkpoint to go back to after an error.
#[derive(Clone)]
pub struct Session {
    unit: Unit,
}

/// A module to load, and what to do then.
pub struct Step {
    pub module: Module,
    /// A function to call, with no arguments.
    pub entry: Option<Name>,
    pub value: Option<Value>,
    /// The functions that take the place of earlier ones, for those ones' callers too.
    pub replaces: Vec<Name>,
}

/// An object with a type, found through a symbol.
#[derive(Clone, Copy)]
pub struct Value(Kept);

impl Value {
    pub fn symbol(self) -> Name {
        self.0.symbol
    }
}

/// What a compilation reads and reports to.
pub struct Input<'a> {
    pub sources: &'a mut SourceMap,
    pub file: FileId,
    pub ranges: &'a [std::ops::Range<usize>],
    /// It holds only external declarations, as a file does.
    pub is_file: bool,
    pub diagnostics: &'a mut Diagnostics,
}

impl Session {
    pub fn new(options: &Options) -> Self {
        Self { unit: Unit::incremental(options) }
    }

    /// After `None`, the session is fit only to be dropped.
    pub fn compile(&mut self, mut input: Input) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        self.for_each_piece(&mut input, |session, piece, syntax, input| {
            let step = session.check(piece, syntax, input);
            let found = std::mem::take(&mut session.unit.checker.diagnostics).into_iter();
            let is_shown =
                |found: &Diagnostic| session.unit.is_worth_showing(found, &syntax.doubtful_spans, input.sources);
            input.diagnostics.extend(found.filter(is_shown));
            steps.push(step);
        });
        steps.into_iter().collect::<Option<_>>().filter(|_| !input.diagnostics.has_errors())
    }

    /// Stops after the first piece that has an error.
    fn for_each_piece(
        &mut self,
        input: &mut Input,
        mut visit: impl FnMut(&mut Self, &Piece, &ast::TranslationUnit, &mut Input),
    ) {
        let all = self.preprocess(input);
        let typed = input.sources.file(input.file).span();
        let mut start = 0;
        while all.tokens[start].kind != Kind::End && !input.diagnostics.has_errors() {
            let piece = Piece::take(&all, &mut start, (!input.is_file).then_some(typed), &self.unit.parser);
            let arena = Bump::new();
            let syntax = self.unit.parser.parse(&piece.tokens, &arena, input.diagnostics);
            visit(self, &piece, &syntax, input);
        }
    }

    fn preprocess(&mut self, input: &mut Input) -> Preprocessed {
        self.unit.preprocessor.run(input.sources, input.file, input.ranges, Purpose::Compile, input.diagnostics)
    }

    fn check(&mut self, piece: &Piece, syntax: &ast::TranslationUnit, input: &Input) -> Option<Step> {
        let Unit { preprocessor, checker, .. } = &mut self.unit;
        checker.macro_names = preprocessor.macro_names().collect();
        let mut defined = Vec::new();
        for &declaration in syntax.declarations.iter().filter(|_| piece.role != pieces::Role::Statements) {
            let (specifiers, function) = match declaration {
                ExternalDeclaration::Declaration(declaration) => (declaration.specifiers, None),
                ExternalDeclaration::Function(function) => (function.specifiers, function.declarator.declarator.name),
                _ => continue,
            };
            if !preprocessor.is_system(input.sources, specifiers.span) {
                let earlier = checker.make_way_for(declaration);
                defined.extend(function.map(|name| (name, earlier)));
            }
        }
        let is_damaged = input.diagnostics.has_errors();
        let mut run = |items: &[&ast::Statement], span| {
            checker.check(
                &ast::TranslationUnit { doubtful_names: syntax.doubtful_names.clone(), ..Default::default() },
                is_damaged,
            );
            checker.check_step(items, piece.shows_value, span)
        };
        let (entry, kept) = match (piece.role, &syntax.declarations[..]) {
            (pieces::Role::Statements, [ExternalDeclaration::Function(wrapper)]) => {
                run(wrapper.body.items, wrapper.body.span)
            }
            (pieces::Role::Declaration, &[ExternalDeclaration::Declaration(declaration)]) => {
                let span = declaration.span;
                run(&[&ast::Statement { kind: ast::StatementKind::Declaration(declaration), span }], span)
            }
            (pieces::Role::Statements, _) => return None,
            _ => {
                checker.check(syntax, is_damaged);
                (None, None)
            }
        };
        let replaces = defined.into_iter().filter_map(|(name, earlier)| self.settle(name, earlier)).collect();
        let module = self.unit.checker.finish(&piece.tokens.weak)?;
        Some(Step { module, entry, value: kept.map(Value), replaces })
    }

    /// Gives the name of a function just defined, if it takes the place of the `earlier` one.
    fn settle(&mut self, name: ast::Identifier, earlier: Option<GlobalId>) -> Option<Name> {
        let checker = &mut self.unit.checker;
        let id = checker.global_named(name.name)?;
        checker.give_one_definition(id);
        let (old, new) = (&checker.globals[earlier?], &checker.globals[id]);
        if checker.types.compatible(old.ty, new.ty) {
            return Some(new.link_name);
        }
        if old.is_defined() {
            let was = checker.types.declare(old.ty, name.name.as_str());
            let message = format!("`{}` has a new type, so its earlier callers keep the old `{was}`", name.name);
            checker.diagnostics.push(Diagnostic::warning(name.span, message));
        }
        None
    }

    pub fn tokens(&mut self, mut input: Input) -> Vec<Line> {
        let tokens = self.preprocess(&mut input).tokens;
        super::listing::token_lines(tokens, &self.unit.preprocessor, input.sources)
    }

    pub fn syntax(&mut self, mut input: Input) -> Vec<Line> {
        let mut lines = Vec::new();
        self.for_each_piece(&mut input, |session, piece, syntax, input| {
            let all = outline(syntax, input.sources, |span| !session.unit.preprocessor.is_system(input.sources, span));
            if piece.role != pieces::Role::Statements {
                return lines.extend(all);
            }
            // The statements are all that is inside the last child of the function round them.
            let block = all.iter().rposition(|line| line.depth == 1).map_or(0, |index| index + 1);
            lines.extend(all.into_iter().skip(block).map(|line| Line { depth: line.depth.saturating_sub(2), ..line }));
        });
        lines
    }

    pub fn type_of(&self, value: Value) -> String {
        self.unit.checker.types.spell(value.0.ty)
    }

    /// The value as C would write it, given the address of its symbol.
    pub fn show(&self, Value(kept): Value, address: usize, memory: Memory) -> String {
        value::show(&self.unit.checker.types, kept, address as u64, memory)
    }

    /// What the user has defined, oldest first: each declaration, and its value unless it is a function.
    pub fn definitions(&self, sources: &SourceMap) -> Vec<(String, Option<Value>)> {
        let checker = &self.unit.checker;
        let is_users = |span: Span| !self.unit.preprocessor.is_system(sources, span);
        let current = checker.names.all().iter().filter_map(|declared| match declared.meaning {
            Binding::Global(id) if checker.global_named(declared.name) == Some(id) => Some(&checker.globals[id]),
            _ => None,
        });
        let own = current.filter(|global| matches!(global.definition, Definition::Emitted) && is_users(global.span));
        own.map(|global| {
            let value = Value(Kept { symbol: global.link_name, ty: global.ty, is_indirect: false });
            let has_value = !checker.types.is_function(global.ty) && !global.thread_local;
            (checker.types.declare(global.ty, global.name.as_str()), has_value.then_some(value))
        })
        .collect()
    }

    /// Every name that an input could use, members and macros too.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        let checker = &self.unit.checker;
        let members =
            checker.types.records.values().flat_map(|record| &record.members).filter_map(|member| member.name);
        let tags = checker.tags.all().iter().map(|tag| tag.name);
        checker
            .names
            .all()
            .iter()
            .map(|declared| declared.name)
            .chain(tags)
            .chain(members)
            .chain(self.unit.preprocessor.macro_names())
    }

    /// Whether the user declared the name, rather than a system header. `None` if nothing has.
    pub fn is_users_name(&self, name: &str, sources: &SourceMap) -> Option<bool> {
        let declared = self.unit.checker.names.find(Name::new(name))?;
        Some(!self.unit.preprocessor.is_system(sources, declared.span))
    }
}
