//! Load modules: the forms, and the one description of a module that the linker writes and the loader reads.

use crate::codec::{Reader, Writer};
use crate::encode;
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

pub const PAGE: u64 = 4096;
/// The addresses that one logical segment address (LSA) covers.
pub const SLOT: u64 = 0x1_0000;
/// The LSA of segment 0.
pub const FIRST_LSA: u64 = 4;

/// The logical address of a `com` image's first byte.
pub const COM_ORIGIN: u64 = 256;
/// A `com` program's stack, and above it the program break, where its zeroed data goes.
pub const COM_STACK: Range<u64> = 0x10_0000..0x90_0000;

/// The headerless forms start with an instruction that has no effect, by which the loader knows them.
pub const COM_FIRST_INSTRUCTION: u32 = encode::lui(encode::ZERO, 0xc03 << 12);
pub const PIC_FIRST_INSTRUCTION: u32 = encode::lui(encode::ZERO, 0x91c << 12);

const MAGIC: &[u8; 8] = b"MYCCLOAD";
const LINKAGE_MAGIC: &[u8; 8] = b"MYCCLINK";
const SIDE_FILE_MAGIC: &[u8; 8] = b"MYCCSYMS";
const VERSION: u32 = 1;

/// The order is the one stored in headers.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Form {
    #[default]
    Elf,
    Absolute,
    Exe,
    Com,
    Pic,
    Mixed,
    Separated,
    Segmented,
    /// A shared library.
    Shared,
}

impl Form {
    pub const ALL: [Self; 9] = {
        use Form::*;
        [Elf, Absolute, Exe, Com, Pic, Mixed, Separated, Segmented, Shared]
    };

    pub fn name(self) -> &'static str {
        ["elf", "absolute", "exe", "com", "pic", "mixed", "separated", "segmented", "shared"][self as usize]
    }

    /// Whether its addresses are offsets from a base that is chosen when it is loaded.
    pub fn is_linked_at_zero(self) -> bool {
        matches!(self, Self::Exe | Self::Pic | Self::Shared)
    }

    pub fn has_header(self) -> bool {
        !matches!(self, Self::Com | Self::Pic)
    }

    /// The address mode of the forms whose segments lie in numbered slots.
    pub fn address_mode(self) -> Option<&'static str> {
        match self {
            Self::Mixed => Some("ADM0"),
            Self::Separated => Some("ADM1"),
            Self::Segmented => Some("ADM2"),
            _ => None,
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.name())
    }
}

/// When calls into shared libraries are bound.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Binding {
    #[default]
    AtLoad,
    Lazy,
}

/// The order is the one stored in headers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// Read-only and re-entrant, so processes share it.
    Code,
    Constants,
    Data,
    /// Code and data together.
    Mixed,
}

impl Role {
    pub fn name(self) -> &'static str {
        ["code", "constants", "data", "code and data"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Segment<'a> {
    pub role: Role,
    pub address: u64,
    /// Its size in memory, where zeros follow `bytes`.
    pub size: u64,
    pub bytes: Cow<'a, [u8]>,
}

/// Code that is loaded when control reaches it.
#[derive(Clone, Debug)]
pub struct Overlay<'a> {
    pub name: String,
    /// In a tree structure, the earlier overlay that must be in memory whenever this one is.
    pub parent: Option<usize>,
    pub address: u64,
    pub bytes: Cow<'a, [u8]>,
}

/// Overlays share addresses, so symbols and line tables give each one's a distinct offset.
pub fn overlay_tag(overlay: usize) -> u64 {
    (overlay as u64 + 1) << 40
}

/// A word that is to hold an address in another module.
#[derive(Clone, Debug)]
pub struct Import {
    pub name: String,
    /// The index of the library that defined it at link time.
    pub library: Option<usize>,
    pub weak: bool,
    pub word: u64,
    pub addend: i64,
    /// If a call stub jumps through the word: the part of that stub which asks for it to be bound.
    pub binder: Option<u64>,
}

/// How a module is tied to others.
#[derive(Clone, Debug, Default)]
pub struct Linkage {
    pub binding: Binding,
    pub libraries: Vec<String>,
    pub imports: Vec<Import>,
    pub exports: Vec<Export>,
    /// The arrays of functions that the loader runs for a shared library.
    pub constructors: Range<u64>,
    pub destructors: Range<u64>,
    /// A shared library's template for each thread's variables.
    pub thread_data: Range<u64>,
    /// The words that hold an offset in that template, to which the loader adds its distance from the thread pointer.
    pub thread_words: Vec<u64>,
}

#[derive(Clone, Debug)]
pub struct Export {
    pub name: String,
    pub address: u64,
    pub is_function: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Module<'a> {
    pub form: Form,
    pub entry: u64,
    /// What a base must be a multiple of.
    pub alignment: u64,
    pub segments: Vec<Segment<'a>>,
    /// The addresses of the 64-bit words to which the loader adds the base.
    pub relocations: Vec<u64>,
    pub overlays: Vec<Overlay<'a>>,
    /// The resident stub through which calls into overlays return.
    pub overlay_return: u64,
    pub linkage: Linkage,
    /// An ELF file with the symbols and line tables.
    pub symbols: Cow<'a, [u8]>,
    /// The address and the number of an ELF module's program headers.
    pub program_headers: (u64, u64),
}

impl<'a> Module<'a> {
    /// Whether `file` starts like a load module in one of our own forms.
    pub fn is_ours(file: &[u8]) -> bool {
        file.starts_with(MAGIC) || headerless_form(file).is_some()
    }

    /// Reads a module of any form. The error completes "cannot load it: ...".
    pub fn parse(file: &'a [u8], side_file: Option<&'a [u8]>) -> Result<Self, String> {
        if file.starts_with(MAGIC) {
            return Reader::open(file, VERSION, Self::read);
        }
        let Some(form) = headerless_form(file) else { return crate::elf::parse_executable(file) };
        let mut symbols = &[][..];
        if let Some(side_file) = side_file.filter(|side_file| side_file.starts_with(SIDE_FILE_MAGIC)) {
            let checksum;
            (checksum, symbols) = Reader::open(side_file, VERSION, |body| Some((body.number()?, body.bytes()?)))
                .map_err(|problem| format!("its symbol file cannot be read: {problem}"))?;
            if checksum != crc32fast::hash(file).into() {
                return Err("it is damaged, or its symbol file belongs to another link".into());
            }
        }
        if form == Form::Com && file.len() as u64 > SLOT {
            return Err(format!("a com module is at most {SLOT} bytes, and this has {}", file.len()));
        }
        let address = if form == Form::Com { COM_ORIGIN } else { 0 };
        let segments = vec![Segment { role: Role::Mixed, address, size: file.len() as u64, bytes: file.into() }];
        Ok(Self { form, entry: address, alignment: 16, segments, symbols: symbols.into(), ..Self::default() })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Writer::default();
        for field in [self.form as u64, self.entry, self.alignment, self.overlay_return] {
            out.number(field);
        }
        out.list(&self.segments, |out, segment| {
            [segment.role as u64, segment.address, segment.size].into_iter().for_each(|field| out.number(field));
            out.bytes(&segment.bytes);
        });
        out.list(&self.relocations, |out, &address| out.number(address));
        out.list(&self.overlays, |out, overlay| {
            out.bytes(overlay.name.as_bytes());
            out.number(optional(overlay.parent));
            out.number(overlay.address);
            out.bytes(&overlay.bytes);
        });
        self.linkage.write(&mut out);
        out.bytes(&self.symbols);
        out.seal(MAGIC, VERSION)
    }

    fn read(body: &mut Reader<'a>) -> Option<Self> {
        let form = *Form::ALL.get(body.number()? as usize).filter(|form| form.has_header())?;
        let (entry, alignment, overlay_return) = (body.number()?, body.number()?, body.number()?);
        let segments = body.list(|body| {
            let role = *[Role::Code, Role::Constants, Role::Data, Role::Mixed].get(body.number()? as usize)?;
            let (address, size, bytes) = (body.number()?, body.number()?, body.bytes()?);
            (bytes.len() as u64 <= size && (address | size) >> 40 == 0).then(|| Segment {
                role,
                address,
                size,
                bytes: bytes.into(),
            })
        })?;
        let relocations = body.list(Reader::number)?;
        let overlays = body.list(|body| {
            let (name, parent, address, bytes) = (body.string()?, index(body.number()?), body.number()?, body.bytes()?);
            (bytes.len() as u64 <= SLOT && address >> 40 == 0).then(|| Overlay {
                name,
                parent,
                address,
                bytes: bytes.into(),
            })
        })?;
        let ordered = overlays.iter().enumerate().all(|(at, overlay)| overlay.parent.is_none_or(|parent| parent < at));
        let (linkage, symbols) = (Linkage::read(body)?, body.bytes()?.into());
        let program_headers = (0, 0);
        (ordered && alignment.is_power_of_two()).then_some(Self {
            form,
            entry,
            alignment,
            segments,
            relocations,
            overlays,
            overlay_return,
            linkage,
            symbols,
            program_headers,
        })
    }
}

fn headerless_form(file: &[u8]) -> Option<Form> {
    match u32::from_le_bytes(*file.first_chunk()?) {
        COM_FIRST_INSTRUCTION => Some(Form::Com),
        PIC_FIRST_INSTRUCTION => Some(Form::Pic),
        _ => None,
    }
}

/// The side file of a headerless `image`.
pub(crate) fn side_file(image: &[u8], symbols: &[u8]) -> Vec<u8> {
    let mut out = Writer::default();
    out.number(crc32fast::hash(image).into());
    out.bytes(symbols);
    out.seal(SIDE_FILE_MAGIC, VERSION)
}

fn optional(index: Option<usize>) -> u64 {
    index.map_or(0, |index| index as u64 + 1)
}

fn index(optional: u64) -> Option<usize> {
    (optional as usize).checked_sub(1)
}

impl Linkage {
    /// The contents of an ELF module's `.mycc.linkage` section.
    pub(crate) fn to_section(&self) -> Vec<u8> {
        let mut out = Writer::default();
        self.write(&mut out);
        out.seal(LINKAGE_MAGIC, VERSION)
    }

    pub(crate) fn from_section(section: &[u8]) -> Result<Self, String> {
        Reader::open(section, VERSION, Self::read)
    }

    fn write(&self, out: &mut Writer) {
        out.number(self.binding as u64);
        out.list(&self.libraries, |out, name| out.bytes(name.as_bytes()));
        out.list(&self.imports, |out, import| {
            out.bytes(import.name.as_bytes());
            let binder = import.binder.unwrap_or(0);
            for field in [optional(import.library), import.weak.into(), import.word, import.addend as u64, binder] {
                out.number(field);
            }
        });
        out.list(&self.exports, |out, export| {
            out.bytes(export.name.as_bytes());
            out.number(export.address);
            out.number(export.is_function.into());
        });
        for range in [&self.constructors, &self.destructors, &self.thread_data] {
            out.number(range.start);
            out.number(range.end);
        }
        out.list(&self.thread_words, |out, &address| out.number(address));
    }

    fn read(body: &mut Reader) -> Option<Self> {
        let binding = *[Binding::AtLoad, Binding::Lazy].get(body.number()? as usize)?;
        let libraries = body.list(Reader::string)?;
        let imports = body.list(|body| {
            Some(Import {
                name: body.string()?,
                library: Some(index(body.number()?)).filter(|found| found.is_none_or(|at| at < libraries.len()))?,
                weak: body.number()? != 0,
                word: body.number()?,
                addend: body.number()? as i64,
                binder: Some(body.number()?).filter(|&address| address != 0),
            })
        })?;
        let exports = body.list(|body| {
            Some(Export { name: body.string()?, address: body.number()?, is_function: body.number()? != 0 })
        })?;
        let (constructors, destructors) = (body.number()?..body.number()?, body.number()?..body.number()?);
        let (thread_data, thread_words) = (body.number()?..body.number()?, body.list(Reader::number)?);
        Some(Self { binding, libraries, imports, exports, constructors, destructors, thread_data, thread_words })
    }
}
