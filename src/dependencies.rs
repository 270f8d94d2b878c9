//! Rules for `make` that list the headers and copybooks a source file reads: `-M`, `-MD` and their kin.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mycc_source::FileId;

use crate::cli::{Arguments, Source};
use crate::failure::Outcome;
use crate::output;
use crate::session::Session;

#[derive(Clone, Default)]
pub struct Settings {
    is_wanted: bool,
    /// `-M` and `-MM`: the rule is written instead of anything else.
    pub is_only_output: bool,
    omits_system_headers: bool,
    /// `-MP`: an empty rule for each header, so that deleting one does not stop `make`.
    has_phony_targets: bool,
    file: Option<PathBuf>,
    /// Already quoted for `make`.
    targets: Vec<Vec<u8>>,
}

impl Settings {
    /// Takes the next option if it is about dependencies.
    pub fn take(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        // The kernel's spelling, `-Wp,-MD,FILE`, names the file at once.
        for flag in ["-MD", "-MMD"] {
            if let Some(file) = arguments.suffix(&format!("-Wp,{flag},")) {
                arguments.insert([flag.into(), "-MF".into(), file].into_iter());
            }
        }
        if let Some(flag) = ["-M", "-MM", "-MD", "-MMD"].into_iter().find(|flag| arguments.flag(flag)) {
            (self.is_wanted, self.omits_system_headers) = (true, flag.starts_with("-MM"));
            if !flag.ends_with('D') {
                self.is_only_output = true;
                arguments.insert(["-E".into()].into_iter());
            }
        } else if arguments.flag("-MP") {
            self.has_phony_targets = true;
        } else if let Some(file) = arguments.value("-MF")? {
            self.file = Some(file.into());
        } else if let Some(target) = arguments.value("-MT")? {
            self.targets.push(target.as_bytes().to_vec());
        } else if let Some(target) = arguments.value("-MQ")? {
            self.targets.push(quoted(target.as_ref()));
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// Writes the rule, if one is wanted, for a source that has just been read as `main`.
pub fn write(session: &Session, source: &Source, main: FileId) -> Outcome<()> {
    let (options, settings) = (&session.options, &session.options.dependencies);
    if !settings.is_wanted {
        return Ok(());
    }
    let mut headers: Vec<&Path> = Vec::new();
    for (_, file) in session.sources.files().filter(|(id, file)| *id > main && !file.included_at.is_none()) {
        let is_omitted = settings.omits_system_headers && options.frontend.c.options.is_system_header(&file.path);
        if !is_omitted && !headers.contains(&&*file.path) && file.path.exists() {
            headers.push(&file.path);
        }
    }
    let product = options.output.clone().filter(|_| !settings.is_only_output);
    let product = product.unwrap_or_else(|| Path::new(source.path.file_name().unwrap_or_default()).with_extension("o"));
    let mut rule = if settings.targets.is_empty() { quoted(&product) } else { settings.targets.join(&b' ') };
    rule.extend([b": ".to_vec(), quoted(&source.path)].concat());
    rule.extend(headers.iter().flat_map(|header| [b" \\\n ".to_vec(), quoted(header)].concat()));
    rule.push(b'\n');
    if settings.has_phony_targets {
        rule.extend(headers.iter().flat_map(|header| [quoted(header), b":\n".to_vec()].concat()));
    }
    let default_path = match settings.is_only_output {
        true => options.output.clone().unwrap_or("-".into()),
        false => product.with_extension("d"),
    };
    session.write(settings.file.as_ref().unwrap_or(&default_path), &rule, output::DATA_MODE)
}

/// A path as one word of a makefile.
fn quoted(path: &Path) -> Vec<u8> {
    let escape = |byte| match byte {
        b' ' | b'\t' | b'#' => Some(b'\\'),
        b'$' => Some(b'$'),
        _ => None,
    };
    path.as_os_str().as_bytes().iter().flat_map(|&byte| escape(byte).into_iter().chain([byte])).collect()
}
