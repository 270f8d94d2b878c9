//! CALL, CANCEL, ALLOCATE and FREE.
//!
//! A program in this file is called directly. Any other name is a weak symbol, so that its absence is an exception
//! at run time and not a link error; after that, and for names held in items, the runtime's registry is asked.

use std::sync::Arc;

use mycc_ir::{BinaryOp, BlockId, Condition, Linkage, Signature, SymbolKind, Type, Value};
use mycc_parser::cobol::ast::{Argument, Comparison, Expr, ExprKind, Handlers, Identifier, Passing, Usage};
use mycc_runtime::number::Encoding;
use mycc_source::{Diagnostic, Span};

use super::Lowering;
use super::code::{Cell, VALUE};
use super::library::LibraryRoutine;
use super::place::{Operand, Place};
use super::routines::Routine;
use super::term::Demand;
use super::text::Text;
use crate::cobol::data::{AreaId, Checked, Literal, Storage, error};

/// A callee that is out of view gets nulls up to this many arguments, so that it can tell which are missing.
const PADDED_ARGUMENTS: usize = 6;
/// A name held in an item is compared in line with at most this many programs of the file.
const COMPARED_PROGRAMS: usize = 8;
/// What generated code and the runtime need from the C library, and so no program can be called.
const RESERVED: &[&str] = &[
    "main", "exit", "fwrite", "fflush", "ferror", "getchar", "stdout", "stderr", "malloc", "calloc", "free", "read",
    "write", "open", "close", "memcpy", "memmove", "memset", "getenv", "fcntl", "rename", "unlink", "abort",
];

/// The symbol by which C knows a program or an EXTERNAL item.
pub(super) fn symbol_name(name: &str) -> String {
    let name = name.replace('-', "_");
    if RESERVED.contains(&name.as_str()) { name + "_" } else { name }
}

impl Lowering<'_, '_> {
    /// The programs of this file that the current one can call, nearest first.
    fn visible_programs(&self) -> impl Iterator<Item = usize> + use<> {
        let programs = self.programs;
        let lineage: Vec<usize> =
            std::iter::successors(Some(self.program), |&program| programs[program].parent).collect();
        let rank = |index: usize| match programs[index].parent {
            Some(parent) => {
                let shared = programs[index].common || index == self.program && programs[index].recursive;
                lineage.iter().position(|&outer| outer == parent).filter(|&distance| distance == 0 || shared)
            }
            None => Some(lineage.len()),
        };
        let mut visible: Vec<(usize, usize)> =
            (0..programs.len()).filter_map(|index| Some((rank(index)?, index))).collect();
        visible.sort_unstable();
        visible.into_iter().map(|(_, index)| index)
    }

    fn program_called(&self, name: &str) -> Option<usize> {
        let exact = self.visible_programs().find(|&index| self.programs[index].name == name);
        // A name in lower case may be meant for C.
        let could_be_c = !name.bytes().any(|byte| byte.is_ascii_uppercase());
        let other_case = |&index: &usize| {
            self.programs[index].name.eq_ignore_ascii_case(name)
                && (!could_be_c || self.programs[index].parent.is_some())
        };
        exact.or_else(|| self.visible_programs().find(other_case))
    }

    /// Remembers a literal that might be the name of a C function that is called through an item.
    pub(super) fn note_name(&mut self, literal: &Literal) {
        if let Literal::Text(text) = literal
            && let Ok(name) = str::from_utf8(text.trim_ascii_end())
            && name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            self.notes.names.insert(name.to_owned());
        }
    }

    fn weak_function(&mut self, name: &str) -> Value {
        let name = name.replace('-', "_");
        let symbol = self.import(&name, SymbolKind::Function, Linkage::Weak);
        if self.module.symbols[symbol].kind == SymbolKind::Function { self.code.address(symbol) } else { self.int(0) }
    }

    pub(super) fn register_programs(&mut self) {
        if self.programs.iter().any(|program| program.has_rollback) {
            self.runtime("file_enable_rollback", &[]);
        }
        for (index, program) in self.programs.iter().enumerate().filter(|(_, program)| program.parent.is_none()) {
            let [name, length] = self.buffer(program.name.as_bytes());
            let arguments = [
                name,
                length,
                self.routine_address(Routine::Entry(index)),
                self.routine_address(Routine::Cancel(index)),
            ];
            self.runtime("program_register", &arguments);
        }
        let Some(survey) = self.plan.map(|plan| &plan.survey).filter(|survey| survey.calls_by_item) else { return };
        for name in survey.names.iter().filter(|&name| !["stdin", "stdout", "stderr", "errno"].contains(&name.as_str()))
        {
            let ([text, length], function, zero) =
                (self.buffer(name.as_bytes()), self.weak_function(name), self.int(0));
            self.runtime("program_register", &[text, length, function, zero]);
        }
    }

    /// Where the system can load programs as they are needed, it supplies `__mycc_load_program`.
    pub(super) fn find_program(&mut self) {
        let (name, length, zero) = (self.code.param(0), self.code.param(1), self.int(0));
        let known = self.runtime("program_find", &[name, length, zero]);
        self.when(known, |this| this.code.ret(Some(known)));
        let loader = self.weak_function("__mycc_load_program");
        self.when(loader, |this| {
            let space = this.int(b' '.into());
            let spaces = this.runtime("text_trailing", &[name, length, space]);
            let length = this.minus(length, spaces);
            let loaded = this.call_address(loader, &[name, length], Type::I64);
            this.code.ret(Some(loaded));
        });
        self.code.ret(Some(zero));
    }

    /// The address that the linker gives a name that is a literal, which may be 0.
    fn linked_program(&mut self, name: &Text) -> Option<Value> {
        self.notes.calls_by_item |= name.constant.is_none();
        let name = str::from_utf8(name.constant.as_deref()?).ok().filter(|name| !name.contains('\0'))?;
        Some(self.weak_function(name.trim()))
    }

    /// Runs `found` for the program of this file that has the name, leaving for `done`. Says whether one surely has.
    fn dispatch(
        &mut self,
        name: &Text,
        done: BlockId,
        mut found: impl FnMut(&mut Self, usize) -> Checked<()>,
    ) -> Checked<bool> {
        if let Some(constant) = &name.constant {
            let Some(program) = self.program_called(String::from_utf8_lossy(constant).trim()) else { return Ok(false) };
            found(self, program)?;
            self.code.jump(done);
            return Ok(true);
        }
        for (position, program) in self.visible_programs().enumerate() {
            if position < COMPARED_PROGRAMS && program != self.program || self.programs[program].parent.is_some() {
                let known = self.literal_text(self.programs[program].name.as_bytes());
                let same = self.compare_text(name, Comparison::Equal, &known, false);
                self.when(same, |this| found(this, program).map(|()| this.code.jump(done)))?;
            }
        }
        Ok(false)
    }

    pub(super) fn program_address(&mut self, name: &Expr) -> Checked<Value> {
        let (name, done) = (self.text(name)?, self.code.new_block());
        let address = self.code.block_param(done, Type::I64);
        let surely = self.dispatch(&name, done, |this, program| {
            let entry = this.routine_address(Routine::Entry(program));
            this.code.jump_with(done, &[entry]);
            Ok(())
        })?;
        if !surely {
            let linked = self.linked_program(&name).unwrap_or_else(|| self.int(0));
            let absent = self.is(Condition::Eq, linked, 0);
            let outside = self
                .unless(absent, linked, |this| this.call_routine(Routine::FindProgram, &[name.address, name.length]));
            self.code.jump_with(done, &[outside]);
        }
        self.code.switch_to(done);
        Ok(address)
    }

    pub(super) fn call(
        &mut self,
        program: &Expr,
        arguments: &[Argument],
        returning: Option<&Expr>,
        handlers: &Handlers,
    ) -> Checked<()> {
        let (callee, mut passing) = (self.operand(program)?, Passing::Reference);
        let values = arguments.iter().map(|argument| {
            passing = argument.passing.unwrap_or(passing);
            self.argument(&argument.operand, passing)
        });
        let values = values.collect::<Checked<Vec<Value>>>()?;
        let target = match returning {
            Some(Expr { kind: ExprKind::Omitted | ExprKind::Figurative(_), .. }) => None,
            Some(expr) => Some(self.target(expr)?),
            None => Some(self.return_code_place()),
        };
        let (called, done) = (self.code.new_block(), self.code.new_block());
        let (address, name) = match &callee {
            Operand::Item(place) if self.data.items[place.item].usage == Usage::Pointer => {
                (Some(self.word(program)?), self.literal_text(b"NULL"))
            }
            _ => (None, self.raw_text(&callee)?),
        };
        let is_literal = name.constant.is_some();
        let direct = |this: &mut Self, index| {
            this.call_in_view(index, &values, target.as_ref(), is_literal.then_some(program.span))
        };
        if name.constant.as_deref() == Some(b"SYSTEM")
            && let [command] = arguments
        {
            self.run_command(&command.operand, target.as_ref())?;
            self.code.jump(called);
        } else if address.is_some() || !self.dispatch(&name, called, direct)? {
            let call = |this: &mut Self, address| {
                this.when(address, |this| {
                    this.call_out_of_view(address, &values, target.as_ref()).map(|()| this.code.jump(called))
                })
            };
            // Calling the symbol itself, where there is one, lets the call be checked and inlined.
            if let Some(linked) = address.or_else(|| self.linked_program(&name)) {
                call(self, linked)?;
            }
            if address.is_none() {
                let found = self.call_routine(Routine::FindProgram, &[name.address, name.length]);
                call(self, found)?;
            }
            // Last, so that a program which brings its own routine of the name gets that.
            if let Some(routine) = name.constant.as_deref().and_then(LibraryRoutine::named) {
                let status = self.call_library(routine, arguments, program.span)?;
                target.iter().try_for_each(|place| self.receive(status, place))?;
                self.code.jump(called);
            }
        }
        match &handlers.on {
            Some(block) => self.block(block),
            None => {
                let site = self.site(
                    program.span,
                    format_args!("cannot find the program {VALUE}; name its source file on the command line too"),
                );
                let name = self.trimmed(&name, false, true);
                self.call_routine(Routine::FailWithText, &[site, name.address, name.length]);
            }
        }
        self.code.jump(done);
        self.code.switch_to(called);
        self.mark_paragraph(false);
        handlers.not_on.iter().for_each(|block| self.block(block));
        self.code.continue_in(done);
        Ok(())
    }

    /// `warn_at` is the place of a name that is a literal.
    fn call_in_view(
        &mut self,
        program: usize,
        values: &[Value],
        target: Option<&Place>,
        warn_at: Option<Span>,
    ) -> Checked<()> {
        let (signature, callee) = (self.entry_signature(program), &self.programs[program]);
        if let Some(span) = warn_at.filter(|_| values.len() < signature.params.len()) {
            let message = format!(
                "`{}` takes {} arguments, but this CALL passes {}",
                callee.name,
                signature.params.len(),
                values.len()
            );
            let warning = Diagnostic::warning(span, message)
                .related(callee.header.using[values.len()].operand.span, "using this one will stop the run");
            self.diagnostics.push(warning);
        }
        let mut arguments = Vec::new();
        for (position, ty) in signature.argument_types().enumerate() {
            arguments.push(match values.get(position).copied() {
                Some(value) if ty.is_integer() && self.code.ty(value).is_integer() => self.code.resize(value, ty, true),
                Some(value) if ty == self.code.ty(value) => value,
                Some(_) if let Some(span) = warn_at => {
                    return error(
                        span,
                        format!(
                            "argument {} and its parameter must both be floats of one size, or neither",
                            position + 1
                        ),
                    );
                }
                _ => self.code.bits(ty, 0),
            });
        }
        let result = self.call_routine(Routine::Entry(program), &arguments);
        let target = target.filter(|place| {
            !self.code.ty(result).is_float() && !self.machine_type(place.item).is_float()
                || self.code.ty(result) == self.machine_type(place.item)
        });
        target.map_or(Ok(()), |place| self.receive(result, place))
    }

    fn call_out_of_view(&mut self, address: Value, values: &[Value], target: Option<&Place>) -> Checked<()> {
        let mut arguments = values.to_vec();
        arguments.resize(values.len().max(PADDED_ARGUMENTS), self.int(0));
        let types: Vec<Type> = arguments.iter().map(|&argument| self.code.ty(argument)).collect();
        let signature = Signature::new(&types, target.map_or(Type::I32, |place| self.machine_type(place.item)));
        let result = self.code.call(
            address,
            Arc::new(Signature { variadic: Some(values.len() as u32), ..signature }),
            &arguments,
        );
        target.map_or(Ok(()), |place| self.receive(result, place))
    }

    fn run_command(&mut self, command: &Expr, target: Option<&Place>) -> Checked<()> {
        let parts = [self.text(command)?, self.literal_text(&[0])];
        let command = self.concatenate(&parts);
        self.flush_output();
        let system = self.weak_function("system");
        let missing = self.is(Condition::Eq, system, 0);
        self.fail_if(missing, Span::NONE, "this system cannot run commands", &[]);
        let status = self.call_address(system, &[command.address], Type::I32);
        target.map_or(Ok(()), |place| self.receive(status, place))
    }

    fn argument(&mut self, expr: &Expr, passing: Passing) -> Checked<Value> {
        if matches!(expr.kind, ExprKind::Omitted | ExprKind::Figurative(mycc_parser::cobol::ast::Figurative::Null)) {
            return Ok(self.int(0));
        }
        if let (ExprKind::AddressOf(name), Passing::Reference) = (&expr.kind, passing)
            && let Ok(area) = self.based_area(name)
        {
            return Ok(self.cell(Cell::Base(area)));
        }
        let operand = self.operand(expr)?;
        let is_float = |place: &Place| self.format(place).is_some_and(|format| format.encoding == Encoding::Float);
        let text = match (&operand, passing) {
            (Operand::Item(place), Passing::Reference) if let Some(name) = expr.identifier() => {
                // A parameter that was omitted may be passed on.
                return if place.subscripts.is_empty() && place.slice.is_none() {
                    self.address_of(name)
                } else {
                    Ok(self.give_away(place))
                };
            }
            (Operand::Item(place), Passing::Value) if is_float(place) => return Ok(self.load_float(place)),
            (_, Passing::Value) if self.is_numeric(&operand) => {
                let term = self.term_of(&operand, true, expr.span)?;
                let (number, _) = self.settle(term, Demand::integer());
                return Ok(self.as_type(number, Type::I64));
            }
            (Operand::Item(place), _) => self.bytes_of(place)?,
            _ if self.is_numeric(&operand) => {
                let term = self.term_of(&operand, true, expr.span)?;
                let (number, _) = self.settle(term, Demand::integer());
                let is_address = matches!(expr.kind, ExprKind::AddressOf(_));
                let size =
                    if is_address || number.known().is_some_and(|value| i32::try_from(value).is_err()) { 8 } else { 4 };
                let (copy, word) = (self.temporary(8), self.as_type(number, Type::I64));
                self.store_word(copy, 0, size, false, word);
                return Ok(copy);
            }
            _ => self.raw_text(&operand)?,
        };
        if passing == Passing::Value && self.fixed_length(&text) == Some(1) {
            return Ok(self.load_word(text.address, 0, 1, false));
        }
        // The copy ends with a NUL, for C.
        let (copy, length) = (self.private_copy(text.max + 1), self.within_max(&text));
        self.copy_bytes(copy, &text, length);
        let end = self.plus(copy, length);
        self.store_constant(end, &[0]);
        Ok(copy)
    }

    fn private_copy(&mut self, size: usize) -> Value {
        let could_be_static = self.programs[self.program].recursive && self.frame.activation.is_none();
        if could_be_static { self.code.temporary(size as u64, 8) } else { self.temporary(size) }
    }

    pub(super) fn cancel(&mut self, program: &Expr) -> Checked<()> {
        let (name, done) = (self.text(program)?, self.code.new_block());
        if !self.dispatch(&name, done, |this, program| {
            this.call_routine(Routine::Cancel(program), &[]);
            Ok(())
        })? {
            let one = self.int(1);
            let routine = self.runtime("program_find", &[name.address, name.length, one]);
            self.when(routine, |this| this.call_address(routine, &[], Type::Void));
        }
        self.code.continue_in(done);
        Ok(())
    }

    pub(super) fn based_area(&mut self, name: &Identifier) -> Checked<AreaId> {
        let item = &self.data.items[self.data.item(self.program, name)?];
        if item.parent.is_some() || self.data.areas[item.area].storage != Storage::Based {
            return error(
                name.span,
                format!("`{}` must be BASED, or at level 01 or 77 of the LINKAGE SECTION", item.label()),
            );
        }
        Ok(item.area)
    }

    pub(super) fn allocate(
        &mut self,
        amount: &Expr,
        characters: bool,
        initialized: bool,
        returning: Option<&Expr>,
    ) -> Checked<()> {
        let area = amount.identifier().filter(|_| !characters).map(|name| self.based_area(name)).transpose()?;
        let size = match area {
            Some(area) => self.size(self.data.areas[area].size),
            None => self.word(amount)?,
        };
        let (one, empty) = (self.int(1), self.is(Condition::SLe, size, 0));
        let impossible = self.imm(BinaryOp::Mul, one, -1);
        let size = self.code.select(empty, impossible, size);
        let address = self.libc("calloc", &[size, one], Type::I64);
        if let Some(area) = area {
            self.set(Cell::Base(area), address);
            if initialized {
                self.when(address, |this| this.paint_area(area, address));
            }
        }
        returning.map_or(Ok(()), |pointer| self.target(pointer).and_then(|pointer| self.receive(address, &pointer)))
    }

    pub(super) fn free(&mut self, operand: &Expr) -> Checked<()> {
        let (ExprKind::Identifier(name) | ExprKind::AddressOf(name)) = &operand.kind else {
            return error(operand.span, "FREE takes a pointer or a BASED item");
        };
        let (place, null) = (self.place(name)?, self.int(0));
        if self.data.items[place.item].usage == Usage::Pointer && operand.identifier().is_some() {
            let address = self.word(operand)?;
            self.libc("free", &[address], Type::Void);
            return self.receive(null, &place);
        }
        let base = Cell::Base(self.based_area(name)?);
        let address = self.get(base);
        self.libc("free", &[address], Type::Void);
        self.set(base, null);
        Ok(())
    }
}
