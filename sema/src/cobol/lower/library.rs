//! Calls of the library routines that COBOL systems share, such as `CBL_DELETE_FILE`.

use mycc_ir::{Condition, Type, Value};
use mycc_parser::cobol::ast::{Argument, Expr};
use mycc_runtime::library::{ByteAction, FileAction};
use mycc_source::Span;

use super::Lowering;
use super::place::{Operand, Place};
use super::term::Demand;
use super::text::Text;
use crate::cobol::data::{Checked, error};

#[derive(Clone, Copy)]
pub(super) enum LibraryRoutine {
    Files(FileAction),
    Describe,
    Bytes(ByteAction),
    Sleep,
}

impl LibraryRoutine {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"CBL_DELETE_FILE" => Self::Files(FileAction::Delete),
            b"CBL_RENAME_FILE" => Self::Files(FileAction::Rename),
            b"CBL_COPY_FILE" => Self::Files(FileAction::Copy),
            b"CBL_CREATE_DIR" => Self::Files(FileAction::CreateDirectory),
            b"CBL_DELETE_DIR" => Self::Files(FileAction::DeleteDirectory),
            b"CBL_CHECK_FILE_EXIST" => Self::Describe,
            b"CBL_TOUPPER" | b"C$TOUPPER" => Self::Bytes(ByteAction::Upper),
            b"CBL_TOLOWER" | b"C$TOLOWER" => Self::Bytes(ByteAction::Lower),
            b"CBL_NOT" => Self::Bytes(ByteAction::Not),
            b"CBL_AND" => Self::Bytes(ByteAction::And),
            b"CBL_OR" => Self::Bytes(ByteAction::Or),
            b"CBL_XOR" => Self::Bytes(ByteAction::Xor),
            b"C$SLEEP" => Self::Sleep,
            _ => return None,
        })
    }

    fn argument_count(self) -> usize {
        match self {
            Self::Bytes(ByteAction::And | ByteAction::Or | ByteAction::Xor) => 3,
            Self::Files(FileAction::Rename | FileAction::Copy) | Self::Describe | Self::Bytes(_) => 2,
            Self::Files(_) | Self::Sleep => 1,
        }
    }
}

impl Lowering<'_, '_> {
    /// Gives the routine's status.
    pub(super) fn call_library(
        &mut self,
        routine: LibraryRoutine,
        arguments: &[Argument],
        span: Span,
    ) -> Checked<Value> {
        let (wanted, given) = (routine.argument_count(), arguments.len());
        if given != wanted {
            let plural = if wanted == 1 { "" } else { "s" };
            return error(span, format!("this routine takes {wanted} argument{plural}, but this CALL passes {given}"));
        }
        let (first, last) = (&arguments[0].operand, &arguments[given - 1].operand);
        let status = match routine {
            LibraryRoutine::Files(action) => {
                let (action, first, last) = (self.int(action as i64), self.text(first)?, self.text(last)?);
                self.runtime("library_files", &[action, first.address, first.length, last.address, last.length])
            }
            LibraryRoutine::Describe => {
                let (name, details) = (self.text(first)?, self.changed_item(last)?);
                self.runtime("library_describe", &[name.address, name.length, details.address, details.length])
            }
            LibraryRoutine::Bytes(action) => {
                let source = self.operand(first)?;
                let source = match &source {
                    Operand::Item(place) => {
                        let address = self.readable(place);
                        self.get_argument_storage(place, address)
                    }
                    _ => self.raw_text(&source)?,
                };
                let target = self.changed_item(&arguments[given - 2].operand)?;
                let (length, room) = (self.word(last)?, self.least(source.length, target.length));
                let beyond = self.code.compare(Condition::UGt, length, room);
                self.fail_if(beyond, last.span, "this length is more than the item holds", &[]);
                let action = self.int(action as i64);
                self.runtime("library_bytes", &[action, source.address, length, target.address, length])
            }
            LibraryRoutine::Sleep => {
                let seconds = self.term(first)?;
                let (milliseconds, _) = self.settle(seconds, Demand { scale: 3, ..Demand::integer() });
                let Some(milliseconds) = self.rescaled(milliseconds, 3) else {
                    return error(first.span, "this has too many digits to be a number of seconds");
                };
                let milliseconds = self.as_type(milliseconds, Type::I64);
                self.runtime("library_sleep", &[milliseconds])
            }
        };
        Ok(self.code.resize(status, Type::I32, true))
    }

    fn changed_item(&mut self, expr: &Expr) -> Checked<Text> {
        let place = self.target(expr)?;
        let address = self.expose(&place);
        Ok(self.get_argument_storage(&place, address))
    }

    /// A callee can reach all of a variable-length group, whatever its current length.
    fn get_argument_storage(&mut self, place: &Place, address: Value) -> Text {
        let size = self.data.items[place.item].size;
        Text::new(address, place.slice.map_or_else(|| self.size(size), |[_, length]| length), size)
    }
}
