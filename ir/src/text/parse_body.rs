//! Reads the body of one function.

use std::sync::Arc;

use mycc_source::{Diagnostic, Id, Span};
use rustc_hash::FxHashMap;

use super::lexer::{Parsed, Token};
use super::parse::Parser;
use crate::{
    AtomicOp, BinaryOp, BlockId, Call, Callee, Case, Condition, Edge, Function, Helper, Inlining, Inst, Op, Slot,
    SlotId, Terminator, Trap, Type, UnaryOp, Value,
};

/// A value or block, which may be named before it is defined.
struct Named<T> {
    id: T,
    first_use: Span,
    is_defined: bool,
}

#[derive(Default)]
struct Body<'a> {
    function: Function,
    values: FxHashMap<&'a [u8], Named<Value>>,
    blocks: FxHashMap<&'a [u8], Named<BlockId>>,
}

impl<'a> Parser<'a> {
    pub(super) fn function(&mut self) -> Parsed<Function> {
        let mut body = Body::default();
        body.function.signature = Arc::new(self.signature()?);
        body.function.inlining = self.cursor.named(Inlining::from_name).unwrap_or_default();
        self.cursor.expect("{")?;
        self.cursor.end_line()?;
        while self.cursor.token == Token::Slot {
            self.cursor.expect(&SlotId::new(body.function.slots.len()).to_string())?;
            self.cursor.expect("=")?;
            self.cursor.expect("slot")?;
            let (size, align) = self.size_and_alignment()?;
            body.function.slots.push(Slot { size, align, variable: None });
            self.cursor.end_line()?;
        }
        let mut order = Vec::new();
        while !self.cursor.eat("}") {
            order.push(self.block(&mut body)?);
        }
        let values = body.values.values().filter(|value| !value.is_defined).map(|value| value.first_use);
        let blocks = body.blocks.values().filter(|block| !block.is_defined).map(|block| block.first_use);
        if let Some(span) = values.chain(blocks).min_by_key(|span| span.start) {
            return Err(Box::new(Diagnostic::error(span, "this function never defines this name")));
        }
        crate::edit::reorder_blocks(&mut body.function, &order);
        Ok(body.function)
    }

    fn block(&mut self, body: &mut Body<'a>) -> Parsed<BlockId> {
        let block = self.block_name(body, true)?;
        if self.cursor.eat("(") {
            body.function.blocks[block].params = self.list(")", |parser| parser.definition(body))?.into();
        }
        self.cursor.expect(":")?;
        loop {
            self.cursor.end_line()?;
            let start = self.cursor.span();
            if let Some(terminator) = self.terminator(body)? {
                body.function.blocks[block].terminator = terminator;
                body.function.blocks[block].span = self.cursor.span_from(start);
                return self.cursor.end_line().map(|()| block);
            }
            let value = if self.cursor.token == Token::Value {
                self.definition(body).and_then(|value| self.cursor.expect("=").map(|()| value))?
            } else {
                body.function.add_value(Op::Param, Type::Void, start)
            };
            let op = self.op(body)?;
            body.function.values[value] = Inst { op, ty: body.function.ty(value), span: self.cursor.span_from(start) };
            body.function.blocks[block].insts.push(value);
        }
    }

    fn name<T: Copy>(
        &mut self,
        names: &mut FxHashMap<&'a [u8], Named<T>>,
        defines: bool,
        new: impl FnOnce() -> T,
    ) -> Parsed<T> {
        let first_use = self.cursor.span();
        let named =
            names.entry(self.cursor.advance()).or_insert_with(|| Named { id: new(), first_use, is_defined: false });
        if defines && std::mem::replace(&mut named.is_defined, true) {
            return Err(Box::new(Diagnostic::error(first_use, "this name is defined twice")));
        }
        Ok(named.id)
    }

    fn block_name(&mut self, body: &mut Body<'a>, defines: bool) -> Parsed<BlockId> {
        if self.cursor.token != Token::Word {
            return self.cursor.expected("the name of a block");
        }
        self.name(&mut body.blocks, defines, || body.function.add_block())
    }

    fn value_name(&mut self, body: &mut Body<'a>, defines: bool) -> Parsed<Value> {
        if self.cursor.token != Token::Value {
            return self.cursor.expected("a value");
        }
        self.name(&mut body.values, defines, || body.function.add_value(Op::Param, Type::Void, Span::NONE))
    }

    /// `%name: type`
    fn definition(&mut self, body: &mut Body<'a>) -> Parsed<Value> {
        let value = self.value_name(body, true)?;
        self.cursor.expect(":")?;
        body.function.values[value].ty = self.ty()?;
        Ok(value)
    }

    fn operand(&mut self, body: &mut Body<'a>) -> Parsed<Value> {
        let (op, ty) = match self.cursor.token {
            Token::Symbol => (Op::Address(self.symbol()?, self.cursor.offset()?), Type::ADDRESS),
            Token::Slot => {
                let slot = self.cursor.expect_named("a slot", |word| word[1..].parse().ok())?;
                (Op::Slot(SlotId(slot), self.cursor.offset()?), Type::ADDRESS)
            }
            Token::Integer => {
                let number: i128 = self.cursor.integer()?;
                self.cursor.expect(":")?;
                let ty = self.ty()?;
                (Op::Const(number as u64 & ty.mask()), ty)
            }
            Token::Float => {
                let digits = self.cursor.word();
                self.cursor.advance();
                self.cursor.expect(":")?;
                self.cursor.expect_named("`f32` or `f64`", |word| match word {
                    "f32" => Some((Op::Const(digits.parse::<f32>().ok()?.to_bits().into()), Type::F32)),
                    "f64" => Some((Op::Const(digits.parse::<f64>().ok()?.to_bits()), Type::F64)),
                    _ => None,
                })?
            }
            _ => return self.value_name(body, false),
        };
        Ok(body.function.floating(op, ty))
    }

    fn operands<const COUNT: usize>(&mut self, body: &mut Body<'a>) -> Parsed<[Value; COUNT]> {
        let mut operands = [Value::default(); COUNT];
        for (index, operand) in operands.iter_mut().enumerate() {
            if index > 0 {
                self.cursor.expect(",")?;
            }
            *operand = self.operand(body)?;
        }
        Ok(operands)
    }

    fn op(&mut self, body: &mut Body<'a>) -> Parsed<Op> {
        let (word, span) = (self.cursor.word(), self.cursor.span());
        self.cursor.advance();
        if let Some(op) = UnaryOp::from_name(word) {
            return self.operands(body).map(|[operand]| Op::Unary(op, operand));
        } else if let Some(op) = BinaryOp::from_name(word) {
            return self.operands(body).map(|[left, right]| Op::Binary(op, left, right));
        } else if let Some(condition) = Condition::from_name(word) {
            return self.operands(body).map(|[left, right]| Op::Compare(condition, left, right));
        } else if let Some(op) = word.strip_prefix("atomic.").and_then(AtomicOp::from_name) {
            return self.operands(body).map(|[address, value]| Op::AtomicUpdate { op, address, value });
        }
        let volatile = word.ends_with(".volatile");
        match word {
            "load" | "load.volatile" => {
                Ok(Op::Load { address: self.operand(body)?, offset: self.trailing_number()?, volatile })
            }
            "store" | "store.volatile" => {
                let [address, value] = self.operands(body)?;
                Ok(Op::Store { address, value, offset: self.trailing_number()?, volatile })
            }
            "threadlocal" => self.symbol().map(Op::ThreadLocal),
            "pair" => self.operands(body).map(|[low, high]| Op::Pair(low, high)),
            "select" => self.operands(body).map(|[condition, then, otherwise]| Op::Select(condition, then, otherwise)),
            "copy" => self.operands(body).map(|[to, from, length]| Op::Copy { to, from, length }),
            "fill" => self.operands(body).map(|[to, byte, length]| Op::Fill { to, byte, length }),
            "atomic.load" => self.operand(body).map(Op::AtomicLoad),
            "atomic.store" => self.operands(body).map(|[address, value]| Op::AtomicStore { address, value }),
            "atomic.cas" => self.operands(body).map(|[address, expected, replacement]| Op::CompareExchange {
                address,
                expected,
                replacement,
            }),
            "fence" => Ok(Op::Fence),
            "barrier" => Ok(Op::Barrier),
            "call" => self.call(body).map(|call| Op::Call(Box::new(call))),
            "second" => self.operand(body).map(Op::SecondResult),
            "va_start" => self.operand(body).map(Op::VaStart),
            "va_arg" => self.operand(body).map(Op::VaArg),
            "va_arg.struct" => {
                let [list, to] = self.operands(body)?;
                self.cursor.expect(",")?;
                Ok(Op::VaArgAggregate { list, to, shape: Box::new(self.shape(0)?) })
            }
            "alloca" => Ok(Op::Alloca { size: self.operand(body)?, align: self.trailing_number()? }),
            "stack.save" => Ok(Op::StackSave),
            "stack.restore" => self.operand(body).map(Op::StackRestore),
            _ => Err(Box::new(Diagnostic::error(span, "expected an instruction, or the block's terminator"))),
        }
    }

    fn trailing_number<T: TryFrom<i128> + Default>(&mut self) -> Parsed<T> {
        if self.cursor.eat(",") { self.cursor.integer() } else { Ok(T::default()) }
    }

    fn call(&mut self, body: &mut Body<'a>) -> Parsed<Call> {
        let helper = self.cursor.named(Helper::from_name);
        let callee =
            helper.map_or_else(|| self.operand(body).map(Callee::Value), |helper| Ok(Callee::Helper(helper)))?;
        self.cursor.expect("(")?;
        let args = self.list(")", |parser| parser.operand(body))?.into();
        let signature = match helper {
            Some(helper) => helper.signature(),
            None => self.cursor.expect("as").and_then(|()| self.signature())?,
        };
        Ok(Call { callee, signature: Arc::new(signature), args })
    }

    fn edge(&mut self, body: &mut Body<'a>) -> Parsed<Edge> {
        let target = self.block_name(body, false)?;
        let args = if self.cursor.eat("(") { self.list(")", |parser| parser.operand(body))? } else { Vec::new() };
        Ok(Edge { target, args: args.into() })
    }

    fn next_edge(&mut self, body: &mut Body<'a>) -> Parsed<Edge> {
        self.cursor.expect(",")?;
        self.edge(body)
    }

    fn terminator(&mut self, body: &mut Body<'a>) -> Parsed<Option<Terminator>> {
        Ok(if self.cursor.eat("jump") {
            Some(Terminator::Jump(self.edge(body)?))
        } else if self.cursor.eat("branch") {
            Some(Terminator::Branch {
                condition: self.operand(body)?,
                edges: [self.next_edge(body)?, self.next_edge(body)?],
            })
        } else if self.cursor.eat("switch") {
            let value = self.operand(body)?;
            let mut edges = vec![self.next_edge(body)?];
            self.cursor.expect("[")?;
            let cases = self.list("]", |parser| {
                let first = parser.cursor.integer()?;
                let last = if parser.cursor.eat("to") { parser.cursor.integer()? } else { first };
                parser.cursor.expect(":")?;
                edges.push(parser.edge(body)?);
                Ok(Case { first, last, edge: edges.len() as u32 - 1 })
            })?;
            Some(Terminator::Switch { value, cases, edges })
        } else if self.cursor.eat("return") {
            let value = if self.cursor.at_line_end() { None } else { Some(self.operand(body)?) };
            Some(Terminator::Return(value.into_iter().collect()))
        } else {
            self.cursor.named(Trap::from_name).map(Terminator::Trap)
        })
    }
}
