//! Runs one process at a time, within limits, and keeps a record of all that it left behind.

use std::fs::{self, File};
use std::io::{self, IsTerminal, PipeWriter, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use super::inputs::Inputs;
use crate::failure::{Failure, Outcome};
use crate::process::{self, OnSignal};
use crate::{output, timing};

/// More than this on standard output and error is taken for an endless loop, before it fills the disk.
const MOST_OUTPUT: u64 = 1_000_000_000;
const ENDING_SIGNALS: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

static INTERRUPTION: AtomicI32 = AtomicI32::new(0);

/// The signal that asked this process to end, if one has.
pub fn interruption() -> Option<i32> {
    Some(INTERRUPTION.load(Ordering::Relaxed)).filter(|&signal| signal != 0)
}

pub struct Record {
    /// As a shell gives it.
    pub status: i32,
    pub stdout: PathBuf,
    pub stderr: PathBuf,
    /// What comes before this is the compiler's or the linker's.
    pub stderr_start: u64,
    pub directory: PathBuf,
}

impl Record {
    /// Why a compiler or an engine gave up, in a line.
    pub fn complaint(&self) -> String {
        let text = fs::read(&self.stderr).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let line =
            text.lines().find(|line| line.contains("error") || line.contains("undefined")).or(text.lines().next());
        line.map_or(format!("it ended with status {}", self.status), |line| line.trim_start_matches("error: ").into())
    }
}

pub struct Ended {
    pub time: Duration,
    pub peak_bytes: u64,
    pub record: Record,
}

pub struct Supervisor {
    scratch: tempfile::TempDir,
    inputs: Inputs,
    stdin: Replay,
    timeout: Duration,
    places: u32,
}

impl Supervisor {
    pub fn new(inputs: Inputs, timeout: Duration) -> Outcome<Self> {
        extern "C" fn note(signal: i32) {
            INTERRUPTION.store(signal, Ordering::Relaxed);
        }
        process::on_signals(&ENDING_SIGNALS, OnSignal::Call(note));
        process::on_signals(&[libc::SIGPIPE], OnSignal::Ignore);
        let scratch = output::scratch_directory()?;
        let stdin = Replay::new(scratch.path()).map_err(|error| process::system_failure("read the input", &error))?;
        Ok(Self { scratch, inputs, stdin, timeout, places: 0 })
    }

    /// A name in the scratch directory that nothing has yet.
    pub fn new_path(&mut self, extension: &str) -> PathBuf {
        self.places += 1;
        self.scratch.path().join(self.places.to_string()).with_extension(extension)
    }

    /// Does `work` with the program's standard input, among fresh copies of its files.
    pub fn run_program(&mut self, work: impl FnOnce() -> Outcome<i32>) -> Outcome<Result<Ended, String>> {
        // Every run sees the same path, in case it prints it.
        let (directory, kept) = (self.scratch.path().join("run"), self.new_path("files"));
        fs::create_dir(&directory).map_err(|error| Failure::io("make", &directory, &error))?;
        self.inputs.copy_to(&directory, self.scratch.path())?;
        let variables = self.inputs.variables.clone();
        let stdin = self.stdin.begin().map_err(|error| process::system_failure("pass on the input", &error))?;
        let ended = self.run(stdin, || {
            // SAFETY: the new process has one thread.
            variables.iter().for_each(|(name, value)| unsafe { std::env::set_var(name, value) });
            std::env::set_current_dir(&directory).map_err(|error| Failure::io("enter", &directory, &error))?;
            work()
        })?;
        fs::rename(&directory, &kept).map_err(|error| Failure::io("move", &directory, &error))?;
        Ok(ended.map(|ended| Ended { record: Record { directory: kept, ..ended.record }, ..ended }))
    }

    /// Does `work` in the current directory, with no input.
    pub fn run_tool(&mut self, work: impl FnOnce() -> Outcome<i32>) -> Outcome<Result<Ended, String>> {
        let nothing = File::open("/dev/null").map_err(|error| process::system_failure("open /dev/null", &error))?;
        self.run((nothing.into(), None), work)
    }

    fn run(
        &mut self,
        (stdin, mut feed): (OwnedFd, Option<Feed>),
        work: impl FnOnce() -> Outcome<i32>,
    ) -> Outcome<Result<Ended, String>> {
        let (stdout, stderr) = (self.new_path("stdout"), self.new_path("stderr"));
        let create = |path| File::create(path).map_err(|error| Failure::io("write", path, &error));
        let outputs = [create(&stdout)?, create(&stderr)?];
        let start = Instant::now();
        let child = process::spawn(|| {
            feed.take();
            process::on_signals(&ENDING_SIGNALS, OnSignal::Default);
            process::on_signals(&[libc::SIGPIPE], OnSignal::Default);
            // SAFETY: the descriptors are open, and the new process may arrange its own as it likes.
            unsafe {
                libc::setpgid(0, 0);
                (0..).zip([stdin.as_fd(), outputs[0].as_fd(), outputs[1].as_fd()]).for_each(|(number, file)| {
                    libc::dup2(file.as_raw_fd(), number);
                });
            }
            work()
        })?;
        // SAFETY: both processes make the group, so that it exists whichever runs first.
        unsafe { libc::setpgid(child, child) };
        drop(stdin);
        let watched = self.watch(child, start, feed, &outputs);
        let watched = watched.map_err(|error| process::system_failure("wait for the program", &error))?;
        if interruption().is_some() {
            return Err(Failure::Reported);
        }
        Ok(watched.map(|(ended, time)| {
            let status = process::shell_status(ended.status);
            let record = Record { status, stdout, stderr, stderr_start: 0, directory: PathBuf::new() };
            Ended { time, peak_bytes: ended.peak_bytes, record }
        }))
    }

    /// Feeds the process until it ends or passes a limit, and then ends all that it started.
    fn watch(
        &mut self,
        child: libc::pid_t,
        start: Instant,
        mut feed: Option<Feed>,
        outputs: &[File; 2],
    ) -> io::Result<Result<(process::Ended, Duration), String>> {
        let (has_ended, while_running) = io::pipe()?;
        let waiter = std::thread::spawn(move || {
            let _open = while_running;
            process::wait(child).map(|ended| (ended, start.elapsed()))
        });
        let mut watch =
            || loop {
                let (file, events) = feed.as_ref().map_or((-1, 0), |feed| self.stdin.awaited(feed));
                let mut files = [(has_ended.as_raw_fd(), libc::POLLIN), (file, events)]
                    .map(|(fd, events)| libc::pollfd { fd, events, revents: 0 });
                // SAFETY: the array holds as many entries as the call is told.
                process::retrying(|| unsafe { libc::poll(files.as_mut_ptr(), 2, 20) })?;
                let written = outputs[0].metadata()?.len() + outputs[1].metadata()?.len();
                if files[0].revents != 0 || interruption().is_some() {
                    return io::Result::Ok(Ok(()));
                } else if start.elapsed() > self.timeout {
                    let seconds = self.timeout.as_secs_f64();
                    return Ok(Err(format!("still running after {seconds} s; --timeout sets the limit")));
                } else if written > MOST_OUTPUT {
                    return Ok(Err(format!("it printed more than {}", timing::size_text(MOST_OUTPUT))));
                } else if files[1].revents != 0 {
                    self.stdin.advance(&mut feed)?;
                }
            };
        let kept_limits = watch();
        // SAFETY: the group is the child's own.
        unsafe { libc::kill(-child, libc::SIGKILL) };
        let ended = waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(kept_limits?.map(|()| ended))
    }
}

/// Our standard input, given again to each run.
enum Replay {
    /// A file, and where we were in it.
    File(File, u64),
    /// A pipe, read only as fast as a program takes it, since it may never end.
    Stream { source: Option<File>, kept: File, length: u64 },
}

/// The pipe to one run, and how much has gone down it.
struct Feed {
    pipe: PipeWriter,
    sent: u64,
}

impl Replay {
    /// A terminal gives nothing, since no prompt would be seen.
    fn new(scratch: &Path) -> io::Result<Self> {
        let source = io::stdin().as_fd().try_clone_to_owned().ok().filter(|source| !source.is_terminal());
        let mut source = source.map_or_else(|| File::open("/dev/null"), |source| Ok(source.into()))?;
        Ok(match source.stream_position() {
            Ok(position) => Self::File(source, position),
            Err(_) => Self::Stream { source: Some(source), kept: tempfile::tempfile_in(scratch)?, length: 0 },
        })
    }

    fn begin(&mut self) -> io::Result<(OwnedFd, Option<Feed>)> {
        if let Self::File(file, start) = self {
            file.seek(io::SeekFrom::Start(*start))?;
            return Ok((file.try_clone()?.into(), None));
        }
        io::pipe().map(|(reader, pipe)| (reader.into(), Some(Feed { pipe, sent: 0 })))
    }

    /// What must be ready before [`Self::advance`] can go on without blocking.
    fn awaited(&self, feed: &Feed) -> (RawFd, i16) {
        match self {
            Self::Stream { source: Some(source), length, .. } if feed.sent == *length => {
                (source.as_raw_fd(), libc::POLLIN)
            }
            _ => (feed.pipe.as_raw_fd(), libc::POLLOUT),
        }
    }

    /// Drops the feed, which closes its pipe, when there is no more to send or no one to take it.
    fn advance(&mut self, open: &mut Option<Feed>) -> io::Result<()> {
        let (Self::Stream { source, kept, length }, Some(feed)) = (self, &mut *open) else { return Ok(()) };
        // A pipe that is ready takes this much at once.
        let mut buffer = [0; libc::PIPE_BUF];
        if feed.sent < *length {
            let count = kept.read_at(&mut buffer, feed.sent)?;
            feed.sent += count as u64;
            if feed.pipe.write_all(&buffer[..count]).is_err() {
                *open = None;
            }
        } else if let Some(stream) = source {
            let count = stream.read(&mut buffer)?;
            kept.write_all(&buffer[..count])?;
            *length += count as u64;
            source.take_if(|_| count == 0);
        } else {
            *open = None;
        }
        Ok(())
    }
}
