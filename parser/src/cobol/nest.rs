//! Gives the flat statements of a sentence their structure. A phrase, an ELSE or a scope terminator belongs to the
//! nearest open statement that can take it, and ends every statement opened since.

use std::collections::VecDeque;

use mycc_lexer::cobol::Keyword;
use mycc_source::{Diagnostic, Span};

use super::ast::*;

const MAX_DEPTH: usize = 500;

#[derive(Debug)]
pub enum Piece {
    /// With the verb whose END- word may close it.
    Statement(Keyword, Box<Verb>),
    If(Expr),
    Else,
    When(Vec<Expr>),
    Phrase(Phrase, bool),
    End(Keyword),
}

/// Where the statements that arrive now belong.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// Nowhere: the next statement ends this one.
    Head,
    Body,
    Else,
    On,
    NotOn,
}

struct Open {
    keyword: Keyword,
    statement: Statement,
    part: Part,
    block: Block,
    /// The depth of the deepest statement inside.
    depth: usize,
    /// The same for the part before ELSE.
    first_arm_depth: usize,
}

#[derive(Default)]
struct Nest {
    sentence: Block,
    open: Vec<Open>,
}

type Outcome<T> = Result<T, Box<Diagnostic>>;

pub(super) fn nest(pieces: Vec<(Piece, Span)>) -> Outcome<Block> {
    let mut nest = Nest::default();
    for (piece, span) in pieces {
        nest.take(piece, span)?;
    }
    nest.close_down_to(0)?;
    Ok(nest.sentence)
}

impl Nest {
    fn take(&mut self, piece: Piece, span: Span) -> Outcome<()> {
        match piece {
            Piece::Statement(keyword, verb) => self.start(keyword, verb, span)?,
            Piece::If(condition) => {
                let arms = VecDeque::from([(condition, Block::new())]);
                self.start(Keyword::If, Box::new(Verb::If { arms, otherwise: Block::new() }), span)?;
            }
            Piece::Else => {
                let takes = |open: &Open| open.keyword == Keyword::If && open.part == Part::Body;
                self.nearest(takes, span, || "this ELSE has no IF".into())?.begin(Part::Else);
            }
            Piece::When(objects) => {
                let open = self.nearest(Open::takes_when, span, || "this WHEN has no EVALUATE or SEARCH".into())?;
                let shares_body = open.part == Part::Body && open.block.is_empty() && !objects.is_empty();
                open.begin(Part::Body);
                if let Verb::Evaluate { whens, .. } | Verb::Search { whens, .. } = &mut *open.statement.verb {
                    if !shares_body {
                        whens.push(When { alternatives: Vec::new(), body: Block::new() });
                    }
                    if let Some(when) = whens.last_mut().filter(|_| !objects.is_empty()) {
                        when.alternatives.push(objects);
                    }
                }
            }
            Piece::Phrase(phrase, negated) => {
                let takes = |open: &Open| open.takes_phrase(phrase, negated);
                let open = self.nearest(takes, span, || format!("no statement here can take {phrase}"))?;
                open.statement.handlers.phrase = Some(phrase);
                open.begin(if negated { Part::NotOn } else { Part::On });
            }
            Piece::End(keyword) => {
                let verb = keyword.as_str();
                self.nearest(|open| open.keyword == keyword, span, || format!("this END-{verb} has no {verb}"))?;
                self.close()?;
            }
        }
        Ok(())
    }

    fn start(&mut self, keyword: Keyword, verb: Box<Verb>, span: Span) -> Outcome<()> {
        match self.open.last() {
            Some(Open { part: Part::Head, keyword: Keyword::Evaluate | Keyword::Search, .. }) => {
                return Err(Diagnostic::error(span, "expected WHEN before this statement").into());
            }
            Some(Open { part: Part::Head, .. }) => self.close()?,
            _ => {}
        }
        let part = if matches!(keyword, Keyword::If | Keyword::Perform) { Part::Body } else { Part::Head };
        let statement = Statement { verb, span, handlers: Handlers::default() };
        self.open.push(Open { keyword, statement, part, block: Block::new(), depth: 0, first_arm_depth: 0 });
        Ok(())
    }

    fn nearest(&mut self, takes: impl Fn(&Open) -> bool, span: Span, error: impl Fn() -> String) -> Outcome<&mut Open> {
        let note = "a period ends every statement that is still open; is there one too many above?";
        let index = self.open.iter().rposition(takes).ok_or_else(|| Diagnostic::error(span, error()).note(note))?;
        self.close_down_to(index + 1)?;
        Ok(&mut self.open[index])
    }

    fn close_down_to(&mut self, count: usize) -> Outcome<()> {
        while self.open.len() > count {
            if let Some(Open { keyword: Keyword::Perform, statement, .. }) = self.open.last() {
                let error = Diagnostic::error(statement.span, "this PERFORM has no END-PERFORM");
                return Err(error.note("a period must not stand inside an inline PERFORM").into());
            }
            self.close()?;
        }
        Ok(())
    }

    fn close(&mut self) -> Outcome<()> {
        let Some(mut open) = self.open.pop() else { return Ok(()) };
        open.begin(Part::Head);
        let mut depth = open.depth + 1;
        if let Verb::If { arms, otherwise } = &mut *open.statement.verb
            && let [only] = &mut otherwise[..]
            && let Verb::If { arms: later, otherwise: last } = &mut *only.verb
        {
            std::mem::swap(arms, later);
            later.drain(..).rev().for_each(|arm| arms.push_front(arm));
            *otherwise = std::mem::take(last);
            depth = open.depth.max(open.first_arm_depth + 1);
        }
        if depth > MAX_DEPTH {
            let message = format!("statements are nested more than {MAX_DEPTH} deep");
            return Err(Diagnostic::error(open.statement.span, message).into());
        }
        match self.open.last_mut() {
            Some(outer) => {
                outer.depth = outer.depth.max(depth);
                outer.first_arm_depth = if outer.part == Part::Body { outer.depth } else { outer.first_arm_depth };
                outer.block.push(open.statement);
            }
            None => self.sentence.push(open.statement),
        }
        Ok(())
    }
}

impl Open {
    /// Puts the statements gathered so far in their place, and starts on another part.
    fn begin(&mut self, part: Part) {
        let block = std::mem::take(&mut self.block);
        match (std::mem::replace(&mut self.part, part), &mut *self.statement.verb) {
            (Part::On, _) => self.statement.handlers.on = Some(block),
            (Part::NotOn, _) => self.statement.handlers.not_on = Some(block),
            (Part::Body, Verb::If { arms, .. }) => arms[0].1 = block,
            (Part::Else, Verb::If { otherwise: body, .. }) | (Part::Body, Verb::PerformInline { body, .. }) => {
                *body = block;
            }
            (Part::Body, Verb::Evaluate { whens, .. } | Verb::Search { whens, .. }) => {
                if let Some(when) = whens.last_mut() {
                    when.body = block;
                }
            }
            _ => {}
        }
    }

    fn takes_when(&self) -> bool {
        match &*self.statement.verb {
            Verb::Evaluate { whens, .. } => whens.last().is_none_or(|when| !when.alternatives.is_empty()),
            Verb::Search { all, whens, .. } => !all || whens.is_empty(),
            _ => false,
        }
    }

    fn takes_phrase(&self, phrase: Phrase, negated: bool) -> bool {
        use Keyword::*;
        let handlers = &self.statement.handlers;
        let taken = if negated {
            handlers.not_on.is_some() || self.part == Part::NotOn
        } else {
            handlers.on.is_some() || self.part == Part::On
        };
        let fits = match phrase {
            Phrase::SizeError => matches!(self.keyword, Add | Subtract | Multiply | Divide | Compute),
            Phrase::AtEnd => {
                matches!((self.keyword, negated, self.part), (Read | Return, ..) | (Search, false, Part::Head))
            }
            Phrase::InvalidKey => matches!(self.keyword, Read | Write | Rewrite | Delete | Start),
            Phrase::Overflow => matches!(self.keyword, String | Unstring | Call),
            Phrase::Exception => matches!(self.keyword, Call | Accept | Json | Xml),
            Phrase::EndOfPage => self.keyword == Write,
        };
        fits && !taken && handlers.phrase.is_none_or(|earlier| earlier == phrase)
    }
}
