//! Copies the sections to their places and applies relocations (RISC-V psABI, chapter 8), checking every range.
//!
//! Nothing is relaxed. Words that depend on where the module is loaded, or on another module, are listed for later.

use crate::encode::{self, *};
use crate::input::{Class, Rela, Section, SectionId};
use crate::layout::Layout;
use crate::module::{COM_FIRST_INSTRUCTION, Export, Import, Linkage, PIC_FIRST_INSTRUCTION, overlay_tag};
use crate::resolve::{ENTRY, Program, Target};
use crate::tables::{self, Route, STUB_SIZE, Slot, Tables};
use crate::{Error, Form, Options, text};
use object::LittleEndian as Le;
use object::elf::*;
use rustc_hash::FxHashMap;

/// Offsets given to `__tls_get_addr` are this much less than the true ones.
const TLS_DTV_OFFSET: u64 = 0x800;
const BRK: u32 = 214;
/// Where a call stub's request to be bound starts.
const BINDER_OFFSET: u64 = 12;

#[derive(Default)]
pub struct Image {
    /// Memory from the origin to the end of the resident contents.
    pub resident: Vec<u8>,
    /// The contents of overlays and debug sections, by output section.
    pub apart: FxHashMap<usize, Vec<u8>>,
    pub entry: u64,
    /// The addresses of the words that hold an address within the module.
    pub pointers: Vec<u64>,
    pub overlay_return: u64,
    pub linkage: Linkage,
}

struct Relocator<'p, 'a> {
    program: &'p Program<'a>,
    tables: &'p Tables,
    layout: &'p Layout<'a>,
    options: &'p Options,
    image: Image,
    /// The values of the current section's PC-relative upper halves, by address.
    upper_halves: FxHashMap<u64, u32>,
}

pub fn relocate(program: &Program, tables: &Tables, layout: &Layout, options: &Options) -> Result<Image, Error> {
    let mut relocator =
        Relocator { program, tables, layout, options, image: Image::default(), upper_halves: FxHashMap::default() };
    let mut resident = vec![0; layout.contents_end.saturating_sub(layout.origin) as usize];
    for (index, output) in layout.sections.iter().enumerate() {
        let mut apart = Vec::new();
        let (buffer, origin) = match output.class {
            Class::Zeros | Class::ThreadZeros => continue,
            _ if output.class == Class::Debug || output.overlay.is_some() => {
                apart.resize((output.range.end - output.range.start) as usize, 0);
                (&mut apart, output.range.start)
            }
            _ => (&mut resident, layout.origin),
        };
        for &id in &output.members {
            let section = program.section(id);
            let bytes = &mut buffer[(layout.address(id) - origin) as usize..][..section.bytes.len()];
            bytes.copy_from_slice(section.bytes);
            relocator.apply_all(id, bytes)?;
        }
        relocator.image.apart.insert(index, apart);
    }

    relocator.image.entry = program.find(ENTRY).map_or(0, |entry| layout.address_of(program, entry));
    let slots: Vec<u8> = tables.slots.entries.iter().flat_map(|&slot| relocator.fill(slot).to_le_bytes()).collect();
    relocator.image.pointers.sort_unstable();
    let pointers: Vec<u32> = relocator.image.pointers.iter().map(|&address| address as u32).collect();
    for (id, bytes) in [
        (tables.slots.section, slots),
        (tables.stubs.section, relocator.stubs()),
        (tables.start_up, to_bytes(&relocator.start_up()?)),
        (tables.pointers, to_bytes(&pointers)),
    ] {
        if program.section(id).size > 0 {
            resident[(layout.address(id) - layout.origin) as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
    }
    let exports = tables::exports(program).map(|symbol| Export {
        name: text(symbol.name),
        address: relocator.address(tables::export_route(program, symbol)),
        is_function: symbol.kind() == STT_FUNC,
    });
    let exports = exports.collect();
    let linkage = Linkage {
        binding: options.binding,
        libraries: program.libraries.clone(),
        exports,
        constructors: layout.named(b".init_array"),
        destructors: layout.named(b".fini_array"),
        thread_data: layout.thread_data.clone(),
        ..std::mem::take(&mut relocator.image.linkage)
    };
    Ok(Image { resident, linkage, ..relocator.image })
}

enum Problem {
    Outside,
    OutOfRange(i64),
    NotPositionIndependent,
    ForeignThreadLocal,
    Unpaired,
    Unknown,
}

impl Relocator<'_, '_> {
    fn address(&self, route: Route) -> u64 {
        match route {
            Route::Direct(target) => self.layout.address_of(self.program, target),
            Route::Stub(target) => self.stub_address(self.tables.stubs.position(target)),
        }
    }

    fn stub_address(&self, position: u64) -> u64 {
        self.layout.address(self.tables.stubs.section) + STUB_SIZE * position
    }

    fn slot_address(&self, slot: Slot) -> u64 {
        self.layout.address(self.tables.slots.section) + 8 * self.tables.slots.position(slot)
    }

    fn thread_offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.layout.thread_data.start)
    }

    fn apply_all(&mut self, id: SectionId, bytes: &mut [u8]) -> Result<(), Error> {
        let section = self.program.section(id);
        let is_lower =
            |relocation: &&Rela| matches!(relocation.r_type(Le, false), R_RISCV_PCREL_LO12_I | R_RISCV_PCREL_LO12_S);
        self.upper_halves = FxHashMap::default();
        let all = section.relocations.iter();
        for relocation in all.clone().filter(|relocation| !is_lower(relocation)).chain(all.filter(is_lower)) {
            (self.apply(section, self.layout.address(id), relocation, bytes))
                .map_err(|problem| self.explain(section, relocation, problem))?;
        }
        Ok(())
    }

    fn apply(&mut self, section: &Section, base: u64, relocation: &Rela, bytes: &mut [u8]) -> Result<(), Problem> {
        let (kind, offset, addend) =
            (relocation.r_type(Le, false), relocation.r_offset.get(Le), relocation.r_addend.get(Le));
        if matches!(kind, R_RISCV_NONE | R_RISCV_RELAX | R_RISCV_ALIGN | R_RISCV_TPREL_ADD) {
            return Ok(());
        }
        let mut field = Field(bytes.get_mut(offset as usize..).ok_or(Problem::Outside)?);
        let place = base + offset;
        let route = tables::route(self.program, section, relocation, self.options);
        let slot = tables::slot_for(kind, route).filter(|_| section.is_loaded());
        let mut value =
            slot.map_or_else(|| self.address(route), |slot| self.slot_address(slot)).wrapping_add_signed(addend);
        let is_constant = slot.is_none() && matches!(route, Route::Direct(Target::Absolute(_)));
        match route {
            Route::Direct(Target::Placed { section: target, .. }) if !section.is_loaded() => {
                value = value.wrapping_add(self.program.section(target).overlay.map_or(0, overlay_tag));
            }
            Route::Direct(Target::Import(_)) if slot.is_none() && kind != R_RISCV_64 && section.is_loaded() => {
                return Err(Problem::NotPositionIndependent);
            }
            Route::Direct(Target::Import(_)) if matches!(slot, Some(Slot::ThreadOffset(_) | Slot::ThreadModule(_))) => {
                return Err(Problem::ForeignThreadLocal);
            }
            _ => {}
        }
        let distance = value.wrapping_sub(place);
        let moves = self.options.form.is_linked_at_zero() && section.is_loaded() && !is_constant;
        match kind {
            R_RISCV_64 if !section.is_loaded() => field.update::<8>(|_| value),
            R_RISCV_64 if section.class == Class::Code && self.options.form == Form::Shared => {
                Err(Problem::NotPositionIndependent)
            }
            R_RISCV_64 => {
                let word = self.pointer(place, route, addend);
                field.update::<8>(|_| word)
            }
            R_RISCV_32 | R_RISCV_HI20 | R_RISCV_LO12_I | R_RISCV_LO12_S if moves => {
                Err(Problem::NotPositionIndependent)
            }
            R_RISCV_32 if u32::try_from(value).is_ok() => field.update::<4>(|_| value),
            R_RISCV_32 => fit(value, 32).and_then(|_| field.update::<4>(|_| value)),
            R_RISCV_32_PCREL => fit(distance, 32).and_then(|_| field.update::<4>(|_| distance)),
            R_RISCV_BRANCH => field.patch(with_branch_offset, fit(distance, 13)?),
            R_RISCV_JAL => field.patch(with_jump_offset, fit(distance, 21)?),
            R_RISCV_RVC_BRANCH => {
                field.scatter(fit(distance, 9)?, &[(8, 12), (4, 11), (3, 10), (7, 6), (6, 5), (2, 4), (1, 3), (5, 2)])
            }
            R_RISCV_RVC_JUMP => field.scatter(
                fit(distance, 12)?,
                &[(11, 12), (4, 11), (9, 10), (8, 9), (10, 8), (6, 7), (7, 6), (3, 5), (2, 4), (1, 3), (5, 2)],
            ),
            R_RISCV_CALL | R_RISCV_CALL_PLT | R_RISCV_PCREL_HI20 | R_RISCV_GOT_HI20 | R_RISCV_TLS_GOT_HI20
            | R_RISCV_TLS_GD_HI20 => {
                // A constant, such as a missing weak symbol's 0, is no fixed distance away: `auipc` becomes `lui`.
                let operand = fit_upper(if is_constant { value } else { distance })?;
                field.patch(|word, operand| with_upper(word | u32::from(is_constant) << 5, operand), operand)?;
                if matches!(kind, R_RISCV_CALL | R_RISCV_CALL_PLT) {
                    return Field(&mut field.0[4..]).patch(with_immediate, operand);
                }
                self.upper_halves.insert(place, operand);
                Ok(())
            }
            R_RISCV_PCREL_LO12_I | R_RISCV_PCREL_LO12_S => {
                let upper = self.upper_halves.get(&value.wrapping_sub(addend as u64)).ok_or(Problem::Unpaired)?;
                let set = if kind == R_RISCV_PCREL_LO12_I { with_immediate } else { with_store_offset };
                field.patch(set, upper.wrapping_add(addend as u32))
            }
            R_RISCV_HI20 => field.patch(with_upper, fit_upper(value)?),
            R_RISCV_LO12_I => field.patch(with_immediate, value as u32),
            R_RISCV_LO12_S => field.patch(with_store_offset, value as u32),
            R_RISCV_TPREL_HI20 if self.options.form == Form::Shared => Err(Problem::NotPositionIndependent),
            R_RISCV_TPREL_HI20 => field.patch(with_upper, fit_upper(self.thread_offset(value))?),
            R_RISCV_TPREL_LO12_I => field.patch(with_immediate, self.thread_offset(value) as u32),
            R_RISCV_TPREL_LO12_S => field.patch(with_store_offset, self.thread_offset(value) as u32),
            R_RISCV_TLS_DTPREL32 => field.update::<4>(|_| self.thread_offset(value).wrapping_sub(TLS_DTV_OFFSET)),
            R_RISCV_TLS_DTPREL64 => field.update::<8>(|_| self.thread_offset(value).wrapping_sub(TLS_DTV_OFFSET)),
            R_RISCV_ADD8 => field.update::<1>(|old| old.wrapping_add(value)),
            R_RISCV_ADD16 => field.update::<2>(|old| old.wrapping_add(value)),
            R_RISCV_ADD32 => field.update::<4>(|old| old.wrapping_add(value)),
            R_RISCV_ADD64 => field.update::<8>(|old| old.wrapping_add(value)),
            R_RISCV_SUB6 => field.update::<1>(|old| old & 0xc0 | old.wrapping_sub(value) & 0x3f),
            R_RISCV_SUB8 => field.update::<1>(|old| old.wrapping_sub(value)),
            R_RISCV_SUB16 => field.update::<2>(|old| old.wrapping_sub(value)),
            R_RISCV_SUB32 => field.update::<4>(|old| old.wrapping_sub(value)),
            R_RISCV_SUB64 => field.update::<8>(|old| old.wrapping_sub(value)),
            R_RISCV_SET6 => field.update::<1>(|old| old & 0xc0 | value & 0x3f),
            R_RISCV_SET8 => field.update::<1>(|_| value),
            R_RISCV_SET16 => field.update::<2>(|_| value),
            R_RISCV_SET32 => field.update::<4>(|_| value),
            R_RISCV_SET_ULEB128 => field.update_uleb128(|_| value),
            R_RISCV_SUB_ULEB128 => field.update_uleb128(|old| old.wrapping_sub(value)),
            _ => Err(Problem::Unknown),
        }
    }

    /// The link-time value of the address word at `place`, noting who must finish it.
    fn pointer(&mut self, place: u64, route: Route, addend: i64) -> u64 {
        match route {
            Route::Direct(Target::Import(id)) => return self.import(id, place, addend, None),
            Route::Direct(Target::Absolute(_)) => {}
            _ => self.image.pointers.push(place),
        }
        self.address(route).wrapping_add_signed(addend)
    }

    fn import(&mut self, id: usize, word: u64, addend: i64, binder: Option<u64>) -> u64 {
        let global = &self.program.globals[id];
        let library = global.library.map(|(library, _)| library);
        self.image.linkage.imports.push(Import {
            name: text(global.name),
            library,
            weak: global.weak,
            word,
            addend,
            binder,
        });
        0
    }

    fn fill(&mut self, slot: Slot) -> u64 {
        let place = self.slot_address(slot);
        if matches!(slot, Slot::ThreadOffset(_) | Slot::ModuleOffset(_)) && self.options.form == Form::Shared {
            self.image.linkage.thread_words.push(place);
        }
        let offset = |target| self.thread_offset(self.address(Route::Direct(target)));
        match slot {
            Slot::Address(route) => self.pointer(place, route, 0),
            Slot::Call(id) => {
                self.import(id, place, 0, Some(self.address(Route::Stub(Target::Import(id))) + BINDER_OFFSET))
            }
            Slot::ThreadOffset(target) => offset(target),
            Slot::ThreadModule(_) => 1,
            Slot::ModuleOffset(target) => offset(target).wrapping_sub(TLS_DTV_OFFSET),
        }
    }

    fn stubs(&mut self) -> Vec<u8> {
        let mut code = Vec::new();
        let stubs = &self.tables.stubs.entries;
        for (&target, position) in stubs.iter().zip(0..) {
            let from = |target: u64, offset: u64| target.wrapping_sub(self.stub_address(position) + offset) as u32;
            if let Target::Placed { section, .. } = target {
                let (overlay, distance) =
                    (self.program.section(section).overlay, from(self.address(Route::Direct(target)), 20));
                code.push(addi(T1, ZERO, overlay.unwrap_or(0) as u32));
                code.extend(call_service(ENTER_OVERLAY));
                code.extend([auipc(T1, distance), jalr(ZERO, T1, distance), EBREAK]);
            } else if let Target::Import(id) = target {
                let distance = from(self.slot_address(Slot::Call(id)), 0);
                code.extend([auipc(T1, distance), ld(T1, T1, distance), jalr(ZERO, T1, 0)]);
                code.extend(call_service(BIND));
                code.push(EBREAK);
            }
        }
        if !self.program.overlays.is_empty() {
            self.image.overlay_return = self.stub_address(stubs.len() as u64);
            code.extend(call_service(LEAVE_OVERLAY));
            code.push(RET);
        }
        encode::to_bytes(&code)
    }

    /// What a headerless module does for itself: ask for its zeroed data, and in `pic` set its own pointers.
    fn start_up(&self) -> Result<Vec<u32>, Error> {
        let (layout, is_pic) = (self.layout, self.options.form == Form::Pic);
        if self.options.form.has_header() {
            return Ok(Vec::new());
        }
        fit_upper(layout.end).map_err(|_| Error::Other("a headerless module takes at most 2 GiB of memory".into()))?;
        let mut code = vec![if is_pic { PIC_FIRST_INSTRUCTION } else { COM_FIRST_INSTRUCTION }];
        let load_address = |code: &mut Vec<u32>, register: u32, address: u64| {
            let distance = address.wrapping_sub(layout.origin + 4 * code.len() as u64) as u32;
            code.extend([auipc(register, distance), addi(register, register, distance)]);
        };
        load_address(&mut code, A0, layout.end);
        code.extend([addi(A7, ZERO, BRK), ECALL, addi(A0, ZERO, 0)]);
        if is_pic {
            load_address(&mut code, T0, 0);
            // Stop if the base breaks the alignment of some variable.
            code.extend([slli(T1, T0, 64 - layout.alignment.ilog2()), beqz(T1, 8), EBREAK]);
            load_address(&mut code, T1, layout.address(self.tables.pointers));
            code.extend([lwu(T2, T1, 0), beqz(T2, 28), add(T2, T2, T0), ld(T3, T2, 0), add(T3, T3, T0), sd(T3, T2)]);
            code.extend([addi(T1, T1, 4), jump(-28)]);
        }
        load_address(&mut code, T0, self.image.entry);
        code.push(jalr(ZERO, T0, 0));
        Ok(code)
    }

    fn explain(&self, section: &Section, relocation: &Rela, problem: Problem) -> Error {
        let unit = &self.program.units[section.unit];
        let symbol = text(unit.symbols[relocation.r_sym(Le, false) as usize].name);
        let problem = match problem {
            Problem::Outside => "lies outside its section, so the object is damaged".into(),
            Problem::OutOfRange(value) => format!("is out of range: {value} does not fit its field"),
            Problem::NotPositionIndependent => "needs an address that is not known yet; compile with -fPIC".into(),
            Problem::ForeignThreadLocal => "is to a thread-local variable that this module does not define".into(),
            Problem::Unpaired => "has no upper half to pair with".into(),
            Problem::Unknown => format!("has the unknown type {}", relocation.r_type(Le, false)),
        };
        let (name, offset) = (text(section.name), relocation.r_offset.get(Le));
        Error::Other(format!("{}: the relocation against `{symbol}` at {name}+{offset:#x} {problem}", unit.name))
    }
}

/// `value` if it fits a signed field of this many bits.
fn fit(value: u64, bits: u32) -> Result<u32, Problem> {
    let signed = value as i64;
    if signed << (64 - bits) >> (64 - bits) == signed { Ok(value as u32) } else { Err(Problem::OutOfRange(signed)) }
}

fn fit_upper(value: u64) -> Result<u32, Problem> {
    fit(value.wrapping_add(0x800), 32).map(|_| value as u32).map_err(|_| Problem::OutOfRange(value as i64))
}

/// A section's bytes from the place being relocated on.
struct Field<'a>(&'a mut [u8]);

impl Field<'_> {
    fn update<const SIZE: usize>(&mut self, change: impl FnOnce(u64) -> u64) -> Result<(), Problem> {
        let bytes = self.0.first_chunk_mut::<SIZE>().ok_or(Problem::Outside)?;
        let mut wide = [0; 8];
        wide[..SIZE].copy_from_slice(bytes);
        bytes.copy_from_slice(&change(u64::from_le_bytes(wide)).to_le_bytes()[..SIZE]);
        Ok(())
    }

    fn patch(&mut self, set: impl FnOnce(u32, u32) -> u32, operand: u32) -> Result<(), Problem> {
        self.update::<4>(|word| set(word as u32, operand).into())
    }

    /// Moves bits of `offset` into a compressed instruction.
    fn scatter(&mut self, offset: u32, moves: &[(u32, u32)]) -> Result<(), Problem> {
        self.update::<2>(|half| {
            moves.iter().fold(half, |half, &(from, to)| half & !(1 << to) | u64::from(offset >> from & 1) << to)
        })
    }

    /// Rewrites a number in the bytes that it already takes.
    fn update_uleb128(&mut self, change: impl FnOnce(u64) -> u64) -> Result<(), Problem> {
        let last = self.0.iter().position(|byte| byte & 0x80 == 0).ok_or(Problem::Outside)?;
        let mut value = change(self.0[..=last].iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)));
        for byte in &mut self.0[..=last] {
            (*byte, value) = (*byte & 0x80 | value as u8 & 0x7f, value >> 7);
        }
        Ok(())
    }
}
