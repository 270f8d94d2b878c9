//! `printf` and `scanf`.
//!
//! The host's library does the converting, but never sees the guest's format. That is parsed here and written anew,
//! each conversion with an argument that has been checked for it, so the two cannot disagree about a pointer.

use super::Handler;
use crate::Process;
use crate::fault::Served;
use crate::memory::Access;
use smallvec::SmallVec;
use std::ffi::c_void;

/// x86-64's `va_list`.
#[repr(C)]
struct HostList {
    used_registers: [u32; 2],
    stack: *const u64,
    saved_registers: *const c_void,
}

type Text = *const c_void;

unsafe extern "C" {
    fn vfprintf(stream: *mut libc::FILE, format: Text, list: &mut HostList) -> i32;
    fn vfwprintf(stream: *mut libc::FILE, format: Text, list: &mut HostList) -> i32;
    fn vsnprintf(buffer: *mut u8, size: u64, format: Text, list: &mut HostList) -> i32;
    fn vswprintf(buffer: *mut u8, size: u64, format: Text, list: &mut HostList) -> i32;
    fn __isoc99_vfscanf(stream: *mut c_void, format: Text, list: &mut HostList) -> i32;
    fn __isoc99_vfwscanf(stream: *mut c_void, format: Text, list: &mut HostList) -> i32;
    fn __isoc99_vsscanf(text: *mut c_void, format: Text, list: &mut HostList) -> i32;
    fn __isoc99_vswscanf(text: *mut c_void, format: Text, list: &mut HostList) -> i32;
}

/// The guest's variadic arguments: those in the saved registers, then those on the stack.
struct GuestList {
    registers: std::ops::Range<u64>,
    stack: u64,
}

impl GuestList {
    /// RV64's own `va_list`, which is the address of the next argument.
    fn at(stack: u64) -> Self {
        Self { registers: 0..0, stack }
    }

    /// A `va_list` of mycc's, which is laid out as x86-64's is.
    fn read(process: &Process, list: u64) -> Served<Self> {
        let used = u64::from(process.memory.read_u32(list)?);
        let (stack, saved) = (process.memory.read_u64(list + 8)?, process.memory.read_u64(list + 16)?);
        Ok(Self { registers: saved.wrapping_add(used)..saved.wrapping_add(64), stack })
    }

    /// The address of the next word.
    fn advance(&mut self, alignment: u64) -> u64 {
        let align = |address: u64| address.wrapping_add(alignment - 1) & !(alignment - 1);
        self.registers.start = align(self.registers.start);
        let next = if self.registers.is_empty() { &mut self.stack } else { &mut self.registers.start };
        let address = align(*next);
        *next = address.wrapping_add(8);
        address
    }
}

/// The private names take mycc's `va_list`, and the public ones RV64's, for objects that gcc made.
pub const SERVICES: &[(&str, Handler)] = &[
    ("__mycc_vfprintf", print::<1, true>),
    ("__mycc_vfwprintf", print::<4, true>),
    ("vfprintf", print::<1, false>),
    ("vprintf", |process| {
        let [format, next] = process.arguments();
        process.print_to(process.standard_output()?, format, 1, GuestList::at(next))
    }),
    ("__mycc_vsnprintf", |process| {
        let [buffer, size, format, list] = process.arguments();
        process.print_into(buffer, size, format, GuestList::read(process, list)?)
    }),
    ("vsnprintf", |process| {
        let [buffer, size, format, next] = process.arguments();
        process.print_into(buffer, size, format, GuestList::at(next))
    }),
    ("vsprintf", |process| {
        let [buffer, format, next] = process.arguments();
        process.print_into(buffer, u64::MAX, format, GuestList::at(next))
    }),
    ("__mycc_vswprintf", |process| {
        let [buffer, size, format, list] = process.arguments();
        let call = process.prepare_print(format, 4, GuestList::read(process, list)?)?;
        let buffer = process.memory.bytes_mut(buffer, size.saturating_mul(4))?.as_mut_ptr();
        // SAFETY: the buffer has that size, and `call` matches its format.
        process.on_host(|| unsafe { vswprintf(buffer, size, call.format(), &mut call.list()) } as u64)
    }),
    ("__mycc_vfscanf", scan::<1, true>),
    ("__mycc_vfwscanf", scan::<4, true>),
    ("__mycc_vsscanf", scan::<1, false>),
    ("__mycc_vswscanf", scan::<4, false>),
];

/// A format for the host, and arguments that match it.
#[derive(Default)]
struct Call {
    width: usize,
    format: Vec<u8>,
    /// In pairs, for the alignment of `long double`.
    arguments: SmallVec<u128, 4>,
    words: usize,
}

impl Call {
    fn put(&mut self, character: u32) {
        if self.width == 1 { self.format.push(character as u8) } else { self.format.extend(character.to_le_bytes()) }
    }

    fn put_text(&mut self, text: &str) {
        text.bytes().for_each(|byte| self.put(byte.into()));
    }

    fn put_number(&mut self, number: u64) {
        if number >= 10 {
            self.put_number(number / 10);
        }
        self.put(u32::from(b'0') + (number % 10) as u32);
    }

    fn push(&mut self, word: u64) {
        match self.arguments.last_mut().filter(|_| self.words % 2 == 1) {
            Some(pair) => *pair |= u128::from(word) << 64,
            None => self.arguments.push(word.into()),
        }
        self.words += 1;
    }

    fn format(&self) -> Text {
        self.format.as_ptr().cast()
    }

    /// With every register marked as used, all arguments come from the stack area.
    fn list(&self) -> HostList {
        HostList { used_registers: [48, 176], stack: self.arguments.as_ptr().cast(), saved_registers: std::ptr::null() }
    }
}

/// What remains of the guest's format.
struct Reader<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl Reader<'_> {
    fn peek(&self) -> Option<u32> {
        Some(if self.width == 1 {
            (*self.bytes.first()?).into()
        } else {
            u32::from_le_bytes(*self.bytes.first_chunk()?)
        })
    }

    fn next(&mut self) -> Option<u32> {
        self.peek().inspect(|_| self.bytes = &self.bytes[self.width..])
    }

    fn take(&mut self, set: &str) -> Option<u8> {
        let found = u8::try_from(self.peek()?).ok().filter(|byte| set.as_bytes().contains(byte))?;
        self.next().map(|_| found)
    }

    fn number(&mut self) -> Option<u64> {
        let digits = std::iter::from_fn(|| self.take("0123456789")).map(|digit| u64::from(digit - b'0'));
        digits.reduce(|sum, digit| (sum * 10 + digit).min(1 << 40))
    }

    /// The index of the argument that `N$` names.
    fn position(&mut self) -> Option<usize> {
        let before = self.bytes;
        let position = self.number().filter(|&number| (1..=4096).contains(&number) && self.take("$").is_some());
        self.bytes = if position.is_some() { self.bytes } else { before };
        position.map(|number| number as usize - 1)
    }

    /// The size of the integer that a length modifier asks for, and whether it asks for a `long double`.
    fn length(&mut self) -> (u64, bool) {
        match self.take("hlLqjzZt") {
            None => (4, false),
            Some(b'h') => (if self.take("h").is_some() { 1 } else { 2 }, false),
            Some(b'l') => (8, self.take("l").is_some()),
            Some(other) => (8, matches!(other, b'L' | b'q')),
        }
    }
}

fn modifier(size: u64) -> &'static str {
    ["hh", "h", "", "l"][size.ilog2() as usize]
}

#[derive(Clone, Copy)]
enum Amount {
    Fixed(u64),
    Argument(usize),
}

/// One conversion of `printf`, and the text before it.
struct Conversion<'a> {
    before: &'a [u8],
    flags: &'a [u8],
    width: Option<Amount>,
    precision: Option<Amount>,
    size: u64,
    extended: bool,
    /// 0 if there is only text.
    letter: u8,
    argument: usize,
}

/// The conversions, and for each argument whether it is a `long double`.
fn parse_print<'a>(mut reader: Reader<'a>) -> (SmallVec<Conversion<'a>, 6>, SmallVec<bool, 16>) {
    let (mut conversions, mut extended_arguments, mut next) = (SmallVec::new(), SmallVec::new(), 0);
    let mut claim = |position: Option<usize>, extended: bool| {
        let index = position.unwrap_or(next);
        next += usize::from(position.is_none());
        extended_arguments.resize(extended_arguments.len().max(index + 1), false);
        extended_arguments[index] |= extended;
        index
    };
    let since = |start: &'a [u8], reader: &Reader| &start[..start.len() - reader.bytes.len()];
    while !reader.bytes.is_empty() {
        let start = reader.bytes;
        while reader.peek().is_some_and(|character| character != '%' as u32) {
            reader.next();
        }
        let before = since(start, &reader);
        reader.next();
        let position = reader.position();
        let flags_start = reader.bytes;
        while reader.take("-+ #0'").is_some() {}
        let flags = since(flags_start, &reader);
        let mut amount = |reader: &mut Reader| match reader.take("*") {
            Some(_) => Some(Amount::Argument(claim(reader.position(), false))),
            None => reader.number().map(Amount::Fixed),
        };
        let width = amount(&mut reader);
        let precision = reader.take(".").map(|_| amount(&mut reader).unwrap_or(Amount::Fixed(0)));
        let (size, extended) = reader.length();
        let letter = reader.take("diouxXbBeEfFgGaAcCsSpnm%").unwrap_or(0);
        let extended = extended && b"eEfFgGaA".contains(&letter);
        let argument = if matches!(letter, 0 | b'm' | b'%') { 0 } else { claim(position, extended) };
        // What is no conversion is printed as it stands.
        let before = if letter == 0 { since(start, &reader) } else { before };
        conversions.push(Conversion { before, flags, width, precision, size, extended, letter, argument });
    }
    (conversions, extended_arguments)
}

fn print<const WIDTH: u64, const PRIVATE: bool>(process: &mut Process) -> Served<u64> {
    let [guest, format, list] = process.arguments();
    let (stream, next) =
        (process.stream(guest)?, if PRIVATE { GuestList::read(process, list)? } else { GuestList::at(list) });
    let result = process.print_to(stream.host, format, WIDTH, next)?;
    process.mirror_flags(stream).map(|()| result)
}

impl Process {
    fn guest_format(&self, address: u64, width: u64) -> Served<SmallVec<u8, 128>> {
        if width == 1 {
            return Ok(SmallVec::from(self.memory.string(address)?));
        }
        let mut length = 0;
        while self.memory.read_u32(address + length)? != 0 {
            length += 4;
        }
        Ok(SmallVec::from(self.memory.bytes(address, length)?))
    }

    fn print_to(&mut self, stream: *mut libc::FILE, format: u64, width: u64, next: GuestList) -> Served<u64> {
        let call = self.prepare_print(format, width, next)?;
        let print = if width == 1 { vfprintf } else { vfwprintf };
        // SAFETY: the stream is open, and `call` matches its format.
        self.on_host(|| unsafe { print(stream, call.format(), &mut call.list()) } as u64)
    }

    /// Only the bytes that are written need be there, whatever `size` says.
    fn print_into(&mut self, buffer: u64, size: u64, format: u64, next: GuestList) -> Served<u64> {
        let call = self.prepare_print(format, 1, next)?;
        let mut text: SmallVec<u8, 256> = std::iter::repeat_n(0, size.min(256) as usize).collect();
        loop {
            let (start, room) = (text.as_mut_ptr(), text.len() as u64);
            // SAFETY: the buffer has that size, and `call` matches its format.
            let result = self.on_host(|| unsafe { vsnprintf(start, room, call.format(), &mut call.list()) })?;
            let wanted = size.min(result.max(0) as u64 + 1);
            if wanted <= room {
                self.memory.write(buffer, &text[..wanted as usize])?;
                return Ok(result as u64);
            }
            self.memory.check(buffer, wanted, Access::WRITE)?;
            text.resize(wanted as usize, 0);
        }
    }

    fn prepare_print(&mut self, format: u64, width: u64, mut list: GuestList) -> Served<Call> {
        let format = self.guest_format(format, width)?;
        let (conversions, extended_arguments) = parse_print(Reader { bytes: &format, width: width as usize });
        let mut values = SmallVec::<_, 8>::new();
        for extended in extended_arguments {
            let low = self.memory.read_u64(list.advance(if extended { 16 } else { 8 }))?;
            values.push([low, if extended { self.memory.read_u64(list.advance(8))? } else { 0 }]);
        }
        let mut call =
            Call { width: width as usize, format: Vec::with_capacity(2 * format.len() + 8), ..Call::default() };
        for conversion in conversions {
            let mut before = Reader { bytes: conversion.before, width: call.width };
            while let Some(character) = before.next() {
                if character == '%' as u32 { call.put_text("%%") } else { call.put(character) }
            }
            if conversion.letter != 0 {
                self.add_conversion(&mut call, &conversion, &values)?;
            }
        }
        call.put(0);
        Ok(call)
    }

    fn add_conversion(&mut self, call: &mut Call, conversion: &Conversion, values: &[[u64; 2]]) -> Served {
        let Conversion { size, extended, letter, .. } = *conversion;
        let evaluate = |amount| match amount {
            Amount::Fixed(number) => number as i64,
            Amount::Argument(index) => (values[index][0] as i32).into(),
        };
        call.put_text("%");
        call.format.extend(conversion.flags);
        if let Some(width) = conversion.width.map(evaluate).filter(|&width| width != 0) {
            call.put_text(if width < 0 { "-" } else { "" });
            call.put_number(width.unsigned_abs());
        }
        let precision = conversion.precision.and_then(|amount| u64::try_from(evaluate(amount)).ok());
        if let Some(precision) = precision {
            call.put_text(".");
            call.put_number(precision);
        }
        let is_wide = letter.is_ascii_uppercase() || size == 8;
        call.put_text(match letter {
            _ if extended => "L",
            b'c' | b's' if is_wide => "l",
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' | b'n' => modifier(size),
            _ => "",
        });
        call.put(letter.into());
        match (letter, values.get(conversion.argument).copied().unwrap_or_default()) {
            (b'm' | b'%', _) => {}
            (_, halves) if extended => {
                call.words = call.words.next_multiple_of(2);
                halves.into_iter().for_each(|half| call.push(half));
            }
            (b's' | b'S', [address, _]) if address != 0 => {
                // A precision counts characters of the output, which for wide output may each take several bytes.
                let bound = precision.filter(|_| call.width == 1 || is_wide);
                call.push(self.checked_string(address, if is_wide { 4 } else { 1 }, bound)?);
            }
            (b'n', [address, _]) => call.push(self.checked_buffer(address, size, Access::WRITE)?),
            (_, [word, _]) => call.push(word),
        }
        Ok(())
    }
}

/// A string that the host scans into memory of its own, since only it knows how long that will be.
struct Scanned {
    host: Box<*mut u8>,
    /// The guest's buffer, or with `allocates` where the address of a new one goes.
    address: u64,
    allocates: bool,
    width: u64,
}

impl Drop for Scanned {
    fn drop(&mut self) {
        // SAFETY: null, or what `scanf` allocated.
        unsafe { libc::free(self.host.cast()) }
    }
}

fn scan<const WIDTH: u64, const STREAM: bool>(process: &mut Process) -> Served<u64> {
    let [source, format, list] = process.arguments();
    let (call, strings) = process.prepare_scan(format, WIDTH, GuestList::read(process, list)?)?;
    let stream = if STREAM { Some(process.stream(source)?) } else { None };
    let (scan, source): (unsafe extern "C" fn(_, _, &mut _) -> _, _) = match stream {
        Some(stream) => (if WIDTH == 1 { __isoc99_vfscanf } else { __isoc99_vfwscanf }, stream.host.cast()),
        None => (
            if WIDTH == 1 { __isoc99_vsscanf } else { __isoc99_vswscanf },
            process.memory.terminated(source, WIDTH)? as _,
        ),
    };
    // SAFETY: the source is an open stream or a checked string, and `call` matches its format.
    let result = process.on_host(|| unsafe { scan(source, call.format(), &mut call.list()) })?;
    for string in strings.iter().filter(|string| !string.host.is_null()) {
        // SAFETY: `scanf` stored a terminated string of this width there.
        let bytes = unsafe {
            let length =
                if string.width == 1 { libc::strlen(string.host.cast()) } else { libc::wcslen(string.host.cast()) };
            std::slice::from_raw_parts(*string.host, (length + 1) * string.width as usize)
        };
        let mut address = string.address;
        if string.allocates {
            address = process.malloc(bytes.len() as u64, 16, false)?;
            process.memory.write_u64(string.address, address)?;
        }
        process.memory.write(address, bytes)?;
    }
    stream.into_iter().try_for_each(|stream| process.mirror_flags(stream))?;
    Ok(result as u64)
}

impl Process {
    fn prepare_scan(&mut self, format: u64, width: u64, mut list: GuestList) -> Served<(Call, Vec<Scanned>)> {
        let format = self.guest_format(format, width)?;
        let mut reader = Reader { bytes: &format, width: width as usize };
        let (mut call, mut strings, mut next) = (Call { width: width as usize, ..Call::default() }, Vec::new(), 0);
        let mut places = Vec::new();
        while let Some(character) = reader.next() {
            if character != '%' as u32 {
                call.put(character);
                continue;
            }
            let position = reader.position();
            let assigns = reader.take("*").is_none();
            let limit = reader.number().filter(|&limit| (1..1 << 30).contains(&limit));
            let allocates = reader.take("m").is_some();
            let (size, extended) = reader.length();
            // Scanning stops at what is no conversion.
            let Some(letter) = reader.take(if allocates { "sS[" } else { "diouxXneEfFgGaApcCsS[%" }) else { break };
            let character_width = if size == 8 || matches!(letter, b'C' | b'S') { 4 } else { 1 };
            let is_string = matches!(letter, b's' | b'S' | b'[');
            call.put_text(if assigns { "%" } else { "%*" });
            limit.into_iter().for_each(|limit| call.put_number(limit));
            call.put_text(if is_string && assigns { "m" } else { "" });
            let (length, bytes) = match letter {
                b'c' | b'C' | b's' | b'S' | b'[' => {
                    // A wide character may become several bytes.
                    let each = if width == 4 && character_width == 1 && letter == b'c' { 6 } else { character_width };
                    (if character_width == 4 { "l" } else { "" }, each * limit.unwrap_or(1))
                }
                b'p' | b'%' => ("", 8),
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'n' => (modifier(size), size),
                _ if extended => ("L", 16),
                _ => (modifier(size.max(4)), size.max(4)),
            };
            call.put_text(length);
            call.put(if matches!(letter, b'C' | b'S') { letter.to_ascii_lowercase() } else { letter }.into());
            if letter == b'[' {
                [reader.take("^"), reader.take("]")].into_iter().flatten().for_each(|literal| call.put(literal.into()));
                while let Some(member) = reader.next().inspect(|&member| call.put(member))
                    && member != ']' as u32
                {}
            }
            if assigns && letter != b'%' {
                let index = position.unwrap_or(next);
                places.resize_with(places.len().max(index + 1), || list.advance(8));
                let address = self.memory.read_u64(places[index])?;
                next += 1;
                if is_string {
                    let mut host = Box::new(std::ptr::null_mut());
                    call.push(&raw mut *host as u64);
                    strings.push(Scanned { host, address, allocates, width: character_width });
                } else {
                    call.push(self.checked_buffer(address, bytes, Access::WRITE)?);
                }
            }
        }
        call.put(0);
        Ok((call, strings))
    }
}
