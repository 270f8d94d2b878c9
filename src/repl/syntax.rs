//! What can be told of an input at a glance: its language, whether more is to come, and how to colour it.

use mycc_lexer::cobol::Keyword;

pub const C_TYPE_WORDS: &[&str] = &[
    "_Bool", "bool", "char", "const", "double", "enum", "extern", "float", "inline", "int", "long", "short", "signed",
    "static", "struct", "typedef", "union", "unsigned", "void", "volatile",
];
pub const C_OTHER_WORDS: &[&str] =
    &["break", "case", "continue", "default", "do", "else", "for", "goto", "if", "return", "sizeof", "switch", "while"];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Word,
    Number,
    Quoted,
    Comment,
    Directive,
    Space,
    Mark,
}

/// Cuts text into pieces, losing none of it.
fn pieces(mut rest: &str, is_cobol: bool) -> impl Iterator<Item = (Class, &str)> {
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let run = |belongs: &dyn Fn(char) -> bool| rest.find(|letter| !belongs(letter)).unwrap_or(rest.len());
        let in_word = |letter: char| letter.is_alphanumeric() || letter == '_' || (is_cobol && letter == '-');
        // The first `stop` from the second letter on that no backslash hides.
        let until = |stop: char| {
            let mut is_hidden = false;
            rest.char_indices().skip(1).find(|&(_, letter)| {
                let was_hidden = is_hidden;
                is_hidden = letter == '\\' && !is_cobol && !was_hidden;
                !was_hidden && (letter == stop || letter == '\n')
            })
        };
        let (class, length) = match first {
            '"' | '\'' => {
                (Class::Quoted, until(first).map_or(rest.len(), |(at, last)| at + usize::from(last == first)))
            }
            '#' if !is_cobol => (Class::Directive, until('\n').map_or(rest.len(), |(at, _)| at)),
            _ if rest.starts_with(if is_cobol { "*>" } else { "//" }) => {
                (Class::Comment, run(&|letter| letter != '\n'))
            }
            _ if rest.starts_with("/*") && !is_cobol => {
                (Class::Comment, rest[2..].find("*/").map_or(rest.len(), |at| at + 4))
            }
            _ if first.is_whitespace() => (Class::Space, run(&char::is_whitespace)),
            _ if first.is_ascii_digit() => (Class::Number, run(&in_word)),
            _ if first != '-' && in_word(first) => (Class::Word, run(&in_word)),
            _ => (Class::Mark, first.len_utf8()),
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        Some((class, piece))
    })
}

/// The pieces that mean something.
fn significant(text: &str, is_cobol: bool) -> Vec<(Class, &str)> {
    pieces(text, is_cobol).filter(|(class, _)| !matches!(class, Class::Space | Class::Comment)).collect()
}

/// The words of COBOL text, in upper case, with its numbers and periods. Literals are left out.
pub fn cobol_words(text: &str) -> impl Iterator<Item = String> {
    let kept = pieces(text, true).filter(|&(class, text)| matches!(class, Class::Word | Class::Number) || text == ".");
    kept.map(|(_, word)| word.to_ascii_uppercase())
}

/// The first word, after any opening parentheses.
pub fn first_cobol_word(text: &str) -> Option<&str> {
    significant(text, true)
        .into_iter()
        .find(|&(class, _)| !matches!(class, Class::Mark | Class::Number))
        .map(|(_, word)| word)
}

/// Where each entry or sentence lies, with its period and the space after that.
pub fn cobol_sentences(text: &str) -> Vec<std::ops::Range<usize>> {
    let (mut sentences, mut start, mut end, mut last) = (Vec::new(), 0, 0, "");
    for (class, piece) in pieces(text, true) {
        end += piece.len();
        if (class == Class::Space && last == ".") || end == text.len() {
            sentences.push(std::mem::replace(&mut start, end)..end);
        }
        last = piece;
    }
    sentences
}

/// Also without the comments after it.
pub fn without_final_period(text: &str) -> &str {
    let all: Vec<_> = pieces(text, true).collect();
    let tail =
        all.iter().rev().take_while(|&&(class, piece)| matches!(class, Class::Space | Class::Comment) || piece == ".");
    &text[..text.len() - tail.map(|(_, piece)| piece.len()).sum::<usize>()]
}

/// Whether one of these marks stands outside all parentheses.
pub fn has_cobol_mark(text: &str, marks: &str) -> bool {
    let mut depth = 0;
    text.starts_with('(') && marks.contains('(')
        || pieces(text, true).filter(|&(class, _)| class == Class::Mark).any(|(_, mark)| {
            depth += i32::from(mark == "(") - i32::from(mark == ")");
            depth == 0 && marks.contains(mark)
        })
}

fn keyword(word: &str) -> Option<Keyword> {
    Keyword::find(&word.to_ascii_uppercase())
}

/// Whether the text starts as only COBOL can. An expression over COBOL items is told by its names, elsewhere.
pub fn is_cobol(text: &str) -> bool {
    use Class::{Mark, Number, Quoted, Word};
    let is_c = |piece: &(Class, &str)| matches!(piece, (Mark, ";" | "{") | (Class::Directive, _));
    if text.trim_start().starts_with("*>") {
        return true;
    }
    match significant(text, true)[..] {
        [(Number, level), (Word, _), ..] => level.len() <= 2 && level.bytes().all(|byte| byte.is_ascii_digit()),
        [(Word | Number, _), (Mark, ".")] => {
            text.bytes().any(|byte| byte.is_ascii_alphabetic()) && !text.contains("0x")
        }
        [(Word, "return" | "continue" | "if"), (Mark, _), ..] | [(Word, "return" | "continue")] => false,
        [(Word, first), (Mark, "."), (Word, verb), ..] if keyword(first).is_none() => {
            keyword(verb).is_some_and(Keyword::is_verb) && text.contains(". ") | text.contains(".\n")
        }
        [(Word, first), ref rest @ ..] if !significant(text, false).last().is_some_and(is_c) => {
            use Keyword::{Fd, Function, Identification, ProgramId, Sd, Select};
            let opens =
                |word: Keyword| word.is_verb() || [Fd, Sd, Select, Function, Identification, ProgramId].contains(&word);
            let is_opener = keyword(first).is_some_and(opens) || ["COPY", "ID"].contains(&&*first.to_ascii_uppercase());
            let is_upper = !first.bytes().any(|byte| byte.is_ascii_lowercase());
            is_opener
                && match rest {
                    [(Word | Number | Quoted, _), ..] => first != "return",
                    [(Mark, "."), ..] => keyword(first) == Some(ProgramId),
                    [(Mark, "("), ..] => is_upper && keyword(first) == Some(Keyword::If),
                    [(Mark, "-" | "+"), (Number, _), ..] => is_upper,
                    [] => is_upper && keyword(first).is_some(),
                    _ => false,
                }
        }
        _ => false,
    }
}

/// Whether a line can only be more of the input before it.
pub fn continues(line: &str) -> bool {
    significant(line, false).first() == Some(&(Class::Word, "else"))
}

/// Whether the lines so far are ready to run. An empty line says so for anything that could end there.
pub fn is_whole(text: &str) -> bool {
    let is_ended =
        text.strip_suffix('\n').and_then(|text| text.rsplit_once('\n')).is_some_and(|(_, last)| last.trim().is_empty());
    if text.trim_start().starts_with(':') {
        true
    } else if is_cobol(text) {
        is_whole_cobol(text, is_ended)
    } else {
        is_whole_c(text, is_ended)
    }
}

/// What a COBOL input is.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Program,
    /// Data entries, and those of files.
    Entries,
    Paragraph,
    Sentence,
    Expression,
}

pub fn cobol_form(text: &str) -> Form {
    let words: Vec<String> = cobol_words(text).take(2).collect();
    let [first, second] = [0, 1].map(|index| words.get(index).map_or("", String::as_str));
    match first {
        "IDENTIFICATION" | "ID" | "PROGRAM-ID" => Form::Program,
        "SELECT" | "FD" | "SD" | "COPY" => Form::Entries,
        _ if keyword(first).is_some_and(Keyword::is_verb) || first.is_empty() => Form::Sentence,
        _ if first.parse::<u8>().is_ok() && matches!(significant(text, true)[..], [_, (Class::Word, _), ..]) => {
            Form::Entries
        }
        _ if second == "." && keyword(first).is_none() => Form::Paragraph,
        _ => Form::Expression,
    }
}

fn is_whole_cobol(text: &str, is_ended: bool) -> bool {
    let words: Vec<String> = cobol_words(text).collect();
    let has_period = significant(text, true).last().is_none_or(|last| *last == (Class::Mark, "."));
    let count = |pattern: &[&str]| words.windows(pattern.len()).filter(|window| *window == pattern).count();
    match cobol_form(text) {
        Form::Program => has_period && count(&["END", "PROGRAM"]) >= count(&["PROGRAM-ID"]).max(1),
        Form::Expression => true,
        Form::Paragraph => is_ended,
        Form::Sentence => is_ended || has_period,
        // A group or a file needs what is under it.
        Form::Entries => {
            let last: Vec<String> = cobol_words(&text[cobol_sentences(text).pop().unwrap_or_default()]).collect();
            let has = |wanted: &[&str]| last.iter().any(|word| wanted.contains(&word.as_str()));
            let is_usage = |word: &String| ["COMP", "BINARY", "FLOAT"].iter().any(|usage| word.starts_with(usage));
            let is_elementary =
                has(&["PIC", "PICTURE", "VALUE", "VALUES", "POINTER", "INDEX", "RENAMES", "CONSTANT", "COPY"])
                    || last.iter().skip(2).any(is_usage);
            is_ended || (has_period && is_elementary)
        }
    }
}

fn is_whole_c(text: &str, is_ended: bool) -> bool {
    let (mut depth, mut conditionals) = (0, 0);
    // What no bracket encloses, with each pair of brackets as its opening one.
    let mut outer = Vec::new();
    for (class, piece) in pieces(text, false) {
        match (class, piece) {
            (Class::Comment, _) if piece.starts_with("/*") && (piece.len() < 4 || !piece.ends_with("*/")) => {
                return false;
            }
            (Class::Space | Class::Comment, _) => {}
            (Class::Directive, _) => {
                let name = piece[1..].trim_start();
                conditionals += i32::from(name.starts_with("if")) - i32::from(name.starts_with("endif"));
            }
            (Class::Mark, ")" | "]" | "}") => depth -= 1,
            (_, _) => {
                outer.extend((depth == 0).then_some((class, piece)));
                depth += i32::from(class == Class::Mark && "([{".contains(piece));
            }
        }
    }
    if depth > 0 || conditionals > 0 || text.ends_with("\\\n") {
        return false;
    }
    let texts: Vec<&str> = outer.iter().map(|&(_, text)| text).collect();
    let start = (1..texts.len()).rfind(|&at| matches!(texts[..at], [.., ";"] | [.., "(", "{"])).unwrap_or(0);
    let is_declaration = match outer[start..] {
        [(Class::Word, first), ..] if C_OTHER_WORDS.contains(&first) => false,
        [(Class::Word, _), (Class::Word, _), ..] => true,
        [(Class::Word, first), ..] => C_TYPE_WORDS.contains(&first),
        _ => false,
    };
    let count = |word| texts.iter().filter(|&&text| text == word).count();
    let wants_more = match texts[start..] {
        _ if count("do") > count("while") => true,
        [.., "while", "("] => count("do") == 0,
        [.., "if" | "for" | "switch", "("] | [.., "else"] | [.., "struct" | "union" | "enum", _] => true,
        [.., "("] => is_declaration && !texts[start..].contains(&"="),
        [.., "{"] => texts[start] == "typedef",
        [.., "+", "+"] | [.., "-", "-"] | [] => false,
        [.., last] => C_TYPE_WORDS.contains(&last) || (last.len() == 1 && "+-*/%&|^<>=,?:!~".contains(last)),
    };
    depth < 0 || is_ended || !wants_more
}

/// Where the word at the end of `typed` starts.
pub fn word_start(before: &str, typed: &str) -> usize {
    let is_cobol = is_cobol(&format!("{before}{typed}"));
    let is_shouted = |word: &str| word.contains('-') && !word.bytes().any(|byte| byte.is_ascii_lowercase());
    let last =
        |is_cobol| pieces(typed, is_cobol).last().filter(|(class, _)| *class == Class::Word).map(|(_, word)| word);
    typed.len() - last(true).filter(|word| is_cobol || is_shouted(word)).or(last(false)).map_or(0, str::len)
}

/// `line` with colours, given the lines of its input that came before it.
pub fn highlight(before: &str, line: &str) -> String {
    let whole = format!("{before}{line}");
    let is_cobol = is_cobol(super::commands::code_of(&whole));
    let mut hidden = before.len();
    let mut text = String::new();
    for (class, piece) in pieces(&whole, is_cobol) {
        let is_keyword = match is_cobol {
            true => keyword(piece.to_ascii_uppercase().trim_start_matches("END-")).is_some(),
            false => C_TYPE_WORDS.contains(&piece) || C_OTHER_WORDS.contains(&piece),
        };
        let colour = match class {
            Class::Word if is_keyword => Some(35),
            Class::Number => Some(33),
            Class::Quoted => Some(32),
            Class::Directive => Some(36),
            Class::Comment => Some(90),
            Class::Word | Class::Space | Class::Mark => None,
        };
        let shown = &piece[hidden.min(piece.len())..];
        hidden = hidden.saturating_sub(piece.len());
        match colour.filter(|_| !shown.is_empty()) {
            Some(colour) => text += &format!("\x1b[{colour}m{shown}\x1b[0m"),
            None => text += shown,
        }
    }
    text
}
