//! What the test programs share.

use std::path::{Path, PathBuf};

pub const MYCC: &str = env!("CARGO_BIN_EXE_mycc");

/// The entries of a directory, in order.
pub fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["c", "cob", "cbl", "src", "ir"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

/// Each case under `tests/KIND/AREA`, a source file or a directory of them, with its name as `AREA/NAME`.
pub fn cases(kind: &str) -> Vec<(String, PathBuf)> {
    let areas = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(kind));
    let paths = areas.iter().flat_map(|area| entries(area)).filter(|path| path.is_dir() || is_source(path));
    let name = |path: &Path| {
        format!("{}/{}", path.parent().unwrap().file_name().unwrap().display(), path.file_stem().unwrap().display())
    };
    paths.map(|path| (name(&path), path)).collect()
}

/// Copies a case into `directory`, and gives the names of its source files.
pub fn copy_case(case: &Path, directory: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for path in if case.is_dir() { entries(case) } else { vec![case.to_owned()] } {
        let name = Path::new(path.file_name().unwrap());
        if path.is_dir() {
            std::fs::create_dir(directory.join(name)).unwrap();
            copy_case(&path, &directory.join(name));
        } else {
            std::fs::copy(&path, directory.join(name)).unwrap();
            sources.extend(is_source(name).then(|| name.to_owned()));
        }
    }
    sources
}

/// The words of the case's `.args` file.
pub fn arguments(case: &Path) -> Vec<String> {
    shlex::split(&std::fs::read_to_string(case.with_extension("args")).unwrap_or_default()).unwrap()
}
