//! Runs a worktree's commands and checks on other machines.
