use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Debug, Subcommand)]
pub(crate) enum MachineAction {
    /// Run a fleet's commands and checks on this machine, until Ctrl-C
    Join(JoinArgs),
    /// List the machines that have joined this project's fleet
    List {
        /// Trust the settings in this folder's crew/crew.toml
        #[arg(long)]
        trust: bool,
    },
}

#[derive(Debug, Args)]
pub(crate) struct JoinArgs {
    /// The Temporal server, as HOST:PORT. Put https:// before it for TLS
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) temporal: String,
    /// Where files travel through: s3://BUCKET/PREFIX or file:///FOLDER
    #[arg(long, value_name = "URL")]
    pub(crate) store: String,
    /// How many commands run here at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub(crate) slots: u16,
    /// What lists and receipts call this machine [default: from its host name]
    #[arg(long, value_name = "NAME")]
    pub(crate) name: Option<String>,
    /// The Temporal namespace [default: default]
    #[arg(long, value_name = "NAME")]
    pub(crate) namespace: Option<String>,
    /// The PEM file of the authority that signed the server's certificate
    #[arg(long, value_name = "FILE")]
    pub(crate) ca: Option<PathBuf>,
    /// This machine's certificate, as a PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) certificate: Option<PathBuf>,
    /// That certificate's private key, as a PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) key: Option<PathBuf>,
}
