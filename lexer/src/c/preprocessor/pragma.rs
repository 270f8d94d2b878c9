//! `#pragma` and `_Pragma` (C17 6.10.6, 6.10.9). Unknown pragmas are ignored, as the standard asks.

use std::sync::Arc;

use mycc_source::{Diagnostic, Name, Span};

use super::expand::spell;
use super::macros::Binding;
use super::{Purpose, Run};
use crate::c::literal;
use crate::c::scanner::Scanner;
use crate::c::token::{Kind, Token, spelling_bytes};

#[derive(Clone, Default)]
pub(super) struct Pragmas {
    pub packing: Option<u8>,
    pushed_packing: Vec<Option<u8>>,
    pushed_hiding: Vec<bool>,
    pushed_macros: Vec<(Name, Option<Binding>)>,
}

impl Run<'_> {
    pub(super) fn pragma_operator(&mut self, operand: &[Token], span: Span) {
        let [string @ Token { kind: Kind::String, .. }] = operand else {
            return self.error(span, "`_Pragma` takes one string");
        };
        let text = literal::unquote(string.spelling()).1.replace("\\\"", "\"").replace("\\\\", "\\");
        let text: Arc<[u8]> = spelling_bytes(&text).into();
        let mut scanner = Scanner::new(text.clone(), 0, 0..text.len());
        let tokens = std::iter::repeat_with(|| Token { span, ..scanner.next() });
        self.pragma(&tokens.take_while(|token| token.kind != Kind::End).collect::<Vec<_>>(), span);
    }

    pub(super) fn pragma(&mut self, tokens: &[Token], span: Span) {
        let words: Vec<_> = tokens.iter().map(|token| token.spelling()).collect();
        let position = self.output.tokens.len() as u32;
        let Pragmas { pushed_hiding, pushed_macros, .. } = &mut self.unit.pragmas;
        match words[..] {
            ["once"] => self.include_only_once(),
            ["GCC", "system_header"] => self.treat_as_system_header(),
            ["push_macro", "(", name, ")"] => {
                let name = Name::new(name.trim_matches('"'));
                pushed_macros.push((name, self.unit.macros.bindings.get(name)));
            }
            ["pop_macro", "(", name, ")"] => {
                let name = Name::new(name.trim_matches('"'));
                if let Some(index) = pushed_macros.iter().rposition(|pushed| pushed.0 == name) {
                    let binding = pushed_macros.remove(index).1;
                    self.unit.macros.bindings.set(name, binding.map(|binding| Binding { active: false, ..binding }));
                }
            }
            ["GCC", "error", text] => self.error(span, text.trim_matches('"')),
            ["GCC", "warning", text] => self.report(Diagnostic::warning(span, text.trim_matches('"'))),
            _ if self.purpose == Purpose::Print => {
                let line = self.made_token(Kind::Pragma, &format!("#pragma {}", spell(tokens)), span);
                self.pending.push(line);
            }
            ["pack", "(", ref arguments @ .., ")"] => {
                self.pack(arguments, span);
                self.output.packing.push((position, self.unit.pragmas.packing));
            }
            ["weak", _] => self.output.weak.push((tokens[1], None)),
            ["weak", _, "=", _] => self.output.weak.push((tokens[1], Some(tokens[3].text))),
            ["GCC", "visibility", ref action @ ..] => {
                match action {
                    ["push", "(", visibility, ")"] => pushed_hiding.push(matches!(*visibility, "hidden" | "internal")),
                    _ => drop(pushed_hiding.pop()),
                }
                self.output.hiding.push((position, pushed_hiding.last().copied()));
            }
            ["STDC", "FENV_ACCESS", "ON"] => self.output.accesses_float_environment = true,
            ["STDC", "FENV_ROUND", direction] if direction != "FE_DYNAMIC" => {
                self.error(span, format!("`#pragma STDC FENV_ROUND {direction}` is not supported; call `fesetround`"));
            }
            ["scalar_storage_order", "big", ..] | ["redefine_extname", ..] | ["ms_struct", "on"] => {
                self.error(span, format!("`#pragma {}` is not supported", words[0]));
            }
            _ => {}
        }
    }

    fn pack(&mut self, arguments: &[&str], span: Span) {
        let Pragmas { packing, pushed_packing, .. } = &mut self.unit.pragmas;
        if arguments.is_empty() {
            *packing = None;
        }
        for &argument in arguments {
            match (argument, argument.parse::<u8>()) {
                ("push", _) => pushed_packing.push(*packing),
                ("pop", _) => *packing = pushed_packing.pop().flatten(),
                (_, Ok(0)) => *packing = None,
                (_, Ok(limit @ (1 | 2 | 4 | 8 | 16))) => *packing = Some(limit),
                _ if !argument.starts_with(|first: char| first.is_ascii_digit()) => {}
                _ => return self.error(span, "`#pragma pack` takes an alignment of 1, 2, 4, 8 or 16"),
            }
        }
    }
}
