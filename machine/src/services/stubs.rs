//! The part of the machine's C library that C cannot express: the entry point, system calls and service stubs.

use super::{OWN, catalogue};
use mycc_linker::encode::*;
use object::write::{Object, Relocation, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolKind, SymbolScope, elf};
use std::collections::BTreeMap;

const TP: u32 = 4;
const CLONE: u32 = 220;

/// The names of the services, by library member.
pub(super) fn members() -> BTreeMap<&'static str, Vec<String>> {
    let mut members = BTreeMap::<_, Vec<String>>::new();
    for (member, services) in OWN {
        members.insert(member, services.iter().map(|(name, _)| (*name).into()).collect());
    }
    members.insert("cobol", mycc_runtime::ENTRIES.iter().map(|entry| entry.name.into()).collect());
    catalogue::for_each(|listed| members.entry(listed.member).or_default().push(listed.name.into()));
    members
}

/// Objects for the machine's library, with their names as members.
pub fn stub_objects() -> Result<Vec<(String, Vec<u8>)>, object::write::Error> {
    let mut objects = Vec::new();
    for (member, names) in members() {
        let mut object = new_object();
        for name in names {
            add_function(&mut object, &name, &[&call_service(&name)[..], &[RET]].concat());
        }
        objects.push((format!("{member}.o"), object.write()?));
    }

    let mut object = new_object();
    // The seventh argument is the number of the call.
    add_function(&mut object, "__mycc_system_call", &[addi(A7, A6, 0), ECALL, RET]);
    // The sixth and seventh are the function that the new thread runs, which never returns, and its argument.
    let child = [addi(A0, A6, 0), addi(RA, ZERO, 0), jalr(ZERO, A5, 0)];
    add_function(
        &mut object,
        "__mycc_clone",
        &[&[addi(A7, ZERO, CLONE), ECALL, beqz(A0, 8), RET][..], &child].concat(),
    );
    add_function(&mut object, "__mycc_thread_pointer", &[addi(A0, TP, 0), RET]);
    add_function(&mut object, "__errno_location", &[addi(A0, TP, -4i32 as u32), RET]);
    // The argument is a module number, and an offset that is 0x800 too small.
    let thread_address = [ld(A0, A0, 8), add(A0, A0, TP), addi(A0, A0, 0x7ff), addi(A0, A0, 1), RET];
    add_function(&mut object, "__tls_get_addr", &thread_address);
    objects.push(("linux.o".into(), object.write()?));

    let mut object = new_object();
    let section = add_function(&mut object, "_start", &[addi(A0, SP, 0), auipc(T1, 0), jalr(ZERO, T1, 0)]);
    let symbol = object.add_symbol(function_symbol("__mycc_start", SymbolSection::Undefined, 0));
    let flags = object::RelocationFlags::Elf { r_type: elf::R_RISCV_CALL_PLT };
    object.add_relocation(section, Relocation { offset: 4, symbol, addend: 0, flags })?;
    objects.push(("entry.o".into(), object.write()?));
    Ok(objects)
}

fn new_object() -> Object<'static> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::Riscv64, Endianness::Little);
    object.flags =
        object::FileFlags::Elf { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_flags: elf::EF_RISCV_FLOAT_ABI_DOUBLE };
    object
}

fn add_function(object: &mut Object, name: &str, code: &[u32]) -> object::write::SectionId {
    let section = object.add_section(Vec::new(), format!(".text.{name}").into(), SectionKind::Text);
    object.append_section_data(section, &to_bytes(code), 4);
    object.add_symbol(function_symbol(name, SymbolSection::Section(section), 4 * code.len() as u64));
    section
}

fn function_symbol(name: &str, section: SymbolSection, size: u64) -> Symbol {
    let (kind, scope, flags) = (SymbolKind::Text, SymbolScope::Dynamic, object::SymbolFlags::None);
    Symbol { name: name.into(), value: 0, size, kind, scope, weak: false, section, flags }
}
