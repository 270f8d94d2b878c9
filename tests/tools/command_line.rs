use std::process::Command;

use serde_json::Value;

use crate::workbench::Workbench;

#[test]
fn help_fits_a_screen_and_names_every_command() {
    let bench = Workbench::with(&[]);
    let help = bench.mycc(&["--help"], "").stdout;
    assert!(help.lines().count() < 24 && help.lines().all(|line| line.len() <= 80), "{help}");
    for command in "repl compare explain completions indexed link load debug nm lib job".split(' ') {
        assert!(help.contains(command), "{command}");
        assert!(bench.mycc(&[command, "--help"], "").stdout.contains(&format!("mycc {command} ")), "{command}");
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let script = Workbench::with(&[]).mycc(&["completions", "bash"], "").stdout;
    let complete = |words: &[&str]| {
        let (line, last) = (words.join(" "), words.len() - 1);
        let call = format!("COMP_WORDS=({line}); COMP_CWORD={last}; _mycc mycc {} {}", words[last], words[last - 1]);
        let output = Command::new("bash").arg("-c").arg(format!("{script}\n{call}; echo ${{COMPREPLY[*]}}")).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(complete(&["mycc", "expl"]), "explain\n");
    assert_eq!(complete(&["mycc", "compare", "--le"]), "--levels\n");
    assert_eq!(complete(&["mycc", "load", "--max"]), "--max-steps\n");
    assert_eq!(complete(&["mycc", "--engine", "m"]), "machine\n");
}

#[test]
fn errors_come_in_the_format_asked_for() {
    let bench = Workbench::with(&[("a.c", "int main(void) {\n  return nothing;\n}\n")]);
    let short = bench.mycc(&["check", "--error-format=short", "a.c"], "");
    assert!(short.stderr.starts_with("a.c:2:10: error: ") && short.stderr.lines().count() == 1, "{}", short.stderr);
    let json = bench.mycc(&["check", "--error-format=json", "a.c", "absent.c"], "");
    let errors: Vec<Value> = json.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(["line", "column", "end_column"].map(|key| errors[0]["place"][key].as_u64().unwrap()), [2, 10, 17]);
    assert!(errors[1]["place"].is_null() && errors[1]["message"].as_str().unwrap().contains("absent.c"));
    assert_eq!(json.status, 1);
}

#[test]
fn time_is_reported_however_the_program_ends() {
    let bench = Workbench::with(&[("a.c", "void _exit(int); int main(void) { _exit(7); }")]);
    let ran = bench.mycc(&["--time", "--engine", "jit", "a.c"], "");
    assert_eq!((ran.status, &*ran.stdout), (7, ""));
    for stage in ["preprocess", "check", "optimise", "generate code", "run", "total"] {
        assert!(ran.stderr.lines().any(|line| line.starts_with(stage)), "{stage}: {}", ran.stderr);
    }
}
