//! Async functions of many shapes, on an executor of a few lines. The argument picks a scene.
use std::future::Future;
use std::pin::Pin;
use std::sync::{mpsc, Arc};
use std::task::{Context, Poll, Wake};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

struct Yield(bool);
impl Future for Yield {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) {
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

thread_local!(static WAKER: std::task::Waker = Arc::new(NoWake).into());

/// Hides the future's type from the optimiser, so that its body stays a function.
#[inline(never)]
fn opaque<'a, T>(
    future: Pin<Box<dyn Future<Output = T> + Send + 'a>>,
) -> Pin<Box<dyn Future<Output = T> + Send + 'a>> {
    let future = std::mem::ManuallyDrop::new(future);
    unsafe { std::ptr::read_volatile(&*future) }
}

#[inline(never)]
fn step<T>(task: &mut Pin<Box<dyn Future<Output = T> + Send + '_>>) -> bool {
    WAKER.with(|waker| {
        let mut context = Context::from_waker(waker);
        task.as_mut().poll(&mut context).is_pending()
    })
}

fn finish<'a, T>(future: impl Future<Output = T> + Send + 'a) {
    let mut task = opaque(Box::pin(future));
    while step(&mut task) {}
}

#[inline(never)]
fn allocate(count: usize) {
    for _ in 0..count {
        let block = Box::new(0u8);
        unsafe { std::ptr::read_volatile(&&*block) };
    }
}

async fn twice() {
    allocate(1);
    Yield(false).await;
    allocate(2);
}

async fn at_once(count: usize) -> usize {
    allocate(count);
    count
}

async fn large_result(text: String) -> [String; 2] {
    Yield(false).await;
    [text.clone(), text]
}

async fn large_frame(index: usize) -> u8 {
    Yield(false).await;
    let mut bytes = [0u8; 40000];
    bytes[index] = 1;
    unsafe { std::ptr::read_volatile(&bytes[index / 2]) }
}

async fn generic<T: ToString + Send>(value: T) -> usize {
    Yield(false).await;
    value.to_string().len()
}

struct Store(usize);
impl Store {
    async fn method(&self) -> usize {
        Yield(false).await;
        (0..self.0).map(allocate).count()
    }
}

/// What #[async_trait] makes of an async method.
trait Service {
    fn boxed(&self) -> Pin<Box<dyn Future<Output = usize> + Send + '_>>;
}
impl Service for Store {
    #[inline(never)]
    fn boxed(&self) -> Pin<Box<dyn Future<Output = usize> + Send + '_>> {
        Box::pin(async move {
            Yield(false).await;
            self.0
        })
    }
}

/// Its closure has a state of one byte too, and is no future.
#[inline(never)]
fn with_closure() -> Box<dyn FnMut()> {
    let mut done = false;
    Box::new(move || {
        if !std::mem::replace(&mut done, true) {
            allocate(1);
        }
    })
}

#[inline(never)]
fn runs_block() {
    finish(async { Yield(false).await });
}

async fn panics() {
    Yield(false).await;
    std::panic::resume_unwind(Box::new(()));
}

fn shapes() {
    for i in 0..10 {
        finish(twice());
        finish(at_once(i));
        finish(large_result("text".into()));
        finish(large_frame(i));
        finish(generic(i));
        finish(generic("text"));
        finish(Store(i).method());
        finish(Store(i).boxed());
        with_closure()();
        runs_block();
        assert!(std::panic::catch_unwind(|| finish(panics())).is_err());
    }
}

async fn inner() {
    allocate(3);
    Yield(false).await;
    allocate(4);
}

async fn outer() {
    allocate(1);
    opaque(Box::pin(inner())).await;
    Yield(false).await;
}

/// Prints the time that `outer` waited for `inner`, then by itself, and then all other time.
fn nested() {
    let began = Instant::now();
    let mut waits = [Duration::ZERO; 2];
    for _ in 0..5 {
        let mut task = opaque(Box::pin(outer()));
        for (wait, ms) in waits.iter_mut().zip([20, 10]) {
            step(&mut task);
            let start = Instant::now();
            sleep(Duration::from_millis(ms));
            *wait += start.elapsed();
        }
        step(&mut task);
    }
    let [for_inner, by_itself] = waits.map(|wait| wait.as_nanos());
    let rest = began.elapsed().as_nanos() - for_inner - by_itself;
    println!("{for_inner} {by_itself} {rest}");
}

fn threads() {
    let (sender, receiver) = mpsc::channel::<Task>();
    let second = spawn(move || {
        receiver
            .iter()
            .for_each(|mut task| assert!(!step(&mut task)))
    });
    for _ in 0..20000 {
        let mut task = opaque(Box::pin(twice()));
        step(&mut task);
        sender.send(task).unwrap();
    }
    drop(sender);
    second.join().unwrap();
}

fn begun(count: usize) -> Vec<Task> {
    let mut tasks: Vec<Task> = (0..count).map(|_| opaque(Box::pin(twice()))).collect();
    tasks.iter_mut().for_each(|task| assert!(step(task)));
    tasks
}

/// 7 are never polled, 30 are dropped, 5 finish, and 3 are pending at the exit.
fn unfinished() {
    drop(
        (0..7)
            .map(|_| opaque(Box::pin(twice())))
            .collect::<Vec<_>>(),
    );
    drop(begun(20));
    let elsewhere = begun(10);
    spawn(move || drop(elsewhere)).join().unwrap();
    (0..5).for_each(|_| finish(twice()));
    std::mem::forget(begun(3));
    sleep(Duration::from_millis(30));
}

/// For each line of input: "+N" begins N futures, and "-N" finishes N.
fn commanded() {
    let mut tasks = Vec::new();
    let mut line = String::new();
    while std::io::stdin().read_line(&mut line).unwrap() > 0 {
        let count: isize = line.trim().parse().unwrap();
        tasks.extend(begun(count.max(0) as usize));
        (count..0).for_each(|_| assert!(!step(&mut tasks.pop().unwrap())));
        println!("done");
        line.clear();
    }
}

async fn lookup(slow: bool) {
    Yield(slow).await;
    Yield(!slow).await;
    Yield(!slow).await;
}

async fn request(slow: bool) {
    allocate(1);
    opaque(Box::pin(lookup(slow))).await;
}

/// One request in 50 waits for 5 ms in `lookup`.
fn tail() {
    for i in 0..500 {
        let mut task = opaque(Box::pin(request(i % 50 == 49)));
        for poll in 0.. {
            if !step(&mut task) {
                break;
            }
            if poll == 1 {
                sleep(Duration::from_millis(5));
            }
        }
    }
}

async fn inlined_body(limit: Duration) {
    let start = Instant::now();
    while start.elapsed() < limit {}
    Yield(false).await;
}

async fn has_inlined() {
    inlined_body(Duration::from_millis(300)).await;
}

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "shapes" => shapes(),
        "nested" => nested(),
        "threads" => threads(),
        "unfinished" => unfinished(),
        "commanded" => commanded(),
        "tail" => tail(),
        "brief" => (0..20000).for_each(|_| finish(at_once(2))),
        _ => finish(has_inlined()),
    }
}
