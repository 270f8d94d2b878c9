//! Finds what a program uses but does not define: in our runtime, the libraries it names, and the C library.

use std::cell::LazyCell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use crate::shared_objects::{Import, SharedObject};
use crate::threads::find_thread_wrapper;

/// The handles of the libraries that the program names. They come before the C library, as they would in an executable.
static NAMED_LIBRARIES: RwLock<Vec<usize>> = RwLock::new(Vec::new());

pub struct Libraries {
    /// Of the libraries that the program names, and their dependencies.
    pub(crate) imports: Vec<Import>,
    /// Opened only when something is missing without it, as that takes a tenth of a short run.
    mathematics: LazyCell<*mut c_void>,
}

unsafe extern "C" {
    fn at_quick_exit(function: extern "C" fn()) -> c_int;
}

impl Default for Libraries {
    fn default() -> Self {
        Self {
            imports: Vec::new(),
            // SAFETY: the name is a C string, and glibc's libm runs nothing harmful when loaded.
            mathematics: LazyCell::new(|| unsafe {
                libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL)
            }),
        }
    }
}

impl Libraries {
    /// Whether `-lNAME` means a part of glibc, which is always there.
    pub fn is_standard(name: &str) -> bool {
        matches!(name, "c" | "m" | "pthread" | "dl" | "rt" | "util")
    }

    /// Opens a shared library, by its path or by a bare file name that the system's loader looks for.
    pub fn open(&mut self, path: &Path) -> Result<(), String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        let loaded_count = SharedObject::list_all().len();
        // SAFETY: the path is a C string, and the user asked for this library's code to run. After a failure,
        // `dlerror` gives a C string.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
            if handle.is_null() {
                return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
            }
            NAMED_LIBRARIES.write().unwrap_or_else(PoisonError::into_inner).push(handle as usize);
        }
        self.imports.extend(SharedObject::list_all()[loaded_count..].iter().flat_map(SharedObject::list_imports));
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let linked_in = match name {
            // glibc keeps these three in a static archive, so only a program that was linked with them has them.
            "atexit" => Some(libc::atexit as *const () as usize),
            "at_quick_exit" => Some(at_quick_exit as *const () as usize),
            "pthread_atfork" => Some(libc::pthread_atfork as *const () as usize),
            "dlsym" => Some(look_up_symbol as *const () as usize),
            "dlvsym" => Some(look_up_versioned_symbol as *const () as usize),
            _ => find_thread_wrapper(name).or_else(|| mycc_runtime::address_of(name)),
        };
        linked_in.or_else(|| {
            let name = CString::new(name).ok()?;
            let look_in = |handle| {
                // SAFETY: each handle is open or the default one, and the name is a C string.
                Some(unsafe { look_up_symbol(handle, name.as_ptr()) } as usize).filter(|&address| address != 0)
            };
            look_in(libc::RTLD_DEFAULT).or_else(|| look_in(*self.mathematics))
        })
    }

    /// Whether a library that the program names has its own definition of the C library's `name`.
    pub(crate) fn overrides_libc(&self, name: &str) -> bool {
        !self.imports.is_empty()
            // SAFETY: the names are C strings, and the C library is already loaded.
            && CString::new(name).is_ok_and(|name| unsafe {
                let in_libc = libc::dlsym(libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY), name.as_ptr());
                search_named_libraries(|handle| libc::dlsym(handle, name.as_ptr())).is_some_and(|found| found != in_libc)
            })
    }
}

fn search_named_libraries(look_in: impl Fn(*mut c_void) -> *mut c_void) -> Option<*mut c_void> {
    let handles = NAMED_LIBRARIES.read().unwrap_or_else(PoisonError::into_inner);
    handles.iter().map(|&handle| look_in(handle as *mut c_void)).find(|address| !address.is_null())
}

/// Searches `handle` as the program's executable would.
fn search_scope(handle: *mut c_void, look_in: impl Fn(*mut c_void) -> *mut c_void) -> *mut c_void {
    let is_global = handle == libc::RTLD_DEFAULT || handle == libc::RTLD_NEXT;
    // glibc resolves `RTLD_NEXT` from its return address, which must lie in this executable: so no tail call.
    std::hint::black_box(
        is_global.then(|| search_named_libraries(&look_in)).flatten().unwrap_or_else(|| look_in(handle)),
    )
}

/// `dlsym`.
unsafe extern "C" fn look_up_symbol(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are the caller's for `dlsym`.
    search_scope(handle, |handle| unsafe { libc::dlsym(handle, name) })
}

/// `dlvsym`.
unsafe extern "C" fn look_up_versioned_symbol(
    handle: *mut c_void,
    name: *const c_char,
    version: *const c_char,
) -> *mut c_void {
    // SAFETY: the arguments are the caller's for `dlvsym`.
    search_scope(handle, |handle| unsafe { libc::dlvsym(handle, name, version) })
}
