//! The table of macros, and `#define` (C17 6.10.3).

use std::fmt::Write;
use std::ops::Range;

use mycc_source::{Diagnostic, IdVec, Name, Span};

use super::Run;
use super::predefined::{BUILTINS, Builtin};
use crate::c::token::{Kind, NameTable, Token};

mycc_source::define_id!(pub(super) MacroId, "macro");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Object,
    /// A variadic macro's last parameter takes the remaining arguments.
    Function {
        parameters: u16,
        variadic: bool,
    },
    Builtin(Builtin),
}

#[derive(Clone)]
pub(super) struct Macro {
    pub name: Name,
    pub span: Span,
    pub form: Form,
    /// A range of [`Macros::tokens`]. The parameters come just before it.
    pub body: Range<u32>,
}

/// What a name means to the preprocessor.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub id: MacroId,
    /// Its expansion is being read.
    pub active: bool,
}

/// Definitions are never removed, so one stays valid if a directive among its arguments replaces it.
#[derive(Clone, Default)]
pub(super) struct Macros {
    pub bindings: NameTable<Binding>,
    pub definitions: IdVec<MacroId, Macro>,
    pub tokens: Vec<Token>,
}

impl Macros {
    pub fn new() -> Self {
        let mut macros = Self::default();
        for &(name, builtin) in BUILTINS {
            macros.add(Macro { name: Name::new(name), span: Span::NONE, form: Form::Builtin(builtin), body: 0..0 });
        }
        macros
    }

    fn add(&mut self, definition: Macro) {
        let name = definition.name;
        let id = self.definitions.push(definition);
        self.bindings.set(name, Some(Binding { id, active: false }));
    }

    pub fn is_defined(&self, name: Name) -> bool {
        self.bindings.get(name).is_some()
    }

    #[inline]
    pub fn set_active(&mut self, name: Name, active: bool) {
        self.bindings.set(name, self.bindings.get(name).map(|binding| Binding { active, ..binding }));
    }

    /// An error can leave expansions unfinished.
    pub fn deactivate_all(&mut self) {
        for id in self.definitions.ids() {
            self.set_active(self.definitions[id].name, false);
        }
    }

    fn current(&self) -> impl Iterator<Item = &Macro> {
        let is_current = |id, name| self.bindings.get(name).is_some_and(|binding| binding.id == id);
        self.definitions.iter().filter(move |(id, known)| is_current(*id, known.name)).map(|(_, known)| known)
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.current().map(|definition| definition.name)
    }

    pub fn list(&self) -> String {
        let written = self.current().filter(|definition| !matches!(definition.form, Form::Builtin(_)));
        written.map(|definition| format!("#define {}\n", self.spell(definition))).collect()
    }

    /// Two definitions are the same if they are spelt the same by this (C17 6.10.3p2).
    fn spell(&self, definition: &Macro) -> String {
        let Range { start, end } = definition.body;
        let mut text = definition.name.to_string();
        if let Form::Function { parameters, variadic } = definition.form {
            let parameters = &self.tokens[start as usize - usize::from(parameters)..start as usize];
            let names: Vec<_> = parameters.iter().map(|parameter| parameter.spelling()).collect();
            let list = names.join(",");
            let _ = write!(text, "({}{})", list.trim_end_matches("__VA_ARGS__"), if variadic { "..." } else { "" });
        }
        text + " " + &super::expand::spell(&self.tokens[start as usize..end as usize])
    }
}

impl Run<'_> {
    pub(super) fn define(&mut self) {
        let Some(name) = self.macro_name("define") else { return };
        let first_parameter = self.unit.macros.tokens.len();
        let mut token = self.file.scanner.next();
        let mut form = Form::Object;
        if token.kind == Kind::LeftParen && !token.after_space() {
            let Some(function) = self.parameters() else { return };
            form = function;
            token = self.file.scanner.next();
        }
        let tokens = &mut self.unit.macros.tokens;
        let start = tokens.len();
        while token.kind != Kind::End {
            if token.kind == Kind::Identifier
                && let Some(index) = tokens[first_parameter..start].iter().position(|known| known.text == token.text)
            {
                (token.kind, token.parameter) = (Kind::Parameter, index as u16);
            }
            tokens.push(token);
            token = self.file.scanner.next();
        }
        let definition = Macro { name: name.text, span: name.span, form, body: start as u32..tokens.len() as u32 };
        if let Some(misplaced) = misplaced_operator(&tokens[start..], form) {
            return self.report(misplaced);
        }
        let macros = &self.unit.macros;
        if let Some(earlier) = macros.bindings.get(name.text).map(|binding| &macros.definitions[binding.id])
            && !self.unit.includes.is_system(self.file.id)
            && macros.spell(earlier) != macros.spell(&definition)
        {
            let message = format!("macro `{}` is redefined differently", name.text);
            self.warn(Diagnostic::warning(name.span, message).related(earlier.span, "the earlier definition"));
        }
        self.unit.macros.add(definition);
    }

    /// Reads a parameter list onto the end of the macros' tokens.
    fn parameters(&mut self) -> Option<Form> {
        const MAX_PARAMETERS: usize = 4096;
        let first = self.unit.macros.tokens.len();
        loop {
            let mut token = self.file.scanner.next();
            let known = &self.unit.macros.tokens[first..];
            let mut variadic = token.kind == Kind::Ellipsis;
            let problem = match token.kind {
                Kind::RightParen if known.is_empty() => return Some(Form::Function { parameters: 0, variadic }),
                _ if known.len() == MAX_PARAMETERS => format!("a macro is limited to {MAX_PARAMETERS} parameters"),
                Kind::Identifier if known.iter().any(|known| known.text == token.text) => {
                    format!("two parameters are named `{}`", token.text)
                }
                Kind::Identifier | Kind::Ellipsis => {
                    let parameters = known.len() as u16 + 1;
                    let text = if variadic { Name::new("__VA_ARGS__") } else { token.text };
                    self.unit.macros.tokens.push(Token { kind: Kind::Identifier, text, ..token });
                    token = self.file.scanner.next();
                    if token.kind == Kind::Ellipsis && !variadic {
                        (variadic, token) = (true, self.file.scanner.next());
                    }
                    match token.kind {
                        Kind::RightParen => return Some(Form::Function { parameters, variadic }),
                        Kind::Comma if !variadic => continue,
                        _ => "expected `)` to end the macro's parameters".to_owned(),
                    }
                }
                _ => "expected the name of a macro parameter".to_owned(),
            };
            self.error(token.span, problem);
            return None;
        }
    }

    pub(super) fn undefine(&mut self) {
        if let Some(name) = self.macro_name("undef") {
            self.unit.macros.bindings.set(name.text, None);
        }
    }

    pub(super) fn macro_name(&mut self, directive: &str) -> Option<Token> {
        let name = self.file.scanner.next();
        if name.kind != Kind::Identifier || (directive == "define" && name.is_identifier("defined")) {
            self.error(name.span, format!("`#{directive}` must be followed by the name of a macro"));
            return None;
        }
        Some(name)
    }
}

/// C17 6.10.3.2p1 and 6.10.3.3p1.
fn misplaced_operator(body: &[Token], form: Form) -> Option<Diagnostic> {
    if let Some(paste) = [body.first()?, body.last()?].into_iter().find(|token| token.kind == Kind::HashHash) {
        return Some(Diagnostic::error(paste.span, "`##` needs a token on each side"));
    }
    let is_operand = |token: &Token| token.kind == Kind::Parameter || token.is_identifier("__VA_OPT__");
    let lacks_operand = |&index: &usize| body[index].kind == Kind::Hash && !body.get(index + 1).is_some_and(is_operand);
    let hash = (0..body.len()).filter(|_| form != Form::Object).find(lacks_operand)?;
    Some(Diagnostic::error(body[hash].span, "`#` must be followed by one of the macro's parameters"))
}
