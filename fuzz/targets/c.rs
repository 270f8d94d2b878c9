//! C, from text to lowered IR.

#![no_main]

use mycc_fuzz::{mutate_text, on_large_stack, optimise, read_text};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_text(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| on_large_stack(|| {
    let options = mycc_sema::c::Options::default();
    let module =
        read_text(text, |sources, file, ranges, found| mycc_sema::c::compile(sources, file, ranges, &options, found));
    optimise(module);
}));
