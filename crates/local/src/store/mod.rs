//! Gets a model into the user's cache: download, verify, quantise once.
//!
//! A model's folder holds `partial/`, which is never loaded, until one rename puts the finished file
//! beside it. That file's name has its hash.

mod convert;
mod download;
pub mod pins;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::{Context, Error, Result};

use self::download::Wanted;
use self::pins::{FILES, PINS, Pin};
use crate::{blocking, room};

/// Where models come from and go to.
#[derive(Debug, Clone)]
pub struct Store {
    pub cache: PathBuf,
    /// With none, Hugging Face.
    pub hub: Option<String>,
    pub token: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    Says(&'a str),
    Downloaded { bytes: u64, total: u64 },
}

pub type OnProgress<'a> = &'a (dyn Fn(Progress) + Sync);

/// Whether Crewbook knows this repository's files by their hashes.
pub fn is_pinned(repository: &str) -> bool {
    pin(repository).is_some()
}

fn pin(repository: &str) -> Option<&'static Pin> {
    PINS.iter().find(|pin| pin.repository.eq_ignore_ascii_case(repository))
}

impl Store {
    /// The path of the repository's model. Once it is in the cache, nothing touches the network.
    pub async fn fetch(&self, repository: &str, progress: OnProgress<'_>) -> Result<PathBuf> {
        if !repository.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
        {
            return Err(Error::usage(format!(
                "`{repository}` is neither a repository nor a GGUF file"
            ))
            .hint("Write local:OWNER/NAME or local:PATH.gguf."));
        }
        let repository = pin(repository).map_or(repository, |pin| pin.repository);
        let folder = self.cache.join(repository);
        let _lock = lock(&folder, progress).await?;
        let searched = folder.clone();
        if let Some(ready) = blocking(move || find(&searched)).await? {
            return Ok(ready);
        }

        let partial = folder.join("partial");
        let outcome = self.build(repository, &partial, progress).await;
        // Downloads that were cut are worth keeping. Nothing else in there is.
        let _ = fs::remove_file(partial.join(convert::OUTPUT));
        let _ =
            if outcome.is_ok() { fs::remove_dir_all(&partial) } else { fs::remove_dir(&partial) };
        outcome
    }

    /// The folder of a search model, if it has been fetched.
    pub fn cached_encoder(&self, pin: &Pin) -> Option<PathBuf> {
        Some(self.cache.join(pin.repository).join(pin.revision)).filter(|ready| ready.is_dir())
    }

    /// The folder of a search model, which is used as it comes.
    pub async fn fetch_encoder(&self, pin: &Pin, progress: OnProgress<'_>) -> Result<PathBuf> {
        let folder = self.cache.join(pin.repository);
        let (_lock, ready, partial) =
            (lock(&folder, progress).await?, folder.join(pin.revision), folder.join("partial"));
        if ready.is_dir() {
            return Ok(ready);
        }
        let wanted = self.wanted(pin.repository, Some(pin), &partial).await?;
        let (total, mut before) = (wanted.iter().map(|file| file.size).sum(), 0);
        room::require_disk(&self.cache, total)?;
        fs::create_dir_all(&partial).cannot(format_args!("create {}", partial.display()))?;
        progress(Progress::Says(&format!(
            "Downloading {}, once: {} to {}.",
            pin.repository,
            room::size(total),
            self.cache.display()
        )));
        for file in &wanted {
            self.download(file, &|bytes| {
                progress(Progress::Downloaded { bytes: before + bytes, total })
            })
            .await?;
            before += file.size;
        }
        fs::rename(partial, &ready).cannot("put the model in the cache").map(|()| ready)
    }

    async fn build(
        &self,
        repository: &str,
        partial: &Path,
        progress: OnProgress<'_>,
    ) -> Result<PathBuf> {
        let wanted = self.wanted(repository, pin(repository), partial).await?;
        let total: u64 = wanted.iter().map(|file| file.size).fold(0, u64::saturating_add);
        let left = total.saturating_sub(wanted.iter().map(Wanted::present).sum());
        // Eight bits and a share of a scale for every sixteen bits.
        let quantised = total / 32 * 17;
        room::require_memory(quantised)?;
        room::require_disk(&self.cache, left.saturating_add(quantised))?;
        fs::create_dir_all(partial).cannot(format_args!("create {}", partial.display()))?;

        let (size, cache) = (room::size(left), self.cache.display());
        progress(Progress::Says(&format!(
            "Downloading {repository}, once: {size} to {cache}. It then takes {} and works offline.",
            room::size(quantised)
        )));
        let mut before = 0;
        let weights = Vec::from_iter(wanted.iter().skip(2).map(|file| file.path.clone()));
        for file in &wanted {
            if weights.first() == Some(&file.path) {
                convert::check(partial).inspect_err(|_| _ = fs::remove_dir_all(partial))?;
            }
            self.download(file, &|bytes| {
                progress(Progress::Downloaded { bytes: before + bytes, total })
            })
            .await?;
            before += file.size;
        }

        progress(Progress::Says("Quantising the model, once."));
        let partial = partial.to_owned();
        blocking(move || {
            let made = convert::to_gguf(&partial, &weights)?;
            let ready = partial.with_file_name(file_name(&made)?);
            fs::rename(made, &ready).cannot("put the model in the cache").map(|()| ready)
        })
        .await
    }

    async fn wanted(
        &self,
        repository: &str,
        pin: Option<&Pin>,
        partial: &Path,
    ) -> Result<Vec<Wanted>> {
        let hub = self.hub.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
        let url =
            |revision: &str, name: &str| format!("{hub}/{repository}/resolve/{revision}/{name}");
        if let Some(pin) = pin {
            let file = |(at, &(sha256, size)): (usize, &(&str, u64))| Wanted {
                url: url(pin.revision, &pin.name(at)),
                path: partial.join(pin.name(at)),
                sha256: Some(sha256.to_owned()),
                size,
            };
            return Ok(pin.files.iter().enumerate().map(file).collect());
        }
        let mut wanted = Vec::new();
        for name in FILES {
            match self.look_up(|revision| url(revision, name), partial.join(name)).await {
                Ok(file) => wanted.push(file),
                Err(error) if name == FILES[2] => {
                    let index = url("main", "model.safetensors.index.json");
                    for part in self.parts(&index).await.ok_or(error)? {
                        let path = partial.join(&part);
                        wanted.push(self.look_up(|revision| url(revision, &part), path).await?);
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(wanted)
    }
}

/// Whether this is safe as one step of a path or a URL.
fn is_name(part: &str) -> bool {
    !part.starts_with('.')
        && !part.is_empty()
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// One process at a time works on a model's folder.
async fn lock(folder: &Path, progress: OnProgress<'_>) -> Result<File> {
    let open = || fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let (lock, mut waited) = (open().cannot(format_args!("create {}", folder.display()))?, 0);
    while let Err(TryLockError::WouldBlock) = lock.try_lock() {
        waited += 1;
        if waited == 30 {
            progress(Progress::Says(
                "Waiting for another Crewbook process, which is fetching the same model.",
            ));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(lock)
}

/// The finished model. One that no longer matches its name is removed.
fn find(folder: &Path) -> Result<Option<PathBuf>> {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let Some(path) = files.find(|path| path.extension().is_some_and(|found| found == "gguf"))
    else {
        return Ok(None);
    };
    if path.ends_with(file_name(&path)?) {
        return Ok(Some(path));
    }
    fs::remove_file(&path).cannot(format_args!("remove {}", path.display()))?;
    Err(Error::failed(format!(
        "the cached model in {} was corrupt, and has been removed",
        folder.display()
    ))
    .hint("`crewbook resume` downloads it again."))
}

fn file_name(gguf: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    File::open(gguf)
        .and_then(|file| hasher.update_reader(file).map(drop))
        .cannot(format_args!("read {}", gguf.display()))?;
    Ok(format!("q8_0-{:.32}.gguf", hasher.finalize().to_hex()))
}
