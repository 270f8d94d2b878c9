//! `mycc completions`: scripts for shells, made from the help and from the lists that options are checked against.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use super::{Arguments, COMMAND_HELP, HELP};
use crate::emit::Stage;
use crate::engine::Engine;
use crate::error_format::ErrorFormat;
use crate::failure::{Failure, Outcome};
use crate::{machine, output};

struct Grammar {
    /// Each with its long options. The empty name stands for no command.
    commands: Vec<(&'static str, BTreeSet<&'static str>)>,
    /// The words that can follow a word.
    values: Vec<(&'static str, String)>,
}

pub fn completions(mut arguments: Arguments) -> Outcome<i32> {
    let script = match &arguments.take_rest()[..] {
        [shell] if shell == "bash" => bash(&grammar()),
        [shell] if shell == "zsh" => zsh(&grammar()),
        [shell] if shell == "fish" => fish(&grammar()),
        _ => return Err(Failure::Usage("`mycc completions` takes one of bash, zsh, fish".to_owned())),
    };
    output::to_stdout(script.as_bytes()).map(|()| 0)
}

fn long_options(help: &'static str) -> impl Iterator<Item = &'static str> {
    let words = help.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.len() > 2 && word.starts_with("--"))
}

fn grammar() -> Grammar {
    let general = || long_options(HELP).chain(["--version", "--target"]).collect();
    let mut commands: Vec<_> = ["", "run", "check", "cc"].map(|name| (name, general())).into();
    commands.push(("indexed", long_options(crate::indexed::HELP).collect()));
    let paragraphs = || [COMMAND_HELP, machine::HELP].into_iter().flat_map(|text| text.split("\n\n"));
    for paragraph in paragraphs() {
        let Some(name) = paragraph.strip_prefix("mycc ").and_then(|usage| usage.split(' ').next()) else { continue };
        let shared = paragraphs().filter(|text| machine::shared_help(name).iter().any(|title| text.starts_with(title)));
        commands.push((name, shared.chain([paragraph, "--help"]).flat_map(long_options).collect()));
    }
    fn names<T>(list: &[(&str, T)]) -> String {
        list.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
    }
    let values = vec![
        ("--engine", names(Engine::NAMES)),
        ("--without", names(Engine::NAMES)),
        ("--with", names(crate::compare::Peer::NAMES)),
        ("--emit", names(Stage::NAMES)),
        ("--error-format", names(ErrorFormat::NAMES)),
        ("--form", mycc_linker::Form::ALL.map(|form| form.name()).join(" ")),
        ("--target", "x86_64 riscv64".to_owned()),
        ("indexed", "load unload describe".to_owned()),
        ("completions", "bash zsh fish".to_owned()),
    ];
    Grammar { commands, values }
}

impl Grammar {
    fn names(&self) -> String {
        self.commands[1..].iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
    }

    /// Shell code, for bash and zsh alike, that sets `choices` from `command`, `previous` and `current`.
    fn choices(&self) -> String {
        let mut code = "    case $previous in\n".to_owned();
        self.values.iter().for_each(|(word, values)| _ = writeln!(code, "        {word}) choices='{values}' ;;"));
        code += "    esac\n    [[ $current == -* ]] && case $command in\n";
        for (name, options) in self.commands.iter().rev() {
            let options = options.iter().copied().collect::<Vec<_>>().join(" ");
            _ = writeln!(code, "        {}) choices='{options}' ;;", if name.is_empty() { "*" } else { name });
        }
        code + "    esac\n"
    }
}

fn bash(grammar: &Grammar) -> String {
    let (choices, names) = (grammar.choices(), grammar.names());
    format!(
        r#"_mycc() {{
    local command=${{COMP_WORDS[1]}} current=${{2#=}} previous=$3 choices=
    [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
{choices}    if [[ -z $choices && $COMP_CWORD == 1 ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -W '{names}' -f -- "$current")
    else
        mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
    fi
}}
complete -o default -F _mycc mycc
"#
    )
}

fn zsh(grammar: &Grammar) -> String {
    let (choices, names) = (grammar.choices(), grammar.names());
    format!(
        r#"_mycc() {{
    local command=$words[2] current=$words[CURRENT] previous=$words[CURRENT-1] choices=
{choices}    if [[ -n $choices ]]; then
        compadd -- ${{=choices}}
    else
        (( CURRENT == 2 )) && compadd -- {names}
        _files
    fi
}}
compdef _mycc mycc
"#
    )
}

fn fish(grammar: &Grammar) -> String {
    let mut script = format!("complete -c mycc -n __fish_use_subcommand -a '{}'\n", grammar.names());
    let values =
        |word| grammar.values.iter().find(|(before, _)| *before == word).map(|(_, values)| format!(" -xa '{values}'"));
    for (name, options) in &grammar.commands {
        let condition = match *name {
            "" => format!("not __fish_seen_subcommand_from {}", grammar.names()),
            _ => format!("__fish_seen_subcommand_from {name}"),
        };
        let options =
            options.iter().map(|option| format!(" -l {}{}", &option[2..], values(*option).unwrap_or_default()));
        options.chain(values(*name)).for_each(|rest| _ = writeln!(script, "complete -c mycc -n '{condition}'{rest}"));
    }
    script
}
