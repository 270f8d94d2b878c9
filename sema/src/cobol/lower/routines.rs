//! The functions of a module. Each is written once something refers to it.

use mycc_ir::{
    BinaryOp, Builder, Condition, Definition, Inlining, Linkage, Signature, SymbolId, SymbolKind, Trap, Type, Value,
};
use mycc_source::Span;
use smallvec::SmallVec;

use super::code::{SITE_LENGTH_SHIFT, SITE_LINE_SHIFT};
use super::flow::Range;
use super::{Frame, Lowering};
use crate::cobol::data::{Checked, ReportId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Routine {
    /// C's `main`, for a program that has no other.
    Main,
    /// The constructor that lets CALL find the programs by name.
    Register,
    /// These are for one program each; see `program`.
    Entry(usize),
    Cancel(usize),
    /// With whether the storage is still as the object file has it.
    Reset(usize, bool),
    ResetLocal(usize),
    Tangle(usize),
    Range(Range),
    Report(ReportId, super::report::Task),
    /// Each of these takes a site. This one also takes two numbers to show.
    Fail,
    /// Also takes the address and length of some text to show.
    FailWithText,
    /// Also takes a file's handle.
    FailWithFile,
    /// Also takes a decimal item's address and format. Stops the run, or says whether its value is to be used.
    CheckDigits,
    /// Takes the exit status.
    Stop,
    /// Reads a line of standard input into a buffer, and gives its length, or -1 at the end.
    ReadLine,
    /// Takes a name and gives the address of the program, or 0.
    FindProgram,
}

impl Lowering<'_, '_> {
    fn signature(&self, routine: Routine) -> Signature {
        let (words, result) = match routine {
            Routine::Entry(program) => return self.entry_signature(program),
            Routine::Main | Routine::Range(_) => (0, Type::I32),
            Routine::Register | Routine::Cancel(_) | Routine::Reset(..) | Routine::ResetLocal(_) => (0, Type::Void),
            Routine::Report(..) | Routine::Stop => (1, Type::Void),
            Routine::Tangle(_) => (2, Type::I32),
            Routine::Fail | Routine::FailWithText => (3, Type::Void),
            Routine::FailWithFile => (2, Type::Void),
            Routine::CheckDigits => (3, Type::I64),
            Routine::ReadLine | Routine::FindProgram => (2, Type::I64),
        };
        Signature::new(&[Type::I64; 4][..words + usize::from(self.takes_activation_record(routine))], result)
    }

    /// Whether the routine has a further, last parameter: the address of its program's activation record.
    fn takes_activation_record(&self, routine: Routine) -> bool {
        matches!(routine, Routine::Range(_) | Routine::Tangle(_) | Routine::Report(..))
            && self.has_activation_record(self.owner(routine))
    }

    pub(super) fn owner(&self, routine: Routine) -> usize {
        match routine {
            Routine::Entry(program)
            | Routine::Cancel(program)
            | Routine::Reset(program, _)
            | Routine::ResetLocal(program)
            | Routine::Tangle(program) => program,
            Routine::Range(range) => range.program,
            Routine::Report(report, _) => self.data.files[self.data.reports[report].file].program,
            _ => 0,
        }
    }

    pub(super) fn routine(&mut self, routine: Routine) -> SymbolId {
        if let Some(&symbol) = self.routines.get(&routine) {
            return symbol;
        }
        let owner = self.owner(routine);
        let program = &self.programs[owner];
        let symbol = match routine {
            Routine::Main => self.import("main", SymbolKind::Function, Linkage::Weak),
            Routine::Entry(_) if program.parent.is_none() => {
                self.import(&super::call::symbol_name(&program.name), SymbolKind::Function, Linkage::Global)
            }
            _ => {
                let label = |index: usize| {
                    let paragraph = program.paragraphs.get(index)?;
                    paragraph.name.or(paragraph.section.map(|section| program.sections[section].name))
                };
                let word = if let Routine::Range(range) = routine { label(range.first) } else { None };
                let kind = format!("{routine:?}").split('(').next().unwrap_or_default().to_lowercase();
                let (name, span) = word.map_or((kind.as_str(), program.span), |word| (word.name.as_str(), word.span));
                self.in_scope_of(owner, |this| this.define(name, SymbolKind::Function, Definition::External, span))
            }
        };
        self.module.symbols[symbol].never_returns =
            matches!(routine, Routine::Fail | Routine::FailWithText | Routine::FailWithFile | Routine::Stop);
        self.routines.insert(routine, symbol);
        self.unwritten.push(routine);
        symbol
    }

    pub(super) fn routine_address(&mut self, routine: Routine) -> Value {
        let symbol = self.routine(routine);
        self.code.address(symbol)
    }

    pub(super) fn call_routine(&mut self, routine: Routine, args: &[Value]) -> Value {
        let callee = self.routine_address(routine);
        let record = self.frame.activation.filter(|_| self.takes_activation_record(routine));
        let args: SmallVec<Value, 4> = args.iter().copied().chain(record).collect();
        let result = self.code.call(callee, self.signature(routine).into(), &args);
        if self.module.symbols[self.routines[&routine]].never_returns {
            self.code.trap(Trap::Unreachable);
        }
        result
    }

    pub(super) fn write_routines(&mut self) {
        // A program's storage is known only when all the code that could mention it has been written.
        let waits = |routine: &Routine| matches!(routine, Routine::Reset(..) | Routine::ResetLocal(_));
        let mut last = Vec::new();
        while let Some(routine) = self.unwritten.pop() {
            if waits(&routine) { last.push(routine) } else { self.write_routine(routine) }
        }
        last.into_iter().for_each(|routine| self.write_routine(routine));
    }

    fn write_routine(&mut self, routine: Routine) {
        let (symbol, owner) = (self.routines[&routine], self.owner(routine));
        (self.program, self.code, self.frame) = (owner, Builder::new(self.signature(routine)), Frame::default());
        self.code.span = self.programs[owner].span;
        if self.takes_activation_record(routine) {
            self.frame.activation = Some(self.code.param(self.signature(routine).params.len() - 1));
        }
        if self.module.symbols[symbol].is_defined() {
            return self.diagnostics.error(
                self.code.span,
                format!("the name `{}` is already that of a program or an EXTERNAL item", self.programs[owner].name),
            );
        }
        let result = self.routine_body(routine);
        self.report(result);
        if self.signature(routine).results.is_empty() {
            self.code.ret(None);
        }
        let function = std::mem::replace(&mut self.code, Builder::new(Signature::default())).finish();
        let symbol = &mut self.module.symbols[symbol];
        symbol.definition = Definition::Function(Box::new(function));
        if matches!(routine, Routine::Entry(_) | Routine::Main) {
            symbol.span = self.programs[owner].span;
        }
    }

    fn routine_body(&mut self, routine: Routine) -> Checked<()> {
        use Routine::*;
        let parameter = |this: &Self, index| this.code.param(index);
        if matches!(
            routine,
            Fail | FailWithText | FailWithFile | CheckDigits | Stop | ReadLine | FindProgram | Cancel(_) | Reset(..)
        ) {
            (self.code.function.inlining, self.code.span) = (Inlining::Never, Span::NONE);
        }
        match routine {
            Main => self.main(),
            Register => self.register_programs(),
            Entry(_) => {
                self.frame.repeats = true;
                self.entry()?;
            }
            Cancel(_) => self.cancel_program(),
            Reset(_, fresh) => self.reset(fresh),
            ResetLocal(_) => self.reset_local(),
            Tangle(_) => self.write_paragraphs(None),
            Range(range) => self.write_paragraphs(Some(range)),
            Report(report, task) => {
                self.frame.repeats = true;
                self.report_task(report, task)?;
            }
            Fail => self.stop_with("report", &[parameter(self, 1), parameter(self, 2)]),
            FailWithText => self.stop_with("report_bytes", &[parameter(self, 1), parameter(self, 2)]),
            FailWithFile => self.stop_with("file_report", &[parameter(self, 1)]),
            CheckDigits => {
                let (address, format) = (parameter(self, 1), parameter(self, 2));
                let size = self.imm(BinaryOp::LShr, format, 8);
                let size = self.imm(BinaryOp::And, size, 0xff);
                let usable = self.runtime("number_is_usable", &[address, size, format]);
                let bad = self.is(Condition::SLt, usable, 0);
                self.when(bad, |this| this.call_routine(FailWithText, &[parameter(this, 0), address, size]));
                self.code.ret(Some(usable));
            }
            Stop => self.stop(),
            ReadLine => self.read_line(),
            FindProgram => self.find_program(),
        }
        Ok(())
    }

    /// What was displayed before a failure comes out before its message.
    fn stop_with(&mut self, entry: &str, values: &[Value]) {
        let (site, pool) = (self.code.param(0), self.code.address(self.pool.symbol));
        let offset = self.imm(BinaryOp::And, site, (1 << SITE_LENGTH_SHIFT) - 1);
        let length = self.imm(BinaryOp::LShr, site, SITE_LENGTH_SHIFT);
        let length = self.imm(BinaryOp::And, length, (1 << (SITE_LINE_SHIFT - SITE_LENGTH_SHIFT)) - 1);
        let place = [self.plus(pool, offset), length, self.imm(BinaryOp::LShr, site, SITE_LINE_SHIFT)];
        self.flush_output();
        self.runtime(entry, &[&place, values].concat());
        let status = self.int(1);
        self.stop_run(status);
    }

    pub(super) fn stop_run(&mut self, status: Value) {
        self.call_routine(Routine::Stop, &[status]);
    }

    /// A run whose output did not all reach its place must not look like a success.
    fn stop(&mut self) {
        let (status, one) = (self.code.resize(self.code.param(0), Type::I32, true), self.truth(true));
        let closed = self.runtime("finish", &[]);
        self.flush_output();
        let stdout = self.stream("stdout");
        let lost = self.libc("ferror", &[stdout], Type::I32);
        self.when(lost, |this| {
            let message = this.literal_text(b"error: cannot write to standard output\n");
            this.print(&message, true);
        });
        let unclosed = self.is(Condition::Eq, closed, 0);
        let failed = self.code.or(lost, unclosed);
        let failure = self.code.select(status, status, one);
        let status = self.code.select(failed, failure, status);
        self.libc("exit", &[status], Type::Void);
        self.code.trap(Trap::Unreachable);
    }
}
