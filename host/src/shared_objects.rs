//! The shared objects in this process, as the dynamic loader has mapped them: what they import, and their thread-locals.

use std::ffi::{CStr, c_int, c_void};
use std::io;

use crate::memory::{PAGE, protect};

/// Its pointers stay valid because no library that mycc opens is ever closed.
pub struct SharedObject {
    pub path: &'static CStr,
    base: usize,
    headers: &'static [libc::Elf64_Phdr],
    tls_module: usize,
    /// This thread's block of its thread-locals, or 0.
    tls_block: usize,
}

/// A word in a shared object that the dynamic loader binds by name.
pub struct Import {
    pub name: &'static str,
    pub object_path: &'static CStr,
    /// The size of the object's own definition of the symbol, or 0.
    pub defined_size: u64,
    /// The word's address, if the word is just the symbol's address plus `addend`.
    location: Option<usize>,
    addend: i64,
    is_read_only: bool,
}

/// The argument of `__tls_get_addr`.
#[repr(C)]
pub struct TlsIndex {
    module: usize,
    offset: usize,
}

impl SharedObject {
    /// In the order in which they were loaded.
    pub fn list_all() -> Vec<Self> {
        unsafe extern "C" fn append_object(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
            // SAFETY: the loader's description is valid, and `objects` is the vector below.
            unsafe {
                let info = &*info;
                (*objects.cast::<Vec<SharedObject>>()).push(SharedObject {
                    path: CStr::from_ptr(info.dlpi_name),
                    base: info.dlpi_addr as usize,
                    headers: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                    tls_module: info.dlpi_tls_modid,
                    tls_block: info.dlpi_tls_data as usize,
                });
            }
            0
        }
        let mut objects = Vec::new();
        // SAFETY: the callback fits, and the vector outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(append_object), (&raw mut objects).cast()) };
        objects
    }

    fn find_segment(&self, kind: u32) -> Option<&libc::Elf64_Phdr> {
        self.headers.iter().find(|header| header.p_type == kind)
    }

    /// The value of a tag of the dynamic section. glibc has already relocated those that are addresses.
    fn find_dynamic_value(&self, tag: usize) -> Option<usize> {
        let entries = (self.base + self.find_segment(libc::PT_DYNAMIC)?.p_vaddr as usize) as *const [usize; 2];
        // SAFETY: the section is mapped, and ends with tag 0.
        let entries = (0..).map(|index| unsafe { *entries.add(index) });
        entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// Every use of a symbol that another object may preempt, whether or not this one defines it.
    pub fn list_imports(&self) -> Vec<Import> {
        const VISIBILITY_MASK: u8 = 3;
        const DT_STRTAB: usize = 5;
        const DT_SYMTAB: usize = 6;
        /// `DT_RELA` with `DT_RELASZ`, and `DT_JMPREL` with `DT_PLTRELSZ`.
        const RELOCATION_TABLES: [(usize, usize); 2] = [(7, 8), (23, 2)];
        /// `R_X86_64_64`, `R_X86_64_GLOB_DAT` and `R_X86_64_JUMP_SLOT`.
        const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];
        let Some((names, symbols)) = self.find_dynamic_value(DT_STRTAB).zip(self.find_dynamic_value(DT_SYMTAB)) else {
            return Vec::new();
        };
        // The loader protects only the whole pages of this segment.
        let read_only = self.find_segment(libc::PT_GNU_RELRO).map_or(0..0, |segment| {
            segment.p_vaddr as usize / PAGE..(segment.p_vaddr + segment.p_memsz) as usize / PAGE
        });
        let read_table = |(address_tag, size_tag)| {
            let table = self.find_dynamic_value(address_tag).filter(|&table| table > self.base)?;
            let count = self.find_dynamic_value(size_tag)? / size_of::<libc::Elf64_Rela>();
            // SAFETY: the loader has read the same table.
            Some(unsafe { std::slice::from_raw_parts(table as *const libc::Elf64_Rela, count) })
        };
        let describe_import = |relocation: &libc::Elf64_Rela| {
            let symbol_index = Some((relocation.r_info >> 32) as usize).filter(|&index| index != 0)?;
            // SAFETY: the loader has read the same symbol and name.
            let (symbol, name) = unsafe {
                let symbol = &*(symbols as *const libc::Elf64_Sym).add(symbol_index);
                (symbol, CStr::from_ptr((names + symbol.st_name as usize) as *const _))
            };
            let offset = relocation.r_offset as usize;
            Some(Import {
                name: name.to_str().ok().filter(|_| symbol.st_other & VISIBILITY_MASK == 0)?,
                object_path: self.path,
                defined_size: if symbol.st_shndx == 0 { 0 } else { symbol.st_size },
                location: ADDRESS_RELOCATIONS.contains(&(relocation.r_info as u32)).then_some(self.base + offset),
                addend: relocation.r_addend,
                is_read_only: read_only.contains(&(offset / PAGE)),
            })
        };
        RELOCATION_TABLES.into_iter().filter_map(read_table).flatten().filter_map(describe_import).collect()
    }
}

impl Import {
    pub fn can_rebind(&self) -> bool {
        self.location.is_some()
    }

    /// # Safety
    /// `address` is a definition that the object can use in place of the one that it has.
    pub unsafe fn rebind(&self, address: usize) -> io::Result<()> {
        let Some(location) = self.location else { return Ok(()) };
        // SAFETY: the loader wrote the same word, and the page gets back the protection that the loader gave it.
        unsafe {
            let set_protection =
                |protection| if self.is_read_only { protect(location & !(PAGE - 1), PAGE, protection) } else { Ok(()) };
            set_protection(libc::PROT_READ | libc::PROT_WRITE)?;
            (location as *mut usize).write_unaligned(address.wrapping_add(self.addend as usize));
            set_protection(libc::PROT_READ)
        }
    }
}

impl TlsIndex {
    /// `address` is this thread's address for a thread-local variable of a shared object.
    pub fn from_address(address: usize) -> Option<Self> {
        SharedObject::list_all().into_iter().find_map(|object| {
            let offset = address.checked_sub(object.tls_block)?;
            (offset < object.find_segment(libc::PT_TLS)?.p_memsz as usize)
                .then_some(Self { module: object.tls_module, offset })
        })
    }

    pub fn get_address(&self) -> usize {
        unsafe extern "C" {
            fn __tls_get_addr(index: &TlsIndex) -> usize;
        }
        // SAFETY: the module is loaded, and the offset is within its block.
        unsafe { __tls_get_addr(self) }
    }
}
