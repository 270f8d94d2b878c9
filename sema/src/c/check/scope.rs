//! Nested scopes (C17 6.2.1), as one stack of declarations and a table of each name's innermost.

use mycc_lexer::c::NameTable;
use mycc_source::{Name, Span};

use super::Checker;
use crate::c::globals::GlobalId;
use crate::c::tree::LocalId;
use crate::c::types::Type;

/// What an ordinary identifier stands for.
#[derive(Clone, Copy, Debug)]
pub enum Binding {
    Local(LocalId),
    Global(GlobalId),
    Typedef(Type),
    /// The value's low bits, which the type extends.
    Enumerator(u64, Type),
}

#[derive(Clone, Copy, Debug)]
pub struct Declared<T> {
    pub name: Name,
    pub meaning: T,
    pub span: Span,
    hidden: Option<u32>,
}

#[derive(Clone)]
pub struct Scopes<T> {
    innermost: NameTable<u32>,
    declarations: Vec<Declared<T>>,
    /// Where each open block's declarations start.
    starts: Vec<usize>,
}

impl<T> Default for Scopes<T> {
    fn default() -> Self {
        Self { innermost: NameTable::default(), declarations: Vec::new(), starts: Vec::new() }
    }
}

impl<T: Copy> Scopes<T> {
    pub fn open(&mut self) {
        self.starts.push(self.declarations.len());
    }

    pub fn close(&mut self) {
        let start = self.starts.pop().unwrap_or(self.declarations.len());
        for declared in self.declarations.drain(start..).rev() {
            self.innermost.set(declared.name, declared.hidden);
        }
    }

    pub fn at_file_scope(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn declare(&mut self, name: Name, meaning: T, span: Span) {
        let hidden = self.innermost.set(name, Some(self.declarations.len() as u32));
        self.declarations.push(Declared { name, meaning, span, hidden });
    }

    /// Lets a name of the file's scope be declared afresh.
    pub fn forget(&mut self, name: Name) {
        self.innermost.set(name, None);
    }

    /// Changes what the innermost declaration of a name means.
    pub fn amend(&mut self, name: Name, meaning: T) {
        if let Some(index) = self.innermost.get(name) {
            self.declarations[index as usize].meaning = meaning;
        }
    }

    #[inline]
    pub fn find(&self, name: Name) -> Option<Declared<T>> {
        Some(self.declarations[self.innermost.get(name)? as usize])
    }

    pub fn find_here(&self, name: Name) -> Option<Declared<T>> {
        self.declarations[self.start()..].get((self.innermost.get(name)? as usize).checked_sub(self.start())?).copied()
    }

    fn start(&self) -> usize {
        self.starts.last().copied().unwrap_or(0)
    }

    /// The declarations of the innermost scope.
    pub fn here(&self) -> &[Declared<T>] {
        &self.declarations[self.start()..]
    }

    /// Every declaration in scope, hidden ones too, outermost first.
    pub fn all(&self) -> &[Declared<T>] {
        &self.declarations
    }
}

impl Checker {
    pub(super) fn open_scope(&mut self) {
        self.names.open();
        self.tags.open();
    }

    pub(super) fn close_scope(&mut self) {
        self.names.close();
        self.tags.close();
    }
}
