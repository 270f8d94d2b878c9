//! Writes an object's value as a C initialiser would.

use std::fmt::Write as _;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended;

use crate::c::check::Kept;
use crate::c::types::{BitField, Integer, Length, Precision, Type, TypeKind, Types};

/// Reads so many bytes at an address, unless they cannot be read.
pub type Memory<'a> = &'a dyn Fn(u64, usize) -> Option<Vec<u8>>;

const MOST_ELEMENTS: u64 = 100;
const LONGEST_STRING: u64 = 400;
const LONGEST_TEXT: usize = 4000;

pub fn show(types: &Types, kept: Kept, address: u64, memory: Memory) -> String {
    let mut printer = Printer { types, memory, text: String::new() };
    let address = if kept.is_indirect { printer.bits(address, 8).unwrap_or(0) as u64 } else { address };
    printer.object(kept.ty, address, None);
    printer.text
}

struct Printer<'a> {
    types: &'a Types,
    memory: Memory<'a>,
    text: String,
}

impl Printer<'_> {
    fn bits(&self, address: u64, size: u64) -> Option<u128> {
        Some((self.memory)(address, size as usize)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
    }

    fn object(&mut self, ty: Type, address: u64, field: Option<BitField>) {
        let types = self.types;
        match types.kind(ty) {
            TypeKind::Function(_) => _ = write!(self.text, "a function at {address:#x}"),
            TypeKind::Array(element, length) => {
                let length = if let Length::Fixed(length) = length { Some(length) } else { None };
                self.array(element, address, length);
            }
            TypeKind::Vector(lane, lanes) => self.elements(lane, address, lanes.into()),
            TypeKind::Complex(part) => {
                self.object(part, address, None);
                self.text += " + ";
                self.object(part, address + types.size(part), None);
                self.text += " * I";
            }
            TypeKind::Record(id) => {
                let members = types.records[id].members.iter().filter(|member| !member.is_padding());
                self.list(members, |printer, member| {
                    printer.text.extend(member.name.map(|name| format!(".{name} = ")));
                    printer.object(member.ty, address.wrapping_add(member.offset), member.bits);
                });
            }
            _ => match self.bits(address, field.map_or(types.size(ty), |field| field.bytes.into())) {
                Some(bits) => self.scalar(ty, bits >> field.map_or(0, |field| field.shift), field),
                None => self.text += "(unreadable)",
            },
        }
    }

    fn array(&mut self, element: Type, address: u64, length: Option<u64>) {
        let is_text = self.types.integer(element) == Some(Integer::Char);
        match length {
            Some(length) if is_text => {
                let bytes = (self.memory)(address, length.min(LONGEST_STRING) as usize).unwrap_or_default();
                let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                self.quoted(&bytes[..used], length > LONGEST_STRING && used == bytes.len());
            }
            Some(length) => self.elements(element, address, length),
            None => self.text += "{...}",
        }
    }

    fn elements(&mut self, element: Type, address: u64, length: u64) {
        let size = self.types.size(element);
        self.list(0..length.min(MOST_ELEMENTS + 1), |printer, index| match index {
            MOST_ELEMENTS => _ = write!(printer.text, "... {} more", length - index),
            _ => printer.object(element, address.wrapping_add(index * size), None),
        });
    }

    fn list<T>(&mut self, items: impl Iterator<Item = T>, mut show: impl FnMut(&mut Self, T)) {
        self.text.push('{');
        for (index, item) in items.enumerate() {
            self.text += if index == 0 { "" } else { ", " };
            if self.text.len() > LONGEST_TEXT {
                self.text += "...";
                break;
            }
            show(self, item);
        }
        self.text.push('}');
    }

    fn scalar(&mut self, ty: Type, bits: u128, field: Option<BitField>) {
        let types = self.types;
        let spare = 128 - field.map_or(types.size(ty) as u32 * 8, |field| field.width.into());
        let (signed, unsigned) = ((bits << spare) as i128 >> spare, bits << spare >> spare);
        let number = if types.is_signed(ty) { signed.to_string() } else { unsigned.to_string() };
        let text = match types.kind(ty) {
            TypeKind::Floating(Precision::Float) => format!("{:?}", f32::from_bits(bits as u32)).to_lowercase(),
            TypeKind::Floating(Precision::Double) => format!("{:?}", f64::from_bits(bits as u64)).to_lowercase(),
            TypeKind::Floating(Precision::LongDouble) => {
                X87DoubleExtended::from_bits(bits & ((1 << 80) - 1)).to_string().to_lowercase()
            }
            TypeKind::Integer(Integer::Bool) if unsigned < 2 => (unsigned == 1).to_string(),
            TypeKind::Integer(Integer::Char) => format!("{number} '{}'", escaped(&[bits as u8], '\'')),
            TypeKind::Enum(id) => {
                let named = types.enums[id].enumerators.iter().find(|(_, value)| value.to_string() == number);
                named.map_or(number, |(name, _)| name.to_string())
            }
            TypeKind::Pointer(_) if bits == 0 => "NULL".to_owned(),
            TypeKind::Pointer(target) if types.integer(target) == Some(Integer::Char) => {
                return self.string(bits as u64);
            }
            TypeKind::Pointer(_) => format!("{bits:#x}"),
            _ => number,
        };
        self.text += &text;
    }

    fn string(&mut self, address: u64) {
        let bytes = (0..LONGEST_STRING).map_while(|offset| self.bits(address.wrapping_add(offset), 1));
        let bytes: Vec<u8> = bytes.map(|byte| byte as u8).take_while(|&byte| byte != 0).collect();
        match self.bits(address.wrapping_add(bytes.len() as u64), 1) {
            None if bytes.is_empty() => _ = write!(self.text, "{address:#x}"),
            after => self.quoted(&bytes, after != Some(0)),
        }
    }

    fn quoted(&mut self, bytes: &[u8], goes_on: bool) {
        _ = write!(self.text, "\"{}\"{}", escaped(bytes, '"'), if goes_on { "..." } else { "" });
    }
}

fn escaped(bytes: &[u8], quote: char) -> String {
    let mut text = String::new();
    let octal = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:03o}")).collect::<String>();
    for chunk in bytes.utf8_chunks() {
        let mut letters = chunk.valid().chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                '\n' | '\t' | '\r' | '\\' => text.extend(letter.escape_default()),
                '\0' if !letters.peek().is_some_and(char::is_ascii_digit) => text += "\\0",
                _ if letter == quote => text.extend(['\\', quote]),
                _ if letter.is_control() => text += &octal(letter.to_string().as_bytes()),
                _ => text.push(letter),
            }
        }
        text += &octal(chunk.invalid());
    }
    text
}
