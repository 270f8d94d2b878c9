//! Gives each value a cell.
//!
//! A block parameter and the values passed to it form a web, whose members share one cell wherever they are not live
//! together, so that most edges need no move. Values that never leave their block share a pool.

use mycc_ir::{BlockId, Value};
use mycc_source::IdVec;
use smallvec::SmallVec;

use super::Body;
use crate::step::{Action, CELL, FRAME_GAP, Operand};

/// Until the frame's size is known, this marks an offset as being in the caller's frame.
const CALLERS: u32 = 1 << 31;

/// Gives the size of the frame. Its last cell is left free, for moves that go round in a circle.
pub fn allocate(body: &mut Body) -> u32 {
    let webs = Webs::new(body);
    let mut allocator = Allocator {
        live_in: live_in(body, &webs),
        webs,
        is_far: body.far_uses(),
        cells: IdVec::filled(None, body.value_count),
        web_cells: IdVec::filled(None, body.value_count),
        occupants: IdVec::filled(None, body.value_count),
        last_uses: IdVec::filled(None, body.value_count),
        pool: Vec::new(),
        end: body.cells_start,
    };
    for &(param, offset) in &body.params {
        allocator.cells[param] = Some(CALLERS + offset);
        allocator.web_cells[allocator.webs.roots[param]].get_or_insert(CALLERS + offset);
    }
    body.blocks.ids().for_each(|id| allocator.visit(body, id));

    // With the three words between frames, this keeps the stack aligned to 16.
    let frame_size = allocator.end.next_multiple_of(16) + CELL;
    let place = |operand: &mut Operand| {
        if let Some(cell) = operand.value().and_then(|value| allocator.cells[value]) {
            *operand = Operand::Cell(if cell >= CALLERS { cell - CALLERS + frame_size + FRAME_GAP } else { cell });
        }
    };
    for block in body.blocks.values_mut() {
        block.edges.iter_mut().flat_map(|edge| &mut edge.moves).flat_map(|(to, from)| [to, from]).for_each(place);
        for step in &mut block.steps {
            step.inputs.iter_mut().chain([&mut step.result]).for_each(place);
            if let Action::FrameAddress { offset, is_callers: is_callers @ true } = &mut step.action {
                (*offset, *is_callers) = (*offset + (frame_size + FRAME_GAP) as i32, false);
            }
        }
    }
    frame_size
}

struct Webs {
    /// One member stands for each web.
    roots: IdVec<Value, Value>,
    is_member: IdVec<Value, bool>,
}

impl Webs {
    fn new(body: &Body) -> Self {
        let mut is_member = IdVec::filled(false, body.value_count);
        let mut roots: IdVec<Value, Value> = is_member.ids().collect();
        let find = |roots: &mut IdVec<Value, Value>, mut value: Value| {
            while roots[value] != value {
                roots[value] = roots[roots[value]];
                value = roots[value];
            }
            value
        };
        for &(to, from) in body.blocks.values().flat_map(|block| &block.edges).flat_map(|edge| &edge.moves) {
            if let (Some(param), Some(arg)) = (to.value(), from.value()) {
                (is_member[param], is_member[arg]) = (true, true);
                let (one, other) = (find(&mut roots, param), find(&mut roots, arg));
                roots[other] = one;
            }
        }
        Self { roots: is_member.ids().map(|value| find(&mut roots, value)).collect(), is_member }
    }
}

type LiveIn = IdVec<BlockId, SmallVec<Value, 4>>;

/// The members of webs that are live on entry to each block, found by walking back from each use to the definition.
fn live_in(body: &Body, webs: &Webs) -> LiveIn {
    let mut sources: IdVec<BlockId, SmallVec<BlockId, 2>> = IdVec::filled(SmallVec::new(), body.blocks.len());
    let mut homes = IdVec::filled(None, body.value_count);
    let mut uses = Vec::new();
    for (id, block) in body.blocks.iter() {
        block.edges.iter().for_each(|edge| sources[edge.target].push(id));
        block
            .params
            .iter()
            .copied()
            .chain(block.steps.iter().filter_map(|step| step.result.value()))
            .for_each(|value| homes[value] = Some(id));
        uses.extend(
            block.uses().filter(|&value| webs.is_member[value] && homes[value] != Some(id)).map(|value| (value, id)),
        );
    }
    uses.sort_unstable();
    let mut live_in = LiveIn::filled(SmallVec::new(), body.blocks.len());
    let mut pending = Vec::new();
    for (value, block) in uses {
        pending.push(block);
        while let Some(block) = pending.pop() {
            if homes[value] != Some(block) && live_in[block].last() != Some(&value) {
                live_in[block].push(value);
                pending.extend(&sources[block]);
            }
        }
    }
    live_in
}

struct Allocator {
    webs: Webs,
    live_in: LiveIn,
    is_far: IdVec<Value, bool>,
    cells: IdVec<Value, Option<u32>>,
    /// These two are by a web's root: its cell, and the member that was last in it, and where.
    web_cells: IdVec<Value, Option<u32>>,
    occupants: IdVec<Value, Option<(BlockId, Value)>>,
    /// The index of the last step in a block that reads each value, or one past the end if it outlives the block.
    last_uses: IdVec<Value, Option<(BlockId, usize)>>,
    pool: Vec<u32>,
    end: u32,
}

impl Allocator {
    fn visit(&mut self, body: &Body, id: BlockId) {
        let block = &body.blocks[id];
        for (index, step) in block.steps.iter().enumerate() {
            step.values().for_each(|value| self.last_uses[value] = Some((id, index)));
        }
        for &value in block.edges.iter().flat_map(|edge| &self.live_in[edge.target]) {
            self.last_uses[value] = Some((id, block.steps.len()));
        }
        block.carried().for_each(|value| self.last_uses[value] = Some((id, block.steps.len())));
        for &value in &self.live_in[id] {
            let root = self.webs.roots[value];
            if self.cells[value] == self.web_cells[root] {
                self.occupants[root] = Some((id, value));
            }
        }
        for &param in &block.params {
            // An edge writes all the parameters, used or not, so none may share with another.
            let is_taken = self.occupants[self.webs.roots[param]].is_some_and(|(block, _)| block == id);
            self.assign_far(param, id, is_taken);
        }
        for (index, step) in block.steps.iter().enumerate() {
            for value in step.values().filter(|&value| !self.is_far[value]) {
                if self.last_uses[value].take_if(|&mut last| last == (id, index)).is_some() {
                    self.pool.extend(self.cells[value]);
                }
            }
            let Some(value) = step.result.value() else { continue };
            if self.is_far[value] {
                let is_live =
                    |occupant: Value| self.last_uses[occupant].is_some_and(|(block, last)| block == id && last > index);
                let is_taken = self.occupants[self.webs.roots[value]]
                    .is_some_and(|(block, occupant)| block == id && is_live(occupant));
                self.assign_far(value, id, is_taken);
            } else {
                let cell = self.pool.pop().unwrap_or_else(|| self.new_cell());
                self.cells[value] = Some(cell);
                self.pool.extend(self.last_uses[value].is_none().then_some(cell));
            }
        }
    }

    fn assign_far(&mut self, value: Value, block: BlockId, is_taken: bool) {
        let root = self.webs.roots[value];
        let cell = self.web_cells[root].filter(|_| !is_taken).unwrap_or_else(|| self.new_cell());
        self.cells[value] = Some(cell);
        if !is_taken {
            (self.web_cells[root], self.occupants[root]) = (Some(cell), Some((block, value)));
        }
    }

    fn new_cell(&mut self) -> u32 {
        self.end += CELL;
        self.end - CELL
    }
}
