//! The dashboard. Its pages are rendered here from the same operations that the command line calls, and
//! `maud` escapes all that goes into them.

mod actions;
mod guard;
mod pages;
pub mod quotations;

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use crewbook_app::{Crewbook, Flags, Follower, Machine, Observer, RunLock};
use crewbook_folder::{Context, Hash, Project, Result};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};

pub struct Dashboard {
    listener: TcpListener,
    site: Arc<Site>,
    runs: mpsc::UnboundedReceiver<(Crewbook, RunLock)>,
    follower: Follower,
}

/// What every request is answered from.
struct Site {
    project: Project,
    machine: Machine,
    /// For the runs that start here.
    flags: Flags,
    port: u16,
    /// It is only ever in memory, where no agent can read it.
    token: String,
    /// Every page is below this. A browser sends a cookie to every port of a host, but only below its path.
    base: String,
    runs: mpsc::UnboundedSender<(Crewbook, RunLock)>,
}

impl Site {
    /// Anew for each request, since the team and its settings change while the dashboard stays up.
    fn open(&self) -> Result<Crewbook> {
        Crewbook::open(&self.project, &self.machine)
    }
}

impl Dashboard {
    /// Port 0 is any that is free.
    pub async fn bind(
        project: &Project,
        machine: &Machine,
        port: u16,
        flags: Flags,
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
            flags,
            port,
            token: secret()?,
            base: format!("/{:.12}/", secret()?),
            runs: sender,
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
            let (observer, mut stopped) = (Arc::clone(&observer), stopped.clone());
            let crewbook = crewbook.followed_by(Arc::clone(&self.follower));
            async move {
                let outcome = crewbook
                    .drive(&run_lock, Arc::clone(&observer), async { _ = stopped.changed().await })
                    .await;
                outcome
                    .err()
                    .into_iter()
                    .for_each(|error| observer(crewbook_app::Activity::Notice(&error.to_string())));
            }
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
        .route("/board", get(pages::board))
        .route("/run/{id}", get(pages::run))
        .route("/inbox", get(pages::inbox))
        .route("/team", get(pages::team))
        .route("/memory", get(pages::memory))
        .route("/audit", get(pages::audit).post(actions::audit))
        .route("/costs", get(pages::costs))
        .route("/pulse", get(pages::pulse))
        .route("/start", post(actions::start))
        .route("/inbox/{id}", post(actions::answer))
        .route("/run/{id}/{verb}", post(actions::steer))
        .route(
            "/style.css",
            get((
                [(CONTENT_TYPE, "text/css")],
                concat!(include_str!("../assets/palette.css"), include_str!("../assets/style.css")),
            )),
        )
        .route(
            "/live.js",
            get(([(CONTENT_TYPE, "text/javascript")], include_str!("../assets/live.js"))),
        );
    let all =
        Router::new().route("/", get(pages::board)).nest(site.base.trim_end_matches('/'), below);
    all.layer(axum::middleware::from_fn_with_state(Arc::clone(site), guard::admit))
        .with_state(Arc::clone(site))
}
