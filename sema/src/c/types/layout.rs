//! Where the members of structures and unions lie (System V x86-64 psABI 3.1.2, and gcc's packing rules).

use mycc_source::{Name, Span};
use rustc_hash::FxHashMap;

use super::{CONST, MAX_OBJECT_SIZE, RecordId, Type, Types};

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub tag: Option<Name>,
    pub is_union: bool,
    pub span: Span,
    pub complete: bool,
    /// Its members are being read.
    pub open: bool,
    pub members: Vec<Member>,
    /// For each name, the member that has it or that is an anonymous record holding it.
    pub by_name: FxHashMap<Name, u32>,
    pub size: u64,
    pub alignment: u32,
    pub has_const_member: bool,
    /// A parameter of this union accepts any of its members.
    pub transparent: bool,
    pub depth: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub name: Option<Name>,
    pub ty: Type,
    pub offset: u64,
    pub alignment: u32,
    pub bits: Option<BitField>,
    pub span: Span,
}

/// Bits `shift..shift + width` of the `bytes` bytes at the member's offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    pub bytes: u8,
    pub shift: u8,
    pub width: u8,
}

/// A member as it was declared.
#[derive(Clone, Copy)]
pub struct MemberRequest {
    pub name: Option<Name>,
    pub ty: Type,
    pub width: Option<u8>,
    /// From `_Alignas` or `aligned`; 0 if neither.
    pub alignment: u32,
    pub packed: bool,
    pub span: Span,
}

impl Record {
    pub fn keyword(&self) -> &'static str {
        if self.is_union { "union" } else { "struct" }
    }
}

impl Member {
    /// Unnamed bit-fields are only padding.
    pub fn is_padding(&self) -> bool {
        self.name.is_none() && self.bits.is_some()
    }
}

impl Types {
    /// Completes a record. `limit` comes from `#pragma pack`.
    pub fn lay_out(&mut self, id: RecordId, requests: &[MemberRequest], mut alignment: u32, limit: Option<u8>) {
        let is_union = self.records[id].is_union;
        let limited = |alignment: u32| alignment.min(limit.map_or(u32::MAX, u32::from));
        let (mut end, mut members) = (0_u128, Vec::with_capacity(requests.len()));
        for request in requests {
            let (natural, size) = (self.alignment(request.ty), u128::from(self.size(request.ty)));
            let wanted = limited(request.alignment.max(if request.packed { 1 } else { natural }));
            let round = |bit: u128, bytes: u32| bit.next_multiple_of(u128::from(bytes.max(1)) * 8);
            let mut bit = if is_union { 0 } else { end };
            bit = match request.width.map(u128::from) {
                None => round(bit, wanted),
                Some(0) => round(bit, natural),
                Some(width) => {
                    let bit = if request.alignment == 0 { bit } else { round(bit, limited(request.alignment)) };
                    let straddles = bit % (u128::from(natural) * 8) + width > size * 8;
                    if straddles && !request.packed && limit.is_none() { round(bit, natural) } else { bit }
                }
            };
            let bits = request.width.map(|width| {
                let shift = (bit % 8) as u8;
                BitField { bytes: (shift + width).div_ceil(8), shift, width }
            });
            let member = Member {
                name: request.name,
                ty: request.ty,
                offset: (bit / 8) as u64,
                alignment: wanted,
                bits,
                span: request.span,
            };
            if !member.is_padding() {
                alignment = alignment.max(wanted);
            }
            end = end.max(bit + request.width.map_or(size * 8, u128::from)).min(u128::from(MAX_OBJECT_SIZE + 1) * 8);
            members.push(member);
        }
        let size = end.div_ceil(8).next_multiple_of(alignment.max(1).into()) as u64;
        if !is_union {
            self.widen_bit_fields(&mut members, size);
        }
        let has_const = |member: &Member| {
            let ty = self.innermost(member.ty);
            ty.has(CONST) || self.as_record(ty).is_some_and(|record| record.has_const_member)
        };
        let has_const_member = members.iter().any(has_const);
        let depth = members.iter().map(|member| self.depth(member.ty)).max().unwrap_or(0).saturating_add(1);
        let record = &mut self.records[id];
        let (alignment, complete, open) = (alignment.max(1), true, false);
        *record =
            Record { members, size, alignment, has_const_member, depth, complete, open, ..std::mem::take(record) };
    }

    /// Gives neighbouring bit-fields one unit to load and store, which never takes in a member that another thread
    /// may be writing (C17 3.14).
    fn widen_bit_fields(&self, members: &mut [Member], size: u64) {
        let is_field = |member: &Member| member.bits.is_some_and(|bits| bits.width > 0);
        let mut run_end = size;
        for run in members.chunk_by_mut(|a, b| is_field(a) && is_field(b)).rev() {
            let run_start = run[0].offset;
            for member in run.iter_mut().filter(|member| is_field(member)) {
                let Some(bits) = &mut member.bits else { continue };
                let fits = |&unit: &u64| {
                    let start = member.offset / unit * unit;
                    let covers = member.offset + u64::from(bits.bytes) <= start + unit;
                    unit <= self.size(member.ty) && covers && start >= run_start && start + unit <= run_end
                };
                if let Some(unit) = [8, 4, 2].into_iter().find(fits) {
                    (bits.bytes, bits.shift) = (unit as u8, bits.shift + (member.offset % unit * 8) as u8);
                    member.offset -= member.offset % unit;
                }
            }
            run_end = run_start;
        }
    }

    /// The member of this name, with its offset in the whole record even if it lies in an anonymous member.
    pub fn find_member(&mut self, mut ty: Type, name: Name) -> Option<Member> {
        let mut offset = 0;
        loop {
            let record = self.as_record(ty)?;
            let member = record.members[*record.by_name.get(&name)? as usize];
            offset += member.offset;
            ty = self.qualified(member.ty, ty.qualifiers() & !super::ATOMIC);
            if member.name.is_some() {
                return Some(Member { offset, ty, ..member });
            }
        }
    }
}
