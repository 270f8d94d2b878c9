//! Operands, and the only ways to an item's storage.

use mycc_ir::{BinaryOp, Condition, Type, Value};
use mycc_parser::cobol::ast::{Comparison, Expr, ExprKind, Identifier, Slice};
use mycc_runtime::number::{Format, POWERS};
use mycc_source::Span;
use smallvec::SmallVec;

use super::Lowering;
use super::code::{Cell, VALUE};
use super::display::FormattedResult;
use super::number::{Number, capacity};
use super::plan::Home;
use super::routines::Routine;
use super::term::Term;
use super::text::Text;
use crate::cobol::data::{AreaId, Checked, Class, ItemId, Literal, Storage, error};

/// An occurrence of an item, or a part of one, with its subscripts evaluated and checked.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub item: ItemId,
    /// Counted from 0, outermost first.
    pub subscripts: SmallVec<Value, 3>,
    /// The offset and length of a reference modifier.
    pub slice: Option<[Value; 2]>,
    pub span: Span,
}

impl Place {
    pub fn whole(item: ItemId, span: Span) -> Self {
        Self { item, subscripts: SmallVec::new(), slice: None, span }
    }

    /// A part of this group that needs no further subscript.
    pub fn member(&self, item: ItemId) -> Self {
        Self { item, ..self.clone() }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Operand {
    Item(Place),
    Literal(Literal),
    Text(Text),
    Computed(Term),
    Formatted(FormattedResult),
}

/// The type that holds one occurrence of an item that is kept in binary. Tables are packed tighter.
pub(super) fn binary_type(format: Format, in_table: bool) -> Type {
    let (min, max) = capacity(format);
    let fits = |ty: &Type| (in_table || ty.bytes() >= 8) && max.max(-min - 1) >> (ty.bits() - 1) == 0;
    [Type::I8, Type::I16, Type::I32, Type::I64].into_iter().find(fits).unwrap_or(Type::I128)
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn operand(&mut self, expr: &Expr) -> Checked<Operand> {
        if let Some(literal) = self.data.literal(self.program, expr)? {
            return Ok(Operand::Literal(literal));
        }
        Ok(match &expr.kind {
            ExprKind::Identifier(name)
                if self.environment().bare_functions && self.data.find(self.program, name.name.name).is_none() =>
            {
                self.function(name).map_err(|failure| {
                    if failure.primary.span == name.name.span {
                        self.data.undefined(self.program, name.name).into()
                    } else {
                        failure
                    }
                })?
            }
            ExprKind::Identifier(name) => Operand::Item(self.place(name)?),
            ExprKind::Function(call) => self.function(call)?,
            ExprKind::LengthOf(name) => self.length_of(name)?,
            ExprKind::AddressOf(name) => {
                let address = self.address_of(name)?;
                self.pointer(address)
            }
            ExprKind::Entry(name) => {
                let address = self.program_address(name)?;
                self.pointer(address)
            }
            ExprKind::Negate(_) | ExprKind::Chain(..) => Operand::Computed(self.term(expr)?),
            _ => return error(expr.span, "expected a data item, a literal or an arithmetic expression"),
        })
    }

    pub(super) fn pointer(&mut self, address: Value) -> Operand {
        Operand::Computed(Term::Exact(self.bounded(address, (i64::MIN.into(), i64::MAX.into()), 0)))
    }

    pub(super) fn length_of(&mut self, name: &Identifier) -> Checked<Operand> {
        let item = self.data.item(self.program, name)?;
        let place = if name.slice.is_some() { self.place(name)? } else { Place::whole(item, name.span) };
        self.length_operand(&place, name.slice.as_deref())
    }

    /// A length that the source text fixes is a literal. Any other has the width of a computed value, even if it turns
    /// out to be constant. `slice` is the reference modifier of `place`.
    pub(super) fn length_operand(&mut self, place: &Place, slice: Option<&Slice>) -> Checked<Operand> {
        let (length, item) = (self.length(place, false)?, &self.data.items[place.item]);
        let is_literal = |expr: &Expr| matches!(self.data.literal(self.program, expr), Ok(Some(_)));
        let is_fixed = match slice {
            Some(Slice { length: Some(length), .. }) => is_literal(length),
            _ => item.variable.is_none() && slice.is_none_or(|slice| is_literal(&slice.start)),
        };
        Ok(match self.known(length).filter(|_| is_fixed) {
            Some(length) => Operand::Literal(Literal::integer(length.into())),
            None => Operand::Computed(Term::Exact(self.counted(length, item.size))),
        })
    }

    /// May be null, for a record that has no storage yet.
    pub(super) fn address_of(&mut self, name: &Identifier) -> Checked<Value> {
        let place = self.place(name)?;
        let item = &self.data.items[place.item];
        if self.data.areas[item.area].storage == Storage::Based
            && item.parent.is_none()
            && place.slice.is_none()
            && item.occurs.is_none()
        {
            return Ok(self.get(Cell::Base(item.area)));
        }
        Ok(self.give_away(&place))
    }

    /// An operand that is to receive data.
    pub(super) fn target(&mut self, expr: &Expr) -> Checked<Place> {
        match expr.identifier() {
            Some(name) => self.resolve_place(name, true),
            None => error(expr.span, "only a data item can receive a value"),
        }
    }

    pub(super) fn place(&mut self, name: &Identifier) -> Checked<Place> {
        self.resolve_place(name, false)
    }

    fn resolve_place(&mut self, name: &Identifier, receiving: bool) -> Checked<Place> {
        let item = self.data.item(self.program, name)?;
        if self.data.items[item].class == Class::Condition {
            return error(name.span, format!("`{}` is a condition name, not a data item", name.name.name));
        }
        self.locate_operand(item, name, receiving)
    }

    /// Applies the subscripts and reference modifier of `name` to `item`.
    pub(super) fn locate(&mut self, item: ItemId, name: &Identifier) -> Checked<Place> {
        self.locate_operand(item, name, false)
    }

    fn locate_operand(&mut self, item: ItemId, name: &Identifier, receiving: bool) -> Checked<Place> {
        let (tables, label) = (self.data.dimensions(item), name.name.name);
        // `I +1` is one subscript if there would otherwise be too many.
        let signed = |expr: &Expr| matches!(expr.kind, ExprKind::Number(text) if text.as_str().starts_with(['+', '-']));
        let joins = name.subscripts.len() > tables.len();
        let subscripts: SmallVec<&[Expr], 3> =
            name.subscripts.chunk_by(|last, next| joins && last.identifier().is_some() && signed(next)).collect();
        if subscripts.len() != tables.len() {
            return error(
                name.span,
                match tables.len() {
                    0 => format!("`{label}` is not in a table, so it takes no subscript"),
                    1 => format!("`{label}` is in a table, so it needs one subscript"),
                    count => format!("`{label}` needs {count} subscripts"),
                },
            );
        }
        let mut place = Place::whole(item, name.span);
        for (parts, table) in subscripts.into_iter().zip(tables) {
            let count = self.data.items[table].count() as i128;
            let mut subscript = self.integer(&parts[0])?;
            if let Some(offset) = parts.get(1) {
                let offset = self.integer(offset)?;
                subscript = self.sum(subscript, offset).unwrap_or(subscript);
            } else if let Some((literal, _)) =
                self.data.literal(self.program, &parts[0])?.and_then(|literal| literal.number())
                && !(1..=count).contains(&literal)
                && !self.options.unchecked
            {
                return error(parts[0].span, format!("this subscript of `{label}` is outside 1 to {count}"));
            }
            let message = format_args!("the subscript of `{label}` is {VALUE}, outside 1 to {count}");
            let subscript = self.require_within(subscript, (1, count), name.span, message);
            place.subscripts.push(self.imm(BinaryOp::Add, subscript, -1));
        }
        if let Some(slice) = &name.slice {
            let size = self.size(self.data.items[item].size);
            let size = if slice.length.is_some() { size } else { self.length(&place, receiving)? };
            place.slice = Some(self.slice(slice, size, label.as_str(), name.span)?);
        }
        if self.options.unchecked && (place.slice.is_some() || !place.subscripts.is_empty()) {
            self.notes.escaped[self.data.items[item].area] = true;
        }
        Ok(place)
    }

    /// Stops the run unless the number is within the bounds. Returns it as an `I64`.
    pub(super) fn require_within(
        &mut self,
        number: Number,
        bounds: (i128, i128),
        span: Span,
        message: impl std::fmt::Display,
    ) -> Value {
        let value = self.as_type(number, Type::I64);
        if !self.options.unchecked {
            let outside = self.is_outside(number, bounds);
            self.fail_if(outside, span, message, &[value]);
        }
        value
    }

    /// The offset and length that a reference modifier selects from `size` characters.
    pub(super) fn slice(&mut self, slice: &Slice, size: Value, label: &str, span: Span) -> Checked<[Value; 2]> {
        let start = self.word(&slice.start)?;
        let offset = self.imm(BinaryOp::Add, start, -1);
        let room = self.minus(size, offset);
        let length = slice.length.as_ref().map_or(Ok(room), |length| self.word(length))?;
        if self.options.unchecked {
            return Ok([offset, length]);
        }
        let literal = |expr: &Expr| matches!(expr.kind, ExprKind::Number(_));
        let beyond = |this: &mut Self, value: Value, limit: Value| match this.known(value).zip(this.known(limit)) {
            Some((value, limit)) => this.truth(value as u64 >= limit as u64),
            None => this.code.compare(Condition::UGe, value, limit),
        };
        let last = self.imm(BinaryOp::Add, length, -1);
        let (bad_start, bad_length) = (beyond(self, offset, size), beyond(self, last, room));
        let is_certain = |bad| self.known(bad) == Some(1) && literal(&slice.start);
        if is_certain(bad_start) || is_certain(bad_length) && slice.length.as_ref().is_some_and(literal) {
            return error(
                span,
                format!(
                    "this reference modifier reaches outside `{label}`, which has {} characters",
                    self.known(size).unwrap_or(0)
                ),
            );
        }
        let message = format_args!("the reference modifier of `{label}` starts at {VALUE}, outside 1 to {VALUE}");
        self.fail_if(bad_start, span, message, &[start, size]);
        if slice.length.is_some() && self.known(length) != Some(1) {
            let message = format_args!("the reference modifier of `{label}` has length {VALUE}, outside 1 to {VALUE}");
            self.fail_if(bad_length, span, message, &[length, room]);
        }
        // A constant that is out of range has stopped the run; what follows must merely be well formed.
        let valid = |value: Value, least| {
            self.known(value).is_none_or(|known| (least..=self.known(size).unwrap_or(i64::MAX)).contains(&known))
        };
        Ok(if valid(offset, 0) && valid(length, 1) { [offset, length] } else { [self.int(0), self.int(1)] })
    }

    pub(super) fn class(&self, place: &Place) -> &'a Class {
        if place.slice.is_some() { &Class::Alphanumeric } else { &self.data.items[place.item].class }
    }

    pub(super) fn format(&self, place: &Place) -> Option<Format> {
        if let Class::Numeric(format) = self.class(place) { Some(*format) } else { None }
    }

    pub(super) fn home(&self, place: &Place) -> Home {
        self.plan.map_or(Home::Bytes, |plan| plan.homes[place.item])
    }

    /// How many elements a table has now. `may_be_empty` allows none, whatever its minimum.
    pub(super) fn occurrences(&mut self, table: ItemId, may_be_empty: bool) -> Checked<Value> {
        let item = &self.data.items[table];
        let Some((occurs, name)) = item.occurs.as_ref().and_then(|occurs| Some((occurs, occurs.depending?))) else {
            return Ok(self.size(item.count()));
        };
        let counter = Place::whole(self.data.item(self.data.program_of(table), name)?, self.code.span);
        let count = self.integer_in(&counter)?;
        let (min, max, label) = (occurs.min, occurs.max, item.label());
        let message = format_args!(
            "`{}` is {VALUE}, but the table `{label}` that depends on it has {min} to {max} elements",
            name.name.name
        );
        let count = self.require_within(
            count,
            (if may_be_empty { 0 } else { min as i128 }, max as i128),
            self.code.span,
            message,
        );
        Ok(self.known(count).map_or(count, |count| self.int(count.clamp(0, max as i64))))
    }

    /// Whether the DEPENDING ON item of `table` is a member of `group`.
    pub(super) fn contains_counter(&self, group: ItemId, table: ItemId) -> bool {
        let name = self.data.items[table].occurs.as_ref().and_then(|occurs| occurs.depending);
        let counter = name.and_then(|name| self.data.item(self.data.program_of(table), name).ok());
        counter.is_some_and(|counter| self.data.lineage(counter).any(|ancestor| ancestor == group))
    }

    /// A group that receives data and holds its own table's counter is taken at its largest.
    pub(super) fn length(&mut self, place: &Place, receiving: bool) -> Checked<Value> {
        let item = &self.data.items[place.item];
        let Some(table) = item.variable.filter(|_| place.slice.is_none()) else {
            return Ok(place.slice.map_or_else(|| self.size(item.size), |[_, length]| length));
        };
        if receiving && self.contains_counter(place.item, table) {
            return Ok(self.size(item.size));
        }
        let (count, table) = (self.occurrences(table, false)?, &self.data.items[table]);
        let bytes = self.imm(BinaryOp::Mul, count, table.size as i64);
        Ok(self.imm(BinaryOp::Add, bytes, (table.offset - item.offset) as i64))
    }

    pub(super) fn is_based(&self, area: AreaId) -> bool {
        let area = &self.data.areas[area];
        area.storage == Storage::Based || area.storage == Storage::Local && self.programs[area.program].recursive
    }

    /// Where the bytes are, for an item that has them.
    fn address(&mut self, place: &Place) -> Value {
        assert!(self.home(place).has_bytes(), "the survey saw every use of an item's bytes");
        self.notes.uses[place.item].touched = true;
        let (item, area) = (&self.data.items[place.item], self.data.items[place.item].area);
        let mut address = if self.is_based(area) { self.get(Cell::Base(area)) } else { self.cell(Cell::Area(area)) };
        if self.data.areas[area].storage == Storage::Based && !self.options.unchecked {
            let (absent, record) =
                (self.is(Condition::Eq, address, 0), self.data.items[self.data.areas[area].records[0]].label());
            self.fail_if(
                absent,
                place.span,
                format_args!("`{record}` has no storage: it was not passed, or its address is not set"),
                &[],
            );
        }
        address = self.imm(BinaryOp::Add, address, item.offset as i64);
        for (&subscript, table) in place.subscripts.iter().zip(self.data.dimensions(place.item)) {
            let offset = self.imm(BinaryOp::Mul, subscript, self.data.items[table].size as i64);
            address = self.plus(address, offset);
        }
        place.slice.map_or(address, |[offset, _]| self.plus(address, offset))
    }

    /// The address of a numeric item that is to be read, or given a proper value, if it has bytes at all.
    pub(super) fn numeric_address(&mut self, place: &Place, storing: bool) -> Option<Value> {
        self.notes.uses[place.item].stored |= storing;
        self.home(place).has_bytes().then(|| self.address(place))
    }

    /// The address of bytes that anything may be written to.
    pub(super) fn expose(&mut self, place: &Place) -> Value {
        self.notes.uses[place.item].exposed = true;
        self.address(place)
    }

    /// An address for other code, which may reach anywhere in the record from it.
    pub(super) fn give_away(&mut self, place: &Place) -> Value {
        self.notes.escaped[self.data.items[place.item].area] = true;
        self.expose(place)
    }

    /// The address of the item's bytes, for reading only. An item that has none gets a copy of what they would be.
    pub(super) fn readable(&mut self, place: &Place) -> Value {
        let Some(format) = self.data.items[place.item].format().filter(|_| !self.home(place).has_bytes()) else {
            return self.address(place);
        };
        let (number, copy) = (self.load(place, format, false), self.temporary(format.size.into()));
        self.encode(copy, format, number);
        place.slice.map_or(copy, |[offset, _]| self.plus(copy, offset))
    }

    fn binary_address(&mut self, place: &Place, format: Format) -> (Value, Type) {
        let (ty, mut index) = (binary_type(format, !place.subscripts.is_empty()), self.int(0));
        for (&subscript, table) in place.subscripts.iter().zip(self.data.dimensions(place.item)) {
            index = self.imm(BinaryOp::Mul, index, self.data.items[table].count() as i64);
            index = self.plus(index, subscript);
        }
        let (base, offset) = (self.cell(Cell::Binary(place.item)), self.imm(BinaryOp::Mul, index, ty.bytes().into()));
        (self.plus(base, offset), ty)
    }

    /// The value of a numeric item that is not a float. With `checked`, bad digits stop the run.
    pub(super) fn load(&mut self, place: &Place, format: Format, checked: bool) -> Number {
        self.notes.uses[place.item].loaded = true;
        let address = match self.home(place) {
            Home::Bytes => self.address(place),
            Home::Constant(value) => return self.exactly(value, format.scale.into()),
            Home::Binary(_) | Home::Mirrored(_) => {
                let (address, ty) = self.binary_address(place, format);
                let value = self.code.load(ty, address, 0);
                return self.bounded(value, capacity(format), format.scale.into());
            }
        };
        if !format.is_decimal() {
            return self.decode_binary(address, format);
        }
        let digits = self.decode_decimal(address, format);
        let mut magnitude = digits.magnitude;
        if checked && !self.options.unchecked && self.plan.is_some() {
            let value = self.unless(digits.flaws, magnitude.value, |this| {
                let label = this.data.items[place.item].label();
                let site = this.site(
                    place.span,
                    format_args!("`{label}` is used in arithmetic, but holds {VALUE}, which is not a number"),
                );
                let code = this.int(format.code());
                let (usable, zero) =
                    (this.call_routine(Routine::CheckDigits, &[site, address, code]), this.exactly(0, magnitude.scale));
                this.choose(usable, magnitude, zero).value
            });
            magnitude = self.bounded(value, (0, POWERS[usize::from(format.digits)] - 1), magnitude.scale);
        }
        self.with_sign(magnitude, digits.negative)
    }

    /// Stores a number that fits the item, and is at its scale.
    pub(super) fn store(&mut self, place: &Place, format: Format, number: Number) {
        if let Some(address) = self.numeric_address(place, true) {
            self.encode(address, format, number);
        }
        if self.home(place) == Home::Bytes {
            return;
        }
        let (address, ty) = self.binary_address(place, format);
        let value = self.as_type(number, ty);
        self.code.store(address, 0, value);
    }

    /// An integer operand as an `I64`. One that does not fit becomes the largest or the least.
    pub(super) fn word(&mut self, expr: &Expr) -> Checked<Value> {
        let mut number = self.integer(expr)?;
        for (comparison, limit) in [(Comparison::Greater, i64::MAX), (Comparison::Less, i64::MIN)] {
            let (beyond, limit) = (self.compare_with(number, comparison, limit.into()), self.exactly(limit.into(), 0));
            number = self.choose(beyond, limit, number);
        }
        Ok(self.as_type(number, Type::I64))
    }
}
