//! What a debugger is told of a program's types and variables, in DWARF's terms. No pass or engine reads it.

use mycc_source::{IdVec, Name, Span, define_id};

use crate::SymbolId;

define_id!(pub TypeId, "type");

/// A file or a program, whose variables' names are its own.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub name: String,
    /// A `DW_LANG` code, or 0.
    pub language: u16,
    pub types: IdVec<TypeId, Type>,
    pub variables: Vec<Variable>,
    pub functions: Vec<Subprogram>,
}

#[derive(Clone, Debug)]
pub struct Subprogram {
    pub symbol: SymbolId,
    pub name: Name,
    pub result: Option<TypeId>,
    pub parameters: Vec<Variable>,
    /// The first is the whole function, and each comes before those inside it.
    pub blocks: Vec<Block>,
}

/// Variables that are visible in the code that comes from `span`.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub span: Span,
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub ty: TypeId,
    pub span: Span,
    pub base: Base,
    /// The base holds the address from which `offset` counts.
    pub is_indirect: bool,
    pub offset: u64,
    /// The bytes there are not the value, but spell it in decimal.
    pub digits: Option<Digits>,
}

#[derive(Clone, Copy, Debug)]
pub enum Base {
    Symbol(SymbolId),
    /// The slot with this [`Slot::variable`](crate::Slot::variable), which only unoptimised code keeps.
    Slot {
        variable: u32,
        align: u32,
    },
    /// The value itself.
    Constant(i64),
}

#[derive(Clone, Debug)]
pub struct Digits {
    /// For each digit, the first of them highest: the offset of its byte, and the shift of its four bits.
    pub nibbles: Vec<(u8, u8)>,
    /// The value is negative if the byte at this offset, under this mask, is this.
    pub minus: Option<[u8; 3]>,
    /// Other spellings of that byte: the first and last value of a run, and the value that the first stands for.
    pub sign_aliases: &'static [[u8; 3]],
}

#[derive(Clone, Debug)]
pub enum Type {
    Void,
    /// An integer with a `scale` stands for its value over 10 to that power.
    Base {
        name: Name,
        encoding: Encoding,
        size: u64,
        scale: i8,
        is_big_endian: bool,
    },
    Named(Name, TypeId),
    Const(TypeId),
    Volatile(TypeId),
    Pointer(TypeId),
    /// A `stride` of 0 is the element's size.
    Array {
        element: TypeId,
        first: u64,
        count: Count,
        stride: u64,
    },
    /// One that is only declared has no size.
    Record {
        name: Option<Name>,
        is_union: bool,
        size: Option<u64>,
        members: Vec<Member>,
    },
    Enumeration {
        name: Option<Name>,
        stored_as: TypeId,
        size: u64,
        values: Vec<(Name, i128)>,
    },
    Function {
        result: TypeId,
        parameters: Vec<TypeId>,
        is_variadic: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Boolean,
    Integer { is_signed: bool },
    Character { is_signed: bool },
    Float,
    Complex,
}

#[derive(Clone, Copy, Debug)]
pub enum Count {
    Unknown,
    Fixed(u64),
    /// Held in the slot with this [`Slot::variable`](crate::Slot::variable).
    InSlot(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub name: Option<Name>,
    pub ty: TypeId,
    pub offset: u64,
    /// A bit-field's first bit past `offset`, and its width.
    pub bits: Option<(u8, u8)>,
}

impl Variable {
    pub fn new(name: Name, ty: TypeId, span: Span, base: Base) -> Self {
        Self { name, ty, span, base, is_indirect: false, offset: 0, digits: None }
    }
}

impl Unit {
    pub fn map_symbols(&mut self, map: impl Fn(SymbolId) -> SymbolId) {
        self.functions.iter_mut().for_each(|function| function.symbol = map(function.symbol));
        let blocks = self.functions.iter_mut().flat_map(|function| &mut function.blocks);
        for variable in blocks.flat_map(|block| &mut block.variables).chain(&mut self.variables) {
            if let Base::Symbol(symbol) = &mut variable.base {
                *symbol = map(*symbol);
            }
        }
    }
}
