//! Carries out a run in this process, and keeps its feed.

use std::sync::Arc;

use crewbook_app::{Activity, Crewbook, Follower, Observer, RunLock, Update};

use crate::Site;

/// `observer` and `follower` hear all that the feed does.
pub(crate) async fn drive(
    site: &Arc<Site>,
    crewbook: Crewbook,
    run_lock: RunLock,
    observer: &Observer,
    follower: &Follower,
    interrupt: impl Future<Output = ()>,
) {
    let run = run_lock.run;
    let (shared, outer) = (Arc::clone(site), Arc::clone(observer));
    let observer: Observer = Arc::new(move |activity| {
        shared.feeds.observe(run, activity);
        shared.changed();
        outer(activity);
    });
    let (shared, outer) = (Arc::clone(site), Arc::clone(follower));
    let crewbook = crewbook.followed_by(Arc::new(move |update| {
        // The totals come several times a second, whether or not anything has happened.
        if !matches!(update, Update::Spent { .. }) {
            shared.feeds.follow(run, update);
            shared.changed();
        }
        outer(update);
    }));
    site.feeds.begin(run);
    if let Err(error) = crewbook.drive(&run_lock, Arc::clone(&observer), interrupt).await {
        observer(Activity::Notice(&error.to_string()));
    }
    site.feeds.end(run);
    drop(run_lock);
    site.changed();
}
