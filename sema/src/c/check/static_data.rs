//! Works out the bytes and addresses of a static object from its initialiser (C17 6.6).

use std::collections::BTreeMap;

use mycc_source::Diagnostic;

use super::Checker;
use super::initializer::LITERAL_NAME;
use crate::c::constant::{self, Folding};
use crate::c::globals::{Definition, StaticData, Target};
use crate::c::tree::{ExprId, ExprKind, Initializer, Operator, Store, with_stack};
use crate::c::types::{BitField, CONST, Type, VOLATILE};

/// The most bytes, from its start, that an object's initialiser may set to other than zero.
const MAX_INITIALIZED_BYTES: u64 = 1 << 30;

#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    addresses: BTreeMap<u64, (Target, i64)>,
}

/// A target, or null, and a number of bytes past it.
type Address = (Option<Target>, i64);

impl Image {
    fn clear(&mut self, offset: u64, size: u64) {
        let written = self.bytes.len() as u64;
        self.bytes[offset.min(written) as usize..(offset + size).min(written) as usize].fill(0);
        while let Some((&at, _)) = self.addresses.range(offset.saturating_sub(7)..offset + size).next() {
            self.addresses.remove(&at);
        }
    }

    /// Adds bits to those already there.
    fn merge(&mut self, offset: u64, bytes: &[u8]) {
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        if used > 0 {
            self.bytes.resize(self.bytes.len().max(offset as usize + used), 0);
            self.bytes[offset as usize..].iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
        }
    }

    fn set_field(&mut self, offset: u64, BitField { bytes, shift, width }: BitField, value: u128) {
        let mask = (u128::MAX >> (128 - width)) << shift;
        let old = self.bytes.iter_mut().skip(offset as usize).take(bytes.into());
        old.zip(mask.to_le_bytes()).for_each(|(old, mask)| *old &= !mask);
        self.merge(offset, &(value << shift & mask).to_le_bytes());
    }
}

impl Checker {
    pub(super) fn static_data(&mut self, ty: Type, initializer: &Initializer) -> StaticData {
        let (mut image, mut size) = (Image::default(), self.types.size(ty));
        for &store in if self.types.is_error(ty) { &[][..] } else { &initializer.stores } {
            let Some(value) = store.value else {
                image.clear(store.offset, self.types.size(store.ty));
                continue;
            };
            if store.offset > MAX_INITIALIZED_BYTES {
                self.error(self.span(value), "only the first GiB of an object can be initialised");
                break;
            }
            if self.put(&mut image, store).is_none() {
                let diagnostic = Diagnostic::error(self.span(value), "this is not a constant");
                self.report(diagnostic.note("a static object gets its value before the program starts"));
                break;
            }
            size = size.max(store.offset + store.bits.map_or(self.types.size(store.ty), |bits| bits.bytes.into()));
        }
        let addresses =
            image.addresses.into_iter().map(|(offset, (target, addend))| (offset, target, addend)).collect();
        StaticData { bytes: image.bytes, addresses, size }
    }

    /// `None` if the value is not constant.
    fn put(&self, image: &mut Image, store: Store) -> Option<()> {
        let (Store { offset, ty, bits, .. }, value) = (store, store.value?);
        if self.is_erroneous(value) {
            return Some(());
        }
        if let Some(field) = bits {
            image.set_field(offset, field, self.constant_bits(value)?);
            return Some(());
        }
        let size = self.types.size(ty);
        image.clear(offset, size);
        match self.kind(value) {
            ExprKind::Constant(bits) => image.merge(offset, &bits.to_le_bytes()[..size as usize]),
            ExprKind::String(bytes) => image.merge(offset, &bytes[..bytes.len().min(size as usize)]),
            ExprKind::Compose(parts) => {
                let ty = self.types.element(ty)?;
                for (index, &part) in parts.iter().enumerate() {
                    self.put(
                        image,
                        Store { offset: offset + index as u64 * self.types.size(ty), ty, bits, value: Some(part) },
                    )?;
                }
            }
            &ExprKind::Convert(same)
                if self.types.is_in_memory(ty) && !matches!(self.kind(same), ExprKind::Convert(_)) =>
            {
                self.put(image, Store { value: Some(same), ..store })?;
            }
            &ExprKind::Reinterpret(same) if !matches!(self.kind(same), ExprKind::Reinterpret(_)) => {
                self.put(image, Store { value: Some(same), ty: self.ty(same), ..store })?;
            }
            ExprKind::Global(_) => self.copy_object(image, offset, value)?,
            &ExprKind::Load(object) => self.copy_object(image, offset, object)?,
            _ => match self.address_value(value, 0).filter(|_| size == 8 || self.types.is_integer(ty))? {
                (Some(target), addend) if size == 8 => drop(image.addresses.insert(offset, (target, addend))),
                (Some(_), _) => return None,
                (None, number) => image.merge(offset, &i128::from(number).to_le_bytes()[..size as usize]),
            },
        }
        Some(())
    }

    /// The number in part of a string or of a `const` object.
    pub(super) fn constant_content(&self, object: ExprId) -> Option<u128> {
        let (ty, mut image) = (self.ty(object), Image::default());
        self.types.is_real(ty).then(|| self.copy_object(&mut image, 0, object))??;
        let bits = image.bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
        image
            .addresses
            .is_empty()
            .then(|| if self.types.is_integer(ty) { constant::wrap(&self.types, bits, ty) } else { bits })
    }

    /// GNU C takes the value of a compound literal or of a `const` object for a constant.
    fn copy_object(&self, image: &mut Image, to: u64, object: ExprId) -> Option<()> {
        if let ExprKind::Literal(_, initializer) = self.kind(object) {
            return initializer
                .stores
                .iter()
                .try_for_each(|&store| self.put(image, Store { offset: to + store.offset, ..store }));
        }
        let (target, from) = self.object_address(object, 0).filter(|_| self.bit_field(object).is_none())?;
        let range = u64::try_from(from).ok()?..from as u64 + self.types.size(self.ty(object));
        let mut copy = |bytes: &[u8]| {
            image.merge(to, &bytes[bytes.len().min(range.start as usize)..bytes.len().min(range.end as usize)])
        };
        match target? {
            Target::String(bytes, _) => copy(&bytes),
            Target::Global(id) => {
                let (global, element) = (&self.globals[id], self.types.innermost(self.globals[id].ty));
                let is_fixed = global.name.as_str() == LITERAL_NAME || (element.has(CONST) && !element.has(VOLATILE));
                let (Definition::Data(data), true) = (&global.definition, is_fixed) else { return None };
                copy(&data.bytes);
                for (offset, target, addend) in data.addresses.iter().filter(|(offset, ..)| range.contains(offset)) {
                    image.addresses.insert(to + offset - range.start, (target.clone(), *addend));
                }
            }
        }
        Some(())
    }

    /// The value of an address constant, or of an integer made from one.
    fn address_value(&self, expr: ExprId, depth: u32) -> Option<Address> {
        let operand = |operand| with_stack(depth, || self.address_value(operand, depth + 1));
        let is_word = |expr| self.types.size(self.ty(expr)) == 8 && !self.types.is_floating(self.ty(expr));
        match *self.kind(expr) {
            _ if self.types.is_floating(self.ty(expr)) || self.types.is_in_memory(self.ty(expr)) => None,
            ExprKind::Constant(bits) => Some((None, bits as i64)),
            ExprKind::AddressOf(object) => with_stack(depth, || self.object_address(object, depth + 1)),
            ExprKind::Convert(inner) => match operand(inner)? {
                (None, number) => Some((
                    None,
                    constant::convert(
                        &self.types,
                        i128::from(number) as u128,
                        self.ty(inner),
                        self.ty(expr),
                        Folding::All,
                    )? as i64,
                )),
                _ if self.types.is_bool(self.ty(expr)) => Some((None, 1)),
                address => is_word(expr).then_some(address),
            },
            ExprKind::Binary(operator, left, right) => match (operator, operand(left)?, operand(right)?) {
                (Operator::Add, (target, a), (None, b)) | (Operator::Add, (None, a), (target, b)) => {
                    Some((target, a.wrapping_add(b)))
                }
                (Operator::Subtract, (target, a), (None, b)) => Some((target, a.wrapping_sub(b))),
                (_, (first, a), (second, b))
                    if first == second
                        && (first.is_none() || operator == Operator::Subtract || operator.is_comparison()) =>
                {
                    let [a, b] =
                        [a, b].map(|number| constant::wrap(&self.types, i128::from(number) as u128, self.ty(left)));
                    Some((None, constant::binary(&self.types, operator, a, b, self.ty(left), Folding::All)? as i64))
                }
                _ => None,
            },
            ExprKind::Conditional(condition, then, otherwise) => {
                operand(if operand(condition)? == (None, 0) { otherwise } else { then })
            }
            _ => None,
        }
    }

    fn object_address(&self, object: ExprId, depth: u32) -> Option<Address> {
        match *self.kind(object) {
            ExprKind::Global(id) if !self.globals[id].thread_local => Some((Some(Target::Global(id)), 0)),
            ExprKind::String(ref bytes) => {
                Some((Some(Target::String(bytes.clone(), self.types.alignment(self.ty(object)))), 0))
            }
            ExprKind::Deref(pointer) => with_stack(depth, || self.address_value(pointer, depth + 1)),
            ExprKind::Member { base, offset, .. } => {
                self.object_address(base, depth).map(|(target, at)| (target, at.wrapping_add(offset as i64)))
            }
            _ => None,
        }
    }
}
