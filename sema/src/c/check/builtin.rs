//! GNU C's builtin functions, and the library calls that are cheaper done in place.

use mycc_ir::{STACK_ALIGNMENT, Trap, UnaryOp};
use mycc_lexer::c::Kind;
use mycc_parser::c::ast;
use mycc_source::{Name, Span};

use super::Checker;
use super::convert::Purpose;
use crate::c::globals::GlobalId;
use crate::c::tree::{ExprId, ExprKind, Intrinsic, Operator};
use crate::c::types::{Integer, Precision, Type, TypeKind};
use crate::c::{constant, library};

/// A call of a builtin whose arguments have been checked.
pub(super) struct BuiltinCall<'a> {
    pub name: Name,
    pub arguments: &'a [ExprId],
    pub span: Span,
}

impl Checker {
    /// `None` if `name` is not a builtin, in which case nothing has been checked.
    pub(super) fn builtin(&mut self, name: Name, arguments: &[&ast::Expr], span: Span) -> Option<ExprId> {
        let text = name.as_str();
        match (text, arguments) {
            ("__builtin_choose_expr", &[condition, then, otherwise]) => {
                let condition = self.integer_constant(condition, "the condition of `__builtin_choose_expr`");
                let (then, otherwise) = (self.expr(then), self.expr(otherwise));
                return Some(if condition == Some(0) { otherwise } else { then });
            }
            ("static_assert", &[condition, ref message @ ..]) if message.len() < 2 => {
                self.static_assertion(&ast::StaticAssertion { condition, message: message.first().copied(), span });
                return Some(self.nothing(span));
            }
            _ => {}
        }
        let stem = text.strip_prefix("__builtin_").or((text == "alloca").then_some(text));
        let is_atomic = text.starts_with("__atomic_") || text.starts_with("__sync_");
        if !is_atomic && stem.is_none_or(|stem| stem != "alloca" && library::is_known(stem)) {
            return None;
        }
        let arguments: Vec<_> = arguments.iter().map(|argument| self.value(argument)).collect();
        if arguments.iter().any(|&argument| self.is_erroneous(argument)) {
            return Some(self.erroneous(span));
        }
        let call = BuiltinCall { name, arguments: &arguments, span };
        let result = match stem {
            Some(stem) => (self.general_builtin(stem, &call))
                .or_else(|| self.bit_builtin(stem, &call))
                .or_else(|| self.floating_builtin(stem, &call))
                .or_else(|| self.overflow_builtin(stem, &call))
                .or_else(|| self.fortified_builtin(stem, &call)),
            None => self.atomic_builtin(&call),
        };
        Some(result.unwrap_or_else(|| match is_atomic || mycc_lexer::c::vocabulary::has_builtin(text) {
            true => self.invalid(span, format!("`{name}` does not take these arguments")),
            false => self.invalid(span, format!("`{name}` is not supported")),
        }))
    }

    pub(super) fn argument(&mut self, call: &BuiltinCall, index: usize, ty: Type) -> ExprId {
        self.convert_for(Purpose::Argument(index, Some(call.name)), call.arguments[index], ty)
    }

    /// Gives `result` after evaluating the hints that have side effects.
    pub(super) fn ignoring(&mut self, hints: &[ExprId], result: ExprId) -> ExprId {
        hints.iter().rfold(result, |rest, &hint| match self.constant_bits(hint) {
            Some(_) => rest,
            None => self.sequence(hint, rest, self.span(result)),
        })
    }

    fn general_builtin(&mut self, stem: &str, call: &BuiltinCall) -> Option<ExprId> {
        let span = call.span;
        let pointer = self.types.pointer_to(Type::VOID);
        Some(match (stem, call.arguments) {
            ("expect" | "expect_with_probability", [_, hints @ ..]) if !hints.is_empty() => {
                let value = self.argument(call, 0, Type::LONG);
                self.ignoring(hints, value)
            }
            ("assume_aligned", &[address, ref hints @ ..]) => {
                let address = self.cast(address, pointer, span);
                self.ignoring(hints, address)
            }
            ("prefetch" | "va_end" | "__clear_cache", [_, ..]) => {
                let nothing = self.nothing(span);
                self.ignoring(call.arguments, nothing)
            }
            ("constant_p", &[value]) => {
                self.integer(self.constant_bits(value).is_some() || self.string_bytes(value).is_some(), Type::INT, span)
            }
            ("object_size" | "dynamic_object_size", &[_, kind]) => {
                self.integer(if self.constant_integer(kind)? & 2 == 0 { -1 } else { 0 }, Type::ULONG, span)
            }
            ("classify_type", &[value]) => {
                let class = match self.types.kind(self.ty(value)) {
                    TypeKind::Pointer(_) => 5,
                    TypeKind::Floating(_) => 8,
                    TypeKind::Complex(_) => 9,
                    TypeKind::Record(id) => 12 + i32::from(self.types.records[id].is_union),
                    _ => 1,
                };
                self.integer(class, Type::INT, span)
            }
            // Programs use it to measure their stack, for which any address in the frame will do.
            ("frame_address", &[level]) if self.constant_bits(level) == Some(0) => {
                let marker = self.new_local(None, Type::LONG, span);
                let marker = self.local(marker, span);
                self.address_as(marker, Type::VOID, span)
            }
            ("unreachable", []) => self.intrinsic(Intrinsic::Trap(Trap::Unreachable), &[], Type::VOID, span),
            ("trap", []) => self.intrinsic(Intrinsic::Trap(Trap::Requested), &[], Type::VOID, span),
            ("alloca", [_]) => {
                let size = self.argument(call, 0, Type::ULONG);
                self.build_alloca(size, STACK_ALIGNMENT, span)
            }
            ("alloca_with_align", &[_, bit_count]) => {
                let bit_count = u32::try_from(self.constant_integer(bit_count)?).ok()?;
                let align = (bit_count >= 8 && bit_count.is_power_of_two()).then_some(bit_count / 8)?;
                let size = self.argument(call, 0, Type::ULONG);
                self.build_alloca(size, align, span)
            }
            ("va_start", [_, ..]) if !self.function.variadic => {
                self.invalid(span, "`va_start` can be used only in a function whose parameters end with `...`")
            }
            ("va_start", &[list, ..]) => {
                let list = self.va_list_address(list);
                self.intrinsic(Intrinsic::VaStart, &[list], Type::VOID, span)
            }
            ("va_copy", &[to, from]) => {
                let (to, from, size) =
                    (self.va_list_address(to), self.va_list_address(from), self.size_of(self.va_list, span));
                self.intrinsic(Intrinsic::Copy, &[to, from, size], Type::VOID, span)
            }
            ("complex", &[real, imaginary]) if self.types.is_floating(self.ty(real)) => {
                let imaginary = self.cast(imaginary, self.ty(real), span);
                self.compose_complex(real, imaginary, span)
            }
            ("shuffle", &[first, mask]) => self.bind(first, |this, first| {
                this.shuffle_by_mask([first, first], mask, span)
                    .unwrap_or_else(|| this.invalid(span, "`__builtin_shuffle` needs vectors"))
            }),
            ("shuffle", &[first, second, mask]) => self.shuffle_by_mask([first, second], mask, span)?,
            ("shufflevector", &[first, second, ref indices @ ..]) if indices.len().is_power_of_two() => {
                let (TypeKind::Vector(lane, m), TypeKind::Vector(other, n)) =
                    (self.types.kind(self.ty(first)), self.types.kind(self.ty(second)))
                else {
                    return None;
                };
                let index = |&index| {
                    self.constant_integer(index)
                        .filter(|&index| index < (m + n).into() && self.types.compatible(lane, other))
                };
                let indices: Vec<_> = indices.iter().map(index).collect::<Option<_>>()?;
                let ty = self.types.add(TypeKind::Vector(lane, indices.len() as u32));
                self.shuffle([first, second], ty, span, |this, lane| {
                    this.integer(indices[lane as usize].max(0), Type::INT, span)
                })
            }
            _ => return None,
        })
    }

    /// The block lasts until the function returns. So, as with gcc, the variable-length arrays now in scope do too.
    fn build_alloca(&mut self, size: ExprId, align: u32, span: Span) -> ExprId {
        let mut enclosing = self.function.guard;
        while let Some(id) = enclosing {
            let (guard, exprs) = (&mut self.body.guards[id], &self.body.exprs);
            guard
                .action
                .take_if(|action| matches!(exprs[*action].kind, ExprKind::Intrinsic(Intrinsic::StackRestore, _)));
            enclosing = guard.outer;
        }
        let pointer = self.types.pointer_to(Type::VOID);
        self.intrinsic(Intrinsic::Alloca { align }, &[size], pointer, span)
    }

    fn shuffle_by_mask(&mut self, vectors: [ExprId; 2], mask: ExprId, span: Span) -> Option<ExprId> {
        let ty = self.ty(vectors[0]);
        let (TypeKind::Vector(_, lanes), TypeKind::Vector(index, count)) =
            (self.types.kind(ty), self.types.kind(self.ty(mask)))
        else {
            return None;
        };
        (lanes == count && self.types.is_integer(index) && self.types.compatible(ty, self.ty(vectors[1]))).then(|| {
            self.bind(mask, |this, mask| {
                this.shuffle(vectors, ty, span, |this, lane| {
                    let index = this.part_value(mask, lane);
                    let index = this.convert(index, Type::INT);
                    this.operate_with(Operator::And, index, 2 * lanes as i32 - 1, span)
                })
            })
        })
    }

    fn bit_builtin(&mut self, stem: &str, call: &BuiltinCall) -> Option<ExprId> {
        let (span, [_]) = (call.span, call.arguments) else { return None };
        if let Some(bits) = stem.strip_prefix("bswap") {
            let ty = Integer::of_size(bits.parse::<u64>().ok().filter(|&bits| bits >= 16)? / 8, false)?.ty();
            let value = self.argument(call, 0, ty);
            return Some(self.bit_operation(UnaryOp::ByteSwap, value, span));
        }
        let operation = stem.trim_end_matches('l');
        if !matches!(operation, "clz" | "ctz" | "popcount" | "parity" | "ffs" | "clrsb") {
            return None;
        }
        let value = self.argument(call, 0, if operation == stem { Type::UINT } else { Type::ULONG });
        let result = match operation {
            "clz" => self.bit_operation(UnaryOp::Clz, value, span),
            "ctz" => self.bit_operation(UnaryOp::Ctz, value, span),
            "popcount" => self.bit_operation(UnaryOp::Popcount, value, span),
            "parity" => {
                let ones = self.bit_operation(UnaryOp::Popcount, value, span);
                self.operate_with(Operator::And, ones, 1, span)
            }
            "ffs" => self.bind(value, |this, value| {
                let zeros = this.bit_operation(UnaryOp::Ctz, value, span);
                let position = this.operate_with(Operator::Add, zeros, 1, span);
                this.choose(value, position, value, span)
            }),
            // The bits that differ from their lower neighbours, and the lowest.
            _ => self.bind(value, |this, value| {
                let doubled = this.operate_with(Operator::ShiftLeft, value, 1, span);
                let changes = this.operate(Operator::Xor, value, doubled, span);
                let changes = this.operate_with(Operator::Or, changes, 1, span);
                this.bit_operation(UnaryOp::Clz, changes, span)
            }),
        };
        Some(self.convert(result, Type::INT))
    }

    fn bit_operation(&mut self, op: UnaryOp, value: ExprId, span: Span) -> ExprId {
        let ty = self.ty(value);
        let Some(bits) = self.constant_bits(value) else {
            return self.intrinsic(Intrinsic::Unary(op), &[value], ty, span);
        };
        let unused = 128 - self.types.width(ty);
        let result = match op {
            UnaryOp::ByteSwap => bits.swap_bytes() >> unused,
            UnaryOp::Clz => (bits.leading_zeros() - unused).into(),
            UnaryOp::Ctz => bits.trailing_zeros().min(128 - unused).into(),
            _ => bits.count_ones().into(),
        };
        self.node(ExprKind::Constant(result), ty, span)
    }

    fn floating_builtin(&mut self, stem: &str, call: &BuiltinCall) -> Option<ExprId> {
        let span = call.span;
        let suffixes = [("", Precision::Double), ("f", Precision::Float), ("l", Precision::LongDouble)];
        for (base, precision) in
            suffixes.into_iter().filter_map(|(suffix, precision)| Some((stem.strip_suffix(suffix)?, precision)))
        {
            let bits = match (base, call.arguments) {
                ("inf" | "huge_val", []) => constant::infinity(precision),
                ("nan" | "nans", &[payload]) => {
                    let payload =
                        match mycc_lexer::c::literal::number(str::from_utf8(self.string_bytes(payload)?).ok()?) {
                            Ok(mycc_lexer::c::literal::Number::Integer(integer)) => integer.value,
                            _ => 0,
                        };
                    constant::nan(precision, base == "nan", payload.into())
                }
                ("isnan" | "isinf" | "isinf_sign" | "isfinite" | "finite" | "isnormal" | "signbit", &[value]) => {
                    return self
                        .types
                        .is_floating(self.ty(value))
                        .then(|| self.bind(value, |this, value| this.classify(base, value, span)));
                }
                _ => continue,
            };
            return Some(self.node(ExprKind::Constant(bits), Type::floating(precision), span));
        }
        let tokens: &[Kind] = match (stem, call.arguments) {
            ("fpclassify", &[_, _, _, _, _, value]) if self.types.is_floating(self.ty(value)) => {
                return Some(self.bind(value, |this, value| {
                    let zero = this.argument(call, 4, Type::INT);
                    ["isnan", "isinf", "isnormal", "nonzero"].into_iter().enumerate().rfold(
                        zero,
                        |otherwise, (index, test)| {
                            let (test, class) =
                                (this.classify(test, value, span), this.argument(call, index, Type::INT));
                            this.choose(test, class, otherwise, span)
                        },
                    )
                }));
            }
            ("isgreater", _) => &[Kind::Greater],
            ("isgreaterequal", _) => &[Kind::GreaterEqual],
            ("isless", _) => &[Kind::Less],
            ("islessequal", _) => &[Kind::LessEqual],
            ("islessgreater", _) => &[Kind::Less, Kind::Greater],
            ("isunordered", _) => &[],
            _ => return None,
        };
        let &[left, right] = call.arguments else { return None };
        // A relational operator may raise the invalid exception for a NaN, which these must not (C17 7.12.14).
        Some(self.bind_all([left, right], |this, [left, right]| {
            let [left_is_number, right_is_number] =
                [left, right].map(|value| this.apply(Kind::EqualEqual, value, value, span));
            let is_ordered = this.logical(false, left_is_number, right_is_number, span);
            let comparisons: Vec<_> = tokens.iter().map(|&token| this.apply(token, left, right, span)).collect();
            match comparisons.into_iter().reduce(|first, second| this.logical(true, first, second, span)) {
                Some(holds) => this.logical(false, is_ordered, holds, span),
                None => this.compare_with_zero(Operator::Equal, is_ordered, span),
            }
        }))
    }

    /// Tests a floating value that may be used many times, and raises no exception for a quiet NaN.
    pub(super) fn classify(&mut self, test: &str, value: ExprId, span: Span) -> ExprId {
        let ty = self.ty(value);
        let TypeKind::Floating(precision) = self.types.kind(ty) else { return value };
        let (size, infinity) =
            (self.magnitude(value, span), self.node(ExprKind::Constant(constant::infinity(precision)), ty, span));
        match test {
            "isnan" => self.operate(Operator::NotEqual, value, value, span),
            "nonzero" => self.compare_with_zero(Operator::NotEqual, value, span),
            "isfinite" | "finite" => {
                let is_number = self.operate(Operator::Equal, size, size, span);
                let is_infinite = self.operate(Operator::Equal, size, infinity, span);
                self.operate(Operator::Subtract, is_number, is_infinite, span)
            }
            "isinf" | "isinf_sign" => {
                let negative = self.negate(infinity, span);
                let [above, below] =
                    [infinity, negative].map(|limit| self.operate(Operator::Equal, value, limit, span));
                self.operate(Operator::Subtract, above, below, span)
            }
            "isnormal" => {
                let least = self.node(ExprKind::Constant(constant::least_normal(precision)), ty, span);
                let (finite, large) =
                    (self.classify("isfinite", value, span), self.operate(Operator::GreaterEqual, size, least, span));
                self.logical(false, finite, large, span)
            }
            _ => {
                let integer = Integer::of_size(self.types.size(ty), false).map_or(Type::ERROR, Integer::ty);
                let bits = match self.constant_bits(value) {
                    Some(bits) => self.node(ExprKind::Constant(bits), integer, span),
                    None => self.reinterpret(value, integer),
                };
                let mask = self.node(ExprKind::Constant(constant::sign_bit(precision)), integer, span);
                let sign = self.operate(Operator::And, bits, mask, span);
                self.compare_with_zero(Operator::NotEqual, sign, span)
            }
        }
    }

    /// `__builtin_add_overflow` and its family: the exact result is found in a wider type.
    fn overflow_builtin(&mut self, stem: &str, call: &BuiltinCall) -> Option<ExprId> {
        let (span, &[left, right, last]) = (call.span, call.arguments) else { return None };
        let (operation, only_tests) = stem
            .strip_suffix("_overflow")
            .map(|rest| (rest, false))
            .or(stem.strip_suffix("_overflow_p").map(|rest| (rest, true)))?;
        let operators = [("add", Operator::Add), ("sub", Operator::Subtract), ("mul", Operator::Multiply)];
        let (at, operator) =
            operators.into_iter().find_map(|(word, operator)| Some((operation.find(word)?, operator)))?;
        let ty = if only_tests { self.ty(last) } else { self.types.pointee(self.ty(last))?.unqualified() };
        let (left, right) =
            if at == 0 { (left, right) } else { (self.argument(call, 0, ty), self.argument(call, 1, ty)) };
        let widest = self
            .types
            .integer(self.ty(left))?
            .size()
            .max(self.types.integer(self.ty(right))?.size())
            .max(self.types.integer(ty)?.size());
        if widest > 8 {
            return Some(self.invalid(span, format!("`{}` is not supported for 128-bit integers", call.name)));
        }
        let signed = operator == Operator::Subtract
            || self.types.is_signed(self.ty(left))
            || self.types.is_signed(self.ty(right));
        let wide = Integer::of_size(if widest == 8 { 16 } else { 8 }, signed)?.ty();
        let (left, right) = (self.convert(left, wide), self.convert(right, wide));
        let exact = self.operate(operator, left, right, span);
        Some(self.bind(exact, |this, exact| {
            let mut result = this.convert(exact, ty);
            if !only_tests {
                let target = this.deref(last, span);
                result = this.assign(target, result, span);
            }
            let widened = this.convert(result, wide);
            let mut differs = this.operate(Operator::NotEqual, widened, exact, span);
            if !signed && this.types.is_signed(ty) {
                let cut = this.convert(exact, ty);
                let negative = this.compare_with_zero(Operator::Less, cut, span);
                differs = this.operate(Operator::Or, differs, negative, span);
            }
            let overflowed = this.convert(differs, Type::BOOL);
            this.ignoring(if only_tests { &call.arguments[2..] } else { &[] }, overflowed)
        }))
    }

    /// `__builtin___memcpy_chk` and its like, when the size of the object is unknown, as it always is here.
    fn fortified_builtin(&mut self, stem: &str, call: &BuiltinCall) -> Option<ExprId> {
        let name = stem.strip_prefix("__")?.strip_suffix("_chk").filter(|name| !name.contains("printf"))?;
        let (_, arguments) = call
            .arguments
            .split_last()
            .filter(|(size, _)| self.constant_bits(**size).is_some_and(|size| size as i64 == -1))?;
        let id = self.library_function(name, call.span)?;
        let function = self.node(ExprKind::Global(id), self.globals[id].ty, call.span);
        Some(self.call_with(function, arguments.to_vec(), call.span))
    }

    /// Does the work of a library function in place, if it is one that a few instructions can do.
    pub(super) fn inline_library_call(
        &mut self,
        id: GlobalId,
        function: ExprId,
        arguments: &[ExprId],
        span: Span,
    ) -> Option<ExprId> {
        let name = self.library_name(id)?;
        let name = library::split_precision(name).map_or(name, |(stem, _)| stem);
        let is_candidate =
            matches!(name, "memcpy" | "memmove" | "memset" | "strlen" | "abs" | "labs" | "llabs" | "alloca")
                || matches!(name, "fabs" | "sqrt" | "creal" | "cimag" | "conj");
        let declared = self.globals[id].ty;
        let standard =
            is_candidate.then(|| library::function_type(&mut self.types, self.globals[id].name.as_str()))??;
        let is_standard =
            |function: &crate::c::types::FunctionType| function.prototyped && self.types.compatible(declared, standard);
        let result = self.types.as_function(declared).filter(|function| is_standard(function))?.result;
        Some(match (name, arguments) {
            ("memcpy" | "memmove" | "memset", &[to, source, size]) if self.constant_bits(size).is_some() => {
                self.bind(to, |this, to| {
                    let (intrinsic, source) = if name == "memset" {
                        (Intrinsic::Fill, this.convert(source, Type::UCHAR))
                    } else {
                        (Intrinsic::Copy, source)
                    };
                    let work = this.intrinsic(intrinsic, &[to, source, size], Type::VOID, span);
                    this.sequence(work, to, span)
                })
            }
            ("strlen", &[string]) => {
                let length = self.string_bytes(string)?.iter().take_while(|&&byte| byte != 0).count();
                self.integer(length as u64, result, span)
            }
            ("alloca", &[size]) => self.build_alloca(size, STACK_ALIGNMENT, span),
            ("abs" | "labs" | "llabs", &[value]) => self.bind(value, |this, value| {
                let (negative, negated) =
                    (this.compare_with_zero(Operator::Less, value, span), this.negate(value, span));
                this.choose(negative, negated, value, span)
            }),
            ("fabs", &[value]) => self.magnitude(value, span),
            // The library still sets `errno` for a negative argument.
            ("sqrt", &[value]) if !self.emitter.accesses_float_environment => self.bind(value, |this, value| {
                let negative = this.compare_with_zero(Operator::Less, value, span);
                let slow = this.node(ExprKind::Call(function, vec![value]), result, span);
                let quick = this.intrinsic(Intrinsic::Unary(UnaryOp::FSqrt), &[value], result, span);
                this.choose(negative, slow, quick, span)
            }),
            ("creal" | "cimag", &[value]) => self.part_value(value, (name == "cimag").into()),
            ("conj", &[value]) => self.conjugate(value, span),
            _ => return None,
        })
    }
}
