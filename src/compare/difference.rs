//! Finds the first place where two runs differ, however much they wrote.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::supervisor::Record;
use crate::failure::Outcome;
use crate::process;

/// How much of a long line is shown, before and after the first byte that differs.
const SHOWN: (u64, usize) = (40, 60);

pub struct Difference {
    pub place: String,
    pub line: Option<u64>,
    pub expected: String,
    pub found: String,
}

pub fn first(reference: &Record, other: &Record) -> Outcome<Option<Difference>> {
    if std::ptr::eq(reference, other) {
        return Ok(None);
    }
    search(reference, other).map_err(|error| process::system_failure("compare the results", &error))
}

fn search(reference: &Record, other: &Record) -> io::Result<Option<Difference>> {
    if let Some(difference) = in_files("standard output", [(&reference.stdout, 0), (&other.stdout, 0)])? {
        return Ok(Some(difference));
    }
    if reference.status != other.status {
        let [expected, found] = [reference, other].map(|record| record.status.to_string());
        return Ok(Some(Difference { place: "exit status".to_owned(), line: None, expected, found }));
    }
    if let Some(difference) = in_directories(Path::new(""), [&reference.directory, &other.directory])? {
        return Ok(Some(difference));
    }
    // Each engine describes a crash in its own way.
    let crashes = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
    if crashes.contains(&(reference.status - 128)) {
        return Ok(None);
    }
    in_files("standard error", [reference, other].map(|record| (&record.stderr, record.stderr_start)))
}

fn in_directories(within: &Path, roots: [&PathBuf; 2]) -> io::Result<Option<Difference>> {
    let mut names = BTreeSet::new();
    for root in roots {
        fs::read_dir(root.join(within))?
            .try_for_each(|entry| entry.map(|entry| _ = names.insert(entry.file_name())))?;
    }
    for name in names.into_iter().map(|name| within.join(name)) {
        let place = format!("file {}", name.display());
        let paths = roots.map(|root| root.join(&name));
        let [expected, found] = paths.each_ref().map(|path| kind(path));
        let difference = if expected != found {
            Some(Difference { place, line: None, expected, found })
        } else if paths[0].is_symlink() {
            None
        } else if paths[0].is_dir() {
            in_directories(&name, roots)?
        } else if paths[0].is_file() {
            in_files(&place, [(&paths[0], 0), (&paths[1], 0)])?
        } else {
            None
        };
        if difference.is_some() {
            return Ok(difference);
        }
    }
    Ok(None)
}

fn kind(path: &Path) -> String {
    match (fs::read_link(path), fs::metadata(path)) {
        (Ok(target), _) => format!("(a link to {})", target.display()),
        (_, Ok(kind)) if kind.is_dir() => "(a directory)".to_owned(),
        (_, Ok(kind)) if kind.is_file() => "(a file)".to_owned(),
        (_, Ok(_)) => "(a special file)".to_owned(),
        (_, Err(_)) => "(no such file)".to_owned(),
    }
}

/// Compares two files, each from an offset on.
fn in_files(place: &str, files: [(&PathBuf, u64); 2]) -> io::Result<Option<Difference>> {
    let open = |(path, start)| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start)).map(|_| BufReader::with_capacity(1 << 16, file))
    };
    let (mut one, mut other) = (open(files[0])?, open(files[1])?);
    let (mut offset, mut line, mut line_start) = (0, 1, 0);
    loop {
        let (ours, theirs) = (one.fill_buf()?, other.fill_buf()?);
        if ours.is_empty() && theirs.is_empty() {
            return Ok(None);
        }
        let same =
            if ours == theirs { ours.len() } else { ours.iter().zip(theirs).take_while(|(a, b)| a == b).count() };
        if same == 0 {
            break;
        }
        line += memchr::memchr_iter(b'\n', &ours[..same]).count() as u64;
        line_start = memchr::memrchr(b'\n', &ours[..same]).map_or(line_start, |end| offset + end as u64 + 1);
        offset += same as u64;
        one.consume(same);
        other.consume(same);
    }
    let from = line_start.max(offset.saturating_sub(SHOWN.0));
    let excerpt = |file: &File, start: u64| {
        let mut bytes = vec![0; (offset - from) as usize + SHOWN.1];
        let count = file.read_at(&mut bytes, start + from)?;
        let end = memchr::memchr(b'\n', &bytes[..count]);
        let after = match end {
            Some(_) => "",
            None if count == bytes.len() => "...",
            None => "(the end)",
        };
        let before = if from > line_start { "..." } else { "" };
        io::Result::Ok(format!("{before}{}{after}", printable(&bytes[..end.unwrap_or(count)])))
    };
    let (expected, found) = (excerpt(one.get_ref(), files[0].1)?, excerpt(other.get_ref(), files[1].1)?);
    Ok(Some(Difference { place: place.to_owned(), line: Some(line), expected, found }))
}

/// Spells out what would be invisible, or would act on the terminal.
fn printable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            if letter.is_control() { text.extend(letter.escape_debug()) } else { text.push(letter) }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    let spaces = text.len() - text.trim_end_matches(' ').len();
    text.trim_end_matches(' ').to_owned() + &"·".repeat(spaces)
}
