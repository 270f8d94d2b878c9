//! Services that change where a thread goes: `setjmp`, exit handlers, overlays and dynamic linking; and the few
//! others that reach the thread's own state.

use super::Handler;
use crate::Process;
use crate::fault::Served;
use crate::isa::Register;
use mycc_linker::encode::{BIND, ENTER_OVERLAY, LEAVE_OVERLAY};

/// `s0` to `s11` and `fs0` to `fs11`. With one word for both `ra` and `sp`, they fill x86-64's 200-byte `jmp_buf`.
const SAVED: [u8; 24] = [8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 40, 41, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59];

pub const SERVICES: &[(&str, Handler)] = &[
    (ENTER_OVERLAY, |process| process.enter_overlay().map(|()| process.register(Register::A0))),
    (LEAVE_OVERLAY, |process| process.leave_overlay().map(|()| process.register(Register::A0))),
    (BIND, |process| process.bind_stub().map(|()| process.register(Register::A0))),
    ("__mycc_start_libraries", |process| process.run_constructors().map(|()| 0)),
    ("__mycc_set_thread_pointer", |process| {
        process.set_register(Register::TP, process.register(Register::A0));
        process.fill_thread_area(process.register(Register::TP), 0)?;
        Ok(0)
    }),
    ("__mycc_use_x86_nans", |process| {
        process.cpu.use_x86_nans();
        Ok(0)
    }),
    ("__mycc_push_exit_handler", |process| {
        process.services.exit_handlers.push(process.arguments::<2>().into());
        Ok(0)
    }),
    ("__mycc_pop_exit_handler", |process| {
        let (function, argument) = process.services.exit_handlers.pop().unwrap_or_default();
        process.memory.write_u64(process.register(Register::A0), argument)?;
        Ok(function)
    }),
    ("__mycc_setjmp", |process| process.setjmp(true)),
    ("__mycc__setjmp", |process| process.setjmp(false)),
    ("__mycc___sigsetjmp", |process| process.setjmp(process.register(Register::A1) != 0)),
    ("_setjmp", |process| process.setjmp(false)),
    ("__mycc_longjmp", Process::longjmp),
    ("__mycc__longjmp", Process::longjmp),
    ("__mycc_siglongjmp", Process::longjmp),
    ("longjmp", Process::longjmp),
    // Returns the old `fcsr`, of which the first argument selects the bits to keep and the second those to set.
    ("__mycc_update_fcsr", |process| {
        let [keep, set] = process.arguments();
        process.cpu.collect_flags();
        let registers = process.cpu.registers_mut();
        let old = registers.rounding << 5 | registers.flags;
        let new = old & keep as u8 | set as u8;
        (registers.rounding, registers.flags) = (new >> 5, new & 31);
        Ok(old.into())
    }),
    ("__mycc_ctype_table", ctype_table),
    ("nl_langinfo", nl_langinfo),
    ("__mycc_load_program", load_program),
    ("dlopen", dlopen),
    ("dlsym", dlsym),
    // Libraries stay in memory until the process ends.
    ("dlclose", |_| Ok(0)),
    ("dlerror", |process| {
        process.services.library_error.take().map_or(Ok(0), |text| process.lasting_copy(text.as_bytes()))
    }),
];

impl Process {
    fn setjmp(&mut self, saves_mask: bool) -> Served<u64> {
        let [buffer] = self.arguments();
        // Addresses have 34 bits, of which `ra` has one to spare and `sp` four.
        let packed = self.register(Register::SP) >> 4 << 34 | self.register(Register::RA) | u64::from(saves_mask);
        let saved = SAVED.map(|number| self.register(Register(number)).to_le_bytes());
        self.memory.write_u64(buffer, packed)?;
        self.memory.write(buffer + 8, saved.as_flattened())?;
        Ok(0)
    }

    fn longjmp(&mut self) -> Served<u64> {
        let [buffer, value] = self.arguments();
        let packed = self.memory.read_u64(buffer)?;
        for (number, slot) in SAVED.into_iter().zip(1..) {
            self.set_register(Register(number), self.memory.read_u64(buffer + 8 * slot)?);
        }
        let stack_pointer = packed >> 34 << 4;
        self.set_register(Register::SP, stack_pointer);
        self.set_register(Register::RA, packed & ((1 << 34) - 2));
        self.unwind_upcalls(stack_pointer, packed & 1 == 1);
        self.unwind_overlays(stack_pointer)?;
        Ok(if value as i32 == 0 { 1 } else { value as i32 as u64 })
    }

    /// Returns `result` from a service once the constructors of newly loaded libraries have run.
    fn after_constructors(&mut self, result: u64) -> Served<u64> {
        self.set_register(Register::A0, result);
        self.run_constructors().map(|()| result)
    }
}

/// A copy of the host's table of classes (0), lower case (1) or upper case (2), which is indexed from -128 to 255.
fn ctype_table(process: &mut Process) -> Served<u64> {
    unsafe extern "C" {
        safe fn __ctype_b_loc() -> *const *const u8;
        safe fn __ctype_tolower_loc() -> *const *const u8;
        safe fn __ctype_toupper_loc() -> *const *const u8;
    }
    let (table, width) = match process.arguments() {
        [0] => (__ctype_b_loc(), 2),
        [1] => (__ctype_tolower_loc(), 4),
        _ => (__ctype_toupper_loc(), 4),
    };
    // SAFETY: glibc's <ctype.h> documents the tables' bounds.
    let bytes = unsafe { std::slice::from_raw_parts((*table).sub(128 * width), 384 * width) };
    Ok(process.allocate_pinned(bytes)? + 128 * width as u64)
}

/// Only for the items that are strings: glibc returns others, which are numbers, in the same pointer.
fn nl_langinfo(process: &mut Process) -> Served<u64> {
    let item = process.register(Register::A0) as i32;
    let text = match item {
        // The character set; numbers; names of days and months, and formats; money; yes and no.
        libc::CODESET | 0x1_0000..=0x1_0002 | 0x2_0000..=0x2_002b | 0x4_0000..=0x4_0015 | 0x5_0000..=0x5_0001 => {
            // SAFETY: for these items it returns a C string.
            unsafe { std::ffi::CStr::from_ptr(libc::nl_langinfo(item)) }
        }
        _ => c"",
    };
    process.lasting_copy(text.to_bytes())
}

/// The entry of the program with this name, from a module in memory or else from the library `NAME.so`; or 0.
fn load_program(process: &mut Process) -> Served<u64> {
    let [name, length] = process.arguments();
    let name = String::from_utf8_lossy(process.memory.bytes(name, length)?).trim().to_owned();
    let spellings = [name.clone(), name.to_lowercase(), name.to_uppercase()];
    let symbols = spellings.clone().map(|name| [name.replace('-', "__"), name.replace('-', "_"), name]);
    let entry =
        |process: &Process| symbols.as_flattened().iter().find_map(|symbol| process.libraries.export(symbol, None));
    if entry(process).is_none() {
        let files = spellings.map(|name| format!("{name}.so"));
        let found = files.into_iter().find(|file| process.libraries.find(file).is_some());
        match found {
            Some(file) => _ = process.load_library(&file)?,
            None => process.load_libraries_until(|process| entry(process).is_some())?,
        }
    }
    process.after_constructors(entry(process).map_or(0, |(address, _)| address))
}

/// A handle is one more than the module's index; the program's also stands for every module.
fn dlopen(process: &mut Process) -> Served<u64> {
    let [name @ (1..)] = process.arguments() else { return Ok(1) };
    let name = String::from_utf8_lossy(process.memory.string(name)?).into_owned();
    let index = process.load_library(&name).map_err(|problem| process.services.library_error = Some(problem));
    process.after_constructors(index.map_or(0, |index| index as u64 + 1))
}

fn dlsym(process: &mut Process) -> Served<u64> {
    let [handle, name] = process.arguments();
    let name = String::from_utf8_lossy(process.memory.string(name)?).into_owned();
    let found = process.libraries.export(&name, (handle as i64 > 1).then(|| handle as usize - 1));
    if found.is_none() {
        process.services.library_error = Some(format!("undefined symbol: {name}"));
    }
    Ok(found.map_or(0, |(address, _)| address))
}
