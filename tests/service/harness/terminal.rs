//! `seckill product` and `seckill order`, as staff run them.

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::process::Command;

use super::{BINARY, Service};

pub struct Terminal {
    pub server: String,
    pub admin_token: String,
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Terminal {
    pub fn at(service: &Service) -> Self {
        Self { server: service.url(), admin_token: service.instance.admin_token.clone() }
    }

    pub fn by_way_of(self, port: u16) -> Self {
        Self { server: format!("http://127.0.0.1:{port}"), ..self }
    }

    /// A server that gives every request this answer, and hangs up.
    pub async fn at_a_server_that_says(answer: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                client.read_buf(&mut Vec::with_capacity(4_096)).await.unwrap();
                client.write_all(answer.as_bytes()).await.unwrap();
            }
        });
        Self { server, admin_token: "token".into() }
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.env("SECKILL_SERVER", &self.server).env("SECKILL_ADMIN_TOKEN", &self.admin_token);
        command.args((!words.starts_with("order ") && !words.starts_with("user ")).then_some("product"));
        command.args(words.split(' ')).kill_on_drop(true);
        command
    }

    pub async fn run(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words)).await
    }
}

impl Ran {
    pub async fn of(command: &mut Command) -> Self {
        let output = command.output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn printed(self) -> String {
        assert_eq!(self.status, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.printed()).unwrap()
    }

    #[track_caller]
    pub fn failed(self, status: i32, cause: &str) -> Self {
        assert!(self.status == Some(status) && self.stderr.contains(cause), "no `{cause}` in {self:?}");
        self
    }
}
