//! `mycc nm`: symbols, in GNU nm's format.

use std::ffi::CString;
use std::io::Write;
use std::path::Path;

use mycc_linker::nm::Symbol;

use super::executable::Executable;
use crate::cli::Arguments;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(Default)]
struct Settings {
    extern_only: bool,
    undefined_only: bool,
    defined_only: bool,
    numeric_sort: bool,
    no_sort: bool,
    names_files: bool,
}

pub fn command(arguments: Arguments) -> Outcome<i32> {
    let mut settings = Settings::default();
    let mut files = super::operands(arguments, |arguments| {
        let switches = [
            ("-g --extern-only", &mut settings.extern_only),
            ("-u --undefined-only", &mut settings.undefined_only),
            ("-U --defined-only", &mut settings.defined_only),
            ("-n --numeric-sort", &mut settings.numeric_sort),
            ("-p --no-sort", &mut settings.no_sort),
        ];
        Ok(super::take_switch(arguments, switches))
    })?;
    files.extend(files.is_empty().then(|| "a.out".into()));
    settings.names_files = files.len() > 1;
    // SAFETY: nothing else is running yet. GNU nm sorts names as the user's locale does.
    unsafe { libc::setlocale(libc::LC_COLLATE, c"".as_ptr()) };
    let mut status = 0;
    for path in &files {
        let mut text = Vec::new();
        let listed = list(path.as_ref(), &settings, &mut text);
        output::to_stdout(&text)?;
        if let Err(failure) = listed {
            status = failure.report();
        }
    }
    Ok(status)
}

fn list(path: &Path, settings: &Settings, out: &mut Vec<u8>) -> Outcome<()> {
    let file = Executable::read(path)?;
    let listings = mycc_linker::nm::list(&file.module, file.side_file.as_deref())
        .map_err(|problem| Failure::Error(format!("cannot list {}: {problem}", path.display())))?;
    if settings.names_files {
        let _ = writeln!(out, "\n{}:", path.display());
    }
    let mut result = Ok(());
    for listing in listings {
        let name = listing.member.clone().unwrap_or_else(|| path.display().to_string());
        let mut symbols = match listing.symbols {
            Ok(symbols) => symbols,
            Err(problem) => {
                result = Err(Failure::Error(format!("cannot list {name} in {}: {problem}", path.display())));
                continue;
            }
        };
        if let Some(member) = listing.member {
            let _ = writeln!(out, "\n{member}:");
        }
        if symbols.is_empty() {
            output::to_stderr(&format!("mycc nm: {name}: no symbols\n"));
        }
        symbols.retain(|symbol| {
            let hidden_kind = if symbol.value.is_some() { settings.undefined_only } else { settings.defined_only };
            !hidden_kind && (symbol.is_global || !settings.extern_only)
        });
        if !settings.no_sort {
            symbols
                .sort_by_cached_key(|symbol| (symbol.value.filter(|_| settings.numeric_sort), collation_key(symbol)));
        }
        for Symbol { name, value, letter, .. } in symbols {
            let _ = write!(out, "{:16} {letter} ", value.map(|value| format!("{value:016x}")).unwrap_or_default());
            out.extend(name);
            out.push(b'\n');
        }
    }
    result
}

fn collation_key(symbol: &Symbol) -> Vec<u8> {
    let name = CString::new(&symbol.name[..]).unwrap_or_default();
    // SAFETY: the name is a C string, and the key has room for what the first call measured.
    unsafe {
        let mut key = vec![0; libc::strxfrm(std::ptr::null_mut(), name.as_ptr(), 0) + 1];
        libc::strxfrm(key.as_mut_ptr().cast(), name.as_ptr(), key.len());
        key
    }
}
