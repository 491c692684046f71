//! Files on their way in from the browser, and out to it.

use std::path::Path;
use std::sync::Arc;

use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use crewbook_app::files::{Added, MAX_UPLOAD_BYTES, NewFile, too_large};
use crewbook_folder::{Error, Result, text};
use futures_util::StreamExt;
use maud::{Markup, html};

use super::folder::{self, Folder};
use super::{Address, encoded};
use crate::form::Done;
use crate::{Site, page};

/// With room for the names, and for what parts one file from the next.
pub(super) const MAX_BODY_BYTES: usize = MAX_UPLOAD_BYTES + (64 << 10);

/// The field that names a folder below the form's own.
const SUBFOLDER: &str = "subfolder";

/// Adds files at the project's top.
pub(crate) fn drop_form() -> Markup {
    form("", html! {})
}

/// Adds files to `folder`, or to a new folder in it.
pub(crate) fn drop_form_for(folder: &str) -> Markup {
    let naming = html! {
        label.subfolder.small.dim {
            "To keep them together, first name a folder"
            input type="text" name=(SUBFOLDER) placeholder="papers" autocomplete="off";
        }
    };
    form(folder, naming)
}

fn form(folder: &str, more: Markup) -> Markup {
    html! {
        form.drop id="drop" method="post" enctype="multipart/form-data" action=(folder::address(folder)) data-drop {
            label.target {
                input type="file" name="file" multiple required aria-label="Add files";
                strong { "Drop files here, or choose some." }
                span.dim { " The team can then read them. Up to " (MAX_UPLOAD_BYTES >> 20) " MB at once." }
            }
            (more)
            noscript { button { "Add" } }
        }
    }
}

/// A file that is sent twice is found to be there already, so this form needs no key.
pub(super) async fn upload(
    State(site): State<Arc<Site>>,
    Query(folder): Query<Folder>,
    request: Request,
) -> Response {
    let (headers, back) = (request.headers().clone(), folder::address(&folder.path));
    let outcome = async {
        let (subfolder, files) = receive(request).await?;
        let folder = Path::new(&folder.path).join(subfolder.trim()).display().to_string();
        let added = site.open()?.add_files(folder, files).await?;
        Ok(Done::here(back).saying(confirmation(&added)))
    };
    site.reply(&headers, outcome.await)
}

/// The subfolder, which may be blank, and the files.
async fn receive(request: Request) -> Result<(String, Vec<NewFile>)> {
    let length =
        request.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
    if length.is_some_and(|length: usize| length > MAX_BODY_BYTES) {
        // A browser that is cut off while it sends shows no answer, so the rest is read and dropped.
        let rest = request.into_body().into_data_stream();
        tokio::spawn(rest.take_while(|chunk| std::future::ready(chunk.is_ok())).count());
        return Err(too_large());
    }
    let broken = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Error::usage("the files did not arrive whole").hint("Nothing was added. Try again."),
    };
    let none = || Error::usage("no file was chosen").hint("Choose one, or drop it here.");
    let mut parts = Multipart::from_request(request, &()).await.map_err(|_| none())?;
    let (mut subfolder, mut files) = (String::new(), Vec::new());
    while let Some(part) = parts.next_field().await.map_err(broken)? {
        if let Some(name) = part.file_name().filter(|name| !name.is_empty()).map(str::to_owned) {
            files.push(NewFile { name, bytes: part.bytes().await.map_err(broken)?.into() });
        } else if part.name() == Some(SUBFOLDER) {
            subfolder = part.text().await.map_err(broken)?;
        }
    }
    if files.is_empty() { Err(none()) } else { Ok((subfolder, files)) }
}

fn confirmation(added: &[Added]) -> String {
    let (mut new, mut sentences) = (Vec::new(), Vec::new());
    for file in added {
        match file {
            Added::New(path) => new.push(path),
            Added::Renamed { taken, to } => {
                sentences.push(format!("{taken} stays as it was, and the new one is {to}."));
            }
            Added::AlreadyThere(path) => sentences.push(format!("{path} is there already.")),
        }
    }
    match new.len() {
        0 => {}
        1..=5 => sentences.insert(0, format!("Added {}.", text::list(new))),
        many => sentences.insert(0, format!("Added {many} files.")),
    }
    sentences.join(" ")
}

/// Always an attachment, so that no file is ever a page of this site.
pub(super) async fn download(
    State(site): State<Arc<Site>>,
    Query(address): Query<Address>,
) -> Response {
    match site.aside(move |site| address.open(&site.open()?)).await {
        Ok(copy) => {
            let kind = copy.picture_type().unwrap_or("application/octet-stream").to_owned();
            let disposition = format!("attachment; filename*=UTF-8''{}", encoded(copy.path.name()));
            ([(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, disposition)], copy.bytes).into_response()
        }
        Err(error) => page::trouble(&site, &error),
    }
}
