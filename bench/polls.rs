//! polls WHAT COUNT: prints the nanoseconds of one call or poll. WHAT is `call`, or how often each
//! future is polled. Futures are made in place, so that no allocation is timed.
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
    let arguments: Vec<String> = std::env::args().collect();
    let count: u64 = arguments[2].parse().unwrap();
    let start = Instant::now();
    match arguments[1].parse() {
        Ok(polls) => poll_all(polls, count),
        Err(_) => (0..count).for_each(|_| tiny_call(&mut 0)),
    }
    println!("ns {}", start.elapsed().as_nanos() as f64 / count as f64);
}
