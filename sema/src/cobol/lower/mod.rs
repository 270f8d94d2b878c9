//! Checks the procedure division and turns it into IR.
//!
//! The same code runs twice. The first run, the survey, reports every mistake, throws its IR away, and notes how each
//! item and paragraph is used. From that, `plan` decides which numeric items can live as binary integers and which
//! PERFORM ranges become functions. The second run writes the module.
//!
//! Invariant: an item's storage is reached only through `place`, so the survey cannot miss a use of its bytes.

mod accept;
mod activation;
mod arithmetic;
mod call;
mod code;
mod codec;
mod condition;
mod debug;
mod display;
mod edit;
mod files;
mod float;
mod flow;
mod initialize;
mod inspect;
mod intrinsic;
mod library;
mod locking;
mod markup;
mod moves;
mod number;
mod place;
mod plan;
mod program;
mod report;
mod routines;
mod search;
mod sort;
mod statement;
mod strings;
mod term;
mod text;

use mycc_ir::{BlockId, Builder, Module, Signature, SymbolId, Type, Value};
use mycc_parser::cobol::ast::Program;
use mycc_source::{Diagnostics, SourceMap};
use rustc_hash::FxHashMap;

use super::Options;
use super::data::{Checked, Declarations, Environment};
use code::{Cell, Pool};
use plan::{Plan, Survey};
use routines::Routine;

/// What does not change while a source file is lowered.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub programs: &'a [Program],
    pub data: &'a Declarations<'a>,
    pub sources: &'a SourceMap,
    pub options: &'a Options,
}

pub(super) fn lower(input: Input, diagnostics: &mut Diagnostics) -> Option<Module> {
    let labels: Vec<_> = input.programs.iter().map(flow::Labels::new).collect();
    let errors = diagnostics.error_count();
    let mut survey = Lowering::new(input, &labels, None, diagnostics);
    survey.survey();
    let survey = survey.notes;
    if diagnostics.error_count() > errors {
        return None;
    }
    let (plan, mut repeated) = (Plan::new(input, survey), Diagnostics::default());
    let module = Lowering::new(input, &labels, Some(&plan), &mut repeated).write_module();
    diagnostics.extend(repeated.into_vec().into_iter().filter(|found| found.severity == mycc_source::Severity::Error));
    (diagnostics.error_count() == errors).then_some(module)
}

struct Lowering<'a, 'd> {
    programs: &'a [Program],
    data: &'a Declarations<'a>,
    sources: &'a SourceMap,
    options: &'a Options,
    labels: &'a [flow::Labels],
    /// Absent during the survey.
    plan: Option<&'a Plan>,
    notes: Survey,
    diagnostics: &'d mut Diagnostics,
    module: Module,
    pool: Pool,
    cells: FxHashMap<Cell, SymbolId>,
    imports: FxHashMap<String, SymbolId>,
    routines: FxHashMap<Routine, SymbolId>,
    unwritten: Vec<Routine>,
    /// For each program with an activation record, the constant that holds the size of its large temporaries, and
    /// that size so far.
    scratch_sizes: FxHashMap<usize, (SymbolId, u64)>,
    /// The program whose names are in scope.
    program: usize,
    code: Builder,
    frame: Frame,
}

/// Where control can go from the statement being lowered.
#[derive(Default)]
struct Frame {
    paragraph: usize,
    /// The program and paragraph whose flow is being noted.
    surveyed: Option<(usize, usize)>,
    /// The blocks at which paragraphs start and end, and those of them that are still empty.
    points: FxHashMap<flow::Point, BlockId>,
    pending: Vec<flow::Point>,
    next_sentence: Option<BlockId>,
    /// The code may run many times, so its speed matters more than its size.
    repeats: bool,
    /// For each inline PERFORM, where EXIT PERFORM CYCLE and EXIT PERFORM lead.
    loops: Vec<[BlockId; 2]>,
    /// In a statement with a SIZE ERROR phrase, the flag that records one.
    size_error: Option<Value>,
    /// The address of the activation record, in a program that has one.
    activation: Option<Value>,
}

impl<'a, 'd> Lowering<'a, 'd> {
    fn new(
        input: Input<'a>,
        labels: &'a [flow::Labels],
        plan: Option<&'a Plan>,
        diagnostics: &'d mut Diagnostics,
    ) -> Self {
        let Input { programs, data, sources, options } = input;
        let mut module = Module::default();
        Self {
            programs,
            data,
            sources,
            options,
            labels,
            plan,
            notes: Survey::new(input),
            diagnostics,
            pool: Pool::new(&mut module),
            module,
            cells: FxHashMap::default(),
            imports: FxHashMap::default(),
            routines: FxHashMap::default(),
            unwritten: Vec::new(),
            scratch_sizes: FxHashMap::default(),
            program: 0,
            code: Builder::new(Signature::new(&[], Type::Void)),
            frame: Frame::default(),
        }
    }

    fn survey(&mut self) {
        for program in 0..self.programs.len() {
            self.program = program;
            self.check_declaratives();
            (0..self.programs[program].paragraphs.len()).for_each(|paragraph| self.survey_paragraph(paragraph));
            self.routine(Routine::Entry(program));
        }
        self.routine(Routine::Main);
        self.write_routines();
    }

    fn write_module(mut self) -> Module {
        self.routine(Routine::Main);
        for program in 0..self.programs.len() {
            self.routine(Routine::Entry(program));
            for paragraph in (0..self.programs[program].paragraphs.len()).filter(|_| self.options.coverage) {
                self.routine(Routine::Range(flow::Range { program, first: paragraph, last: paragraph }));
            }
        }
        let function = self.routine(Routine::Register);
        // Programs are registered before the constructors of C code, which may call them.
        self.module.constructors.push(mycc_ir::Hook { function, priority: 100 });
        self.write_routines();
        if let Some(plan) = self.plan.filter(|_| self.options.describes_items) {
            self.describe_programs(plan);
        }
        self.pool.finish(&mut self.module);
        self.module
    }

    fn environment(&self) -> &'a Environment {
        &self.data.scopes[self.program].environment
    }

    fn report<T>(&mut self, result: Checked<T>) -> Option<T> {
        result.map_err(|error| self.diagnostics.push(*error)).ok()
    }

    /// Resolves names as another program would: the one that declared a GLOBAL file or table.
    fn in_scope_of<T>(&mut self, program: usize, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.program, program);
        let result = lower(self);
        self.program = outer;
        result
    }
}
