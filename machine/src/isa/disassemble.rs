//! Instructions as text, in the GNU assembler's syntax.

use super::{Format, Instruction, Opcode, Register, length};

impl Instruction {
    /// The assembly text of this instruction when it lies at `address`.
    pub fn text(&self, address: u64) -> String {
        let [rd, rs1, rs2] = [self.rd, self.rs1, self.rs2].map(|register| register.map_or("", Register::name));
        let immediate = self.immediate;
        let target = address.wrapping_add_signed(immediate.into());
        let mnemonic = self.opcode.mnemonic();
        match (self.opcode, rd, rs1) {
            _ if self.is_return() && immediate == 0 => return "ret".into(),
            (Opcode::Addi, _, "zero") => return format!("li {rd},{immediate}"),
            (Opcode::Addi, ..) if immediate == 0 => return format!("mv {rd},{rs1}"),
            (Opcode::Add, _, "zero") => return format!("mv {rd},{rs2}"),
            (Opcode::Jal, "zero", _) => return format!("j {target:#x}"),
            _ => {}
        }
        let format = self.opcode.format();
        let operands = match format {
            Format::Immediate | Format::Shift | Format::ShiftWord => format!("{rd},{rs1},{immediate}"),
            Format::Load => format!("{rd},{immediate}({rs1})"),
            Format::Store => format!("{rs2},{immediate}({rs1})"),
            Format::Branch => format!("{rs1},{rs2},{target:#x}"),
            Format::Upper => format!("{rd},{:#x}", immediate as u32 >> 12),
            Format::Jump => format!("{rd},{target:#x}"),
            Format::Atomic => format!("{rd},{rs2},({rs1})"),
            Format::Reserve => format!("{rd},({rs1})"),
            Format::Csr if self.rs1.is_none() => format!("{rd},{immediate:#x},{}", self.word >> 15 & 31),
            Format::Csr => format!("{rd},{immediate:#x},{rs1}"),
            Format::Fence | Format::Exact => return mnemonic.into(),
            Format::Register | Format::Unary | Format::Rounded | Format::Convert | Format::Fused => {
                let registers = [self.rd, self.rs1, self.rs2, self.rs3].into_iter().flatten().map(Register::name);
                let rounds = !matches!(format, Format::Register | Format::Unary);
                let mode = ["rne", "rtz", "rdn", "rup", "rmm"].get(usize::from(self.rounding())).filter(|_| rounds);
                registers.chain(mode.copied()).collect::<Vec<_>>().join(",")
            }
        };
        format!("{mnemonic} {operands}")
    }
}

/// The text and the length of the instruction at the start of `code`, which lies at `address`.
pub fn describe(code: &[u8], address: u64) -> (String, usize) {
    let size = usize::from(length(code.first().map_or(0, |&first| first.into()))).min(code.len());
    let bits = code[..size].iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
    let text = match Instruction::decode(bits) {
        Some(instruction) => instruction.text(address),
        None if bits == 0 => "unimp".into(),
        None => format!(".insn {size},{bits:#x}"),
    };
    (text, size)
}

/// The address and text of each instruction in `code`, which lies at `address`.
pub fn disassemble(code: &[u8], address: u64) -> impl Iterator<Item = (u64, String)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let at = address + offset as u64;
        let (text, size) = describe(code.get(offset..).filter(|rest| !rest.is_empty())?, at);
        offset += size;
        Some((at, text))
    })
}
