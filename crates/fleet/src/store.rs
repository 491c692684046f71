//! Objects that are named by their hash, in S3 or a shared folder.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crewbook_folder::{Error, Hash, Id, Result};
use crewbook_workplace::Machine;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::sync::OnceCell;
use url::Url;

use crate::Unreachable;

const MAX_OBJECT_BYTES: usize = 16 << 20;
/// An object that is needed again at this age is stored anew, so that a sweep spares it.
const RENEWED_AFTER: SignedDuration = SignedDuration::from_hours(24);
/// How long the store may be silent.
const PATIENCE: Duration = Duration::from_secs(10);
/// An upload is given a second more for each so many bytes.
const SLOWEST_UPLOAD: usize = 16 << 10;
const OBJECTS: &str = "objects";
/// Holds a random word that each sweep changes. What was known under another word is forgotten.
const GENERATION: &str = "generation";

const KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
/// Each set names a role, which stands in for keys.
const ROLES: [&[&str]; 3] = [
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];
/// Of two for the same thing, the later wins.
const OPTIONS: [&str; 6] = [
    "AWS_SESSION_TOKEN",
    "AWS_DEFAULT_REGION",
    "AWS_REGION",
    "AWS_ENDPOINT",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
];

/// Where home and the machines leave files for each other. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    url: Arc<str>,
    objects: Arc<dyn ObjectStore>,
    known: Arc<Mutex<Known>>,
}

/// What a sweep removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Swept {
    pub objects: u64,
    pub bytes: u64,
}

/// When each object was stored, as far as this process has seen.
#[derive(Default)]
struct Known {
    generation: Vec<u8>,
    stored: HashMap<Hash, Timestamp>,
    /// The writes that are under way.
    writes: HashMap<Hash, Arc<OnceCell<()>>>,
}

impl Store {
    /// `url` is `s3://bucket/prefix` or `file:///folder`. Nothing is asked of a server yet.
    ///
    /// S3 needs keys or a role in the `AWS_*` variables. The role of an EC2 instance is used only
    /// with `AWS_EC2_METADATA_DISABLED=false`.
    pub fn open(url: &str, machine: &Machine) -> Result<Self> {
        let unfit = || {
            Error::usage(format!("`{url}` is not the address of a store"))
                .hint("Write it as s3://bucket/prefix or file:///a/shared/folder.")
        };
        let parsed = Url::parse(url).map_err(|_| unfit())?;
        if !parsed.username().is_empty() || parsed.password().is_some() {
            return Err(Error::usage("the store's address holds a login")
                .hint("Put it in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."));
        }
        let objects: Arc<dyn ObjectStore> = match (parsed.scheme(), parsed.host_str()) {
            ("s3", Some(_)) if parsed.port().is_some() => {
                return Err(
                    unfit().hint("Name the bucket there, and the server in AWS_ENDPOINT_URL.")
                );
            }
            ("s3", Some(bucket)) => {
                let prefix = Key::from_url_path(parsed.path()).map_err(|_| unfit())?;
                let bucket = s3(machine)?.with_bucket_name(bucket).build();
                let bucket =
                    bucket.map_err(|cause| Error::usage(format!("cannot use {url}: {cause}")))?;
                Arc::new(PrefixStore::new(bucket, prefix))
            }
            ("file", None) => {
                let folder = parsed.to_file_path().map_err(|()| unfit())?;
                // Not those above it, whose absence may mean that a share is not mounted.
                let _ = std::fs::create_dir(&folder);
                let folder = LocalFileSystem::new_with_prefix(folder);
                Arc::new(folder.map_err(|cause| out_of_reach(url, cause))?)
            }
            _ => return Err(unfit()),
        };
        Ok(Self { url: url.into(), objects, known: Arc::default() })
    }

    /// Stores up to 16 MiB.
    pub async fn put(&self, bytes: Vec<u8>) -> Result<Hash> {
        if bytes.len() > MAX_OBJECT_BYTES {
            return Err(too_large());
        }
        let hash = Hash::of(&bytes);
        // Tasks that start together send the same objects, and SeaweedFS makes rival writes wait seconds.
        let write = Arc::clone(self.known().writes.entry(hash).or_default());
        let written = write.get_or_try_init(async || self.write(&key(hash), bytes).await).await;
        let mut known = self.known();
        known.writes.remove(&hash);
        written?;
        known.stored.insert(hash, Timestamp::now());
        Ok(hash)
    }

    /// What has this hash, and nothing else.
    pub async fn get(&self, hash: Hash) -> Result<Vec<u8>> {
        match self.read(&key(hash)).await? {
            Some(bytes) if Hash::of(&bytes) == hash => Ok(bytes),
            Some(_) => Err(Error::failed(format!(
                "{}/{} does not match its hash",
                self.url,
                key(hash)
            ))
            .hint("Check who can write to the store, and clear it with `crewbook memory sweep`.")),
            None => Err(Error::failed(format!(
                "the store {} lacks the object {hash:.16}",
                self.url
            ))
            .hint(
                "Check that every machine uses the same store. If it was just swept, try again.",
            )),
        }
    }

    /// Makes sure that the store answers, and learns whether it was swept or emptied meanwhile.
    pub async fn check(&self) -> Result<()> {
        let generation = match self.read(&GENERATION.into()).await? {
            Some(generation) => generation,
            None => self.begin_generation().await?,
        };
        let mut known = self.known();
        if known.generation != generation {
            *known = Known { generation, ..Known::default() };
        }
        Ok(())
    }

    /// Removes the objects that were stored before `older_than`, and nothing of anyone else's.
    ///
    /// Senders notice, and store again what they need. A command that is under way keeps its objects
    /// if `older_than` is a day before it was sent, or earlier. One that is sent during the sweep
    /// may find an object missing, and has to be sent again.
    pub async fn sweep(&self, older_than: Timestamp) -> Result<Swept> {
        // Before as well as after, since a sweep may be cut off.
        self.begin_generation().await?;
        let mut swept = Swept::default();
        let mut old = Vec::new();
        let mut listing = self.objects.list(Some(&OBJECTS.into()));
        while let Some(object) = self.ask(PATIENCE, listing.try_next()).await?.flatten() {
            let is_ours = object.location.filename().and_then(Hash::from_hex).is_some();
            if is_ours && stored_at(&object) < older_than {
                swept = Swept { objects: swept.objects + 1, bytes: swept.bytes + object.size };
                old.push(Ok(object.location));
            }
        }
        let mut removals = self.objects.delete_stream(stream::iter(old).boxed());
        // One that another sweep took first is not found, which is no reason to stop.
        while self.ask(6 * PATIENCE, removals.try_next()).await? != Some(None) {}
        self.begin_generation().await?;
        Ok(swept)
    }

    /// Whether the object is known to be there and young, as of the last [`Self::check`].
    pub(crate) fn remembers(&self, hash: Hash) -> bool {
        let stored = self.known().stored.get(&hash).copied();
        stored.is_some_and(|stored| Timestamp::now().duration_since(stored) < RENEWED_AFTER)
    }

    /// Like [`Self::remembers`], but it asks the store when in doubt.
    pub(crate) async fn has(&self, hash: Hash) -> Result<bool> {
        if !self.remembers(hash)
            && let Some(object) = self.ask(3 * PATIENCE, self.objects.head(&key(hash))).await?
        {
            self.known().stored.insert(hash, stored_at(&object));
        }
        Ok(self.remembers(hash))
    }

    async fn begin_generation(&self) -> Result<Vec<u8>> {
        let generation = Id::random().to_string().into_bytes();
        self.write(&GENERATION.into(), generation.clone()).await?;
        Ok(generation)
    }

    async fn write(&self, key: &Key, bytes: Vec<u8>) -> Result<()> {
        // SeaweedFS answers reads at once, but holds writes for its first fifteen seconds.
        let limit = 3 * PATIENCE + Duration::from_secs((bytes.len() / SLOWEST_UPLOAD) as u64);
        let written = self.ask(limit, self.objects.put(key, bytes.into())).await?;
        written.map(drop).ok_or_else(|| {
            Error::failed(format!("the bucket of {} does not exist", self.url)).hint("Create it.")
        })
    }

    async fn read(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        let Some(object) = self.ask(PATIENCE, self.objects.get(key)).await? else {
            return Ok(None);
        };
        let (mut chunks, mut bytes) = (object.into_stream(), Vec::new());
        while let Some(chunk) = self.ask(PATIENCE, chunks.try_next()).await?.flatten() {
            if bytes.len() + chunk.len() > MAX_OBJECT_BYTES {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Some(bytes))
    }

    /// `None` for what is not found.
    async fn ask<T>(
        &self,
        limit: Duration,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>> {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        match tokio::time::timeout(limit, request).await {
            Ok(Ok(answer)) => Ok(Some(answer)),
            Ok(Err(NotFound { .. })) => Ok(None),
            Ok(Err(cause @ (PermissionDenied { .. } | Unauthenticated { .. }))) => {
                Err(Error::failed(format!("the store {} refused access", self.url))
                    .hint("Check that the AWS_* keys may list, read, write and delete there.")
                    .caused_by(cause))
            }
            Ok(Err(cause)) => Err(out_of_reach(&self.url, cause)),
            Err(_) => Err(out_of_reach(&self.url, "it does not answer")),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn s3(machine: &Machine) -> Result<AmazonS3Builder> {
    let are_set = |names: &&[&str]| names.iter().all(|name| machine.variable(name).is_some());
    let login = [&KEYS[..]].into_iter().chain(ROLES).find(are_set);
    // Given nothing, the client would go to the cloud's metadata address unasked.
    if login.is_none() && machine.variable("AWS_EC2_METADATA_DISABLED") != Some("false") {
        return Err(Error::usage("there are no keys for the store").hint(
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_EC2_METADATA_DISABLED=false \
             to use this instance's role.",
        ));
    }
    let client = ClientOptions::new()
        .with_allow_http(true)
        .with_connect_timeout(Duration::from_secs(3))
        .with_timeout_disabled();
    let retry = RetryConfig { max_retries: 3, retry_timeout: PATIENCE, ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
    for name in login.unwrap_or_default().iter().chain(&OPTIONS) {
        let Some(value) = machine.variable(name) else { continue };
        let is_web =
            || Url::parse(value).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        // The client panics on either.
        if name.starts_with("AWS_ENDPOINT") && !is_web() || value.contains(char::is_control) {
            return Err(Error::usage(format!("{name} is malformed"))
                .hint("Write it on one line, and an address with its https:// or http://."));
        }
        if let Ok(option) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(option, value);
        }
    }
    Ok(builder)
}

fn key(hash: Hash) -> Key {
    format!("{OBJECTS}/{hash}").into()
}

fn stored_at(object: &ObjectMeta) -> Timestamp {
    Timestamp::from_millisecond(object.last_modified.timestamp_millis()).unwrap_or_default()
}

fn too_large() -> Error {
    Error::failed(format!("an object in the store may have {} MiB", MAX_OBJECT_BYTES >> 20))
}

fn out_of_reach(url: &str, cause: impl Display) -> Error {
    Error::failed(format!("cannot reach the store {url}: {cause}"))
        .hint("Check that it is running or mounted, and for S3 check AWS_ENDPOINT_URL.")
        .caused_by(Unreachable::Store)
}

#[cfg(test)]
mod tests {
    use object_store::memory::InMemory;
    use object_store::throttle::{ThrottleConfig, ThrottledStore};

    use super::*;

    #[tokio::test]
    async fn those_who_put_one_object_together_share_one_write() {
        let slow =
            ThrottleConfig { wait_put_per_call: Duration::from_millis(1), ..Default::default() };
        let objects = Arc::new(ThrottledStore::new(InMemory::new(), slow));
        let store = Store { url: "memory".into(), objects, known: Arc::default() };
        let put = || store.put(b"same".to_vec());
        // This store's tags count its writes from 0.
        let tag = async |hash| store.objects.head(&key(hash)).await.unwrap().e_tag.unwrap();

        let (hash, ..) = tokio::try_join!(put(), put(), put()).unwrap();
        assert_eq!(tag(hash).await.trim_matches('"'), "0");
        put().await.unwrap();
        assert_eq!(tag(hash).await.trim_matches('"'), "1");
    }
}
