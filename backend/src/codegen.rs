//! Sets Cranelift up and runs it on one function.

mod fused_loads;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, LibCall, StackSlot, UserExternalName};
use cranelift_codegen::isa::unwind::{UnwindInfo, systemv};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, RelocTarget};
use gimli::write::{Address, FrameDescriptionEntry};
use mycc_host::Program;
use mycc_ir::{Function, Helper, Optimiser, SymbolId, Target};
use mycc_source::{Diagnostic, Span};

use crate::dynamic_frame::{DynamicFrame, Stub, StubUnwindInfo};
use crate::translate::translate;
use crate::{riscv64, x86_64};

/// What the code must run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    /// This very processor, with all its extensions.
    Host,
    /// Any x86-64 processor: nothing later than SSE2.
    X86_64V1,
    /// Any x86-64-v2 processor, which is the default for files.
    X86_64,
    X86_64V3,
    X86_64V4,
    Riscv64,
}

impl Cpu {
    pub fn target(self) -> Target {
        if self == Self::Riscv64 { Target::Riscv64 } else { Target::X86_64 }
    }
}

/// How code reaches symbols.
#[derive(Clone, Copy)]
pub enum Linking {
    /// By the addresses they have in this process.
    InMemory(&'static Program),
    /// Through relocations, position-independently.
    Object,
}

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    Symbol(SymbolId),
    Helper(Helper),
    /// A C library function that Cranelift itself calls.
    Library(&'static str),
    /// See [`x86_64::variadic_thunk`].
    VariadicThunk {
        stack_bytes: u32,
    },
    /// An offset in the same function.
    Label(u32),
}

impl Referent {
    pub(crate) fn encode(self) -> UserExternalName {
        match self {
            Self::Symbol(symbol) => UserExternalName::new(0, symbol.0),
            Self::Helper(helper) => UserExternalName::new(1, helper as u32),
            Self::VariadicThunk { stack_bytes } => UserExternalName::new(2, stack_bytes),
            Self::Library(_) | Self::Label(_) => unreachable!("only Cranelift makes these"),
        }
    }

    fn decode(name: &UserExternalName) -> Self {
        match name.namespace {
            0 => Self::Symbol(SymbolId(name.index)),
            1 => Self::Helper(Helper::ALL[name.index as usize]),
            _ => Self::VariadicThunk { stack_bytes: name.index },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u32,
    pub kind: Reloc,
    pub referent: Referent,
    pub addend: i64,
}

pub struct Code {
    pub bytes: Vec<u8>,
    pub align: u32,
    /// Bytes to leave between the aligned address and the code.
    pub lead: u32,
    pub relocations: Vec<Relocation>,
    /// From each offset on, the code comes from this span.
    pub spans: Vec<(u32, Span)>,
    pub unwind: Option<systemv::UnwindInfo>,
    pub stub_unwind: Option<StubUnwindInfo>,
    /// Each slot that holds a variable, with its offset from the frame pointer.
    pub variables: Vec<(u32, i64)>,
}

impl Code {
    /// The bytes with their lead before them, as traps.
    pub fn padded(&self) -> Vec<u8> {
        [&vec![0xcc; self.lead as usize][..], &self.bytes].concat()
    }

    /// The function's entries for an unwind table. `get_address` maps an offset in its code to an address.
    pub fn build_frame_entries(
        &self,
        get_address: impl Fn(u32) -> Address,
    ) -> impl Iterator<Item = FrameDescriptionEntry> {
        let body = self.unwind.as_ref().map(|unwind| unwind.to_fde(get_address(0)));
        body.into_iter().chain(self.stub_unwind.as_ref().map(|unwind| unwind.to_fde(get_address)))
    }

    pub fn span_at(spans: &[(u32, Span)], offset: u32) -> Span {
        spans[..spans.partition_point(|&(start, _)| start <= offset)].last().map_or(Span::NONE, |&(_, span)| span)
    }
}

pub struct CodeGenerator {
    cpu: Cpu,
    pub isa: OwnedTargetIsa,
    context: Context,
}

impl CodeGenerator {
    pub fn new(cpu: Cpu, is_for_object: bool, verifies: bool) -> Self {
        let isa = build_isa(cpu, is_for_object, verifies).expect("Cranelift knows these settings");
        Self { cpu, isa, context: Context::new() }
    }

    /// Leaves the function's Cranelift IR in the context, and gives the spans that its source locations number.
    fn prepare(
        &mut self,
        optimiser: &Optimiser,
        id: SymbolId,
        function: &Function,
        linking: Linking,
        dynamic_frame: Option<&DynamicFrame>,
    ) -> Result<Vec<Span>, Diagnostic> {
        let frame_size: u64 = function.slots.values().map(|slot| slot.size.next_multiple_of(16)).sum();
        if frame_size > 1 << 30 {
            return Err(failure(optimiser, id, &"its local variables take more than 1 GiB"));
        }
        self.context.clear();
        Ok(translate(optimiser, function, self.cpu, linking, dynamic_frame, &mut self.context.func))
    }

    pub fn clif(&mut self, optimiser: &Optimiser, id: SymbolId) -> Result<String, Diagnostic> {
        let function = optimiser.lowered(id, self.cpu.target(), None);
        let dynamic_frame = DynamicFrame::new(&function, DynamicFrame::INITIAL_CAPACITY);
        self.prepare(optimiser, id, &function, Linking::Object, dynamic_frame.as_ref())?;
        self.context.func.name =
            cranelift_codegen::ir::UserFuncName::testcase(optimiser.module.symbols[id].name.as_str());
        Ok(self.context.func.display().to_string())
    }

    pub fn compile(&mut self, optimiser: &Optimiser, id: SymbolId, linking: Linking) -> Result<Code, Diagnostic> {
        self.compile_lowered(optimiser, id, &optimiser.lowered(id, self.cpu.target(), None), linking)
    }

    pub fn compile_lowered(
        &mut self,
        optimiser: &Optimiser,
        id: SymbolId,
        function: &Function,
        linking: Linking,
    ) -> Result<Code, Diagnostic> {
        let mut capacity = DynamicFrame::INITIAL_CAPACITY;
        let (spans, dynamic_frame, frame_size) = loop {
            let dynamic_frame = DynamicFrame::new(function, capacity);
            let spans = self.prepare(optimiser, id, function, linking, dynamic_frame.as_ref())?;
            fused_loads::mark_loads(&mut self.context.func);
            let compiled = (self.context.compile(&*self.isa, &mut ControlPlane::default()))
                .map_err(|error| failure(optimiser, id, &format_args!("{:?}", error.inner)))?;
            let frame_size = compiled.buffer.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset);
            if dynamic_frame.is_none() || frame_size <= capacity {
                break (spans, dynamic_frame, frame_size);
            }
            capacity = frame_size;
        };
        let isa = &*self.isa;
        let compiled = self.context.compiled_code().expect("it was compiled just now");
        let mut bytes = compiled.code_buffer().to_vec();
        mycc_source::meter::add_code(bytes.len());
        if self.cpu == Cpu::Riscv64 {
            riscv64::mark_division_faults(&mut bytes, compiled.buffer.traps());
            let ranges = compiled.buffer.get_srclocs_sorted().iter();
            ranges.for_each(|range| riscv64::round_dynamically(&mut bytes, range.start..range.end));
        } else {
            x86_64::raise_division_faults(&mut bytes, compiled.buffer.traps());
        }
        let names = self.context.func.params.user_named_funcs();
        let located = fused_loads::list_locations(compiled.buffer.get_srclocs_sorted(), compiled.buffer.traps());
        let heading = (0, optimiser.module.symbols[id].span);
        let mut spans: Vec<_> = [heading]
            .into_iter()
            .chain(located.into_iter().map(|(offset, location)| (offset, spans[location])))
            .collect();
        let find_stub = |target: &RelocTarget| match target {
            RelocTarget::ExternalName(ExternalName::User(name)) => Stub::decode(&names[*name]),
            _ => None,
        };
        let stubs_start = bytes.len() as u32;
        for relocation in compiled.buffer.relocs() {
            if let Some(stub) = find_stub(&relocation.target) {
                spans.push((bytes.len() as u32, Code::span_at(&spans, relocation.offset)));
                stub.append(&mut bytes, relocation.offset, frame_size, self.cpu.target());
            }
        }
        spans.dedup_by_key(|(_, span)| *span);
        let stub_unwind = dynamic_frame.is_some().then(|| {
            StubUnwindInfo::new(compiled.buffer.unwind_info(), stubs_start..bytes.len() as u32, isa, self.cpu.target())
        });
        let external = compiled.buffer.relocs().iter().filter(|relocation| find_stub(&relocation.target).is_none());
        let relocations = external.map(|relocation| {
            let referent = match &relocation.target {
                RelocTarget::Label(label) => Referent::Label(label.as_offset()),
                RelocTarget::ExternalName(ExternalName::User(name)) => Referent::decode(&names[*name]),
                RelocTarget::ExternalName(ExternalName::LibCall(LibCall::Memcpy)) => Referent::Helper(Helper::Memmove),
                RelocTarget::ExternalName(ExternalName::LibCall(LibCall::ElfTlsGetAddr)) => {
                    Referent::Library("__tls_get_addr")
                }
                RelocTarget::ExternalName(other) => {
                    return Err(failure(optimiser, id, &format_args!("it needs {other:?}")));
                }
            };
            // In position-independent code Cranelift loads every address from the GOT, however near the symbol is.
            let is_near = matches!(referent, Referent::Symbol(symbol) if optimiser.is_final(symbol));
            // Some build systems put an unknown compiler's objects in a shared library with no `-fPIC`. So an exported
            // symbol stays behind the GOT, which the system's linker bypasses by itself in an executable.
            let is_exported = matches!(referent, Referent::Symbol(symbol) if optimiser.is_exported(symbol));
            let kind = match relocation.kind {
                Reloc::RiscvGotHi20 if is_near => riscv64::bypass_got(&mut bytes, relocation.offset),
                Reloc::X86GOTPCRel4 if is_near && !is_exported => x86_64::bypass_got(&mut bytes, relocation.offset),
                kind => kind,
            };
            Ok(Relocation { offset: relocation.offset, kind, referent, addend: relocation.addend })
        });
        let unwind = if let Ok(Some(UnwindInfo::SystemV(unwind))) = compiled.create_unwind_info(isa) {
            Some(unwind)
        } else {
            None
        };
        let relocations = relocations.collect::<Result<_, _>>()?;
        let (align, lead) = match (self.cpu, compiled.buffer.min_alignment) {
            (Cpu::Riscv64, least) => (least.max(4), 0),
            (_, ..=16) if let Some(lead) = x86_64::lead_for_dispatch(&bytes) => (x86_64::CACHE_LINE, lead),
            (_, least) => (least.max(32), 0),
        };
        let variables = function.slots.iter().filter_map(|(id, slot)| {
            let variable = slot.variable?;
            let offset = match &dynamic_frame {
                Some(frame) => frame.slot_offsets[id],
                None => {
                    let offset = compiled.buffer.frame_layout()?.stackslots[StackSlot::from_u32(id.0)].offset;
                    i64::from(offset) - i64::from(frame_size)
                }
            };
            Some((variable, offset))
        });
        Ok(Code { bytes, align, lead, relocations, spans, unwind, stub_unwind, variables: variables.collect() })
    }
}

fn failure(optimiser: &Optimiser, id: SymbolId, reason: &dyn std::fmt::Display) -> Diagnostic {
    let symbol = &optimiser.module.symbols[id];
    Diagnostic::error(symbol.span, format!("cannot generate code for `{}`: {reason}", symbol.name))
}

fn build_isa(cpu: Cpu, is_for_object: bool, verifies: bool) -> Option<OwnedTargetIsa> {
    let switch = |is_on| if is_on { "true" } else { "false" };
    let mut flags = settings::builder();
    for (name, value) in [
        // Our own optimiser has run. Cranelift's adds a tenth to compile time and nothing to speed, and would keep
        // values in registers across `setjmp`.
        ("opt_level", "none"),
        ("enable_verifier", switch(verifies)),
        ("is_pic", switch(is_for_object)),
        ("unwind_info", switch(is_for_object)),
        ("use_colocated_libcalls", switch(is_for_object)),
        ("tls_model", "elf_gd"),
        // Backtraces follow them, and `va_start` finds the stack arguments by them.
        ("preserve_frame_pointers", "true"),
        // A large frame must not step over the stack's guard page.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).ok()?;
    }
    let (mut builder, extensions) = match cpu {
        Cpu::Host => (cranelift_native::builder().ok()?, &[][..]),
        Cpu::X86_64V1 => (isa::lookup_by_name(x86_64::TRIPLE).ok()?, &[][..]),
        Cpu::X86_64 => (isa::lookup_by_name(x86_64::TRIPLE).ok()?, &["x86-64-v2"][..]),
        Cpu::X86_64V3 => (isa::lookup_by_name(x86_64::TRIPLE).ok()?, &["x86-64-v3"][..]),
        Cpu::X86_64V4 => (isa::lookup_by_name(x86_64::TRIPLE).ok()?, &["x86-64-v4"][..]),
        Cpu::Riscv64 => (isa::lookup_by_name(riscv64::TRIPLE).ok()?, riscv64::EXTENSIONS),
    };
    extensions.iter().try_for_each(|extension| builder.enable(extension)).ok()?;
    builder.finish(settings::Flags::new(flags)).ok()
}
