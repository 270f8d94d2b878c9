//! Facts about a whole module: which data only it can reach, what each function may write, and who calls whom.

use fixedbitset::FixedBitSet;
use mycc_source::IdVec;

use super::Cfg;
use super::memory::{Object, Origins, declared_effects};
use crate::{Definition, Effects, Function, Linkage, Op, Optimiser, Scope, SymbolId, SymbolKind, Terminator};

/// What a call of one function may have written by the time it returns.
#[derive(Clone, Default, PartialEq)]
pub struct Writes {
    /// Memory whose address has escaped.
    pub shared: bool,
    /// By the numbers of private symbols.
    private: FixedBitSet,
}

#[derive(Clone, Default)]
struct SymbolFacts {
    has_escaped: bool,
    is_written: bool,
    is_constant: bool,
    may_have_other_names: bool,
    private_number: Option<usize>,
    calls: u32,
    /// `None` if a call may write anything.
    writes: Option<Writes>,
}

/// What one function does itself, on the paths that can return.
#[derive(Default)]
struct Deeds {
    written: Vec<SymbolId>,
    writes_shared: bool,
    writes_anything: bool,
    callees: Vec<SymbolId>,
}

pub struct ProgramFacts(IdVec<SymbolId, SymbolFacts>);

impl ProgramFacts {
    pub fn new(optimiser: &Optimiser) -> Self {
        let module = &optimiser.module;
        let mut facts = Self(IdVec::filled(SymbolFacts::default(), module.symbols.len()));
        let mut deeds: IdVec<SymbolId, Deeds> = IdVec::new();
        for (id, symbol) in module.symbols.iter() {
            deeds.push(symbol.function().map(|function| facts.survey(optimiser, function)).unwrap_or_default());
            if symbol.function().is_none() {
                symbol.for_each_reference(|target, _| facts.0[target].has_escaped = true);
            }
            if let Definition::Alias(target) = symbol.definition {
                facts.0[target].may_have_other_names = true;
            }
            let is_visible = symbol.linkage != Linkage::Local && optimiser.scope != Scope::WholeProgram;
            facts.0[id].has_escaped |= is_visible || symbol.retained;
            facts.0[id].may_have_other_names |= symbol.data().is_none() || !optimiser.is_final(id);
        }
        module
            .constructors
            .iter()
            .chain(&module.destructors)
            .for_each(|hook| facts.0[hook.function].has_escaped = true);
        let mut private_count = 0;
        for (id, symbol) in
            module.symbols.iter().filter(|&(id, symbol)| symbol.kind == SymbolKind::Data && optimiser.is_final(id))
        {
            let (known, Some(data)) = (&mut facts.0[id], symbol.data()) else { continue };
            known.is_constant = data.read_only || !(known.has_escaped || known.is_written);
            if !known.has_escaped && !known.is_constant {
                known.private_number = Some(private_count);
                private_count += 1;
            }
        }
        facts.spread_writes(optimiser, &deeds);
        facts
    }

    fn survey(&mut self, optimiser: &Optimiser, function: &Function) -> Deeds {
        let cfg = Cfg::new(function);
        let origins = Origins::new(function, &cfg);
        origins.for_each_escape(function, &cfg, |object, _| {
            if let Object::Symbol(symbol) = object {
                self.0[symbol].has_escaped = true;
            }
        });
        let (mut deeds, mut before_stopping) = (Deeds::default(), Deeds::default());
        for block in cfg.order.iter().map(|&block| &function.blocks[block]) {
            let deeds = if matches!(block.terminator, Terminator::Trap(_)) { &mut before_stopping } else { &mut deeds };
            for &inst in &block.insts {
                match *function.op(inst) {
                    Op::Store { address: to, .. } | Op::Copy { to, .. } | Op::Fill { to, .. } => match origins.of(to) {
                        Some(Object::Symbol(symbol)) => {
                            self.0[symbol].is_written = true;
                            deeds.written.push(symbol);
                        }
                        Some(Object::Slot(_)) => {}
                        None => deeds.writes_shared = true,
                    },
                    Op::Call(ref call) => {
                        deeds.writes_shared |= call.signature.aggregate_result().is_some();
                        match (declared_effects(optimiser, function, call), function.direct_callee(call)) {
                            (Effects::Any, Some(callee)) => {
                                self.0[callee].calls += 1;
                                deeds.callees.push(callee);
                            }
                            (Effects::Any, None) => deeds.writes_anything = true,
                            (effects, _) => deeds.writes_shared |= effects == Effects::Leaf,
                        }
                    }
                    Op::Load { address, volatile: true, .. } => {
                        // Something unseen may write there.
                        if let Some(Object::Symbol(symbol)) = origins.of(address) {
                            self.0[symbol].is_written = true;
                        }
                    }
                    Op::Load { .. } => {}
                    Op::VaStart(_) | Op::VaArg(_) | Op::VaArgAggregate { .. } => deeds.writes_shared = true,
                    Op::SecondResult(_) | Op::Alloca { .. } | Op::StackSave | Op::StackRestore(_) => {}
                    ref op => deeds.writes_anything |= !op.is_pure(),
                }
            }
        }
        deeds
    }

    /// Adds what each function writes to what its callers write, until nothing changes.
    fn spread_writes(&mut self, optimiser: &Optimiser, deeds: &IdVec<SymbolId, Deeds>) {
        let mut callers: IdVec<SymbolId, Vec<SymbolId>> = IdVec::filled(Vec::new(), deeds.len());
        for (id, function) in optimiser.module.functions() {
            let own = &deeds[id];
            own.callees.iter().for_each(|&callee| callers[callee].push(id));
            let numbers = own.written.iter().map(|&symbol| self.0[symbol].private_number);
            let writes = Writes {
                shared: own.writes_shared || numbers.clone().any(|number| number.is_none()),
                private: numbers.flatten().collect(),
            };
            let is_known = !own.writes_anything && optimiser.is_final(id) && !optimiser.resumes(function);
            self.0[id].writes = is_known.then_some(writes);
        }
        let mut pending: Vec<SymbolId> = deeds.ids().collect();
        while let Some(callee) = pending.pop() {
            let written = self.0[callee].writes.clone();
            for &caller in &callers[callee] {
                match (&mut self.0[caller].writes, &written) {
                    (None, _) => continue,
                    (Some(known), Some(more))
                        if (known.shared || !more.shared) && more.private.is_subset(&known.private) =>
                    {
                        continue;
                    }
                    (Some(known), Some(more)) => {
                        known.shared |= more.shared;
                        known.private.union_with(&more.private);
                    }
                    (known, None) => *known = None,
                }
                pending.push(caller);
            }
        }
    }

    /// Whether the data is only ever reached by its name, in this module.
    pub fn is_private(&self, symbol: SymbolId) -> bool {
        self.0[symbol].private_number.is_some()
    }

    /// Whether the data keeps its initial bytes for ever.
    pub fn is_constant(&self, symbol: SymbolId) -> bool {
        self.0[symbol].is_constant
    }

    pub fn may_have_other_names(&self, symbol: SymbolId) -> bool {
        self.0[symbol].may_have_other_names
    }

    pub fn is_called_once(&self, function: SymbolId) -> bool {
        self.0[function].calls == 1 && !self.0[function].has_escaped
    }

    /// `None` if a call may write anything.
    pub fn writes(&self, function: SymbolId) -> Option<&Writes> {
        self.0[function].writes.as_ref()
    }

    pub fn includes(&self, writes: &Writes, symbol: SymbolId) -> bool {
        self.0[symbol].private_number.is_some_and(|number| writes.private.contains(number))
    }
}
