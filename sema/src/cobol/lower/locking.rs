//! File sharing, record locking and transactions (ISO 2002 9.1.13 to 9.1.15).

use mycc_ir::{Condition, Type};
use mycc_parser::cobol::ast::{self, Locking, Operator, SelectClause, Word};
use mycc_runtime::file::{LockMode, LockPhrase, Recovery, Retry, Sharing};
use mycc_source::Span;

use super::Lowering;
use super::term::{Demand, Term};
use crate::cobol::data::{Checked, FileId, error};

impl Lowering<'_, '_> {
    /// Tells the runtime how the next OPEN shares the file. `phrase` is that of the OPEN statement.
    pub(super) fn emit_open_options(&mut self, id: FileId, phrase: Option<ast::Sharing>) -> Checked<()> {
        let file = &self.data.files[id];
        let (mut by_clause, mut by_lock_mode, mut recovery) = (None, None, Recovery::Updates);
        let (mut is_automatic, mut is_multiple) = (false, false);
        for clause in file.clauses {
            match *clause {
                SelectClause::Sharing(sharing) => by_clause = Some(sharing),
                SelectClause::LockMode(ast::LockMode::Exclusive) => by_lock_mode = Some(ast::Sharing::NoOther),
                SelectClause::LockMode(mode) => {
                    (by_lock_mode, is_automatic) = (Some(ast::Sharing::AllOther), mode == ast::LockMode::Automatic);
                }
                SelectClause::LockOn { is_multiple: true } => is_multiple = true,
                SelectClause::WithRollback => (is_multiple, recovery) = (true, Recovery::All),
                _ => {}
            }
        }
        let sharing = match phrase.or(by_clause).or(by_lock_mode) {
            None => Sharing::Unspecified,
            Some(ast::Sharing::AllOther) => Sharing::AllOther,
            Some(ast::Sharing::ReadOnly) => Sharing::ReadOnly,
            Some(ast::Sharing::NoOther) => Sharing::NoOther,
        };
        let applied = &self.programs[file.program].apply_commit;
        if let Some(name) = applied.iter().find(|name| name.name == file.name.name) {
            if matches!(sharing, Sharing::AllOther | Sharing::ReadOnly) {
                return error(name.span, format!("APPLY COMMIT on `{}`, which is shared, is not supported", name.name));
            }
            recovery = Recovery::Transactional;
        } else if !applied.is_empty() && recovery == Recovery::Updates {
            recovery = Recovery::None;
        }
        let lock_mode = match (is_automatic, is_multiple) {
            (false, false) => LockMode::Manual,
            (true, false) => LockMode::Automatic,
            (false, true) => LockMode::ManualMultiple,
            (true, true) => LockMode::AutomaticMultiple,
        };
        if (sharing, lock_mode, recovery) != Default::default() {
            let options = [sharing as i64, lock_mode as i64, recovery as i64].map(|code| self.int(code));
            self.file_call("file_options", id, &options);
        }
        Ok(())
    }

    /// Tells the runtime what the next statement on `file` does about locks.
    pub(super) fn emit_locking(&mut self, file: FileId, phrases: &[Locking]) -> Checked<()> {
        let (mut lock, mut retry, mut amount) = (LockPhrase::None, Retry::None, None);
        for phrase in phrases {
            match phrase {
                Locking::Lock | Locking::Wait if lock == LockPhrase::IgnoringLock => {
                    return error(self.code.span, "a statement cannot both take a lock and have IGNORING LOCK");
                }
                Locking::Lock => lock = LockPhrase::Lock,
                Locking::Wait => (lock, retry) = (LockPhrase::Lock, Retry::Forever),
                Locking::NoLock if lock == LockPhrase::IgnoringLock => {}
                Locking::NoLock => lock = LockPhrase::NoLock,
                Locking::IgnoringLock => lock = LockPhrase::IgnoringLock,
                Locking::AdvancingOnLock => retry = Retry::Advance,
                Locking::RetryForever => retry = Retry::Forever,
                Locking::RetryTimes(count) => (retry, amount) = (Retry::Times, Some(self.term(count)?)),
                Locking::RetrySeconds(seconds) => {
                    let (seconds, factor) = (self.term(seconds)?, Term::Exact(self.exactly(1000, 0)));
                    (retry, amount) = (Retry::Milliseconds, Some(self.apply(seconds, Operator::Multiply, factor)));
                }
            }
        }
        if !phrases.is_empty() {
            let amount = amount.map(|amount| self.settle(amount, Demand::integer()).0);
            let amount = amount.map(|amount| self.as_type(amount, Type::I64)).unwrap_or_else(|| self.int(0));
            let arguments = [self.int(lock as i64), self.int(retry as i64), amount];
            self.file_call("file_phrases", file, &arguments);
        }
        Ok(())
    }

    pub(super) fn unlock(&mut self, name: Word) -> Checked<()> {
        let file = self.data_file(name)?;
        let result = self.file_call("file_unlock", file, &[]);
        self.conclude_plainly(file, "cannot unlock", result)
    }

    /// `entry` commits or rolls back every open file.
    pub(super) fn end_transaction(&mut self, entry: &str, message: &str) {
        let has_succeeded = self.runtime(entry, &[]);
        let has_failed = self.is(Condition::Eq, has_succeeded, 0);
        self.fail_if(has_failed, Span::NONE, message, &[]);
    }

    pub(super) fn check_apply_commit(&mut self) {
        for &name in &self.programs[self.program].apply_commit {
            let message = format!("`{}` is not a file, and APPLY COMMIT on a data item is not supported", name.name);
            let result = self.data_file(name).or_else(|_| error(name.span, message));
            self.report(result);
        }
    }
}
