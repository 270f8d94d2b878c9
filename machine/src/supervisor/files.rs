//! System calls on files and clocks, which the host carries out once their arguments have been checked.
//!
//! The guest's descriptors are the host process's, except that it can reach neither physical memory's file nor the
//! host's own memory through `/proc`.

use super::{Direction, failure};
use crate::Process;
use crate::fault::Served;
use crate::memory::Access;
use std::ops::Range;

#[derive(Clone, Copy)]
enum Argument {
    Word,
    Descriptor,
    Path,
    /// A buffer whose length is the next argument.
    Input,
    Output,
    /// A structure of this size, or null.
    InputOf(u64),
    OutputOf(u64),
}
use Argument::*;

/// The host's number and the arguments of a call that means the same on RV64 and on x86-64.
fn shared_call(number: u64) -> Option<(libc::c_long, &'static [Argument])> {
    Some(match number {
        17 => (libc::SYS_getcwd, &[Output, Word]),
        23 => (libc::SYS_dup, &[Descriptor]),
        24 => (libc::SYS_dup3, &[Descriptor, Descriptor, Word]),
        32 => (libc::SYS_flock, &[Descriptor, Word]),
        34 => (libc::SYS_mkdirat, &[Descriptor, Path, Word]),
        35 => (libc::SYS_unlinkat, &[Descriptor, Path, Word]),
        36 => (libc::SYS_symlinkat, &[Path, Descriptor, Path]),
        37 => (libc::SYS_linkat, &[Descriptor, Path, Descriptor, Path, Word]),
        45 => (libc::SYS_truncate, &[Path, Word]),
        46 => (libc::SYS_ftruncate, &[Descriptor, Word]),
        48 => (libc::SYS_faccessat, &[Descriptor, Path, Word]),
        49 => (libc::SYS_chdir, &[Path]),
        50 => (libc::SYS_fchdir, &[Descriptor]),
        52 => (libc::SYS_fchmod, &[Descriptor, Word]),
        53 => (libc::SYS_fchmodat, &[Descriptor, Path, Word]),
        54 => (libc::SYS_fchownat, &[Descriptor, Path, Word, Word, Word]),
        55 => (libc::SYS_fchown, &[Descriptor, Word, Word]),
        56 => (libc::SYS_openat, &[Descriptor, Path, Word, Word]),
        57 => (libc::SYS_close, &[Descriptor]),
        59 => (libc::SYS_pipe2, &[OutputOf(8), Word]),
        61 => (libc::SYS_getdents64, &[Descriptor, Output, Word]),
        62 => (libc::SYS_lseek, &[Descriptor, Word, Word]),
        63 => (libc::SYS_read, &[Descriptor, Output, Word]),
        64 => (libc::SYS_write, &[Descriptor, Input, Word]),
        67 => (libc::SYS_pread64, &[Descriptor, Output, Word, Word]),
        68 => (libc::SYS_pwrite64, &[Descriptor, Input, Word, Word]),
        78 => (libc::SYS_readlinkat, &[Descriptor, Path, Output, Word]),
        82 => (libc::SYS_fsync, &[Descriptor]),
        83 => (libc::SYS_fdatasync, &[Descriptor]),
        88 => (libc::SYS_utimensat, &[Descriptor, Path, InputOf(32), Word]),
        113 => (libc::SYS_clock_gettime, &[Word, OutputOf(16)]),
        114 => (libc::SYS_clock_getres, &[Word, OutputOf(16)]),
        153 => (libc::SYS_times, &[OutputOf(32)]),
        165 => (libc::SYS_getrusage, &[Word, OutputOf(144)]),
        166 => (libc::SYS_umask, &[Word]),
        169 => (libc::SYS_gettimeofday, &[OutputOf(16), OutputOf(8)]),
        173 => (libc::SYS_getppid, &[]),
        174 => (libc::SYS_getuid, &[]),
        175 => (libc::SYS_geteuid, &[]),
        176 => (libc::SYS_getgid, &[]),
        177 => (libc::SYS_getegid, &[]),
        179 => (libc::SYS_sysinfo, &[OutputOf(112)]),
        276 => (libc::SYS_renameat2, &[Descriptor, Path, Descriptor, Path, Word]),
        278 => (libc::SYS_getrandom, &[Output, Word, Word]),
        291 => (libc::SYS_statx, &[Descriptor, Path, Word, Word, OutputOf(256)]),
        439 => (libc::SYS_faccessat2, &[Descriptor, Path, Word, Word]),
        _ => return None,
    })
}

pub(super) fn errno() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO)
}

impl Process {
    pub(super) fn file_call(&mut self, number: u64) -> Served<u64> {
        let words @ [a, b, c, d, ..] = self.arguments::<6>();
        let (host_number, arguments): (_, &[Argument]) = match (number, b as i32) {
            (25, 0..=4 | libc::F_DUPFD_CLOEXEC) => (libc::SYS_fcntl, &[Descriptor, Word, Word]),
            (25, libc::F_GETLK..=libc::F_SETLKW) => (libc::SYS_fcntl, &[Descriptor, Word, OutputOf(32)]),
            (25, _) => return Ok(failure(libc::EINVAL)),
            (29, _) if b == libc::TCGETS => (libc::SYS_ioctl, &[Descriptor, Word, OutputOf(36)]),
            (29, _) if b == libc::TIOCGWINSZ => (libc::SYS_ioctl, &[Descriptor, Word, OutputOf(8)]),
            (29, _) => return Ok(failure(libc::ENOTTY)),
            (63, _) if self.must_poll() => return self.transfer(Direction::Read, a, &[[b, c]], None),
            (64, _) if self.must_poll() || self.threads.current().partial_write.is_some() => {
                return self.transfer(Direction::Write, a, &[[b, c]], None);
            }
            (65, _) => return self.transfer_vector(Direction::Read, [a, b, c], None),
            (66, _) => return self.transfer_vector(Direction::Write, [a, b, c], None),
            (69, _) => return self.transfer_vector(Direction::Read, [a, b, c], Some(d as i64)),
            (70, _) => return self.transfer_vector(Direction::Write, [a, b, c], Some(d as i64)),
            (79, _) => return self.status(a, Some(b), c, d as i32),
            (80, _) => return self.status(a, None, b, libc::AT_EMPTY_PATH),
            _ => match shared_call(number) {
                Some(call) => call,
                None => return Ok(failure(libc::ENOSYS)),
            },
        };
        let result = self.host_call(host_number, arguments, &words)?;
        if host_number == libc::SYS_openat && result as i64 >= 0 && !self.may_use(result as i32) {
            self.host_call(libc::SYS_close, &[Word], &[result])?;
            return Ok(failure(libc::EACCES));
        }
        Ok(result)
    }

    fn host_call(&mut self, number: libc::c_long, arguments: &[Argument], words: &[u64]) -> Served<u64> {
        let mut host = [0; 6];
        for (index, &argument) in arguments.iter().enumerate() {
            let word = words[index];
            host[index] = match argument {
                Descriptor => self.descriptor(word) as u64,
                Word => word,
                Path | InputOf(_) | OutputOf(_) if word == 0 => 0,
                Path => self.memory.terminated(word, 1)? as u64,
                Input => self.memory.check(word, words[index + 1], Access::READ)? as u64,
                InputOf(size) => self.memory.check(word, size, Access::READ)? as u64,
                Output => self.memory.bytes_mut(word, words[index + 1])?.as_mut_ptr() as u64,
                OutputOf(size) => self.memory.bytes_mut(word, size)?.as_mut_ptr() as u64,
            };
        }
        // SAFETY: every pointer that the call follows was checked above, for the length that the call uses.
        let result = unsafe { libc::syscall(number, host[0], host[1], host[2], host[3], host[4], host[5]) };
        Ok(if result == -1 { failure(errno()) } else { result as u64 })
    }

    /// The host's descriptor for the guest's, which is invalid if it is the supervisor's own.
    pub(crate) fn descriptor(&self, word: u64) -> i32 {
        if word as i32 == self.memory.physical().descriptor() { -1 } else { word as i32 }
    }

    /// Whether the guest may keep a file that it has just opened.
    pub(crate) fn may_use(&self, descriptor: i32) -> bool {
        // SAFETY: zeros are valid for both structures, which the calls only fill in.
        unsafe {
            let (mut status, mut system) = (std::mem::zeroed(), std::mem::zeroed::<libc::statfs>());
            let writes = libc::fcntl(descriptor, libc::F_GETFL) & libc::O_ACCMODE != libc::O_RDONLY;
            libc::fstat(descriptor, &mut status) == 0
                && !self.memory.physical().is_same_file(&status)
                && !(writes && libc::fstatfs(descriptor, &mut system) == 0 && system.f_type == libc::PROC_SUPER_MAGIC)
        }
    }

    /// `newfstatat`, whose structure is laid out differently on RV64.
    fn status(&mut self, descriptor: u64, path: Option<u64>, address: u64, flags: i32) -> Served<u64> {
        let path = path.map_or(Ok(c"".as_ptr().cast()), |path| self.memory.terminated(path, 1))?;
        // SAFETY: zeros are a valid `stat`.
        let mut host: libc::stat = unsafe { std::mem::zeroed() };
        // SAFETY: the path is a checked C string.
        if unsafe { libc::fstatat(self.descriptor(descriptor), path.cast(), &mut host, flags) } != 0 {
            return Ok(failure(errno()));
        }
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let identity =
            [host.st_dev, host.st_ino, pair(host.st_mode, host.st_nlink as u32), pair(host.st_uid, host.st_gid)];
        let sizes = [host.st_rdev as i64, 0, host.st_size, host.st_blksize, host.st_blocks];
        let times = [
            host.st_atime,
            host.st_atime_nsec,
            host.st_mtime,
            host.st_mtime_nsec,
            host.st_ctime,
            host.st_ctime_nsec,
            0,
        ];
        let words = identity.into_iter().chain(sizes.into_iter().chain(times).map(|field| field as u64));
        self.memory.write(address, &words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
        Ok(0)
    }

    pub(super) fn read_file_into(&mut self, descriptor: u64, offset: u64, mut pages: Range<u64>) -> Result<(), i32> {
        let first = pages.start;
        while !pages.is_empty() {
            let words = [descriptor, pages.start, pages.end - pages.start, offset.wrapping_add(pages.start - first)];
            match self.host_call(libc::SYS_pread64, &[Descriptor, Output, Word, Word], &words).map(|done| done as i64) {
                Ok(0) => break,
                Ok(done @ 1..) => pages.start += done as u64,
                Ok(failed) => return Err(-failed as i32),
                Err(_) => return Err(libc::EFAULT),
            }
        }
        Ok(())
    }
}
