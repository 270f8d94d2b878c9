//! Compares a function's IR text before and after a pass.
//!
//! Values, blocks and slots are renumbered whenever an earlier one goes, so lines are first matched without their
//! numbers. The matched definitions then give the renaming, and a line that disagrees with it has changed.

use std::time::{Duration, Instant};

use mycc_ir::text::Line;
use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffTag};

/// Past this, a large function's changes are marked more coarsely.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// A line of the comparison, by its indexes in the old and the new listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Kept { old: usize, new: usize },
    Removed(usize),
    Added(usize),
}

#[derive(Default)]
pub struct Listing<'a> {
    /// Each line without its numbers, and where its source text starts.
    shapes: Vec<(String, u32)>,
    /// The values, blocks and slots on each line, such as `%3`, `bb1` and `$0`.
    names: Vec<Vec<&'a str>>,
    /// For each line, the index of its block's label line.
    label_indexes: Vec<Option<usize>>,
}

impl<'a> Listing<'a> {
    pub fn new(lines: &'a [Line]) -> Self {
        let (mut listing, mut label_index) = (Self::default(), None);
        for (index, line) in lines.iter().enumerate() {
            let (mut shape, mut names) = (String::new(), Vec::new());
            for piece in line.text.split_inclusive([' ', ',', ':', '(', ')', '[', ']', '+', '-']) {
                let word = piece.trim_end_matches([' ', ',', ':', '(', ')', '[', ']', '+', '-']);
                match word.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
                    prefix @ ("%" | "bb" | "$") if prefix != word => {
                        names.push(word);
                        shape.extend([prefix, &piece[word.len()..]]);
                    }
                    _ => shape += piece,
                }
            }
            label_index = if shape.starts_with("bb") { Some(index) } else { label_index.filter(|_| shape != "}") };
            listing.shapes.push((shape, line.span.start));
            listing.names.push(names);
            listing.label_indexes.push(label_index);
        }
        listing
    }

    fn is_label(&self, index: usize) -> bool {
        self.label_indexes[index] == Some(index)
    }

    fn is_definition(&self, index: usize) -> bool {
        let text = self.shapes[index].0.trim_start();
        text.starts_with(['%', '$'])
    }
}

/// A one-to-one map from old names to new ones.
#[derive(Default)]
struct Renaming<'a> {
    new_names: FxHashMap<&'a str, &'a str>,
    taken: FxHashSet<&'a str>,
}

impl<'a> Renaming<'a> {
    fn new(old: &Listing<'a>, new: &Listing<'a>, matches: impl Iterator<Item = (usize, usize)>) -> Self {
        let (labels, instructions): (Vec<_>, Vec<_>) = matches.partition(|&(index, _)| old.is_label(index));
        let mut renaming = Self::default();
        for &(old_index, new_index) in instructions.iter().filter(|&&(index, _)| old.is_definition(index)) {
            renaming.insert(old.names[old_index][0], new.names[new_index][0]);
        }
        // Labels look alike, so a block is known by its instructions, or by its label only if none of them is kept.
        let blocks =
            instructions.iter().filter_map(|&(before, after)| old.label_indexes[before].zip(new.label_indexes[after]));
        for (old_label, new_label) in blocks.chain(labels) {
            let (old_names, new_names) = (&old.names[old_label], &new.names[new_label]);
            if renaming.insert(old_names[0], new_names[0]) && old_names.len() == new_names.len() {
                old_names.iter().zip(new_names).for_each(|(old, new)| _ = renaming.insert(old, new));
            }
        }
        renaming
    }

    /// Returns false, and does nothing, if either name is already paired.
    fn insert(&mut self, old: &'a str, new: &'a str) -> bool {
        !self.new_names.contains_key(old) && self.taken.insert(new) && self.new_names.insert(old, new).is_none()
    }

    fn is_same(&self, old: &str, new: &str) -> bool {
        match self.new_names.get(old) {
            Some(&renamed) => renamed == new,
            // Where a value's definition is rewritten, that line shows the change, and its uses need not.
            None => !self.taken.contains(new) && !old.starts_with("bb"),
        }
    }
}

pub fn compare_listings<'a>(old: &Listing<'a>, new: &Listing<'a>) -> Vec<Change> {
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old.shapes, &new.shapes, deadline);
    let steps = steps.iter().map(|step| step.as_tag_tuple());
    let matches = steps.clone().filter(|(tag, ..)| *tag == DiffTag::Equal).flat_map(|(_, old, new)| old.zip(new));
    let (renaming, mut changes) = (Renaming::new(old, new, matches), Vec::new());
    for (tag, old_range, new_range) in steps {
        if tag != DiffTag::Equal {
            changes.extend(old_range.map(Change::Removed).chain(new_range.map(Change::Added)));
            continue;
        }
        for (old_index, new_index) in old_range.zip(new_range) {
            let mut names = old.names[old_index].iter().zip(&new.names[new_index]);
            if old.is_label(old_index) || names.all(|(old, new)| renaming.is_same(old, new)) {
                changes.push(Change::Kept { old: old_index, new: new_index });
            } else {
                changes.extend([Change::Removed(old_index), Change::Added(new_index)]);
            }
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The new lines that are marked as added. `;` separates lines.
    fn get_added_lines(old: &str, new: &str) -> Vec<String> {
        let parse = |text: &str| -> Vec<Line> {
            text.split("; ").map(|line| Line { text: line.into(), span: mycc_source::Span::NONE }).collect()
        };
        let (old, new) = (parse(old), parse(new));
        let changes = compare_listings(&Listing::new(&old), &Listing::new(&new)).into_iter();
        changes
            .filter_map(|change| if let Change::Added(index) = change { Some(new[index].text.clone()) } else { None })
            .collect()
    }

    #[test]
    fn renumbering_is_not_a_change() {
        let old = "bb0(%0: i32):; %1: i32 = neg %0; %2: i32 = not %0; jump bb2; bb1:; trap; bb2:; return %2";
        let new = "bb0(%0: i32):; %1: i32 = not %0; jump bb1; bb1:; return %1";
        assert_eq!(get_added_lines(old, new), [""; 0]);
    }

    #[test]
    fn a_retargeted_jump_is_a_change_even_if_its_text_is_the_same() {
        let old = "bb0(%0: i32):; branch %0, bb1, bb3; bb1:; jump bb2; bb2:; return 1:i32; bb3:; return 2:i32";
        let new = "bb0(%0: i32):; branch %0, bb1, bb2; bb1:; return 1:i32; bb2:; return 2:i32";
        assert_eq!(get_added_lines(old, new), ["branch %0, bb1, bb2"]);
        let old = "bb0:; jump bb1; bb1:; return 1:i32; bb2:; return 2:i32";
        assert_eq!(get_added_lines(old, &old.replace("jump bb1", "jump bb2")), ["jump bb2"]);
    }

    #[test]
    fn a_replaced_operand_is_a_change() {
        let old = "bb0(%0: i32):; %1: i32 = neg %0; %2: i32 = not %1; return %2";
        assert_eq!(get_added_lines(old, "bb0(%0: i32):; %1: i32 = neg %0; return %1"), ["return %1"]);
        assert_eq!(get_added_lines(old, &old.replace("not", "clz")), ["%2: i32 = clz %1"]);
    }
}
