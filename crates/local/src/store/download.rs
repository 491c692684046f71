//! A download that goes on from where it was cut, and is verified.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use crewbook_folder::{Context, Error, Result};
use crewbook_model::{client_builder, describe};
use reqwest::header::{CONTENT_LENGTH, RANGE};
use reqwest::redirect::Policy;
use reqwest::{Method, Response, StatusCode, Url};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{Store, is_name};
use crate::blocking;

const AGAIN: &str = "`crewbook resume` goes on from where it stopped.";
const MAX_INDEX_BYTES: usize = 4 << 20;

/// Says which file has each tensor of split weights.
#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

pub(super) struct Wanted {
    pub(super) url: String,
    pub(super) path: PathBuf,
    pub(super) size: u64,
    /// The hub gives none for a small file.
    pub(super) sha256: Option<String>,
}

impl Wanted {
    pub(super) fn present(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |file| file.len())
    }
}

impl Store {
    /// What the hub says of a file at its latest revision.
    pub(super) async fn look_up(
        &self,
        url: impl Fn(&str) -> String,
        path: PathBuf,
    ) -> Result<Wanted> {
        let header = |response: &Response, name: &str| {
            Some(response.headers().get(name)?.to_str().ok()?.trim_matches('"').to_owned())
        };
        // The revision and the hash are on the hub's own answer, and the size on the one that it redirects to.
        let first = self.request(Method::HEAD, &url("main"), 0, Policy::none()).await?;
        let url = url(header(&first, "x-repo-commit")
            .filter(|commit| commit.chars().all(|c| c.is_ascii_hexdigit()))
            .as_deref()
            .unwrap_or("main"));
        let sha256 = ["x-linked-etag", "etag"]
            .iter()
            .find_map(|name| header(&first, name).filter(|tag| tag.len() == 64));
        let last = self.request(Method::HEAD, &url, 0, Policy::default()).await?;
        let size = header(&last, CONTENT_LENGTH.as_str()).and_then(|size| size.parse().ok());
        let size =
            size.ok_or_else(|| Error::failed(format!("the hub does not say how large {url} is")))?;
        Ok(Wanted { url, path, size, sha256 })
    }

    /// The files that an index of split weights names, if there is a sound one at `url`.
    pub(super) async fn parts(&self, url: &str) -> Option<BTreeSet<String>> {
        let mut response = self.request(Method::GET, url, 0, Policy::default()).await.ok()?;
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_INDEX_BYTES
            && let Some(chunk) = response.chunk().await.ok()?
        {
            bytes.extend_from_slice(&chunk);
        }
        let index: Index = serde_json::from_slice(&bytes).ok()?;
        let parts = BTreeSet::from_iter(index.weight_map.into_values());
        let is_part = |name: &String| is_name(name) && name.ends_with(".safetensors");
        (!parts.is_empty() && parts.iter().all(is_part)).then_some(parts)
    }

    pub(super) async fn download(
        &self,
        wanted: &Wanted,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        while wanted.present() < wanted.size {
            let before = wanted.present();
            // An attempt that got further is worth another.
            match self.append(wanted, progress).await {
                Err(error) if wanted.present() <= before => return Err(error),
                Ok(()) if wanted.present() <= before => {
                    return Err(Error::failed(format!("{} ends early", wanted.url)).hint(AGAIN));
                }
                _ => {}
            }
        }
        progress(wanted.size);
        let path = wanted.path.clone();
        let found = blocking(move || {
            let mut hasher = Sha256::new();
            File::open(&path)
                .and_then(|file| {
                    io::copy(&mut io::BufReader::with_capacity(1 << 20, file), &mut hasher)
                })
                .cannot("read the download")?;
            Ok(format!("{:x}", hasher.finalize()))
        });
        let found = found.await?;
        if wanted.present() == wanted.size
            && wanted.sha256.as_ref().is_none_or(|expected| *expected == found)
        {
            return Ok(());
        }
        fs::remove_file(&wanted.path).cannot("remove the download")?;
        Err(Error::failed(format!(
            "the download of {} is corrupt, and has been removed",
            wanted.url
        ))
        .hint("`crewbook resume` downloads it again."))
    }

    async fn append(&self, wanted: &Wanted, progress: &(dyn Fn(u64) + Sync)) -> Result<()> {
        let mut response =
            self.request(Method::GET, &wanted.url, wanted.present(), Policy::default()).await?;
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&wanted.path)
            .cannot("save the download")?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0).cannot("save the download")?;
        }
        let mut bytes = wanted.present();
        let cut = |error| {
            Error::failed(format!("the download was cut off: {}", describe(&error))).hint(AGAIN)
        };
        while bytes <= wanted.size
            && let Some(chunk) = response.chunk().await.map_err(cut)?
        {
            file.write_all(&chunk).cannot("save the download")?;
            bytes += chunk.len() as u64;
            progress(bytes);
        }
        Ok(())
    }

    async fn request(
        &self,
        method: Method,
        url: &str,
        from: u64,
        redirects: Policy,
    ) -> Result<Response> {
        let parsed = Url::parse(url)
            .map_err(|error| Error::usage(format!("HF_ENDPOINT is not a URL: {error}")))?;
        let unreachable = |error| {
            Error::failed(format!(
                "cannot reach {} to download the model: {}",
                parsed.origin().ascii_serialization(),
                describe(&error)
            ))
            .hint(
                "Check your connection, then go on with `crewbook resume`. With no network, choose a file as the \
                 model: local:PATH.gguf.",
            )
        };
        // The token is not sent on to another host that the hub redirects to.
        let client = client_builder(&parsed)
            .redirect(redirects)
            .read_timeout(Duration::from_secs(120))
            .build()
            .map_err(unreachable)?;
        let request = self
            .token
            .iter()
            .fold(client.request(method, parsed.clone()), reqwest::RequestBuilder::bearer_auth);
        let request =
            if from > 0 { request.header(RANGE, format!("bytes={from}-")) } else { request };
        let response = request.send().await.map_err(unreachable)?;
        let hint = match response.status().as_u16() {
            200..=399 => return Ok(response),
            401 | 403 => {
                "The model may be gated, or a proxy may block it. Set HF_TOKEN, or set HF_ENDPOINT \
                 to a mirror."
            }
            404 => {
                "Check the name. The repository must have config.json, tokenizer.json and \
                 model.safetensors, whole or in parts with an index."
            }
            _ => "Try again later with `crewbook resume`.",
        };
        Err(Error::failed(format!("{url} answered {}", response.status())).hint(hint))
    }
}
