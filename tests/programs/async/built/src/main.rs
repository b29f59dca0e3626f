//! Works for long enough to be sampled, as a program and as a test.
use std::time::{Duration, Instant};

#[inline(never)]
fn work() -> usize {
    let (start, mut bytes) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(200) {
        bytes += format!("{:?}", start.elapsed()).len();
    }
    bytes
}

fn main() {
    assert!(work() > 0);
}

#[test]
fn works() {
    assert!(work() > 0);
}
