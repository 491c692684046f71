//! The budget of one run, over its whole task tree.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LimitKind {
    Tokens,
    Dollars,
    Turns,
    Spawns,
    Depth,
    Minutes,
}

impl LimitKind {
    pub const ALL: [Self; 6] =
        [Self::Tokens, Self::Dollars, Self::Turns, Self::Spawns, Self::Depth, Self::Minutes];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tokens => "tokens",
            Self::Dollars => "dollars",
            Self::Turns => "turns",
            Self::Spawns => "spawns",
            Self::Depth => "depth",
            Self::Minutes => "minutes",
        }
    }

    pub fn default_value(self) -> f64 {
        match self {
            Self::Tokens => 5_000_000.0,
            Self::Dollars => 10.0,
            Self::Turns => 300.0,
            Self::Spawns => 30.0,
            Self::Depth => 3.0,
            Self::Minutes => 120.0,
        }
    }

    /// What each file or row of a `For each:` step adds to the default.
    fn allowance(self) -> f64 {
        match self {
            Self::Tokens => 500_000.0,
            Self::Dollars => 0.5,
            Self::Turns => 20.0,
            Self::Minutes => 3.0,
            Self::Spawns | Self::Depth => 0.0,
        }
    }
}

impl fmt::Display for LimitKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The limits that somebody set. The others have their defaults.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Limits {
    set: BTreeMap<LimitKind, Amount>,
    /// How many items the defaults allow for.
    #[serde(skip)]
    items: usize,
}

impl Limits {
    /// Further items raise no default.
    const MAX_ITEMS: usize = 1000;

    pub fn get(&self, kind: LimitKind) -> f64 {
        let default = kind.default_value() + kind.allowance() * self.items as f64;
        self.set.get(&kind).map_or(default, |amount| amount.0)
    }

    /// With defaults that leave room for this many files or rows. A limit that is set stays.
    #[must_use]
    pub fn allowing_for(self, items: usize) -> Self {
        Self { items: items.min(Self::MAX_ITEMS), ..self }
    }

    pub fn is_set(&self, kind: LimitKind) -> bool {
        self.set.contains_key(&kind)
    }

    pub fn iter(&self) -> impl Iterator<Item = Limit> + '_ {
        self.set.iter().map(|(&kind, &amount)| Limit { kind, amount })
    }

    /// These limits, with `overrides` in place of any of the same kind.
    #[must_use]
    pub fn with(&self, overrides: &Limits) -> Self {
        self.iter().chain(overrides.iter()).collect()
    }
}

impl FromIterator<Limit> for Limits {
    fn from_iter<T: IntoIterator<Item = Limit>>(limits: T) -> Self {
        Self { set: limits.into_iter().map(|limit| (limit.kind, limit.amount)).collect(), items: 0 }
    }
}

/// `KIND=N`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub kind: LimitKind,
    amount: Amount,
}

impl Limit {
    /// `None` unless `amount` is finite, and zero or more.
    pub fn new(kind: LimitKind, amount: f64) -> Option<Self> {
        Some(Self { kind, amount: amount.try_into().ok()? })
    }

    pub fn is_above_default(&self) -> bool {
        self.amount.0 > self.kind.default_value()
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.kind, self.amount.0)
    }
}

impl FromStr for Limit {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        let (kind, number) = typed.split_once('=').unwrap_or((typed, ""));
        let kind = LimitKind::ALL.into_iter().find(|k| k.name().eq_ignore_ascii_case(kind.trim()));
        let number = number.trim().replace('_', "").parse::<f64>().ok();
        match (kind, number.and_then(|number| Amount::try_from(number).ok())) {
            (Some(kind), Some(amount)) => Ok(Self { kind, amount }),
            _ => Err(Error::usage(format!("`{typed}` is not a limit")).hint(format!(
                "Write KIND=N, where N is a number and KIND is one of {}.",
                text::list(LimitKind::ALL)
            ))),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let valid = number.is_finite() && number >= 0.0;
        valid.then_some(Self(number)).ok_or("a limit must be zero or more")
    }
}
