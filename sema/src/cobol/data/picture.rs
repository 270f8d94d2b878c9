//! PICTURE strings.

use mycc_runtime::number::{EditPicture, EditSymbol, Encoding, Format, MAX_DIGITS};

use super::{Class, Environment, MAX_SIZE};

/// Stand for the symbols that the environment can change, and for those of two letters.
const POINT: u8 = b'.';
const SEPARATOR: u8 = b',';
const CURRENCY: u8 = b'$';
const CREDIT: u8 = b'C';
const DEBIT: u8 = b'D';

/// The item's class, as if its usage were DISPLAY, and its size. `constant` gives the value of a named count.
pub(super) fn analyse(
    picture: &str,
    environment: &Environment,
    blank_when_zero: bool,
    constant: impl Fn(&str) -> Option<usize>,
) -> Result<(Class, usize), String> {
    let runs = runs(picture, environment, constant)?;
    let count =
        |symbols: &[u8]| runs.iter().filter(|(symbol, _)| symbols.contains(symbol)).map(|run| run.1).sum::<usize>();
    let total = runs.iter().map(|run| run.1).sum::<usize>();
    let only = |symbols: &[u8]| count(symbols) == total;
    let expanded = || runs.iter().flat_map(|&(symbol, count)| std::iter::repeat_n(symbol, count));
    if total > MAX_SIZE {
        return Err(format!("an item can have at most {MAX_SIZE} characters"));
    }
    if count(b"AX") > 0 {
        let inserted = |symbol| match symbol {
            b'B' => b' ',
            b'0' | b'/' => symbol,
            _ => 0,
        };
        return match () {
            () if only(b"A") => Ok((Class::Alphabetic, total)),
            () if only(b"AX9") => Ok((Class::Alphanumeric, total)),
            () if only(b"AX9B0/") => Ok((Class::AlphanumericEdited(expanded().map(inserted).collect()), total)),
            () => Err("A and X can be mixed only with 9, B, 0 and /".into()),
        };
    }
    let problem = match () {
        () if count(b"V.") > 1 => "a picture can have only one decimal point",
        () if count(b"S") > 1 || count(b"S") == 1 && runs[0].0 != b'S' => "S must come first, and only once",
        () if count(b"S") == 1 && !only(b"S9VP") => "S cannot be mixed with editing symbols; use + or -",
        () if count(b"Z") > 0 && count(b"*") > 0 => "Z and * cannot be mixed",
        () if count(b"+").min(1) + count(b"-").min(1) + count(b"CD") > 1 => "a picture can have only one kind of sign",
        () if total > EditPicture::MAX_SIZE / 2 || count(b"9Z*P") > MAX_DIGITS as usize => {
            "a number can have at most 38 digits"
        }
        () => "",
    };
    if !problem.is_empty() {
        return Err(problem.into());
    }
    let position = |symbols: &[u8]| expanded().position(|symbol| symbols.contains(&symbol));
    let first_digit = position(b"9Z*").or(position(b"+-$"));
    let scaling = count(b"P") as i32;
    let scale = |digits: usize, decimals: usize| match position(b"P") {
        Some(at) if Some(at) < first_digit => scaling + digits as i32,
        Some(_) => -scaling,
        None => decimals as i32,
    };
    if only(b"S9VP") && !blank_when_zero {
        let (digits, decimals) = (count(b"9"), expanded().skip_while(|&symbol| symbol != b'V').skip(1).count());
        let format = Format::new(Encoding::Zoned, digits as u8, scale(digits, decimals) as i8, count(b"S") > 0);
        return if digits == 0 {
            Err("a numeric picture needs a 9".into())
        } else {
            Ok((Class::Numeric(format), digits))
        };
    }
    let symbols: Vec<EditSymbol> = expanded().filter_map(|symbol| edit_symbol(symbol, environment)).collect();
    let edit = EditPicture::new(&symbols, blank_when_zero);
    if edit.digits > MAX_DIGITS as usize {
        return Err("a number can have at most 38 digits".into());
    }
    if edit.digits == 0 {
        return Err("a picture needs a place for at least one digit or character".into());
    }
    let format = Format::new(Encoding::Zoned, edit.digits as u8, scale(edit.digits, edit.decimals) as i8, edit.signed);
    let size = edit.size;
    Ok((Class::NumericEdited(edit, format), size))
}

fn edit_symbol(symbol: u8, environment: &Environment) -> Option<EditSymbol> {
    Some(match symbol {
        b'9' => EditSymbol::Nine,
        b'Z' => EditSymbol::Suppress(b' '),
        b'*' => EditSymbol::Suppress(b'*'),
        b'+' | b'-' => EditSymbol::Sign(symbol),
        b'V' => EditSymbol::AssumedPoint,
        b'B' => EditSymbol::Insert(b' '),
        b'0' | b'/' => EditSymbol::Insert(symbol),
        CURRENCY => EditSymbol::Currency(environment.currency),
        POINT => EditSymbol::Point(environment.point),
        SEPARATOR => EditSymbol::Insert(if environment.point == b'.' { b',' } else { b'.' }),
        CREDIT => EditSymbol::Credit(*b"CR"),
        DEBIT => EditSymbol::Credit(*b"DB"),
        _ => return None,
    })
}

/// Each symbol with its repetition count.
fn runs(
    picture: &str,
    environment: &Environment,
    constant: impl Fn(&str) -> Option<usize>,
) -> Result<Vec<(u8, usize)>, String> {
    let upper = picture.to_ascii_uppercase();
    let (mut rest, mut runs) = (upper.as_str(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let (symbol, length) = match rest.as_bytes() {
            [b'C', b'R', ..] => (CREDIT, 2),
            [b'D', b'B', ..] => (DEBIT, 2),
            [byte, ..] if byte.eq_ignore_ascii_case(&environment.currency) && byte.is_ascii() => (CURRENCY, 1),
            [byte @ (b'.' | b','), ..] => (if *byte == environment.point { POINT } else { SEPARATOR }, 1),
            [byte, ..] if b"AX9SVPZ*+-B0/".contains(byte) => (*byte, 1),
            // A currency sign in Latin-1 reaches us as the replacement character.
            _ if first == char::REPLACEMENT_CHARACTER && !environment.currency.is_ascii() => {
                (CURRENCY, first.len_utf8())
            }
            [b'N' | b'G' | b'U', ..] => return Err("national and DBCS pictures are not supported".into()),
            _ => return Err(format!("`{first}` is not a picture symbol")),
        };
        rest = &rest[length..];
        let mut count = 1;
        if let Some(inner) = rest.strip_prefix('(') {
            let (written, after) = inner.split_once(')').ok_or("this picture has an unclosed parenthesis")?;
            let number = written.parse::<u128>().ok().map(|count| count.min(MAX_SIZE as u128 + 1) as usize);
            count = number
                .or_else(|| constant(written))
                .filter(|&count| count > 0)
                .ok_or("a repetition count must be a positive integer")?;
            rest = after;
        }
        runs.push((symbol, count));
    }
    Ok(runs)
}
