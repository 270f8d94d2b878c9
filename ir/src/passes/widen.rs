//! Gives a loop that indexes with an `int` counter an address-sized one, so that no round has to extend it.

use mycc_source::IdVec;

use crate::analysis::counter::Counter;
use crate::analysis::{Cfg, defining_blocks};
use crate::edit::{Replacements, prepend, with_builder};
use crate::{BinaryOp, BlockId, Function, Op, Terminator, Type, UnaryOp, Value};

/// `headers` are those of loops whose counters never wrap. Tells whether it widened any.
pub fn widen_counters(function: &mut Function, headers: &[BlockId]) -> bool {
    let cfg = Cfg::new(function);
    let homes = defining_blocks(function);
    let mut is_extended: IdVec<Value, bool> = IdVec::filled(false, function.values.len());
    for inst in function.insts() {
        if let (&Op::Unary(UnaryOp::SignExtend | UnaryOp::ZeroExtend, source), Type::I64) =
            (function.op(inst), function.ty(inst))
        {
            is_extended[source] = true;
        }
    }
    let is_worth_it = |counter: &Counter| {
        let has_fixed_bound = cfg.position(homes[counter.bound]) < cfg.position(counter.header);
        function.ty(counter.param) == Type::I32 && is_extended[counter.param] && has_fixed_bound
    };
    let reached = headers.iter().filter(|&&header| cfg.is_reachable(header));
    let counters: Vec<Counter> =
        reached.filter_map(|&header| Counter::of(function, &cfg, header)).filter(is_worth_it).collect();
    let mut replacements = Replacements::default();
    with_builder(function, |builder| {
        for counter in &counters {
            // Sign extension keeps the order of numbers, signed or not.
            builder.switch_to(homes[counter.bound]);
            let bound = builder.resize(counter.bound, Type::I64, true);
            let wide = builder.block_param(counter.header, Type::I64);
            let narrow = prepend(builder, counter.header, |builder| builder.resize(wide, Type::I32, true));
            replacements.insert(counter.param, narrow);
            for &edge in cfg.incoming(counter.header) {
                builder.span = builder.function.blocks[edge.block].span;
                builder.switch_to(edge.block);
                let arg = if edge == counter.back_edge {
                    let next = builder.binary_imm(BinaryOp::Add, wide, counter.step);
                    let condition =
                        if edge.index == 0 { Some(counter.condition) } else { counter.condition.inverted() };
                    let test = builder.compare(condition.unwrap_or(counter.condition), next, bound);
                    if let Terminator::Branch { condition, .. } = &mut builder.function.blocks[edge.block].terminator {
                        *condition = test;
                    }
                    next
                } else {
                    builder.resize(edge.edge(&builder.function).args[counter.index], Type::I64, true)
                };
                edge.edge_mut(&mut builder.function).args.push(arg);
            }
        }
    });
    replacements.apply(function);
    !counters.is_empty()
}
