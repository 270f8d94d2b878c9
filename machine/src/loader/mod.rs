//! Puts a load module into a new address space, binding its addresses as its form requires.

mod libraries;
mod overlays;

pub(crate) use libraries::Libraries;
pub(crate) use overlays::{Overlays, ShadowEntry};

use crate::Process;
use crate::isa::Register;
use crate::memory::{ADDRESS_LIMIT, Access, AddressSpace, BadAccess, Mmu, PAGE, PhysicalMemory, RegionKind};
use crate::services::Services;
use crate::supervisor::{Kernel, Threads};
use mycc_linker::Form;
use mycc_linker::module::{COM_ORIGIN, COM_STACK, Module, Role, SLOT, Segment};
use std::path::PathBuf;
use std::rc::Rc;

const DEFAULT_BASE: u64 = 0x4000;
const STACK_SIZE: u64 = 8 << 20;

#[derive(Clone, Default)]
pub struct LoadOptions {
    /// Where to load it: a virtual address, or for `com` the value of the relocation register.
    pub base: Option<u64>,
    /// `argv`, the program's name included.
    pub arguments: Vec<Vec<u8>>,
    /// The directories that hold shared libraries.
    pub library_path: Vec<PathBuf>,
    pub max_steps: Option<u64>,
    pub narrate: bool,
    pub collect_garbage: bool,
    pub find_leaks: bool,
}

impl Process {
    /// The error completes "cannot load it: ...".
    pub fn load(physical: Rc<PhysicalMemory>, module: &Module, options: &LoadOptions) -> Result<Self, String> {
        let bias = choose_bias(module, options.base)?;
        let memory = match module.form {
            Form::Com => AddressSpace::relocating(physical, options.base),
            _ => AddressSpace::paged(physical),
        };
        let mut process = Self {
            cpu: Default::default(),
            memory: memory.map_err(|error| format!("its memory cannot be set up: {error}"))?,
            symbols: Default::default(),
            threads: Threads::new(),
            kernel: Kernel::default(),
            services: Services::new(options.arguments.clone()),
            heap: Default::default(),
            overlays: Overlays::default(),
            libraries: Libraries::new(options.library_path.clone(), module.linkage.binding),
            max_steps: options.max_steps.unwrap_or(u64::MAX),
            supervisor_calls: 0,
            narrates: options.narrate,
        };
        process.narrate(|| process.describe_binding(module, bias));
        process.place(module, bias, "")?;
        process.reserve_overlay_slots(module)?;
        let ends = module.segments.iter().map(|segment| segment.address + segment.size + bias);
        let end = ends.chain(module.overlays.iter().map(|overlay| overlay.address + SLOT)).max().unwrap_or(0);
        process.kernel.start_break(if module.form == Form::Com { COM_STACK.end } else { end });
        process.build_stack(module, &options.arguments)?;
        process.link_program(&module.linkage, bias)?;

        process.heap.collects = options.collect_garbage;
        process.heap.origins = options.find_leaks.then(Default::default);
        let has_own_heap = || process.symbols.function_named("__libc_malloc").is_some();
        if (options.collect_garbage || options.find_leaks) && has_own_heap() {
            return Err("it brings its own malloc, so the machine cannot trace its heap".into());
        }
        process.cpu.registers_mut().pc = module.entry.wrapping_add(bias) & !1;
        process.narrate(|| format!("start at {:#x}", process.cpu.registers().pc));
        Ok(process)
    }

    fn describe_binding(&self, module: &Module, bias: u64) -> String {
        let binding = match (module.form, self.memory.mmu()) {
            (_, Mmu::Relocating { relocation, .. }) => format!(
                "bound at run time: nothing is patched, and with {relocation} in the relocation register, \
                 logical {COM_ORIGIN} is physical {}",
                relocation + COM_ORIGIN
            ),
            (Form::Exe, _) => format!("bound at load time to base {bias}: {} words to patch", module.relocations.len()),
            (Form::Pic, _) => format!("position-independent: copied to {bias}, and nothing is patched"),
            _ => "bound at link time: nothing is patched".into(),
        };
        format!("{} module, {binding}", module.form)
    }

    /// Maps a module's segments `bias` bytes from where they were linked, and patches the words it lists.
    fn place(&mut self, module: &Module, bias: u64, prefix: &str) -> Result<(), String> {
        for (number, segment) in module.segments.iter().enumerate() {
            let (start, size) = (segment.address + bias, segment.size);
            let name = match (module.form.address_mode(), segment.role) {
                (Some(_), role) => format!("segment {number}, LSA {}: {}", start / SLOT, role.name()),
                (None, Role::Code) => format!("{prefix}text"),
                (None, role) => format!("{prefix}{}", role.name()),
            };
            let is_patched = module.relocations.iter().any(|word| word.wrapping_sub(segment.address) < size);
            let reused = (self.map_segment(segment, start, &name, is_patched))
                .ok_or_else(|| format!("there is no room for {size} bytes at {start:#x} ({name})"))?;
            self.narrate(|| {
                let physical = self.memory.translate(start).unwrap_or(0);
                let sharing = if reused { ", shared with another process" } else { "" };
                format!("place {name} at {start:#x}, {size} bytes, physical {physical:#x}{sharing}")
            });
        }
        for word in module.relocations.iter().map(|word| word.wrapping_add(bias)) {
            let old = self.memory.read_u64(word).map_err(damaged)?;
            let new = old.wrapping_add(bias);
            self.set_word(word, new)?;
            self.narrate(|| format!("relocate the word at {word:#x}: {old} + {bias} = {new}"));
        }
        self.symbols.add(&module.symbols, bias);
        Ok(())
    }

    /// Writes an address that the loader has worked out, never into frames that other processes use.
    fn set_word(&mut self, word: u64, value: u64) -> Result<(), String> {
        if [word, word.wrapping_add(7)].iter().any(|&at| self.memory.region_at(at).is_some_and(|region| region.shared))
        {
            return Err(damaged(BadAccess { address: word, access: Access::WRITE }));
        }
        self.memory.patch(word, &value.to_le_bytes()).map_err(damaged)
    }

    /// Returns whether the frames were already in use by another process.
    fn map_segment(&mut self, segment: &Segment, start: u64, name: &str, is_patched: bool) -> Option<bool> {
        let pages = AddressSpace::pages_of(start, segment.size)?;
        let (access, kind) = match segment.role {
            Role::Code => (Access::CODE, RegionKind::Text),
            Role::Constants => (Access::READ, RegionKind::Data),
            Role::Data => (Access::DATA, RegionKind::Data),
            Role::Mixed => (Access::ALL, RegionKind::Data),
        };
        let same_pages = AddressSpace::pages_of(start, segment.bytes.len() as u64)? == pages;
        if segment.size == 0 {
            return Some(false);
        } else if segment.role == Role::Code && !is_patched && same_pages && start == pages.start {
            return self.memory.map_shared(start, &segment.bytes, name);
        }
        self.memory.map(start, segment.size, access, kind, name)?;
        self.memory.patch(start, &segment.bytes).ok().map(|()| false)
    }

    /// Lays out `argc`, `argv`, the environment and the auxiliary vector, as Linux does.
    fn build_stack(&mut self, module: &Module, arguments: &[Vec<u8>]) -> Result<(), String> {
        use std::os::unix::ffi::OsStrExt;
        let stack = if module.form == Form::Com { COM_STACK } else { ADDRESS_LIMIT - STACK_SIZE..ADDRESS_LIMIT };
        (self.memory.map(stack.start, stack.end - stack.start, Access::DATA, RegionKind::Stack, "stack"))
            .ok_or("it leaves no room for the stack")?;
        self.narrate(|| format!("place the stack at {:#x}, {} bytes", stack.start, stack.end - stack.start));
        let environment: Vec<_> =
            std::env::vars_os().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat()).collect();
        // The same "random" bytes every time, so that runs repeat.
        let mut strings = b"mycc machine RV64".to_vec();
        let length: usize = arguments.iter().chain(&environment).map(|string| string.len() + 1).sum();
        let strings_start = stack.end.wrapping_sub((strings.len() + length) as u64);
        let mut words = vec![arguments.len() as u64];
        for list in [arguments, &environment] {
            for string in list {
                words.push(strings_start.wrapping_add(strings.len() as u64));
                strings.extend(string.iter().chain(&[0]));
            }
            words.push(0);
        }
        let extensions = b"IMAFDC".iter().map(|letter| 1 << (letter - b'A')).sum();
        let auxiliary = [
            [libc::AT_PHDR, module.program_headers.0],
            [libc::AT_PHENT, 56],
            [libc::AT_PHNUM, module.program_headers.1],
            [libc::AT_PAGESZ, PAGE],
            [libc::AT_HWCAP, extensions],
            [libc::AT_CLKTCK, 100],
            [libc::AT_RANDOM, strings_start],
            [libc::AT_SECURE, 0],
            [libc::AT_NULL, 0],
        ];
        words.extend(auxiliary.as_flattened());
        let top = strings_start.wrapping_sub(8 * words.len() as u64) & !15;
        let words: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        self.set_register(Register::SP, top);
        (self.memory.write(top, &words).and_then(|()| self.memory.write(strings_start, &strings)))
            .map_err(|_| "its arguments and environment do not fit on the stack".into())
    }
}

fn damaged(bad: BadAccess) -> String {
    format!("it is damaged: it asks for a {bad}")
}

/// What to add to the module's addresses so that it lies at `base`.
fn choose_bias(module: &Module, base: Option<u64>) -> Result<u64, String> {
    let origin =
        module.segments.iter().map(|segment| segment.address & !(PAGE - 1)).min().ok_or("it has no segments")?;
    let form = module.form;
    match (form, base) {
        (Form::Shared, _) => Err("it is a shared library, which programs call but which does not run".into()),
        (Form::Exe | Form::Pic | Form::Com, Some(base)) if !base.is_multiple_of(module.alignment) => {
            Err(format!("its base must be a multiple of {}", module.alignment))
        }
        (Form::Exe | Form::Pic | Form::Com, Some(base)) if !(PAGE..ADDRESS_LIMIT / 2).contains(&base) => {
            Err(format!("its base must be from {PAGE} to {}", ADDRESS_LIMIT / 2 - module.alignment))
        }
        (Form::Com, _) => Ok(0),
        (Form::Exe | Form::Pic, _) => Ok(base.unwrap_or(DEFAULT_BASE.max(module.alignment.min(ADDRESS_LIMIT)))),
        (Form::Elf | Form::Absolute, Some(base)) if base != origin => Err(format!(
            "it was bound to address {origin} ({origin:#x}) when it was linked; to load it at {base}, link it again \
             with --origin {base}"
        )),
        (_, Some(base)) if base != origin => {
            Err(format!("a {form} module lies in fixed slots, from address {origin:#x}"))
        }
        _ => Ok(0),
    }
}
