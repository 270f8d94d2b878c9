//! Translates one lowered function to Cranelift's IR, instruction for instruction.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::packed_option::ReservedValue;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use mycc_ir::{
    AtomicOp, BinaryOp, BlockId, Call, Callee, Condition, Edge, Function, Op, Optimiser, Passed, STACK_ALIGNMENT,
    SlotId, SymbolId, SymbolKind, Target, Terminator, Type, UnaryOp, Value,
};
use mycc_source::{IdVec, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::codegen::{Cpu, Linking, Referent};
use crate::dynamic_frame::{DynamicFrame, Stub};
use crate::placement::Placement;
use crate::signature::{arrange, clif_type, has_upper_half};

/// Blocks must be in the graph's order. Gives the spans that the source locations number.
pub fn translate(
    optimiser: &Optimiser,
    function: &Function,
    cpu: Cpu,
    linking: Linking,
    dynamic_frame: Option<&DynamicFrame>,
    output: &mut clif::Function,
) -> Vec<Span> {
    let slot = |slot: &mycc_ir::Slot| {
        let data = clif::StackSlotData::new(
            clif::StackSlotKind::ExplicitSlot,
            slot.size.max(1) as u32,
            slot.align.ilog2() as u8,
        );
        output.create_sized_stack_slot(data)
    };
    let slots = function.slots.values().filter(|_| dynamic_frame.is_none()).map(slot).collect();
    let mut translator = Translator {
        optimiser,
        function,
        target: cpu.target(),
        has_byte_shuffle: cpu != Cpu::X86_64V1,
        linking,
        dynamic_frame,
        blocks: function.blocks.ids().map(|_| output.dfg.make_block()).collect(),
        cursor: FuncCursor::new(output),
        slots,
        values: IdVec::filled(clif::Value::reserved_value(), function.values.len()),
        symbols: FxHashMap::default(),
        spans: Vec::new(),
        placement: Placement::new(function, !optimiser.optimises(function)),
        block: Function::ENTRY,
        hoisted: FxHashMap::default(),
    };
    translator.declare_blocks();
    if let Some(frame) = dynamic_frame.filter(|_| !function.slots.is_empty()) {
        let top = translator.get_frame_address(frame.initial_top);
        translator.move_stack(frame, top, STACK_ALIGNMENT);
    }
    for (id, block) in function.blocks.iter() {
        translator.block = id;
        translator.cursor.goto_bottom(translator.blocks[id]);
        for &inst in &block.insts {
            translator.locate(function.values[inst].span);
            if translator.target == Target::Riscv64 && function.may_raise_float_exception(inst) {
                translator.start_location();
            }
            if let Some(result) = translator.inst(function.op(inst), function.ty(inst)) {
                translator.values[inst] = result;
            }
        }
        translator.locate(block.span);
        translator.terminator(&block.terminator);
    }
    translator.spans
}

struct Translator<'a> {
    optimiser: &'a Optimiser,
    function: &'a Function,
    target: Target,
    has_byte_shuffle: bool,
    linking: Linking,
    dynamic_frame: Option<&'a DynamicFrame>,
    cursor: FuncCursor<'a>,
    blocks: IdVec<BlockId, clif::Block>,
    slots: IdVec<SlotId, clif::StackSlot>,
    /// A comparison stands here as Cranelift's `i8`, and is widened where it is used as a number.
    values: IdVec<Value, clif::Value>,
    symbols: FxHashMap<SymbolId, clif::GlobalValue>,
    spans: Vec<Span>,
    placement: Placement,
    block: BlockId,
    /// The constants already made at the end of a block before a loop.
    hoisted: FxHashMap<(BlockId, Op, Type), clif::Value>,
}

const WORD: clif::Type = types::I64;

impl Translator<'_> {
    fn declare_blocks(&mut self) {
        for (id, block) in self.function.blocks.iter() {
            self.cursor.func.layout.append_block(self.blocks[id]);
            if self.placement.is_out_of_line[id] {
                self.cursor.func.layout.set_cold(self.blocks[id]);
            }
            for &param in block.params.iter().filter(|_| id != Function::ENTRY) {
                self.values[param] =
                    self.cursor.func.dfg.append_block_param(self.blocks[id], clif_type(self.function.ty(param)));
            }
        }
        let entry = self.blocks[Function::ENTRY];
        let arrangement = arrange(&self.function.signature, self.target);
        self.cursor.goto_bottom(entry);
        for (abi, source) in arrangement.signature.params.iter().zip(arrangement.sources) {
            let carried = self.cursor.func.dfg.append_block_param(entry, abi.value_type);
            let (Some(index), params) = (source, &self.function.blocks[Function::ENTRY].params) else { continue };
            if has_upper_half(&self.function.signature.params, index) {
                self.values[params[index]] = self.cursor.ins().extractlane(carried, 0);
                self.values[params[index + 1]] = self.cursor.ins().extractlane(carried, 1);
            } else {
                self.values[params[index]] = self.reinterpret(carried, clif_type(self.function.ty(params[index])));
            }
        }
        self.cursor.func.signature = arrangement.signature;
    }

    fn locate(&mut self, span: Span) {
        if !span.is_none() && self.spans.last() != Some(&span) {
            self.cursor.set_srcloc(clif::SourceLoc::new(self.spans.len() as u32));
            self.spans.push(span);
        }
    }

    /// Repeats the current span under a new number, so that the next instruction starts a range of its own, where
    /// [`round_dynamically`](crate::riscv64::round_dynamically) is sure to find it.
    fn start_location(&mut self) {
        self.cursor.set_srcloc(clif::SourceLoc::new(self.spans.len() as u32));
        self.spans.push(self.spans.last().copied().unwrap_or(Span::NONE));
    }

    fn reinterpret(&mut self, value: clif::Value, to: clif::Type) -> clif::Value {
        let flags = MemFlagsData::new().with_endianness(clif::Endianness::Little);
        if self.cursor.func.dfg.value_type(value) == to { value } else { self.cursor.ins().bitcast(to, flags, value) }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> clif::Value {
        match ty {
            Type::F32 => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::F64 => self.cursor.ins().f64const(Ieee64::with_bits(bits)),
            _ => self.cursor.ins().iconst(clif_type(ty), bits as i64),
        }
    }

    fn value(&mut self, value: Value) -> clif::Value {
        let ty = self.function.ty(value);
        match *self.function.op(value) {
            Op::Const(bits) if ty.is_float() || i32::try_from(ty.signed(bits)).is_err() => {
                self.before_loop(Op::Const(bits), ty, |this| this.constant(ty, bits))
            }
            Op::Const(bits) => self.constant(ty, bits),
            Op::Address(symbol, offset) => self.address(symbol, offset),
            Op::Slot(slot, offset) if let Some(frame) = self.dynamic_frame => {
                self.get_frame_address(frame.slot_offsets[slot].wrapping_add(offset))
            }
            Op::Slot(slot, offset) if (0..self.function.slots[slot].size as i64).contains(&offset) => {
                self.cursor.ins().stack_addr(WORD, self.slots[slot], offset as i32)
            }
            Op::Slot(slot, offset) => {
                let start = self.cursor.ins().stack_addr(WORD, self.slots[slot], 0);
                self.cursor.ins().iadd_imm_s(start, offset)
            }
            Op::Compare(..) if !ty.is_vector() => self.cursor.ins().uextend(types::I32, self.values[value]),
            _ => self.values[value],
        }
    }

    /// Makes a constant that no instruction can hold, once for the loop that it is used in.
    fn before_loop(&mut self, constant: Op, ty: Type, make: impl FnOnce(&mut Self) -> clif::Value) -> clif::Value {
        let Some(home) = self.placement.constants_home[self.block] else { return make(self) };
        let key = (home, constant, ty);
        if !self.hoisted.contains_key(&key) {
            self.cursor.goto_last_inst(self.blocks[home]);
            let made = make(self);
            self.cursor.goto_bottom(self.blocks[self.block]);
            self.hoisted.insert(key.clone(), made);
        }
        self.hoisted[&key]
    }

    /// A value that is only tested against zero.
    fn truth(&mut self, value: Value) -> clif::Value {
        if let Op::Compare(..) = self.function.op(value) { self.values[value] } else { self.value(value) }
    }

    fn external_name(&mut self, referent: Referent) -> clif::ExternalName {
        clif::ExternalName::User(self.cursor.func.declare_imported_user_function(referent.encode()))
    }

    fn global_value(&mut self, symbol: SymbolId) -> clif::GlobalValue {
        if let Some(&known) = self.symbols.get(&symbol) {
            return known;
        }
        let definition = &self.optimiser.module.symbols[symbol];
        let tls = definition.kind == SymbolKind::ThreadLocal;
        // In an executable, whichever definition wins is near.
        let is_near = self.optimiser.is_final(symbol)
            || (definition.is_defined() && self.optimiser.scope != mycc_ir::Scope::Interposable);
        let data = clif::GlobalValueData::Symbol {
            name: self.external_name(Referent::Symbol(symbol)),
            offset: 0.into(),
            colocated: is_near,
            tls,
        };
        *self.symbols.entry(symbol).or_insert(self.cursor.func.create_global_value(data))
    }

    fn address(&mut self, symbol: SymbolId, offset: i64) -> clif::Value {
        if let Linking::InMemory(program) = self.linking {
            return self.cursor.ins().iconst(WORD, (program.address(symbol) as i64).wrapping_add(offset));
        }
        let global = self.global_value(symbol);
        let start = self
            .before_loop(Op::Address(symbol, 0), Type::ADDRESS, |this| this.cursor.ins().symbol_value(WORD, global));
        if offset == 0 { start } else { self.cursor.ins().iadd_imm_s(start, offset) }
    }

    fn thread_local(&mut self, symbol: SymbolId) -> clif::Value {
        let Linking::InMemory(program) = self.linking else {
            let global = self.global_value(symbol);
            return self.cursor.ins().tls_value(WORD, global);
        };
        let signature = arrange(&mycc_ir::Signature::new(&[Type::I64], Type::I64), self.target).signature;
        let signature = self.cursor.func.import_signature(signature);
        let callee = self.cursor.ins().iconst(WORD, mycc_host::thread_local_address as *const () as i64);
        let handle = self.cursor.ins().iconst(WORD, program.address(symbol) as i64);
        let call = self.cursor.ins().call_indirect(signature, callee, &[handle]);
        self.cursor.func.dfg.first_result(call)
    }

    /// Cranelift has no volatile, but merges no accesses across a sequence point.
    fn access(&mut self, volatile: bool) -> MemFlagsData {
        if volatile {
            self.cursor.ins().sequence_point();
        }
        if volatile { MemFlagsData::new() } else { MemFlagsData::new().with_notrap() }
    }

    /// Cranelift adds an access's offset to its slot's place in the frame, and panics if the sum overflows.
    fn within_reach(&mut self, base: clif::Value, offset: i32) -> (clif::Value, i32) {
        if offset < 1 << 29 { (base, offset) } else { (self.cursor.ins().iadd_imm_s(base, i64::from(offset)), 0) }
    }

    fn inst(&mut self, op: &Op, ty: Type) -> Option<clif::Value> {
        let (result_type, atomic) = (clif_type(ty), MemFlagsData::new().with_aligned(true));
        let mut operands = SmallVec::<clif::Value, 3>::new();
        if !matches!(op, Op::Call(_) | Op::Select(..)) {
            op.for_each_operand(|operand| operands.push(self.value(operand)));
        }
        Some(match *op {
            Op::ThreadLocal(symbol) => self.thread_local(symbol),
            // The extension that uses it takes the upper lanes itself.
            Op::Unary(UnaryOp::High, _) => operands[0],
            Op::Unary(op @ (UnaryOp::SignExtend | UnaryOp::ZeroExtend), operand) if ty.is_vector() => {
                match (op, self.function.op(operand)) {
                    (UnaryOp::SignExtend, Op::Unary(UnaryOp::High, _)) => self.cursor.ins().swiden_high(operands[0]),
                    (UnaryOp::SignExtend, _) => self.cursor.ins().swiden_low(operands[0]),
                    (_, Op::Unary(UnaryOp::High, _)) => self.cursor.ins().uwiden_high(operands[0]),
                    _ => self.cursor.ins().uwiden_low(operands[0]),
                }
            }
            Op::Pair(..) => self.truncate_lanes([operands[0], operands[1]], ty),
            Op::Unary(op, operand) => self.unary(op, operands[0], self.function.ty(operand), ty),
            Op::Binary(op, ..) => self.binary(op, operands[0], operands[1]),
            Op::Compare(condition, ..) => self.compare(condition, operands[0], operands[1]),
            Op::Select(condition, then, otherwise) => {
                let (test, then, otherwise) = (self.truth(condition), self.value(then), self.value(otherwise));
                if self.function.ty(condition).is_vector() {
                    let mask = self.reinterpret(test, result_type);
                    self.cursor.ins().bitselect(mask, then, otherwise)
                } else {
                    self.cursor.ins().select(test, then, otherwise)
                }
            }
            Op::Load { offset, volatile, .. } => {
                let ((base, offset), flags) = (self.within_reach(operands[0], offset), self.access(volatile));
                self.cursor.ins().load(result_type, flags, base, offset)
            }
            Op::Store { offset, volatile, .. } => {
                let ((base, offset), flags) = (self.within_reach(operands[0], offset), self.access(volatile));
                self.cursor.ins().store(flags, operands[1], base, offset);
                return None;
            }
            Op::AtomicLoad(_) => self.cursor.ins().atomic_load(result_type, atomic, operands[0]),
            Op::AtomicStore { .. } => {
                return Some(self.cursor.ins().atomic_store(atomic, operands[1], operands[0])).and(None);
            }
            Op::AtomicUpdate { op, .. } => {
                self.cursor.ins().atomic_rmw(result_type, atomic, atomic_op(op), operands[0], operands[1])
            }
            Op::CompareExchange { .. } => self.cursor.ins().atomic_cas(atomic, operands[0], operands[1], operands[2]),
            Op::Fence => return Some(self.cursor.ins().fence()).and(None),
            Op::Barrier => return Some(self.cursor.ins().sequence_point()).and(None),
            Op::Call(ref call) => return self.call(call),
            Op::SecondResult(call) => {
                let dfg = &self.cursor.func.dfg;
                let source = dfg.value_def(operands[0]).unwrap_inst();
                if matches!(self.function.op(call), Op::Call(call) if has_upper_half(&call.signature.results, 0)) {
                    let vector = dfg.inst_args(source)[0];
                    self.cursor.ins().extractlane(vector, 1)
                } else {
                    dfg.inst_results(source)[1]
                }
            }
            // The saved frame pointer and the return address lie between.
            Op::StackArguments => self.get_frame_address(16),
            Op::StackSave if let Some(frame) = self.dynamic_frame => {
                let stack_pointer = self.cursor.ins().get_stack_pointer(WORD);
                let top = self.cursor.ins().iadd_imm_s(stack_pointer, i64::from(frame.capacity));
                // Until the first move, the stack pointer is the prologue's.
                let initial_top = self.get_frame_address(frame.initial_top);
                self.cursor.ins().umin(top, initial_top)
            }
            Op::StackMove { align, .. } if let Some(frame) = self.dynamic_frame => {
                // After on-stack replacement, a mark that the interpreter took lies above this whole frame.
                let initial_top = self.get_frame_address(frame.initial_top);
                let top = self.cursor.ins().umin(operands[0], initial_top);
                self.move_stack(frame, top, align);
                return None;
            }
            _ => unreachable!("lowering leaves no {op:?}"),
        })
    }

    fn get_frame_address(&mut self, offset: i64) -> clif::Value {
        let frame_pointer = self.cursor.ins().get_frame_pointer(WORD);
        self.cursor.ins().iadd_imm_s(frame_pointer, offset)
    }

    fn move_stack(&mut self, frame: &DynamicFrame, top: clif::Value, align: u32) {
        let mut stack_pointer = self.cursor.ins().iadd_imm_s(top, -i64::from(frame.capacity));
        if align > STACK_ALIGNMENT {
            let mask = self.cursor.ins().iconst(WORD, -i64::from(align));
            stack_pointer = self.cursor.ins().band(stack_pointer, mask);
        }
        self.call_stub(Stub::MoveFrame, &[stack_pointer], Vec::new());
    }

    fn call_stub(&mut self, stub: Stub, args: &[clif::Value], returns: Vec<clif::AbiParam>) -> &[clif::Value] {
        let params = args.iter().map(|&arg| clif::AbiParam::new(self.cursor.func.dfg.value_type(arg))).collect();
        let call_conv = self.cursor.func.signature.call_conv;
        let signature = self.cursor.func.import_signature(clif::Signature { params, returns, call_conv });
        let name = clif::ExternalName::User(self.cursor.func.declare_imported_user_function(stub.encode()));
        let callee =
            self.cursor.func.import_function(clif::ExtFuncData { name, signature, colocated: true, patchable: false });
        let call = self.cursor.ins().call(callee, args);
        self.cursor.func.dfg.inst_results(call)
    }

    /// What `values[index]` puts in its register or stack word, together with its upper half if `list` gives it one.
    fn pack_value(&mut self, values: &[Value], list: &[Passed], index: usize) -> clif::Value {
        let value = self.value(values[index]);
        if !has_upper_half(list, index) {
            return value;
        }
        let (vector, upper_half) = (self.cursor.ins().splat(types::F64X2, value), self.value(values[index + 1]));
        self.cursor.ins().insertlane(vector, upper_half, 1)
    }

    fn truncate_lanes(&mut self, halves: [clif::Value; 2], to: Type) -> clif::Value {
        let size = to.lane().bytes() as u8;
        // SSE2 can shuffle only 32-bit lanes. A saturating pack is exact once each lane is sign-extended.
        if !self.has_byte_shuffle && size < 4 {
            let count = self.constant(Type::I32, to.lane().bits().into());
            let [low, high] = halves.map(|half| {
                let raised = self.cursor.ins().ishl(half, count);
                self.cursor.ins().sshr(raised, count)
            });
            return self.cursor.ins().snarrow(low, high);
        }
        let kept: Vec<u8> = (0..32).filter(|byte| (byte / size).is_multiple_of(2)).collect();
        let kept = self.cursor.func.dfg.immediates.push(kept.into());
        let [low, high] = halves.map(|half| self.reinterpret(half, types::I8X16));
        let bytes = self.cursor.ins().shuffle(low, high, kept);
        self.reinterpret(bytes, clif_type(to))
    }

    fn unary(&mut self, op: UnaryOp, operand: clif::Value, from: Type, to: Type) -> clif::Value {
        let (ins, result_type) = (self.cursor.ins(), clif_type(to));
        match op {
            UnaryOp::Neg => ins.ineg(operand),
            UnaryOp::Not => ins.bnot(operand),
            UnaryOp::Clz => ins.clz(operand),
            UnaryOp::Ctz => ins.ctz(operand),
            UnaryOp::Popcount => ins.popcnt(operand),
            UnaryOp::ByteSwap if to == Type::I8 => operand,
            UnaryOp::ByteSwap => ins.bswap(operand),
            UnaryOp::FNeg => ins.fneg(operand),
            UnaryOp::FAbs => ins.fabs(operand),
            UnaryOp::FSqrt => ins.sqrt(operand),
            UnaryOp::ZeroExtend => ins.uextend(result_type, operand),
            UnaryOp::SignExtend => ins.sextend(result_type, operand),
            UnaryOp::Truncate => ins.ireduce(result_type, operand),
            UnaryOp::FloatConvert if to == Type::F64 => ins.fpromote(result_type, operand),
            UnaryOp::FloatConvert => ins.fdemote(result_type, operand),
            UnaryOp::SignedToFloat => ins.fcvt_from_sint(result_type, operand),
            UnaryOp::UnsignedToFloat => ins.fcvt_from_uint(result_type, operand),
            UnaryOp::FloatToSigned => {
                // Saturation already gives the least integer at the low end.
                let saturated = ins.fcvt_to_sint_sat(result_type, operand);
                let least = 1 << (to.bits() - 1);
                let limit = self.constant(
                    from,
                    if from == Type::F32 { (least as f32).to_bits().into() } else { (least as f64).to_bits() },
                );
                let fits = self.cursor.ins().fcmp(FloatCC::LessThan, operand, limit);
                let least = self.constant(to, least);
                self.cursor.ins().select(fits, saturated, least)
            }
            UnaryOp::Bitcast => self.reinterpret(operand, result_type),
            UnaryOp::Splat => ins.splat(result_type, operand),
            UnaryOp::FloatToUnsigned | UnaryOp::High => unreachable!("lowering leaves no {op}"),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: clif::Value, right: clif::Value) -> clif::Value {
        let ins = self.cursor.ins();
        match op {
            BinaryOp::Add => ins.iadd(left, right),
            BinaryOp::Sub => ins.isub(left, right),
            BinaryOp::Mul => ins.imul(left, right),
            BinaryOp::SMulHigh => ins.smulhi(left, right),
            BinaryOp::UMulHigh => ins.umulhi(left, right),
            BinaryOp::SDiv => ins.sdiv(left, right),
            BinaryOp::UDiv => ins.udiv(left, right),
            BinaryOp::SRem => ins.srem(left, right),
            BinaryOp::URem => ins.urem(left, right),
            BinaryOp::And => ins.band(left, right),
            BinaryOp::Or => ins.bor(left, right),
            BinaryOp::Xor => ins.bxor(left, right),
            BinaryOp::Shl => ins.ishl(left, right),
            BinaryOp::LShr => ins.ushr(left, right),
            BinaryOp::AShr => ins.sshr(left, right),
            BinaryOp::RotateLeft => ins.rotl(left, right),
            BinaryOp::FAdd => ins.fadd(left, right),
            BinaryOp::FSub => ins.fsub(left, right),
            BinaryOp::FMul => ins.fmul(left, right),
            BinaryOp::FDiv => ins.fdiv(left, right),
        }
    }

    fn compare(&mut self, condition: Condition, left: clif::Value, right: clif::Value) -> clif::Value {
        let ins = self.cursor.ins();
        match condition {
            Condition::Eq => ins.icmp(IntCC::Equal, left, right),
            Condition::Ne => ins.icmp(IntCC::NotEqual, left, right),
            Condition::SLt => ins.icmp(IntCC::SignedLessThan, left, right),
            Condition::SLe => ins.icmp(IntCC::SignedLessThanOrEqual, left, right),
            Condition::SGt => ins.icmp(IntCC::SignedGreaterThan, left, right),
            Condition::SGe => ins.icmp(IntCC::SignedGreaterThanOrEqual, left, right),
            Condition::ULt => ins.icmp(IntCC::UnsignedLessThan, left, right),
            Condition::ULe => ins.icmp(IntCC::UnsignedLessThanOrEqual, left, right),
            Condition::UGt => ins.icmp(IntCC::UnsignedGreaterThan, left, right),
            Condition::UGe => ins.icmp(IntCC::UnsignedGreaterThanOrEqual, left, right),
            Condition::FEq => ins.fcmp(FloatCC::Equal, left, right),
            // A test for NaN then takes one branch, not two.
            Condition::FNe if left == right => ins.fcmp(FloatCC::Unordered, left, right),
            Condition::FNe => ins.fcmp(FloatCC::NotEqual, left, right),
            Condition::FLt => ins.fcmp(FloatCC::LessThan, left, right),
            Condition::FLe => ins.fcmp(FloatCC::LessThanOrEqual, left, right),
            Condition::FGt => ins.fcmp(FloatCC::GreaterThan, left, right),
            Condition::FGe => ins.fcmp(FloatCC::GreaterThanOrEqual, left, right),
        }
    }

    fn call(&mut self, call: &Call) -> Option<clif::Value> {
        let name = self.function.direct_callee(call).map(|callee| self.optimiser.module.symbols[callee].name);
        if let (Linking::InMemory(_), &[a, b, c]) = (self.linking, &call.args[..])
            && name.is_some_and(|name| name.as_str() == crate::Jit::FUSED_MULTIPLY_ADD)
        {
            let [a, b, c] = [a, b, c].map(|operand| self.value(operand));
            return Some(self.cursor.ins().fma(a, b, c));
        }
        let arrangement = arrange(&call.signature, self.target);
        let mut args = Vec::with_capacity(arrangement.signature.params.len());
        for (abi, source) in arrangement.signature.params.iter().zip(&arrangement.sources) {
            let arg = match *source {
                Some(index) => self.pack_value(&call.args, &call.signature.params, index),
                None => self.constant(Type::I64, 0),
            };
            args.push(self.reinterpret(arg, abi.value_type));
        }
        let signature = self.cursor.func.import_signature(arrangement.signature);
        let is_linked = matches!(self.linking, Linking::Object);
        let near_callee = match (call.callee, arrangement.thunk_stack_bytes) {
            (Callee::Value(callee), Some(stack_bytes)) => {
                args.push(self.value(callee));
                Ok(Referent::VariadicThunk { stack_bytes })
            }
            (Callee::Value(callee), None) => {
                let is_near =
                    |&symbol: &SymbolId| is_linked || self.optimiser.module.symbols[symbol].function().is_some();
                self.function
                    .direct_callee(call)
                    .filter(is_near)
                    .map(Referent::Symbol)
                    .ok_or_else(|| self.value(callee))
            }
            (Callee::Helper(helper), _) if is_linked => Ok(Referent::Helper(helper)),
            (Callee::Helper(helper), _) => Err(self.constant(Type::I64, mycc_host::helper_address(helper) as u64)),
        };
        let inst = match near_callee {
            Ok(referent) => {
                let callee = clif::ExtFuncData {
                    name: self.external_name(referent),
                    signature,
                    colocated: true,
                    patchable: false,
                };
                let callee = self.cursor.func.import_function(callee);
                self.cursor.ins().call(callee, &args)
            }
            Err(address) => self.cursor.ins().call_indirect(signature, address, &args),
        };
        let result = self.cursor.func.dfg.inst_results(inst).first().copied()?;
        Some(if has_upper_half(&call.signature.results, 0) { self.cursor.ins().extractlane(result, 0) } else { result })
    }

    fn args(&mut self, edge: &Edge) -> SmallVec<clif::BlockArg, 4> {
        edge.args.iter().map(|&arg| self.value(arg).into()).collect()
    }

    fn terminator(&mut self, terminator: &Terminator) {
        match terminator {
            Terminator::Jump(edge) => {
                let args = self.args(edge);
                self.cursor.ins().jump(self.blocks[edge.target], &args)
            }
            Terminator::Branch { condition, edges: [then, otherwise] } => {
                let (then_args, other_args, test) = (self.args(then), self.args(otherwise), self.truth(*condition));
                self.cursor.ins().brif(
                    test,
                    self.blocks[then.target],
                    &then_args,
                    self.blocks[otherwise.target],
                    &other_args,
                )
            }
            Terminator::Switch { value, cases, edges } => {
                let args: Vec<_> = edges.iter().map(|edge| self.args(edge)).collect();
                let mut entry =
                    |edge: usize| self.cursor.func.dfg.block_call(self.blocks[edges[edge].target], &args[edge]);
                let mut table = Vec::new();
                for case in cases {
                    table.resize_with(case.first as usize, || entry(0));
                    table.resize_with(case.last as usize + 1, || entry(case.edge as usize));
                }
                let table = clif::JumpTableData::new(entry(0), &table);
                let (table, index) = (self.cursor.func.create_jump_table(table), self.value(*value));
                self.cursor.ins().br_table(index, table)
            }
            Terminator::Return(values) => {
                let results = &self.function.signature.results;
                let mut values: SmallVec<_, 2> = (0..self.cursor.func.signature.returns.len())
                    .map(|index| self.pack_value(values, results, index))
                    .collect();
                if self.dynamic_frame.is_some() {
                    let returns = self.cursor.func.signature.returns.clone();
                    values = self.call_stub(Stub::RestoreFrame, &values, returns).into();
                }
                self.cursor.ins().return_(&values)
            }
            Terminator::Trap(_) => self.cursor.ins().trap(clif::TrapCode::unwrap_user(1)),
        };
    }
}

fn atomic_op(op: AtomicOp) -> clif::AtomicRmwOp {
    match op {
        AtomicOp::Exchange => clif::AtomicRmwOp::Xchg,
        AtomicOp::Add => clif::AtomicRmwOp::Add,
        AtomicOp::Sub => clif::AtomicRmwOp::Sub,
        AtomicOp::And => clif::AtomicRmwOp::And,
        AtomicOp::Or => clif::AtomicRmwOp::Or,
        AtomicOp::Xor => clif::AtomicRmwOp::Xor,
        AtomicOp::Nand => clif::AtomicRmwOp::Nand,
    }
}
