//! Snapshots what `mycc check` says about each file or directory under `tests/errors`. `NAME.args` adds options.

mod support;

use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};

fn main() {
    let trial = |(name, case): (String, std::path::PathBuf)| Trial::test(name, move || check(&case));
    libtest_mimic::run(&Arguments::from_args(), support::cases("errors").into_iter().map(trial).collect()).exit();
}

fn check(case: &Path) -> Result<(), Failed> {
    let scratch = tempfile::tempdir().unwrap();
    let sources = support::copy_case(case, scratch.path());
    let output = Command::new(support::MYCC)
        .arg("check")
        .args(sources)
        .args(support::arguments(case))
        .current_dir(&scratch)
        .output()
        .unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(!messages.is_empty(), "mycc found nothing to say");
    assert_eq!(output.status.code(), Some(messages.lines().any(|line| line.starts_with("error")).into()), "{messages}");
    insta::with_settings!({ snapshot_path => case.parent().unwrap(), prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(case.file_stem().unwrap().to_str().unwrap(), messages);
    });
    Ok(())
}
