//! Functions and objects that last for the whole program.

use std::sync::Arc;

use mycc_ir as ir;
use mycc_source::{IdVec, Name, Span, define_id};

use super::tree::{Body, Known};
use super::types::Type;

define_id!(pub GlobalId, "global");

pub type Globals = IdVec<GlobalId, Global>;

#[derive(Clone, Debug)]
pub struct Global {
    pub name: Name,
    /// The symbol's name, which an asm label or a block scope makes differ.
    pub link_name: Name,
    pub ty: Type,
    pub linkage: Linkage,
    pub definition: Definition,
    /// Its definition, or else its first declaration.
    pub span: Span,
    pub properties: Properties,
    pub thread_local: bool,
    /// Declared only by being called.
    pub implicit: bool,
    pub is_inline: bool,
    /// Some declaration makes the inline definition an external one too (C17 6.7.4p7).
    pub has_external_definition: bool,
    /// Named other than to call it.
    pub address_taken: bool,
    pub known: Option<Known>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    Internal,
    /// A static local or a compound literal, emitted only if something emitted refers to it.
    None,
}

#[derive(Clone, Debug)]
pub enum Definition {
    Absent,
    /// C17 6.9.2p2.
    Tentative,
    Data(Arc<StaticData>),
    /// An inline function, lowered only if it turns out to be needed.
    Deferred(Arc<Body>),
    Alias(Name),
    /// Already in a module.
    Emitted,
}

/// What attributes say about a function or object. They add up over its declarations.
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties {
    pub alignment: u32,
    pub weak: bool,
    pub used: bool,
    pub never_returns: bool,
    pub returns_twice: bool,
    pub gnu_inline: bool,
    pub common: Option<bool>,
    pub inlining: Option<ir::Inlining>,
    pub visibility: Option<ir::Visibility>,
    pub constructor: Option<u16>,
    pub destructor: Option<u16>,
    pub format: Option<Format>,
}

/// Which argument is a `printf` or `scanf` format, and which is the first that it describes. Both count from 0.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub scans: bool,
    pub string: usize,
    pub first_argument: usize,
}

/// The first bytes of an object, and the addresses among them.
#[derive(Clone, Debug, Default)]
pub struct StaticData {
    pub bytes: Vec<u8>,
    /// By offset, sorted: a target and an addend.
    pub addresses: Vec<(u64, Target, i64)>,
    /// More than the type's size if a flexible array member is initialised.
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Global(GlobalId),
    /// A string literal's bytes and alignment.
    String(Arc<[u8]>, u32),
}

impl Global {
    pub fn new(name: Name, ty: Type, linkage: Linkage, span: Span) -> Self {
        Self {
            name,
            link_name: name,
            ty,
            linkage,
            definition: Definition::Absent,
            span,
            properties: Properties::default(),
            thread_local: false,
            implicit: false,
            is_inline: false,
            has_external_definition: false,
            address_taken: false,
            known: None,
        }
    }

    pub fn is_defined(&self) -> bool {
        !matches!(self.definition, Definition::Absent | Definition::Tentative)
    }
}

impl Properties {
    pub fn add(&mut self, more: &Self) {
        self.alignment = self.alignment.max(more.alignment);
        self.weak |= more.weak;
        self.used |= more.used;
        self.never_returns |= more.never_returns;
        self.returns_twice |= more.returns_twice;
        self.gnu_inline |= more.gnu_inline;
        self.common = more.common.or(self.common);
        self.inlining = more.inlining.or(self.inlining);
        self.visibility = more.visibility.or(self.visibility);
        self.constructor = more.constructor.or(self.constructor);
        self.destructor = more.destructor.or(self.destructor);
        self.format = more.format.or(self.format);
    }
}
