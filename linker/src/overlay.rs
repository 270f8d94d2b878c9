//! Overlay declarations, and the code that each one takes.
//!
//! An overlay is one or more files or functions joined by `+`. The overlays of a region share one slot. In a tree,
//! written `a(b,c),d`, those at one depth share a slot, and an overlay is only ever in memory with its ancestors.

use crate::input::{Class, Home};
use crate::resolve::Program;
use crate::{Error, Form};
use std::path::Path;

#[derive(Clone, Default)]
pub struct Overlays {
    nodes: Vec<Node>,
    is_tree: bool,
}

#[derive(Clone)]
struct Node {
    name: String,
    parent: Option<usize>,
    slot: u64,
}

impl Overlays {
    /// Each region is a list of overlays separated by commas.
    pub fn regions(regions: &[String]) -> Result<Self, String> {
        let mut overlays = Self::default();
        for (region, slot) in regions.iter().zip(0..) {
            region.split(',').try_for_each(|name| overlays.push(name, None, slot))?;
        }
        Ok(overlays)
    }

    pub fn tree(text: &str) -> Result<Self, String> {
        let mut overlays = Self { nodes: Vec::new(), is_tree: true };
        let unbalanced = || format!("the parentheses in the overlay tree `{text}` are misplaced");
        let (mut path, mut closed) = (Vec::new(), false);
        for piece in format!("{text},").split_inclusive([',', '(', ')']) {
            let (name, delimiter) = piece.split_at(piece.len() - 1);
            if !closed {
                overlays.push(name, path.last().copied(), path.len() as u64)?;
            } else if !name.trim().is_empty() || delimiter == "(" {
                return Err(unbalanced());
            }
            closed = delimiter == ")";
            if closed {
                path.pop().ok_or_else(unbalanced)?;
            } else if delimiter == "(" {
                path.push(overlays.nodes.len() - 1);
            }
        }
        if path.is_empty() { Ok(overlays) } else { Err(unbalanced()) }
    }

    /// Whether some overlay has a member of this name.
    pub fn names(&self, member: &str) -> bool {
        self.nodes.iter().any(|node| node.name.split('+').any(|name| name.trim() == member))
    }

    fn push(&mut self, name: &str, parent: Option<usize>, slot: u64) -> Result<(), String> {
        if name.split('+').any(|member| member.trim().is_empty()) {
            return Err("an overlay is one or more files or functions joined by `+`, and one is empty".into());
        }
        self.nodes.push(Node { name: name.trim().into(), parent, slot });
        Ok(())
    }

    pub(crate) fn check(&self, form: Form) -> Result<(), Error> {
        let problem = match form {
            _ if self.nodes.is_empty() => return Ok(()),
            // A stub holds its overlay's number in a 12-bit field.
            _ if self.nodes.len() > 2048 => "a module has at most 2048 overlays",
            Form::Segmented if self.is_tree => {
                "an overlay tree needs the mixed or separated form; segmented has regions"
            }
            Form::Mixed | Form::Separated | Form::Segmented => return Ok(()),
            _ => "overlays need the mixed, separated or segmented form",
        };
        Err(Error::Other(problem.into()))
    }
}

pub fn assign(program: &mut Program, overlays: &Overlays) -> Result<(), Error> {
    for (overlay, node) in overlays.nodes.iter().enumerate() {
        program.overlays.push((node.name.clone(), node.parent, node.slot));
        for member in node.name.split('+').map(str::trim) {
            let sections = code_of(program, member);
            if sections.is_empty() {
                return Err(Error::Other(format!(
                    "the overlay member `{member}` is no file or function of the program"
                )));
            }
            for section in sections {
                if let Some(other) =
                    program.sections[section].overlay.replace(overlay).filter(|&other| other != overlay)
                {
                    let (other, name) = (&overlays.nodes[other].name, &node.name);
                    return Err(Error::Other(format!("`{member}` has code in both overlay `{other}` and `{name}`")));
                }
            }
        }
    }
    Ok(())
}

/// The code sections of the file called `member`, with or without its extension, or else of that function.
fn code_of(program: &Program, member: &str) -> Vec<usize> {
    let own_units = || program.units.iter().filter(|unit| !unit.system);
    let is_named = |path: &Path| path.ends_with(member) || path.file_stem() == Some(member.as_ref());
    let mut sections: Vec<usize> =
        own_units().filter(|unit| is_named(unit.name.as_ref())).flat_map(|unit| unit.sections.clone()).collect();
    // Compilers name the parts of a function, such as a COBOL program's paragraphs, `NAME.something`.
    let is_part =
        |name: &[u8]| name.strip_prefix(member.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
    if sections.is_empty() {
        for symbol in own_units().flat_map(|unit| &unit.symbols).filter(|symbol| is_part(symbol.name)) {
            if let Home::Section(section) = symbol.home {
                sections.push(section.0);
            }
        }
    }
    sections.retain(|&index| program.sections[index].class == Class::Code && program.sections[index].size > 0);
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_gives_each_depth_a_slot() {
        let tree = Overlays::tree("a(b+c, d(e)), f").unwrap();
        let nodes: Vec<_> = tree.nodes.iter().map(|node| (node.name.as_str(), node.parent, node.slot)).collect();
        assert_eq!(nodes, [("a", None, 0), ("b+c", Some(0), 1), ("d", Some(0), 1), ("e", Some(2), 2), ("f", None, 0)]);
    }

    #[test]
    fn malformed_trees_are_refused() {
        for text in ["", "a(", "a)", "a(b)c", "a(b)(c)", "a,,b", "(a)", "a+"] {
            assert!(Overlays::tree(text).is_err(), "{text}");
        }
    }
}
