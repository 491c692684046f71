//! The one trait above the built-in loop and the workers.

use crewbook_folder::Result;
use crewbook_model::Model;
use futures_util::future::BoxFuture;

use crate::consultation::NoTools;
use crate::worker::{Installed, Worker};
use crate::{Consultation, Desk, Rest, Stretch, Toolbox};

/// Something that can carry out an agent's work: a model on the built-in loop, or a client.
pub trait Runner<D: Desk>: Send + Sync {
    /// Runs one stretch.
    fn run<'a>(&'a self, toolbox: Toolbox<'a, D>) -> BoxFuture<'a, Result<Rest>>;

    /// Puts one question, and gives the reply's text.
    fn consult<'a>(&'a self, asked: Consultation<'a>) -> BoxFuture<'a, Result<String>>;

    /// Whether Crewbook makes each model call itself, and so can guide a small model.
    fn can_guide(&self) -> bool;
}

/// A model on the built-in loop.
pub struct BuiltInLoop(pub Box<dyn Model>);

impl<D: Desk> Runner<D> for BuiltInLoop {
    fn run<'a>(&'a self, toolbox: Toolbox<'a, D>) -> BoxFuture<'a, Result<Rest>> {
        Box::pin(Stretch::new(toolbox, &*self.0).run())
    }

    fn consult<'a>(&'a self, asked: Consultation<'a>) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let desk = NoTools::new(asked.budget);
            Stretch::new(asked.toolbox(&desk), &*self.0).consult(asked.system, asked.prompt).await
        })
    }

    fn can_guide(&self) -> bool {
        true
    }
}

impl<D: Desk> Runner<D> for Installed {
    fn run<'a>(&'a self, toolbox: Toolbox<'a, D>) -> BoxFuture<'a, Result<Rest>> {
        Box::pin(Worker::new(toolbox, self).run())
    }

    fn consult<'a>(&'a self, asked: Consultation<'a>) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let desk = NoTools::new(asked.budget);
            Worker::new(asked.toolbox(&desk), self).consult(asked.system, asked.prompt).await
        })
    }

    fn can_guide(&self) -> bool {
        false
    }
}
