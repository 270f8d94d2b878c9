//! The syntax tree of C. Nodes live in one arena and are named as in C17 annex A.

use mycc_lexer::c::Kind;
use mycc_source::{Name, Span};

#[derive(Debug, Default)]
pub struct TranslationUnit<'a> {
    pub declarations: Vec<ExternalDeclaration<'a>>,
    /// Text that was skipped or guessed at after a syntax error. Further errors there would be noise.
    pub doubtful_spans: Vec<Span>,
    /// Names that skipped text may have declared.
    pub doubtful_names: Vec<Name>,
}

#[derive(Clone, Copy, Debug)]
pub struct Identifier {
    pub name: Name,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum ExternalDeclaration<'a> {
    Declaration(&'a Declaration<'a>),
    Function(&'a FunctionDefinition<'a>),
    StaticAssertion(&'a StaticAssertion<'a>),
    Asm(&'a Asm<'a>),
    /// A `;` with nothing before it.
    Empty(Span),
}

#[derive(Clone, Copy, Debug)]
pub struct FunctionDefinition<'a> {
    pub specifiers: &'a Specifiers<'a>,
    pub declarator: &'a InitDeclarator<'a>,
    /// The declarations of an old-style definition's parameters.
    pub parameter_declarations: &'a [&'a Declaration<'a>],
    pub body: &'a Block<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct Declaration<'a> {
    pub specifiers: &'a Specifiers<'a>,
    pub declarators: &'a [InitDeclarator<'a>],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct InitDeclarator<'a> {
    pub declarator: &'a Declarator<'a>,
    pub asm_label: Option<&'a Expr<'a>>,
    pub attributes: &'a [Attribute<'a>],
    pub initializer: Option<Initializer<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct StaticAssertion<'a> {
    pub condition: &'a Expr<'a>,
    pub message: Option<&'a Expr<'a>>,
    pub span: Span,
}

/// Attributes that cannot change a program's meaning are dropped before they get here.
#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    pub name: Identifier,
    pub arguments: &'a [&'a Expr<'a>],
}

#[derive(Clone, Copy, Debug)]
pub struct Specifiers<'a> {
    pub items: &'a [Specifier<'a>],
    pub attributes: &'a [Attribute<'a>],
    /// What `#pragma GCC visibility` says here.
    pub hidden: Option<bool>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Specifier<'a> {
    pub kind: SpecifierKind<'a>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum SpecifierKind<'a> {
    Keyword(Kind),
    TypedefName(Name),
    Record(&'a Record<'a>),
    Enum(&'a Enum<'a>),
    Atomic(&'a TypeName<'a>),
    Typeof(&'a Operand<'a>),
    TypeofUnqualified(&'a Operand<'a>),
    Alignas(&'a Operand<'a>),
}

/// What `sizeof` and its like are applied to.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    Type(&'a TypeName<'a>),
    Expr(&'a Expr<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub is_union: bool,
    pub tag: Option<Identifier>,
    pub members: Option<&'a [&'a MemberDeclaration<'a>]>,
    pub attributes: &'a [Attribute<'a>],
    /// The limit that `#pragma pack` puts on the alignment of members.
    pub packing: Option<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum MemberDeclaration<'a> {
    Members(&'a Specifiers<'a>, &'a [&'a MemberDeclarator<'a>]),
    StaticAssertion(&'a StaticAssertion<'a>),
    Empty(Span),
}

#[derive(Clone, Copy, Debug)]
pub struct MemberDeclarator<'a> {
    pub declarator: &'a Declarator<'a>,
    pub width: Option<&'a Expr<'a>>,
    pub attributes: &'a [Attribute<'a>],
}

#[derive(Clone, Copy, Debug)]
pub struct Enum<'a> {
    pub tag: Option<Identifier>,
    pub underlying: Option<&'a Specifiers<'a>>,
    pub enumerators: Option<&'a [&'a Enumerator<'a>]>,
    pub attributes: &'a [Attribute<'a>],
}

#[derive(Clone, Copy, Debug)]
pub struct Enumerator<'a> {
    pub name: Identifier,
    pub value: Option<&'a Expr<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Declarator<'a> {
    /// The name inside, if the declarator is not abstract.
    pub name: Option<Identifier>,
    /// The first step from the specifiers' type towards the name's, and the declarator that holds the rest.
    pub step: Option<(Derivation<'a>, &'a Declarator<'a>)>,
    pub span: Span,
}

impl<'a> Declarator<'a> {
    pub const ABSTRACT: &'static Declarator<'static> = &Declarator { name: None, step: None, span: Span::NONE };

    /// The steps from the specifiers' type to the name's, each with its place.
    pub fn derivations(&self) -> impl Iterator<Item = (Derivation<'a>, Span)> {
        let declarators = std::iter::successors(Some(self), |declarator| Some(declarator.step?.1));
        declarators.filter_map(|declarator| Some((declarator.step?.0, declarator.span)))
    }

    /// The parameters, if what is declared is a function.
    pub fn parameters(&self) -> Option<Parameters<'a>> {
        if let (Derivation::Function(parameters), _) = self.derivations().last()? { Some(parameters) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Derivation<'a> {
    Pointer {
        qualifiers: &'a [Kind],
    },
    /// `qualifiers` may include `static`.
    Array {
        qualifiers: &'a [Kind],
        length: ArrayLength<'a>,
    },
    Function(Parameters<'a>),
}

#[derive(Clone, Copy, Debug)]
pub enum ArrayLength<'a> {
    Absent,
    Star,
    Given(&'a Expr<'a>),
}

#[derive(Clone, Copy, Debug)]
pub enum Parameters<'a> {
    Prototype {
        parameters: &'a [&'a Parameter<'a>],
        /// The ordinary identifiers that the list declares: its parameters, and any enumeration constants.
        names: &'a [Name],
        variadic: bool,
    },
    /// Old style, `()` included.
    Identifiers(&'a [Identifier]),
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter<'a> {
    pub specifiers: &'a Specifiers<'a>,
    pub declarator: &'a Declarator<'a>,
    pub attributes: &'a [Attribute<'a>],
    pub span: Span,
}

/// Written like a parameter with no name.
pub type TypeName<'a> = Parameter<'a>;

#[derive(Clone, Copy, Debug)]
pub enum Initializer<'a> {
    Expr(&'a Expr<'a>),
    List(&'a InitializerList<'a>),
}

impl Initializer<'_> {
    pub fn span(self) -> Span {
        match self {
            Self::Expr(expr) => expr.span,
            Self::List(list) => list.span,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct InitializerList<'a> {
    pub items: &'a [InitializerItem<'a>],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct InitializerItem<'a> {
    pub designators: &'a [&'a Designator<'a>],
    pub value: Initializer<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Designator<'a> {
    Member(Identifier),
    /// `[first]` or `[first ... last]`.
    Index(&'a Expr<'a>, Option<&'a Expr<'a>>),
}

#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    pub items: &'a [&'a Statement<'a>],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Statement<'a> {
    pub kind: StatementKind<'a>,
    pub span: Span,
}

/// In a block, declarations and labels are items like any other.
#[derive(Clone, Copy, Debug)]
pub enum StatementKind<'a> {
    Empty,
    Expr(&'a Expr<'a>),
    Block(&'a Block<'a>),
    Declaration(&'a Declaration<'a>),
    StaticAssertion(&'a StaticAssertion<'a>),
    LocalLabels(&'a [Identifier]),
    Label(Identifier),
    /// `case first:` or `case first ... last:`.
    Case(&'a Expr<'a>, Option<&'a Expr<'a>>),
    Default,
    /// A label and its statement, where only one statement may stand.
    Labeled(&'a Statement<'a>, &'a Statement<'a>),
    If(&'a Expr<'a>, &'a Statement<'a>, Option<&'a Statement<'a>>),
    Switch(&'a Expr<'a>, &'a Statement<'a>),
    While(&'a Expr<'a>, &'a Statement<'a>),
    DoWhile(&'a Statement<'a>, &'a Expr<'a>),
    For(&'a For<'a>),
    Goto(Identifier),
    ComputedGoto(&'a Expr<'a>),
    Continue,
    Break,
    Return(Option<&'a Expr<'a>>),
    Asm(&'a Asm<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct For<'a> {
    pub start: &'a Statement<'a>,
    pub condition: Option<&'a Expr<'a>>,
    pub step: Option<&'a Expr<'a>>,
    pub body: &'a Statement<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct Asm<'a> {
    pub template: &'a Expr<'a>,
    /// What follows each `:`: outputs, inputs, clobbers and labels.
    pub sections: &'a [&'a [AsmOperand<'a>]],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct AsmOperand<'a> {
    pub constraint: &'a Expr<'a>,
    pub value: Option<&'a Expr<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    pub span: Span,
}

/// Operators are named by their tokens. Literals keep their spelling.
#[derive(Clone, Copy, Debug)]
pub enum ExprKind<'a> {
    /// Stands where a syntax error said that an expression was missing.
    Missing,
    Name(Name),
    Number(Name),
    Character(Name),
    String(&'a [Name]),
    Parenthesized(&'a Expr<'a>),
    Statements(&'a Block<'a>),
    /// The association with no type is `default`.
    Generic(&'a Operand<'a>, &'a [(Option<&'a TypeName<'a>>, &'a Expr<'a>)]),
    Index(&'a Expr<'a>, &'a Expr<'a>),
    Call(&'a Expr<'a>, &'a [&'a Expr<'a>]),
    Member(&'a Expr<'a>, Identifier),
    Arrow(&'a Expr<'a>, Identifier),
    Postfix(Kind, &'a Expr<'a>),
    CompoundLiteral(&'a TypeName<'a>, &'a InitializerList<'a>),
    Prefix(Kind, &'a Expr<'a>),
    LabelAddress(Identifier),
    Sizeof(Operand<'a>),
    Alignof(Operand<'a>),
    Cast(&'a TypeName<'a>, &'a Expr<'a>),
    Binary(Kind, &'a Expr<'a>, &'a Expr<'a>),
    /// GNU C may leave out the middle operand.
    Conditional(&'a Expr<'a>, Option<&'a Expr<'a>>, &'a Expr<'a>),
    /// With the binary operator of a compound assignment.
    Assign(Option<Kind>, &'a Expr<'a>, &'a Expr<'a>),
    VaArg(&'a Expr<'a>, &'a TypeName<'a>),
    ConvertVector(&'a Expr<'a>, &'a TypeName<'a>),
    Offsetof(&'a TypeName<'a>, &'a [&'a Designator<'a>]),
    TypesCompatible(&'a TypeName<'a>, &'a TypeName<'a>),
}

impl<'a> Expr<'a> {
    pub fn without_parentheses(&'a self) -> &'a Self {
        let mut expr = self;
        while let ExprKind::Parenthesized(inner) = expr.kind {
            expr = inner;
        }
        expr
    }
}
