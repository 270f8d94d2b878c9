//! Calls a function of the host's library: takes LP64D arguments, checks them, and passes them as x86-64 does.

use super::catalogue::Listed;
use crate::Process;
use crate::fault::Served;
use crate::isa::Register;
use crate::memory::Access;
use std::arch::asm;
use std::ffi::{CStr, CString};

const BOX: u64 = 0xffff_ffff << 32;
const TM_SIZE: u64 = size_of::<libc::tm>() as u64;
const ZONE_OFFSET: u64 = std::mem::offset_of!(libc::tm, tm_zone) as u64;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Real {
    Float,
    Double,
    Extended,
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum Kind {
    Void,
    Int,
    Long,
    Real(Real),
    Complex(Real),
    /// With the width of a character, and the argument that bounds it.
    String(u64, Option<usize>),
    /// Its size is a constant times some arguments.
    Buffer {
        access: Access,
        constant: u64,
        factors: [Option<usize>; 2],
    },
    End,
    Pointer,
    Stream,
    Descriptor,
    Time {
        written: bool,
    },
}

pub struct Function {
    address: *const (),
    result: Kind,
    /// With whether each may be null.
    parameters: Vec<(Kind, bool)>,
}

fn parse(word: &str, real: &str) -> Option<Kind> {
    let (name, detail) = word.split_once(':').unwrap_or((word, ""));
    let precision = |name| match name {
        "float" => Some(Real::Float),
        "double" => Some(Real::Double),
        "extended" => Some(Real::Extended),
        _ => None,
    };
    Some(match name.trim_end_matches('?') {
        "void" => Kind::Void,
        "int" => Kind::Int,
        "long" => Kind::Long,
        "real" => Kind::Real(precision(real)?),
        "complex" => Kind::Complex(precision(real)?),
        "text" => Kind::String(1, detail.parse().ok()),
        "wide" => Kind::String(4, detail.parse().ok()),
        name @ ("in" | "out") => {
            let mut arguments = detail.split('*').filter_map(|factor| factor.strip_prefix('@')?.parse().ok());
            let constant = match detail {
                "real" => 4 << precision(real)? as u64,
                _ => detail.split('*').filter_map(|factor| factor.parse::<u64>().ok()).product(),
            };
            let access = if name == "in" { Access::READ } else { Access::WRITE };
            Kind::Buffer { access, constant, factors: [arguments.next(), arguments.next()] }
        }
        "end" => Kind::End,
        "pointer" => Kind::Pointer,
        "stream" => Kind::Stream,
        "descriptor" => Kind::Descriptor,
        "time" | "time!" => Kind::Time { written: name == "time!" },
        name => Kind::Real(precision(name)?),
    })
}

impl Function {
    pub fn new(listed: &Listed) -> Result<Self, String> {
        let missing = || format!("the host's C library has no `{}`", listed.host_name);
        let name = CString::new(listed.host_name).map_err(|_| missing())?;
        // SAFETY: both names are C strings. Looking in libm also looks in libc, which it depends on.
        let address = unsafe { libc::dlsym(libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY), name.as_ptr()) };
        let kinds = listed.signature.split(' ').map(|word| Some((parse(word, listed.real)?, word.contains('?'))));
        let mut parameters = kinds.collect::<Option<Vec<_>>>().filter(|_| !address.is_null()).ok_or_else(missing)?;
        Ok(Self { address: address.cast(), result: parameters.remove(0).0, parameters })
    }
}

/// The registers and stack words of an x86-64 call, before and after.
#[derive(Default)]
#[repr(C)]
struct HostFrame {
    /// Four `long double`s; the result's come back here too.
    stack: [u64; 8],
    integers: [u64; 6],
    floats: [u64; 4],
    used: [usize; 3],
}

impl HostFrame {
    fn push_integer(&mut self, value: u64) {
        self.integers[self.used[0]] = value;
        self.used[0] += 1;
    }

    fn push_float(&mut self, value: u64) {
        self.floats[self.used[1]] = value;
        self.used[1] += 1;
    }

    fn push_word(&mut self, value: u64) {
        self.stack[self.used[2]] = value;
        self.used[2] += 1;
    }

    /// Returns `rax`, and takes `x87_results` numbers off the x87 stack.
    ///
    /// # Safety
    /// `function` must be sound to call with these arguments, and leave that many numbers.
    unsafe fn call(&mut self, function: *const (), x87_results: u64) -> u64 {
        let result;
        // SAFETY: the caller's promise. The stack stays aligned, and r12 and r13 are preserved by the callee.
        unsafe {
            asm!(
                ".irp offset, 56, 48, 40, 32, 24, 16, 8, 0", "push qword ptr [r12 + \\offset]", ".endr",
                "call rax",
                "add rsp, 64",
                "test r13, r13", "jz 2f", "fstp tbyte ptr [r12]",
                "cmp r13, 1", "je 2f", "fstp tbyte ptr [r12 + 16]",
                "2:",
                in("r12") self.stack.as_mut_ptr(), in("r13") x87_results, inout("rax") function => result,
                in("rdi") self.integers[0], in("rsi") self.integers[1], in("rdx") self.integers[2],
                in("rcx") self.integers[3], in("r8") self.integers[4], in("r9") self.integers[5],
                inout("xmm0") self.floats[0], inout("xmm1") self.floats[1], in("xmm2") self.floats[2], in("xmm3") self.floats[3],
                clobber_abi("C"),
            );
        }
        result
    }
}

impl Process {
    pub(super) fn call_host(&mut self, function: &Function) -> Served<u64> {
        let words = self.arguments::<8>();
        let returns_in_memory = function.result == Kind::Complex(Real::Extended);
        let mut next_word = words.into_iter().skip(returns_in_memory.into());
        let mut next_float = (Register::FA0.0..).map(Register);
        let mut frame = HostFrame::default();
        // What has to be put right afterwards.
        let (mut end, mut stream, mut time) = (0, None, None);
        for &(kind, nullable) in &function.parameters {
            let mut float = || next_float.next().map_or(0, |register| self.register(register));
            let mut word = || next_word.next().unwrap_or(0);
            match kind {
                Kind::Real(Real::Extended) => [word(), word()].into_iter().for_each(|half| frame.push_word(half)),
                Kind::Real(_) => frame.push_float(float()),
                Kind::Complex(Real::Float) => frame.push_float(float() & !BOX | float() << 32),
                Kind::Complex(Real::Double) => [float(), float()].into_iter().for_each(|part| frame.push_float(part)),
                Kind::Complex(Real::Extended) => {
                    let (quarters, _) = self.memory.bytes(word(), 32)?.as_chunks();
                    quarters.iter().for_each(|&quarter| frame.push_word(u64::from_le_bytes(quarter)));
                }
                _ => {
                    let word = word();
                    frame.push_integer(match kind {
                        _ if word == 0 && (nullable || kind == Kind::End) => 0,
                        Kind::String(width, bound) => {
                            self.checked_string(word, width, bound.map(|index| words[index]))?
                        }
                        Kind::Buffer { access, constant, factors } => {
                            let size = factors
                                .into_iter()
                                .flatten()
                                .fold(constant, |size, index| size.saturating_mul(words[index]));
                            self.checked_buffer(word, size, access)?
                        }
                        Kind::End => {
                            end = word;
                            self.checked_buffer(word, 8, Access::WRITE)?
                        }
                        Kind::Stream => stream.insert(self.stream(word)?).host as u64,
                        Kind::Descriptor => self.descriptor(word) as u64,
                        Kind::Time { written } => &raw mut time.insert((word, written, self.read_time(word)?)).2 as u64,
                        _ => word,
                    });
                }
            }
        }

        let x87_results = u64::from(function.result == Kind::Real(Real::Extended)) + 2 * u64::from(returns_in_memory);
        // SAFETY: the catalogue says what the function takes and returns, and every pointer was checked against it.
        let result = self.on_host(|| unsafe { frame.call(function.address, x87_results) })?;

        if end != 0 {
            let pointer = self.memory.read_u64(end)?;
            self.memory.write_u64(end, self.memory.guest_address(pointer).unwrap_or(pointer))?;
        }
        if let Some(stream) = stream {
            self.mirror_flags(stream)?;
        }
        if let Some((address, true, host)) = &time {
            self.write_time(*address, host)?;
            if result == &raw const *host as u64 {
                return Ok(*address);
            }
        }
        self.take_result(function.result, result, &frame)
    }

    fn take_result(&mut self, kind: Kind, result: u64, frame: &HostFrame) -> Served<u64> {
        let floats = match (kind, frame.floats) {
            (Kind::Int, _) => return Ok(result as i32 as u64),
            (Kind::Long, _) => return Ok(result),
            (Kind::Pointer, _) => return Ok(self.memory.guest_address(result).unwrap_or(0)),
            (Kind::String(..), _) if result != 0 => {
                // SAFETY: the catalogue says that it returns a C string or null.
                return self.lasting_copy(unsafe { CStr::from_ptr(result as _) }.to_bytes());
            }
            (Kind::Real(Real::Extended), _) => {
                self.set_register(Register::A1, frame.stack[1] & 0xffff);
                return Ok(frame.stack[0]);
            }
            (Kind::Complex(Real::Extended), _) => {
                self.memory
                    .write(self.register(Register::A0), &frame.stack.map(u64::to_le_bytes).as_flattened()[..32])?;
                return Ok(self.register(Register::A0));
            }
            (Kind::Real(Real::Float) | Kind::Complex(Real::Float), [both, ..]) => [both | BOX, both >> 32 | BOX],
            (Kind::Real(_) | Kind::Complex(_), [first, second, ..]) => [first, second],
            _ => return Ok(0),
        };
        self.set_register(Register::FA0, floats[0]);
        self.set_register(Register(Register::FA0.0 + 1), floats[1]);
        Ok(0)
    }

    /// The host's address of a string that is read up to its terminator, or `bound` characters.
    pub(super) fn checked_string(&self, address: u64, width: u64, bound: Option<u64>) -> Served<u64> {
        match bound.map(|bound| bound.saturating_mul(width)) {
            Some(size)
                if size < 1 << 16
                    && let Ok(start) = self.memory.check(address, size, Access::READ) =>
            {
                Ok(start as u64)
            }
            _ => Ok(self.memory.terminated(address, width).map(|start| start as u64).or_else(|bad| {
                let size = bound.ok_or(bad)?.saturating_mul(width);
                self.memory.check(address, size, Access::READ).map(|start| start as u64)
            })?),
        }
    }

    pub(super) fn checked_buffer(&mut self, address: u64, size: u64, access: Access) -> Served<u64> {
        Ok(match access {
            Access::WRITE => self.memory.get_writable_pointer(address, size)? as u64,
            _ => self.memory.check(address, size, access)? as u64,
        })
    }

    fn read_time(&self, address: u64) -> Served<libc::tm> {
        // SAFETY: the bytes are there, and any are a valid `tm`.
        let time: libc::tm =
            unsafe { self.memory.bytes(address, TM_SIZE)?.as_ptr().cast::<libc::tm>().read_unaligned() };
        // Programs often leave the zone unset, which matters only if they print it.
        let zone = self.memory.terminated(time.tm_zone as u64, 1).unwrap_or(std::ptr::null());
        Ok(libc::tm { tm_zone: zone.cast(), ..time })
    }

    fn write_time(&mut self, address: u64, time: &libc::tm) -> Served {
        let zone = match self.memory.guest_address(time.tm_zone as u64) {
            None if time.tm_zone.is_null() => 0,
            // SAFETY: the library has put one of its own strings there.
            None => self.lasting_copy(unsafe { CStr::from_ptr(time.tm_zone) }.to_bytes())?,
            Some(unchanged) => unchanged,
        };
        // SAFETY: the bytes are there.
        unsafe { self.memory.bytes_mut(address, TM_SIZE)?.as_mut_ptr().cast::<libc::tm>().write_unaligned(*time) };
        Ok(self.memory.write_u64(address + ZONE_OFFSET, zone)?)
    }
}
