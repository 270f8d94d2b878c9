//! ACCEPT and DISPLAY. They go through the program's own C streams, and so stay in order with `printf`.

use mycc_ir::{BinaryOp, Condition, Type};
use mycc_parser::cobol::ast::{Expr, Handlers, Word};
use mycc_runtime::number::Encoding;
use mycc_runtime::process::Register;

use super::Lowering;
use super::place::Operand;
use super::routines::Routine;
use super::text::{NUMBER_TEXT, Text};
use crate::cobol::data::{Checked, Named, error};

/// The length of what [`Register::Now`] gives: CURRENT-DATE, then YYYYDDD, then the day of the week.
const NOW: usize = 29;
/// Short operands are gathered and written at once.
const GATHERED: usize = 2048;

impl Lowering<'_, '_> {
    pub(super) fn device(&self, word: Word) -> &'static str {
        if let Some(Named::Device(device)) = self.data.find(self.program, word.name) {
            device.as_str()
        } else {
            word.name.as_str()
        }
    }

    pub(super) fn print(&mut self, text: &Text, is_error: bool) {
        let descriptor = self.int(if is_error { 2 } else { 1 });
        self.runtime("display", &[text.address, text.length, descriptor]);
    }

    pub(super) fn display(&mut self, operands: &[Expr], upon: Option<Word>, newline: bool) -> Checked<()> {
        let mut parts = Vec::new();
        for expr in operands {
            let operand = self.operand(expr)?;
            parts.push(self.displayed(&operand)?);
        }
        let (stream, register) = match upon.map(|word| (self.device(word), word.span)) {
            None
            | Some(("CONSOLE" | "SYSOUT" | "STDOUT" | "SYSLST" | "SYSLIST" | "PRINTER" | "SYSPUNCH" | "SYSPCH", _)) => {
                ("stdout", None)
            }
            Some(("SYSERR" | "STDERR", _)) => ("stderr", None),
            Some(("COMMAND-LINE", _)) => ("", Some(Register::CommandLine)),
            Some(("ARGUMENT-NUMBER", _)) => ("", Some(Register::ArgumentNumber)),
            Some(("ENVIRONMENT-NAME", _)) => ("", Some(Register::VariableName)),
            Some(("ENVIRONMENT-VALUE", _)) => ("", Some(Register::VariableValue)),
            Some((other, span)) => return error(span, format!("DISPLAY UPON {other} is not supported")),
        };
        if let Some(register) = register {
            let text = self.concatenate(&parts);
            self.assign_register(register, &text);
            return Ok(());
        }
        self.notes.prompts |= !newline;
        parts.extend(newline.then(|| self.literal_text(b"\n")));
        if stream == "stderr" {
            self.flush_output();
        }
        let short = parts.iter().map(|part| part.max).sum::<usize>() <= GATHERED;
        for group in parts.chunks(if short { parts.len() } else { 1 }) {
            let text = self.concatenate(group);
            self.print(&text, stream == "stderr");
        }
        Ok(())
    }

    fn assign_register(&mut self, register: Register, text: &Text) {
        let register = self.int(register as i64);
        self.runtime("assign", &[register, text.address, text.length]);
    }

    pub(super) fn set_environment(&mut self, name: &Expr, value: &Expr) -> Checked<()> {
        for (register, expr) in [(Register::VariableName, name), (Register::VariableValue, value)] {
            let text = self.text(expr)?;
            self.assign_register(register, &text);
        }
        Ok(())
    }

    /// Its length is -1 if there is none.
    fn read_register(&mut self, register: Register, name: &Text, room: usize) -> Text {
        let (register, out) = (self.int(register as i64), self.scratch(room));
        Text { length: self.runtime("accept", &[register, name.address, name.length, out.address, out.length]), ..out }
    }

    /// Part of the date and time.
    pub(super) fn now(&mut self, offset: usize, length: usize) -> Text {
        let nameless = self.literal_text(&[]);
        let now = self.read_register(Register::Now, &nameless, NOW);
        Text::new(self.imm(BinaryOp::Add, now.address, offset as i64), self.size(length), length)
    }

    pub(super) fn accept(
        &mut self,
        target: &Expr,
        from: Option<Word>,
        detail: Option<&Expr>,
        handlers: &Handlers,
    ) -> Checked<()> {
        let place = self.target(target)?;
        let (room, nameless) = (self.data.items[place.item].size.max(NUMBER_TEXT), self.literal_text(&[]));
        let word = detail.map(|detail| detail.identifier().map_or("?", |name| name.name.name.as_str()));
        let source = from.map_or("CONSOLE", |from| self.device(from));
        let text = match (source, word) {
            ("DATE", None) => self.now(2, 6),
            ("DATE", Some("YYYYMMDD")) => self.now(0, 8),
            ("DAY", None) => self.now(23, 5),
            ("DAY", Some("YYYYDDD")) => self.now(21, 7),
            ("DAY-OF-WEEK", None) => self.now(28, 1),
            ("TIME", None) => self.now(8, 8),
            ("COMMAND-LINE", None) => self.read_register(Register::CommandLine, &nameless, room),
            ("ARGUMENT-NUMBER", None) => self.read_register(Register::ArgumentNumber, &nameless, room),
            ("ARGUMENT-VALUE", None) => self.read_register(Register::ArgumentValue, &nameless, room),
            ("ENVIRONMENT-VALUE", None) => self.read_register(Register::VariableValue, &nameless, room),
            ("ENVIRONMENT", _) if let Some(name) = detail => {
                let name = self.text(name)?;
                self.read_register(Register::Variable, &name, room)
            }
            ("USER", Some("NAME")) => {
                let name = self.literal_text(b"USER");
                self.read_register(Register::Variable, &name, room)
            }
            ("CONSOLE" | "SYSIN" | "SYSIPT" | "STDIN", None) => {
                if self.plan.is_some_and(|plan| plan.survey.prompts) {
                    self.flush_output();
                }
                // The standard takes the leftmost characters of a long line, where a MOVE would keep the rightmost.
                let digits = self
                    .format(&place)
                    .filter(|format| format.encoding == Encoding::Zoned && !format.signed && format.scale == 0);
                let line = self.scratch(digits.map_or(room, |format| format.size.into()));
                Text { length: self.call_routine(Routine::ReadLine, &[line.address, line.length]), ..line }
            }
            _ => {
                return error(
                    from.map_or(target.span, |from| from.span),
                    format!("this form of ACCEPT FROM {source} is not supported"),
                );
            }
        };
        let (missing, zero) = (self.is(Condition::SLt, text.length, 0), self.int(0));
        if self.fixed_length(&text).is_some() {
            self.move_to(&Operand::Text(text), &place)?;
        } else {
            // An argument that is not there leaves the item alone; anything else that is missing reads as nothing.
            let length = self.code.select(missing, zero, text.length);
            let stores = if source == "ARGUMENT-VALUE" { self.is(Condition::Eq, missing, 0) } else { self.truth(true) };
            self.when(stores, |this| this.move_to(&Operand::Text(Text { length, ..text }), &place))?;
        }
        self.handle(missing, handlers);
        Ok(())
    }

    pub(super) fn read_line(&mut self) {
        let (buffer, room, zero) = (self.code.param(0), self.code.param(1), self.int(0));
        let [head, end] = [(); 2].map(|()| self.code.new_block());
        let [count, last] = [Type::I64, Type::I32].map(|ty| self.code.block_param(head, ty));
        let nothing = self.truth(false);
        self.code.jump_with(head, &[zero, nothing]);
        self.code.switch_to(head);
        let character = self.libc("getchar", &[], Type::I32);
        let (at_end, newline) =
            (self.is(Condition::SLt, character, 0), self.is(Condition::Eq, character, b'\n'.into()));
        let ended = self.code.or(at_end, newline);
        self.leave_if(ended, end);
        let fits = self.code.compare(Condition::SLt, count, room);
        self.when(fits, |this| {
            let (address, byte) = (this.plus(buffer, count), this.code.resize(character, Type::I8, false));
            this.code.store(address, 0, byte);
        });
        let next = self.next_number(count);
        self.code.jump_with(head, &[next, character]);
        self.code.switch_to(end);
        let (carriage_return, empty) = (self.is(Condition::Eq, last, b'\r'.into()), self.is(Condition::Eq, count, 0));
        let absent = self.code.and(at_end, empty);
        let dropped = self.code.or(carriage_return, absent);
        let dropped = self.code.resize(dropped, Type::I64, false);
        let length = self.minus(count, dropped);
        let length = self.least(length, room);
        self.code.ret(Some(length));
    }
}
