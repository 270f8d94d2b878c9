//! Writes `ar` archives with a symbol index, in the System V format that GNU tools read.

use object::{Object, ObjectSymbol};

const HEADER: usize = 60;

/// An archive of `members`, each an object with a name of at most 15 bytes.
pub fn write(members: &[(String, Vec<u8>)]) -> Result<Vec<u8>, object::Error> {
    let (mut names, mut offsets, mut body) = (Vec::new(), Vec::new(), Vec::new());
    for (name, bytes) in members {
        for symbol in object::File::parse(&bytes[..])?.symbols() {
            if symbol.is_global() && !symbol.is_undefined() {
                names.extend(symbol.name_bytes()?.iter().chain(&[0]));
                offsets.push(body.len());
            }
        }
        append(&mut body, &format!("{name}/"), bytes);
    }
    let mut archive = object::archive::MAGIC.to_vec();
    let body_start = archive.len() + HEADER + (4 + 4 * offsets.len() + names.len()).next_multiple_of(2);
    let numbers = std::iter::once(offsets.len()).chain(offsets.iter().map(|offset| body_start + offset));
    let index: Vec<u8> = numbers.flat_map(|number| (number as u32).to_be_bytes()).chain(names).collect();
    append(&mut archive, "/", &index);
    archive.extend(body);
    Ok(archive)
}

fn append(archive: &mut Vec<u8>, name: &str, bytes: &[u8]) {
    assert!(name.len() <= 16, "the member name {name} is too long");
    archive.extend(format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes());
    archive.extend_from_slice(bytes);
    archive.resize(archive.len().next_multiple_of(2), b'\n');
}
