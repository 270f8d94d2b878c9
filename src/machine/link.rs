//! `mycc link`, and linking for the machine on behalf of every other command.

use std::path::{Path, PathBuf};

use mycc_backend::Cpu;
use mycc_ir::{Definition, Inlining, Module, Optimiser, undefined_symbols};
use mycc_linker::{Error, Form, Input, Linked};
use mycc_source::meter::{self, Work};

use super::executable::side_file_path;
use super::settings::RunSettings;
use super::{c_library, read_file};
use crate::cli::{Arguments, LinkInput, Options};
use crate::failure::{Failure, Outcome};
use crate::session::Session;
use crate::{build, engine, output};

pub fn command(arguments: Arguments) -> Outcome<i32> {
    build(super::open_session(arguments, |_| Ok(false))?).map(|()| 0)
}

/// Links, and writes the module.
pub fn build(mut session: Session) -> Outcome<()> {
    if session.options.machine.run != RunSettings::default() {
        return Err(Failure::Usage(
            "nothing runs here, so options for running do not apply; give them to `mycc load`".into(),
        ));
    }
    let path = session.options.output.get_or_insert_with(|| "a.out".into()).clone();
    let linked = link(&mut session)?;
    let mode = if form(&session.options) == Form::Elf { output::EXECUTABLE_MODE } else { output::DATA_MODE };
    session.write(&path, &linked.module, mode)?;
    match linked.side_file {
        Some(symbols) if path.is_file() => session.write(&side_file_path(&path), &symbols, output::DATA_MODE),
        _ => Ok(()),
    }
}

fn has_flag(options: &Options, name: &str) -> bool {
    options.link_inputs.iter().any(|input| matches!(input, LinkInput::Flag(flag) if flag == name))
}

fn form(options: &Options) -> Form {
    options.machine.link.form.unwrap_or(if has_flag(options, "-shared") { Form::Shared } else { Form::Elf })
}

/// Compiles the session's sources and links them with its other files. Writes the map if one was asked for.
pub fn link(session: &mut Session) -> Outcome<Linked> {
    session.options.is_shareable = form(&session.options) == Form::Shared;
    let settings = session.options.machine.link.clone();
    let units = session.compile_units()?;
    let linked = link_units(session, units, settings.map.is_some())?;
    if let Some((path, map)) = settings.map.zip(linked.map.as_ref()) {
        session.write(&path, map.to_string().as_bytes(), output::DATA_MODE)?;
    }
    Ok(linked)
}

/// Links modules that are already compiled, with the session's other files and under its settings.
pub fn link_units(session: &Session, units: Vec<Module>, wants_map: bool) -> Outcome<Linked> {
    let (linked, optimisers) = try_linking(session, units, wants_map)?;
    linked.map_err(|errors| {
        errors.into_iter().for_each(|error| _ = explain(error, session, &optimisers).report());
        Failure::Reported
    })
}

pub type Attempt = Result<Linked, Vec<mycc_linker::Error>>;

/// Leaves the linker's errors to the caller, with the units that they are about.
pub fn try_linking(session: &Session, units: Vec<Module>, wants_map: bool) -> Outcome<(Attempt, Vec<Optimiser>)> {
    let (options, settings) = (&session.options, &session.options.machine.link);
    let linker_options = mycc_linker::Options {
        form: form(options),
        origin: settings.origin,
        overlays: settings.overlays()?,
        binding: settings.binding.unwrap_or_default(),
        map: wants_map,
    };
    let is_program = units.len() == 1;
    let optimiser_for = |mut module: Module| {
        // A function that is to be an overlay must not be copied into its callers.
        for symbol in module.symbols.values_mut().filter(|symbol| linker_options.overlays.names(symbol.name.as_str())) {
            if let Definition::Function(function) = &mut symbol.definition {
                (function.inlining, symbol.retained) = (Inlining::Never, true);
            }
        }
        session.optimiser(module, is_program)
    };
    let optimisers: Vec<_> = units.into_iter().map(optimiser_for).collect();
    let mut files = Vec::new();
    for optimiser in &optimisers {
        files.push((optimiser.module.name.clone(), build::object(session, optimiser, Cpu::Riscv64)?));
    }
    let _working = meter::start(Work::Link);
    for path in other_files(options)? {
        files.push((path.display().to_string(), read_file(&path)?));
    }
    let library = if has_flag(options, "-nostdlib") { None } else { Some(c_library::archive()?) };
    let own = files.iter().map(|(name, bytes)| Input { name: name.clone(), bytes, system: false });
    let system = library.iter().map(|bytes| Input { name: c_library::NAME.into(), bytes, system: true });
    Ok((mycc_linker::link(&own.chain(system).collect::<Vec<_>>(), &linker_options), optimisers))
}

/// Those given with `-L`.
pub fn directories(options: &Options) -> impl Iterator<Item = &Path> {
    options
        .link_inputs
        .iter()
        .filter_map(|input| if let LinkInput::Directory(path) = input { Some(&**path) } else { None })
}

fn other_files(options: &Options) -> Outcome<Vec<PathBuf>> {
    let is_ours = |path: &Path| std::fs::read(path).is_ok_and(|file| mycc_linker::module::Module::is_ours(&file));
    let mut files = Vec::new();
    for input in &options.link_inputs {
        match input {
            LinkInput::File(path) => files.push(path.clone()),
            LinkInput::Library(name) => {
                let found = directories(options).find_map(|directory| {
                    let [shared, archive] =
                        ["so", "a"].map(|kind| directory.join(format!("lib{}.{kind}", name.display())));
                    if is_ours(&shared) && !has_flag(options, "-static") {
                        Some(shared)
                    } else {
                        archive.exists().then_some(archive)
                    }
                });
                if found.is_none() && !name.to_str().is_some_and(mycc_host::Libraries::is_standard) {
                    let name = name.display();
                    return Err(Failure::Error(format!(
                        "no -L directory has lib{name}.a or lib{name}.so for the machine"
                    )));
                }
                files.extend(found);
            }
            LinkInput::Flag(flag) => {
                let known = ["-static", "-shared", "-nostdlib", "-no-pie", "-rdynamic"];
                if !known.iter().any(|name| flag == name) {
                    return Err(Failure::Usage(format!("the machine's linker has no option `{}`", flag.display())));
                }
            }
            LinkInput::Directory(_) => {}
        }
    }
    Ok(files)
}

/// Points at the source line of an undefined symbol where it can, and says if the host's library would have had it.
fn explain(error: Error, session: &Session, optimisers: &[Optimiser]) -> Failure {
    let Error::Undefined { symbol, objects } = &error else { return Failure::Error(error.to_string()) };
    if symbol == "main" {
        return engine::no_main();
    }
    let is_lacking = mycc_host::Libraries::default().find(symbol).is_some();
    let lack = format!("the machine's C library does not have `{symbol}`; the other engines do");
    let uses =
        optimisers.iter().flat_map(|optimiser| undefined_symbols(optimiser, optimiser.module.find(symbol).as_slice()));
    let mut diagnostics: Vec<_> = uses.collect();
    if diagnostics.len() < objects.len() {
        return Failure::Error(if is_lacking { format!("{error}: {lack}") } else { error.to_string() });
    }
    diagnostics.iter_mut().filter(|_| is_lacking).for_each(|diagnostic| diagnostic.notes = vec![lack.clone()]);
    session.fail(diagnostics)
}
