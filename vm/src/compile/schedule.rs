//! Puts each computation just before its first use, where an accumulator carries its result, and drops the unused.

use mycc_ir::Value;
use mycc_source::IdVec;

use super::Body;
use crate::step::{Action, Operand, Step};

pub fn schedule(body: &mut Body) {
    let is_far = body.far_uses();
    let mut scheduler =
        Scheduler { waiting: IdVec::filled(None, body.value_count), output: Vec::new(), stack: Vec::new() };
    for block in body.blocks.values_mut() {
        let Some((&last, steps)) = block.steps.split_last() else { continue };
        // Those that must come before the next effect.
        let mut fragile = Vec::new();
        for &step in steps {
            match (step.result.value(), step.action) {
                (Some(value), Action::Load { is_pinned: false, .. }) => fragile.push(scheduler.defer(value, step)),
                (Some(value), Action::Binary { op, .. }) if op.is_division() => {
                    fragile.push(scheduler.defer(value, step))
                }
                (Some(value), _) if is_pure(&step) => _ = scheduler.defer(value, step),
                _ => {
                    step.values().for_each(|value| scheduler.demand(value));
                    // Placing an argument changes no memory of the program's.
                    if !matches!(step.action, Action::Move { .. }) {
                        fragile.drain(..).for_each(|value| scheduler.demand(value));
                    }
                    scheduler.output.push(step);
                }
            }
        }
        // What the terminator tests comes last, since it is usually the next round's counter too.
        let tested: Vec<Value> = last.values().collect();
        let results = steps.iter().filter_map(|step| step.result.value());
        results
            .filter(|value| is_far[*value] && !tested.contains(value))
            .chain(tested.iter().copied())
            .for_each(|value| scheduler.demand(value));
        scheduler.output.push(last);
        block.steps = std::mem::take(&mut scheduler.output);
    }
}

/// A call's result must leave the argument cells before they are used again.
fn is_pure(step: &Step) -> bool {
    match step.action {
        Action::Move { .. } => !matches!(step.inputs[0], Operand::Cell(_)),
        Action::Unary { .. }
        | Action::Binary { .. }
        | Action::Compare { .. }
        | Action::Select { .. }
        | Action::FrameAddress { .. } => true,
        _ => false,
    }
}

struct Scheduler {
    waiting: IdVec<Value, Option<Step>>,
    output: Vec<Step>,
    stack: Vec<Step>,
}

impl Scheduler {
    fn defer(&mut self, value: Value, step: Step) -> Value {
        self.waiting[value] = Some(step);
        value
    }

    /// Writes out the step for `value` if it is still waiting, after the steps that it needs.
    fn demand(&mut self, value: Value) {
        self.stack.extend(self.waiting[value].take());
        while let Some(&step) = self.stack.last() {
            match step.values().find_map(|input| self.waiting[input].take()) {
                Some(needed) => self.stack.push(needed),
                None => self.output.extend(self.stack.pop()),
            }
        }
    }
}
