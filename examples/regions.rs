//! hwprof's regions from Rust. Without the library they do nothing.
use std::ffi::CStr;
use std::os::raw::{c_char, c_void};

/// The start of `struct hwprof_api` in hwprof.h.
#[repr(C)]
struct Api {
    size: usize,
    begin: extern "C" fn(*const c_char),
    end: extern "C" fn(*const c_char),
    start: extern "C" fn(),
    stop: extern "C" fn(),
    reset: extern "C" fn(),
}

type Interface = extern "C" fn() -> Option<&'static Api>;

extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> Option<Interface>;
}

thread_local! {
    static API: Option<&'static Api> =
        unsafe { dlsym(std::ptr::null_mut(), b"hwprof_interface\0".as_ptr().cast()) }
            .and_then(|interface| interface());
}

/// It holds a raw pointer, so it cannot be sent to another thread.
struct Region(*const c_char);

impl Region {
    fn new(name: &'static [u8]) -> Self {
        let name = CStr::from_bytes_with_nul(name).expect("a name ends with NUL");
        API.with(|api| api.map(|api| (api.begin)(name.as_ptr())));
        Self(name.as_ptr())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        API.with(|api| api.map(|api| (api.end)(self.0)));
    }
}

fn work(batch: u64) {
    std::thread::sleep(std::time::Duration::from_micros(100 * batch));
}

fn main() {
    work(100); // a warm-up, which the reset leaves out
    API.with(|api| api.map(|api| (api.reset)()));
    for batch in 0..10 {
        let _region = Region::new(b"batch\0");
        work(batch);
    }
}
