//! Job streams.

#![no_main]

use mycc_machine::job_stream;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mycc_fuzz::mutate_text(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let steps = job_stream::parse(text).unwrap_or_default().steps;
    for step in &steps {
        assert!(!step.programs.is_empty());
        assert!(step.conditions.iter().flatten().all(|condition| steps[condition.step].group < step.group));
    }
});
