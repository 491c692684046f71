//! The dashboard. Its pages are rendered here from the same operations that the command line calls, and
//! `maud` escapes all that goes into them.
//!
//! Each section is a module with its own pages, actions and routes. `page` frames what they show, and
//! `form` carries out what their forms send. The scripts in `assets` only patch and send.

mod assets;
mod audit;
mod board;
mod controls;
mod costs;
mod documents;
mod driving;
mod feed;
mod form;
mod guard;
mod inbox;
mod markdown;
mod memory;
mod models;
mod page;
mod paging;
pub mod quotations;
mod receipt;
mod review;
mod run;
mod search;
mod site;
mod team;
mod widgets;
mod workflows;

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use crewbook_app::{Crewbook, Flags, Follower, Machine, ModelChoice, Observer, RunLock};
use crewbook_folder::{Context, Hash, Project, Result};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};

use self::site::Site;

pub struct Dashboard {
    listener: TcpListener,
    site: Arc<Site>,
    runs: mpsc::UnboundedReceiver<(Crewbook, RunLock)>,
    follower: Follower,
}

impl Dashboard {
    /// Port 0 is any that is free.
    pub async fn bind(
        project: &Project,
        machine: &Machine,
        port: u16,
        mut flags: Flags,
    ) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .cannot(format_args!("listen on port {port}"))
            .map_err(|error| error.hint("Choose another with --port, or leave that out."))?;
        let secret = || Hash::secret().map(|secret| format!("{secret:.32}")).cannot("make a token");
        let (port, (sender, runs)) =
            (listener.local_addr().cannot("listen")?.port(), mpsc::unbounded_channel());
        let site = Site {
            project: project.clone(),
            machine: machine.clone(),
            model: ModelChoice::new(flags.model.take()),
            found_models: Default::default(),
            flags,
            port,
            token: secret()?,
            base: format!("/{:.12}/", secret()?),
            runs: sender,
            recent: Default::default(),
            feeds: Arc::default(),
            changes: Default::default(),
        };
        Ok(Self { listener, site: site.into(), runs, follower: Arc::new(|_| {}) })
    }

    /// Tells `follower` of each update in the runs that start here.
    #[must_use]
    pub fn followed_by(self, follower: Follower) -> Self {
        Self { follower, ..self }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.site.port, self.site.token)
    }

    /// Serves until `interrupt` completes, which also pauses the runs that were started here.
    pub async fn serve(
        mut self,
        observer: Observer,
        interrupt: impl Future<Output = ()>,
    ) -> Result<()> {
        let (stop, stopped) = watch::channel(false);
        let drive = |(crewbook, run_lock): (Crewbook, RunLock)| {
            let mut stopped = stopped.clone();
            let interrupt = async move { _ = stopped.changed().await };
            driving::drive(&self.site, crewbook, run_lock, &observer, &self.follower, interrupt)
        };
        let mut serving =
            std::pin::pin!(axum::serve(self.listener, routes(&self.site)).into_future());
        let (mut interrupt, mut driving) = (std::pin::pin!(interrupt), FuturesUnordered::new());
        let outcome = loop {
            tokio::select! {
                outcome = &mut serving => break outcome.cannot("serve the dashboard"),
                () = &mut interrupt => break Ok(()),
                Some(run) = self.runs.recv() => driving.push(drive(run)),
                Some(()) = driving.next() => {}
            }
        };
        stop.send_replace(true);
        driving.collect::<()>().await;
        outcome
    }
}

fn routes(site: &Arc<Site>) -> Router {
    let below = Router::new()
        .route("/pulse", get(async |State(site): State<Arc<Site>>| site.pulse()))
        .merge(assets::routes())
        .merge(audit::routes())
        .merge(board::routes())
        .merge(costs::routes())
        .merge(documents::routes())
        .merge(inbox::routes())
        .merge(memory::routes())
        .merge(models::routes())
        .merge(review::routes())
        .merge(run::routes())
        .merge(search::routes())
        .merge(team::routes())
        .merge(workflows::routes());
    let all =
        Router::new().route("/", get(board::board)).nest(site.base.trim_end_matches('/'), below);
    all.layer(axum::middleware::from_fn_with_state(Arc::clone(site), guard::admit))
        .with_state(Arc::clone(site))
}
