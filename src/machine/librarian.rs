//! `mycc lib`: keeps load modules, and the parameters of job steps, in libraries.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use mycc_linker::library::{Library, Member, is_member_name};
use mycc_linker::module::Module;

use super::executable::{Executable, side_file_path};
use crate::cli::Arguments;
use crate::failure::{Failure, Outcome};
use crate::output;

pub fn command(arguments: Arguments) -> Outcome<i32> {
    let (mut name, mut replace) = (None, false);
    let operands = super::operands(arguments, |arguments| {
        let given = arguments.value("--as")?.map(|given| name = Some(given.to_string_lossy().into_owned()));
        Ok(given.is_some() || super::take_switch(arguments, [("--replace", &mut replace)]))
    })?;
    let usage =
        || Failure::Usage("`mycc lib` takes add, list, extract or delete, a library, and its files or members".into());
    let [action, path, rest @ ..] = &operands[..] else { return Err(usage()) };
    let (path, members) = (Path::new(path), rest.iter().map(|member| member.to_string_lossy().into_owned()));
    match (action.to_str().unwrap_or_default(), rest.len()) {
        ("add", 2..) if name.is_some() => {
            Err(Failure::Usage("`--as` names one member, and there are several files".into()))
        }
        ("add", 1..) => update(path, true, |library| {
            rest.iter().try_for_each(|file| add(library, file.as_ref(), name.as_deref(), replace))
        }),
        ("delete", 1..) => update(path, false, |library| {
            { members }.try_for_each(|name| library.members.remove(&name).map(drop).ok_or_else(|| absent(path, &name)))
        }),
        ("list", 0) => {
            let describe = |(name, member): (&String, &Member)| {
                let kind = Module::parse(&member.contents, None).map_or("parameters", |module| module.form.name());
                format!("{name:<24} {kind:<10} {:>9}\n", member.contents.len())
            };
            output::to_stdout(open(path)?.members.iter().map(describe).collect::<String>().as_bytes())
        }
        ("extract", _) => extract(path, members.collect(), replace),
        _ => Err(usage()),
    }?;
    Ok(0)
}

pub fn open(path: &Path) -> Outcome<Library> {
    Library::parse(&super::read_file(path)?)
        .map_err(|problem| Failure::Error(format!("cannot read {}: {problem}", path.display())))
}

/// A parameter member's text, unless the member is something else.
pub fn parameters(member: &Member) -> Option<&str> {
    str::from_utf8(&member.contents).ok().filter(|text| !text.contains('\0') && !Module::is_ours(&member.contents))
}

fn absent(library: &Path, name: &str) -> Failure {
    Failure::Error(format!("{} has no member `{name}`", library.display()))
}

/// Makes all of a change or none of it. Readers see the old library or the new one, and writers take turns.
fn update(path: &Path, creates: bool, change: impl FnOnce(&mut Library) -> Outcome<()>) -> Outcome<()> {
    // The file is replaced, so the lock is on its directory.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let _lock = (File::open(super::directory_of(path)).and_then(|directory| directory.lock().map(|()| directory)))
        .map_err(|error| Failure::io("update", path, &error))?;
    let mut library = if creates && !path.exists() { Library::default() } else { open(path)? };
    change(&mut library)?;
    let mode = path.metadata().map_or(output::DATA_MODE, |existing| existing.permissions().mode());
    output::write_file(path, &library.to_bytes(), mode)
}

fn add(library: &mut Library, path: &Path, name: Option<&str>, replace: bool) -> Outcome<()> {
    let name = name.map_or_else(|| path.file_name().unwrap_or_default().to_string_lossy().into_owned(), String::from);
    let Executable { module: contents, side_file, .. } = Executable::read(path)?;
    let problem = Module::parse(&contents, side_file.as_deref()).err();
    let member = Member { contents, side_file: side_file.unwrap_or_default() };
    let problem = match problem {
        _ if !is_member_name(&name) => format!("`{name}` is no name for a member; give one with --as"),
        _ if !replace && library.members.contains_key(&name) => {
            format!("there is a member `{name}`; --replace replaces it")
        }
        Some(problem) if parameters(&member).is_none() => problem,
        _ => {
            library.members.insert(name, member);
            return Ok(());
        }
    };
    Err(Failure::Error(format!("cannot add {}: {problem}", path.display())))
}

fn extract(path: &Path, mut names: Vec<String>, replace: bool) -> Outcome<()> {
    let library = open(path)?;
    if names.is_empty() {
        names.extend(library.members.keys().cloned());
    }
    let mut files = Vec::new();
    for name in &names {
        let member = library.members.get(name).ok_or_else(|| absent(path, name))?;
        files.push((PathBuf::from(name), &member.contents));
        files.extend((!member.side_file.is_empty()).then(|| (side_file_path(name.as_ref()), &member.side_file)));
    }
    let differs =
        |(file, contents): &&(PathBuf, &Vec<u8>)| file.exists() && std::fs::read(file).ok().as_ref() != Some(contents);
    if let Some((file, _)) = files.iter().find(differs).filter(|_| !replace) {
        return Err(Failure::Error(format!(
            "{} exists and differs from the member; --replace replaces it",
            file.display()
        )));
    }
    files.iter().try_for_each(|(file, contents)| {
        output::refuse_overwriting(file, [path]).and_then(|()| output::write_file(file, contents, output::DATA_MODE))
    })
}
