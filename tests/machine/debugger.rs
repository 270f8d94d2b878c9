//! The debugger, through its scripted mode and through the remote protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::{Desk, SHAPES, address_of, assert_contains, lines_after};

fn debug(desk: &Desk, program: &str, commands: &str) -> String {
    desk.write("commands", commands.replace("; ", "\n"));
    desk.succeed(&format!("mycc debug {program} < commands")).stdout
}

/// The function and line of each stop.
fn stops(transcript: &str) -> Vec<&str> {
    let places = lines_after(transcript, "step ").into_iter().map(|stop| stop.split_once("in ").unwrap().1);
    places.map(|place| place.split(" (").next().unwrap()).collect()
}

#[test]
fn it_steps_by_line_in_both_directions() {
    let desk = Desk::new();
    desk.write(
        "steps.c",
        "int n;\nvoid add(void) {\n  n += 2;\n}\nint main(void) {\n  n = 1;\n  add();\n  add();\n  return n;\n}\n",
    );
    let transcript = debug(&desk, "steps.c", "next; next; next; step; step; finish; back next; back next; continue");
    let lines: Vec<_> = stops(&transcript).into_iter().map(|stop| stop.replace(" at steps.c", "")).collect();
    assert_eq!(lines, ["main:5", "main:6", "main:7", "main:8", "add:2", "add:3", "main:9", "main:8", "main:7"]);
    assert_contains(&transcript, &["exited with status 5"]);
}

#[test]
fn going_back_restores_registers_and_memory_and_repeats_no_output() {
    let desk = Desk::new();
    let look = "registers; memory totals; memory sp; frames; cycle";
    let commands = format!(
        "break circle; continue; continue; help; {look}; help; delete; continue; break circle; \
        back continue; back continue; help; {look}; help; delete; continue"
    );
    let transcript = debug(&desk, "shapes.c", &commands);
    let views: Vec<_> = transcript.split("registers, cycle, frames, regions, quit").collect();
    assert_eq!(views[1], views[3]);
    assert_contains(views[1], &["in circle at shapes.c:5", "in main at shapes.c:19", "fetch     pc = "]);
    assert_eq!(transcript.matches(SHAPES).count(), 1);
}

#[test]
fn one_can_go_back_from_a_fault_into_a_displaced_overlay() {
    let program = "overlays.c --form separated --overlay-region catcher,escape+crash -- crash";
    let transcript = debug(&Desk::new(), program, "continue; back finish; break overlays.c:14; back continue");
    assert_contains(&transcript, &["null pointer dereference"]);
    assert_eq!(
        stops(&transcript)[1..],
        ["crash at overlays.c:15", "catcher at overlays.c:20", "escape at overlays.c:14"]
    );
}

#[test]
fn gdb_is_served_on_loopback() {
    let desk = Desk::new();
    desk.succeed("mycc link shapes.c -O0 -o module");
    let mut server =
        desk.command("mycc debug module --gdb 0").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let invitation = BufReader::new(server.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let address = invitation.split("target remote ").nth(1).unwrap().trim_end_matches('\'');
    assert!(address.starts_with("127.0.0.1:"));
    let mut connection = TcpStream::connect(address).unwrap();
    let mut replies = BufReader::new(connection.try_clone().unwrap()).bytes().map(|byte| char::from(byte.unwrap()));
    let mut ask = |request: &str| {
        let packet = format!("+${request}#{:02x}", request.bytes().fold(0, u8::wrapping_add));
        connection.write_all(packet.as_bytes()).unwrap();
        replies.by_ref().skip_while(|&byte| byte != '$').skip(1).take_while(|&byte| byte != '#').collect::<String>()
    };
    assert_eq!(ask(&format!("Z0,{:x},2", address_of(&desk, "module", "circle"))), "OK");
    assert!(ask("c").contains("swbreak"));
    let at_breakpoint = ask("g");
    ask("s");
    assert_ne!(ask("g"), at_breakpoint);
    ask("bs");
    assert_eq!(ask("g"), at_breakpoint);
    assert_eq!(ask("D"), "OK");
    assert_eq!(server.wait_with_output().unwrap().stdout, SHAPES.as_bytes());
}
