//! The machine's C library as an archive: compiled from its embedded source on first use, and then kept in a cache.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use mycc_backend::Cpu;
use mycc_linker::library::{Library, Member};
use mycc_runtime::machine_libc::{HEADER, MEMBERS};
use mycc_source::{Diagnostics, Span};

use crate::cli::Options;
use crate::failure::{Failure, Outcome};
use crate::frontend::{self, Language, Unit};
use crate::session::Session;
use crate::{build, output};

pub const NAME: &str = "libc.a";
const PREFIX: &str = "machine-libc-";
/// Several builds of mycc may be in use at once.
const VERSIONS_KEPT: usize = 8;

pub fn archive() -> Outcome<Vec<u8>> {
    let Some(directory) = cache_directory() else { return compile() };
    let path = directory.join(format!("{PREFIX}{:016x}", key()));
    // The cached file is a library of one member, so that its checksum is checked.
    let cached = || Some(Library::parse(&fs::read(&path).ok()?).ok()?.members.remove(NAME)?.contents);
    if let Some(archive) = cached() {
        return Ok(archive);
    }
    // The cache only saves time, so nothing that goes wrong with it is an error. Under `make -j`, one process compiles.
    _ = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
    let _lock = File::open(&directory).inspect(|directory| _ = directory.lock());
    if let Some(archive) = cached() {
        return Ok(archive);
    }
    let contents = compile()?;
    let library =
        Library { members: [(NAME.into(), Member { contents: contents.clone(), side_file: Vec::new() })].into() };
    _ = output::write_file(&path, &library.to_bytes(), 0o600);
    remove_old_versions(&directory);
    Ok(contents)
}

fn cache_directory() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("mycc"))
}

/// Stands for all that the archive depends on: this executable, which holds the source, and the system's headers.
fn key() -> u64 {
    let mut hasher = DefaultHasher::new();
    for path in ["/proc/self/exe", "/usr/include/features.h"] {
        fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok())).hash(&mut hasher);
    }
    (HEADER, MEMBERS).hash(&mut hasher);
    hasher.finish()
}

fn remove_old_versions(directory: &Path) {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut versions: Vec<_> =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)).collect();
    versions.sort_by_cached_key(|entry| std::cmp::Reverse(entry.metadata().and_then(|file| file.modified()).ok()));
    versions.iter().skip(VERSIONS_KEPT).for_each(|entry| _ = fs::remove_file(entry.path()));
}

fn compile() -> Outcome<Vec<u8>> {
    let failed =
        |error: &dyn std::fmt::Display| Failure::Error(format!("cannot build the machine's C library: {error}"));
    let mut members = mycc_machine::stub_objects().map_err(|error| failed(&error))?;
    for (name, text) in MEMBERS {
        let mut session = Session::new(Options::default());
        session.options.hides_warnings = true;
        session.options.frontend.c.options.no_builtins = true;
        let text = text.replace("#include \"internal.h\"", HEADER).into_bytes();
        let file = session.sources.add(*name, text, Span::NONE).map_err(|error| failed(&error))?;
        let (unit, mut diagnostics) = (Unit { file, language: Language::C }, Diagnostics::default());
        let module = frontend::compile(unit, &session.options.frontend, &mut session.sources, &mut diagnostics);
        let module = session.report(diagnostics.into_vec()).ok().and(module).ok_or_else(|| failed(&"it has errors"))?;
        members.push((
            name.replace(".c", ".o"),
            build::object(&session, &session.optimiser(module, false), Cpu::Riscv64)?,
        ));
    }
    mycc_linker::archive::write(&members).map_err(|error| failed(&error))
}
