//! INSPECT. Phrases that look at single constant characters become one pass through a table.

use mycc_ir::{BinaryOp, Condition, Type};
use mycc_parser::cobol::ast::{self, Expr, ExprKind, Inspection};
use mycc_runtime::inspect::{Matching, conversion};
use mycc_runtime::number::Encoding;
use mycc_source::Span;

use super::Lowering;
use super::place::{Operand, Place};
use super::text::Text;
use crate::cobol::data::{Checked, error};

/// An operand that is absent is empty.
struct Clause<'e> {
    counter: Option<&'e Expr>,
    matching: Matching,
    pattern: Text,
    replacement: Text,
    before: Text,
    after: Text,
}

impl Clause<'_> {
    /// The one character that it matches, if it looks at the whole subject in this way.
    fn only(&self, matching: Matching) -> Option<u8> {
        self.pattern.byte().filter(|_| self.matching == matching && self.is_unbounded())
    }

    fn is_unbounded(&self) -> bool {
        self.before.max == 0 && self.after.max == 0
    }
}

impl Lowering<'_, '_> {
    fn clause<'e>(
        &mut self,
        counter: Option<&'e Expr>,
        matching: Matching,
        pattern: Option<&Expr>,
    ) -> Checked<Clause<'e>> {
        let nothing = self.literal_text(&[]);
        let pattern = pattern.map_or(Ok(nothing.clone()), |pattern| self.inspected_text(pattern))?;
        Ok(Clause { counter, matching, pattern, replacement: nothing.clone(), before: nothing.clone(), after: nothing })
    }

    fn inspected_text(&mut self, expr: &Expr) -> Checked<Text> {
        let operand = self.operand(expr)?;
        self.characters(&operand)
    }

    fn add_to_clause(&mut self, clause: &mut Clause, word: &Inspection) -> Checked<()> {
        match word {
            Inspection::Before(delimiter) => clause.before = self.inspected_text(delimiter)?,
            Inspection::After(delimiter) => clause.after = self.inspected_text(delimiter)?,
            Inspection::By(replacement) => self.set_replacement(clause, replacement)?,
            _ => {}
        }
        Ok(())
    }

    fn set_replacement(&mut self, clause: &mut Clause, replacement: &Expr) -> Checked<()> {
        clause.replacement = self.inspected_text(replacement)?;
        let repeats = matches!(replacement.kind, ExprKind::Figurative(_) | ExprKind::All(_));
        match self.fixed_length(&clause.pattern).zip(self.fixed_length(&clause.replacement)) {
            Some((old, new)) if old.max(1) != new && !repeats && new != 1 => {
                error(replacement.span, format!("this has {new} characters, but what it replaces has {}", old.max(1)))
            }
            _ => Ok(()),
        }
    }

    fn clauses<'e>(&mut self, words: &'e [Inspection], span: Span) -> Checked<Vec<Clause<'e>>> {
        let (mut clauses, mut counter, mut matching) = (Vec::<Clause>::new(), None, None);
        for word in words {
            match (word, matching, clauses.last_mut()) {
                (Inspection::Counter(expr), ..) => (counter, matching) = (Some(expr), None),
                (Inspection::Matching(ast::Matching::Characters), ..) => {
                    clauses.push(self.clause(counter, Matching::Characters, None)?)
                }
                (Inspection::Matching(kind), ..) => matching = Some(Matching::from_code(*kind as i64)),
                (Inspection::Pattern(pattern), Some(matching), _) => {
                    clauses.push(self.clause(counter, matching, Some(pattern))?)
                }
                (Inspection::Pattern(pattern), None, _) => {
                    return error(pattern.span, "expected ALL, LEADING, FIRST or CHARACTERS before this");
                }
                (_, _, Some(clause)) => self.add_to_clause(clause, word)?,
                _ => return error(span, "expected ALL, LEADING, FIRST or CHARACTERS in this INSPECT"),
            }
        }
        Ok(clauses)
    }

    fn clause_list(&mut self, clauses: &[Clause]) -> [mycc_ir::Value; 2] {
        let operands = |this: &mut Self, clause: &Clause| {
            [
                this.literal_text(&[clause.matching as u8]),
                clause.pattern.clone(),
                clause.replacement.clone(),
                clause.before.clone(),
                clause.after.clone(),
            ]
        };
        let operands: Vec<Text> = clauses.iter().flat_map(|clause| operands(self, clause)).collect();
        self.operand_list(&operands)
    }

    /// Lets `change` at the item's characters. A signed number is inspected without its sign.
    fn change_characters(&mut self, place: &Place, change: impl FnOnce(&mut Self, &Text)) -> Checked<()> {
        let mut text = self.get_mutable_bytes(place)?;
        match self.format(place).filter(|format| format.signed && format.encoding == Encoding::Zoned) {
            None => change(self, &text),
            Some(format) if format.sign_separate => {
                text = Text::new(
                    self.imm(BinaryOp::Add, text.address, format.digits_offset() as i64),
                    self.size(text.max - 1),
                    text.max - 1,
                );
                change(self, &text);
            }
            Some(format) => {
                let load_sign_byte = |this: &mut Self| this.load_word(text.address, format.sign_offset(), 1, false);
                let (original, minus) = (load_sign_byte(self), self.remove_sign(text.address, format));
                let old_digit = load_sign_byte(self);
                change(self, &text);
                let new_digit = load_sign_byte(self);
                // An overpunch stays one unless its digit has changed.
                let (is_unchanged, native) =
                    (self.code.compare(Condition::Eq, old_digit, new_digit), self.code.or(new_digit, minus));
                let signed = self.code.select(is_unchanged, original, native);
                self.store_word(text.address, format.sign_offset(), 1, false, signed);
            }
        }
        Ok(())
    }

    pub(super) fn inspect(&mut self, subject: &Expr, tallying: &[Inspection], replacing: &[Inspection]) -> Checked<()> {
        let operand = self.operand(subject)?;
        if !tallying.is_empty() {
            let (text, clauses) = (self.characters(&operand)?, self.clauses(tallying, subject.span)?);
            self.tally(&text, &clauses, subject.span)?;
        }
        if replacing.is_empty() {
            return Ok(());
        }
        let Operand::Item(place) = operand else {
            return error(subject.span, "only a data item can have characters replaced");
        };
        let clauses = self.clauses(replacing, subject.span)?;
        if clauses.iter().any(|clause| clause.replacement.max == 0 || clause.counter.is_some()) {
            return error(subject.span, "each thing that this INSPECT replaces needs a BY phrase");
        }
        self.change_characters(&place, |this, text| this.replace(text, &clauses))
    }

    fn tally(&mut self, text: &Text, clauses: &[Clause], span: Span) -> Checked<()> {
        let add = |this: &mut Self, clause: &Clause, count| {
            let Some(counter) = clause.counter else { return error(span, "TALLYING needs a counter, followed by FOR") };
            let (counter, count) = (this.target(counter)?, this.counted(count, text.max));
            this.add_count(&counter, count)
        };
        if let [only] = clauses
            && let Some(byte) = only.only(Matching::Leading).or(only.only(Matching::Trailing))
        {
            let byte = self.int(byte.into());
            let count = self.runtime(
                if only.matching == Matching::Leading { "text_leading" } else { "text_trailing" },
                &[text.address, text.length, byte],
            );
            return add(self, only, count);
        }
        let bytes: Option<Vec<u8>> = clauses.iter().map(|clause| clause.only(Matching::All)).collect();
        if let Some(bytes) = bytes {
            let (mut taken, mut bytes) = ([false; 256], bytes.into_iter());
            for group in clauses.chunk_by(|a, b| a.counter.map(std::ptr::from_ref) == b.counter.map(std::ptr::from_ref))
            {
                let mut table = [0; 256];
                for byte in bytes.by_ref().take(group.len()).map(usize::from) {
                    table[byte] |= u8::from(!std::mem::replace(&mut taken[byte], true));
                }
                let count = self.count_members(text, &table);
                add(self, &group[0], count)?;
            }
            return Ok(());
        }
        let ([list, size], counts) = (self.clause_list(clauses), self.scratch(8 * clauses.len()));
        self.runtime("inspect_tally", &[text.address, text.length, list, size, counts.address, counts.length]);
        clauses.iter().zip((0..).step_by(8)).try_for_each(|(clause, offset)| {
            let count = self.code.load(Type::I64, counts.address, offset);
            add(self, clause, count)
        })
    }

    fn replace(&mut self, text: &Text, clauses: &[Clause]) {
        if let [only] = clauses
            && let Some((old, new)) = only.only(Matching::Leading).zip(only.replacement.byte())
        {
            let old = self.int(old.into());
            let length = self.runtime("text_leading", &[text.address, text.length, old]);
            return self.fill(&Text { length, ..text.clone() }, &[new]);
        }
        let pairs: Option<(Vec<u8>, Vec<u8>)> =
            clauses.iter().map(|clause| clause.only(Matching::All).zip(clause.replacement.byte())).collect();
        if let Some((old, new)) = pairs {
            return self.translate(None, text, &conversion(&old, &new));
        }
        let [list, size] = self.clause_list(clauses);
        self.runtime("inspect_replace", &[text.address, text.length, list, size]);
    }

    /// With no `from`, translates in place.
    pub(super) fn translate(&mut self, from: Option<&Text>, to: &Text, table: &[u8]) {
        if self.fixed_length(to) == Some(1) {
            let byte = self.count_members(from.unwrap_or(to), table);
            return self.store_word(to.address, 0, 1, false, byte);
        }
        let ([table, size], zero) = (self.buffer(table), self.int(0));
        let [address, length] = from.map_or([zero; 2], |from| [from.address, from.length]);
        self.runtime("text_translate", &[address, length, to.address, to.length, table, size]);
    }

    pub(super) fn convert(&mut self, subject: &Expr, from: &Expr, to: &Expr, bounds: &[Inspection]) -> Checked<()> {
        let Operand::Item(place) = self.operand(subject)? else {
            return error(subject.span, "only a data item can have characters converted");
        };
        let mut clause = self.clause(None, Matching::All, Some(from))?;
        self.set_replacement(&mut clause, to)?;
        bounds.iter().try_for_each(|bound| self.add_to_clause(&mut clause, bound))?;
        self.change_characters(&place, |this, text| {
            if let (Some(old), Some(new), true) =
                (&clause.pattern.constant, &clause.replacement.constant, clause.is_unbounded())
            {
                return this.translate(None, text, &conversion(old, new));
            }
            let [list, size] = this.clause_list(&[clause]);
            this.runtime("inspect_convert", &[text.address, text.length, list, size]);
        })
    }
}
