//! The `__atomic` and `__sync` builtins, on which `<stdatomic.h>` rests. Every memory order gets the strongest.

use mycc_ir::AtomicOp;
use mycc_source::Span;

use super::Checker;
use super::builtin::BuiltinCall;
use crate::c::tree::{ExprId, Intrinsic, Operator};
use crate::c::types::{ATOMIC, Type};

impl Checker {
    /// `None` if there is no such builtin with such arguments.
    pub(super) fn atomic_builtin(&mut self, call: &BuiltinCall) -> Option<ExprId> {
        let (name, span) = (call.name.as_str().trim_start_matches('_'), call.span);
        let (result, orders) = match (name, call.arguments) {
            ("atomic_thread_fence" | "sync_synchronize", orders) => {
                (self.intrinsic(Intrinsic::Fence, &[], Type::VOID, span), orders)
            }
            ("atomic_signal_fence", orders) => (self.intrinsic(Intrinsic::Barrier, &[], Type::VOID, span), orders),
            ("atomic_is_lock_free" | "atomic_always_lock_free", &[size, _]) => {
                (self.integer(matches!(self.constant_integer(size)?, 1 | 2 | 4 | 8), Type::BOOL, span), &[][..])
            }
            (_, &[object, ..]) => self.atomic_access(name, object, call)?,
            _ => return None,
        };
        Some(self.ignoring(orders, result))
    }

    /// The operation, and the arguments that only say how to order it.
    fn atomic_access<'a>(
        &mut self,
        name: &str,
        object: ExprId,
        call: &BuiltinCall<'a>,
    ) -> Option<(ExprId, &'a [ExprId])> {
        let (span, target) = (call.span, self.types.pointee(self.ty(object))?);
        let ty =
            if matches!(name, "atomic_test_and_set" | "atomic_clear") { Type::UCHAR } else { target.unqualified() };
        if !self.types.is_complete(ty) || self.types.is_array(ty) {
            return None;
        }
        let exchange = Intrinsic::AtomicUpdate(AtomicOp::Exchange);
        let (result, used) = match (name, &call.arguments[1..]) {
            ("atomic_load_n", [_]) => (self.intrinsic(Intrinsic::AtomicLoad, &[object], ty, span), 1),
            ("atomic_load", [_, _]) => {
                let value = self.intrinsic(Intrinsic::AtomicLoad, &[object], ty, span);
                (self.store_through(call.arguments[1], value)?, 2)
            }
            ("atomic_store_n" | "atomic_store", [_, _]) => {
                let value = self.atomic_operand(call, 1, ty)?;
                (self.intrinsic(Intrinsic::AtomicStore, &[object, value], Type::VOID, span), 2)
            }
            ("atomic_clear", [_]) | ("sync_lock_release", []) if self.types.is_scalar(ty) => {
                let zero = self.number_as(0, ty, span);
                (self.intrinsic(Intrinsic::AtomicStore, &[object, zero], Type::VOID, span), 1)
            }
            ("atomic_test_and_set", [_]) => {
                let one = self.number_as(1, ty, span);
                let old = self.intrinsic(exchange, &[object, one], ty, span);
                (self.convert(old, Type::BOOL), 1)
            }
            ("atomic_exchange_n", [_, _]) | ("atomic_exchange", [_, _, _]) | ("sync_lock_test_and_set", [_]) => {
                let value = self.atomic_operand(call, 1, ty)?;
                let old = self.intrinsic(exchange, &[object, value], ty, span);
                if name == "atomic_exchange" { (self.store_through(call.arguments[2], old)?, 3) } else { (old, 2) }
            }
            ("atomic_compare_exchange_n" | "atomic_compare_exchange", &[expected, _, _, _, _]) => {
                let (expected, replacement) = (self.pointer_like(expected, ty)?, self.atomic_operand(call, 2, ty)?);
                (self.bind(expected, |this, expected| this.compare_exchange(object, expected, replacement, span)), 3)
            }
            ("sync_val_compare_and_swap" | "sync_bool_compare_and_swap", [_, _]) => {
                let (expected, replacement) = (self.atomic_operand(call, 1, ty)?, self.atomic_operand(call, 2, ty)?);
                let result = self.bind(expected, |this, expected| {
                    let old = this.intrinsic(Intrinsic::CompareExchange, &[object, expected, replacement], ty, span);
                    if name.contains("bool") {
                        this.intrinsic(Intrinsic::Identical, &[old, expected], Type::BOOL, span)
                    } else {
                        old
                    }
                });
                (result, 3)
            }
            (_, [_] | [_, _]) => (self.atomic_arithmetic(name, object, target, call)?, 2),
            _ => return None,
        };
        Some((result, &call.arguments[used..]))
    }

    /// The builtins for any type take their operands by address; the others take them by value.
    fn atomic_operand(&mut self, call: &BuiltinCall, index: usize, ty: Type) -> Option<ExprId> {
        let operand = call.arguments[index];
        Some(match call.name.as_str() {
            "__atomic_store" | "__atomic_exchange" | "__atomic_compare_exchange" => {
                let address = self.pointer_like(operand, ty)?;
                let object = self.deref(address, call.span);
                self.load(object)
            }
            _ if self.types.is_scalar(ty) => self.cast(operand, ty, self.span(operand)),
            _ => self.argument(call, index, ty),
        })
    }

    /// A pointer to something of the size of `ty`, as a pointer to `ty`.
    fn pointer_like(&mut self, pointer: ExprId, ty: Type) -> Option<ExprId> {
        self.types.pointee(self.ty(pointer)).filter(|&target| self.types.size(target) == self.types.size(ty))?;
        let wanted = self.types.pointer_to(ty);
        Some(self.convert(pointer, wanted))
    }

    fn store_through(&mut self, pointer: ExprId, value: ExprId) -> Option<ExprId> {
        let (span, pointer) = (self.span(value), self.pointer_like(pointer, self.ty(value))?);
        let target = self.deref(pointer, span);
        let assignment = self.assign(target, value, span);
        Some(self.convert(assignment, Type::VOID))
    }

    /// C17 7.17.7.4: on failure, what was found replaces what was expected.
    fn compare_exchange(
        &mut self,
        object: ExprId,
        expected_address: ExprId,
        replacement: ExprId,
        span: Span,
    ) -> ExprId {
        let place = self.deref(expected_address, span);
        let expected = self.load(place);
        self.bind(expected, |this, expected| {
            let old =
                this.intrinsic(Intrinsic::CompareExchange, &[object, expected, replacement], this.ty(expected), span);
            this.bind(old, |this, old| {
                let succeeded = this.intrinsic(Intrinsic::Identical, &[old, expected], Type::BOOL, span);
                let (yes, no, report) = (
                    this.integer(1, Type::BOOL, span),
                    this.integer(0, Type::BOOL, span),
                    this.assign(place, old, span),
                );
                let failure = this.sequence(report, no, span);
                this.choose(succeeded, yes, failure, span)
            })
        })
    }

    /// `fetch_add`, `add_fetch` and the like.
    fn atomic_arithmetic(&mut self, name: &str, object: ExprId, target: Type, call: &BuiltinCall) -> Option<ExprId> {
        let (span, ty) = (call.span, target.unqualified());
        let words = name.split_once('_')?.1;
        let before = words.strip_prefix("fetch_and_").or(words.strip_prefix("fetch_"));
        let (op, operator) = match before.or(words.strip_suffix("_and_fetch")).or(words.strip_suffix("_fetch"))? {
            "add" => (AtomicOp::Add, Operator::Add),
            "sub" => (AtomicOp::Sub, Operator::Subtract),
            "and" => (AtomicOp::And, Operator::And),
            "or" => (AtomicOp::Or, Operator::Or),
            "xor" => (AtomicOp::Xor, Operator::Xor),
            "nand" => (AtomicOp::Nand, Operator::And),
            _ => return None,
        };
        if !(self.types.is_integer(ty) || self.types.is_pointer(ty))
            || self.types.is_bool(ty)
            || self.types.size(ty) > 8
        {
            return None;
        }
        // GNU C adds bytes to a plain pointer; C17 7.17.7.5 adds elements to an atomic one.
        let operand = match self.types.is_pointer(ty)
            && target.has(ATOMIC)
            && self.types.is_integer(self.ty(call.arguments[1]))
        {
            true => {
                let null = self.integer(0, ty, span);
                self.offset_pointer(Operator::Add, null, call.arguments[1], span)
            }
            false => self.cast(call.arguments[1], ty, span),
        };
        Some(self.bind(operand, |this, operand| {
            let old = this.intrinsic(Intrinsic::AtomicUpdate(op), &[object, operand], ty, span);
            if before.is_some() {
                return old;
            }
            let new = this.operate(operator, old, operand, span);
            if op == AtomicOp::Nand { this.operate_with(Operator::Xor, new, -1, span) } else { new }
        }))
    }
}
