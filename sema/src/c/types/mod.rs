//! C's types (C17 6.2.5) under the LP64 data model.

mod compatible;
mod display;
mod layout;

use std::cell::RefCell;

pub use display::ERROR_SPELLING;
pub use layout::{BitField, Member, MemberRequest, Record};
pub use mycc_lexer::c::literal::Precision;
use mycc_source::{IdVec, Name, define_id};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::LocalId;

define_id!(pub RecordId, "record");
define_id!(pub EnumId, "enum");
define_id!(pub FunctionId, "function");

/// The most bytes that a type may have: `PTRDIFF_MAX`.
pub const MAX_OBJECT_SIZE: u64 = i64::MAX as u64;
/// Types are walked by recursion.
pub const MAX_TYPE_DEPTH: u16 = 1000;

/// An entry of [`Types`], with qualifiers in the low bits. A typedef is an entry of its own, so equal handles mean the
/// same type but unequal ones mean nothing: ask [`Types::kind`] or [`Types::compatible`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(u32);

pub type Qualifiers = u32;
pub const CONST: Qualifiers = 1;
pub const VOLATILE: Qualifiers = 2;
pub const RESTRICT: Qualifiers = 4;
pub const ATOMIC: Qualifiers = 8;

impl Type {
    /// The type of whatever has been reported as wrong. Nothing more is said about it.
    pub const ERROR: Self = Self::entry(0);
    pub const VOID: Self = Self::entry(1);
    pub const FLOAT: Self = Self::entry(2);
    pub const DOUBLE: Self = Self::entry(3);
    pub const LONG_DOUBLE: Self = Self::entry(4);
    pub const BOOL: Self = Integer::Bool.ty();
    pub const CHAR: Self = Integer::Char.ty();
    pub const UCHAR: Self = Integer::UChar.ty();
    pub const USHORT: Self = Integer::UShort.ty();
    pub const INT: Self = Integer::Int.ty();
    pub const UINT: Self = Integer::UInt.ty();
    pub const LONG: Self = Integer::Long.ty();
    pub const ULONG: Self = Integer::ULong.ty();

    const fn entry(index: usize) -> Self {
        Self((index as u32) << 4)
    }

    fn index(self) -> usize {
        (self.0 >> 4) as usize
    }

    pub fn floating(precision: Precision) -> Self {
        Self::entry(2 + precision as usize)
    }

    pub fn qualifiers(self) -> Qualifiers {
        self.0 & 15
    }

    pub fn has(self, qualifier: Qualifiers) -> bool {
        self.0 & qualifier != 0
    }

    pub fn without(self, qualifiers: Qualifiers) -> Self {
        Self(self.0 & !qualifiers)
    }

    pub fn unqualified(self) -> Self {
        self.without(15)
    }
}

/// In order of rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Integer {
    Bool,
    Char,
    SChar,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    LongLong,
    ULongLong,
    Int128,
    UInt128,
}

/// Each integer type, its spelling and its size.
const INTEGERS: [(Integer, &str, u8); 14] = [
    (Integer::Bool, "_Bool", 1),
    (Integer::Char, "char", 1),
    (Integer::SChar, "signed char", 1),
    (Integer::UChar, "unsigned char", 1),
    (Integer::Short, "short", 2),
    (Integer::UShort, "unsigned short", 2),
    (Integer::Int, "int", 4),
    (Integer::UInt, "unsigned int", 4),
    (Integer::Long, "long", 8),
    (Integer::ULong, "unsigned long", 8),
    (Integer::LongLong, "long long", 8),
    (Integer::ULongLong, "unsigned long long", 8),
    (Integer::Int128, "__int128", 16),
    (Integer::UInt128, "unsigned __int128", 16),
];

impl Integer {
    pub const fn ty(self) -> Type {
        Type::entry(5 + self as usize)
    }

    pub fn size(self) -> u64 {
        INTEGERS[self as usize].2.into()
    }

    /// The type of this rank with the given signedness. Not for `_Bool`.
    pub fn with_sign(self, signed: bool) -> Self {
        INTEGERS[(self as usize & !1).max(2) + usize::from(!signed)].0
    }

    pub fn of_size(size: u64, signed: bool) -> Option<Self> {
        INTEGERS[2..].iter().find(|entry| u64::from(entry.2) == size).map(|entry| entry.0.with_sign(signed))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Error,
    Void,
    Integer(Integer),
    Enum(EnumId),
    Floating(Precision),
    Complex(Type),
    Pointer(Type),
    Array(Type, Length),
    Vector(Type, u32),
    Function(FunctionId),
    Record(RecordId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Unknown,
    Fixed(u64),
    /// The hidden variable that holds it.
    Variable(LocalId),
}

#[derive(Clone, Debug)]
pub struct FunctionType {
    pub result: Type,
    pub parameters: Vec<Type>,
    pub variadic: bool,
    /// If not, `parameters` is empty, or is what an old-style definition declared.
    pub prototyped: bool,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub tag: Option<Name>,
    /// `None` until the list of enumerators ends.
    pub underlying: Option<Integer>,
    pub enumerators: Vec<(Name, i128)>,
}

#[derive(Clone, Copy)]
struct Entry {
    kind: TypeKind,
    /// The typedef by which messages name it.
    alias: Option<Name>,
    /// What an `aligned` attribute on a typedef asked for, or 0.
    alignment: u32,
    /// The width of a bit-field wider than `int`, in which gcc does its arithmetic; or 0.
    precision: u8,
    depth: u16,
}

#[derive(Clone)]
pub struct Types {
    entries: Vec<Entry>,
    pointers: FxHashMap<Type, Type>,
    pub records: IdVec<RecordId, Record>,
    pub enums: IdVec<EnumId, Enum>,
    pub functions: IdVec<FunctionId, FunctionType>,
    /// Function types that take function types would otherwise be compared again at every level.
    known_compatible: RefCell<FxHashSet<(FunctionId, FunctionId)>>,
    unsigned_char: bool,
}

impl Types {
    pub fn new(unsigned_char: bool) -> Self {
        let (records, enums, functions, known_compatible) = Default::default();
        let mut types = Self {
            entries: Vec::new(),
            pointers: FxHashMap::default(),
            records,
            enums,
            functions,
            known_compatible,
            unsigned_char,
        };
        let floating = [Precision::Float, Precision::Double, Precision::LongDouble].map(TypeKind::Floating);
        let integers = INTEGERS.map(|entry| TypeKind::Integer(entry.0));
        for kind in [TypeKind::Error, TypeKind::Void].into_iter().chain(floating).chain(integers) {
            types.add(kind);
        }
        types
    }

    pub fn add(&mut self, kind: TypeKind) -> Type {
        let depth = match kind {
            TypeKind::Pointer(inner) | TypeKind::Array(inner, _) => self.depth(inner),
            TypeKind::Function(id) => {
                let function = &self.functions[id];
                function.parameters.iter().fold(self.depth(function.result), |depth, &ty| depth.max(self.depth(ty)))
            }
            _ => 0,
        };
        self.push(Entry { kind, alias: None, alignment: 0, precision: 0, depth: depth.saturating_add(1) })
    }

    fn push(&mut self, entry: Entry) -> Type {
        self.entries.push(entry);
        Type::entry(self.entries.len() - 1)
    }

    fn variant(&mut self, ty: Type, change: impl FnOnce(&mut Entry)) -> Type {
        if self.is_error(ty) {
            return ty;
        }
        let mut entry = self.entries[ty.index()];
        change(&mut entry);
        Type(self.push(entry).0 | ty.qualifiers())
    }

    pub fn named(&mut self, ty: Type, alias: Name) -> Type {
        self.variant(ty, |entry| entry.alias = Some(alias))
    }

    pub fn aligned(&mut self, ty: Type, alignment: u32) -> Type {
        self.variant(ty, |entry| entry.alignment = alignment)
    }

    pub fn with_precision(&mut self, ty: Type, bits: u8) -> Type {
        self.variant(ty, |entry| entry.precision = bits)
    }

    pub fn pointer_to(&mut self, target: Type) -> Type {
        if let Some(&pointer) = self.pointers.get(&target) {
            return pointer;
        }
        let pointer = if self.is_error(target) { Type::ERROR } else { self.add(TypeKind::Pointer(target)) };
        self.pointers.insert(target, pointer);
        pointer
    }

    pub fn array_of(&mut self, element: Type, length: Length) -> Type {
        self.add(TypeKind::Array(element, length))
    }

    pub fn function(&mut self, function: FunctionType) -> Type {
        let id = self.functions.push(function);
        self.add(TypeKind::Function(id))
    }

    /// Qualifying an array qualifies its elements (C17 6.7.3p10).
    pub fn qualified(&mut self, ty: Type, qualifiers: Qualifiers) -> Type {
        match self.kind(ty) {
            _ if qualifiers == 0 => ty,
            TypeKind::Array(element, length) => {
                let element = self.qualified(element, qualifiers);
                self.variant(ty, |entry| (entry.kind, entry.alias) = (TypeKind::Array(element, length), None))
            }
            TypeKind::Function(_) | TypeKind::Error => ty,
            _ => Type(ty.0 | qualifiers),
        }
    }

    #[inline]
    pub fn kind(&self, ty: Type) -> TypeKind {
        self.entries[ty.index()].kind
    }

    /// The typedef that it was named by.
    pub fn alias(&self, ty: Type) -> Option<Name> {
        self.entries[ty.index()].alias
    }

    pub fn depth(&self, ty: Type) -> u16 {
        let nested = if let TypeKind::Record(id) = self.kind(ty) { self.records[id].depth } else { 0 };
        self.entries[ty.index()].depth.max(nested)
    }

    /// The integer type that `ty` is or, for an enumeration, is stored as.
    #[inline]
    pub fn integer(&self, ty: Type) -> Option<Integer> {
        match self.kind(ty) {
            TypeKind::Integer(integer) => Some(integer),
            TypeKind::Enum(id) => Some(self.enums[id].underlying.unwrap_or(Integer::UInt)),
            _ => None,
        }
    }

    #[inline]
    pub fn is_signed(&self, ty: Type) -> bool {
        match self.integer(ty) {
            None | Some(Integer::Bool) => false,
            Some(Integer::Char) => !self.unsigned_char,
            Some(integer) => integer == integer.with_sign(true),
        }
    }

    /// The width of a bit-field that narrows arithmetic in this type.
    #[inline]
    pub fn precision(&self, ty: Type) -> Option<u32> {
        Some(self.entries[ty.index()].precision.into()).filter(|&bits| bits != 0)
    }

    /// The number of value bits in an integer or pointer.
    pub fn width(&self, ty: Type) -> u32 {
        self.precision(ty).unwrap_or_else(|| self.integer(ty).map_or(64, |integer| integer.size() as u32 * 8))
    }

    #[inline]
    pub fn pointee(&self, ty: Type) -> Option<Type> {
        if let TypeKind::Pointer(target) = self.kind(ty) { Some(target) } else { None }
    }

    /// What an array, vector or complex number is made of.
    pub fn element(&self, ty: Type) -> Option<Type> {
        match self.kind(ty) {
            TypeKind::Array(element, _) | TypeKind::Vector(element, _) | TypeKind::Complex(element) => Some(element),
            _ => None,
        }
    }

    /// What is left when every level of array is taken away.
    pub fn innermost(&self, mut ty: Type) -> Type {
        while let TypeKind::Array(element, _) = self.kind(ty) {
            ty = element;
        }
        ty
    }

    pub fn as_function(&self, ty: Type) -> Option<&FunctionType> {
        if let TypeKind::Function(id) = self.kind(ty) { Some(&self.functions[id]) } else { None }
    }

    pub fn as_record(&self, ty: Type) -> Option<&Record> {
        if let TypeKind::Record(id) = self.kind(ty) { Some(&self.records[id]) } else { None }
    }

    /// Whether its size is known only at run time.
    pub fn is_variable(&self, ty: Type) -> bool {
        match self.kind(ty) {
            TypeKind::Array(_, Length::Variable(_)) => true,
            TypeKind::Array(element, _) => self.is_variable(element),
            _ => false,
        }
    }

    /// C17 6.7.6p3.
    pub fn is_variably_modified(&self, ty: Type) -> bool {
        match self.kind(ty) {
            TypeKind::Array(_, Length::Variable(_)) => true,
            TypeKind::Array(inner, _) | TypeKind::Pointer(inner) => self.is_variably_modified(inner),
            _ => false,
        }
    }

    /// Whether it is an object type whose size is or will be known.
    pub fn is_complete(&self, ty: Type) -> bool {
        match self.kind(ty) {
            TypeKind::Void | TypeKind::Function(_) | TypeKind::Array(_, Length::Unknown) => false,
            TypeKind::Record(id) => self.records[id].complete,
            TypeKind::Enum(id) => self.enums[id].underlying.is_some(),
            _ => true,
        }
    }

    /// 0 for a type that has no fixed size.
    pub fn size(&self, ty: Type) -> u64 {
        match self.kind(ty) {
            TypeKind::Error | TypeKind::Void | TypeKind::Function(_) => 1,
            TypeKind::Integer(_) | TypeKind::Enum(_) => self.integer(ty).map_or(0, Integer::size),
            TypeKind::Floating(precision) => 4 << precision as u32,
            TypeKind::Pointer(_) => 8,
            TypeKind::Complex(part) => 2 * self.size(part),
            TypeKind::Vector(lane, lanes) => self.size(lane) * u64::from(lanes),
            TypeKind::Array(element, Length::Fixed(length)) => self.size(element).saturating_mul(length),
            TypeKind::Array(..) => 0,
            TypeKind::Record(id) => self.records[id].size,
        }
    }

    pub fn alignment(&self, ty: Type) -> u32 {
        match self.entries[ty.index()].alignment {
            0 if ty.has(ATOMIC) && matches!(self.size(ty), 2 | 4 | 8 | 16) => {
                self.get_natural_alignment(ty).max(self.size(ty) as u32)
            }
            0 => self.get_natural_alignment(ty),
            requested => requested,
        }
    }

    /// The alignment without `_Atomic` or a typedef's `aligned` attribute, by which an argument is passed.
    pub fn get_natural_alignment(&self, ty: Type) -> u32 {
        match self.kind(ty) {
            TypeKind::Array(inner, _) | TypeKind::Complex(inner) => self.alignment(inner),
            TypeKind::Record(id) => self.records[id].alignment,
            _ => self.size(ty) as u32,
        }
    }
}

macro_rules! predicates {
    ($($(#[$doc:meta])* $name:ident: $pattern:pat,)*) => {
        impl Types {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(&self, ty: Type) -> bool {
                use TypeKind::*;
                matches!(self.kind(ty), $pattern)
            }
        )*}
    };
}

predicates! {
    is_error: Error,
    is_void: Void,
    is_integer: Integer(_) | Enum(_),
    is_bool: Integer(self::Integer::Bool),
    is_floating: Floating(_),
    is_real: Integer(_) | Enum(_) | Floating(_),
    is_complex: Complex(_),
    is_arithmetic: Integer(_) | Enum(_) | Floating(_) | Complex(_),
    is_pointer: Pointer(_),
    is_scalar: Integer(_) | Enum(_) | Floating(_) | Complex(_) | Pointer(_),
    is_array: Array(..),
    is_vector: Vector(..),
    is_function: Function(_),
    is_record: Record(_),
    /// Whether its values live in memory, and are handled by address.
    is_in_memory: Record(_) | Complex(_) | Vector(..) | Array(..),
}
