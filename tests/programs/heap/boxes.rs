//! boxes: as known.cc, with Rust's default allocator.

#[repr(align(128))]
struct Wide([u8; 256]);

/// So that the compiler drops no allocation.
fn keep<T>(block: *const T) {
    let copy = block;
    unsafe { std::ptr::read_volatile(&copy) };
}

#[inline(never)]
fn use_box() {
    keep(&*Box::new([1u8; 40]));
    keep(Box::new(Wide([1; 256])).0.as_ptr());
}

#[inline(never)]
fn use_vec() {
    let mut bytes = vec![0u8; 100];
    keep(bytes.as_ptr());
    bytes.reserve_exact(900);
    keep(bytes.as_ptr());
}

fn main() {
    for _ in 0..100 {
        use_box();
        use_vec();
    }
    println!("use_box 2 296 2\nuse_vec 2 1100 2");
}
