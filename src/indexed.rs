//! `mycc indexed`: moves records between an indexed file and a sequential one.

use std::path::PathBuf;

use mycc_runtime::file::{Description, Key, Organization, transfer};

use crate::cli::Arguments;
use crate::failure::{Failure, Outcome};
use crate::output;

pub const HELP: &str = "\
Moves the records of a COBOL indexed file to a sequential file, and back.

Usage
  mycc indexed unload INDEXED OUTPUT [--lines]
  mycc indexed load INPUT INDEXED --record [MIN-]MAX --key START:LENGTH [ALTERNATE...] [--lines]
  mycc indexed describe INDEXED       print the options that would load it again

Options
  --record [MIN-]MAX          the length of the records, in bytes
  --key START:LENGTH          the prime key; START is counted from 1
  --alternate START:LENGTH    an alternate key, in the order of the SELECT entry
  --duplicates START:LENGTH   an alternate key WITH DUPLICATES
  --lines                     the sequential file is line sequential

Example
  mycc indexed load customers.seq customers.dat --record 120 --key 1:9 --duplicates 10:7
";

const MAX_RECORD: usize = 1 << 26;
const MAX_KEYS: usize = 250;

pub fn indexed(mut arguments: Arguments) -> Outcome<i32> {
    let (mut words, mut lines, mut lengths, mut prime, mut alternates) = (Vec::new(), false, None, None, Vec::new());
    while !arguments.is_empty() {
        if arguments.flag("--help") || arguments.flag("-h") {
            return output::to_stdout(HELP.as_bytes()).map(|()| 0);
        } else if arguments.flag("--lines") {
            lines = true;
        } else if let Some(value) = arguments.value("--record")? {
            let value = value.to_string_lossy();
            lengths = Some(numbers(value.split_once('-').unwrap_or((&value, &value)), "--record [MIN-]MAX")?);
        } else if let Some(key) = key(&mut arguments, "--key")? {
            prime = Some(key);
        } else if let Some(key) = key(&mut arguments, "--alternate")? {
            alternates.push(key);
        } else if let Some(key) = key(&mut arguments, "--duplicates")? {
            alternates.push(Key { duplicates: true, ..key });
        } else if arguments.peek().starts_with('-') {
            return Err(usage(&format!("`mycc indexed` has no option `{}`", arguments.peek())));
        } else {
            words.extend(arguments.take().map(PathBuf::from));
        }
    }
    let said = match (words.first().and_then(|action| action.to_str()), words.get(1..).unwrap_or_default()) {
        (Some("describe"), [file]) => transfer::describe(file).map(|description| options_for(&description)),
        (Some("unload"), [file, flat]) => {
            output::refuse_overwriting(flat, [&**file])?;
            transfer::unload(file, flat, lines).map(|count| format!("{count} records unloaded"))
        }
        (Some("load"), [flat, file]) => {
            output::refuse_overwriting(file, [&**flat])?;
            let ((min_length, max_length), prime) =
                lengths.zip(prime).ok_or_else(|| usage("loading needs --record and --key"))?;
            let keys: Vec<Key> = [prime].into_iter().chain(alternates).collect();
            if min_length > max_length
                || keys.len() > MAX_KEYS
                || keys.iter().any(|key| key.offset + key.size > min_length)
            {
                return Err(usage("every key must lie inside the shortest record"));
            }
            let organization = Organization::Indexed;
            let description = Description {
                organization,
                sequential_access: false,
                optional: false,
                ebcdic: false,
                min_length,
                max_length,
                keys,
            };
            transfer::load(flat, file, &description, lines).map(|count| format!("{count} records loaded"))
        }
        _ => return Err(usage("`mycc indexed` takes load, unload or describe, and their files")),
    };
    output::to_stdout((said.map_err(Failure::Error)? + "\n").as_bytes()).map(|()| 0)
}

fn usage(problem: &str) -> Failure {
    Failure::Usage(format!("{problem}; see `mycc indexed --help`"))
}

fn numbers((first, second): (&str, &str), form: &str) -> Outcome<(usize, usize)> {
    let number = |text: &str| text.parse().ok().filter(|number| (1..=MAX_RECORD).contains(number));
    number(first)
        .zip(number(second))
        .ok_or_else(|| usage(&format!("expected {form}, with numbers from 1 to {MAX_RECORD}")))
}

fn key(arguments: &mut Arguments, option: &str) -> Outcome<Option<Key>> {
    let Some(value) = arguments.value(option)? else { return Ok(None) };
    let (start, size) =
        numbers(value.to_string_lossy().split_once(':').unwrap_or_default(), &format!("{option} START:LENGTH"))?;
    Ok(Some(Key { offset: start - 1, size, duplicates: false }))
}

fn options_for(Description { min_length, max_length, keys, .. }: &Description) -> String {
    let least = if min_length == max_length { String::new() } else { format!("{min_length}-") };
    let keys = keys.iter().enumerate().map(|(index, key)| {
        let option = if index == 0 {
            "key"
        } else if key.duplicates {
            "duplicates"
        } else {
            "alternate"
        };
        format!(" --{option} {}:{}", key.offset + 1, key.size)
    });
    format!("--record {least}{max_length}{}", keys.collect::<String>())
}
