//! SEARCH and SEARCH ALL.

use mycc_ir::{BinaryOp, Condition, Type};
use mycc_parser::cobol::ast::{Comparison, Expr, ExprKind, Handlers, Identifier, When};

use super::Lowering;
use super::place::{Operand, Place};
use crate::cobol::data::{Checked, ItemId, error};

/// The operands of an AND, however it is parenthesised.
fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    if let ExprKind::And(parts) = &condition.kind {
        parts.iter().flat_map(conjuncts).collect()
    } else {
        vec![condition]
    }
}

impl<'a> Lowering<'a, '_> {
    /// The table, and its index names.
    fn searched(&self, name: &Identifier, whens: &[When]) -> Checked<(ItemId, &'a [ItemId])> {
        let table = self.data.item(self.program, name)?;
        match self.data.items[table].occurs.as_ref().filter(|occurs| !occurs.indexes.is_empty()) {
            _ if whens.is_empty()
                || whens.iter().any(|when| {
                    when.alternatives.is_empty() || when.alternatives.iter().any(|objects| objects.len() > 1)
                }) =>
            {
                error(name.span, "SEARCH needs WHEN phrases that each have one condition")
            }
            Some(occurs) => Ok((table, &occurs.indexes)),
            None => error(name.span, format!("`{}` must have an OCCURS clause with INDEXED BY", name.name.name)),
        }
    }

    pub(super) fn search(
        &mut self,
        name: &Identifier,
        varying: Option<&Expr>,
        whens: &[When],
        handlers: &Handlers,
    ) -> Checked<()> {
        let ((table, indexes), span) = (self.searched(name, whens)?, self.code.span);
        let varying = varying.map(|varying| self.target(varying)).transpose()?;
        let own = varying.clone().filter(|place| indexes.contains(&place.item));
        let companion = varying.filter(|_| own.is_none());
        let (index, count) = (own.unwrap_or(Place::whole(indexes[0], name.span)), self.occurrences(table, true)?);
        let [head, missing, done] = [(); 3].map(|()| self.code.new_block());
        self.code.continue_in(head);
        let (position, count) = (self.integer_in(&index)?, self.counted(count, self.data.items[table].count()));
        let past = self.compare_aligned(position, Comparison::Greater, count);
        self.leave_if(past, missing);
        for when in whens {
            let (found, next) = (self.code.new_block(), self.code.new_block());
            when.alternatives.iter().for_each(|objects| self.leave_when(&objects[0], true, found));
            self.code.jump(next);
            self.code.switch_to(found);
            self.block(&when.body);
            self.code.jump(done);
            self.code.switch_to(next);
            self.code.span = span;
        }
        let one = self.exactly(1, 0);
        [index].iter().chain(&companion).try_for_each(|place| self.add_count(place, one))?;
        self.code.jump(head);
        self.code.switch_to(missing);
        handlers.on.iter().for_each(|block| self.block(block));
        self.code.continue_in(done);
        Ok(())
    }

    /// The key and the value that one part of SEARCH ALL's condition compares, and the key's place among `keys`.
    fn key_test(&mut self, test: &Expr, keys: &[(ItemId, bool)]) -> Checked<(usize, Operand, Operand)> {
        let (left, right) = match &test.kind {
            ExprKind::Relation(Some(left), Comparison::Equal, right) => (self.operand(left)?, self.operand(right)?),
            ExprKind::Identifier(name)
                if let Some(condition) = self.condition_name(name)?
                    && let [value] = self.data.items[condition].values =>
            {
                (Operand::Item(self.conditional_variable(condition, name)?), self.value_of_condition(condition, value)?)
            }
            _ => return error(test.span, "SEARCH ALL can only test keys for equality"),
        };
        let rank = |operand: &Operand| {
            keys.iter().position(|&(key, _)| matches!(operand, Operand::Item(place) if place.item == key))
        };
        match (rank(&left), rank(&right)) {
            (Some(rank), _) => Ok((rank, left, right)),
            (_, Some(rank)) => Ok((rank, right, left)),
            _ => error(test.span, "this is not one of the table's ASCENDING or DESCENDING keys"),
        }
    }

    pub(super) fn search_all(&mut self, name: &Identifier, whens: &[When], handlers: &Handlers) -> Checked<()> {
        let (table, indexes) = self.searched(name, whens)?;
        let (item, program) = (&self.data.items[table], self.data.program_of(table));
        let phrases = item.occurs.iter().flat_map(|occurs| &occurs.keys);
        let keys = phrases.flat_map(|phrase| phrase.keys.iter().map(|key| (key, phrase.descending))).map(
            |(key, descending)| {
                Ok((
                    self.data.item_where(program, key, |key| self.data.lineage(key).any(|group| group == table))?,
                    descending,
                ))
            },
        );
        let keys = keys.collect::<Checked<Vec<_>>>()?;
        let [head, missing, done] = [(); 3].map(|()| self.code.new_block());
        // The element sought, if there is one, lies strictly between these two.
        let [low, high] = [(); 2].map(|()| self.code.block_param(head, Type::I64));
        let (zero, count) = (self.int(0), self.occurrences(table, true)?);
        let past = self.next_number(count);
        self.code.jump_with(head, &[zero, past]);
        self.code.switch_to(head);
        let (sum, gap) = (self.code.add(low, high), self.code.sub(high, low));
        let (middle, empty) = (self.imm(BinaryOp::LShr, sum, 1), self.is(Condition::SLe, gap, 1));
        self.leave_if(empty, missing);
        let position = self.bounded(middle, (1, item.count() as i128), 0);
        self.set_number(&Place::whole(indexes[0], name.span), position)?;
        let mut tests = conjuncts(&whens[0].alternatives[0][0])
            .into_iter()
            .map(|test| self.key_test(test, &keys))
            .collect::<Checked<Vec<_>>>()?;
        tests.sort_by_key(|&(rank, ..)| rank);
        for (rank, key, value) in tests {
            let differs = self.relation(&key, Comparison::NotEqual, &value, name.span)?;
            self.when(differs, |this| {
                let earlier = this.relation(
                    &key,
                    if keys[rank].1 { Comparison::Greater } else { Comparison::Less },
                    &value,
                    name.span,
                );
                earlier.map(|earlier| {
                    let bounds = [this.code.select(earlier, middle, low), this.code.select(earlier, high, middle)];
                    this.code.jump_with(head, &bounds);
                })
            })?;
        }
        self.block(&whens[0].body);
        self.code.jump(done);
        self.code.switch_to(missing);
        handlers.on.iter().for_each(|block| self.block(block));
        self.code.continue_in(done);
        Ok(())
    }
}
