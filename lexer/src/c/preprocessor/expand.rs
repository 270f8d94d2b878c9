//! Macro replacement (C17 6.10.3).
//!
//! A replacement goes back onto the pending input above a marker. Until the marker is read the macro is active, and
//! its name, if met, is marked as never to expand.

use std::ops::Range;

use mycc_source::{Diagnostic, Expansion, Span};
use smallvec::SmallVec;

use super::Run;
use super::macros::{Form, Macro};
use crate::c::scanner;
use crate::c::token::{Kind, Token, intern_spelling, spelling_bytes};

pub(super) const MAX_TOKENS: usize = 30_000_000;
/// The tokens that one use of a macro may handle, counting those of the macros that it uses.
const MAX_WORK: usize = 5_000_000;
const MAX_ARGUMENT_DEPTH: u32 = 256;
/// The longest token that `#` or `##` may make.
const MAX_SPELLING: usize = 1 << 22;

#[derive(Default)]
pub(super) struct State {
    work: usize,
    argument_depth: u32,
    /// The spacing of a macro that expanded to nothing, which the next token takes over.
    owed_spacing: u8,
    spare_buffers: Vec<Vec<Token>>,
}

impl State {
    #[inline]
    pub fn start_afresh(&mut self) {
        self.work = 0;
    }
}

/// One use of a macro.
struct Call {
    form: Form,
    /// Where the tokens of the body are said to lie.
    span: Span,
    /// The text of the arguments, both as written and, once needed, expanded.
    tokens: Vec<Token>,
    arguments: SmallVec<Argument, 4>,
    /// The call has nothing, not even a comma, for the `...`.
    omits_variadic: bool,
}

struct Argument {
    written: Range<usize>,
    expanded: Option<Range<usize>>,
}

impl Run<'_> {
    #[inline]
    pub(super) fn next_unexpanded(&mut self) -> Token {
        loop {
            let Some(mut token) = self.pending.pop() else { return self.next_from_file() };
            match token.kind {
                Kind::EndOfMacro => {
                    self.unit.macros.set_active(token.text, false);
                    continue;
                }
                Kind::Identifier if self.unit.macros.bindings.get(token.text).is_some_and(|known| known.active) => {
                    token.flags |= Token::NEVER_EXPANDS;
                }
                _ => {}
            }
            return token;
        }
    }

    #[inline]
    pub(super) fn next_expanded(&mut self) -> Token {
        loop {
            let mut token = self.next_unexpanded();
            token.flags |= std::mem::take(&mut self.expansion.owed_spacing);
            if token.kind != Kind::Identifier || token.flags & Token::NEVER_EXPANDS != 0 {
                return token;
            }
            let Some(binding) = self.unit.macros.bindings.get(token.text) else { return token };
            if !self.replace(token, self.unit.macros.definitions[binding.id].clone()) {
                return token;
            }
        }
    }

    /// Makes `tokens` the next input, followed by a [`Kind::End`] at `end`.
    pub(super) fn push_input(&mut self, tokens: &[Token], end: Span) {
        self.pending.push(Token { span: end, ..self.blank });
        self.pending.extend(tokens.iter().rev());
    }

    /// Appends what the input expands to, up to its [`Kind::End`].
    pub(super) fn expand_input(&mut self, output: &mut Vec<Token>) {
        loop {
            let token = self.next_expanded();
            if token.kind == Kind::End {
                return;
            }
            output.push(token);
        }
    }

    /// What the operand of a built-in macro expands to.
    pub(super) fn expand_operand(&mut self, operand: &[Token], span: Span) -> Option<Vec<Token>> {
        (self.charge(operand.len(), span) && self.descend(span)).then(|| {
            let mut expanded = Vec::new();
            self.push_input(operand, span);
            self.expand_input(&mut expanded);
            self.expansion.argument_depth -= 1;
            expanded
        })
    }

    /// Puts the macro's replacement on the input. False if `name` turns out not to be a use of it.
    fn replace(&mut self, name: Token, definition: Macro) -> bool {
        let mut call = Call {
            form: definition.form,
            span: name.span,
            tokens: Vec::new(),
            arguments: SmallVec::new(),
            omits_variadic: false,
        };
        match definition.form {
            Form::Builtin(builtin) => return self.replace_builtin(name, builtin),
            Form::Object => {}
            Form::Function { .. } => {
                let next = self.next_unexpanded();
                if next.kind != Kind::LeftParen {
                    self.pending.push(next);
                    return false;
                }
                call.tokens = self.buffer();
                if !self.read_arguments(&definition, &mut call) {
                    return true;
                }
            }
        }
        let expansion = Expansion { name: name.text, definition: definition.span, parent: name.span.expansion };
        call.span.expansion = self.sources.add_expansion(expansion);
        let mut replacement = self.buffer();
        self.substitute(definition.body.start as usize..definition.body.end as usize, &mut call, &mut replacement);
        replacement.retain(|token| token.kind != Kind::Placemarker);
        if self.charge(replacement.len() + call.tokens.len() + 1, name.span) {
            match replacement.first_mut() {
                Some(first) => *first = first.spaced_like(name),
                None => self.expansion.owed_spacing = self.blank.spaced_like(name).flags,
            }
            self.unit.macros.set_active(name.text, true);
            self.pending.push(Token { kind: Kind::EndOfMacro, ..name });
            self.pending.extend(replacement.iter().rev());
        }
        self.recycle(replacement);
        self.recycle(call.tokens);
        true
    }

    fn buffer(&mut self) -> Vec<Token> {
        self.expansion.spare_buffers.pop().unwrap_or_default()
    }

    fn recycle(&mut self, mut buffer: Vec<Token>) {
        if buffer.capacity() > 0 {
            buffer.clear();
            self.expansion.spare_buffers.push(buffer);
        }
    }

    /// Counts work against the limit. False if preprocessing is over.
    fn charge(&mut self, tokens: usize, span: Span) -> bool {
        self.expansion.work += tokens;
        if self.expansion.work > MAX_WORK {
            self.abandon(Diagnostic::error(span, format!("a macro may expand to at most {MAX_WORK} tokens")));
        }
        !self.output.abandoned
    }

    fn read_arguments(&mut self, definition: &Macro, call: &mut Call) -> bool {
        let Form::Function { parameters, variadic } = definition.form else { return true };
        let (name, wanted) = (definition.name, usize::from(parameters));
        let (mut depth, mut start) = (0_u32, 0);
        loop {
            let mut token = self.next_unexpanded();
            let in_variadic = variadic && call.arguments.len() + 1 == wanted;
            match token.kind {
                Kind::End => {
                    self.abandon(Diagnostic::error(
                        call.span,
                        format!("the arguments of macro `{name}` have no closing `)`"),
                    ));
                    return false;
                }
                Kind::RightParen | Kind::Comma if depth == 0 && !(in_variadic && token.kind == Kind::Comma) => {
                    call.arguments.push(Argument { written: start..call.tokens.len(), expanded: None });
                    start = call.tokens.len();
                    if token.kind == Kind::Comma {
                        continue;
                    }
                    call.span.end = call.span.end.max(token.span.end);
                    break;
                }
                Kind::LeftParen => depth += 1,
                Kind::RightParen => depth -= 1,
                _ => {}
            }
            if token.starts_line() {
                token.flags = token.flags & !Token::STARTS_LINE | Token::AFTER_SPACE;
            }
            call.tokens.push(token);
        }
        let given = call.arguments.len();
        call.omits_variadic = variadic && (given + 1 == wanted || (wanted == 1 && call.tokens.is_empty()));
        if variadic && given + 1 == wanted {
            call.arguments.push(Argument { written: 0..0, expanded: None });
        } else if given != wanted && !(wanted == 0 && given == 1 && call.tokens.is_empty()) {
            let (least, wanted) = if variadic { ("at least ", wanted - 1) } else { ("", wanted) };
            let plural = if wanted == 1 { "" } else { "s" };
            let message = format!("macro `{name}` takes {least}{wanted} argument{plural}, but is given {given}");
            self.abandon(Diagnostic::error(call.span, message).related(definition.span, "defined here"));
            return false;
        }
        true
    }

    fn substitute(&mut self, body: Range<usize>, call: &mut Call, output: &mut Vec<Token>) {
        let mut index = body.start;
        while index < body.end {
            let token = self.unit.macros.tokens[index];
            if token.kind != Kind::HashHash {
                self.operand(&mut index, body.end, false, call, output);
                continue;
            }
            index += 1;
            let right = output.len();
            let (Some(left), true) = (right.checked_sub(1), index < body.end) else { continue };
            let next = self.unit.macros.tokens[index];
            let is_variadic = matches!(call.form, Form::Function { parameters, variadic: true }
                if next.kind == Kind::Parameter && next.parameter + 1 == parameters);
            self.operand(&mut index, body.end, true, call, output);
            // GNU: in `, ## __VA_ARGS__` nothing is pasted, and the comma goes if there are no such arguments.
            if is_variadic && output[left].kind == Kind::Comma {
                if call.omits_variadic {
                    output[left].kind = Kind::Placemarker;
                }
            } else if let Some(joined) = self.paste(output[left], output[right], call.span) {
                output[left] = joined;
                output.remove(right);
            }
        }
    }

    /// Appends at least one token for the piece of the body at `index`, and moves past it.
    fn operand(&mut self, index: &mut usize, end: usize, pasted: bool, call: &mut Call, output: &mut Vec<Token>) {
        let token = self.unit.macros.tokens[*index];
        *index += 1;
        let start = output.len();
        match (token.kind, call.form) {
            (Kind::Parameter, _) => {
                let pasted = pasted || (*index < end && self.unit.macros.tokens[*index].kind == Kind::HashHash);
                let parameter = usize::from(token.parameter);
                let text =
                    if pasted { call.arguments[parameter].written.clone() } else { self.expanded(parameter, call) };
                if self.charge(text.len(), call.span) {
                    output.extend(&call.tokens[text]);
                }
            }
            (Kind::Hash, Form::Function { .. }) if *index < end => {
                self.operand(index, end, true, call, output);
                let string = self.stringize(&output[start..], call.span);
                output.truncate(start);
                output.push(string);
            }
            (Kind::Identifier, Form::Function { parameters, variadic: true }) if token.is_identifier("__VA_OPT__") => {
                let Some(length) = parenthesized_length(&self.unit.macros.tokens[*index..end]) else {
                    self.error(token.span, "`__VA_OPT__` must be followed by tokens in parentheses");
                    return output.push(token);
                };
                if !self.expanded(usize::from(parameters) - 1, call).is_empty() && self.descend(call.span) {
                    self.substitute(*index + 1..*index + length - 1, call, output);
                    self.expansion.argument_depth -= 1;
                }
                *index += length;
            }
            _ => return output.push(Token { span: call.span, ..token }),
        }
        match output.get_mut(start) {
            Some(first) => *first = first.spaced_like(token),
            None => output.push(Token { kind: Kind::Placemarker, ..self.blank }.spaced_like(token)),
        }
    }

    /// Counts one more level of recursion, unless that is past the limit.
    fn descend(&mut self, span: Span) -> bool {
        let allowed = self.expansion.argument_depth < MAX_ARGUMENT_DEPTH;
        if allowed {
            self.expansion.argument_depth += 1;
        } else {
            self.abandon(Diagnostic::error(span, format!("macro calls may nest at most {MAX_ARGUMENT_DEPTH} deep")));
        }
        allowed
    }

    /// Where in `call.tokens` the fully expanded argument lies (C17 6.10.3.1).
    fn expanded(&mut self, parameter: usize, call: &mut Call) -> Range<usize> {
        let argument = &mut call.arguments[parameter];
        if let Some(expanded) = &argument.expanded {
            return expanded.clone();
        }
        let mut range = argument.written.clone();
        let is_macro = |token: &Token| token.kind == Kind::Identifier && self.unit.macros.is_defined(token.text);
        if call.tokens[range.clone()].iter().any(is_macro)
            && self.charge(range.len(), call.span)
            && self.descend(call.span)
        {
            let start = call.tokens.len();
            self.push_input(&call.tokens[range], call.span);
            self.expand_input(&mut call.tokens);
            self.expansion.argument_depth -= 1;
            range = start..call.tokens.len();
        }
        argument.expanded.insert(range).clone()
    }

    pub(super) fn made_token(&mut self, kind: Kind, spelling: &str, span: Span) -> Token {
        if spelling.len() > MAX_SPELLING {
            self.abandon(Diagnostic::error(span, format!("a macro may make a token of at most {MAX_SPELLING} bytes")));
            return Token { kind: Kind::Placemarker, ..self.blank };
        }
        self.charge(spelling.len() / 16, span);
        Token { kind, text: intern_spelling(&spelling_bytes(spelling)), span, ..self.blank }
    }

    /// C17 6.10.3.2.
    fn stringize(&mut self, tokens: &[Token], span: Span) -> Token {
        let mut text = String::from('"');
        for token in tokens.iter().filter(|token| token.kind != Kind::Placemarker) {
            if text.len() > MAX_SPELLING {
                break;
            }
            if token.after_space() && text.len() > 1 {
                text.push(' ');
            }
            match token.kind {
                Kind::Stray if token.spelling() == "\\" => text.push('\\'),
                _ => text.push_str(&escape_quotes(token.spelling())),
            }
        }
        self.made_token(Kind::String, &(text + "\""), span)
    }

    /// C17 6.10.3.3.
    fn paste(&mut self, left: Token, right: Token, span: Span) -> Option<Token> {
        match (left.kind, right.kind) {
            (Kind::Placemarker, _) => return Some(right.spaced_like(left)),
            (_, Kind::Placemarker) => return Some(left),
            _ => {}
        }
        let joined = [left.spelling(), right.spelling()].concat();
        let bytes = spelling_bytes(&joined);
        let (kind, length) = scanner::first_token(&bytes);
        if length < bytes.len() {
            let (left, right) = (left.spelling(), right.spelling());
            self.error(span, format!("`##` joins `{left}` and `{right}`, which do not make one token"));
            return None;
        }
        Some(self.made_token(kind, &joined, span).spaced_like(left))
    }
}

pub(super) fn escape_quotes(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

/// The number of tokens from the `(` that `tokens` starts with to its `)`, both included.
pub(super) fn parenthesized_length(tokens: &[Token]) -> Option<usize> {
    tokens.first().filter(|first| first.kind == Kind::LeftParen)?;
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += i32::from(token.kind == Kind::LeftParen) - i32::from(token.kind == Kind::RightParen);
        depth == 0
    };
    Some(tokens.iter().position(closes)? + 1)
}

/// The tokens as text, with one space wherever they had any.
pub(super) fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.after_space() && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(token.spelling());
    }
    text
}
