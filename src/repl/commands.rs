//! The commands that start with a colon.

use std::path::Path;

use mycc_backend::Cpu;
use mycc_ir::text::Line;
use mycc_ir::{Optimiser, SymbolId};

use super::interpreter::{Interpreter, say};
use super::linker::ENGINES;
use crate::cli::Arguments;
use crate::emit::{self, Stage};
use crate::failure::{Failure, Outcome};

/// Each with what it takes and what it does.
const COMMANDS: &[(&str, &str, &str)] = &[
    ("help", "", "show this"),
    ("load", "FILE", "add a file's functions, variables and programs to the session"),
    ("vars", "", "list what has been defined"),
    ("type", "EXPRESSION", "show an expression's type, without running it"),
    ("engine", "[vm|jit]", "show or change how functions run"),
    ("time", "[CODE]", "time that code, or turn the timing of every input on or off"),
    ("tokens", "CODE", "show its tokens"),
    ("ast", "CODE", "show its syntax tree"),
    ("ir", "CODE|FUNCTION", "show its optimised IR"),
    ("bytecode", "CODE|FUNCTION", "show its bytecode"),
    ("asm", "CODE|FUNCTION", "show its x86-64 code"),
    ("reset", "", "start again, with nothing defined"),
    ("quit", "", "leave, as Ctrl-D does"),
];

const INTRODUCTION: &str = "\
Type C or COBOL. An expression with no `;` after it shows its type and value.

  int square(int n) { return n * n; }        01 TOTAL PIC 9(5)V99 VALUE 10.
  square(12)                                 ADD 2.5 TO TOTAL.
  #include <unistd.h>                        TOTAL

An empty line ends an input that could go on. Tab completes. Ctrl-C stops a running input.
";

pub fn names(start: &str) -> Vec<String> {
    COMMANDS.iter().map(|(name, ..)| name.to_string()).filter(|name| name.starts_with(start)).collect()
}

/// What follows the command, if there is one.
pub fn code_of(text: &str) -> &str {
    match text.trim_start().strip_prefix(':') {
        Some(command) => command.split_once(char::is_whitespace).map_or("", |(_, code)| code.trim_start()),
        None => text,
    }
}

impl Interpreter {
    /// `:reset` and `:quit` never get here alone.
    pub fn command(&mut self, text: &str) -> Outcome<()> {
        let (name, code) = (text[1..].split(char::is_whitespace).next().unwrap_or_default(), code_of(text));
        let Some(&(name, takes, _)) = COMMANDS.iter().find(|(known, ..)| *known == name) else {
            let near = mycc_lexer::c::vocabulary::closest(name, COMMANDS.iter().map(|(name, ..)| *name));
            let hint = near.map_or("`:help` lists them".to_owned(), |near| format!("did you mean `:{near}`?"));
            return Err(Failure::Error(format!("there is no command `:{name}`; {hint}")));
        };
        if code.is_empty() != takes.is_empty() && !takes.starts_with('[') {
            return Err(Failure::Error(format!("write `{}`", format!(":{name} {takes}").trim_end())));
        }
        match name {
            "load" => self.load(Path::new(
                &shlex::split(code).filter(|words| words.len() == 1).map_or(code.to_owned(), |words| words.concat()),
            )),
            "vars" => say(self.definitions()),
            "type" => say([self.type_of(code)?]),
            "engine" => {
                let mut words = Arguments::new(["--engine".into(), code.into()]);
                if !code.is_empty() {
                    let wrong = |_| Failure::Error(format!("the engines here are `vm` and `jit`, not `{code}`"));
                    words
                        .choice("--engine", ENGINES)
                        .map_err(wrong)?
                        .into_iter()
                        .for_each(|engine| self.linker.choose(engine));
                }
                say([self.linker.engine().to_owned()])
            }
            "time" if code.is_empty() => {
                self.is_timed ^= true;
                say([format!("timing is {}", if self.is_timed { "on" } else { "off" })])
            }
            "time" => self.evaluate(code, true),
            "tokens" => say(self.listing(code, Stage::Tokens)?),
            "ast" => say(self.listing(code, Stage::Ast)?),
            "ir" | "bytecode" | "asm" => self.show_code(name, code),
            _ => {
                let lines =
                    COMMANDS.iter().map(|(name, takes, does)| format!("  {:<26}{does}", format!(":{name} {takes}")));
                say([INTRODUCTION.to_owned()].into_iter().chain(lines))
            }
        }
    }

    fn show_code(&mut self, stage: &str, code: &str) -> Outcome<()> {
        let list = |optimiser: &Optimiser, id: SymbolId| -> Result<Vec<Line>, _> {
            match stage {
                "ir" => Ok(mycc_ir::text::function_lines(&optimiser.module, id, &optimiser.optimised(id, None))),
                "bytecode" => Ok(mycc_vm::bytecode_lines(optimiser, id)),
                _ => emit::assembly(optimiser, id, Cpu::Host),
            }
        };
        let listings: Vec<_> = match self.linker.function(code) {
            Some(slot) => vec![list(&slot.program().optimiser, slot.symbol)],
            None => {
                let optimisers: Vec<_> =
                    self.modules_of(code)?.into_iter().map(|module| self.linker.optimiser(module)).collect();
                let is_shown = |optimiser: &Optimiser, id| {
                    let symbol: &mycc_ir::Symbol = &optimiser.module.symbols[id];
                    // A COBOL sentence is a range of paragraphs, inside a program that only starts it.
                    match symbol.name.as_str().strip_prefix(super::cobol::PROGRAM) {
                        Some(part) => part.starts_with(".range"),
                        None => symbol.linkage == mycc_ir::Linkage::Global,
                    }
                };
                let functions = optimisers
                    .iter()
                    .flat_map(|optimiser| optimiser.module.functions().map(move |(id, _)| (optimiser, id)));
                functions
                    .filter(|&(optimiser, id)| is_shown(optimiser, id))
                    .map(|(optimiser, id)| list(optimiser, id))
                    .collect()
            }
        };
        let lines = listings.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| self.fail([error]))?;
        if lines.is_empty() {
            return say(["That makes no code.".to_owned()]);
        }
        say(lines.into_iter().flatten().map(|line| line.text))
    }
}
