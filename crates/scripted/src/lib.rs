//! A scripted model on loopback. It speaks the real wire formats, so tests and `crewbook drill` run
//! the real clients, and look at the requests that went out.
//!
//! A [`Server`] is started with a script: a function from each [`ReceivedRequest`] to a [`Reply`],
//! such as [`say`], [`call`] and [`done`] make. The server puts the reply into the format that the
//! request came in, and keeps the request.

mod deprecated;
mod dialect;
mod google;
mod reply;
mod request;
mod wire;

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

pub use self::deprecated::*;
use self::reply::Ending;
pub use self::reply::{Reply, call, done, finish, http, say};
pub use self::request::ReceivedRequest;

/// Serves until it is dropped. Each request has its own thread, so a script may block.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&ReceivedRequest) -> Reply + Send + Sync>,
    requests: Mutex<Vec<ReceivedRequest>>,
    stopped: AtomicBool,
}

impl Server {
    pub fn start(
        script: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            stopped: false.into(),
        });
        let server = Self { address, shared: Arc::clone(&shared) };
        thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !shared.stopped.load(Ordering::Relaxed))
            {
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.serve(stream));
            }
        });
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// A `config.toml` that sends Codex here.
    pub fn codex_config(&self) -> String {
        format!(
            "model_provider = \"scripted\"\n[model_providers.scripted]\nname = \
             \"scripted\"\nbase_url = \"{}/v1\"\nenv_key = \"OPENAI_API_KEY\"\nwire_api = \
             \"responses\"\nrequest_max_retries = 0\nstream_max_retries = 0\n",
            self.url()
        )
    }

    /// An `opencode.json` that sends OpenCode here.
    pub fn opencode_config(&self) -> String {
        let provider = serde_json::json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": format!("{}/v1", self.url()), "apiKey": "dummy" },
            "models": { "scripted": {} },
        });
        serde_json::json!({ "provider": { "lab": provider }, "model": "lab/scripted" }).to_string()
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.shared.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let request = ReceivedRequest::read(&mut stream)?;
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).push(request.clone());
        let reply = match request.unanswered_call() {
            Some(id) => http(400, &format!("tool call {id} has no result")),
            None => dialect::answer(&request, &self.script),
        };

        let mut head = format!("HTTP/1.1 {} Scripted\r\nconnection: close\r\n", reply.status);
        head.extend(reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        stream.write_all(format!("{head}\r\n").as_bytes())?;
        let body =
            reply.body.clone().unwrap_or_else(|| wire::encode(&request, &reply).into_bytes());
        // An odd size splits lines and characters, as a network does.
        body.chunks(if body.len() < 4096 { 61 } else { 4093 })
            .try_for_each(|chunk| stream.write_all(chunk))?;
        if reply.ending == Ending::Stalled {
            stream.read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }
}
