//! Turns RV64 objects and archives into load modules, and lists their symbols. Never knows the IR.
//!
//! Linking is a sequence of phases, each reading only what the earlier ones made:
//! `input` parses, `resolve` matches references with definitions, `overlay` and `tables` add what the form needs,
//! `layout` gives out addresses, `relocate` fills in the bytes, and `output` wraps them.

pub mod archive;
mod codec;
mod elf;
pub mod encode;
mod input;
mod layout;
pub mod library;
pub mod map;
pub mod module;
pub mod nm;
mod output;
mod overlay;
mod relocate;
mod resolve;
mod tables;

pub use map::LinkMap;
pub use module::{Binding, Form};
pub use overlay::Overlays;

use std::fmt;

/// An object, an archive or a shared library.
pub struct Input<'a> {
    pub name: String,
    pub bytes: &'a [u8],
    /// The machine's own library: it is searched last, its definitions yield to the program's, even a weak reference
    /// pulls a member in, and what nothing refers to is left out.
    pub system: bool,
}

#[derive(Clone, Default)]
pub struct Options {
    pub form: Form,
    /// The address of the first byte, for the forms that let one choose.
    pub origin: Option<u64>,
    pub overlays: Overlays,
    pub binding: Binding,
    pub map: bool,
}

pub struct Linked {
    pub module: Vec<u8>,
    /// The symbols and line tables of a form that has no header to keep them under.
    pub side_file: Option<Vec<u8>>,
    pub map: Option<LinkMap>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    Undefined { symbol: String, objects: Vec<String> },
    Duplicate { symbol: String, objects: [String; 2] },
    Other(String),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Undefined { symbol, objects } => {
                write!(out, "undefined symbol `{symbol}`, referred to in {}", objects.join(", "))
            }
            Self::Duplicate { symbol, objects: [first, second] } => {
                write!(out, "`{symbol}` is defined twice: in {first} and in {second}")
            }
            Self::Other(message) => out.write_str(message),
        }
    }
}

impl From<Error> for Vec<Error> {
    fn from(error: Error) -> Self {
        vec![error]
    }
}

pub fn link(inputs: &[Input], options: &Options) -> Result<Linked, Vec<Error>> {
    options.check()?;
    let mut program = resolve::resolve(inputs, options.form)?;
    overlay::assign(&mut program, &options.overlays)?;
    let tables = tables::build(&mut program, options)?;
    let layout = layout::lay_out(&program, options)?;
    let image = relocate::relocate(&program, &tables, &layout, options)?;
    let (module, side_file) = output::write(&program, &layout, image, options)?;
    Ok(Linked { module, side_file, map: options.map.then(|| map::build(&program, &layout, options.form)) })
}

impl Options {
    fn check(&self) -> Result<(), Error> {
        let form = self.form;
        let problem = match (form, self.origin) {
            (Form::Elf | Form::Absolute, Some(origin)) if origin == 0 || !origin.is_multiple_of(module::PAGE) => {
                format!("the origin must be a multiple of {0}, and at least {0}", module::PAGE)
            }
            (Form::Elf | Form::Absolute, Some(layout::HIGHEST_ADDRESS..)) => {
                format!("the origin must be below {:#x}", layout::HIGHEST_ADDRESS)
            }
            (Form::Elf | Form::Absolute, _) | (_, None) => return self.overlays.check(form),
            _ => format!("only the elf and absolute forms are bound to an origin, and this is {form}"),
        };
        Err(Error::Other(problem))
    }
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
