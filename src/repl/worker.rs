//! The process that holds the session, the copy of it that waits in case of a crash, and the messages to and from it.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use super::interpreter::Interpreter;
use crate::cli::Options;
use crate::failure::{Failure, Outcome};
use crate::output;
use crate::process::{self, OnSignal};

pub enum Request {
    Run(String),
    /// The names that start with this.
    Complete(String),
    Quit,
}

#[derive(PartialEq)]
pub enum Reply {
    Done,
    Failed,
    Names(Vec<String>),
}

/// The editing process's hold on the worker.
pub struct Worker {
    socket: UnixStream,
    /// A byte wakes the checkpoint, and closing this ends it.
    alarm: PipeWriter,
    process: libc::pid_t,
    /// Readable once the worker has ended. The socket cannot tell, since the checkpoint keeps it open.
    ended: OwnedFd,
    checkpoint: Option<libc::pid_t>,
    is_interactive: bool,
}

fn lost(error: io::Error) -> Failure {
    process::system_failure("reach the session's process", &error)
}

impl Worker {
    /// Returns at once, so that the headers are read while the user types.
    pub fn start(options: &Options, is_interactive: bool) -> Outcome<Self> {
        // SAFETY: these calls take no pointers.
        unsafe {
            // The checkpoint becomes our child, should the worker end.
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            // A write after a fork splits a huge page into 512, which every later fork has to copy the entries of.
            libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64);
        }
        let ((socket, theirs), (bell, alarm)) = (UnixStream::pair().map_err(lost)?, io::pipe().map_err(lost)?);
        let mut ours = Some((socket, alarm));
        let process = process::spawn(|| {
            ours.take();
            serve(options, theirs, bell)
        })?;
        if is_interactive {
            process::on_signals(&[libc::SIGINT, libc::SIGQUIT], OnSignal::Ignore);
        }
        let (socket, alarm) = ours.ok_or(Failure::Reported)?;
        Ok(Self { socket, alarm, process, ended: watch(process)?, checkpoint: None, is_interactive })
    }

    pub fn restart(&mut self, options: &Options) -> Outcome<()> {
        self.finish();
        Self::start(options, self.is_interactive).map(|fresh| *self = fresh)
    }

    pub fn ask(&mut self, request: &Request) -> Outcome<Reply> {
        // A thread or a timer may have ended the worker while it was idle.
        if self.checkpoint.is_some() && self.has_ended(0)? {
            self.recover()?;
        }
        if self.checkpoint.is_none() {
            self.answer()?.ok_or(Failure::Reported)?;
        }
        let message = match request {
            Request::Run(text) => json!({ "run": text }),
            Request::Complete(start) => json!({ "complete": start }),
            Request::Quit => json!({}),
        };
        send(&self.socket, &message).map_err(lost)?;
        match self.answer()? {
            Some(answer) => Ok(match answer["names"].as_array() {
                Some(names) => Reply::Names(names.iter().filter_map(Value::as_str).map(str::to_owned).collect()),
                None if answer["failed"] == true => Reply::Failed,
                None => Reply::Done,
            }),
            None if matches!(request, Request::Quit) => Ok(Reply::Done),
            None => self.recover().map(|()| Reply::Failed),
        }
    }

    /// Lets the session end as a program does, closing its files.
    pub fn finish(&mut self) {
        if self.ask(&Request::Quit).is_ok() {
            _ = process::wait(self.process);
        }
    }

    /// `None` if the worker ended first.
    fn answer(&mut self) -> Outcome<Option<Value>> {
        if self.has_ended(-1)? {
            return Ok(None);
        }
        let Ok(answer) = receive(&self.socket) else { return Ok(None) };
        self.checkpoint = answer["checkpoint"].as_i64().map(|id| id as libc::pid_t).or(self.checkpoint);
        Ok(Some(answer))
    }

    /// Waits so many milliseconds, or for ever, until the worker answers or ends.
    fn has_ended(&self, timeout: i32) -> Outcome<bool> {
        let files = [self.socket.as_raw_fd(), self.ended.as_raw_fd()];
        let mut files = files.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: the array holds as many entries as the call is told.
        process::retrying(|| unsafe { libc::poll(files.as_mut_ptr(), 2, timeout) }).map_err(lost)?;
        Ok(files[0].revents == 0 && files[1].revents != 0)
    }

    /// Says how the worker ended, and puts the checkpoint in its place.
    fn recover(&mut self) -> Outcome<()> {
        let status = process::wait(self.process).map_err(lost)?.status;
        let cause = match status.signal() {
            // No one is reading any more.
            Some(libc::SIGPIPE) if !self.is_interactive => return Err(Failure::Reported),
            Some(libc::SIGINT) => "\nInterrupted. ".to_owned(),
            Some(libc::SIGSEGV | libc::SIGBUS | libc::SIGFPE | libc::SIGILL) => String::new(),
            Some(signal) => format!("error: {}\n", mycc_host::describe_signal(signal)),
            None => format!("The program ended with status {}. ", process::shell_status(status)),
        };
        output::to_stderr(&format!("{cause}The session is as it was before this input.\n"));
        self.process = self.checkpoint.take().ok_or(Failure::Reported)?;
        self.ended = watch(self.process)?;
        self.alarm.write_all(&[0]).map_err(lost)
    }
}

fn watch(process: libc::pid_t) -> Outcome<OwnedFd> {
    // SAFETY: the call gives a new descriptor, or fails.
    unsafe {
        let descriptor = process::retrying(|| libc::syscall(libc::SYS_pidfd_open, process, 0) as i32).map_err(lost)?;
        Ok(OwnedFd::from_raw_fd(descriptor))
    }
}

fn send(mut socket: &UnixStream, message: &Value) -> io::Result<()> {
    let text = message.to_string();
    socket.write_all(&[&text.len().to_le_bytes(), text.as_bytes()].concat())
}

fn receive(mut socket: &UnixStream) -> io::Result<Value> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    Ok(serde_json::from_reader(io::BufReader::new(socket.take(u64::from_le_bytes(length))))?)
}

/// The worker's life.
fn serve(options: &Options, socket: UnixStream, mut bell: PipeReader) -> Outcome<i32> {
    hold_interrupts(true);
    process::on_signals(&[libc::SIGINT, libc::SIGQUIT], OnSignal::Default);
    let mut interpreter = Interpreter::new(options.clone())?;
    let (mut checkpoint, mut failed) = (None, false);
    loop {
        checkpoint = Some(leave_checkpoint(checkpoint, &mut bell)?);
        let mut answer = json!({ "checkpoint": checkpoint, "failed": failed });
        let request = loop {
            let request = send(&socket, &answer).and_then(|()| receive(&socket)).unwrap_or_default();
            let Some(start) = request["complete"].as_str() else { break request };
            answer = json!({ "names": interpreter.complete(start) });
        };
        hold_interrupts(false);
        let Some(text) = request["run"].as_str() else {
            checkpoint.map(kill).map(process::wait);
            return Ok(0);
        };
        let this = std::process::id();
        failed = interpreter.take(text).map_err(Failure::report).is_err();
        if std::process::id() != this {
            // SAFETY: the input called `fork`, and this is the child, which has no more to do.
            unsafe { libc::_exit(0) }
        }
        hold_interrupts(true);
    }
}

/// Returns in this process, and later in the copy if that has to take over. Each gets a checkpoint of its own.
fn leave_checkpoint(last: Option<libc::pid_t>, bell: &mut PipeReader) -> Outcome<libc::pid_t> {
    // Dying takes as long as forking, so the two go on at once.
    let mut dying = last.map(kill);
    loop {
        // SAFETY: the copy only reads a pipe until it is all that is left of the session. The C library and the
        // engines take their locks round a fork, so other threads leave it none held.
        unsafe {
            match libc::fork() {
                -1 => return Err(process::system_failure("keep a checkpoint", &io::Error::last_os_error())),
                0 if bell.read_exact(&mut [0]).is_err() => libc::_exit(0),
                0 => (dying, _) = (None, libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)),
                copy => {
                    dying.map(process::wait);
                    return Ok(copy);
                }
            }
        }
    }
}

fn kill(checkpoint: libc::pid_t) -> libc::pid_t {
    // SAFETY: it is our own child, not yet waited for.
    unsafe { libc::kill(checkpoint, libc::SIGKILL) };
    checkpoint
}

/// The terminal's keys may stop only an input that is running. Those pressed before it are dropped.
fn hold_interrupts(holds: bool) {
    // SAFETY: these calls only change this thread's signal mask, through valid pointers.
    unsafe {
        let mut keys = std::mem::zeroed();
        libc::sigemptyset(&mut keys);
        [libc::SIGINT, libc::SIGQUIT].into_iter().for_each(|signal| _ = libc::sigaddset(&mut keys, signal));
        while !holds && libc::sigtimedwait(&keys, std::ptr::null_mut(), &std::mem::zeroed()) > 0 {}
        libc::pthread_sigmask(if holds { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK }, &keys, std::ptr::null_mut());
    }
}
