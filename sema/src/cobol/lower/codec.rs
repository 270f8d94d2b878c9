//! Converts between numbers and the bytes of numeric items, a word at a time.

use mycc_ir::BinaryOp::{AShr, Add, And, LShr, Mul, Or, Shl, UDiv, Xor};
use mycc_ir::{Condition, Type, UnaryOp, Value};
use mycc_runtime::number::{Encoding, Format, NATIVE_SIGN_BYTES, POWERS, SLOT};

use super::Lowering;
use super::number::{Number, byte_range};

/// Longer decimal items are converted by the runtime.
pub(super) const INLINE_DIGITS: u8 = 18;

/// A decimal item as read, whatever it holds.
pub(super) struct Digits {
    pub magnitude: Number,
    pub negative: Value,
    /// Zero if every digit is good and the sign is one that arithmetic accepts. The runtime's conversion never says so.
    pub flaws: Value,
    /// Of a packed item, its last nibble.
    pub sign: Value,
}

/// `byte` in each of the low `count` bytes of a word.
pub(super) fn repeated(byte: u8, count: usize) -> i64 {
    ((u64::MAX / 0xff * u64::from(byte)) >> (64 - 8 * count)) as i64
}

/// Splits `length` bytes into as few loads or stores as can be. Always the same ones, so that a load finds its store.
pub(super) fn pieces(length: usize) -> impl Iterator<Item = (usize, Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let size = 1 << (length - offset).min(8).checked_ilog2()?;
        offset += size;
        Some((offset - size, Type::integer(size as u64)?))
    })
}

impl Lowering<'_, '_> {
    /// Where speed does not matter, a call is less code to compile.
    pub(super) fn converts_in_line(&self, format: Format) -> bool {
        format.digits <= if self.frame.repeats || self.plan.is_none() { INLINE_DIGITS } else { 2 }
    }

    /// Up to eight bytes, the first of them lowest unless `big_endian`.
    pub(super) fn load_word(&mut self, address: Value, offset: usize, length: usize, big_endian: bool) -> Value {
        let mut word = None;
        for (start, ty) in pieces(length) {
            let mut piece = self.code.load(ty, address, (offset + start) as i32);
            if big_endian && ty != Type::I8 {
                piece = self.code.unary(UnaryOp::ByteSwap, piece);
            }
            let piece = self.code.resize(piece, Type::I64, false);
            let piece =
                self.imm(Shl, piece, 8 * if big_endian { length - start - ty.bytes() as usize } else { start } as i64);
            word = Some(word.map_or(piece, |word| self.code.or(word, piece)));
        }
        word.unwrap_or_else(|| self.int(0))
    }

    pub(super) fn store_word(&mut self, address: Value, offset: usize, length: usize, big_endian: bool, word: Value) {
        for (start, ty) in pieces(length) {
            let piece =
                self.imm(LShr, word, 8 * if big_endian { length - start - ty.bytes() as usize } else { start } as i64);
            let mut piece = self.code.resize(piece, ty, false);
            if big_endian && ty != Type::I8 {
                piece = self.code.unary(UnaryOp::ByteSwap, piece);
            }
            self.code.store(address, (offset + start) as i32, piece);
        }
    }

    pub(super) fn chain(&mut self, value: Value, steps: &[(mycc_ir::BinaryOp, i64)]) -> Value {
        steps.iter().fold(value, |value, &(op, constant)| self.imm(op, value, constant))
    }

    /// The number that the runtime left in an operand's slot.
    pub(super) fn load_slot(&mut self, slot: Value, bounds: (i128, i128), scale: i32) -> Number {
        let narrow = i64::try_from(bounds.0).is_ok() && i64::try_from(bounds.1).is_ok();
        let value = self.code.load(if narrow { Type::I64 } else { Type::I128 }, slot, 0);
        self.bounded(value, bounds, scale)
    }

    /// The item's size and format, as the runtime takes them after its address.
    pub(super) fn described(&mut self, address: Value, format: Format) -> [Value; 3] {
        [address, self.size(format.size.into()), self.int(format.code())]
    }

    pub(super) fn decode_binary(&mut self, address: Value, format: Format) -> Number {
        let (size, bounds) = (usize::from(format.size), byte_range(format));
        let word = self.load_word(address, 0, size, format.encoding == Encoding::BigEndian);
        let value = match Type::integer(size as u64) {
            _ if !format.signed => self.code.resize(word, if size == 8 { Type::I128 } else { Type::I64 }, false),
            Some(ty) => self.code.resize(word, ty, true),
            None => self.chain(word, &[(Shl, 64 - 8 * size as i64), (AShr, 64 - 8 * size as i64)]),
        };
        self.bounded(value, bounds, format.scale.into())
    }

    /// A character that is no digit counts as its low nibble, so the bounds are wider than the picture's.
    pub(super) fn decode_decimal(&mut self, address: Value, format: Format) -> Digits {
        let (most, zero) = (POWERS[usize::from(format.digits)] / 9 * 15, self.int(0));
        let (value, negative, flaws, sign) = match format.encoding {
            _ if !self.converts_in_line(format) => {
                let (item, slot, size) = (self.described(address, format), self.temporary(SLOT), self.size(SLOT));
                self.runtime("number_decode", &[item[0], item[1], item[2], slot, size]);
                let number = self.load_slot(slot, (if format.signed { -most } else { 0 }, most), format.scale.into());
                return Digits {
                    magnitude: self.magnitude(number),
                    negative: self.is_negative(number),
                    flaws: self.int(1),
                    sign: zero,
                };
            }
            // The survey's code is never run.
            _ if self.plan.is_none() => {
                let unknown = self.code.load(Type::I64, address, 0);
                (
                    unknown,
                    if format.signed { self.is(Condition::SLt, unknown, 0) } else { self.truth(false) },
                    unknown,
                    unknown,
                )
            }
            Encoding::Zoned => self.decode_zoned(address, format),
            _ => self.decode_packed(address, format),
        };
        Digits { magnitude: self.bounded(value, (0, most), format.scale.into()), negative, flaws, sign }
    }

    fn decode_zoned(&mut self, address: Value, format: Format) -> (Value, Value, Value, Value) {
        let (digits, zero) = (usize::from(format.digits), self.int(0));
        let (mut value, mut flaws, mut negative) = (zero, None, self.truth(false));
        for start in (0..digits).step_by(8) {
            let (offset, count) = (format.digits_offset() + start, (digits - start).min(8));
            let mut word = self.load_word(address, offset, count, false);
            let mut allowed = repeated(0xf0, count);
            if format.signed && (offset..offset + count).contains(&format.sign_offset()) {
                let shift = 8 * (format.sign_offset() - offset) as i64;
                word = self.normalize_sign(word, shift);
                let minus = self.imm(And, word, 0x40 << shift);
                (negative, allowed) = (self.is(Condition::Ne, minus, 0), allowed & !(0x40 << shift));
            }
            // A digit becomes 0 to 9, and adding 6 leaves only those below 16.
            let offsets = self.imm(Xor, word, repeated(b'0', count));
            let carried = self.imm(Add, offsets, repeated(6, count));
            let high = self.code.or(offsets, carried);
            let high = self.imm(And, high, allowed);
            flaws = Some(flaws.map_or(high, |flaws| self.code.or(flaws, high)));
            let width = count.next_power_of_two();
            let mut part = self.chain(word, &[(And, repeated(0xf, count)), (Shl, 8 * (width - count) as i64)]);
            let joins = [
                (2561, 8, 0x00ff_00ff_00ff_00ff_u64),
                (6_553_601, 16, 0x0000_ffff_0000_ffff),
                (42_949_672_960_001, 32, 0xffff_ffff),
            ];
            for &(factor, shift, mask) in &joins[..width.ilog2() as usize] {
                part = self
                    .chain(part, &[(Mul, factor), (LShr, shift), (And, (mask & u64::MAX >> (64 - 8 * width)) as i64)]);
            }
            value = self.imm(Mul, value, POWERS[count] as i64);
            value = self.plus(value, part);
        }
        let mut flaws = flaws.unwrap_or(zero);
        if format.sign_separate {
            let sign = self.load_word(address, format.sign_offset(), 1, false);
            negative = self.is(Condition::Eq, sign, b'-'.into());
            // Plus and minus are two apart.
            let other = self.chain(sign, &[(Add, -i64::from(b'+')), (And, !2)]);
            flaws = self.code.or(flaws, other);
        }
        (value, negative, flaws, zero)
    }

    /// Rewrites the sign byte, `shift` bits up in `word`, so that its bit 0x40 is the minus and its low nibble the digit.
    /// A native signed digit is already so, and costs only a predictable branch. An invalid byte stays invalid.
    fn normalize_sign(&mut self, word: Value, shift: i64) -> Value {
        let byte = self.imm(LShr, word, shift);
        let digit = self.chain(byte, &[(Xor, b'0'.into()), (And, 0xbf)]);
        let is_foreign = self.is(Condition::UGt, digit, 9);
        self.unless(is_foreign, word, |this| {
            let flipped_bits: [u8; 256] = std::array::from_fn(|byte| {
                let normalized = match NATIVE_SIGN_BYTES[byte] {
                    native @ (b'0'..=b'9' | 0x70..=0x7f) => native,
                    invalid => invalid & 0xf,
                };
                byte as u8 ^ normalized
            });
            let byte = this.imm(And, byte, 0xff);
            let flipped = this.look_up_byte(&flipped_bits, byte);
            let flipped = this.imm(Shl, flipped, shift);
            this.code.xor(word, flipped)
        })
    }

    /// `table[index]`.
    pub(super) fn look_up_byte(&mut self, table: &[u8], index: Value) -> Value {
        let table = self.constant(table);
        let entry = self.plus(table, index);
        self.load_word(entry, 0, 1, false)
    }

    fn decode_packed(&mut self, address: Value, format: Format) -> (Value, Value, Value, Value) {
        let (size, digits) = (usize::from(format.size), usize::from(format.digits));
        let (low_size, has_sign) = (size.min(8), format.encoding == Encoding::Packed);
        let word = self.load_word(address, size - low_size, low_size, true);
        let sign = self.imm(And, word, 0xf);
        let low_digits = digits.min(16 - usize::from(has_sign));
        let low = self.imm(LShr, word, 4 * i64::from(has_sign));
        let (mut value, mut flaws) = self.join_nibbles(low, low_digits);
        if digits > low_digits {
            let high = self.load_word(address, 0, size - 8, true);
            let (high, high_flaws) = self.join_nibbles(high, digits - low_digits);
            let high = self.imm(Mul, high, POWERS[low_digits] as i64);
            (value, flaws) = (self.code.add(value, high), self.code.or(flaws, high_flaws));
        }
        if has_sign {
            let is_digit = self.chain(sign, &[(Add, -10), (And, 0x10)]);
            flaws = self.code.or(flaws, is_digit);
        }
        let negative = if format.signed { self.is(Condition::Eq, sign, 0xd) } else { self.truth(false) };
        (value, negative, flaws, sign)
    }

    /// The value of the low `count` nibbles as decimal digits, and bits that are set where one is above 9.
    fn join_nibbles(&mut self, word: Value, count: usize) -> (Value, Value) {
        let used = u64::MAX >> (64 - 4 * count);
        let mut value = self.imm(And, word, used as i64);
        let [twos, fours] = [2, 1].map(|shift| self.imm(Shl, value, shift));
        let others = self.code.or(twos, fours);
        let above = self.code.and(value, others);
        let flaws = self.imm(And, above, (0x8888_8888_8888_8888 & used) as i64);
        let joins = [
            (4, 0x0f0f_0f0f_0f0f_0f0f, 16 - 10),
            (8, 0x00ff_00ff_00ff_00ff, 256 - 100),
            (16, 0x0000_ffff_0000_ffff, 65_536 - 10_000),
            (32, 0xffff_ffff, (1 << 32) - 100_000_000),
        ];
        for &(shift, mask, excess) in &joins[..count.next_power_of_two().ilog2() as usize] {
            let excess = self.chain(value, &[(LShr, shift), (And, (mask & used) as i64), (Mul, excess)]);
            value = self.code.sub(value, excess);
        }
        (value, flaws)
    }

    /// The digits of a value below 10 to the power of `count`, at most 8: one in each byte, the first of them lowest.
    /// With `packed`, one in each nibble, the last of them lowest.
    pub(super) fn spread_digits(&mut self, mut value: Value, count: usize, packed: bool) -> Value {
        // Each step divides every lane by a power of ten at once, and leaves quotient and remainder side by side.
        let steps = [
            (10_000, 109_951_163, 40, 0x3fff, 32),
            (100, 10_486, 20, 0x7f_0000_007f, 16),
            (10, 103, 10, 0xf_000f_000f_000f, 8),
        ];
        let width = count.next_power_of_two();
        for &(divisor, reciprocal, shift, mask, lane) in &steps[3 - width.ilog2() as usize..] {
            let mask = mask & u64::MAX >> (64 - 8 * width);
            let quotients = self.chain(value, &[(Mul, reciprocal), (LShr, shift), (And, mask as i64)]);
            let spread = if packed { (1 << if lane == 8 { 4 } else { lane }) - divisor } else { 1 - (divisor << lane) };
            let (moved, kept) = (self.imm(Mul, quotients, spread), self.imm(Shl, value, if packed { 0 } else { lane }));
            value = self.code.add(kept, moved);
        }
        if !packed {
            return self.imm(LShr, value, 8 * (width - count) as i64);
        }
        for &(shift, mask) in
            [(8, 0xffff_0000_ffff), (16, 0xffff_ffff)].iter().take(width.ilog2().saturating_sub(1) as usize)
        {
            let closer = self.imm(LShr, value, shift);
            value = self.code.or(value, closer);
            value = self.imm(And, value, mask);
        }
        value
    }

    /// Splits off the low `count` digits.
    pub(super) fn split_digits(&mut self, value: Value, count: usize, total: usize) -> (Value, Value) {
        if total <= count {
            return (self.int(0), value);
        }
        let high = self.imm(UDiv, value, POWERS[count] as i64);
        let scaled = self.imm(Mul, high, POWERS[count] as i64);
        (high, self.code.sub(value, scaled))
    }

    /// Stores a number that fits the format, and is at its scale.
    pub(super) fn encode(&mut self, address: Value, format: Format, number: Number) {
        if let Some(value) = number.known() {
            let mut bytes = vec![0; format.size.into()];
            format.encode(value, &mut bytes);
            return self.store_constant(address, &bytes);
        }
        if !format.is_decimal() {
            let word = self.as_type(number, Type::I64);
            return self.store_word(address, 0, format.size.into(), format.encoding == Encoding::BigEndian, word);
        }
        let (negative, magnitude) = (self.is_negative(number), self.magnitude(number));
        self.encode_decimal(address, format, magnitude, negative);
    }

    pub(super) fn encode_decimal(&mut self, address: Value, format: Format, magnitude: Number, negative: Value) {
        if self.plan.is_none() {
            return;
        }
        if !self.converts_in_line(format) {
            let ([low, high], [address, size, code]) = (self.halves(magnitude), self.described(address, format));
            let sign = self.code.resize(negative, Type::I64, false);
            let sign = self.imm(Shl, sign, 63);
            let high = self.code.or(high, sign);
            self.runtime("number_encode", &[low, high, code, address, size]);
            return;
        }
        let (value, minus) = (self.as_type(magnitude, Type::I64), self.code.resize(negative, Type::I64, false));
        if format.encoding == Encoding::Zoned {
            self.encode_zoned(address, format, value, minus);
        } else {
            self.encode_packed(address, format, value, minus);
        }
    }

    fn encode_zoned(&mut self, address: Value, format: Format, mut value: Value, minus: Value) {
        let digits = usize::from(format.digits);
        for start in (0..digits).step_by(8).rev() {
            let (offset, count) = (format.digits_offset() + start, (digits - start).min(8));
            let (rest, part) = self.split_digits(value, count, start + count);
            let word = self.spread_digits(part, count, false);
            let mut word = self.imm(Or, word, repeated(b'0', count));
            if format.signed && (offset..offset + count).contains(&format.sign_offset()) {
                let zone = self.imm(Shl, minus, 6 + 8 * (format.sign_offset() - offset) as i64);
                word = self.code.or(word, zone);
            }
            self.store_word(address, offset, count, false, word);
            value = rest;
        }
        if format.sign_separate {
            let sign = self.chain(minus, &[(Shl, 1), (Add, b'+'.into())]);
            self.store_word(address, format.sign_offset(), 1, false, sign);
        }
    }

    fn encode_packed(&mut self, address: Value, format: Format, value: Value, minus: Value) {
        let (size, digits) = (usize::from(format.size), usize::from(format.digits));
        let (low_size, has_sign) = (size.min(8), format.encoding == Encoding::Packed);
        let low_digits = digits.min(16 - usize::from(has_sign));
        let (top, value) = self.split_digits(value, low_digits, digits);
        if digits > low_digits {
            let nibbles = self.spread_digits(top, digits - low_digits, true);
            self.store_word(address, 0, size - 8, true, nibbles);
        }
        let (high, low) = self.split_digits(value, 8, low_digits);
        let mut word = self.spread_digits(low, low_digits.min(8), true);
        if low_digits > 8 {
            let high = self.spread_digits(high, low_digits - 8, true);
            let high = self.imm(Shl, high, 32);
            word = self.code.or(word, high);
        }
        if has_sign {
            let sign = if format.signed { self.imm(Add, minus, 0xc) } else { self.int(0xf) };
            word = self.imm(Shl, word, 4);
            word = self.code.or(word, sign);
        }
        self.store_word(address, size - low_size, low_size, true, word);
    }
}
