use std::{net::SocketAddr, sync::Arc};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinSet,
};

/// A way to the API server whose connections a test can cut.
pub struct Relay {
    pub address: SocketAddr,
    cut: Arc<Notify>,
    _task: JoinSet<()>,
}

impl Relay {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, cut, mut task) = (listener.local_addr().unwrap(), Arc::new(Notify::new()), JoinSet::new());
        task.spawn(relay(listener, cut.clone()));
        Self { address, cut, _task: task }
    }

    pub fn cut(&self) {
        self.cut.notify_one();
    }
}

async fn relay(listener: TcpListener, cut: Arc<Notify>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = cut.notified() => connections.shutdown().await,
            Ok((mut client, _)) = listener.accept() => {
                connections.spawn(async move { copy_bidirectional(&mut client, &mut TcpStream::connect("127.0.0.1:6443").await?).await });
            }
        }
    }
}
