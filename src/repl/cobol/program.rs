//! Remembers a session's entries and paragraphs, and writes the program round each input.

use std::collections::BTreeSet;
use std::ops::Range;

use mycc_lexer::cobol::Keyword;
use rustc_hash::FxHashMap;

use crate::repl::syntax::{self, cobol_words};

pub const PROGRAM: &str = "INPUT_";
/// Items of our own, through which an expression's value comes out.
pub const ADDRESS: &str = "INPUT_ADDRESS";
pub const NUMBER: &str = "INPUT_NUMBER";

/// In the order of a program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    FileControl,
    FileSection,
    WorkingStorage,
    Sentence,
    Paragraph,
}

/// A record with all that is under it, a file, or a paragraph.
#[derive(Clone)]
pub struct Part {
    pub place: Place,
    pub name: String,
    /// What earlier inputs gave it.
    pub text: String,
    /// What this input adds, as a range of its text.
    pub typed: Range<usize>,
}

#[derive(Default)]
pub struct Declared {
    parts: Vec<Option<Part>>,
    /// The parts in which each word stands. A COPY stands under the empty word, since it may declare anything.
    users: FxHashMap<String, Vec<usize>>,
}

/// A change to [`Declared`], kept apart until it has compiled.
pub type Changes = Vec<(usize, Part)>;

/// The text that is compiled: the input first, so that its lines keep their numbers, and the rest after it.
pub struct Text {
    pub text: String,
    pub ranges: Vec<Range<usize>>,
}

impl Declared {
    /// The parts that entries add or replace. Those that belong under a record join the last one.
    pub fn entries(&self, typed: &str) -> Changes {
        let mut changes = Changes::new();
        let mut place = Place::WorkingStorage;
        for range in syntax::cobol_sentences(typed) {
            let words: Vec<String> = cobol_words(&typed[range.clone()]).collect();
            let word = |index: usize| words.get(index).map_or("", String::as_str);
            let starts = match word(0) {
                "SELECT" => Some(Place::FileControl),
                "FD" | "SD" => Some(Place::FileSection),
                "01" | "1" | "77" | "78" | "COPY" if place != Place::FileSection && word(2) != "REDEFINES" => {
                    Some(Place::WorkingStorage)
                }
                _ => None,
            };
            let last_record = self.find(|part| matches!(part.place, Place::FileSection | Place::WorkingStorage));
            match (starts, changes.last_mut(), last_record) {
                (None, Some((_, part)), _) => part.typed.end = range.end,
                (None, None, Some((index, part))) => changes.push((index, Part { typed: range, ..part.clone() })),
                _ => {
                    place = starts.unwrap_or(place);
                    let name = word(if word(1) == "OPTIONAL" { 2 } else { 1 });
                    self.add(&mut changes, Part { place, name: name.to_owned(), text: String::new(), typed: range });
                }
            }
        }
        changes
    }

    pub fn paragraph(&self, typed: &str) -> Changes {
        let (mut changes, name) = (Changes::new(), cobol_words(typed).next().unwrap_or_default());
        self.add(&mut changes, Part { place: Place::Paragraph, name, text: String::new(), typed: 0..typed.len() });
        changes
    }

    /// A paragraph keeps its place in the order. A record moves to the end, where the next entries can join it.
    fn add(&self, changes: &mut Changes, part: Part) {
        let is_named = Keyword::find(&part.name).is_none() && !part.name.is_empty();
        let earlier = self.find(|old| old.place == part.place && old.name == part.name).filter(|_| is_named);
        let next = self.parts.len() + changes.len();
        match earlier {
            Some((index, _)) if part.place == Place::Paragraph => changes.push((index, part)),
            Some((index, old)) => {
                changes.extend([(index, Part { text: String::new(), typed: 0..0, ..old.clone() }), (next, part)])
            }
            None => changes.push((next, part)),
        }
    }

    fn find(&self, is_wanted: impl Fn(&Part) -> bool) -> Option<(usize, &Part)> {
        self.parts
            .iter()
            .enumerate()
            .rev()
            .find_map(|(index, part)| Some((index, part.as_ref().filter(|part| is_wanted(part))?)))
    }

    pub fn commit(&mut self, changes: Changes, typed: &str) {
        for (index, mut part) in changes {
            part.text = [&part.text, &typed[std::mem::take(&mut part.typed)]].join("\n");
            let is_copy = cobol_words(&part.text).any(|word| word == "COPY");
            let words = if part.place == Place::Paragraph { vec![part.name.clone()] } else { names_in(&part.text) };
            for word in words.into_iter().chain(is_copy.then(String::new)) {
                self.users.entry(word).or_default().push(index);
            }
            self.parts.resize(self.parts.len().max(index + 1), None);
            self.parts[index] = Some(part).filter(|part| !part.text.trim().is_empty());
        }
    }

    fn parts_with(&self, word: &str) -> impl Iterator<Item = &Part> {
        self.users.get(word).into_iter().flatten().filter_map(|&index| self.parts[index].as_ref())
    }

    pub fn has(&self, word: &str) -> bool {
        self.parts_with(word).next().is_some()
    }

    pub fn has_condition(&self, name: &str) -> bool {
        let declares =
            |part: &Part| cobol_words(&part.text).collect::<Vec<_>>().windows(2).any(|pair| pair == ["88", name]);
        self.parts_with(name).any(declares)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.users.keys().map(String::as_str)
    }

    /// The parts that the words lead to, so that an input costs the same however much else has been declared.
    fn needed(&self, mut words: Vec<String>) -> BTreeSet<usize> {
        let mut needed = BTreeSet::new();
        words.push(String::new());
        while let Some(word) = words.pop() {
            let mut found = self.users.get(&word).cloned().unwrap_or_default();
            let is_paragraph =
                |index: &usize| self.parts[*index].as_ref().is_some_and(|part| part.place == Place::Paragraph);
            // Control can fall from one paragraph into the next.
            if found.iter().any(|index| is_paragraph(index) && !needed.contains(index)) {
                found = (0..self.parts.len()).filter(is_paragraph).chain(found).collect();
            }
            for index in found.into_iter().filter(|&index| needed.insert(index)) {
                words.extend(self.parts[index].iter().flat_map(|part| names_in(&part.text)));
            }
        }
        needed
    }

    /// The program that has the changes, and whose one sentence is the typed text between the two `round` it.
    pub fn program(&self, typed: &str, changes: &Changes, round: Option<[&str; 2]>, is_whole: bool) -> Text {
        let mentioned = changes.iter().flat_map(|(_, part)| names_in(&part.text)).chain(names_in(typed)).collect();
        let needed = if is_whole { (0..self.parts.len()).collect() } else { self.needed(mentioned) };
        let kept = needed.into_iter().filter(|index| changes.iter().all(|(changed, _)| changed != index));
        let kept = kept.filter_map(|index| Some((index, self.parts[index].as_ref()?)));
        let mut parts: Vec<_> = kept.chain(changes.iter().map(|(index, part)| (*index, part))).collect();
        parts.sort_by_key(|&(index, _)| index);
        let own = format!("01 {ADDRESS} USAGE POINTER. 01 {NUMBER} PIC S9(20)V9(18) COMP-3.");
        let headings = [
            (
                Place::FileControl,
                format!("PROGRAM-ID. {PROGRAM}. ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL."),
            ),
            (Place::FileSection, "DATA DIVISION. FILE SECTION.".to_owned()),
            (Place::WorkingStorage, format!("WORKING-STORAGE SECTION. {own}")),
            (Place::Sentence, "PROCEDURE DIVISION.".to_owned()),
            (Place::Paragraph, "GOBACK.".to_owned()),
        ];
        let mut text = Text { text: format!("{typed}\n"), ranges: Vec::new() };
        text.add("IDENTIFICATION DIVISION.");
        for (place, heading) in headings {
            text.add(&heading);
            for (_, part) in parts.iter().filter(|(_, part)| part.place == place) {
                text.add(&part.text);
                text.add_typed(part.typed.clone());
            }
            if let (Place::Sentence, Some([before, after])) = (place, round) {
                text.add(before);
                text.add_typed(0..typed.len());
                text.add(after);
            }
        }
        text
    }
}

impl Text {
    fn add(&mut self, lines: &str) {
        let start = self.text.len();
        self.text.extend([lines, "\n"]);
        self.ranges.push(start..self.text.len());
    }

    fn add_typed(&mut self, range: Range<usize>) {
        self.ranges.extend((!range.is_empty()).then_some(range));
    }
}

/// The words that could be names.
fn names_in(text: &str) -> Vec<String> {
    let words: Vec<String> = cobol_words(text).collect();
    let is_name = |&index: &usize| {
        let is_picture = index > 0 && Keyword::find(&words[index - 1]) == Some(Keyword::Picture);
        !is_picture && words[index].contains(char::is_alphabetic) && Keyword::find(&words[index]).is_none()
    };
    (0..words.len()).filter(is_name).map(|index| words[index].clone()).collect()
}
