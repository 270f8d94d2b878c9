//! The order of the passes. Work is per function and on demand, so a function that never runs costs nothing here.

use std::sync::OnceLock;

use mycc_source::{IdVec, meter};

use crate::analysis::Cfg;
use crate::analysis::program::ProgramFacts;
use crate::{
    BlockId, Definition, Function, Linkage, Module, Probe, SymbolId, Target, Visibility, abi, lower, passes, tiering,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Variables stay in memory and instructions stay as written.
    Unoptimised,
    Optimised,
}

/// What code outside the module can do to its non-local symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Nothing: there is no such code, libraries aside.
    WholeProgram,
    /// Use them.
    Object,
    /// Use them and replace them, as with a shared library or a line of the REPL.
    Interposable,
}

/// Shown the function after each pass, with the pass's name.
pub type Observer<'a> = &'a mut dyn FnMut(&'static str, &Function);

/// A module and what has been learnt about it. Results do not depend on the order in which they are asked for.
pub struct Optimiser {
    pub module: Module,
    pub level: Level,
    pub scope: Scope,
    /// Runs the verifier after every pass, and panics with the name of one that breaks the IR.
    pub verifies: bool,
    facts: OnceLock<ProgramFacts>,
    tidied: IdVec<SymbolId, OnceLock<Function>>,
}

/// One function on its way through the passes.
struct Run<'a> {
    optimiser: &'a Optimiser,
    id: SymbolId,
    function: Function,
    is_hot: bool,
    observer: Option<Observer<'a>>,
}

impl Optimiser {
    pub fn new(module: Module, level: Level, scope: Scope) -> Self {
        let tidied = module.symbols.ids().map(|_| OnceLock::new()).collect();
        Self { module, level, scope, verifies: false, facts: OnceLock::new(), tidied }
    }

    /// The function optimised and still portable.
    pub fn optimised<'a>(&'a self, id: SymbolId, observer: Option<Observer<'a>>) -> Function {
        let mut run = self.start(id, observer);
        run.optimise();
        run.pass("drop unused slots", lower::drop_unused_slots);
        run.function
    }

    /// The function as an engine takes it: optimised, with calls in registers and only simple instructions left.
    pub fn lowered<'a>(&'a self, id: SymbolId, target: Target, observer: Option<Observer<'a>>) -> Function {
        self.start(id, observer).finish(target)
    }

    /// The same, for a function that has been seen to run often and so is worth more inlining.
    pub fn lowered_hot(&self, id: SymbolId, target: Target) -> Function {
        Run { is_hot: true, ..self.start(id, None) }.finish(target)
    }

    /// The function for an interpreter, barely optimised, and reporting to `probe` when it gets hot.
    /// `None` if it has a loop that no continuation could take over, or is not to be optimised.
    pub fn counting(&self, id: SymbolId, probe: Probe) -> Option<Function> {
        let _working = meter::start(meter::Work::Optimise);
        let mut run = self.start(id, None);
        // A continuation runs below the interpreter's variable-length arrays, and so cannot release them.
        let is_tied_to_frame = self.resumes(&run.function)
            || run.function.signature.variadic.is_some()
            || !lower::find_required_restores(&run.function).is_empty();
        if self.level == Level::Unoptimised || (is_tied_to_frame && Cfg::new(&run.function).has_cycle()) {
            return None;
        }
        run.make_ready();
        run.pass("add counters", |function| tiering::add_counters(function, probe));
        run.lower(Target::Bytecode, false);
        Some(run.function)
    }

    /// What takes over from the [counting](Self::counting) function at the loop that `block` starts.
    pub fn continuation(&self, id: SymbolId, block: BlockId, target: Target) -> Function {
        let _working = meter::start(meter::Work::Optimise);
        let mut run = self.start(id, None);
        run.make_ready();
        run.pass("start in a loop", |function| tiering::start_at(function, block));
        run.promote_variables();
        run.simplify();
        run.promote_aggregates();
        run.inline_and_optimise();
        run.lower(target, true);
        run.function
    }

    /// The whole module, with every function optimised.
    pub fn optimised_module(&self) -> Module {
        let mut module = self.module.clone();
        for (id, _) in self.module.functions() {
            module.symbols[id].definition = Definition::Function(Box::new(self.optimised(id, None)));
        }
        module
    }

    /// Whether this module's definition is the one that the running program will use.
    pub fn is_final(&self, id: SymbolId) -> bool {
        let symbol = &self.module.symbols[id];
        let is_replaceable = match (self.scope, symbol.linkage) {
            (Scope::WholeProgram, _) | (_, Linkage::Local) => false,
            (_, Linkage::Weak | Linkage::Common) => true,
            (scope, Linkage::Global) => scope == Scope::Interposable && symbol.visibility == Visibility::Default,
        };
        symbol.is_defined() && !is_replaceable
    }

    /// Whether a shared library made of this module would offer the symbol to others.
    pub fn is_exported(&self, id: SymbolId) -> bool {
        let symbol = &self.module.symbols[id];
        self.scope != Scope::WholeProgram && symbol.linkage != Linkage::Local && symbol.visibility != Visibility::Hidden
    }

    /// Whether the function calls `setjmp` or its like, and so must keep its values in memory.
    pub fn resumes(&self, function: &Function) -> bool {
        function.calls().any(|(_, call)| {
            function.direct_callee(call).is_some_and(|callee| self.module.symbols[callee].returns_twice)
        })
    }

    pub(crate) fn facts(&self) -> &ProgramFacts {
        self.facts.get_or_init(|| ProgramFacts::new(self))
    }

    /// The function as the inliner copies it: simplified, with its own calls still calls.
    pub(crate) fn tidied(&self, id: SymbolId) -> &Function {
        self.tidied[id].get_or_init(|| {
            let mut run = self.start(id, None);
            run.tidy();
            run.function
        })
    }

    fn start<'a>(&'a self, id: SymbolId, observer: Option<Observer<'a>>) -> Run<'a> {
        let function = self.module.symbols[id].function().expect("only a defined function is compiled").clone();
        Run { optimiser: self, id, function, is_hot: false, observer }
    }

    pub fn optimises(&self, function: &Function) -> bool {
        self.level == Level::Optimised && !self.resumes(function)
    }
}

impl Run<'_> {
    fn finish(mut self, target: Target) -> Function {
        let _working = meter::start(meter::Work::Optimise);
        self.optimise();
        self.lower(target, self.optimiser.optimises(&self.function));
        self.function
    }

    fn optimise(&mut self) {
        if self.optimiser.optimises(&self.function) {
            self.tidy();
            self.inline_and_optimise();
        } else {
            self.make_ready();
        }
    }

    /// The least that any engine needs, and promotion where it is allowed.
    fn make_ready(&mut self) {
        if self.optimiser.optimises(&self.function) {
            self.promote_variables();
        } else {
            self.pass("clean up blocks", passes::clean_blocks);
        }
        if lower::has_wide_operations(&self.function) {
            self.pass("split wide values", lower::split_wide_values);
        }
    }

    fn inline_and_optimise(&mut self) {
        let (optimiser, id, is_hot) = (self.optimiser, self.id, self.is_hot);
        if self.pass("inline calls", |function| passes::inline_calls(function, id, optimiser, is_hot)) {
            self.simplify();
            self.promote_aggregates();
        }
        // One round makes the constants that a second can follow.
        for _ in 0..2 {
            if !self.pass("thread jumps", passes::thread_jumps) {
                break;
            }
            self.promote_variables();
            self.simplify();
        }
        if Cfg::new(&self.function).has_cycle() {
            self.optimise_loops();
        } else {
            self.forward_memory();
        }
    }

    /// The cheap passes that a function gets before any other copies it.
    fn tidy(&mut self) {
        self.make_ready();
        self.simplify();
        self.promote_aggregates();
        let id = self.id;
        if self.optimiser.is_final(id)
            && self.pass("remove tail recursion", |function| passes::remove_tail_recursion(function, id))
        {
            self.clean_up();
        }
    }

    fn optimise_loops(&mut self) {
        let optimiser = self.optimiser;
        if self.pass("rotate loops", passes::rotate_loops) {
            self.promote_variables();
        }
        self.forward_memory();
        if self.pass("hoist invariants", |function| passes::hoist_invariants(function, optimiser)) {
            self.pass("promote variables", passes::promote);
        }
        self.clean_up();
        // A second time for loops around those, whose bounds may have become constants.
        for _ in 0..2 {
            if !self.pass("unroll loops", passes::unroll_loops) {
                break;
            }
            self.promote_variables();
            self.simplify();
            self.promote_aggregates();
            self.forward_memory();
        }
        let bounded = self.pass("simplify", |function| passes::simplify(function, optimiser));
        if self.pass("widen counters", |function| passes::widen_counters(function, &bounded)) {
            self.clean_up();
            self.simplify();
        }
        self.clean_up();
        if self.pass("hoist invariants", |function| passes::hoist_invariants(function, optimiser)) {
            self.pass("promote variables", passes::promote);
        }
        self.clean_up();
    }

    fn lower(&mut self, target: Target, optimises: bool) {
        let optimiser = self.optimiser;
        let slots_before = self.function.slots.len();
        let has_aggregates = self.function.calls().any(|(_, call)| call.signature.has_aggregates())
            || self.function.signature.has_aggregates();
        self.pass("lower calls", |function| abi::lower_calls(function, target));
        if optimises && (has_aggregates || self.function.slots.len() > slots_before) {
            self.simplify();
            self.promote_aggregates();
        }
        if optimises && target == Target::X86_64 {
            while self.pass("convert branches", passes::convert_branches) {
                self.clean_up();
            }
            if self.pass("vectorise loops", |function| passes::vectorise_loops(function, optimiser)) {
                self.simplify();
            }
        }
        if optimises && target != Target::Bytecode && self.pass("lower divisions", lower::lower_divisions) {
            self.simplify();
        }
        if optimises && self.pass("copy latches", passes::copy_latches) {
            self.pass("clean up blocks", passes::clean_blocks);
        }
        self.pass("lower alloca", lower::lower_alloca);
        if target == Target::Riscv64 {
            self.pass("widen atomics", lower::widen_atomics);
        }
        self.pass("lower copies", |function| lower::lower_copies(function, target));
        self.pass("lower switches", lower::lower_switches);
        self.pass("align slots", lower::align_slots);
        if optimiser.resumes(&self.function) {
            self.pass("keep values in memory", |function| lower::keep_values_in_memory(function, &optimiser.module));
        }
        self.pass("sort blocks", crate::edit::sort_blocks);
        self.pass("drop unused slots", lower::drop_unused_slots);
    }

    fn promote_variables(&mut self) {
        self.pass("clean up blocks", passes::clean_blocks);
        self.pass("promote variables", passes::promote);
        self.pass("clean up blocks", passes::clean_blocks);
    }

    /// Promoting a pointer to a slot frees that slot in turn, so this repeats.
    fn promote_aggregates(&mut self) {
        while !self.function.slots.is_empty() && self.pass("split aggregates", passes::split_aggregates) {
            self.pass("promote variables", passes::promote);
            self.simplify();
        }
        self.pass("drop unused slots", lower::drop_unused_slots);
    }

    fn forward_memory(&mut self) {
        let optimiser = self.optimiser;
        self.pass("forward memory", |function| passes::forward_memory(function, optimiser));
        self.simplify();
    }

    fn simplify(&mut self) {
        let optimiser = self.optimiser;
        self.pass("simplify", |function| passes::simplify(function, optimiser));
        self.clean_up();
    }

    fn clean_up(&mut self) {
        self.pass("remove dead code", passes::remove_dead_code);
        self.pass("clean up blocks", passes::clean_blocks);
    }

    fn pass<T>(&mut self, name: &'static str, pass: impl FnOnce(&mut Function) -> T) -> T {
        let result = pass(&mut self.function);
        self.finished(name);
        result
    }

    fn finished(&mut self, pass: &'static str) {
        let module = &self.optimiser.module;
        if self.optimiser.verifies
            && let Err((_, problem)) = crate::verify::verify_function(module, &self.function)
        {
            let lines = crate::text::function_lines(module, self.id, &self.function);
            panic!(
                "`{pass}` broke the IR: {problem}\n{}",
                lines.into_iter().map(|line| line.text + "\n").collect::<String>()
            );
        }
        if let Some(observer) = &mut self.observer {
            observer(pass, &self.function);
        }
    }
}
