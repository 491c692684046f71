use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what the owner can do about it.
#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    /// The failure below this one, for code to inspect. `message` has what a person needs of it.
    pub cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The command was asked for something that makes no sense.
    Usage,
    /// The disk or the quota is full.
    DiskFull,
    Failed,
}

impl Error {
    pub fn failed(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into(), hint: None, cause: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, ..Self::failed(message) }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    #[must_use]
    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(cause)), ..self }
    }

    pub(crate) fn newer_format(file: &str, found: impl Display, known: u32) -> Self {
        Self::failed(format!("{file} is in format {found}, and this Crewbook reads up to {known}"))
            .hint("Upgrade Crewbook. Nothing in the folder was changed.")
    }
}

/// The message and the hint on one line, for a model or a task file.
impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(f, "{}. {hint}", self.message.trim_end_matches('.')),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

/// Says what was being attempted when a lower layer failed.
pub trait Context<T> {
    /// `attempt` completes the sentence "cannot …".
    fn cannot(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot(self, attempt: impl Display) -> Result<T> {
        use io::ErrorKind::*;
        self.map_err(|cause| {
            let cause = cause.into();
            let kind = cause.kind();
            let error = Error::failed(format!("cannot {attempt}: {cause}")).caused_by(cause);
            match kind {
                StorageFull | QuotaExceeded => Error { kind: ErrorKind::DiskFull, ..error }
                    .hint("Free some space. `crewbook resume` then goes on with unfinished work."),
                PermissionDenied | ReadOnlyFilesystem => {
                    error.hint("Check who owns the path and its permissions.")
                }
                _ => error,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn the_cause_outlives_a_hint() {
        let error = Err::<(), _>(io::ErrorKind::StorageFull).cannot("write").unwrap_err();
        let cause = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!((error.kind, cause.kind()), (ErrorKind::DiskFull, io::ErrorKind::StorageFull));
    }
}
