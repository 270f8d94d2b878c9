//! The C extension: each 16-bit instruction expands to one 32-bit instruction.

const LOAD: u32 = 0x03;
const LOAD_FLOAT: u32 = 0x07;
const IMMEDIATE: u32 = 0x13;
const IMMEDIATE_WORD: u32 = 0x1b;
const STORE: u32 = 0x23;
const STORE_FLOAT: u32 = 0x27;
const REGISTER: u32 = 0x33;
const REGISTER_WORD: u32 = 0x3b;
const JALR: u32 = 0x67;
const SP: u32 = 2;

/// The equivalent of `half`, unless it is reserved.
pub fn expand(half: u16) -> Option<u32> {
    let half = u32::from(half);
    // Bits `high..=low` of the instruction, moved to bit `to`.
    let field = |high: u32, low: u32, to: u32| (half >> low & ((1 << (high - low + 1)) - 1)) << to;
    // Bit 12 is always the sign.
    let sign = |to: u32| field(12, 12, 0).wrapping_neg() << to;
    let (rd, rs2) = (field(11, 7, 0), field(6, 2, 0));
    let (short_rs1, short_rs2) = (field(9, 7, 0) + 8, field(4, 2, 0) + 8);
    let small = sign(5) | field(6, 2, 0);
    let word_offset = field(12, 10, 3) | field(6, 6, 2) | field(5, 5, 6);
    let double_offset = field(12, 10, 3) | field(6, 5, 6);
    let stack_load = field(12, 12, 5) | field(6, 5, 3) | field(4, 2, 6);
    let stack_store = field(12, 10, 3) | field(9, 7, 6);
    let nonzero = |value: u32| (value != 0).then_some(value);

    Some(match (half & 3, half >> 13) {
        (0, 0) => {
            let offset = nonzero(field(12, 11, 4) | field(10, 7, 6) | field(6, 6, 2) | field(5, 5, 3))?;
            i_type(IMMEDIATE, 0, short_rs2, SP, offset)
        }
        (0, 1) => i_type(LOAD_FLOAT, 3, short_rs2, short_rs1, double_offset),
        (0, 2) => i_type(LOAD, 2, short_rs2, short_rs1, word_offset),
        (0, 3) => i_type(LOAD, 3, short_rs2, short_rs1, double_offset),
        (0, 5) => s_type(STORE_FLOAT, 3, short_rs1, short_rs2, double_offset),
        (0, 6) => s_type(STORE, 2, short_rs1, short_rs2, word_offset),
        (0, 7) => s_type(STORE, 3, short_rs1, short_rs2, double_offset),
        (1, 0) => i_type(IMMEDIATE, 0, rd, rd, small),
        (1, 1) => i_type(IMMEDIATE_WORD, 0, nonzero(rd)?, rd, small),
        (1, 2) => i_type(IMMEDIATE, 0, rd, 0, small),
        (1, 3) if rd == SP => {
            let step = nonzero(sign(9) | field(6, 6, 4) | field(5, 5, 6) | field(4, 3, 7) | field(2, 2, 5))?;
            i_type(IMMEDIATE, 0, SP, SP, step)
        }
        (1, 3) => nonzero(small)? << 12 | rd << 7 | 0x37,
        (1, 4) => match field(11, 10, 0) {
            0 => i_type(IMMEDIATE, 5, short_rs1, short_rs1, small & 63),
            1 => i_type(IMMEDIATE, 5, short_rs1, short_rs1, small & 63 | 0x400),
            2 => i_type(IMMEDIATE, 7, short_rs1, short_rs1, small),
            _ => {
                let (major, function, variant) = match field(12, 12, 2) | field(6, 5, 0) {
                    0 => (REGISTER, 0, 0x400),
                    1 => (REGISTER, 4, 0),
                    2 => (REGISTER, 6, 0),
                    3 => (REGISTER, 7, 0),
                    4 => (REGISTER_WORD, 0, 0x400),
                    5 => (REGISTER_WORD, 0, 0),
                    _ => return None,
                };
                i_type(major, function, short_rs1, short_rs1, variant | short_rs2)
            }
        },
        (1, 5) => {
            let high = sign(11) | field(11, 11, 4) | field(10, 9, 8) | field(8, 8, 10) | field(7, 7, 6);
            mycc_linker::encode::with_jump_offset(0x6f, high | field(6, 6, 7) | field(5, 3, 1) | field(2, 2, 5))
        }
        (1, function @ (6 | 7)) => {
            let offset = sign(8) | field(11, 10, 3) | field(6, 5, 6) | field(4, 3, 1) | field(2, 2, 5);
            mycc_linker::encode::with_branch_offset(short_rs1 << 15 | (function - 6) << 12 | 0x63, offset)
        }
        (2, 0) => i_type(IMMEDIATE, 1, rd, rd, small & 63),
        (2, 1) => i_type(LOAD_FLOAT, 3, rd, SP, stack_load),
        (2, 2) => i_type(LOAD, 2, nonzero(rd)?, SP, field(12, 12, 5) | field(6, 4, 2) | field(3, 2, 6)),
        (2, 3) => i_type(LOAD, 3, nonzero(rd)?, SP, stack_load),
        (2, 4) => match (field(12, 12, 0), rd, rs2) {
            (1, 0, 0) => 0x0010_0073,
            (link, _, 0) => i_type(JALR, 0, link, nonzero(rd)?, 0),
            (0, _, _) => i_type(REGISTER, 0, rd, 0, rs2),
            _ => i_type(REGISTER, 0, rd, rd, rs2),
        },
        (2, 5) => s_type(STORE_FLOAT, 3, SP, rs2, stack_store),
        (2, 6) => s_type(STORE, 2, SP, rs2, field(12, 9, 2) | field(8, 7, 6)),
        (2, 7) => s_type(STORE, 3, SP, rs2, stack_store),
        _ => return None,
    })
}

/// Also builds register operations, whose rs2 and funct7 lie where the immediate does.
fn i_type(major: u32, function: u32, rd: u32, rs1: u32, immediate: u32) -> u32 {
    immediate << 20 | rs1 << 15 | function << 12 | rd << 7 | major
}

fn s_type(major: u32, function: u32, rs1: u32, rs2: u32, offset: u32) -> u32 {
    mycc_linker::encode::with_store_offset(rs2 << 20 | rs1 << 15 | function << 12 | major, offset)
}
