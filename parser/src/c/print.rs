//! The syntax tree as an indented outline, one node to a line.

use mycc_source::{SourceMap, Span};

use super::ast::*;

/// One line of a listing, and the source text that it is about.
#[derive(Clone, Debug)]
pub struct Line {
    pub depth: u32,
    pub text: String,
    pub span: Span,
}

impl Line {
    pub fn indented(&self) -> String {
        // Indenting further would make the listing of a long sum grow as its square.
        const MAX_INDENT: u32 = 40;
        "  ".repeat(self.depth.min(MAX_INDENT) as usize) + &self.text
    }
}

#[derive(Clone, Copy)]
enum Node<'a> {
    Declaration(&'a Declaration<'a>),
    Function(&'a FunctionDefinition<'a>),
    Assertion(&'a StaticAssertion<'a>),
    Specifier(&'a Specifier<'a>),
    Members(&'a Specifiers<'a>, &'a [&'a MemberDeclarator<'a>]),
    Enumerator(&'a Enumerator<'a>),
    /// With its initialiser or width.
    Declarator(&'a Declarator<'a>, Option<Initializer<'a>>),
    Derivation(Derivation<'a>, Span),
    Parameter(&'a Parameter<'a>),
    TypeName(&'a TypeName<'a>),
    List(&'a InitializerList<'a>),
    Designator(&'a Designator<'a>),
    Block(&'a Block<'a>),
    Statement(&'a Statement<'a>),
    Asm(&'a Asm<'a>),
    Expr(&'a Expr<'a>),
}

/// Lists the declarations whose place `wanted` accepts.
pub fn outline(unit: &TranslationUnit, sources: &SourceMap, wanted: impl Fn(Span) -> bool) -> Vec<Line> {
    let roots = unit.declarations.iter().rev().filter_map(|declaration| match *declaration {
        ExternalDeclaration::Declaration(declaration) => Some(Node::Declaration(declaration)),
        ExternalDeclaration::Function(function) => Some(Node::Function(function)),
        ExternalDeclaration::StaticAssertion(assertion) => Some(Node::Assertion(assertion)),
        ExternalDeclaration::Asm(asm) => Some(Node::Asm(asm)),
        ExternalDeclaration::Empty(_) => None,
    });
    // An explicit stack, since a long sum is a deep tree.
    let mut stack: Vec<_> = roots.map(|root| (0, root)).collect();
    let mut lines = Vec::new();
    while let Some((depth, node)) = stack.pop() {
        let mut children = Vec::new();
        let (text, span) = describe(node, &mut children);
        if depth > 0 || (wanted(span) && sources.resolve(span).is_some()) {
            lines.push(Line { depth, text, span });
            stack.extend(children.into_iter().rev().map(|child| (depth + 1, child)));
        }
    }
    lines
}

fn specifiers<'a>(specifiers: &'a Specifiers<'a>) -> impl Iterator<Item = Node<'a>> {
    specifiers.items.iter().map(Node::Specifier)
}

fn initializer(initializer: Initializer) -> Node {
    match initializer {
        Initializer::Expr(expr) => Node::Expr(expr),
        Initializer::List(list) => Node::List(list),
    }
}

fn operand(operand: Operand) -> Node {
    match operand {
        Operand::Type(ty) => Node::TypeName(ty),
        Operand::Expr(expr) => Node::Expr(expr),
    }
}

fn named(what: &str, name: Option<Identifier>) -> String {
    name.map_or(what.to_owned(), |name| format!("{what} {}", name.name))
}

fn describe<'a>(node: Node<'a>, children: &mut Vec<Node<'a>>) -> (String, Span) {
    match node {
        Node::Declaration(declaration) => {
            children.extend(specifiers(declaration.specifiers));
            children
                .extend(declaration.declarators.iter().map(|item| Node::Declarator(item.declarator, item.initializer)));
            ("declaration".into(), declaration.span)
        }
        Node::Function(function) => {
            children.extend(specifiers(function.specifiers));
            children.push(Node::Declarator(function.declarator.declarator, None));
            children.extend(function.parameter_declarations.iter().copied().map(Node::Declaration));
            children.push(Node::Block(function.body));
            (named("function", function.declarator.declarator.name), function.specifiers.span.to(function.body.span))
        }
        Node::Assertion(assertion) => {
            children.push(Node::Expr(assertion.condition));
            ("static assertion".into(), assertion.span)
        }
        Node::Specifier(item) => (specifier(item.kind, children), item.span),
        Node::Members(shared, members) => {
            children.extend(specifiers(shared));
            children.extend(
                members.iter().map(|member| Node::Declarator(member.declarator, member.width.map(Initializer::Expr))),
            );
            ("member declaration".into(), shared.span)
        }
        Node::Enumerator(enumerator) => {
            children.extend(enumerator.value.map(Node::Expr));
            (named("enumerator", Some(enumerator.name)), enumerator.name.span)
        }
        Node::Declarator(declarator, value) => {
            children.extend(declarator.derivations().map(|(step, span)| Node::Derivation(step, span)));
            children.reverse();
            children.extend(value.map(initializer));
            (named("declarator", declarator.name), declarator.span)
        }
        Node::Derivation(step, span) => (derivation(step, children), span),
        Node::Parameter(inner) | Node::TypeName(inner) => {
            children.extend(inner.declarator.derivations().map(|(step, span)| Node::Derivation(step, span)));
            children.reverse();
            children.extend(specifiers(inner.specifiers));
            (
                named(if matches!(node, Node::Parameter(_)) { "parameter" } else { "type" }, inner.declarator.name),
                inner.span,
            )
        }
        Node::List(list) => {
            for item in list.items {
                children
                    .extend(item.designators.iter().copied().map(Node::Designator).chain([initializer(item.value)]));
            }
            ("initializer list".into(), list.span)
        }
        Node::Designator(&Designator::Member(member)) => (named("at member", Some(member)), member.span),
        Node::Designator(&Designator::Index(first, last)) => {
            children.extend([first].into_iter().chain(last).map(Node::Expr));
            ("at index".into(), first.span)
        }
        Node::Block(block) => {
            children.extend(block.items.iter().copied().map(Node::Statement));
            ("block".into(), block.span)
        }
        Node::Asm(asm) => {
            children.push(Node::Expr(asm.template));
            ("asm".into(), asm.span)
        }
        Node::Statement(inner) => (statement(inner.kind, children), inner.span),
        Node::Expr(inner) => (expression(inner.without_parentheses().kind, children), inner.span),
    }
}

fn specifier<'a>(kind: SpecifierKind<'a>, children: &mut Vec<Node<'a>>) -> String {
    let (text, child) = match kind {
        SpecifierKind::Keyword(keyword) => return keyword.keyword().unwrap_or_default().into(),
        SpecifierKind::TypedefName(name) => return format!("typedef name {name}"),
        SpecifierKind::Record(record) => {
            children.extend(record.members.unwrap_or_default().iter().filter_map(|member| match **member {
                MemberDeclaration::Members(shared, members) => Some(Node::Members(shared, members)),
                MemberDeclaration::StaticAssertion(assertion) => Some(Node::Assertion(assertion)),
                MemberDeclaration::Empty(_) => None,
            }));
            return named(if record.is_union { "union" } else { "struct" }, record.tag);
        }
        SpecifierKind::Enum(enumeration) => {
            children.extend(enumeration.enumerators.unwrap_or_default().iter().copied().map(Node::Enumerator));
            return named("enum", enumeration.tag);
        }
        SpecifierKind::Atomic(ty) => ("_Atomic", Node::TypeName(ty)),
        SpecifierKind::Typeof(inner) => ("typeof", operand(*inner)),
        SpecifierKind::TypeofUnqualified(inner) => ("typeof_unqual", operand(*inner)),
        SpecifierKind::Alignas(inner) => ("_Alignas", operand(*inner)),
    };
    children.push(child);
    text.into()
}

fn derivation<'a>(step: Derivation<'a>, children: &mut Vec<Node<'a>>) -> String {
    match step {
        Derivation::Pointer { qualifiers } => {
            qualifiers.iter().filter_map(|kind| kind.keyword()).chain(["pointer to"]).collect::<Vec<_>>().join(" ")
        }
        Derivation::Array { length, .. } => {
            if let ArrayLength::Given(length) = length {
                children.push(Node::Expr(length));
            }
            "array of".into()
        }
        Derivation::Function(Parameters::Prototype { parameters, variadic, .. }) => {
            children.extend(parameters.iter().copied().map(Node::Parameter));
            if variadic { "variadic function returning" } else { "function returning" }.into()
        }
        Derivation::Function(Parameters::Identifiers(names)) => {
            format!(
                "function({}) returning",
                names.iter().map(|name| name.name.as_str()).collect::<Vec<_>>().join(", ")
            )
        }
    }
}

fn statement<'a>(kind: StatementKind<'a>, children: &mut Vec<Node<'a>>) -> String {
    use StatementKind::*;
    let (expr, statement) = (|expr| Some(Node::Expr(expr)), |statement| Some(Node::Statement(statement)));
    let (text, parts): (&str, &[_]) = match kind {
        Block(block) => return describe(Node::Block(block), children).0,
        Declaration(declaration) => return describe(Node::Declaration(declaration), children).0,
        StaticAssertion(assertion) => return describe(Node::Assertion(assertion), children).0,
        Asm(asm) => return describe(Node::Asm(asm), children).0,
        Label(label) => return named("label", Some(label)),
        Goto(label) => return named("goto", Some(label)),
        Empty => ("empty statement", &[]),
        Expr(value) => ("expression statement", &[expr(value)]),
        LocalLabels(_) => ("local labels", &[]),
        Case(first, last) => ("case", &[expr(first), last.and_then(expr)]),
        Default => ("default", &[]),
        Labeled(label, inner) => ("labeled statement", &[statement(label), statement(inner)]),
        If(condition, then, otherwise) => ("if", &[expr(condition), statement(then), otherwise.and_then(statement)]),
        Switch(value, body) => ("switch", &[expr(value), statement(body)]),
        While(condition, body) => ("while", &[expr(condition), statement(body)]),
        DoWhile(body, condition) => ("do while", &[statement(body), expr(condition)]),
        For(it) => {
            ("for", &[statement(it.start), it.condition.and_then(expr), it.step.and_then(expr), statement(it.body)])
        }
        ComputedGoto(target) => ("computed goto", &[expr(target)]),
        Continue => ("continue", &[]),
        Break => ("break", &[]),
        Return(value) => ("return", &[value.and_then(expr)]),
    };
    children.extend(parts.iter().flatten());
    text.into()
}

fn expression<'a>(kind: ExprKind<'a>, children: &mut Vec<Node<'a>>) -> String {
    use ExprKind::*;
    let (expr, ty) = (Node::Expr, Node::TypeName);
    let spell = |operator: mycc_lexer::c::Kind| operator.punctuator().or(operator.keyword()).unwrap_or_default();
    let (text, parts) = match kind {
        Missing => ("missing expression".into(), vec![]),
        Name(name) => (format!("name {name}"), vec![]),
        Number(text) => (format!("number {text}"), vec![]),
        Character(text) => (format!("character {text}"), vec![]),
        String(pieces) => (pieces.iter().fold("string".to_owned(), |text, piece| text + " " + piece.as_str()), vec![]),
        Parenthesized(inner) => ("parentheses".into(), vec![expr(inner)]),
        Statements(block) => ("statement expression".into(), vec![Node::Block(block)]),
        Generic(subject, associations) => {
            let choices = associations.iter().flat_map(|&(when, value)| when.map(ty).into_iter().chain([expr(value)]));
            ("generic selection".into(), [operand(*subject)].into_iter().chain(choices).collect())
        }
        Index(array, index) => ("subscript".into(), vec![expr(array), expr(index)]),
        Call(callee, arguments) => ("call".into(), [callee].iter().chain(arguments).copied().map(expr).collect()),
        Member(record, member) => (format!("member .{}", member.name), vec![expr(record)]),
        Arrow(pointer, member) => (format!("member ->{}", member.name), vec![expr(pointer)]),
        Postfix(operator, inner) => (format!("postfix {}", spell(operator)), vec![expr(inner)]),
        CompoundLiteral(name, list) => ("compound literal".into(), vec![ty(name), Node::List(list)]),
        Prefix(operator, inner) => (format!("unary {}", spell(operator)), vec![expr(inner)]),
        LabelAddress(label) => (named("address of label", Some(label)), vec![]),
        Sizeof(inner) => ("sizeof".into(), vec![operand(inner)]),
        Alignof(inner) => ("alignof".into(), vec![operand(inner)]),
        Cast(name, inner) => ("cast".into(), vec![ty(name), expr(inner)]),
        Binary(operator, left, right) => (format!("binary {}", spell(operator)), vec![expr(left), expr(right)]),
        Conditional(test, then, otherwise) => {
            ("conditional".into(), [Some(test), then, Some(otherwise)].into_iter().flatten().map(expr).collect())
        }
        Assign(operator, target, value) => {
            (format!("assignment {}=", operator.map_or("", spell)), vec![expr(target), expr(value)])
        }
        VaArg(list, name) => ("va_arg".into(), vec![expr(list), ty(name)]),
        ConvertVector(vector, name) => ("vector conversion".into(), vec![expr(vector), ty(name)]),
        Offsetof(name, path) => {
            ("offsetof".into(), [ty(name)].into_iter().chain(path.iter().copied().map(Node::Designator)).collect())
        }
        TypesCompatible(first, second) => ("types compatible".into(), vec![ty(first), ty(second)]),
    };
    children.extend(parts);
    text
}
