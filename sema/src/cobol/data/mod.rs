//! What the environment and data divisions of a source file declare: items and their layout, files, reports and
//! special names. Knows nothing of the procedure division or of the IR.

mod entries;
mod environment;
mod files;
mod image;
mod layout;
mod literal;
mod names;
mod picture;
pub(super) mod reports;

use mycc_lexer::cobol::ProgramOptions;
use mycc_parser::cobol::ast::{self, Expr, Identifier, SortKeys, Usage};
use mycc_runtime::file::Description;
use mycc_runtime::number::{EditPicture, Encoding, Format};
use mycc_source::{Diagnostic, Diagnostics, IdVec, Name, Span, define_id};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) use image::Image;
pub(super) use literal::Literal;

define_id!(pub ItemId, "item");
define_id!(pub AreaId, "area");
define_id!(pub FileId, "file");
define_id!(pub ReportId, "report");

/// The largest data item, as in GnuCOBOL, less one so that a length fits 28 bits.
pub(super) const MAX_SIZE: usize = (256 << 20) - 1;

pub(super) type Checked<T> = Result<T, Box<Diagnostic>>;

pub(super) fn error<T>(span: Span, message: impl Into<String>) -> Checked<T> {
    Err(Diagnostic::error(span, message).into())
}

#[derive(Default)]
pub(super) struct Declarations<'a> {
    pub items: IdVec<ItemId, Item<'a>>,
    pub areas: IdVec<AreaId, Area>,
    pub files: IdVec<FileId, File<'a>>,
    pub reports: IdVec<ReportId, reports::Report<'a>>,
    /// One for each program, in the order of the syntax tree.
    pub scopes: Vec<Scope>,
    pub options: ProgramOptions,
}

pub(super) struct Scope {
    pub parent: Option<usize>,
    pub names: FxHashMap<Name, SmallVec<Named, 1>>,
    pub environment: Environment,
    pub return_code: ItemId,
    pub sort_return: ItemId,
    /// It is RECURSIVE, and has no WORKING-STORAGE, file or contained program. Nothing of it is then static, not even
    /// its registers and index names, so several threads can run it at once.
    pub is_reentrant: bool,
}

/// What a contained program inherits from the configuration section of its container.
#[derive(Clone)]
pub(super) struct Environment {
    pub point: u8,
    pub currency: u8,
    /// The weight of each character, or nothing for the native order.
    pub collation: Vec<u8>,
    pub bare_functions: bool,
}

#[derive(Clone)]
pub(super) enum Named {
    Item(ItemId),
    File(FileId),
    Report(ReportId),
    Constant(Literal),
    /// A mnemonic name, with the name of its device.
    Device(Name),
    /// A switch's mnemonic name, or the condition that it is on or off.
    Switch(i64, Option<bool>),
    /// Each of these has a byte for every character: 1 for a member, or a weight.
    Class(Vec<u8>),
    Alphabet(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Class {
    Group,
    Alphabetic,
    Alphanumeric,
    /// The inserted characters, with zeros where the data goes.
    AlphanumericEdited(Vec<u8>),
    Numeric(Format),
    /// With the format of the values that it can show.
    NumericEdited(EditPicture, Format),
    /// Level 88.
    Condition,
}

pub(super) struct Item<'a> {
    pub name: Option<Name>,
    pub span: Span,
    pub level: u8,
    pub parent: Option<ItemId>,
    /// Without condition names and RENAMES.
    pub children: Vec<ItemId>,
    pub area: AreaId,
    /// Of the first occurrence, from the start of the area.
    pub offset: usize,
    /// Of one occurrence, with any table inside at its largest.
    pub size: usize,
    pub class: Class,
    pub usage: Usage,
    pub occurs: Option<Occurs<'a>>,
    pub redefines: Option<ItemId>,
    /// The table at its end whose length varies.
    pub variable: Option<ItemId>,
    pub values: &'a [Expr],
    pub clauses: &'a [(ast::Clause, Span)],
    pub justified: bool,
    pub synchronized: bool,
    pub global: bool,
    /// The file or report whose name can qualify it.
    pub owner: Option<Name>,
    pub file: Option<FileId>,
}

pub(super) struct Occurs<'a> {
    pub min: usize,
    pub max: usize,
    pub depending: Option<&'a Identifier>,
    pub keys: Vec<&'a SortKeys>,
    pub indexes: Vec<ItemId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Working,
    /// Starts afresh with each call.
    Local,
    /// A file's record area, which starts as binary zeros.
    File,
    /// Reached through a pointer: a parameter, or a BASED item.
    Based,
    External(Name),
}

/// The storage of a record, shared by all that redefine it.
pub(super) struct Area {
    pub storage: Storage,
    pub program: usize,
    pub size: usize,
    pub records: Vec<ItemId>,
}

pub(super) struct File<'a> {
    pub name: ast::Word,
    pub program: usize,
    pub clauses: &'a [ast::SelectClause],
    pub description: Description,
    pub described: bool,
    pub sort: bool,
    pub external: bool,
    pub global: bool,
    pub access: ast::Access,
    pub assign: Option<&'a Expr>,
    pub records: Vec<ItemId>,
    /// An alphanumeric item over the whole record area.
    pub buffer: ItemId,
    pub keys: Vec<ItemId>,
    pub status: Option<&'a Identifier>,
    pub relative_key: Option<&'a Identifier>,
    pub depending: Option<&'a Identifier>,
    /// The lines of the page body, the footing line, and the top and bottom margins.
    pub linage: [Option<&'a Expr>; 4],
    pub linage_counter: Option<ItemId>,
}

impl Item<'_> {
    pub fn format(&self) -> Option<Format> {
        if let Class::Numeric(format) = self.class { Some(format) } else { None }
    }

    pub fn count(&self) -> usize {
        self.occurs.as_ref().map_or(1, |occurs| occurs.max)
    }

    pub fn label(&self) -> &'static str {
        self.name.map_or("FILLER", Name::as_str)
    }
}

/// The format of index names and special registers.
pub(super) fn binary_long() -> Format {
    Format { full_range: true, ..Format::new(Encoding::LittleEndian, 9, 0, true) }
}

pub(super) fn has_contained_programs(programs: &[ast::Program], program: usize) -> bool {
    programs.get(program + 1).is_some_and(|next| next.parent == Some(program))
}

impl<'a> Declarations<'a> {
    pub fn new(programs: &'a [ast::Program], options: ProgramOptions, diagnostics: &mut Diagnostics) -> Self {
        let mut declarations = Self { options, ..Self::default() };
        for (index, program) in programs.iter().enumerate() {
            let mut declarer = Declarer { all: &mut declarations, program: index, diagnostics };
            declarer.environment(program);
            declarer.select_files(program);
            declarer.entries(program);
            declarer.finish_files(program);
            if program.recursive {
                declarer.localize_implicit_items(has_contained_programs(programs, index));
            }
        }
        declarations
    }

    /// The item, then the groups that contain it.
    pub fn lineage(&self, item: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(item), |&item| self.items[item].parent)
    }

    /// The tables that a reference to the item must subscript, outermost first.
    pub fn dimensions(&self, item: ItemId) -> SmallVec<ItemId, 4> {
        let mut tables: SmallVec<_, _> = self.lineage(item).filter(|&item| self.items[item].occurs.is_some()).collect();
        tables.reverse();
        tables
    }

    pub fn program_of(&self, item: ItemId) -> usize {
        self.areas[self.items[item].area].program
    }
}

/// Adds one program's declarations.
struct Declarer<'a, 'b> {
    all: &'b mut Declarations<'a>,
    program: usize,
    diagnostics: &'b mut Diagnostics,
}

impl<'a> Declarer<'a, '_> {
    fn report<T>(&mut self, result: Checked<T>) -> Option<T> {
        result.map_err(|error| self.diagnostics.push(*error)).ok()
    }

    fn name(&mut self, name: Name, named: Named) {
        self.all.scopes[self.program].names.entry(name).or_default().push(named);
    }

    fn new_area(&mut self, storage: Storage) -> AreaId {
        self.all.areas.push(Area { storage, program: self.program, size: 0, records: Vec::new() })
    }

    fn new_item(&mut self, name: Option<Name>, span: Span, level: u8, area: AreaId) -> ItemId {
        let item = self.all.items.push(Item {
            name,
            span,
            level,
            parent: None,
            children: Vec::new(),
            area,
            offset: 0,
            size: 0,
            class: Class::Group,
            usage: Usage::Display,
            occurs: None,
            redefines: None,
            variable: None,
            values: &[],
            clauses: &[],
            justified: false,
            synchronized: false,
            global: false,
            owner: None,
            file: None,
        });
        if let Some(name) = name {
            self.name(name, Named::Item(item));
        }
        item
    }

    /// An elementary item that no entry describes.
    fn implicit_item(&mut self, name: Option<Name>, span: Span, class: Class, size: usize) -> ItemId {
        let area = self.new_area(Storage::Working);
        let item = self.new_item(name, span, 77, area);
        (self.all.items[item].class, self.all.items[item].size) = (class, size);
        (self.all.areas[area].size, self.all.areas[area].records) = (size, vec![item]);
        item
    }

    /// Gives each call of a RECURSIVE program its own index names for LOCAL-STORAGE tables and, if it is reentrant,
    /// its own copy of every other implicit item.
    fn localize_implicit_items(&mut self, has_contained_programs: bool) {
        let (program, Declarations { items, areas, scopes, files, .. }) = (self.program, &mut *self.all);
        let is_reentrant = scopes[program].is_reentrant
            && !has_contained_programs
            && files.values().all(|file| file.program != program);
        scopes[program].is_reentrant = is_reentrant;
        for table in items.values() {
            if areas[table.area].program == program && areas[table.area].storage == Storage::Local {
                let indexes = table.occurs.iter().flat_map(|occurs| &occurs.indexes);
                indexes.for_each(|&index| areas[items[index].area].storage = Storage::Local);
            }
        }
        for area in areas.values_mut() {
            if is_reentrant && area.program == program && area.storage == Storage::Working {
                area.storage = Storage::Local;
            }
        }
    }

    fn register(&mut self, name: Option<Name>, span: Span) -> ItemId {
        self.implicit_item(name, span, Class::Numeric(binary_long()), 4)
    }
}
