//! Describes a file's variables and their types, for `-g`.

use mycc_ir as ir;
use mycc_ir::debug::{self, Base, Count, Encoding, TypeId, Variable};
use mycc_source::Name;
use rustc_hash::FxHashMap;

use super::{Emitter, variable_alignment};
use crate::c::check::Binding;
use crate::c::globals::{GlobalId, Globals, Linkage};
use crate::c::tree::{Body, LocalId};
use crate::c::types::{CONST, Length, Type, TypeKind, Types, VOLATILE};

const DW_LANG_C99: u16 = 0xc;

/// Types get their numbers when they are met, and are described last, when every structure is as complete as it gets.
#[derive(Clone, Default)]
pub struct Describer {
    /// Each type that has a number, and whether it is what a typedef stands for.
    types: Vec<(Type, bool)>,
    numbers: FxHashMap<(Type, bool), TypeId>,
    functions: Vec<debug::Subprogram>,
    /// The variables in `functions` that are static, by function, block and position, whose symbols come later.
    statics: Vec<([usize; 3], GlobalId)>,
}

impl Describer {
    fn number(&mut self, ty: Type, is_bare: bool) -> TypeId {
        *self.numbers.entry((ty, is_bare)).or_insert_with(|| {
            self.types.push((ty, is_bare));
            TypeId(self.types.len() as u32 - 1)
        })
    }

    pub fn add_function(&mut self, symbol: ir::SymbolId, id: GlobalId, body: &Body, types: &Types, globals: &Globals) {
        let is_parameter = |local| body.parameters.iter().any(|&(parameter, _)| parameter == local);
        let local = |this: &mut Self, id: LocalId| {
            let local = &body.locals[id];
            let is_indirect = types.is_variable(local.ty) || (is_parameter(id) && types.is_in_memory(local.ty));
            let align = if is_indirect { 8 } else { variable_alignment(types, local.ty).max(local.alignment) };
            let base = Base::Slot { variable: id.0, align };
            Some(Variable { is_indirect, ..Variable::new(local.name?, this.number(local.ty, false), local.span, base) })
        };
        let parameters = body.parameters.iter().filter_map(|&(id, _)| local(self, id)).collect();
        let mut blocks = Vec::new();
        for (span, names) in body.blocks.iter().rev() {
            let mut variables = Vec::new();
            for &name in names {
                match name {
                    Binding::Local(id) if !is_parameter(id) => variables.extend(local(self, id)),
                    Binding::Global(id) if globals[id].linkage == Linkage::None => {
                        self.statics.push(([self.functions.len(), blocks.len(), variables.len()], id));
                        let (global, base) = (&globals[id], Base::Slot { variable: u32::MAX, align: 1 });
                        variables.push(Variable::new(global.name, self.number(global.ty, false), global.span, base));
                    }
                    _ => {}
                }
            }
            if blocks.is_empty() || !variables.is_empty() {
                blocks.push(debug::Block { span: *span, variables });
            }
        }
        let result = types.as_function(globals[id].ty).map(|function| self.number(function.result, false));
        self.functions.push(debug::Subprogram { symbol, name: globals[id].name, result, parameters, blocks });
    }

    pub fn finish(mut self, emitter: &Emitter, types: &Types, globals: &Globals) -> debug::Unit {
        for &([function, block, position], id) in &self.statics {
            if let Some(&symbol) = emitter.symbols.get(&id) {
                self.functions[function].blocks[block].variables[position].base = Base::Symbol(symbol);
            }
        }
        let mut unit = debug::Unit { language: DW_LANG_C99, ..debug::Unit::default() };
        for (global, symbol) in emitter.used.iter().map(|id| (&globals[*id], emitter.symbols[id])) {
            if global.linkage != Linkage::None && emitter.module.symbols[symbol].data().is_some() {
                let ty = self.number(global.ty, false);
                unit.variables.push(Variable::new(global.name, ty, global.span, Base::Symbol(symbol)));
            }
        }
        while let Some(&(ty, is_bare)) = self.types.get(unit.types.len()) {
            unit.types.push(self.describe(ty, is_bare, types));
        }
        debug::Unit { functions: self.functions, ..unit }
    }

    fn describe(&mut self, ty: Type, is_bare: bool, types: &Types) -> debug::Type {
        if ty.has(CONST) {
            return debug::Type::Const(self.number(ty.without(CONST), is_bare));
        } else if ty.has(VOLATILE) {
            return debug::Type::Volatile(self.number(ty.without(VOLATILE), is_bare));
        } else if let Some(name) = types.alias(ty).filter(|_| !is_bare) {
            return debug::Type::Named(name, self.number(ty, true));
        }
        let (size, is_signed) = (types.size(ty), types.is_signed(ty));
        let base = |encoding| {
            let name = Name::new(&types.define(ty.unqualified(), ""));
            debug::Type::Base { name, encoding, size, scale: 0, is_big_endian: false }
        };
        let mut number = |ty| self.number(ty, false);
        let mut array = |element, count| debug::Type::Array { element: number(element), first: 0, count, stride: 0 };
        match types.kind(ty) {
            TypeKind::Error | TypeKind::Void => debug::Type::Void,
            TypeKind::Integer(_) if types.is_bool(ty) => base(Encoding::Boolean),
            TypeKind::Integer(_) if size == 1 => base(Encoding::Character { is_signed }),
            TypeKind::Integer(_) => base(Encoding::Integer { is_signed }),
            TypeKind::Floating(_) => base(Encoding::Float),
            TypeKind::Complex(part) if types.is_floating(part) => base(Encoding::Complex),
            TypeKind::Complex(part) => array(part, Count::Fixed(2)),
            TypeKind::Vector(lane, lanes) => array(lane, Count::Fixed(lanes.into())),
            TypeKind::Array(element, Length::Fixed(length)) => array(element, Count::Fixed(length)),
            TypeKind::Array(element, Length::Variable(local)) => array(element, Count::InSlot(local.0)),
            TypeKind::Array(element, Length::Unknown) => array(element, Count::Unknown),
            TypeKind::Pointer(target) => debug::Type::Pointer(number(target)),
            TypeKind::Function(id) => {
                let function = &types.functions[id];
                let parameters = function.parameters.iter().copied().map(&mut number).collect();
                debug::Type::Function { result: number(function.result), parameters, is_variadic: function.variadic }
            }
            TypeKind::Enum(id) => {
                let (listed, stored_as) =
                    (&types.enums[id], types.integer(ty).map_or(Type::UINT, |integer| integer.ty()));
                let values = listed.enumerators.clone();
                debug::Type::Enumeration { name: listed.tag, stored_as: number(stored_as), size, values }
            }
            TypeKind::Record(id) => {
                let record = &types.records[id];
                let members = record.members.iter().filter(|member| !member.is_padding()).map(|member| {
                    let bits = member.bits.map(|bits| (bits.shift, bits.width));
                    debug::Member { name: member.name, ty: number(member.ty), offset: member.offset, bits }
                });
                let (name, is_union, size) = (record.tag, record.is_union, record.complete.then_some(size));
                debug::Type::Record { name, is_union, size, members: members.collect() }
            }
        }
    }
}
