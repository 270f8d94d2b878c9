//! The state of a translation in progress: where each guest register is, and how to leave for the interpreter.

use mycc_ir::{BlockId, Builder, Condition, Op, Signature, Type, UnaryOp, Value};
use mycc_machine::cpu::{Environment, Registers};
use mycc_machine::isa::Register;

use super::memory::Checked;

/// A bit for each register.
pub type RegisterSet = u64;

pub fn bit(register: Register) -> RegisterSet {
    1 << register.0
}

fn members(set: RegisterSet) -> impl Iterator<Item = Register> {
    (0..64).map(Register).filter(move |&register| set & bit(register) != 0)
}

fn type_of(register: Register) -> Type {
    if register.is_float() { Type::F64 } else { Type::I64 }
}

const PC_OFFSET: i32 = std::mem::offset_of!(Registers, pc) as i32;

/// With more unsaved registers than this, saving them at once is better than doing so in each way out.
const MOST_UNSAVED: u32 = 5;

/// What holds on every path to a point.
#[derive(Clone, Default)]
pub struct Known {
    /// The registers whose variables are up to date.
    pub held: RegisterSet,
    pub checked: Vec<Checked>,
}

pub struct Writer<'a> {
    pub ir: Builder,
    pub environment: &'a Environment<'a>,
    /// The address of the `Registers`.
    pub file: Value,
    variables: [Value; 64],
    /// The variable with the fuel that was left when this block began.
    fuel: Value,
    pub known: Known,
    unsaved: RegisterSet,
    /// The registers that this block has given values which the optimiser can neither know nor get sooner.
    pub opaque: RegisterSet,
    /// What this block has NaN-boxed in each register.
    pub singles: [Option<Value>; 64],
    /// The instruction being translated, and how many of its block come before it.
    pub pc: u64,
    pub position: usize,
    /// Takes the fuel.
    exit: BlockId,
}

impl<'a> Writer<'a> {
    pub fn signature() -> Signature {
        Signature::new(&[Type::ADDRESS, Type::I64], Type::I64)
    }

    pub fn new(environment: &'a Environment) -> Self {
        let mut ir = Builder::new(Self::signature());
        let (variables, fuel) = (std::array::from_fn(|_| ir.temporary(8, 8)), ir.temporary(8, 8));
        let (file, exit) = (ir.param(0), ir.new_block());
        let left = ir.block_param(exit, Type::I64);
        let known = Known::default();
        let mut writer = Self {
            ir,
            environment,
            file,
            variables,
            fuel,
            known,
            unsaved: 0,
            opaque: 0,
            singles: [None; 64],
            pc: 0,
            position: 0,
            exit,
        };
        writer.ir.switch_to(exit);
        writer.ir.ret(Some(left));
        writer.ir.switch_to(mycc_ir::Function::ENTRY);
        writer.set_fuel(writer.ir.param(1));
        writer
    }

    pub fn word(&mut self, value: u64) -> Value {
        self.ir.int(Type::I64, value as i64)
    }

    /// Brings these registers' variables up to date.
    pub fn hold(&mut self, registers: RegisterSet) {
        for register in members(registers & !self.known.held) {
            let value = self.ir.load(type_of(register), self.file, Registers::offset_of(register));
            self.ir.store(self.variables[usize::from(register.0)], 0, value);
        }
        self.known.held |= registers;
    }

    /// An `I64` or an `F64`. An operand that the instruction lacks is 0.
    pub fn get(&mut self, register: Option<Register>) -> Value {
        let Some(register) = register.filter(|&register| register != Register::ZERO) else { return self.word(0) };
        self.hold(bit(register));
        self.ir.load(type_of(register), self.variables[usize::from(register.0)], 0)
    }

    /// The same, in a way that keeps what depends on it from being folded or moved.
    pub fn get_opaque(&mut self, register: Register) -> Value {
        if self.opaque & bit(register) != 0 || register == Register::ZERO {
            return self.get(Some(register));
        }
        self.save_these(bit(register));
        let load = Op::Load { address: self.file, offset: Registers::offset_of(register), volatile: true };
        self.ir.emit(load, type_of(register))
    }

    /// Takes 64 bits of either type.
    pub fn set(&mut self, register: Option<Register>, value: Value) {
        let Some(register) = register.filter(|&register| register != Register::ZERO) else { return };
        let value = self.reinterpret(value, type_of(register));
        self.ir.store(self.variables[usize::from(register.0)], 0, value);
        self.known.held |= bit(register);
        self.known.checked.retain(|checked| checked.base != register);
        self.unsaved |= bit(register);
        self.opaque &= !bit(register);
        self.singles[usize::from(register.0)] = None;
    }

    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        if self.ir.ty(value) == to { value } else { self.ir.convert(UnaryOp::Bitcast, value, to) }
    }

    /// Brings the register file up to date.
    pub fn save(&mut self) {
        self.save_these(RegisterSet::MAX);
    }

    fn save_these(&mut self, registers: RegisterSet) {
        for register in members(self.unsaved & registers) {
            let value = self.get(Some(register));
            self.ir.store(self.file, Registers::offset_of(register), value);
        }
        self.unsaved &= !registers;
    }

    /// Calls a function of ours whose parameters are all words.
    pub fn call_host(&mut self, function: *const (), arguments: &[Value], result: Type) -> Value {
        let (callee, signature) =
            (self.word(function as u64), Signature::new(&vec![Type::I64; arguments.len()], result));
        self.ir.call(callee, signature.into(), arguments)
    }

    pub fn load_pc(&mut self) -> Value {
        self.ir.load(Type::I64, self.file, PC_OFFSET)
    }

    pub fn set_pc(&mut self, pc: Value) {
        self.ir.store(self.file, PC_OFFSET, pc);
    }

    /// The fuel, less this much.
    pub fn fuel(&mut self, spent: i64) -> Value {
        let fuel = self.ir.load(Type::I64, self.fuel, 0);
        self.ir.offset(fuel, -spent)
    }

    pub fn set_fuel(&mut self, fuel: Value) {
        self.ir.store(self.fuel, 0, fuel);
    }

    pub fn leave(&mut self, pc: Value) {
        self.save();
        self.set_pc(pc);
        let fuel = self.fuel(self.position as i64);
        self.ir.jump_with(self.exit, &[fuel]);
    }

    pub fn leave_for(&mut self, pc: u64) {
        let pc = self.word(pc);
        self.leave(pc);
    }

    /// Writes a rarely taken path, which `write` must end. Cranelift places a branch's first target last.
    pub fn unlikely(&mut self, condition: Value, write: impl FnOnce(&mut Self)) {
        let (rare, usual, unsaved) = (self.ir.new_block(), self.ir.new_block(), self.unsaved);
        self.ir.branch(condition, rare, usual);
        self.ir.switch_to(rare);
        write(self);
        self.ir.switch_to(usual);
        self.unsaved = unsaved;
    }

    /// Leaves this instruction, which must have had no effect yet, to the interpreter if the comparison holds.
    pub fn interpret_if(&mut self, condition: Condition, left: Value, right: Value) {
        if self.unsaved.count_ones() > MOST_UNSAVED {
            self.save();
        }
        let holds = self.ir.compare(condition, left, right);
        self.unlikely(holds, |writer| writer.leave_for(writer.pc | Environment::INTERPRET));
    }
}
