//! The way back from a faulty C input: an earlier copy of the session, and the inputs that have been accepted since.
//!
//! Copying the session for every input would make each slower than the last.

use std::ops::Range;

use mycc_sema::c::repl::{Input, Session};
use mycc_source::{Diagnostics, FileId, SourceMap};

const LONGEST: usize = 100;

pub struct Journal {
    copy: Session,
    since: Vec<(FileId, Vec<Range<usize>>)>,
}

impl Journal {
    pub fn new(session: &Session) -> Self {
        Self { copy: session.clone(), since: Vec::new() }
    }

    /// Notes an input that `session` has taken for good.
    pub fn accept(&mut self, session: &Session, sources: &SourceMap, (file, ranges, is_file): Piece) {
        // A directive may read a file, which may not be the same a second time.
        if is_file || sources.file(file).text.contains(&b'#') || self.since.len() == LONGEST {
            *self = Self::new(session);
        } else {
            self.since.push((file, ranges.to_vec()));
        }
    }

    /// The session as it was after the last input that was accepted.
    pub fn recover(&mut self, sources: &mut SourceMap) -> Session {
        for (file, ranges) in self.since.drain(..) {
            let diagnostics = &mut Diagnostics::default();
            self.copy.compile(Input { sources, file, ranges: &ranges, is_file: false, diagnostics });
        }
        self.copy.clone()
    }
}

/// A file, the parts of it that are C, and whether they hold only external declarations.
pub type Piece<'a> = (FileId, &'a [Range<usize>], bool);
