//! `--model local`.

use crewbook_folder::price::Price;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Result};
use crewbook_local::Local;
use crewbook_local::store::{self, Progress, Store};

use crate::models::{Engine, Runner};
use crate::{Activity, Crewbook, Observer};

const NOTICE: &str = "The built-in model is good for trying Crewbook and for short, private text jobs. It makes mistakes, \
    and cannot code or use the web. For real work, pass --model claude, codex, anthropic:ID, openai:ID or ollama:ID.";

/// `chosen` is the run's own model.
pub(crate) async fn start(
    crewbook: &Crewbook,
    spec: &ModelSpec,
    chosen: Option<&ModelSpec>,
    observer: &Observer,
) -> Result<Engine> {
    let Crewbook { office, host, .. } = crewbook;
    if crewbook.engines.lock().await.keys().all(|known| known.provider != spec.provider) {
        observer(Activity::Notice(NOTICE));
    }
    let path = if spec.is_file() {
        office.map.resolve(office.project().root(), spec.id.as_ref())
    } else {
        // A profile is not among the settings that the owner is asked to trust.
        if !store::is_pinned(&spec.id)
            && chosen != Some(spec)
            && !office.config.aliases.values().any(|alias| alias == spec)
        {
            return Err(Error::failed(format!("a profile cannot start the download of {spec}"))
                .hint(
                    "Give it a name under [aliases] in crew/crew.toml, or pass it with --model.",
                ));
        }
        let (token, hub) = spec.provider.variables();
        let [token, hub] = [token, hub].map(|name| host.variable(name).map(str::to_owned));
        let show = |progress: Progress| match progress {
            Progress::Says(notice) => observer(Activity::Notice(notice)),
            Progress::Downloaded { bytes, total } => {
                observer(Activity::Downloading { bytes, total })
            }
        };
        Store { cache: host.models(), hub, token }.fetch(&spec.id, &show).await?
    };
    let model = Local::load(&path).await?;
    Ok(Engine {
        traits: model.traits(),
        runner: Runner::Loop(Box::new(model)),
        price: Some(Price::FREE),
        search: None,
    })
}
