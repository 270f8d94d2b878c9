//! The files of which each run gets copies: those named by `--input`, and those that variables assign to COBOL files.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::failure::{Failure, Outcome};
use crate::output;

/// Within a run's directory, it mirrors the root directory.
const ASSIGNED_DIRECTORY: &str = "assigned";

pub struct Inputs {
    inputs: Vec<Input>,
    /// Absolute and without symbolic links. Some may not exist yet.
    assigned: Vec<PathBuf>,
    /// The variables that each run gets other values for.
    pub variables: Vec<(OsString, OsString)>,
}

struct Input {
    /// Absolute, and without symbolic links.
    original: PathBuf,
    /// Within a run's directory.
    copy: PathBuf,
}

impl Inputs {
    /// A copy keeps a path that leads down from here. Any other lies at the top, under its file name.
    pub fn new(paths: &[PathBuf]) -> Outcome<Self> {
        let mut inputs = Vec::<Input>::new();
        for path in paths {
            let original = path.canonicalize().map_err(|error| Failure::io("read", path, &error))?;
            let leads_down = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            let copy = if leads_down { path.clone() } else { original.file_name().unwrap_or_default().into() };
            if inputs.iter().any(|earlier| earlier.copy == copy && earlier.original != original) {
                return Err(Failure::Usage(format!("two inputs would both be copied to {}", copy.display())));
            }
            inputs.push(Input { original, copy });
        }
        Ok(Self { inputs, assigned: Vec::new(), variables: Vec::new() })
    }

    /// Points the variables that name files at copies. `is_assign_name` says whether the program may have a name in an
    /// ASSIGN clause, which makes a variable of that name count as a `DD_` one does.
    pub fn redirect_variables(&mut self, is_assign_name: impl Fn(&[u8]) -> bool) {
        for (name, original) in std::env::vars_os().filter(|(name, _)| name != "PWD") {
            let (path, bytes, mut value) = (Path::new(&original), name.as_encoded_bytes(), original.clone());
            let assigns = name == "COB_FILE_PATH" || bytes.starts_with(b"DD_") || bytes.starts_with(b"dd_");
            let assigns = assigns || !path.is_dir() && is_assign_name(bytes);
            if assigns || path.is_file() {
                self.redirect(&mut value);
            }
            // A device, such as /dev/null or /dev/stdout, has no contents to protect.
            let is_device = path.starts_with("/dev") && !path.starts_with("/dev/shm")
                || path.metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir());
            if let Some(resolved) = resolve_outside(path).filter(|_| assigns && value == original && !is_device) {
                value = get_mirror(&resolved).into();
                self.assigned.push(resolved);
            }
            self.variables.extend((value != original).then_some((name, value)));
        }
    }

    /// Makes an argument or a variable's value that names an input name its copy instead.
    pub fn redirect(&self, word: &mut OsString) {
        let Some(named) = resolve_outside(Path::new(word)) else { return };
        let copy =
            self.inputs.iter().find_map(|input| Some(input.copy.join(named.strip_prefix(&input.original).ok()?)));
        if let Some(copy) = copy {
            *word = copy.components().collect::<PathBuf>().into();
        }
    }

    /// `scratch` is left out, should an input directory hold it.
    pub fn copy_to(&self, directory: &Path, scratch: &Path) -> Outcome<()> {
        for Input { original, copy: path } in &self.inputs {
            copy(original, &directory.join(path), scratch).map_err(|error| Failure::io("copy", original, &error))?;
        }
        self.assigned.iter().try_for_each(|original| {
            copy_assigned(original, &directory.join(get_mirror(original)))
                .map_err(|error| Failure::io("copy", original, &error))
        })
    }
}

/// The absolute form, without symbolic links, of a path that leads out of a run's directory. The file need not exist.
fn resolve_outside(path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() && !path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let path = output::follow_links(path).ok()?;
    path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
}

fn get_mirror(absolute: &Path) -> PathBuf {
    Path::new(ASSIGNED_DIRECTORY).components().chain(absolute.components().skip(1)).collect()
}

/// Of a directory, only the files directly in it are copied, since a name under `COB_FILE_PATH` has no `/`.
fn copy_assigned(from: &Path, to: &Path) -> io::Result<()> {
    let is_directory = from.is_dir();
    fs::create_dir_all(if is_directory { to } else { to.parent().unwrap_or(to) })?;
    let files = match is_directory {
        true => {
            fs::read_dir(from)?.map(|entry| entry.map(|entry| (entry.path(), to.join(entry.file_name())))).collect()
        }
        false => Ok(vec![(from.to_owned(), to.to_owned())]),
    };
    files?
        .iter()
        .filter(|(from, to)| from.is_file() && !to.exists())
        .try_for_each(|(from, to)| fs::copy(from, to).map(drop))
}

/// Follows symbolic links, since a copy of one would still lead to the user's file.
fn copy(from: &Path, to: &Path, scratch: &Path) -> io::Result<()> {
    let kind = fs::metadata(from)?;
    if kind.is_file() {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        fs::copy(from, to).map(drop)
    } else if !kind.is_dir() {
        Err(io::Error::other(format!("{} is neither a file nor a directory", from.display())))
    } else if from.canonicalize()? == scratch.canonicalize()? {
        Ok(())
    } else {
        fs::create_dir_all(to)?;
        fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name), scratch)
        })
    }
}
