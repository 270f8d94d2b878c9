//! The configuration section: special names and the collating sequence.

use mycc_parser::cobol::ast::{self, Alphabet, Expr, ExprKind, SpecialName, Word};
use mycc_runtime::number::{Encoding, Format};
use mycc_runtime::text::EBCDIC;
use mycc_source::{Name, Span};

use super::{Checked, Class, Declarations, Declarer, Environment, ItemId, Literal, Named, Scope, error};

impl Declarer<'_, '_> {
    pub(super) fn environment(&mut self, program: &ast::Program) {
        let plain = || Environment { point: b'.', currency: b'$', collation: Vec::new(), bare_functions: false };
        let container = program.parent.map(|parent| &self.all.scopes[parent]);
        let mut environment = container.map_or_else(plain, |container| container.environment.clone());
        environment.bare_functions |= program.bare_functions;
        let (return_code, sort_return) =
            container.map_or((ItemId(0), ItemId(0)), |outer| (outer.return_code, outer.sort_return));
        self.all.scopes.push(Scope {
            parent: program.parent,
            names: Default::default(),
            environment,
            return_code,
            sort_return,
            is_reentrant: program.recursive,
        });
        if program.parent.is_none() {
            // The registers have a scope of their own in effect: a declaration of the same name hides them.
            for name in ["RETURN-CODE", "SORT-RETURN", "TALLY", "XML-CODE", "JSON-CODE"].map(Name::new) {
                let declares = |entry: &ast::DataEntry| matches!(entry, ast::DataEntry::Item(item) if item.name.is_some_and(|word| word.name == name));
                let register = self.register((!program.data.iter().any(declares)).then_some(name), Span::NONE);
                self.all.items[register].global = true;
                match name.as_str() {
                    "RETURN-CODE" => self.all.scopes[self.program].return_code = register,
                    "SORT-RETURN" => self.all.scopes[self.program].sort_return = register,
                    "TALLY" => {
                        self.all.items[register].class = Class::Numeric(Format::new(Encoding::BigEndian, 5, 0, false))
                    }
                    _ => {}
                }
            }
        }
        let result = self.special_names(&program.special_names);
        self.report(result);
        if let Some(name) = program.collating_sequence {
            let collation = self.all.collation(self.program, name);
            self.all.scopes[self.program].environment.collation = self.report(collation).unwrap_or_default();
        }
    }

    fn special_names(&mut self, clauses: &[(SpecialName, Span)]) -> Checked<()> {
        // Words wait here until it is clear whether they are a device and its mnemonic, or symbolic characters.
        let (mut words, mut switch, mut symbolic): (Vec<Word>, _, Vec<(Name, u8)>) = (Vec::new(), None, Vec::new());
        for (clause, span) in clauses {
            if !matches!(clause, SpecialName::Word(_) | SpecialName::Ordinals(..)) {
                switch = self.devices(&std::mem::take(&mut words)).or(switch);
            }
            match clause {
                SpecialName::Word(word) => words.push(*word),
                SpecialName::SwitchStatus(on, condition) => match switch {
                    Some(number) => self.name(condition.name, Named::Switch(number, Some(*on))),
                    None => return error(*span, "ON and OFF STATUS must follow a switch, such as SWITCH-1"),
                },
                SpecialName::Ordinals(last, ordinals) => {
                    words.push(*last);
                    for (word, ordinal) in words.drain(..).zip(ordinals) {
                        let byte =
                            self.characters(&Expr { kind: ExprKind::Number(ordinal.name), span: ordinal.span })?[0];
                        symbolic.push((word.name, byte));
                    }
                }
                SpecialName::SymbolicIn(alphabet) => {
                    let weights = self.all.collation(self.program, *alphabet)?;
                    for (_, byte) in &mut symbolic {
                        *byte =
                            weights.iter().position(|weight| weight == byte).map_or(*byte, |position| position as u8);
                    }
                    self.symbolic_characters(&mut symbolic);
                }
                SpecialName::Symbolic => self.symbolic_characters(&mut symbolic),
                SpecialName::Alphabet(name, alphabet) => {
                    let weights = self.alphabet(alphabet)?;
                    self.name(name.name, Named::Alphabet(weights));
                }
                SpecialName::Class(name, members) => {
                    let mut table = vec![0; 256];
                    for member in members {
                        self.characters(member)?.into_iter().for_each(|byte| table[usize::from(byte)] = 1);
                    }
                    self.name(name.name, Named::Class(table));
                }
                SpecialName::Currency(sign) => match sign[..] {
                    [byte] => self.all.scopes[self.program].environment.currency = byte,
                    _ => return error(*span, "the currency sign must be one byte long"),
                },
                SpecialName::DecimalComma => self.all.scopes[self.program].environment.point = b',',
            }
        }
        self.devices(&words);
        self.symbolic_characters(&mut symbolic);
        Ok(())
    }

    fn symbolic_characters(&mut self, pending: &mut Vec<(Name, u8)>) {
        for (name, byte) in pending.drain(..) {
            self.name(name, Named::Constant(Literal::Repeated { pattern: [byte].into(), zero: false }));
        }
    }

    /// Pairs devices with their mnemonic names, and returns the number of the last if it is a switch.
    fn devices(&mut self, words: &[Word]) -> Option<i64> {
        let mut switch = None;
        for pair in words.chunks(2) {
            let device = pair[0].name;
            switch = ["SWITCH-", "UPSI-", "SW-"]
                .iter()
                .find_map(|prefix| device.as_str().strip_prefix(prefix)?.parse().ok());
            if let Some(mnemonic) = pair.get(1) {
                self.name(mnemonic.name, switch.map_or(Named::Device(device), |number| Named::Switch(number, None)));
            }
        }
        switch
    }

    /// A number stands for the character at that position, counted from 1.
    fn characters(&self, expr: &Expr) -> Checked<Vec<u8>> {
        if let ExprKind::Range(first, last) = &expr.kind {
            let (first, last) = (self.characters(first)?[0], self.characters(last)?[0]);
            return Ok(if first <= last { (first..=last).collect() } else { (last..=first).rev().collect() });
        }
        match self.all.constant(self.program, expr)? {
            Literal::Number { value: value @ 1..=256, scale: 0, .. } => Ok(vec![(value - 1) as u8]),
            Literal::Number { .. } => error(expr.span, "a character's position must be from 1 to 256"),
            literal => Ok(literal.characters().to_vec()),
        }
    }

    fn alphabet(&self, alphabet: &Alphabet) -> Checked<Vec<u8>> {
        let listed = match alphabet {
            Alphabet::Named(word) => return self.all.collation(self.program, *word),
            Alphabet::Listed(listed) => listed,
        };
        let (mut weights, mut next) = ([None; 256], 0u8);
        for equals in listed {
            let characters = equals.iter().map(|expr| self.characters(expr)).collect::<Checked<Vec<_>>>()?.concat();
            for &byte in &characters {
                weights[usize::from(byte)].get_or_insert(next);
                next = next.saturating_add((equals.len() == 1).into());
            }
            next = next.saturating_add((equals.len() > 1).into());
        }
        let unlisted = |weight: Option<u8>| {
            weight.unwrap_or_else(|| {
                let weight = next;
                next = next.saturating_add(1);
                weight
            })
        };
        Ok(weights.map(unlisted).to_vec())
    }
}

impl Declarations<'_> {
    /// The weights that an alphabet gives the characters; none for the native order.
    pub fn collation(&self, program: usize, alphabet: Word) -> Checked<Vec<u8>> {
        match (self.find(program, alphabet.name), alphabet.name.as_str()) {
            (Some(Named::Alphabet(weights)), _) => Ok(weights.clone()),
            (_, "NATIVE" | "STANDARD-1" | "STANDARD-2" | "ASCII") => Ok(Vec::new()),
            (_, "EBCDIC") => Ok(EBCDIC.to_vec()),
            _ => error(alphabet.span, format!("`{}` is not an alphabet", alphabet.name)),
        }
    }
}
