//! `mycc debug`: steps through a program on the machine, forwards and backwards.

mod gdb;
mod screen;
mod session;

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;

use mycc_ir::Level;
use mycc_machine::Process;

use super::executable::{Executable, physical_memory};
use crate::cli::Arguments;
use crate::failure::{Failure, Outcome};
use session::Session;

pub fn command(arguments: Arguments) -> Outcome<i32> {
    let (mut input, mut port) = (None, None);
    let mut session = super::open_session(arguments, |arguments| {
        if let Some(number) = super::take_number(arguments, "--gdb")? {
            port = Some(u16::try_from(number).map_err(|_| Failure::Usage(format!("{number} is not a port")))?);
            return Ok(true);
        }
        Ok(arguments.value("--input")?.map(|path| input = Some(PathBuf::from(path))).is_some())
    })?;
    session.options.level.get_or_insert(Level::Unoptimised);
    let (executable, options) = (Executable::obtain(&mut session)?, &session.options);
    let process = executable.load(physical_memory()?, &options.machine.run, &options.program_arguments)?;
    let failed = |error: io::Error| Failure::io("debug", &executable.name, &error);
    let (commands, is_interactive) =
        (io::stdin().as_fd().try_clone_to_owned().map_err(failed)?, io::stdin().is_terminal());
    if let Some(path) = input.or_else(|| port.is_none().then(|| "/dev/null".into())) {
        redirect(&File::open(&path).map_err(|error| Failure::io("read", &path, &error))?, libc::STDIN_FILENO);
    }
    process.unbuffer_output();

    if let Some(port) = port {
        return serve_gdb(process, port).map_err(Failure::Error);
    } else if is_interactive && io::stdout().is_terminal() {
        show_screen(process).map_err(failed)?;
    } else {
        follow_script(Session::new(process), File::from(commands)).map_err(failed)?;
    }
    Ok(0)
}

fn redirect(file: &impl AsRawFd, standard: i32) {
    // SAFETY: a standard descriptor has no owner whose file would change under it.
    unsafe { libc::dup2(file.as_raw_fd(), standard) };
}

/// The program's output goes to a file, which one of the panes shows.
fn show_screen(process: Process) -> io::Result<()> {
    let (terminal, errors) = (io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?);
    let output = tempfile::tempfile()?;
    redirect(&output, libc::STDOUT_FILENO);
    redirect(&output, libc::STDERR_FILENO);
    let result = screen::run(Session::new(process), terminal.into(), output);
    redirect(&errors, libc::STDERR_FILENO);
    result
}

fn follow_script(mut session: Session, commands: File) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{}", session.whereabouts())?;
    for command in io::BufReader::new(commands).lines() {
        match command?.trim() {
            "" => {}
            "quit" | "q" => break,
            command => match session.execute(command, &mut || false) {
                Ok(answer) => writeln!(out, "{answer}")?,
                Err(problem) => writeln!(out, "error: {problem}")?,
            },
        }
    }
    Ok(())
}

fn serve_gdb(process: Process, port: u16) -> Result<i32, String> {
    let failed =
        |error: io::Error| format!("cannot serve gdb on port {port}: {}", mycc_source::describe_io_error(&error));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(failed)?;
    let mut symbols = tempfile::Builder::new().prefix("mycc-symbols").tempfile().map_err(failed)?;
    symbols.write_all(process.symbols.program().map_or(&[], |(elf, _)| elf)).map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    eprintln!("waiting for: gdb-multiarch {} -ex 'target remote {address}'", symbols.path().display());
    let (connection, _) = listener.accept().map_err(failed)?;
    drop(listener);
    gdb::serve(process, connection)
}
