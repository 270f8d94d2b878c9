//! The types of values, and how values cross calls.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::Shape;

crate::spelled! {
    /// Integers have no sign; operations do. An address is an `I64`.
    Type {
        Void "void",
        I8 "i8",
        I16 "i16",
        I32 "i32",
        I64 "i64",
        I128 "i128",
        F32 "f32",
        F64 "f64",
        /// x87 extended precision. A load or store touches 10 bytes.
        F80 "f80",
        /// Vectors appear only in code lowered for x86-64. Operations work lane by lane.
        I8x16 "i8x16",
        I16x8 "i16x8",
        I32x4 "i32x4",
        I64x2 "i64x2",
        F32x4 "f32x4",
        F64x2 "f64x2",
    }
}

impl Type {
    pub const ADDRESS: Self = Self::I64;
    const VECTORS: [(Self, Self); 6] = [
        (Self::I8, Self::I8x16),
        (Self::I16, Self::I16x8),
        (Self::I32, Self::I32x4),
        (Self::I64, Self::I64x2),
        (Self::F32, Self::F32x4),
        (Self::F64, Self::F64x2),
    ];

    /// The integer type of exactly this many bytes.
    pub fn integer(bytes: u64) -> Option<Self> {
        [Self::I8, Self::I16, Self::I32, Self::I64, Self::I128].into_iter().find(|ty| u64::from(ty.bytes()) == bytes)
    }

    /// The room a value takes in memory, padding included.
    #[inline]
    pub fn bytes(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
            _ => 16,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128)
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::F80)
    }

    /// Wider than any register: split into two `I64` halves before anything else happens.
    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::I128 | Self::F80)
    }

    /// The type of a vector's lanes; any other type is its own.
    pub fn lane(self) -> Self {
        Self::VECTORS.iter().find(|&&(_, vector)| vector == self).map_or(self, |&(lane, _)| lane)
    }

    /// The vector whose lanes have this type.
    pub fn vector(self) -> Option<Self> {
        Self::VECTORS.iter().find(|&&(lane, _)| lane == self).map(|&(_, vector)| vector)
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self as u8 >= Self::I8x16 as u8
    }

    /// The bits of a `u64` that a value of this type uses.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().clamp(1, 64))
    }

    /// Reads the low bits of `bits` as a two's complement number of this type.
    #[inline]
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits().clamp(1, 64);
        ((bits << unused) as i64) >> unused
    }
}

/// One argument or result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Passed {
    /// Never `I8` or `I16`: the side that sends one extends it to `I32`, and the side that receives it truncates.
    Scalar(Type),
    /// An argument is the address of the bytes, and the callee receives the address of its own copy.
    ///
    /// For a result, the caller passes one more argument before all others: the address of a place that nothing else
    /// can reach during the call. The callee gets it as its first parameter, fills the place, and returns no value.
    Aggregate(Arc<Shape>),
    /// Only after [`abi`](crate::abi) lowering, where `Scalar` means a register: the next 8 bytes of the stack.
    StackWord(Type),
    /// Only after lowering: this many bytes, a multiple of 8, copied to the stack from the given address.
    StackBlock(u32),
    /// Only after lowering: an `F64` in bits 64 to 127 of the register that holds the `F64` listed just before it.
    UpperHalf,
}

impl Passed {
    /// The type of the value that stands for this in the IR.
    pub fn value_type(&self) -> Type {
        match self {
            Self::Scalar(ty) | Self::StackWord(ty) => *ty,
            Self::Aggregate(_) | Self::StackBlock(_) => Type::ADDRESS,
            Self::UpperHalf => Type::F64,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// At a call, this lists the variadic arguments too.
    pub params: Vec<Passed>,
    /// At most one, until lowering splits an aggregate over two registers.
    pub results: SmallVec<Passed, 1>,
    /// For a variadic function, how many of `params` are named. A call without a prototype counts all as named.
    pub variadic: Option<u32>,
}

impl Signature {
    pub const MAX_ARGUMENT_ALIGNMENT: u32 = 4096;

    /// A signature of scalars only. `Type::Void` means no result.
    pub fn new(params: &[Type], result: Type) -> Self {
        Self {
            params: params.iter().copied().map(Passed::Scalar).collect(),
            results: (result != Type::Void).then_some(Passed::Scalar(result)).into_iter().collect(),
            variadic: None,
        }
    }

    pub fn aggregate_result(&self) -> Option<&Arc<Shape>> {
        match self.results.first() {
            Some(Passed::Aggregate(shape)) => Some(shape),
            _ => None,
        }
    }

    pub fn has_aggregates(&self) -> bool {
        self.params.iter().chain(&self.results).any(|passed| matches!(passed, Passed::Aggregate(_)))
    }

    /// Why no stack could take these arguments, if none could. The calling conventions count their bytes in 32 bits.
    pub fn past_limits(&self) -> Option<&'static str> {
        let mut room = 0u64;
        for passed in &self.params {
            let Passed::Aggregate(shape) = passed else { continue };
            if shape.align > Self::MAX_ARGUMENT_ALIGNMENT {
                return Some("an argument passed by value may be aligned to at most 4,096 bytes");
            }
            room = room.saturating_add(shape.size);
        }
        (room > 64 << 20).then_some("a call's arguments may take at most 64 MiB").or_else(|| {
            self.params.iter().chain(&self.results).find_map(|passed| match passed {
                Passed::Aggregate(shape) => shape.check_field_count(),
                _ => None,
            })
        })
    }

    /// The type of a call's own value.
    pub fn result_type(&self) -> Type {
        match self.results.first() {
            Some(Passed::Scalar(ty)) => *ty,
            _ => Type::Void,
        }
    }

    /// The types of a call's arguments and of the entry block's parameters.
    pub fn argument_types(&self) -> impl Iterator<Item = Type> {
        self.aggregate_result().map(|_| Type::ADDRESS).into_iter().chain(self.params.iter().map(Passed::value_type))
    }
}
