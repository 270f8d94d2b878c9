//! The JIT: compiles each function on its first call, and then points its callers straight at it.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, PoisonError};

use cranelift_codegen::binemit::Reloc;
use cranelift_jit::{BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{Linkage, Module as _, ModuleReloc, ModuleRelocTarget, ModuleResult};
use mycc_host::{Engine, Frame, Program, Slot, allocate_code, exit_with_fatal_error, helper_address};
use mycc_ir::{Function, SymbolId};
use mycc_source::{Name, Span};
use rustc_hash::FxHashMap;

use crate::codegen::{Code, CodeGenerator, Cpu, Linking, Referent};
use crate::x86_64::variadic_thunk;

#[derive(Default)]
pub struct Jit {
    /// Set up by the first compilation.
    compiler: Mutex<Option<Compiler>>,
    /// By start address.
    compiled: Mutex<BTreeMap<usize, Compiled>>,
}

struct Compiled {
    name: Name,
    size: usize,
    spans: Vec<(u32, Span)>,
}

impl Engine for Jit {
    fn prepare(&self, slot: &'static Slot) {
        let function = slot.program().optimiser.lowered(slot.symbol, Cpu::Host.target(), None);
        let code = self.compile(slot.program(), slot.symbol, &function);
        self.install(slot, code);
    }

    fn locate(&self, address: usize) -> Option<Frame> {
        let compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let (start, function) =
            compiled.range(..=address).next_back().filter(|(start, function)| address - *start < function.size)?;
        Some(Frame { function: function.name, span: Code::span_at(&function.spans, (address - start) as u32) })
    }
}

impl Jit {
    /// On a processor with FMA, a call to a function of this name with three floats becomes that instruction.
    pub const FUSED_MULTIPLY_ADD: &str = ".fma";

    /// Compiles `function`, a lowered form of symbol `id`, and gives the address of its code.
    pub fn compile(&self, program: &'static Program, id: SymbolId, function: &Function) -> usize {
        let name = program.optimiser.module.symbols[id].name;
        let mut compiler = self.compiler.lock().unwrap_or_else(PoisonError::into_inner);
        let compiler = compiler.get_or_insert_with(|| {
            Compiler::new(program.optimiser.verifies).unwrap_or_else(|error| exit_with_fatal_error(&error))
        });
        let code = compiler.generator.compile_lowered(&program.optimiser, id, function, Linking::InMemory(program));
        let code = code.unwrap_or_else(|error| exit_with_fatal_error(&error.message));
        let start = compiler.define(program, name, &code).unwrap_or_else(|error| exit_with_fatal_error(&error));
        let compiled = Compiled { name, size: code.bytes.len(), spans: code.spans };
        self.compiled.lock().unwrap_or_else(PoisonError::into_inner).insert(start, compiled);
        start
    }

    /// Makes `code` the function behind `slot`.
    pub fn install(&self, slot: &'static Slot, code: usize) {
        slot.run_code(code);
        let mut compiler = self.compiler.lock().unwrap_or_else(PoisonError::into_inner);
        let sites = compiler.as_mut().and_then(|compiler| compiler.calls_to_stubs.remove(&slot.stub));
        // Another thread may be running the call. It sees the old target or the new if they share a cache line.
        for site in sites.into_iter().flatten().filter(|site| site % 64 <= 60) {
            let displacement = code.wrapping_sub(site + 4) as i32;
            // SAFETY: the site is the operand of a call in code of ours, which stays mapped and writable.
            unsafe {
                std::arch::asm!("mov dword ptr [{}], {:e}", in(reg) site, in(reg) displacement, options(nostack))
            };
        }
    }
}

struct Compiler {
    generator: CodeGenerator,
    module: JITModule,
    /// Every address is known, so each relocation is a distance from this one imported symbol.
    origin: ModuleRelocTarget,
    thunks: FxHashMap<u32, usize>,
    /// For each stub whose function is not compiled yet, the calls that go through it.
    calls_to_stubs: FxHashMap<usize, Vec<usize>>,
    definitions: u32,
}

const ORIGIN: usize = 1;

impl Compiler {
    fn new(verifies: bool) -> Result<Self, Box<dyn std::error::Error>> {
        let generator = CodeGenerator::new(Cpu::Host, false, verifies);
        let mut builder = JITBuilder::with_isa(generator.isa.clone(), cranelift_module::default_libcall_names());
        builder.symbol("origin", ORIGIN as *const u8).memory_provider(Box::new(HostMemory));
        let mut module = JITModule::new(builder);
        let origin = module.declare_data("origin", Linkage::Import, false, false)?.into();
        Ok(Self {
            generator,
            module,
            origin,
            thunks: FxHashMap::default(),
            calls_to_stubs: FxHashMap::default(),
            definitions: 0,
        })
    }

    fn define(&mut self, program: &Program, name: Name, code: &Code) -> Result<usize, Box<dyn std::error::Error>> {
        let mut relocations = Vec::with_capacity(code.relocations.len());
        let mut waiting = Vec::new();
        for relocation in &code.relocations {
            let target = match relocation.referent {
                Referent::Symbol(symbol) => {
                    let stub = program.address(symbol);
                    // A function that may be redefined is always called through its stub.
                    let callee = Slot::behind(stub)
                        .filter(|_| program.optimiser.is_final(symbol) && relocation.kind == Reloc::X86CallPCRel4);
                    waiting.extend(
                        callee.filter(|slot| slot.code().is_none()).map(|_| (stub, relocation.offset as usize)),
                    );
                    callee.and_then(Slot::code).unwrap_or(stub)
                }
                Referent::Helper(helper) => helper_address(helper),
                Referent::VariadicThunk { stack_bytes } => self.thunk(stack_bytes)?,
                other => return Err(format!("the JIT cannot link to {other:?}").into()),
            };
            let addend = target as i64 - ORIGIN as i64 + relocation.addend;
            relocations.push(ModuleReloc {
                offset: code.lead + relocation.offset,
                kind: relocation.kind,
                name: self.origin.clone(),
                addend,
            });
        }
        let start = self.define_bytes(name.as_str(), code.align, &code.padded(), &relocations)? + code.lead as usize;
        waiting
            .into_iter()
            .for_each(|(stub, offset)| self.calls_to_stubs.entry(stub).or_default().push(start + offset));
        Ok(start)
    }

    fn thunk(&mut self, stack_bytes: u32) -> Result<usize, Box<dyn std::error::Error>> {
        if !self.thunks.contains_key(&stack_bytes) {
            let thunk = self.define_bytes("variadic call", 16, &variadic_thunk(stack_bytes), &[])?;
            self.thunks.insert(stack_bytes, thunk);
        }
        Ok(self.thunks[&stack_bytes])
    }

    fn define_bytes(
        &mut self,
        name: &str,
        align: u32,
        bytes: &[u8],
        relocations: &[ModuleReloc],
    ) -> Result<usize, Box<dyn std::error::Error>> {
        self.definitions += 1;
        let id = self.module.declare_function(
            &format!("{name}#{}", self.definitions),
            Linkage::Local,
            &self.module.make_signature(),
        )?;
        self.module.define_function_bytes(id, align.into(), bytes, relocations)?;
        self.module.finalize_definitions()?;
        Ok(self.module.get_finalized_function(id) as usize)
    }
}

/// Packs functions next to the stubs. cranelift-jit's own providers spend a page and a system call on each.
struct HostMemory;

impl JITMemoryProvider for HostMemory {
    fn allocate(&mut self, size: usize, align: u64, _: JITMemoryKind) -> io::Result<*mut u8> {
        allocate_code(size, align as usize)
    }

    /// The code lasts as long as the process.
    unsafe fn free_memory(&mut self) {}

    /// The memory is executable already.
    fn finalize(&mut self, _: BranchProtection) -> ModuleResult<()> {
        Ok(())
    }
}
