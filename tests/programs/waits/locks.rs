// Waits for the locks of Rust's standard library.
use std::sync::mpsc::{channel, Receiver};
use std::sync::{Mutex, RwLock};
use std::thread::{sleep, spawn};
use std::time::Duration;

static INDEX_LOCK: Mutex<u32> = Mutex::new(0);
static CACHE_LOCK: RwLock<u32> = RwLock::new(0);
const HOLD: Duration = Duration::from_millis(50);

#[inline(never)]
fn wait_mutex() {
    *INDEX_LOCK.lock().unwrap() += 1;
}

#[inline(never)]
fn wait_rwlock() {
    *CACHE_LOCK.write().unwrap() += 1;
}

#[inline(never)]
fn wait_channel(receiver: &Receiver<()>) {
    receiver.recv().unwrap();
}

fn main() {
    let (sender, receiver) = channel();
    let holder = spawn(move || {
        let index = INDEX_LOCK.lock().unwrap();
        let cache = CACHE_LOCK.read().unwrap();
        sender.send(()).unwrap();
        sleep(HOLD);
        drop(index);
        sleep(HOLD);
        drop(cache);
        sleep(HOLD);
        sender.send(()).unwrap();
    });
    receiver.recv().unwrap();
    wait_mutex();
    wait_rwlock();
    wait_channel(&receiver);
    holder.join().unwrap();
}
