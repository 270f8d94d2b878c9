//! The syntax tree of COBOL. Names are not resolved, and abbreviated conditions are not expanded.

pub use mycc_lexer::cobol::{Bytes, Comparison, Phrase};
use mycc_source::{Name, Span};

#[derive(Clone, Copy, Debug)]
pub struct Word {
    pub name: Name,
    pub span: Span,
}

#[derive(Debug, Default)]
pub struct Program {
    /// As written.
    pub name: String,
    pub span: Span,
    /// The program that contains this one, as an index into the source file's programs.
    pub parent: Option<usize>,
    pub common: bool,
    pub initial: bool,
    pub recursive: bool,
    pub collating_sequence: Option<Word>,
    pub special_names: Vec<(SpecialName, Span)>,
    /// Intrinsic functions may be used without the word FUNCTION.
    pub bare_functions: bool,
    pub selects: Vec<Select>,
    pub same_record_areas: Vec<Vec<Word>>,
    pub apply_commit: Vec<Word>,
    pub has_rollback: bool,
    pub data: Vec<DataEntry>,
    pub header: ProcedureHeader,
    pub sections: Vec<Section>,
    pub paragraphs: Vec<Paragraph>,
    /// How many of the paragraphs are declaratives.
    pub declaratives: usize,
}

/// SPECIAL-NAMES has no punctuation, so its words arrive one by one.
#[derive(Debug)]
pub enum SpecialName {
    Word(Word),
    /// The last of some symbolic characters, and the positions of all of them.
    Ordinals(Word, Vec<Word>),
    SwitchStatus(bool, Word),
    Alphabet(Word, Alphabet),
    Class(Word, Vec<Expr>),
    Symbolic,
    SymbolicIn(Word),
    Currency(Bytes),
    DecimalComma,
}

#[derive(Debug)]
pub enum Alphabet {
    Named(Word),
    /// Each inner list shares one position, through ALSO.
    Listed(Vec<Vec<Expr>>),
}

#[derive(Debug)]
pub struct Select {
    pub name: Word,
    pub optional: bool,
    pub clauses: Vec<SelectClause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Organization {
    Sequential,
    LineSequential,
    Relative,
    Indexed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Sequential,
    Random,
    Dynamic,
}

#[derive(Debug)]
pub enum SelectClause {
    Assign(Vec<Expr>),
    Organization(Organization),
    Access(Access),
    Status(Identifier),
    RecordKey(Identifier),
    AlternateKey {
        key: Identifier,
        duplicates: bool,
    },
    RelativeKey(Identifier),
    Sharing(Sharing),
    LockMode(LockMode),
    LockOn {
        is_multiple: bool,
    },
    WithRollback,
    /// RESERVE, PADDING and the like, which change nothing.
    Commentary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    AllOther,
    ReadOnly,
    NoOther,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    Manual,
    Automatic,
    Exclusive,
}

/// A phrase that says what a file statement does about locks.
#[derive(Debug)]
pub enum Locking {
    Lock,
    NoLock,
    IgnoringLock,
    AdvancingOnLock,
    Wait,
    RetryTimes(Expr),
    RetrySeconds(Expr),
    RetryForever,
}

/// The files that an OPEN statement opens in one mode, each with whether it says WITH LOCK.
#[derive(Debug)]
pub struct Opening {
    pub mode: OpenMode,
    pub sharing: Option<Sharing>,
    pub retry: Option<Locking>,
    pub files: Vec<(Word, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataSection {
    File,
    WorkingStorage,
    LocalStorage,
    Linkage,
    Report,
}

#[derive(Debug)]
pub enum DataEntry {
    Section(DataSection),
    File { name: Word, sort: bool, clauses: Vec<FileClause> },
    Report { name: Word, clauses: Vec<ReportClause> },
    Item(Item),
}

#[derive(Debug)]
pub enum FileClause {
    External,
    Global,
    Record { varying: bool, from: Option<Expr>, to: Option<Expr>, depending: Option<Identifier> },
    RecordingMode(Word),
    Linage(Expr),
    Footing(Expr),
    Top(Expr),
    Bottom(Expr),
    CodeSet(Word),
    Reports(Vec<Word>),
    Commentary,
}

#[derive(Debug)]
pub enum ReportClause {
    Global,
    Code(Expr),
    /// `None` is FINAL.
    Controls(Vec<Option<Identifier>>),
    PageLimit(Expr),
    Heading(Expr),
    FirstDetail(Expr),
    LastDetail(Expr),
    Footing(Expr),
}

#[derive(Clone, Debug)]
pub struct Item {
    pub level: Word,
    pub name: Option<Word>,
    pub clauses: Vec<(Clause, Span)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Display,
    Binary,
    Packed,
    /// COMP-6.
    UnsignedPacked,
    /// COMP-5.
    Native,
    CompX,
    Float,
    Double,
    Index,
    Pointer,
    /// BINARY-CHAR and its kin, which need no picture.
    Sized {
        bytes: u8,
        signed: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Clause {
    Redefines(Word),
    Renames(Identifier, Option<Identifier>),
    Picture(Name),
    Usage(Usage),
    Sign {
        leading: bool,
        separate: bool,
    },
    Occurs(Expr, Option<Expr>),
    Depending(Identifier),
    Keys(SortKeys),
    IndexedBy(Vec<Word>),
    Values(Vec<Expr>),
    False(Expr),
    Constant(Expr),
    Synchronized,
    Justified,
    BlankWhenZero,
    External,
    Global,
    Based,
    /// The clauses of report groups.
    Type(GroupType, Option<Identifier>),
    Line(Position),
    NextPage,
    NextGroup(Position),
    Column(Position),
    Source(Expr),
    Sum {
        addends: Vec<Identifier>,
        upon: Vec<Identifier>,
    },
    /// `None` is FINAL.
    Reset(Option<Identifier>),
    GroupIndicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupType {
    ReportHeading,
    PageHeading,
    ControlHeading,
    Detail,
    ControlFooting,
    PageFooting,
    ReportFooting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    At(u32),
    Plus(u32),
    NextPage,
}

#[derive(Clone, Debug)]
pub struct SortKeys {
    pub descending: bool,
    pub keys: Vec<Identifier>,
}

#[derive(Debug, Default)]
pub struct ProcedureHeader {
    pub using: Vec<Argument>,
    pub returning: Option<Identifier>,
}

#[derive(Debug)]
pub struct Section {
    pub name: Word,
    pub segment: u32,
    pub usage: Option<Use>,
}

#[derive(Debug)]
pub enum Use {
    Files { global: bool, files: Vec<Word> },
    Mode { global: bool, mode: OpenMode },
    Reporting(Identifier),
    Debugging,
}

/// Sentences that stand before any paragraph name form a paragraph without one. Every section has such a paragraph.
#[derive(Debug, Default)]
pub struct Paragraph {
    pub name: Option<Word>,
    pub section: Option<usize>,
    pub sentences: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Identifier {
    pub name: Word,
    pub qualifiers: Vec<Word>,
    pub subscripts: Vec<Expr>,
    pub slice: Option<Box<Slice>>,
    pub span: Span,
}

impl From<Word> for Identifier {
    fn from(name: Word) -> Self {
        Self { name, qualifiers: Vec::new(), subscripts: Vec::new(), slice: None, span: name.span }
    }
}

/// A reference modifier.
#[derive(Clone, Debug)]
pub struct Slice {
    pub start: Expr,
    pub length: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figurative {
    Zero,
    Space,
    HighValue,
    LowValue,
    Quote,
    Null,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

#[derive(Clone, Copy, Debug)]
pub enum Class {
    Numeric,
    Alphabetic,
    Lower,
    Upper,
    Positive,
    Negative,
    Zero,
    Omitted,
    Named(Word),
}

/// An operand, an arithmetic expression or a condition: only name resolution can tell them apart.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Number(Name),
    Text(Bytes),
    Figurative(Figurative),
    All(Box<Expr>),
    Identifier(Box<Identifier>),
    /// The arguments are the identifier's subscripts.
    Function(Box<Identifier>),
    LengthOf(Box<Identifier>),
    AddressOf(Box<Identifier>),
    /// `ENTRY "name"`, the address of a program.
    Entry(Box<Expr>),
    Negate(Box<Expr>),
    /// Operators of one precedence, applied from the left. A list, so that a long sum is not a deep tree.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    /// An abbreviated relation has no subject.
    Relation(Option<Box<Expr>>, Comparison, Box<Expr>),
    Class(Option<Box<Expr>>, Class),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Truth(bool),
    Range(Box<Expr>, Box<Expr>),
    /// ANY in EVALUATE, or ALL as a subscript.
    Any,
    Omitted,
    Leading,
    Trailing,
}

impl Expr {
    pub fn identifier(&self) -> Option<&Identifier> {
        if let ExprKind::Identifier(identifier) = &self.kind { Some(identifier) } else { None }
    }

    pub(super) fn new(start: u32, kind: ExprKind, end: u32) -> Self {
        Self { kind, span: Span::new(start, end) }
    }

    pub(super) fn chain(first: Self, rest: Vec<(Operator, Self)>) -> Self {
        let Some(span) = rest.last().map(|(_, last)| first.span.to(last.span)) else { return first };
        Self { kind: ExprKind::Chain(Box::new(first), rest), span }
    }

    pub(super) fn joined(first: Self, mut rest: Vec<Self>, join: fn(Vec<Self>) -> ExprKind) -> Self {
        let Some(span) = rest.last().map(|last| first.span.to(last.span)) else { return first };
        rest.insert(0, first);
        Self { kind: join(rest), span }
    }
}

impl From<Identifier> for Expr {
    fn from(identifier: Identifier) -> Self {
        Self { span: identifier.span, kind: ExprKind::Identifier(Box::new(identifier)) }
    }
}

pub type Block = Vec<Statement>;

#[derive(Debug)]
pub struct Statement {
    pub verb: Box<Verb>,
    pub span: Span,
    pub handlers: Handlers,
}

/// The conditional phrases of a statement: ON SIZE ERROR and NOT ON SIZE ERROR, for example.
#[derive(Debug, Default)]
pub struct Handlers {
    pub phrase: Option<Phrase>,
    pub on: Option<Block>,
    pub not_on: Option<Block>,
}

#[derive(Debug)]
pub struct Target {
    pub operand: Expr,
    /// ROUNDED, and its MODE if one is given.
    pub rounded: Option<Option<Word>>,
}

#[derive(Clone, Copy, Debug)]
pub struct ProcedureName {
    pub name: Word,
    pub section: Option<Word>,
}

#[derive(Clone, Copy, Debug)]
pub struct ProcedureRange {
    pub first: ProcedureName,
    pub last: Option<ProcedureName>,
}

#[derive(Debug)]
pub enum Repeat {
    Once,
    Forever,
    Times(Expr),
    Until { test_after: bool, condition: Expr },
    Varying { test_after: bool, levels: Vec<Varying> },
}

#[derive(Debug)]
pub struct Varying {
    pub variable: Expr,
    pub from: Expr,
    pub by: Option<Expr>,
    pub until: Expr,
}

#[derive(Debug)]
pub struct When {
    /// The objects of each WHEN that shares the body. None at all for WHEN OTHER.
    pub alternatives: Vec<Vec<Expr>>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Reference,
    Content,
    Value,
}

#[derive(Debug)]
pub struct Argument {
    /// `None` continues the manner of the argument before.
    pub passing: Option<Passing>,
    pub operand: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    Input,
    Output,
    InputOutput,
    Extend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closing {
    Normal,
    Lock,
    Reel,
    NoRewind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Alphabetic,
    Alphanumeric,
    AlphanumericEdited,
    Numeric,
    NumericEdited,
}

#[derive(Debug)]
pub struct Initialize {
    pub targets: Vec<Expr>,
    pub filler: bool,
    pub to_value: bool,
    pub replacing: Vec<(Category, Expr)>,
    pub to_default: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    All,
    Leading,
    Trailing,
    First,
    Characters,
}

/// The TALLYING and REPLACING phrases of INSPECT, word by word.
#[derive(Debug)]
pub enum Inspection {
    Counter(Expr),
    Matching(Matching),
    Pattern(Expr),
    By(Expr),
    Before(Expr),
    After(Expr),
}

#[derive(Debug)]
pub struct Unstring {
    pub source: Expr,
    /// Each delimiter, and whether ALL precedes it.
    pub delimiters: Vec<(bool, Expr)>,
    pub fields: Vec<UnstringField>,
    pub pointer: Option<Expr>,
    pub tally: Option<Expr>,
}

#[derive(Debug)]
pub struct UnstringField {
    pub target: Expr,
    pub delimiter: Option<Expr>,
    pub count: Option<Expr>,
}

/// JSON GENERATE or XML GENERATE.
#[derive(Debug)]
pub struct Markup {
    pub xml: bool,
    pub target: Expr,
    pub source: Expr,
    pub count: Option<Expr>,
    /// NAME, TYPE, SUPPRESS and the like, word by word.
    pub phrases: Vec<Expr>,
}

#[derive(Debug)]
pub struct Advancing {
    pub before: bool,
    /// `None` is PAGE.
    pub lines: Option<Expr>,
}

#[derive(Debug)]
pub enum SortEnd {
    Files(Vec<Word>),
    Procedure(ProcedureRange),
}

#[derive(Debug)]
pub struct Sort {
    /// A sort file or a table.
    pub subject: Identifier,
    pub keys: Vec<SortKeys>,
    pub collating_sequence: Option<Word>,
    pub input: Option<SortEnd>,
    pub output: Option<SortEnd>,
}

#[derive(Debug)]
pub enum Verb {
    Accept {
        target: Expr,
        from: Option<Word>,
        detail: Option<Expr>,
    },
    /// Each target becomes `target operator value`.
    Update {
        operator: Operator,
        value: Expr,
        targets: Vec<Target>,
    },
    Corresponding {
        operator: Operator,
        source: Expr,
        target: Target,
    },
    /// COMPUTE, and the GIVING forms of the other arithmetic verbs.
    Compute {
        value: Expr,
        targets: Vec<Target>,
    },
    Remainder {
        dividend: Expr,
        divisor: Expr,
        quotient: Target,
        remainder: Expr,
    },
    Allocate {
        amount: Expr,
        characters: bool,
        initialized: bool,
        returning: Option<Expr>,
    },
    Alter(Vec<(ProcedureName, ProcedureName)>),
    Call {
        program: Expr,
        arguments: Vec<Argument>,
        returning: Option<Expr>,
    },
    Cancel(Vec<Expr>),
    Close(Vec<(Word, Closing)>),
    Commit,
    Continue,
    Delete(Word, Option<Locking>),
    Display {
        operands: Vec<Expr>,
        upon: Option<Word>,
        newline: bool,
    },
    Evaluate {
        subjects: Vec<Expr>,
        whens: Vec<When>,
    },
    ExitParagraph,
    ExitPerform {
        cycle: bool,
    },
    ExitProgram(Option<Expr>),
    ExitSection,
    Free(Vec<Expr>),
    Generate(Identifier),
    GoBack(Option<Expr>),
    GoTo {
        targets: Vec<ProcedureName>,
        depending: Option<Expr>,
    },
    /// `ELSE IF` adds an arm, so that a long ladder is not a deep tree.
    If {
        arms: std::collections::VecDeque<(Expr, Block)>,
        otherwise: Block,
    },
    Initialize(Initialize),
    Initiate(Vec<Word>),
    Inspect {
        subject: Expr,
        tallying: Vec<Inspection>,
        replacing: Vec<Inspection>,
    },
    Convert {
        subject: Expr,
        from: Expr,
        to: Expr,
        bounds: Vec<Inspection>,
    },
    Markup(Markup),
    Move {
        source: Expr,
        targets: Vec<Expr>,
    },
    MoveCorresponding {
        source: Expr,
        targets: Vec<Expr>,
    },
    NextSentence,
    Open(Vec<Opening>),
    /// ACCEPT OMITTED.
    Pause,
    Perform {
        range: ProcedureRange,
        repeat: Repeat,
    },
    PerformInline {
        repeat: Repeat,
        body: Block,
    },
    Read {
        file: Word,
        next: bool,
        previous: bool,
        into: Option<Expr>,
        key: Option<Identifier>,
        locking: Vec<Locking>,
    },
    Release {
        record: Identifier,
        from: Option<Expr>,
    },
    Return {
        file: Word,
        into: Option<Expr>,
    },
    Rewrite {
        record: Identifier,
        from: Option<Expr>,
        locking: Vec<Locking>,
    },
    Rollback,
    Search {
        table: Identifier,
        all: bool,
        varying: Option<Expr>,
        whens: Vec<When>,
    },
    Set(Vec<(Vec<Expr>, Expr)>),
    SetEnvironment {
        name: Expr,
        value: Expr,
    },
    Sort(Sort),
    Start {
        file: Word,
        key: Option<(Comparison, Identifier)>,
    },
    StartAtEnd {
        file: Word,
        last: bool,
    },
    StopRun(Option<Expr>),
    /// Each group of sources with its delimiter; `None` is SIZE.
    String {
        sources: Vec<(Vec<Expr>, Option<Expr>)>,
        target: Expr,
        pointer: Option<Expr>,
    },
    Suppress,
    Terminate(Vec<Word>),
    Unstring(Unstring),
    Unlock(Word),
    Write {
        record: Identifier,
        from: Option<Expr>,
        advancing: Option<Advancing>,
        locking: Vec<Locking>,
    },
}
