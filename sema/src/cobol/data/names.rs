//! Finds what a name, perhaps qualified, refers to.

use mycc_parser::cobol::ast::{Identifier, Word};
use mycc_source::{Diagnostic, Name};

use super::{Checked, Declarations, FileId, ItemId, Named, error};

impl Declarations<'_> {
    /// The program's own declarations of `name`, then those that each container shares with it.
    fn candidates(&self, program: usize, name: Name) -> impl Iterator<Item = impl Iterator<Item = &Named>> {
        std::iter::successors(Some(program), |&scope| self.scopes[scope].parent).map(move |scope| {
            self.scopes[scope].names.get(&name).into_iter().flatten().filter(move |named| match named {
                _ if scope == program => true,
                Named::Item(item) => self.items[*item].global,
                Named::File(file) => self.files[*file].global,
                _ => true,
            })
        })
    }

    pub fn find(&self, program: usize, name: Name) -> Option<&Named> {
        self.candidates(program, name).flatten().next()
    }

    fn is_qualified_by(&self, item: ItemId, qualifiers: &[Word]) -> bool {
        let groups = self.lineage(item).skip(1).map(|group| self.items[group].name);
        let mut names = groups.chain([self.items[item].owner]);
        qualifiers.iter().all(|qualifier| names.any(|name| name == Some(qualifier.name)))
    }

    pub fn item(&self, program: usize, identifier: &Identifier) -> Checked<ItemId> {
        self.item_where(program, identifier, |_| true)
    }

    /// For keys, whose names need be unique only within their table or file.
    pub fn item_where(
        &self,
        program: usize,
        identifier: &Identifier,
        wanted: impl Fn(ItemId) -> bool,
    ) -> Checked<ItemId> {
        let Identifier { name: Word { name, span }, qualifiers, .. } = identifier;
        for candidates in self.candidates(program, *name) {
            let mut items = candidates.filter_map(|named| match *named {
                Named::Item(item) if self.is_qualified_by(item, qualifiers) && wanted(item) => Some(item),
                _ => None,
            });
            match (items.next(), items.next()) {
                (Some(only), None) => return Ok(only),
                (Some(first), Some(second)) => {
                    let error = Diagnostic::error(identifier.span, format!("`{name}` is ambiguous"))
                        .related(self.items[first].span, "it could be this")
                        .related(self.items[second].span, "or this")
                        .note(format!("say which group it is in, as in `{name} OF group`"));
                    return Err(error.into());
                }
                _ => {}
            }
        }
        match (self.find(program, *name), qualifiers.first()) {
            (Some(Named::Item(_)), Some(group)) => {
                error(identifier.span, format!("`{name}` is not part of `{}`", group.name))
            }
            (Some(Named::Item(_)), None) => {
                error(*span, format!("`{name}` is not part of the record or table that it must be in"))
            }
            (Some(_), _) => error(*span, format!("`{name}` is not a data item")),
            (None, _) => Err(self.undefined(program, identifier.name).into()),
        }
    }

    pub fn file(&self, program: usize, word: Word) -> Checked<FileId> {
        let mut candidates = self.candidates(program, word.name).flatten();
        match candidates.find_map(|named| if let Named::File(file) = named { Some(*file) } else { None }) {
            Some(file) => Ok(file),
            None => Err(match self.find(program, word.name) {
                Some(Named::Item(item)) if let Some(file) = self.items[*item].file => {
                    Diagnostic::error(word.span, format!("`{}` is a record, not a file", word.name))
                        .note(format!("its file is `{}`", self.files[file].name.name))
                }
                Some(_) => Diagnostic::error(word.span, format!("`{}` is not a file", word.name)),
                None => self.undefined(program, word),
            }
            .into()),
        }
    }

    pub fn undefined(&self, program: usize, word: Word) -> Diagnostic {
        let error = Diagnostic::error(word.span, format!("`{}` is not defined", word.name));
        let mut containers = std::iter::successors(self.scopes[program].parent, |&scope| self.scopes[scope].parent);
        if containers.any(|scope| self.scopes[scope].names.contains_key(&word.name)) {
            return error.note("a containing program declares it, but not as GLOBAL");
        }
        let verbs =
            mycc_lexer::cobol::Keyword::ALL.iter().filter(|keyword| keyword.is_verb()).map(|verb| verb.as_str());
        crate::cobol::suggest(
            error,
            word.name,
            self.scopes[program].names.keys().map(|name| name.as_str()).chain(verbs),
        )
    }
}
