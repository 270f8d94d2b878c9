//! Reads and writes that may block: none may hold up another thread or a signal handler, and each is one host call.

use std::time::Duration;

use super::failure;
use super::files::errno;
use crate::Process;
use crate::fault::Served;
use crate::isa::Register;
use crate::memory::Access;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

fn is_blocking(descriptor: i32) -> bool {
    // SAFETY: reads a descriptor's flags.
    unsafe { libc::fcntl(descriptor, libc::F_GETFL) & libc::O_NONBLOCK == 0 }
}

fn is_pipe(descriptor: i32) -> bool {
    // SAFETY: reads a pipe's capacity, and fails for any other descriptor.
    unsafe { libc::fcntl(descriptor, libc::F_GETPIPE_SZ) > 0 }
}

impl Process {
    /// Whether a blocked host call would hold up another thread, or a handler after which the call is restarted.
    #[inline]
    pub(crate) fn must_poll(&self) -> bool {
        self.threads.has_others() || self.kernel.signals.restart_policy == Some(true)
    }

    /// Whether the call on the host's `descriptor` must be retried after another thread or a signal handler has run.
    pub(crate) fn must_retry(&self, descriptor: i32, direction: Direction) -> bool {
        let events = if direction == Direction::Read { libc::POLLIN } else { libc::POLLOUT };
        // SAFETY: polls one valid request. A signal always interrupts `poll`.
        let poll =
            |timeout| unsafe { libc::poll(&mut libc::pollfd { fd: descriptor, events, revents: 0 }, 1, timeout) };
        self.must_poll()
            && descriptor >= 0
            && poll(0) <= 0
            && is_blocking(descriptor)
            && (self.threads.has_others() || super::has_caught_signals() || poll(-1) < 0)
    }

    /// Has the supervisor call executed again, and returns the value that keeps its first argument.
    pub(crate) fn retry_later(&mut self) -> u64 {
        self.cpu.registers_mut().pc -= 4;
        self.pause(Duration::from_millis(1));
        self.register(Register::A0)
    }

    /// `readv` and `writev`, or with an `offset`, `preadv` and `pwritev`.
    pub(super) fn transfer_vector(
        &mut self,
        direction: Direction,
        [descriptor, list, count]: [u64; 3],
        offset: Option<i64>,
    ) -> Served<u64> {
        if count > libc::UIO_MAXIOV as u64 || offset.is_some_and(i64::is_negative) {
            return Ok(failure(libc::EINVAL));
        }
        let mut buffers = Vec::new();
        for entry in (0..count).map(|index| list.wrapping_add(16 * index)) {
            buffers.push([self.memory.read_u64(entry)?, self.memory.read_u64(entry + 8)?]);
        }
        self.transfer(direction, descriptor, &buffers, offset)
    }

    /// `buffers` holds guest addresses and lengths.
    pub(super) fn transfer(
        &mut self,
        direction: Direction,
        descriptor: u64,
        buffers: &[[u64; 2]],
        offset: Option<i64>,
    ) -> Served<u64> {
        let descriptor = self.descriptor(descriptor);
        let mut vector = Vec::with_capacity(buffers.len());
        for &[address, length] in buffers {
            let start = match direction {
                Direction::Read => self.memory.bytes_mut(address, length)?.as_mut_ptr(),
                Direction::Write => self.memory.check(address, length, Access::READ)?,
            };
            vector.push(libc::iovec { iov_base: start.cast(), iov_len: length as usize });
        }
        let total: usize = vector.iter().map(|buffer| buffer.iov_len).sum();
        let may_block = total > 0 && offset.is_none();
        let is_resumed = self.threads.current().partial_write.is_some();
        if may_block
            && direction == Direction::Write
            && total > libc::PIPE_BUF
            && (is_resumed || self.threads.has_others())
            && is_pipe(descriptor)
            && is_blocking(descriptor)
        {
            return Ok(self.write_to_pipe(descriptor, &vector));
        } else if may_block && self.must_retry(descriptor, direction) {
            return Ok(self.retry_later());
        }
        let call = if direction == Direction::Read { libc::preadv2 } else { libc::pwritev2 };
        // SAFETY: each buffer was checked above. An offset of -1 means the file's position.
        let result = unsafe { call(descriptor, vector.as_ptr(), vector.len() as i32, offset.unwrap_or(-1), 0) };
        Ok(if result < 0 { failure(errno()) } else { result as u64 })
    }

    /// Writes more than a pipe takes at once, whose reader may be another thread, over as many retries as that needs.
    fn write_to_pipe(&mut self, descriptor: i32, vector: &[libc::iovec]) -> u64 {
        let stack_pointer = self.register(Register::SP);
        let progress = self.threads.current_mut().partial_write.take_if(|&mut (caller, _)| caller == stack_pointer);
        let (mut written, mut buffer_start) = (progress.map_or(0, |(_, count)| count), 0);
        for buffer in vector {
            while written < buffer_start + buffer.iov_len {
                if self.must_retry(descriptor, Direction::Write) {
                    self.threads.current_mut().partial_write = Some((stack_pointer, written));
                    return self.retry_later();
                }
                let offset = written.saturating_sub(buffer_start);
                let length = (buffer.iov_len - offset).min(libc::PIPE_BUF);
                // SAFETY: the range is within a buffer that the caller checked.
                match unsafe { libc::write(descriptor, buffer.iov_base.byte_add(offset), length) } {
                    ..0 => return if written == 0 { failure(errno()) } else { written as u64 },
                    count => written += count as usize,
                }
            }
            buffer_start += buffer.iov_len;
        }
        written as u64
    }
}
