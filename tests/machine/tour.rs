//! Runs the commands in `docs/tour.md`, in order, and checks the output shown beneath each.

use crate::Desk;

#[test]
fn the_guided_tour_is_true() {
    let desk = Desk::new();
    let blocks =
        include_str!("../../docs/tour.md").split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let commands: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(commands.len() > 10);
    for command in commands {
        let (script, shown) = command.split_once('\n').unwrap_or((command, ""));
        let run = desk.run(&format!("exec 2>&1; {script}"));
        assert_eq!(run.status != 0, shown.contains("error: "), "{script}\n{}", run.stdout);
        // `...` stands for any text.
        let mut rest = run.stdout.as_str();
        for piece in shown.lines().flat_map(|line| line.split("...")).map(str::trim) {
            rest = rest
                .split_once(piece)
                .unwrap_or_else(|| panic!("`{script}` did not print `{piece}`:\n{}", run.stdout))
                .1;
        }
    }
}
