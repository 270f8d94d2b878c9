//! Sessions through a pipe. In each transcript, a line that starts with `=` is output, and one with `!` part of a message.

use crate::workbench::Workbench;

fn check_with(files: &[(&str, &str)], transcript: &str) {
    let lines = || transcript.lines().map(str::trim_start);
    let input: String = lines().filter(|line| !line.starts_with(['=', '!'])).map(|line| format!("{line}\n")).collect();
    let output: String = lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix("= ")?))).collect();
    let messages: Vec<&str> = lines().filter_map(|line| line.strip_prefix("! ")).collect();
    for engine in ["vm", "jit"] {
        let ran = Workbench::with(files).mycc(&["repl", "--engine", engine], &input);
        assert_eq!(ran.stdout, output, "on {engine}: {}", ran.stderr);
        let mut rest = &*ran.stderr;
        for message in &messages {
            rest = rest.split_once(message).unwrap_or_else(|| panic!("no `{message}` on {engine}: {}", ran.stderr)).1;
        }
        assert_eq!(ran.stderr.is_empty(), messages.is_empty(), "{}", ran.stderr);
        assert_eq!(ran.status, i32::from(ran.stderr.contains("error") || ran.stderr.contains("ended")));
    }
}

fn check(transcript: &str) {
    check_with(&[], transcript);
}

#[test]
fn expressions_show_their_types_and_values() {
    check(
        r#"1 + 2
        = (int) 3
        sqrt(2.25)
        = (double) 1.5
        1.25L
        = (long double) 1.25
        "a\n"
        = (char[3]) "a\n"
        (char)65
        = (char) 65 'A'
        enum colour { RED, GREEN }; struct pixel { enum colour hue; int low : 3; char *name; short at[2]; }
        (struct pixel){ GREEN, -2, "dot", { 4 } }
        = (struct pixel) {.hue = GREEN, .low = -2, .name = "dot", .at = {4, 0}}
        (char *)8
        = (char *) 0x8
        printf("no end of line")
        = no end of line
        = (int) 14
        puts("quiet");
        = quiet
        :type abs(puts("not run")) + 1UL
        = unsigned long"#,
    );
}

#[test]
fn earlier_lines_run_once_and_their_variables_last() {
    check(
        r#"int count = puts("once") > 0, *pair = (int[]){ count, 7 };
        = once
        for (int i = 0; i < 4; i++)
        {
            count += i;
        }
        double count2 = count / 2.0; count2 + pair[1]
        = (double) 10.5
        char count2[] = "new"
        count2
        = (char[4]) "new"
        fopen("absent", "r");
        errno == ENOENT
        = (int) 1
        int read; scanf("%d", &read);
        41
        read + 1
        = (int) 42"#,
    );
}

#[test]
fn existing_callers_get_a_redefined_function() {
    check(
        "static inline int base(void) { return 1; }
        int later(int);
        int twice(void) { return 2 * base(); }
        int uses_later(void) { return later(4); }
        int (*pointer)(void) = base;
        twice()
        = (int) 2
        int base(void) { return 10; }
        int base(void) { return 21; }
        :engine vm
        = vm
        twice() + (pointer == base) * pointer()
        = (int) 63
        uses_later()
        ! `later` was called, but has only been declared
        int later(int n) { return n * n; }
        :engine jit
        = jit
        uses_later()
        = (int) 16
        double base(int n) { return n; }
        ! earlier callers keep the old `int base(void)`
        twice() + base(1)
        = (double) 43.0",
    );
}

#[test]
fn the_session_survives_mistakes_and_crashes() {
    check(
        r#"int kept = 5; char *heap = strdup("heap");
        long kept = missing;
        ! missing
        int absent(void);
        char kept = absent();
        ! absent
        int peek(int *p) { return *p; }
        kept = 6, peek(NULL)
        ! null pointer dereference
        ! in peek at <input 5>:1
        100 / (kept - 5)
        ! division by zero
        int deep(int n) { volatile char room[999]; room[0] = n; return deep(n + 1) + room[0]; }
        deep(0)
        ! stack overflow
        free(heap); free(heap);
        ! aborted
        printf("%s!", (char *)8)
        ! error
        *(char *)"constant" = 0;
        ! invalid memory access
        exit(3)
        ! ended with status 3
        printf("%d %s\n", kept, heap);
        = 5 heap
        :reset
        kept
        ! kept"#,
    );
}

#[test]
fn cobol_and_c_share_a_session() {
    check(
        r#"01 TOTAL PIC S9(5)V99 COMP-3 VALUE 10.
        01 STAFF.
           05 WHO PIC X(4) VALUE "Ada".
           05 PAY PIC 9(3) OCCURS 3.
              88 RICH VALUE 500 THRU 999.
        add 2.5 to total.
        TOTAL
        = (PIC S9(5)V99 COMP-3) 12.50
        MOVE 600
          TO PAY(2).
        STAFF
        = (group) {WHO = "Ada ", PAY = [0, 600, 0]}
        PAY(2)
        = (PIC 9(3)) 600
        RICH(2)
        = (condition) true
        3 * TOTAL + 1
        = (number) 38.5
        DOUBLE-IT.
           MULTIPLY 2 BY TOTAL.

        PERFORM DOUBLE-IT 2 TIMES.
        01 N PIC 9 VALUE 4.
        MOVE 1 TO PAY(N).
        ! outside 1 to 3
        DISPLAY TOTL.
        ! did you mean `TOTAL`
        void shout(char *name) { name[3] = '!'; }
        CALL "shout" USING WHO.
        :vars
        = void shout(char *)
        = TOTAL (PIC S9(5)V99 COMP-3) = 50.00
        = STAFF (group) = {WHO = "Ada!", PAY = [0, 600, 0]}
        = N (PIC 9) = 4
        01 TOTAL PIC X(3) VALUE "new".
        TOTAL
        = (PIC X(3)) "new""#,
    );
}

#[test]
fn a_cobol_file_stays_open_between_inputs() {
    check(
        r#"SELECT LOG-FILE ASSIGN TO "log" ORGANIZATION LINE SEQUENTIAL.
        FD LOG-FILE.
        01 LOG-LINE PIC X(5).
        OPEN OUTPUT LOG-FILE.
        WRITE LOG-LINE FROM "first".
        CLOSE LOG-FILE. MOVE SPACES TO LOG-LINE.
        OPEN INPUT LOG-FILE.
        READ LOG-FILE.
        LOG-LINE
        = (PIC X(5)) "first""#,
    );
}

#[test]
fn files_can_be_loaded_again() {
    let c = "struct pair { int a, b; };\nstatic int sum(struct pair *p) { return p->a + p->b; }\nint loads = 1;\n";
    let cobol = "IDENTIFICATION DIVISION.\nPROGRAM-ID. GREET.\nPROCEDURE DIVISION.\nDISPLAY 'hello'.\nGOBACK.\n";
    check_with(
        &[("a.c", c), ("b.cob", cobol)],
        r#":load a.c
        :load a.c
        ! has a new type
        :load b.cob
        sum(&(struct pair){ loads, 2 })
        = (int) 3
        CALL "GREET".
        = hello
        :load absent.c
        ! cannot read absent.c"#,
    );
}

#[test]
fn commands_show_each_stage() {
    let cases = [
        (":tokens 1 + EOF", "punctuator -"),
        (":tokens MOVE 1 TO RETURN-CODE.", "RETURN-CODE"),
        (":ast if (1) putchar(65);", "putchar"),
        (":ast MOVE 1 TO RETURN-CODE.", "RETURN-CODE"),
        (":ir cube", "mul"),
        (":ir cube(2)", "call @cube"),
        (":bytecode cube", "mul"),
        (":asm cube", "imul"),
        (":time cube(2)", "(int) 8\ntook "),
        (":help", ":engine"),
    ];
    for (command, expected) in cases {
        let ran =
            Workbench::with(&[]).mycc(&[], &format!("int cube(int n) {{ return n * n * n; }}\n{command}\n:quit\n1"));
        assert!(
            ran.stdout.contains(expected) && !ran.stdout.contains("(int) 1"),
            "{command}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}
