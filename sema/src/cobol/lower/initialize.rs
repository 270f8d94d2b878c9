//! INITIALIZE.

use mycc_parser::cobol::ast::{Category, Initialize, Usage};

use super::Lowering;
use super::place::{Operand, Place};
use crate::cobol::data::{Checked, Class, Image, ItemId, Literal};

/// What is to be done to one operand of the statement.
struct Initialization<'a> {
    target: ItemId,
    statement: &'a Initialize,
    replacing: &'a [(Category, Operand)],
}

impl Lowering<'_, '_> {
    pub(super) fn initialize(&mut self, statement: &Initialize) -> Checked<()> {
        let replacing = statement.replacing.iter().map(|(category, value)| Ok((*category, self.operand(value)?)));
        let replacing = replacing.collect::<Checked<Vec<_>>>()?;
        statement.targets.iter().try_for_each(|target| {
            let place = self.target(target)?;
            self.initialize_item(&place, &Initialization { target: place.item, statement, replacing: &replacing })
        })
    }

    fn initialize_item(&mut self, place: &Place, initialization: &Initialization) -> Checked<()> {
        let Initialization { statement, replacing, .. } = initialization;
        let item = &self.data.items[place.item];
        let category = match self.class(place) {
            Class::Group if !item.children.is_empty() => return self.initialize_members(place, initialization),
            Class::Alphabetic => Category::Alphabetic,
            Class::AlphanumericEdited(_) => Category::AlphanumericEdited,
            Class::Numeric(_) => Category::Numeric,
            Class::NumericEdited(..) => Category::NumericEdited,
            _ => Category::Alphanumeric,
        };
        if statement.to_value && !item.values.is_empty() && place.slice.is_none() {
            if let Some((format, value)) = item.format().zip(self.data.initial_value(place.item)) {
                let number = self.exactly(value, format.scale.into());
                return self.set_number(place, number);
            }
            let (address, mut image) = (self.expose(place), Image::default());
            self.data.draw_item(place.item, true, 0, &mut image);
            self.paint(address, &image);
            return Ok(());
        }
        if let Some((_, value)) = replacing.iter().find(|(wanted, _)| *wanted == category) {
            return self.move_to(value, place);
        }
        if !statement.to_default && (statement.to_value || !replacing.is_empty()) {
            return Ok(());
        }
        let zero = matches!(category, Category::Numeric | Category::NumericEdited);
        self.move_to(
            &Operand::Literal(Literal::Repeated { pattern: [if zero { b'0' } else { b' ' }].into(), zero }),
            place,
        )
    }

    fn initialize_members(&mut self, group: &Place, initialization: &Initialization) -> Checked<()> {
        for &id in &self.data.items[group.item].children {
            let (item, mut member) = (&self.data.items[id], group.member(id));
            let filler = item.name.is_none() && item.children.is_empty() && !initialization.statement.filler;
            if filler || item.redefines.is_some() || item.usage == Usage::Index && item.children.is_empty() {
                continue;
            }
            if item.occurs.is_none() {
                self.initialize_item(&member, initialization)?;
                continue;
            }
            // The operand is a receiving item, so a variable-length table has its maximum size only if its counter is in it.
            let count = if self.contains_counter(initialization.target, id) {
                self.size(item.count())
            } else {
                self.occurrences(id, true)?
            };
            self.count_up(count, |this, index| {
                member.subscripts.push(index);
                this.initialize_item(&member, initialization)
            })?;
        }
        Ok(())
    }
}
