//! JSON GENERATE and XML GENERATE.

use mycc_ir::{Condition, Type, Value};
use mycc_parser::cobol::ast::{Comparison, Expr, ExprKind, Handlers, Markup, Usage, Word};
use mycc_runtime::number::{EditPicture, EditSymbol, Encoding, Format};
use mycc_runtime::text::Function;
use mycc_source::Name;

use super::Lowering;
use super::place::{Operand, Place};
use super::text::Text;
use crate::cobol::data::{Checked, Class, ItemId, error};

/// The exception codes for a document that does not fit.
const JSON_TOO_SMALL: i128 = 1;
const XML_TOO_SMALL: i128 = 400;
/// The longest escape of one character.
const ESCAPE: usize = 6;

struct Document {
    xml: bool,
    out: Text,
    /// A variable: how long the document is so far, whether it fits or not.
    length: Value,
    declaration: bool,
    all_attributes: bool,
    names: Vec<(ItemId, Vec<u8>)>,
    attributes: Vec<ItemId>,
    /// An item, or any, that is left out: always, or when it holds a figurative constant.
    suppressed: Vec<(Option<ItemId>, Option<Operand>)>,
}

impl Lowering<'_, '_> {
    pub(super) fn markup(
        &mut self,
        Markup { xml, target, source, count, phrases }: &Markup,
        handlers: &Handlers,
    ) -> Checked<()> {
        let (target, source, length, zero) =
            (self.target(target)?, self.target(source)?, self.temporary(8), self.int(0));
        let (out, (names, attributes, suppressed)) = (self.receiver(&target)?, Default::default());
        let mut document = Document {
            xml: *xml,
            out,
            length,
            declaration: false,
            all_attributes: false,
            names,
            attributes,
            suppressed,
        };
        self.markup_phrases(&mut document, phrases)?;
        self.code.store(length, 0, zero);
        self.fill(&document.out, b" ");
        if *xml {
            self.emit_literal(&document, if document.declaration { b"<?xml version=\"1.0\"?>\n" } else { b"" });
            self.xml_element(&document, &source)?;
        } else {
            self.json_object(&document, &[source])?;
        }
        let length = self.code.load(Type::I64, length, 0);
        if let Some(count) = count {
            let (count, length) = (self.target(count)?, self.counted(length, i32::MAX as usize));
            self.set_number(&count, length)?;
        }
        let overflowed = self.code.compare(Condition::SGt, length, document.out.length);
        let (register, code) = if *xml { ("XML-CODE", XML_TOO_SMALL) } else { ("JSON-CODE", JSON_TOO_SMALL) };
        let register = self.place(&Word { name: Name::new(register), span: target.span }.into())?;
        let [code, success] = [code, 0].map(|code| self.exactly(code, 0));
        let code = self.choose(overflowed, code, success);
        self.set_number(&register, code)?;
        self.handle(overflowed, handlers);
        Ok(())
    }

    fn markup_phrases(&mut self, document: &mut Document, phrases: &[Expr]) -> Checked<()> {
        let (mut phrase, mut subject) = ("", None);
        for expr in phrases {
            match (expr.identifier().map_or("", |name| name.name.name.as_str()), &expr.kind, phrase, subject) {
                ("XML-DECLARATION", ..) => document.declaration = true,
                ("ATTRIBUTES", ..) => document.all_attributes = true,
                (word @ ("NAME" | "TYPE" | "SUPPRESS"), ..) => (phrase, subject) = (word, None),
                ("ATTRIBUTE", _, "TYPE", Some(item)) => document.attributes.push(item),
                ("ELEMENT", _, "TYPE", Some(_)) => {}
                ("WHEN", _, "SUPPRESS", _) => {
                    document.suppressed.pop_if(|_| subject.is_some());
                }
                (_, ExprKind::Figurative(_), "SUPPRESS", _) => {
                    document.suppressed.push((subject.take(), Some(self.operand(expr)?)))
                }
                (_, ExprKind::Text(name), "NAME", Some(item)) => document.names.push((item, name.to_vec())),
                (_, ExprKind::Identifier(name), "NAME" | "TYPE" | "SUPPRESS", _) => {
                    subject = Some(self.data.item(self.program, name)?);
                    document.suppressed.extend((phrase == "SUPPRESS").then_some((subject, None)));
                }
                _ => return error(expr.span, "this phrase of GENERATE is not supported"),
            }
        }
        Ok(())
    }

    fn emit_text(&mut self, document: &Document, text: &Text) {
        let length = self.code.load(Type::I64, document.length, 0);
        let start = self.least(length, document.out.length);
        let (address, room) = (self.plus(document.out.address, start), self.minus(document.out.length, start));
        let (copied, longer) = (self.least(text.length, room), self.plus(length, text.length));
        self.copy_bytes(address, text, copied);
        self.code.store(document.length, 0, longer);
    }

    fn emit_literal(&mut self, document: &Document, bytes: &[u8]) {
        let text = self.literal_text(bytes);
        self.emit_text(document, &text);
    }

    /// The name as it was declared, in its own letter case.
    fn tag(&self, document: &Document, id: ItemId) -> Vec<u8> {
        let item = &self.data.items[id];
        let declared =
            Some(self.sources.text(item.span)).filter(|text| text.eq_ignore_ascii_case(item.label().as_bytes()));
        let given = document.names.iter().find(|(named, _)| *named == id).map(|(_, name)| &name[..]);
        let name = given.or(declared).unwrap_or(item.label().as_bytes());
        [if document.xml && name[0].is_ascii_digit() { &b"_"[..] } else { b"" }, name].concat()
    }

    /// The items under a group that are shown. Those of an unnamed group count as its container's.
    fn shown_members(&self, document: &Document, group: &Place) -> Vec<Place> {
        let children = self.data.items[group.item].children.iter().map(|&child| (child, &self.data.items[child]));
        let hidden = |id: ItemId| document.suppressed.iter().any(|(item, when)| *item == Some(id) && when.is_none());
        let shown =
            children.filter(|&(id, item)| item.redefines.is_none() && item.usage != Usage::Pointer && !hidden(id));
        shown
            .flat_map(|(id, item)| match (item.name, &item.occurs) {
                (Some(_), _) => vec![group.member(id)],
                (None, None) => self.shown_members(document, &group.member(id)),
                (None, Some(_)) => Vec::new(),
            })
            .collect()
    }

    /// Runs `body` for the item, or for each of its occurrences if it is a table that has no subscript yet.
    fn each_occurrence(
        &mut self,
        place: &Place,
        mut body: impl FnMut(&mut Self, &Place, Value) -> Checked<()>,
    ) -> Checked<()> {
        if place.subscripts.len() == self.data.dimensions(place.item).len() {
            let first = self.int(0);
            return body(self, place, first);
        }
        let (count, mut element) = (self.occurrences(place.item, true)?, place.clone());
        self.count_up(count, |this, index| {
            element.subscripts.push(index);
            body(this, &element, index)
        })
    }

    fn json_object(&mut self, document: &Document, members: &[Place]) -> Checked<()> {
        self.emit_literal(document, b"{");
        for (index, member) in members.iter().enumerate() {
            let is_table = member.subscripts.len() < self.data.dimensions(member.item).len();
            let (comma, bracket) = (&b","[..usize::from(index > 0)], usize::from(is_table));
            self.emit_literal(
                document,
                &[comma, b"\"", &self.tag(document, member.item), b"\":", &b"["[..bracket]].concat(),
            );
            self.each_occurrence(member, |this, element, index| {
                this.when(index, |this| this.emit_literal(document, b","));
                if *this.class(element) == Class::Group {
                    return this.json_object(document, &this.shown_members(document, element));
                }
                let quote = &b"\""[..usize::from(this.format(element).is_none())];
                this.emit_value(document, element, [quote, quote])
            })?;
            self.emit_literal(document, &b"]"[..bracket]);
        }
        self.emit_literal(document, b"}");
        Ok(())
    }

    fn xml_element(&mut self, document: &Document, place: &Place) -> Checked<()> {
        let tag = self.tag(document, place.item);
        let close = [b"</", &tag[..], b">"].concat();
        self.each_occurrence(place, |this, element, _| {
            if *this.class(element) != Class::Group {
                return this.emit_value(document, element, [&[b"<", &tag[..], b">"].concat(), &close]);
            }
            let is_attribute = |member: &Place| {
                let item = &this.data.items[member.item];
                item.class != Class::Group
                    && item.occurs.is_none()
                    && (document.all_attributes || document.attributes.contains(&member.item))
            };
            let (attributes, elements): (Vec<Place>, Vec<Place>) =
                this.shown_members(document, element).into_iter().partition(is_attribute);
            this.emit_literal(document, &[b"<", &tag[..]].concat());
            for attribute in attributes {
                this.emit_value(
                    document,
                    &attribute,
                    [&[b" ", &this.tag(document, attribute.item)[..], b"=\""].concat(), b"\""],
                )?;
            }
            this.emit_literal(document, if elements.is_empty() { b"/>" } else { b">" });
            elements.iter().try_for_each(|member| this.xml_element(document, member))?;
            this.emit_literal(document, if elements.is_empty() { b"" } else { &close });
            Ok(())
        })
    }

    /// An elementary item's value between two marks, unless a WHEN phrase suppresses it.
    fn emit_value(&mut self, document: &Document, place: &Place, [before, after]: [&[u8]; 2]) -> Checked<()> {
        let (skip, operand) = (self.code.new_block(), Operand::Item(place.clone()));
        for constant in document
            .suppressed
            .iter()
            .filter(|(item, _)| item.is_none_or(|item| item == place.item))
            .filter_map(|(_, when)| when.as_ref())
        {
            if !document.xml {
                return error(place.span, "SUPPRESS WHEN is supported only in XML GENERATE");
            }
            let suppressed = self.relation(&operand, Comparison::Equal, constant, place.span)?;
            self.leave_if(suppressed, skip);
        }
        let value = match self.format(place) {
            Some(format) if format.encoding == Encoding::Float => self.displayed(&operand)?,
            Some(format) => self.plain_number(place, format),
            None => {
                // A blank item is shown as one space.
                let (text, leading) = (
                    self.bytes_of(place)?,
                    self.data.items[place.item].justified || matches!(self.class(place), Class::NumericEdited(..)),
                );
                let (trimmed, one) = (self.trimmed(&text, leading, true), self.int(1));
                let trimmed = Text { length: self.code.select(trimmed.length, trimmed.length, one), ..trimmed };
                self.text_function(
                    if document.xml { Function::EscapeXml } else { Function::EscapeJson },
                    &trimmed,
                    ESCAPE * text.max,
                )
            }
        };
        self.emit_literal(document, before);
        self.emit_text(document, &value);
        self.emit_literal(document, after);
        self.code.continue_in(skip);
        Ok(())
    }

    /// With no leading zeros, and a sign only if it is negative.
    fn plain_number(&mut self, place: &Place, format: Format) -> Text {
        let (number, decimals) = (self.load(place, format, true), format.scale.max(0) as usize);
        let number = self.rescaled(number, decimals as i32).unwrap_or(number);
        let integers = (number.reach().max(1).ilog10() as usize + 1).saturating_sub(decimals).max(1);
        let mut symbols = vec![EditSymbol::Sign(b'-'); integers];
        symbols.extend([EditSymbol::Nine].into_iter().chain((decimals > 0).then_some(EditSymbol::Point(b'.'))));
        symbols.resize(symbols.len() + decimals, EditSymbol::Nine);
        let picture = EditPicture::new(&symbols, false);
        let out = self.scratch(picture.size);
        self.edit(out.address, &picture, number);
        self.trimmed(&out, true, false)
    }
}
