//! Load module libraries.

#![no_main]

use mycc_linker::library::Library;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    _ = Library::parse(file);
    if let Ok(library) = Library::parse(&mycc_fuzz::resealed(file)) {
        assert_eq!(Library::parse(&library.to_bytes()), Ok(library));
    }
});
