//! A program's storage and its life: first call, entry, return, CANCEL.

use mycc_ir::{BinaryOp, Condition, Data, Definition, Signature, SymbolId, SymbolKind, Type, Value};
use mycc_parser::cobol::ast::{Expr, Passing};
use mycc_runtime::file::Closing;
use mycc_runtime::number::{Encoding, Rounding};
use mycc_source::Span;

use super::Lowering;
use super::code::Cell;
use super::flow::Range;
use super::place::{Place, binary_type};
use super::plan::Home;
use super::routines::Routine;
use super::term::Term;
use crate::cobol::data::{AreaId, Checked, Image, ItemId, Storage, error};

/// Larger storage starts as zeros and is filled when its program is first called, so that object files stay small.
const STATIC_IMAGE: usize = 16 << 10;

/// The values of [`Cell::State`], which is zero before the first call.
mod state {
    pub const READY: i64 = 1;
    pub const ACTIVE: i64 = 2;
    pub const CANCELLED: i64 = 3;
}

/// A USING item of the procedure division.
#[derive(Clone, Copy)]
pub(super) struct Parameter {
    pub item: ItemId,
    pub by_value: bool,
    pub ty: Type,
}

impl Lowering<'_, '_> {
    fn area_image(&self, area: AreaId) -> Image {
        let mut image = Image::default();
        if self.data.areas[area].storage != Storage::File {
            self.data.areas[area].records.first().into_iter().for_each(|&record| self.data.draw(record, &mut image));
        }
        image
    }

    /// The first contents and the size of a cell that holds data items.
    fn contents(&self, cell: Cell) -> Option<(Image, usize)> {
        match cell {
            Cell::Area(area) => Some((self.area_image(area), self.data.areas[area].size)),
            Cell::Binary(item) => {
                let (Home::Binary(value) | Home::Mirrored(value)) = self.plan?.homes[item] else { return None };
                let tables = self.data.dimensions(item);
                let unit = binary_type(self.data.items[item].format()?, !tables.is_empty()).bytes() as usize;
                let (mut image, size) = (
                    Image::default(),
                    unit * tables.iter().map(|&table| self.data.items[table].count()).product::<usize>(),
                );
                image.put(0, value.to_le_bytes()[..unit].to_vec());
                image.repeat(0, unit, size);
                Some((image, size))
            }
            _ => None,
        }
    }

    pub(super) fn define_cell(&mut self, cell: Cell) -> SymbolId {
        let item = match cell {
            Cell::Area(area) if let Storage::External(name) = self.data.areas[area].storage => {
                return self.common(&super::call::symbol_name(name.as_str()), self.data.areas[area].size);
            }
            Cell::Handle(file) if self.data.files[file].external => {
                return self.common(&format!("{}.file", self.data.files[file].name.name), 8);
            }
            Cell::Area(area) | Cell::Base(area) => self.data.areas[area].records.first().copied(),
            Cell::Binary(item) => Some(item),
            _ => None,
        };
        let data = match self.plan.and_then(|_| self.contents(cell)) {
            Some((image, size)) if size <= STATIC_IMAGE => {
                Data { bytes: image.flatten(size), ..Data::zeroed(size.max(1) as u64, 8) }
            }
            Some((_, size)) => Data::zeroed(size as u64, 16),
            None => Data::zeroed(8, 8),
        };
        let (name, span) =
            item.map_or(("state", Span::NONE), |item| (self.data.items[item].label(), self.data.items[item].span));
        self.define(name, SymbolKind::Data, Definition::Data(data), span)
    }

    pub(super) fn paint(&mut self, address: Value, image: &Image) {
        for piece in &image.pieces {
            let start = self.imm(BinaryOp::Add, address, piece.offset as i64);
            self.store_constant(start, &piece.bytes);
            if piece.length > 0 {
                let arguments = [start, self.size(piece.length), self.size(piece.unit)];
                self.runtime("text_repeat", &arguments);
            }
        }
    }

    pub(super) fn paint_area(&mut self, area: AreaId, address: Value) {
        self.paint(address, &self.area_image(area));
    }

    /// The data cells of this program's storage of one kind that some code uses.
    fn cells_of(&self, wanted: impl Fn(Storage) -> bool) -> Vec<Cell> {
        let ours =
            |area: AreaId| self.data.areas[area].program == self.program && wanted(self.data.areas[area].storage);
        let mut cells: Vec<Cell> = self
            .cells
            .keys()
            .copied()
            .filter(|&cell| match cell {
                Cell::Area(area) => ours(area),
                Cell::Binary(item) => ours(self.data.items[item].area),
                _ => false,
            })
            .collect();
        cells.sort_unstable();
        cells
    }

    /// `fresh` storage has never been written, so only what is not in the object file is needed.
    fn restore(&mut self, cells: &[Cell], fresh: bool) {
        for &cell in cells {
            let Some((image, size)) = self.plan.and_then(|_| self.contents(cell)) else { continue };
            let address = self.cell(cell);
            match size <= STATIC_IMAGE {
                true if fresh => {}
                true => self.store_constant(address, &image.flatten(size)),
                false if image.pieces.iter().flat_map(|piece| &piece.bytes).any(|&byte| byte != 0) => {
                    self.paint(address, &image)
                }
                false if fresh => {}
                false => self.code.fill(address, 0, size as u64),
            }
        }
    }

    /// Readies a program that is new, or one that was cancelled.
    pub(super) fn reset(&mut self, fresh: bool) {
        self.restore(&self.cells_of(|storage| matches!(storage, Storage::Working | Storage::File)), fresh);
        let program = self.program;
        let altered = self
            .plan
            .into_iter()
            .flat_map(|plan| plan.survey.alterations.keys())
            .filter(|&&(owner, _)| owner == program && !fresh);
        altered.for_each(|&(owner, paragraph)| self.set_to(Cell::Altered(owner, paragraph), 0));
        for (id, file) in self.data.files.iter().filter(|(_, file)| file.program == program && fresh) {
            let handle = self.get(Cell::Handle(id));
            let undefined = self.is(Condition::Eq, handle, 0);
            self.when(undefined, |this| {
                let arguments =
                    [this.buffer(file.name.name.as_str().as_bytes()), this.buffer(&file.description.to_bytes())];
                let handle = this.runtime("file_define", arguments.as_flattened());
                this.set(Cell::Handle(id), handle);
            });
        }
    }

    pub(super) fn reset_local(&mut self) {
        self.restore(&self.cells_of(|storage| storage == Storage::Local), false);
    }

    pub(super) fn parameters(&self, program: usize) -> Checked<Vec<Parameter>> {
        let mut passing = Passing::Reference;
        let parameter = |argument: &mycc_parser::cobol::ast::Argument| {
            passing = argument.passing.unwrap_or(passing);
            let Some(name) = argument.operand.identifier() else {
                return error(argument.operand.span, "expected the name of a parameter");
            };
            let id = self.data.item(program, name)?;
            let item = &self.data.items[id];
            if item.parent.is_some() || self.data.areas[item.area].storage != Storage::Based {
                return error(name.span, "a parameter must be an item at level 01 or 77 of the LINKAGE SECTION");
            }
            let by_value = passing == Passing::Value;
            if by_value && item.format().is_none() && item.size > 1 {
                return error(
                    name.span,
                    "a parameter that is passed BY VALUE must be numeric, a pointer or one character",
                );
            }
            Ok(Parameter { item: id, by_value, ty: if by_value { self.machine_type(id) } else { Type::I64 } })
        };
        self.programs[program].header.using.iter().map(parameter).collect()
    }

    /// The C type in which an item's value crosses a call: `int`, `long`, `float` or `double`.
    pub(super) fn machine_type(&self, item: ItemId) -> Type {
        match self.data.items[item].format() {
            Some(format) if format.encoding == Encoding::Float => {
                if format.size == 4 {
                    Type::F32
                } else {
                    Type::F64
                }
            }
            Some(format) if format.digits > 9 && format.size > 4 => Type::I64,
            _ => Type::I32,
        }
    }

    fn returning(&self, program: usize) -> Checked<ItemId> {
        let named = self.programs[program].header.returning.as_ref();
        named.map_or(Ok(self.data.scopes[program].return_code), |name| self.data.item(program, name))
    }

    pub(super) fn entry_signature(&self, program: usize) -> Signature {
        let types: Vec<Type> =
            self.parameters(program).unwrap_or_default().iter().map(|parameter| parameter.ty).collect();
        Signature::new(&types, self.returning(program).map_or(Type::I32, |item| self.machine_type(item)))
    }

    /// Initializes the static storage if need be, and marks the program as active. Returns its previous state.
    fn activate_static_storage(&mut self) -> Value {
        let (index, program) = (self.program, &self.programs[self.program]);
        let state = self.get(Cell::State(index));
        let unusual = self.is(Condition::Ne, state, state::READY);
        self.when(unusual, |this| {
            if !program.recursive {
                let active = this.is(Condition::Eq, state, state::ACTIVE);
                this.fail_if(
                    active,
                    program.span,
                    format_args!("`{}` is called while it is active, but is not RECURSIVE", program.name),
                    &[],
                );
            }
            for (wanted, fresh) in [(0, true), (state::CANCELLED, false)] {
                let found = this.is(Condition::Eq, state, wanted);
                this.when(found, |this| this.call_routine(Routine::Reset(index, fresh), &[]));
            }
        });
        self.set_to(Cell::State(index), state::ACTIVE);
        state
    }

    pub(super) fn entry(&mut self) -> Checked<()> {
        let (index, program, parameters) = (self.program, &self.programs[self.program], self.parameters(self.program)?);
        let alters = self.plan.is_some_and(|plan| plan.survey.alterations.keys().any(|&(owner, _)| owner == index));
        let state = (alters || !self.data.scopes[index].is_reentrant).then(|| self.activate_static_storage());
        self.begin_activation();
        let is_needed = |area: AreaId| self.plan.is_none_or(|plan| plan.activations.is_used[area]);
        let ours = self.data.areas.iter().filter(|&(id, area)| area.program == index && is_needed(id));
        let locals: Vec<AreaId> = ours.filter(|(_, area)| area.storage == Storage::Local).map(|(id, _)| id).collect();
        // An outer activation gets its static cells back.
        let stacked =
            locals.iter().copied().chain(parameters.iter().map(|parameter| self.data.items[parameter.item].area));
        let shares_cells = program.recursive && (self.frame.activation.is_none() || self.options.describes_items);
        let stacked: Vec<AreaId> = stacked.filter(|_| shares_cells).collect();
        let cells: Vec<Value> = stacked.into_iter().map(|area| self.get_static_cell(Cell::Base(area))).collect();
        let saved: Vec<Value> = cells.iter().map(|&cell| self.code.load(Type::I64, cell, 0)).collect();
        let allocated = self.start_local_storage(&locals);
        for (position, &Parameter { item, by_value, .. }) in parameters.iter().enumerate() {
            let (area, value) = (self.data.items[item].area, self.code.param(position));
            let address = if by_value { self.code.temporary(self.data.areas[area].size as u64, 8) } else { value };
            self.set(Cell::Base(area), address);
            if by_value {
                self.receive(value, &Place::whole(item, program.span))?;
            }
        }
        self.call_range(Range { program: index, first: program.declaratives, last: program.paragraphs.len() });
        let result = self.result()?;
        for block in allocated {
            self.libc("free", &[block], Type::Void);
        }
        self.end_activation();
        cells.into_iter().zip(saved).for_each(|(cell, base)| self.code.store(cell, 0, base));
        if let Some(state) = state {
            let ready = self.int(state::READY);
            let inner =
                if program.recursive { self.is(Condition::Eq, state, state::ACTIVE) } else { self.truth(false) };
            let after = self.code.select(inner, state, ready);
            self.set(Cell::State(index), after);
        }
        if program.initial {
            self.call_routine(Routine::Cancel(index), &[]);
        }
        self.code.ret(Some(result));
        Ok(())
    }

    /// Returns the blocks that must be freed.
    fn start_local_storage(&mut self, areas: &[AreaId]) -> Vec<Value> {
        let mut allocated = Vec::new();
        if !areas.is_empty() && !self.programs[self.program].recursive {
            self.call_routine(Routine::ResetLocal(self.program), &[]);
            return allocated;
        }
        for &area in areas {
            let size = self.data.areas[area].size;
            let length = self.size(size);
            let address = if size <= 1024 { self.code.temporary(size as u64, 8) } else { self.allocate_bytes(length) };
            allocated.extend((size > 1024).then_some(address));
            self.set(Cell::Base(area), address);
            self.paint_area(area, address);
        }
        allocated
    }

    pub(super) fn allocate_bytes(&mut self, size: Value) -> Value {
        let address = self.libc("malloc", &[size], Type::I64);
        let failed = self.is(Condition::Eq, address, 0);
        self.fail_if(failed, Span::NONE, "there is no memory for LOCAL-STORAGE", &[]);
        address
    }

    fn result(&mut self) -> Checked<Value> {
        let item = self.returning(self.program)?;
        let span = self.programs[self.program].header.returning.as_ref().map_or(Span::NONE, |name| name.span);
        let (place, ty) = (Place::whole(item, span), self.machine_type(item));
        if ty.is_float() {
            return Ok(self.load_float(&place));
        }
        let number = self.integer_in(&place)?;
        let word = self.as_type(number, Type::I64);
        Ok(self.code.resize(word, ty, true))
    }

    /// Stores a value that came from C, or from another program, as a machine value.
    pub(super) fn receive(&mut self, value: Value, place: &Place) -> Checked<()> {
        let (ty, format) = (self.code.ty(value), self.format(place));
        if ty.is_float() || format.is_none() && self.data.items[place.item].size == 1 {
            let address = self.expose(place);
            let value = if ty.is_float() { value } else { self.code.resize(value, Type::I8, false) };
            self.code.store(address, 0, value);
            return Ok(());
        }
        let half = 1i128 << (ty.bits() - 1);
        let number = self.bounded(value, (-half, half - 1), 0);
        match format.filter(|format| format.full_range && format.scale == 0 && format.encoding != Encoding::Float) {
            Some(format) => {
                let number = self.cut(number, format);
                self.store(place, format, number);
                Ok(())
            }
            None => self.assign(Term::Exact(number), place, Rounding::Truncation),
        }
    }

    pub(super) fn return_code_place(&self) -> Place {
        Place::whole(self.data.scopes[self.program].return_code, self.code.span)
    }

    pub(super) fn return_code(&mut self) -> Checked<Value> {
        let code = self.integer_in(&self.return_code_place())?;
        Ok(self.as_type(code, Type::I64))
    }

    pub(super) fn set_return_code(&mut self, code: Option<&Expr>) -> Checked<()> {
        let Some(code) = code else { return Ok(()) };
        let code = self.term(code)?;
        self.assign(code, &self.return_code_place(), Rounding::Truncation)
    }

    /// Closes the program's files, and has it and those it contains start afresh at their next call.
    pub(super) fn cancel_program(&mut self) {
        let (program, state) = (self.program, self.get(Cell::State(self.program)));
        let ready = self.is(Condition::Eq, state, state::READY);
        self.when(ready, |this| {
            for (id, _) in this.data.files.iter().filter(|(_, file)| file.program == program && !file.external) {
                let arguments = [this.get(Cell::Handle(id)), this.int(Closing::Reset as i64)];
                let failed = this.runtime("file_close", &arguments);
                this.when(failed, |this| this.fail_with_file(id, "cannot close"));
            }
            for contained in (program + 1..this.programs.len())
                .filter(|&other| this.programs[other].parent == Some(program))
                .collect::<Vec<_>>()
            {
                this.call_routine(Routine::Cancel(contained), &[]);
            }
            this.set_to(Cell::State(program), state::CANCELLED);
        });
    }

    pub(super) fn main(&mut self) {
        self.set_to(Cell::IsMain, 1);
        let absent: Vec<Value> = self.entry_signature(0).argument_types().map(|ty| self.code.bits(ty, 0)).collect();
        let result = self.call_routine(Routine::Entry(0), &absent);
        let status =
            if self.code.ty(result).is_float() { self.int(0) } else { self.code.resize(result, Type::I64, true) };
        self.stop_run(status);
    }
}
