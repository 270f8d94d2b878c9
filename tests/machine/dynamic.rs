//! Shared libraries: when they are bound, and what processes share.

use crate::{Desk, PAYROLL, lines_after, regions};

fn with_library() -> Desk {
    let desk = Desk::new();
    desk.succeed("mycc link counter.c --form shared -o libcounter.so");
    desk
}

#[test]
fn binding_at_load_brings_the_library_in_before_main() {
    let desk = with_library();
    for form in ["elf", "absolute", "exe", "mixed", "separated", "segmented"] {
        let run = desk.succeed(&format!(
            "mycc link counting.c -L. -lcounter --form {form} -o module; mycc load module --trace=loader"
        ));
        assert_eq!(run.stdout, "library starts\nmain starts\n115 3\nlibrary stops\n", "{form}");
        assert_eq!(lines_after(run.stderr.split("start at").next().unwrap(), "loader: bind never_called").len(), 1);
    }
    desk.fail("mycc load module -- crash", 139, &["in never_called at counter.c:10", "in main at counting.c:12"]);
    desk.fail("mycc link counting.c libcounter.so --form com", 1, &["no header"]);
    desk.fail("mkdir elsewhere; mv libcounter.so elsewhere; mycc load module", 1, &["libcounter.so is not in", "-L"]);
    desk.succeed("mycc load module -L elsewhere");
}

#[test]
fn a_lazy_stub_binds_itself_once_when_first_called() {
    let desk = with_library();
    let run = desk.succeed("mycc link counting.c libcounter.so --bind lazy -o module; mycc load module --trace=loader");
    assert_eq!(run.stdout, "main starts\nlibrary starts\n115 3\nlibrary stops\n");
    let running = run.stderr.split("start at").nth(1).unwrap();
    let count = |event: &str| lines_after(running, &format!("loader: {event}")).len();
    assert_eq!([count("load the shared library"), count("bind bump"), count("bind never_called")], [1, 1, 0]);
}

#[test]
fn a_cobol_call_by_data_name_loads_the_program() {
    let desk = Desk::new();
    desk.succeed("mycc link payslip.cob --form shared -o PAYSLIP.so; mycc link payroll.cob tax.cob -o module");
    let run = desk.succeed("mycc load module --trace=loader");
    assert_eq!(run.stdout, PAYROLL);
    assert_eq!(lines_after(&run.stderr, "loader: load the shared library PAYSLIP.so").len(), 1);

    desk.succeed("rm PAYSLIP.so; mycc link tax.cob payslip.cob --form shared -o libpay.so");
    for binding in ["load", "lazy"] {
        assert_eq!(desk.succeed(&format!("mycc load payroll.cob libpay.so --bind {binding}")).stdout, PAYROLL);
    }
}

#[test]
fn each_thread_has_its_own_copy_of_a_library_s_thread_locals() {
    let desk = Desk::new();
    desk.write(
        "local.c",
        "_Thread_local int own = 10; int next(int n) { volatile char v[n]; v[0] = n; return own += v[0]; }",
    );
    desk.write(
        "user.c",
        "#include <pthread.h>
        int next(int); _Thread_local int mine = 100;
        void *work(void *result) { *(int *)result = next(2) + mine; return 0; }
        int main(void) {
            pthread_t thread; int early, late;
            pthread_create(&thread, 0, work, &early); pthread_join(thread, 0);
            next(1);
            pthread_create(&thread, 0, work, &late); pthread_join(thread, 0);
            return early + late + next(1);
        }",
    );
    desk.succeed("mycc link local.c --form shared -o liblocal.so");
    for binding in ["load", "lazy"] {
        desk.fail(&format!("mycc load user.c liblocal.so --bind {binding}"), 112 + 112 + 12, &[]);
    }
    desk.write("borrows.c", "extern _Thread_local int mine; int get(void) { return mine; }");
    desk.fail(
        "mycc link borrows.c --form shared",
        1,
        &["`mine`", "thread-local variable that this module does not define"],
    );
}

#[test]
fn dlopen_finds_a_library_by_name() {
    let desk = with_library();
    desk.write(
        "opens.c",
        r#"#include <dlfcn.h>
        int step = 2;
        int main(void) {
            if (dlopen("libabsent.so", RTLD_NOW) || !dlerror()) return 1;
            return ((int (*)(void))dlsym(dlopen("libcounter.so", RTLD_NOW), "bump"))();
        }"#,
    );
    desk.fail("mycc link opens.c -o module; mycc load module", 102, &[]);
}

#[test]
fn processes_at_the_same_time_share_code_frames_and_keep_their_own_data() {
    let desk = with_library();
    desk.succeed("mycc link counting.c libcounter.so --bind lazy --form separated -o module");
    desk.write("both.job", "/TOGETHER\n/RUN module\n/RUN module\n/WAIT\n");
    let run = desk.succeed("mycc job both.job --memory-map --stats");
    assert_eq!(run.stdout.matches("115 3\n").count(), 2);
    for (name, is_shared) in
        [("libcounter.so text", true), ("LSA 5: code", true), ("libcounter.so data", false), ("LSA 4: data", false)]
    {
        let [(_, first), (_, second)] = regions(&run.stderr, name)[..] else { panic!("{}", run.stderr) };
        assert_eq!(first == second, is_shared, "{name}");
    }
    let shared = run.stderr.lines().filter(|line| line.contains(" shared "));
    let saved = shared.map(|line| line.split_whitespace().nth(2).unwrap().parse::<u64>().unwrap()).sum::<u64>() / 2;
    crate::assert_contains(&run.stderr, &[&format!(" {saved} bytes saved by sharing")]);
}
