//! Gives every section an address, and groups them into the segments that the form calls for.

use crate::input::{Class, Section, SectionId};
use crate::module::{COM_ORIGIN, COM_STACK, FIRST_LSA, PAGE, Role, SLOT, overlay_tag};
use crate::resolve::{Program, Target};
use crate::{Error, Form, Options};
use rustc_hash::FxHashMap;
use std::ops::Range;

const DEFAULT_ORIGIN: u64 = 0x1_0000;
/// Room for the ELF header and five program headers.
pub const ELF_HEADERS: u64 = 64 + 5 * 56;
const SMALL_SEGMENT: u64 = 63 * 1024;
const SEGMENTED_TOTAL: u64 = 6 << 20;
/// Sizes and alignments are only numbers in an object, so a tiny one could ask for a huge module.
const MOST_PADDING: u64 = 128 << 20;
/// Half of the machine's address space.
pub const HIGHEST_ADDRESS: u64 = 1 << 33;

/// The symbols that layout defines, besides `__start_NAME` and `__stop_NAME`.
pub const BOUNDARIES: [&str; 21] = [
    "__preinit_array_start",
    "__preinit_array_end",
    "__init_array_start",
    "__init_array_end",
    "__fini_array_start",
    "__fini_array_end",
    "__tdata_start",
    "__tdata_end",
    "__tbss_end",
    "__ehdr_start",
    "__executable_start",
    "__global_pointer$",
    "__bss_start",
    "__dso_handle",
    "__etext",
    "_etext",
    "etext",
    "_edata",
    "edata",
    "_end",
    "end",
];

/// Input sections of one name that lie side by side.
pub struct OutputSection<'a> {
    pub name: &'a [u8],
    pub class: Class,
    pub range: Range<u64>,
    pub alignment: u64,
    pub overlay: Option<usize>,
    pub members: Vec<SectionId>,
}

pub struct Extent {
    pub role: Role,
    pub range: Range<u64>,
    pub overlay: Option<usize>,
}

#[derive(Default)]
pub struct Layout<'a> {
    /// By section. A debug section's is its offset in the output section.
    addresses: Vec<u64>,
    pub sections: Vec<OutputSection<'a>>,
    pub segments: Vec<Extent>,
    pub origin: u64,
    /// Where the resident sections with contents end.
    pub contents_end: u64,
    pub end: u64,
    /// The template of a thread's variables.
    pub thread_data: Range<u64>,
    pub alignment: u64,
}

impl Layout<'_> {
    pub fn address(&self, section: SectionId) -> u64 {
        self.addresses[section.0]
    }

    /// The address by which symbols and line tables know a section.
    pub fn tagged_address(&self, program: &Program, section: SectionId) -> u64 {
        self.address(section) + program.section(section).overlay.map_or(0, overlay_tag)
    }

    pub fn address_of(&self, program: &Program, target: Target) -> u64 {
        match target {
            Target::Placed { section, offset, .. } => self.address(section).wrapping_add(offset),
            Target::Absolute(value) => value,
            Target::Boundary(id) => self.boundary(program.globals[id].name),
            Target::Import(_) => 0,
        }
    }

    /// The addresses of the output sections that `select` picks; an empty range within the module if there are none.
    fn span(&self, select: impl Fn(&OutputSection) -> bool) -> Range<u64> {
        let found = self.sections.iter().filter(|section| section.overlay.is_none() && select(section));
        found
            .map(|section| section.range.clone())
            .reduce(|first, last| first.start..last.end)
            .unwrap_or(self.end..self.end)
    }

    pub fn named(&self, name: &[u8]) -> Range<u64> {
        self.span(|section| section.name == name)
    }

    fn boundary(&self, name: &[u8]) -> u64 {
        match name {
            b"__tdata_start" => self.thread_data.start,
            b"__tdata_end" => self.named(b".tdata").end.min(self.thread_data.end).max(self.thread_data.start),
            b"__tbss_end" => self.thread_data.end,
            b"__ehdr_start" | b"__executable_start" | b"__dso_handle" => self.origin,
            b"__global_pointer$" => self.named(b".data").start + 0x800,
            b"__bss_start" | b"_edata" | b"edata" => self.span(|section| section.class == Class::Zeros).start,
            b"__etext" | b"_etext" | b"etext" => self.span(|section| section.class == Class::Code).end,
            _ => {
                let array = |array: &[u8]| self.named(&[b".", &array[2..]].concat());
                let start = name.strip_prefix(b"__start_").map(|name| self.named(name).start);
                (start.or_else(|| name.strip_prefix(b"__stop_").map(|name| self.named(name).end)))
                    .or_else(|| name.strip_suffix(b"_start").map(|name| array(name).start))
                    .or_else(|| name.strip_suffix(b"_end").filter(|name| name.len() > 2).map(|name| array(name).end))
                    .unwrap_or(self.end)
            }
        }
    }
}

/// What does not fit: its name, its size and the limit.
struct TooLarge(String, u64, u64);

pub fn lay_out<'a>(program: &Program<'a>, options: &Options) -> Result<Layout<'a>, Error> {
    let form = options.form;
    place(program, form, options.origin).map_err(|TooLarge(what, size, limit)| {
        let larger =
            [Form::Separated, Form::Segmented, Form::Pic, Form::Elf].into_iter().filter(|&other| match other {
                Form::Pic => form == Form::Com,
                Form::Elf => form != Form::Elf && program.overlays.is_empty(),
                _ => form.address_mode().is_some(),
            });
        let mut fitting = larger.filter(|&other| place(program, other, None).is_ok());
        let advice = fitting.next().map(|other| format!("; --form {other} fits")).unwrap_or_default();
        Error::Other(format!("too large for the {form} form: {what} is {size} bytes, and the limit is {limit}{advice}"))
    })
}

fn place<'a>(program: &Program<'a>, form: Form, origin: Option<u64>) -> Result<Layout<'a>, TooLarge> {
    use Class::{Code, Constants, Data, ThreadData, Zeros};
    let origin = match form {
        Form::Elf | Form::Absolute => origin.unwrap_or(DEFAULT_ORIGIN),
        Form::Exe | Form::Pic | Form::Shared => 0,
        Form::Com => COM_ORIGIN,
        Form::Mixed | Form::Separated | Form::Segmented => FIRST_LSA * SLOT,
    };
    let layout = Layout { addresses: vec![0; program.sections.len()], origin, alignment: 16, ..Layout::default() };
    let mut placer = Placer { program, order: order(program), layout, next: origin, start: origin, packs: None };
    let check =
        |what: &str, size: u64, limit: u64| if size > limit { Err(TooLarge(what.into(), size, limit)) } else { Ok(()) };
    match form {
        Form::Elf | Form::Absolute => {
            placer.next += if form == Form::Elf { ELF_HEADERS } else { 0 };
            placer.add(Code..=Code, None).close(Role::Code, PAGE);
            placer.add(Constants..=Constants, None).close(Role::Constants, PAGE);
            placer.add(ThreadData..=Zeros, None).close(Role::Data, PAGE);
        }
        Form::Exe | Form::Shared => {
            placer.add(Code..=Constants, None).close(Role::Code, PAGE);
            // With a page between them, code and data share no page whatever the base is.
            placer.restart(placer.next + PAGE);
            placer.add(ThreadData..=Zeros, None).close(Role::Data, PAGE);
        }
        Form::Com => {
            check("the image", placer.add(Code..=Data, None).close(Role::Mixed, 1), SLOT)?;
            placer.restart(COM_STACK.end);
            placer.add(Zeros..=Zeros, None).close(Role::Data, 1);
        }
        Form::Pic => {
            placer.add(Code..=Data, None).close(Role::Mixed, 1);
            placer.add(Zeros..=Zeros, None).close(Role::Data, 1);
        }
        Form::Mixed => {
            let size = placer.add(Constants..=Zeros, None).add(Code..=Code, None).close(Role::Mixed, SLOT);
            check("the segment", size, SMALL_SEGMENT)?;
        }
        Form::Separated => {
            placer.add(Constants..=Zeros, None);
            // Segment 0 exists even in a program with no data.
            placer.next = placer.next.max(origin + 1);
            check("the data segment", placer.close(Role::Data, SLOT), SMALL_SEGMENT)?;
            check("the code segment", placer.add(Code..=Code, None).close(Role::Code, SLOT), SMALL_SEGMENT)?;
        }
        Form::Segmented => {
            for (classes, role) in [(Constants..=Zeros, Role::Data), (Code..=Code, Role::Code)] {
                placer.packs = Some(role);
                placer.add(classes, None).close(role, SLOT);
            }
            placer.packs = None;
        }
    }
    let first_slot = placer.next;
    for (overlay, (name, _, slot)) in program.overlays.iter().enumerate() {
        placer.restart(first_slot + slot * SLOT);
        let size = placer.add(Code..=Code, Some(overlay)).close(Role::Code, SLOT);
        check(&format!("overlay `{name}`"), size, if form == Form::Segmented { SLOT } else { SMALL_SEGMENT })?;
        placer.layout.segments.last_mut().into_iter().for_each(|segment| segment.overlay = Some(overlay));
    }
    if form == Form::Segmented {
        placer.layout.segments.iter_mut().for_each(|Extent { range, .. }| range.end = range.end.next_multiple_of(PAGE));
        let total = placer.layout.segments.iter().map(|segment| segment.range.end - segment.range.start).sum();
        check("the module", total, SEGMENTED_TOTAL)?;
    }
    check("the highest address", placer.layout.end, HIGHEST_ADDRESS)?;
    placer.add(Class::Debug..=Class::Debug, None);
    let debug = placer.layout.sections.iter().filter(|section| section.class == Class::Debug);
    let stored = debug
        .fold(placer.layout.contents_end.saturating_sub(origin), |sum, section| sum.saturating_add(section.range.end));
    let given: usize = program.sections.iter().map(|section| section.bytes.len()).sum();
    check("the padding that it would store", stored.saturating_sub(given as u64), MOST_PADDING)?;
    Ok(placer.layout)
}

/// The live sections by class, then by output section in order of first appearance, then by priority, then in
/// the order of the inputs.
fn order(program: &Program) -> Vec<SectionId> {
    let mut ranks = FxHashMap::default();
    let mut keyed = Vec::new();
    for (id, section) in program.all_sections().filter(|(_, section)| section.live) {
        let (name, next_rank) = (section.output_name(), ranks.len() + 1);
        let rank = if name == b".text" { 0 } else { *ranks.entry(name).or_insert(next_rank) };
        let priority = match section.name.strip_prefix(name) {
            Some(b".first") => 0,
            Some([b'.', digits @ ..]) if name.ends_with(b"_array") => crate::text(digits).parse().unwrap_or(u32::MAX),
            _ => u32::MAX,
        };
        keyed.push((section.class, rank, priority, program.units[section.unit].position, section.unit, id.0));
    }
    keyed.sort_unstable();
    keyed.into_iter().map(|(.., index)| SectionId(index)).collect()
}

struct Placer<'p, 'a> {
    program: &'p Program<'a>,
    order: Vec<SectionId>,
    layout: Layout<'a>,
    /// The next free address, and the start of the open segment.
    next: u64,
    start: u64,
    /// When set, sections fill as many segments of this role as they need.
    packs: Option<Role>,
}

impl Placer<'_, '_> {
    fn restart(&mut self, address: u64) {
        (self.start, self.next) = (address, address);
    }

    fn add(&mut self, classes: std::ops::RangeInclusive<Class>, overlay: Option<usize>) -> &mut Self {
        let program = self.program;
        let wanted = |section: &Section| classes.contains(&section.class) && section.overlay == overlay;
        let ids: Vec<_> = self.order.iter().copied().filter(|&id| wanted(program.section(id))).collect();
        let is_thread = |id: SectionId| matches!(program.section(id).class, Class::ThreadData | Class::ThreadZeros);
        // Arrays, and the thread template, are walked from end to end, so each is placed as one item.
        let together = |&left: &SectionId, &right: &SectionId| {
            let name = program.section(left).output_name();
            let separable = [&b".text"[..], b".rodata", b".data", b".bss"].contains(&name);
            is_thread(left) && is_thread(right) || !separable && name == program.section(right).output_name()
        };
        for item in ids.chunk_by(together) {
            let sections = || item.iter().map(|&id| program.section(id));
            let size = sections().fold(0, |end: u64, section| end.next_multiple_of(section.alignment) + section.size);
            let alignment = sections().map(|section| section.alignment).max().unwrap_or(1);
            if program.section(item[0]).class == Class::Debug {
                self.next = 0;
            } else if size > 0 {
                if let Some(role) = self.packs.filter(|_| self.next.next_multiple_of(alignment) % SLOT + size > SLOT) {
                    self.close(role, SLOT);
                }
                self.next = self.next.next_multiple_of(alignment);
                self.layout.alignment = self.layout.alignment.max(alignment);
            }
            let start = self.next;
            item.iter().for_each(|&id| self.add_section(id));
            if is_thread(item[0]) {
                self.layout.thread_data = start..self.next;
            }
        }
        self
    }

    fn add_section(&mut self, id: SectionId) {
        let (section, layout) = (self.program.section(id), &mut self.layout);
        if section.size == 0 {
            layout.addresses[id.0] = self.next;
            return;
        }
        let address = self.next.next_multiple_of(section.alignment);
        (layout.addresses[id.0], self.next) = (address, address + section.size);
        let Section { class, alignment, overlay, .. } = *section;
        if class != Class::Debug && overlay.is_none() {
            layout.end = self.next;
            layout.contents_end = if class == Class::Zeros { layout.contents_end } else { self.next };
        }
        let name = section.output_name();
        match layout.sections.last_mut() {
            Some(last) if (last.name, last.class, last.overlay) == (name, class, overlay) => {
                (last.range.end, last.alignment) = (self.next, last.alignment.max(alignment));
                last.members.push(id);
            }
            _ => {
                let (range, members) = (address..self.next, vec![id]);
                layout.sections.push(OutputSection { name, class, range, alignment, overlay, members });
            }
        }
    }

    /// Ends the open segment and returns its size. The next one starts at a multiple of `alignment`.
    fn close(&mut self, role: Role, alignment: u64) -> u64 {
        let size = self.next - self.start;
        // An item larger than a segment spans consecutive ones.
        let longest = if self.packs.is_some() { SLOT } else { size.max(1) };
        for start in (self.start..self.next).step_by(longest as usize) {
            self.layout.segments.push(Extent { role, range: start..self.next.min(start + longest), overlay: None });
        }
        self.restart(self.next.next_multiple_of(alignment));
        size
    }
}
