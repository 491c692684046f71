//! Takes secrets out of text before it is stored.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Captures, Regex};

pub(crate) const REDACTED: &str = "[redacted]";

/// A hook has no time to compile a pattern, so each has signs, in lower case, without which it cannot
/// match. The secret is the group named `s`.
const RULES: [(&[&str], &str); 11] = [
    (
        &["private key"],
        r"(?s)(?<s>-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(-----END [A-Z ]*-----|\z))",
    ),
    (
        &[
            "sk-",
            "k_live_",
            "k_test_",
            "whsec_",
            "ghp_",
            "gho_",
            "ghu_",
            "ghs_",
            "ghr_",
            "github_pat_",
            "glpat-",
            "xox",
            "xapp-",
            "hf_",
            "npm_",
            "pypi-",
            "gsk_",
            "xai-",
            "ya29.",
        ],
        concat!(
            r"(?:(?-u:\b)|\\[nrt])(?<s>(sk-|[sr]k_(live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-",
            r"|xox[a-z]-|xapp-|pypi-|gsk_|xai-|ya29\.)[A-Za-z0-9_-]{16,}",
            r"|(hf|npm)_[A-Za-z0-9]{30,})"
        ),
    ),
    (
        &["akia", "asia", "aiza", "eyj", "sg.", "hooks.slack.com"],
        concat!(
            r"(?:(?-u:\b)|\\[nrt])(?<s>A[KS]IA[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{30,}",
            r"|(eyJ|SG\.)[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_.-]{16,}",
            r"|hooks\.slack\.com/services/[A-Za-z0-9/]+)"
        ),
    ),
    (&["://"], r"://(?:[^ \n/:@]*:(?<s>[^ \n/]+)|(?<t>[A-Za-z0-9_-]{20,}))@"),
    (&["cookie: "], r#"Cookie: (?<s>[A-Za-z0-9_.-]+=[^\n"'\\]{8,})"#),
    (
        &["mysql", "mariadb", " login ", "sshpass", "aws configure", "password '", "identified by"],
        concat!(
            r#"(?:(?:mysql|mariadb)[^\n|;&]* -p|(?:(?:docker|podman) login[^\n|;&]*|sshpass) -p +"#,
            r#"|aws configure set [a-z_.]*(?:key|token) +|(?i-u:password|identified by) ')"#,
            r#"["']?(?<s>[^ \n"'\\$\[][^ \n"'\\]*)"#
        ),
    ),
    // An environment variable's value is all that follows, and is never code.
    (
        &["passw", "pwd=", "secret", "token"],
        concat!(
            r#"(?m)(?:(?:PASSWORD|PASSWD|SECRET|TOKEN)(?:_[A-Z0-9]+)*|Pwd)"#,
            r#"(?:=(?<s>[^ \n"'`\\;$<{\[][^ \n"'`\\;]{3,})|: (?<t>[a-z][a-z_-]{3,})\r?$)"#
        ),
    ),
    (&["_key"], r#"[A-Z0-9]_KEY[A-Z0-9_]*\\?["']?\]? *[=:] *\\?["']?(?<v>[A-Za-z0-9/+_=-]{16,})"#),
    (
        &["bearer ", "authorization", "curl "],
        concat!(
            r#"(?i-u:bearer |authorization["']?: *["']?(basic|token) )"#,
            r#"(?<s>[A-Za-z0-9._~+/=-]{8,})"#,
            r#"|curl [^\n]*(-u|--user) +["']?[^ :\n]+:(?<t>[^ "'\n]+)"#
        ),
    ),
    (
        &["pass", "pwd", "secret", "token", "key", "credential"],
        concat!(
            r#"(?i-u:(password|passwd|passphrase|_pass|_pwd|secret|token|credentials?"#,
            r#"|(api|access|private|secret|auth|account)[_ -]?key)(_[a-z0-9]+)*)\\?["']?[\]*]* *"#,
            r#"(: *&?[A-Za-z]+ = |=|:\*\*|:|:=|=>) *(\\?["'](?<s>[^"'\\\n]{4,})"#,
            r#"|(?<v>[^ \n"'\\,;&=:][^ \n"'\\,;&]{5,}))"#
        ),
    ),
    (
        &["password", "token", "key", "secret"],
        concat!(
            r#"(?i-u:--(password|token|api-key|secret) +"#,
            r#"|(password|api key|token|secret) is:? +)["'`]?(?<v>[^ \n"'`]{6,})"#
        ),
    ),
];

pub fn redact(text: &str) -> Cow<'_, str> {
    static COMPILED: [OnceLock<Option<Regex>>; RULES.len()] =
        [const { OnceLock::new() }; RULES.len()];
    let (lower, mut text) = (text.to_ascii_lowercase(), Cow::Borrowed(text));
    for ((signs, pattern), compiled) in RULES.iter().zip(&COMPILED) {
        if signs.iter().any(|sign| lower.contains(sign))
            && let Some(regex) = compiled.get_or_init(|| Regex::new(pattern).ok())
            && let Cow::Owned(redacted) = regex.replace_all(&text, hide)
        {
            text = Cow::Owned(redacted);
        }
    }
    text
}

/// A bare value, in `v`, may be code or a plain word: `token = read_token()`, "the token is expired".
fn hide(found: &Captures) -> String {
    let whole = found.get_match();
    let is_setting = whole
        .as_str()
        .split_once('=')
        .is_some_and(|(name, value)| !name.ends_with(' ') && !value.starts_with(' '));
    let is_secret = |value: &regex::Match| {
        let value = value.as_str().trim_end_matches(['.', ')']);
        let is_code = value.starts_with(['$', '<', '{', '[']) || value.contains(['(', '<', '[']);
        !is_code
            && (is_setting
                || value.contains(|c: char| c.is_ascii_digit() || "!@#%^*+/".contains(c))
                || value.len() >= 20)
    };
    match found.name("s").or(found.name("t")).or(found.name("v").filter(is_secret)) {
        Some(secret) => [
            &whole.as_str()[..secret.start() - whole.start()],
            REDACTED,
            &whole.as_str()[secret.end() - whole.start()..],
        ]
        .concat(),
        None => whole.as_str().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        RULES.iter().for_each(|(_, pattern)| _ = Regex::new(pattern).unwrap());
    }

    #[test]
    fn secrets_go_and_the_words_around_them_stay() {
        let long = "aB3".repeat(12);
        for (before, secret, after) in [
            ("use ", format!("sk-ant-api03-{long}"), " here"),
            ("", format!("ghp_{long}"), ""),
            (r#"{"said": "It is:\n"#, format!("ghp_{long}"), r#"\n"}"#),
            ("id ", format!("AKIA{}", "A1".repeat(8)), "."),
            ("postgres://app:", "p@ss".into(), "@db/x"),
            ("Authorization: Bearer ", long.clone(), "'"),
            ("export AWS_SECRET_ACCESS_KEY=", "abc/def+ghi".into(), " && ls"),
            ("DB_PASSWORD=", "swordfish".into(), ""),
            ("{\"api_key\": \"", "two words".into(), "\"}"),
            ("my password is ", "hunter2!".into(), " ok"),
            ("STRIPE_KEY=", long.clone(), ""),
            ("API_KEY_2=", "abcdefgh".into(), ""),
            ("DB_PASSWORD_READ_ONLY=", "a(b&c)d".into(), " make"),
            ("os.environ[\"API_KEY\"] = \"", "abcdef".into(), "\""),
            ("password: str = \"", "abcdef".into(), "\""),
            ("  POSTGRES_PASSWORD: ", "swordfish".into(), "\n"),
            ("**Password:** ", "hunter22".into(), ""),
            ("mysql -u root -p", "pw".into(), " shop"),
            ("docker login -u me -p ", "pw".into(), ""),
            ("CREATE USER a WITH PASSWORD '", "pw".into(), "';"),
            ("Uid=a;Pwd=", "swordfish".into(), ";"),
            ("aws configure set aws_secret_access_key ", "abc/def".into(), ""),
            ("https://", long.clone(), "@host/x"),
            ("-H 'Cookie: ", "id=abcdefgh; b=c".into(), "'"),
            ("curl -s -u me:", "pw".into(), " x"),
            (
                "key:\n",
                format!("-----BEGIN RSA {0}-----\nabc\n-----END RSA {0}-----", "PRIVATE KEY"),
                "\nend",
            ),
        ] {
            assert_eq!(
                redact(&format!("{before}{secret}{after}")),
                format!("{before}{REDACTED}{after}")
            );
        }
    }

    #[test]
    fn code_and_prose_are_left_alone() {
        for text in [
            "let token = read_token(file);",
            "the token is expired",
            "password: String,",
            "MAX_TOKENS=4096 PWD=/home/a",
            "PRIMARY_KEY = \"user_id\"",
            "mysql -p shop",
            "ssh://git@host/x",
            "TOKEN=$TOKEN",
            "max_tokens: 100000",
            "task-management-for-everyone",
            "http://a:80/x@y",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
