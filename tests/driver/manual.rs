//! Runs the commands and examples that the README and the manual show. The guided tour has a test of its own.

use std::path::Path;

use crate::workshop::Workshop;

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// The contents of the fenced blocks of one kind.
fn blocks<'a>(page: &'a str, kind: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(kind)?.strip_prefix('\n'))
}

fn cobol(name: &str, rest: &str) -> String {
    format!("identification division. program-id. {name}.\n{rest}\n")
}

/// The files that the commands name.
fn furnished() -> Workshop {
    let shop = Workshop::new();
    for name in ["hello.c", "program.c"] {
        shop.write(name, "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n");
    }
    shop.write("Makefile", "hello: hello.o\n");
    shop.write("counter.c", "int next(void) { static int count; return ++count; }\n");
    shop.write("main.c", "int next(void);\nint main(void) { return next() - 1; }\n");
    shop.write("util.c", "int util(void) { return 0; }\n");
    shop.write("payroll.cob", cobol("payroll", "procedure division. display 'paid'."));
    shop.write("main.cob", cobol("first", "procedure division. call 'rates' call 'util'."));
    shop.write("rates.cob", cobol("rates", "procedure division. goback."));
    shop.write("customers.seq", format!("{:<120}", "000000001NORTH"));
    shop.succeed(&format!("cp -r '{}/examples' .", env!("CARGO_MANIFEST_DIR")));
    shop
}

#[test]
fn every_command_shown_succeeds() {
    let pages = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").read_dir().unwrap();
    let pages = pages.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let mut count = 0;
    for text in pages.filter(|name| name.ends_with(".md")).chain(["README.md".to_owned()]).map(|name| page(&name)) {
        let shop = furnished();
        for line in blocks(&text, "sh").flat_map(str::lines) {
            let command = line.replace("cargo run --release --", "mycc");
            // The gdb server waits for a client, which its own test supplies.
            if command.starts_with("mycc") && !command.contains("--gdb")
                || command.starts_with("make") && shop.has("make")
            {
                shop.succeed(&command);
                count += 1;
            }
        }
    }
    assert!(count > 15, "{count}");
}

#[test]
fn the_comparison_has_the_rows_shown() {
    let shop = furnished();
    let readme = page("README.md");
    let (command, table) = blocks(&readme, "console").next().unwrap().split_once('\n').unwrap();
    if shop.has("tcc") {
        let ends = |line: &str| [line.split(' ').next(), line.rsplit(' ').next()].map(|word| word.map(str::to_owned));
        let printed = shop.succeed(command.strip_prefix("$ ").unwrap());
        assert_eq!(printed.lines().map(ends).collect::<Vec<_>>(), table.lines().map(ends).collect::<Vec<_>>());
    }
}

#[test]
fn the_repl_answers_as_shown() {
    let (shop, text) = (Workshop::new(), page("docs/repl.md"));
    let (typed, answers): (Vec<_>, Vec<_>) =
        blocks(&text, "console").flat_map(str::lines).partition(|line| line.starts_with("mycc> "));
    assert!(!answers.is_empty());
    shop.write("typed", typed.join("\n").replace("mycc> ", ""));
    assert_eq!(shop.succeed("mycc < typed").lines().collect::<Vec<_>>(), answers);
}

#[test]
fn the_ir_example_sums_to_ten() {
    let shop = Workshop::new();
    shop.write("sum.ir", blocks(&page("docs/ir.md"), "ir").next().unwrap());
    assert_eq!(shop.succeed("mycc sum.ir"), "55\n");
}

#[test]
fn the_job_example_runs_both_steps() {
    let shop = furnished();
    shop.write("month.job", blocks(&page("docs/jobs.md"), "text").next().unwrap());
    shop.write("report.cob", cobol("monthly", "procedure division. call 'util' display 'reported'."));
    shop.write("JUNE", "30\n");
    let prepare = "mv util.c totals.c && mycc link payroll.cob -o payroll && mycc lib add programs.lib payroll JUNE";
    assert_eq!(shop.succeed(&format!("{prepare} && mycc job month.job")), "paid\nreported\n");
}
