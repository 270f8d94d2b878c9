//! The RV64GC instruction set: one table of encodings, from which the decoder and the disassembler follow.

mod compressed;
mod disassemble;

pub use disassemble::{describe, disassemble};

/// An index into the register file: `x0` to `x31`, then `f0` to `f31`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Register(pub u8);

impl Register {
    pub const ZERO: Self = Self(0);
    pub const RA: Self = Self(1);
    pub const SP: Self = Self(2);
    pub const TP: Self = Self(4);
    pub const T0: Self = Self(5);
    pub const T1: Self = Self(6);
    pub const FP: Self = Self(8);
    pub const A0: Self = Self(10);
    pub const A1: Self = Self(11);
    pub const A2: Self = Self(12);
    pub const A7: Self = Self(17);
    pub const FA0: Self = Self(42);

    pub fn is_float(self) -> bool {
        self.0 >= 32
    }

    /// The psABI's name.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 64] = [
            "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6",
            "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6", "ft0", "ft1",
            "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5", "fa6",
            "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10",
            "ft11",
        ];
        NAMES[usize::from(self.0)]
    }
}

/// Which fields an encoding leaves to its operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Format {
    Register,
    Immediate,
    Shift,
    ShiftWord,
    Load,
    Store,
    Branch,
    Upper,
    Jump,
    Atomic,
    Reserve,
    /// Two sources and a rounding mode.
    Rounded,
    /// One source and a rounding mode.
    Convert,
    Unary,
    Fused,
    Csr,
    Fence,
    Exact,
}

impl Format {
    /// The bits that identify an instruction of this format.
    const fn mask(self) -> u32 {
        match self {
            Self::Register | Self::ShiftWord => 0xfe00_707f,
            Self::Immediate | Self::Load | Self::Store | Self::Branch | Self::Csr | Self::Fence => 0x707f,
            Self::Shift => 0xfc00_707f,
            Self::Upper | Self::Jump => 0x7f,
            Self::Atomic => 0xf800_707f,
            Self::Reserve => 0xf9f0_707f,
            Self::Rounded => 0xfe00_007f,
            Self::Convert => 0xfff0_007f,
            Self::Unary => 0xfff0_707f,
            Self::Fused => 0x0600_007f,
            Self::Exact => !0,
        }
    }
}

struct Encoding {
    opcode: Opcode,
    mnemonic: &'static str,
    format: Format,
    /// The register file (`x`, `f`, or `-` for none) of rd, rs1 and rs2.
    files: &'static [u8; 3],
    bits: u32,
    mask: u32,
}

macro_rules! instructions {
    ($($name:ident $mnemonic:literal $format:ident $files:literal $bits:literal;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Opcode { $($name),* }

        static ENCODINGS: &[Encoding] = &[$(Encoding {
            opcode: Opcode::$name,
            mnemonic: $mnemonic,
            format: Format::$format,
            files: $files,
            bits: $bits,
            mask: Format::$format.mask(),
        }),*];
    };
}

// The decoder searches from the top, so the commonest come first.
instructions! {
    Addi      "addi"       Immediate b"xx-" 0x0000_0013;
    Slti      "slti"       Immediate b"xx-" 0x0000_2013;
    Sltiu     "sltiu"      Immediate b"xx-" 0x0000_3013;
    Xori      "xori"       Immediate b"xx-" 0x0000_4013;
    Ori       "ori"        Immediate b"xx-" 0x0000_6013;
    Andi      "andi"       Immediate b"xx-" 0x0000_7013;
    Lb        "lb"         Load      b"xx-" 0x0000_0003;
    Lh        "lh"         Load      b"xx-" 0x0000_1003;
    Lw        "lw"         Load      b"xx-" 0x0000_2003;
    Ld        "ld"         Load      b"xx-" 0x0000_3003;
    Lbu       "lbu"        Load      b"xx-" 0x0000_4003;
    Lhu       "lhu"        Load      b"xx-" 0x0000_5003;
    Lwu       "lwu"        Load      b"xx-" 0x0000_6003;
    Sb        "sb"         Store     b"-xx" 0x0000_0023;
    Sh        "sh"         Store     b"-xx" 0x0000_1023;
    Sw        "sw"         Store     b"-xx" 0x0000_2023;
    Sd        "sd"         Store     b"-xx" 0x0000_3023;
    Lui       "lui"        Upper     b"x--" 0x0000_0037;
    Auipc     "auipc"      Upper     b"x--" 0x0000_0017;
    Jal       "jal"        Jump      b"x--" 0x0000_006f;
    Jalr      "jalr"       Load      b"xx-" 0x0000_0067;
    Beq       "beq"        Branch    b"-xx" 0x0000_0063;
    Bne       "bne"        Branch    b"-xx" 0x0000_1063;
    Blt       "blt"        Branch    b"-xx" 0x0000_4063;
    Bge       "bge"        Branch    b"-xx" 0x0000_5063;
    Bltu      "bltu"       Branch    b"-xx" 0x0000_6063;
    Bgeu      "bgeu"       Branch    b"-xx" 0x0000_7063;
    Add       "add"        Register  b"xxx" 0x0000_0033;
    Sll       "sll"        Register  b"xxx" 0x0000_1033;
    Slt       "slt"        Register  b"xxx" 0x0000_2033;
    Sltu      "sltu"       Register  b"xxx" 0x0000_3033;
    Xor       "xor"        Register  b"xxx" 0x0000_4033;
    Srl       "srl"        Register  b"xxx" 0x0000_5033;
    Or        "or"         Register  b"xxx" 0x0000_6033;
    And       "and"        Register  b"xxx" 0x0000_7033;
    Sub       "sub"        Register  b"xxx" 0x4000_0033;
    Sra       "sra"        Register  b"xxx" 0x4000_5033;
    Slli      "slli"       Shift     b"xx-" 0x0000_1013;
    Srli      "srli"       Shift     b"xx-" 0x0000_5013;
    Srai      "srai"       Shift     b"xx-" 0x4000_5013;
    Addiw     "addiw"      Immediate b"xx-" 0x0000_001b;
    Slliw     "slliw"      ShiftWord b"xx-" 0x0000_101b;
    Srliw     "srliw"      ShiftWord b"xx-" 0x0000_501b;
    Sraiw     "sraiw"      ShiftWord b"xx-" 0x4000_501b;
    Addw      "addw"       Register  b"xxx" 0x0000_003b;
    Subw      "subw"       Register  b"xxx" 0x4000_003b;
    Sllw      "sllw"       Register  b"xxx" 0x0000_103b;
    Srlw      "srlw"       Register  b"xxx" 0x0000_503b;
    Sraw      "sraw"       Register  b"xxx" 0x4000_503b;
    Mulw      "mulw"       Register  b"xxx" 0x0200_003b;
    Divw      "divw"       Register  b"xxx" 0x0200_403b;
    Divuw     "divuw"      Register  b"xxx" 0x0200_503b;
    Remw      "remw"       Register  b"xxx" 0x0200_603b;
    Remuw     "remuw"      Register  b"xxx" 0x0200_703b;
    Mul       "mul"        Register  b"xxx" 0x0200_0033;
    Mulh      "mulh"       Register  b"xxx" 0x0200_1033;
    Mulhsu    "mulhsu"     Register  b"xxx" 0x0200_2033;
    Mulhu     "mulhu"      Register  b"xxx" 0x0200_3033;
    Div       "div"        Register  b"xxx" 0x0200_4033;
    Divu      "divu"       Register  b"xxx" 0x0200_5033;
    Rem       "rem"        Register  b"xxx" 0x0200_6033;
    Remu      "remu"       Register  b"xxx" 0x0200_7033;
    Ecall     "ecall"      Exact     b"---" 0x0000_0073;
    Ebreak    "ebreak"     Exact     b"---" 0x0010_0073;
    Fence     "fence"      Fence     b"---" 0x0000_000f;
    FenceI    "fence.i"    Fence     b"---" 0x0000_100f;
    Flw       "flw"        Load      b"fx-" 0x0000_2007;
    Fld       "fld"        Load      b"fx-" 0x0000_3007;
    Fsw       "fsw"        Store     b"-xf" 0x0000_2027;
    Fsd       "fsd"        Store     b"-xf" 0x0000_3027;
    FaddD     "fadd.d"     Rounded   b"fff" 0x0200_0053;
    FsubD     "fsub.d"     Rounded   b"fff" 0x0a00_0053;
    FmulD     "fmul.d"     Rounded   b"fff" 0x1200_0053;
    FdivD     "fdiv.d"     Rounded   b"fff" 0x1a00_0053;
    FmaddD    "fmadd.d"    Fused     b"fff" 0x0200_0043;
    FmsubD    "fmsub.d"    Fused     b"fff" 0x0200_0047;
    FnmsubD   "fnmsub.d"   Fused     b"fff" 0x0200_004b;
    FnmaddD   "fnmadd.d"   Fused     b"fff" 0x0200_004f;
    FsqrtD    "fsqrt.d"    Convert   b"ff-" 0x5a00_0053;
    FsgnjD    "fsgnj.d"    Register  b"fff" 0x2200_0053;
    FsgnjnD   "fsgnjn.d"   Register  b"fff" 0x2200_1053;
    FsgnjxD   "fsgnjx.d"   Register  b"fff" 0x2200_2053;
    FminD     "fmin.d"     Register  b"fff" 0x2a00_0053;
    FmaxD     "fmax.d"     Register  b"fff" 0x2a00_1053;
    FleD      "fle.d"      Register  b"xff" 0xa200_0053;
    FltD      "flt.d"      Register  b"xff" 0xa200_1053;
    FeqD      "feq.d"      Register  b"xff" 0xa200_2053;
    FcvtWD    "fcvt.w.d"   Convert   b"xf-" 0xc200_0053;
    FcvtWuD   "fcvt.wu.d"  Convert   b"xf-" 0xc210_0053;
    FcvtLD    "fcvt.l.d"   Convert   b"xf-" 0xc220_0053;
    FcvtLuD   "fcvt.lu.d"  Convert   b"xf-" 0xc230_0053;
    FcvtDW    "fcvt.d.w"   Convert   b"fx-" 0xd200_0053;
    FcvtDWu   "fcvt.d.wu"  Convert   b"fx-" 0xd210_0053;
    FcvtDL    "fcvt.d.l"   Convert   b"fx-" 0xd220_0053;
    FcvtDLu   "fcvt.d.lu"  Convert   b"fx-" 0xd230_0053;
    FcvtDS    "fcvt.d.s"   Convert   b"ff-" 0x4200_0053;
    FmvXD     "fmv.x.d"    Unary     b"xf-" 0xe200_0053;
    FmvDX     "fmv.d.x"    Unary     b"fx-" 0xf200_0053;
    FclassD   "fclass.d"   Unary     b"xf-" 0xe200_1053;
    FaddS     "fadd.s"     Rounded   b"fff" 0x0000_0053;
    FsubS     "fsub.s"     Rounded   b"fff" 0x0800_0053;
    FmulS     "fmul.s"     Rounded   b"fff" 0x1000_0053;
    FdivS     "fdiv.s"     Rounded   b"fff" 0x1800_0053;
    FmaddS    "fmadd.s"    Fused     b"fff" 0x0000_0043;
    FmsubS    "fmsub.s"    Fused     b"fff" 0x0000_0047;
    FnmsubS   "fnmsub.s"   Fused     b"fff" 0x0000_004b;
    FnmaddS   "fnmadd.s"   Fused     b"fff" 0x0000_004f;
    FsqrtS    "fsqrt.s"    Convert   b"ff-" 0x5800_0053;
    FsgnjS    "fsgnj.s"    Register  b"fff" 0x2000_0053;
    FsgnjnS   "fsgnjn.s"   Register  b"fff" 0x2000_1053;
    FsgnjxS   "fsgnjx.s"   Register  b"fff" 0x2000_2053;
    FminS     "fmin.s"     Register  b"fff" 0x2800_0053;
    FmaxS     "fmax.s"     Register  b"fff" 0x2800_1053;
    FleS      "fle.s"      Register  b"xff" 0xa000_0053;
    FltS      "flt.s"      Register  b"xff" 0xa000_1053;
    FeqS      "feq.s"      Register  b"xff" 0xa000_2053;
    FcvtWS    "fcvt.w.s"   Convert   b"xf-" 0xc000_0053;
    FcvtWuS   "fcvt.wu.s"  Convert   b"xf-" 0xc010_0053;
    FcvtLS    "fcvt.l.s"   Convert   b"xf-" 0xc020_0053;
    FcvtLuS   "fcvt.lu.s"  Convert   b"xf-" 0xc030_0053;
    FcvtSW    "fcvt.s.w"   Convert   b"fx-" 0xd000_0053;
    FcvtSWu   "fcvt.s.wu"  Convert   b"fx-" 0xd010_0053;
    FcvtSL    "fcvt.s.l"   Convert   b"fx-" 0xd020_0053;
    FcvtSLu   "fcvt.s.lu"  Convert   b"fx-" 0xd030_0053;
    FcvtSD    "fcvt.s.d"   Convert   b"ff-" 0x4010_0053;
    FmvXW     "fmv.x.w"    Unary     b"xf-" 0xe000_0053;
    FmvWX     "fmv.w.x"    Unary     b"fx-" 0xf000_0053;
    FclassS   "fclass.s"   Unary     b"xf-" 0xe000_1053;
    LrW       "lr.w"       Reserve   b"xx-" 0x1000_202f;
    ScW       "sc.w"       Atomic    b"xxx" 0x1800_202f;
    AmoswapW  "amoswap.w"  Atomic    b"xxx" 0x0800_202f;
    AmoaddW   "amoadd.w"   Atomic    b"xxx" 0x0000_202f;
    AmoxorW   "amoxor.w"   Atomic    b"xxx" 0x2000_202f;
    AmoandW   "amoand.w"   Atomic    b"xxx" 0x6000_202f;
    AmoorW    "amoor.w"    Atomic    b"xxx" 0x4000_202f;
    AmominW   "amomin.w"   Atomic    b"xxx" 0x8000_202f;
    AmomaxW   "amomax.w"   Atomic    b"xxx" 0xa000_202f;
    AmominuW  "amominu.w"  Atomic    b"xxx" 0xc000_202f;
    AmomaxuW  "amomaxu.w"  Atomic    b"xxx" 0xe000_202f;
    LrD       "lr.d"       Reserve   b"xx-" 0x1000_302f;
    ScD       "sc.d"       Atomic    b"xxx" 0x1800_302f;
    AmoswapD  "amoswap.d"  Atomic    b"xxx" 0x0800_302f;
    AmoaddD   "amoadd.d"   Atomic    b"xxx" 0x0000_302f;
    AmoxorD   "amoxor.d"   Atomic    b"xxx" 0x2000_302f;
    AmoandD   "amoand.d"   Atomic    b"xxx" 0x6000_302f;
    AmoorD    "amoor.d"    Atomic    b"xxx" 0x4000_302f;
    AmominD   "amomin.d"   Atomic    b"xxx" 0x8000_302f;
    AmomaxD   "amomax.d"   Atomic    b"xxx" 0xa000_302f;
    AmominuD  "amominu.d"  Atomic    b"xxx" 0xc000_302f;
    AmomaxuD  "amomaxu.d"  Atomic    b"xxx" 0xe000_302f;
    Csrrw     "csrrw"      Csr       b"xx-" 0x0000_1073;
    Csrrs     "csrrs"      Csr       b"xx-" 0x0000_2073;
    Csrrc     "csrrc"      Csr       b"xx-" 0x0000_3073;
    Csrrwi    "csrrwi"     Csr       b"x--" 0x0000_5073;
    Csrrsi    "csrrsi"     Csr       b"x--" 0x0000_6073;
    Csrrci    "csrrci"     Csr       b"x--" 0x0000_7073;
}

impl Opcode {
    pub fn mnemonic(self) -> &'static str {
        ENCODINGS[self as usize].mnemonic
    }

    pub fn format(self) -> Format {
        ENCODINGS[self as usize].format
    }
}

/// A decoded instruction. A compressed one appears as the instruction it expands to.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    pub rd: Option<Register>,
    pub rs1: Option<Register>,
    pub rs2: Option<Register>,
    pub rs3: Option<Register>,
    pub immediate: i32,
    /// The 32-bit encoding.
    pub word: u32,
    /// Its length in memory: 2 or 4 bytes.
    pub length: u8,
}

/// The length in bytes of the instruction that starts with these 16 bits.
pub fn length(first_half: u16) -> u8 {
    if first_half & 3 == 3 { 4 } else { 2 }
}

impl Instruction {
    /// Decodes the contents of the instruction register; `None` is an illegal instruction.
    pub fn decode(bits: u32) -> Option<Self> {
        let length = length(bits as u16);
        let word = if length == 2 { compressed::expand(bits as u16)? } else { bits };
        let encoding = ENCODINGS.iter().find(|encoding| word & encoding.mask == encoding.bits)?;
        let register = |file: u8, shift: u32| {
            let number = (word >> shift & 31) as u8;
            (file != b'-').then_some(Register(if file == b'f' { number + 32 } else { number }))
        };
        let signed = word as i32;
        let immediate = match encoding.format {
            Format::Immediate | Format::Load => signed >> 20,
            Format::Shift | Format::ShiftWord => signed >> 20 & 63,
            Format::Store => signed >> 25 << 5 | signed >> 7 & 31,
            Format::Branch => signed >> 31 << 12 | signed << 4 & 0x800 | signed >> 20 & 0x7e0 | signed >> 7 & 0x1e,
            Format::Upper => signed & !0xfff,
            Format::Jump => signed >> 31 << 20 | signed & 0xff000 | signed >> 9 & 0x800 | signed >> 20 & 0x7fe,
            Format::Csr => (word >> 20) as i32,
            _ => 0,
        };
        Some(Self {
            opcode: encoding.opcode,
            rd: register(encoding.files[0], 7),
            rs1: register(encoding.files[1], 15),
            rs2: register(encoding.files[2], 20),
            rs3: register(if encoding.format == Format::Fused { b'f' } else { b'-' }, 27),
            immediate,
            word,
            length,
        })
    }

    /// The rounding-mode field, where 7 defers to `frm`.
    pub fn rounding(&self) -> u8 {
        (self.word >> 12 & 7) as u8
    }

    /// The size of the memory access, and whether it writes. Its address is `rs1 + immediate`.
    pub fn memory_access(&self) -> Option<(u64, bool)> {
        let size = 1 << (self.word >> 12 & 3);
        match self.opcode.format() {
            Format::Load | Format::Reserve if self.opcode != Opcode::Jalr => Some((size, false)),
            Format::Store | Format::Atomic => Some((size, true)),
            _ => None,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.opcode, Opcode::Jal | Opcode::Jalr) && self.rd == Some(Register::RA)
    }

    pub fn is_return(&self) -> bool {
        self.opcode == Opcode::Jalr && self.rd == Some(Register::ZERO) && self.rs1 == Some(Register::RA)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_encoding_hides_another() {
        for encoding in ENCODINGS {
            assert_eq!(Instruction::decode(encoding.bits).map(|found| found.opcode), Some(encoding.opcode));
        }
    }

    #[test]
    fn disassembly_matches_binutils() {
        for (bits, text) in [
            (0x1141, "addi sp,sp,-16"),
            (0xe406, "sd ra,8(sp)"),
            (0x8082, "ret"),
            (0xfe05_1ee3, "bne a0,zero,0xffc"),
            (0x6ab5_7543, "fmadd.d fa0,fa0,fa1,fa3"),
            (0xc205_1553, "fcvt.w.d a0,fa0,rtz"),
        ] {
            assert_eq!(Instruction::decode(bits).unwrap().text(0x1000), text);
        }
        assert!(Instruction::decode(0).is_none());
    }
}
