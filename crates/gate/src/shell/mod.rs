//! Shell text, judged part by part: [`parse`] splits it, [`Script::survey`] works out what each
//! part touches, and the gate gives the strictest verdict of any part.

mod judge;
mod network;
mod parse;
mod prefix;
mod programs;
mod runners;
mod survey;

pub use judge::Ruling;
pub(crate) use judge::judge;
pub use parse::MAX_SCRIPT_BYTES;
pub use survey::Script;

#[cfg(test)]
mod tests;
