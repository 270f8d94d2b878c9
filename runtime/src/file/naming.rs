//! Maps the name in an ASSIGN clause to a path, as GnuCOBOL does.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::{State, text};

/// The name that an item holds.
pub(crate) fn trim_name(item: &[u8]) -> &[u8] {
    text::trim_end(&item[..text::find(item, &[0])])
}

/// For the name N, the variables `DD_N`, `dd_N` and `N` are tried before N itself. `$N/file` names a directory so.
pub(crate) fn resolve_path(state: &State, name: &[u8]) -> PathBuf {
    let find_mapping = |name: &[u8]| {
        let values = [&b"DD_"[..], b"dd_", b""].map(|prefix| state.variable(&[prefix, name].concat()));
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let (first, rest) = name.split_at(text::find(name, b"/"));
    let variable = first.strip_prefix(b"$").or(rest.is_empty().then_some(first));
    let name = variable.and_then(find_mapping).map_or_else(|| name.to_vec(), |value| [&value, rest].concat());
    let directory = state.variable(b"COB_FILE_PATH").filter(|directory| !directory.is_empty() && !name.contains(&b'/'));
    OsString::from_vec(directory.map(|directory| [&directory[..], b"/", &name].concat()).unwrap_or(name)).into()
}
