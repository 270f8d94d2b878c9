//! The runtime as a static library, so that a native executable needs nothing installed beyond libc.

use std::ffi::OsString;
use std::path::Path;

use mycc_ir::{Linkage, Module};

use crate::cli::LinkInput;
use crate::failure::{Failure, Outcome};
use crate::session::Session;

static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.a"));

/// How the name of an entry starts, in an object's table of names.
const MARKER: &[u8] = b"\0mycc_";

/// What goes before the user's inputs on the linker's command line, and what after. Nothing, if the runtime is unused.
pub fn link_arguments(session: &Session, module: &Module, scratch: &Path) -> Outcome<[Vec<OsString>; 2]> {
    let refers = |path: &Path| std::fs::read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, MARKER).is_some());
    let needed = module.symbols.values().any(|symbol| mycc_runtime::entry(symbol.name.as_str()).is_some())
        || session.options.link_files().any(refers);
    if !needed || session.options.link_inputs.iter().any(|input| matches!(input, LinkInput::Flag(flag) if flag == "-r"))
    {
        return Ok(Default::default());
    }
    let archive = scratch.join("libmycc_runtime.a");
    std::fs::write(&archive, ARCHIVE).map_err(|error| Failure::io("write", &archive, &error))?;
    // Rust's standard library brings debugging information that would dwarf the program.
    let strip = (!session.options.debug_info).then_some("-Wl,--strip-debug");
    // The runtime installs signal and exit handlers, which must outlive `dlclose`.
    let is_library =
        session.options.link_inputs.iter().any(|input| matches!(input, LinkInput::Flag(flag) if flag == "-shared"));
    let flags =
        ["-Wl,--gc-sections", "-static-libgcc"].into_iter().chain(strip).chain(is_library.then_some("-Wl,-z,nodelete"));
    // A library that is loaded at run time must find this runtime and the EXTERNAL items.
    let commons = module.symbols.values().filter(|symbol| symbol.linkage == Linkage::Common);
    let exports =
        mycc_host::loads_cobol_libraries(module).then(|| commons.map(|symbol| symbol.name.as_str()).chain(["mycc_*"]));
    let exports = exports.into_iter().flatten().map(|name| format!("-Wl,--export-dynamic-symbol={name}"));
    let flags = flags.map(str::to_owned).chain(exports);
    // A CALL's reference is weak, or only a name at run time, so it would bring in nothing from a library.
    let before = module.find("mycc_program_register").is_some() || session.options.sources.is_empty();
    let before = before.then(|| "-Wl,--no-as-needed,--whole-archive".into()).into_iter().collect();
    Ok([
        before,
        ["-Wl,--no-whole-archive".into(), archive.into()].into_iter().chain(flags.map(OsString::from)).collect(),
    ])
}
