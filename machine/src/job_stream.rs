//! Reads a job stream into steps, checking all that can be checked without looking at other files.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ffi::OsString;

#[derive(Default)]
pub struct Job {
    pub name: Option<String>,
    /// With the line that names each.
    pub libraries: Vec<(usize, String)>,
    pub steps: Vec<Step>,
}

#[derive(Default)]
pub struct Step {
    pub line: usize,
    pub name: String,
    /// Steps with the same group run at the same time.
    pub group: usize,
    pub programs: Vec<String>,
    pub arguments: Vec<String>,
    pub parameter_members: Vec<(usize, String)>,
    pub engine: Option<String>,
    /// Inline data for standard input.
    pub input: Option<Vec<u8>>,
    pub assignments: Vec<(String, Assignment)>,
    /// All must hold. Without any `/IF`, every earlier step must have returned 0.
    pub conditions: Option<Vec<Condition>>,
}

impl Step {
    /// The arguments with which `mycc` would run its program.
    pub fn command_line(&self) -> impl Iterator<Item = OsString> {
        let engine = self.engine.iter().map(|engine| format!("--engine={engine}"));
        engine.chain(self.programs.iter().cloned()).map(OsString::from)
    }
}

pub enum Assignment {
    File(String),
    Inline(Vec<u8>),
}

pub struct Condition {
    pub step: usize,
    /// The outcomes of comparing the step's return code with `code` that satisfy it.
    pub accepts: &'static [Ordering],
    pub code: i32,
}

/// A line number, and what is wrong there.
pub type Problem = (usize, String);

pub const ENGINES: [&str; 4] = ["vm", "jit", "native", "machine"];

/// Splits at white space, except within single or double quotes.
pub fn words(text: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for character in text.chars() {
        match quote {
            Some(open) if open == character => quote = None,
            None if character.is_whitespace() => words.extend(word.take()),
            None if matches!(character, '"' | '\'') => {
                (quote, word) = (Some(character), Some(word.unwrap_or_default()))
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.map_or(Ok(words), |open| Err(format!("a {open} is not closed")))
}

/// Lines end with LF, CR LF or a lone CR.
struct Lines<'a> {
    rest: &'a [u8],
    line_number: usize,
    /// The last line read ended with a lone CR.
    ended_with_cr: bool,
}

impl<'a> Lines<'a> {
    /// With `keeps_lone_cr`, only LF and CR LF end the line.
    fn read_line(&mut self, keeps_lone_cr: bool) -> Option<&'a [u8]> {
        let text = Some(self.rest).filter(|rest| !rest.is_empty())?;
        let is_end = |index: &usize| match text[*index..] {
            [b'\n', ..] | [b'\r', b'\n', ..] => true,
            [b'\r', ..] => !keeps_lone_cr,
            _ => false,
        };
        let (line, rest) = text.split_at((0..text.len()).find(is_end).unwrap_or(text.len()));
        let after_cr_lf = rest.strip_prefix(b"\r\n");
        self.ended_with_cr = after_cr_lf.is_none() && rest.starts_with(b"\r");
        self.rest = after_cr_lf.or(rest.get(1..)).unwrap_or_default();
        self.line_number += 1;
        Some(line)
    }

    /// The lines up to `/END`, each ended by LF. They may be in any encoding.
    fn read_inline_data(&mut self) -> Result<Vec<u8>, String> {
        let (mut data, keeps_lone_cr) = (Vec::new(), !self.ended_with_cr);
        while let Some(line) = self.read_line(keeps_lone_cr) {
            if line.trim_ascii().eq_ignore_ascii_case(b"/END") {
                return Ok(data);
            }
            data.extend([line, b"\n"].concat());
        }
        Err("this /INPUT has no /END".to_owned())
    }
}

pub fn parse(text: &[u8]) -> Result<Job, Vec<Problem>> {
    let mut parser = Parser::default();
    let mut problems = Vec::new();
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let text = text.trim_ascii_end().strip_suffix(b"\x1a").unwrap_or(text);
    let mut lines = Lines { rest: text, line_number: 0, ended_with_cr: false };
    while let Some(text) = lines.read_line(false) {
        let line = lines.line_number;
        if text.contains(&0) {
            return Err(vec![(line, "this line has a NUL byte: a job stream cannot be UTF-16 or binary".into())]);
        }
        let decoded = String::from_utf8_lossy(text);
        let statement = decoded.trim();
        if statement.is_empty() || statement.starts_with(['*', '#']) {
            continue;
        }
        if str::from_utf8(text).is_err() {
            problems.push((line, "this statement is not UTF-8; only comments and /INPUT data may be otherwise".into()));
        }
        let mut inline_data = || lines.read_inline_data();
        if let Err(problem) = words(statement).and_then(|words| parser.statement(line, &words, &mut inline_data)) {
            problems.push((line, problem));
        }
    }
    problems.extend(parser.together.map(|line| (line, "this /TOGETHER has no /WAIT".into())));
    if parser.job.steps.is_empty() && problems.is_empty() {
        problems.push((1, "the job has no /RUN".into()));
    }
    if problems.is_empty() { Ok(parser.job) } else { Err(problems) }
}

#[derive(Default)]
struct Parser {
    job: Job,
    /// The line of the open `/TOGETHER`.
    together: Option<usize>,
    group: usize,
    /// By name, in upper case: the step, and how many others have been numbered after it.
    named: HashMap<String, (usize, usize)>,
}

impl Parser {
    fn statement(
        &mut self,
        line: usize,
        words: &[String],
        inline_data: &mut dyn FnMut() -> Result<Vec<u8>, String>,
    ) -> Result<(), String> {
        let keyword = words[0].to_uppercase();
        match (keyword.as_str(), &words[1..]) {
            ("/JOB", [name]) if self.job.name.is_none() && self.job.steps.is_empty() => {
                self.job.name = Some(name.clone())
            }
            ("/LIBRARY", [path]) => self.job.libraries.push((line, path.clone())),
            ("/TOGETHER", []) if self.together.is_none() => (self.together, self.group) = (Some(line), self.group + 1),
            ("/WAIT", []) if self.together.is_some() => self.together = None,
            ("/RUN", operands) => self.run(line, operands)?,
            ("/PARM", [member]) => self.step()?.parameter_members.push((line, member.clone())),
            ("/ENGINE", [engine]) if ENGINES.contains(&&*engine.to_lowercase()) => {
                self.step()?.engine = Some(engine.to_lowercase())
            }
            ("/ASSIGN", [name, path]) => self.assign(name, Assignment::File(path.clone()))?,
            ("/INPUT", [name]) => self.assign(name, Assignment::Inline(inline_data()?))?,
            ("/INPUT", []) => {
                let data = inline_data()?;
                self.step()?.input.get_or_insert_default().extend(data);
            }
            ("/IF", [always]) if always.eq_ignore_ascii_case("ALWAYS") => {
                _ = self.step()?.conditions.get_or_insert_default()
            }
            ("/IF", [step, relation, code]) => {
                let condition = self.condition(step, relation, code)?;
                self.step()?.conditions.get_or_insert_default().push(condition);
            }
            _ => {
                return Err(match keyword.as_str() {
                    "/JOB" => "expected `/JOB NAME`, once, before the steps".into(),
                    "/LIBRARY" => "expected `/LIBRARY FILE`".into(),
                    "/TOGETHER" => "expected `/TOGETHER` alone, and not within another".into(),
                    "/WAIT" => "expected `/WAIT` alone, after a /TOGETHER".into(),
                    "/PARM" => "expected `/PARM MEMBER`".into(),
                    "/ENGINE" => format!("expected `/ENGINE` and one of {}", ENGINES.join(", ")),
                    "/ASSIGN" => "expected `/ASSIGN NAME FILE`".into(),
                    "/INPUT" => "expected `/INPUT` or `/INPUT NAME`".into(),
                    "/IF" => "expected `/IF STEP RELATION CODE` or `/IF ALWAYS`".into(),
                    "/END" => "this /END has no /INPUT".into(),
                    _ => format!("`{}` is not a statement; data goes between /INPUT and /END", words[0]),
                });
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<&mut Step, String> {
        self.job
            .steps
            .last_mut()
            .filter(|step| step.group == self.group)
            .ok_or_else(|| "this belongs after a /RUN".into())
    }

    fn run(&mut self, line: usize, operands: &[String]) -> Result<(), String> {
        let label = operands.first().and_then(|first| first.strip_suffix(':'));
        let mut parts = operands[usize::from(label.is_some())..].splitn(2, |word| word == "--").map(<[String]>::to_vec);
        let (programs, arguments) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        self.group += usize::from(self.together.is_none());
        let is_taken = |name: &str| self.named.contains_key(&name.to_ascii_uppercase());
        let stem = programs
            .first()
            .and_then(|program| std::path::Path::new(program).file_stem())
            .unwrap_or_default()
            .to_string_lossy();
        let problem = match label {
            _ if programs.is_empty() || label == Some("") => {
                Some("expected `/RUN [STEP:] PROGRAM... [-- ARGUMENTS]`".into())
            }
            Some(label) if is_taken(label) => Some(format!("there is already a step `{label}`")),
            _ => None,
        };
        let mut name = label.unwrap_or(&stem).to_owned();
        let first = name.to_ascii_uppercase();
        while self.named.contains_key(&name.to_ascii_uppercase())
            && let Some((_, followers)) = self.named.get_mut(&first)
        {
            *followers += 1;
            name = format!("{stem}.{}", *followers + 1);
        }
        self.named.insert(name.to_ascii_uppercase(), (self.job.steps.len(), 0));
        self.job.steps.push(Step { line, name, group: self.group, programs, arguments, ..Step::default() });
        problem.map_or(Ok(()), Err)
    }

    fn assign(&mut self, name: &str, assignment: Assignment) -> Result<(), String> {
        let assignments = &mut self.step()?.assignments;
        if name.is_empty() || name.contains('=') {
            return Err(format!("`{name}` is no name to assign"));
        } else if assignments.iter().any(|(other, _)| other == name) {
            return Err(format!("`{name}` is assigned twice in this step"));
        }
        assignments.push((name.into(), assignment));
        Ok(())
    }

    fn condition(&self, step: &str, relation: &str, code: &str) -> Result<Condition, String> {
        use Ordering::{Equal, Greater, Less};
        let earlier = self.named.get(&step.to_ascii_uppercase()).map(|&(index, _)| index);
        Ok(Condition {
            step: earlier
                .filter(|&index| self.job.steps[index].group < self.group)
                .ok_or_else(|| format!("no step `{step}` has ended by now"))?,
            accepts: match relation {
                "=" | "==" => &[Equal],
                "!=" | "<>" => &[Less, Greater],
                "<" => &[Less],
                "<=" => &[Less, Equal],
                ">" => &[Greater],
                ">=" => &[Greater, Equal],
                _ => return Err(format!("`{relation}` is not one of = != < <= > >=")),
            },
            code: code.parse().map_err(|_| format!("`{code}` is not a return code"))?,
        })
    }
}
