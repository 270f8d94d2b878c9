use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::workbench::{Workbench, skip};

const PROGRAM: &str = r#"#include <stdio.h>
int total;
int main(int count, char **words) {
    for (int index = 0; index < count; index++)
        total += puts(words[index]);
    puts("</script><script>document.title = 'broken'</script><img id=intruder> <!-- /* page */");
}
"#;

/// Opens every pane, points at line 5, and leaves what it then sees in the document.
const VISITOR: &str = r##"<script type="module">
    const all = (selector) => [...document.querySelectorAll(selector)];
    all("nav [aria-pressed=false]").forEach((button) => button.click());
    document.querySelector("#source [data-margin='5']").dispatchEvent(new PointerEvent("pointerenter"));
    const lit = all("#panes section").map(({ id }) => [id, all(`#${id} .lit`).map((row) => row.textContent).join("\n")]);
    const seen = { lit: Object.fromEntries(lit), title: document.title, intruders: all("img").length };
    Object.assign(seen, { source: all("#source")[0].textContent, rows: all(".row").length, loops: all(".loop").length });
    document.querySelector("[aria-label='Later pass']").click();
    seen.changes = all("#ir .added, #ir .removed").length;
    document.documentElement.replaceChildren(encodeURIComponent(JSON.stringify(seen)));
</script>"##;

/// Draws every pass of every function, and lists those whose graph throws, lacks a block or has a bad coordinate.
const GRAPH_VISITOR: &str = r##"<script type="module">
    const data = JSON.parse(document.getElementById("data").textContent);
    const seen = { failures: [], graphCount: 0 };
    addEventListener("error", (event) => seen.failures.push(event.message));
    // Hidden panes are still drawn, but the browser does not lay them out, which would take most of the time.
    document.querySelector("main").style.display = "none";
    const choose = (label, selectedIndex) =>
        Object.assign(document.querySelector(`[aria-label=${label}]`), { selectedIndex }).dispatchEvent(new Event("change"));
    data.functions.forEach(({ name, passes }, functionIndex) => passes.forEach(({ rows, changes }, passIndex) => {
        if (passIndex === 0) choose("Function", functionIndex);
        choose("Pass", passIndex);
        const isLabel = (row, index) => changes[index] !== "-" && data.texts[data.rows[4 * row]].startsWith("bb");
        const isComplete = document.querySelectorAll("#graph .block").length === rows.filter(isLabel).length;
        const badCoordinate = document.querySelector("#graph :is([d*=NaN], [transform*=NaN], [width=NaN])");
        if (!isComplete || badCoordinate) seen.failures.push(`${name}, pass ${passIndex}`);
        seen.graphCount++;
    }));
    document.documentElement.replaceChildren(encodeURIComponent(JSON.stringify(seen)));
</script>"##;

/// Clicks line 4 and then line 7, and notes what is lit after each click.
const CLICKING_VISITOR: &str = r##"<script type="module">
    const getText = (selector) => [...document.querySelectorAll(selector)].map((row) => row.textContent).join("\n");
    const seen = [4, 7].map((line) => {
        document.querySelector(`#source [data-margin='${line}']`).dispatchEvent(new PointerEvent("pointerup"));
        return { source: getText("#source .lit"), graph: getText("#graph .lit"), unreachable: getText(".unreachable") };
    });
    document.documentElement.replaceChildren(encodeURIComponent(JSON.stringify({ clicks: seen })));
</script>"##;

fn page(bench: &Workbench, source: &str) -> String {
    let ran = bench.mycc(&["explain", source, "-o", "page.html"], "");
    assert_eq!((ran.status, &*ran.stderr), (0, ""), "{source}");
    std::fs::read_to_string(bench.0.path().join("page.html")).unwrap()
}

/// `None` without a browser. CHROMIUM names one that is not on the path.
fn visit(bench: &Workbench, source: &str, visitor: &str) -> Option<Value> {
    let path = bench.0.path().join("visited.html");
    std::fs::write(&path, page(bench, source) + visitor).unwrap();
    let output = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"])
        .args(["--disable-component-update", "--disable-sync", "--window-size=1500,900", "--timeout=60000"])
        // SAFETY: the call has no preconditions. Chromium refuses to run as root with its sandbox.
        .args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", bench.0.path().join("profile").display()))
        .args(["--dump-dom", &format!("file://{}", path.display())])
        .output();
    let Ok(output) = output else {
        skip("the page's test in a browser: Chromium is not installed");
        return None;
    };
    let document = String::from_utf8(output.stdout).unwrap();
    let encoded = document.split_once(">%").expect("the page's script ran").1.split('<').next().unwrap();
    let decode = |part: &str| [&[u8::from_str_radix(&part[..2], 16).unwrap()], &part.as_bytes()[2..]].concat();
    Some(serde_json::from_slice(&encoded.split('%').flat_map(decode).collect::<Vec<u8>>()).unwrap())
}

#[test]
fn source_text_never_becomes_markup() {
    let page = page(&Workbench::with(&[("a.c", PROGRAM)]), "a.c");
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(page.contains("id=intruder") && !page.contains("<img"));
}

#[test]
fn the_page_never_replaces_a_source() {
    let bench = Workbench::with(&[("a.c", PROGRAM)]);
    assert_eq!(bench.mycc(&["explain", "a.c", "-o", "a.c"], "").status, 1);
    assert_eq!(std::fs::read_to_string(bench.0.path().join("a.c")).unwrap(), PROGRAM);
}

#[test]
fn pointing_at_a_line_lights_up_what_it_became() {
    let Some(seen) = visit(&Workbench::with(&[("a.c", PROGRAM)]), "a.c", VISITOR) else { return };
    let expected = [
        ("tokens", "+="),
        ("tree", "total"),
        ("ir", "@puts"),
        ("graph", "bb"),
        ("bytecode", "call"),
        ("x86", "call"),
        ("riscv", "jalr"),
        ("table", "U puts"),
        ("relocations", "total"),
        ("memory", "total"),
        ("link", "a.c"),
    ];
    for (pane, text) in expected {
        assert!(seen["lit"][pane].as_str().unwrap().contains(text), "{pane}: {}", seen["lit"][pane]);
    }
    assert!(seen["loops"] == 1 && seen["changes"].as_u64() > Some(0), "{seen}");
    assert!(seen["title"] == "a.c · mycc explain" && seen["intruders"] == 0, "{seen}");
    assert!(seen["source"].as_str().unwrap().contains("</script><script>"));
}

#[test]
fn a_long_program_draws_only_the_rows_in_sight() {
    let function = |number| format!("int f{number}(int x) {{\n  int y = x * {number};\n  return y + 1;\n}}\n");
    let program = PROGRAM.to_owned() + &(0..500).map(function).collect::<String>();
    let Some(seen) = visit(&Workbench::with(&[("a.c", &program)]), "a.c", VISITOR) else { return };
    assert!(seen["rows"].as_u64().unwrap() < 600 && seen["lit"]["x86"] != "", "{seen}");
}

#[test]
fn clicking_another_line_replaces_the_held_one() {
    let program = "PROGRAM-ID. T.\nPROCEDURE DIVISION.\nFIRST-STEP.\n  DISPLAY 'first'\n  PERFORM SECOND-STEP STOP RUN.\n\
        SECOND-STEP.\n  DISPLAY 'second'\n  IF RETURN-CODE = 1 GOBACK DISPLAY 'unreachable' END-IF.\n";
    // The page must count lines that end in a lone CR as the compiler does.
    let bench = Workbench::with(&[("a.cob", &program.replace('\n', "\r"))]);
    let Some(seen) = visit(&bench, "a.cob", CLICKING_VISITOR) else { return };
    let [first, second] = [0, 1].map(|index| &seen["clicks"][index]);
    assert!(first["source"] == "  DISPLAY 'first'" && second["source"] == "  DISPLAY 'second'", "{seen}");
    assert!(second["graph"].as_str().unwrap().contains('7') && second["unreachable"] != "", "{seen}");
}

fn draw_every_pass(directory: &str) {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory).read_dir().unwrap();
    let is_source = |path: &String| [".c", ".cob", ".src"].iter().any(|extension| path.ends_with(extension));
    let sources: Vec<_> = entries.map(|entry| entry.unwrap().path().display().to_string()).filter(is_source).collect();
    assert!(!sources.is_empty(), "{directory} has no programs");
    let bench = Workbench::with(&[]);
    for source in sources {
        let Some(seen) = visit(&bench, &source, GRAPH_VISITOR) else { return };
        assert!(seen["failures"] == serde_json::json!([]) && seen["graphCount"] != 0, "{source}: {seen}");
    }
}

#[test]
fn every_pass_of_the_c_benchmarks_is_drawn() {
    draw_every_pass("bench/c");
}

#[test]
fn every_pass_of_the_cobol_benchmarks_is_drawn() {
    draw_every_pass("bench/cobol");
}

#[test]
fn every_pass_of_the_examples_is_drawn() {
    ["examples", "examples/machine"].into_iter().for_each(draw_every_pass);
}
