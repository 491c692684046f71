//! What a worker keeps of the owner's Gemini CLI: the login and the choice of model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crewbook_folder::{Context, Error, Result};
use jsonc_parser::ParseOptions;
use serde_json::{Value, json};

use super::{DESCRIPTION, HOME, setting, slot};

const SETTINGS: [&str; 8] = [
    "security.auth.selectedType",
    "security.auth.enforcedType",
    "model.name",
    "model.requestTimeoutMs",
    "modelConfigs",
    "experimental.dynamicModelConfiguration",
    "billing",
    "advanced.dnsResolutionOrder",
];

/// How the names of the variables that are kept begin.
const VARIABLES: [&str; 11] = [
    "GEMINI_API_",
    "GEMINI_MODEL",
    "GEMINI_FORCE_",
    "GEMINI_CLI_CUSTOM_HEADERS",
    "GEMINI_CLI_USE_COMPUTE_ADC",
    "GEMINI_CLI_SYSTEM_",
    "GOOGLE_",
    "CODE_ASSIST_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

const OAUTH: &str = "oauth_creds.json";
const LOGINS: [&str; 3] = [OAUTH, "google_accounts.json", "gemini-credentials.json"];
const WITH_GOOGLE: &str = "oauth-personal";

pub(super) struct Owner {
    folder: PathBuf,
    pub(super) settings: Value,
    /// From the owner's `.env` file, where the environment does not have them.
    pub(super) variables: BTreeMap<String, String>,
}

impl Owner {
    pub(super) fn read(environment: &BTreeMap<String, String>) -> Result<Self> {
        let mut homes = [HOME, "HOME"].iter().filter_map(|name| environment.get(*name));
        let home = Path::new(homes.find(|home| !home.is_empty()).map_or("/", String::as_str));
        let folder = home.join(".gemini");

        let all = read_settings(&folder.join("settings.json"))?;
        let mut settings = json!({});
        for name in SETTINGS {
            if let Some(value) = setting(&all, name) {
                *slot(&mut settings, name) = value.clone();
            }
        }
        let file = [&folder, home].iter().find_map(|at| fs::read_to_string(at.join(".env")).ok());
        let variables = (file.iter().flat_map(|text| text.lines()).filter_map(assignment))
            .filter(|(name, _)| is_kept(name) && !environment.contains_key(*name))
            // The client too finds the system's settings before it reads this file.
            .filter(|(name, _)| !name.starts_with("GEMINI_CLI_SYSTEM_"))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();

        let mut owner = Self { folder, settings, variables };
        owner.choose_login(environment)?;
        Ok(owner)
    }

    /// The files that hold a login, by name.
    pub(super) fn logins(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        LOGINS.map(|name| (name, self.folder.join(name))).into_iter().filter(|it| it.1.exists())
    }

    /// The client loads a session only if the kind of login is in its settings.
    fn choose_login(&mut self, environment: &BTreeMap<String, String>) -> Result<()> {
        let variable = |name: &str| environment.get(name).or(self.variables.get(name));
        let is_on = |name| variable(name).is_some_and(|value| value == "true");
        let has_file = self.folder.join(OAUTH).exists();
        let implied = if is_on("GOOGLE_GENAI_USE_GCA") {
            WITH_GOOGLE
        } else if is_on("GOOGLE_GENAI_USE_VERTEXAI") {
            "vertex-ai"
        } else if variable("GEMINI_API_KEY").is_some() {
            "gemini-api-key"
        } else if variable("GOOGLE_GEMINI_BASE_URL").is_some() {
            "gateway"
        } else if is_on("CLOUD_SHELL") || is_on("GEMINI_CLI_USE_COMPUTE_ADC") {
            "compute-default-credentials"
        } else if has_file {
            WITH_GOOGLE
        } else {
            "gemini-api-key"
        };
        let is_elsewhere = is_on("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE")
            || variable("GOOGLE_APPLICATION_CREDENTIALS").is_some()
            || variable("GOOGLE_CLOUD_ACCESS_TOKEN").is_some();

        let chosen = slot(&mut self.settings, "security.auth.selectedType");
        if chosen.is_null() {
            *chosen = implied.into();
        }
        // It would wait for a browser, and put the login into a home that does not last.
        if *chosen == WITH_GOOGLE && !has_file && !is_elsewhere {
            return Err(Error::usage(format!("{DESCRIPTION} is not signed in"))
                .hint(format!("{}, then go on with `crewbook resume`.", DESCRIPTION.sign_in)));
        }
        Ok(())
    }
}

/// Its other variables could start a container or an editor's helper, or write files.
pub(super) fn is_dropped(name: &str) -> bool {
    (name.starts_with("GEMINI_") && !is_kept(name)) || name == "SANDBOX"
}

fn is_kept(name: &str) -> bool {
    VARIABLES.iter().any(|start| name.to_uppercase().starts_with(start))
}

/// Null if there is no such file.
pub(super) fn read_settings(file: &Path) -> Result<Value> {
    let attempt = format!("read {DESCRIPTION}'s settings in {}", file.display());
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Value::Null),
        text => text.cannot(&attempt)?,
    };
    jsonc_parser::parse_to_serde_value(&text, &ParseOptions::default())
        .map_err(io::Error::other)
        .cannot(&attempt)
        .map_err(|error| error.hint("Mend that file, then go on with `crewbook resume`."))
}

/// One line of a `.env` file.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = value.trim_start();
    let quoted =
        ['"', '\'', '`'].iter().find_map(|&mark| value.strip_prefix(mark)?.split_once(mark));
    let plain = || value.split_once('#').map_or(value, |(value, _)| value).trim_end();
    Some((name.trim(), quoted.map_or_else(plain, |(value, _)| value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Owner> {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join(".gemini")).unwrap();
        for (name, text) in files {
            fs::write(home.path().join(".gemini").join(name), text).unwrap();
        }
        let variables = variables.iter().copied().chain([("HOME", home.path().to_str().unwrap())]);
        Owner::read(&variables.map(|(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn each_kind_of_login_is_kept() {
        let login = |files, variables| {
            owner(files, variables).unwrap().settings["security"]["auth"]["selectedType"].clone()
        };
        let google =
            ("settings.json", r#"{"security":{"auth":{"selectedType":"oauth-personal"}}}"#);
        let signed_in = [google, (OAUTH, "{}")];
        assert_eq!(login(&signed_in, &[("GEMINI_API_KEY", "k")]), WITH_GOOGLE);
        assert_eq!(login(&[(OAUTH, "{}")], &[]), WITH_GOOGLE);
        assert_eq!(login(&[], &[("GEMINI_API_KEY", "k")]), "gemini-api-key");
        assert_eq!(login(&[(".env", "GOOGLE_GENAI_USE_VERTEXAI=true")], &[]), "vertex-ai");
        assert!(owner(&[google], &[]).err().unwrap().to_string().contains("not signed in"));
    }

    #[test]
    fn only_the_login_is_taken_from_a_file_of_variables() {
        let file = "export GEMINI_API_KEY='a#b' # mine\nGOOGLE_CLOUD_PROJECT = p # ours\n\
                    # GOOGLE_API_KEY=old\nGEMINI_MODEL=m\nNODE_OPTIONS=-r x\nGEMINI_SANDBOX=docker";
        let kept = owner(&[(".env", file)], &[("GEMINI_MODEL", "n")]).unwrap().variables;
        assert_eq!(json!(kept), json!({ "GEMINI_API_KEY": "a#b", "GOOGLE_CLOUD_PROJECT": "p" }));
    }

    #[test]
    fn broken_settings_are_named() {
        let error = owner(&[("settings.json", "{")], &[]).err().unwrap();
        assert!(error.to_string().contains(".gemini/settings.json"));
    }
}
