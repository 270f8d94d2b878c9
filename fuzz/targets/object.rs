//! Objects, archives and shared libraries, listed and then linked. The last byte chooses the form.

#![no_main]

use mycc_linker::{Form, Input, Options};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, file)) = data.split_last() else { return };
    let bytes = &mycc_fuzz::resealed(file);
    _ = mycc_linker::nm::list(bytes, None);
    let options = Options { form: Form::ALL[usize::from(choice) % Form::ALL.len()], map: true, ..Options::default() };
    if let Ok(linked) = mycc_linker::link(&[Input { name: "input".into(), bytes, system: false }], &options) {
        _ = linked.map.map(|map| map.to_string());
    }
});
