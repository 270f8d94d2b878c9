//! Reads a module from text: its symbols and signatures here, function bodies in `parse_body`.

use std::sync::Arc;

use mycc_source::{Diagnostic, Diagnostics, Name, SourceFile};
use rustc_hash::FxHashMap;

use super::lexer::{Cursor, Parsed, Token, unquote};
use crate::{
    Data, Definition, Effects, Field, Hook, Linkage, Module, Passed, Relocation, Shape, ShapeKind, Signature, Symbol,
    SymbolId, SymbolKind, Type, Visibility,
};

/// Gives a module only if it passes the verifier. Its spans point into `file`.
pub fn parse(file: &SourceFile, diagnostics: &mut Diagnostics) -> Option<Module> {
    let mut parser = Parser { cursor: Cursor::new(file), module: Module::default(), ids: FxHashMap::default() };
    parser.declare_symbols(file);
    let errors = parser.module().map_or_else(|error| vec![*error], |()| crate::verify(&parser.module));
    let is_valid = errors.is_empty();
    diagnostics.extend(errors);
    is_valid.then_some(parser.module)
}

pub(super) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub module: Module,
    ids: FxHashMap<Name, SymbolId>,
}

fn symbol_name(token: &[u8]) -> Name {
    let bytes = if token[1] == b'"' { unquote(&token[1..]) } else { token[1..].to_vec() };
    Name::new(&String::from_utf8_lossy(&bytes))
}

impl Parser<'_> {
    /// A first pass, since a symbol may be used above its own line.
    fn declare_symbols(&mut self, file: &SourceFile) {
        let mut cursor = Cursor::new(file);
        while cursor.token != Token::End {
            if let (Some(kind), Token::Symbol) = (cursor.named(SymbolKind::from_name), cursor.token) {
                let symbol = Symbol::new(symbol_name(cursor.text()), kind, Linkage::Global, cursor.span());
                self.ids.insert(symbol.name, self.module.symbols.push(symbol));
            }
            while !cursor.at_line_end() {
                cursor.advance();
            }
            cursor.skip_blank_lines();
        }
    }

    fn module(&mut self) -> Parsed<()> {
        self.cursor.skip_blank_lines();
        if !self.cursor.eat("mycc-ir") {
            return self.cursor.expected("`mycc-ir 1`, the first line of an IR file");
        }
        let span = self.cursor.span();
        let version: u64 = self.cursor.integer()?;
        if version != super::VERSION {
            let message =
                format!("this is version {version} of the IR, and this mycc reads version {}", super::VERSION);
            return Err(Box::new(Diagnostic::error(span, message)));
        }
        self.cursor.end_line()?;
        while self.cursor.token != Token::End {
            if self.cursor.eat("module") {
                self.module.name = String::from_utf8_lossy(&self.text()?).into_owned();
            } else if self.cursor.eat("constructor") {
                let hook = self.hook()?;
                self.module.constructors.push(hook);
            } else if self.cursor.eat("destructor") {
                let hook = self.hook()?;
                self.module.destructors.push(hook);
            } else {
                self.symbol_line()?;
            }
            self.cursor.end_line()?;
        }
        Ok(())
    }

    fn hook(&mut self) -> Parsed<Hook> {
        Ok(Hook { function: self.symbol()?, priority: self.cursor.integer()? })
    }

    fn symbol_line(&mut self) -> Parsed<()> {
        self.cursor.expect_named("`function`, `data` or `threadlocal`", SymbolKind::from_name)?;
        let id = self.symbol()?;
        let (cursor, symbol) = (&mut self.cursor, &mut self.module.symbols[id]);
        symbol.linkage = cursor.expect_named("`local`, `global`, `weak` or `common`", Linkage::from_name)?;
        symbol.visibility = cursor.named(Visibility::from_name).unwrap_or(Visibility::Default);
        symbol.effects = cursor.named(Effects::from_name).unwrap_or(Effects::Any);
        symbol.never_returns = cursor.eat("noreturn");
        symbol.returns_twice = cursor.eat("returns_twice");
        symbol.retained = cursor.eat("retained");
        if cursor.eat("=") {
            self.module.symbols[id].definition = match self.cursor.word() {
                "alias" => Definition::Alias(self.cursor.expect("alias").and_then(|()| self.symbol())?),
                "size" | "constant" => Definition::Data(self.data()?),
                _ => Definition::Function(Box::new(self.function()?)),
            };
        }
        Ok(())
    }

    fn data(&mut self) -> Parsed<Data> {
        let read_only = self.cursor.advance() == b"constant";
        let (size, align) = self.size_and_alignment()?;
        let bytes = if self.cursor.token == Token::Text { self.text()? } else { Vec::new() };
        let pointer = |parser: &mut Self| {
            let offset = parser.cursor.integer()?;
            parser.cursor.expect(":")?;
            Ok(Relocation { offset, symbol: parser.symbol()?, addend: parser.cursor.offset()? })
        };
        let mut relocations = if self.cursor.eat("[") { self.list("]", pointer)? } else { Vec::new() };
        relocations.sort_by_key(|pointer| pointer.offset);
        Ok(Data { size, align, bytes, relocations, read_only })
    }

    pub(super) fn size_and_alignment(&mut self) -> Parsed<(u64, u32)> {
        let size = self.cursor.integer()?;
        self.cursor.expect("align")?;
        Ok((size, self.cursor.integer()?))
    }

    fn text(&mut self) -> Parsed<Vec<u8>> {
        if self.cursor.token == Token::Text {
            Ok(unquote(self.cursor.advance()))
        } else {
            self.cursor.expected("quoted text")
        }
    }

    pub(super) fn symbol(&mut self) -> Parsed<SymbolId> {
        let known = (self.cursor.token == Token::Symbol).then(|| self.ids.get(&symbol_name(self.cursor.text())));
        let Some(&id) = known.flatten() else { return self.cursor.expected("a symbol that this file declares") };
        self.cursor.advance();
        Ok(id)
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.cursor
            .expect_named("a type", |word| Type::from_name(word).filter(|ty| *ty != Type::Void && !ty.is_vector()))
    }

    /// Items with commas between them, up to and including `close`.
    pub(super) fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.cursor.eat(close) {
            if !items.is_empty() && !self.cursor.eat(",") {
                return self.cursor.expected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `depth` is the number of shapes around this one.
    pub(super) fn shape(&mut self, depth: usize) -> Parsed<Shape> {
        if depth == Shape::MAX_DEPTH {
            return self.cursor.expected(&format!("a scalar, since aggregates nest at most {depth} deep"));
        }
        let kind =
            self.cursor.expect_named("`struct`, `union`, `array`, `complex` or `vector`", ShapeKind::from_name)?;
        let (size, align) = self.size_and_alignment()?;
        self.cursor.expect("[")?;
        let fields = self.list("]", |parser| {
            let offset = parser.cursor.integer()?;
            parser.cursor.expect(":")?;
            Ok((offset, parser.parse_field(depth)?))
        })?;
        Ok(Shape { kind, size, align, fields })
    }

    fn parse_field(&mut self, depth: usize) -> Parsed<Field> {
        Ok(match self.cursor.word() {
            word if ShapeKind::from_name(word).is_some() => Field::Aggregate(Arc::new(self.shape(depth + 1)?)),
            "bits" | "padding" => {
                let is_padding = self.cursor.advance() == b"padding";
                Field::BitField { shift: self.cursor.integer()?, width: self.cursor.integer()?, is_padding }
            }
            _ if self.cursor.eat("pointer") => Field::Pointer,
            _ => Field::Scalar(self.ty()?),
        })
    }

    fn passed(&mut self) -> Parsed<Passed> {
        match ShapeKind::from_name(self.cursor.word()) {
            Some(_) => Ok(Passed::Aggregate(Arc::new(self.shape(0)?))),
            None => Ok(Passed::Scalar(self.ty()?)),
        }
    }

    pub(super) fn signature(&mut self) -> Parsed<Signature> {
        self.cursor.expect("(")?;
        let params =
            self.list(")", |parser| if parser.cursor.eat("...") { Ok(None) } else { parser.passed().map(Some) })?;
        let variadic = params.iter().position(Option::is_none).map(|named| named as u32);
        let result = if self.cursor.eat("->") { Some(self.passed()?) } else { None };
        Ok(Signature {
            params: params.into_iter().flatten().collect(),
            results: result.into_iter().collect(),
            variadic,
        })
    }
}
