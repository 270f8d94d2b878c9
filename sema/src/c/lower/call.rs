//! Calls, and how C's types cross them. Which registers they take is the IR's business.

use std::sync::Arc;

use mycc_ir::{self as ir, Passed, Signature, Value};
use smallvec::SmallVec;

use super::expr::scalar_type;
use super::function::Lowering;
use super::shape::build_shape;
use crate::c::library;
use crate::c::tree::{ExprId, ExprKind};
use crate::c::types::{Type, TypeKind, Types};

pub(super) fn signature(
    types: &Types,
    parameters: impl Iterator<Item = Type>,
    result: Type,
    named: Option<usize>,
) -> Signature {
    let passed = |ty| match scalar_type(types, ty) {
        _ if types.is_in_memory(ty) => Passed::Aggregate(Arc::new(build_shape(types, ty))),
        ir::Type::I8 | ir::Type::I16 => Passed::Scalar(ir::Type::I32),
        scalar => Passed::Scalar(scalar),
    };
    Signature {
        params: parameters.map(passed).collect(),
        results: (!types.is_void(result)).then(|| passed(result)).into_iter().collect(),
        variadic: named.map(|count| count as u32),
    }
}

impl Lowering<'_> {
    /// Extends a narrow integer, as whoever sends a value across a call must.
    pub fn offer_scalar(&mut self, value: Value, ty: Type) -> Value {
        if self.builder.ty(value).bytes() < 4 {
            self.builder.resize(value, ir::Type::I32, self.types.is_signed(ty))
        } else {
            value
        }
    }

    pub fn accept_scalar(&mut self, value: Value, ty: Type) -> Value {
        self.builder.resize(value, self.scalar_type(ty), false)
    }

    /// `callee` is a function or a pointer to one.
    pub fn call(&mut self, callee: ExprId, arguments: &[ExprId], result: Type) -> Value {
        let (types, callee_type) = (self.types, self.ty(callee));
        let TypeKind::Function(id) = types.kind(types.pointee(callee_type).unwrap_or(callee_type)) else {
            unreachable!("the checker lets only functions be called");
        };
        let function = &types.functions[id];
        let passed = arguments.iter().map(|&argument| self.body.exprs[argument].ty);
        let signature = match (function.prototyped, function.variadic) {
            (true, false) => self
                .emitter
                .signatures
                .entry(id)
                .or_insert_with(|| Arc::new(signature(types, passed, result, None)))
                .clone(),
            (true, true) => Arc::new(signature(types, passed, result, Some(function.parameters.len()))),
            (false, _) => Arc::new(signature(types, passed, result, Some(arguments.len()))),
        };
        self.emitter.refuse_huge_arguments(&signature, self.builder.span);
        if !matches!(self.body.exprs[callee].kind, ExprKind::Global(_)) {
            self.emitter.refuse_avx_vectors(
                function.parameters.iter().copied().chain([result]),
                types,
                self.builder.span,
            );
        }
        let address = self.value(callee);
        let destination = types.is_in_memory(result).then(|| self.temporary(result));
        let mut values: SmallVec<Value, 8> = SmallVec::new();
        // The order is unspecified. Last to first is gcc's, on which programs come to depend.
        for &argument in arguments.iter().rev() {
            let value = self.value(argument);
            values.push(self.offer_scalar(value, self.ty(argument)));
        }
        values.extend(destination);
        values.reverse();
        let returned = self.builder.call(address, signature, &values);
        let value = destination
            .unwrap_or_else(|| if types.is_void(result) { returned } else { self.accept_scalar(returned, result) });
        if let ExprKind::Global(id) = self.body.exprs[callee].kind {
            let global = &self.globals[id];
            if global.properties.never_returns || (!global.is_defined() && library::never_returns(global.name.as_str()))
            {
                self.builder.trap(ir::Trap::Unreachable);
            }
        }
        value
    }
}
