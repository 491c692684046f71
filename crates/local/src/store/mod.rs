//! Gets a model into the user's cache: download, verify, quantise once.
//!
//! A model's folder holds `partial/`, which is never loaded, until one rename puts the finished file
//! beside it. That file's name has its hash.

mod convert;
mod download;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Context, Error, Result};

use self::download::Wanted;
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

/// A model's revision, and the SHA-256 and size of each of [`FILES`].
struct Pin {
    repository: &'static str,
    revision: &'static str,
    files: [(&'static str, u64); 3],
}

/// The small ones come first, so that a model that cannot be used is refused early.
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

const TOKENIZER: (&str, u64) =
    ("9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c", 2_104_556);
const PINS: [Pin; 3] = [
    Pin {
        repository: ModelSpec::BUILT_IN,
        revision: "31b70e2e869a7173562077fd711b654946d38674",
        files: [
            ("994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea", 908),
            TOKENIZER,
            ("f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8", 3_422_777_952),
        ],
    },
    Pin {
        repository: "HuggingFaceTB/SmolLM2-360M-Instruct",
        revision: "a10cc1512eabd3dde888204e902eca88bddb4951",
        files: [
            ("224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee", 846),
            TOKENIZER,
            ("e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e", 723_674_912),
        ],
    },
    Pin {
        repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
        revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        files: [
            ("8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a", 861),
            TOKENIZER,
            ("5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c", 269_060_552),
        ],
    },
];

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
        let is_name = |part: &str| {
            !part.starts_with('.')
                && !part.is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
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

    async fn build(
        &self,
        repository: &str,
        partial: &Path,
        progress: OnProgress<'_>,
    ) -> Result<PathBuf> {
        let wanted = self.wanted(repository, partial).await?;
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
        for file in &wanted {
            if file.path.ends_with(FILES[2]) {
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
            let made = convert::to_gguf(&partial)?;
            let ready = partial.with_file_name(file_name(&made)?);
            fs::rename(made, &ready).cannot("put the model in the cache").map(|()| ready)
        })
        .await
    }

    async fn wanted(&self, repository: &str, partial: &Path) -> Result<Vec<Wanted>> {
        let hub = self.hub.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
        let mut wanted = Vec::new();
        for (at, name) in FILES.iter().enumerate() {
            let url = |revision: &str| format!("{hub}/{repository}/resolve/{revision}/{name}");
            let path = partial.join(name);
            wanted.push(match pin(repository) {
                Some(Pin { revision, files, .. }) => Wanted {
                    url: url(revision),
                    path,
                    sha256: Some(files[at].0.to_owned()),
                    size: files[at].1,
                },
                None => self.look_up(url, path).await?,
            });
        }
        Ok(wanted)
    }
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
