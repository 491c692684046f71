//! The built-in model: one more [`Model`], which runs in this process on the CPU.
//!
//! A [`Store`](store::Store) downloads a model into the user's cache and converts it to a GGUF
//! file, and [`Local`] runs that file. [`Bert`] runs the small encoders that search uses, each of
//! which has a [`Pin`](store::pins::Pin) that fixes its revision and hashes.
//!
//! This crate knows no tasks and no tools.

mod attention;
mod bert;
mod generate;
mod llama;
mod matrix;
mod room;
pub mod store;
mod vocabulary;

use std::path::Path;
use std::sync::Arc;

use crewbook_folder::{Error, Result};
use crewbook_model::{Fault, Model, OnText, Pending, Reply, Request, Traits};
use tokio::sync::{Mutex, mpsc};

pub use self::bert::Bert;
use self::generate::{Generator, Job};

/// A longer window would take the default model past 2.5 GB.
const CONTEXT: u64 = 4096;

/// A loaded model. Agents take turns with it, since each call uses every core.
pub struct Local {
    generator: Arc<Mutex<Generator>>,
    traits: Traits,
}

impl Local {
    pub async fn load(gguf: &Path) -> Result<Self> {
        let path = gguf.to_owned();
        let generator = blocking(move || Generator::load(&path)).await?;
        let context = CONTEXT.min(generator.longest_context() as u64);
        // It has no template for tool calls, so it is guided whatever its size.
        let traits = Traits { context, max_output: context / 4, small: true, thinks: false };
        Ok(Self { generator: Arc::new(Mutex::new(generator)), traits })
    }

    pub fn traits(&self) -> Traits {
        self.traits
    }

    fn reply<'a>(&'a self, job: Job, on_text: OnText<'a>) -> Pending<'a, Reply> {
        Box::pin(async move {
            let mut generator = Arc::clone(&self.generator).lock_owned().await;
            // Dropping this future closes the channel, which stops the generator at its next step.
            let (sender, mut pieces) = mpsc::unbounded_channel::<String>();
            let reply = tokio::task::spawn_blocking(move || generator.reply(&job, &sender));
            while let Some(piece) = pieces.recv().await {
                on_text(&piece);
            }
            reply.await.map_err(|_| {
                Fault::fatal("the model's file holds something that cannot be computed")
            })?
        })
    }
}

impl Model for Local {
    fn complete<'a>(&'a self, request: &'a Request<'a>, on_text: OnText<'a>) -> Pending<'a, Reply> {
        self.reply(Job::from(request), on_text)
    }

    fn complete_matching<'a>(
        &'a self,
        request: &'a Request<'a>,
        pattern: &'a str,
        on_text: OnText<'a>,
    ) -> Pending<'a, Reply> {
        let mut job = Job::from(request);
        job.pattern = Some(pattern.to_owned());
        self.reply(job, on_text)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| unusable("its content is not what its header says"))?
}

fn unusable(why: impl std::fmt::Display) -> Error {
    // Candle appends a backtrace if RUST_BACKTRACE is set.
    let why = why.to_string();
    Error::failed(format!("the model cannot be used: {}", why.lines().next().unwrap_or_default()))
        .hint(
            "The built-in model runs SmolLM2, SmolLM3 and their fine-tunes. Run others through \
             Ollama.",
        )
}
