//! Truncated and damaged files are refused with a message, and never panic the code that reads them.

use std::rc::Rc;

use mycc_linker::module::Module;
use mycc_linker::{Form, Input, Options};
use mycc_machine::memory::PhysicalMemory;
use mycc_machine::{LoadOptions, Process};

use crate::Desk;

#[test]
fn a_truncated_or_altered_file_is_refused() {
    let desk = Desk::new();
    for form in crate::forms::FORMS {
        desk.succeed(&format!("mycc link shapes.c --form {form} -o module"));
        let mut file = desk.read("module");
        desk.write("module", &file[..file.len() / 2]);
        desk.fail("mycc load module", 1, &["cannot load module: it is"]);
        if form != "elf" {
            file[300] ^= 1;
            desk.write("module", file);
            desk.fail("mycc load module", 1, &["cannot load module: it is damaged"]);
        }
    }
    desk.fail(
        "mycc -c --target riscv64 shapes.c; truncate -s 900 shapes.o; mycc link shapes.o",
        1,
        &["shapes.o: it is truncated"],
    );
    desk.fail("mycc nm shapes.o", 1, &["shapes.o: it is truncated"]);
    desk.fail(
        "mycc lib add all.lib shapes.c; truncate -s 99 all.lib; mycc lib list all.lib",
        1,
        &["all.lib: it is truncated"],
    );
    desk.fail("mycc load month-end.job", 1, &["not an object, an archive or a load module"]);
}

#[test]
fn a_module_from_a_later_release_is_refused_by_its_version() {
    let desk = Desk::new();
    desk.succeed("mycc link shapes.c --form exe -o module");
    let mut file = desk.read("module");
    file[8] = 2;
    desk.write("module", file);
    desk.fail("mycc load module", 1, &["version 2"]);
}

/// Copies of `file` with a few bytes changed.
fn variations(file: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(move |_| {
        let mut copy = file.to_vec();
        for _ in 0..random.usize(1..4) {
            let values = [0, 0xff, 0x80, random.u8(..)];
            copy[random.usize(..file.len())] = values[random.usize(..4)];
        }
        copy
    })
}

#[test]
fn the_linker_survives_any_change_to_an_object() {
    let desk = Desk::new();
    desk.write("alone.c", "int x, *p = &x; _Thread_local int t = 1; int __tls_get_addr(void) { return 0; } int _start(void) { return *p + t; }");
    desk.succeed("mycc -c --target riscv64 alone.c");
    let mut linked = 0;
    for (bytes, form) in variations(&desk.read("alone.o"), 4000).zip(Form::ALL.into_iter().cycle()) {
        _ = mycc_linker::nm::list(&bytes, None);
        let inputs = [Input { name: "alone.o".into(), bytes: &bytes, system: false }];
        linked += usize::from(
            mycc_linker::link(&inputs, &Options { form, map: true, ..Options::default() })
                .is_ok_and(|linked| linked.map.unwrap().to_string().starts_with("LINK MAP")),
        );
    }
    assert!((100..3900).contains(&linked), "{linked}");
}

#[test]
fn the_loader_survives_any_change_to_an_executable() {
    let desk = Desk::new();
    desk.write("alone.c", "int x = 1; int _start(void) { return x; }");
    desk.succeed("mycc link -nostdlib alone.c -o module");
    // The pages of padding between the segments are not worth changing.
    let file = desk.read("module");
    let mut loaded = 0;
    for (head, tail) in variations(&file[..400], 600).zip(variations(&file[4096..], 600)) {
        let changed = [&head, &file[400..4096], &tail].concat();
        let Ok(module) = Module::parse(&changed, None) else { continue };
        if let Ok(process) = Process::load(Rc::new(PhysicalMemory::new().unwrap()), &module, &LoadOptions::default()) {
            loaded += process.backtrace().len();
        }
    }
    assert!((50..590).contains(&loaded), "{loaded}");
}

#[test]
fn a_tiny_object_cannot_ask_for_a_huge_module() {
    let desk = Desk::new();
    desk.write(
        "huge.c",
        "_Thread_local char zeros[1 << 30];\nint after = 1;\nint main(void) { return zeros[after]; }\n",
    );
    desk.fail("mycc link huge.c", 1, &["the padding that it would store"]);
}
