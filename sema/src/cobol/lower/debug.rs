//! Describes a program's data items, for `-g`. Each is a variable of its own, wherever the plan keeps its value.

use mycc_ir::debug::{self, Base, Count, Digits, Encoding, Type, TypeId, Variable};
use mycc_runtime::number::{self, Format};
use mycc_source::{IdVec, Name};

use super::Lowering;
use super::code::Cell;
use super::codec::INLINE_DIGITS;
use super::place::binary_type;
use super::plan::{Home, Plan};
use crate::cobol::data::{Class, ItemId};

const DW_LANG_COBOL85: u16 = 6;

impl Lowering<'_, '_> {
    pub(super) fn describe_programs(&mut self, plan: &Plan) {
        let blank = debug::Unit { language: DW_LANG_COBOL85, ..debug::Unit::default() };
        let mut units = vec![blank; self.programs.len()];
        let mut routines: Vec<_> =
            self.routines.iter().map(|(&routine, &symbol)| (symbol, self.owner(routine))).collect();
        routines.sort_unstable();
        for (symbol, program) in routines {
            let (name, (parameters, blocks)) = (self.module.symbols[symbol].name, Default::default());
            units[program].functions.push(debug::Subprogram { symbol, name, result: None, parameters, blocks });
        }
        // A group's bytes are stale if the value of anything in it is kept elsewhere.
        let mut is_stale: IdVec<ItemId, bool> =
            plan.homes.values().map(|home| matches!(home, Home::Binary(_))).collect();
        for (id, parent) in self.data.items.iter().rev().filter_map(|(id, item)| Some((id, item.parent?))) {
            is_stale[parent] |= is_stale[id];
        }
        for (id, item) in self.data.items.iter().filter(|(_, item)| item.name.is_some()) {
            if item.class != Class::Condition && (item.class != Class::Group || !is_stale[id]) {
                let unit = &mut units[self.data.program_of(id)];
                unit.variables.extend(self.describe_item(id, plan.homes[id], &mut unit.types));
            }
        }
        self.module.debug = units;
    }

    /// As C would spell it. One of several with a name is qualified, as `TOTAL_OF_HEADER`.
    fn debug_name(&self, id: ItemId) -> Name {
        let names = &self.data.scopes[self.data.program_of(id)].names;
        let mut words = Vec::new();
        for name in self.data.lineage(id).filter_map(|item| self.data.items[item].name) {
            words.push(name.as_str());
            if names.get(&name).is_none_or(|meanings| meanings.len() == 1) {
                break;
            }
        }
        Name::new(&words.join("-OF-").replace('-', "_"))
    }

    /// `None` if no code uses its record.
    fn describe_item(&self, id: ItemId, home: Home, types: &mut IdVec<TypeId, Type>) -> Option<Variable> {
        let (item, tables) = (&self.data.items[id], self.data.dimensions(id));
        let cell = |cell| self.cells.get(&cell).copied().map(Base::Symbol);
        let number = |format: Format, size: u64, is_signed, is_big_endian| {
            let is_float = format.encoding == number::Encoding::Float;
            let encoding = if is_float { Encoding::Float } else { Encoding::Integer { is_signed } };
            Type::Base { name: Name::new("numeric"), encoding, size, scale: format.scale, is_big_endian }
        };
        let (base, ty, digits) = match (home, item.format()) {
            (Home::Constant(value), Some(format)) if tables.is_empty() => {
                (Base::Constant(value.try_into().ok()?), number(format, 8, true, false), None)
            }
            (Home::Binary(_), Some(format)) => {
                let size = binary_type(format, !tables.is_empty()).bytes();
                (cell(Cell::Binary(id))?, number(format, size.into(), true, false), None)
            }
            (_, format) => {
                let base = cell(if self.is_based(item.area) { Cell::Base(item.area) } else { Cell::Area(item.area) })?;
                match format {
                    Some(format) if !format.is_decimal() => {
                        let is_big_endian = format.encoding == number::Encoding::BigEndian;
                        (base, number(format, format.size.into(), format.signed, is_big_endian), None)
                    }
                    Some(format) if tables.is_empty() && format.digits <= INLINE_DIGITS => {
                        (base, number(format, 8, true, false), Some(digits_of(format)))
                    }
                    _ => (base, text(item.size, types), None),
                }
            }
        };
        let mut ty = types.push(ty);
        let has_bytes = matches!(base, Base::Symbol(_)) && !matches!(home, Home::Binary(_));
        for table in tables.into_iter().rev().map(|table| &self.data.items[table]) {
            let (count, stride) = (Count::Fixed(table.count() as u64), if has_bytes { table.size as u64 } else { 0 });
            ty = types.push(Type::Array { element: ty, first: 1, count, stride });
        }
        let (is_indirect, offset) = if has_bytes { (self.is_based(item.area), item.offset as u64) } else { (false, 0) };
        Some(Variable { name: self.debug_name(id), ty, span: item.span, base, is_indirect, offset, digits })
    }
}

fn text(size: usize, types: &mut IdVec<TypeId, Type>) -> Type {
    let encoding = Encoding::Character { is_signed: false };
    let element = types.push(Type::Base { name: Name::new("char"), encoding, size: 1, scale: 0, is_big_endian: false });
    Type::Array { element, first: 1, count: Count::Fixed(size as u64), stride: 0 }
}

fn digits_of(format: Format) -> Digits {
    let sign = format.sign_offset() as u8;
    if format.encoding == number::Encoding::Zoned {
        let nibbles = (0..format.digits).map(|digit| (format.digits_offset() as u8 + digit, 0)).collect();
        let minus = if format.sign_separate { [sign, 0xff, b'-'] } else { [sign, 0xf0, 0x70] };
        let sign_aliases = if format.has_embedded_sign() { &number::OVERPUNCHES[..] } else { &[] };
        return Digits { nibbles, minus: format.signed.then_some(minus), sign_aliases };
    }
    let past = 2 * format.size - u8::from(format.encoding == number::Encoding::Packed);
    let nibbles = (past - format.digits..past).map(|nibble| (nibble / 2, 4 * (1 - nibble % 2))).collect();
    Digits { nibbles, minus: format.signed.then_some([format.size - 1, 0xf, 0xd]), sign_aliases: &[] }
}
