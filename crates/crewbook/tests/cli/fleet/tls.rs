//! A real handshake. The development server has no TLS, so a proxy stands in front of it.

use std::net::TcpStream;
use std::process::{Command, Stdio};

use super::rig::*;
use crate::lab::*;

const KEY: &str = "dummy-temporal-key";
const CERTIFICATES: &str = "set -e
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
for name in ca stranger; do $new -subj /CN=$name -keyout $name.key -out $name.pem; done
for name in server client; do
  $new -subj /CN=$name -keyout $name.key -out $name.pem -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
done";

#[test]
fn home_and_a_machine_connect_with_a_certificate_and_a_key_and_not_without() {
    if !have("node and openssl", on_path("node") && on_path("openssl")) {
        return;
    }
    isolated(|| {
        let Some(mut lab) = Lab::confined() else { return };
        let mut rig = Rig::light(&mut lab);
        let mut openssl = lab.program("sh");
        Ran::from(openssl.args(["-c", CERTIFICATES]).current_dir(rig.path("")).spawn().unwrap())
            .exits(0);
        let mut node = Command::new("node");
        node.args(["-e", include_str!("proxy.cjs")]).current_dir(rig.path(""));
        let _proxy = Process(node.stdin(Stdio::null()).spawn().unwrap());
        eventually("the proxy listens", || TcpStream::connect("127.0.0.1:7443").is_ok());
        rig.temporal = "https://127.0.0.1:7443".to_owned();

        let [ca, stranger, certificate, key] =
            ["ca.pem", "stranger.pem", "client.pem", "client.key"]
                .map(|file| rig.path(file).display().to_string());
        let right = ["--ca", &ca, "--certificate", &certificate, "--key", &key];
        let wrong_ca = [&["--ca", &stranger], &right[2..]].concat();
        for (flags, api_key) in [(&right[..], "wrong"), (&right[..2], KEY), (&wrong_ca, KEY)] {
            let mut join = rig.joining("refused", flags);
            let ran = Ran::from(join.env("TEMPORAL_API_KEY", api_key).spawn().unwrap());
            assert_ne!(ran.says("127.0.0.1:7443").code, 0);
        }

        for variables in [&mut rig.variables, &mut lab.variables] {
            variables.insert("TEMPORAL_API_KEY", KEY.to_owned());
        }
        rig.join_with("one", &right);
        let tls = format!("ca = {ca:?}\ncertificate = {certificate:?}\nkey = {key:?}\n");
        lab.write("crew/crew.toml", rig.settings() + &tls);
        lab.commit();
        lab.replies([bash("env")]);
        lab.crewbook(&["run", "--auto", "--trust", "--branch", "--agent", "coder", "Go"]).exits(0);
        let variables = &lab.results()[0];
        assert_has(variables, &format!("HOME={}", rig.path("one/home").display()));
        assert!(!variables.contains(KEY), "{variables}");
    });
}
