//! Load modules of every form, listed and then loaded. Nothing runs, since a guest can reach the user's files.

#![no_main]

use std::rc::Rc;

use mycc_linker::module::Module;
use mycc_machine::memory::PhysicalMemory;
use mycc_machine::{LoadOptions, Process};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let file = mycc_fuzz::resealed(file);
    _ = mycc_linker::nm::list(&file, None);
    let Ok(module) = Module::parse(&file, None) else { return };
    let physical = Rc::new(PhysicalMemory::new().expect("the host has memory"));
    if let Ok(process) = Process::load(physical, &module, &LoadOptions::default()) {
        _ = (process.memory_map(), process.backtrace());
    }
});
