//! Compiler directives: `>>SOURCE`, `>>DEFINE`, `>>IF` and their `$SET` spellings.

use std::cmp::Ordering;

use mycc_source::Span;
use rustc_hash::FxHashMap;

use super::{Format, Options, ProgramOptions};

struct Conditional {
    span: Span,
    active: bool,
    /// Some branch has been chosen, or the whole construct is being skipped.
    decided: bool,
}

pub(super) struct Directives {
    pub debugging: bool,
    pub options: ProgramOptions,
    constants: FxHashMap<String, String>,
    open: Vec<Conditional>,
}

impl Directives {
    pub fn new(options: &Options) -> Self {
        let constants = options.definitions.iter().map(|(name, value)| (name.to_uppercase(), value.clone())).collect();
        Self { debugging: options.debugging_lines, options: ProgramOptions::default(), constants, open: Vec::new() }
    }

    pub fn active(&self) -> bool {
        self.open.last().is_none_or(|conditional| conditional.active)
    }

    pub fn unclosed(&self) -> Option<Span> {
        self.open.last().map(|conditional| conditional.span)
    }

    pub fn obey(&mut self, line: &[u8], span: Span, format: &mut Option<Format>) -> Result<(), String> {
        let line = String::from_utf8_lossy(line);
        let words = words(line.trim_start_matches(['>', '$']).split("*>").next().unwrap_or_default());
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["IF", ref condition @ ..] => {
                let active = self.active() && self.holds(condition)?;
                self.open.push(Conditional { span, active, decided: active || !self.active() });
            }
            [word @ ("ELSE" | "ELIF" | "ELSE-IF"), ref condition @ ..] => {
                let holds = word == "ELSE" || self.holds(condition)?;
                let conditional = self.open.last_mut().ok_or("this directive has no `>>IF` before it")?;
                conditional.active = holds && !conditional.decided;
                conditional.decided |= holds;
            }
            ["END-IF" | "END", ..] => {
                self.open.pop().ok_or("this directive has no `>>IF` before it")?;
            }
            _ if !self.active() => {}
            ["SOURCE", name] => *format = Some(parse_format(name)?),
            ["SET", ref settings @ ..] => self.apply_settings(settings, format)?,
            ["DEFINE", "CONSTANT", name, "OFF"] | ["DEFINE", name, "OFF"] => drop(self.constants.remove(name)),
            ["DEFINE", "CONSTANT", _, "PARAMETER", ..]
            | ["DEFINE", _, "PARAMETER", ..]
            | ["PAGE" | "LISTING" | "TURN", ..] => {}
            ["DEFINE", "CONSTANT", name, value, ..] | ["DEFINE", name, value, ..] => {
                drop(self.constants.insert(name.into(), value.into()))
            }
            _ => return Err("this compiler directive is not supported".into()),
        }
        Ok(())
    }

    /// The operands of `$SET`.
    fn apply_settings(&mut self, mut words: &[&str], format: &mut Option<Format>) -> Result<(), String> {
        loop {
            words = match words {
                [] => return Ok(()),
                ["SOURCEFORMAT" | "SOURCE-FORMAT", name, rest @ ..] => {
                    *format = Some(parse_format(name)?);
                    rest
                }
                ["CONSTANT", name, value, rest @ ..] => {
                    self.constants.insert((*name).into(), (*value).into());
                    rest
                }
                [".", rest @ ..] => rest,
                [option, rest @ ..] => self.options.apply_option(option).map(|()| rest)?,
            };
        }
    }

    fn holds(&self, condition: &[&str]) -> Result<bool, String> {
        let negated = condition.contains(&"NOT");
        let value = |word: &'_ str| self.constants.get(word).cloned().unwrap_or_else(|| word.to_owned());
        let holds = match condition.iter().copied().filter(|&word| word != "NOT").collect::<Vec<_>>()[..] {
            ["P64" | "LITTLE-ENDIAN", "SET"] => true,
            [name, "DEFINED" | "SET"] => self.constants.contains_key(name),
            [left, operator, right] => {
                let (left, right) = (value(left), value(right));
                let numbers = left.parse::<f64>().ok().zip(right.parse::<f64>().ok());
                let order = numbers.map_or(left.cmp(&right), |(left, right)| left.total_cmp(&right));
                match operator {
                    "=" | "EQUAL" => order == Ordering::Equal,
                    "<" | "LESS" => order.is_lt(),
                    ">" | "GREATER" => order.is_gt(),
                    "<=" => order.is_le(),
                    ">=" => order.is_ge(),
                    "<>" => order.is_ne(),
                    _ => return Err(format!("`{operator}` is not a comparison")),
                }
            }
            _ => return Err("`>>IF` takes `name DEFINED` or one comparison".into()),
        };
        Ok(holds != negated)
    }
}

fn parse_format(name: &str) -> Result<Format, String> {
    match name.to_uppercase().trim_end_matches('.') {
        "FIXED" => Ok(Format::Fixed),
        "FREE" => Ok(Format::Free),
        "VARIABLE" => Ok(Format::Variable),
        _ => Err("the source format must be FIXED, FREE or VARIABLE".into()),
    }
}

/// The directive's words in upper case, less the optional ones. A literal is one word, without its quotation marks.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    for (index, part) in line.split(['"', '\'']).enumerate() {
        if index % 2 == 1 {
            words.push(part.to_owned());
            continue;
        }
        let optional = |word: &String| ["", "IS", "AS", "FORMAT", "THAN", "TO"].contains(&word.as_str());
        words.extend(part.split([' ', '\t', '(', ')']).map(str::to_uppercase).filter(|word| !optional(word)));
    }
    words
}
