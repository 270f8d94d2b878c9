//! Replaces this process with a linked program, and describes that program's crash if it has one.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mycc_backend::Cpu;
use mycc_host::Fault;
use mycc_ir::Module;
use mycc_machine::Symbols;
use mycc_source::{Diagnostics, Name, Span, meter};

use crate::cli::LinkInput;
use crate::failure::{Failure, Outcome};
use crate::process::system_failure;
use crate::session::Session;
use crate::{build, output};

/// The first argument with which `watch.ir` starts mycc.
pub const DESCRIBE_CRASH_COMMAND: &str = "--describe-crash";

unsafe extern "C" {
    static environ: *const *const libc::c_char;
}

/// Returns only if the program could not start. It keeps this process's id, so every signal reaches it directly.
pub fn run(mut session: Session, mut module: Module, arguments: &[OsString]) -> Outcome<i32> {
    let scratch = output::scratch_directory()?;
    let watcher = build_watcher(&mut session, &mut module, scratch.path())?;
    session.options.debug_info = true;
    let program = super::link(&session, &session.optimiser(module, true), Cpu::Host, scratch.path(), Some(&watcher))?;
    let executable = File::open(&program).map_err(|error| Failure::io("read", &program, &error))?;
    drop(scratch);
    let arguments: Vec<CString> = arguments.iter().flat_map(|argument| CString::new(argument.as_bytes())).collect();
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).chain([std::ptr::null()]).collect();
    meter::program_starts();
    // SAFETY: both vectors hold C strings and end with null.
    unsafe { libc::fexecve(executable.as_raw_fd(), pointers.as_ptr(), environ) };
    Err(Failure::io("run", &program, &io::Error::last_os_error()))
}

/// Writes the object that reports crashes, and makes `program` start its threads through that.
fn build_watcher(session: &mut Session, program: &mut Module, scratch: &Path) -> Outcome<PathBuf> {
    let mycc = std::env::current_exe().unwrap_or_default();
    let escaped_path: String = mycc.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:02x}")).collect();
    let watcher = include_str!("watch.ir")
        .replace("DESCRIBE_COMMAND", DESCRIBE_CRASH_COMMAND)
        .replace("MYCC_PATH", &escaped_path);
    let mut modules = vec![parse_module(session, &watcher)?];
    // The program's own wrapper may call the real function, and must not get itself back.
    let is_wrapped = |name: &str| {
        let mentions_name =
            |input: &LinkInput| matches!(input, LinkInput::Flag(flag) if flag.to_string_lossy().contains(name));
        session.options.link_inputs.iter().any(mentions_name)
    };
    let mut starts_threads = false;
    for symbol in program.symbols.values_mut().filter(|symbol| !symbol.is_defined()) {
        if matches!(symbol.name.as_str(), "pthread_create" | "thrd_create") && !is_wrapped(symbol.name.as_str()) {
            (symbol.name, starts_threads) = (Name::new(&format!("mycc.{}", symbol.name)), true);
        }
    }
    if starts_threads {
        modules.push(parse_module(session, include_str!("watch_threads.ir"))?);
    }
    let module = mycc_ir::join(modules, &mut Diagnostics::default());
    let object = build::object(session, &session.optimiser(module, false), Cpu::Host)?;
    let path = scratch.join("mycc watcher.o");
    std::fs::write(&path, object).map_err(|error| Failure::io("write", &path, &error))?;
    Ok(path)
}

fn parse_module(session: &mut Session, text: &str) -> Outcome<Module> {
    let file = session.sources.add("watch.ir", text.as_bytes(), Span::NONE);
    let file = file.map_err(|error| system_failure("compile the crash handler", &error))?;
    let mut diagnostics = Diagnostics::default();
    mycc_ir::text::parse(session.sources.file(file), &mut diagnostics)
        .ok_or_else(|| session.fail(diagnostics.into_vec()))
}

/// Prints the cause and the frames of the crash that `watch.ir` recorded.
pub fn describe_crash() -> Outcome<i32> {
    let read_file = |descriptor: RawFd| {
        // SAFETY: nothing else in this process uses the descriptor, and it is never closed.
        let mut file = std::mem::ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        let mut bytes = Vec::new();
        let result = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
        result.map(|_| bytes).map_err(|error| system_failure("read the record of a crash", &error))
    };
    output::to_stderr(&format_crash(&read_file(0)?, &read_file(3)?).unwrap_or_default());
    Ok(0)
}

fn format_crash(record: &[u8], executable: &[u8]) -> Option<String> {
    let words: Vec<u64> = record.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
    let ([signal, code, address, ..], [stack_pointer, pc, handler, returns @ ..]) = words.split_at_checked(16)? else {
        return None;
    };
    let fault = Fault {
        signal: *signal as i32,
        code: *code as i32,
        address: *address as usize,
        stack_pointer: *stack_pointer as usize,
    };
    let symbols = Symbols::of(executable);
    // A stripped executable has no frames to name.
    let bias = handler.wrapping_sub(symbols.function_named("mycc.on_fault").unwrap_or_default());
    let calls = returns.iter().skip_while(|&address| address != pc).skip(1).map(|after| after.wrapping_sub(1));
    let frames = [*pc].into_iter().chain(calls).flat_map(|address| symbols.list_frames(address.wrapping_sub(bias)));
    let frames = frames.filter(|(function, line)| line.is_some() && !function.starts_with("mycc."));
    fault.report(frames.map(|(function, line)| (function, line.map(ToString::to_string))))
}
