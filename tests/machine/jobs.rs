//! Libraries of load modules, and job streams.

use crate::{Desk, assert_contains, lines_after};

fn with_library() -> Desk {
    let desk = Desk::new();
    desk.succeed(
        r#"mycc link step.c --form com -o step; echo '0 "from a member"' > JUNE; mycc lib add all.lib step JUNE"#,
    );
    desk
}

#[test]
fn members_are_added_listed_extracted_and_deleted() {
    let desk = with_library();
    let listing = desk.succeed("mycc lib list all.lib").stdout;
    let members: Vec<Vec<_>> = listing.lines().map(|line| line.split_whitespace().take(2).collect()).collect();
    assert_eq!(members, [["JUNE", "parameters"], ["step", "com"]]);
    desk.succeed(
        "mkdir out; cd out; mycc lib extract ../all.lib; cmp step ../step; cmp step.sym ../step.sym; cmp JUNE ../JUNE",
    );
    desk.fail("echo changed > JUNE; mycc lib extract all.lib JUNE", 1, &["JUNE exists and differs"]);
    assert_eq!(desk.succeed("mycc lib delete all.lib step; mycc lib list all.lib").stdout.lines().count(), 1);
}

#[test]
fn a_change_to_a_library_is_made_whole_or_not_at_all() {
    let desk = with_library();
    let before = desk.read("all.lib");
    desk.fail("mycc lib add all.lib step.c step", 1, &["there is a member `step`"]);
    desk.fail("mycc lib delete all.lib JUNE JULY", 1, &["no member `JULY`"]);
    desk.fail("mycc lib add all.lib step --as ../escape", 1, &["no name for a member"]);
    assert_eq!(desk.read("all.lib"), before);
    desk.fail("mycc lib add step.c step", 1, &["not a load module library"]);
    let listing = desk.succeed(
        "for n in 1 2 3 4 5 6 7 8; do mycc lib add all.lib step --as copy$n & done; wait; mycc lib list all.lib",
    );
    assert_eq!(listing.stdout.lines().count(), 10);
}

const CONDITIONAL: &str = "\
/JOB TRIAL
/LIBRARY all.lib
/RUN first: step
/PARM JUNE
/INPUT
/RUN is data here
/END
/RUN warns: step.c -- 4 'two words'
/ENGINE native
/RUN skipped: step -- 99
/RUN recovers: step.c -- 0 recovered
/ENGINE machine
/IF warns >= 4
/IF first = 0
/RUN never: step -- 98
/IF skipped = 0
/RUN last: step.c -- 2
/IF ALWAYS
";

#[test]
fn steps_get_their_arguments_and_input_and_obey_their_conditions() {
    let desk = with_library();
    // As an editor on Windows would save it.
    desk.write("trial.job", format!("\u{feff}{}", CONDITIONAL.replace('\n', "\r\n")));
    let run = desk.fail("cd /; mycc job $OLDPWD/trial.job", 4, &["job TRIAL: highest return code 4"]);
    assert_eq!(run.stdout, "[0][from a member]\n/RUN is data here\n[4][two words]\n[0][recovered]\n[2]\n");
    let words = |entry: &str| entry.split_whitespace().take(4).collect::<Vec<_>>().join(" ");
    let log: Vec<_> = lines_after(&run.stderr, "step ").into_iter().map(words).collect();
    assert_eq!(log[..3], ["first return code 0", "warns return code 4", "skipped skipped"]);
    assert_eq!(desk.fail("mycc job trial.job --restart last", 2, &["before the restart"]).stdout, "[2]\n");
}

#[test]
fn cobol_files_are_assigned_on_any_engine() {
    let desk = Desk::new();
    for engine in ["jit", "native", "machine"] {
        desk.write(
            "copy.job",
            format!(
                "/RUN copier.cob\n/ENGINE {engine}\n/ASSIGN LISTING {engine}.txt\n/INPUT CARDS\nON {engine}\n/END\n"
            ),
        );
        assert_eq!(desk.succeed(&format!("mycc job copy.job; cat {engine}.txt")).stdout, format!("ON {engine}\n"));
    }
}

#[test]
fn steps_together_really_overlap() {
    let desk = Desk::new();
    // Opening a named pipe waits for its other end.
    desk.write("meet.c", "#include <stdio.h>\nint main(int n, char **v) { return !fopen(\"pipe\", v[1]); }");
    desk.write("meet.job", "/TOGETHER\n/RUN meet.c -- r\n/ENGINE machine\n/RUN meet.c -- w\n/WAIT\n");
    desk.succeed("mkfifo pipe; mycc job meet.job");
}

#[test]
fn the_whole_stream_is_checked_before_anything_runs() {
    let desk = with_library();
    desk.write("broken.c", "int main(void) { return }");
    for (rest, problem) in [
        ("/RUN absent", "bad.job:3: `absent` is neither a member"),
        ("/RUN broken.c", "bad.job:3: this step's program has errors"),
        ("/RUN JUNE", "bad.job:3: cannot load JUNE"),
        ("/PARM JULY", "bad.job:3: no library has a parameter member `JULY`"),
        ("/ENGINE jit", "bad.job:2: `step` runs only on the machine"),
        ("/IF step = 0", "bad.job:3: no step `step` has ended"),
        ("/INPUT\ndata", "bad.job:3: this /INPUT has no /END"),
        ("/TOGETHER\n/RUN step", "bad.job:3: this /TOGETHER has no /WAIT"),
        ("/RUN step -- 'open", "bad.job:3: a ' is not closed"),
        ("/LIBRARY step.c", "bad.job:3: cannot read step.c"),
        ("/RNU step", "bad.job:3: `/RNU` is not a statement"),
    ] {
        desk.write("bad.job", format!("/LIBRARY all.lib\n/RUN step\n{rest}\n"));
        let run = desk.fail("mycc job bad.job", 1, &[]);
        assert_contains(&run.stderr, &[problem]);
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn a_step_takes_no_statement_from_the_group_after_it() {
    let desk = Desk::new();
    desk.write("early.job", "/RUN first: shapes.c\n/TOGETHER\n/IF first = 0\n/RUN shapes.c\n/WAIT\n");
    desk.fail("mycc job early.job", 1, &["early.job:3: this belongs after a /RUN"]);
}

#[test]
fn a_job_stream_may_have_any_line_ends_and_data_in_any_encoding() {
    let desk = Desk::new();
    desk.write("echo.c", "#include <stdio.h>\nint main(void) { for (int c; (c = getchar()) >= 0;) putchar(c); }");
    let lines: [&[u8]; 6] = [b"/JOB NAMES", b"* caf\xe9", b"/RUN echo.c", b"/INPUT", b"M\xdcLLER\0", b"/END"];
    for (line_end, file_end) in [("\n", ""), ("\r\n", "\r\n\x1a"), ("\r", "\r"), ("\r", "\n")] {
        desk.write("names.job", [&lines.join(line_end.as_bytes()), file_end.as_bytes()].concat());
        desk.succeed("mycc job names.job > actual");
        assert_eq!(desk.read("actual"), b"M\xdcLLER\0\n", "{line_end:?}");
    }
    desk.write("names.job", "/RUN echo.c\n/INPUT\nlone\rCR\n/END\n");
    assert_eq!(desk.succeed("mycc job names.job").stdout, "lone\rCR\n");
    desk.write("names.job", b"/RUN echo.c -- M\xdcLLER\n");
    desk.fail("mycc job names.job", 1, &["names.job:1: this statement is not UTF-8"]);
    desk.write("names.job", "\u{feff}/RUN echo.c".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    desk.fail("mycc job names.job", 1, &["UTF-16"]);
}
