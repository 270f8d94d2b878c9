//! The back end's stages as text.

use std::collections::BTreeMap;

use cranelift_codegen::binemit::Reloc;
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Mnemonic, OpKind, Register};
use mycc_ir::text::Line;
use mycc_ir::{Optimiser, SymbolId};
use mycc_source::{Diagnostic, IdVec};

use crate::codegen::{Code, CodeGenerator, Cpu, Linking, Referent};
use crate::object::{ObjectOptions, compile_needed};

/// What Cranelift is given for each function.
pub fn clif_text(optimiser: &Optimiser, cpu: Cpu) -> Result<String, Diagnostic> {
    let mut generator = CodeGenerator::new(cpu, true, optimiser.verifies);
    optimiser.module.functions().map(|(id, _)| Ok(generator.clif(optimiser, id)? + "\n")).collect()
}

/// Decodes the RV64 instruction at the start of some bytes, given its address: its text and its length.
pub type Riscv64Decoder<'a> = &'a dyn Fn(&[u8], u64) -> (String, usize);

impl ObjectOptions {
    /// The machine code of each function in the object that [`emit_object`](crate::emit_object) writes.
    pub fn disassemble_object(
        self,
        optimiser: &Optimiser,
        riscv64: Riscv64Decoder,
    ) -> Result<IdVec<SymbolId, Option<Vec<Line>>>, Diagnostic> {
        let compiled = compile_needed(optimiser, self)?;
        let disassemble = |(id, code): (SymbolId, &Option<Code>)| {
            Some(disassemble_function(optimiser, id, code.as_ref()?, self.cpu, riscv64))
        };
        Ok(compiled.code.iter().map(disassemble).collect())
    }
}

/// One function's machine code, as it would stand in an object.
pub fn assembly_lines(
    optimiser: &Optimiser,
    id: SymbolId,
    cpu: Cpu,
    riscv64: Riscv64Decoder,
) -> Result<Vec<Line>, Diagnostic> {
    let code = CodeGenerator::new(cpu, true, optimiser.verifies).compile(optimiser, id, Linking::Object)?;
    Ok(disassemble_function(optimiser, id, &code, cpu, riscv64))
}

/// Each instruction, with what its relocations refer to.
fn disassemble_function(
    optimiser: &Optimiser,
    id: SymbolId,
    code: &Code,
    cpu: Cpu,
    riscv64: Riscv64Decoder,
) -> Vec<Line> {
    let symbol = &optimiser.module.symbols[id];
    let mut lines = vec![Line { text: format!("{}:", symbol.name), span: symbol.span }];
    let (mut relocations, mut x86_64) = (code.relocations.iter().peekable(), X86Disassembler::new());
    let mut offset = 0;
    while let bytes @ [_, ..] = &code.bytes[offset.min(code.bytes.len())..] {
        let (mut text, length) =
            if cpu == Cpu::Riscv64 { riscv64(bytes, offset as u64) } else { x86_64.decode(bytes, offset as u64) };
        let end = offset + length.max(1);
        while let Some(relocation) = relocations.next_if(|relocation| (relocation.offset as usize) < end) {
            let name = match relocation.referent {
                Referent::Symbol(symbol) => optimiser.module.symbols[symbol].name.as_str(),
                Referent::Helper(helper) => helper.name(),
                Referent::Library(name) => name,
                Referent::VariadicThunk { .. } => "(variadic call)",
                Referent::Label(_) => continue,
            };
            // The operand is then the slot that holds the address, and not the symbol itself.
            let suffix = if relocation.kind == Reloc::X86GOTPCRel4 { "@GOTPCREL" } else { "" };
            text = format!("{text:<36}  # {name}{suffix}");
        }
        lines.push(Line { text: format!("{offset:6x}:  {text}"), span: Code::span_at(&code.spans, offset as u32) });
        offset = end;
    }
    lines
}

/// What a RIP-relative operand finds inside its own function.
#[derive(Clone, Copy)]
enum InlineData {
    JumpTable {
        end: u64,
    },
    /// They run to the end of the function.
    Constants,
}

/// Decodes an x86-64 function in order. It tells data from instructions by the operands seen so far.
pub struct X86Disassembler {
    formatter: GasFormatter,
    /// By start address.
    data: BTreeMap<u64, InlineData>,
    /// Cranelift loads the index of a jump table's last entry just before the table's address.
    last_immediate: u32,
}

impl X86Disassembler {
    pub fn new() -> Self {
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_first_operand_char_index(8);
        options.set_branch_leading_zeros(false);
        options.set_uppercase_hex(false);
        options.set_rip_relative_addresses(true);
        Self { formatter, data: BTreeMap::new(), last_immediate: 0 }
    }

    /// The instruction or data word at the start of `bytes`, which is at `address`: its text and its length.
    pub fn decode(&mut self, bytes: &[u8], address: u64) -> (String, usize) {
        let single_byte = || (format!(".byte   {:#x}", bytes[0]), 1);
        match (self.data.range(..=address).next_back(), bytes.first_chunk()) {
            (Some((&start, &InlineData::JumpTable { end })), Some(&word)) if address < end => {
                let target = start.wrapping_add_signed(i32::from_le_bytes(word).into());
                return (format!(".long   {target:#x}-{start:#x}"), word.len());
            }
            (Some((_, InlineData::Constants)), Some(&word)) => {
                return (format!(".long   {:#x}", u32::from_le_bytes(word)), word.len());
            }
            (Some((_, InlineData::Constants)), None) => return single_byte(),
            _ => {}
        }
        let before_data =
            self.data.range(address..).next().and_then(|(start, _)| bytes.get(..(start - address) as usize));
        // Padding is zeros, and before some functions then `int3` instructions.
        let rest = before_data.unwrap_or(bytes);
        let zero_count = rest.iter().take_while(|&&byte| byte == 0).count();
        if zero_count > 0 && rest[zero_count..].iter().all(|&byte| byte == 0xcc) {
            return (format!(".zero   {zero_count}"), zero_count);
        }
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        if instruction.is_invalid() {
            return single_byte();
        }
        if instruction.mnemonic() == Mnemonic::Mov && instruction.op1_kind() == OpKind::Immediate32 {
            self.last_immediate = instruction.immediate32();
        }
        // A displacement of zero is one that a relocation fills in.
        let start = instruction.memory_displacement64();
        if instruction.memory_base() == Register::RIP && start > instruction.next_ip() {
            let end = start + 4 * (u64::from(self.last_immediate) + 1);
            let is_table = instruction.mnemonic() == Mnemonic::Lea;
            self.data.insert(start, if is_table { InlineData::JumpTable { end } } else { InlineData::Constants });
        }
        let mut text = String::new();
        self.formatter.format(&instruction, &mut text);
        (text, instruction.len())
    }
}
