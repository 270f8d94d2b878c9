//! The IR's reader, and the passes on whatever it accepts.

#![no_main]

use mycc_fuzz::{mutate_text, on_large_stack, optimise, read_text};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_text(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| on_large_stack(|| {
    let module = read_text(text, |sources, file, _, found| mycc_ir::text::parse(sources.file(file), found));
    optimise(module);
}));
