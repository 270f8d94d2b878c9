//! Gives each item its offset and size.

use mycc_parser::cobol::ast::Clause;

use super::{Checked, Class, Declarer, ItemId, MAX_SIZE, error};

impl Declarer<'_, '_> {
    /// May run again when a record turns out to go on after a constant that needed its length.
    pub(super) fn lay_out_record(&mut self, record: ItemId) {
        let result = self.lay_out(record, 0);
        let item = &self.all.items[record];
        let area = &mut self.all.areas[item.area];
        if result.is_ok() {
            area.size = area.size.max(item.size * item.count());
        }
        self.report(result);
    }

    /// Returns the strictest alignment of a SYNCHRONIZED item inside.
    fn lay_out(&mut self, id: ItemId, offset: usize) -> Checked<usize> {
        let children = self.all.items[id].children.clone();
        let (mut offset, mut alignment) = (offset, 1);
        if children.is_empty() {
            if self.all.items[id].size == 0 {
                let classified = self.classify(id);
                // A faulty item stands as a number, which fits most uses and so provokes the fewest further errors.
                let described = self.report(classified).unwrap_or((Class::Numeric(super::binary_long()), 4));
                (self.all.items[id].class, self.all.items[id].size) = described;
            }
            let synchronized = self.all.lineage(id).any(|item| self.all.items[item].synchronized);
            let item = &self.all.items[id];
            if synchronized
                && item.redefines.is_none()
                && item.size.is_power_of_two()
                && item.format().is_some_and(|format| !format.is_decimal())
            {
                alignment = item.size;
                offset = offset.next_multiple_of(alignment);
            }
        } else {
            let group = &self.all.items[id];
            if let Some((_, span)) = group.clauses.iter().find(|(clause, _)| matches!(clause, Clause::Picture(_))) {
                return error(*span, format!("`{}` has items under it, so it cannot have a PICTURE", group.label()));
            }
            let (mut end, mut variable) = (offset, None);
            for child in children {
                let redefined = self.all.items[child].redefines;
                alignment =
                    alignment.max(self.lay_out(child, redefined.map_or(end, |item| self.all.items[item].offset))?);
                let item = &self.all.items[child];
                if let (Some(table), None) = (variable, redefined) {
                    let table: &super::Item = &self.all.items[table];
                    return error(
                        item.span,
                        format!("an item after the variable-length table `{}` is not supported", table.label()),
                    );
                }
                end = end.max(item.offset + item.size * item.count());
                let varies = item.occurs.as_ref().is_some_and(|occurs| occurs.depending.is_some());
                if item.variable.is_some() && item.occurs.is_some() {
                    return error(item.span, "a variable-length table inside another table is not supported");
                }
                variable = variable.or(item.variable.or(varies.then_some(child)).filter(|_| redefined.is_none()));
            }
            let group = &mut self.all.items[id];
            let size = if group.occurs.is_some() { (end - offset).next_multiple_of(alignment) } else { end - offset };
            (group.class, group.size, group.variable) = (Class::Group, size, variable);
        }
        let item = &mut self.all.items[id];
        item.offset = offset;
        if offset + item.size * item.count() > MAX_SIZE {
            return error(
                item.span,
                format!("`{}` makes its record larger than the limit of {MAX_SIZE} bytes", item.label()),
            );
        }
        Ok(alignment)
    }
}
