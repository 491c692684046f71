//! The files that make the team: profiles, skills, instructions and playbooks.

pub mod front_matter;
pub mod instructions;
pub mod playbook;
pub mod profile;
pub mod roster;
pub mod rubric;
pub mod skill;
pub mod starter;
pub mod validate;
