//! File control entries and file descriptions.

use mycc_parser::cobol::ast::{self, Access, FileClause, SelectClause, Word};
use mycc_runtime::file::{Description, Key, Organization};
use mycc_source::Name;

use super::{Checked, Class, Declarer, File, FileId, ItemId, Named, Storage, error};

/// Words of an ASSIGN clause that name a kind of device, and not the file.
const DEVICES: [&str; 8] = ["DISK", "DISC", "TAPE", "PRINT", "PRINTER", "PRINTER-1", "KEYBOARD", "DISPLAY"];

impl<'a> Declarer<'a, '_> {
    pub(super) fn select_files(&mut self, program: &'a ast::Program) {
        for select in &program.selects {
            let description = Description {
                organization: Organization::Sequential,
                sequential_access: true,
                optional: select.optional,
                ebcdic: false,
                min_length: 0,
                max_length: 0,
                keys: Vec::new(),
            };
            let mut file = File {
                name: select.name,
                program: self.program,
                clauses: &select.clauses,
                description,
                described: false,
                sort: false,
                external: false,
                global: false,
                access: Access::Sequential,
                assign: None,
                records: Vec::new(),
                buffer: ItemId(0),
                keys: Vec::new(),
                status: None,
                relative_key: None,
                depending: None,
                linage: [None; 4],
                linage_counter: None,
            };
            for clause in &select.clauses {
                match clause {
                    SelectClause::Assign(words) => {
                        let device = |word: &ast::Expr| {
                            DEVICES.iter().position(|&device| {
                                word.identifier().is_some_and(|word| word.name.name.as_str() == device)
                            })
                        };
                        file.assign = words.iter().find(|word| device(word).is_none()).or(words.first());
                        if device(&words[0]) >= Some(3) {
                            file.description.organization = Organization::LineSequential;
                        }
                    }
                    SelectClause::Organization(organization) => {
                        file.description.organization = Organization::from_code(*organization as i64)
                    }
                    SelectClause::Access(access) => file.access = *access,
                    SelectClause::Status(name) => file.status = Some(name),
                    SelectClause::RelativeKey(name) => file.relative_key = Some(name),
                    _ => {}
                }
            }
            file.description.sequential_access = file.access == Access::Sequential;
            let id = self.all.files.push(file);
            self.name(select.name.name, Named::File(id));
        }
    }

    pub(super) fn describe_file(
        &mut self,
        name: Word,
        sort: bool,
        clauses: &'a [FileClause],
        program: &ast::Program,
    ) -> Checked<FileId> {
        let id = self
            .all
            .file(self.program, name)
            .ok()
            .filter(|&id| self.all.files[id].program == self.program && !self.all.files[id].described);
        let Some(id) = id else {
            return error(name.span, format!("`{}` needs one SELECT entry, and one description", name.name));
        };
        let external = clauses.iter().any(|clause| matches!(clause, FileClause::External));
        let sharers =
            program.same_record_areas.iter().filter(|files| files.iter().any(|file| file.name == name.name)).flatten();
        let mut sharers =
            sharers.filter_map(|&file| self.all.file(self.program, file).ok()).map(|file| &self.all.files[file]);
        let shared = sharers.find(|file| file.described).map(|file| self.all.items[file.buffer].area);
        let area = shared
            .unwrap_or_else(|| self.new_area(if external { Storage::External(name.name) } else { Storage::File }));
        let buffer = self.new_item(None, name.span, 1, area);
        self.all.items[buffer].class = Class::Alphanumeric;
        let file = &mut self.all.files[id];
        (file.described, file.sort, file.external, file.buffer) = (true, sort, external, buffer);
        for clause in clauses {
            let file = &mut self.all.files[id];
            match clause {
                FileClause::Global => file.global = true,
                FileClause::Linage(lines) => file.linage[0] = Some(lines),
                FileClause::Footing(line) => file.linage[1] = Some(line),
                FileClause::Top(lines) => file.linage[2] = Some(lines),
                FileClause::Bottom(lines) => file.linage[3] = Some(lines),
                FileClause::CodeSet(alphabet) => {
                    self.all.files[id].description.ebcdic =
                        self.all.collation(self.program, *alphabet)? == mycc_runtime::text::EBCDIC;
                }
                FileClause::Record { varying, from, to, depending } => {
                    file.depending = depending.as_ref();
                    let count = |expr: &Option<ast::Expr>| {
                        expr.as_ref().map(|expr| self.all.count(self.program, expr)).transpose()
                    };
                    let (from, to) = (count(from)?, count(to)?);
                    let description = &mut self.all.files[id].description;
                    description.max_length = to.or(from.filter(|_| !varying)).unwrap_or(0);
                    description.min_length = from.filter(|_| *varying || to.is_some()).map_or(0, |least| least.max(1));
                }
                FileClause::Reports(names) => names.iter().for_each(|&report| self.announce_report(report, id)),
                _ => {}
            }
        }
        if self.all.files[id].linage[0].is_some() {
            let counter = self.register(Some(Name::new("LINAGE-COUNTER")), name.span);
            (self.all.items[counter].owner, self.all.items[counter].global) =
                (Some(name.name), self.all.files[id].global);
            self.all.files[id].linage_counter = Some(counter);
        }
        Ok(id)
    }

    pub(super) fn finish_files(&mut self, program: &ast::Program) {
        for id in self.all.files.ids().skip(self.all.files.len() - program.selects.len()) {
            let result = self.finish_file(id);
            self.report(result);
        }
    }

    fn finish_file(&mut self, id: FileId) -> Checked<()> {
        let (items, file) = (&self.all.items, &self.all.files[id]);
        let Word { name, span } = file.name;
        if !file.described {
            return error(span, format!("`{name}` has no FD or SD entry in the FILE SECTION"));
        }
        let shortest = |&record: &ItemId| match items[record].variable.map(|table| &items[table]) {
            Some(table) => table.offset + table.size * table.occurs.as_ref().map_or(0, |occurs| occurs.min),
            None => items[record].size,
        };
        let mut description = file.description.clone();
        let reports = self.all.reports.values().filter(|report| report.file == id).map(|report| report.width);
        let printed = reports.max().inspect(|_| description.organization = Organization::LineSequential);
        description.max_length = file
            .records
            .iter()
            .map(|&record| items[record].size)
            .chain(printed)
            .fold(description.max_length, usize::max);
        if description.min_length == 0 {
            description.min_length = file.records.iter().map(shortest).min().unwrap_or(description.max_length);
        }
        let prime = file
            .clauses
            .iter()
            .filter_map(|clause| if let SelectClause::RecordKey(key) = clause { Some((key, false)) } else { None });
        let alternates = file.clauses.iter().filter_map(|clause| match clause {
            SelectClause::AlternateKey { key, duplicates } => Some((key, *duplicates)),
            _ => None,
        });
        let problem = match (description.organization, prime.clone().count()) {
            _ if description.max_length == 0 => "has no record",
            _ if file.assign.is_none() && !file.sort => "has no ASSIGN clause",
            _ if alternates.clone().count() > 250 => "has more than 250 alternate keys",
            (Organization::Indexed, 1) => "",
            (Organization::Indexed, _) => "is indexed, so it needs one RECORD KEY",
            (_, 1..) => "has a RECORD KEY, so it needs ORGANIZATION INDEXED",
            _ if file.access == Access::Sequential => "",
            (Organization::Relative, _) if file.relative_key.is_some() => "",
            (Organization::Relative, _) => "needs a RELATIVE KEY for random access",
            _ => "is sequential, so its ACCESS must be SEQUENTIAL",
        };
        if !problem.is_empty() {
            return error(span, format!("`{name}` {problem}"));
        }
        let mut keys = Vec::new();
        for (key, duplicates) in prime.chain(alternates) {
            let key = self.all.item_where(self.program, key, |item| items[item].file == Some(id))?;
            description.keys.push(Key { offset: items[key].offset, size: items[key].size, duplicates });
            keys.push(key);
        }
        let buffer = &mut self.all.items[file.buffer];
        buffer.size = description.max_length;
        self.all.areas[buffer.area].size = self.all.areas[buffer.area].size.max(buffer.size);
        (self.all.files[id].description, self.all.files[id].keys) = (description, keys);
        Ok(())
    }
}
