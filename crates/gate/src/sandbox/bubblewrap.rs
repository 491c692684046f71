use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Confinement;

/// Sockets through which a command could act outside. Landlock closes the rest on newer kernels.
const SOCKETS: [&str; 6] = [
    "/run/user",
    "/run/dbus",
    "/run/docker.sock",
    "/run/containerd",
    "/run/podman",
    "/run/systemd/private",
];

/// The order of the mounts is the policy: each covers what the earlier ones put there.
/// `empty` is a file to show in place of hidden ones.
pub(super) fn arguments(confinement: &Confinement, empty: &Path) -> Vec<OsString> {
    let fixed = "--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --die-with-parent \
                 --new-session --ro-bind / / --dev /dev --proc /proc";
    let mut arguments: Vec<OsString> = fixed.split_whitespace().map(Into::into).collect();
    if !confinement.network {
        arguments.push("--unshare-net".into());
    }
    let mut mount =
        |how: &str, from: &Path, at: &Path| arguments.extend([how.into(), from.into(), at.into()]);

    let tmp = Path::new("/tmp");
    mount("--bind", &confinement.temp, tmp);
    for path in confinement.readable.iter().filter(|path| path.starts_with(tmp) && *path != tmp) {
        mount("--ro-bind-try", path, path);
    }
    for path in &confinement.writable {
        mount("--bind-try", path, path);
    }
    let project = &confinement.project;
    mount(if confinement.read_only { "--ro-bind" } else { "--bind" }, project, project);
    for path in &confinement.spared {
        mount("--bind-try", path, path);
    }
    // A mount point cannot be renamed, which would take a hidden file out from under its cover, or
    // let another folder take the place of a protected one.
    let fixed =
        confinement.protected.iter().filter(|path| path.is_dir()).chain(&confinement.hidden);
    let folders: BTreeSet<&Path> = fixed.flat_map(|path| path.ancestors().skip(1)).collect();
    for folder in folders.into_iter().filter(|folder| confinement.can_move(folder)) {
        mount("--bind", folder, folder);
    }
    let (outer, inner) = confinement.protected_around_deliverables();
    outer.into_iter().for_each(|path| mount("--ro-bind-try", path, path));
    confinement.deliverables().iter().for_each(|path| mount("--bind", path, path));
    inner.into_iter().for_each(|path| mount("--ro-bind-try", path, path));

    let sockets =
        SOCKETS.iter().map(PathBuf::from).filter(|path| path.exists() && !path.is_symlink());
    let hidden: Vec<PathBuf> = confinement.hidden.iter().cloned().chain(sockets).collect();
    // Hiding a folder hides what is in it, and leaves nothing there to mount on.
    for path in
        hidden.iter().filter(|path| !hidden.iter().any(|top| top != *path && path.starts_with(top)))
    {
        if path.is_dir() {
            arguments.extend(["--tmpfs".into(), path.into(), "--remount-ro".into(), path.into()]);
        } else {
            arguments.extend(["--ro-bind".into(), empty.into(), path.into()]);
        }
    }
    arguments.extend(["--chdir".into(), project.into(), "--".into()]);
    arguments
}
