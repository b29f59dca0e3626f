//! A server on several threads, and its clients, on loopback. It prints its own measurements.
use async_trait::async_trait;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

const CLIENTS: u32 = 32;
const REQUESTS: u32 = 100;
const TIMEOUTS: u32 = 25;

#[async_trait]
trait Handler: Send + Sync {
    async fn handle(&self, key: u32) -> u32;
}

struct Store;

#[async_trait]
impl Handler for Store {
    async fn handle(&self, key: u32) -> u32 {
        tokio::task::yield_now().await;
        sleep(Duration::from_millis(1 + u64::from(key % 3))).await;
        key + 1
    }
}

type Latencies = Arc<Mutex<Vec<Duration>>>;

async fn connection(mut socket: TcpStream, handler: Arc<dyn Handler>, latencies: Latencies) {
    while let Ok(key) = socket.read_u32().await {
        let start = Instant::now();
        let value = handler.handle(key).await;
        latencies.lock().unwrap().push(start.elapsed());
        socket.write_u32(value).await.unwrap();
    }
}

async fn client(address: std::net::SocketAddr) {
    let mut socket = TcpStream::connect(address).await.unwrap();
    for key in 0..REQUESTS {
        socket.write_u32(key).await.unwrap();
        assert_eq!(socket.read_u32().await.unwrap(), key + 1);
    }
}

#[async_trait]
trait Upstream: Send + Sync {
    async fn never_answers(&self);
}

#[async_trait]
impl Upstream for Store {
    async fn never_answers(&self) {
        sleep(Duration::from_secs(3600)).await;
    }
}

async fn serve(handler: Arc<dyn Handler>, upstream: Arc<dyn Upstream>, latencies: Latencies) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let mut tasks: Vec<_> = (0..CLIENTS)
        .map(|_| tokio::spawn(client(address)))
        .collect();
    for _ in 0..CLIENTS {
        let (socket, _) = listener.accept().await.unwrap();
        let task = connection(socket, handler.clone(), latencies.clone());
        tasks.push(tokio::spawn(task));
    }
    for _ in 0..TIMEOUTS {
        // The call begins at its first poll, so that comes before the deadline is set.
        let mut call = upstream.never_answers();
        timeout(Duration::ZERO, &mut call).await.unwrap_err();
        timeout(Duration::from_millis(2), call).await.unwrap_err();
    }
    for task in tasks {
        task.await.unwrap();
    }
}

fn main() {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(4).enable_all().build().unwrap();
    let latencies = Latencies::default();
    runtime.block_on(serve(Arc::new(Store), Arc::new(Store), latencies.clone()));
    let mut latencies = latencies.lock().unwrap();
    latencies.sort();
    let median = latencies[latencies.len() / 2];
    println!("{} {} {}", latencies.len(), median.as_nanos(), TIMEOUTS);
}
