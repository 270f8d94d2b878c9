//! Every WRITE and DISPLAY that succeeded reaches its file once, however the run ends.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use crate::{ENGINES, TestDirectory, format_records, list_records, write_program};

const FILES: [(&str, &str); 3] =
    [("S", "'sequential'"), ("R", "'relative' ORGANIZATION RELATIVE"), ("I", "'indexed' INDEXED")];
const WRITE_NEXT: &str = "ADD 1 TO N MOVE N TO S-KEY MOVE 'text' TO S-TEXT WRITE S-RECORD
    WRITE R-RECORD FROM S-RECORD WRITE I-RECORD FROM S-RECORD DISPLAY S-RECORD";

fn write_writer(directory: &TestDirectory, ending: &str) {
    let files = [&FILES[..], &[("K", "KEYBOARD")]].concat();
    let statements = format!("OPEN OUTPUT S R I INPUT K PERFORM 100 TIMES {WRITE_NEXT} END-PERFORM {ending}");
    write_program(directory, "writer.cob", &files, &statements);
}

#[track_caller]
fn assert_all_written(directory: &TestDirectory, context: &str) {
    assert_eq!(String::from_utf8_lossy(&directory.read("displayed")), format_records(1..=100), "{context}");
    for (_, clauses) in FILES {
        assert_eq!(list_records(directory, clauses), format_records(1..=100) + "10\n", "{clauses}: {context}");
    }
}

fn send_signal(child: &Child, signal: i32) {
    // SAFETY: the process is a child that has not been waited for.
    unsafe { libc::kill(child.id() as i32, signal) };
}

/// Starts a command with every signal at its default action.
fn spawn(directory: &TestDirectory, command: &str) -> Child {
    let mut command = directory.create_command(&format!("ulimit -c 0; exec env --default-signal {command}"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_signal_during_a_blocked_read_loses_nothing() {
    let directory = TestDirectory::new(&[]);
    // The marker bypasses DISPLAY, and OPEN has no reason to flush anything.
    write_writer(
        &directory,
        "CALL 'CBL_CREATE_DIR' USING 'ready' IF ACTION = 'READ' READ K END-IF CALL 'C$SLEEP' USING 100",
    );
    directory.run_successfully("mycc writer.cob -o writer");
    let commands = ENGINES.map(|engine| format!("mycc writer.cob --engine {engine} --"));
    let signals = [libc::SIGTERM, libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGPIPE, libc::SIGUSR1];
    for (index, command) in commands.iter().map(String::as_str).chain(["mycc writer.cob --", "./writer"]).enumerate() {
        for (action, signal) in [("READ", signals[index]), ("SLEEP", signals[5 - index])] {
            let mut writer = spawn(&directory, &format!("{command} {action} > displayed"));
            while std::fs::remove_dir(directory.get_path("ready")).is_err() {
                assert!(writer.try_wait().unwrap().is_none(), "{command}");
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            let _stdin = writer.stdin.take();
            send_signal(&writer, signal);
            assert_eq!(writer.wait().unwrap().signal(), Some(signal), "{command} {action}");
            assert_all_written(&directory, &format!("{command} {action}, signal {signal}"));
        }
    }
}

#[test]
fn a_failed_check_or_a_crash_loses_nothing() {
    let crash = "SET WILD UP BY 8 SET ADDRESS OF NOWHERE TO WILD MOVE 'x' TO NOWHERE";
    for ending in ["DIVIDE RESULT INTO N", crash, "CALL 'abort'"] {
        let directory = TestDirectory::new(&[]);
        write_writer(&directory, ending);
        let commands = ENGINES.map(|engine| format!("mycc writer.cob --engine {engine}"));
        for command in commands.iter().map(String::as_str).chain(["mycc writer.cob -o writer; ./writer"]) {
            assert!(!directory.run(&format!("ulimit -c 0; {command} > displayed")).status.success());
            assert_all_written(&directory, &format!("{command}: {ending}"));
        }
    }
}

#[test]
fn a_signal_at_any_moment_leaves_the_files_within_one_statement_of_each_other() {
    let directory = TestDirectory::new(&[]);
    let statements = format!("OPEN OUTPUT S R I PERFORM 9999 TIMES {WRITE_NEXT} END-PERFORM CALL 'C$SLEEP' USING 100");
    write_program(&directory, "writer.cob", &FILES, &statements);
    directory.run_successfully("mycc writer.cob -o writer");
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20 {
        let mut writer = spawn(&directory, "./writer");
        let (mut output, mut displayed) = (BufReader::new(writer.stdout.take().unwrap()), String::new());
        (0..random.usize(1..4000)).for_each(|_| _ = output.read_line(&mut displayed).unwrap());
        // Half of the signals find the writer blocked on the full pipe.
        std::thread::sleep(std::time::Duration::from_millis(if random.bool() { 20 } else { 0 }));
        send_signal(&writer, libc::SIGTERM);
        output.read_to_string(&mut displayed).unwrap();
        assert_eq!(writer.wait().unwrap().signal(), Some(libc::SIGTERM));
        let count = displayed.lines().count();
        assert_eq!(displayed, format_records(1..=count));
        for (_, clauses) in FILES {
            let records = list_records(&directory, clauses);
            assert!([count, count + 1].map(|count| format_records(1..=count) + "10\n").contains(&records), "{clauses}");
        }
    }
}

#[test]
fn a_handler_that_calls_exit_during_a_read_loses_nothing() {
    let directory = TestDirectory::new(&[]);
    write_writer(&directory, "CALL 'start_timer' READ K");
    let source = "#include <signal.h>\n#include <stdlib.h>\n#include <unistd.h>\n\
        static void stop(int number) { exit(3); }\nint start_timer(void) { signal(SIGALRM, stop); return ualarm(200000, 0); }\n";
    directory.write("timer.c", source);
    let mut writer = spawn(&directory, "mycc writer.cob timer.c > displayed");
    let _stdin = writer.stdin.take();
    assert_eq!(writer.wait().unwrap().code(), Some(3));
    assert_all_written(&directory, "exit");
}

#[test]
fn a_forked_child_neither_writes_its_parents_buffers_nor_keeps_its_locks() {
    let directory = TestDirectory::new(&[]);
    let statements = format!(
        "OPEN OUTPUT S R I PERFORM 40 TIMES {WRITE_NEXT} END-PERFORM
        CALL 'fork' RETURNING RESULT
        IF RESULT = 0
            MOVE 999 TO I-KEY WRITE I-RECORD DISPLAY FS UPON SYSERR
            CLOSE S CALL 'exit' USING BY VALUE 0
        END-IF
        CALL 'wait' USING RESULT
        PERFORM 60 TIMES {WRITE_NEXT} END-PERFORM MOVE 0 TO RETURN-CODE"
    );
    write_program(&directory, "writer.cob", &FILES, &statements);
    for engine in ["jit", "native"] {
        assert_eq!(directory.run_successfully(&format!("mycc writer.cob --engine {engine} 2>&1 > displayed")), "61\n");
        assert_all_written(&directory, engine);
    }
}

#[test]
fn the_repl_keeps_what_an_input_wrote_before_it_ended() {
    let directory = TestDirectory::new(&[]);
    let input = "SELECT I ASSIGN 'indexed' INDEXED ACCESS DYNAMIC RECORD KEY I-KEY.\nFD I.\n01 I-RECORD.\n\
        05 I-KEY PIC 9(4).\n05 I-TEXT PIC X(6).\nOPEN OUTPUT I.\nWRITE I-RECORD FROM '0001text'.\n\
        WRITE I-RECORD FROM '0002text' STOP RUN.\nWRITE I-RECORD FROM '0003text' CALL 'abort'.\n\
        WRITE I-RECORD FROM '0009text'.\nROLLBACK.\nWRITE I-RECORD FROM '0004text'.\n";
    directory.write("input", input);
    directory.run("ulimit -c 0; mycc repl < input");
    assert_eq!(list_records(&directory, FILES[2].1), format_records(1..=4) + "10\n");
}

#[test]
fn commit_syncs_each_file_and_its_new_directory_entry() {
    let directory = TestDirectory::new(&[]);
    write_writer(&directory, "COMMIT CALL 'C$SLEEP' USING 0 CALL '_exit' USING BY VALUE 0");
    let source = "#include <stdio.h>\n#include <string.h>\n#include <sys/stat.h>\n#include <unistd.h>\n\
        int fdatasync(int file) {\n char link[40], path[4096] = {0}; struct stat status; fstat(file, &status);\n\
        sprintf(link, \"/proc/self/fd/%d\", file); readlink(link, path, 4095);\n\
        fprintf(stderr, \"%s\\n\", S_ISDIR(status.st_mode) ? \"directory\" : strrchr(path, '/') + 1); return 0; }\n";
    directory.write("trace.c", source);
    let synced = directory.run_successfully("mycc writer.cob trace.c -o writer; ./writer 2>&1 > displayed");
    assert!(synced.ends_with("directory\nsequential\ndirectory\nrelative\ndirectory\nindexed\n"), "{synced}");
    for (_, clauses) in FILES {
        assert_eq!(list_records(&directory, clauses), format_records(1..=100) + "10\n", "{clauses}");
    }
}

#[test]
fn compare_changes_no_file_that_a_variable_assigns() {
    let directory = TestDirectory::new(&[]);
    let files = [("A", "'MASTER'"), ("B", "'FRESH'"), ("C", "'PLAIN'"), ("D", "'found'")];
    let statements = "OPEN EXTEND A C D OUTPUT B WRITE A-RECORD WRITE B-RECORD WRITE C-RECORD WRITE D-RECORD
        IF FS NOT = '00' CALL 'abort' END-IF";
    write_program(&directory, "update.cob", &files, statements);
    let script = "mkdir data; touch master plain data/found
        DD_MASTER=$PWD/master dd_FRESH=$PWD/fresh PLAIN=$PWD/plain COB_FILE_PATH=$PWD/data mycc compare update.cob --json";
    let report: serde_json::Value = serde_json::from_str(&directory.run_successfully(script)).unwrap();
    assert!(report["result"] == "agree" && !report.to_string().contains("\"status\":134"), "{report}");
    assert!(["master", "plain", "data/found"].iter().all(|name| directory.read(name).is_empty()));
    assert!(!directory.get_path("fresh").exists());
}

#[test]
fn an_output_is_written_through_symbolic_links() {
    let directory = TestDirectory::new(&[]);
    directory.write("limit.c", "#define LIMIT 42\nint limit = LIMIT;\n");
    let script = "mkdir out; echo old > out/target; ln -s target out/link; ln -s out/link link; ln -s out/new dangling
        mycc -E -P limit.c -o link; mycc -E -P limit.c -o dangling
        test -L link -a -L out/link -a -L dangling; cat out/target out/new | grep -c 'int limit = 42;'";
    assert_eq!(directory.run_successfully(script), "2\n");
}
