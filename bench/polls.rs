//! polls COUNT LIFE...: for each LIFE, makes COUNT polls of futures that are each polled that often,
//! or for 0, COUNT calls. Prints "LIFE NANOSECONDS" for one of them, in each short batch. Futures
//! are made in place, so that no allocation is timed.
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::time::Instant;

struct Pending(u64);
impl Future for Pending {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        self.0 -= 1;
        if self.0 == 0 {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

struct NoWake;
impl Wake for NoWake {
    fn wake(self: Arc<Self>) {}
}

async fn tiny_future(polls: u64) {
    Pending(polls).await
}

#[inline(never)]
fn tiny_call(value: &mut u64) {
    unsafe { std::ptr::write_volatile(value, *value + 1) }
}

fn poll_all(polls: u64, count: u64) {
    let waker = Arc::new(NoWake).into();
    let mut context = Context::from_waker(&waker);
    let mut future = Box::pin(tiny_future(polls));
    for _ in 0..count / polls {
        future.set(tiny_future(polls));
        let known: Pin<&mut dyn Future<Output = ()>> = future.as_mut();
        let mut opaque = unsafe { std::ptr::read_volatile(&known) };
        while opaque.as_mut().poll(&mut context).is_pending() {}
    }
}

fn main() {
    const BATCH: u64 = 1000;
    let arguments = std::env::args().skip(1);
    let numbers: Vec<u64> = arguments.map(|text| text.parse().unwrap()).collect();
    for _ in 0..numbers[0] / BATCH {
        for &life in &numbers[1..] {
            let start = Instant::now();
            match life {
                0 => (0..BATCH).for_each(|_| tiny_call(&mut 0)),
                _ => poll_all(life, BATCH),
            }
            let each = start.elapsed().as_nanos() as f64 / BATCH as f64;
            println!("{life} {each}");
        }
    }
}
