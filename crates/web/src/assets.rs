//! The style sheet and the scripts, which are part of the program.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use crate::Site;

const STYLE: &str = concat!(
    include_str!("../assets/palette.css"),
    include_str!("../assets/style.css"),
    include_str!("../assets/documents.css"),
    include_str!("../assets/models.css"),
    include_str!("../assets/records.css"),
    include_str!("../assets/workflows.css"),
    include_str!("../assets/run.css"),
    include_str!("../assets/inbox.css"),
    include_str!("../assets/review.css"),
);

const SCRIPTS: [(&str, &str); 4] = [
    ("/live.js", include_str!("../assets/live.js")),
    ("/forms.js", include_str!("../assets/forms.js")),
    ("/patch.js", include_str!("../assets/patch.js")),
    ("/steady.js", include_str!("../assets/steady.js")),
];

pub(crate) fn routes() -> Router<Arc<Site>> {
    let style = Router::new().route("/style.css", get(([(CONTENT_TYPE, "text/css")], STYLE)));
    SCRIPTS.into_iter().fold(style, |routes, (address, script)| {
        routes.route(address, get(([(CONTENT_TYPE, "text/javascript")], script)))
    })
}
