//! Runs a doc's commands as they are written there.

use std::path::Path;

use super::BINARY;

/// Every command in the doc's `sh` blocks, with its continued lines joined.
pub fn commands_in(doc: &str) -> Vec<String> {
    let lines = blocks_in(doc, "sh").join("").replace("\\\n", "");
    lines.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).map(Into::into).collect()
}

/// `language` is empty for a plain block.
pub fn blocks_in<'a>(doc: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = doc.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// A `PATH` on which `seckill` is the binary under test.
pub fn path_with_seckill() -> String {
    format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap())
}

/// What the command prints. It must succeed.
pub async fn run_in_a_shell(command: &str, environment: &[(&str, &str)]) -> String {
    let mut shell = tokio::process::Command::new("sh");
    shell
        .args(["-ec", command])
        .env("PATH", path_with_seckill())
        .env("NO_PROXY", "*")
        .envs(environment.iter().copied());
    let output = shell.output().await.unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
