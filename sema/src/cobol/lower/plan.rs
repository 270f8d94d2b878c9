//! What the survey notes, and what is decided from it.

use std::collections::{BTreeMap, BTreeSet};

use mycc_source::IdVec;
use rustc_hash::FxHashSet;

use super::Input;
use super::activation::ActivationLayout;
use super::flow::Range;
use crate::cobol::data::{AreaId, Declarations, ItemId, Storage};

#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    /// Read or written in any way.
    pub touched: bool,
    /// May be given bytes other than those that storing a number gives.
    pub exposed: bool,
    /// Given a number, and used as one.
    pub stored: bool,
    pub loaded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    None,
    Read,
    Write,
}

impl Use {
    fn access(&self) -> Access {
        match self {
            Self { exposed: true, .. } | Self { stored: true, .. } => Access::Write,
            Self { touched: true, .. } => Access::Read,
            _ => Access::None,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Flow {
    /// Control can reach the paragraph's end.
    pub falls_through: bool,
    /// EXIT SECTION leads to the end of this paragraph.
    pub leaves_to: Option<usize>,
    pub goes_to: Vec<usize>,
    pub performs: Vec<Range>,
    pub exits_program: bool,
    pub statements: usize,
}

pub(super) struct Survey {
    pub uses: IdVec<ItemId, Use>,
    /// Areas that code we cannot see may reach into.
    pub escaped: IdVec<AreaId, bool>,
    /// MOVEs that carry the source's bytes along, bad digits included, if the source has bytes.
    pub copies: Vec<(ItemId, ItemId)>,
    /// For each program and paragraph.
    pub flows: Vec<Vec<Flow>>,
    pub ranges: BTreeSet<Range>,
    /// Those that are performed in a loop.
    pub looped: Vec<Range>,
    /// For a program and a paragraph, where ALTER can send it.
    pub alterations: BTreeMap<(usize, usize), BTreeSet<usize>>,
    /// Some DISPLAY leaves its line open.
    pub prompts: bool,
    /// Some CALL takes its name from an item, and these literals, which look like names, are moved to items.
    pub calls_by_item: bool,
    pub names: BTreeSet<String>,
}

impl Survey {
    pub fn new(Input { programs, data, .. }: Input) -> Self {
        Self {
            uses: IdVec::filled(Use::default(), data.items.len()),
            escaped: IdVec::filled(false, data.areas.len()),
            copies: Vec::new(),
            flows: programs.iter().map(|program| vec![Flow::default(); program.paragraphs.len()]).collect(),
            ranges: BTreeSet::new(),
            looped: Vec::new(),
            alterations: BTreeMap::new(),
            prompts: false,
            calls_by_item: false,
            names: BTreeSet::new(),
        }
    }
}

/// Where an item's value is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Home {
    /// In its record, as its USAGE says.
    Bytes,
    /// In a binary integer of its own, which starts with this value.
    Binary(i128),
    /// In both: others read its bytes, but only storing a number in this item ever changes them.
    Mirrored(i128),
    /// Nowhere: nothing ever changes it.
    Constant(i128),
}

impl Home {
    pub fn has_bytes(self) -> bool {
        matches!(self, Self::Bytes | Self::Mirrored(_))
    }
}

pub(super) struct Plan {
    pub survey: Survey,
    pub homes: IdVec<ItemId, Home>,
    /// The ranges that share their program's one tangle, in place of a function each.
    pub tangled: FxHashSet<Range>,
    /// The ranges inside which the program can end.
    pub exiting: FxHashSet<Range>,
    /// The ranges that may run many times.
    pub repeated: FxHashSet<Range>,
    pub activations: ActivationLayout,
}

impl Plan {
    pub fn new(input: Input, mut survey: Survey) -> Self {
        for (&(program, paragraph), targets) in &survey.alterations {
            survey.flows[program][paragraph].goes_to.extend(targets);
        }
        let (tangled, exiting, repeated) = classify_ranges(input, &survey);
        let activations = ActivationLayout::new(input, &survey);
        Self { homes: homes(input, &survey), survey, tangled, exiting, repeated, activations }
    }
}

fn homes(Input { data, programs, options, .. }: Input, survey: &Survey) -> IdVec<ItemId, Home> {
    let mut homes = IdVec::filled(Home::Bytes, data.items.len());
    if options.observable {
        return homes;
    }
    // How each item, or anything in it, is used; and likewise for the items that redefine it.
    let mut within: IdVec<ItemId, Access> = survey.uses.values().map(Use::access).collect();
    let (mut overlaid, mut shared) = (IdVec::filled(Access::None, data.items.len()), survey.escaped.clone());
    for (id, item) in data.items.iter().rev() {
        let access = within[id];
        item.parent.into_iter().for_each(|parent| within[parent] = within[parent].max(access));
        item.redefines.into_iter().for_each(|redefined| overlaid[redefined] = overlaid[redefined].max(access));
        shared[item.area] |= item.level == 66 && access != Access::None;
    }
    for (id, item) in data.items.iter() {
        let (area, used) = (&data.areas[item.area], survey.uses[id]);
        let private = match area.storage {
            Storage::Working => true,
            Storage::Local => !programs[area.program].recursive,
            _ => false,
        };
        if !private || !used.touched || used.exposed || shared[item.area] {
            continue;
        }
        let by_others = |group: ItemId| match data.items[group].redefines {
            Some(_) => Access::Write,
            None if group == id => overlaid[group],
            None => overlaid[group].max(survey.uses[group].access()),
        };
        let home = match data.lineage(id).map(by_others).max() {
            Some(Access::None) if used.stored => Home::Binary,
            Some(Access::None) => Home::Constant,
            Some(Access::Read) if used.loaded && data.dimensions(id).is_empty() => Home::Mirrored,
            _ => continue,
        };
        homes[id] = data.initial_value(id).map_or(Home::Bytes, home);
    }
    spread_bytes(data, survey, &mut homes);
    homes
}

/// An item that is moved to from one that has bytes must have them too.
fn spread_bytes(data: &Declarations, survey: &Survey, homes: &mut IdVec<ItemId, Home>) {
    let mut targets: IdVec<ItemId, Vec<ItemId>> = IdVec::filled(Vec::new(), data.items.len());
    survey.copies.iter().for_each(|&(source, target)| targets[source].push(target));
    let mut pending: Vec<ItemId> = homes.ids().filter(|&item| homes[item] == Home::Bytes).collect();
    while let Some(source) = pending.pop() {
        pending.extend(
            targets[source].iter().filter(|&&target| std::mem::replace(&mut homes[target], Home::Bytes) != Home::Bytes),
        );
    }
}

/// A range's function holds a copy of every paragraph that it can reach. This many statements may come from outside
/// the range, and all the copies together may be this many times the program.
const STRAY_STATEMENTS: usize = 200;
const GROWTH: usize = 3;

type Ranges = FxHashSet<Range>;

/// Adds to `ranges` all that the links lead to from them.
fn close_over(mut ranges: Ranges, mut links: BTreeMap<Range, Vec<Range>>) -> Ranges {
    let mut pending: Vec<Range> = ranges.iter().copied().collect();
    while let Some(range) = pending.pop() {
        pending.extend(links.remove(&range).into_iter().flatten().filter(|&linked| ranges.insert(linked)));
    }
    ranges
}

/// The ranges that are tangled, those that can end the program, and those that repeat.
fn classify_ranges(input: Input, survey: &Survey) -> (Ranges, Ranges, Ranges) {
    let mut repeated: Ranges = survey.looped.iter().copied().collect();
    let is_subprogram = |program: usize| program > 0 || !input.programs[program].header.using.is_empty();
    repeated.extend(survey.ranges.iter().filter(|range| is_subprogram(range.program)));
    let (mut tangled, mut exiting) = (FxHashSet::default(), FxHashSet::default());
    let [mut callers, mut callees]: [BTreeMap<Range, Vec<Range>>; 2] = Default::default();
    let weight = |flow: &Flow| flow.statements + 1;
    let mut budget = 2000 + GROWTH * survey.flows.iter().flatten().map(weight).sum::<usize>();
    let mut ranges: Vec<Range> = survey.ranges.iter().copied().collect();
    ranges.sort_by_key(|range| range.last.abs_diff(range.first));
    for range in ranges {
        let flows = &survey.flows[range.program];
        let (mut seen, mut pending) = (FxHashSet::from_iter([range.first]), vec![range.first]);
        let (mut total, mut stray) = (0, 0);
        while let Some(paragraph) = pending.pop().filter(|_| stray <= STRAY_STATEMENTS && total <= budget) {
            if flows.get(paragraph).is_none_or(|flow| flow.exits_program) {
                exiting.insert(range);
            }
            let Some(flow) = flows.get(paragraph) else { continue };
            repeated.extend(flow.goes_to.iter().any(|&target| target <= paragraph).then_some(range));
            callees.entry(range).or_default().extend(&flow.performs);
            total += weight(flow);
            stray += if (range.first..=range.last).contains(&paragraph) { 0 } else { weight(flow) };
            flow.performs.iter().for_each(|&callee| callers.entry(callee).or_default().push(range));
            let ends = flow.falls_through.then_some(paragraph).into_iter().chain(flow.leaves_to);
            let next = ends.filter(|&end| end != range.last).map(|end| end + 1).chain(flow.goes_to.iter().copied());
            pending.extend(next.filter(|&next| seen.insert(next)));
        }
        if stray > STRAY_STATEMENTS || total > budget {
            tangled.insert(range);
            repeated.extend(survey.ranges.iter().filter(|other| tangled.len() == 1 && other.program == range.program));
            exiting.insert(range);
        } else {
            budget -= total;
        }
    }
    (tangled, close_over(exiting, callers), close_over(repeated, callees))
}
