//! Tells directives apart, and carries out the small ones.

use mycc_source::{Diagnostic, Name};

use super::Run;
use super::expand::spell;
use super::include::Guard;
use crate::c::literal;
use crate::c::token::{Kind, Token};

const DIRECTIVES: &[&str] = &[
    "include", "define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif", "error", "warning", "pragma",
    "line",
];

impl Run<'_> {
    pub(super) fn directive(&mut self, hash: Token) {
        self.file.scanner.in_directive = true;
        let name = self.file.scanner.next();
        let span = hash.span.to(name.span);
        let first_in_file = self.file.guard == Guard::Unknown;
        if self.conditionals.len() == self.file.outer_conditionals {
            self.file.guard = Guard::Absent;
        }
        match name.spelling() {
            "define" => self.define(),
            "undef" => self.undefine(),
            "if" | "ifdef" | "ifndef" => self.open_conditional(name, span, first_in_file),
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => self.continue_conditional(name, span),
            "include" | "include_next" | "import" => return self.include(name),
            "embed" => self.embed(name),
            "line" => {
                let tokens = self.expanded_line();
                self.renumber(&tokens, name);
            }
            "pragma" => {
                let tokens = self.rest_of_line();
                self.pragma(&tokens, span);
            }
            "error" => {
                let text = spell(&self.rest_of_line());
                self.error(span, format!("#error {text}"));
            }
            "warning" => {
                let text = spell(&self.rest_of_line());
                self.report(Diagnostic::warning(span, format!("#warning {text}")));
            }
            "ident" | "sccs" | "" => {}
            _ if name.kind == Kind::Number => {
                let tokens = [vec![name], self.rest_of_line()].concat();
                self.renumber(&tokens, name);
            }
            unknown => {
                let mut diagnostic = Diagnostic::error(span, format!("`#{unknown}` is not a preprocessing directive"));
                if let Some(known) = crate::c::vocabulary::closest(unknown, DIRECTIVES.iter().copied()) {
                    diagnostic = diagnostic.label(format!("did you mean `#{known}`?"));
                }
                self.abandon(diagnostic);
            }
        }
        self.end_directive();
    }

    pub(super) fn end_directive(&mut self) {
        self.file.scanner.skip_line();
        self.file.scanner.in_directive = false;
    }

    pub(super) fn rest_of_line(&mut self) -> Vec<Token> {
        std::iter::repeat_with(|| self.file.scanner.next()).take_while(|token| token.kind != Kind::End).collect()
    }

    pub(super) fn expanded_line(&mut self) -> Vec<Token> {
        let mut tokens = self.rest_of_line();
        self.push_input(&tokens, self.file.scanner.here());
        tokens.clear();
        self.expand_input(&mut tokens);
        tokens
    }

    /// `#line` (C17 6.10.4). It changes `__LINE__` and `__FILE__`; diagnostics show the text that was really read.
    fn renumber(&mut self, tokens: &[Token], directive: Token) {
        let number = tokens.first().filter(|token| token.kind == Kind::Number);
        let Some(number) = number.and_then(|token| token.spelling().parse::<u32>().ok()) else {
            return self.error(directive.span, "`#line` must be followed by a line number");
        };
        let next_line = self.sources.location(self.file.scanner.here()).map_or(0, |place| place.line) + 1;
        self.file.line_offset = number.wrapping_sub(next_line);
        match tokens.get(1) {
            Some(name) if name.kind == Kind::String => {
                self.file.presumed_name = Some(Name::new(literal::unquote(name.spelling()).1));
            }
            Some(other) => self.error(other.span, "expected a file name in quotes"),
            None => {}
        }
    }
}
