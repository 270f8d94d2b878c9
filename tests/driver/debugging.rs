//! What gdb can see of a program built with `-g`.

use crate::workshop::Workshop;

/// Stops at the line marked `stop`, and gives what the commands print.
fn debug(shop: &Workshop, compiler: &str, (name, text): (&str, &str), commands: &[&str]) -> Vec<String> {
    shop.write(name, text);
    let line = text.lines().position(|line| line.contains(" stop")).unwrap() + 1;
    shop.write("commands", format!("break {name}:{line}\nrun\necho start\\n\n{}\n", commands.join("\n")));
    let shown = shop.succeed(&format!("{compiler} {name} -o program && gdb -batch -nx -x commands ./program"));
    let without_addresses =
        |line: &str| line.split(' ').filter(|word| !word.contains("0x")).collect::<Vec<_>>().join(" ");
    shown.lines().skip_while(|&line| line != "start").skip(1).map(without_addresses).collect()
}

#[test]
fn c_variables_look_as_they_do_in_gccs_build() {
    let shop = Workshop::new();
    if !shop.has("gdb") {
        return;
    }
    let source = ("variables.c", include_str!("variables.c"));
    let globals = ["p last", "p names", "p *forward", "p common", "p mine", "ptype node", "p sizeof grid", "p GREEN"];
    let locals = ["p grid", "p i", "p count", "p calls", "p squares", "p precise", "p root", "p flag", "p copy"];
    let commands = [&globals[..], &locals, &["p small", "bt", "up", "p chosen", "whatis inner"]].concat();
    let expected = debug(&shop, "gcc -g", source, &commands);
    assert!(expected.contains(&"$12 = {0, 1, 4, 9}".to_owned()), "{expected:#?}");
    assert_eq!(debug(&shop, "mycc cc -g", source, &commands), expected);
    assert_eq!(debug(&shop, "mycc -g -O2 -rdynamic", source, &globals[..5]), expected[..5]);
}

const ITEMS: &str = "\
identification division. program-id. items.
data division. working-storage section.
01 grand-total pic s9(7)v99 comp-3 value 10.
01 rate pic v99 value .25.
01 customer.
   05 name pic x(5) value 'Maria'.
   05 owed pic s9(3)v9 value -12.5.
   05 paid pic s9(4) comp-3 value -1234.
   05 visits pic 9(4) comp value 300.
   05 orders occurs 3.
      10 part pic x(2) value 'ab'.
      10 units pic s9(4) comp-5 value 7.
01 copied pic x(40). 01 punched value '12R'. 05 refund pic s999.
01 other-one. 05 name pic x(3) value 'Joe'.
procedure division.
    perform settle
    display refund grand-total customer name of other-one
    goback.
settle.
    compute grand-total = grand-total * rate - 100
    move 'cd' to part (2) move 9 to units (3)
    move customer to copied move copied to customer
    display 'settled'. *> stop
";

#[test]
fn cobol_items_show_their_values_wherever_they_are_kept() {
    let shop = Workshop::new();
    if !shop.has("gdb") {
        return;
    }
    let names = ["GRAND_TOTAL", "RATE", "NAME_OF_CUSTOMER", "NAME_OF_OTHER_ONE", "OWED", "PAID", "VISITS", "UNITS"];
    let commands: Vec<_> =
        names.iter().chain(&["PART[2]", "REFUND"]).map(|name| format!("output {name}\necho \\n")).collect();
    let commands: Vec<_> = commands.iter().map(String::as_str).chain(["bt"]).collect();
    let shown = debug(&shop, "mycc -g -O0", ("items.cob", ITEMS), &commands);
    let values =
        ["-97.5", "0.25", r#"\"Maria\""#, r#"\"Joe\""#, "-12.5", "-1234", "300", "{7, 7, 9}", r#"\"cd\""#, "-129"];
    assert_eq!(shown[..values.len()], values);
    assert!(shown[values.len()].contains("SETTLE") && shown[values.len() + 1].ends_with("items.cob:16"), "{shown:#?}");
}
