//! COBOL at the prompt: the session keeps the records' storage, and each input runs as a small program that shares it.

mod program;

use mycc_ir::Module;
use mycc_lexer::cobol::Keyword;
use mycc_sema::cobol::repl::{self, Compiled, Field, Record};
use mycc_sema::cobol::{Format, Options};
use mycc_source::{Diagnostics, Name, SourceMap, Span};
use rustc_hash::FxHashMap;

pub use self::program::PROGRAM;
use self::program::{ADDRESS, Changes, Declared, NUMBER, Part, Place, Text};
use super::linker::Linker;
use super::syntax::{self, Form, cobol_words};

pub struct Cobol {
    pub options: Options,
    declared: Declared,
    /// Oldest first, each with its address.
    records: Vec<(Record, usize)>,
    by_symbol: FxHashMap<Name, usize>,
    /// For each item's name, the records that have one.
    holders: FxHashMap<String, Vec<usize>>,
}

/// An input that has compiled.
pub struct Prepared {
    pub module: Module,
    pub shown: Shown,
    pub runs: bool,
    records: Vec<Record>,
    changes: Changes,
    typed: String,
}

/// What is printed after an input has run.
pub enum Shown {
    Nothing,
    /// The item at this path of names, innermost first. Its address is left in [`ADDRESS`] if it has subscripts.
    Item {
        names: Vec<String>,
        is_subscripted: bool,
    },
    Number,
}

impl Cobol {
    pub fn new(mut options: Options) -> Self {
        options.source.format = Some(Format::Free);
        let (declared, records, by_symbol, holders) = Default::default();
        Self { options, declared, records, by_symbol, holders }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let items = self.holders.keys().map(String::as_str).filter(|name| !name.starts_with(PROGRAM));
        self.declared.names().chain(items).chain(Keyword::ALL.iter().map(|keyword| keyword.as_str()))
    }

    pub fn knows(&self, name: &str) -> bool {
        self.holders.contains_key(name) || self.declared.has(name)
    }

    /// The program for an input, the changes it makes, and how its value is shown.
    fn write(&self, typed: &str, is_whole: bool) -> (Text, Changes, Shown) {
        let program = |changes, round, shown| (self.declared.program(typed, &changes, round, is_whole), changes, shown);
        let run = |round, shown| program(Vec::new(), Some(round), shown);
        let words: Vec<String> = cobol_words(typed).collect();
        let outside: Vec<String> = cobol_words(typed.split('(').next().unwrap_or_default()).collect();
        let names: Vec<String> = outside.into_iter().filter(|word| word != "OF" && word != "IN").collect();
        let (is_subscripted, has_operator) = (typed.contains('('), syntax::has_cobol_mark(typed, "(+-*/"));
        match syntax::cobol_form(typed) {
            Form::Entries => program(self.declared.entries(typed), None, Shown::Nothing),
            Form::Paragraph => program(self.declared.paragraph(typed), None, Shown::Nothing),
            Form::Sentence | Form::Program => run(["", ""], Shown::Nothing),
            Form::Expression if !has_operator && !typed.contains(':') && self.find(&names).is_some() => {
                let before = format!("SET {ADDRESS} TO ADDRESS OF");
                let round = is_subscripted.then_some([before.as_str(), "."]);
                let text = self.declared.program(typed, &Vec::new(), round, is_whole);
                (text, Vec::new(), Shown::Item { names, is_subscripted })
            }
            Form::Expression if self.is_condition(typed, &words) => {
                run(["IF", "DISPLAY '(condition) true' ELSE DISPLAY '(condition) false'."], Shown::Nothing)
            }
            Form::Expression if has_operator => {
                let before = format!("SET {ADDRESS} TO NULL COMPUTE {NUMBER} ROUNDED =");
                let after = format!(
                    "ON SIZE ERROR DISPLAY 'error: this divides by zero, or has over 20 whole digits' UPON SYSERR \
                     NOT ON SIZE ERROR SET {ADDRESS} TO ADDRESS OF {NUMBER}."
                );
                let round = [before.as_str(), after.as_str()];
                (self.declared.program(typed, &Vec::new(), Some(round), is_whole), Vec::new(), Shown::Number)
            }
            Form::Expression => run(["DISPLAY", "."], Shown::Nothing),
        }
    }

    fn is_condition(&self, typed: &str, words: &[String]) -> bool {
        use Keyword::{Alphabetic, And, Equal, Greater, Is, Less, Negative, Not, Numeric, Or, Positive};
        let tests = [Alphabetic, And, Equal, Greater, Is, Less, Negative, Not, Numeric, Or, Positive];
        syntax::has_cobol_mark(typed, "<=>")
            || words.iter().any(|word| Keyword::find(word).is_some_and(|keyword| tests.contains(&keyword)))
            || words.first().is_some_and(|word| self.declared.has_condition(word))
    }

    /// Adds the program for an input to the sources, for a listing.
    pub fn text(&self, typed: &str) -> (String, Vec<std::ops::Range<usize>>) {
        let (text, ..) = self.write(&punctuated(typed), false);
        (text.text, text.ranges)
    }

    pub fn prepare(
        &self,
        typed: &str,
        name: &str,
        sources: &mut SourceMap,
        diagnostics: &mut Diagnostics,
    ) -> Option<Prepared> {
        let typed = punctuated(typed);
        let mut attempt = |is_whole| {
            let (text, changes, shown) = self.write(&typed, is_whole);
            *diagnostics = Diagnostics::default();
            let file = sources.add(name, text.text.into_bytes(), Span::NONE).ok()?;
            let Compiled { module, records } = repl::compile(sources, file, &text.ranges, &self.options, diagnostics)?;
            // The earlier inputs' warnings have been seen.
            let typed_end = sources.file(file).base + typed.len() as u32;
            let old = typed_end + 1..=sources.file(file).span().end;
            let all = std::mem::take(diagnostics).into_vec();
            diagnostics.extend(all.into_iter().filter(|found| !old.contains(&found.primary.span.start)));
            Some(Prepared { module, shown, runs: changes.is_empty(), records, changes, typed: typed.clone() })
        };
        // With every declaration in view, a message can suggest the name that was meant.
        attempt(false).or_else(|| attempt(true))
    }

    /// Keeps what the input declared, and gives its records storage. Gives the module to run.
    pub fn accept(&mut self, prepared: Prepared, linker: &mut Linker) -> Module {
        let Prepared { module, records, changes, typed, .. } = prepared;
        for (_, file) in changes.iter().filter(|(_, part)| part.place < Place::WorkingStorage) {
            linker.forget(Name::new(&format!("{}.file", file.name)));
        }
        // An entry under a record moves what follows it, so that record starts afresh, as a new one does.
        let keeps_layout = |part: &Part| {
            let words: Vec<String> = cobol_words(&typed[part.typed.clone()]).take(3).collect();
            words.first().is_none_or(|level| level == "66" || level == "88")
                || words.iter().any(|word| word == "REDEFINES")
        };
        let fresh =
            changes.iter().map(|(_, part)| part).filter(|part| part.place != Place::Paragraph && !keeps_layout(part));
        let fresh: Vec<Name> = fresh.map(|part| repl::symbol_of(&part.name)).collect();
        for record in records {
            let is_fresh = fresh.contains(&record.symbol);
            let earlier = self.by_symbol.get(&record.symbol).copied();
            if earlier.is_some() && changes.is_empty() {
                continue;
            }
            let old = earlier.map(|index| (self.records[index].1, self.records[index].0.size)).filter(|_| !is_fresh);
            let address = match old {
                Some((address, size)) if size >= record.size => address,
                _ => allocate(&record, old),
            };
            linker.define(record.symbol, address, record.size as u64);
            let index = earlier.unwrap_or(self.records.len());
            self.by_symbol.insert(record.symbol, index);
            let mut pending: Vec<&Field> = record.fields.iter().collect();
            while let Some(field) = pending.pop() {
                pending.extend(&field.children);
                let holders = field.name.map(|name| self.holders.entry(name.to_string()).or_default());
                holders.filter(|holders| !holders.contains(&index)).into_iter().for_each(|holders| holders.push(index));
            }
            match self.records.get_mut(index) {
                Some(place) => *place = (record, address),
                None => self.records.push((record, address)),
            }
        }
        self.declared.commit(changes, &typed);
        module
    }

    /// The one item that has these names, innermost first, with the address of its record, and whether it is in a table.
    fn find(&self, names: &[String]) -> Option<(&Field, usize, bool)> {
        fn search<'a>(field: &'a Field, names: &[String], in_table: bool, found: &mut Vec<(&'a Field, bool)>) {
            let rest = match names {
                [inner @ .., outer] if field.name.is_some_and(|name| name.as_str() == outer) => inner,
                _ => names,
            };
            match rest {
                [] => found.push((field, in_table)),
                _ => field
                    .children
                    .iter()
                    .for_each(|child| search(child, rest, in_table || field.occurs.is_some(), found)),
            }
        }
        let mut all = Vec::new();
        for &index in self.holders.get(names.first()?)? {
            let (mut found, (record, address)) = (Vec::new(), &self.records[index]);
            record.fields.iter().for_each(|field| search(field, names, false, &mut found));
            all.extend(found.into_iter().map(|(field, in_table)| (field, *address, in_table)));
        }
        all.pop().filter(|_| all.is_empty())
    }

    /// The type of what is shown, and its value once the input has run.
    pub fn describe(&self, shown: &Shown) -> Option<(String, Option<String>)> {
        let own = |name: &str| self.find(&[name.to_owned()]);
        let left_address = || {
            let pointer = super::interpreter::read_memory(own(ADDRESS)?.1 as u64, 8)?;
            Some(u64::from_le_bytes(pointer.try_into().ok()?))
        };
        let one = |field: &Field| Some(field.show(&super::interpreter::read_memory(left_address()?, field.size)?));
        Some(match shown {
            Shown::Nothing => return None,
            Shown::Item { names, is_subscripted } => match self.find(names)? {
                (field, ..) if *is_subscripted => (field.description.clone(), one(field)),
                (field, address, _) => (full_description(field), Some(value(field, address))),
            },
            Shown::Number => {
                let digits = own(NUMBER).and_then(|(field, ..)| one(field));
                (
                    "number".to_owned(),
                    digits.map(|digits| digits.trim_end_matches('0').trim_end_matches('.').to_owned()),
                )
            }
        })
    }

    /// A line for each record that the user declared.
    pub fn definitions(&self) -> impl Iterator<Item = String> {
        let fields =
            self.records.iter().flat_map(|(record, address)| record.fields.iter().map(move |field| (field, *address)));
        fields.filter_map(|(field, address)| {
            let name = field
                .name
                .filter(|name| self.declared.has(name.as_str()) || self.declared.has("") && is_users(name.as_str()))?;
            Some(format!("{name} ({}) = {}", full_description(field), value(field, address)))
        })
    }
}

fn is_users(name: &str) -> bool {
    !name.starts_with(PROGRAM) && !["RETURN-CODE", "SORT-RETURN", "TALLY"].contains(&name)
}

fn full_description(field: &Field) -> String {
    field.occurs.map_or(field.description.clone(), |count| format!("{} OCCURS {count}", field.description))
}

fn value(field: &Field, record: usize) -> String {
    // SAFETY: a record's storage is never freed, and holds every occurrence of its fields.
    field.show_all(unsafe {
        std::slice::from_raw_parts((record + field.offset) as *const u8, field.size * field.occurs.unwrap_or(1))
    })
}

/// Storage that starts as the record says, but for the bytes of any `old` storage, by its address and size.
fn allocate(record: &Record, old: Option<(usize, usize)>) -> usize {
    let storage = vec![0_u128; record.size / 16 + 2].leak().as_mut_ptr().cast::<u8>();
    let contents = record.first_contents();
    // SAFETY: the new storage is at least as large as the record, and the old is smaller and never freed.
    unsafe {
        storage.copy_from_nonoverlapping(contents.as_ptr(), contents.len().min(record.size));
        old.into_iter().for_each(|(address, size)| storage.copy_from_nonoverlapping(address as *const u8, size));
    }
    storage as usize
}

/// With the period that a sentence needs, or without the one that an expression must not have.
fn punctuated(typed: &str) -> String {
    let bare = syntax::without_final_period(typed);
    if syntax::cobol_form(typed) == Form::Expression { bare.to_owned() } else { format!("{bare}.") }
}
