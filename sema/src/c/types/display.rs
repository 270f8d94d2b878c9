//! Types spelt as C spells them.

use super::{ATOMIC, CONST, INTEGERS, Length, Precision, RESTRICT, Type, TypeKind, Types, VOLATILE};

pub const ERROR_SPELLING: &str = "<error>";

/// Past this, the parameters of a function type are left out: they can double at every level.
const LONGEST_SPELLING: usize = 2000;

impl Types {
    pub fn spell(&self, ty: Type) -> String {
        self.declare(ty, "")
    }

    /// In backquotes, as messages show it, with what a typedef of a simple type stands for.
    pub fn quote(&self, ty: Type) -> String {
        let entry = self.entries[ty.index()];
        match (entry.alias, entry.kind) {
            (Some(_), TypeKind::Integer(integer)) => format!("`{}` (`{}`)", self.spell(ty), self.spell(integer.ty())),
            _ => format!("`{}`", self.spell(ty)),
        }
    }

    /// A declaration of `name` with this type.
    pub fn declare(&self, ty: Type, name: &str) -> String {
        self.declare_within(ty, name.to_owned(), true, &mut { LONGEST_SPELLING })
    }

    /// The same, for the typedef that gave the type its name.
    pub fn define(&self, ty: Type, name: &str) -> String {
        self.declare_within(ty, name.to_owned(), false, &mut { LONGEST_SPELLING })
    }

    fn declare_within(&self, mut ty: Type, mut declarator: String, mut by_alias: bool, budget: &mut usize) -> String {
        let base = loop {
            let entry = self.entries[ty.index()];
            if let (true, Some(alias)) = (std::mem::replace(&mut by_alias, true), entry.alias) {
                break alias.to_string();
            }
            if declarator.starts_with('*') && matches!(entry.kind, TypeKind::Array(..) | TypeKind::Function(_)) {
                declarator = format!("({declarator})");
            }
            let tagged =
                |keyword, tag: Option<_>| format!("{keyword} {}", tag.map_or("{...}", mycc_source::Name::as_str));
            (ty, declarator) = match entry.kind {
                TypeKind::Pointer(target) => (target, format!("*{}{declarator}", qualifiers(ty)).trim_end().to_owned()),
                TypeKind::Array(element, Length::Fixed(length)) => (element, format!("{declarator}[{length}]")),
                TypeKind::Array(element, Length::Unknown) => (element, declarator + "[]"),
                TypeKind::Array(element, Length::Variable(_)) => (element, declarator + "[*]"),
                TypeKind::Function(id) => {
                    let function = &self.functions[id];
                    let mut list = Vec::new();
                    for &parameter in function.parameters.iter().filter(|_| function.prototyped) {
                        *budget = budget.saturating_sub(10);
                        list.push(if *budget == 0 {
                            "..".into()
                        } else {
                            self.declare_within(parameter, String::new(), true, budget)
                        });
                    }
                    if function.variadic || (function.prototyped && list.is_empty()) {
                        list.push(if function.variadic { "..." } else { "void" }.to_owned());
                    }
                    (function.result, format!("{declarator}({})", list.join(", ")))
                }
                TypeKind::Error => break ERROR_SPELLING.to_owned(),
                TypeKind::Void => break "void".to_owned(),
                TypeKind::Integer(integer) => break INTEGERS[integer as usize].1.to_owned(),
                TypeKind::Floating(Precision::Float) => break "float".to_owned(),
                TypeKind::Floating(Precision::Double) => break "double".to_owned(),
                TypeKind::Floating(Precision::LongDouble) => break "long double".to_owned(),
                TypeKind::Complex(part) => break format!("{} _Complex", self.spell(part)),
                TypeKind::Vector(lane, _) => {
                    break format!("{} __attribute__((vector_size({})))", self.spell(lane), self.size(ty));
                }
                TypeKind::Enum(id) => break tagged("enum", self.enums[id].tag),
                TypeKind::Record(id) => break tagged(self.records[id].keyword(), self.records[id].tag),
            };
        };
        let gap = if declarator.is_empty() || declarator.starts_with('[') { "" } else { " " };
        format!("{}{base}{gap}{declarator}", qualifiers(ty))
    }
}

fn qualifiers(ty: Type) -> String {
    let words = [(CONST, "const "), (VOLATILE, "volatile "), (RESTRICT, "restrict "), (ATOMIC, "_Atomic ")];
    words.iter().filter(|(qualifier, _)| ty.has(*qualifier)).map(|(_, word)| *word).collect()
}
