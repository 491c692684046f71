//! The project's checks: which are due, how they compare, and what the journal keeps of them.

mod comparison;
mod owed;
mod records;

pub use self::comparison::Comparison;
pub use self::owed::{Obligation, Work, changes_in_place, covers, demands};
pub(crate) use self::records::claims_fact;
pub use self::records::{Proved, Standing, acceptance, disputes};
#[allow(deprecated)]
pub use crate::deprecated::{checks::compare, failed_tests, standing};

/// In each briefing and each refusal, so that no agent thinks that it must make a wrong test pass.
pub const WAY_OUT: &str = "If a test is wrong, or the request needs it changed, name it with your \
                           reason in `wrong_tests` when you finish, and the owner decides. That is \
                           a good outcome. Never bend a test or the code just to make it pass.";
