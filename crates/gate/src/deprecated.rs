//! Released names for what has moved or been renamed.

#[deprecated = "use `PathResolver`"]
pub type Map = crate::PathResolver;

pub(crate) mod owner {
    use crate::Place;
    use crate::owner::{Confirmation, judge_command, judge_writes};
    use crate::shell::Script;

    #[deprecated = "use `judge_writes`"]
    pub fn confirms_write(place: &Place) -> Option<String> {
        why(judge_writes([place]))
    }

    #[deprecated = "use `judge_command`"]
    pub fn confirms_command(script: &Script) -> Option<String> {
        why(judge_command(script))
    }

    fn why(confirmation: Confirmation) -> Option<String> {
        match confirmation {
            Confirmation::NotNeeded => None,
            Confirmation::Needed { why } => Some(why),
        }
    }
}
