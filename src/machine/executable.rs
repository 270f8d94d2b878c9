//! A load module on its way to the loader, from a file, a library or the linker.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use mycc_linker::Linked;
use mycc_linker::module::Module;
use mycc_machine::memory::PhysicalMemory;
use mycc_machine::{LoadOptions, Process};
use mycc_source::meter::{self, Work};

use super::HostTranslator;
use super::settings::{LinkSettings, RunSettings, Translates};
use super::{directory_of, link, read_file};
use crate::cli::Options;
use crate::failure::{Failure, Outcome};
use crate::session::Session;

pub struct Executable {
    /// Also the program's `argv[0]`.
    pub name: PathBuf,
    pub module: Vec<u8>,
    pub side_file: Option<Vec<u8>>,
    /// Where its shared libraries are looked for.
    pub library_path: Vec<PathBuf>,
}

pub fn side_file_path(module: &Path) -> PathBuf {
    module.with_added_extension("sym")
}

pub fn physical_memory() -> Outcome<Rc<PhysicalMemory>> {
    PhysicalMemory::new().map(Rc::new).map_err(|error| Failure::io("make", "the machine's memory".as_ref(), &error))
}

/// The `-L` directories, and then those of the program's files.
fn library_path(options: &Options) -> Vec<PathBuf> {
    let files = options.link_files().chain(options.sources.iter().map(|source| &*source.path));
    let mut path: Vec<_> = link::directories(options).chain(files.map(directory_of)).map(PathBuf::from).collect();
    path.dedup();
    path
}

impl Executable {
    pub fn read(path: &Path) -> Outcome<Self> {
        let (module, side_file) = (read_file(path)?, std::fs::read(side_file_path(path)).ok());
        Ok(Self { name: path.into(), module, side_file, library_path: vec![directory_of(path).into()] })
    }

    /// What the files in `options` were linked to.
    pub fn new(linked: Linked, options: &Options) -> Self {
        let name = options.sources.iter().map(|source| &*source.path).chain(options.link_files()).next();
        let (name, library_path) = (name.map(PathBuf::from).unwrap_or_default(), library_path(options));
        Self { name, module: linked.module, side_file: linked.side_file, library_path }
    }

    /// The session's one file if that is already linked, or else what its files link to.
    pub fn obtain(session: &mut Session) -> Outcome<Self> {
        let options = &session.options;
        if let ([], [file]) = (&options.sources[..], &options.link_files().collect::<Vec<_>>()[..])
            && file.extension().is_none_or(|extension| extension != "o" && extension != "a")
        {
            if options.machine.link != LinkSettings::default() {
                return Err(Failure::Usage(format!(
                    "{} is already linked, so linking options do not apply",
                    file.display()
                )));
            }
            return Ok(Self { library_path: library_path(options), ..Self::read(file)? });
        }
        Ok(Self::new(link::link(session)?, &session.options))
    }

    pub fn load(
        &self,
        physical: Rc<PhysicalMemory>,
        settings: &RunSettings,
        arguments: &[OsString],
    ) -> Outcome<Process> {
        let _working = meter::start(Work::Load);
        let options = LoadOptions {
            base: settings.base,
            arguments: [self.name.clone().into()].iter().chain(arguments).cloned().map(OsString::into_vec).collect(),
            library_path: self.library_path.clone(),
            max_steps: settings.max_steps,
            narrate: settings.traces_loader,
            collect_garbage: settings.gc,
            find_leaks: settings.leaks,
        };
        let mut process = (Module::parse(&self.module, self.side_file.as_deref())
            .and_then(|module| Process::load(physical, &module, &options)))
        .map_err(|problem| Failure::Error(format!("cannot load {}: {problem}", self.name.display())))?;
        if settings.translates != Translates::None {
            process.cpu.translate_with(Box::new(HostTranslator::default()), settings.translates == Translates::All);
        }
        Ok(process)
    }
}
