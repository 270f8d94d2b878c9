//! Entries for types. Each is written only if something refers to it.

use gimli::write::{AttributeValue, Expression, UnitEntryId};
use mycc_ir::debug::{Count, Encoding, Member, Type, TypeId};

use super::UnitWriter;

impl UnitWriter<'_> {
    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: TypeId) {
        let tag = match self.source.types[ty] {
            Type::Void => return,
            Type::Base { .. } => gimli::DW_TAG_base_type,
            Type::Named(..) => gimli::DW_TAG_typedef,
            Type::Const(_) => gimli::DW_TAG_const_type,
            Type::Volatile(_) => gimli::DW_TAG_volatile_type,
            Type::Pointer(_) => gimli::DW_TAG_pointer_type,
            Type::Array { .. } => gimli::DW_TAG_array_type,
            Type::Record { is_union: true, .. } => gimli::DW_TAG_union_type,
            Type::Record { .. } => gimli::DW_TAG_structure_type,
            Type::Enumeration { .. } => gimli::DW_TAG_enumeration_type,
            Type::Function { .. } => gimli::DW_TAG_subroutine_type,
        };
        let described = *self.types.entry(ty).or_insert_with(|| {
            self.blank_types.push(ty);
            self.unit.add(self.unit.root(), tag)
        });
        self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(described));
    }

    pub(super) fn fill_types(&mut self) {
        while let Some(ty) = self.blank_types.pop() {
            self.fill_type(self.types[&ty], &self.source.types[ty]);
        }
    }

    fn fill_type(&mut self, entry: UnitEntryId, ty: &Type) {
        match *ty {
            Type::Void => {}
            Type::Base { name, encoding, size, scale, is_big_endian } => {
                self.set_name(entry, Some(name));
                self.set_number(entry, gimli::DW_AT_byte_size, size);
                self.set(entry, gimli::DW_AT_encoding, AttributeValue::Encoding(encoding_code(encoding, scale)));
                if scale != 0 {
                    self.set(entry, gimli::DW_AT_decimal_scale, AttributeValue::Sdata(-i64::from(scale)));
                }
                if is_big_endian {
                    self.set(entry, gimli::DW_AT_endianity, AttributeValue::Endianity(gimli::DW_END_big));
                }
            }
            Type::Named(name, meaning) => {
                self.set_name(entry, Some(name));
                self.set_type(entry, meaning);
            }
            Type::Const(inner) | Type::Volatile(inner) => self.set_type(entry, inner),
            Type::Pointer(target) => {
                self.set_number(entry, gimli::DW_AT_byte_size, 8);
                self.set_type(entry, target);
            }
            Type::Array { element, first, count, stride } => {
                self.set_type(entry, element);
                if stride != 0 {
                    self.set_number(entry, gimli::DW_AT_byte_stride, stride);
                }
                self.subrange(entry, first, count);
            }
            Type::Record { name, size, ref members, .. } => {
                self.set_name(entry, name);
                match size {
                    Some(size) => self.set_number(entry, gimli::DW_AT_byte_size, size),
                    None => self.set(entry, gimli::DW_AT_declaration, AttributeValue::FlagPresent),
                }
                members.iter().for_each(|member| self.member(entry, member));
            }
            Type::Enumeration { name, stored_as, size, ref values } => {
                self.set_name(entry, name);
                self.set_type(entry, stored_as);
                self.set_number(entry, gimli::DW_AT_byte_size, size);
                for &(name, value) in values {
                    let enumerator = self.unit.add(entry, gimli::DW_TAG_enumerator);
                    self.set_name(enumerator, Some(name));
                    self.set(enumerator, gimli::DW_AT_const_value, AttributeValue::Sdata(value as i64));
                }
            }
            Type::Function { result, ref parameters, is_variadic } => {
                self.set(entry, gimli::DW_AT_prototyped, AttributeValue::FlagPresent);
                self.set_type(entry, result);
                for &ty in parameters {
                    let parameter = self.unit.add(entry, gimli::DW_TAG_formal_parameter);
                    self.set_type(parameter, ty);
                }
                if is_variadic {
                    self.unit.add(entry, gimli::DW_TAG_unspecified_parameters);
                }
            }
        }
    }

    fn subrange(&mut self, array: UnitEntryId, first: u64, count: Count) {
        let entry = self.unit.add(array, gimli::DW_TAG_subrange_type);
        self.set_number(entry, gimli::DW_AT_lower_bound, first);
        match count {
            Count::Fixed(count) => self.set_number(entry, gimli::DW_AT_count, count),
            Count::InSlot(variable) if let Some(&offset) = self.frame.get(&variable) => {
                let mut last = Expression::new();
                last.op_fbreg(offset);
                last.op_deref();
                last.op_consts(first as i64 - 1);
                last.op(gimli::DW_OP_plus);
                self.set(entry, gimli::DW_AT_upper_bound, AttributeValue::Exprloc(last));
            }
            Count::InSlot(_) | Count::Unknown => {}
        }
    }

    fn member(&mut self, record: UnitEntryId, member: &Member) {
        let entry = self.unit.add(record, gimli::DW_TAG_member);
        self.set_name(entry, member.name);
        self.set_type(entry, member.ty);
        match member.bits {
            Some((first, width)) => {
                self.set_number(entry, gimli::DW_AT_data_bit_offset, member.offset.wrapping_mul(8) + u64::from(first));
                self.set_number(entry, gimli::DW_AT_bit_size, width.into());
            }
            None => self.set_number(entry, gimli::DW_AT_data_member_location, member.offset),
        }
    }

    fn set_number(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, number: u64) {
        self.set(entry, attribute, AttributeValue::Udata(number));
    }
}

fn encoding_code(encoding: Encoding, scale: i8) -> gimli::DwAte {
    match encoding {
        Encoding::Boolean => gimli::DW_ATE_boolean,
        Encoding::Integer { is_signed: true } if scale != 0 => gimli::DW_ATE_signed_fixed,
        Encoding::Integer { is_signed: false } if scale != 0 => gimli::DW_ATE_unsigned_fixed,
        Encoding::Integer { is_signed: true } => gimli::DW_ATE_signed,
        Encoding::Integer { is_signed: false } => gimli::DW_ATE_unsigned,
        Encoding::Character { is_signed: true } => gimli::DW_ATE_signed_char,
        Encoding::Character { is_signed: false } => gimli::DW_ATE_unsigned_char,
        Encoding::Float => gimli::DW_ATE_float,
        Encoding::Complex => gimli::DW_ATE_complex_float,
    }
}
