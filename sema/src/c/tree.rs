//! A checked function: typed expressions, and control flow as a flat list of labels and jumps.
//!
//! Invariant: every conversion is explicit, so the operands of an operator already have its type, and lowering never
//! reasons about C's rules. A value of a type that [lives in memory](super::types::Types::is_in_memory) is its address.

use std::sync::Arc;

use mycc_ir as ir;
use mycc_source::{IdVec, Name, Span, define_id};

use super::check::Binding;
use super::globals::GlobalId;
use super::types::{BitField, Type};

define_id!(pub ExprId, "expr");
define_id!(pub LocalId, "local");
define_id!(pub LabelId, "label");
define_id!(pub GuardId, "guard");

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub exprs: IdVec<ExprId, Expr>,
    pub locals: IdVec<LocalId, Local>,
    pub labels: IdVec<LabelId, Label>,
    pub guards: IdVec<GuardId, Guard>,
    pub statements: Vec<Statement>,
    /// Each parameter, and the type in which it arrives.
    pub parameters: Vec<(LocalId, Type)>,
    /// For `-g`: each block, after those inside it, and what it declares.
    pub blocks: Vec<(Span, Vec<Binding>)>,
    /// A label lies inside a statement expression, so no expression can be assumed dead.
    pub has_nested_labels: bool,
    /// The closing brace.
    pub end: Span,
}

impl Body {
    /// Empties it but keeps its memory.
    pub fn clear(&mut self) {
        self.exprs.truncate(0);
        self.locals.truncate(0);
        self.labels.truncate(0);
        self.guards.truncate(0);
        self.statements.clear();
        self.parameters.clear();
        self.blocks.clear();
        self.has_nested_labels = false;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub name: Option<Name>,
    pub ty: Type,
    pub alignment: u32,
    pub is_register: bool,
    /// The value of a `constexpr` or `const` scalar.
    pub known: Option<Known>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub bits: u128,
    /// It is `constexpr`. A mere `const` counts as a constant only in a static initialiser, as with gcc.
    pub everywhere: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Label {
    /// The innermost guard in force where it stands.
    pub guard: Option<GuardId>,
    /// It may be reached by a later jump even if nothing before it reaches it.
    pub backward: bool,
    /// The end of a loop jumps back to it.
    pub starts_loop: bool,
    pub address_taken: bool,
}

/// Something to do on every way out of a declaration's scope.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub outer: Option<GuardId>,
    /// `None` for a declaration that only forbids jumping past it.
    pub action: Option<ExprId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Evaluate(ExprId),
    Initialize(LocalId, Initializer),
    /// A scalar declared without an initialiser loses any value that it had in an earlier round of a loop.
    Forget(LocalId),
    /// Makes room for a variable-length array of this many bytes.
    Allocate(LocalId, ExprId),
    Label(LabelId),
    /// From where this guard is in force.
    Jump(LabelId, Option<GuardId>),
    Branch(ExprId, LabelId, LabelId),
    Switch(ExprId, Vec<Case>, LabelId),
    /// To the label whose number, plus one, is the value.
    ComputedJump(ExprId),
    Return(Option<ExprId>, Option<GuardId>),
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub first: i128,
    pub last: i128,
    pub label: LabelId,
    pub span: Span,
}

/// Stores to make, in order, into an object that is otherwise zero.
#[derive(Clone, Debug, Default)]
pub struct Initializer {
    pub stores: Vec<Store>,
    /// A range designator made several stores of one expression, which is evaluated once.
    pub repeats: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub offset: u64,
    /// What is stored to. A string stored to an array is cut to fit.
    pub ty: Type,
    pub bits: Option<BitField>,
    /// `None` clears what earlier stores put there.
    pub value: Option<ExprId>,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// An integer or pointer, extended to 128 bits as its type says, or the bits of a floating value.
    Constant(u128),

    // These designate objects or functions.
    Local(LocalId),
    Global(GlobalId),
    /// With its terminator.
    String(Arc<[u8]>),
    Deref(ExprId),
    /// Part of an object, or of a value in memory.
    Member {
        base: ExprId,
        offset: u64,
        bits: Option<BitField>,
        alignment: u32,
    },
    Literal(LocalId, Box<Initializer>),

    Load(ExprId),
    AddressOf(ExprId),
    /// Between real or pointer types, to `void`, or between names for one record.
    Convert(ExprId),
    /// The same bytes as another type.
    Reinterpret(ExprId),
    Negate(ExprId),
    /// On real operands. A pointer counts as an unsigned integer.
    Binary(Operator, ExprId, ExprId),
    And(ExprId, ExprId),
    Or(ExprId, ExprId),
    Conditional(ExprId, ExprId, ExprId),
    Comma(ExprId, ExprId),
    /// Evaluates the first, then gives the second, in which `Bound` of the first stands for that value.
    Let(ExprId, ExprId),
    Bound(ExprId),
    Assign(ExprId, ExprId),
    /// Stores `value`, in which `Bound(target)` is the old value. Gives the old value or the new.
    Update {
        target: ExprId,
        value: ExprId,
        gives_old: bool,
    },
    /// A complex number or vector from its parts.
    Compose(Vec<ExprId>),
    Call(ExprId, Vec<ExprId>),
    Intrinsic(Intrinsic, Vec<ExprId>),
    Statements(Vec<Statement>, Option<ExprId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl Operator {
    pub fn is_comparison(self) -> bool {
        self as u8 >= Self::Equal as u8
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    pub fn needs_integers(self) -> bool {
        self.is_shift() || matches!(self, Self::Remainder | Self::And | Self::Or | Self::Xor)
    }
}

/// What builtins come to when no ordinary expression will do. Operands are in the order of the IR operation's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Unary(ir::UnaryOp),
    Trap(ir::Trap),
    Alloca {
        align: u32,
    },
    StackSave,
    StackRestore,
    Copy,
    Fill,
    VaStart,
    VaArg,
    Fence,
    Barrier,
    /// Instructions in an `asm` statement, which cannot be compiled.
    Assembly,
    AtomicLoad,
    AtomicStore,
    /// Gives the old value.
    AtomicUpdate(ir::AtomicOp),
    /// Takes an address, the expected value and the replacement, and gives the old value.
    CompareExchange,
    /// Whether two values of one type have the same bytes.
    Identical,
}

/// Calls `inner` with enough stack for a few more levels of a tree that is `depth` deep, so that a sum of 50,000 terms
/// needs no special case. Shallow trees never ask how much stack there is.
#[inline]
pub fn with_stack<T>(depth: u32, inner: impl FnOnce() -> T) -> T {
    if depth % 32 == 31 { stacker::maybe_grow(1 << 20, 16 << 20, inner) } else { inner() }
}
