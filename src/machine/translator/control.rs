//! A region's blocks and what joins them: branches, calls, and the checks of the fuel.

use std::sync::Arc;

use mycc_ir::{BinaryOp, BlockId, Condition, Function, Type, Value};
use mycc_machine::cpu::{End, Environment, Region, Sites};
use mycc_machine::isa::{Format, Instruction, Opcode, Register};

use super::writer::{Known, RegisterSet, Writer, bit};
use super::{float, integer};

struct Graph<'a> {
    region: &'a Region,
    writer: Writer<'a>,
    blocks: Vec<BlockId>,
    /// For a block that starts a loop, the registers to hold in variables around it.
    loops: Vec<Option<RegisterSet>>,
    /// What is known on the edges into each block that have been written so far.
    known: Vec<Option<Known>>,
}

pub fn function_of(region: &Region, environment: &Environment) -> Function {
    let mut writer = Writer::new(environment);
    let blocks = region.blocks.iter().map(|_| writer.ir.new_block()).collect();
    let known = vec![None; region.blocks.len()];
    let mut graph = Graph { region, writer, blocks, loops: find_loops(region), known };
    graph.go_to(region.blocks[0].start);
    (0..region.blocks.len()).for_each(|index| graph.block(index));
    graph.writer.ir.finish()
}

/// A loop holds the registers that it reads on any way round that makes no call.
fn find_loops(region: &Region) -> Vec<Option<RegisterSet>> {
    let count = region.blocks.len();
    let mut sources = vec![Vec::new(); count];
    (0..count).for_each(|from| region.successors(from).for_each(|to| sources[to].push(from)));
    let registers_of = |header: usize| {
        let (mut pending, mut seen, mut registers) = (sources[header].clone(), vec![false; count], 0);
        while let Some(index) = pending.pop() {
            let block = &region.blocks[index];
            if index < header || matches!(block.end, End::Call { .. }) || std::mem::replace(&mut seen[index], true) {
                continue;
            }
            let operands = block.instructions.iter().flat_map(|(_, one)| [one.rs1, one.rs2, one.rs3]).flatten();
            registers |= operands.map(bit).fold(0, |all, one| all | one);
            pending.extend(sources[index].iter().filter(|_| index != header));
        }
        if seen[header] { registers } else { 0 }
    };
    (0..count).map(|index| sources[index].iter().any(|&from| from >= index).then(|| registers_of(index))).collect()
}

type Arm<'a> = &'a [(u64, Instruction)];

impl<'a> Graph<'a> {
    fn block(&mut self, index: usize) {
        let (block, writer) = (&self.region.blocks[index], &mut self.writer);
        // No edge leads to an arm that was merged into its branch.
        let Some(known) = self.known[index].take() else { return };
        writer.ir.switch_to(self.blocks[index]);
        (writer.known, writer.opaque) = (known, 0);
        writer.singles = [None; 64];
        if let Some(held) = self.loops[index] {
            writer.known = Known { held, checked: Vec::new() };
        }
        if index == 0 || self.loops[index].is_some() {
            writer.check_fuel(block.start);
        }
        let mut destination = None;
        for (position, (pc, instruction)) in block.instructions.iter().enumerate() {
            (writer.pc, writer.position) = (*pc, position);
            match instruction.opcode {
                Opcode::Jal | Opcode::Jalr => destination = Some(writer.link(instruction)),
                Opcode::Ecall | Opcode::Fence => {}
                opcode if opcode.format() == Format::Branch => destination = Some(writer.is_taken(instruction)),
                opcode if opcode.format() == Format::Csr => writer.flags(&block.instructions[..=position]),
                _ if instruction.memory_access().is_some() => writer.access(&block.instructions[position..]),
                _ if float::is_computation(instruction) => writer.float(instruction),
                _ => {
                    let result = writer.integer(instruction);
                    writer.set(instruction.rd, result);
                }
            }
        }
        writer.save();
        let fuel = writer.fuel(block.instructions.len() as i64);
        writer.set_fuel(fuel);
        writer.position = 0;
        self.end(index, destination);
    }

    /// `operand` is a branch's condition, or the address in a jump's register.
    fn end(&mut self, index: usize, operand: Option<Value>) {
        let block = &self.region.blocks[index];
        let operand = || operand.expect("the block ends in a branch or a jump");
        match block.end {
            End::Jump(target) => self.go_to(target),
            End::Branch { taken, next } if let Some((arms, join)) = self.short_arms(index, [taken, next]) => {
                self.writer.select_arms(operand(), arms);
                self.go_to(join);
            }
            End::Branch { taken, next } => {
                let [taken, next] = [taken, next].map(|target| self.edge_to(target));
                self.writer.ir.branch(operand(), taken, next);
            }
            End::Call { target, resume } => {
                let address = target.map_or_else(operand, |target| self.writer.word(target));
                self.writer.call(address, target, resume);
                self.go_to(resume);
            }
            End::Indirect(ref targets) => {
                let inside = targets.iter().filter(|&&target| self.region.index_of(target).is_some());
                // Halved, neighbouring addresses make a denser table.
                let cases: Vec<_> = inside.map(|&target| (target / 2, target / 2, self.edge_to(target))).collect();
                let (half, outside) =
                    (self.writer.ir.binary_imm(BinaryOp::LShr, operand(), 1), self.writer.ir.new_block());
                self.writer.ir.switch(half, cases, outside);
                self.writer.ir.switch_to(outside);
                self.writer.leave(operand());
            }
            End::SupervisorCall { resume } => self.writer.leave_for(resume | Environment::SUPERVISOR_CALL),
            // A jump may have led anywhere, even to an address that would look marked. No region starts here.
            End::Interpret(pc) if block.instructions.is_empty() => self.writer.leave_for(pc),
            End::Interpret(pc) => self.writer.leave_for(pc | Environment::INTERPRET),
        }
    }

    /// The instructions on each side of a branch, and where they meet, if that is after only a little arithmetic.
    /// RV64GC has no conditional move, so that is where its compilers leave the branches that are hardest to predict.
    fn short_arms(&self, branch: usize, targets: [u64; 2]) -> Option<([Arm<'a>; 2], u64)> {
        const LONGEST: usize = 3;
        let region = self.region;
        let is_cheap = |(_, one): &(u64, Instruction)| {
            integer::is_cheap(one) || (one.opcode == Opcode::Jal && one.rd == Some(Register::ZERO))
        };
        // Only forward edges, so that no check of the fuel is lost.
        let later = |address: u64, than: usize| region.index_of(address).filter(|&index| index > than);
        let [taken, next] = targets.map(|start| {
            let index = later(start, branch).filter(|&index| self.loops[index].is_none())?;
            let (arm, End::Jump(join)) = (&region.blocks[index].instructions[..], &region.blocks[index].end) else {
                return None;
            };
            (arm.len() <= LONGEST && arm.iter().all(is_cheap) && later(*join, index).is_some()).then_some((arm, *join))
        });
        match (taken, next) {
            (_, Some((arm, join))) if join == targets[0] => Some(([&[], arm], join)),
            (Some((arm, join)), _) if join == targets[1] => Some(([arm, &[]], join)),
            (Some((one, join)), Some((other, same))) if join == same => Some(([one, other], join)),
            _ => None,
        }
    }

    fn go_to(&mut self, target: u64) {
        let Some(index) = self.region.index_of(target) else { return self.writer.leave_for(target) };
        self.writer.hold(self.loops[index].unwrap_or(0));
        let here = &self.writer.known;
        let there = self.known[index].get_or_insert_with(|| here.clone());
        there.held &= here.held;
        there.checked.retain(|checked| here.checked.contains(checked));
        self.writer.ir.jump(self.blocks[index]);
    }

    /// A new block that goes to `target`.
    fn edge_to(&mut self, target: u64) -> BlockId {
        let (from, held, edge) = (self.writer.ir.current_block(), self.writer.known.held, self.writer.ir.new_block());
        self.writer.ir.switch_to(edge);
        self.go_to(target);
        self.writer.ir.switch_to(from.expect("an edge starts in a block"));
        self.writer.known.held = held;
        edge
    }
}

impl Writer<'_> {
    fn check_fuel(&mut self, pc: u64) {
        let fuel = self.fuel(0);
        let is_spent = self.ir.compare_imm(Condition::SLt, fuel, 0);
        self.unlikely(is_spent, |writer| writer.leave_for(pc));
    }

    fn is_taken(&mut self, branch: &Instruction) -> Value {
        let condition = match branch.opcode {
            Opcode::Beq => Condition::Eq,
            Opcode::Bne => Condition::Ne,
            Opcode::Blt => Condition::SLt,
            Opcode::Bge => Condition::SGe,
            Opcode::Bltu => Condition::ULt,
            _ => Condition::UGe,
        };
        let (left, right) = (self.get(branch.rs1), self.get(branch.rs2));
        self.ir.compare(condition, left, right)
    }

    /// Computes both arms of a branch, and keeps the results of one.
    fn select_arms(&mut self, is_taken: Value, arms: [Arm; 2]) {
        for (arm, is_first) in arms.into_iter().zip([true, false]) {
            for (_, instruction) in arm.iter().filter(|(_, instruction)| instruction.opcode != Opcode::Jal) {
                let (new, old) = (self.integer(instruction), self.get(instruction.rd));
                let kept =
                    if is_first { self.ir.select(is_taken, new, old) } else { self.ir.select(is_taken, old, new) };
                self.set(instruction.rd, kept);
            }
        }
        self.save();
        let [one, other] = arms.map(|arm| self.fuel(arm.len() as i64));
        let fuel = self.ir.select(is_taken, one, other);
        self.set_fuel(fuel);
    }

    /// Sets a jump's link register, and gives the target of a `jalr`.
    fn link(&mut self, jump: &Instruction) -> Value {
        let (base, next) = (self.get(jump.rs1), self.word(self.pc + u64::from(jump.length)));
        self.set(jump.rd, next);
        let sum = self.ir.offset(base, jump.immediate.into());
        self.ir.binary_imm(BinaryOp::And, sum, !1)
    }

    /// A guest's call is a call on the host, whose processor then predicts the return. Nothing rests on the guest's
    /// keeping to a convention: if control turns up anywhere but at `resume`, this region leaves for there.
    fn call(&mut self, address: Value, target: Option<u64>, resume: u64) {
        self.set_pc(address);
        let lent = self.fuel(Environment::CALL_DEPOSIT);
        self.set_fuel(lent);
        if let Some(target) = target {
            let cell = self.word(self.environment.sites.callee(target) as u64);
            let callee = self.ir.load(Type::ADDRESS, cell, 0);
            let left = self.ir.call(callee, Arc::new(Self::signature()), &[self.file, lent]);
            self.set_fuel(left);
            let (is_elsewhere, returned) = (self.is_elsewhere_than(resume), self.ir.new_block());
            self.unlikely(is_elsewhere, |writer| {
                writer.follow(resume);
                writer.ir.jump(returned);
            });
            self.ir.continue_in(returned);
        } else {
            self.follow(resume);
        }
        let repaid = self.fuel(-Environment::CALL_DEPOSIT);
        self.set_fuel(repaid);
        self.check_fuel(resume);
        self.known = Known::default();
    }

    fn is_elsewhere_than(&mut self, resume: u64) -> Value {
        let pc = self.load_pc();
        self.ir.compare_imm(Condition::Ne, pc, resume as i64)
    }

    /// Runs other regions until control is at `resume`, and returns from this one if it does not get there.
    fn follow(&mut self, resume: u64) {
        let sites = self.word(std::ptr::from_ref(self.environment.sites) as u64);
        let arguments = [sites, self.file, self.fuel(0), self.word(resume)];
        let left = self.call_host(Sites::follow as *const (), &arguments, Type::I64);
        self.set_fuel(left);
        let is_elsewhere = self.is_elsewhere_than(resume);
        self.unlikely(is_elsewhere, |writer| {
            let repaid = writer.fuel(-Environment::CALL_DEPOSIT);
            writer.ir.ret(Some(repaid));
        });
    }
}
