//! Strings the blocks together: moves on edges, jumps where falling through will not do, and use of the accumulators.

use mycc_ir::analysis::{Cfg, cold_blocks};
use mycc_ir::{BlockId, Function, Type};
use mycc_source::{Id, Span};

use super::{Body, Edge};
use crate::step::{Action, CELL, Operand, Routine, Step};

const PAGE: u32 = 4096;

pub fn lay_out(function: &Function, mut body: Body, frame_size: u32) -> Routine {
    for edge in body.blocks.values_mut().flat_map(|block| &mut block.edges) {
        edge.moves.retain(|(to, from)| to != from);
    }
    skip_empty_blocks(&mut body);
    let mut writer = Writer {
        steps: Vec::new(),
        labels: vec![0; body.blocks.len()],
        detours: Vec::new(),
        can_join: false,
        spare: Operand::Cell(frame_size - CELL),
    };
    if frame_size >= PAGE {
        writer.push(Step::new(Action::Grow { pages: frame_size / PAGE }, Operand::None, &[], Span::NONE));
    }
    let order = order_blocks(function, &body);
    for (position, &id) in order.iter().enumerate() {
        writer.place_label(id.index());
        writer.block(&body.blocks[id], order.get(position + 1).copied());
    }
    for (label, edge, span) in std::mem::take(&mut writer.detours) {
        writer.place_label(label);
        writer.follow(edge, None, span);
    }
    let mut steps = writer.steps;
    steps
        .iter_mut()
        .filter_map(|step| step.action.target_mut())
        .for_each(|target| *target = writer.labels[*target as usize]);
    use_accumulators(&mut steps);
    Routine { steps, frame_size }
}

/// Blocks that only merged values are empty now that those share a cell.
fn skip_empty_blocks(body: &mut Body) {
    for id in body.blocks.ids().rev() {
        for index in 0..body.blocks[id].edges.len() {
            let next = &body.blocks[body.blocks[id].edges[index].target];
            if let ([Step { action: Action::Jump { .. }, .. }], [Edge { target, moves }]) =
                (&next.steps[..], &next.edges[..])
                && moves.is_empty()
            {
                body.blocks[id].edges[index].target = *target;
            }
        }
    }
}

/// The blocks still reached, in the graph's order, with error paths last.
fn order_blocks(function: &Function, body: &Body) -> Vec<BlockId> {
    let mut is_reached = vec![false; body.blocks.len()];
    is_reached[Function::ENTRY.index()] = true;
    body.blocks.values().flat_map(|block| &block.edges).for_each(|edge| is_reached[edge.target.index()] = true);
    let cold = cold_blocks(function, &Cfg::new(function));
    let mut order: Vec<BlockId> = body.blocks.ids().filter(|id| is_reached[id.index()]).collect();
    order.sort_by_key(|&id| cold[id]);
    order
}

struct Writer<'a> {
    steps: Vec<Step>,
    /// The step at each label. Blocks' come first.
    labels: Vec<u32>,
    /// Edges whose moves stand after all the blocks.
    detours: Vec<(usize, &'a Edge, Span)>,
    /// Whether the next step can be folded into the last, no label being between them.
    can_join: bool,
    spare: Operand,
}

impl<'a> Writer<'a> {
    fn place_label(&mut self, label: usize) {
        self.labels[label] = self.steps.len() as u32;
        self.can_join = false;
    }

    fn push(&mut self, step: Step) {
        match (self.steps.last_mut().filter(|_| self.can_join), step.action) {
            (Some(Step { action: Action::Move { target: none @ None }, .. }), Action::Jump { target }) => {
                *none = Some(target)
            }
            (
                Some(Step { action: Action::Move { target: None }, inputs: [_, from @ Operand::None, to], .. }),
                Action::Move { .. },
            ) => {
                (*from, *to) = (step.inputs[0], step.result);
            }
            _ => self.steps.push(step),
        }
        self.can_join = true;
    }

    fn block(&mut self, block: &'a super::Block, next: Option<BlockId>) {
        let Some((&last, steps)) = block.steps.split_last() else { return };
        steps.iter().for_each(|&step| self.push(step));
        match last.action {
            Action::Jump { .. } => self.follow(&block.edges[0], next, last.span),
            Action::Branch { condition, ty, .. } => {
                // The edge that is jumped along is best one without moves, and not to the next block.
                let cost = |edge: &Edge| (!edge.moves.is_empty(), Some(edge.target) == next);
                let taken = usize::from(cost(&block.edges[1]) < cost(&block.edges[0]));
                let (condition, when) = if taken == 0 {
                    (condition, true)
                } else {
                    condition.inverted().map_or((condition, false), |inverse| (inverse, true))
                };
                let target = self.label_for(&block.edges[taken], last.span);
                self.push(Step { action: Action::Branch { condition, ty, when, target }, ..last });
                self.follow(&block.edges[1 - taken], next, last.span);
            }
            Action::Table { length } => {
                self.push(last);
                let labels: Vec<u32> = block.edges.iter().map(|edge| self.label_for(edge, last.span)).collect();
                let mut targets = vec![labels[0]; length as usize + 1];
                block.cases.iter().for_each(|case| {
                    targets[case.first as usize..=case.last as usize].fill(labels[case.edge as usize])
                });
                targets
                    .into_iter()
                    .for_each(|target| self.push(Step::new(Action::Jump { target }, Operand::None, &[], last.span)));
            }
            _ => self.push(last),
        }
    }

    fn label_for(&mut self, edge: &'a Edge, span: Span) -> u32 {
        if edge.moves.is_empty() {
            return edge.target.0;
        }
        self.detours.push((self.labels.len(), edge, span));
        self.labels.push(0);
        self.labels.len() as u32 - 1
    }

    /// Makes the edge's moves as if all at once, and goes to its target.
    fn follow(&mut self, edge: &Edge, next: Option<BlockId>, span: Span) {
        let mut moves = edge.moves.clone();
        while let Some(&(blocked, _)) = moves.last() {
            let (to, from) = match moves.iter().rposition(|&(to, _)| moves.iter().all(|&(_, from)| from != to)) {
                Some(free) => moves.swap_remove(free),
                None => {
                    moves.iter_mut().filter(|(_, from)| *from == blocked).for_each(|(_, from)| *from = self.spare);
                    (self.spare, blocked)
                }
            };
            self.push(Step::new(Action::Move { target: None }, to, &[from], span));
        }
        if Some(edge.target) != next {
            self.push(Step::new(Action::Jump { target: edge.target.0 }, Operand::None, &[], span));
        }
    }
}

/// The cell that each accumulator mirrors.
type Mirrors = [Option<u32>; 3];

fn accumulator(ty: Type) -> usize {
    usize::from(ty.is_float()) + usize::from(ty == Type::F64)
}

/// Marks the inputs that an accumulator holds on every way to their step. Nothing is assumed where a loop starts.
fn use_accumulators(steps: &mut [Step]) {
    let mut arriving: Vec<Option<Mirrors>> = vec![None; steps.len() + 1];
    for (index, step) in steps.iter_mut().enumerate() {
        if let Some(&mut target) = step.action.target_mut().filter(|target| **target as usize <= index) {
            arriving[target as usize] = Some(Mirrors::default());
        }
    }
    for (index, step) in steps.iter_mut().enumerate() {
        let mut mirrors = arriving[index].unwrap_or_default();
        for (place, input) in step.inputs.iter_mut().enumerate() {
            if let (Operand::Cell(cell), Some(ty)) = (*input, step.action.input_type(place))
                && mirrors[accumulator(ty)] == Some(cell)
            {
                *input = Operand::Accumulator(cell);
            }
        }
        let second_result = if let Action::Move { .. } = step.action { step.inputs[2] } else { Operand::None };
        for mirror in &mut mirrors {
            mirror.take_if(|&mut cell| {
                step.action.clears_accumulators() || [step.result, second_result].contains(&Operand::Cell(cell))
            });
        }
        match (step.result, step.action.result_type()) {
            (Operand::Cell(cell), Some(ty)) => mirrors[accumulator(ty)] = Some(cell),
            _ if matches!(step.action, Action::Atomic { .. }) => mirrors[0] = None,
            _ => {}
        }
        let falls_through = !matches!(
            step.action,
            Action::Jump { .. }
                | Action::Move { target: Some(_) }
                | Action::Table { .. }
                | Action::Return
                | Action::Trap
        );
        let jump = step.action.target_mut().map(|target| *target as usize);
        for successor in jump.into_iter().chain(falls_through.then_some(index + 1)) {
            let known = arriving[successor].unwrap_or(mirrors);
            arriving[successor] =
                Some(std::array::from_fn(|kind| known[kind].filter(|_| known[kind] == mirrors[kind])));
        }
    }
}
