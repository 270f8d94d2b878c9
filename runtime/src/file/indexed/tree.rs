//! Reads the B-tree of an indexed file, which redb keeps. Only a checkpoint writes it.

use std::any::Any;

use redb::{DatabaseError, ReadOnlyTable, ReadableDatabase, ReadableTable, ReadableTableMetadata};

use super::container::{Container, corrupt};
use super::entry::{self, Seek};
use super::pages::{Pages, WritePolicy};
use crate::file::status::{Failure, Result};

pub const TABLE: redb::TableDefinition<Key, &[u8]> = redb::TableDefinition::new("entries");

/// Bytes in their natural order.
#[derive(Debug)]
pub struct Key;

impl redb::Value for Key {
    type SelfType<'a> = &'a [u8];
    type AsBytes<'a> = &'a [u8];

    fn fixed_width() -> Option<usize> {
        None
    }

    fn from_bytes<'a>(data: &'a [u8]) -> &'a [u8]
    where
        Self: 'a,
    {
        data
    }

    fn as_bytes<'a, 'b: 'a>(value: &'a &'b [u8]) -> &'a [u8] {
        value
    }

    fn type_name() -> redb::TypeName {
        redb::TypeName::new("mycc key")
    }
}

impl redb::Key for Key {
    #[inline]
    fn compare(left: &[u8], right: &[u8]) -> std::cmp::Ordering {
        entry::compare_keys(left, right)
    }
}

pub fn convert_error(error: impl Into<redb::Error>) -> Failure {
    match error.into() {
        redb::Error::Io(error) => error.into(),
        other => corrupt(other),
    }
}

pub fn configure(cache_size: usize) -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_cache_size(cache_size);
    builder
}

pub struct Tree {
    table: ReadOnlyTable<Key, &'static [u8]>,
    _database: Box<dyn Any + Send>,
}

impl Tree {
    pub fn open(container: &Container, cache_size: usize) -> Result<Self> {
        let open_pages = || Pages::new(container.clone(), WritePolicy::Private);
        match configure(cache_size).open_read_only_with_backend(open_pages()) {
            // A writer died. The recovery is private, so it needs neither write access nor disk space.
            Err(DatabaseError::RepairAborted) => Self::new(configure(cache_size).create_with_backend(open_pages())),
            database => Self::new(database),
        }
    }

    fn new(database: std::result::Result<impl ReadableDatabase + Send + 'static, DatabaseError>) -> Result<Self> {
        let database = database.map_err(convert_error)?;
        let table = database.begin_read().map_err(convert_error)?.open_table(TABLE).map_err(convert_error)?;
        Ok(Self { table, _database: Box::new(database) })
    }

    pub fn count_entries(&self) -> Result<u64> {
        self.table.len().map_err(convert_error)
    }

    pub fn get<T>(&self, key: &[u8], take: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
        Ok(self.table.get(key).map_err(convert_error)?.map(|value| take(value.value())))
    }

    /// Visits entries, nearest first, until `visit` returns false.
    pub fn scan(&self, seek: Seek, mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool>) -> Result<()> {
        let (table, bound) = (&self.table, seek.to_bound());
        let mut cursor =
            if seek.is_forward { table.lower_bound(bound) } else { table.upper_bound(bound) }.map_err(convert_error)?;
        while let Some((key, value)) =
            if seek.is_forward { cursor.next() } else { cursor.prev() }.map_err(convert_error)?
            && visit(key.value(), value.value())?
        {}
        Ok(())
    }
}
