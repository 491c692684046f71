//! Why a client's hooks do not fire, and why a worker stopped.

use std::fmt;

use crewbook_folder::delay::Outage;
use crewbook_folder::{Error, text};

use crate::Client;
use crate::hook::Event;
use crate::worker::Ending;

/// Something that keeps Crewbook's hooks from running. It is shown with its remedy.
#[derive(Debug, Clone)]
pub enum HookFault {
    Unreadable {
        client: Client,
        cause: String,
    },
    Missing {
        client: Client,
        events: Vec<Event>,
    },
    /// The registered command is another's, or an older Crewbook's.
    Foreign(Client),
    Silent {
        client: Client,
        said: String,
    },
    Mistyped {
        client: Client,
        setting: String,
    },
    OnlyManaged {
        file: String,
    },
    SwitchedOff {
        file: String,
    },
    OffByVariable(&'static str),
    /// With the error, if the client could not be asked.
    Untrusted {
        client: Client,
        cause: Option<String>,
    },
    Twice {
        files: Vec<String>,
    },
}

impl fmt::Display for HookFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let again = |client: &Client| format!("Run `crewbook host install {}`.", client.name());
        match self {
            Self::Unreadable { client, cause } => {
                write!(f, "{cause}. {client} ignores the file until it is corrected.")
            }
            Self::Missing { client, events } => {
                let events = text::list(events.iter().map(|event| event.name()));
                write!(f, "{} lacks the hook for {events}. {}", client.hooks_file(), again(client))
            }
            Self::Foreign(client) => write!(
                f,
                "The hook in {} is not the one that this Crewbook writes. {}",
                client.hooks_file(),
                again(client)
            ),
            Self::Silent { client, said } => {
                let file = client.hooks_file();
                write!(f, "The hook in {file} did not answer a made-up call: {said}")
            }
            Self::Mistyped { client, setting } => write!(
                f,
                "In {}, {setting}. Until it is, {client} may ignore the file and its hooks.",
                client.hooks_file()
            ),
            Self::OnlyManaged { file } => {
                write!(f, "{file} allows only managed hooks. Ask your administrator.")
            }
            Self::SwitchedOff { file } => {
                write!(f, "`disableAllHooks` in {file} switches every hook off. Remove it.")
            }
            Self::OffByVariable(name) => write!(f, "{name} switches every hook off. Unset it."),
            Self::Untrusted { client, cause } => {
                cause.iter().try_for_each(|cause| write!(f, "{cause} "))?;
                write!(
                    f,
                    "{client} skips hooks that you have not trusted. Start `{}` here, trust the \
                     folder, and trust Crewbook's hooks under /hooks.",
                    client.name()
                )
            }
            Self::Twice { files } => {
                let files = text::list(files);
                write!(f, "The hooks are registered twice, in {files}. Remove all but one.")
            }
        }
    }
}

/// A client gives no code for these, only its provider's words.
const LIMITED: [&str; 6] =
    ["usage limit", "hit your", "limit reached", "quota", "credit balance", "429"];
const DOWN: [&str; 8] = [
    "overloaded",
    "api error: 5",
    "status 5",
    "high demand",
    "at capacity",
    "unable to connect",
    "connection",
    "stream disconnected",
];
const SIGNED_OUT: [&str; 7] =
    ["login", "log in", "sign in", "401", "authenticat", "api key", "unauthorized"];

impl Ending {
    /// For a worker that ended before its task did.
    pub fn explained(&self, client: Client) -> Error {
        self.explained_for(client.describe().title, client.describe().sign_in)
    }

    /// `sign_in` leads up to the command that resumes.
    pub fn explained_for(&self, client: &str, sign_in: &str) -> Error {
        let why = match self {
            Self::Completed => "it ended with no reply".to_owned(),
            Self::Turns => "it reached its own limit on turns".to_owned(),
            Self::Budget => "it reached its own limit on dollars".to_owned(),
            Self::Failed(said) => text::headline(said, 400),
        };
        let first = if self.says(&LIMITED) {
            "Move to another model with `crewbook resume --model SPEC`, or wait until the usage limit \
             resets and go on with"
        } else if self.says(&SIGNED_OUT) {
            sign_in
        } else {
            "Go on with"
        };
        Error::failed(format!("{client} stopped: {why}"))
            .hint(format!("{first} `crewbook resume`."))
    }

    /// `None` unless the model is down or limited.
    pub fn outage(&self) -> Option<Outage> {
        if self.says(&["credit balance", "billing"]) {
            Some(Outage::NoCredit)
        } else {
            (self.says(&LIMITED) || self.says(&DOWN)).then_some(Outage::Indefinite)
        }
    }

    /// What the client said of its failure.
    pub fn words(&self) -> &str {
        if let Self::Failed(said) = self { said } else { "" }
    }

    fn says(&self, signs: &[&str]) -> bool {
        let said = text::headline(self.words(), 400).to_lowercase();
        signs.iter().any(|sign| said.contains(sign))
    }
}
