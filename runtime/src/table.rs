//! The one table of entry points. Each is documented at the function it names.

use crate::entry::{Answer, Entry, Parameter, argument, entries};
use crate::{file, inspect, library, measure, number, process, sort, stdio, text};

entries! {
    pure {
        mycc_number_decode(Read, Integer, Write) = number::decode;
        mycc_number_encode(Integer, Integer, Integer, Write) = number::encode;
        mycc_number_is_valid(Read, Integer) = number::is_valid;
        mycc_number_is_usable(Read, Integer) = number::is_usable;
        mycc_number_move(Read, Integer, Write, Integer) = number::move_digits;
        mycc_number_display(Read, Integer, Write) = number::display;
        mycc_number_from_text(Read, Integer, Write) = number::from_text;
        mycc_number_parse(Read, Read, Write) = number::parse;
        mycc_number_edit(Integer, Integer, Read, Write) = number::edit;
        mycc_number_unedit(Read, Read, Write) = number::unedit;
        mycc_number_evaluate(Read, Write, Write) = number::evaluate;
        mycc_text_compare(Read, Read, Read) = text::compare;
        mycc_text_compare_repeated(Read, Read, Read) = text::compare_repeated;
        mycc_text_move(Read, Write, Integer) = text::move_padded;
        mycc_text_repeat(Write, Integer) = text::repeat;
        mycc_text_translate(Read, Write, Read) = text::translate;
        mycc_text_count(Read, Read) = text::count;
        mycc_text_find(Read, Read) = text::find;
        mycc_text_find_any(Read, Integer) = text::find_any;
        mycc_text_leading(Read, Integer) = text::leading;
        mycc_text_trailing(Read, Integer) = text::trailing;
        mycc_text_function(Integer, Read, Write) = text::function;
        mycc_inspect_tally(Read, Read, Write) = inspect::tally;
        mycc_inspect_replace(Write, Read) = inspect::replace;
        mycc_inspect_convert(Write, Read) = inspect::convert;
        mycc_inspect_delimit(Read, Read) = inspect::delimit;
        mycc_inspect_substitute(Read, Read, Write) = inspect::substitute;
        mycc_sort_table(Write, Integer, Read) = sort::table;
        mycc_library_bytes(Integer, Read, Write) = library::on_bytes;
        mycc_library_sleep(Integer) = library::sleep;
        mycc_display(Read, Integer) = stdio::display;
    }
    stateful {
        mycc_accept(Integer, Read, Write) = process::accept;
        mycc_assign(Integer, Read) = process::assign;
        mycc_switch(Integer, Integer) = process::switch;
        mycc_random(Integer) = process::random;
        mycc_program_register(Read, Integer, Integer) = process::register_program;
        mycc_program_find(Read, Integer) = process::find_program;
        mycc_report(Read, Integer, Integer, Integer) = process::report;
        mycc_report_bytes(Read, Integer, Read) = process::report_bytes;
        mycc_profile_mark(Read, Integer) = measure::mark;
        mycc_profile_report() = measure::report_profile;
        mycc_coverage_write(Read, Read, Read) = measure::write_coverage;
        mycc_finish() = file::transaction::finish;
        mycc_file_define(Read, Read) = file::define;
        mycc_file_open(Integer, Integer, Read) = file::open;
        mycc_file_close(Integer, Integer) = file::close;
        mycc_file_read(Integer, Write, Integer, Integer) = file::read;
        mycc_file_write(Integer, Read, Integer) = file::write;
        mycc_file_rewrite(Integer, Read, Integer) = file::rewrite;
        mycc_file_delete(Integer, Read, Integer) = file::delete;
        mycc_file_start(Integer, Read, Integer, Integer, Integer) = file::start;
        mycc_file_linage(Integer, Integer, Integer, Integer, Integer) = file::set_linage;
        mycc_file_position(Integer) = file::get_position;
        mycc_file_mode(Integer) = file::get_mode;
        mycc_file_commit() = file::transaction::commit;
        mycc_file_enable_rollback() = file::transaction::enable_rollback;
        mycc_file_rollback() = file::transaction::roll_back;
        mycc_file_options(Integer, Integer, Integer, Integer) = file::set_options;
        mycc_file_phrases(Integer, Integer, Integer, Integer) = file::set_phrases;
        mycc_file_unlock(Integer) = file::unlock;
        mycc_file_report(Read, Integer, Integer) = file::report;
        mycc_sort_begin(Integer, Read) = file::begin_sort;
        mycc_sort_release(Integer, Read) = file::release;
        mycc_sort_return(Integer, Write) = file::return_record;
        mycc_library_files(Integer, Read, Read) = library::on_files;
        mycc_library_describe(Read, Write) = library::describe_file;
    }
}
