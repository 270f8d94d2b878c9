//! Applies changes to the B-tree and empties the log.
//!
//! | The tree | Is | Which needs the log to hold the changes |
//! |---|---|---|
//! | Does not exist | Built unseen, and published by one write of the header | No |
//! | Has changed much | Built anew beside the old one, in one transaction | Only if the log has any |
//! | Else | Changed in several transactions. Each reuses the pages that those before it freed, so the file hardly grows. | Yes, so that replaying it makes good an interruption |

use std::ops::Bound;

use super::base::Base;
use super::container::{Container, Header};
use super::entry::Seek;
use super::map::Map;
use super::merge::Merge;
use super::pages::{PAGE_LENGTH, Pages, WritePolicy, get_page_offset};
use super::tree::{self, Key, TABLE, convert_error};
use crate::file::status::Result;

/// A transaction writes this fraction of the tree.
const TRANSACTIONS_PER_TREE: u64 = 40;
const MIN_TRANSACTION_LENGTH: u64 = if cfg!(test) { 8 << 10 } else { 128 << 10 };
/// Changes come in key order, so a page is not needed again. A small cache also keeps the count of written pages timely.
const MAX_CACHE_SIZE: u64 = 128 << 10;
/// After this many new keys in a row, it is worth looking for a gap.
const INSERTION_STREAK: usize = 16;
const PAGES_PER_REGION: u64 = 1 << 20;

/// No page in use lies beyond this.
fn get_tree_end(header: &Header) -> u64 {
    get_page_offset((header.tree_length / PAGE_LENGTH as u64).max(1)).min(header.log_offset)
}

/// An offset for the log that the tree is unlikely to reach when it takes `changes_length` bytes of entries.
pub fn estimate_tree_end(header: &Header, changes_length: u64) -> u64 {
    let tree_end = get_tree_end(header);
    tree_end + tree_end / 4 + 2 * changes_length + 4 * MIN_TRANSACTION_LENGTH
}

/// Whether to build the tree anew, which takes a fraction of the time of changing a third of its entries.
pub fn should_rebuild(map: &Map) -> Result<bool> {
    Ok(map.changes.count_keys() * 3 >= map.base.count_entries()?)
}

/// Afterwards `container` describes the file even if this failed, and the base of `map` may not be used.
pub fn run(container: &mut Container, map: &mut Map, rebuilds: bool) -> Result<()> {
    let tree_end = get_tree_end(&container.header);
    container.move_log(estimate_tree_end(&container.header, map.changes.get_length()))?;
    let is_new = container.header.tree_length == 0;
    let pages = Pages::new(container.clone(), if is_new { WritePolicy::Unpublished } else { WritePolicy::Durable });
    let result = if rebuilds { build_tree(&pages, map) } else { update_tree(&pages, map) };
    let result = result.and_then(|()| Ok(pages.lock().flush()?));
    let store = pages.lock();
    container.clone_from(&store.container);
    // On a full disk, the log needs the space of the pages that were never committed.
    result.inspect_err(|_| {
        container.descriptor.deallocate(tree_end.max(store.published_end)..container.header.log_offset)
    })?;
    let empty = Header::new(get_page_offset(store.tree_length / PAGE_LENGTH as u64));
    let header = Header { tree_header: store.tree_header, tree_length: store.tree_length, ..empty };
    container.switch_header(header.clone())?;
    *container = Container::new(container.descriptor.clone(), header);
    // The next checkpoint frees the space if this fails.
    _ = container.descriptor.truncate(container.get_log_end());
    Ok(())
}

fn open_database(pages: &Pages, cache_size: u64) -> Result<redb::Database> {
    let builder = tree::configure(cache_size.min(MAX_CACHE_SIZE) as usize);
    if pages.lock().tree_length == 0 {
        builder.create_with_backend(pages.clone()).and_then(redb::Database::close).map_err(convert_error)?;
    }
    pad_tree_length(pages);
    builder.create_with_backend(pages.clone()).map_err(convert_error)
}

fn begin_transaction(database: &redb::Database) -> Result<redb::WriteTransaction> {
    let mut transaction = database.begin_write().map_err(convert_error)?;
    // This also makes the commit two-phase, so recovery never has to read a page that was half written.
    transaction.set_quick_repair(true);
    Ok(transaction)
}

/// The base stays readable meanwhile, since redb reuses no page of it before the commit.
fn build_tree(pages: &Pages, map: &mut Map) -> Result<()> {
    let database = open_database(pages, MAX_CACHE_SIZE)?;
    let transaction = begin_transaction(&database)?;
    transaction.delete_table(TABLE).map_err(convert_error)?;
    let mut table = transaction.open_table(TABLE).map_err(convert_error)?;
    let (mut cursor, mut result) = (table.lower_bound_mut(Bound::<&[u8]>::Unbounded).map_err(convert_error)?, Ok(()));
    map.scan(Seek::ALL, |key, value| {
        result = cursor.insert_before(key, value);
        result.is_ok()
    })?;
    result.map_err(convert_error)?;
    cursor.close().map_err(convert_error)?;
    drop(table);
    transaction.commit().map_err(convert_error)?;
    database.close().map_err(convert_error)
}

fn update_tree(pages: &Pages, map: &mut Map) -> Result<()> {
    let total_length = pages.lock().tree_length.max(map.changes.get_length());
    let transaction_length = (total_length / TRANSACTIONS_PER_TREE).max(MIN_TRANSACTION_LENGTH);
    map.base = Base::Empty;
    let (database, mut changes) = (open_database(pages, transaction_length)?, map.changes.open_cursor(Seek::ALL)?);
    while changes.peek().is_some() {
        let page_limit = pages.lock().written_page_count + transaction_length / PAGE_LENGTH as u64;
        let transaction = begin_transaction(&database)?;
        let mut table = transaction.open_table(TABLE).map_err(convert_error)?;
        apply(&mut table, &mut changes, || pages.lock().written_page_count >= page_limit).map_err(convert_error)?;
        drop(table);
        transaction.commit().map_err(convert_error)?;
    }
    database.close().map_err(convert_error)
}

/// redb doubles its length when it grows, and its buddy allocator takes the smallest free block first. Only with a
/// power of two is that never at the far end, so that the pages in use stay together and the rest need no disk space.
fn pad_tree_length(pages: &Pages) {
    let mut store = pages.lock();
    let data_page_count = store.tree_length / PAGE_LENGTH as u64 - 1;
    let trailing_page_count = data_page_count % PAGES_PER_REGION;
    let padding = trailing_page_count.next_power_of_two() - trailing_page_count;
    store.tree_length += padding * PAGE_LENGTH as u64;
}

/// Applies changes until there are none or `is_full` returns true.
fn apply(
    table: &mut redb::Table<Key, &[u8]>,
    changes: &mut Merge,
    is_full: impl Fn() -> bool,
) -> std::result::Result<(), redb::Error> {
    let mut streak = 0;
    while let Some(entry) = changes.peek().filter(|_| !is_full()) {
        let is_insertion = match entry.value {
            Some(value) => table.insert(entry.key, value)?.is_none(),
            None => table.remove(entry.key).map(|_| false)?,
        };
        streak = if is_insertion { streak + 1 } else { 0 };
        if streak % INSERTION_STREAK != INSERTION_STREAK - 1 {
            changes.advance()?;
            continue;
        }
        // Many new keys in a row may all fall in one gap, which a cursor fills far faster, and with full pages.
        let mut cursor = table.lower_bound_mut(Bound::Excluded(entry.key))?;
        let limit = cursor.peek_next()?.map(|(next, _)| next.value().to_vec());
        changes.advance()?;
        while let Some(entry) = changes.peek().filter(|entry| limit.as_deref().is_none_or(|limit| entry.key < limit)) {
            entry.value.map(|value| cursor.insert_before(entry.key, value)).transpose()?;
            changes.advance()?;
        }
        cursor.close()?;
    }
    Ok(())
}
